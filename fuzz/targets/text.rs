//! Whatever `why` is given: logs, `ray status`, `ray list`, described pods, and manifests among them.
#![no_main]

use rayfit_formats::{Inputs, snapshot_file};

rayfit_fuzz::target!(run);

fn run(bytes: &[u8]) -> Option<()> {
    let mut inputs = Inputs::from_a_stranger();
    inputs.read("text", bytes).ok()?;
    let snapshot = inputs.into_snapshot().ok()?;
    let mut saved = Vec::new();
    snapshot_file::write(&snapshot, &mut saved).expect("a snapshot is written");
    snapshot_file::read(&saved[..]).expect("what rayfit saves, it opens");
    // These seed the target for snapshot files.
    if let Ok(folder) = std::env::var("SAVE_SNAPSHOTS_IN") {
        return std::fs::write(format!("{folder}/{}", saved.len()), saved).ok();
    }
    rayfit_fuzz::explain(&snapshot);
    Some(())
}
