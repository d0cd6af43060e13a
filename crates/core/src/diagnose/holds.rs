//! Who holds what on which node, and whether it will let go by itself.

use super::patience::{self, SETTLING};
use crate::model::{Group, GroupState, Kind, Resources, Snapshot, Table, Work};

/// An index into the snapshot's groups or work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    Group(usize),
    Work(usize),
}

/// One bundle of a group, or one task or actor outside any group.
pub struct Hold<'a> {
    pub holder: Holder,
    pub node: Option<usize>,
    pub resources: &'a Resources,
    /// The part that nothing uses.
    pub unused: Resources,
    /// Its group has no tenant.
    pub is_idle: bool,
    /// Held by tasks, by a trial, or by a group made or emptied a moment ago.
    pub is_passing: bool,
}

pub fn is_passing(work: &Work) -> bool {
    work.kind == Kind::Task || work.is_trial
}

pub fn is_idle(group: &Group) -> bool {
    group.state == GroupState::Created && !group.has_tenant
}

pub fn all(snapshot: &Snapshot) -> Vec<Hold<'_>> {
    let nodes = snapshot.nodes_by_id();
    let tenants = snapshot.tenants_by_group();
    let mut holds = Vec::new();
    for (index, work) in snapshot.work.iter().enumerate() {
        if work.inside.is_none() && !work.resources.is_empty() {
            holds.push(Hold {
                holder: Holder::Work(index),
                node: work.node.as_deref().and_then(|id| nodes.get(id)).copied(),
                resources: &work.resources,
                unused: Resources::default(),
                is_idle: false,
                is_passing: is_passing(work),
            });
        }
    }
    for (index, group) in snapshot.groups.iter().enumerate() {
        let tenants: Vec<&Work> =
            tenants.get(group.id.as_str()).into_iter().flatten().map(|&at| &snapshot.work[at]).collect();
        let is_passing = if is_idle(group) {
            !group.creator_gone && !patience::exceeds(snapshot.age(group.idle_since), SETTLING)
        } else {
            group.state == GroupState::Created
                && (snapshot.shows_all(Table::Actors) || !tenants.is_empty())
                && (tenants.iter().any(|work| work.is_trial) || tenants.iter().all(|work| work.kind == Kind::Task))
        };
        let mut unused_by_node = group.unused.clone();
        for (_, node, reservation) in group.placed() {
            let left = unused_by_node.entry(node.to_owned()).or_default();
            // A group that waits for a lost bundle cannot be blamed for not using the others.
            let counts = group.state == GroupState::Created;
            let unused = reservation.unused.map(|name, amount| amount.min(left.get(name)).when(counts));
            *left = left.minus(&unused);
            holds.push(Hold {
                holder: Holder::Group(index),
                node: nodes.get(node).copied(),
                resources: &reservation.bundle.resources,
                unused,
                is_idle: is_idle(group),
                is_passing,
            });
        }
    }
    holds
}
