//! Says before launch whether workloads fit a cluster's node types: each alone, and then all together.
//!
//! An error must hold whatever the files leave open. What depends on that gives only a note.

mod alone;
mod combined;
mod crowding;
mod data;
mod evaluator;
mod gpu_memory;
mod jobs;
mod joint;
mod planning;
mod reach;
mod replicas;
mod rewrites;
mod running;
mod shortage;
mod tune;

pub use crowding::{Crowding, competing, crowding, request_of};
pub use data::{ActorPool, DataOutcome, Operator, Program, adjustments, check_data, finishes};
pub use gpu_memory::{MemoryOutcome, check_memory, with_engine_gpus};
pub use jobs::{by_job, fit_at_once};
pub use joint::joint_limit;
pub use planning::{Posed, capped, pose, with_stated_devices};
pub use reach::{Ceiling, Reach};
pub use replicas::{PlacedReplica, free_unlisted_replicas, replicas};
pub use rewrites::{pins_suffice, rewrites};
pub use running::{placed_now, spec_left, spec_of, temper_misses};
pub use tune::{TrialWorkers, Worker, at_once, bundle_overflow, training_at_once, trial_deadlock};

use std::collections::BTreeSet;

use crate::finding::{Cause, Finding, Outlook, Severity};
use crate::model::{ClusterSpec, Workload};
use combined::Load;
use evaluator::Evaluator;

/// Returns the findings for the workloads on an empty cluster. `steps` is the budget of each single search.
pub fn check(spec: &ClusterSpec, workloads: &[Workload], steps: u64) -> Vec<Finding> {
    let evaluator = Evaluator { spec, steps };
    let sample = sample(spec);
    let mut findings = Vec::new();
    for (index, workload) in
        workloads.iter().enumerate().filter(|(_, workload)| workload.max > 0 && workload.inside.is_none())
    {
        let load = Load { index, workload, count: workload.needed() };
        // More nodes can mislead Ray's placer of groups, and cannot harm a single bundle.
        let is_single = workload.request.bundles.len() == 1 && workload.actor_selectors.is_empty();
        let fits = |spec: &ClusterSpec| alone::findings(&Evaluator { spec, steps }, load).is_empty();
        if !(is_single && sample.as_ref().is_some_and(fits)) {
            findings.extend(alone::findings(&evaluator, load));
        }
    }
    let (transient, lasting): (Vec<Load>, Vec<Load>) =
        at_minimum(workloads, &findings).into_iter().partition(|load| load.workload.is_transient);
    let together = |loads: &[Load]| if loads.len() > 1 { shortage::findings(&evaluator, loads) } else { Vec::new() };
    let mut joint = together(&lasting);
    if joint.iter().all(|finding| finding.severity == Severity::Note) {
        let jobs = by_job(transient, |load| load.workload);
        joint.extend(jobs.iter().flat_map(|job| together(&[&lasting[..], job].concat())));
    }
    // What leaves one workload open leaves their sum open too, and is not said twice.
    let has_undeclared = findings.iter().any(is_undeclared);
    findings.extend(joint.into_iter().filter(|finding| !(has_undeclared && is_undeclared(finding))));
    let (undeclared, mut findings): (Vec<_>, Vec<_>) = findings.into_iter().partition(is_undeclared);
    findings.extend(merged(&undeclared));
    for finding in findings.iter_mut().filter(|_| spec.has_unlisted_types) {
        if !matches!(finding.cause, Cause::MisspelledResource { .. }) {
            finding.severity = finding.severity.min(Severity::Warning);
        }
    }
    findings
}

/// Returns a part of a cluster that has very many node types, as a running one does. Most work fits that already.
fn sample(spec: &ClusterSpec) -> Option<ClusterSpec> {
    const SIZE: usize = 128;
    let stride = spec.node_types.len() / SIZE;
    let node_types = || spec.node_types.iter().step_by(stride).cloned().collect();
    (stride > 1 && spec.max_workers.is_none()).then(|| ClusterSpec { node_types: node_types(), ..*spec })
}

fn is_undeclared(finding: &Finding) -> bool {
    matches!(finding.cause, Cause::Undeclared { .. })
}

fn merged(undeclared: &[Finding]) -> Option<Finding> {
    fn union<T: Ord + Clone>(undeclared: &[Finding], part: impl Fn(&Finding) -> &[T]) -> Vec<T> {
        undeclared.iter().flat_map(part).cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }
    let names = union(undeclared, |finding| if let Cause::Undeclared { names } = &finding.cause { names } else { &[] });
    Some(Finding {
        waiting: union(undeclared, |finding| &finding.waiting),
        node_types: union(undeclared, |finding| &finding.node_types),
        ..Finding::new(Cause::Undeclared { names }, undeclared.first()?.severity)
    })
}

/// Says whether the workload with this index fits the empty cluster, by the findings of a check.
pub fn outlook(findings: &[Finding], workload: usize) -> Outlook {
    if is_blocked(findings, workload) {
        Outlook::StillBlocked
    } else if findings.iter().any(|finding| is_undeclared(finding) && finding.waiting.contains(&workload)) {
        Outlook::MayFit
    } else {
        Outlook::PlacedOnceFree
    }
}

/// Returns true if a warning or an error concerns the workload with this index.
pub fn is_blocked(findings: &[Finding], workload: usize) -> bool {
    findings.iter().any(|finding| finding.severity > Severity::Note && finding.waiting.contains(&workload))
}

/// Returns the workloads for which [`is_blocked`] holds.
fn blocked(findings: &[Finding]) -> BTreeSet<usize> {
    let serious = findings.iter().filter(|finding| finding.severity > Severity::Note);
    serious.flat_map(|finding| &finding.waiting).copied().collect()
}

fn at_minimum<'a>(workloads: &'a [Workload], findings: &[Finding]) -> Vec<Load<'a>> {
    let blocked = blocked(findings);
    let loads = workloads.iter().enumerate().map(|(index, workload)| Load { index, workload, count: workload.min });
    loads.filter(|load| load.count > 0 && !load.workload.is_superseded && !blocked.contains(&load.index)).collect()
}
