//! Other things to ask for, where a request is made in code and there is no line to edit.

use std::collections::BTreeMap;

use super::evaluator::{Assumption, Evaluator, ScaleBound};
use crate::finding::{Cause, Change, Finding, names, rewrites};
use crate::model::{ClusterSpec, Kind, Request, Strategy};
use crate::place::{self, Fit, Witness};

/// Returns the changes to a request that make it fit, by the caller's test. A respelling is returned either way.
pub fn rewrites(
    kind: Kind,
    request: &Request,
    finding: &Finding,
    fits: impl Fn(&Request) -> bool,
) -> Vec<(Change, Request)> {
    let loosened = |strict: Strategy| {
        let loose = rewrites::loosen_strategy(request).filter(|_| request.strategy == strict);
        loose.map(|loose| (Change::LoosenStrategy, loose))
    };
    let mut changes: Vec<(Change, Request)> = Vec::new();
    match &finding.cause {
        Cause::MisspelledResource { names } => return vec![(Change::Respell, rewrites::respell(kind, request, names))],
        Cause::WrongAccelerator { asked, offered, .. } => {
            let switch = |name: &str| Some(rewrites::switch_accelerator(request, asked, name)).filter(&fits);
            let switched = names::try_each_model(asked, offered, switch);
            changes.extend(switched.into_iter().map(|switched| (Change::SwitchAccelerator, switched)));
        }
        Cause::UnknownResource { names } | Cause::MissingNode { pins: names } => {
            changes.extend(rewrites::drop_tags(kind, request, names).map(|rest| (Change::DropResource, rest)));
        }
        Cause::LabelMismatch { constraints } => {
            let relaxed = rewrites::relax_selectors(request, constraints);
            let enough = if fits(&relaxed) { relaxed } else { rewrites::drop_selectors(request) };
            changes.push((Change::DropSelector, enough));
        }
        Cause::ExceedsNode => {
            changes.extend(loosened(Strategy::StrictPack));
            changes.push((Change::Shrink, rewrites::shrink(request, finding.lacks())));
        }
        Cause::TooFewNodes => changes.extend(loosened(Strategy::StrictSpread)),
        _ => {}
    }
    if finding.shortage.is_some() || finding.cause == Cause::ExceedsNode {
        changes.extend(rewrites::fewer_bundles(request, &fits).map(|fewer| (Change::FewerBundles, fewer)));
    }
    changes.retain(|(_, changed)| changed != request && fits(changed));
    changes
}

/// Returns true if pinning each bundle to a node gets a missed group placed. That can fail, because a raylet also hands
/// out devices in the order of the bundles.
pub fn pins_suffice(spec: &ClusterSpec, request: &Request, steps: u64) -> bool {
    let (request, capacity) = Evaluator { spec, steps }.pose(request, Assumption::Likely, ScaleBound::Limits);
    let Fit::Yes(Witness::Placed(slots)) = place::solve(&request, &capacity, steps) else { return false };
    let mut devices = BTreeMap::new();
    request.bundles.iter().zip(&slots).all(|(bundle, slot)| {
        bundle.resources.iter().all(|(name, amount)| {
            let split = || capacity.hosts[slot.host].pool(name).split.clone();
            let left = devices.entry((slot.host, slot.copy, name)).or_insert_with(split);
            left.as_mut().is_none_or(|(free, _)| free.take_as_ray_does(amount))
        })
    })
}
