//! What a change does to an application's replicas, and to what they ask for.

use std::collections::BTreeMap;

use rayfit_core::check;
use rayfit_core::model::Workload;
use rayfit_formats::app::{self, Deployment, Instance, Restart, Rollout, Update};
use serde_json::Value;

use super::change::{Change, current};
use super::error::Error;
use super::state::State;

/// The effect of a change that leaves the application deployed.
pub struct Effect<'a> {
    pub name: &'a str,
    /// The new config, with the options that its code is known to set.
    pub outline: Value,
    /// What it asks for before and after the change, by deployment or model.
    pub old_workloads: Vec<(String, Workload)>,
    pub workloads: Vec<(String, Workload)>,
    /// One for each deployment that it has now.
    pub rollouts: Vec<Rollout>,
    /// Replicas that serve now may be replaced.
    pub replaces_replicas: bool,
    /// It may ask for something else than it does now. Otherwise what is unknown about it stays as it is.
    pub changes_needs: bool,
    /// Its code or its arguments are new, so it may set other options than those seen so far.
    pub has_new_code: bool,
    /// The outline says what each deployment asks for.
    pub shows_all_needs: bool,
}

/// Works out the effect of each change that leaves its application deployed.
pub fn effects<'a>(state: &State, changes: &'a [Change]) -> Result<Vec<Effect<'a>>, Error> {
    let deployed = changes.iter().filter_map(|change| Some((change, change.after.as_ref()?)));
    deployed.map(|(change, after)| effect(state, change, after)).collect()
}

fn effect<'a>(state: &State, change: &'a Change, after: &Value) -> Result<Effect<'a>, Error> {
    let name = change.name.as_str();
    // A config that has run before shows what its code sets, even where an override hides that now.
    let mut saved = state.history.of(name).iter();
    let seen = saved.rfind(|revision| app::is_alike(&revision.config, after) && revision.shows_options());
    let source = seen.filter(|_| !app::is_alike(&change.source.config, after)).unwrap_or(&change.source);
    let outline = app::outline(after, Some(&source.config), &source.deployments);
    let capacity = state.options()?.remove("target_capacity").unwrap_or_default();
    let workloads = app::workloads(&outline, &capacity);
    let mut effect = Effect {
        name,
        shows_all_needs: app::shows_all_needs(&outline, std::iter::empty()),
        outline,
        old_workloads: Vec::new(),
        workloads,
        rollouts: Vec::new(),
        replaces_replicas: false,
        changes_needs: true,
        has_new_code: is_other_code(&source.config, after),
    };
    let Some(running) = current(state, name)? else { return Ok(effect) };

    let before = &running.config;
    let rebuilds_for_policies = state.instance.as_ref().and_then(Instance::rebuilds_for_policies);
    let update = Update { before, after, outline: &effect.outline, target_capacity: &capacity, rebuilds_for_policies };
    let listed = state.applications.get(name).map_or(&[][..], |application| &application.deployments);
    let unlisted = if listed.is_empty() { left_by_last_build(state, name) } else { Vec::new() };
    effect.rollouts = update.rollouts(listed);
    // Serve does not show which config those replicas have, and keeps them if it is the new one.
    let uncertain = |rollout: Rollout| Rollout { restart: Restart::Perhaps, ..rollout };
    effect.rollouts.extend(update.rollouts(&unlisted).into_iter().map(uncertain));
    // A RayService's status lists no deployments during a build either, and then nothing says whether any serves.
    let may_serve_unseen = effect.rollouts.is_empty()
        && state.snapshot.is_none()
        && state.service.as_ref().is_some_and(|service| service.cluster_name().is_some());
    effect.replaces_replicas = may_serve_unseen || effect.rollouts.iter().any(Rollout::replaces_replicas);

    effect.old_workloads = app::workloads(&app::outline(before, Some(before), &running.deployments), &capacity);
    let is_same_import = before["import_path"] == after["import_path"];
    let may_name_other_model = !app::model_files(after).is_empty() && !app::is_same(&before["args"], &after["args"]);
    effect.changes_needs = !is_same_import
        || may_name_other_model
        || !effect.old_workloads.iter().all(|old| effect.workloads.contains(old))
        || effect.old_workloads.len() != effect.workloads.len();
    let names = effect.rollouts.iter().filter(|_| is_same_import).map(|rollout| rollout.deployment.as_str());
    effect.shows_all_needs = app::shows_all_needs(&effect.outline, names);
    Ok(effect)
}

fn is_other_code(a: &Value, b: &Value) -> bool {
    let parts = ["/import_path", "/args", "/runtime_env/working_dir", "/runtime_env/py_modules"];
    let part = |config: &Value, path: &str| config.pointer(path).cloned().unwrap_or_default();
    parts.iter().any(|path| !app::is_same(&part(a, path), &part(b, path)))
}

/// Finds deployments from their running replicas. During a build, and after one has failed, Serve lists no deployments
/// though the old replicas still serve.
fn left_by_last_build(state: &State, application: &str) -> Vec<Deployment> {
    let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
    for placed in state.snapshot.iter().flat_map(check::replicas) {
        if placed.replica.application == application {
            *counts.entry(placed.replica.deployment).or_default() += 1;
        }
    }
    let deployment = |(name, count): (&str, u64)| Deployment {
        name: name.to_owned(),
        replicas: Some((count, count)),
        ..Deployment::default()
    };
    counts.into_iter().map(deployment).collect()
}
