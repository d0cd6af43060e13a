//! Publishes what a view shows: `status`, `top` and the page all subscribe to a [`Feed`].

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rayfit_cluster::kube::Head;
use rayfit_cluster::{Depth, Error};
use rayfit_core::diagnose::diagnose;
use rayfit_core::finding::Finding;
use rayfit_core::ledger::{JobKey, JobRecord, Sample};
use rayfit_core::model::{Gap, Id, Job, JobIndex, Measurements, Snapshot};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_formats::app::Instance;
use rayfit_formats::kube::{Seen, without_ray};
use tokio::sync::watch;
use tokio::time::Instant;

use super::idle_actors::IdleActors;
use super::monitor::{Health, Monitor};
use super::reads::Observer;
use crate::connection::{Connection, Endpoint};
use crate::kubernetes::Inspector;

/// What a view needs to be read.
#[derive(Clone, Copy)]
pub struct Contents {
    pub depth: Depth,
    /// Whether a round fails if only Kubernetes answers. Otherwise its snapshot has a gap, and no nodes.
    pub needs_ray: bool,
    /// Whether to read Serve's applications from the dashboard.
    pub applications: bool,
    /// Whether to read measured use from the dashboard.
    pub measurements: bool,
    /// Whether to find out, now and then, which actors hold devices and run nothing.
    pub idle_actors: bool,
    /// Whether to look up how each submission ended.
    pub endings: bool,
    /// Whether to publish in every round. While the snapshot is unchanged, only the dashboard is read again.
    pub every_round: bool,
    /// The most that the applications and the measurements may each take, however many nodes there are.
    pub dashboard_limit: Duration,
}

impl Contents {
    /// All that is needed to say why work waits.
    pub const CAUSES: Self = Self {
        depth: Depth::Placement,
        needs_ray: false,
        applications: true,
        measurements: false,
        idle_actors: false,
        endings: false,
        every_round: false,
        dashboard_limit: Duration::MAX,
    };
    /// That and measured use, for a view that stays on a screen.
    pub const LIVE_VIEW: Self = Self { measurements: true, every_round: true, ..Self::CAUSES };
}

/// What one round has read.
pub struct Observation {
    pub snapshot: Snapshot,
    /// `None` if they were not asked for, or if only Kubernetes answered.
    pub measurements: Option<Result<Measurements, Error>>,
    /// `Ok(None)` if they were not asked for, or if Serve does not run.
    pub applications: Result<Option<Instance>, Error>,
    /// The actors that `reclaim` would list as idle. `None` if that was not asked for.
    pub idle_actors: Option<HashSet<Id>>,
    /// The submissions that the last observation had and this one lacks, if those were asked for.
    pub ended: Vec<Job>,
    /// The submission id of the RayJob that was asked about, if it shares its cluster with other work.
    pub submission: Option<String>,
    /// When the cluster last confirmed the snapshot.
    pub seen_at: Instant,
    /// Rounds that have read the same snapshot share its diagnosis.
    findings: Arc<OnceLock<Vec<Finding>>>,
    sample: OnceLock<Sample>,
}

impl Observation {
    /// Wraps a snapshot that was read from a file.
    pub fn of_saved(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            measurements: None,
            applications: Ok(None),
            idle_actors: None,
            ended: Vec::new(),
            submission: None,
            sample: OnceLock::new(),
            seen_at: Instant::now(),
            findings: Arc::default(),
        }
    }

    /// Reduces the observation to what a history keeps, once.
    pub fn sample(&self) -> &Sample {
        self.sample.get_or_init(|| {
            let (unmeasured, none_idle) = Default::default();
            let measurements = self.measurements.as_ref().and_then(|read| read.as_ref().ok()).unwrap_or(&unmeasured);
            let idle_actors = self.idle_actors.as_ref().unwrap_or(&none_idle);
            let ended = self.ended.iter().map(|job| (JobKey::of(job), JobRecord::of(job))).collect();
            Sample { ended, ..Sample::new(&self.snapshot, self.findings(), measurements, idle_actors) }
        })
    }

    /// Diagnoses the snapshot, once.
    pub fn findings(&self) -> &[Finding] {
        self.findings.get_or_init(|| diagnose(&self.snapshot, DEFAULT_STEPS))
    }
}

/// What subscribers see.
#[derive(Clone, Default)]
pub struct Published {
    /// The latest one, which is out of date unless the cluster is up.
    pub observation: Option<Arc<Observation>>,
    pub health: Health,
}

