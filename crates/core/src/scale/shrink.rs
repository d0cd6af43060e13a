//! What to drain.

use std::collections::BTreeSet;

use super::Drain;
use super::roll::{Roll, Unit};
use crate::model::{Id, Millis};
use crate::place::{Host, Room, Site};
use crate::plan::{self, NodeType, Problem};

/// The idle replicas that neither waiting work, a minimum nor the floor needs, and then those spared for a driver.
pub fn drains(
    roll: &Roll,
    sizes: &[NodeType],
    emptied: &Room,
    needed: &BTreeSet<usize>,
    with_drivers: &[Id],
) -> (Vec<Drain>, Vec<Drain>) {
    let drain = |&(idle_ms, unit): &(Millis, &Unit)| Drain {
        node_type: sizes[unit.kind].name.clone(),
        machines: unit.machine_ids(),
        nodes: unit.nodes().filter_map(|node| roll.snapshot.nodes[node].id.clone()).collect(),
        idle_ms,
    };
    let has_driver = |node: &usize| roll.snapshot.nodes[*node].id.as_ref().is_some_and(|id| with_drivers.contains(id));
    let spared = (0..sizes.len()).flat_map(|kind| idle(roll, kind, needed));
    let spared = spared.filter(|(_, unit)| unit.nodes().any(|node| has_driver(&node))).map(|it| drain(&it)).collect();

    let staying = (0..roll.snapshot.nodes.len()).filter(has_driver).chain(needed.iter().copied()).collect();
    let idle: Vec<Vec<(Millis, &Unit)>> = (0..sizes.len()).map(|kind| idle(roll, kind, &staying)).collect();
    if idle.iter().all(Vec::is_empty) {
        return (Vec::new(), spared);
    }
    let mut drains = Vec::new();
    for (units, mut kept) in idle.iter().zip(to_keep(roll, sizes, emptied, &idle)) {
        let mut rest = units.as_slice();
        while let (true, [others @ .., (_, last)]) = (kept > 0, rest) {
            kept = kept.saturating_sub(last.size());
            rest = others;
        }
        drains.extend(rest.iter().map(drain));
    }
    (drains, spared)
}

/// Longest idle first. Above the maximum there is no wait.
fn idle<'a>(roll: &'a Roll, kind: usize, needed: &BTreeSet<usize>) -> Vec<(Millis, &'a Unit<'a>)> {
    let worker = &roll.fleet.types[kind];
    let idle_for = |unit: &'a Unit<'a>| {
        let is_filling = unit.setback.is_none() && unit.unjoined().next().is_some();
        let times = unit.nodes().map(|node| roll.idle_time(node).filter(|_| !needed.contains(&node)));
        Some((times.min()?.filter(|_| !is_filling)?, unit))
    };
    let mut units: Vec<_> = roll.of_type(kind).filter_map(idle_for).collect();
    units.sort_by_key(|(idle_ms, _)| std::cmp::Reverse(*idle_ms));
    let mut excess = roll.staying(kind).saturating_sub(worker.offer.most);
    units.retain(|(idle_ms, unit)| {
        let is_excess = excess > 0;
        excess = excess.saturating_sub(unit.size());
        is_excess || *idle_ms >= worker.idle_timeout
    });
    units
}

/// For each type, how many of the idle machines must stay: the cheapest that make up the minimums and the floor.
fn to_keep(roll: &Roll, sizes: &[NodeType], emptied: &Room, idle: &[Vec<(Millis, &Unit)>]) -> Vec<u64> {
    let going: BTreeSet<usize> = idle.iter().flatten().flat_map(|(_, unit)| unit.nodes()).collect();
    let stays = |host: &&Host| !matches!(host.site, Site::Node(node) if going.contains(&node));
    let choice = |(kind, size): (usize, &NodeType)| {
        let most: u64 = idle[kind].iter().map(|(_, unit)| unit.size()).sum();
        let joined: u64 = roll.of_type(kind).filter(|unit| unit.nodes().next().is_some()).map(Unit::size).sum();
        let least = roll.fleet.types[kind].offer.least.saturating_sub(joined - most).min(most);
        NodeType { least, most, step: 1, ..size.clone() }
    };
    let problem = Problem {
        types: sizes.iter().enumerate().map(choice).collect(),
        nodes: emptied.hosts.iter().filter(stays).cloned().collect(),
        demands: roll.floor(),
        ..Problem::default()
    };
    plan::plan(&problem, plan::DEFAULT_STEPS / 8).launch
}
