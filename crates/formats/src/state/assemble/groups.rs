//! Groups with their tenants and unused amounts, and the demands of those that wait.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::group_names::GroupName;
use rayfit_core::model::*;

use super::family::Family;
use crate::state::tables::{Progress, Tables};

/// What is in use, by node and then by bundle. `None` stands for all of a group's bundles on that node.
type Use<'a> = HashMap<(&'a str, Option<usize>), Resources>;

pub fn join(tables: &Tables, family: &Family, snapshot: &Snapshot) -> Vec<Group> {
    let in_use = tables.groups_in_use();
    let uses = if tables.nodes.iter().any(|row| row.free.is_some()) {
        use_by_nodes(tables)
    } else {
        use_by_tenants(&snapshot.work)
    };
    let mut last_actor_end: HashMap<&Id, Vec<Option<Millis>>> = HashMap::new();
    for actor in tables.actors.iter().filter(|actor| actor.progress == Progress::Ended) {
        actor.shape.group().into_iter().for_each(|group| last_actor_end.entry(group).or_default().push(actor.since));
    }

    let mut groups = tables.groups.clone();
    for group in &mut groups {
        let uses = uses.get(group.id.as_str());
        let used = |node: &str, bundle| uses.and_then(|uses| uses.get(&(node, bundle))).cloned().unwrap_or_default();
        for (index, reservation) in group.bundles.iter_mut().enumerate() {
            let Some(node) = &reservation.node else { continue };
            reservation.unused = reservation.bundle.resources.minus(&used(node, Some(index)));
            group.unused.entry(node.clone()).or_default().add(&reservation.bundle.resources);
        }
        group.unused.iter_mut().for_each(|(node, unused)| *unused = unused.minus(&used(node, None)));
        group.has_tenant =
            in_use.contains(&group.id) || uses.is_some_and(|uses| uses.values().any(|used| !used.is_empty()));
        group.parent = group
            .parent
            .take()
            .or_else(|| family.owner_of(tables.tasks.awaiting_group.get(&group.id).map(String::as_str)));

        let task_end = tables.tasks.last_end_in_group.get(&group.id).map(|&end| Some(end));
        let ends = last_actor_end.get(&group.id).into_iter().flatten().copied().chain(task_end);
        let moments: Option<Vec<Millis>> = ends.chain([group.idle_since, tables.history_from]).collect();
        group.idle_since = moments.and_then(|moments| moments.into_iter().max()).filter(|_| !group.has_tenant);
    }
    groups.sort_by(|a, b| (a.requested_at, &a.id).cmp(&(b.requested_at, &b.id)));
    groups
}

fn use_by_nodes(tables: &Tables) -> HashMap<&str, Use<'_>> {
    let mut uses: HashMap<&str, Use> = HashMap::new();
    for row in &tables.nodes {
        let (Some(node), Some(free)) = (&row.node.id, &row.free) else { continue };
        for (name, &total) in &row.total {
            let Some(parsed) = GroupName::parse(name).filter(|parsed| !parsed.is_marker()) else {
                continue;
            };
            let used = Amount::from_f64(total) - Amount::from_f64(free.get(name).copied().unwrap_or(0.0));
            uses.entry(parsed.group).or_default().entry((node, parsed.bundle)).or_default().set(parsed.resource, used);
        }
    }
    uses
}

fn use_by_tenants(work: &[Work]) -> HashMap<&str, Use<'_>> {
    let mut uses: HashMap<&str, Use> = HashMap::new();
    for work in work {
        let (Some(group), Some(node)) = (work.group(), &work.node) else { continue };
        let bundle = work.inside.as_ref().and_then(|inside| inside.bundle);
        for key in [None].into_iter().chain(bundle.map(Some)) {
            uses.entry(group).or_default().entry((node, key)).or_default().add(&work.resources);
        }
    }
    uses
}

pub fn demands(tables: &Tables, groups: &[Group]) -> Vec<Demand> {
    let mut equal: BTreeMap<_, Vec<Waiter>> = BTreeMap::new();
    for group in groups.iter().filter(|group| matches!(group.state, GroupState::Pending | GroupState::Rescheduling)) {
        let unseen = tables.unknown_strategies.contains(&group.id).then_some(Unseen::Strategy);
        // A group that still holds bundles is a case of its own, and so is one that nobody wants.
        let apart = ((group.state == GroupState::Rescheduling).then_some(&group.id), group.is_abandoned());
        equal.entry((still_to_place(group), unseen, apart)).or_default().push(Waiter {
            id: Some(group.id.clone()),
            name: group.name.clone(),
            count: 1,
            job: group.job.clone(),
            parent: group.parent.clone(),
            since: group.requested_at,
        });
    }
    let demand = |((request, unseen, _), waiters): ((Request, Option<Unseen>, _), Vec<Waiter>)| Demand {
        kind: Kind::Group,
        count: waiters.len() as u64,
        refused: waiters.iter().flat_map(|waiter| &waiter.id).any(|id| tables.refused_groups.contains(id)),
        request,
        waiters,
        unseen,
        ..Demand::default()
    };
    equal.into_iter().map(demand).collect()
}

fn still_to_place(group: &Group) -> Request {
    let taken: BTreeSet<String> = group.placed().map(|(_, node, _)| node.to_owned()).collect();
    if taken.is_empty() {
        return group.request();
    }
    let elsewhere = Constraint { key: NODE_ID_LABEL.to_owned(), negated: true, values: taken };
    let lost = group.bundles.iter().filter(|reservation| reservation.node.is_none()).map(|reservation| {
        let mut bundle = reservation.bundle.clone();
        if group.strategy == Strategy::StrictSpread {
            let own = bundle.selectors.pop().unwrap_or_default();
            bundle.selectors.push(own.0.into_iter().chain([elsewhere.clone()]).collect());
        }
        bundle
    });
    group.request().with_bundles(lost.collect())
}
