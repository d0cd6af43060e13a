//! Reads one cluster, through its GCS or through its dashboard.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rayfit_core::model::{Gap, Job, Measurements, SERVE_CONTROLLER, Snapshot, Table};
use rayfit_core::scale::Fleet;
use rayfit_formats::app::{self, Instance};
use rayfit_formats::state::{self, tables};

use crate::access::Access;
use crate::address::{self, Address};
use crate::dashboard::{Dashboard, JobsApi};
use crate::error::Error;
use crate::first_seen::{self, FirstSeen};
use crate::gcs::{AutoscalerRecords, Gcs};
use crate::kube::Head;
use crate::options::{Deadlines, Depth};
use crate::serve::Serve;

/// A pod's address is usually out of reach from outside Kubernetes, and then it stays silent.
const POD_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// A client of one Ray cluster.
///
/// Once its connection to the GCS is lost, every call fails. Connect anew, and trust nothing that was read before.
pub struct Cluster {
    route: Route,
    access: Access,
    /// The dashboard beside a GCS, once it has been found.
    beside: Option<Dashboard>,
    /// `None` before the first snapshot.
    first_seen: Option<FirstSeen>,
}

enum Route {
    Gcs(Gcs),
    Dashboard(Box<Dashboard>),
}

impl Cluster {
    /// Connects to the GCS or the dashboard, and checks that it is Ray. The token comes from the Secret of `head`, if
    /// one is given.
    pub async fn connect(address: &Address, head: Option<&Head>, deadlines: Deadlines) -> Result<Self, Error> {
        Self::open(address, Access { head: head.cloned(), ..Access::direct(deadlines) }).await
    }

    /// Connects to the GCS in a head pod: straight from another pod, and otherwise through the API server.
    pub async fn connect_to_pod(head: &Head, deadlines: Deadlines) -> Result<Self, Error> {
        let own_address = Address::Gcs(head.address().to_owned());
        let Some((tunnel, port)) = head.tunnel() else {
            return Self::connect(&own_address, Some(head), deadlines).await;
        };
        let access = Access { deadlines, tunnel: Some(tunnel), head: Some(head.clone()) };
        match Gcs::connect(&format!("127.0.0.1:{port}"), &access).await {
            // A machine in the pods' network needs no tunnel. Elsewhere another host may have that address, so it is
            // not sent the Secret's token.
            Err(refusal @ Error::NoTunnel { .. }) if head.is_named => {
                let direct = Self::open(&own_address, Access::direct(deadlines));
                let connected = tokio::time::timeout(POD_CONNECT_TIMEOUT, direct).await.ok();
                connected.and_then(Result::ok).ok_or(refusal)
            }
            gcs => Ok(Self { route: Route::Gcs(gcs?), access, beside: None, first_seen: None }),
        }
    }

    async fn open(address: &Address, access: Access) -> Result<Self, Error> {
        let route = match address {
            Address::Dashboard(url) => Route::Dashboard(Box::new(Dashboard::connect(url, &access).await?)),
            Address::Gcs(host_port) => match Gcs::connect(host_port, &access).await {
                // People leave the scheme off a dashboard's address.
                Err(error @ Error::NotRay { .. }) => {
                    match Dashboard::connect(&address::plain_url(host_port)?, &access).await {
                        Err(Error::NotRay { .. } | Error::Unreachable { .. } | Error::Silent { .. }) => {
                            return Err(error);
                        }
                        dashboard => Route::Dashboard(Box::new(dashboard?)),
                    }
                }
                gcs => Route::Gcs(gcs?),
            },
        };
        Ok(Self { route, access, beside: None, first_seen: None })
    }

    /// Reads the cluster's state. The first snapshot takes two seconds longer if it meets work of unknown age, to see whether that is new.
    pub async fn snapshot(&mut self, depth: Depth) -> Result<Snapshot, Error> {
        if let Some(server) = self.queue_server() {
            return server.servers_snapshot(depth).await;
        }
        let is_first = self.first_seen.is_none();
        let first_seen = self.first_seen.get_or_insert_default();
        let mut tables = self.route.tables(depth).await?;
        // A job that has only just started has no task records either, and a new GCS no reports.
        let may_close = |gap: &Gap| matches!(gap, Gap::UnrecordedTasks { .. }) || gap.hides_use_of_nodes();
        if (first_seen.date(&mut tables) || tables.snapshot.gaps.iter().any(may_close)) && is_first {
            tokio::time::sleep(Duration::from_millis(first_seen::ROW_LAG)).await;
            tables = self.route.tables(depth).await?;
            first_seen.date(&mut tables);
        }
        Ok(state::snapshot(tables))
    }

