//! Further evidence for a finding about a cluster on which nothing else runs, in sentences.

use std::collections::BTreeSet;

use rayfit_core::finding::{BundleOverflow, Cause, Finding};
use rayfit_core::model::{self, Accelerator, Constraint, Kind, NodeType, Visibility, resource};
use rayfit_core::place::Shortfall;
use rayfit_engine::preflight::{ClusterCheck, Preflight};
use rayfit_formats::config::{Cluster, Group, Manager, Work};

use super::data;
use crate::phrases::{self, and, counted};

/// Returns the notes under a finding: what the work asks for, and what the cluster has.
pub fn of(preflight: &Preflight, check: &ClusterCheck, finding: &Finding) -> Vec<String> {
    let cluster = &check.cluster;
    let first = &check.works[finding.waiting[0]];
    let which_cluster = (preflight.clusters.len() > 1).then(|| format!("on {}", cluster.title));
    match &finding.cause {
        Cause::TrialOverflow(overflow) => trial_overflow(first, overflow),
        Cause::TrialDeadlock { run, .. } => {
            let (each, run) = (phrases::bundles(&first.workload.request), phrases::bundles(run));
            vec![format!("each trial holds {each}, and waits for a Train run that needs {run} besides")]
        }
        Cause::OperatorStarved(starvation) => data::details(check, finding, starvation),
        Cause::ReplicaLimit { unadvertised, .. } if unadvertised.is_empty() => Vec::from_iter(which_cluster),
        Cause::ReplicaLimit { unadvertised, .. } => {
            let reason = format!(
                "the autoscaler adds no node for it until the group declares its {} in its resources or labels",
                and(unadvertised)
            );
            [reason].into_iter().chain(which_cluster).collect()
        }
        cause => {
            let mut details = Vec::from_iter(which_cluster);
            if !matches!(cause, Cause::Undeclared { .. }) {
                details.extend(check.works_in(finding).filter(|work| !work.is_condition()).map(request));
            }
            details.extend(check.works_in(finding).flat_map(|work| work.origin.remarks.clone()));
            details.dedup();
            details.extend(what_the_cluster_has(cluster, finding));
            if cluster.spec.has_unlisted_types {
                let which = if cluster.spec.autoscales { "the" } else { "an" };
                details.push(format!("{which} autoscaler may add a node that suits it"));
            }
            details
        }
    }
}

fn request(work: &Work) -> String {
    if let Some(operator) = work.operator() {
        return format!("{} runs {}", work.name, data::request(work, operator));
    }
    if work.launch().is_some() && work.workload.kind == Kind::Group && work.workload.min > 1 {
        return format!(
            "{} asks for {} groups, each {}",
            work.name,
            work.workload.min,
            phrases::each_replica(&work.workload)
        );
    }
    format!("{} asks for {}", work.name, phrases::replicas(&work.workload, work.workload.needed(), 1))
}

fn trial_overflow(work: &Work, overflow: &BundleOverflow) -> Vec<String> {
    let has_empty_head = work.origin.coded.as_ref().is_some_and(|coded| coded.processes.has_empty_head);
    let own = if has_empty_head { "" } else { "; the trial's own process takes all of the first bundle" };
    let mut details = vec![format!("it reserves {}{own}", phrases::bundles(&work.workload.request))];
    if !overflow.workers.bundles.is_empty() {
        let workers = phrases::bundles(&overflow.workers);
        details.push(format!("its workers ask for {workers}, and cannot use what is free outside its group"));
    }
    details
}

