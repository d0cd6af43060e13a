//! Fixes that leave the request alone and make room for it.

use std::collections::BTreeSet;

use crate::diagnose::holds::Holder;
use crate::diagnose::ladder::Ladder;
use crate::diagnose::patience::{self, SETTLING};
use crate::diagnose::{Finding, Fix};
use crate::model::{Amount, Request, Resources, Strategy, Table, Unlisted, resource};
use crate::place::{Host, Prediction, Room};
use crate::search::least;

/// The fewest nodes, each just large enough for any one bundle, with which Ray would place the request.
pub fn add_nodes(ladder: &Ladder, request: &Request, room: &Room) -> Option<Fix> {
    let mut each = Resources::default();
    match request.strategy {
        Strategy::StrictPack => each = request.total(),
        _ => request.runs().for_each(|(bundle, _)| each.raise_to(&bundle.resources)),
    }
    let each = each.only(|name| !name.starts_with(resource::NODE_PREFIX)).map(|_, amount| Amount::whole(amount.ceil()));
    let works = |count| {
        ladder.predict(request, &room.with([Host::added(&each, Unlisted::Absent, count)])) == Prediction::Always
    };
    let count = least(request.bundles.len() as u64, works)?;
    Some(Fix::AddNodes { count, each })
}

/// The idle groups to remove so that each of a finding's demands, taken alone, would start.
pub fn remove_groups(ladder: &Ladder, finding: &Finding) -> Option<Fix> {
    const MOST_DEMANDS: usize = 8;
    let snapshot = ladder.snapshot;
    // A tenant that holds nothing shows only in the actor table.
    if !snapshot.shows_all(Table::Actors) {
        return None;
    }
    let group_of = |holder: &Holder| if let Holder::Group(index) = *holder { Some(index) } else { None };
    let mut candidates: Vec<usize> = finding.holders.iter().filter_map(group_of).collect();
    candidates.retain(|&index| {
        let group = &snapshot.groups[index];
        !group.belongs_to_serve() && (group.creator_gone || patience::exceeds(snapshot.age(group.idle_since), SETTLING))
    });
    let confidence = |&index: &usize| {
        let group = &snapshot.groups[index];
        (!group.creator_gone, group.idle_since.is_none(), group.idle_since, &group.id)
    };
    candidates.sort_by_key(confidence);
    let candidates: Vec<Holder> = candidates.into_iter().map(Holder::Group).collect();

    let demands = || finding.waiting.iter().map(|&index| &snapshot.demands[index]);
    let enough = demands().take(MOST_DEMANDS).filter_map(|demand| fewest(ladder, &demand.request, &candidates));
    let holders: Vec<Holder> = enough.flatten().collect::<BTreeSet<_>>().into_iter().collect();
    let freed = ladder.rooms.without(&holders);
    let mut all = Resources::default();
    demands().for_each(|demand| all.add(&demand.request.total().times(demand.count)));
    let one_at_a_time = all.iter().any(|(name, need)| freed.free(name).at_most < need);
    (!holders.is_empty())
        .then(|| Fix::RemoveGroups { groups: holders.iter().filter_map(group_of).collect(), one_at_a_time })
}

pub fn end_work(ladder: &Ladder, request: &Request, holders: &[Holder]) -> Option<Fix> {
    fewest(ladder, request, holders).map(|holders| Fix::EndWork { holders })
}

/// Holders whose room would get the request placed, earlier ones by preference, and none that it can do without.
fn fewest(ladder: &Ladder, request: &Request, candidates: &[Holder]) -> Option<Vec<Holder>> {
    const MOST_PICKED: usize = 16;
    let works = |gone: &[Holder]| ladder.predict(request, &ladder.rooms.without(gone)) == Prediction::Always;
    let mut picked = Vec::new();
    let mut rest = candidates;
    // The last of the shortest prefix that works is needed. Pick it, and search again among those before it.
    while picked.len() < MOST_PICKED {
        let count = least(rest.len() as u64, |count| works(&[&picked, &rest[..count as usize]].concat()))? as usize;
        picked.push(rest[count - 1]);
        rest = &rest[..count - 1];
        if works(&picked) {
            rest = &[];
            break;
        }
    }
    Some([rest, &picked].concat())
}
