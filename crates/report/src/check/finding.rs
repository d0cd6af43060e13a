//! One finding of a check, put together from its sentences, fixes and lines.

use rayfit_core::finding::{Cause, Code, Severity, Verdict};
use rayfit_engine::preflight::{Diagnostic, Scope};
use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::fix::Fix;
use super::marks::{self, Mark};
use super::{details, fixes, gaps, gpu_memory, running, summary};
use crate::explain::Explanation;
use crate::shapes;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckFinding")]
pub struct Finding {
    #[schemars(with = "shapes::Code")]
    pub code: Code,
    #[schemars(with = "shapes::Severity")]
    pub severity: Severity,
    /// What this finding alone means for the work.
    #[schemars(with = "shapes::Verdict")]
    pub verdict: Verdict,
    pub summary: String,
    pub details: Vec<String>,
    cluster: Option<String>,
    pub workloads: Vec<String>,
    /// `--allow` has made it a note.
    pub allowed: bool,
    pub fixes: Vec<Fix>,
    /// What asks comes before what offers.
    pub locations: Vec<Mark>,
}

impl Finding {
    /// Words every diagnostic of a check, and returns each beside its words.
    pub(crate) fn all<'a>(context: &Context<'a>) -> Vec<(Self, &'a Diagnostic)> {
        let diagnostics = context.assessment.diagnostics.iter();
        let mut all: Vec<_> = diagnostics.map(|diagnostic| (Self::new(context, diagnostic), diagnostic)).collect();
        // An anchor that several groups share is one mistake.
        all.dedup_by(|(a, _), (b, _)| a.summary == b.summary && a.locations == b.locations);
        all
    }

    fn new(context: &Context, diagnostic: &Diagnostic) -> Self {
        let (preflight, finding) = (context.preflight, &diagnostic.finding);
        let mut worded = Self {
            code: finding.code(),
            severity: finding.severity,
            verdict: diagnostic.verdict,
            summary: Explanation::of(finding.code()).summary.to_owned(),
            details: Vec::new(),
            cluster: None,
            workloads: diagnostic.workloads.iter().map(|workload| workload.name.clone()).collect(),
            allowed: diagnostic.is_allowed,
            fixes: Vec::new(),
            locations: Vec::new(),
        };
        match (&diagnostic.scope, &finding.cause) {
            (Scope::Files, Cause::ConfigFault { fault, .. }) => {
                let fault = &preflight.configs.faults[*fault];
                worded.summary.clone_from(&fault.summary);
                worded.fixes = fixes::of_fault(context, finding);
                worded.locations = marks::of_fault(&preflight.files, fault);
            }
            (Scope::Files, Cause::Unchecked { gap }) => {
                let gap = &context.assessment.gaps[*gap];
                (worded.summary, worded.fixes) = gaps::warning(context, gap);
                worded.locations = marks::of_spots(&preflight.files, &gap.spots);
            }
            (scope, cause) if cause.is_about_engine() => {
                let check =
                    if let Scope::EmptyCluster { cluster } = scope { preflight.clusters.get(*cluster) } else { None };
                let work = &check.map_or(&preflight.unassigned, |check| &check.works)[finding.waiting[0]];
                worded.cluster = check.map(|check| check.cluster.title.clone());
                (worded.summary, worded.details) = gpu_memory::finding(work, cause);
                worded.fixes = fixes::of_engine(context, work, finding);
                worded.locations = match work.launch() {
                    Some(launch) => marks::of_launch(&preflight.files, launch),
                    None => marks::of_spots(&preflight.files, &gpu_memory::spots(work, finding)),
                };
            }
            // Only `app` looks for the risks of an update, and its report words them.
            (Scope::Files, _) | (_, Cause::Update(_)) => {}
            (Scope::EmptyCluster { cluster }, _) => {
                let check = &preflight.clusters[*cluster];
                worded.cluster = Some(check.cluster.title.clone());
                worded.summary = summary::of(preflight, check, finding);
                worded.details = details::of(preflight, check, finding);
                worded.fixes = fixes::of(context, check, finding);
                worded.locations = marks::of(&preflight.files, check, finding);
            }
            (Scope::RunningCluster { cluster, snapshot, new_nodes, .. }, _) => {
                let wait = running::wait(snapshot, finding, new_nodes.as_ref(), &worded.workloads, context.flags);
                (worded.summary, worded.details, worded.fixes) = (wait.summary, wait.details, wait.fixes);
                worded.cluster = cluster.map(|index| preflight.clusters[index].cluster.title.clone());
                let headings: Vec<_> = diagnostic.workloads.iter().filter_map(|workload| workload.heading).collect();
                worded.locations = marks::of_spots(&preflight.files, &headings);
            }
        }
        worded
    }
}
