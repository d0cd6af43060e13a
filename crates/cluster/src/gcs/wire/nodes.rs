//! Nodes, and what queues at each.

use std::collections::BTreeMap;

use prost::bytes::Bytes;
use prost::{Enumeration, Message};

use super::{GcsStatus, LabelSelector};

#[derive(Message)]
pub struct GetClusterIdReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(bytes = "bytes", tag = "2")]
    pub cluster_id: Bytes,
}

#[derive(Message)]
pub struct GetAllNodeInfoReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(message, repeated, tag = "2")]
    pub node_info_list: Vec<GcsNodeInfo>,
}

#[derive(Message)]
pub struct GcsNodeInfo {
    #[prost(bytes = "bytes", tag = "1")]
    pub node_id: Bytes,
    #[prost(string, tag = "2")]
    pub node_manager_address: String,
    #[prost(string, tag = "3")]
    pub raylet_socket_name: String,
    #[prost(enumeration = "GcsNodeState", tag = "7")]
    pub state: i32,
    #[prost(btree_map = "string, double", tag = "11")]
    pub resources_total: BTreeMap<String, f64>,
    #[prost(string, tag = "13")]
    pub instance_id: String,
    #[prost(string, tag = "14")]
    pub node_type_name: String,
    #[prost(uint64, tag = "23")]
    pub start_time_ms: u64,
    #[prost(uint64, tag = "24")]
    pub end_time_ms: u64,
    #[prost(bool, tag = "25")]
    pub is_head_node: bool,
    #[prost(btree_map = "string, string", tag = "26")]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum GcsNodeState {
    Alive = 0,
    Dead = 1,
}

#[derive(Message)]
pub struct GetAllResourceUsageReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(message, optional, tag = "2")]
    pub resource_usage_data: Option<ResourceUsageBatchData>,
}

#[derive(Message)]
pub struct ResourceUsageBatchData {
    #[prost(message, repeated, tag = "1")]
    pub batch: Vec<ResourcesData>,
}

#[derive(Message)]
pub struct ResourcesData {
    #[prost(bytes = "bytes", tag = "1")]
    pub node_id: Bytes,
    #[prost(message, optional, tag = "7")]
    pub resource_load_by_shape: Option<ResourceLoad>,
}

#[derive(Message)]
pub struct ResourceLoad {
    #[prost(message, repeated, tag = "1")]
    pub resource_demands: Vec<ResourceDemand>,
}

#[derive(Message)]
pub struct ResourceDemand {
    #[prost(btree_map = "string, double", tag = "1")]
    pub shape: BTreeMap<String, f64>,
    #[prost(uint64, tag = "2")]
    pub num_ready_requests_queued: u64,
    #[prost(uint64, tag = "3")]
    pub num_infeasible_requests_queued: u64,
    #[prost(int64, tag = "4")]
    pub backlog_size: i64,
    /// Since 2.49.
    #[prost(message, repeated, tag = "5")]
    pub label_selectors: Vec<LabelSelector>,
}