    /// Reads Serve's applications, and adds their failures and model files to the snapshot, or else a gap.
    ///
    /// Returns `None` if the snapshot shows no Serve controller. It waits no longer than for first contact, or `limit`.
    pub async fn read_applications(
        &mut self,
        snapshot: &mut Snapshot,
        limit: Duration,
    ) -> Result<Option<Instance>, Error> {
        if self.queue_server().is_some() || snapshot.work.iter().all(|work| work.name != SERVE_CONTROLLER) {
            return Ok(None);
        }
        let deadline = self.access.deadlines.connect.min(limit);
        let instance = within(deadline, async { self.dashboard().await?.serve_instance(true).await }).await;
        match &instance {
            Ok(instance) => {
                let applications = instance.applications(None);
                let failed = applications.iter().filter_map(|(name, application)| application.failure(name));
                snapshot.failed_applications = failed.collect();
                snapshot.model_files = app::model_paths(&applications);
            }
            Err(error) => {
                self.beside = None;
                snapshot.gaps.push(Gap::Unreadable { table: Table::Applications, reason: error.to_string() });
            }
        }
        instance.map(Some)
    }

    /// Reads what one round of an autoscaler needs.
    pub async fn snapshot_with_records(&mut self) -> Result<(Snapshot, AutoscalerRecords), Error> {
        let Route::Gcs(gcs) = &mut self.route else { return Err(Error::NeedsGcs) };
        let present = gcs.present().await?;
        let records = present.records();
        let mut tables = gcs.tables_around(present, Depth::Nodes).await?;
        self.first_seen.get_or_insert_default().date(&mut tables);
        Ok((state::snapshot(tables), records))
    }

    /// Reads a cheap hash of free amounts and demands, so that a loop can skip a snapshot when nothing has moved.
    /// Returns `None` through the dashboard, which has no cheap way to tell.
    pub async fn state_hash(&self) -> Result<Option<u64>, Error> {
        match &self.route {
            Route::Gcs(gcs) => gcs.state_hash().await.map(Some),
            Route::Dashboard(_) => Ok(None),
        }
    }

    /// Returns how many task records the GCS has gone through since the last call. It is 0 through the dashboard.
    pub fn take_records_scanned(&self) -> u64 {
        self.gcs().map_or(0, |gcs| gcs.records_scanned.swap(0, Ordering::Relaxed))
    }

    /// Whether the last snapshot was dated by the clock that dates Ray's tables.
    pub fn has_head_clock(&self) -> bool {
        self.gcs().is_ok_and(|gcs| gcs.has_told_time)
    }

    /// Asks which cluster answers now: the GCS gives its cluster id, and the dashboard its session name if it has one.
    pub async fn session(&self) -> Result<Option<String>, Error> {
        match &self.route {
            Route::Gcs(gcs) => gcs.cluster_id().await.map(Some),
            Route::Dashboard(dashboard) => dashboard.session_name().await,
        }
    }

    /// Returns true if this cluster, of which the snapshot was taken, does not run on the fleet's machines.
    pub async fn is_foreign_to(&self, fleet: &Fleet, snapshot: &Snapshot) -> Result<bool, Error> {
        if !fleet.may_be_foreign_to(snapshot) {
            return Ok(false);
        }
        let instance = self.head_instance(snapshot).await?;
        Ok(!fleet.head.iter().any(|head| Some(&head.id) == instance.as_ref()))
    }

    /// Returns the pod or machine on which the snapshot's head runs. The dashboard's tables leave that out.
    pub async fn head_instance(&self, snapshot: &Snapshot) -> Result<Option<String>, Error> {
        let Some(head) = snapshot.nodes.iter().find(|node| node.is_head) else { return Ok(None) };
        match (&self.route, &head.id) {
            (Route::Dashboard(dashboard), Some(id)) if !dashboard.is_queue => dashboard.instance_of(id).await,
            _ => Ok(head.instance.clone()),
        }
    }

