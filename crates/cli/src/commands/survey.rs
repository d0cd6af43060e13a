//! `rayfit why --namespace` and `--all-namespaces`.

use std::process::ExitCode;

use rayfit_cluster::kube::{Login, Scope};
use rayfit_engine::survey::survey;
use rayfit_report::survey::{ResourceState, Survey};
use rayfit_report::text;

use super::{Outcome, live};
use crate::args::{Why, kube};
use crate::terminal;

/// Returns true if a `why` that names no cluster is about Kubernetes, as it always is under kubectl.
pub fn is_asked_for(args: &Why) -> bool {
    args.all_namespaces || args.live.kube.login() != Login::default() || kube::is_kubectl_plugin()
}

pub fn run(args: &Why) -> Outcome {
    let scope = if args.all_namespaces { Scope::AllNamespaces } else { Scope::Namespace };
    let found = live::block_on(async { Ok(survey(&args.live.kube.login(), scope, args.live.timeout).await?) })?;
    let report = Survey::new(&found);
    terminal::print_report(&report, args.package.form(args.json), text::survey)?;
    let has = |state| report.in_state(state).next().is_some();
    Ok(match (has(ResourceState::Stuck), has(ResourceState::Unchecked)) {
        (true, _) => ExitCode::FAILURE,
        (false, true) => ExitCode::from(3),
        (false, false) => ExitCode::SUCCESS,
    })
}
