//! A need as the bundles that compete for places, and what is left of it once a job holds a part.

use std::iter::repeat_n;

use crate::model::{Amount, Bundle, Need, Part, Resources, Selector, Strategy, resource};
use crate::place::{Claim, Devices};

/// Fractions are packed onto at most this many devices of one node, which bounds the work.
const MOST_DEVICES: u64 = 256;

/// Returns a need's claims, with equal ones merged.
pub fn of(need: &Need) -> Vec<Claim> {
    merged(need.parts.iter().flat_map(of_part))
}

/// Adds up equal claims.
pub fn merged(claims: impl IntoIterator<Item = Claim>) -> Vec<Claim> {
    let mut claims: Vec<Claim> = claims.into_iter().collect();
    claims.sort_by(|a, b| (&a.bundle, a.spread_over).cmp(&(&b.bundle, b.spread_over)));
    claims.dedup_by(|later, earlier| {
        let is_same = later.bundle == earlier.bundle && later.spread_over == earlier.spread_over;
        earlier.count += if is_same { later.count } else { 0 };
        is_same
    });
    claims
}

fn of_part(part: &Part) -> Vec<Claim> {
    let size: u64 = part.bundles.iter().map(|(_, count)| count).sum();
    if part.strategy == Strategy::StrictPack && size > 1 {
        return vec![Claim { bundle: as_one(part), count: part.count, spread_over: None }];
    }
    let spread_over = (part.strategy == Strategy::StrictSpread && size > 1).then_some(size);
    let claim =
        |(bundle, count): &(Bundle, u64)| Claim { bundle: bundle.clone(), count: count * part.count, spread_over };
    part.bundles.iter().map(claim).collect()
}

/// Returns a bundle that holds a whole STRICT_PACK group. Fractions get whole devices unless they share one.
fn as_one(part: &Part) -> Bundle {
    let total = Need { parts: vec![Part { count: 1, ..part.clone() }], ..Need::default() }.total();
    let enough = |name: &str, sum: Amount| match resource::is_per_device(name) && sum > Amount::ONE {
        true => Amount::whole(devices_used(part, name).max(sum.ceil())),
        false => sum,
    };
    let first_choices = part.bundles.iter().filter_map(|(bundle, _)| bundle.selectors.first());
    let selector: Selector = first_choices.flat_map(|selector| selector.0.clone()).collect();
    Bundle::new(total.map(enough), vec![selector])
}

/// Counts the devices over which a raylet spreads a group. A count that is too high would hide the group's nodes.
fn devices_used(part: &Part, name: &str) -> u64 {
    let mut devices = Devices::all_free(MOST_DEVICES);
    let amounts = part.bundles.iter().flat_map(|(bundle, count)| repeat_n(bundle.resources.get(name), *count as usize));
    let fits = amounts.filter(|amount| !amount.is_zero()).all(|amount| devices.take_as_ray_does(amount));
    if fits { MOST_DEVICES - devices.whole } else { MOST_DEVICES }
}

/// Returns the claims that a job which holds this much has yet to make.
///
/// A job seldom asks in just the bundles that were declared, so what it holds is matched by amounts, and the largest
/// claims first. Of a bundle that it holds in part, the rest stays claimed.
pub fn unshown(need: &Need, held: &Resources) -> Vec<Claim> {
    let mut claims = of(need);
    if held.is_empty() {
        return claims;
    }
    claims.sort_by_key(|claim| {
        std::cmp::Reverse([resource::GPU, resource::CPU].map(|it| claim.bundle.resources.get(it)))
    });
    let (mut held, mut left) = (held.clone(), Vec::new());
    for claim in claims {
        let each = &claim.bundle.resources;
        let Some(main) = each.names().min_by_key(|name| resource::rank(name)) else { continue };
        let shown = held.get(main).fits(each.get(main)).min(claim.count);
        held = held.minus(&each.times(shown));
        let is_split = shown < claim.count && held.has(main);
        if is_split {
            let rest = each.minus(&held.only(|name| !resource::is_marker(name))).map(|name, amount| {
                if resource::is_askable(name, amount) { amount } else { Amount::whole(amount.ceil()) }
            });
            held = held.minus(each);
            left.push(Claim {
                bundle: Bundle { resources: rest, ..claim.bundle.clone() },
                count: 1,
                spread_over: None,
            });
        }
        let count = claim.count - shown - u64::from(is_split);
        left.extend((count > 0).then_some(Claim { count, ..claim }));
    }
    left
}

/// Adds up claims.
pub fn total<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> Resources {
    let amounts = |claim: &'a Claim| claim.bundle.resources.iter().map(|(name, each)| (name, each.times(claim.count)));
    claims.into_iter().flat_map(amounts).collect()
}

/// Returns claims as a need again.
pub fn as_need(claims: &[Claim]) -> Need {
    let part =
        |claim: &Claim| Part { count: claim.count, bundles: vec![(claim.bundle.clone(), 1)], strategy: Strategy::Pack };
    Need { parts: claims.iter().map(part).collect(), ..Need::default() }
}
