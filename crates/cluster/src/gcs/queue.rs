//! What the job queue keeps in the GCS, so that every command that reads the cluster sees the jobs that wait for it.

use std::collections::HashSet;

use rayfit_core::model::{Job, Millis, Need, QueueState};
use rayfit_formats::state::tables::Tables;
use serde::{Deserialize, Serialize};

use super::Gcs;
use crate::Error;

/// The key of the small record, which is read with every snapshot.
pub const RECORD: &str = "queue";
const JOBS: &str = "queue-jobs";
const ENDINGS: &str = "queue-endings";
const VERSION: u32 = 1;
const STOPPED_AFTER: Millis = 60_000;
/// A queue that has been silent for this long is taken to be gone for good.
const GONE_AFTER: Millis = 24 * 3_600_000;

#[derive(Serialize, Deserialize)]
struct Record {
    rayfit_queue: u32,
    /// By the head's clock.
    beat: Millis,
    has_stopped: bool,
    has_jobs: bool,
    wanted: Vec<Need>,
}

/// Adds the queue's state to the tables, and returns true if it lists jobs.
pub fn add_state(tables: &mut Tables, record: &[u8]) -> bool {
    let record = serde_json::from_slice(record).ok().filter(|record: &Record| record.rayfit_queue == VERSION);
    let age = |record: &Record| tables.snapshot.age(Some(record.beat)).unwrap_or_default();
    let Some(record) = record.filter(|record| age(record) < GONE_AFTER) else { return false };
    let has_stopped = record.has_stopped || age(&record) > STOPPED_AFTER;
    tables.snapshot.queue =
        Some(QueueState { has_stopped, wanted: if has_stopped { Vec::new() } else { record.wanted } });
    record.has_jobs
}

/// Adds jobs that the queue has ended. Where Ray has such a job's last run, that gets the queue's outcome.
pub fn add_endings(jobs: &mut Vec<Job>, endings: impl IntoIterator<Item = Job>) {
    for ending in endings {
        match jobs.iter_mut().find(|job| job.id == ending.id && job.queued == ending.queued) {
            Some(run) => (run.status, run.error) = (ending.status, ending.error),
            None => jobs.push(ending),
        }
    }
}

impl Gcs {
    /// Adds the waiting jobs to the tables, but for those that Ray has been given since they were listed.
    pub(super) async fn add_queued_jobs(&self, tables: &mut Tables) -> Result<(), Error> {
        let mut listed: Vec<Job> = serde_json::from_slice(&self.load(JOBS).await?).unwrap_or_default();
        let jobs = &mut tables.snapshot.jobs;
        let started: HashSet<&str> =
            jobs.iter().filter(|it| it.queued.is_some() && !it.has_ended()).map(Job::queue_id).collect();
        listed.retain(|job| !started.contains(job.queue_id()));
        jobs.extend(listed);
        Ok(())
    }

    /// Reads the jobs that the queue itself has ended.
    pub(super) async fn queue_endings(&self) -> Result<Vec<Job>, Error> {
        Ok(serde_json::from_slice(&self.load(ENDINGS).await?).unwrap_or_default())
    }

    /// Lists the jobs that the queue itself has ended. Only the holder of its lease may call this.
    pub async fn save_queue_endings(&self, jobs: &[Job]) -> Result<(), Error> {
        self.store(ENDINGS, serde_json::to_vec(jobs).unwrap_or_default(), true).await.map(drop)
    }

    /// Lists the waiting jobs. Only the holder of the queue's lease may call this.
    pub async fn save_queued_jobs(&self, jobs: &[Job]) -> Result<(), Error> {
        self.store(JOBS, serde_json::to_vec(jobs).unwrap_or_default(), true).await.map(drop)
    }

    /// Reports that the queue is alive, or has stopped. Only the holder of its lease may call this.
    pub async fn save_queue_state(&self, state: QueueState, has_jobs: bool) -> Result<(), Error> {
        let beat = self.clock().await.unwrap_or_else(crate::clock::now);
        let record =
            Record { rayfit_queue: VERSION, beat, has_stopped: state.has_stopped, has_jobs, wanted: state.wanted };
        self.store(RECORD, serde_json::to_vec(&record).unwrap_or_default(), true).await.map(drop)
    }
}
