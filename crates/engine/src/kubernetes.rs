//! Names a KubeRay resource, and finds its cluster again and again.

use std::time::Duration;

use rayfit_cluster::Error;
use rayfit_cluster::kube::{Head, Kubernetes, Login, RayCluster};
use rayfit_core::model::ResourceKind;
use rayfit_core::scale::Fleet;
use rayfit_formats::kube::Seen;

use crate::connection::CALL_TIMEOUT;

/// A RayCluster, a RayService or a RayJob.
#[derive(Clone, PartialEq, Eq)]
pub struct Resource {
    pub kind: ResourceKind,
    pub name: String,
    pub login: Login,
    /// During a RayService's upgrade, stay with the cluster that serves. Otherwise the pending one is meant.
    pub follows_active: bool,
    /// The user has named it, so it may be sent this machine's token.
    pub is_named: bool,
}

/// Connects to an API server. This runs the kubeconfig's login command, if it has one.
pub async fn connect(login: &Login, timeout: Option<Duration>) -> Result<Kubernetes, Error> {
    tracing::info!(namespace = login.namespace, context = login.context, "connecting to Kubernetes");
    Kubernetes::connect(login, timeout.unwrap_or(CALL_TIMEOUT)).await
}

impl Resource {
    /// Logs in, and returns a client for the resource's cluster.
    pub async fn cluster(&self, timeout: Option<Duration>) -> Result<RayCluster, Error> {
        Ok(self.cluster_in(connect(&self.login, timeout).await?))
    }

    /// Does the same for a caller that has logged in.
    pub(crate) fn cluster_in(&self, api: Kubernetes) -> RayCluster {
        let mut cluster = RayCluster::new(api, self.kind, &self.name);
        cluster.follows_active = self.follows_active;
        cluster.is_named = self.is_named;
        cluster
    }

    /// Returns the `kubectl` command that makes the cluster's GCS reachable from this machine.
    pub(crate) fn port_forward(&self, seen: &Seen) -> Option<String> {
        let (pod, ports) = (format!("pod/{}", seen.head()?.metadata.name), format!("6379:{}", seen.cluster.gcs_port()));
        let login: Vec<_> = self.login.flags().collect();
        let mut words = vec!["kubectl", "port-forward"];
        words.extend(login.iter().flat_map(|(flag, value)| [*flag, value]));
        words.extend(["-n", seen.cluster.namespace()?, &pod, &ports]);
        shlex::try_join(words).ok()
    }
}

/// Reads one resource again and again, and logs in again only after a failure.
pub(crate) struct Inspector {
    pub resource: Resource,
    timeout: Option<Duration>,
    client: Option<RayCluster>,
}

impl Inspector {
    pub fn new(resource: Resource, timeout: Option<Duration>) -> Self {
        Self { resource, timeout, client: None }
    }

    pub fn logged_in(resource: Resource, api: Kubernetes) -> Self {
        Self { client: Some(resource.cluster_in(api)), resource, timeout: None }
    }

    async fn read<T>(&mut self, read: impl AsyncFnOnce(&RayCluster) -> Result<T, Error>) -> Result<T, Error> {
        let client = match &self.client {
            Some(client) => client,
            None => self.client.insert(self.resource.cluster(self.timeout).await?),
        };
        let value = read(client).await;
        // That a cluster has no head yet says nothing against the login.
        if !matches!(value, Ok(_) | Err(Error::NoHeadPod | Error::NoClusterYet { .. })) {
            self.client = None;
        }
        value
    }

    /// Reads the cluster, its pods, and the events and logs of those in trouble. It also returns the head, if one runs.
    pub async fn inspect(&mut self) -> Result<(Seen, Option<Head>), Error> {
        self.read(async |client| {
            let seen = client.inspect().await?;
            let head = client.head_among(&seen.cluster, seen.pods.as_deref().unwrap_or_default()).ok();
            Ok((seen, head))
        })
        .await
    }

    /// Reads the name and the pods of the one cluster that an address should lead to, if those can be known.
    pub async fn only_fleet(&mut self) -> Option<(String, Fleet)> {
        self.read(async |client| client.only_fleet().await).await.ok().flatten()
    }

    /// Finds the cluster's head pod.
    pub async fn head(&mut self) -> Result<Head, Error> {
        self.read(async |client| client.head().await).await
    }

    /// Does the same for a cluster that is reached at a given address, where the pod only says where the token is.
    pub async fn head_if_any(&mut self) -> Result<Option<Head>, Error> {
        match self.head().await {
            Err(error) if error.is_bad_input() => Err(error),
            head => Ok(head.ok()),
        }
    }
}
