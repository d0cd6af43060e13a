//! Joins Ray's two records of jobs: the GCS's table of drivers, and the Jobs API's submissions.

use std::collections::{BTreeMap, HashMap};

use rayfit_core::framework;
use rayfit_core::model::{Driver, GroupState, Id, Job, JobKind, JobStatus, Millis, Queued, supervised_job};
use serde::Deserialize;
use serde_json::Value;

use super::errors;
use super::rows::{number, or_default};
use super::tables::{self, Progress, Tables, time};
use crate::queue;

/// The key under which Ray gives each driver of a submission that submission's id.
const SUBMISSION_ID: &str = "job_submission_id";

/// The dashboard's processes connect as drivers in a namespace that starts with this.
const INTERNAL_NAMESPACE: &str = "_ray_internal_";

/// If a job is deleted before Ray has noticed its supervisor's exit, Ray records it again, as failed and with this
/// entrypoint.
pub const DELETED_ENTRYPOINT: &str = "Entrypoint not found.";

/// A job's metadata, which its user chooses.
pub type Metadata = BTreeMap<String, String>;

/// A row of the GCS's job table.
pub struct DriverRow {
    pub driver: Driver,
    pub entrypoint: String,
    pub namespace: String,
    pub metadata: Metadata,
    pub started_at: Option<Millis>,
}

impl DriverRow {
    /// Returns the id of the submission that started the driver.
    pub fn submission_id(&self) -> Option<&str> {
        self.metadata.get(SUBMISSION_ID).map(String::as_str).filter(|id| !id.is_empty())
    }
}

/// What the Jobs API records of a job. The GCS's store and the dashboard's list have the same fields.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct JobRow {
    /// Only the dashboard gives this, and only for a submission's last driver.
    #[serde(deserialize_with = "or_default")]
    pub job_id: String,
    #[serde(deserialize_with = "or_default")]
    pub submission_id: String,
    status: String,
    #[serde(deserialize_with = "or_default")]
    entrypoint: String,
    #[serde(deserialize_with = "or_default")]
    message: String,
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata,
    #[serde(deserialize_with = "number")]
    start_time: u64,
    #[serde(deserialize_with = "number")]
    end_time: u64,
    driver_exit_code: Option<i64>,
    /// It holds secrets, and is read only so that they can be masked in the message.
    runtime_env: Value,
    /// The store has the same as text.
    runtime_env_json: Option<String>,
}

impl JobRow {
    /// Reads the value that the GCS stores for a submission.
    pub fn stored(submission_id: &str, json: &[u8]) -> Option<Self> {
        Some(Self { submission_id: submission_id.to_owned(), ..serde_json::from_slice(json).ok()? })
    }

    /// Returns what tells this row from the others.
    pub fn id(&self) -> &str {
        if self.submission_id.is_empty() { &self.job_id } else { &self.submission_id }
    }

    /// Returns true unless the job is pending or running.
    pub fn has_ended(&self) -> bool {
        matches!(self.status.as_str(), "SUCCEEDED" | "FAILED" | "STOPPED")
    }

    /// Returns true if the job was deleted, and Ray has recorded it again.
    pub fn is_deleted(&self) -> bool {
        self.entrypoint == DELETED_ENTRYPOINT
    }

    /// Returns the mark of a run that the queue has started.
    pub fn queued(&self) -> Option<Queued> {
        queue::queued(&self.metadata)
    }

    /// Returns how far the job has got.
    pub fn status(&self) -> JobStatus {
        match self.status.as_str() {
            "PENDING" => JobStatus::Pending,
            "SUCCEEDED" if !self.submission_id.is_empty() => JobStatus::Succeeded,
            // The dashboard says this of every plain driver that has exited, however it did.
            "SUCCEEDED" => JobStatus::Ended,
            "FAILED" => JobStatus::Failed,
            "STOPPED" => JobStatus::Stopped,
            _ => JobStatus::Running,
        }
    }

