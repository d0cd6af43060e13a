//! Why the queue has not let a job in.

use rayfit_core::model::resource::GPU;
use rayfit_core::model::{Millis, Need, NeedSource, Part, QueueWait, Reason, Strategy};
use rayfit_engine::queue::Condition;
use schemars::JsonSchema;
use serde::Serialize;

use crate::phrases::{self, and, seconds};
use crate::shell::{self, ClusterFlags};

/// Where a job stands in rayfit's queue.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "QueueStanding")]
pub struct Standing {
    /// From 1. It is null for a job that is held, or is being handed to Ray.
    pub place: Option<u64>,
    /// `new`, `held`, `quota`, `resources`, `fragmented`, `contested`, `reservation`, `preempting`, `lasting-holders`,
    /// `needs-nodes`, `unknown-limit`, `starting-limit` or `starting`.
    pub reason: &'static str,
    pub summary: String,
    /// Null unless time limits tell.
    pub starts_in_seconds: Option<u64>,
}

impl Standing {
    /// Describes a wait as it is at `now`.
    pub fn new(wait: &QueueWait, team: Option<&str>, now: Option<Millis>) -> Self {
        let name = match wait.reason {
            Reason::New => "new",
            Reason::Held => "held",
            Reason::Quota { .. } => "quota",
            Reason::Short { .. } => "resources",
            Reason::Fragmented => "fragmented",
            Reason::Contested => "contested",
            Reason::Behind { .. } => "reservation",
            Reason::Preempting { .. } => "preempting",
            Reason::LastingHolders => "lasting-holders",
            Reason::NeedsNodes => "needs-nodes",
            Reason::UnknownLimit(_) => "unknown-limit",
            Reason::StartingLimit(_) => "starting-limit",
            Reason::Starting => "starting",
        };
        let starts_in = wait.starts_at.zip(now).map(|(at, now)| at.saturating_sub(now));
        Self { place: wait.place, reason: name, summary: reason(wait, team), starts_in_seconds: seconds(starts_in) }
    }
}

/// `1 x {CPU 1} + 2 groups of 8 x {GPU 1} STRICT_PACK`
pub fn need(need: &Need) -> String {
    const MAX_PARTS: usize = 4;
    let part = |part: &Part| {
        let bundles = phrases::runs(part.bundles.iter().map(|(bundle, count)| (bundle, *count as usize)));
        let is_strict = matches!(part.strategy, Strategy::StrictPack | Strategy::StrictSpread);
        let strategy = if is_strict { format!(" {}", part.strategy.name()) } else { String::new() };
        match (&part.bundles[..], part.count) {
            ([(bundle, 1)], count) => format!("{count} x {}", phrases::bundle(bundle)),
            (_, 1) => format!("{bundles}{strategy}"),
            (_, count) => format!("{count} groups of {bundles}{strategy}"),
        }
    };
    let more = need.parts.len().checked_sub(MAX_PARTS + 1).map(|more| format!("{} more", more + 1));
    let parts = need.parts.iter().take(MAX_PARTS).map(part).chain(more).collect::<Vec<_>>().join(" + ");
    match need.source {
        NeedSource::Unknown => "not known".to_owned(),
        NeedSource::LastRun => format!("{parts} (as in its last run)"),
        NeedSource::Metadata | NeedSource::Entrypoint => parts,
    }
}

