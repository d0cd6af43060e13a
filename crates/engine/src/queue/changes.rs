//! What users do to a job after they have submitted it.

use rayfit_cluster::clock::now;
use rayfit_core::queue::{End, Ending, Stage, Stop, Submission};
use rayfit_formats::queue as formats;
use serde::{Deserialize, Serialize};

use super::access::Caller;
use super::details::{Found, user_of};
use super::intake::check_priority;
use super::listing::Entry;
use super::refusal::Refusal;
use super::state::{Queue, State};

/// A change to a waiting job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Hold,
    Release,
    Priority(i64),
}

impl State {
    /// Returns a job that the caller may touch.
    pub(super) fn owned(&self, caller: &Caller, id: &str) -> Result<&Submission, Refusal> {
        let job = self.submissions.get(id).ok_or_else(|| Refusal::NoSuchJob(id.to_owned()))?;
        caller.may_touch(id, job.user.as_deref()).map(|()| job)
    }
}

/// Returns the submission id in Ray's details of a job that the caller may touch.
pub(super) fn rays_own<'a>(caller: &Caller, details: &'a serde_json::Value) -> Result<&'a str, Refusal> {
    let is_driver =
        || Refusal::BadRequest("that job is a driver, which was not submitted through the Jobs API".to_owned());
    let id = details["submission_id"].as_str().ok_or_else(is_driver)?;
    caller.may_touch(id, user_of(details).as_deref()).map(|()| id)
}

impl Queue {
    /// Changes a waiting job, and returns it as the next round has seen it.
    pub async fn change(&self, caller: &Caller, id: &str, change: Change) -> Result<Entry, Refusal> {
        {
            let mut state = self.state();
            let job = state.owned(caller, id)?;
            if job.stage != Stage::Waiting {
                return Err(Refusal::NotWaiting(id.to_owned()));
            }
            if let Change::Priority(priority) = change {
                formats::check_priority(priority).map_err(Refusal::BadRequest)?;
                let is_admin = matches!(caller, Caller::User { is_admin: true, .. });
                check_priority(&state.roster.teams, job.team.as_deref().filter(|_| !is_admin), priority)?;
            }
            state.update(id, |job| match change {
                Change::Hold => (job.is_held, job.reserved_since) = (true, None),
                // The time on hold does not count towards the wait after which a job goes first.
                Change::Release if job.is_held => (job.is_held, job.waiting_since) = (false, now()),
                Change::Release => {}
                Change::Priority(priority) => job.priority = priority,
            })?;
        }
        self.next_round().await;
        self.entry(id).ok_or_else(|| Refusal::NoSuchJob(id.to_owned()))
    }

    /// Stops a job, or takes it out of the queue. Returns false if it had ended.
    pub async fn stop(&self, caller: &Caller, id: &str) -> Result<bool, Refusal> {
        let id = match self.find(id).await? {
            Found::Own(id) => id,
            Found::Rays(ray, details) => {
                ray.stop(rays_own(caller, &details)?).await?;
                return Ok(matches!(details["status"].as_str(), Some("PENDING" | "RUNNING")));
            }
        };
        let mut state = self.state();
        let has_ended = state.owned(caller, &id)?.has_ended();
        state.update(&id, |job| match &mut job.stage {
            Stage::Waiting => job.stage = Stage::Ended(End { at: now(), ending: Ending::Stopped, run: None }),
            Stage::Admitted(run) => run.stop = Some(Stop::Asked),
            Stage::Ended(_) => {}
        })?;
        self.wake.notify_one();
        Ok(!has_ended)
    }

    /// Forgets a job that has ended, here and in Ray.
    pub async fn delete(&self, caller: &Caller, id: &str) -> Result<(), Refusal> {
        let id = match self.find(id).await? {
            Found::Own(id) => id,
            Found::Rays(ray, details) => {
                let id = rays_own(caller, &details)?;
                if matches!(details["status"].as_str(), Some("PENDING" | "RUNNING")) {
                    return Err(Refusal::NotEnded(id.to_owned()));
                }
                // Ray keeps the log, and for a while the supervisor's name, so a later run must have another id.
                self.state().file.retire_run_id(id, now())?;
                return Ok(ray.delete(id).await?);
            }
        };
        let (runs, ray) = {
            let state = self.state();
            let job = state.owned(caller, &id)?;
            job.has_ended().then_some(()).ok_or_else(|| Refusal::NotEnded(id.clone()))?;
            (job.runs().map(str::to_owned).collect::<Vec<_>>(), state.ray.clone())
        };
        for run in &runs {
            // After a new cluster has started, a job that came past the queue can have the id.
            let ray = ray.as_ref().ok_or(Refusal::NoCluster)?;
            if ray.details(run).await?.is_some_and(|details| self.state().owner_of(&details).as_ref() == Some(&id)) {
                ray.delete(run).await?;
            }
        }
        let mut state = self.state();
        if state.submissions.get(&id).is_some_and(Submission::has_ended) {
            state.file.remove(std::slice::from_ref(&id))?;
            state.submissions.remove(&id);
        }
        Ok(())
    }
}
