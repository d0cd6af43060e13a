//! Why work would wait on a running cluster, in the words of `why`.

use rayfit_core::capacity::NewNodes;
use rayfit_core::finding::{Cause, Class, Finding};
use rayfit_core::model::Snapshot;

use super::fix::Fix;
use crate::shell::ClusterFlags;
use crate::{phrases, why};

/// The sentences and fixes of one wait.
pub struct Wait {
    pub summary: String,
    pub details: Vec<String>,
    pub fixes: Vec<Fix>,
}

/// Words a finding about the workloads with these `names`. `flags` reach the same cluster.
pub fn wait(
    snapshot: &Snapshot,
    finding: &Finding,
    new_nodes: Option<&NewNodes>,
    names: &[String],
    flags: &ClusterFlags,
) -> Wait {
    let is_unsure = matches!(new_nodes, Some(NewNodes::MaySuit | NewNodes::Unknown))
        || finding.code().class() == Class::Unknown
        || matches!(finding.cause, Cause::PlacerMiss { sometimes: true } | Cause::FractionalSplit { likely: true });
    let lead = format!("{} {} wait", phrases::and(names), if is_unsure { "may" } else { "would" });
    let scaling = new_nodes.and_then(scaling);
    let bare = |summary: String| Wait { summary, details: Vec::new(), fixes: Vec::new() };
    match finding.cause {
        Cause::NeedsOtherApplicationsGone => bare(
            "the room is there only once Serve's other applications are gone: `serve deploy` deletes those that its \
             config leaves out, but not those from `serve.run`"
                .to_owned(),
        ),
        Cause::NeedsNodes(_) => {
            let reason = scaling.map(|reason| format!(", and {reason}")).unwrap_or_default();
            bare(format!("{lead}: more nodes must be added for it{reason}"))
        }
        _ => {
            let worded = why::Finding::new(snapshot, finding, flags);
            let details = scaling.into_iter().chain(worded.amounts_and_holders()).collect();
            let fix = |fix: why::Fix| Fix { python: fix.python, ..Fix::advice(fix.summary, fix.command) };
            Wait {
                summary: format!("{lead}: {}", worded.summary),
                details,
                fixes: worded.fixes.into_iter().map(fix).collect(),
            }
        }
    }
}

fn scaling(new_nodes: &NewNodes) -> Option<String> {
    Some(match new_nodes {
        NewNodes::NotAdded => return None,
        NewNodes::Available => "the autoscaler can add the nodes for it".to_owned(),
        NewNodes::AutoscalerStopped => "the autoscaler has stopped".to_owned(),
        NewNodes::Failing(node_types) => format!("the autoscaler fails to launch {}", phrases::and(node_types)),
        NewNodes::AtLimit => "the autoscaler's limits leave too little room beside what runs".to_owned(),
        NewNodes::MaySuit | NewNodes::Unknown => {
            "the autoscaler does not show whether it can add a node that would do".to_owned()
        }
    })
}
