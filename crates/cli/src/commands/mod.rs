pub mod app;
pub mod autoscale;
pub mod check;
pub mod completions;
pub mod explain;
mod files;
pub mod jobs;
pub mod live;
pub mod past;
pub mod plan;
pub mod queue;
pub mod reclaim;
pub mod run;
mod scaling;
pub mod schema;
pub mod server;
pub mod snapshot;
pub mod status;
mod survey;
pub mod up;
mod watch;
pub mod web;
pub mod why;

use std::process::ExitCode;

use rayfit_core::finding::{self, Finding, Verdict};
use rayfit_core::model::{Gap, Snapshot};

use crate::failure::Failure;

pub type Outcome = Result<ExitCode, Failure>;

/// A command fails if it has a finding above a note, whatever the verdict of that finding.
fn exit_status(blocking: Option<Verdict>) -> ExitCode {
    blocking.map_or(ExitCode::SUCCESS, |_| ExitCode::FAILURE)
}

/// Finding nothing is no success if only Kubernetes answered.
fn exit_status_of_diagnosis(snapshot: &Snapshot, findings: &[Finding]) -> ExitCode {
    let is_unreached = snapshot.gaps.iter().any(|gap| matches!(gap, Gap::Gcs { .. }));
    match finding::blocking_verdict(findings) {
        None if is_unreached => ExitCode::from(3),
        blocking => exit_status(blocking),
    }
}
