//! What stays the same about a finding from one snapshot, or one edit of a file, to the next.

use super::cause::Cause;
use super::code::Code;
use crate::model::{Demand, Kind, Replica, Request, Snapshot};

/// Identifies a finding without an index, an age or one of Ray's ids.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub code: Code,
    pub subject: Subject,
}

/// What a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// Waiting work, by what it asks for. Its ids are left out, because Train asks again and again under new ones.
    Demand {
        kind: Kind,
        request: Request,
        is_inside_group: bool,
    },
    /// Workloads of a check, by name, on the cluster with this title.
    Workloads {
        cluster: String,
        names: Vec<String>,
    },
    /// A mistake in a file, by its description. Its line is left out, because an edit elsewhere moves it.
    Fault(String),
    NodeType(String),
    Application(String),
    Job(String),
    /// Tasks or actors that keep failing, by their name. A replica goes by its deployment.
    Work(String),
    /// The cluster as a whole, such as its autoscaler.
    Cluster,
}

impl Subject {
    /// Names a demand by what it asks for.
    pub fn of_demand(demand: &Demand) -> Self {
        Self::Demand { kind: demand.kind, request: demand.request.clone(), is_inside_group: demand.inside.is_some() }
    }

    /// Names what a cause is about when no work waits because of it.
    pub(super) fn of_cause(cause: &Cause, snapshot: &Snapshot) -> Self {
        let node_type = match cause {
            Cause::ApplicationFailed { application } => {
                return Self::Application(snapshot.failed_applications[*application].name.clone());
            }
            Cause::Failing { failure, .. } => {
                return Self::Work(Replica::family(&snapshot.failures[*failure].name).to_owned());
            }
            Cause::LaunchFailure { failure } => {
                snapshot.autoscaler.as_ref().map(|autoscaler| autoscaler.failures[*failure].node_type.clone())
            }
            // A pod that is made again has a new name, and the same group.
            Cause::PodUnschedulable { pods } | Cause::PodNotJoined { pods } | Cause::PodNotAdmitted { pods } => {
                pods.iter().map(|&pod| snapshot.pods[pod].node_type.clone()).min()
            }
            _ => None,
        };
        node_type.map_or(Self::Cluster, Self::NodeType)
    }
}
