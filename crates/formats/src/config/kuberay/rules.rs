//! What the API server or the operator refuses.

use rayfit_core::diagnose::{Code, Severity};
use rayfit_core::model::{Offer, RayVersion};

use super::cluster::GroupSpec;
use super::{Object, node};
use crate::config::reader::Reader;
use crate::config::{Field, quantity};
use crate::yaml::Literal;

const V2_VARIABLE: &str = "RAY_enable_autoscaler_v2";

pub fn name(reader: &mut Reader, object: &Object) {
    let field = object.document.at("metadata.name");
    // A name with a placeholder is filled in before it is applied.
    let Some(name) = field.text().filter(|name| !name.contains(['$', '<'])) else { return };
    let longest = if object.kind == "RayCluster" { 53 } else { 47 };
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
    let is_before = |minor| ray.text().and_then(RayVersion::parse).is_some_and(|ray| ray < RayVersion(2, minor));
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
        && (is_before(55) || object.kind != "RayCluster" || spec.at("authOptions.secretName").is_set())
    {
        reader.refuse(
            &kubernetes_tokens,
            "enableK8sTokenAuth needs a RayCluster with rayVersion 2.55 or later, and no secretName",
        );
    }
}

/// Only the tags of Ray's own images are sure to be its version.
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

pub fn group(reader: &mut Reader, spec: &GroupSpec, is_head: bool, earlier: &[Offer]) {
    let (group, params) = (&spec.name, spec.get("rayStartParams"));
    let heading = spec.field.get("groupName");
    if !is_head && group.is_empty() {
        reader.refuse(&heading, "a worker group has no groupName");
    } else if earlier.iter().any(|offer| !offer.is_head && offer.name == *group) {
        reader.refuse(
            &heading,
            format!("two groups are called {group}, and the operator takes their pods for each other's"),
        );
    }
    if !node::container(&spec.field).is_set() {
        reader.refuse(&spec.field.at("template.spec.containers"), format!("group {group} has no container"));
    }
    for key in GroupSpec::NEWER_FIELDS.into_iter().filter(|key| spec.is_dropped(key) && spec.field.get(key).is_set()) {
        reader
            .refuse(&spec.field.get(key), format!("ray.io/v1alpha1 has no {key}, so it is dropped or refused"))
            .only(Severity::Warning)
            .advise("use apiVersion ray.io/v1");
    }
    reader.spelling(&params, "num-cpus num-gpus memory resources");
    let strings = [reader.entries(&params), spec.get("resources").entries(), spec.get("labels").entries()].concat();
    for entry in strings.iter().filter(|entry| !entry.is_string() && entry.is_set() && entry.name() != "resources") {
        quote(reader, entry, format!("{} in group {group} must be a string", entry.name()));
    }
    if let Some(labels) = params.get("labels").if_set() {
        reader
            .refuse(&labels, format!("labels may not be among the rayStartParams of group {group}"))
            .advise("move them to the group's own `labels`");
    }
    let clash = ["num-cpus", "num-gpus", "memory", "resources"].into_iter().find_map(|key| params.get(key).if_set());
    if let Some(param) = clash.filter(|_| !spec.get("resources").entries().is_empty()) {
        reader
            .refuse(
                &param,
                format!("group {group} has its own resources, which excludes {} in rayStartParams", param.name()),
            )
            .and_at(&spec.get("resources"))
            .advise("keep one of the two");
    }
    for label in
        spec.get("labels").entries().iter().filter(|label| !is_label(label.name(), label.text().unwrap_or_default()))
    {
        reader.refuse(label, format!("label {} in group {group} is not a valid Kubernetes label", label.name()));
    }
    container_resources(reader, group, &node::container(&spec.field).get("resources"));
}

fn container_resources(reader: &mut Reader, group: &str, resources: &Field) {
    let (limits, requests) = (resources.get("limits"), resources.get("requests"));
    let millis = |field: &Field| quantity::millis(field.text()?);
    for field in [limits.entries(), requests.entries()].concat().iter().filter(|field| field.is_set()) {
        if millis(field).is_none() {
            reader.refuse(
                field,
                format!("{} in group {group} is not a Kubernetes quantity, such as 500m or 8Gi", field.name()),
            );
        } else if !field.is_string() && field.number().is_some_and(|number| number.fract() != 0.0) {
            quote(reader, field, format!("a fraction for {} in group {group} must be a string", field.name()));
        }
    }
    for request in requests.entries() {
        let limit = limits.get(request.name());
        let is_device = request.name().contains('/') && !request.name().contains("kubernetes.io/");
        let summary = match (millis(&request), millis(&limit)) {
            (Some(1..), None) if is_device && !limit.is_set() => "has no limit",
            (Some(asked), Some(most)) if asked > most => "is above its limit",
            (Some(asked), Some(most)) if is_device && asked != most => "differs from its limit",
            _ => continue,
        };
        reader
            .refuse(
                &request,
                format!(
                    "the request for {} {summary}, so Kubernetes refuses the pods of group {group}",
                    request.name()
                ),
            )
            .and_at(&limit);
    }
}

fn quote(reader: &mut Reader, field: &Field, summary: String) {
    let fault = reader.refuse(field, summary);
    let text = field.text().unwrap_or_default();
    let entry = format!("{}: {text}", field.name());
    if field.text().is_some() && crate::redact::command_line(&entry) == entry {
        fault.rewrite("quote it", field, Literal::Text(text.to_owned()));
    } else {
        fault.advise("quote it").spots = vec![field.key_spot()];
    }
}

fn is_label(key: &str, value: &str) -> bool {
    let is_name = |name: &str| {
        let is_edge = |c: char| c.is_ascii_alphanumeric();
        name.len() <= 63
            && name.starts_with(is_edge)
            && name.ends_with(is_edge)
            && name.chars().all(|c| is_edge(c) || "-_.".contains(c))
    };
    is_name(key.split_once('/').map_or(key, |(_, name)| name)) && (value.is_empty() || is_name(value))
}

pub fn service(reader: &mut Reader, spec: &Field) {
    if let Some(name) = spec.at("rayClusterConfig.headGroupSpec.headService.metadata.name").if_set() {
        reader.refuse(&name, "a RayService may not name its head service");
    }
    let upgrade = spec.at("upgradeStrategy.type");
    if upgrade.text().is_some_and(|kind| kind.contains("Incremental"))
        && !spec.at("rayClusterConfig.enableInTreeAutoscaling").is_on()
    {
        reader.refuse(&upgrade, "an incremental upgrade needs enableInTreeAutoscaling");
    }
}

pub fn job(reader: &mut Reader, spec: &Field) {
    if !spec.get("rayClusterSpec").is_set() && spec.get("clusterSelector").entries().is_empty() {
        reader.refuse(spec, "a RayJob needs a rayClusterSpec or a clusterSelector");
    }
    let (suspend, ttl) = (spec.get("suspend"), spec.get("ttlSecondsAfterFinished"));
    let needs_shutdown = [(suspend.is_on(), suspend), (ttl.number().is_some_and(|seconds| seconds > 0.0), ttl)];
    for (_, field) in
        needs_shutdown.iter().filter(|(applies, _)| *applies && !spec.get("shutdownAfterJobFinishes").is_on())
    {
        reader.refuse(field, format!("{} needs shutdownAfterJobFinishes: true", field.name()));
    }
}