/// Reads a cluster in rounds, and publishes each result on a watch channel.
pub struct Feed {
    /// A view that also acts, as `top` does, acts through this.
    pub observer: Observer,
    inspector: Option<Inspector>,
    contents: Contents,
    /// A single read learns no idle times, since it would call every idle group newly idle.
    is_series: bool,
    follows_outage: bool,
    last_snapshot: Option<Snapshot>,
    idle_actors: IdleActors,
    /// What [`Self::connect`] has read, for the first round to publish.
    first_read: Option<Observation>,
    sender: watch::Sender<Published>,
}

impl Feed {
    /// Makes a feed, which reads nothing until its first round.
    pub fn new(endpoint: Endpoint, contents: Contents) -> Self {
        let sender = watch::Sender::new(Published::default());
        let health_sender = sender.clone();
        let monitor =
            Monitor::new(move |health| health_sender.send_modify(|published| published.health = health.clone()));
        Self {
            inspector: endpoint.inspector(),
            observer: Observer::new(Endpoint { resource: None, ..endpoint }, monitor),
            contents,
            is_series: true,
            follows_outage: false,
            last_snapshot: None,
            idle_actors: IdleActors::default(),
            first_read: None,
            sender,
        }
    }

    /// Reads a cluster once, for a command that does not watch.
    pub async fn read_once(endpoint: Endpoint, contents: Contents) -> Result<Observation, Error> {
        let mut feed = Self { is_series: false, ..Self::new(endpoint, contents) };
        loop {
            if let Some(observation) = feed.read().await? {
                return Ok(observation);
            }
        }
    }

    /// Makes first contact with Kubernetes, or else with Ray, for a view that should not start without its cluster.
    pub async fn connect(&mut self) -> Result<(), Error> {
        if self.inspector.is_none() {
            return self.observer.connect().await.map(drop);
        }
        // Only a whole read shows that the resource exists, and that the address is its cluster's.
        self.first_read = self.read().await?;
        Ok(())
    }

    /// Drops the connection, as after a write that failed, and treats that as an outage.
    pub fn disconnect(&mut self) {
        self.observer.disconnect();
        self.follows_outage = true;
    }

    /// Returns a receiver that sees each later observation and change of health.
    pub fn subscribe(&self) -> watch::Receiver<Published> {
        self.sender.subscribe()
    }

    /// Runs rounds for ever, at least `interval` apart.
    pub async fn run(&mut self, interval: Duration) -> Infallible {
        loop {
            let back_off = self.round().await;
            tokio::time::sleep(interval.max(back_off)).await;
        }
    }

    /// Reads once and publishes the result. Returns the least pause before the next round.
    pub async fn round(&mut self) -> Duration {
        let failure = match self.read().await {
            Ok(None) => None,
            Ok(Some(observation)) => {
                self.sender.send_modify(|published| published.observation = Some(Arc::new(observation)));
                None
            }
            Err(error) => Some(error),
        };
        self.observer.monitor.end_round(failure.as_ref())
    }

    /// Returns `None` if there is nothing new to publish.
    async fn read(&mut self) -> Result<Option<Observation>, Error> {
        if let Some(observation) = self.first_read.take() {
            return Ok(Some(observation));
        }
        let (mut snapshot, seen) = match &mut self.inspector {
            Some(inspector) => {
                let (seen, head) = self.observer.monitor.time(inspector.inspect()).await?;
                (self.read_ray_beside(&seen, head).await?, Some(seen))
            }
            None => match self.read_ray(self.contents.every_round).await? {
                Some(snapshot) => (snapshot, None),
                None => return Ok(None),
            },
        };
        let seen_at = Instant::now();
        let mut applications = Ok(None);
        let mut measurements = None;
        let mut idle_actors = None;
        // The dashboard's calls have short timeouts of their own, and its silence is no outage.
        if let Some(Connection { cluster, .. }) = self.observer.connection() {
            if self.contents.applications {
                applications = cluster.read_applications(&mut snapshot, self.contents.dashboard_limit).await;
            }
            if self.contents.measurements {
                measurements = Some(cluster.measure(&snapshot, self.contents.dashboard_limit).await);
            }
        }
        if let Some(connection) = self.observer.connection().filter(|_| self.contents.idle_actors) {
            idle_actors = Some(self.idle_actors.find(connection, &snapshot).await);
        }
        let submission = seen.as_ref().and_then(Seen::shared_submission).map(str::to_owned);
        if let Some(seen) = seen {
            seen.add_to(&mut snapshot);
        }
        let last = self.sender.borrow().observation.clone();
        let ended = match (&last, self.observer.connection()) {
            (Some(last), Some(connection)) if self.contents.endings => {
                endings(connection, &last.snapshot, &snapshot).await
            }
            _ => Vec::new(),
        };
        let findings =
            last.filter(|last| last.snapshot == snapshot).map(|last| last.findings.clone()).unwrap_or_default();
        let sample = OnceLock::new();
        Ok(Some(Observation {
            snapshot,
            measurements,
            applications,
            idle_actors,
            ended,
            submission,
            seen_at,
            findings,
            sample,
        }))
    }

