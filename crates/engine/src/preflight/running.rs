//! Checks work that fits an empty cluster beside what runs on it.

use std::collections::BTreeSet;
use std::rc::Rc;

use rayfit_core::capacity::{Holder, NewNodes};
use rayfit_core::check::{self, Crowding};
use rayfit_core::finding::{Cause, Finding, Severity, Verdict};
use rayfit_core::model::{ClusterSpec, Replica, Snapshot, Workload};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_formats::config::Work;

use super::data;
use super::diagnostic::{Diagnostic, Scope, WorkloadName};
use super::pairing::{ClusterCheck, Preflight};

/// Says why the work for a running cluster would wait there. It says nothing of a cluster in a file.
pub fn diagnostics(preflight: &Preflight, cluster: usize) -> Vec<Diagnostic> {
    let Some(snapshot) = &preflight.running else { return Vec::new() };
    let check = &preflight.clusters[cluster];
    let (mut transient, mut lasting) = (Vec::new(), Vec::new());
    let blocked = (0..check.works.len()).filter(|&index| check::is_blocked(&check.findings, index));
    let blocked_jobs: BTreeSet<usize> = blocked.filter_map(|index| check.works[index].workload.job).collect();
    for (index, work) in check.works.iter().enumerate() {
        let is_blocked = check::is_blocked(&check.findings, index)
            || work.workload.job.is_some_and(|job| blocked_jobs.contains(&job));
        if work.workload.min > 0 && !work.workload.is_superseded && !is_blocked {
            if work.workload.is_transient { transient.push(work) } else { lasting.push(work) }
        }
    }
    if transient.is_empty() && !lasting.is_empty() {
        return together(preflight, cluster, snapshot, &lasting);
    }
    // Work that ends by itself can take turns, so only the first that would wait is of interest.
    let beside_lasting = |job: &Vec<&Work>| {
        let pools: Vec<&Work> = transient.iter().copied().filter(|pool| data::is_kept_during(pool, job[0])).collect();
        together(preflight, cluster, snapshot, &[&lasting[..], &pools, job].concat())
    };
    check::by_job(transient.iter().copied(), |work| &work.workload)
        .iter()
        .map(beside_lasting)
        .find(|diagnostics| !diagnostics.is_empty())
        .unwrap_or_default()
}

/// Returns true if the cluster is a running one, and has room now for all of the work.
pub fn starts_at_once(preflight: &Preflight) -> bool {
    let mut all = (0..preflight.clusters.len()).flat_map(|cluster| diagnostics(preflight, cluster));
    preflight.running.is_some() && all.all(|diagnostic| diagnostic.verdict != Verdict::WouldWait)
}

/// Returns the cluster in which the work can grow. Of a running one, that is what the work that stays leaves.
pub fn spec_left(preflight: &Preflight, check: &ClusterCheck) -> ClusterSpec {
    match &preflight.running {
        Some(snapshot) => check::spec_left(snapshot, &replaced(preflight, check, snapshot)),
        None => check.cluster.spec.clone(),
    }
}

/// Returns true if these workloads, in place of the check's own, need not wait for anything that runs.
pub fn has_room(preflight: &Preflight, check: &ClusterCheck, workloads: &[Workload]) -> bool {
    let Some(snapshot) = &preflight.running else { return true };
    let starting: Vec<&Workload> = workloads.iter().filter(|workload| workload.min > 0).collect();
    let crowding = check::crowding(snapshot, &starting, &replaced(preflight, check, snapshot), DEFAULT_STEPS / 16);
    crowding.new_nodes.map_or(crowding.findings.is_empty(), |new_nodes| new_nodes == NewNodes::Available)
}

/// Turns the reasons for which these workloads would wait into diagnostics.
pub fn waits(
    crowding: Crowding,
    workloads: &[WorkloadName],
    cluster: Option<usize>,
    is_surge: bool,
) -> Vec<Diagnostic> {
    let Crowding { snapshot, mut findings, new_nodes } = crowding;
    match &new_nodes {
        // What a node type does not list has a note of its own.
        None | Some(NewNodes::Available | NewNodes::MaySuit) => {}
        Some(reason) if findings.is_empty() => {
            findings.push(Finding::new(Cause::NeedsNodes(reason.clone()), Severity::Warning));
        }
        Some(_) => {}
    }
    let snapshot = Rc::new(snapshot);
    let diagnostic = |finding| {
        let (snapshot, new_nodes) = (snapshot.clone(), new_nodes.clone());
        let scope = Scope::RunningCluster { cluster, snapshot, new_nodes, is_surge };
        Diagnostic::of_running_cluster(finding, scope, workloads.to_vec())
    };
    findings.into_iter().map(diagnostic).collect()
}

fn together(preflight: &Preflight, cluster: usize, snapshot: &Rc<Snapshot>, works: &[&Work]) -> Vec<Diagnostic> {
    let check = &preflight.clusters[cluster];
    let keeps_neighbours = preflight.options.keeps_neighbours;
    let workloads: Vec<_> = works.iter().map(|work| &work.workload).collect();
    let names: Vec<WorkloadName> = works.iter().map(|work| WorkloadName::of(work)).collect();
    let waits_without = |replaced: &[Holder]| {
        let mut crowding = check::crowding(snapshot, &workloads, replaced, DEFAULT_STEPS);
        if keeps_neighbours && !replaced.is_empty() {
            crowding = crowding.warn_of_every_wait();
        }
        waits(crowding, &names, Some(cluster), false)
    };

    let mut diagnostics = waits_without(&replaced(preflight, check, snapshot));
    let applications = applications(check);
    if diagnostics.is_empty() && !applications.is_empty() && !keeps_neighbours {
        let own_replicas = holders(snapshot, |replica| applications.contains(replica.application));
        if !waits_without(&own_replicas).is_empty() {
            let finding = Finding::new(Cause::NeedsOtherApplicationsGone, Severity::Note);
            let snapshot = snapshot.clone();
            let scope = Scope::RunningCluster { cluster: Some(cluster), snapshot, new_nodes: None, is_surge: false };
            diagnostics.push(Diagnostic::of_running_cluster(finding, scope, names));
        }
    }
    diagnostics
}

fn applications(check: &ClusterCheck) -> BTreeSet<&str> {
    check.works.iter().filter_map(|work| work.application.as_deref()).collect()
}

/// Deploying a Serve config replaces every application, and `rayfit app` replaces only its own.
fn replaced(preflight: &Preflight, check: &ClusterCheck, snapshot: &Snapshot) -> Vec<Holder> {
    let applications = applications(check);
    let replaces_all = !preflight.options.keeps_neighbours && !applications.is_empty();
    holders(snapshot, |replica| replaces_all || applications.contains(replica.application))
}

fn holders(snapshot: &Snapshot, is_wanted: impl Fn(&Replica) -> bool) -> Vec<Holder> {
    let replicas = check::replicas(snapshot).into_iter();
    replicas.filter(|placed| is_wanted(&placed.replica)).flat_map(|placed| placed.holders).collect()
}
