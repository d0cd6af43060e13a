//! Pods that a RayCluster asks for and does not have.

use rayfit_core::capacity::is_stalled;
use rayfit_core::finding::Code;
use rayfit_core::model::{self, HEAD_GROUP, Sign, Snapshot, Stall};

use super::objects::time;
use super::{Event, Owner, Pod, Seen, Workload};
use crate::redact::quote;
use crate::text;

const MAX_OF_A_GROUP: u64 = 1_000;

impl Seen {
    /// Returns how many pods each group lacks. If the head is missing only it is listed, because the operator makes no
    /// workers without a head.
    pub(super) fn lacking(&self) -> Vec<(String, u64)> {
        if self.cluster.is_deleted() {
            return Vec::new();
        }
        if self.head().is_none() {
            return vec![(HEAD_GROUP.to_owned(), 1)];
        }
        let Some(fleet) = &self.fleet else { return Vec::new() };
        let awaited = fleet.types.iter().map(|kind| (kind.name.clone(), fleet.awaited_of(kind).min(MAX_OF_A_GROUP)));
        awaited.filter(|(_, count)| *count > 0).collect()
    }

    /// Returns what Kueue, the operator or the resource itself says of why pods are missing.
    pub fn why_unmade(&self) -> Option<&str> {
        let refusal = self.owner.as_ref().filter(|_| !self.exists).and_then(Owner::refusal);
        let suspension = match self.workload.as_ref().and_then(Workload::complaint) {
            _ if !self.cluster.is_suspended() => None,
            _ if !self.cluster.awaits_kueue() => Some("it is suspended by spec.suspend"),
            complaint => complaint.or(Some("it is suspended until Kueue admits it")),
        };
        refusal.or(suspension).or(self.cluster.failure()).or_else(|| self.warning())
    }

    /// Tells a hold by Kueue or a quota from other reasons, by the same phrases as in a pasted text.
    fn stall_of_unmade(&self) -> Stall {
        let symptoms = self.why_unmade().and_then(|reason| text::read("", reason)).map(|read| read.symptoms);
        let signs = symptoms.iter().flatten().map(|symptom| symptom.sign);
        let stated = signs.filter(|sign| sign.code() == Code::NotAdmitted).min();
        stated.or(self.cluster.awaits_kueue().then_some(Sign::Gated)).map_or(Stall::NotCreated, Stall::NotAdmitted)
    }

    /// Returns a pod for each that the cluster lacks, with the reason if one is known.
    pub(super) fn unmade(&self, pods: &[Pod], snapshot: &Snapshot) -> Vec<model::Pod> {
        let mut unmade = Vec::new();
        for (node_type, count) in self.lacking() {
            let pod = model::Pod {
                name: self.cluster.name().to_owned(),
                asked_by: self.owner.as_ref().filter(|_| !self.exists).map(Owner::kind).unwrap_or_default(),
                namespace: self.cluster.namespace().map(str::to_owned),
                node_type,
                since: self.cluster.last_changed(),
                stall: self.stall_of_unmade(),
                evidence: self.why_unmade().map(quote),
                ..model::Pod::default()
            };
            let is_awaited = |old: &&Pod| {
                let is_counted = !self.cluster.is_removing(old) && !self.cluster.is_suspended();
                old.is_deleted() && old.group() == pod.node_type && is_counted
            };
            let successors = pods.iter().filter(is_awaited).map(|old| successor(old, &pod, snapshot));
            unmade.extend(successors.chain(std::iter::repeat(pod.clone())).take(count as usize));
        }
        unmade
    }

    /// Returns the cluster's latest warning since its last edit, which may have fixed any earlier one.
    fn warning(&self) -> Option<&str> {
        let changed = self.cluster.last_changed();
        let is_current = |event: &&Event| {
            event.r#type == "Warning"
                && event.is_about(self.cluster.name(), self.cluster.uid())
                && event.last_seen() >= changed
        };
        Some(&self.events.iter().filter(is_current).max_by_key(|event| event.last_seen())?.message)
    }
}

/// Describes the pod that will replace a terminating one. The operator counts a terminating pod, unless it was asked to
/// remove it. The wait starts at `deletionTimestamp`, which is when the grace period ends.
fn successor(old: &Pod, pod: &model::Pod, snapshot: &Snapshot) -> model::Pod {
    let since = old.metadata.deletion_timestamp.as_deref().and_then(time);
    let pod = model::Pod { since, stall: Stall::NotCreated, evidence: None, ..pod.clone() };
    let reason = format!("pod {} is stuck terminating, and is replaced only once it is gone", old.metadata.name);
    model::Pod { evidence: is_stalled(snapshot, &pod).then_some(reason), ..pod }
}
