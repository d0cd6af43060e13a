use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, io, thread};

use futures_util::future::select_all;
use rustix::process::{Pid, getpgid, getpgrp};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::Signals;
use sysinfo::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::processes::Processes;

const RELAYED: [(i32, Signal); 6] = [
    (SIGINT, Signal::Interrupt),
    (SIGTERM, Signal::Term),
    (SIGHUP, Signal::Hangup),
    (SIGQUIT, Signal::Quit),
    (SIGUSR1, Signal::User1),
    (SIGUSR2, Signal::User2),
];

static WAS_INTERRUPTED_WITH_GROUP: AtomicBool = AtomicBool::new(false);

/// Catches the signals that ask a process to end, and returns a future that is ready when one comes.
///
/// SIGHUP is caught only on request, since a loop may run under `nohup`.
pub fn termination(on_hang_up: bool) -> io::Result<impl Future<Output = ()> + Send> {
    let numbers = [SIGINT, SIGTERM, SIGQUIT].into_iter().chain(on_hang_up.then_some(SIGHUP));
    let signals: io::Result<Vec<_>> = numbers.map(|number| signal(SignalKind::from_raw(number))).collect();
    let mut signals = signals?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

/// Starts an idle process in our process group, to detect signals sent to the whole group.
///
/// If a signal kills this process too, the child has already received it, as with Ctrl-C.
/// We must not forward it then: a second SIGINT makes Tune skip its checkpoint.
fn spawn_group_signal_detector() -> Option<Child> {
    Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
}

/// Returns the signal that has killed the detector. On a busy machine it may not have exited yet, but it cannot echo.
fn fatal_signal(detector: &mut Child) -> Option<i32> {
    let (input, output) = (detector.stdin.as_mut()?, detector.stdout.as_mut()?);
    let echo = input.write_all(b"\n").and_then(|()| output.read_exact(&mut [0]));
    if echo.is_ok() { None } else { detector.wait().ok()?.signal() }
}

/// Forwards this process's signals to the child.
///
/// Call it once the child has started, so that the child inherits which signals are ignored.
pub fn relay_signals(child: u32) -> io::Result<()> {
    let mut signals = Signals::new(RELAYED.map(|(number, _)| number))?;
    let mut detector = spawn_group_signal_detector();
    // Two signals that come close together can be seen in either order.
    let mut sent_to_group = HashSet::new();
    thread::Builder::new().spawn(move || {
        for (number, signal) in signals.forever().filter_map(|got| RELAYED.into_iter().find(|each| each.0 == got)) {
            WAS_INTERRUPTED_WITH_GROUP.store(number == SIGINT, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(100));
            if let Some(fatal) = detector.as_mut().and_then(fatal_signal) {
                sent_to_group.insert(fatal);
                detector = spawn_group_signal_detector();
            }
            let was_to_group = sent_to_group.remove(&number);
            if !was_to_group {
                WAS_INTERRUPTED_WITH_GROUP.store(false, Ordering::Relaxed);
            }
            let shares_group = getpgid(Pid::from_raw(child as i32)).is_ok_and(|group| group == getpgrp());
            if !(was_to_group && shares_group) {
                let processes = Processes::read();
                processes.signal(&processes.through_shells(child), signal);
            }
        }
    })?;
    Ok(())
}

/// Converts a child's status as a shell would report it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    // A shell leaves its loop on Ctrl-C only if the command died of it.
    if status.signal() == Some(SIGINT) && WAS_INTERRUPTED_WITH_GROUP.load(Ordering::Relaxed) {
        let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Puts the command in a process group of its own, led by a shell that kills the group when its input closes. So
/// Ctrl-C reaches only rayfit, and the node ends even if rayfit is killed.
pub fn guard(command: &mut Command) -> io::Result<Option<Child>> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "read _; kill -s KILL 0"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let guard = shell.process_group(0).spawn()?;
    command.process_group(guard.id() as i32);
    Ok(Some(guard))
}

/// Makes a write past `ulimit -f` fail as on a full disk. Otherwise it ends the process, and leaves a temporary file.
pub fn outlive_file_limit() {
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)));
}

/// Gives a new file the owner and the group of the one that it will replace.
pub fn copy_owner(old: &Metadata, new: &File) -> io::Result<()> {
    let current = new.metadata()?;
    if (current.uid(), current.gid()) == (old.uid(), old.gid()) {
        return Ok(());
    }
    fchown(new, Some(old.uid()), Some(old.gid()))
}

/// Returns the temporary folder that Ray uses. On macOS the system's own is too long for a socket's path.
pub fn temp_dir() -> PathBuf {
    if cfg!(target_os = "macos") { PathBuf::from("/tmp") } else { env::temp_dir() }
}

/// Whether a process may be listening on a port. It is false only where `/proc` shows that another process has the
/// port.
pub fn may_listen(pid: u32, port: u16) -> bool {
    let Ok(files) = std::fs::read_dir(format!("/proc/{pid}/fd")) else { return true };
    let files: Vec<_> = files.flatten().filter_map(|file| std::fs::read_link(file.path()).ok()).collect();
    let tables = ["tcp", "tcp6"].map(|table| std::fs::read_to_string(format!("/proc/{pid}/net/{table}")).ok());
    let is_its = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, _, _, _, _, _, _, inode, ..] if local.ends_with(&format!(":{port:04X}")) => {
            files.contains(&format!("socket:[{inode}]").into())
        }
        _ => false,
    };
    tables.iter().all(Option::is_none) || tables.iter().flatten().flat_map(|table| table.lines()).any(is_its)
}

/// Returns how long each thread of a process has run or waited for a core, by thread id. Only Linux tells.
pub fn runnable_times(pid: u32) -> Vec<(u32, Duration)> {
    let of_thread = |thread: std::fs::DirEntry| {
        let schedstat = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
        let nanoseconds: Option<u64> = schedstat.split(' ').take(2).map(|field| field.parse::<u64>().ok()).sum();
        Some((thread.file_name().to_str()?.parse().ok()?, Duration::from_nanos(nanoseconds?)))
    };
    std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten().filter_map(of_thread).collect()
}
