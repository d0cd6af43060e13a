//! What the operator refuses in a RayJob's own settings.

use crate::config::Field;
use crate::config::reader::Reader;

/// Reports a RayJob that has no cluster, or has settings that the operator refuses together.
pub fn check(reader: &mut Reader, spec: &Field) {
    let selector = spec.get("clusterSelector");
    if !selector.entries().is_empty() {
        selecting_job(reader, spec, &selector);
    } else if !["rayClusterSpec", "rayClusterConfig", "headGroupSpec"].iter().any(|key| spec.get(key).is_set()) {
        reader.refuse(spec, "a RayJob needs a rayClusterSpec or a clusterSelector");
    }
    for (key, least) in [
        ("ttlSecondsAfterFinished", 0),
        ("backoffLimit", 0),
        ("activeDeadlineSeconds", 1),
        ("preRunningDeadlineSeconds", 1),
    ] {
        reader.count(&spec.get(key), least);
    }
    submission_mode(reader, spec);
    deletion(reader, spec);
    let (suspend, ttl) = (spec.get("suspend"), spec.get("ttlSecondsAfterFinished"));
    let needs_shutdown = [(suspend.is_on(), suspend), (ttl.number().is_some_and(|seconds| seconds > 0.0), ttl)];
    for (_, field) in
        needs_shutdown.iter().filter(|(applies, _)| *applies && !spec.get("shutdownAfterJobFinishes").is_on())
    {
        reader
            .refuse(field, format!("{} needs shutdownAfterJobFinishes: true", field.name()))
            .advise("set that, or remove this; only KubeRay before 1.4 lets a time to live pass without it");
    }
}

fn selecting_job(reader: &mut Reader, spec: &Field, selector: &Field) {
    if selector.get("ray.io/cluster").text().is_none_or(str::is_empty) {
        reader.refuse(selector, "clusterSelector must name a cluster under ray.io/cluster; it matches no labels");
    }
    let [suspend, mode, retries] = ["suspend", "submissionMode", "backoffLimit"].map(|key| spec.get(key));
    for (is_refused, field, what) in [
        (suspend.is_on(), &suspend, "suspend"),
        (mode.text() == Some("SidecarMode"), &mode, "SidecarMode"),
        (retries.number().is_some_and(|count| count > 0.0), &retries, "a backoffLimit"),
    ] {
        if is_refused {
            reader.refuse(field, format!("the operator refuses {what} beside clusterSelector")).and_at(selector);
        }
    }
}

fn submission_mode(reader: &mut Reader, spec: &Field) {
    let mode = spec.get("submissionMode");
    let restarts = |policy: &Field| policy.text().is_some_and(|policy| policy != "Never");
    let refused = match mode.text() {
        Some("InteractiveMode") => vec![spec.get("backoffLimit").if_set().filter(|it| it.number() > Some(0.0))],
        Some("SidecarMode") => vec![
            spec.get("submitterPodTemplate").if_set(),
            spec.get("submitterConfig").if_set(),
            Some(spec.at("rayClusterSpec.headGroupSpec.template.spec.restartPolicy")).filter(restarts),
        ],
        _ => return,
    };
    for field in refused.into_iter().flatten() {
        let summary = format!("the operator refuses this {} in {}", field.name(), mode.text().unwrap_or_default());
        reader.refuse(&field, summary).and_at(&mode).advise("remove it, or use the default submissionMode");
    }
}

fn deletion(reader: &mut Reader, spec: &Field) {
    let (rules, shutdown) = (spec.at("deletionStrategy.deletionRules"), spec.get("shutdownAfterJobFinishes"));
    if !rules.items().is_empty() && shutdown.is_on() {
        reader
            .refuse(&shutdown, "the operator refuses shutdownAfterJobFinishes beside deletionRules")
            .and_at(&rules)
            .advise("keep one of the two");
    }
    let on_ending = ["onSuccess", "onFailure"].map(|key| spec.get("deletionStrategy").get(key));
    let policies = rules.items().into_iter().chain(on_ending).map(|rule| rule.get("policy"));
    for policy in policies {
        let obstacle = match policy.text() {
            Some("DeleteCluster" | "DeleteWorkers") if !spec.get("clusterSelector").entries().is_empty() => {
                spec.get("clusterSelector")
            }
            Some("DeleteWorkers") if spec.at("rayClusterSpec.enableInTreeAutoscaling").is_on() => {
                spec.at("rayClusterSpec.enableInTreeAutoscaling")
            }
            _ => continue,
        };
        let summary = format!("the operator refuses {} beside {}", policy.text().unwrap_or_default(), obstacle.name());
        reader.refuse(&policy, summary).and_at(&obstacle);
    }
}
