//! A running cluster as a spec, and what Ray would place on it now.

use std::collections::BTreeMap;

use crate::capacity::{self, Growth, Holder, Scenarios};
use crate::finding::{Cause, Finding, Severity};
use crate::model::{Bounds, ClusterSpec, Kind, Node, NodeType, ResourceUsage, Snapshot, Visibility, Workload};
use crate::place::Prediction;

/// Describes a running cluster as if nothing ran on it: each node, and then the types that could be added.
pub fn spec_of(snapshot: &Snapshot) -> ClusterSpec {
    spec_with(snapshot, |usage| usage.total)
}

/// Describes what the work that stays leaves of a running cluster. Tasks, trials and the `replaced` holders end.
pub fn spec_left(snapshot: &Snapshot, replaced: &[Holder]) -> ClusterSpec {
    let tasks = snapshot.work.iter().enumerate().filter(|(_, work)| work.kind == Kind::Task || work.is_trial);
    let gone: Vec<Holder> = tasks.map(|(index, _)| Holder::Work(index)).chain(replaced.iter().copied()).collect();
    spec_with(&capacity::without(snapshot, &gone), |usage| usage.free)
}

/// `size` chooses the figure that stands for a running node's amount of a resource.
fn spec_with(snapshot: &Snapshot, size: fn(&ResourceUsage) -> Bounds) -> ClusterSpec {
    let running = |node: &Node| NodeType {
        is_head: node.is_head,
        amounts: node.inventory.resources.iter().map(|(name, usage)| (name.clone(), size(usage).exact())).collect(),
        labels: node.labels.clone().unwrap_or_default(),
        visibility: Visibility::Running,
        min: 1,
        at_start: 1,
        max: Some(1),
        ..NodeType::like(node)
    };
    let mut node_types: Vec<NodeType> = snapshot.nodes.iter().filter(|node| !node.is_draining).map(running).collect();
    let Some(autoscaler) = &snapshot.autoscaler else {
        return ClusterSpec {
            node_types,
            has_unlisted_types: snapshot.may_hide_autoscaler(),
            ..ClusterSpec::default()
        };
    };
    let workers = node_types.iter().filter(|node_type| !node_type.is_head).count() as u64;

    let growth = Growth::new(snapshot);
    let mut addable: Vec<NodeType> = Vec::new();
    if growth.is_published {
        for (node_type, _) in growth.known_types() {
            // A draining node will be gone, which makes room for another.
            let staying = snapshot.nodes_of_type(&node_type.name).filter(|node| !node.is_draining).count() as u64;
            let max = node_type.max.map(|max| max.saturating_sub(staying));
            addable.push(NodeType { min: 0, at_start: 0, max, ..node_type.clone() });
        }
    } else {
        // The autoscaler can presumably add more of any worker, even one whose type is not shown or is also the head's.
        // Such a type has no limit that could be raised, so it counts as running.
        let workers = snapshot.nodes.iter().filter(|node| !node.is_head && !node.is_draining).map(NodeType::like);
        let by_name: BTreeMap<String, NodeType> = workers.map(|worker| (worker.name.clone(), worker)).collect();
        addable.extend(by_name.into_values().map(|worker| NodeType { visibility: Visibility::Running, ..worker }));
    }
    addable.sort_by_key(|node_type| autoscaler.node_types.iter().position(|listed| listed.name == node_type.name));
    node_types.extend(addable);
    ClusterSpec {
        node_types,
        autoscales: !autoscaler.is_off,
        max_workers: autoscaler.spare_workers.map(|spare| spare.saturating_add(workers)),
        has_unlisted_types: !growth.is_published && !autoscaler.is_off,
    }
}

/// Predicts whether Ray would place each workload in what is free, taken alone. A workload of several requests gets
/// `None`.
pub fn placed_now(snapshot: &Snapshot, workloads: &[Workload], steps: u64) -> Vec<Option<Prediction>> {
    let scenarios = Scenarios::new(snapshot);
    let is_single = |workload: &Workload| workload.min == 1 && workload.max == 1;
    let predict = |workload| is_single(workload).then(|| scenarios.forecast(&Workload::demand(workload), steps));
    workloads.iter().map(predict).collect()
}

/// Lowers the severity of each placer miss that Ray would avoid at present. Its placer goes by what is free, so it can
/// find an arrangement that it misses in the emptied cluster.
pub fn temper_misses(findings: &mut [Finding], placed_now: &[Option<Prediction>]) {
    for finding in findings {
        let Cause::PlacerMiss { sometimes } = &mut finding.cause else { continue };
        match placed_now[finding.waiting[0]] {
            Some(Prediction::Always) => finding.severity = Severity::Note,
            Some(Prediction::Sometimes) => (*sometimes, finding.severity) = (true, Severity::Warning),
            _ => {}
        }
    }
}
