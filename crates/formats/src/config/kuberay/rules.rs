//! What the API server or the operator refuses in a resource as a whole.

use rayfit_core::finding::{Code, Severity};
use rayfit_core::model::RayVersion;

use super::node;
use super::object::Object;
use crate::config::Field;
use crate::config::reader::Reader;

pub const V2_VARIABLE: &str = "RAY_enable_autoscaler_v2";

/// Reports a resource's name that has invalid characters, or is too long for its kind.
pub fn name(reader: &mut Reader, object: &Object) {
    let field = object.document.at("metadata.name");
    // A document with no apiVersion is a part of a resource, or is made from another, which may give it any name.
    if !object.document.get("apiVersion").is_set() {
        return;
    }
    if object.name.is_empty() {
        let summary = format!("Kubernetes refuses a {} that has no name", object.kind);
        reader.refuse(&field, summary).advise("set metadata.name, or metadata.generateName for `kubectl create`");
    }
    // A name with a placeholder is filled in before it is applied.
    let Some(name) = field.text().filter(|name| !name.is_empty() && !field.is_unknown()) else { return };
    let longest = match object.kind {
        "RayCluster" => 53,
        "RayCronJob" => 36,
        _ => 47,
    };
    let is_label = name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if !is_label {
        reader.refuse(&field, "the name must be lower-case letters, digits and hyphens, and start with a letter");
    } else if name.len() > longest {
        reader.refuse(
            &field,
            format!("a {}'s name may have {longest} characters, and this has {}", object.kind, name.len()),
        );
    }
}

/// Reports the autoscaler and authentication settings that the operator refuses, and images of differing releases.
pub fn cluster(reader: &mut Reader, object: &Object, spec: &Field) {
    let (head, workers) = (spec.get("headGroupSpec"), spec.get("workerGroupSpecs").items());
    let autoscales = spec.get("enableInTreeAutoscaling").is_on();
    let version = spec.at("autoscalerOptions.version");
    let variable = node::variable(&head, V2_VARIABLE);
    let is_switched_on = variable.as_ref().is_some_and(|each| matches!(each.get("value").text(), Some("1" | "true")));
    let is_v2 = version.text() == Some("v2");
    match variable.map(|variable| variable.get("name")) {
        Some(named) if autoscales && version.is_set() => {
            reader
                .refuse(&named, format!("{V2_VARIABLE} may not be set beside autoscalerOptions.version"))
                .and_at(&version);
        }
        Some(named) if is_switched_on && !autoscales => {
            reader.refuse(&named, format!("{V2_VARIABLE} may not be on without enableInTreeAutoscaling"));
        }
        _ => {}
    }
    for group in std::iter::once(&head).chain(&workers) {
        let policy = group.at("template.spec.restartPolicy");
        if autoscales && is_v2 && policy.text().is_some_and(|policy| policy != "Never") {
            reader.refuse(&policy, "autoscaler v2 needs restartPolicy to be Never or unset");
        }
        if autoscales && group.get("suspend").is_on() {
            reader.refuse(&group.get("suspend"), "a group may not be suspended while enableInTreeAutoscaling is on");
        }
        if group.get("idleTimeoutSeconds").is_set() && !is_v2 && !is_switched_on {
            reader.refuse(
                &group.get("idleTimeoutSeconds"),
                "a group's idleTimeoutSeconds needs autoscalerOptions.version: v2",
            );
        }
    }
    let ray = spec.get("rayVersion");
    // The operator takes Ray's version from `rayVersion` alone, and refuses a feature if that is left out.
    let is_before =
        |minor| !ray.is_set() || ray.text().and_then(RayVersion::parse).is_some_and(|ray| ray < RayVersion(2, minor));
    for priority in
        workers.iter().map(|group| group.get("priority")).filter(|priority| priority.number().is_some_and(|n| n != 0.0))
    {
        if is_before(56) || !(is_v2 || is_switched_on) {
            reader.refuse(
                &priority,
                "a group's priority needs autoscalerOptions.version: v2, and rayVersion 2.56 or later",
            );
        }
    }
    workers.iter().for_each(|worker| same_release(reader, &head, worker));
    let (mode, kubernetes_tokens) = (spec.at("authOptions.mode"), spec.at("authOptions.enableK8sTokenAuth"));
    if mode.text() == Some("token") && is_before(52) {
        reader.refuse(&mode, "token authentication needs rayVersion 2.52 or later").and_at(&ray);
    }
    if kubernetes_tokens.is_on()
        && (is_before(55)
            || mode.text() != Some("token")
            || object.kind != "RayCluster"
            || spec.at("authOptions.secretName").is_set())
    {
        reader.refuse(
            &kubernetes_tokens,
            "enableK8sTokenAuth needs a RayCluster with rayVersion 2.55 or later, mode: token, and no secretName",
        );
    }
}

/// Warns if a worker's Ray version differs from the head's. Only Ray's own images are compared, because another image's
/// tag need not be Ray's version.
fn same_release(reader: &mut Reader, head: &Field, worker: &Field) {
    let images = [head, worker].map(|group| node::container(group).get("image"));
    let release = |image: &Field| {
        let tag = image.text()?.split_once("rayproject/ray")?.1.split_once(':')?.1;
        let numbers: Vec<&str> = tag.split(['.', '-']).take(3).collect();
        (numbers.len() == 3 && numbers.iter().all(|number| number.parse::<u32>().is_ok())).then(|| numbers.join("."))
    };
    if let [Some(of_head), Some(of_worker)] = images.each_ref().map(release)
        && of_head != of_worker
    {
        let summary = format!("workers with Ray {of_worker} never join a head with Ray {of_head}");
        reader
            .refuse(&images[1], summary)
            .only(Severity::Warning)
            .and_at(&images[0])
            .advise("use one release for both")
            .code = Code::PodNotJoined;
    }
}

/// Reports a RayService's named head service, and an incremental upgrade that lacks its settings.
pub fn service(reader: &mut Reader, spec: &Field) {
    if let Some(name) = spec.at("rayClusterConfig.headGroupSpec.headService.metadata.name").if_set() {
        reader.refuse(&name, "since KubeRay 1.3, a RayService may not name its head service").advise("remove the name");
    }
    reader.count(&spec.get("rayClusterDeletionDelaySeconds"), 0);
    let upgrade = spec.at("upgradeStrategy.type");
    let can_be_gradual = spec.at("rayClusterConfig.enableInTreeAutoscaling").is_on()
        && spec.at("upgradeStrategy.clusterUpgradeOptions").is_set();
    if upgrade.text().is_some_and(|kind| kind.contains("Incremental")) && !can_be_gradual {
        reader.refuse(&upgrade, "an incremental upgrade needs enableInTreeAutoscaling and clusterUpgradeOptions");
    }
}
