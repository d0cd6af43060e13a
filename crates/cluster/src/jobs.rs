//! What following one job needs, beside snapshots.

use std::collections::BTreeSet;

use rayfit_core::model::{Id, Millis};

use crate::{Cluster, Error};

/// The process of a job that has not ended.
pub struct Driver {
    pub job: Id,
    pub pid: u32,
    pub host: String,
    /// Where it listens, if Ray says.
    pub port: Option<u16>,
}

/// What the history of tasks says about some jobs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Activity {
    /// Of a task that held a CPU or a GPU.
    pub last_end: Option<Millis>,
    /// They record their tasks.
    pub is_recorded: bool,
}

impl Cluster {
    pub async fn drivers(&self) -> Result<Vec<Driver>, Error> {
        self.gcs()?.drivers().await
    }

    pub async fn activity(&self, jobs: &BTreeSet<Id>) -> Result<Activity, Error> {
        let tasks = self.gcs()?.ended_tasks().await?;
        let last_end = jobs.iter().filter_map(|job| tasks.last_end_in_job.get(job)).max().copied();
        Ok(Activity { last_end, is_recorded: jobs.iter().all(|job| tasks.jobs.contains(job)) })
    }
}
