//! The few fields of Ray's messages that rayfit uses. Runtime environments are never decoded, since they hold secrets.
//!
//! A live test compares every field here with the descriptors in Ray's own wheels, by name.
//! Large tables stay as bytes, to be decoded one row at a time.

use std::collections::BTreeMap;

use prost::Message;
use prost::bytes::Bytes;

#[derive(Message)]
pub struct Empty {}

#[derive(Message)]
pub struct GcsStatus {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(string, tag = "2")]
    pub message: String,
}

#[derive(Message)]
pub struct InternalKVGetRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub namespace: Bytes,
}

#[derive(Message)]
pub struct InternalKVGetReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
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
    #[prost(int32, tag = "7")]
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
pub struct NodeState {
    #[prost(bytes = "bytes", tag = "1")]
    pub node_id: Bytes,
    #[prost(btree_map = "string, double", tag = "4")]
    pub available_resources: BTreeMap<String, f64>,
    #[prost(btree_map = "string, double", tag = "5")]
    pub total_resources: BTreeMap<String, f64>,
    #[prost(int32, tag = "8")]
    pub status: i32,
    #[prost(int64, tag = "9")]
    pub idle_duration_ms: i64,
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
    #[prost(message, repeated, tag = "3")]
    pub label_selectors: Vec<LabelSelector>,
}

#[derive(Message)]
pub struct GangResourceRequest {
    #[prost(string, tag = "2")]
    pub details: String,
}

#[derive(Message)]
pub struct LabelSelector {
    #[prost(message, repeated, tag = "1")]
    pub label_constraints: Vec<LabelSelectorConstraint>,
}

#[derive(Message)]
pub struct LabelSelectorConstraint {
    #[prost(string, tag = "1")]
    pub label_key: String,
    #[prost(int32, tag = "2")]
    pub operator: i32,
    #[prost(string, repeated, tag = "3")]
    pub label_values: Vec<String>,
}

#[derive(Message)]
pub struct FallbackStrategy {
    #[prost(message, repeated, tag = "1")]
    pub options: Vec<FallbackOption>,
}

#[derive(Message)]
pub struct FallbackOption {
    #[prost(message, optional, tag = "1")]
    pub label_selector: Option<LabelSelector>,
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
    #[prost(message, repeated, tag = "5")]
    pub label_selectors: Vec<LabelSelector>,
}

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
    #[prost(int32, tag = "4")]
    pub strategy: i32,
    #[prost(int32, tag = "5")]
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
    #[prost(btree_map = "string, int32", tag = "18")]
    pub topology_strategy: BTreeMap<String, i32>,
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
    #[prost(btree_map = "string, string", tag = "4")]
    pub label_selector: BTreeMap<String, String>,
}

#[derive(Message)]
pub struct GetAllActorInfoRequest {
    #[prost(message, optional, tag = "3")]
    pub filters: Option<ActorFilters>,
}

/// `GetAllActorInfoRequest.Filters`
#[derive(Message)]
pub struct ActorFilters {
    #[prost(int32, optional, tag = "3")]
    pub state: Option<i32>,
}

#[derive(Message)]
pub struct GetAllActorInfoReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub actor_table_data: Vec<Bytes>,
}

#[derive(Message)]
pub struct ActorTableData {
    #[prost(bytes = "bytes", tag = "1")]
    pub actor_id: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub job_id: Bytes,
    #[prost(int32, tag = "6")]
    pub state: i32,
    #[prost(message, optional, tag = "9")]
    pub address: Option<Address>,
    #[prost(message, optional, tag = "10")]
    pub owner_address: Option<Address>,
    #[prost(bool, tag = "11")]
    pub is_detached: bool,
    #[prost(string, tag = "12")]
    pub name: String,
    #[prost(message, repeated, tag = "15")]
    pub resource_mapping: Vec<ResourceMapEntry>,
    #[prost(uint64, tag = "20")]
    pub start_time: u64,
    #[prost(uint64, tag = "21")]
    pub end_time: u64,
    #[prost(string, tag = "23")]
    pub class_name: String,
    #[prost(btree_map = "string, double", tag = "28")]
    pub required_resources: BTreeMap<String, f64>,
    #[prost(bytes = "bytes", tag = "30")]
    pub placement_group_id: Bytes,
    #[prost(btree_map = "string, string", tag = "35")]
    pub label_selector: BTreeMap<String, String>,
    #[prost(message, optional, tag = "38")]
    pub fallback_strategy: Option<FallbackStrategy>,
}

#[derive(Message)]
pub struct Address {
    #[prost(bytes = "bytes", tag = "1")]
    pub node_id: Bytes,
    #[prost(string, tag = "2")]
    pub ip_address: String,
    #[prost(int32, tag = "3")]
    pub port: i32,
    #[prost(bytes = "bytes", tag = "4")]
    pub worker_id: Bytes,
}

#[derive(Message)]
pub struct ResourceMapEntry {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub resource_ids: Vec<ResourceId>,
}

#[derive(Message)]
pub struct ResourceId {
    #[prost(int64, tag = "1")]
    pub index: i64,
    #[prost(double, tag = "2")]
    pub quantity: f64,
}

#[derive(Message)]
pub struct GetAllJobInfoRequest {
    #[prost(bool, tag = "3")]
    pub skip_submission_job_info_field: bool,
    #[prost(bool, tag = "4")]
    pub skip_is_running_tasks_field: bool,
}

#[derive(Message)]
pub struct GetAllJobInfoReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(message, repeated, tag = "2")]
    pub job_info_list: Vec<JobTableData>,
}

