//! `reclaim` checks its plan against a fresh read of the same cluster before it removes anything.

use scripted_gcs::{Change, Fault, RAY_VERSIONS, Recording, ScriptedGcs};

use super::{READ, serve, start};
use crate::run::Outcome;

/// The group that is unused in one recording, and in use in the next.
fn group() -> String {
    Recording::newest("unused-group").group_id("training")
}

#[test]
fn an_unused_group_is_removed_by_name() {
    for version in RAY_VERSIONS {
        let recording = Recording::load(version, "unused-group");
        let id = recording.group_id("training");
        let gcs = ScriptedGcs::start(recording);
        assert_eq!(start(&format!("reclaim {id}"), &gcs).outcome().stdout.matches("Removed").count(), 0);
        assert_eq!(gcs.changes(), []);

        let outcome = start(&format!("reclaim {id} --yes"), &gcs).outcome();
        assert_eq!(outcome.status, 0, "{version}: {}{}", outcome.stdout, outcome.stderr);
        assert_eq!(gcs.changes(), [Change::RemoveGroup(id)]);
    }
}

#[test]
fn a_group_in_use_is_removed_only_by_force() {
    for version in RAY_VERSIONS {
        let recording = Recording::load(version, "working");
        let id = recording.group_id("training");
        let gcs = ScriptedGcs::start(recording);
        assert_eq!(start(&format!("reclaim {id} --yes"), &gcs).outcome().status, 1, "{version}");
        assert_eq!(gcs.changes(), []);

        assert_eq!(start(&format!("reclaim {id} --yes --force"), &gcs).outcome().status, 0, "{version}");
        let changes = gcs.changes();
        assert!(matches!(&changes[..], [Change::RemoveGroup(group), Change::KillActor(_)] if *group == id));
    }
}

/// Holds the read that follows the plan while `meanwhile` acts, and asserts that nothing is removed.
#[track_caller]
fn refused_after_the_plan(flags: &str, meanwhile: impl FnOnce(&ScriptedGcs)) -> Outcome {
    let gcs = serve("unused-group");
    gcs.inject_after(READ, 1, Fault::StallsBefore);
    let reclaim = start(&format!("reclaim {} {flags}", group()), &gcs);
    gcs.wait_for_fault();
    reclaim.wait_for("training");
    meanwhile(&gcs);
    gcs.come_back();
    let outcome = reclaim.outcome();
    assert_eq!(gcs.changes(), []);
    assert_ne!(outcome.status, 0, "{}", outcome.stdout);
    outcome
}

#[test]
fn work_that_starts_after_the_plan_keeps_its_group_even_from_force() {
    for flags in ["--yes", "--yes --force"] {
        let outcome = refused_after_the_plan(flags, |gcs| gcs.show(Recording::newest("working")));
        assert_eq!(outcome.status, 1);
    }
}

#[test]
fn a_plan_does_not_outlive_its_connection() {
    refused_after_the_plan("--yes", ScriptedGcs::go_away);
}

#[test]
fn a_plan_is_not_carried_out_on_another_cluster() {
    let outcome = refused_after_the_plan("--yes", |gcs| gcs.replace(Recording::newest("unused-group")));
    let said = (outcome.stdout + &outcome.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(said.contains("another cluster now answers"), "{said}");
}

#[cfg(unix)]
mod at_the_question {
    use std::ffi::OsStr;
    use std::fs::File;
    use std::io::Write;
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use rustix::pty::{self, OpenptFlags};
    use scripted_gcs::wait_until;

    use super::*;
    use crate::running::Capture;

    /// Restarts the GCS while `reclaim` waits for an answer, says yes, and returns the exit status.
    fn answer_after_an_outage(gcs: &ScriptedGcs, meanwhile: impl FnOnce(), expected: &str) -> Option<i32> {
        let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        pty::grantpt(&controller).and_then(|()| pty::unlockpt(&controller)).unwrap();
        let name = pty::ptsname(&controller, Vec::new()).unwrap();
        let terminal = || File::options().read(true).write(true).open(OsStr::from_bytes(name.as_bytes())).unwrap();
        let mut reclaim = Command::new(env!("CARGO_BIN_EXE_rayfit"))
            .args(["reclaim", &group(), "--address", &gcs.address()])
            .env_clear()
            .stdin(terminal())
            .stdout(terminal())
            .stderr(terminal())
            .spawn()
            .unwrap();
        let mut keyboard = File::from(controller);
        let screen = Capture::new(keyboard.try_clone().unwrap());
        wait_until("the question", || screen.has("[y/N]"));
        gcs.go_away();
        // A process that another test is starting has a copy of the listener until it has called `exec`.
        wait_until("the port to close", || std::net::TcpStream::connect(gcs.address()).is_err());
        meanwhile();
        gcs.come_back();
        keyboard.write_all(b"y\n").unwrap();
        let status = reclaim.wait().unwrap().code();
        wait_until(expected, || screen.has(expected));
        status
    }

    #[test]
    fn a_yes_holds_for_the_same_cluster_after_an_outage() {
        let gcs = serve("unused-group");
        assert_eq!(answer_after_an_outage(&gcs, || {}, "Removed group"), Some(0));
        assert_eq!(gcs.changes(), [Change::RemoveGroup(group())]);
    }

    #[test]
    fn a_yes_does_not_hold_for_another_cluster() {
        let gcs = serve("unused-group");
        let replace = || gcs.replace(Recording::newest("unused-group"));
        assert_eq!(answer_after_an_outage(&gcs, replace, "another cluster now answers"), Some(1));
        assert_eq!(gcs.changes(), []);
    }
}
