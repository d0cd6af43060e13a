//! One RayCluster and its pods. Scaling needs no more than the Role that KubeRay grants its own autoscaler.

use std::slice;

use http::{Method, Request, header};
use rayfit_core::model::ResourceKind;
use rayfit_core::scale::Fleet;
use rayfit_formats::kube::{self as objects, Owner, Pod, Seen};
use rayfit_formats::redact::quote;
use serde_json::Value;

use super::evidence::gap;
use super::lists::{RAY, plural};
use super::{Head, Kubernetes, Scope};
use crate::Error;

/// A client for one RayCluster, which may be named by the RayService or RayJob that has it.
#[derive(Clone)]
pub struct RayCluster {
    api: Kubernetes,
    kind: ResourceKind,
    name: String,
    /// During a RayService's upgrade, stay with the cluster that serves. Otherwise the pending one is meant.
    pub follows_active: bool,
    /// The user has named it, so it may be sent this machine's token.
    pub is_named: bool,
}

impl Kubernetes {
    async fn resource(
        &self,
        what: &str,
        (kind, name): (ResourceKind, &str),
        patch: Option<&Value>,
    ) -> Result<Value, Error> {
        let url = format!("{RAY}/namespaces/{}/{}/{name}", self.namespace, plural(kind));
        let request = match patch {
            Some(steps) => Request::builder()
                .method(Method::PATCH)
                .uri(format!("{url}?fieldManager=rayfit"))
                .header(header::CONTENT_TYPE, "application/json-patch+json")
                .body(steps.to_string().into_bytes()),
            None => Request::get(url).body(Vec::new()),
        };
        let request = request.map_err(|error| Error::Kubeconfig(error.to_string()))?;
        self.call(what, (kind.name(), name), self.client.request(request)).await
    }

    async fn get(&self, kind: ResourceKind, name: &str) -> Result<Value, Error> {
        self.resource(&format!("reading the {}", kind.name()), (kind, name), None).await
    }
}

impl RayCluster {
    /// Names a resource in the API's namespace.
    pub fn new(api: Kubernetes, kind: ResourceKind, name: &str) -> Self {
        Self { api, kind, name: name.to_owned(), follows_active: false, is_named: false }
    }

    /// Reads the named RayService or RayJob, and the cluster if that exists.
    async fn find(&self) -> Result<Found, Error> {
        let object = self.api.get(self.kind, &self.name).await?;
        let owner = match Owner::new(self.kind, object) {
            Ok(owner) => owner,
            Err(cluster) => return Ok(Found::Cluster(cluster, None)),
        };
        let name = if self.follows_active { owner.active_cluster_name() } else { owner.cluster_name() };
        let Some(name) = name else { return Ok(Found::OnlyOwner(owner)) };
        match self.api.get(ResourceKind::RayCluster, name).await {
            Err(Error::NoResource { .. }) => Ok(Found::OnlyOwner(owner)),
            cluster => Ok(Found::Cluster(objects::RayCluster(cluster?), Some(owner))),
        }
    }

    /// Reads the RayCluster.
    pub async fn get(&self) -> Result<objects::RayCluster, Error> {
        match self.find().await? {
            Found::Cluster(cluster, _) => Ok(cluster),
            Found::OnlyOwner(owner) => Err(no_cluster(&owner)),
        }
    }

    /// Reads the RayService that has made a cluster.
    pub async fn service_of(&self, cluster: &objects::RayCluster) -> Result<Option<Owner>, Error> {
        let Some(name) = cluster.service() else { return Ok(None) };
        Ok(Owner::new(ResourceKind::RayService, self.api.get(ResourceKind::RayService, name).await?).ok())
    }

    /// Applies a JSON patch to the cluster.
    pub async fn patch(&self, cluster: &objects::RayCluster, steps: &Value) -> Result<(), Error> {
        let named = (ResourceKind::RayCluster, cluster.name());
        self.api.resource("scaling the RayCluster", named, Some(steps)).await.map(drop)
    }

    /// Lists the pods that are the cluster's Ray nodes.
    pub async fn pods(&self, cluster: &objects::RayCluster) -> Result<Vec<Pod>, Error> {
        let pods = self.api.pods(Scope::Namespace, &format!("ray.io/cluster={}", cluster.name())).await?;
        Ok(pods.into_iter().filter(Pod::is_node).collect())
    }

    /// Reads the cluster's name and pods. Returns `None` if there is no cluster, or a RayService is upgraded and has two.
    pub async fn only_fleet(&self) -> Result<Option<(String, Fleet)>, Error> {
        let Found::Cluster(cluster, owner) = self.find().await? else { return Ok(None) };
        if owner.is_some_and(|owner| owner.cluster_name() != owner.active_cluster_name()) {
            return Ok(None);
        }
        let fleet = self.pods(&cluster).await.map_or_else(|_| cluster.fleet_by_status(), |pods| cluster.fleet(&pods));
        Ok(Some((cluster.name().to_owned(), fleet)))
    }

    /// Finds the head among those pods.
    pub fn head_among(&self, cluster: &objects::RayCluster, pods: &[Pod]) -> Result<Head, Error> {
        let mut head = Head::new(&self.api, cluster, pods)?;
        head.is_named = self.is_named;
        Ok(head)
    }

    /// Reads the cluster, and finds its head pod.
    pub async fn head(&self) -> Result<Head, Error> {
        let cluster = self.get().await?;
        let selector = format!("ray.io/cluster={},ray.io/node-type=head", cluster.name());
        self.head_among(&cluster, &self.api.pods(Scope::Namespace, &selector).await?)
    }

    /// Reads the resource, its pods, and what explains their trouble. Only the resource itself must be readable.
    ///
    /// It fails for a RayService or RayJob that has no cluster, unless something says why.
    pub async fn inspect(&self) -> Result<Seen, Error> {
        let mut seen = match self.find().await? {
            Found::OnlyOwner(owner) if owner.ending().is_some() => return Err(no_cluster(&owner)),
            Found::OnlyOwner(owner) => Seen::without_cluster(owner),
            Found::Cluster(cluster, owner) => {
                let pods = self.pods(&cluster).await;
                let unread = pods.as_ref().err().map(|error| gap("pods", error));
                let mut seen = Seen::new(cluster, owner, pods.ok());
                seen.gaps.extend(unread);
                seen
            }
        };
        self.api.add_evidence(Scope::Namespace, slice::from_mut(&mut seen)).await;
        match &seen.owner {
            Some(owner) if !seen.exists && seen.why_unmade().is_none() => Err(no_cluster(owner)),
            _ => Ok(seen),
        }
    }
}

enum Found {
    Cluster(objects::RayCluster, Option<Owner>),
    OnlyOwner(Owner),
}

fn no_cluster(owner: &Owner) -> Error {
    let (name, message) = (owner.name().to_owned(), owner.complaint().map(quote));
    if let Some(ending) = owner.ending() {
        return Error::JobEnded { name, ending: ending.to_owned(), message };
    }
    let guess = match owner.wanted_cluster() {
        cluster if cluster.awaits_kueue() => "Kueue has not admitted it",
        cluster if cluster.is_switched_off() => "it is suspended",
        _ => "is KubeRay's operator running?",
    };
    Error::NoClusterYet { kind: owner.kind().name(), name, reason: message.unwrap_or(guess.to_owned()) }
}
