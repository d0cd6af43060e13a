//! Demands that waiting cannot help. Work is removed on this verdict, so every doubt counts as hope.

use std::collections::BTreeSet;

use super::ladder::Ladder;
use super::rooms::Rung;
use super::{Cause, Finding};
use crate::model::{Demand, Gap, Snapshot};
use crate::place::Prediction;

/// Those that no emptying of the cluster, and no node in sight, would place.
pub fn misfits(snapshot: &Snapshot, findings: &[Finding]) -> BTreeSet<usize> {
    settled(snapshot, findings, |cause, _| is_misfit(cause))
}

/// Those that Ray will never place, and for which no autoscaler could add a node, with the work behind them.
pub fn hopeless(snapshot: &Snapshot, findings: &[Finding], steps: u64) -> BTreeSet<usize> {
    let ladder = Ladder::new(snapshot, steps);
    let lists_its_types = snapshot.autoscaler.as_ref().is_none_or(|autoscaler| !autoscaler.node_types.is_empty());
    let mut hopeless = settled(snapshot, findings, |cause, demand| match cause {
        Cause::OutgrowsBundle { too_small: true, .. } | Cause::StaleDemand { is_group: false } => true,
        Cause::PlacerMiss { sometimes: false } => {
            snapshot.autoscaler.is_none()
                && ladder.predict(&demand.request, ladder.rooms.at(Rung::Emptied)) == Prediction::Never
        }
        _ => is_misfit(cause) && (lists_its_types || demand.refused || demand.inside.is_some()),
    });
    let lost = findings.iter().filter(|finding| finding.waiting.iter().all(|index| hopeless.contains(index)));
    let behind: Vec<usize> = lost.flat_map(|finding| finding.behind.clone()).collect();
    hopeless.extend(behind);
    hopeless
}

fn settled(snapshot: &Snapshot, findings: &[Finding], is_final: impl Fn(&Cause, &Demand) -> bool) -> BTreeSet<usize> {
    if snapshot.gaps.iter().any(|gap| matches!(gap, Gap::AutoscalerReport { .. })) {
        return BTreeSet::new();
    }
    let causes = || findings.iter().flat_map(|finding| finding.waiting.iter().map(|&index| (&finding.cause, index)));
    let limited = causes().filter(|(cause, _)| matches!(cause, Cause::ScaleLimit { .. })).map(|(_, index)| index);
    let never = causes().filter(|&(cause, index)| is_final(cause, &snapshot.demands[index])).map(|(_, index)| index);
    &never.collect::<BTreeSet<_>>() - &limited.collect()
}

fn is_misfit(cause: &Cause) -> bool {
    matches!(
        cause,
        Cause::UnknownResource { .. }
            | Cause::MisspelledResource { .. }
            | Cause::WrongAccelerator { .. }
            | Cause::LabelMismatch { .. }
            | Cause::MissingNode { .. }
            | Cause::ExceedsNode
            | Cause::ExceedsCluster
            | Cause::TooFewNodes
            | Cause::StaleDemand { is_group: false }
    )
}
