//! Jobs as Ray's Jobs API shows them: the queue's own, and those that came past it.

use rayfit_cluster::{Depth, JobsApi};
use rayfit_core::model::Snapshot;
use rayfit_formats::queue::{self, ID_KEY, SUBMITTED_AT_KEY, USER_KEY, masked_details};
use rayfit_formats::state::errors::before_log;
use serde_json::{Value, json};

use super::access::Caller;
use super::listing::Entry;
use super::refusal::Refusal;
use super::state::{Queue, State};
use crate::observer::{Contents, Feed};
use crate::runtime;

/// One job, with nothing in it that its caller may not see.
pub struct Details {
    /// Under Ray's keys. For a job of the queue they are those of its latest run, or of its request.
    pub fields: Value,
    /// `None` for a job that came past the queue.
    pub entry: Option<Entry>,
}

/// What an id stands for.
pub enum Found {
    /// A job of the queue, by its own id.
    Own(String),
    /// A job that came past the queue, with Ray's details of it.
    Rays(JobsApi, Value),
}

/// Returns the user that Ray's details of a job name.
pub(super) fn user_of(details: &Value) -> Option<String> {
    queue::label(&serde_json::from_value(details["metadata"].clone()).ok()?, &[USER_KEY, "user"])
}

/// Prepares Ray's details of a run for the disk.
pub(super) fn of_run(mut details: Value) -> Value {
    if let Some(metadata) = details["metadata"].as_object_mut() {
        metadata.retain(|key, _| key != ID_KEY && key != SUBMITTED_AT_KEY);
    }
    masked_details(details)
}

impl Queue {
    /// Returns the answer to Ray's `/api/version`, as the cluster last gave it.
    pub fn version(&self) -> Value {
        // Before any contact, the newest that was tested is claimed, so that a client holds none of its options back.
        let known = Some(self.state().dashboard.version.clone()).filter(Value::is_object);
        let mut version = known.unwrap_or_else(|| json!({"version": "4", "ray_version": "2.61.0", "ray_commit": ""}));
        version["rayfit_version"] = env!("CARGO_PKG_VERSION").into();
        version
    }

    /// Reads the cluster with the jobs that have ended, for a command that was given the queue's address. It blocks.
    pub fn snapshot_of_all_jobs(&self) -> Result<Snapshot, Refusal> {
        let contents = Contents { depth: Depth::AllJobs, needs_ray: true, ..Contents::CAUSES };
        let read = Feed::read_once(self.settings.endpoint.clone(), contents);
        Ok(runtime::block_on(read).map_err(|_| Refusal::NoCluster)??.snapshot)
    }

    /// Finds a job by its id, or by Ray's id of one of its runs or drivers.
    pub async fn find(&self, id: &str) -> Result<Found, Refusal> {
        let ray = {
            let state = self.state();
            if state.submissions.contains_key(id) {
                return Ok(Found::Own(id.to_owned()));
            }
            state.ray.clone()
        };
        let missing = || Refusal::NoSuchJob(id.to_owned());
        if id.trim_matches('.').is_empty() {
            return Err(missing());
        }
        // Only Ray knows the jobs that went past the queue, and a script may submit again what it is told is missing.
        let ray = ray.ok_or(Refusal::NoCluster)?;
        let details = ray.details(id).await?.ok_or_else(missing)?;
        Ok(self.state().owner_of(&details).map_or(Found::Rays(ray, details), Found::Own))
    }

    /// Describes one job.
    pub async fn details(&self, caller: &Caller, id: &str) -> Result<Details, Refusal> {
        match self.find(id).await? {
            Found::Rays(_, details) => Ok(of_rays(caller, details)),
            Found::Own(id) => {
                let state = self.state();
                let fields = state.file.details(&id)?;
                fields.and_then(|fields| state.own_details(caller, &id, fields)).ok_or(Refusal::NoSuchJob(id))
            }
        }
    }

    /// Describes every job. While the cluster does not answer, those are only the queue's own.
    pub async fn all_details(&self, caller: &Caller) -> Result<Vec<Details>, Refusal> {
        let ray = self.state().ray.clone();
        let mut of_ray = match ray {
            Some(ray) => ray.list().await.unwrap_or_default(),
            None => Vec::new(),
        };
        let mut own: Vec<Details> = {
            let state = self.state();
            let is_shadowed = |details: &Value| {
                details["submission_id"].as_str().is_some_and(|id| state.submissions.contains_key(id))
            };
            of_ray.retain(|details| state.owner_of(details).is_none() && !is_shadowed(details));
            state
                .file
                .all_details()?
                .into_iter()
                .filter_map(|(id, fields)| state.own_details(caller, &id, fields))
                .collect()
        };
        own.sort_by_key(|details| details.entry.as_ref().map(|entry| entry.submission.number));
        Ok(own.into_iter().chain(of_ray.into_iter().map(|details| of_rays(caller, details))).collect())
    }
}

impl State {
    /// Returns the id of the submission of which Ray's details describe a run.
    pub(super) fn owner_of(&self, details: &Value) -> Option<String> {
        let mark = queue::queued(&serde_json::from_value(details["metadata"].clone()).ok()?)?;
        self.submissions.get(&mark.id).filter(|job| job.submitted_at == mark.submitted_at).map(|_| mark.id)
    }

    fn own_details(&self, caller: &Caller, id: &str, fields: Value) -> Option<Details> {
        let submission = self.submissions.get(id)?;
        Some(Details {
            fields: without_log(caller, submission.user.as_deref(), fields),
            entry: Some(self.entry(submission)),
        })
    }
}

fn of_rays(caller: &Caller, details: Value) -> Details {
    let user = user_of(&details);
    Details { fields: without_log(caller, user.as_deref(), masked_details(details)), entry: None }
}

/// After its first line, a failed job's message quotes the log, which is for the job's own user.
fn without_log(caller: &Caller, user: Option<&str>, mut fields: Value) -> Value {
    if let (Err(_), Some(Value::String(message))) = (caller.may_touch("", user), fields.get_mut("message")) {
        message.truncate(before_log(message).len());
    }
    fields
}
