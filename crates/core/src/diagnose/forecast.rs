//! What Ray would do with demands that have not been made yet.

use super::inside;
use super::ladder::Ladder;
use super::rooms::Rung;
use crate::model::{Demand, Snapshot};
use crate::place::Prediction;

/// For each demand taken alone, whether Ray would place it in what is free.
pub fn forecast(snapshot: &Snapshot, demands: &[Demand], steps: u64) -> Vec<Prediction> {
    let ladder = Ladder::new(snapshot, steps);
    let of = |demand: &Demand| {
        let Some(inside) = &demand.inside else {
            return ladder.predict_for(demand, ladder.rooms.at(Rung::Free));
        };
        let Some(&group) = inside.group.as_deref().and_then(|id| ladder.groups.get(id)) else {
            return Prediction::Never;
        };
        let room = inside::room(&ladder, &snapshot.groups[group], inside.bundle, None);
        ladder.predict_for(demand, &room)
    };
    demands.iter().map(of).collect()
}
