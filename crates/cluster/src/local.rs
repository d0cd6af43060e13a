//! Finds the cluster on this machine as Ray's own commands do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Error;

pub fn find() -> Result<String, Error> {
    let running = from_processes();
    // `ray start` leaves this file behind when it is killed, so a running cluster outranks it.
    let recorded = fs::read_to_string(record()).ok();
    match recorded.as_deref().map(str::trim).filter(|address| !address.is_empty()) {
        Some(address) if running.is_empty() || running.contains(address) => Ok(address.to_owned()),
        _ if running.len() > 1 => Err(Error::SeveralClusters(running.into_iter().collect())),
        _ => running.into_iter().next().ok_or(Error::NoCluster),
    }
}

/// Where `ray start` notes the address of the last head.
pub fn record() -> PathBuf {
    temp_dir().join("ray/ray_current_cluster")
}

pub fn temp_dir() -> PathBuf {
    let system = || if cfg!(target_os = "macos") { PathBuf::from("/tmp") } else { env::temp_dir() };
    env::var_os("RAY_TMPDIR").map_or_else(system, PathBuf::from)
}

/// The GCS addresses that raylets were started with. Empty where there is no `/proc`.
fn from_processes() -> BTreeSet<String> {
    let address = |process: &Path| {
        fs::read(process.join("comm")).ok().filter(|name| name.trim_ascii() == b"raylet")?;
        let command = fs::read_to_string(process.join("cmdline")).ok()?;
        command.split('\0').find_map(|argument| argument.strip_prefix("--gcs-address=")).map(str::to_owned)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| address(&entry.path())).collect()
}