    /// While nothing has changed, returns the last snapshot if `repeats` is set, and otherwise `None`.
    async fn read_ray(&mut self, repeats: bool) -> Result<Option<Snapshot>, Error> {
        let depth = self.contents.depth;
        if !self.is_series {
            return self.observer.read(async |connection| connection.snapshot(depth).await).await.map(Some);
        }
        let follows_outage = std::mem::replace(&mut self.follows_outage, true);
        let observe = async |connection: &mut Connection| {
            // Nobody could use a group during an outage, which counts where idle times lead to removals.
            if follows_outage && depth == Depth::IdleTimes {
                connection.restart_idle_times();
            }
            connection.observe_if_changed(depth).await
        };
        let fresh = self.observer.read(observe).await?;
        self.follows_outage = false;
        if !repeats {
            return Ok(fresh);
        }
        if fresh.is_some() {
            self.last_snapshot = fresh;
        }
        Ok(self.last_snapshot.clone())
    }

    /// Reads the Ray cluster that belongs to these pods. If it cannot be reached, the snapshot has only a gap.
    async fn read_ray_beside(&mut self, seen: &Seen, head: Option<Head>) -> Result<Snapshot, Error> {
        let error = match self.read_ray_of(seen, head).await {
            Ok(snapshot) => return Ok(snapshot),
            Err(error) => error,
        };
        self.observer.disconnect();
        if error.is_bad_input() || self.contents.needs_ray {
            return Err(error);
        }
        // kubectl has a second protocol, which gets past some proxies and Roles that refuse this one.
        let refused = self.inspector.as_ref().filter(|_| matches!(error, Error::NoTunnel { .. }));
        Ok(unreached(&error, refused.and_then(|inspector| inspector.resource.port_forward(seen))))
    }

    async fn read_ray_of(&mut self, seen: &Seen, head: Option<Head>) -> Result<Snapshot, Error> {
        let follows_head_pod = self.observer.endpoint().address.is_none();
        match head {
            Some(head) => self.observer.move_to_pod(head),
            None if follows_head_pod || !seen.exists => return Err(why_no_head(seen)),
            None => {}
        }
        // Pods change with no sign in the GCS, so every round is published.
        let snapshot = self.read_ray(true).await?.unwrap_or_else(without_ray);
        if follows_head_pod {
            // After a failover the new GCS lists the old head as alive, until the new head's raylet registers.
            return if seen.is_foreign_to(&snapshot) { Err(Error::HeadPodNotListed) } else { Ok(snapshot) };
        }
        if let Some(Connection { cluster, .. }) = self.observer.connection()
            && cluster.is_foreign_to(&seen.known_fleet(), &snapshot).await?
        {
            return Err(Error::WrongCluster { name: seen.cluster.name().to_owned() });
        }
        Ok(snapshot)
    }
}

/// Returns the snapshot of a cluster of which only Kubernetes has answered.
pub(crate) fn unreached(error: &Error, command: Option<String>) -> Snapshot {
    let gaps = vec![Gap::Gcs { reason: error.to_string(), command }];
    Snapshot { taken_at: Some(rayfit_cluster::clock::now()), gaps, ..without_ray() }
}

/// Looks up the submissions that have left the snapshot, which lists no job that has ended and left nothing.
async fn endings(connection: &Connection, before: &Snapshot, now: &Snapshot) -> Vec<Job> {
    const MAX_LOOKUPS: usize = 100;
    let listed = JobIndex::new(&now.jobs);
    let gone = before.jobs.iter().filter_map(Job::submission_id).filter(|id| listed.find(Some(id)).is_none());
    let mut ended = Vec::new();
    for id in gone.take(MAX_LOOKUPS) {
        // The next round reports an outage.
        let Ok(job) = connection.cluster.submission(id).await else { break };
        ended.extend(job.filter(Job::has_ended));
    }
    ended
}

/// Without the list of pods, nobody knows whether a head runs.
fn why_no_head(seen: &Seen) -> Error {
    let unlisted = seen.gaps.iter().find_map(|gap| match gap {
        Gap::Kubernetes { reason, .. } if seen.exists && seen.pods.is_none() => Some(reason.clone()),
        _ => None,
    });
    unlisted.map_or(Error::NoHeadPod, Error::NoPodList)
}
