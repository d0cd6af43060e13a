//! What is known about a cluster, whatever the source.
//!
//! A `Snapshot` and its parts are also a file format, so a change here must keep old files readable.

mod amount;
mod application;
mod autoscaler;
mod bounds;
mod demand;
mod edit;
mod engine;
mod failure;
mod framework;
mod gap;
mod group;
mod inventory;
mod job;
mod measurements;
mod need;
mod node;
mod node_type;
mod pod;
mod queue;
pub mod resource;
mod selector;
mod snapshot;
mod symptom;
mod work;
mod workload;

pub use amount::Amount;
pub use application::FailedApplication;
pub use autoscaler::{Autoscaler, LaunchFailure, Starting};
pub use bounds::Bounds;
pub use demand::{Bundle, Demand, Inside, Kind, Location, Rejection, Request, Strategy, Unseen, Waiter};
pub use edit::{Edit, Spot};
pub use engine::{ContextLength, EngineSettings, SettingNames, is_unmodelled};
pub use failure::{Failure, FailureReason, LastError, MemoryReport, MemoryUser};
pub use framework::{
    Framework, SERVE_CONTROLLER, TRAIN_CONTROLLER, TRAIN_WORKER, is_internal_actor, started_by, supervised_job,
};
pub use gap::{Gap, Table};
pub use group::{Group, GroupState, Occupant, Reservation};
pub use inventory::{Inventory, ResourceUsage, Unlisted};
pub use job::{Driver, Job, JobIndex, JobKind, JobStatus};
pub use measurements::{Measurements, NodeSample, Process};
pub use need::{Need, NeedSource, Part};
pub use node::{DeadNode, Node};
pub use node_type::{
    ACCELERATOR_LABEL, Accelerator, Certainty, ClusterSpec, GROUP_LABEL, HEAD_GROUP, NodeType, Visibility,
    is_never_detected,
};
pub use pod::{Pod, RayCluster, ResourceKind, Stall};
pub use queue::{QueueState, QueueWait, Queued, Reason};
pub use resource::Resources;
pub use selector::{Constraint, Labels, NODE_ID_LABEL, Selector};
pub use snapshot::{RayVersion, Snapshot, Source};
pub use symptom::{Sign, Symptom};
pub use work::{ActorQueue, Phase, Replica, Work};
pub use workload::Workload;

/// One of Ray's ids, in lower-case hex.
pub type Id = String;

/// Milliseconds: since the Unix epoch for a moment, or a plain duration.
pub type Millis = u64;
