//! What the requests and the controller share.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rayfit_cluster::{Gcs, JobsApi};
use rayfit_core::model::{Amount, Millis, Snapshot};
use rayfit_core::queue::{Ending, Limits, Submission, Usage, Verdict};
use rayfit_formats::queue::Roster;
use rayfit_store::{Error, Packages, QueueFile};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Notify, watch};

use super::access::Access;
use crate::connection::Endpoint;

pub(super) const USAGE: &str = "usage";
pub(super) const DASHBOARD: &str = "dashboard";
/// A cluster that is slow is no reason to keep a client waiting for longer than this.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

/// How a queue behaves.
pub struct Settings {
    pub endpoint: Endpoint,
    pub limits: Limits,
    /// How long a preempted job has between SIGTERM and SIGKILL.
    pub grace: Duration,
    /// How long a job is remembered after its end.
    pub keep: Millis,
    pub access: Access,
    /// Says why the queue has failed a job, for the commands that read the cluster. The engine words nothing itself.
    pub word_failure: fn(Ending) -> Option<&'static str>,
}

/// Whether the queue admits jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    #[default]
    Connecting,
    Admitting,
    /// The cluster does not answer, for this reason.
    Unreachable(String),
    /// Another process held the lease, and may only have been killed.
    AwaitingLease,
    /// Another queue is at work on the cluster.
    StandingBy,
    /// The state folder cannot be written, for this reason.
    Unwritable(String),
}

/// What was last learnt of Ray's dashboard. It is stored, so that clients are served while the cluster is down.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DashboardFacts {
    pub version: Value,
    pub needs_token: Option<bool>,
}

/// A queue's jobs, and what is known of their cluster.
pub struct Queue {
    pub(super) settings: Settings,
    state: Mutex<State>,
    packages: Mutex<Packages>,
    /// Starts a round at once.
    pub(super) wake: Notify,
    /// Counts the rounds that have ended.
    pub(super) rounds: watch::Sender<u64>,
    /// Changes whenever the list of waiting jobs in the GCS does.
    pub(super) published: watch::Sender<()>,
}

pub(super) struct State {
    pub file: QueueFile,
    pub submissions: BTreeMap<String, Submission>,
    pub last_number: u64,
    /// The last round's word on each waiting job.
    pub verdicts: HashMap<String, Verdict>,
    /// Why the last try to hand a job to Ray failed.
    pub troubles: HashMap<String, String>,
    pub roster: Roster,
    /// Why the latest edit of the teams file is not in force.
    pub roster_error: Option<String>,
    pub usage: Usage,
    pub team_gpus: BTreeMap<String, Amount>,
    pub condition: Condition,
    pub dashboard: DashboardFacts,
    /// The token that the cluster last took. It is never written to the disk.
    pub clusters_token: Option<String>,
    /// These three are set while the cluster answers.
    pub gcs: Option<Gcs>,
    pub snapshot: Option<Arc<Snapshot>>,
    pub ray: Option<JobsApi>,
    pub rounds_begun: u64,
}

impl Queue {
    /// Opens the queue in a folder. It fails if another process has it.
    pub fn open(folder: &Path, roster: Roster, settings: Settings) -> Result<Self, Error> {
        let file = QueueFile::open(folder)?;
        let submissions: BTreeMap<_, _> = file.submissions()?.into_iter().map(|job| (job.id.clone(), job)).collect();
        let state = State {
            last_number: submissions.values().map(|job| job.number).fold(file.highest_owner()?, u64::max),
            usage: file.fact(USAGE)?.unwrap_or_default(),
            dashboard: file.fact(DASHBOARD)?.unwrap_or_default(),
            file,
            submissions,
            roster,
            verdicts: HashMap::new(),
            troubles: HashMap::new(),
            roster_error: None,
            clusters_token: None,
            team_gpus: BTreeMap::new(),
            condition: Condition::Connecting,
            gcs: None,
            snapshot: None,
            ray: None,
            rounds_begun: 0,
        };
        Ok(Self {
            settings,
            state: Mutex::new(state),
            packages: Mutex::new(Packages::open(folder)?),
            wake: Notify::new(),
            rounds: watch::Sender::new(0),
            published: watch::Sender::new(()),
        })
    }

    /// Memory changes only after the disk has, so a panic leaves nothing half done.
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn packages(&self) -> MutexGuard<'_, Packages> {
        self.packages.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns a receiver that hears whenever the cluster's snapshots have other waiting jobs to show.
    pub fn published(&self) -> watch::Receiver<()> {
        self.published.subscribe()
    }

    /// Waits for the first round, which learns whether the cluster wants a token and what nodes it has.
    pub async fn first_round(&self) {
        self.round_after(0).await;
    }

    /// Waits for a round that begins after this call.
    pub async fn next_round(&self) {
        let begun = self.state().rounds_begun;
        self.wake.notify_one();
        self.round_after(begun).await;
    }

    /// Waits a little while it is not known whether another queue is at work, or has only been killed.
    pub async fn lease_known(&self) {
        let is_known = |_: &u64| self.state().condition != Condition::AwaitingLease;
        let _ = tokio::time::timeout(PATIENCE, self.rounds.subscribe().wait_for(is_known)).await;
    }

    async fn round_after(&self, number: u64) {
        let _ = tokio::time::timeout(PATIENCE, self.rounds.subscribe().wait_for(|&ended| ended > number)).await;
    }
}

impl State {
    /// Replaces submissions.
    pub fn save(&mut self, changed: Vec<Submission>) -> Result<(), Error> {
        if !changed.is_empty() {
            self.file.update(&changed)?;
        }
        for submission in changed {
            if submission.has_ended() {
                self.troubles.remove(&submission.id);
            }
            self.submissions.insert(submission.id.clone(), submission);
        }
        Ok(())
    }

    /// Changes one submission, if it is there.
    pub fn update(&mut self, id: &str, change: impl FnOnce(&mut Submission)) -> Result<(), Error> {
        let Some(old) = self.submissions.get(id) else { return Ok(()) };
        let mut new = old.clone();
        change(&mut new);
        if new == *old { Ok(()) } else { self.save(vec![new]) }
    }

    /// Returns the submissions that have not ended.
    pub fn live(&self) -> impl Iterator<Item = &Submission> {
        self.submissions.values().filter(|job| !job.has_ended())
    }
}