    /// Converts the row. `mask` takes secrets out of a text.
    pub fn into_job(self, mask: &impl Fn(&str) -> String) -> Job {
        let (is_submission, status) = (!self.submission_id.is_empty(), self.status());
        let stored = self.runtime_env_json.as_deref().and_then(|json| serde_json::from_str(json).ok());
        let runtime_env = stored.unwrap_or_else(|| self.runtime_env.clone());
        let has_runtime_env = runtime_env.as_object().is_some_and(|fields| !fields.is_empty());
        let mut job = Job {
            id: self.id().to_owned(),
            kind: if is_submission { JobKind::Submission } else { JobKind::Driver },
            status,
            ended_at: time(self.end_time),
            has_runtime_env,
            exit_code: self.driver_exit_code,
            error: (status == JobStatus::Failed).then(|| errors::read_in(&runtime_env, &self.message, mask)),
            ..described(&self.entrypoint, &self.metadata, time(self.start_time), mask)
        };
        let driver = |id| Driver { id, has_ended: job.has_ended(), ended_at: job.ended_at };
        job.drivers = tables::id(self.job_id).map(driver).into_iter().collect();
        job
    }
}

/// Returns a job with what its command line and its metadata say.
fn described(entrypoint: &str, metadata: &Metadata, started_at: Option<Millis>, mask: &impl Fn(&str) -> String) -> Job {
    let label = |keys: &[&str]| queue::label(metadata, keys).map(|value| mask(&value));
    // Ray names a job after its submission id unless the user has given a name.
    let name = label(&["job_name"]).filter(|name| metadata.get(SUBMISSION_ID) != Some(name));
    Job {
        name: name.or_else(|| label(&["name"])),
        user: label(&[queue::USER_KEY, "user"]),
        team: label(&[queue::TEAM_KEY, "team"]),
        entrypoint: mask(entrypoint),
        framework: framework::of_command(entrypoint),
        queued: queue::queued(metadata),
        started_at,
        ..Job::default()
    }
}

/// Returns the submissions with their drivers, followed by the jobs of the other drivers.
pub fn join(mut jobs: Vec<Job>, mut drivers: Vec<DriverRow>, mask: &impl Fn(&str) -> String) -> Vec<Job> {
    let mut positions: HashMap<String, usize> = jobs.iter().enumerate().map(|(at, job)| (job.id.clone(), at)).collect();
    drivers.sort_by_key(|row| row.started_at);
    for row in drivers {
        let recorded = row.submission_id().and_then(|id| positions.get(id)).map(|&at| &mut jobs[at]);
        // A submission id can be used again after a delete, and the first job's drivers stay in the table.
        let is_earlier = |job: &Job| row.driver.ended_at.is_some_and(|end| Some(end) < job.started_at);
        let is_of_deleted = recorded.as_deref().is_some_and(is_earlier);
        if let Some(job) = recorded.filter(|_| !is_of_deleted) {
            // What a launch script starts shows only in its driver's own command line.
            job.framework = job.framework.or_else(|| framework::of_command(&row.entrypoint));
            if job.status == JobStatus::Ended && !row.driver.has_ended {
                (job.status, job.ended_at) = (JobStatus::Running, None);
            }
            job.drivers.push(row.driver);
            continue;
        }
        let own = Job::of_driver(row.driver.clone());
        let (id, kind) = match row.submission_id().filter(|_| !is_of_deleted) {
            Some(id) => (id.to_owned(), JobKind::Submission),
            None if row.namespace.starts_with(INTERNAL_NAMESPACE) => (own.id, JobKind::Internal),
            None => (own.id, JobKind::Driver),
        };
        if kind == JobKind::Submission {
            positions.insert(id.clone(), jobs.len());
        }
        let described = described(&row.entrypoint, &row.metadata, row.started_at, mask);
        jobs.push(Job { id, kind, status: own.status, ended_at: own.ended_at, drivers: own.drivers, ..described });
    }
    jobs
}

