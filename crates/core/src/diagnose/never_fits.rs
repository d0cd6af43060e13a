//! Causes for a demand that would not fit even an empty cluster.
//!
//! Each cause found is taken out of the request, which is then solved again, so that all of them are reported.

use super::context::Context;
use super::fixes;
use crate::finding::{Cause, Change, Finding, Fix, Severity, names, rewrites};
use crate::model::{Bundle, Constraint, Demand, Request, Strategy};
use crate::place::{Capacity, Fit, Proof};

/// Returns every cause for which the demand does not fit `capacity`, which is an empty cluster.
pub fn explain(context: &Context, demand: &Demand, capacity: &Capacity) -> Vec<Finding> {
    let (mut findings, mut rest) = by_name(context, demand, capacity);
    while let Fit::No(proof) = context.solve(&rest, capacity) {
        let (cause, relaxed) = classify(context, &rest, capacity, &proof);
        let mut finding = Finding::new(cause, Severity::Error);
        finding.scarce = proof.lacks().iter().map(|lack| lack.resource.clone()).collect();
        // A rewrite is offered only if it cures everything, so it is solved from the request as it was asked.
        finding.fixes = fixes::for_infeasible(context, &demand.request, &proof, capacity);
        finding.proof = Some(proof);
        findings.push(finding);
        let Some(relaxed) = relaxed else { break };
        rest = relaxed;
    }
    // Nodes would have to be bought for a name that is only a typo.
    if findings.iter().any(|finding| matches!(finding.cause, Cause::MisspelledResource { .. })) {
        findings.iter_mut().for_each(|finding| finding.fixes.retain(|fix| !matches!(fix, Fix::AddNodes { .. })));
    }
    findings
}

/// Returns findings for the names that no node has, and the request with those names corrected or left out.
pub fn by_name(context: &Context, demand: &Demand, capacity: &Capacity) -> (Vec<Finding>, Request) {
    let mut findings = Vec::new();
    let mut request = demand.request.clone();
    let misspelled = names::missing_from(context.snapshot, &request, capacity).misspelled;
    if !misspelled.is_empty() {
        request = rewrites::respell(demand.kind, &request, &misspelled);
        let fixes = vec![fixes::rewrite(context, Change::Respell, request.clone())];
        findings
            .push(Finding { fixes, ..Finding::new(Cause::MisspelledResource { names: misspelled }, Severity::Error) });
    }

    let missing = names::missing_from(context.snapshot, &request, capacity);
    let dropping = |names: &[String]| {
        fixes::working(context, Change::DropResource, rewrites::drop_tags(demand.kind, &request, names)?)
    };
    let adding = || fixes::add_nodes(context, &[&request], capacity);
    let mut report = |cause, fixes| findings.push(Finding { fixes, ..Finding::new(cause, Severity::Error) });
    if !missing.accelerators.is_empty() {
        let switch = |offered: &str| {
            let switched = rewrites::switch_accelerator(&request, &missing.accelerators, offered);
            fixes::working(context, Change::SwitchAccelerator, switched)
        };
        let mut fixes = names::try_each_model(&missing.accelerators, &missing.offered, switch);
        fixes.extend(adding());
        report(
            Cause::WrongAccelerator { asked: missing.accelerators.clone(), offered: missing.offered, likely: false },
            fixes,
        );
    }
    if !missing.unknown.is_empty() {
        let fixes = adding().into_iter().chain(dropping(&missing.unknown)).collect();
        report(Cause::UnknownResource { names: missing.unknown.clone() }, fixes);
    }
    if !missing.pins.is_empty() {
        report(Cause::MissingNode { pins: missing.pins.clone() }, dropping(&missing.pins).into_iter().collect());
    }
    (findings, rewrites::without_resources(&request, &[missing.accelerators, missing.unknown, missing.pins].concat()))
}

/// Returns the cause that a proof shows, and the request without that cause if others could hide behind it.
fn classify(context: &Context, request: &Request, capacity: &Capacity, proof: &Proof) -> (Cause, Option<Request>) {
    let blamed = |name: &str| proof.lacks().iter().any(|lack| lack.resource == name);
    let unblamed = || Some(request.with_resources(|resources| resources.only(|name| !blamed(name))));
    match proof {
        Proof::NoNodeMatches(bundle) => {
            let constraints = names::unmet(bundle, capacity);
            let cause = match constraints.iter().find(|constraint| constraint.is_node_pin()) {
                Some(pin) if constraints.len() == 1 => {
                    Cause::MissingNode { pins: pin.values.iter().cloned().collect() }
                }
                _ => Cause::LabelMismatch { constraints },
            };
            let relax = |other: &Bundle| match other.selectors == bundle.selectors {
                true => Bundle::from(other.resources.clone()),
                false => other.clone(),
            };
            (cause, Some(request.with_bundles(request.bundles.iter().map(relax).collect())))
        }
        Proof::TooLarge { .. } => (Cause::ExceedsNode, unblamed()),
        Proof::Short(_) => (Cause::ExceedsCluster, unblamed()),
        Proof::TooFewNodes { .. } => (Cause::TooFewNodes, None),
        _ if context.may_fit_in(request, &capacity.with_devices_pooled()) => {
            (Cause::FractionalSplit { likely: false }, None)
        }
        Proof::NoDomain(key) if !has_label(capacity, key) => {
            let constraints = vec![Constraint::any_value_of(key.clone())];
            (Cause::LabelMismatch { constraints }, Some(Request { same_label: None, ..request.clone() }))
        }
        _ if request.strategy == Strategy::StrictPack && request.same_label.is_none() => (Cause::ExceedsNode, None),
        _ => (Cause::ExceedsCluster, None),
    }
}

fn has_label(capacity: &Capacity, key: &str) -> bool {
    capacity.hosts.iter().any(|host| host.label(key) != Some(None))
}