#[derive(Message)]
pub struct JobTableData {
    #[prost(bytes = "bytes", tag = "1")]
    pub job_id: Bytes,
    #[prost(bool, tag = "2")]
    pub is_dead: bool,
    #[prost(int64, tag = "5")]
    pub driver_pid: i64,
    #[prost(string, tag = "9")]
    pub entrypoint: String,
    #[prost(message, optional, tag = "12")]
    pub driver_address: Option<Address>,
}

#[derive(Message)]
pub struct GetTaskEventsRequest {
    #[prost(message, optional, tag = "4")]
    pub filters: Option<TaskFilters>,
}

/// `GetTaskEventsRequest.Filters`
#[derive(Message)]
pub struct TaskFilters {
    #[prost(bool, tag = "5")]
    pub exclude_driver: bool,
    #[prost(message, repeated, tag = "6")]
    pub state_filters: Vec<StateFilter>,
}

/// `GetTaskEventsRequest.Filters.StateFilter`
#[derive(Message)]
pub struct StateFilter {
    #[prost(int32, tag = "1")]
    pub predicate: i32,
    #[prost(string, tag = "2")]
    pub state: String,
}

#[derive(Message)]
pub struct GetTaskEventsReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub events_by_task: Vec<Bytes>,
    #[prost(int32, tag = "4")]
    pub num_status_task_events_dropped: i32,
}

#[derive(Message)]
pub struct TaskEvents {
    #[prost(bytes = "bytes", tag = "1")]
    pub task_id: Bytes,
    #[prost(message, optional, tag = "3")]
    pub task_info: Option<TaskInfoEntry>,
    #[prost(message, optional, tag = "4")]
    pub state_updates: Option<TaskStateUpdate>,
}

#[derive(Message)]
pub struct TaskInfoEntry {
    #[prost(int32, tag = "1")]
    pub r#type: i32,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "6")]
    pub job_id: Bytes,
    #[prost(bytes = "bytes", tag = "8")]
    pub parent_task_id: Bytes,
    #[prost(btree_map = "string, double", tag = "13")]
    pub required_resources: BTreeMap<String, f64>,
    #[prost(bytes = "bytes", tag = "25")]
    pub actor_id: Bytes,
    #[prost(bytes = "bytes", tag = "26")]
    pub placement_group_id: Bytes,
    #[prost(btree_map = "string, string", tag = "28")]
    pub label_selector: BTreeMap<String, String>,
    #[prost(message, optional, tag = "29")]
    pub fallback_strategy: Option<FallbackStrategy>,
}

#[derive(Message)]
pub struct TaskStateUpdate {
    #[prost(bytes = "bytes", tag = "1")]
    pub node_id: Bytes,
    #[prost(int64, tag = "3")]
    pub pending_node_assignment_ts: i64,
    #[prost(int64, tag = "4")]
    pub submitted_to_worker_ts: i64,
    #[prost(int64, tag = "5")]
    pub running_ts: i64,
    #[prost(int64, tag = "6")]
    pub finished_ts: i64,
    #[prost(int64, tag = "7")]
    pub failed_ts: i64,
    #[prost(bytes = "bytes", tag = "8")]
    pub worker_id: Bytes,
    #[prost(btree_map = "int32, int64", tag = "14")]
    pub state_ts_ns: BTreeMap<i32, i64>,
}

#[derive(Message)]
pub struct GetClusterIdReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(bytes = "bytes", tag = "2")]
    pub cluster_id: Bytes,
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

#[derive(Message)]
pub struct KillActorViaGcsRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub actor_id: Bytes,
    #[prost(bool, tag = "2")]
    pub force_kill: bool,
    #[prost(bool, tag = "3")]
    pub no_restart: bool,
}

#[derive(Message)]
pub struct InternalKVPutRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
    #[prost(bool, tag = "3")]
    pub overwrite: bool,
    #[prost(bytes = "bytes", tag = "4")]
    pub namespace: Bytes,
}

#[derive(Message)]
pub struct InternalKVPutReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(bool, tag = "2")]
    pub added: bool,
}

#[derive(Message)]
pub struct InternalKVDelRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub namespace: Bytes,
}

#[derive(Message)]
pub struct InternalKVKeysRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub prefix: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub namespace: Bytes,
}

#[derive(Message)]
pub struct InternalKVKeysReply {
    #[prost(message, optional, tag = "1")]
    pub status: Option<GcsStatus>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub results: Vec<Bytes>,
}

#[derive(Message)]
pub struct ReportAutoscalingStateRequest {
    #[prost(message, optional, tag = "1")]
    pub autoscaling_state: Option<AutoscalingState>,
}

/// `autoscaler.DrainNodeRequest`
#[derive(Message)]
pub struct DrainNodeRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub node_id: Bytes,
    #[prost(int32, tag = "2")]
    pub reason: i32,
    #[prost(string, tag = "3")]
    pub reason_message: String,
}

/// `autoscaler.DrainNodeReply`
#[derive(Message)]
pub struct DrainNodeReply {
    #[prost(bool, tag = "1")]
    pub is_accepted: bool,
}

#[derive(Message)]
pub struct GcsPublishRequest {
    #[prost(message, repeated, tag = "1")]
    pub pub_messages: Vec<PubMessage>,
}

#[derive(Message)]
pub struct PubMessage {
    #[prost(int32, tag = "1")]
    pub channel_type: i32,
    #[prost(message, optional, tag = "11")]
    pub log_batch_message: Option<LogBatch>,
}

#[derive(Message)]
pub struct LogBatch {
    #[prost(string, tag = "2")]
    pub pid: String,
    #[prost(string, repeated, tag = "5")]
    pub lines: Vec<String>,
}
