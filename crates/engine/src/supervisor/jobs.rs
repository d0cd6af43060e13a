//! The command's jobs on one cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rayfit_cluster::processes::Processes;
use rayfit_cluster::{Depth, DriverProcess, Error};
use rayfit_core::model::{Id, Job, JobStatus, Snapshot, Waiter};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_core::watchdog::{JobDiagnosis, JobState, Reason};

use super::event::{Event, Listener};
use super::findings::NewFindings;
use super::options::{Options, Submission};
use super::progress::Progress;
use crate::connection::{Connection, Endpoint};
use crate::observer::{Health, Monitor, Observer};

/// A Ray that is starting or stopping does not answer either, so a shorter outage is not reported.
const OUTAGE_TOLERANCE: Duration = Duration::from_secs(30);

/// Follows the command's jobs on one cluster.
pub struct ClusterJobs {
    pub address: String,
    pub observer: Observer,
    /// The ids that the command's work carries: its drivers', and its submission's until that has a driver.
    pub jobs: BTreeSet<Id>,
    /// The process id of each of those drivers that runs on this machine, or for a submission of its entrypoint.
    pub drivers: BTreeMap<Id, u32>,
    /// The command's submission, once this cluster has it.
    pub submitted: Option<Job>,
    submission: Option<Submission>,
    /// Whether the command runs one of the cluster's nodes.
    pub is_hosted: bool,
    /// The least pause before the next poll.
    pub back_off: Duration,
    findings: NewFindings,
    progress: Progress,
    listener: Listener,
}

/// What one poll says of the jobs.
pub struct Poll {
    pub state: JobState,
    pub reset_key: ResetKey,
}

/// A change in any of this starts the grace period again.
#[derive(Default, PartialEq)]
pub struct ResetKey {
    jobs: BTreeSet<Id>,
    nodes: BTreeSet<Id>,
}

impl ClusterJobs {
    pub fn new(address: String, options: &Options, listener: Listener) -> Self {
        let mut monitor = Monitor::new(move |health| {
            if let Health::Down(error) = health {
                listener(Event::Outage(error));
            }
        });
        monitor.tolerance = OUTAGE_TOLERANCE;
        let endpoint = match options.endpoint.resource {
            Some(_) => options.endpoint.clone(),
            None => Endpoint { address: Some(address.clone()), ..options.endpoint.clone() },
        };
        Self {
            address,
            observer: Observer::new(endpoint, monitor),
            jobs: BTreeSet::new(),
            drivers: BTreeMap::new(),
            submitted: None,
            submission: options.submission.clone(),
            is_hosted: false,
            back_off: Duration::ZERO,
            findings: NewFindings::default(),
            progress: Progress::new(options.grace),
            listener,
        }
    }

    /// Whether the command had a job here at the last poll that succeeded.
    pub fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// Whether every cause of waiting has been reported.
    pub fn is_explained(&self) -> bool {
        self.findings.are_all_reported()
    }

    /// Finds the command's jobs and judges them. Returns `None` if it has no job here.
    pub async fn poll(&mut self, processes: &Processes, root: u32) -> Option<Poll> {
        let poll = self.try_poll(processes, root).await;
        self.back_off = self.observer.monitor.end_round(poll.as_ref().err());
        // Jobs count as viable while nothing is known against them, as during an outage.
        let viable = Poll { state: JobState::Viable, reset_key: ResetKey::default() };
        self.has_jobs().then(|| poll.ok().flatten().unwrap_or(viable))
    }

    /// Returns `None` if there is no job, or if nothing waited at the last poll and nothing has changed.
    async fn try_poll(&mut self, processes: &Processes, root: u32) -> Result<Option<Poll>, Error> {
        match self.submission.clone() {
            Some(submission) => self.find_submission(&submission, processes).await?,
            None => self.find_drivers(processes, root).await?,
        }
        self.is_hosted = processes.clusters_beneath(root).contains(&self.address);
        if !self.has_jobs() {
            return Ok(None);
        }
        let is_sampling = self.progress.is_sampling();
        let read = async |connection: &mut Connection| {
            let snapshot = connection.observe_if_changed(Depth::Placement).await?;
            // Running work shows only in the tables, and it decides the fate of a job that also waits.
            if snapshot.as_ref().is_some_and(|snapshot| is_sampling || !snapshot.demands.is_empty()) {
                connection.expect_change();
            }
            Ok(snapshot)
        };
        match self.observer.read(read).await? {
            Some(snapshot) => self.judge(snapshot, processes).await.map(Some),
            None => Ok(None),
        }
    }

