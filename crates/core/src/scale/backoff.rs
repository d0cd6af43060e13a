//! Learns from one round which launches are late or have failed.

use std::collections::HashSet;

use super::instances::{InstanceState, Replica};
use super::state::{Backoff, LaunchError, ScalerState};
use crate::model::Millis;

const FIRST_BACKOFF: Millis = 30_000;
const LONGEST_BACKOFF: Millis = 1_800_000;
/// The machines of a type that crashes all do, so a few show it, and the record stays small.
const MAX_FOLLOWED: usize = 16;

impl ScalerState {
    /// Records since when each type has had machines on their way.
    pub(super) fn note_waits(&mut self, instances: &InstanceState) {
        let earlier = std::mem::take(&mut self.waiting_since);
        for (index, kind) in instances.fleet.types.iter().enumerate() {
            if instances.fleet.awaited_of(kind) > 0
                || instances.of_type(index).any(|replica| replica.unjoined().next().is_some())
            {
                let since = earlier.get(&kind.name).copied().unwrap_or(instances.now);
                self.waiting_since.insert(kind.name.clone(), since.max(instances.last_join(&kind.name)));
            }
        }
    }

    /// Counts the types that have lost a machine which the last round expected to join.
    pub(super) fn note_losses(&mut self, instances: &InstanceState) {
        // A type that has nothing on its way starts afresh.
        self.arrivals.retain(|name, _| self.waiting_since.contains_key(name));
        let snapshot = instances.snapshot;
        let staying = instances.replicas.iter().flat_map(|replica| &replica.members).map(|(machine, _)| &machine.id);
        let live = snapshot.nodes.iter().flat_map(|node| &node.instance);
        let dead = snapshot.dead_nodes.iter().flat_map(|node| &node.instance);
        let accounted_for: HashSet<&String> = staying.chain(live).chain(dead).collect();
        for (name, arrivals) in &mut self.arrivals {
            // During an outage a machine may end for want of a head.
            if instances.last_join(name).max(self.resumed_at) > arrivals.lost_at {
                arrivals.losses = 0;
            }
            if arrivals.expected.iter().any(|id| !accounted_for.contains(id)) {
                (arrivals.losses, arrivals.lost_at) = (arrivals.losses.saturating_add(1), instances.now);
            }
        }
    }

    /// Records which machines are expected to join, for the next round to look for.
    pub(super) fn note_arrivals(&mut self, instances: &InstanceState) {
        for (index, kind) in instances.fleet.types.iter().enumerate() {
            if self.waiting_since.contains_key(&kind.name) {
                let unjoined = instances.of_type(index).filter(|replica| !replica.is_going).flat_map(Replica::unjoined);
                let expected = unjoined.take(MAX_FOLLOWED).map(|machine| machine.id.clone()).collect();
                self.arrivals.entry(kind.name.clone()).or_default().expected = expected;
            }
        }
    }

    /// Returns true if the type's machines end before they join.
    pub(super) fn keeps_ending(&self, node_type: &str) -> bool {
        self.arrivals.get(node_type).is_some_and(|arrivals| arrivals.keep_ending())
    }

    /// Starts a backoff for each type whose launch has failed. Each is twice as long as the last, and no shorter than
    /// it took to learn of the failure.
    pub(super) fn note_launch_errors(&mut self, instances: &InstanceState) {
        let now = instances.now;
        self.backoffs.retain(|name, backoff| {
            instances.last_join(name) <= backoff.from && now < backoff.until.saturating_add(LONGEST_BACKOFF)
        });
        for (index, kind) in instances.fleet.types.iter().enumerate() {
            let name = &kind.name;
            let is_missing = instances.overdue[index] && instances.fleet.awaited_of(kind) > 0;
            let why_missing = if self.keeps_ending(name) { LaunchError::KeepsEnding } else { LaunchError::NeverMade };
            let never_made = is_missing.then_some(why_missing);
            let Some(launch_error) =
                instances.of_type(index).find_map(|replica| replica.launch_error.clone()).or(never_made)
            else {
                continue;
            };
            let last = self.backoffs.get(name);
            if last.is_none_or(|last| now >= last.until) {
                let doubled = last.map_or(0, |last| last.until.saturating_sub(last.from).saturating_mul(2));
                let waited =
                    self.waiting_since.get(name).map_or(0, |since| now.saturating_sub(self.resumed_at.max(*since)));
                let until = now + doubled.max(waited).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
                self.backoffs.insert(name.clone(), Backoff { launch_error, from: now, until });
            }
        }
    }
}
