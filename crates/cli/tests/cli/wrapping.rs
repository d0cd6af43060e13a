//! `rayfit run` around commands that use no Ray.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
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

#[test]
fn each_signal_arrives_once() {
    // A shell cannot trap a signal that it inherits as ignored, as SIGINT is when the tests run in the background.
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, Arc::new(true.into())).unwrap();
    // The background process says that it is ready, because only once it has started does it ignore SIGINT.
    let script = "trap 'echo interrupt' INT; trap 'kill $!; exit 5' TERM; (echo ready; exec sleep 60 >/dev/null) & wait; wait; wait";
    let mut child = wrapped(&["sh", "-c", script]).spawn().unwrap();
    let (pid, mut output) = (Pid::from_child(&child), BufReader::new(child.stdout.take().unwrap()));
    let mut heard = String::new();
    output.read_line(&mut heard).unwrap();
    // rayfit catches signals only after it has started the shell. It then starts a `cat`, beside the shell's `sleep`.
    wait_until("rayfit to catch signals", || Processes::read().family(child.id()).len() == 4);
    kill_process_group(pid, Signal::INT).unwrap();
    output.read_line(&mut heard).unwrap();
    kill_process(pid, Signal::TERM).unwrap();
    output.read_to_string(&mut heard).unwrap();
    assert_eq!((heard.as_str(), child.wait().unwrap().code()), ("ready\ninterrupt\n", Some(5)));
}
