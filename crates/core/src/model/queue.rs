//! What rayfit's queue says of the jobs that it has not let in yet.

use serde::{Deserialize, Serialize};

use super::NeedSource;
use super::{Amount, Millis, Need};

/// Marks a job that was submitted through the queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queued {
    /// The id that its user knows. Ray knows each run of a job by an id of its own.
    pub id: String,
    pub submitted_at: Millis,
    /// `None` once Ray has the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Box<QueueWait>>,
}

/// Where a job stands in the queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueWait {
    /// From 1. A job that is held, or is being handed to Ray, has none.
    pub place: Option<u64>,
    pub reason: Reason,
    pub need: Need,
    /// When the time limits of the jobs ahead would let it start.
    pub starts_at: Option<Millis>,
}

impl QueueWait {
    /// Returns true if its team's quota has been lowered below its need, so that no job's end will let it in.
    pub fn exceeds_whole_quota(&self) -> bool {
        let is_known = self.need.source != NeedSource::LastRun;
        matches!(self.reason, Reason::Quota { quota, .. } if is_known && self.need.gpus() > quota)
    }
}

/// Why the queue has not let a job in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The queue has not looked at it yet.
    #[default]
    New,
    /// Someone has put it on hold.
    Held,
    /// Its team has `used` so much of its quota of GPUs that too few are left.
    Quota { quota: Amount, used: Amount },
    /// Only this much of a resource is free, and promised to no admitted job.
    Short { resource: String, free: Amount },
    /// Enough is free in total, and Ray is not sure to place it.
    Fragmented,
    /// It fits now, but it and the admitted jobs could get in each other's way until those have their resources.
    Contested,
    /// It could delay this job, which has a reservation.
    Behind { job: String },
    /// These preemptible jobs are being stopped for it.
    Preempting { jobs: Vec<String> },
    /// It would not fit even if every job ended, because of Serve applications and of what ended jobs have left.
    LastingHolders,
    /// It would not fit the running nodes even if they were empty.
    NeedsNodes,
    /// This many jobs of unknown need are running, which is the limit.
    UnknownLimit(u64),
    /// This many jobs are starting, which is the limit.
    StartingLimit(u64),
    /// It has been let in, and Ray does not have it yet.
    Starting,
}

/// The state of the queue that feeds a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueState {
    /// Its server has not reported lately, so no job is let in.
    pub has_stopped: bool,
    /// What it wants nodes for. Only an autoscaler needs this.
    #[serde(skip)]
    pub wanted: Vec<Need>,
}
