//! The state API's rows.

use crate::group_names;
use rayfit_core::model::{self, Constraint, GroupState, Labels, Millis, NODE_ID_LABEL, Reservation, Selector};
use serde::{Deserialize, Deserializer};

use crate::state::tables::{
    self, ActorRow, FailedTask, NodeRow, Progress, Raw, Shape, Tables, TaskError, TaskKind, TaskRow, time,
};

/// Deserializes a 64-bit number, which comes as a number, a string or null. Anything unreadable is 0.
pub(super) fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    Ok(value.as_str().map_or_else(|| value.as_f64().map(|number| number as u64), |text| text.parse().ok()).unwrap_or(0))
}

/// Deserializes a value, and takes null as its default.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    or_default(deserializer).map(tables::id)
}

/// A row of `ray list nodes`.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Node {
    pub node_id: String,
    node_ip: String,
    state: String,
    is_head_node: bool,
    resources_total: Raw,
    #[serde(deserialize_with = "or_default")]
    labels: Labels,
    #[serde(deserialize_with = "number")]
    start_time_ms: u64,
    #[serde(deserialize_with = "number")]
    end_time_ms: u64,
}

impl Node {
    /// Adds the node to the live nodes or the dead ones, by its state.
    pub fn add_to(self, tables: &mut Tables) {
        let (id, address) = (self.node_id, self.node_ip);
        if self.state != "ALIVE" {
            let resources = group_names::split(self.resources_total).0;
            return tables.snapshot.dead_nodes.push(model::DeadNode {
                instance: None,
                node_type: None,
                labels: None,
                id,
                address,
                died_at: time(self.end_time_ms),
                resources,
            });
        }
        let node = model::Node {
            node_type: self.labels.get("ray.io/node-group").cloned(),
            labels: tables::labels(self.labels, &id),
            id: Some(id),
            address: Some(address),
            is_head: self.is_head_node,
            started_at: time(self.start_time_ms),
            ..model::Node::default()
        };
        tables.nodes.push(NodeRow { node, total: self.resources_total, free: None });
    }
}

/// A row of `ray list placement-groups`.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Group {
    pub placement_group_id: String,
    name: String,
    state: String,
    #[serde(deserialize_with = "id")]
    creator_job_id: Option<String>,
    is_detached: bool,
    #[serde(deserialize_with = "or_default")]
    bundles: Vec<Bundle>,
    #[serde(deserialize_with = "or_default")]
    stats: Stats,
    #[serde(deserialize_with = "or_default")]
    topology_strategy: serde_json::Map<String, serde_json::Value>,
    /// Ray 2.56 has this in place of `topology_strategy`.
    label_domain_key: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Bundle {
    unit_resources: Raw,
    #[serde(deserialize_with = "id")]
    node_id: Option<String>,
    label_selector: Labels,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Stats {
    #[serde(deserialize_with = "number")]
    creation_request_received_ns: u64,
    #[serde(deserialize_with = "number")]
    end_to_end_creation_latency_us: u64,
}

impl From<Group> for model::Group {
    fn from(row: Group) -> Self {
        let state = match row.state.as_str() {
            "PENDING" => GroupState::Pending,
            "PREPARED" | "CREATED" => GroupState::Created,
            "RESCHEDULING" => GroupState::Rescheduling,
            _ => GroupState::Removed,
        };
        let reservation = |bundle: Bundle| Reservation {
            bundle: model::Bundle::new(
                group_names::split(bundle.unit_resources).0,
                vec![Selector::parse(&bundle.label_selector)],
            ),
            node: bundle.node_id.filter(|_| state != GroupState::Pending),
            ..Reservation::default()
        };
        let requested_at = time(row.stats.creation_request_received_ns / 1_000_000);
        let mut labels = row.topology_strategy.into_iter().map(|(key, _)| key).chain(row.label_domain_key);
        Self {
            id: row.placement_group_id,
            name: row.name,
            state,
            same_label: labels.find(|key| !key.is_empty() && key != NODE_ID_LABEL),
            bundles: row.bundles.into_iter().filter(|_| state != GroupState::Removed).map(reservation).collect(),
            job: row.creator_job_id,
            is_detached: row.is_detached,
            requested_at,
            idle_since: tables::placed_at(state, requested_at, row.stats.end_to_end_creation_latency_us),
            ..Self::default()
        }
    }
}

/// What tasks and actors have in common.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Placement {
    #[serde(deserialize_with = "or_default")]
    required_resources: Raw,
    #[serde(deserialize_with = "id")]
    placement_group_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    label_selector: Labels,
    fallback_strategy: serde_json::Value,
}

impl From<Placement> for Shape {
    fn from(row: Placement) -> Self {
        let items = |value: &serde_json::Value| value.as_array().cloned().unwrap_or_default().into_iter();
        let constraint = |constraint: serde_json::Value| Constraint {
            is_affinity: false,
            key: constraint["label_key"].as_str().unwrap_or_default().to_owned(),
            negated: constraint["operator"] == "LABEL_OPERATOR_NOT_IN",
            values: items(&constraint["label_values"]).filter_map(|value| value.as_str().map(str::to_owned)).collect(),
        };
        let fallbacks = items(&row.fallback_strategy["options"])
            .map(|option| items(&option["label_selector"]["label_constraints"]).map(constraint).collect());
        let selectors = [Selector::parse(&row.label_selector)].into_iter().chain(fallbacks).collect();
        Self::new(row.required_resources, row.placement_group_id, selectors)
    }
}

