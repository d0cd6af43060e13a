//! One connection to one cluster. Every read of a live cluster goes through it.

use std::time::Duration;

use rayfit_cluster::kube::Head;
use rayfit_cluster::{Address, AutoscalerRecords, Cluster, Deadlines, Depth, Error, Gcs};
use rayfit_core::model::Snapshot;
use rayfit_core::reclaim::Watch;
use tokio::time::Instant;

use crate::kubernetes::{Inspector, Resource};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a call to Ray or Kubernetes may take, unless the user says.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Ages move on, and some work shows only in the tables, even while the state hash stays the same.
const FULL_READ_EVERY: Duration = Duration::from_secs(10);
/// Ray's tables follow the nodes' figures by up to a second, so each change is read a second time.
const TABLES_LAG: Duration = Duration::from_millis(1_500);
/// The GCS takes about 15 µs for each task record in each query. With this pause for each, an unchanged cluster's
/// tables cost it about 0.3% of a core.
const PAUSE_PER_RECORD: Duration = Duration::from_millis(5);
/// This is shorter than the break after which idle times are forgotten.
const MAX_PAUSE: Duration = Duration::from_secs(240);

/// Where a cluster is, and how long to wait for it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Endpoint {
    /// With `None`, the resource's head pod is used, else RAY_ADDRESS, else the cluster on this machine.
    pub address: Option<String>,
    pub resource: Option<Resource>,
    /// Replaces the default timeouts, both for connecting and for each call.
    pub timeout: Option<Duration>,
}

impl Endpoint {
    pub(crate) fn inspector(&self) -> Option<Inspector> {
        self.resource.clone().map(|resource| Inspector::new(resource, self.timeout))
    }

    /// Finds the resource's head pod. Without an address, there must be one.
    pub(crate) async fn head(&self, inspector: Option<&mut Inspector>) -> Result<Option<Head>, Error> {
        match inspector {
            None => Ok(None),
            Some(inspector) if self.address.is_some() => inspector.head_if_any().await,
            Some(inspector) => inspector.head().await.map(Some),
        }
    }
}

/// Fails if the cluster that an address has led to is not the resource's.
async fn check_address(cluster: &mut Cluster, inspector: &mut Inspector) -> Result<(), Error> {
    let Some((name, fleet)) = inspector.only_fleet().await else { return Ok(()) };
    let snapshot = cluster.snapshot(Depth::Nodes).await?;
    if cluster.is_foreign_to(&fleet, &snapshot).await? { Err(Error::WrongCluster { name }) } else { Ok(()) }
}

/// A connection that is bound to the cluster's session. After a failure, drop it and open another.
pub struct Connection {
    /// The client, for the reads that are not snapshots.
    pub cluster: Cluster,
    /// `None` only through the dashboard of an old Ray.
    session: Option<String>,
    idle_times: Watch,
    last_full_read: Option<FullRead>,
    pause: Duration,
}

#[derive(Clone, Copy)]
struct FullRead {
    at: Instant,
    state_hash: u64,
    /// The tables may still be catching up with the last change.
    is_settling: bool,
    changed_at: Option<Instant>,
}

impl Connection {
    /// Connects, and learns the cluster's session.
    pub async fn open(endpoint: &Endpoint) -> Result<Self, Error> {
        Self::open_with(endpoint, endpoint.inspector().as_mut()).await
    }

    /// Does the same for a caller that may have logged in to Kubernetes.
    pub(crate) async fn open_with(endpoint: &Endpoint, mut inspector: Option<&mut Inspector>) -> Result<Self, Error> {
        let head = endpoint.head(inspector.as_deref_mut()).await?;
        Self::open_at(endpoint, head.as_ref(), inspector).await
    }

    /// Does the same for a caller that has found the head pod. With an inspector, a given address must lead to the
    /// resource's cluster.
    pub(crate) async fn open_at(
        endpoint: &Endpoint,
        head: Option<&Head>,
        inspector: Option<&mut Inspector>,
    ) -> Result<Self, Error> {
        let deadlines = Deadlines {
            connect: endpoint.timeout.unwrap_or(CONNECT_TIMEOUT),
            call: endpoint.timeout.unwrap_or(CALL_TIMEOUT),
        };
        let mut cluster = match (endpoint.address.as_deref(), head) {
            (None, Some(head)) => Cluster::connect_to_pod(head, deadlines).await?,
            (address, head) => Cluster::connect(&Address::resolve(address)?, head, deadlines).await?,
        };
        let session = cluster.session().await?;
        // The address is not logged, because a dashboard's URL can hold a password.
        tracing::info!(session, is_gcs = cluster.gcs().is_ok(), "connected to Ray");
        if let Some(inspector) = inspector.filter(|_| endpoint.address.is_some()) {
            Box::pin(check_address(&mut cluster, inspector)).await?;
        }
        Ok(Self { cluster, session, idle_times: Watch::default(), last_full_read: None, pause: Duration::ZERO })
    }

    /// Connects again, and fails if another cluster answers. Call it after a prompt, during which a connection can lapse.
    pub async fn reopen(&mut self, endpoint: &Endpoint) -> Result<(), Error> {
        let fresh = Self::open(endpoint).await?;
        if fresh.session != self.session {
            return Err(Error::Replaced);
        }
        *self = fresh;
        Ok(())
    }

