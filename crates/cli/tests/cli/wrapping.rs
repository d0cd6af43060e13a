//! `rayfit run` around commands that use no Ray.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use rayfit_cluster::processes::Processes;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use scripted_gcs::wait_until;

fn wrapped(command: &[&str]) -> Command {
    let mut rayfit = Command::new(env!("CARGO_BIN_EXE_rayfit"));
    rayfit.args(["run", "--"]).args(command).env_remove("RAY_ADDRESS").process_group(0);
    rayfit.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    rayfit
}

#[test]
fn input_output_and_status_pass_through() {
    let mut child = wrapped(&["sh", "-c", "cat; echo \"$0\" >&2; exit 42", "--grace"]).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"\xff\x1b[1m").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..], &output.stderr[..]),
        (Some(42), &b"\xff\x1b[1m"[..], &b"--grace\n"[..])
    );
    assert_eq!(wrapped(&["sh", "-c", "kill -9 $$"]).output().unwrap().status.code(), Some(137));
}

#[test]
fn a_missing_command_is_bad_usage() {
    let output = wrapped(&["no-such-program"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot run no-such-program"));
}

/// Sends signals to a wrapped shell, waits for `count` of them to arrive, and ends it. Returns all that arrived, sorted.
fn signals_heard(count: usize, send: impl FnOnce(Pid)) -> Vec<String> {
    // A shell cannot trap a signal that it inherits as ignored, as SIGINT is when the tests run in the background.
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, Arc::new(true.into())).unwrap();
    // The background process says that it is ready, because only once it has started does it ignore those signals.
    let script = "trap 'echo INT' INT; trap 'echo USR1' USR1; trap 'kill $!; exit 5' TERM
        (trap '' USR1; echo ready; exec sleep 60 >/dev/null) &
        until wait; do :; done";
    let mut child = wrapped(&["sh", "-c", script]).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "ready");
    // rayfit catches signals only after it has started the shell. It then starts a `cat`, beside the shell's `sleep`.
    wait_until("rayfit to catch signals", || Processes::read().family(child.id()).len() == 4);
    send(Pid::from_child(&child));
    let mut heard: Vec<String> = lines.by_ref().take(count).collect();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    heard.extend(lines);
    assert_eq!(child.wait().unwrap().code(), Some(5), "{heard:?}");
    heard.sort();
    heard
}

#[test]
fn each_signal_arrives_once() {
    assert_eq!(signals_heard(1, |rayfit| kill_process_group(rayfit, Signal::INT).unwrap()), ["INT"]);
}

#[test]
fn a_signal_to_rayfit_alone_is_not_taken_for_one_that_its_group_gets_just_after() {
    let send = |rayfit| {
        kill_process(rayfit, Signal::INT).unwrap();
        kill_process_group(rayfit, Signal::USR1).unwrap();
    };
    assert_eq!(signals_heard(2, send), ["INT", "USR1"]);
}
