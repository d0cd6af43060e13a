//! Whether workloads that fit the empty cluster also fit beside what runs on it.

use super::combined::{self, Load, Rules};
use crate::capacity::{self, Holder, NewNodes, Scenario, Scenarios};
use crate::diagnose;
use crate::finding::{Cause, Class, Code, Finding, Fix, Severity};
use crate::model::{Demand, Kind, Need, Part, Request, Snapshot, Workload};
use crate::place::{self, Capacity};
use crate::search::binary_search_min;

/// Why workloads would wait today. The findings refer to the snapshot beside them.
pub struct Crowding {
    pub snapshot: Snapshot,
    /// What holds the room. There is none where even the emptied nodes would be too few.
    pub findings: Vec<Finding>,
    /// `None` unless the workloads are known not to fit in what is free.
    pub new_nodes: Option<NewNodes>,
}

impl Crowding {
    /// Raises every wait to a warning unless new nodes are sure to come. This is for work whose old replicas stop
    /// serving at once, which can count neither on tasks to end nor on nodes that only may suit.
    pub fn warn_of_every_wait(mut self) -> Self {
        if self.new_nodes == Some(NewNodes::MaySuit) {
            self.new_nodes = Some(NewNodes::Unknown);
        }
        if self.new_nodes.as_ref().is_some_and(|new_nodes| *new_nodes != NewNodes::Available) {
            self.findings.iter_mut().for_each(|finding| finding.severity = finding.severity.max(Severity::Warning));
        }
        self
    }
}

/// Finds what the workloads would wait for on a running cluster. `replaced` are the holders that make way for them.
pub fn crowding(snapshot: &Snapshot, workloads: &[&Workload], replaced: &[Holder], steps: u64) -> Crowding {
    let is_one = matches!(workloads, [only] if only.min == 1);
    let demand = if is_one { workloads[0].demand() } else { Workload::once(Kind::Group, together(workloads)).demand() };
    let mut snapshot = capacity::without(snapshot, replaced);
    if demand.inside.is_some() {
        return inside_group(snapshot, demand, steps);
    }
    snapshot.demands.clear();
    let scenarios = Scenarios::new(&snapshot);
    let is_short = !place::may_fit(&demand.request, scenarios.at(Scenario::Free), steps);
    let new_nodes = is_short.then(|| scenarios.new_nodes(&demand.request, steps));

    // A diagnosis gives an autoscaler time to answer new work, so here it must not count on one.
    let autoscaler = snapshot.autoscaler.take();
    snapshot.demands.push(demand);
    let mut findings = diagnose::diagnose(&snapshot, steps);
    snapshot.autoscaler = autoscaler;

    // Ray's placer takes one group at a time, so what it would make of several as one means nothing.
    let is_miss = |finding: &Finding| is_one && finding.cause.code() == Code::PlacerMiss;
    findings.retain(|finding| !finding.waiting.is_empty() && (is_about_free_room(finding) || is_miss(finding)));
    for finding in &mut findings {
        if !is_miss(finding) {
            finding.fixes.retain(|fix| !matches!(fix, Fix::Rewrite { .. }));
        }
        finding.severity = finding.severity.min(match (&new_nodes, &finding.cause) {
            (Some(NewNodes::Available), _) => Severity::Note,
            // Neither is sure to keep the work waiting: a node may come, or Ray may break a tie in its favour.
            (Some(NewNodes::MaySuit | NewNodes::Unknown), _) | (_, Cause::PlacerMiss { sometimes: true }) => {
                Severity::Warning
            }
            _ => Severity::Error,
        });
    }
    Crowding { snapshot, findings, new_nodes }
}

fn inside_group(mut snapshot: Snapshot, demand: Demand, steps: u64) -> Crowding {
    // Work inside a pending group waits for whatever that group waits for.
    let home = demand.inside.as_ref().and_then(|inside| inside.group.as_ref());
    snapshot.demands.retain(|other| home.is_some() && other.waiters.iter().any(|waiter| waiter.id.as_ref() == home));
    snapshot.demands.push(demand);
    let mut findings = diagnose::diagnose(&snapshot, steps);
    findings.retain(|finding| !finding.waiting.is_empty() && finding.cause.code() != Code::Fits);
    Crowding { snapshot, findings, new_nodes: None }
}

/// A deadlock is left out, because it is between pieces of work that already run.
fn is_about_free_room(finding: &Finding) -> bool {
    matches!(finding.code().class(), Class::Held | Class::Unknown) && finding.cause != Cause::Deadlock
}

/// Returns one request for all that a job needs.
pub fn request_of(need: &Need) -> Request {
    let workloads: Vec<Workload> = need.parts.iter().map(Part::workload).collect();
    together(&Vec::from_iter(&workloads))
}

/// Returns one request for all the workloads at their minimum.
fn together(workloads: &[&Workload]) -> Request {
    let load = |(index, &workload): (usize, &_)| Load { index, workload, count: workload.min };
    combined::request(&workloads.iter().enumerate().map(load).collect::<Vec<_>>(), Rules::ALL)
}

/// Of the `waiting` demands, those that could take the room that the `stopping` holders give back, and so leave too
/// little for the workloads. Ray does not keep that room for a replica's successor, which may or may not get it first.
pub fn competing(
    snapshot: &Snapshot,
    workloads: &[&Workload],
    stopping: &[Holder],
    waiting: &[usize],
    steps: u64,
) -> Vec<usize> {
    const MAX_DEMANDS: usize = 64;
    const MAX_COPIES: u64 = 1_024;
    let after = capacity::without(snapshot, stopping);
    let (now, after) = (Scenarios::new(snapshot), Scenarios::new(&after));
    let (free_now, free_after) = (now.at(Scenario::Free), after.at(Scenario::Free));
    let is_too_much =
        |workloads: &[&Workload], capacity: &Capacity| !place::may_fit(&together(workloads), capacity, steps);
    if is_too_much(workloads, free_after) {
        return Vec::new();
    }
    let copies = |demand: &Demand, count: u64| Workload {
        min: count,
        max: count,
        ..Workload::once(demand.kind, demand.request.clone())
    };
    // Tasks give the room back when they end.
    let lasts = |demand: &Demand| demand.inside.is_none() && demand.kind != Kind::Task;
    let is_unblocked = |demand: &Demand| {
        let one = copies(demand, 1);
        is_too_much(&[&one], free_now) && !is_too_much(&[&one], free_after)
    };
    let leaves_too_little = |demand: &Demand| {
        let max = demand.count.clamp(1, MAX_COPIES);
        let too_many = binary_search_min(max, |count| is_too_much(&[&copies(demand, count)], free_after));
        let placed = copies(demand, too_many.map_or(max, |count| count - 1));
        let all = [workloads, &[&placed]].concat();
        is_too_much(&all, free_after) && after.new_nodes(&together(&all), steps) != NewNodes::Available
    };
    let is_candidate = |&index: &usize| lasts(&snapshot.demands[index]) && is_unblocked(&snapshot.demands[index]);
    let candidates = waiting.iter().copied().filter(is_candidate).take(MAX_DEMANDS);
    candidates.filter(|&index| leaves_too_little(&snapshot.demands[index])).collect()
}
