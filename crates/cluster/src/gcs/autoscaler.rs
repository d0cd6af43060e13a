//! What the autoscaler reports: v2 through the GCS's own state, v1 as JSON in the key-value store.

use std::collections::BTreeMap;

use prost::Message;
use rayfit_core::model::{Amount, Autoscaler, Gap, LaunchFailure, Millis, NodeType, Starting};
use serde::Deserialize;

use super::record::{Record, STALE_AFTER};
use super::{rows, wire};
use rayfit_formats::state::tables::{Tables, time};

/// Adds the autoscaler's state to the tables. `rayfit` is the result of [`rayfit_record`].
pub fn add(tables: &mut Tables, v2: Option<wire::AutoscalingState>, config: &[u8], v1: &[u8], rayfit: Option<Record>) {
    let has_stopped = rayfit.as_ref().is_some_and(|record| is_silent(tables, record));
    let own_types = rayfit.map(|record| record.node_types).filter(|types| !types.is_empty());
    let node_types = own_types.unwrap_or_else(|| node_types(config));
    let mut autoscaler = Autoscaler { node_types, ..Autoscaler::default() };
    let mut starting: BTreeMap<String, u64> = BTreeMap::new();
    let reports = match (v2, serde_json::from_slice::<V1Status>(v1)) {
        (Some(state), _) => read_v2(state, tables, &mut autoscaler, &mut starting),
        (None, Ok(status)) => read_v1(status, tables, &mut autoscaler, &mut starting),
        (None, Err(_)) => false,
    };
    autoscaler.starting = starting
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(node_type, count)| Starting { node_type, count })
        .collect();
    if reports || autoscaler != Autoscaler::default() {
        // What rayfit last reported stays in the GCS when it stops.
        if has_stopped {
            autoscaler.starting.clear();
            autoscaler.stopped = Some("`rayfit autoscale` no longer reports".to_owned());
        }
        tables.snapshot.gaps.extend(autoscaler.node_types.is_empty().then_some(Gap::NodeTypes));
        tables.snapshot.autoscaler = Some(autoscaler);
    }
}

/// Adds what `request_resources` asks for. Autoscaler v1 reads it from the key-value store, and v2 from the cluster's
/// state.
pub fn add_floor(tables: &mut Tables, v2: Vec<wire::ClusterResourceConstraint>, v1: &[u8]) {
    let Some(autoscaler) = &mut tables.snapshot.autoscaler else { return };
    let counted = |each: wire::ResourceRequestByCount| Some((each.request?, each.count.try_into().ok()?));
    let is_v1 = v2.is_empty();
    let mut listed: Vec<(wire::ResourceRequest, u64)> =
        v2.into_iter().flat_map(|each| each.resource_requests).filter_map(counted).collect();
    if is_v1 {
        let bundles: Vec<BTreeMap<String, f64>> = serde_json::from_slice(v1).unwrap_or_default();

        listed.extend(
            bundles
                .into_iter()
                .map(|resources_bundle| (wire::ResourceRequest { resources_bundle, label_selectors: Vec::new() }, 1)),
        );
    }
    let mut floor = BTreeMap::new();
    listed.into_iter().for_each(|(request, count)| *floor.entry(rows::request(request).bundle).or_default() += count);
    autoscaler.request_resources = floor.into_iter().collect();
}

/// Returns the record of the rayfit that scales the cluster, or that last did if Ray's own autoscaler has not taken its
/// place.
pub fn rayfit_record(tables: &Tables, value: &[u8], has_rays_own: bool) -> Option<Record> {
    let record = Record::parse(value).filter(|_| !value.is_empty())?;
    let is_replaced = has_rays_own && is_silent(tables, &record);
    (!is_replaced).then_some(record)
}

fn is_silent(tables: &Tables, record: &Record) -> bool {
    !record.is_current(tables.snapshot.taken_at.unwrap_or_default())
}

fn node_types(config: &[u8]) -> Vec<NodeType> {
    let node_type = |group: wire::NodeGroupConfig| {
        let resources = group.resources.into_iter().map(|(name, amount)| (name, Amount::whole(amount))).collect();
        // A negative maximum is no limit.
        let max = group.max_count.try_into().ok();
        NodeType { min: group.min_count.into(), max, ..NodeType::published(&group.name, &resources) }
    };
    wire::ClusterConfig::decode(config).unwrap_or_default().node_group_configs.into_iter().map(node_type).collect()
}