fn what_the_cluster_has(cluster: &Cluster, finding: &Finding) -> Vec<String> {
    let node_types = &cluster.spec.node_types;
    if finding.shortage.is_some() {
        let size = |&index: &usize| group_size(cluster, &node_types[index], &cluster.groups[index]);
        let overall = |max| format!("the cluster's max_workers allows {} in all", counted(max, "worker"));
        return finding.node_types.iter().filter_map(size).chain(cluster.spec.max_workers.map(overall)).collect();
    }
    match &finding.cause {
        Cause::ExceedsNode if !finding.lacks().is_empty() => {
            finding.node_types.iter().map(|&index| nearest(&node_types[index], finding.lacks())).collect()
        }
        Cause::WrongAccelerator { asked, .. } => asked.iter().filter_map(|name| never_detected(name)).collect(),
        Cause::UnknownResource { names } => {
            names.iter().filter_map(|name| never_detected(name)).chain(resource_names(node_types)).collect()
        }
        Cause::LabelMismatch { constraints } => constraints.iter().map(|each| label_values(cluster, each)).collect(),
        _ => Vec::new(),
    }
}

fn nearest(node_type: &NodeType, lacks: &[Shortfall]) -> String {
    let each = |lack: &Shortfall| {
        let (have, need) = (phrases::quantity(&lack.resource, lack.have), phrases::amount(&lack.resource, lack.need));
        format!("{have} of the {need} needed")
    };
    format!("the nearest is a node of {}, with {}", node_type.name, and(lacks.iter().map(each)))
}

fn resource_names(node_types: &[NodeType]) -> Option<String> {
    let mut present = BTreeSet::new();
    for node_type in node_types {
        present.extend(node_type.known_resources().names().map(str::to_owned));
    }
    present.retain(|name| !resource::is_node_pin(name) && name != resource::OBJECT_STORE);
    (!present.is_empty()).then(|| format!("the cluster has {}", and(present)))
}

fn label_values(cluster: &Cluster, constraint: &Constraint) -> String {
    let key = &constraint.key;
    let mut values: BTreeSet<&String> = BTreeSet::new();
    for node_type in &cluster.spec.node_types {
        values.extend(node_type.labels.get(key));
        if let Accelerator::Hinted(models) | Accelerator::Declared(models) = &node_type.accelerator
            && key == model::ACCELERATOR_LABEL
        {
            values.extend(models);
        }
    }
    match (values.is_empty(), cluster.manager) {
        (true, Manager::KubeRay) => {
            format!("no group has {key} in its own `labels`; a pod template's labels do not reach Ray")
        }
        _ => phrases::label_values(key, values),
    }
}

/// Says what keeps a group at its size.
fn group_size(cluster: &Cluster, node_type: &NodeType, group: &Group) -> Option<String> {
    let name = &node_type.name;
    let max = node_type.max_or_unlimited();
    let pods = counted(max, if cluster.manager == Manager::KubeRay { "pod" } else { "node" });
    let max_replicas = group.max.number().unwrap_or_default() as u64;
    Some(match (&group.suspended_by, cluster.spec.autoscales) {
        _ if node_type.visibility == Visibility::Running => return None,
        (Some(_), _) => format!("group {name} has no pods, as suspend is on"),
        _ if node_type.is_head || matches!(cluster.manager, Manager::Running | Manager::Slurm) => return None,
        (None, true) => format!("group {name} may have {pods} at most"),
        (None, false) if cluster.manager == Manager::Launcher => format!("worker_ips lists {pods}"),
        (None, false) if max_replicas.saturating_mul(node_type.replica_size()) > max => format!(
            "group {name} stays at {pods}: without enableInTreeAutoscaling, its maxReplicas of {max_replicas} adds nothing"
        ),
        (None, false) => format!("group {name} has {pods}, and enableInTreeAutoscaling is off"),
    })
}

fn never_detected(name: &str) -> Option<String> {
    let model = resource::accelerator_model(name)?;
    if !name.starts_with(resource::ACCELERATOR_PREFIX) {
        return Some(format!("{name} is a custom resource: a node has it only if it is declared, whatever its GPU"));
    }
    model::is_never_detected(model)
        .then(|| format!("Ray never detects {model}: it names a model as the driver does, such as A100 or T4"))
}
