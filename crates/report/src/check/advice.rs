//! Next steps that cannot be tried on the files.

use rayfit_core::finding::{Cause, Code, Finding};
use rayfit_core::model::resource;
use rayfit_core::place::Proof;
use rayfit_engine::preflight::ClusterCheck;
use rayfit_formats::config::{Cluster, Work, edits};

use super::fix::Fix;
use crate::kubectl;
use crate::phrases::{self};
use crate::shell::{ClusterFlags, shell_word};

/// `work` is the first that the finding is about.
pub fn of(work: &Work, finding: &Finding) -> Option<Fix> {
    let summary = match (&finding.cause, &finding.proof) {
        (Cause::PlacerMiss { .. }, _) if work.origin.coded.is_some() => "add a node, or make the bundles equal",
        (Cause::PlacerMiss { .. }, _) => {
            "add a node, or tie each bundle to a group with placement_group_bundle_label_selector"
        }
        (Cause::ActorSelectorIgnored { .. }, _) => {
            "give the first bundle the same selector, in placement_group_bundle_label_selector"
        }
        (Cause::LabelMismatch { .. }, _) => "change the selector, or give a group the label",
        (Cause::MissingNode { .. }, _) => "pin it to an address that `ray list nodes` shows",
        (Cause::ExceedsNode, Some(Proof::TooLarge { need, .. })) => {
            &format!("use nodes with at least {}", phrases::shape(&need.only(|name| !resource::is_marker(name))))
        }
        (Cause::Undeclared { .. }, _) => {
            "check against the running cluster with --address, or declare that in the file"
        }
        (Cause::TrialDeadlock { safe: 0, .. }, _) => "give the Train run fewer workers, or add a node",
        (Cause::OperatorStarved(_), _) => {
            let each = phrases::each_replica(&work.workload);
            let or_else = if finding.fixes.is_empty() { "ask for less, or" } else { "or" };
            &format!("{or_else} add a node, so that there is room for {each} beside the rest")
        }
        _ => return None,
    };
    Some(Fix::advice(summary, None))
}

/// Says what an entrypoint's resources are for, where they leave a job no room. Users often mean them for the whole job.
pub fn of_entrypoint(check: &ClusterCheck, finding: &Finding) -> Option<Fix> {
    let is_too_large = matches!(finding.code(), Code::ExceedsNode | Code::ExceedsCluster);
    let summary = "if the driver itself does not use them, ask for fewer resources for the entrypoint: the job's tasks \
                   and actors ask for their own";
    let has_entrypoint = check.works_in(finding).any(|work| work.origin.is_entrypoint);
    (is_too_large && has_entrypoint).then(|| Fix::advice(summary, None))
}

/// Gives the command that sets groups to these sizes in the RayCluster that a RayService or RayJob has already made.
///
/// KubeRay copies `replicas` and `maxReplicas` only when it makes the RayCluster, so an edit of its owner is not enough.
pub fn patch_running_cluster(cluster: &Cluster, sizes: &[(usize, u64)], flags: &ClusterFlags) -> Option<Fix> {
    let (kind, name) = (cluster.kind, &cluster.name);
    if !matches!(kind, "RayService" | "RayJob") {
        return None;
    }
    let mut steps = Vec::new();
    for &(index, nodes) in sizes {
        let counts = edits::counts_for(cluster, &[(index, nodes)]);
        let counts: Vec<_> = counts.iter().map(|(field, count)| (field.name(), *count)).collect();
        // The head comes first among the node types.
        steps.extend(kubectl::group_steps(index.checked_sub(1)?, &cluster.spec.node_types[index].name, &counts));
    }

    // The RayCluster's name has a random suffix. During an upgrade these labels find both the old and the new one.
    let selector = shell_word(&format!("ray.io/originated-from-crd={kind},ray.io/originated-from-cr-name={name}"));
    let namespace = cluster.namespace.as_deref().map(|name| format!(" -n {}", shell_word(name))).unwrap_or_default();
    let clusters = format!("{namespace} $(kubectl get raycluster{namespace} -l {selector} -o name)");
    let command = flags.in_context(&kubectl::patch(clusters.trim_start(), &steps));
    let summary =
        format!("if {} already runs, KubeRay ignores that edit; make it in its RayCluster too", cluster.title);
    Some(Fix::advice(summary, Some(command)))
}
