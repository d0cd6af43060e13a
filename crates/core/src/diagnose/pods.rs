//! Pods that have not become nodes.

use crate::capacity;
use crate::finding::{Cause, Finding, Severity};
use crate::model::{Gap, Snapshot, Stall};

/// Returns the cause for pods that are stalled in the same way. With no pods, it is for nodes that are only absent.
pub fn cause(snapshot: &Snapshot, pods: Vec<usize>) -> Cause {
    match pods.first().map(|&first| snapshot.pods[first].stall) {
        Some(Stall::Unschedulable | Stall::Queued) => Cause::PodUnschedulable { pods },
        Some(Stall::NotAdmitted(_)) => Cause::PodNotAdmitted { pods },
        _ => Cause::PodNotJoined { pods },
    }
}

/// Adds a finding for each kind of stall and for a stopped autoscaler, whether or not work waits for them.
pub fn add(snapshot: &Snapshot, findings: &mut Vec<Finding>) {
    for pods in capacity::stalled_pods(snapshot) {
        let pod = &snapshot.pods[pods[0]];
        let cause = cause(snapshot, pods);
        let may_clear = matches!(pod.stall, Stall::Queued | Stall::Starting | Stall::InInit | Stall::Silent)
            || (pod.stall == Stall::NotCreated && pod.evidence.is_none());
        let severity = match pod.stall {
            Stall::NotAdmitted(sign) => sign.severity(),
            _ if may_clear => Severity::Warning,
            _ => Severity::Error,
        };
        if findings.iter().all(|finding| finding.cause != cause) {
            findings.push(Finding::new(cause.clone(), severity));
        }
        findings.iter_mut().filter(|finding| finding.cause == cause).for_each(|finding| finding.severity = severity);
    }
    let Some(autoscaler) = &snapshot.autoscaler else { return };
    let absent = Cause::PodNotJoined { pods: Vec::new() };
    if !autoscaler.absent.is_empty() && findings.iter().all(|finding| finding.cause != absent) {
        findings.push(Finding::new(absent, Severity::Warning));
    }
    let is_stuck = |finding: &Finding| matches!(finding.cause, Cause::AutoscalerStuck { .. });
    if autoscaler.stopped.is_some() && !findings.iter().any(is_stuck) {
        let is_harmless = snapshot.demands.is_empty() && !snapshot.gaps.contains(&Gap::Demands);
        let severity = if is_harmless { Severity::Note } else { Severity::Warning };
        findings.push(Finding::new(Cause::AutoscalerStuck { node_types: Vec::new() }, severity));
    }
}
