//! The GCS's messages as table rows.

use std::collections::HashMap;

use prost::bytes::Bytes;
use rayfit_core::model::*;
use rayfit_formats::group_names::{self, GroupName};
use rayfit_formats::state::jobs::DriverRow;
use rayfit_formats::state::tables::{
    self, ActorRow, FailedTask, NodeRow, Progress, Shape, Tables, TaskError, TaskKind, TaskRow, time,
};

use super::dialect::Dialect;
use super::wire::{self, ActorState, ErrorType, GcsNodeState, LabelOperator, NodeStatus, PlacementStrategy, TaskType};

fn id(bytes: &Bytes) -> Option<Id> {
    bytes.iter().any(|&byte| byte != 0xff).then(|| const_hex::encode(bytes))
}

/// Adds the live and the dead nodes to the tables.
pub fn add_nodes(tables: &mut Tables, nodes: Vec<wire::GcsNodeInfo>, states: Vec<wire::NodeState>) {
    let mut states: HashMap<Bytes, wire::NodeState> =
        states.into_iter().map(|state| (state.node_id.clone(), state)).collect();
    for info in nodes {
        let (id, address) = (const_hex::encode(&info.node_id), info.node_manager_address);
        let [instance, node_type] =
            [info.instance_id, info.node_type_name].map(|name| Some(name).filter(|name| !name.is_empty()));
        if info.state != GcsNodeState::Alive as i32 {
            let resources = group_names::split(info.resources_total).0;
            tables.snapshot.dead_nodes.push(DeadNode {
                labels: tables::labels(info.labels, &id),
                id,
                address,
                died_at: time(info.end_time_ms),
                resources,
                instance,
                node_type,
            });
            continue;
        }
        // A node that has only just joined has reported nothing yet.
        let state = states.remove(&info.node_id).filter(|state| !state.total_resources.is_empty());
        let node = Node {
            labels: tables::labels(info.labels, &id),
            id: Some(id),
            address: Some(address),
            node_type,
            instance,
            idle_ms: state
                .as_ref()
                .filter(|state| state.status() == NodeStatus::Idle)
                .map(|state| state.idle_duration_ms.max(0) as u64),
            is_head: info.is_head_node,
            is_draining: state.as_ref().is_some_and(|state| state.status() == NodeStatus::Draining),
            started_at: time(info.start_time_ms),
            inventory: Inventory::default(),
        };
        let (total, free) = state.map_or_else(
            || (info.resources_total.clone(), info.resources_total.clone()),
            |s| (s.total_resources, s.available_resources),
        );
        tables.nodes.push(NodeRow { node, total, free: Some(free) });
    }
}

fn selector(selector: wire::LabelSelector) -> Selector {
    let constraint = |constraint: wire::LabelSelectorConstraint| Constraint {
        is_affinity: false,
        negated: constraint.operator() == LabelOperator::NotIn,
        key: constraint.label_key,
        values: constraint.label_values.into_iter().collect(),
    };
    selector.label_constraints.into_iter().map(constraint).collect()
}

fn with_fallbacks(first: &Labels, fallbacks: Option<wire::FallbackStrategy>) -> Vec<Selector> {
    let fallbacks = fallbacks.into_iter().flat_map(|strategy| strategy.options);
    [Selector::parse(first)]
        .into_iter()
        .chain(fallbacks.map(|option| selector(option.label_selector.unwrap_or_default())))
        .collect()
}

/// Converts a demand as the autoscaler's API gives it.
pub fn request(request: wire::ResourceRequest) -> Shape {
    Shape::new(request.resources_bundle, None, request.label_selectors.into_iter().map(selector).collect())
}

/// Converts one of a raylet's queues into its shape and its length.
pub fn queue(demand: wire::ResourceDemand) -> (Shape, u64) {
    let counts =
        [demand.num_ready_requests_queued, demand.num_infeasible_requests_queued, demand.backlog_size.max(0) as u64];
    let shape =
        request(wire::ResourceRequest { resources_bundle: demand.shape, label_selectors: demand.label_selectors });
    (shape, counts.into_iter().fold(0, u64::saturating_add))
}

/// Converts a row of the placement group table.
pub fn group(row: wire::PlacementGroupTableData, dialect: Dialect) -> Group {
    let state = dialect.group_state(row.state);
    let strategy = match row.strategy() {
        PlacementStrategy::Pack => Strategy::Pack,
        PlacementStrategy::Spread => Strategy::Spread,
        PlacementStrategy::StrictPack => Strategy::StrictPack,
        PlacementStrategy::StrictSpread => Strategy::StrictSpread,
    };
    let stats = row.stats.unwrap_or_default();
    let requested_at = time(stats.creation_request_received_ns.max(0) as u64 / 1_000_000);
    let reservation = |bundle: wire::Bundle| Reservation {
        bundle: Bundle::new(group_names::split(bundle.unit_resources).0, vec![Selector::parse(&bundle.label_selector)]),
        node: id(&bundle.node_id).filter(|_| state != GroupState::Pending),
        unused: Resources::default(),
    };
    let parent = id(&row.creator_actor_id);
    Group {
        id: const_hex::encode(row.placement_group_id),
        name: row.name,
        namespace: row.ray_namespace,
        state,
        strategy,
        same_label: dialect.same_label(row.topology_strategy),
        bundles: row.bundles.into_iter().filter(|_| state != GroupState::Removed).map(reservation).collect(),
        job: id(&row.creator_job_id),
        // Each flag alone misleads: one is set for every driver's group, the other for every Serve replica's.
        creator_gone: if parent.is_some() { row.creator_actor_dead } else { row.creator_job_dead },
        parent,
        is_detached: row.is_detached,
        requested_at,
        idle_since: tables::placed_at(state, requested_at, stats.end_to_end_creation_latency_us.max(0) as u64),
        ..Group::default()
    }
}

