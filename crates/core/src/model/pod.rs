//! Kubernetes pods that have not joined the cluster.

use strum::IntoStaticStr;

use super::{Location, Millis, Sign};

/// One of KubeRay's resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
pub enum ResourceKind {
    #[default]
    RayCluster,
    RayService,
    RayJob,
}

impl ResourceKind {
    /// Returns the `kind` that a manifest gives.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The RayCluster that a snapshot is of, as much as a command that edits it needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RayCluster {
    pub name: String,
    pub namespace: String,
    /// The name and `maxReplicas` of each worker group, in the spec's order.
    pub groups: Vec<(String, Option<u64>)>,
}

/// A pod in Kubernetes that is not yet a Ray node, or one that should exist and does not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    /// For one that does not exist, that of the resource which asks for it.
    pub name: String,
    /// For one that does not exist, the kind of that resource.
    pub asked_by: ResourceKind,
    pub namespace: Option<String>,
    pub node_type: String,
    pub since: Option<Millis>,
    pub stall: Stall,
    /// The container that is in the way.
    pub container: Option<String>,
    /// The words of the scheduler, the kubelet or the log.
    pub evidence: Option<String>,
    pub location: Option<Location>,
}

/// Why a pod has not become a Ray node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stall {
    /// Nothing is known to be wrong.
    #[default]
    Starting,
    NotCreated,
    /// Kueue or a quota keeps it from being created, for the reason that the sign gives.
    NotAdmitted(Sign),
    Unschedulable,
    /// Unschedulable, and a machine is being added for it or a queue holds it back.
    Queued,
    ImagePull,
    /// A volume, a Secret or the network cannot be set up.
    Setup,
    OutOfMemory,
    Crashed,
    /// The image lacks a command that its probes run.
    ProbeCannotRun,
    Dns,
    RayVersion,
    Token,
    HeadUnreachable,
    /// An init container runs, and its log is unseen or says nothing.
    InInit,
    /// Its Ray container runs.
    Silent,
}
