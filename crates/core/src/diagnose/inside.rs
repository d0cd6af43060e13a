//! Causes for a task or an actor that runs inside a placement group.

use super::context::Context;
use super::{never_fits, scarcity};
use crate::capacity::{Holder, Kept, Scenario, takes_turns};
use crate::finding::{Cause, Finding, Severity, Unsettled, names};
use crate::model::{
    Amount, Bounds, Demand, GroupState, Inventory, Kind, ResourceUsage, Resources, Source, Table, Work, resource,
};
use crate::place::{Capacity, Fit, Pool, Proof, Site};
use crate::thresholds::{LONG, REPORT_LAG, SETTLING};

fn nothing_stays(_: usize, _: &Work, _: &str) -> Amount {
    Amount::ZERO
}

/// Returns the findings, and the demand of the pending group that this one waits behind, if it does.
pub fn explain(context: &Context, demand: &Demand) -> (Vec<Finding>, Option<usize>) {
    let inside = demand.inside.clone().unwrap_or_default();
    let is_listed =
        |id: &&String| context.snapshot.source != Source::Text || context.scenarios.group_index(id).is_some();
    let Some(id) = inside.group.as_ref().filter(is_listed) else {
        let could_be_its = |group: &Demand| {
            group.kind == Kind::Group && group.request.runs().any(|(bundle, _)| holds(&bundle.resources, demand))
        };
        return match context.snapshot.demands.iter().position(could_be_its) {
            Some(group) => (Vec::new(), Some(group)),
            None => (in_unknown_group(context, demand), None),
        };
    };
    let index = context.scenarios.group_index(id);
    let Some((index, group)) = index.map(|index| (index, &context.snapshot.groups[index])) else {
        let is_gone = context.snapshot.shows_all(Table::Groups) && context.has_waited(demand, SETTLING);
        let unknown = || Finding::new(Cause::NeedMoreInput(Unsettled::GroupRoom), Severity::Note);
        return (vec![if is_gone { orphaned(context, demand) } else { unknown() }], None);
    };
    if group.state == GroupState::Removed {
        return (vec![orphaned(context, demand)], None);
    }
    let bundles =
        || group.bundles.iter().enumerate().filter(|(at, _)| inside.bundle.is_none_or(|wanted| wanted == *at));
    let mut large_enough = bundles().filter(|(_, reservation)| holds(&reservation.bundle.resources, demand)).peekable();
    let awaits_bundle =
        large_enough.peek().is_some() && large_enough.all(|(_, reservation)| reservation.node.is_none());
    if group.state == GroupState::Pending || awaits_bundle {
        return (Vec::new(), context.pending.get(id.as_str()).copied());
    }
    (vec![in_placed_group(context, demand, index, inside.bundle)], None)
}

fn holds(bundle: &Resources, demand: &Demand) -> bool {
    bundle.covers(&demand.request.total().only(|name| !resource::is_implicit(name)))
}

/// Reports work whose group has been removed. Ray leaves such an actor waiting for good, and its callers with it.
fn orphaned(context: &Context, demand: &Demand) -> Finding {
    let blocks_callers = demand.kind == Kind::Actor && context.has_waited(demand, REPORT_LAG);
    Finding::new(
        Cause::StaleDemand { is_group: false },
        if blocks_callers { Severity::Warning } else { Severity::Note },
    )
}

