//! Findings about work that dies or does not start, and about jobs that have failed or that nothing starts.

use rayfit_core::finding::Finding;
use rayfit_core::model::resource::MEMORY;
use rayfit_core::model::{Amount, Failure, FailureReason, Job, Kind, LastError, MemoryReport, Replica, Snapshot};

use super::fix::Fix;
use super::signs::RUNTIME_ENV_LOG;
use crate::phrases::{self, and, counted};
use crate::shell::{self, ClusterFlags};

/// Says what keeps happening to some work.
pub fn summary(snapshot: &Snapshot, failure: &Failure) -> String {
    let subject = match (Replica::named(&failure.name), failure.kind) {
        (Some(_), _) => format!("a replica of {}", phrases::name(&failure.name)),
        (None, Kind::Actor) => format!("actor {}", phrases::name(&failure.name)),
        (None, _) => format!("task {}", phrases::name(&failure.name)),
    };
    let last =
        snapshot.age(failure.times.last().copied()).map(|age| format!("{} ago", phrases::age(age))).unwrap_or_default();
    let how_often = if failure.count > 1 { format!("{}, last {last}", counted(failure.count, "time")) } else { last };
    match failure.error.reason {
        FailureReason::Crash => format!("{subject} keeps dying and being started again: {how_often}"),
        FailureReason::OutOfMemory => {
            format!("Ray has killed {subject} because its node ran low on memory: {how_often}")
        }
        FailureReason::WorkerStart => format!("no worker could be started for {subject}: {how_often}"),
    }
}

/// Says how a job failed.
pub fn of_job(job: &Job, reason: FailureReason) -> String {
    match (reason, job.exit_code) {
        (FailureReason::OutOfMemory, _) => {
            "the job failed because Ray killed its work when a node ran low on memory".to_owned()
        }
        (FailureReason::WorkerStart, _) => {
            "the job failed because a runtime environment could not be set up".to_owned()
        }
        (FailureReason::Crash, Some(code)) => format!("the job's entrypoint exited with status {code}"),
        (FailureReason::Crash, None) => "the job failed before its entrypoint had exited".to_owned(),
    }
}

/// Quotes the error, and the state of the node's memory.
pub fn details(error: &LastError) -> Vec<String> {
    let message = error.message.iter().map(|message| format!("last error: {message}"));
    message.chain(error.memory.iter().flat_map(memory)).collect()
}

fn memory(report: &MemoryReport) -> Vec<String> {
    let bytes = |amount: Amount| phrases::amount(MEMORY, amount);
    let node = format!(
        "node {} ({}) used {} of {}",
        phrases::node_id(&report.node),
        report.address,
        bytes(report.used),
        bytes(report.total)
    );
    let users = and(report.users.iter().map(|user| format!("{} {}", phrases::process(&user.name), bytes(user.used))));
    [node].into_iter().chain((!users.is_empty()).then(|| format!("the largest users were {users}"))).collect()
}

/// Says what to do about work that keeps failing.
pub fn advice(failure: &Failure, flags: &ClusterFlags) -> Fix {
    let application = Replica::named(&failure.name).map(|replica| shell::shell_word(replica.application));
    match (failure.error.reason, application, &failure.actor) {
        (FailureReason::OutOfMemory, None, _) => less_memory(failure),
        (FailureReason::OutOfMemory, Some(application), _) => Fix::advice(
            "give each replica the memory that it needs with `rayfit app set --memory`, so that fewer share a node; this shows the config",
            Some(&format!("rayfit app show {application}{flags}")),
        ),
        (_, Some(application), _) => Fix::advice(
            "fix the error, or go back to the config before",
            Some(&format!("rayfit app rollback {application}{flags}")),
        ),
        (FailureReason::WorkerStart, ..) => {
            Fix::advice("correct its runtime_env; on its node, this shows the installation", Some(RUNTIME_ENV_LOG))
        }
        (FailureReason::Crash, _, actor) => Fix::advice(
            "fix what ends its process; if its log shows nothing, `dmesg` on its node shows a kill by the kernel",
            actor
                .as_ref()
                .filter(|id| phrases::is_rays_id(id))
                // Ray's command knows no Kubernetes, and is run on the head pod as it is.
                .map(|id| {
                    format!(
                        "ray logs actor --err --id {id}{}",
                        if flags.names_resource() { String::new() } else { flags.to_string() }
                    )
                })
                .as_deref(),
        ),
    }
}

/// Ray runs as many at once as their `memory` allows, so stating it keeps them apart.
fn less_memory(failure: &Failure) -> Fix {
    const MEBIBYTE: u64 = 1 << 20;
    let is_it = |name: &str| name == failure.name || name.split('.').next() == Some(&failure.name);
    let users = failure.error.memory.iter().flat_map(|report| &report.users);
    let Some(used) = users.filter(|user| is_it(&user.name)).map(|user| user.used).max() else {
        return Fix::advice(
            "have the largest users take less, or state each one's `memory` so that Ray runs fewer on a node",
            None,
        );
    };
    let summary = format!(
        "state its memory, which was {} or more, so that Ray runs fewer on a node; if one alone is too much, it needs a larger node",
        phrases::amount(MEMORY, used)
    );
    Fix {
        python: Some(format!(".options(memory={} * 2**20)", used.ceil().div_ceil(MEBIBYTE))),
        ..Fix::advice(summary, None)
    }
}

/// Says what to do about a job that has failed.
pub fn advice_for_job(job: &Job, reason: FailureReason, flags: &ClusterFlags) -> Fix {
    let summary = match reason {
        FailureReason::Crash => "fix the error and submit it again; its log has the rest",
        FailureReason::OutOfMemory => {
            "state the work's `memory`, so that Ray runs less of it on a node, or use larger nodes; its log has the rest"
        }
        FailureReason::WorkerStart => "correct the runtime environment and submit it again; its log has the rest",
    };
    Fix::advice(summary, Some(&flags.job_command("logs", &job.id)))
}

/// Returns the job that a finding is about.
pub fn job_of<'a>(snapshot: &'a Snapshot, finding: &Finding) -> Option<&'a Job> {
    finding.jobs.first().map(|&job| &snapshot.jobs[job])
}
