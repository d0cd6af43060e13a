//! Demands that waiting cannot help. Work is removed on this verdict, so a demand is left out on any doubt.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::capacity::{self, Scenario, Scenarios};
use crate::finding::{Cause, Class, Finding};
use crate::model::{Demand, Snapshot, resource};
use crate::place::Prediction;

/// How certain it is that a demand will never be placed, the most certain first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Infeasible {
    /// No node would help, or the autoscaler has no type that would.
    ForGood,
    /// No autoscaler runs, but a node can still join: Slurm may start one, or Kubernetes replace a pod.
    UnlessNodeJoins,
}

/// Which evidence makes a demand infeasible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// It fits no node that runs or is known to be addable, even in an empty cluster.
    KnownNodes,
    /// The autoscaler has also ruled out any other type, or Ray's placer always misses it in a cluster that cannot
    /// grow. `steps` is the budget of that prediction.
    AllNodes { steps: u64 },
}

/// Returns the infeasible demands by their index, with the work that waits behind them.
pub fn infeasible(snapshot: &Snapshot, findings: &[Finding], evidence: Evidence) -> BTreeMap<usize, Infeasible> {
    let mut infeasible = BTreeMap::new();
    // An autoscaler that is not seen may be adding the very node that is needed.
    if snapshot.may_hide_autoscaler() {
        return infeasible;
    }
    let limited = findings.iter().filter(|finding| matches!(finding.cause, Cause::ScaleLimit { .. }));
    let limited: BTreeSet<&usize> = limited.flat_map(|finding| &finding.waiting).collect();
    let lists_its_types = snapshot.autoscaler.as_ref().is_none_or(|autoscaler| !autoscaler.node_types.is_empty());
    let scenarios = LazyCell::new(|| Scenarios::new(snapshot));
    let is_final = |cause: &Cause, demand: &Demand| match (evidence, cause) {
        (Evidence::KnownNodes, _) => never_fits(cause),
        (Evidence::AllNodes { steps }, Cause::PlacerMiss { sometimes: false }) => {
            let emptied = scenarios.at(Scenario::Emptied);
            snapshot.autoscaler.is_none()
                && capacity::predict_request(&demand.request, emptied, steps) == Prediction::Never
        }
        _ => never_fits(cause) && (lists_its_types || demand.refused || demand.inside.is_some()),
    };
    for finding in findings {
        for &index in finding.waiting.iter().filter(|index| !limited.contains(index)) {
            let demand = &snapshot.demands[index];
            if is_final(&finding.cause, demand) {
                let certainty = certainty(snapshot, &finding.cause, demand);
                let so_far = infeasible.entry(index).or_insert(certainty);
                *so_far = certainty.min(*so_far);
            }
        }
    }
    for finding in findings {
        let of_groups: Option<Vec<Infeasible>> = finding.waiting.iter().map(|at| infeasible.get(at).copied()).collect();
        if let Some(certainty) = of_groups.into_iter().flatten().max() {
            infeasible.extend(finding.behind.iter().map(|&index| (index, certainty)));
        }
    }
    infeasible
}

fn certainty(snapshot: &Snapshot, cause: &Cause, demand: &Demand) -> Infeasible {
    let no_node_would_help = match cause {
        Cause::MisspelledResource { .. } | Cause::OutgrowsBundle { .. } | Cause::StaleDemand { .. } => true,
        // A node that joins has a new id, though it may have an old address.
        Cause::MissingNode { pins } => pins.iter().any(|pin| !resource::is_node_pin(pin)),
        _ => demand.inside.is_some(),
    };
    if no_node_would_help || snapshot.autoscaler.is_some() { Infeasible::ForGood } else { Infeasible::UnlessNodeJoins }
}

fn never_fits(cause: &Cause) -> bool {
    // That cause is about one job's groups together, and other jobs' equal groups share their demand.
    (cause.code().class() == Class::Infeasible && *cause != Cause::GroupsExceedCluster)
        || matches!(cause, Cause::OutgrowsBundle { too_small: true, .. } | Cause::StaleDemand { is_group: false })
}
