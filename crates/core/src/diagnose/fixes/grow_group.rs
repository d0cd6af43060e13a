//! The bundles that would hold a group's tenants and all that waits inside it.

use super::rewrite::outlook;
use crate::diagnose::holds::Holder;
use crate::diagnose::ladder::Ladder;
use crate::diagnose::{Change, Fix, inside};
use crate::model::{Amount, Bundle, Kind, Resources, Table, resource};

const MOST_BUNDLES: u64 = 4096;

pub fn fix(ladder: &Ladder, index: usize) -> Option<Fix> {
    let snapshot = ladder.snapshot;
    let group = &snapshot.groups[index];
    let mut request = group.request();
    let mut grown = vec![Resources::default(); request.bundles.len()];
    for demand in &snapshot.demands {
        let Some(inside) = demand.inside.as_ref().filter(|inside| inside.group.as_ref() == Some(&group.id)) else {
            continue;
        };
        // Where actors are not listed, whatever fills the group may be one.
        let kept = snapshot.shows_all(Table::Actors).then_some(&inside::actors_stay as inside::Kept);
        let among_actors = inside::room(ladder, group, inside.bundle, kept);
        if !ladder.solve(&demand.request, &among_actors).is_no() {
            continue;
        }
        // Actors each need room for good. Tasks take turns.
        let count = if demand.kind == Kind::Task { 1 } else { demand.count.min(MOST_BUNDLES) };
        let need = demand.request.total().only(|name| !resource::is_implicit(name));
        match inside.bundle {
            Some(bundle) => grown.get_mut(bundle)?.add(&need.times(count)),
            None => request.bundles.extend((0..count).map(|_| Bundle::from(need.clone()))),
        }
    }
    for ((bundle, reservation), need) in request.bundles.iter_mut().zip(&group.bundles).zip(grown) {
        bundle.resources.add(&need.minus(&reservation.unused));
        // Ray refuses a fraction above 1 of a device.
        let is_split = |name: &str, amount| resource::is_per_device(name) && amount > Amount::ONE;
        bundle.resources = bundle
            .resources
            .map(|name, amount| if is_split(name, amount) { Amount::whole(amount.ceil()) } else { amount });
    }
    let outlook = outlook(ladder, &request, &ladder.rooms.without(&[Holder::Group(index)]));
    Some(Fix::Rewrite { change: Change::GrowGroup, request, outlook })
}
