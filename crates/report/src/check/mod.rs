//! What `check` found, in words and at lines. These structures are the JSON output.

mod advice;
pub mod ci;
mod code;
mod commands;
mod context;
mod data;
mod details;
mod finding;
mod fix;
mod fixes;
mod gaps;
mod gpu_memory;
mod joint;
mod marks;
mod nodes;
mod running;
mod summary;
mod workload;

use rayfit_core::finding::Verdict;
use rayfit_engine::preflight::{AppliedFix, Assessment};
use schemars::JsonSchema;
use serde::Serialize;

pub use commands::Command;
pub(crate) use context::Context;
pub use context::Invocation;
pub use finding::Finding;
pub use fix::Fix;
pub(crate) use fixes::model_of;
pub use gaps::Gap;
pub use marks::Mark;
pub use workload::Workload;

use crate::shapes;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckReport")]
pub struct Report {
    schema: u32,
    pub summary: String,
    /// The last in order of the verdicts of all findings and workloads, or `unchecked` if there is no workload.
    #[schemars(with = "shapes::Verdict")]
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// What was not checked.
    pub gaps: Vec<Gap>,
    node_types: Vec<nodes::NodeType>,
    pub workloads: Vec<Workload>,
    /// The frameworks' command lines that were read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Command>,
    /// What `--fix` changed.
    pub fixed: Vec<Fix>,
    /// Where a format that needs a place for every finding puts one that has none.
    #[serde(skip)]
    first_file: Option<String>,
}

impl Report {
    /// Words a check. `applied` are the edits that `--fix` made before it.
    pub fn new(assessment: &Assessment, applied: &[AppliedFix], invocation: &Invocation) -> Self {
        let preflight = &assessment.preflight;
        let context = Context::new(assessment, invocation);
        let first_file = preflight.files.0.get(preflight.configs.relevant.first().copied().unwrap_or(0));
        Self {
            schema: 1,
            summary: nodes::headline(preflight),
            verdict: assessment.verdict(),
            findings: Finding::all(&context).into_iter().map(|(finding, _)| finding).collect(),
            gaps: assessment.gaps.iter().map(|gap| Gap::new(&context, gap)).collect(),
            node_types: preflight.clusters.iter().flat_map(|check| nodes::types(&check.cluster)).collect(),
            workloads: assessment.workloads.iter().flat_map(|result| Workload::rows(preflight, result)).collect(),
            commands: preflight.configs.launches.iter().map(|launch| Command::new(launch)).collect(),
            fixed: applied.iter().map(fixes::applied).collect(),
            first_file: first_file.map(|file| file.name.clone()),
        }
    }

    /// Returns the gaps that are not shown as findings.
    pub fn listed_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.iter().filter(|gap| !gap.is_warning)
    }
}
