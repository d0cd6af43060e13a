//! Checking against a cluster that is already running.

use std::collections::BTreeMap;

use super::combined::{self, Load, Rules};
use super::{Finding, Problem};
use crate::diagnose::{self, Cause, Code, Fix, Holder, Severity};
use crate::model::{Kind, Node, Offer, Sight, Snapshot, Supply, Workload, resource};
use crate::place::Prediction;

/// The nodes as if nothing ran on them, with the types that an autoscaler publishes.
pub fn supply_of(snapshot: &Snapshot) -> Supply {
    let running = |node: &Node| Offer {
        name: node.node_type.clone().or(node.address.clone()).unwrap_or_default(),
        is_head: node.is_head,
        amounts: node.inventory.stocks.iter().map(|(name, stock)| (name.clone(), stock.total.exact())).collect(),
        labels: node.labels.clone().unwrap_or_default(),
        sight: Sight::Running,
        least: 1,
        at_start: 1,
        most: 1,
        ..Offer::default()
    };
    let mut offers: Vec<Offer> = snapshot.nodes.iter().filter(|node| !node.is_draining).map(running).collect();
    let published = snapshot.autoscaler.iter().flat_map(|autoscaler| &autoscaler.node_types);
    for kind in published.clone() {
        let same: Vec<&Offer> = offers.iter().filter(|offer| offer.name == kind.name).collect();
        let most = kind.max_count.map_or(u64::MAX, |most| most.saturating_sub(same.len() as u64));
        let amounts = kind.resources.iter().filter(|(name, _)| !resource::is_node_pin(name));
        let amounts = amounts.map(|(name, amount)| (name.to_owned(), Some(amount))).collect();
        let labels = same.first().map(|offer| offer.labels.clone()).unwrap_or_default();
        if !same.iter().any(|offer| offer.is_head) {
            offers.push(Offer { name: kind.name.clone(), amounts, labels, most, ..Offer::default() });
        }
    }
    let autoscales = snapshot.autoscaler.is_some();
    if autoscales && published.clone().count() == 0 {
        // It can presumably add more of what it has added.
        let workers: BTreeMap<&String, &Offer> =
            offers.iter().filter(|offer| !offer.is_head).map(|offer| (&offer.name, offer)).collect();
        let another = |offer: &Offer| {
            let amounts = offer.amounts.clone().into_iter().filter(|(name, _)| !resource::is_node_pin(name)).collect();
            Offer { amounts, least: 0, at_start: 0, most: u64::MAX, ..offer.clone() }
        };
        offers.extend(workers.into_values().map(another).collect::<Vec<_>>());
    }
    Supply { offers, autoscales, most_workers: None, has_unlisted_types: autoscales && published.count() == 0 }
}

/// Why workloads that fit the empty cluster would wait today. The findings refer to the snapshot beside them.
pub struct Crowding {
    pub snapshot: Snapshot,
    pub findings: Vec<diagnose::Finding>,
}

/// `replaced` are the holders that make way for the workloads.
pub fn crowding(snapshot: &Snapshot, workloads: &[&Workload], replaced: &[Holder], steps: u64) -> Crowding {
    let load = |(index, &workload): (usize, &_)| Load { index, workload, count: workload.least };
    let loads: Vec<Load> = workloads.iter().enumerate().map(load).collect();
    let is_one = matches!(loads[..], [Load { count: 1, .. }]);
    let all = || Workload::once(Kind::Group, combined::request(&loads, Rules::ALL)).demand();
    let demand = if is_one { workloads[0].demand() } else { all() };
    let is_inside = demand.inside.is_some();
    let mut snapshot = diagnose::without(snapshot, replaced);
    // Work inside a pending group waits for whatever that group waits for.
    let home = demand.inside.as_ref().and_then(|inside| inside.group.as_ref());
    snapshot.demands.retain(|other| home.is_some() && other.waiters.iter().any(|waiter| waiter.id.as_ref() == home));
    snapshot.demands.push(demand);
    let mut findings = diagnose::diagnose(&snapshot, steps);
    if is_inside {
        findings.retain(|finding| !finding.waiting.is_empty() && finding.cause.code() != Code::Fits);
        return Crowding { snapshot, findings };
    }
    let held = [Code::IdleReservation, Code::Busy, Code::Fragmented, Code::FractionalSplit, Code::ReplicaCap];
    // Ray's placer takes one group at a time, so what it would make of several as one means nothing.
    let misses = |code| code == Code::PlacerMiss && is_one;
    findings.retain(|finding| held.contains(&finding.cause.code()) || misses(finding.cause.code()));
    for finding in findings.iter_mut().filter(|finding| !misses(finding.cause.code())) {
        finding.fixes.retain(|fix| !matches!(fix, Fix::Rewrite { .. }));
    }
    for finding in &mut findings {
        finding.severity = finding.severity.min(match finding.cause {
            _ if snapshot.autoscaler.is_some() => Severity::Note,
            // It has not been tried yet, so luck may still be with it.
            Cause::PlacerMiss { sometimes: true } => Severity::Warning,
            _ => Severity::Error,
        });
    }
    Crowding { snapshot, findings }
}

/// Whether Ray would place each workload in what is free, taken alone. `None` unless it is one request.
pub fn placed_now(snapshot: &Snapshot, workloads: &[Workload], steps: u64) -> Vec<Option<Prediction>> {
    let is_single = |workload: &&Workload| workload.least == 1 && workload.most == 1;
    let demands: Vec<_> = workloads.iter().filter(is_single).map(Workload::demand).collect();
    let mut predictions = diagnose::forecast(snapshot, &demands, steps).into_iter();
    workloads.iter().map(|workload| is_single(&workload).then(|| predictions.next())?).collect()
}

/// Ray's placer goes by what is free, so it can find today an arrangement that it misses in the emptied cluster.
pub fn temper_misses(findings: &mut [Finding], placed_now: &[Option<Prediction>]) {
    for finding in findings {
        let Problem::PlacerMiss { sometimes } = &mut finding.problem else { continue };
        match placed_now[finding.workloads[0]] {
            Some(Prediction::Always) => finding.severity = Severity::Note,
            Some(Prediction::Sometimes) => (*sometimes, finding.severity) = (true, Severity::Warning),
            _ => {}
        }
    }
}
