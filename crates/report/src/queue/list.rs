//! The queue's jobs and teams. These structures are the JSON output of `queue`.

use rayfit_core::model::{Amount, JobStatus, Millis, NeedSource, Resources};
use rayfit_core::queue::Stage;
use rayfit_engine::queue::{Entry, Listing};
use schemars::JsonSchema;
use serde::Serialize;

use super::clients;
use super::waits::{self, Standing};
use crate::phrases::{self, seconds};
use crate::shapes;

#[derive(Serialize, JsonSchema)]
pub struct QueueReport {
    schema: u32,
    /// The report's first line.
    pub summary: String,
    /// It is false while the cluster does not answer, or another queue has it.
    pub is_admitting: bool,
    /// The waiting jobs in order, and then those that have been let in. After a change, only the job that was changed.
    pub jobs: Vec<QueueJob>,
    pub teams: Vec<TeamRow>,
    /// Why the latest edit of the teams file is not in force.
    pub teams_error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct QueueJob {
    pub id: String,
    /// Its state in a sentence or a few.
    pub summary: String,
    #[schemars(with = "shapes::JobState")]
    pub state: JobStatus,
    pub user: Option<String>,
    pub team: Option<String>,
    pub entrypoint: String,
    pub priority: i64,
    pub preemptible: bool,
    pub time_limit_seconds: Option<u64>,
    /// The total of what it needs.
    #[schemars(with = "shapes::Resources")]
    pub needs: Resources,
    /// `metadata`, `entrypoint`, `last-run` or `unknown`.
    #[schemars(with = "String")]
    need_source: NeedSource,
    /// Since it was submitted or queued again, up to its admission.
    pub waited_seconds: u64,
    /// Since its admission.
    pub running_seconds: Option<u64>,
    /// How often it has been queued again.
    requeues: usize,
    /// Null once Ray has it.
    pub queue: Option<Standing>,
    /// The jobs and applications that have most of what it waits for.
    held_by: Vec<String>,
    /// Its need in words.
    #[serde(skip)]
    pub wanted: String,
}

#[derive(Serialize, JsonSchema)]
pub struct TeamRow {
    pub name: String,
    #[schemars(with = "Option<f64>")]
    pub gpu_quota: Option<Amount>,
    /// What its jobs hold or have been promised, with what they have borrowed.
    #[schemars(with = "f64")]
    pub gpus: Amount,
    pub waiting_jobs: usize,
}

impl QueueReport {
    /// Words a listing.
    pub fn new(listing: &Listing) -> Self {
        let jobs: Vec<QueueJob> = listing.jobs.iter().map(|entry| QueueJob::new(entry, listing.now)).collect();
        let waiting = || listing.jobs.iter().map(|entry| &entry.submission).filter(|job| job.stage == Stage::Waiting);
        let (held, all_waiting) = (waiting().filter(|job| job.is_held).count(), waiting().count());
        let counts = [(all_waiting - held, "waiting"), (held, "on hold"), (jobs.len() - all_waiting, "admitted")];
        let counts: Vec<String> =
            counts.iter().filter(|it| it.0 > 0).map(|(count, state)| format!("{count} {state}")).collect();
        let mut summary = match jobs.len() as u64 {
            0 => "The queue is empty.".to_owned(),
            count => format!("{}: {}.", phrases::counted(count, "job"), counts.join(", ")),
        };
        let stoppage = waits::stoppage(&listing.condition);
        stoppage.iter().for_each(|stoppage| summary += &format!(" No job is admitted: {stoppage}."));
        let teams = listing.teams.iter().map(|team| TeamRow {
            name: team.name.clone(),
            gpu_quota: team.quota,
            gpus: team.gpus,
            waiting_jobs: waiting().filter(|job| job.team.as_ref() == Some(&team.name)).count(),
        });
        let teams_error = listing.teams_error.clone();
        Self { schema: 1, summary, is_admitting: stoppage.is_none(), jobs, teams: teams.collect(), teams_error }
    }

    /// Words a job that has just been changed.
    pub fn of_change(entry: &Entry, now: Millis) -> Self {
        let (job, is_admitting) = (QueueJob::new(entry, now), waits::stoppage(&entry.condition).is_none());
        Self {
            schema: 1,
            summary: job.summary.clone(),
            is_admitting,
            jobs: vec![job],
            teams: Vec::new(),
            teams_error: None,
        }
    }
}

impl QueueJob {
    fn new(entry: &Entry, now: Millis) -> Self {
        let job = &entry.submission;
        let admitted_at = job.run().map(|run| run.admitted_at);
        Self {
            id: job.id.clone(),
            summary: clients::sentence(entry, now),
            state: job.status(),
            user: job.user.clone(),
            team: job.team.clone(),
            entrypoint: job.entrypoint.clone(),
            priority: job.priority,
            preemptible: job.is_preemptible,
            time_limit_seconds: seconds(job.time_limit),
            needs: job.need.total(),
            need_source: job.need.source,
            waited_seconds: admitted_at.unwrap_or(now).saturating_sub(job.waiting_since) / 1_000,
            running_seconds: seconds(admitted_at.map(|at| now.saturating_sub(at))),
            requeues: job.earlier_runs.len(),
            queue: entry.wait.as_ref().map(|wait| Standing::new(wait, job.team.as_deref(), Some(now))),
            held_by: entry.holders.iter().map(|holder| holder.name.clone()).collect(),
            wanted: waits::need(&job.need),
        }
    }

    /// Returns its place, or else its state, in a word.
    pub fn place(&self) -> String {
        match &self.queue {
            Some(standing) => standing.place.map_or(standing.reason.to_owned(), |place| place.to_string()),
            None if self.state == JobStatus::Pending => "starting".to_owned(),
            None => "running".to_owned(),
        }
    }
}
