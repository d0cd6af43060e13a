//! A RayService or a RayJob, as the resource that makes a RayCluster.

use rayfit_core::model::ResourceKind;
use serde_json::{Value, json};

use super::{PRICES, RayCluster};
use crate::app::Service;

/// A RayService or a RayJob, as the Kubernetes API returns it.
#[derive(Clone)]
pub enum Owner {
    Service(Service),
    Job(Value),
}

impl Owner {
    /// Wraps the JSON of a resource of this kind. A RayCluster has no cluster of its own, and comes back as the error.
    pub fn new(kind: ResourceKind, object: Value) -> Result<Self, RayCluster> {
        match kind {
            ResourceKind::RayCluster => Err(RayCluster(object)),
            ResourceKind::RayService => Ok(Self::Service(Service(object))),
            ResourceKind::RayJob => Ok(Self::Job(object)),
        }
    }

    fn object(&self) -> &Value {
        let (Self::Service(Service(object)) | Self::Job(object)) = self;
        object
    }

    fn status(&self, field: &str) -> Option<&str> {
        self.object()["status"][field].as_str().filter(|text| !text.is_empty())
    }

    pub fn kind(&self) -> ResourceKind {
        if matches!(self, Self::Job(_)) { ResourceKind::RayJob } else { ResourceKind::RayService }
    }

    /// Returns `metadata.name`.
    pub fn name(&self) -> &str {
        self.object()["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// Returns `metadata.namespace`.
    pub fn namespace(&self) -> &str {
        self.object()["metadata"]["namespace"].as_str().unwrap_or_default()
    }

    /// Returns the text of the price list in its annotation.
    pub fn prices(&self) -> Option<&str> {
        self.object()["metadata"]["annotations"][PRICES].as_str()
    }

    /// Returns the name of its cluster, which may not exist. During a RayService's upgrade that is the pending one.
    pub fn cluster_name(&self) -> Option<&str> {
        match self {
            Self::Service(service) => service.cluster_name(),
            Self::Job(_) => self.status("rayClusterName"),
        }
    }

    /// Does the same, but stays with a RayService's active cluster until the operator switches.
    pub fn active_cluster_name(&self) -> Option<&str> {
        match self {
            Self::Service(service) => service.active_cluster_name().or(service.cluster_name()),
            Self::Job(_) => self.cluster_name(),
        }
    }

    /// Returns true for a RayJob that runs on a cluster which is not its own.
    pub fn shares_cluster(&self) -> bool {
        self.object()["spec"]["clusterSelector"].as_object().is_some_and(|selector| !selector.is_empty())
    }

    /// Returns a RayJob's submission id.
    pub fn submission_id(&self) -> Option<&str> {
        self.status("jobId")
    }

    /// Returns true for a RayJob whose cluster is up, and whose submitter has yet to reach it.
    pub fn awaits_submitter(&self) -> bool {
        self.status("jobDeploymentStatus") == Some("Running") && self.status("jobStatus").is_none()
    }

    /// Returns `Complete` or `Failed` for a RayJob that has ended.
    pub fn ending(&self) -> Option<&str> {
        self.status("jobDeploymentStatus").filter(|status| ["Complete", "Failed"].contains(status))
    }

    /// Returns the operator's message if it will make no cluster.
    pub fn refusal(&self) -> Option<&str> {
        match self {
            Self::Service(service) => service.standstill(),
            Self::Job(_) => self.status("message").filter(|_| self.status("reason") == Some("ValidationFailed")),
        }
    }

    /// Returns whatever the operator says is wrong.
    pub fn complaint(&self) -> Option<&str> {
        match self {
            Self::Service(service) => service.complaint(),
            Self::Job(_) => self.status("message"),
        }
    }

    /// Returns the cluster that it asks for, under its own name and uid, to stand in for one that does not exist.
    pub fn wanted_cluster(&self) -> RayCluster {
        let (metadata, own) = (&self.object()["metadata"], &self.object()["spec"]);
        let template = &own[if matches!(self, Self::Job(_)) { "rayClusterSpec" } else { "rayClusterConfig" }];
        let mut spec = template.as_object().cloned().unwrap_or_default();
        if own["suspend"] == true {
            spec.insert("suspend".to_owned(), true.into());
        }
        RayCluster(json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec}))
    }
}
