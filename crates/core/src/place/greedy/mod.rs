//! A model of Ray's placer for groups. It takes bundles largest first, gives each the roomiest node, and never
//! backtracks. It sees only each node's sums; the raylet then refuses a choice that its devices cannot hold.
//!
//! Ray breaks ties in hash order, so every tie is followed.

mod order;
mod walk;

use serde::Serialize;

use super::budget::{Budget, OutOfSteps};
use super::exact::is_ruled_out;
use super::{Capacity, Case, Fit, HostSet, solve};
use crate::model::{Bundle, Request, Strategy, resource};
use walk::Outcomes;

/// Whether Ray's own placer would place a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prediction {
    Always,
    /// It depends on hash order, which stays the same from one retry to the next, or on the release of Ray.
    Sometimes,
    Never,
    /// The input or the step budget ran out.
    Unknown,
}

/// Predicts whether the GCS would place a group in this capacity.
pub fn predict(request: &Request, capacity: &Capacity, steps: u64) -> Prediction {
    if is_ruled_out(request, capacity) {
        return Prediction::Never;
    }
    if request.is_sum || cannot_choose_badly(request, capacity) {
        return match solve(request, capacity, steps) {
            Fit::Yes(_) => Prediction::Always,
            Fit::No(_) => Prediction::Never,
            Fit::Undecided(_) => Prediction::Unknown,
        };
    }
    if !is_known(request, capacity) {
        return Prediction::Unknown;
    }
    if has_nodes_to_spare(request, capacity) {
        return Prediction::Always;
    }
    let mut budget = Budget(steps);
    let outcomes = match &request.same_label {
        None => outcomes(request, capacity, &mut budget),
        // Ray tries the values in a new order at each retry, so it misses only if it misses in all of them.
        Some(key) => {
            capacity.by_label(key, Case::Worst).try_fold(Outcomes { placed: false, missed: true }, |all, domain| {
                let here = outcomes(request, &domain, &mut budget)?;
                Ok(Outcomes { placed: all.placed || here.placed, missed: all.missed && here.missed })
            })
        }
    };
    match outcomes {
        Ok(Outcomes { placed: true, missed: false }) => Prediction::Always,
        Ok(Outcomes { placed: true, missed: true }) => Prediction::Sometimes,
        Ok(Outcomes { placed: false, .. }) => Prediction::Never,
        Err(OutOfSteps) => Prediction::Unknown,
    }
}

fn outcomes(request: &Request, capacity: &Capacity, budget: &mut Budget) -> Result<Outcomes, OutOfSteps> {
    let mut outcomes = Outcomes::default();
    for order in order::possible(request).ok_or(OutOfSteps)? {
        walk::explore(request, capacity, &order, &mut outcomes, budget)?;
    }
    Ok(outcomes)
}

/// With equal bundles any node that has room is as good as another, unless its devices hold fewer than its sums.
fn cannot_choose_badly(request: &Request, capacity: &Capacity) -> bool {
    let mut runs = request.runs();
    let (Some((bundle, count)), None) = (runs.next(), runs.next()) else {
        return request.bundles.is_empty();
    };
    !misleads(request, bundle, count, capacity)
}

/// Returns true if each bundle finds an unused node wherever the others go, and no raylet can refuse its share.
fn has_nodes_to_spare(request: &Request, capacity: &Capacity) -> bool {
    let has_devices = |(bundle, _): &(&Bundle, usize)| bundle.resources.names().any(resource::is_per_device);
    let has_enough = |(bundle, count): (&Bundle, usize)| {
        let hosts = capacity.hosts.holding_by_sums(bundle);
        let nodes = hosts.iter().take(request.bundles.len()).map(|host| capacity.hosts[host].copies);
        nodes.fold(0, u64::saturating_add) >= request.bundles.len() as u64
            && !misleads(request, bundle, count, capacity)
    };
    request.strategy != Strategy::StrictPack
        && request.same_label.is_none()
        && request.runs().filter(has_devices).count() <= 1
        && request.runs().all(has_enough)
}

/// Returns true if some node's sums promise room for more of these equal bundles than its devices hold.
fn misleads(request: &Request, bundle: &Bundle, count: usize, capacity: &Capacity) -> bool {
    let hosts = &capacity.hosts;
    let max = if request.strategy == Strategy::StrictSpread { 1 } else { count as u64 };
    let columns: Vec<_> = bundle.resources.iter().map(|(name, each)| (name, each, hosts.column(name))).collect();
    let mut promising = HostSet::all(hosts.len());
    columns.iter().for_each(|(_, each, column)| promising.retain(&column.at_least, |free| free >= each));
    columns.iter().any(|(name, each, column)| {
        let mut suspects = column.with_devices.clone();
        suspects &= &promising;
        suspects.iter().any(|host| {
            let on_devices =
                column.fits(host, *each).unwrap_or_else(|| hosts[host].pool(name).fits(*each, Case::Worst));
            on_devices < max && columns.iter().all(|(_, each, column)| column.at_least[host].fits(*each) > on_devices)
        })
    })
}

/// Ray's choices follow from exact sums and labels. Only the split over devices may be open.
fn is_known(request: &Request, capacity: &Capacity) -> bool {
    request.total().names().all(|name| capacity.hosts.column(name).inexact.is_empty())
        && (!request.needs_labels() || capacity.hosts.iter().all(|host| host.labels.is_some()))
}
