//! The parts of running a command that differ between systems.

use std::io;
use std::process::{ExitCode, ExitStatus};

#[cfg(unix)]
pub use unix::{exit_code, relay_signals};

/// Windows gives Ctrl-C to every process of the console, so it is enough to outlive it.
#[cfg(not(unix))]
pub fn relay_signals(_child: u32) -> io::Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGINT, Default::default()).map(drop)
}

#[cfg(not(unix))]
pub fn exit_code(status: ExitStatus) -> ExitCode {
    std::process::exit(status.code().unwrap_or(1))
}

#[cfg(unix)]
mod unix {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Command, Stdio};
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::thread;
    use std::time::Duration;

    use rustix::process::{Pid, getpgid, getpgrp};
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    use signal_hook::iterator::Signals;
    use sysinfo::Signal;

    use super::{ExitCode, ExitStatus, io};
    use rayfit_cluster::processes::Processes;

    const RELAYED: [(i32, Signal); 6] = [
        (SIGINT, Signal::Interrupt),
        (SIGTERM, Signal::Term),
        (SIGHUP, Signal::Hangup),
        (SIGQUIT, Signal::Quit),
        (SIGUSR1, Signal::User1),
        (SIGUSR2, Signal::User2),
    ];

    static WAS_INTERRUPTED_WITH_GROUP: AtomicBool = AtomicBool::new(false);

    /// A signal to the whole process group, such as Ctrl-C, reaches the child by itself, and to Tune a second one
    /// means "do not checkpoint". A signal does not say whom it was sent to, so an idle process in the group does.
    fn canary() -> Option<Child> {
        Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    }

    /// Call it once the child has started, so that the child inherits which signals are ignored.
    pub fn relay_signals(child: u32) -> io::Result<()> {
        let mut signals = Signals::new(RELAYED.map(|(number, _)| number))?;
        let mut bird = canary();
        thread::Builder::new().spawn(move || {
            for (number, signal) in signals.forever().filter_map(|got| RELAYED.into_iter().find(|each| each.0 == got)) {
                WAS_INTERRUPTED_WITH_GROUP.store(number == SIGINT, Ordering::Relaxed);
                thread::sleep(Duration::from_millis(100));
                let was_to_group = bird.as_mut().is_some_and(|bird| matches!(bird.try_wait(), Ok(Some(_))));
                if was_to_group {
                    bird = canary();
                } else {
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

    /// As a shell reports it.
    pub fn exit_code(status: ExitStatus) -> ExitCode {
        // A shell leaves its loop on Ctrl-C only if the command died of it.
        if status.signal() == Some(SIGINT) && WAS_INTERRUPTED_WITH_GROUP.load(Ordering::Relaxed) {
            let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
        }
        ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }
}
