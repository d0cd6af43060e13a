//! A snapshot as a planning problem, and the nodes that would end a finding.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::growth::another;
use super::ladder::Ladder;
use super::rooms::{Rooms, Rung};
use super::{Cause, Finding, Fix, Launch};
use crate::model::resource::{CPU, GPU, MEMORY, OBJECT_STORE};
use crate::model::{Kind, Node, Resources, Snapshot};
use crate::place::{DEFAULT_STEPS, Host, Prediction, Room};
use crate::plan::{self, Floor, NodeType, Problem};

/// Its nodes, types and floor, with no work yet. Where nothing names a type, each size of running node is one.
pub fn problem(snapshot: &Snapshot) -> Problem {
    let ladder = Ladder::new(snapshot, DEFAULT_STEPS);
    let mut problem = supply(&ladder);
    if problem.types.is_empty() {
        problem.types = sizes(snapshot);
    }
    if let Some(autoscaler) = snapshot.autoscaler.as_ref().filter(|autoscaler| !autoscaler.floor.is_empty()) {
        let starting = &problem.nodes[ladder.rooms.at(Rung::Free).hosts.len()..];
        let nodes = [&ladder.rooms.at(Rung::Emptied).hosts[..], starting].concat();
        problem.floor = Floor { bundles: autoscaler.floor.clone(), nodes };
    }
    problem
}

pub fn free_and_emptied(snapshot: &Snapshot) -> (Room, Room) {
    let rooms = Rooms::new(snapshot);
    (rooms.at(Rung::Free).clone(), rooms.at(Rung::Emptied).clone())
}

/// Nodes on their way count as running, and follow the snapshot's own.
fn supply(ladder: &Ladder) -> Problem {
    let snapshot = ladder.snapshot;
    let mut problem = Problem { nodes: ladder.rooms.at(Rung::Free).hosts.clone(), ..Problem::default() };
    let Some(autoscaler) = &snapshot.autoscaler else { return problem };
    let mut coming = 0;
    for (name, host, starting) in ladder.growth.known_types() {
        let published = autoscaler.node_types.iter().find(|kind| kind.name == name).cloned().unwrap_or_default();
        let running = snapshot.nodes.iter().filter(|node| node.node_type.as_deref() == Some(name)).count() as u64;
        let host = Host { labels: host.labels.clone().or(published.labels.map(Rc::new)), ..host.clone() };
        problem.nodes.extend((starting > 0).then(|| Host { copies: starting, ..host.clone() }));
        coming += starting;
        problem.types.push(NodeType {
            running: running + starting,
            least: published.min_count,
            most: published.max_count.unwrap_or(u64::MAX),
            step: published.hosts.max(1),
            ..NodeType::unlimited(name.to_owned(), resources(&host), host)
        });
    }
    problem.most_added = autoscaler.spare_workers.map(|spare| spare.saturating_sub(coming));
    problem
}

fn resources(host: &Host) -> Resources {
    host.pools.iter().map(|(name, pool)| (name, pool.total)).collect()
}

fn sizes(snapshot: &Snapshot) -> Vec<NodeType> {
    let is_sized = |node: &&Node| node.inventory.stocks.values().all(|stock| stock.total.is_bounded());
    let (mut types, mut seen) = (Vec::<NodeType>::new(), BTreeSet::new());
    for host in snapshot.nodes.iter().filter(is_sized).map(another) {
        // Equal machines differ a little in memory.
        let resources = resources(&host);
        if resources.is_empty() || !seen.insert(resources.only(|name| ![MEMORY, OBJECT_STORE].contains(&name))) {
            continue;
        }
        let size = format!("{}cpu-{}gpu", resources.get(CPU), resources.get(GPU));
        let earlier = types.iter().filter(|kind| kind.name.starts_with(&size)).count();
        let name = if earlier == 0 { size } else { format!("{size}-{}", earlier + 1) };
        types.push(NodeType::unlimited(name, resources, host));
    }
    types
}

/// The smallest nodes of known types with which Ray would place all that a finding holds up.
pub(super) fn launch(ladder: &Ladder, finding: &Finding) -> Option<Fix> {
    // Past this, a plan would cost more than all the rest of a diagnosis.
    const MOST_BUNDLES: u64 = 100_000;
    ladder.growth.known_types().next()?;
    let demands = || finding.waiting.iter().map(|&index| &ladder.snapshot.demands[index]);
    let groups = demands().filter(|demand| demand.kind == Kind::Group);
    let bundles = groups.map(|group| group.count.saturating_mul(group.request.bundles.len() as u64));
    if bundles.fold(0, u64::saturating_add) > MOST_BUNDLES {
        return None;
    }
    let mut problem = supply(ladder);
    for demand in demands() {
        problem.want(demand.kind, &demand.request, demand.count).filter(|_| !demand.request.is_sum)?;
    }
    let plan = plan::beyond_limits(&problem, plan::DEFAULT_STEPS / 50);
    let launched = || problem.types.iter().zip(plan.launch.iter().copied()).filter(|(_, count)| *count > 0);
    let room = ladder.rooms.at(Rung::Free).with(launched().map(|(kind, copies)| Host { copies, ..kind.host.clone() }));
    let is_limited = matches!(finding.cause, Cause::ScaleLimit { likely: true, .. });
    let launch = |(kind, count): (&NodeType, u64)| Launch {
        node_type: kind.name.clone(),
        count,
        replicas: (kind.running + count).div_ceil(kind.step),
        is_over_limit: is_limited || count > kind.most_added(),
    };
    let works = plan.unplaced(&problem) == 0
        && launched().next().is_some()
        && demands().all(|demand| ladder.predict(&demand.request, &room) == Prediction::Always);
    let is_over_all = problem.most_added.is_some_and(|most| plan.launch.iter().sum::<u64>() > most);
    let workers = is_over_all.then(|| problem.types.iter().map(|kind| kind.running).chain(plan.launch.clone()).sum());
    works.then(|| Fix::Launch { nodes: launched().map(launch).collect(), workers })
}