    async fn find_drivers(&mut self, processes: &Processes, root: u32) -> Result<(), Error> {
        let drivers = self.observer.read(async |connection| connection.cluster.gcs()?.drivers().await).await?;
        let is_own = |driver: &&DriverProcess| {
            self.drivers.get(&driver.job) == Some(&driver.pid) || processes.is_driver_of(root, driver)
        };
        self.drivers = drivers.iter().filter(is_own).map(|driver| (driver.job.clone(), driver.pid)).collect();
        self.jobs = self.drivers.keys().cloned().collect();
        Ok(())
    }

    async fn find_submission(&mut self, submission: &Submission, processes: &Processes) -> Result<(), Error> {
        let read = async |connection: &mut Connection| {
            let job = connection.cluster.submission(&submission.id).await?;
            let drivers = match connection.cluster.gcs() {
                Ok(gcs) if job.is_some() => gcs.drivers().await?,
                _ => Vec::new(),
            };
            Ok((job, drivers))
        };
        let (job, mut drivers) = self.observer.read(read).await?;
        self.submitted = job.filter(|job| submission.is(job) && !job.has_ended());
        drivers.retain(|driver| self.submitted.is_some() && driver.submission_id.as_ref() == Some(&submission.id));
        let local = drivers.iter().filter(|driver| processes.runs_here(driver));
        // Stopping the job ends all that its entrypoint has started, so all of that is measured.
        self.drivers =
            local.filter_map(|driver| Some((driver.job.clone(), processes.entrypoint_above(driver.pid)?))).collect();
        self.jobs = drivers.into_iter().map(|driver| driver.job).collect();
        if self.jobs.is_empty() {
            self.jobs.extend(self.submitted.as_ref().map(|job| job.reference().clone()));
        }
        Ok(())
    }

    async fn judge(&mut self, snapshot: Snapshot, processes: &Processes) -> Result<Poll, Error> {
        let jobs = self.jobs.clone();
        let is_own = |job: &Option<Id>| job.as_ref().is_some_and(|job| jobs.contains(job));
        let hosts_others = self.is_hosted && snapshot.work.iter().any(|work| !is_own(&work.job));

        let diagnosis = JobDiagnosis::on(snapshot, |waiter: &Waiter| is_own(&waiter.job), DEFAULT_STEPS);
        let findings = self.findings.select(&diagnosis, &jobs);
        if !findings.is_empty() {
            (self.listener)(Event::Findings {
                cluster: self.observer.endpoint(),
                snapshot: &diagnosis.snapshot,
                findings: &findings,
            });
        }

        self.progress.expire();
        let mut state = diagnosis.job_state(&jobs, self.progress.recorded());
        let is_pending = self.submitted.as_ref().is_some_and(|job| job.status == JobStatus::Pending);
        let has_gcs = self.observer.connection().is_some_and(|connection| connection.writer().is_ok());
        let is_in_sight = has_gcs && (is_pending || self.drivers.len() == jobs.len());
        if matches!(state, JobState::Unschedulable(_)) && !is_in_sight {
            state = JobState::Spared(Reason::OutOfSight);
        }
        // A job that is PENDING has no driver that could be getting anything done.
        if !is_pending && self.progress.needs_sample(&state) {
            let activity =
                self.observer.read(async |connection| connection.cluster.gcs()?.activity(&jobs).await).await?;
            self.progress.add(activity, processes.effort(self.drivers.values().copied()));
            // The new sample may show that some of the jobs' tasks are off the record.
            state = diagnosis.job_state(&jobs, self.progress.recorded());
        }
        let state = match if is_pending { state } else { self.progress.temper(state) } {
            JobState::Unschedulable(_) if hosts_others => JobState::Spared(Reason::HostsOthers),
            JobState::Quiet if hosts_others => JobState::Viable,
            state => state,
        };
        let nodes = diagnosis.snapshot.nodes.iter().filter_map(|node| node.id.clone()).collect();
        Ok(Poll { state, reset_key: ResetKey { jobs, nodes } })
    }
}
