//! Findings about pods, in words.

use rayfit_core::model::{Pod, Snapshot, Stall};

use super::fix::Fix;
use super::signs;
use crate::phrases::{self, and};
use crate::shell::shell_word;

/// Says why these pods, which are stalled in one way, have not become nodes.
pub fn summary(snapshot: &Snapshot, pods: &[usize]) -> String {
    let Some(pod) = pods.first().map(|&index| &snapshot.pods[index]) else {
        let absent = snapshot.autoscaler.iter().flat_map(|autoscaler| &autoscaler.absent);
        let absent = and(absent.map(|nodes| format!("{} x {}", nodes.count, nodes.node_type)));
        return format!("the manifest has workers that have not joined the cluster: {absent}");
    };
    let subject = phrases::counted(pods.len() as u64, format!("{} pod", pod.node_type).trim());
    let container = pod.container.as_deref().unwrap_or("a container");
    let kind = pod.asked_by.name();
    let cause = match pod.stall {
        Stall::Unschedulable | Stall::Queued => {
            let reason = pod.evidence.as_deref().map(without_preemption);
            let when = if pod.stall == Stall::Queued { " yet" } else { "" };
            return format!(
                "Kubernetes has no room{when} for {subject}{}",
                reason.map(|it| format!(": {it}")).unwrap_or_default()
            );
        }
        Stall::NotCreated => return format!("KubeRay has not created {subject} that the {kind} asks for"),
        Stall::NotAdmitted(sign) => return format!("{kind} {} lacks {subject}: {}", pod.name, signs::meaning(sign)),
        Stall::ProbeCannotRun => {
            return format!("{subject} cannot become ready: the image lacks a command that the probes run");
        }
        Stall::Starting => "it is still being set up".to_owned(),
        Stall::ImagePull => "its image cannot be pulled".to_owned(),
        Stall::Setup => "a volume, a Secret or its network cannot be set up".to_owned(),
        Stall::OutOfMemory => format!("{container} is killed for lack of memory"),
        Stall::Crashed => format!("{container} has failed"),
        Stall::Dns => "the head's DNS name does not resolve, as when the cluster domain is wrong".to_owned(),
        Stall::RayVersion => "its Ray version or Python differs from the head's".to_owned(),
        Stall::Token => "its token is missing, or the head refuses it".to_owned(),
        Stall::HeadUnreachable => "it cannot reach the head's GCS".to_owned(),
        Stall::InInit => format!("{container} is still waiting, and only its log can say why"),
        Stall::Silent => "its Ray container runs, and only its log can say why it is no node".to_owned(),
    };
    format!("{subject} {} not joined the cluster: {cause}", if pods.len() == 1 { "has" } else { "have" })
}

/// Drops the end of the scheduler's message, which says only that evicting other pods would not help.
fn without_preemption(message: &str) -> &str {
    let ends = [" no new claims to deallocate", " preemption:"].into_iter().filter_map(|rest| message.find(rest));
    &message[..ends.min().unwrap_or(message.len())]
}

/// Names the pods, and quotes what Kubernetes says of the first.
pub fn details(snapshot: &Snapshot, pods: &[usize]) -> Vec<String> {
    let pods: Vec<&Pod> = pods.iter().map(|&index| &snapshot.pods[index]).collect();
    let Some(first) = pods.first() else { return Vec::new() };
    let age =
        snapshot.age(pods.iter().filter_map(|pod| pod.since).min()).map(|age| format!(", for {}", phrases::age(age)));
    let names = format!("pod {}{}", and(pods.iter().map(|pod| &pod.name)), age.unwrap_or_default());
    let evidence = first.evidence.clone().filter(|_| !matches!(first.stall, Stall::Unschedulable | Stall::Queued));
    (!matches!(first.stall, Stall::NotCreated | Stall::NotAdmitted(_)))
        .then_some(names)
        .into_iter()
        .chain(evidence)
        .collect()
}

/// Says what to do about these pods, with the command that shows more.
pub fn advice(snapshot: &Snapshot, pods: &[usize]) -> Fix {
    let Some(pod) = pods.first().map(|&index| &snapshot.pods[index]) else {
        return Fix::advice(
            "a pod that is Pending has no room in Kubernetes, and one in Init cannot reach the head; this says which, and why",
            Some("kubectl describe pods -l ray.io/node-type=worker | rayfit why -"),
        );
    };
    let namespace = pod.namespace.as_deref().map(|name| format!(" -n {}", shell_word(name))).unwrap_or_default();
    let name = shell_word(&pod.name);
    let describe = format!("kubectl describe pod {name}{namespace}");
    let describe_resource = format!("kubectl describe {} {name}{namespace}", pod.asked_by.name().to_lowercase());
    let container = pod.container.as_deref().map(|name| format!(" -c {}", shell_word(name))).unwrap_or_default();
    let log = format!("kubectl logs {name}{namespace}{container}");
    let (summary, command) = match pod.stall {
        Stall::Unschedulable => (
            "add Kubernetes nodes that suit it, or change the group's requests, node selector or tolerations; this shows what each node has left",
            "kubectl describe nodes".to_owned(),
        ),
        Stall::Queued => {
            ("a machine is being added for it, or a queue holds it back; its events show how far that is", describe)
        }
        Stall::NotCreated if pod.evidence.is_some() => {
            ("correct what is quoted above; its conditions and events have the rest", describe_resource)
        }
        Stall::NotCreated => ("check the namespace's quota, and that the operator runs", describe_resource),
        Stall::NotAdmitted(sign) => return signs::advice_in(sign, &namespace),
        Stall::Starting | Stall::Setup => ("its events show what it waits for", describe),
        Stall::ImagePull => (
            "correct the group's image or imagePullSecrets, then delete the pod; this shows why the pull failed",
            describe,
        ),
        Stall::OutOfMemory if pod.container.as_deref() == Some("wait-gcs-ready") => (
            "its 256Mi is fixed: set ENABLE_INIT_CONTAINER_INJECTION=false on the operator, and add an init container of your own with more",
            describe,
        ),
        Stall::OutOfMemory => ("raise that container's memory limit", describe),
        Stall::Crashed => ("its log shows why; add --previous if it has restarted", log),
        Stall::ProbeCannotRun => {
            ("add that command to the image, or give the container probes of its own, then delete the pod", describe)
        }
        Stall::Dns => (
            "set CLUSTER_DOMAIN on the operator to the domain that this shows, then delete the pod",
            format!("kubectl exec {name}{namespace}{container} -- cat /etc/resolv.conf"),
        ),
        Stall::RayVersion => ("give the group an image with the head's Ray and Python, then delete the pod", describe),
        Stall::Token => ("set authOptions on the RayCluster, or give head and workers the same RAY_AUTH_TOKEN", log),
        Stall::HeadUnreachable => (
            "new Ray says this for a name that does not resolve too: check the operator's CLUSTER_DOMAIN, then that the head is ready and no NetworkPolicy blocks its port",
            format!("kubectl exec {name}{namespace}{container} -- cat /etc/resolv.conf"),
        ),
        Stall::InInit | Stall::Silent => (
            "the usual causes are the cluster domain, the Ray version and the token; wait-gcs-ready hides them for 2 minutes",
            format!("({describe}; {log}) | rayfit why -"),
        ),
    };
    Fix::advice(summary, Some(&command))
}
