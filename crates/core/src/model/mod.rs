//! What is known about a cluster, whatever the source.
//!
//! These types are also the snapshot file format, so a change here must keep old files readable.

mod amount;
mod autoscaler;
mod bounds;
mod demand;
mod gap;
mod group;
mod inventory;
mod node;
pub mod resource;
mod selector;
mod snapshot;
mod symptom;
mod work;

pub use amount::Amount;
pub use autoscaler::{Autoscaler, LaunchFailure, NodeType, Starting};
pub use bounds::Bounds;
pub use demand::{Bundle, Demand, Inside, Kind, Location, Rejection, Request, Strategy, Unseen, Waiter};
pub use gap::{Gap, Table};
pub use group::{Group, GroupState, Reservation};
pub use inventory::{Inventory, Stock, Unlisted};
pub use node::{DeadNode, Node};
pub use resource::Resources;
pub use selector::{Constraint, Labels, NODE_ID_LABEL, Selector};
pub use snapshot::{RayVersion, Snapshot, Source};
pub use symptom::{Sign, Symptom};
pub use work::{Job, Phase, Work};

/// One of Ray's ids, in lower-case hex.
pub type Id = String;

/// Milliseconds: since the Unix epoch for a moment, or a plain duration.
pub type Millis = u64;
