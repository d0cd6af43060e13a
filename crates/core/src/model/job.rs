//! Jobs: a submission with all its drivers, or a driver that was started by hand.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Framework, Id, LastError, Millis, QueueWait, Queued};

/// How a job came to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobKind {
    /// It was submitted through Ray's Jobs API.
    Submission,
    #[default]
    Driver,
    /// One of the dashboard's processes, which start submitted jobs and deploy Serve's configs.
    Internal,
}

/// How far a job has got. The names are those of Ray's Jobs API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum JobStatus {
    Pending,
    #[default]
    Running,
    Succeeded,
    Failed,
    Stopped,
    /// Its driver has exited, and Ray does not record how.
    Ended,
}

impl JobStatus {
    /// Returns the name that reports show.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "PENDING",
            Self::Running => "RUNNING",
            Self::Succeeded => "SUCCEEDED",
            Self::Failed => "FAILED",
            Self::Stopped => "STOPPED",
            Self::Ended => "ENDED",
        }
    }
}

/// A process that has called `ray.init`. Ray's job id, which groups, actors and tasks carry, is a driver's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Driver {
    pub id: Id,
    pub has_ended: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Millis>,
}

/// A job, as its user knows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// Its submission id, or else its driver's id.
    pub id: String,
    pub kind: JobKind,
    pub status: JobStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// With anything that looks like a secret masked.
    pub entrypoint: String,
    /// The framework that the entrypoint starts. It is stored because a snapshot may leave the arguments out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub framework: Option<Framework>,
    /// Oldest first. A submission has none until it calls `ray.init`.
    pub drivers: Vec<Driver>,
    /// When it was submitted, or else when its driver connected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Millis>,
    /// No task or call of its has ended since then. `None` unless the history of its tasks was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_active_at: Option<Millis>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_runtime_env: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<LastError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued: Option<Queued>,
}

impl Job {
    /// Makes the job of a driver that was not submitted.
    pub fn of_driver(driver: Driver) -> Self {
        Self {
            id: driver.id.clone(),
            status: if driver.has_ended { JobStatus::Ended } else { JobStatus::Running },
            ended_at: driver.ended_at,
            drivers: vec![driver],
            ..Self::default()
        }
    }

    /// Returns true unless it is pending or running.
    pub fn has_ended(&self) -> bool {
        !matches!(self.status, JobStatus::Pending | JobStatus::Running)
    }

    /// Returns its submission id, if it has one.
    pub fn submission_id(&self) -> Option<&str> {
        (self.kind == JobKind::Submission).then_some(&self.id)
    }

    /// Returns the id that its user knows. That differs from Ray's for a later run of a job in the queue.
    pub fn queue_id(&self) -> &str {
        self.queued.as_ref().map_or(&self.id, |queued| &queued.id)
    }

    /// Returns where it stands in the queue, if Ray does not have it yet.
    pub fn queue_wait(&self) -> Option<&QueueWait> {
        self.queued.as_ref()?.wait.as_deref()
    }

    /// Returns the id by which its entrypoint refers to it: its first driver's, or until it has one its own.
    pub fn reference(&self) -> &Id {
        self.drivers.first().map_or(&self.id, |driver| &driver.id)
    }
}

/// Finds jobs by the ids that groups, work and waiters carry. It serves where one search for each would be too slow.
pub struct JobIndex<'a>(HashMap<&'a str, usize>);

impl<'a> JobIndex<'a> {
    /// Indexes jobs by their own ids and their drivers'. As in Ray, a driver's id wins over an equal submission id.
    pub fn new(jobs: &'a [Job]) -> Self {
        let own = jobs.iter().enumerate().map(|(index, job)| (job.id.as_str(), index));
        let drivers = jobs
            .iter()
            .enumerate()
            .flat_map(|(index, job)| job.drivers.iter().map(move |driver| (driver.id.as_str(), index)));
        Self(own.chain(drivers).collect())
    }

    /// Returns the position of the job that an id refers to.
    pub fn find(&self, id: Option<&str>) -> Option<usize> {
        self.0.get(id?).copied()
    }
}