    /// Returns the GCS, or fails if only the dashboard is reached.
    pub fn gcs(&self) -> Result<&Gcs, Error> {
        match &self.route {
            Route::Gcs(gcs) => Ok(gcs),
            Route::Dashboard(dashboard) if dashboard.is_queue => Err(Error::OnlyQueue),
            Route::Dashboard(_) => Err(Error::NeedsGcs),
        }
    }

    /// Reads the measured use of each of the snapshot's nodes from the dashboard, within `limit` in all.
    pub async fn measure(&mut self, snapshot: &Snapshot, limit: Duration) -> Result<Measurements, Error> {
        let deadline = self.access.deadlines.connect;
        let measure = async { within(deadline, self.dashboard()).await?.measure(snapshot, deadline).await };
        let measured = within(limit, measure).await;
        self.beside.take_if(|_| measured.is_err());
        measured
    }

    /// Reads one submission. Its drivers may be left out.
    pub async fn submission(&self, id: &str) -> Result<Option<Job>, Error> {
        match &self.route {
            Route::Gcs(gcs) => gcs.submission(id).await,
            Route::Dashboard(dashboard) => dashboard.submission(id).await,
        }
    }

    /// Stops a submission that is running, as `ray job stop` does.
    pub async fn stop_job(&mut self, id: &str) -> Result<(), Error> {
        match self.queue_server() {
            Some(server) => server.stop_job(id).await,
            None => self.dashboard().await?.stop_job(id).await,
        }
    }

    /// Finds Serve's API, and the places where its history is kept.
    pub async fn serve(&mut self, snapshot: &Snapshot) -> Result<Serve<'_>, Error> {
        self.dashboard().await?;
        Ok(match &self.route {
            Route::Gcs(gcs) => Serve::new(self.beside.as_ref().ok_or(Error::NoDashboard)?, Some(gcs), snapshot),
            Route::Dashboard(dashboard) => Serve::new(dashboard, None, snapshot),
        })
    }

    /// Finds the Jobs API of the GCS's cluster.
    pub async fn jobs_api(&self) -> Result<JobsApi, Error> {
        Ok(JobsApi(Arc::new(find_dashboard(self.gcs()?, &self.access).await?)))
    }

    fn queue_server(&self) -> Option<&Dashboard> {
        match &self.route {
            Route::Dashboard(dashboard) if dashboard.is_queue => Some(dashboard),
            _ => None,
        }
    }

    async fn dashboard(&mut self) -> Result<&Dashboard, Error> {
        let gcs = match &self.route {
            Route::Dashboard(dashboard) if dashboard.is_queue => return Err(Error::OnlyQueue),
            Route::Dashboard(dashboard) => return Ok(dashboard),
            Route::Gcs(gcs) => gcs,
        };
        let dashboard = match self.beside.take() {
            Some(dashboard) => dashboard,
            None => find_dashboard(gcs, &self.access).await?,
        };
        Ok(self.beside.insert(dashboard))
    }
}

/// Bounds a call to the dashboard, because the rest of a view should not wait long for a dashboard that stalls.
async fn within<T>(deadline: Duration, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let silent = Error::Silent { address: "the dashboard".to_owned(), deadline };
    tokio::time::timeout(deadline, call).await.unwrap_or(Err(silent))
}

/// Finds the dashboard of this GCS's cluster. Where ports are forwarded, another cluster's can answer at the same host.
async fn find_dashboard(gcs: &Gcs, access: &Access) -> Result<Dashboard, Error> {
    let mut first_error = None;
    for address in gcs.dashboard_addresses(access).await? {
        let checked = async {
            let head = gcs.head().await?.ok_or(Error::NoDashboard)?;
            let dashboard = Dashboard::connect(&address::plain_url(&address)?, access).await?;
            match dashboard.lists_node(&head).await? {
                true => Ok(dashboard),
                false => Err(Error::ForeignDashboard { address: address.clone() }),
            }
        };
        match checked.await {
            Ok(dashboard) => return Ok(dashboard),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or(Error::NoDashboard))
}

impl Route {
    async fn tables(&mut self, depth: Depth) -> Result<tables::Tables, Error> {
        match self {
            Self::Gcs(gcs) => gcs.tables(depth).await,
            Self::Dashboard(dashboard) => dashboard.tables(depth).await,
        }
    }
}
