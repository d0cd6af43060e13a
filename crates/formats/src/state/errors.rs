//! Ray's messages about a job, a task or an actor that has failed.

use std::sync::LazyLock;

use rayfit_core::model::{Amount, FailureReason, LastError, MemoryReport, MemoryUser};
use regex_lite::Regex;
use serde_json::Value;

use crate::{entrypoint, redact};

const LONGEST_MESSAGE: usize = 400;
const MAX_MEMORY_USERS: usize = 5;

/// Ray's memory monitor writes gibibytes as `GB`.
const GIB: f64 = (1u64 << 30) as f64;

/// The raylet says this of a worker process that did not register.
pub const NO_WORKER: &str = "Failed to startup worker";

/// Words with which Ray says that no worker could be started.
const WORKER_START: [&str; 5] = [
    "runtime_env setup failed",
    "RuntimeEnvSetupError",
    "runtime env failed to be created",
    "Failed to set up runtime environment",
    NO_WORKER,
];

/// Words of the memory monitor's message. A job's record keeps only the last lines of its log, which have the link.
const OUT_OF_MEMORY: [&str; 2] = ["node running low on memory", "debug-memory.html"];

/// Ray itself begins each job's log with these lines.
const LOG_OPENINGS: [&str; 2] = ["Runtime env is setting up", "Running entrypoint for job"];

static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[A-Za-z_][\w.]*)?(?:Error|Exception|Exit|Interrupt|Timeout)\w*(?:\([\w.]+\))?(?::|$)")
        .expect("a fixed pattern")
});

static NODE_MEMORY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Memory on the node \(IP: ([^,]*), ID: ([0-9a-f]+)\).*? was ([0-9.]+)GB(?: used)? / ([0-9.]+)GB")
        .expect("a fixed pattern")
});

/// Reads why something failed that ran in this runtime environment, and masks that environment's values too.
pub fn read_in(runtime_env: &Value, message: &str, mask: &impl Fn(&str) -> String) -> LastError {
    read(message, &|text| mask(&redact::without_values(text, runtime_env.get("env_vars"))))
}

/// Reads why something failed. `mask` takes secrets out of the line that is kept.
pub fn read(message: &str, mask: &impl Fn(&str) -> String) -> LastError {
    let plain = anstream::adapter::strip_str(message).to_string();
    let line = root_line(&plain);
    // A job's message ends with its log, in which a failure that it survived can come before the one that ended it.
    let ends_in_own_error = EXCEPTION.is_match(line) && !line.starts_with("ray.exceptions.");
    let memory = memory_report(&plain);
    let is_out_of_memory = memory.is_some() || OUT_OF_MEMORY.iter().any(|words| plain.contains(words));
    if is_out_of_memory && !ends_in_own_error {
        return LastError { reason: FailureReason::OutOfMemory, message: None, memory };
    }
    // Ray says this first, or in the last of its exceptions, and then quotes the installer's own error.
    let last_of_rays = plain.rfind("ray.exceptions.").map_or("", |at| &plain[at..]);
    let openings = [plain.lines().next(), last_of_rays.lines().next()];
    let is_start = openings.into_iter().flatten().any(|line| WORKER_START.iter().any(|words| line.contains(words)));
    let kept: String = mask(line).chars().take(LONGEST_MESSAGE).collect();
    LastError {
        reason: if is_start { FailureReason::WorkerStart } else { FailureReason::Crash },
        message: Some(kept).filter(|kept| !kept.is_empty()),
        memory: None,
    }
}

/// Returns the first line of a failed job's message, without the words that begin its quotation of the log.
pub fn before_log(message: &str) -> &str {
    let first = message.lines().next().unwrap_or_default();
    first.split(", last available logs").next().unwrap_or(first)
}

/// Returns the last line that names an exception. Without one, it is what Ray says of the process, or the last line.
fn root_line(message: &str) -> &str {
    let lines = || message.lines().map(str::trim).filter(|line| !line.is_empty());
    // pip's own complaint says more than the exception that reports its exit status.
    let pips = lines().rfind(|line| line.starts_with("ERROR: ")).filter(|_| message.contains("pip"));
    if let Some(line) = pips.or_else(|| lines().rfind(|line| EXCEPTION.is_match(line))) {
        return line;
    }
    let last = lines().rfind(|line| !LOG_OPENINGS.iter().any(|words| line.starts_with(words))).unwrap_or_default();
    let last = before_log(last);
    if message.contains("Worker unexpectedly exits with a connection error") {
        // The rest of that message is the same list of guesses every time.
        return "Worker unexpectedly exits";
    }
    last.rsplit("Worker exit detail: ").next().unwrap_or(last)
}

