//! The jobs that rayfit's queue has not let in. The queue has said why, so nothing is solved here.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem::discriminant;

use super::context::Context;
use crate::capacity::Holder;
use crate::finding::{Cause, Finding, Holders, Severity};
use crate::model::resource::GPU;
use crate::model::{Amount, Job, QueueWait, Reason, Snapshot};

/// Returns one finding for each kind of reason, with its jobs in the queue's order.
pub fn findings(context: &Context) -> Vec<Finding> {
    let snapshot = context.snapshot;
    let waiting = snapshot.jobs.iter().enumerate().filter_map(|(index, job)| Some((index, job, job.queue_wait()?)));
    let mut waiting: Vec<_> = waiting.filter(|(index, ..)| context.asker.is_none_or(|asker| asker == *index)).collect();
    waiting.sort_by_key(|(.., wait)| (wait.place.is_none(), wait.place));

    let (mut findings, mut positions) = (Vec::<Finding>::new(), HashMap::new());
    for (index, job, wait) in waiting {
        let team = matches!(wait.reason, Reason::Quota { .. }).then_some((&job.team, wait.exceeds_whole_quota()));
        let position = *positions.entry((discriminant(&wait.reason), scarce(wait), team)).or_insert_with(|| {
            findings.push(Finding {
                scarce: scarce(wait).map(str::to_owned).into_iter().collect(),
                holders: holders(context, job, wait),
                ..Finding::new(Cause::NotAdmitted, severity(snapshot, wait))
            });
            findings.len() - 1
        });
        findings[position].jobs.push(index);
    }
    findings
}

/// A turn in a queue is how it is meant to work. A wait that no job's end will cure is not.
fn severity(snapshot: &Snapshot, wait: &QueueWait) -> Severity {
    let are_nodes_coming = snapshot.autoscaler.as_ref().is_some_and(|autoscaler| !autoscaler.starting.is_empty());
    match wait.reason {
        Reason::Held => Severity::Note,
        _ if snapshot.queue.as_ref().is_some_and(|queue| queue.has_stopped) => Severity::Error,
        _ if wait.exceeds_whole_quota() => Severity::Warning,
        Reason::NeedsNodes | Reason::LastingHolders if !are_nodes_coming => Severity::Warning,
        _ => Severity::Note,
    }
}

fn scarce(wait: &QueueWait) -> Option<&str> {
    match &wait.reason {
        Reason::Quota { .. } => Some(GPU),
        Reason::Short { resource, .. } => Some(resource),
        Reason::Fragmented
        | Reason::Contested
        | Reason::Behind { .. }
        | Reason::Preempting { .. }
        | Reason::LastingHolders
        | Reason::NeedsNodes => Some(wait.need.main_resource()),
        Reason::New | Reason::Held | Reason::UnknownLimit(_) | Reason::StartingLimit(_) | Reason::Starting => None,
    }
}

/// Returns what holds the scarce resource, the largest first. For a quota those are the team's own.
fn holders(context: &Context, job: &Job, wait: &QueueWait) -> Holders {
    let (snapshot, scenarios) = (context.snapshot, &context.scenarios);
    let Some(name) = scarce(wait).filter(|_| wait.reason != Reason::NeedsNodes) else { return Holders::default() };
    let is_of_team = |holder: Holder| {
        let owner = crate::jobs::Owner::of_holder(snapshot, &scenarios.jobs, holder).and_then(|owner| owner.job());
        owner.is_some_and(|owner| snapshot.jobs[owner].team == job.team)
    };
    let mut held: HashMap<Holder, Amount> = HashMap::new();
    for hold in scenarios.holds().iter().filter(|hold| hold.resources.has(name)) {
        if !matches!(wait.reason, Reason::Quota { .. }) || is_of_team(hold.holder) {
            *held.entry(hold.holder).or_default() += hold.resources.get(name);
        }
    }
    let mut held: Vec<(Holder, Amount)> = held.into_iter().collect();
    held.sort_by_key(|&(holder, amount)| (Reverse(amount), holder));
    held.into_iter().map(|(holder, _)| holder).collect()
}
