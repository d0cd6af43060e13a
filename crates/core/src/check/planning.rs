//! Workloads and a supply as a planning problem.

use super::trial::{Extent, Trial, Trust};
use crate::model::resource::{self, IMPLICIT_PREFIX};
use crate::model::{Accelerator, Amount, Offer, Request, Strategy, Supply, Workload};
use crate::place::Host;
use crate::plan::{NodeType, Problem, Wanted};

pub struct Posed {
    /// What the files leave open is taken to be enough.
    pub problem: Problem,
    /// For each of its types, the offer.
    pub offers: Vec<usize>,
    /// For each workload.
    pub wanted: Vec<Wanted>,
}

/// A workload's request, with its cap on each node as a resource. `index` keeps the caps of several apart.
pub fn capped(index: usize, workload: &Workload) -> Request {
    let mut request = workload.request.clone();
    if let (Some(most), Some(first)) = (workload.most_per_node, request.bundles.first_mut()) {
        first.resources.set(&format!("{IMPLICIT_PREFIX}{index}"), Amount::ONE.divided_by(most));
    }
    request
}

/// Each workload comes with its number of replicas. `None` if there are too many.
pub fn pose(supply: &Supply, loads: &[(&Workload, u64)]) -> Option<Posed> {
    let requests: Vec<Request> = loads.iter().enumerate().map(|(index, load)| capped(index, load.0)).collect();
    let all = Request::new(requests.iter().flat_map(|request| request.bundles.clone()).collect(), Strategy::Pack);
    let (all, room) = Trial { supply, steps: 0 }.pose(&all, Trust::Likely, Extent::Unlimited);
    let (mut problem, mut offers) = (Problem::default(), Vec::new());
    for (index, (offer, host)) in supply.offers.iter().zip(room.hosts).enumerate() {
        problem.nodes.extend((offer.at_start > 0).then(|| Host { copies: offer.at_start, ..host.clone() }));
        if !offer.is_head {
            let kind = NodeType::unlimited(offer.name.clone(), offer.known_resources(), host);
            let (running, least, most, step) = (offer.at_start, offer.least, offer.most, offer.hosts.max(1));
            problem.types.push(NodeType { running, least, most, step, ..kind });
            offers.push(index);
        }
    }
    let running = problem.types.iter().map(|kind| kind.running).fold(0, u64::saturating_add);
    problem.most_added = supply.most_workers.map(|most| most.saturating_sub(running));
    let mut bundles = all.bundles.into_iter();
    let want = |(request, &(workload, count)): (&Request, &(&Workload, u64))| {
        problem.want(
            workload.kind,
            &request.with_bundles(bundles.by_ref().take(request.bundles.len()).collect()),
            count,
        )
    };
    let wanted = requests.iter().zip(loads).map(want).collect::<Option<_>>()?;
    Some(Posed { problem, offers, wanted })
}

/// Where some type is known to have a device, those that leave it open must not be bought for it: they are the cheap
/// ones that have none. Also gives each such type, with the device.
pub fn with_stated_devices(supply: &Supply) -> (Supply, Vec<(String, String)>) {
    let has = |offer: &Offer, name: &str| match offer.accelerator {
        Accelerator::Unknown => offer.known_resources().has(name),
        _ => offer.may_have(name),
    };
    let is_stated = |name: &str| supply.offers.iter().any(|offer| !offer.is_head && has(offer, name));
    let (mut stated, mut presumed) = (supply.clone(), Vec::new());
    for offer in stated.offers.iter_mut().filter(|offer| offer.accelerator == Accelerator::Unknown) {
        for (name, amount) in &mut offer.amounts {
            if amount.is_none() && resource::is_per_device(name) && is_stated(name) {
                *amount = Some(Amount::ZERO);
                presumed.push((offer.name.clone(), name.clone()));
            }
        }
    }
    (stated, presumed)
}