fn in_placed_group(context: &Context, demand: &Demand, index: usize, bundle: Option<usize>) -> Finding {
    let request = &demand.request;
    let group = &context.snapshot.groups[index];
    let solve = |kept: Option<Kept>| context.solve(request, &context.scenarios.inside(group, bundle, kept));
    let occupants = || context.scenarios.occupants(group);
    let lasting =
        |_: usize, work: &Work, name: &str| work.resources.get(name).when(!takes_turns(context.snapshot, work));
    let clears = || {
        (context.snapshot.shows_all(Table::Actors) || occupants().next().is_some()) && !solve(Some(&lasting)).is_no()
    };
    let finding = |cause, severity, proof: Option<Proof>| {
        let is_too_small = matches!(cause, Cause::OutgrowsBundle { too_small: true, .. });
        let capacity = context.scenarios.inside(group, bundle, is_too_small.then_some(&nothing_stays));
        let scarce = scarcity::scarce(request, &capacity, proof.as_ref().unwrap_or(&Proof::Exhausted));
        let holding = occupants().filter(|(_, work)| scarce.iter().any(|name| work.resources.has(name)));
        let holders = holding.map(|(index, _)| Holder::Work(index)).collect();
        Finding { proof, scarce, holders, ..Finding::new(cause, severity) }
    };
    let outgrows = |too_small| Cause::OutgrowsBundle { group: Some(index), too_small };

    if let Fit::No(proof) = solve(Some(&nothing_stays)) {
        return match proof {
            Proof::NoNodeMatches(bundle) => {
                let constraints = names::unmet(&bundle, &context.scenarios.inside(group, None, None));
                Finding::new(Cause::LabelMismatch { constraints }, Severity::Error)
            }
            _ => Finding { holders: Default::default(), ..finding(outgrows(true), Severity::Error, Some(proof)) },
        };
    }
    let free = context.scenarios.inside(group, bundle, None);
    let proof = match context.solve(request, &free) {
        Fit::No(proof) => Some(proof),
        Fit::Undecided(_) if context.has_waited(demand, REPORT_LAG) => None,
        _ => return Finding::new(Cause::Fits, Severity::Note),
    };
    let has_tasks = occupants().any(|(_, work)| work.kind == Kind::Task);
    // A raylet can keep what it leased to workers that were starting when the GCS died. That also loses the work's
    // age, for which the group's then stands.
    let is_leaked_in_group = || {
        let listed = |_: usize, work: &Work, name: &str| work.resources.get(name);
        context.snapshot.source == Source::Gcs
            && context.snapshot.shows_all(Table::Actors)
            && context.snapshot.age(demand.since().or(group.requested_at)) >= Some(LONG)
            && !has_tasks
            && demand.kind == Kind::Actor
            && !solve(Some(&listed)).is_no()
    };
    if context.may_fit_in(request, &free.with_devices_pooled()) {
        let severity = if has_tasks && clears() { Severity::Note } else { Severity::Warning };
        finding(Cause::FractionalSplit { likely: proof.is_none() }, severity, proof)
    } else if is_leaked_in_group() {
        finding(Cause::Busy, Severity::Warning, proof)
    } else if !clears() {
        finding(outgrows(false), Severity::Warning, proof)
    } else if context.stuck().blocks(&context.scenarios, demand) {
        finding(Cause::Deadlock, Severity::Warning, proof)
    } else {
        finding(Cause::Busy, Severity::Note, proof)
    }
}

/// Explains work from text, which shows only that it is in some group and how much all groups reserve and use.
fn in_unknown_group(context: &Context, demand: &Demand) -> Vec<Finding> {
    let (by_name, _) = never_fits::by_name(context, demand, context.scenarios.at(Scenario::Emptied));
    if !by_name.is_empty() {
        return by_name;
    }
    let request = &demand.request;
    let outgrows = |too_small| Cause::OutgrowsBundle { group: None, too_small };
    let idle = all_groups(context, |usage| usage.idle);
    let (cause, severity, proof) =
        match (context.solve(request, &all_groups(context, |usage| usage.reserved)), context.solve(request, &idle)) {
            (Fit::No(proof), _) => (outgrows(true), Severity::Error, proof),
            (_, Fit::No(proof)) if scarcity::is_free_in_total(request, &idle) => {
                (Cause::Fragmented, Severity::Warning, proof)
            }
            (_, Fit::No(proof)) => (outgrows(false), Severity::Warning, proof),
            _ => {
                return vec![Finding::new(Cause::NeedMoreInput(Unsettled::GroupRoom), Severity::Warning)];
            }
        };
    vec![Finding {
        scarce: scarcity::scarce(request, &idle, &proof),
        proof: Some(proof),
        ..Finding::new(cause, severity)
    }]
}

/// Returns a capacity bounded by one figure of all groups together, since no one group can have more.
fn all_groups(context: &Context, figure: fn(ResourceUsage) -> Bounds) -> Capacity {
    let snapshot = context.snapshot;
    let mut capacity = context.scenarios.at(Scenario::Emptied).clone();
    for host in capacity.hosts.iter_mut() {
        let inventory =
            if let Site::Node(node) = host.site { &snapshot.nodes[node].inventory } else { &Inventory::UNKNOWN };
        for (name, pool) in host.pools_mut() {
            *pool = Pool::sum(pool.total, Bounds::up_to(figure(inventory.usage(name)).at_most.min(pool.total)));
        }
    }
    capacity.sums.iter_mut().for_each(|(name, sum)| *sum = Bounds::up_to(figure(snapshot.usage(name)).at_most));
    capacity
}
