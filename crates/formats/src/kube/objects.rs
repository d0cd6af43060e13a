//! The fields of pods that rayfit uses. The values of variables are never decoded, since they hold secrets.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use rayfit_core::model::Millis;
use serde::{Deserialize, Deserializer};

/// The label in which Kubernetes names the Job of a pod.
pub const JOB_LABEL: &str = "batch.kubernetes.io/job-name";

/// One page of a Kubernetes list.
#[derive(Deserialize)]
#[serde(bound = "Item: Deserialize<'de>")]
pub struct List<Item> {
    #[serde(deserialize_with = "or_empty")]
    pub items: Vec<Item>,
    #[serde(default)]
    metadata: Paging,
}

#[derive(Default, Deserialize)]
struct Paging {
    r#continue: Option<String>,
}

impl<Item> List<Item> {
    /// Returns the token for the next page, or `None` on the last. A short or empty page need not be the last.
    pub fn next(&self) -> Option<String> {
        self.metadata.r#continue.clone().filter(|token| !token.is_empty())
    }
}

fn or_empty<'de, D: Deserializer<'de>, Item: Deserialize<'de>>(from: D) -> Result<Vec<Item>, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// A Kubernetes pod.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub(super) spec: Spec,
    pub(super) status: Status,
}

/// A pod's `metadata`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
    pub(super) uid: Option<String>,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) creation_timestamp: Option<String>,
    pub(super) deletion_timestamp: Option<String>,
}

/// A pod's `spec`, of which only the containers are read.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Spec {
    pub containers: Vec<Named>,
}

/// A container in a pod's `spec`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Named {
    pub name: String,
    pub env: Vec<Variable>,
}

/// One of a container's `env`, without its value.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Variable {
    name: String,
    value_from: Option<ValueSource>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ValueSource {
    secret_key_ref: Option<SecretKey>,
}

/// One key of a Secret in the pod's namespace.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}

/// A pod's `status`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub phase: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "podIP")]
    pub address: Option<String>,
    pub start_time: Option<String>,
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<Container>,
    pub container_statuses: Vec<Container>,
}

/// One of a pod's `status.conditions`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "lastTransitionTime")]
    pub changed_at: Option<String>,
}

/// A container's status.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    pub name: String,
    pub ready: bool,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

/// A container's state. At most one of the fields is set.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct ContainerState {
    pub waiting: Option<Detail>,
    pub running: Option<Detail>,
    pub terminated: Option<Detail>,
}

/// The details of a waiting, running or terminated container.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Detail {
    pub reason: String,
    pub message: String,
    pub exit_code: i64,
    pub started_at: Option<String>,
}

/// Parses an RFC 3339 time to milliseconds since the epoch.
pub(super) fn time(text: &str) -> Option<Millis> {
    Some(humantime::parse_rfc3339_weak(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as Millis)
}

impl Pod {
    /// Returns a label's value, or an empty string if the pod lacks it.
    pub(super) fn label(&self, key: &str) -> &str {
        self.metadata.labels.get(key).map_or("", String::as_str)
    }

    /// Returns the name of the pod's KubeRay group.
    pub fn group(&self) -> &str {
        self.label("ray.io/group")
    }

    /// Returns the name of the pod's RayCluster.
    pub fn cluster(&self) -> &str {
        self.label("ray.io/cluster")
    }

    /// Returns the name of the pod's Kubernetes Job. That of a RayJob's submitter is named after the RayJob.
    pub fn job(&self) -> &str {
        self.label(JOB_LABEL)
    }

    /// Returns where the Ray container gets its token.
    pub fn token_secret(&self) -> Option<&SecretKey> {
        let variable = self.spec.containers.first()?.env.iter().rfind(|variable| variable.name == "RAY_AUTH_TOKEN")?;
        variable.value_from.as_ref()?.secret_key_ref.as_ref()
    }

    /// Returns true if KubeRay has labelled the pod as the head.
    pub fn is_head(&self) -> bool {
        self.label("ray.io/node-type") == "head"
    }

    /// Returns true for a head or a worker. A cluster has other pods too, such as the one that cleans up Redis.
    pub fn is_node(&self) -> bool {
        self.is_head() || self.label("ray.io/node-type") == "worker"
    }

    /// Returns true if the pod is terminating.
    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Returns the pod's IP address, once it has one.
    pub fn address(&self) -> Option<&str> {
        self.status.address.as_deref().filter(|address| !address.is_empty())
    }

    /// Returns true if the Ray container is ready.
    pub fn is_ready(&self) -> bool {
        self.ray_container().is_some_and(|container| container.ready)
    }

    /// Returns true for a RayService's worker, which is ready only while it runs a Serve proxy.
    pub(super) fn needs_proxy(&self) -> bool {
        !self.is_head() && self.metadata.labels.contains_key("ray.io/serve")
    }

    /// Returns true if the Ray container is running, ready or not.
    pub fn runs_ray(&self) -> bool {
        self.ray_container().is_some_and(|ray| ray.state.running.is_some())
    }

    /// Returns the Ray container's status. Ray runs in the spec's first container, but statuses are sorted by name.
    pub(super) fn ray_container(&self) -> Option<&Container> {
        let first = self.spec.containers.first();
        self.status.container_statuses.iter().find(|status| first.is_none_or(|first| first.name == status.name))
    }

    /// Returns the container that holds the pod up, and whether it is an init container. That is an unfinished init
    /// container, or else Ray's.
    pub(super) fn in_the_way(&self) -> Option<(&Container, bool)> {
        let is_done = |container: &&Container| {
            container.ready || container.state.terminated.as_ref().is_some_and(|end| end.exit_code == 0)
        };
        let has_had_turn = |container: &&Container| match &container.state.waiting {
            Some(waiting) => !["", "PodInitializing"].contains(&waiting.reason.as_str()),
            None => container.state.running.is_some() || container.state.terminated.is_some(),
        };
        let has_begun = self.ray_container().as_ref().is_some_and(has_had_turn);
        let unfinished = || self.status.init_container_statuses.iter().filter(|it| !has_begun && !is_done(it));
        // Init containers start in order, so an unfinished one before the latest to start is a sidecar.
        let init = unfinished().rfind(has_had_turn).or_else(|| unfinished().next());
        init.map(|container| (container, true)).or(self.ray_container().map(|container| (container, false)))
    }

    /// Returns the container whose log may say why the pod has not joined, and whether to read its previous run's log.
    pub fn obstacle(&self) -> Option<(&str, bool)> {
        let (container, _) = self.in_the_way()?;
        let is_between_runs = container.state.waiting.is_some();
        (!is_between_runs || container.last_state.terminated.is_some()).then_some((&container.name, is_between_runs))
    }
}
