//! A pod as the autoscaler sees it.

use rayfit_core::model::Stall;
use rayfit_core::scale::{Machine, State};

use super::objects::{Container, Detail, Pod, time};
use super::stall;

/// The labels that name a pod's multi-host replica: KubeRay's, and that of the webhook for TPU slices.
const REPLICA_LABELS: [&str; 2] = ["ray.io/worker-group-replica-name", "replicaIndex"];

impl Pod {
    /// Describes the pod as a machine of its worker group.
    pub(super) fn machine(&self) -> Machine {
        let found = stall::of(self, &[], None);
        let reason = found.evidence.unwrap_or_default();
        let is_retried = |container: &Container| {
            let is_first_try = |detail: &Detail| detail.reason == "ErrImagePull";
            container.state.waiting.as_ref().is_some_and(|detail| !is_first_try(detail))
        };
        let state = match found.stall {
            _ if self.is_deleted() => State::Leaving,
            _ if ["Failed", "Succeeded"].contains(&self.status.phase.as_str()) => State::Ended(reason),
            _ if self.runs_ray() => State::Running,
            Stall::Unschedulable | Stall::Queued => State::Queued(reason),
            Stall::ImagePull | Stall::Setup | Stall::OutOfMemory | Stall::Crashed
                if self.in_the_way().is_some_and(|(container, _)| is_retried(container)) =>
            {
                State::Failing(reason)
            }
            _ => State::Starting,
        };
        let scheduled = self.status.conditions.iter().find(|it| it.r#type == "PodScheduled" && it.status == "True");
        Machine {
            id: self.metadata.name.clone(),
            node_type: self.group().to_owned(),
            address: self.address().map(str::to_owned),
            replica: REPLICA_LABELS.iter().find_map(|key| self.metadata.labels.get(*key)).cloned(),
            created_at: found.since,
            scheduled_at: scheduled.and_then(|condition| time(condition.changed_at.as_ref()?)),
            state,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_out_of_the_queue_before_its_kubelet_has_seen_it() {
        let scheduled = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": "2026-01-01T00:20:00Z"});
        let metadata = json!({"creationTimestamp": "2026-01-01T00:00:00Z"});
        let pod = json!({"metadata": metadata, "status": {"conditions": [scheduled]}});
        let machine = serde_json::from_value::<Pod>(pod).unwrap().machine();
        assert_eq!((machine.queue_time(0), machine.state), (1_200_000, State::Starting));
    }
}
