use std::fs::{File, Metadata};
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{env, io};

/// Catches Ctrl-C, and returns a future that is ready when it comes. Windows has no SIGHUP.
pub fn termination(_on_hang_up: bool) -> io::Result<impl Future<Output = ()> + Send> {
    let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        ctrl_c.recv().await;
    })
}

/// Windows gives Ctrl-C to every process of the console, so it is enough to outlive it.
pub fn relay_signals(_child: u32) -> io::Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::new(AtomicBool::new(false))).map(drop)
}

/// Exits with a child's status. A status has 32 bits here, and `ExitCode` takes 8.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    std::process::exit(status.code().unwrap_or(1))
}

/// Puts the command in its own process group. Ctrl-C then reaches only rayfit. Nothing ends the node if rayfit is
/// killed.
pub fn guard(command: &mut Command) -> io::Result<Option<Child>> {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    Ok(None)
}

pub fn outlive_file_limit() {}

/// Does nothing, since a new file inherits its folder's access rules.
pub fn copy_owner(_old: &Metadata, _new: &File) -> io::Result<()> {
    Ok(())
}

pub fn temp_dir() -> PathBuf {
    env::temp_dir()
}

pub fn may_listen(_pid: u32, _port: u16) -> bool {
    true
}

pub fn runnable_times(_pid: u32) -> Vec<(u32, Duration)> {
    Vec::new()
}
