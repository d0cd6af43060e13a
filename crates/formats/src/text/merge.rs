//! Facts into one snapshot.

use rayfit_core::model::{Autoscaler, Gap, Kind, Node, Snapshot, Source, Unlisted};

use super::Facts;

pub fn snapshot(facts: Facts) -> Option<Snapshot> {
    let status = facts.status?;
    let mut snapshot = Snapshot {
        source: Source::Text,
        has_unlisted_nodes: status.nodes.is_none(),
        nodes: with_details(status.nodes.unwrap_or_default(), status.detailed),
        sums: status.usage,
        gaps: vec![Gap::Holders],
        ..Snapshot::default()
    };
    if let ([node], Some(sums), false) = (&mut snapshot.nodes[..], &snapshot.sums, snapshot.has_unlisted_nodes)
        && node.inventory.unlisted == Unlisted::Unknown
    {
        node.inventory = sums.clone();
    }
    if snapshot.has_unlisted_nodes || snapshot.nodes.iter().any(|node| node.inventory.unlisted == Unlisted::Unknown) {
        snapshot.gaps.push(Gap::NodeSizes);
    }
    snapshot.gaps.extend(status.demands.is_none().then_some(Gap::Demands));
    snapshot.demands = status.demands.unwrap_or_default();
    if status.is_v2 && snapshot.demands.iter().any(|demand| demand.kind == Kind::Group && demand.count > 1) {
        snapshot.gaps.push(Gap::MergedGroups);
    }
    let has_types = snapshot.nodes.iter().any(|node| node.node_type.is_some());
    if has_types || !status.starting.is_empty() || !status.failures.is_empty() {
        snapshot.autoscaler =
            Some(Autoscaler { starting: status.starting, failures: status.failures, ..Autoscaler::default() });
        snapshot.gaps.push(Gap::NodeTypes);
    }
    Some(snapshot)
}

/// The nodes described in full, and as many of the listed ones as they leave over.
fn with_details(mut listed: Vec<Node>, mut detailed: Vec<Node>) -> Vec<Node> {
    let left_over = listed.len().saturating_sub(detailed.len());
    for node in detailed.iter().filter(|_| left_over > 0) {
        let is_same = |other: &Node| {
            if other.id.is_some() { other.id == node.id } else { other.node_type == node.node_type }
        };
        if let Some(at) = listed.iter().position(is_same) {
            listed.remove(at);
        }
    }
    detailed.extend(listed.into_iter().rev().take(left_over).rev());
    detailed
}
