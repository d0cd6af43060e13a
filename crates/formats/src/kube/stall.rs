//! How far a pod has got, from its status, its events and a log.

use rayfit_core::model::{self, ResourceKind, Stall};

use super::Event;
use super::objects::{Container, Detail, Pod, time};
use crate::redact::quote;
use crate::text::pod_log::Verdict;

/// Works out why a pod has not joined, from its status, the events about it and the verdict on its log.
pub fn of(pod: &Pod, events: &[Event], log: Option<&Verdict>) -> model::Pod {
    let mut events: Vec<&Event> =
        events.iter().filter(|event| event.is_about(&pod.metadata.name, pod.metadata.uid.as_deref())).collect();
    events.sort_by_key(|event| event.last_seen());
    let last = |reasons: &[&str]| events.iter().rfind(|event| reasons.contains(&event.reason.as_str()));
    let said = |reasons: &[&str]| last(reasons).map(|event| event.message.clone());
    let container = pod.in_the_way();
    let unscheduled = pod.status.conditions.iter().find(|it| it.r#type == "PodScheduled" && it.status == "False");
    let (stall, evidence) = match (unscheduled, container) {
        (Some(condition), _) => {
            let is_held = condition.reason == "SchedulingGated"
                || last(&["TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp", "Nominated"])
                    .is_some_and(|event| event.reason == "TriggeredScaleUp" || event.reason == "Nominated");
            let reason = Some(condition.message.clone()).filter(|message| !message.is_empty());
            (if is_held { Stall::Queued } else { Stall::Unschedulable }, reason.or_else(|| said(&["FailedScheduling"])))
        }
        _ if pod.status.phase == "Failed" && !pod.status.reason.is_empty() => {
            let is_memory = pod.status.reason == "Evicted" && pod.status.message.contains("memory");
            let stall = if is_memory { Stall::OutOfMemory } else { Stall::Crashed };
            (stall, Some(format!("{}: {}", pod.status.reason, pod.status.message)))
        }
        (_, Some((container, is_init))) => match of_container(container, is_init, log) {
            (Stall::ImagePull, own) => {
                let is_cause = |event: &&&Event| event.message.starts_with("Failed to pull");
                (Stall::ImagePull, events.iter().rfind(is_cause).map(|event| event.message.clone()).or(own))
            }
            own @ (Stall::Silent | Stall::Crashed, _) if !is_init => match said(&["Unhealthy"]) {
                Some(probe) if lacks_command(&probe) => (Stall::ProbeCannotRun, Some(probe)),
                probe => (own.0, own.1.or(probe)),
            },
            found => found,
        },
        _ => (Stall::Starting, None),
    };
    // A failure to mount or set up counts only if it is the latest event, since a later one shows that it has passed.
    let setup = ["FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"];
    let (stall, evidence) = match events.last().filter(|event| setup.contains(&event.reason.as_str())) {
        Some(event) if stall == Stall::Starting => (Stall::Setup, Some(event.message.clone())),
        _ => (stall, evidence),
    };
    let began = container.and_then(|(container, _)| container.state.running.as_ref()?.started_at.as_ref());
    let born = [&pod.metadata.creation_timestamp, &pod.status.start_time].into_iter().flatten();
    let earliest = born.chain(began).filter_map(|text| time(text)).min();
    model::Pod {
        name: pod.metadata.name.clone(),
        asked_by: ResourceKind::RayCluster,
        namespace: pod.metadata.namespace.clone(),
        node_type: pod.group().to_owned(),
        since: earliest,
        stall,
        container: container.map(|(container, _)| container.name.clone()),
        evidence: evidence.as_deref().map(quote),
        location: None,
    }
}

fn lacks_command(probe: &str) -> bool {
    ["command not found", "executable file not found"].iter().any(|sign| probe.contains(sign))
}

/// Returns true if a pod has probably joined, where Ray cannot be asked. An unready worker of a RayService can have: it
/// is ready only with a Serve proxy, and a node without replicas has none.
pub fn seems_joined(pod: &Pod, events: &[Event], log: Option<&Verdict>) -> bool {
    pod.is_ready() || (pod.needs_proxy() && log.is_none() && of(pod, events, None).stall == Stall::Silent)
}

fn of_container(container: &Container, is_init: bool, log: Option<&Verdict>) -> Verdict {
    let words = |detail: &Detail| {
        Some(format!("{}: {}", detail.reason, detail.message).trim_end_matches([':', ' ']).to_owned())
    };
    let waiting = container.state.waiting.as_ref();
    let end = container.state.terminated.as_ref().or(container.last_state.terminated.as_ref());
    let has_recovered = !is_init && container.state.running.is_some();
    match (waiting, end.filter(|_| !has_recovered)) {
        (Some(detail), _) if detail.reason.contains("Image") => (Stall::ImagePull, words(detail)),
        (Some(detail), _) if detail.reason.contains("Container") && detail.reason.ends_with("Error") => {
            (Stall::Setup, words(detail))
        }
        (_, Some(end)) if end.reason == "OOMKilled" => {
            (Stall::OutOfMemory, Some(format!("container {} was OOMKilled", container.name)))
        }
        (_, Some(end)) => log.cloned().unwrap_or_else(|| {
            (Stall::Crashed, Some(format!("container {} exited with status {}", container.name, end.exit_code)))
        }),
        _ if container.state.running.is_some() => {
            log.cloned().unwrap_or((if is_init { Stall::InInit } else { Stall::Silent }, None))
        }
        _ => (Stall::Starting, None),
    }
}

/// Why the head's autoscaler container does not run, if it has one.
pub fn of_autoscaler(head: &Pod) -> Option<String> {
    let sidecar = head.status.container_statuses.iter().find(|container| container.name == "autoscaler")?;
    let (stall, evidence) = of_container(sidecar, false, None);
    evidence.filter(|_| stall != Stall::Starting).as_deref().map(quote)
}
