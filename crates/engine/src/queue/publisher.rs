//! Keeps the GCS's copy of the queue current, by which every command and rayfit's autoscaler see it.

use std::cmp::Reverse;
use std::time::Duration;

use rayfit_cluster::{Error, Gcs};
use rayfit_core::model::{Job, JobKind, JobStatus, LastError, Need, QueueState, QueueWait, Queued};
use rayfit_core::queue::{End, Ending, Stage, Submission};
use tokio::time::Instant;

use super::state::Queue;

const BEAT_EVERY: Duration = Duration::from_secs(5);
/// The list is written whole, so a long one is written less often: 10,000 jobs at most every 5 s.
const PAUSE_PER_JOB: Duration = Duration::from_micros(500);
/// Every reader loads the whole list, so each command line in it is cut to this many characters.
const LONGEST_ENTRYPOINT: usize = 300;
const MAX_ENDINGS: usize = 100;

/// What has been written through one connection.
#[derive(Default)]
pub struct Publisher {
    jobs: Option<(Vec<Job>, Instant)>,
    endings: Option<Vec<Job>>,
    state: Option<(QueueState, bool, Instant)>,
}

impl Publisher {
    /// Writes what has changed, and the heartbeat when it is due.
    pub async fn publish(&mut self, queue: &Queue, gcs: &Gcs, state: QueueState) -> Result<(), Error> {
        let is_due = |(jobs, at): &(Vec<Job>, Instant)| at.elapsed() >= PAUSE_PER_JOB * jobs.len() as u32;
        let fresh = (state.has_stopped || self.jobs.as_ref().is_none_or(is_due)).then(|| waiting_jobs(queue));
        // The endings are read later and written first, so that a job which has left the list is found among them.
        let endings = fresh.is_some().then(|| endings(queue)).filter(|endings| self.endings.as_ref() != Some(endings));
        if let Some(endings) = endings {
            gcs.save_queue_endings(&endings).await?;
            self.endings = Some(endings);
        }
        let changed = fresh.filter(|fresh| self.jobs.as_ref().is_none_or(|(jobs, _)| jobs != fresh));
        let has_changed = changed.is_some();
        if let Some(jobs) = changed {
            gcs.save_queued_jobs(&jobs).await?;
            self.jobs = Some((jobs, Instant::now()));
        }
        let has_jobs = self.jobs.as_ref().is_some_and(|(jobs, _)| !jobs.is_empty());
        let is_current =
            |old: &(QueueState, bool, Instant)| (&old.0, old.1) == (&state, has_jobs) && old.2.elapsed() < BEAT_EVERY;
        if !self.state.as_ref().is_some_and(is_current) {
            gcs.save_queue_state(state.clone(), has_jobs).await?;
            self.state = Some((state, has_jobs, Instant::now()));
        }
        if has_changed {
            queue.published.send_replace(());
        }
        Ok(())
    }
}

/// Returns the state of a queue that wants nodes for what is promised and for these jobs.
pub fn wanting(promised: &Need, wanted: &[(String, Need)]) -> QueueState {
    let needs = [promised].into_iter().chain(wanted.iter().map(|(_, need)| need));
    QueueState { has_stopped: false, wanted: needs.filter(|need| !need.parts.is_empty()).cloned().collect() }
}

fn waiting_jobs(queue: &Queue) -> Vec<Job> {
    let state = queue.state();
    state.live().filter_map(|job| Some(listed(job, Some(state.wait(job)?)))).collect()
}

/// Lists the latest jobs of whose end Ray has no record, or a misleading one.
fn endings(queue: &Queue) -> Vec<Job> {
    let state = queue.state();
    let mut ended: Vec<(&Submission, &End)> = Vec::new();
    for job in state.submissions.values() {
        let Stage::Ended(end) = &job.stage else { continue };
        let is_known_to_ray = match end.ending {
            Ending::Ran(_) => true,
            Ending::Stopped => end.run.is_some(),
            Ending::TimeLimit | Ending::Refused | Ending::Lost => false,
        };
        ended.extend((!is_known_to_ray).then_some((job, end)));
    }
    ended.sort_by_key(|(_, end)| Reverse(end.at));
    let error = |message: &str| LastError { message: Some(message.to_owned()), ..LastError::default() };
    let job = |(job, end): (&Submission, &End)| Job {
        id: end.run.clone().unwrap_or_else(|| job.id.clone()),
        status: end.ending.status(),
        started_at: Some(end.at),
        ended_at: Some(end.at),
        error: (queue.settings.word_failure)(end.ending).map(error),
        ..listed(job, None)
    };
    ended.into_iter().take(MAX_ENDINGS).map(job).collect()
}

fn listed(job: &Submission, wait: Option<QueueWait>) -> Job {
    Job {
        id: job.id.clone(),
        kind: JobKind::Submission,
        status: JobStatus::Pending,
        user: job.user.clone(),
        team: job.team.clone(),
        entrypoint: job.entrypoint.chars().take(LONGEST_ENTRYPOINT).collect(),
        started_at: Some(job.waiting_since),
        queued: Some(Queued { id: job.id.clone(), submitted_at: job.submitted_at, wait: wait.map(Box::new) }),
        ..Job::default()
    }
}