fn memory_report(message: &str) -> Option<MemoryReport> {
    let node = NODE_MEMORY.captures(message)?;
    let bytes = |gibibytes: &str| Some(Amount::whole((gibibytes.parse::<f64>().ok()? * GIB) as u64));
    let user = |line: &str| {
        let mut cells = line.splitn(3, '\t').skip(1);
        let used = bytes(cells.next()?)?;
        // A command line can hold secrets, and a worker's is `ray::NAME`.
        let command = entrypoint::without_arguments(cells.next()?);
        let words =
            command.trim_end_matches("...").split_whitespace().map(|word| word.rsplit('/').next().unwrap_or(word));
        let name = words.collect::<Vec<_>>().join(" ");
        Some(MemoryUser { name: name.trim_start_matches("ray::").to_owned(), used })
    };
    let listed = message.split_once("Top 10 memory users").map_or("", |(_, listed)| listed);
    Some(MemoryReport {
        address: node[1].to_owned(),
        node: node[2].to_owned(),
        used: bytes(&node[3])?,
        total: bytes(&node[4])?,
        users: listed.lines().filter_map(user).filter(|user| !user.name.is_empty()).take(MAX_MEMORY_USERS).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message: &str) -> LastError {
        super::read(message, &str::to_owned)
    }

    #[test]
    fn the_root_exception_is_kept_and_not_what_follows_it() {
        let log = "Job entrypoint command failed with exit code 1, last available logs:\nTraceback:\n  File \"a.py\"\n\
            \u{1b}[31mtorch.OutOfMemoryError: CUDA out of memory\u{1b}[0m\n(raylet) shutting down\n";
        assert_eq!(read(log).message.unwrap(), "torch.OutOfMemoryError: CUDA out of memory");
        assert_eq!(read(log).reason, FailureReason::Crash);
        assert_eq!(
            read("failed, logs:\n/bin/sh: 1: pyton: not found\n").message.unwrap(),
            "/bin/sh: 1: pyton: not found"
        );
    }

    #[test]
    fn a_short_plain_value_of_the_environment_is_masked_too() {
        let runtime_env = serde_json::json!({"env_vars": {"DB_LOGIN": "s3cr3t-pw9", "RANK": "1"}});
        let error = read_in(&runtime_env, "ValueError: 1 cannot connect as s3cr3t-pw9", &str::to_owned);
        assert_eq!(error.message.unwrap(), "ValueError: 1 cannot connect as ***");
    }

    #[test]
    fn a_masked_value_does_not_hide_the_secret_beside_it() {
        let runtime_env = serde_json::json!({"env_vars": {"REPORT_TO": "wandb"}});
        let error = read_in(&runtime_env, "OSError: wandb login 0123abcd failed", &str::to_owned);
        assert_eq!(error.message.unwrap(), "OSError: *** login *** failed");
    }

    #[test]
    fn a_job_that_printed_nothing_is_not_quoted_by_rays_own_lines() {
        let log = "Job entrypoint command failed with exit code 3, last available logs (truncated to 20,000 chars):\n\
            Running entrypoint for job f1: exit 3\n";
        assert_eq!(read(log).message.unwrap(), "Job entrypoint command failed with exit code 3");
    }

    #[test]
    fn a_failure_that_the_job_survived_is_not_its_cause() {
        for survived in
            ["(raylet) 1 worker(s) were killed due to the node running low on memory.", "logs:\nRuntimeEnvSetupError"]
        {
            assert_eq!(read(&format!("{survived}\nTraceback:\nKeyError: 'loss'")).reason, FailureReason::Crash);
        }
        let unbuilt = read(
            "runtime_env setup failed: Failed.\nERROR: No matching distribution found for nope\npip: CalledProcessError",
        );
        assert_eq!(unbuilt.reason, FailureReason::WorkerStart);
        assert_eq!(unbuilt.message.unwrap(), "ERROR: No matching distribution found for nope");
    }

    #[test]
    fn the_memory_monitors_report_is_read_in_old_and_new_wording_without_arguments() {
        let users =
            "Top 10 memory users:\nPID\tMEM(GB)\tCOMMAND\n7\t20.50\tray::load\n9\t1.00\t/env/bin/python a.py --key k";
        for node in [
            ") was 30.00GB used / 32.00GB limit",
            ") where the task (task ID: 1, memory used=2.00GB) was running was 30.00GB / 32.00GB",
        ] {
            let report =
                read(&format!("Memory on the node (IP: 10.0.0.2, ID: ab12{node} (0.95). {users}")).memory.unwrap();
            assert_eq!(
                (report.address.as_str(), report.used, report.total),
                ("10.0.0.2", Amount::whole(30 << 30), Amount::whole(32 << 30))
            );
            assert_eq!(report.users.iter().map(|user| &user.name).collect::<Vec<_>>(), ["load", "python a.py"]);
        }
    }
}
