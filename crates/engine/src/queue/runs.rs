//! Hands admitted jobs to Ray, follows them there, and stops them.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use rayfit_cluster::clock::now;
use rayfit_cluster::{Error, Gcs, JobsApi};
use rayfit_core::model::{JobStatus, Millis, Occupant, Queued, Snapshot, supervised_job};
use rayfit_core::queue::{End, Ending, Run, Stage, Stop, Submission};
use rayfit_formats::queue::{ID_KEY, JobRequest, SUBMITTED_AT_KEY};
use rayfit_formats::redact;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::controller::Event;
use super::details;
use super::refusal::Refusal;
use super::state::Queue;

/// Ray's supervisor waits this many seconds between SIGTERM and SIGKILL.
const GRACE_VARIABLE: &str = "RAY_JOB_STOP_WAIT_TIME_S";
/// A call that has had no effect is made again after this long.
const RETRY_AFTER: Duration = Duration::from_secs(3);
/// The dashboard can hold a submission for a minute while it looks for its agent.
const LONGEST_IN_FLIGHT: Millis = 90_000;

/// The cluster, as one round reaches it.
pub struct Ray<'a> {
    pub gcs: &'a Gcs,
    pub session: &'a str,
    pub jobs: &'a JobsApi,
}

/// What is remembered of the runs between rounds. A restart needs none of it.
#[derive(Default)]
pub struct Runs {
    /// By the run's id.
    called_at: HashMap<String, Instant>,
    /// How many drivers each run had when its details were last read.
    drivers: HashMap<String, usize>,
}

fn admitted(queue: &Queue) -> Vec<(Submission, Run)> {
    queue.state().live().filter_map(|job| Some((job.clone(), job.run()?.clone()))).collect()
}

fn update_run(queue: &Queue, id: &str, change: impl FnOnce(&mut Run)) -> Result<(), rayfit_store::Error> {
    queue.state().update(id, |job| {
        if let Stage::Admitted(run) = &mut job.stage {
            change(run);
        }
    })
}

impl Runs {
    /// Brings each run up to date with Ray's records. Returns true if any has changed.
    pub async fn follow(
        &mut self,
        queue: &Queue,
        ray: &Ray<'_>,
        report: &mut impl FnMut(Event),
    ) -> Result<bool, Refusal> {
        let admitted = admitted(queue);
        let ids: Vec<&str> = admitted.iter().map(|(_, run)| run.id.as_str()).collect();
        self.called_at.retain(|id, _| ids.contains(&id.as_str()));
        self.drivers.retain(|id, _| ids.contains(&id.as_str()));
        let mut statuses = ray.gcs.statuses(&ids).await?;
        let snapshot = queue.state().snapshot.clone();
        let jobs = snapshot.iter().flat_map(|snapshot| &snapshot.jobs);
        let drivers: HashMap<&str, usize> = jobs.map(|job| (job.id.as_str(), job.drivers.len())).collect();

        let mut has_changed = false;
        for (job, run) in &admitted {
            let is_own = |mark: &Option<Queued>| {
                mark.as_ref().is_some_and(|it| it.id == job.id && it.submitted_at == job.submitted_at)
            };
            let (status, is_taken) = match statuses.remove(&run.id) {
                Some((status, mark)) if is_own(&mark) => (Some(status), false),
                other => (None, other.is_some()),
            };
            let drivers = drivers.get(run.id.as_str()).copied().unwrap_or(0);
            let is_news = status != run.status || self.drivers.get(&run.id) != Some(&drivers);
            if status.is_some() && is_news {
                if let Some(details) = ray.jobs.details(&run.id).await? {
                    queue.state().file.set_details(&job.id, &details::of_run(details))?;
                }
                self.drivers.insert(run.id.clone(), drivers);
            }

            let is_same_cluster = run.session == ray.session;
            let may_arrive = run.sent_at.is_some_and(|at| now().saturating_sub(at) < LONGEST_IN_FLIGHT);
            let is_unstarted = status.is_none() && run.status.is_none() && is_same_cluster;
            if is_unstarted && is_taken {
                // Ray has refused the run, since a job that came past the queue has its id.
                queue.state().file.retire_run_id(&run.id, now())?;
                update_run(queue, &job.id, |run| run.sent_at = None)?;
            } else if is_unstarted && (run.stop.is_none() || may_arrive) {
                continue;
            } else if is_unstarted {
                update_run(queue, &job.id, |run| run.sent_at = None)?;
            }
            if let Some(status @ (JobStatus::Pending | JobStatus::Running)) = status {
                update_run(queue, &job.id, |run| (run.status, run.session) = (Some(status), ray.session.to_owned()))?;
                queue.state().troubles.remove(&job.id);
                has_changed |= run.status != Some(status);
                continue;
            }
            queue.state().update(&job.id, |job| job.end_run(status, now()))?;
            queue.entry(&job.id).into_iter().for_each(|entry| report(Event::RunEnded(Box::new(entry))));
            has_changed = true;
        }
        Ok(has_changed)
    }