/// Says why a job waits, as a clause about "it".
pub fn reason(wait: &QueueWait, team: Option<&str>) -> String {
    let quantity = |name: &str| phrases::quantity(name, wait.need.amount(name));
    let (main, team) = (wait.need.main_resource(), team.map_or("its team".to_owned(), |team| format!("team {team}")));
    let needs = format!("it needs {}", quantity(main));
    match &wait.reason {
        Reason::New => "the queue has not considered it yet".to_owned(),
        Reason::Held => "it is on hold".to_owned(),
        Reason::Quota { quota, .. } if wait.exceeds_whole_quota() => {
            format!("it needs {}, and the whole quota of {team} is {quota}", quantity(GPU))
        }
        Reason::Quota { quota, used } if used >= quota => format!("{team} has {used} GPU, and its quota is {quota}"),
        Reason::Quota { quota, used } => {
            format!("it needs {}, and {team} has only {} left of its quota of {quota}", quantity(GPU), *quota - *used)
        }
        Reason::Short { resource, free } if free.is_zero() => {
            format!("it needs {}, and none is free", quantity(resource))
        }
        Reason::Short { resource, free } => {
            format!("it needs {}, with only {} free", quantity(resource), phrases::amount(resource, *free))
        }
        Reason::Fragmented => {
            format!("enough is free in total, but not where Ray is sure to place {}", need(&wait.need))
        }
        Reason::Contested => {
            "jobs that were admitted before it have yet to take their resources, and Ray could put it \
                              where they must go"
                .to_owned()
        }
        Reason::Behind { job } => format!("it could delay job {job}, which is ahead of it"),
        Reason::Preempting { jobs } => format!("{needs}, for which the queue is preempting {}", and(jobs)),
        Reason::LastingHolders => {
            format!("{needs}, and Serve applications or what ended jobs have left hold too much for that")
        }
        Reason::NeedsNodes => {
            format!("the nodes that run now cannot hold {}, even when they are empty", need(&wait.need))
        }
        Reason::UnknownLimit(limit) => {
            format!("its need is not known, and at most {} may run at once", phrases::counted(*limit, "such job"))
        }
        Reason::StartingLimit(limit) => format!("{limit} other jobs are starting, which is the limit"),
        Reason::Starting => "it has been admitted, and is being handed to Ray".to_owned(),
    }
}

/// Says when a job should start.
pub fn estimate(standing: &Standing) -> Option<String> {
    Some(match standing.starts_in_seconds? {
        0 => "by the time limits it should start at any moment".to_owned(),
        seconds => format!("by the time limits it should start in about {}", phrases::span(seconds)),
    })
}

/// Returns what its user can do about a wait, with a command. `flags` reach the cluster.
pub fn advice(
    id: &str,
    wait: &QueueWait,
    has_limit: Option<bool>,
    flags: &ClusterFlags,
) -> Option<(&'static str, Option<String>)> {
    Some(match wait.reason {
        Reason::Held => ("release it", Some(format!("rayfit queue release {}", shell::operand(id)))),
        Reason::Quota { .. } if wait.exceeds_whole_quota() => {
            ("raise the quota, or stop the job and submit it again, smaller or with rayfit/preemptible", None)
        }
        Reason::Quota { .. } => (
            "wait for the team's running jobs, or stop one; a job submitted with rayfit/preemptible may borrow beyond the quota",
            None,
        ),
        Reason::Behind { .. } if has_limit != Some(true) => {
            ("a job with a rayfit/time-limit may go ahead, if the running jobs have limits too", None)
        }
        Reason::LastingHolders => ("see what can be freed", Some(format!("rayfit reclaim{flags}"))),
        Reason::NeedsNodes => {
            ("it starts once the nodes are there; an autoscaler, if one runs, is asked for them", None)
        }
        Reason::UnknownLimit(_) => ("a job with rayfit/bundles in its metadata does not count towards that", None),
        _ => return None,
    })
}

/// Says why no job at all is let in, unless jobs are.
pub fn stoppage(condition: &Condition) -> Option<String> {
    Some(match condition {
        Condition::Admitting => return None,
        Condition::Connecting => "the queue has not reached the cluster yet".to_owned(),
        Condition::Unreachable(reason) => format!("the cluster does not answer: {reason}"),
        Condition::AwaitingLease => {
            "the queue is waiting a few seconds for its predecessor's lease to run out".to_owned()
        }
        Condition::StandingBy => "another rayfit queue is at work on the cluster".to_owned(),
        Condition::Unwritable(reason) => format!("the queue's state cannot be written: {reason}"),
    })
}