/// Converts a row of the actor table.
pub fn actor(row: wire::ActorTableData) -> Option<ActorRow> {
    let address = row.address.unwrap_or_default();
    let worker = id(&address.worker_id);
    let progress = match ActorState::try_from(row.state) {
        Ok(ActorState::DependenciesUnready) => Progress::AwaitingArguments,
        Ok(ActorState::PendingCreation | ActorState::Restarting) if worker.is_some() => Progress::Starting,
        Ok(ActorState::PendingCreation | ActorState::Restarting) => Progress::Queued,
        Ok(ActorState::Alive) => Progress::Running,
        Ok(ActorState::Dead) | Err(_) => Progress::Ended,
    };
    let devices = row.resource_mapping.iter().filter_map(|entry| {
        let name = GroupName::parse(&entry.name).map_or(entry.name.as_str(), |parsed| parsed.resource);
        let fraction = entry.resource_ids.iter().find(|share| share.quantity > 0.0 && share.quantity < 1.0)?;
        resource::is_per_device(name).then_some((name.to_owned(), u32::try_from(fraction.index).ok()?))
    });
    Some(ActorRow {
        id: id(&row.actor_id)?,
        progress,
        job: id(&row.job_id),
        node: id(&address.node_id),
        worker,
        owner_worker: row.owner_address.and_then(|owner| id(&owner.worker_id)),
        is_detached: row.is_detached,
        devices: devices.collect(),
        shape: Shape::new(
            row.required_resources,
            id(&row.placement_group_id),
            with_fallbacks(&row.label_selector, row.fallback_strategy),
        ),
        since: time(if progress == Progress::Ended { row.end_time } else { row.start_time }),
        life: time(row.start_time).and_then(|start| row.end_time.checked_sub(start)),
        restarts: row.num_restarts.max(0) as u64,
        changed_at: time(row.timestamp as u64),
        earlier_workers: row.previous_incarnations.iter().filter_map(|earlier| id(&earlier.worker_id)).collect(),
        runtime_env: row.serialized_runtime_env,
        crash: row.death_cause.and_then(crash),
        name: row.name,
        class: row.class_name,
    })
}

fn crash(cause: wire::ActorDeathCause) -> Option<String> {
    (cause.creation_task_failure_context.map(|context| context.formatted_exception_string))
        .or(cause.runtime_env_failed_context.map(|context| context.error_message))
        .or(cause.oom_context.map(|context| context.error_message))
        .or_else(|| tables::crash(cause.actor_died_error_context?.error_message))
}

/// Converts a row of the job table.
pub fn driver(row: wire::JobTableData) -> DriverRow {
    let config = row.config.unwrap_or_default();
    let ended_at = time(row.end_time).filter(|_| row.is_dead);
    DriverRow {
        driver: Driver { id: const_hex::encode(row.job_id), has_ended: row.is_dead, ended_at },
        entrypoint: row.entrypoint,
        namespace: config.ray_namespace,
        metadata: config.metadata,
        started_at: time(row.start_time),
    }
}

/// Converts the record of a task that has failed.
pub fn failed_task(mut row: wire::TaskEvents, dialect: Dialect) -> Option<FailedTask> {
    let info = row.state_updates.as_mut()?.error_info.take()?;
    let error = match ErrorType::try_from(info.error_type) {
        Ok(ErrorType::WorkerDied | ErrorType::ActorDied | ErrorType::ActorUnavailable) => TaskError::Died,
        Ok(ErrorType::TaskExecutionException) => TaskError::Exception,
        Ok(ErrorType::OutOfMemory) => TaskError::OutOfMemory,
        Ok(ErrorType::RuntimeEnvSetupFailed) => TaskError::WorkerStart,
        Err(_) => TaskError::Other,
    };
    FailedTask::new(task(row, dialect)?, error, info.error_message)
}

/// Converts a task's record.
pub fn task(row: wire::TaskEvents, dialect: Dialect) -> Option<TaskRow> {
    let (info, update) = (row.task_info?, row.state_updates.unwrap_or_default());
    let (progress, since) = dialect.task_progress(&update);
    Some(TaskRow {
        id: const_hex::encode(row.task_id),
        kind: match TaskType::try_from(info.r#type).ok()? {
            TaskType::NormalTask => TaskKind::Plain,
            TaskType::ActorCreationTask => TaskKind::Constructor,
            TaskType::ActorTask => TaskKind::Method,
            TaskType::DriverTask => TaskKind::Driver,
        },
        function: if info.func_or_class_name == info.name { String::new() } else { info.func_or_class_name },
        name: info.name,
        progress,
        job: id(&info.job_id),
        parent_task: id(&info.parent_task_id),
        actor: id(&info.actor_id),
        worker: id(&update.worker_id),
        has_failed: dialect.has_failed(&update),
        node: id(&update.node_id),
        shape: Shape::new(
            info.required_resources,
            id(&info.placement_group_id),
            with_fallbacks(&info.label_selector, info.fallback_strategy),
        ),
        since,
    })
}
