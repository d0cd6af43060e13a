//! The finding of jobs that rayfit's queue has not let in. It is worded from the first of them.

use rayfit_core::finding::Finding;
use rayfit_core::model::{Job, QueueWait, Reason, Snapshot};

use super::fix::Fix;
use crate::phrases;
use crate::queue::{self, Standing};
use crate::shell::ClusterFlags;

fn first<'a>(snapshot: &'a Snapshot, finding: &Finding) -> Option<(&'a Job, &'a QueueWait)> {
    let job = &snapshot.jobs[*finding.jobs.first()?];
    Some((job, job.queue_wait()?))
}

fn has_stopped(snapshot: &Snapshot, wait: &QueueWait) -> bool {
    wait.reason != Reason::Held && snapshot.queue.as_ref().is_some_and(|queue| queue.has_stopped)
}

pub fn summary(snapshot: &Snapshot, finding: &Finding) -> String {
    first(snapshot, finding).map(|(job, _)| queue_summary(snapshot, job, finding.jobs.len())).unwrap_or_default()
}

/// Says why `count` jobs wait, of which `job` is the first.
pub fn queue_summary(snapshot: &Snapshot, job: &Job, count: usize) -> String {
    let Some(wait) = job.queue_wait() else { return String::new() };
    let reason = match has_stopped(snapshot, wait) {
        true => "its server has stopped".to_owned(),
        false => queue::reason(wait, job.team.as_deref()),
    };
    match (&wait.reason, count) {
        (Reason::Starting, _) if !has_stopped(snapshot, wait) => format!("the queue is handing job {} to Ray", job.id),
        (_, 1) => format!("the queue has not admitted job {}: {reason}", job.id),
        (_, count) => format!("the queue has not admitted {count} jobs. The first is {}: {reason}", job.id),
    }
}

pub fn details(snapshot: &Snapshot, finding: &Finding) -> Vec<String> {
    let Some((job, wait)) = first(snapshot, finding) else { return Vec::new() };
    let standing = Standing::new(wait, job.team.as_deref(), snapshot.taken_at);
    let details = [
        (!wait.need.parts.is_empty()).then(|| format!("it asks for {}", queue::need(&wait.need))),
        promised(snapshot, wait),
        declared(snapshot, job, wait).filter(|_| finding.holders.is_empty()),
        standing.place.map(|place| format!("it is number {place} in the queue")),
        queue::estimate(&standing).filter(|_| !has_stopped(snapshot, wait)),
    ];
    details.into_iter().flatten().collect()
}

/// Explains why the queue counts less as free than Ray does.
fn promised(snapshot: &Snapshot, wait: &QueueWait) -> Option<String> {
    let Reason::Short { resource, free } = &wait.reason else { return None };
    let promised = Some(snapshot.usage(resource).free.at_least - *free).filter(|promised| !promised.is_zero())?;
    Some(format!("admitted jobs have yet to take {}, which is kept for them", phrases::quantity(resource, promised)))
}

/// Names the jobs that fill a quota while Ray shows them holding nothing.
fn declared(snapshot: &Snapshot, job: &Job, wait: &QueueWait) -> Option<String> {
    const MAX_NAMED: usize = 5;
    if !matches!(wait.reason, Reason::Quota { .. }) || wait.exceeds_whole_quota() {
        return None;
    }
    let is_admitted = |other: &&Job| other.queued.is_some() && other.queue_wait().is_none() && !other.has_ended();
    let of_team = snapshot.jobs.iter().filter(is_admitted).filter(|other| other.team == job.team);
    let names = phrases::and(of_team.take(MAX_NAMED).map(Job::queue_id));
    (!names.is_empty())
        .then(|| format!("what a job declared counts until it ends, even if it holds nothing; the team runs {names}"))
}

pub fn advice(snapshot: &Snapshot, finding: &Finding, flags: &ClusterFlags) -> Option<Fix> {
    let (job, wait) = first(snapshot, finding)?;
    if has_stopped(snapshot, wait) {
        return Some(Fix::advice("start `rayfit server --queue` again with the same --state, and it carries on", None));
    }
    let fallback = ("see what is ahead of it", Some("rayfit queue".to_owned()));
    let (summary, command) = queue::advice(&job.id, wait, None, flags).unwrap_or(fallback);
    Some(Fix::advice(summary, command.as_deref()))
}