    /// Returns the GCS and the cluster id that its writes must carry. It fails if only the dashboard is reached.
    pub fn writer(&self) -> Result<(&Gcs, &str), Error> {
        Ok((self.cluster.gcs()?, self.session.as_deref().ok_or(Error::NeedsGcs)?))
    }

    /// Takes a snapshot of what Ray itself reports. This is for a command that reads once.
    pub async fn snapshot(&mut self, depth: Depth) -> Result<Snapshot, Error> {
        let started = Instant::now();
        let snapshot = self.cluster.snapshot(depth).await?;
        tracing::debug!(
            elapsed = ?started.elapsed(),
            nodes = snapshot.nodes.len(),
            groups = snapshot.groups.len(),
            demands = snapshot.demands.len(),
            gaps = snapshot.gaps.len(),
            "took a snapshot"
        );
        Ok(Snapshot { session: self.session.clone(), ..snapshot })
    }

    /// Takes one snapshot of a series: it checks the session, and adds the idle times that earlier ones have shown.
    pub async fn observe(&mut self, depth: Depth) -> Result<Snapshot, Error> {
        self.cluster.take_records_scanned();
        let mut snapshot = self.snapshot(depth).await?;
        self.check_session().await?;
        self.pause = pause_after(&snapshot, self.cluster.take_records_scanned());
        if self.cluster.gcs().is_ok() && !self.cluster.has_head_clock() {
            self.idle_times.count_only_watched_time();
        }
        self.idle_times.observe(&mut snapshot);
        Ok(snapshot)
    }

    /// Does as [`Self::observe`], but returns `None` after one small call if nothing has changed lately.
    pub async fn observe_if_changed(&mut self, depth: Depth) -> Result<Option<Snapshot>, Error> {
        let state_hash = self.cluster.state_hash().await?;
        let pause = |read: FullRead| if read.is_settling { TABLES_LAG } else { self.pause.max(FULL_READ_EVERY) };
        let is_current = |read: FullRead| Some(read.state_hash) == state_hash && read.at.elapsed() < pause(read);
        if self.last_full_read.is_some_and(is_current) {
            return Ok(None);
        }
        let snapshot = self.observe(depth).await?;
        let (at, last) = (Instant::now(), self.last_full_read);
        let has_changed = last.is_some_and(|last| Some(last.state_hash) != state_hash);
        let changed_at = if has_changed { Some(at) } else { last.and_then(|last| last.changed_at) };
        // An actor that has its resources waits for a worker, and nothing in the hash shows when it gets one.
        let may_be_starting = !snapshot.demands.is_empty() && changed_at.is_some_and(|it| at - it < FULL_READ_EVERY);
        let is_settling = has_changed || may_be_starting;
        self.last_full_read = state_hash.map(|state_hash| FullRead { at, state_hash, is_settling, changed_at });
        Ok(Some(snapshot))
    }

    /// Returns how long the last observation is worth keeping while nothing changes, for what it cost the GCS.
    pub fn pause(&self) -> Duration {
        self.pause
    }

    /// Makes the next [`Self::observe_if_changed`] read the tables, whether or not anything has changed.
    pub fn expect_change(&mut self) {
        self.last_full_read = None;
    }

    /// Reads the nodes, the waiting work and the autoscalers' records, and checks the session.
    pub async fn observe_for_scaling(&mut self) -> Result<(Snapshot, AutoscalerRecords), Error> {
        let (snapshot, records) = self.cluster.snapshot_with_records().await?;
        self.check_session().await?;
        Ok((Snapshot { session: self.session.clone(), ..snapshot }, records))
    }

    /// Counts every idle time from the next snapshot on, because nobody could use a group during an outage.
    pub fn restart_idle_times(&mut self) {
        self.idle_times = Watch::after_outage();
    }

    /// Fails if another cluster answers now. Behind a proxy, one connection can outlast its cluster.
    async fn check_session(&self) -> Result<(), Error> {
        if self.cluster.session().await? == self.session { Ok(()) } else { Err(Error::Replaced) }
    }
}

/// A young wait's finding changes with its age, so it is read again by the time that its age has doubled.
fn pause_after(snapshot: &Snapshot, records_scanned: u64) -> Duration {
    let for_cost = PAUSE_PER_RECORD.saturating_mul(records_scanned.try_into().unwrap_or(u32::MAX)).min(MAX_PAUSE);
    let youngest = snapshot.demands.iter().filter_map(|demand| snapshot.age(demand.since())).min();
    youngest.map_or(for_cost, |age| for_cost.min(Duration::from_millis(age)))
}

#[cfg(test)]
mod tests {
    use rayfit_core::model::{Demand, Waiter};

    use super::*;

    #[test]
    fn large_tables_are_read_seldom_unless_a_wait_is_young() {
        let mut snapshot = Snapshot { taken_at: Some(1_000_000), ..Snapshot::default() };
        let pauses = [0, 30_000, u64::MAX].map(|records| pause_after(&snapshot, records).as_secs());
        assert_eq!(pauses, [0, 150, 240]);
        let waiters = vec![Waiter { since: Some(980_000), ..Waiter::default() }];
        snapshot.demands.push(Demand { waiters, ..Demand::default() });
        assert_eq!(pause_after(&snapshot, 30_000).as_secs(), 20);
    }
}
