//! `run` ends its command only after a whole grace in which it saw that command's job stuck.
//!
//! It follows the cluster of every raylet on the machine. So these tests give it a process tree of its own, where it
//! sees no raylet and falls back on the address of the scripted GCS.

use std::process::Command;
use std::time::{Duration, Instant};

use scripted_gcs::{Change, Recording, ScriptedGcs, wait_until};

use super::serve;
use crate::running::Running;

const GRACE: Duration = Duration::from_secs(5);
const WARNING: &str = "will be ended";

struct Job {
    gcs: ScriptedGcs,
    run: Running,
    driver_pid: u32,
}

fn in_own_process_tree(program: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--pid", "--mount-proc", "--fork", "--kill-child", program]);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// Starts a command that lives until its input closes, as the driver of a scenario's job.
///
/// Returns `None` where the system allows no namespaces. When `CI` is set, it fails instead.
#[allow(clippy::print_stderr, reason = "a skipped test says why")]
fn start_job(scenario: &str) -> Option<Job> {
    if !in_own_process_tree("true").output().is_ok_and(|output| output.status.success()) {
        assert!(std::env::var_os("CI").is_none(), "this test needs `unshare` and Linux's namespaces");
        eprintln!("Skipped: this test needs `unshare` and Linux's namespaces.");
        return None;
    }
    let gcs = serve("idle");
    let mut command = in_own_process_tree(env!("CARGO_BIN_EXE_rayfit"));
    command.args(["run", "--grace", &format!("{}s", GRACE.as_secs()), "--address", &gcs.address()]);
    let run = Running::spawn(command.args(["--", "sh", "-c", "echo $$; exec cat"]));
    wait_until("the command to start", || run.stdout().ends_with('\n'));
    let driver_pid = run.stdout().trim().parse().unwrap();
    gcs.show(Recording::newest(scenario).with_driver(driver_pid));
    Some(Job { gcs, run, driver_pid })
}

impl Job {
    /// Asserts that the command outlives its grace, counted from now.
    #[track_caller]
    fn assert_outlives_the_grace(&mut self) {
        let started = Instant::now();
        wait_until("the grace to pass", || !self.run.is_alive() || started.elapsed() > GRACE * 3 / 2);
        assert!(self.run.is_alive());
        assert_eq!(self.gcs.changes(), []);
    }

    #[track_caller]
    fn assert_ends_by_itself(mut self) {
        self.assert_outlives_the_grace();
        self.run.close_stdin();
        assert_eq!(self.run.outcome().status, 0);
    }
}

#[test]
fn an_outage_ends_nothing_and_starts_the_grace_again() {
    let Some(mut job) = start_job("infeasible-actor") else { return };
    job.run.wait_for(WARNING);
    job.gcs.go_away();
    job.assert_outlives_the_grace();

    let returned = Instant::now();
    job.gcs.come_back();
    job.run.wait_for("rayfit: ending job");
    assert!(returned.elapsed() >= GRACE);
    assert_eq!(job.run.outcome().status, 1);
    assert!(matches!(job.gcs.changes()[..], [Change::KillActor(_)]));
}

#[test]
fn a_stuck_job_with_the_same_id_on_another_cluster_is_not_the_commands() {
    let Some(job) = start_job("infeasible-actor") else { return };
    job.run.wait_for(WARNING);
    job.gcs.replace(Recording::newest("infeasible-actor").with_driver(job.driver_pid + 1_000));
    job.assert_ends_by_itself();
}

#[test]
fn a_job_whose_tasks_queue_is_left_alone() {
    let Some(job) = start_job("queued-task") else { return };
    job.gcs.wait_for_calls(super::READ, 1);
    job.assert_ends_by_itself();
}

#[test]
fn a_command_that_can_never_fit_is_explained_first_and_still_started() {
    let gcs = serve("idle");
    let run = |command: &str| {
        // `true` stands for a wrapper that starts the rest.
        let arguments = format!("run --timeout 1m --address {} -- true {command}", gcs.address());
        crate::run::rayfit(&arguments.split(' ').collect::<Vec<_>>(), b"")
    };
    let too_large = run("vllm serve m -tp 512 --distributed-executor-backend ray");
    assert!(
        too_large.stderr.contains("can never fit") && too_large.stderr.contains("512 x {GPU 1}"),
        "{}",
        too_large.stderr
    );
    assert_eq!((too_large.status, too_large.stdout.as_str()), (0, ""));
    for doubtful in
        ["vllm serve m -tp 512", "vllm serve m -tp 512 --distributed-executor-backend ray --config none.yaml"]
    {
        assert!(!run(doubtful).stderr.contains("never fit"), "{doubtful}");
    }
}
