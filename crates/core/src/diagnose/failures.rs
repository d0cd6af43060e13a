//! Work that has room and still gets nowhere: it keeps dying, no worker starts for it, or nothing starts its job.

use crate::finding::{Cause, Finding, Severity};
use crate::model::{
    Failure, FailureReason, Id, Job, JobIndex, JobStatus, Kind, Millis, Phase, Replica, Snapshot, Table, Work,
    supervised_job,
};
use crate::thresholds::{DEATHS_IN_A_LOOP, JOB_START, LONG, SETTLING, VERY_LONG};

/// A loop is over once this long has passed without a death, or twice its usual gap if that is longer.
const QUIET: Millis = 60_000;

/// Returns the failures that are still going on, and the jobs that nothing starts.
pub fn findings(snapshot: &Snapshot, jobs: &JobIndex) -> Vec<Finding> {
    let failing = snapshot.failures.iter().enumerate().filter_map(|(index, failure)| {
        let job = jobs.find(failure.job.as_deref());
        let has_ended = job.is_some_and(|job| snapshot.jobs[job].has_ended());
        let severity = severity(snapshot, failure, has_ended)?;
        let cause = Cause::Failing { failure: index, reason: failure.error.reason };
        Some(Finding { jobs: job.into_iter().collect(), ..Finding::new(cause, severity) })
    });
    let not_started = snapshot.jobs.iter().enumerate().filter_map(|(index, job)| {
        Some(Finding { jobs: vec![index], ..Finding::new(not_started(snapshot, job)?, Severity::Error) })
    });
    failing.chain(not_started).collect()
}

/// Returns the finding of a job that has failed. A diagnosis of the whole cluster leaves it out, since it blocks nothing.
pub fn of_failed_job(snapshot: &Snapshot, index: usize) -> Option<Finding> {
    let job = &snapshot.jobs[index];
    let reason = job.error.as_ref().map(|error| error.reason).unwrap_or_default();
    let finding = Finding { jobs: vec![index], ..Finding::new(Cause::JobFailed { reason }, Severity::Error) };
    (job.status == JobStatus::Failed).then_some(finding)
}

fn severity(snapshot: &Snapshot, failure: &Failure, has_job_ended: bool) -> Option<Severity> {
    let is_retried = is_retried(snapshot, failure);
    let has_given_up = Replica::named(&failure.name).is_some_and(|replica| {
        snapshot.failed_applications.iter().any(|failed| failed.has_given_up && failed.name == replica.application)
    });
    if has_given_up || (has_job_ended && !is_retried) {
        return None;
    }
    let quiet_for = snapshot.age(failure.times.last().copied())?;
    let is_looping = |deaths: usize| {
        let [first, .., last] = failure.times[failure.times.len().saturating_sub(deaths)..] else { return false };
        let gap = last.saturating_sub(first) / (deaths as u64 - 1);
        failure.times.len() >= deaths && gap <= VERY_LONG && quiet_for <= QUIET.max(2 * gap)
    };
    match failure.error.reason {
        FailureReason::Crash => (is_retried && is_looping(DEATHS_IN_A_LOOP)).then_some(Severity::Warning),
        FailureReason::OutOfMemory if is_retried && is_looping(2) => Some(Severity::Warning),
        // Ray tries the work again, and with fewer neighbours it may well succeed.
        FailureReason::OutOfMemory => (quiet_for <= QUIET).then_some(Severity::Note),
        FailureReason::WorkerStart if failure.count == 1 && runs_now(snapshot, failure) => None,
        FailureReason::WorkerStart => (quiet_for <= LONG).then_some(Severity::Warning),
    }
}

fn is_same(failure: &Failure, name: &str, job: &Option<Id>) -> bool {
    Replica::family(name) == Replica::family(&failure.name) && *job == failure.job
}

/// Returns true if work of the same name and job has started since the failure.
fn runs_now(snapshot: &Snapshot, failure: &Failure) -> bool {
    let is_later = |work: &&Work| work.phase == Phase::Running && work.since > failure.times.last().copied();
    snapshot.work.iter().filter(is_later).any(|work| is_same(failure, &work.name, &work.job))
}

/// Returns true if work of the same name and job runs or waits.
fn is_retried(snapshot: &Snapshot, failure: &Failure) -> bool {
    let is_same = |name: &str, job: &Option<Id>| is_same(failure, name, job);
    let mut waiters = snapshot.demands.iter().flat_map(|demand| &demand.waiters);
    // Between two attempts a task is in no list for a second.
    let is_between_attempts =
        failure.kind == Kind::Task && snapshot.age(failure.times.last().copied()) < Some(SETTLING);
    snapshot.work.iter().any(|work| is_same(&work.name, &work.job))
        || waiters.any(|waiter| is_same(&waiter.name, &waiter.job))
        || (is_between_attempts
            && failure.job.as_deref().and_then(|id| snapshot.job(id)).is_some_and(|job| !job.has_ended()))
}

/// The agent makes a job's supervisor at once, and tells it to run the entrypoint as soon as it is up.
fn not_started(snapshot: &Snapshot, job: &Job) -> Option<Cause> {
    if job.status != JobStatus::Pending || job.queue_wait().is_some() || snapshot.age(job.started_at) < Some(JOB_START)
    {
        return None;
    }
    let is_its = |name: &str| supervised_job(name) == Some(&job.id);
    let mut waiters = snapshot.demands.iter().flat_map(|demand| &demand.waiters);
    match snapshot.work.iter().find(|work| is_its(&work.name)) {
        Some(supervisor) if supervisor.phase == Phase::Running && snapshot.age(supervisor.since) >= Some(JOB_START) => {
            Some(Cause::JobNotStarted { has_supervisor: true })
        }
        None if snapshot.shows_all(Table::Actors) && !waiters.any(|waiter| is_its(&waiter.name)) => {
            Some(Cause::JobNotStarted { has_supervisor: false })
        }
        _ => None,
    }
}