/// A row of `ray list actors`.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Actor {
    pub actor_id: String,
    #[serde(deserialize_with = "or_default")]
    name: String,
    class_name: String,
    state: String,
    #[serde(deserialize_with = "id")]
    job_id: Option<String>,
    #[serde(deserialize_with = "id")]
    node_id: Option<String>,
    #[serde(deserialize_with = "number")]
    pid: u64,
    is_detached: bool,
    #[serde(deserialize_with = "number")]
    num_restarts: u64,
    death_cause: serde_json::Value,
    #[serde(deserialize_with = "or_default")]
    serialized_runtime_env: String,
    #[serde(flatten)]
    placement: Placement,
}

impl From<Actor> for ActorRow {
    fn from(row: Actor) -> Self {
        let progress = match row.state.as_str() {
            "DEPENDENCIES_UNREADY" => Progress::AwaitingArguments,
            "PENDING_CREATION" if row.pid > 0 => Progress::Starting,
            "PENDING_CREATION" | "RESTARTING" => Progress::Queued,
            "ALIVE" => Progress::Running,
            _ => Progress::Ended,
        };
        Self {
            id: row.actor_id,
            name: row.name,
            class: row.class_name,
            progress,
            job: row.job_id,
            node: row.node_id,
            worker: None,
            owner_worker: None,
            is_detached: row.is_detached,
            shape: row.placement.into(),
            devices: Default::default(),
            since: None,
            life: None,
            restarts: row.num_restarts,
            changed_at: None,
            earlier_workers: Vec::new(),
            runtime_env: row.serialized_runtime_env,
            crash: crash(&row.death_cause),
        }
    }
}

fn crash(cause: &serde_json::Value) -> Option<String> {
    let text = |context: &str, field: &str| cause[context][field].as_str().map(str::to_owned);
    text("creation_task_failure_context", "formatted_exception_string")
        .or_else(|| text("runtime_env_failed_context", "error_message"))
        .or_else(|| text("oom_context", "error_message"))
        .or_else(|| tables::crash(text("actor_died_error_context", "error_message")?))
}

/// A row of `ray list tasks`.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Task {
    pub task_id: String,
    #[serde(deserialize_with = "or_default")]
    name: String,
    #[serde(deserialize_with = "or_default")]
    state: String,
    #[serde(deserialize_with = "or_default")]
    func_or_class_name: String,
    #[serde(deserialize_with = "or_default")]
    error_type: String,
    #[serde(deserialize_with = "or_default")]
    error_message: String,
    #[serde(deserialize_with = "or_default")]
    r#type: String,
    #[serde(deserialize_with = "id")]
    job_id: Option<String>,
    #[serde(deserialize_with = "id")]
    parent_task_id: Option<String>,
    #[serde(deserialize_with = "id")]
    actor_id: Option<String>,
    #[serde(deserialize_with = "id")]
    node_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    events: Vec<Event>,
    #[serde(deserialize_with = "id")]
    worker_id: Option<String>,
    #[serde(flatten)]
    placement: Placement,
}

#[derive(Deserialize)]
struct Event {
    #[serde(deserialize_with = "number")]
    created_ms: Millis,
}

impl Task {
    /// Converts the row of a task that has failed.
    pub fn into_failed(mut self) -> Option<FailedTask> {
        let error = match self.error_type.as_str() {
            "WORKER_DIED" | "ACTOR_DIED" | "ACTOR_UNAVAILABLE" => TaskError::Died,
            "TASK_EXECUTION_EXCEPTION" => TaskError::Exception,
            "OUT_OF_MEMORY" => TaskError::OutOfMemory,
            "RUNTIME_ENV_SETUP_FAILED" | "WORKER_STARTUP_FAILED" => TaskError::WorkerStart,
            _ => TaskError::Other,
        };
        let message = std::mem::take(&mut self.error_message);
        FailedTask::new(self.into_row()?, error, message)
    }

    /// Converts the row. `None` unless it is a normal task, an actor's constructor or an actor's method.
    pub fn into_row(self) -> Option<TaskRow> {
        let kind = match self.r#type.as_str() {
            "NORMAL_TASK" => TaskKind::Plain,
            "ACTOR_CREATION_TASK" => TaskKind::Constructor,
            "ACTOR_TASK" => TaskKind::Method,
            _ => return None,
        };
        let progress = match self.state.as_str() {
            "FINISHED" | "FAILED" => Progress::Ended,
            "PENDING_NODE_ASSIGNMENT" => Progress::Queued,
            "SUBMITTED_TO_WORKER" | "GETTING_AND_PINNING_ARGS" => Progress::Starting,
            state if state.starts_with("RUNNING") => Progress::Running,
            _ => Progress::AwaitingArguments,
        };
        Some(TaskRow {
            id: self.task_id,
            kind,
            function: if self.func_or_class_name == self.name { String::new() } else { self.func_or_class_name },
            name: self.name,
            progress,
            job: self.job_id,
            parent_task: self.parent_task_id,
            actor: self.actor_id,
            worker: self.worker_id,
            has_failed: self.state == "FAILED",
            node: self.node_id,
            shape: self.placement.into(),
            since: self.events.iter().map(|event| event.created_ms).max(),
        })
    }
}