    /// Sends the runs that Ray does not have yet, and stops those that are to stop. Fails if the cluster does not answer.
    pub async fn act(&mut self, queue: &Queue, ray: &Ray<'_>, snapshot: &Snapshot) -> Result<(), Refusal> {
        let mut due = admitted(queue);
        due.retain(|(_, run)| run.status.is_none() != run.stop.is_some());
        due.retain(|(_, run)| self.called_at.get(&run.id).is_none_or(|at| at.elapsed() >= RETRY_AFTER));
        let uploading = Mutex::new(());
        let calls = due.iter().map(async |(job, run)| match run.stop {
            None => send(queue, ray, job, run, &uploading).await,
            Some(_) => stop(ray, snapshot, run).await,
        });
        let outcomes = join_all(calls).await;
        for ((_, run), outcome) in due.iter().zip(&outcomes) {
            // A run that Ray has taken shows in its records at once, and may have to be stopped at once.
            if run.stop.is_some() || outcome.is_err() {
                self.called_at.insert(run.id.clone(), Instant::now());
            }
        }
        outcomes.into_iter().filter(|outcome| !outcome.as_ref().is_err_and(is_about_one_job)).collect()
    }
}

/// Returns true if the dashboard has answered, so that other jobs may fare better.
fn is_about_one_job(failure: &Refusal) -> bool {
    matches!(failure, Refusal::Ray(Error::Failed { .. }))
}

/// Marks the runs that have reached their time limits.
pub fn enforce_limits(queue: &Queue) -> Result<(), rayfit_store::Error> {
    let is_over = |(job, run): &(Submission, Run)| {
        run.status.is_some() && run.stop.is_none() && job.deadline().is_some_and(|deadline| deadline <= now())
    };
    let mut over = admitted(queue).into_iter().filter(is_over);
    over.try_for_each(|(job, _)| update_run(queue, &job.id, |run| run.stop = run.stop.or(Some(Stop::TimeLimit))))
}

async fn send(queue: &Queue, ray: &Ray<'_>, job: &Submission, run: &Run, uploading: &Mutex<()>) -> Result<(), Refusal> {
    let mut was_sent = run.sent_at.is_some();
    let outcome = async {
        let missing =
            |what: &str| Error::Rejected { what: "the job".to_owned(), reason: format!("{what} is no longer stored") };
        let mut request: JobRequest = queue.state().file.request(&job.id)?.ok_or_else(|| missing("its request"))?;
        for name in &job.packages {
            // The jobs of a sweep share a package, which only the first of them then has to upload.
            let _turn = uploading.lock().await;
            ray.jobs
                .provide(name, || Ok::<_, Refusal>(queue.packages().get(name)?.ok_or_else(|| missing(name))?))
                .await?;
        }
        request.submission_id = Some(run.id.clone());
        request.metadata.insert(ID_KEY.to_owned(), job.id.clone());
        request.metadata.insert(SUBMITTED_AT_KEY.to_owned(), job.submitted_at.to_string());
        if job.is_preemptible {
            request.cap_variable(GRACE_VARIABLE, queue.settings.grace.as_secs().max(1));
        }

        update_run(queue, &job.id, |run| (run.sent_at, run.admitted_at) = (Some(now()), now()))?;
        let sent = ray.jobs.submit(serde_json::to_vec(&request).unwrap_or_default()).await;
        was_sent |=
            !matches!(sent, Err(Error::Unreachable { .. } | Error::TokenRefused { .. } | Error::TokenMissing { .. }));
        sent.map_err(|error| match error {
            // Ray's traceback can quote the request.
            Error::Rejected { what, reason } => Refusal::Ray(Error::Rejected { what, reason: request.masked(&reason) }),
            error => error.into(),
        })
    };
    let Err(failure) = outcome.await else { return Ok(()) };
    let mut state = queue.state();
    if let Refusal::Ray(Error::Rejected { reason, .. }) = &failure {
        let mut details = state.file.details(&job.id)?.unwrap_or_default();
        let last_words = reason.lines().rfind(|line| line.contains(char::is_alphabetic)).unwrap_or_default();
        details["message"] = redact::quote(last_words).into();
        state.file.set_details(&job.id, &details)?;
        let end = End { at: now(), ending: Ending::Refused, run: None };
        return Ok(state.update(&job.id, |job| job.stage = Stage::Ended(end))?);
    }
    state.troubles.insert(job.id.clone(), failure.to_string());
    if !was_sent && !is_about_one_job(&failure) {
        // Ray cannot have it, so it goes back to its place, and outlives this cluster.
        state.update(&job.id, |job| {
            if let Stage::Admitted(run) = &mut job.stage {
                run.sent_at = None;
            }
            job.end_run(None, now());
        })?;
    }
    Err(failure)
}

/// Ray ignores an order to stop a job that is PENDING, so the supervisor of such a job is ended instead.
async fn stop(ray: &Ray<'_>, snapshot: &Snapshot, run: &Run) -> Result<(), Refusal> {
    ray.jobs.stop(&run.id).await?;
    let placed = snapshot.work.iter().map(|work| (&work.name, Some(&work.id)));
    let waiting = snapshot.demands.iter().flat_map(|demand| &demand.waiters).map(|it| (&it.name, it.id.as_ref()));
    let supervisor = placed.chain(waiting).find(|(name, _)| supervised_job(name) == Some(&run.id)).and_then(|it| it.1);
    let is_pending =
        async || Ok::<_, Error>(ray.gcs.statuses(&[&run.id]).await?.values().any(|it| it.0 == JobStatus::Pending));
    if let Some(id) = supervisor.filter(|_| run.status == Some(JobStatus::Pending))
        && is_pending().await?
    {
        ray.gcs.remove(ray.session, None, &[Occupant { id: id.clone(), ..Occupant::default() }]).await?;
    }
    Ok(())
}
