//! Where applications are read and written: Serve itself, or a RayService.

use rayfit_cluster::kube::RayService;
use rayfit_cluster::serve::Serve;
use rayfit_cluster::{Depth, Error as ClusterError};
use rayfit_core::model::{ResourceKind, Snapshot};
use rayfit_formats::app::{Application, EnvValues, History};
use rayfit_formats::kube::RayCluster;

use super::error::Error;
use super::state::State;
use crate::connection::{Connection, Endpoint};
use crate::kubernetes::{self, Inspector};

/// Where the applications are. Changes go to the RayService if there is one, and Ray then only says what is in effect.
#[derive(Clone)]
pub struct Location {
    pub endpoint: Endpoint,
    pub env_values: EnvValues,
}

/// The connections to a [`Location`].
pub struct Target {
    location: Location,
    pub(super) ray: Option<Connection>,
    ray_failure: Option<ClusterError>,
    pub(super) service: Option<RayService>,
}

impl Target {
    /// Connects to Kubernetes, to Ray, or to both.
    pub async fn connect(mut location: Location) -> Result<Self, Error> {
        let (mut service, mut inspector) = (None, None);
        if let Some(resource) = &mut location.endpoint.resource {
            // A login command can take seconds, or ask a question, so it runs once.
            let api = kubernetes::connect(&resource.login, None).await?;
            // The operator would undo a change that went straight to a RayService's cluster.
            if resource.kind == ResourceKind::RayCluster
                && let Some(owner) = resource.cluster_in(api.clone()).get().await?.service()
            {
                (resource.kind, resource.name) = (ResourceKind::RayService, owner.to_owned());
            }
            service = (resource.kind == ResourceKind::RayService).then(|| RayService::new(api.clone(), &resource.name));
            inspector = Some(Inspector::logged_in(resource.clone(), api));
        }
        let ray = Connection::open_with(&location.endpoint, inspector.as_mut()).await;
        let mut target = Self { location, ray: None, ray_failure: None, service };
        match ray {
            Err(error) if target.is_ray_optional() => target.ray_failure = Some(error),
            ray => target.ray = Some(ray?),
        }
        Ok(target)
    }

    /// A RayService can be read and edited while its cluster is down, unless the user has given that cluster's address.
    fn is_ray_optional(&self) -> bool {
        self.service.is_some() && self.location.endpoint.address.is_none()
    }

    /// Connects again, and fails if another head answers. Call it after a prompt, during which a connection can lapse.
    pub async fn reconnect(&mut self, planned_from: &State) -> Result<(), Error> {
        *self = Self::connect(self.location.clone()).await?;
        let (Some(ray), Some(before)) = (&mut self.ray, &planned_from.snapshot) else { return Ok(()) };
        // The dashboard of an old Ray names no session, so the head's id is compared.
        let head = |snapshot: &Snapshot| snapshot.nodes.iter().find(|node| node.is_head).map(|node| node.id.clone());
        if head(&ray.snapshot(Depth::Nodes).await?) == head(before) { Ok(()) } else { Err(Error::HeadReplaced) }
    }

    /// Reads the applications, their history and their cluster.
    pub async fn read(&mut self) -> Result<State, Error> {
        let without_ray = State { env_values: self.location.env_values, ..State::default() };
        let mut state = match self.read_ray().await {
            Err(Error::Cluster(error)) if self.is_ray_optional() => {
                (self.ray, self.ray_failure) = (None, Some(error));
                without_ray
            }
            state => state?,
        };
        state.ray_failure.clone_from(&self.ray_failure);
        if let Some(resource) = &self.service {
            let running = std::mem::take(&mut state.applications);
            state.applications = state.service.insert(resource.get().await?).applications()?;
            for (name, application) in &mut state.applications {
                let Some(live) = running.get(name) else { continue };
                *application = Application { config: application.config.take(), ..live.clone() };
            }
            match resource.history().await {
                Err(refusal @ ClusterError::Rejected { .. }) => state.history_refusal = Some(refusal),
                stored => state.history = History::read(stored?.bytes())?,
            }
            state.ray_cluster = ray_cluster(resource, &state).await;
        }
        Ok(state)
    }

    async fn read_ray(&mut self) -> Result<State, Error> {
        let mut state = State { env_values: self.location.env_values, ..State::default() };
        let Some(ray) = &mut self.ray else { return Ok(state) };
        let snapshot = state.snapshot.insert(ray.snapshot(Depth::Placement).await?);
        let serve = ray.cluster.serve(snapshot).await?;
        let instance = state.instance.insert(serve.instance().await?);
        state.applications = instance.applications(Some(snapshot));
        if self.service.is_none() {
            state.history = history_of(&serve).await?;
            state.history_file = serve.history_file().map(|path| path.display().to_string());
            state.head_pod = match instance.head_pod() {
                Some(pod) => Some(pod.to_owned()),
                // An old Serve does not say. The dashboard has no page for a node until that node has reported.
                None => ray.cluster.head_instance(snapshot).await.unwrap_or_default(),
            };
        }
        Ok(state)
    }
}

/// Reads the RayService's cluster, if it has one.
async fn ray_cluster(resource: &RayService, state: &State) -> Option<Result<RayCluster, String>> {
    match resource.cluster_named(state.service.as_ref()?.cluster_name()?).get().await {
        // The operator makes it anew, from the RayService.
        Err(ClusterError::NoResource { .. }) => None,
        cluster => Some(cluster.map_err(|error| error.to_string())),
    }
}

/// Reads the history, with this machine's file merged in, so that what was stopped through the dashboard is found.
pub(super) async fn history_of(serve: &Serve<'_>) -> Result<History, Error> {
    let [own, local] = serve.histories().await?.map(|bytes| History::read(&bytes));
    let mut history = own?;
    // A write would replace this machine's file too, so one that cannot be read is an error.
    history.catch_up_with(local.map_err(Error::HistoryFile)?);
    Ok(history)
}