impl Tables {
    /// Returns the submission ids of the supervisors that run or wait.
    pub fn supervised_jobs(&self) -> impl Iterator<Item = &str> {
        let live = self.actors.iter().filter(|actor| actor.progress != Progress::Ended);
        live.filter_map(|actor| supervised_job(&actor.name))
    }

    /// Sets the jobs, and gives each its supervisor. Ray lists that actor under the dashboard's job, and records no
    /// task by which to date it.
    pub fn set_jobs(&mut self, mut jobs: Vec<Job>) {
        let submissions = jobs.iter().enumerate().filter(|(_, job)| job.kind == JobKind::Submission);
        let positions: HashMap<String, usize> = submissions.map(|(at, job)| (job.id.clone(), at)).collect();
        for actor in self.actors.iter_mut().filter(|actor| actor.progress != Progress::Ended) {
            let Some(id) = supervised_job(&actor.name) else { continue };
            let at = positions.get(id).copied().unwrap_or_else(|| {
                let status = if actor.progress == Progress::Running { JobStatus::Running } else { JobStatus::Pending };
                jobs.push(Job { id: id.to_owned(), kind: JobKind::Submission, status, ..Job::default() });
                jobs.len() - 1
            });
            actor.job = Some(jobs[at].reference().clone());
            self.tasks.constructors.insert(actor.id.clone(), (None, jobs[at].started_at));
        }
        self.snapshot.jobs = jobs;
    }

    /// Returns the ids of the drivers to which some group, actor, task or failure belongs.
    pub fn mentioned_drivers(&self) -> impl Iterator<Item = &Id> {
        let groups = self.groups.iter().filter(|group| group.state != GroupState::Removed);
        let queued = self.tasks.queued.values().flat_map(|tasks| tasks.keys()).map(|origin| &origin.job);
        let jobs = (groups.map(|group| &group.job))
            .chain(self.actors.iter().map(|actor| &actor.job))
            .chain(self.tasks.running.iter().map(|task| &task.job))
            .chain(self.deaths.iter().map(|death| &death.job));
        jobs.chain(queued).flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn driver(id: &str, submission: Option<&str>, ended_at: Option<Millis>) -> DriverRow {
        DriverRow {
            driver: Driver { id: id.to_owned(), has_ended: ended_at.is_some(), ended_at },
            entrypoint: "vllm serve m".to_owned(),
            namespace: String::new(),
            metadata: submission.map(|id| (SUBMISSION_ID.to_owned(), id.to_owned())).into_iter().collect(),
            started_at: id.parse().ok(),
        }
    }

    #[test]
    fn a_submission_gets_its_own_drivers_and_not_those_of_a_deleted_job_with_its_id() {
        let stored = br#"{"status": "RUNNING", "entrypoint": "bash a.sh", "start_time": 50, "metadata": null}"#;
        let submission = JobRow::stored("nightly", stored).unwrap().into_job(&str::to_owned);
        let internal = DriverRow { namespace: "_ray_internal_dashboard".to_owned(), ..driver("01", None, None) };
        let own = |id, ended_at| driver(id, Some("nightly"), ended_at);
        let jobs = join(
            vec![submission],
            vec![own("70", None), own("60", Some(65)), own("10", Some(20)), internal],
            &str::to_owned,
        );
        let described = jobs.iter().map(|job| (job.id.as_str(), job.kind, job.drivers.len()));
        assert_eq!(
            described.collect::<Vec<_>>(),
            [("nightly", JobKind::Submission, 2), ("01", JobKind::Internal, 1), ("10", JobKind::Driver, 1)]
        );
        assert_eq!(
            (jobs[0].reference().as_str(), jobs[0].framework),
            ("60", Some(rayfit_core::model::Framework::Vllm))
        );
    }
}
