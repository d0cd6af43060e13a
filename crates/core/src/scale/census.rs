//! The counts that Ray's own autoscaler exports, and that Ray's Grafana dashboards draw.

use std::collections::BTreeMap;

use super::Decision;
use crate::model::resource::NODE_PREFIX;
use crate::model::{HEAD_GROUP, Snapshot};

/// Nodes by type, and resources by name, after one round.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Census {
    pub active_nodes: BTreeMap<String, f64>,
    pub pending_nodes: BTreeMap<String, f64>,
    /// 1 for each type that is backed off after a failure.
    pub failed_nodes: BTreeMap<String, f64>,
    pub cluster_resources: BTreeMap<String, f64>,
    pub pending_resources: BTreeMap<String, f64>,
}

impl Census {
    /// Counts what runs and what is on its way. Every type and resource is listed, so that a series falls to zero
    /// and does not end.
    pub fn new(snapshot: &Snapshot, decision: &Decision) -> Self {
        let mut census = Self::default();
        let coming = decision.on_their_way();
        for node_type in &decision.node_types {
            let name = &node_type.name;
            let pending = coming.iter().filter(|machine| machine.node_type == *name).count() as f64;
            let has_failed = decision.state.backed_off(snapshot.taken_at.unwrap_or_default()).any(|it| it.0 == name);
            census.active_nodes.insert(name.clone(), 0.0);
            census.pending_nodes.insert(name.clone(), pending);
            census.failed_nodes.insert(name.clone(), u8::from(has_failed).into());
            for (resource, amount) in node_type.known_resources().iter() {
                census.cluster_resources.insert(resource.to_owned(), 0.0);
                *census.pending_resources.entry(resource.to_owned()).or_default() += amount.to_f64() * pending;
            }
        }
        for node in &snapshot.nodes {
            if let Some(name) = node.node_type.as_deref().or(node.is_head.then_some(HEAD_GROUP)) {
                *census.active_nodes.entry(name.to_owned()).or_default() += 1.0;
            }
            for (resource, usage) in node.inventory.resources.iter().filter(|it| !it.0.starts_with(NODE_PREFIX)) {
                *census.cluster_resources.entry(resource.clone()).or_default() += usage.total.at_most.to_f64();
            }
        }
        census
    }
}
