//! What to know before a change to an application. A command, where there is one, follows on a line of its own.

use rayfit_engine::apps::{self, Plan, State, Verb};
use rayfit_formats::app::{LimitDifference, Service};

use super::refusals::managed;
use crate::phrases::and;

/// Returns the warnings that go with a plan.
pub fn warnings(plan: &Plan) -> Vec<String> {
    let Plan { state, changes, verb, unapplied_options, .. } = plan;
    let mut warnings = Vec::new();
    let is_changed = |name: &String| changes.iter().any(|change| change.name == *name);
    let others = || state.applications.iter().filter(|(name, each)| !is_changed(name) && each.config.is_some());
    let building = others().filter(|(_, each)| each.deployments.is_empty() && each.status.starts_with("DEPLOY"));
    let rebuilt: Vec<&String> = building.map(|(name, _)| name).collect();
    if !rebuilt.is_empty() {
        warnings
            .push(format!("any change makes Serve start the unfinished or failed build of {} again.", and(rebuilt)));
    }
    warnings.extend(unapplied(unapplied_options));
    if changes.iter().any(|change| change.before.is_none()) && matches!(verb, Verb::Set | Verb::Restart) {
        warnings.push("it is stopped, and this starts it.".to_owned());
    }
    for change in changes.iter().filter(|change| !change.not_restored.is_empty()) {
        warnings.push(format!(
            "only the last two configs keep their environment values, so {} will have today's and not that revision's. --env NAME=VALUE gives another.",
            and(&change.not_restored)
        ));
    }
    if let Some(path) = &state.history_file {
        warnings.push(format!("through the dashboard, configs are saved only on this machine, in {path}. The GCS's address saves them with the cluster."));
    }
    if let Some(error) = state.ray_failure.as_ref().filter(|_| changes.iter().any(|change| change.after.is_some())) {
        warnings.push(format!("Ray could not be read, so work outside Serve is not counted: {error}"));
    }
    if let Some(service) = &state.service {
        let is_last = others().next().is_none() && changes.iter().all(|change| change.after.is_none());
        warnings.extend(of_service(service, is_last));
    }
    warnings.extend(of_state(state));
    warnings.extend(apps::manager(state).and_then(|manager| managed(&manager, changes, *verb)));
    warnings
}

/// Warns that these options of Serve's own are left as they are.
pub fn unapplied(options: &[&str]) -> Option<String> {
    (!options.is_empty()).then(|| format!("only applications are applied; Serve keeps its own {}.", and(options)))
}

fn of_service(service: &Service, stops_last_application: bool) -> Vec<String> {
    let mut warnings = vec!["applying the RayService's old manifest, by hand or by GitOps, undoes this.".to_owned()];
    if let Some(reason) = service.standstill() {
        warnings.push(format!("the operator passes no change on for now: {reason}"));
    }
    if service.is_upgrading() {
        warnings.push("the operator is building a new cluster, and this goes only to that one.".to_owned());
    }
    if stops_last_application {
        warnings.push("this is the last application. With none the RayService is not ready, its pods keep running, and a new cluster would never be switched to.".to_owned());
    }
    warnings
}

/// What holds for a look as well as for a change.
pub fn of_state(state: &State) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(reason) = &state.history_refusal {
        warnings.push(format!("saved revisions and stopped applications are not shown: {reason}"));
    }
    if let (Some(service), Some(Ok(cluster))) = (&state.service, &state.ray_cluster) {
        let describe = |difference: &LimitDifference| {
            let LimitDifference { group, field, in_service, in_cluster } = difference;
            format!(
                "group {group} has {field} {in_service} in the RayService and {in_cluster} in RayCluster {}",
                cluster.name()
            )
        };
        let differences = service.limit_differences(cluster);
        if !differences.is_empty() {
            warnings.push(format!(
                "{}. The RayCluster's counts hold: the operator does not pass these edits on, and uses the RayService's only for its next cluster. Edit both.",
                and(differences.iter().map(describe))
            ));
        }
    }
    warnings
}
