//! Placement groups.

use std::collections::BTreeMap;

use prost::bytes::Bytes;
use prost::{Enumeration, Message};

use super::GcsStatus;

#[derive(Message)]
pub struct GetAllPlacementGroupReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub placement_group_table_data: Vec<Bytes>,
}

#[derive(Message)]
pub struct PlacementGroupTableData {
    #[prost(bytes = "bytes", tag = "1")]
    pub placement_group_id: Bytes,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "3")]
    pub bundles: Vec<Bundle>,
    #[prost(enumeration = "PlacementStrategy", tag = "4")]
    pub strategy: i32,
    #[prost(enumeration = "PlacementGroupState", tag = "5")]
    pub state: i32,
    #[prost(bytes = "bytes", tag = "6")]
    pub creator_job_id: Bytes,
    #[prost(bytes = "bytes", tag = "7")]
    pub creator_actor_id: Bytes,
    #[prost(bool, tag = "8")]
    pub creator_job_dead: bool,
    #[prost(bool, tag = "9")]
    pub creator_actor_dead: bool,
    #[prost(bool, tag = "10")]
    pub is_detached: bool,
    #[prost(string, tag = "11")]
    pub ray_namespace: String,
    #[prost(message, optional, tag = "12")]
    pub stats: Option<PlacementGroupStats>,
    /// Since 2.56. Before `TOPOLOGY_STRATEGIES` it is the string `label_domain_key`.
    #[prost(bytes = "bytes", repeated, tag = "18")]
    pub topology_strategy: Vec<Bytes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum PlacementStrategy {
    Pack = 0,
    Spread = 1,
    StrictPack = 2,
    StrictSpread = 3,
}

/// Today's numbers. Read it through a `Dialect`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum PlacementGroupState {
    Pending = 0,
    Prepared = 1,
    Created = 2,
    Removed = 3,
    Rescheduling = 4,
}

#[derive(Message)]
pub struct TopologyStrategyEntry {
    #[prost(string, tag = "1")]
    pub key: String,
}

#[derive(Message)]
pub struct PlacementGroupStats {
    #[prost(int64, tag = "2")]
    pub creation_request_received_ns: i64,
    #[prost(int64, tag = "5")]
    pub end_to_end_creation_latency_us: i64,
}

#[derive(Message)]
pub struct Bundle {
    #[prost(btree_map = "string, double", tag = "2")]
    pub unit_resources: BTreeMap<String, f64>,
    #[prost(bytes = "bytes", tag = "3")]
    pub node_id: Bytes,
    /// Since 2.47.
    #[prost(btree_map = "string, string", tag = "4")]
    pub label_selector: BTreeMap<String, String>,
}

#[derive(Message)]
pub struct RemovePlacementGroupRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub placement_group_id: Bytes,
}

#[derive(Message)]
pub struct RemovePlacementGroupReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
}
