//! Finds how much less a workload could ask for, and be placed beside the other work.

use rayfit_core::model::resource::{CPU, GPU};
use rayfit_core::model::{Amount, Kind, Workload};
use rayfit_core::search::binary_search_min;
use rayfit_formats::config::Work;

use super::assessment::Assessment;
use super::pairing::{ClusterCheck, Preflight};
use super::{code_fixes, running};

/// Each size takes a dozen checks, so only this many workloads get any.
const MAX_WORKLOADS: usize = 4;
/// No size above this is tried.
const LARGEST: u64 = 1_024;

/// A size at which a workload that does not fit would.
pub struct Smaller {
    pub workload: String,
    pub size: Size,
}

/// The one figure of a workload that is lowered.
pub enum Size {
    Replicas {
        min: u64,
        max: u64,
    },
    /// What each replica has of a resource.
    Each {
        resource: &'static str,
        amount: u64,
    },
}

/// Returns the largest sizes that fit, for the workloads that a check has failed.
pub fn smaller(assessment: &Assessment) -> Vec<Smaller> {
    let blocking = || assessment.diagnostics.iter().filter(|diagnostic| diagnostic.is_blocking());
    let is_named = |work: &Work| blocking().flat_map(|it| &it.workloads).any(|named| named.name == work.name);
    let preflight = &assessment.preflight;
    let works = preflight.clusters.iter().flat_map(|check| (0..check.works.len()).map(move |index| (check, index)));
    let failed = works.filter(|(check, index)| is_named(&check.works[*index])).take(MAX_WORKLOADS);
    failed.flat_map(|(check, index)| of_work(preflight, check, index)).collect()
}

fn of_work(preflight: &Preflight, check: &ClusterCheck, index: usize) -> Vec<Smaller> {
    let Work { name, workload, origin, .. } = &check.works[index];
    let mut others: Vec<Workload> = check.works.iter().map(|work| work.workload.clone()).collect();
    others.remove(index);
    let fits = |changed: Workload| {
        let all = [&others[..index], std::slice::from_ref(&changed), &others[index..]].concat();
        code_fixes::outlook(check, changed, &others).works() && running::has_room(preflight, check, &all)
    };
    let mut sizes = Vec::new();
    if let Some(min) = largest_below(workload.min, |min| fits(Workload { min, ..workload.clone() })) {
        sizes.push(Size::Replicas { min, max: if workload.min == workload.max { min } else { workload.max } });
    }
    // An engine's settings and a group's bundles decide their own amounts.
    for resource in [GPU, CPU].into_iter().filter(|_| workload.kind == Kind::Actor && origin.engine.is_none()) {
        let fits_with = |amount| {
            let mut changed = workload.clone();
            changed.request.bundles[0].resources.set(resource, Amount::whole(amount));
            fits(changed)
        };
        let amount = largest_below(workload.request.total().get(resource).ceil(), fits_with);
        sizes.extend(amount.map(|amount| Size::Each { resource, amount }));
    }
    sizes.into_iter().map(|size| Smaller { workload: name.clone(), size }).collect()
}

/// Returns the largest count that fits, unless that is none or all that was `asked`.
fn largest_below(asked: u64, fits: impl Fn(u64) -> bool) -> Option<u64> {
    let too_many = (asked > 1).then(|| binary_search_min(asked.min(LARGEST), |count| !fits(count)))??;
    (too_many > 1).then(|| too_many - 1)
}
