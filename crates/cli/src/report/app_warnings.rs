//! What to know before a change to an application.

use rayfit_formats::app::Instance;
use serde_json::Value;

use super::phrases::{and, shell_word};
use crate::app::{Change, State};

/// A command, where there is one, follows on a line of its own.
pub fn warnings(state: &State, changes: &[Change], verb: &str, document: &Value) -> Vec<String> {
    let is_changed = |name: &String| changes.iter().any(|change| change.name == *name);
    let others = || state.applications.iter().filter(|(name, each)| !is_changed(name) && each.config.is_some());
    let rebuilt: Vec<&String> = others()
        .filter(|(_, each)| each.deployments.is_empty() && each.status.starts_with("DEPLOY"))
        .map(|(name, _)| name)
        .collect();
    let is_last = others().next().is_none() && changes.iter().all(|change| change.after.is_none());
    let has_started = state.service.is_some() || state.instance.as_ref().is_some_and(Instance::has_started);
    let options = document
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key)
        .filter(|key| *key != "applications" && (*key != "logging_config" || state.service.is_some()));
    let ignored: Vec<&String> = options.filter(|_| has_started && document.get("applications").is_some()).collect();
    let is_started = changes.iter().any(|change| change.before.is_none()) && matches!(verb, "set" | "restart");
    let each = [
        (!rebuilt.is_empty()).then(|| format!("any change makes Serve start the unfinished or failed build of {} again.", and(rebuilt))),
        (!ignored.is_empty()).then(|| format!("only applications are applied; Serve keeps its own {}.", and(ignored))),
        is_started.then(|| "it is stopped, and this starts it.".to_owned()),
        state.history_file.as_ref().map(|path| format!("through the dashboard, configs are saved only on this machine, in {path}. The GCS's address saves them with the cluster.")),
        state.service.as_ref().map(|_| "applying the RayService's old manifest, by hand or by GitOps, undoes this.".to_owned()),
        state.service.as_ref().and_then(|service| service.standstill()).map(|reason| format!("the operator passes no change on for now: {reason}")),
        state.service.as_ref().filter(|service| service.is_upgrading()).map(|_| "the operator is building a new cluster, and this goes only to that one.".to_owned()),
        state.service.as_ref().filter(|_| is_last).map(|_| {
            "this is the last application. With none the RayService is not ready, its pods keep running, and a new cluster would never be switched to.".to_owned()
        }),
        state.instance.as_ref().filter(|_| state.service.is_none()).and_then(|instance| managed(instance, changes, verb)),
    ];
    each.into_iter().flatten().collect()
}

/// KubeRay tells a head pod what it belongs to. From outside, only the pod's name hints at it.
fn managed(instance: &Instance, changes: &[Change], verb: &str) -> Option<String> {
    let variable = |name: &str| std::env::var(name).ok();
    let is_certain = variable("RAY_USAGE_STATS_EXTRA_TAGS").is_some_and(|tags| tags.contains("kuberay_crd=RayService"));
    let of_pod = || Some(instance.head_pod()?.rsplit_once("-head")?.0.to_owned());
    let cluster = variable("RAY_CLUSTER_NAME").filter(|_| is_certain).or_else(of_pod);
    // The operator adds five random characters to the RayService's name.
    let service = cluster.as_deref().and_then(|name| name.rsplit_once('-')).filter(|(_, random)| random.len() == 5);
    let service = service.map(|(name, _)| name.trim_end_matches("-raycluster")).or(is_certain.then_some("NAME"))?;
    let namespace = variable("RAY_CLUSTER_NAMESPACE")
        .filter(|_| is_certain)
        .map(|namespace| format!("{namespace}/"))
        .unwrap_or_default();
    let subject = if verb == "apply" { "FILE".to_owned() } else { shell_word(&changes.first()?.name) };
    let lead = if is_certain {
        "a RayService manages this cluster, and its operator will"
    } else {
        "if a RayService manages this cluster, as its pod's name suggests, the operator will"
    };
    let rest = if verb == "set" { " ..." } else { "" };
    Some(format!(
        "{lead} undo this change sooner or later. To make it last:\nrayfit app {verb} {subject}{rest} --service {}",
        shell_word(&format!("{namespace}{service}"))
    ))
}