/// Returns whether this autoscaler manages nodes. The monitor of a fixed cluster reports too, and refuses everything.
fn read_v2(
    state: wire::AutoscalingState,
    tables: &mut Tables,
    autoscaler: &mut Autoscaler,
    starting: &mut BTreeMap<String, u64>,
) -> bool {
    let requested = state
        .pending_instance_requests
        .into_iter()
        .map(|request| (request.ray_node_type_name, request.count.max(0) as u64));
    let booting = state.pending_instances.into_iter().map(|instance| (instance.ray_node_type_name, 1));
    requested
        .chain(booting)
        .filter(|(name, _)| !is_placeholder(name))
        .for_each(|(name, count)| *starting.entry(name).or_default() += count);
    let failure = |failed: wire::FailedInstanceRequest| {
        failure(failed.ray_node_type_name, &failed.reason, (failed.failed_ts.max(0) as u64).saturating_mul(1_000))
    };
    autoscaler.failures = state.failed_instance_requests.into_iter().map(failure).collect();

    // It lists every refused request singly, ten thousand times over if need be.
    let mut refused = state.infeasible_resource_requests;
    refused.dedup();
    let refused = refused.into_iter().filter_map(|request| wire::ResourceRequest::decode(request).ok());
    tables.refused_shapes = refused.map(|request| rows::request(request).bundle).collect();
    let groups = state.infeasible_gang_resource_requests.iter().filter_map(|gang| gang.details.split(':').next());
    tables.refused_groups = groups.map(str::to_owned).collect();
    tables.nodes.iter().any(|row| row.node.node_type.is_some())
}

#[derive(Deserialize)]
struct V1Status {
    time: f64,
    autoscaler_report: V1Report,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct V1Report {
    active_nodes: BTreeMap<String, u64>,
    /// Address, type and state.
    pending_nodes: Vec<(Option<String>, String, Option<String>)>,
    pending_launches: BTreeMap<String, u32>,
    node_availability_summary: V1Availabilities,
    /// By address.
    node_type_mapping: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize, Default)]
struct V1Availabilities {
    node_availabilities: BTreeMap<String, V1Availability>,
}

#[derive(Deserialize)]
struct V1Availability {
    last_checked_timestamp: f64,
    unavailable_node_information: Option<V1Unavailable>,
}

#[derive(Deserialize)]
struct V1Unavailable {
    category: String,
    description: String,
}

/// Returns when a v1 autoscaler that manages nodes last reported.
pub fn v1_round(report: &[u8]) -> Option<u64> {
    let status: V1Status = serde_json::from_slice(report).ok()?;
    status.autoscaler_report.active_nodes.keys().any(|name| !is_placeholder(name)).then_some((status.time * 1e3) as u64)
}

fn read_v1(
    status: V1Status,
    tables: &mut Tables,
    autoscaler: &mut Autoscaler,
    starting: &mut BTreeMap<String, u64>,
) -> bool {
    let report = status.autoscaler_report;
    if report.active_nodes.keys().all(|name| is_placeholder(name)) {
        return false;
    }
    if let Some(age_ms) = tables.snapshot.age(time((status.time * 1e3) as u64)).filter(|&age| age > STALE_AFTER) {
        tables.snapshot.gaps.push(Gap::AutoscalerReport { age_ms });
        return false;
    }
    let types = report.node_type_mapping.unwrap_or_default();
    for node in tables.nodes.iter_mut().map(|row| &mut row.node).filter(|node| node.node_type.is_none()) {
        node.node_type = [&node.id, &node.address].into_iter().flatten().find_map(|key| types.get(key)).cloned();
    }
    let booting = report.pending_nodes.into_iter().map(|(_, name, _)| (name, 1));
    booting
        .chain(report.pending_launches)
        .for_each(|(name, count)| *starting.entry(name).or_default() += u64::from(count));
    for (name, record) in report.node_availability_summary.node_availabilities {
        let Some(V1Unavailable { category, description }) = record.unavailable_node_information else {
            continue;
        };
        autoscaler.failures.push(failure(
            name,
            &format!("{category}: {description}"),
            (record.last_checked_timestamp * 1e3) as u64,
        ));
    }
    true
}

fn failure(node_type: String, reason: &str, at: Millis) -> LaunchFailure {
    LaunchFailure {
        node_type,
        reason: rayfit_formats::redact::command_line(reason),
        at: time(at),
        locations: Vec::new(),
    }
}

/// Whether a type's name is made up. Without an autoscaler each node is reported as a type of its own.
fn is_placeholder(node_type: &str) -> bool {
    node_type.strip_prefix("node_").is_some_and(|id| id.len() == 56)
}
