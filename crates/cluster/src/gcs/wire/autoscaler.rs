//! The autoscaler's service.

use std::collections::BTreeMap;

use prost::bytes::Bytes;
use prost::{Enumeration, Message};

use super::LabelSelector;

#[derive(Message)]
pub struct GetClusterStatusReply {
    #[prost(message, optional, tag = "1")]
    pub autoscaling_state: Option<AutoscalingState>,
    #[prost(message, optional, tag = "2")]
    pub cluster_resource_state: Option<ClusterResourceState>,
}

#[derive(Message)]
pub struct ClusterResourceState {
    #[prost(message, repeated, tag = "3")]
    pub node_states: Vec<NodeState>,
    #[prost(message, repeated, tag = "4")]
    pub pending_resource_requests: Vec<ResourceRequestByCount>,
    #[prost(message, repeated, tag = "5")]
    pub pending_gang_resource_requests: Vec<GangResourceRequest>,
    #[prost(message, repeated, tag = "6")]
    pub cluster_resource_constraints: Vec<ClusterResourceConstraint>,
}

#[derive(Message)]
pub struct ClusterResourceConstraint {
    #[prost(message, repeated, tag = "1")]
    pub resource_requests: Vec<ResourceRequestByCount>,
}

#[derive(Message)]
pub struct RequestClusterResourceConstraintRequest {
    #[prost(message, optional, tag = "1")]
    pub cluster_resource_constraint: Option<ClusterResourceConstraint>,
}

#[derive(Message)]
pub struct NodeState {
    #[prost(bytes = "bytes", tag = "1")]
    pub node_id: Bytes,
    #[prost(btree_map = "string, double", tag = "4")]
    pub available_resources: BTreeMap<String, f64>,
    #[prost(btree_map = "string, double", tag = "5")]
    pub total_resources: BTreeMap<String, f64>,
    #[prost(enumeration = "NodeStatus", tag = "8")]
    pub status: i32,
    #[prost(int64, tag = "9")]
    pub idle_duration_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum NodeStatus {
    Unspecified = 0,
    Running = 1,
    Dead = 2,
    Idle = 3,
    Draining = 4,
}

#[derive(Message)]
pub struct ResourceRequestByCount {
    #[prost(message, optional, tag = "1")]
    pub request: Option<ResourceRequest>,
    #[prost(int64, tag = "2")]
    pub count: i64,
}

#[derive(Message)]
pub struct ResourceRequest {
    #[prost(btree_map = "string, double", tag = "1")]
    pub resources_bundle: BTreeMap<String, f64>,
    /// Since 2.45.
    #[prost(message, repeated, tag = "3")]
    pub label_selectors: Vec<LabelSelector>,
}

#[derive(Message)]
pub struct GangResourceRequest {
    #[prost(string, tag = "2")]
    pub details: String,
}

#[derive(Message)]
pub struct ReportAutoscalingStateRequest {
    #[prost(message, optional, tag = "1")]
    pub autoscaling_state: Option<AutoscalingState>,
}

#[derive(Message)]
pub struct AutoscalingState {
    /// Only ever read. A value above the GCS's own counter kills it.
    #[prost(int64, tag = "1")]
    pub last_seen_cluster_resource_state_version: i64,
    #[prost(int64, tag = "2")]
    pub autoscaler_state_version: i64,
    #[prost(message, repeated, tag = "3")]
    pub pending_instance_requests: Vec<PendingInstanceRequest>,
    #[prost(bytes = "bytes", repeated, tag = "4")]
    pub infeasible_resource_requests: Vec<Bytes>,
    #[prost(message, repeated, tag = "5")]
    pub infeasible_gang_resource_requests: Vec<GangResourceRequest>,
    #[prost(message, repeated, tag = "7")]
    pub pending_instances: Vec<PendingInstance>,
    #[prost(message, repeated, tag = "8")]
    pub failed_instance_requests: Vec<FailedInstanceRequest>,
}

#[derive(Message)]
pub struct PendingInstanceRequest {
    #[prost(string, tag = "2")]
    pub ray_node_type_name: String,
    #[prost(int32, tag = "3")]
    pub count: i32,
}

#[derive(Message)]
pub struct PendingInstance {
    #[prost(string, tag = "2")]
    pub ray_node_type_name: String,
    #[prost(string, tag = "3")]
    pub instance_id: String,
    #[prost(string, tag = "4")]
    pub ip_address: String,
    #[prost(string, tag = "5")]
    pub details: String,
}

#[derive(Message)]
pub struct FailedInstanceRequest {
    #[prost(string, tag = "2")]
    pub ray_node_type_name: String,
    #[prost(int32, tag = "3")]
    pub count: i32,
    #[prost(string, tag = "4")]
    pub reason: String,
    #[prost(int64, tag = "5")]
    pub start_ts: i64,
    #[prost(int64, tag = "6")]
    pub failed_ts: i64,
}

/// Since 2.41. It is a value in the key-value store.
#[derive(Message)]
pub struct ClusterConfig {
    #[prost(message, repeated, tag = "3")]
    pub node_group_configs: Vec<NodeGroupConfig>,
}

#[derive(Message)]
pub struct NodeGroupConfig {
    #[prost(btree_map = "string, uint64", tag = "1")]
    pub resources: BTreeMap<String, u64>,
    #[prost(uint32, tag = "2")]
    pub min_count: u32,
    #[prost(int32, tag = "3")]
    pub max_count: i32,
    #[prost(string, tag = "4")]
    pub name: String,
}

#[derive(Message)]
pub struct DrainNodeRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub node_id: Bytes,
    #[prost(enumeration = "DrainNodeReason", tag = "2")]
    pub reason: i32,
    #[prost(string, tag = "3")]
    pub reason_message: String,
}

/// Only what is sent, and the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum DrainNodeReason {
    Unspecified = 0,
    IdleTermination = 1,
}

#[derive(Message)]
pub struct DrainNodeReply {
    #[prost(bool, tag = "1")]
    pub is_accepted: bool,
}
