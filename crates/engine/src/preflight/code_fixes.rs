//! Fixes for requests that are made in Python or typed as bundles, where there is no line to edit.

use rayfit_core::check;
use rayfit_core::finding::{Cause, Change, ConfigChange, Finding, Fix, Outlook};
use rayfit_core::model::{Kind, Request, Workload};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_formats::config::{Coded, Style, Work};

use super::data;
use super::pairing::ClusterCheck;

/// Says whether the workload would fit the cluster beside the `others`.
pub fn outlook(check: &ClusterCheck, workload: Workload, others: &[Workload]) -> Outlook {
    // Ray refuses a group with an empty bundle.
    let has_empty_bundle = workload.request.bundles.iter().any(|bundle| bundle.resources.is_empty());
    if workload.kind == Kind::Group && has_empty_bundle {
        return Outlook::StillBlocked;
    }
    let findings = check::check(&check.cluster.spec, &[&[workload], others].concat(), DEFAULT_STEPS / 16);
    check::outlook(&findings, 0)
}

/// Returns the workloads that keep their room whatever becomes of this one. Ray Data's have rules of their own.
fn neighbours(check: &ClusterCheck, index: usize) -> Vec<Workload> {
    let stays = |(other, work): &(usize, &Work)| {
        *other != index
            && !work.workload.is_transient
            && work.operator().is_none()
            && !check::is_blocked(&check.findings, *other)
    };
    check.works.iter().enumerate().filter(stays).map(|(_, work)| work.workload.clone()).collect()
}

/// Finds the fixes for a finding about requests in code. A rewrite holds the part that the user's settings spell out.
pub fn for_finding(check: &ClusterCheck, finding: &Finding) -> Vec<Fix> {
    if !finding.severity.is_blocking() {
        return Vec::new();
    }
    data::with_datasets(check, finding.waiting[0], for_request(check, finding))
}

fn for_request(check: &ClusterCheck, finding: &Finding) -> Vec<Fix> {
    let [index] = finding.waiting[..] else { return Vec::new() };
    let work = &check.works[index];
    let Some(coded) = work.origin.coded.as_deref() else { return Vec::new() };
    let Workload { kind, request, .. } = &work.workload;
    let others = neighbours(check, index);
    let outlook_of = |written: &Request| {
        outlook(check, Workload { request: coded.completed(request, written), ..work.workload.clone() }, &others)
    };

    let before = coded.as_written(request);
    let mut fixes = Vec::new();
    for (change, after) in check::rewrites(*kind, &before, finding, |written| outlook_of(written).works()) {
        fixes.push(match &finding.cause {
            // The misspelt name is in a part of the request that another setting governs.
            Cause::MisspelledResource { names } if after == before => {
                Fix::by_hand(ConfigChange::Respell { names: names.clone() }, Outlook::Unchecked)
            }
            _ => Fix::Rewrite { change, outlook: outlook_of(&after), request: after },
        });
    }
    fixes.extend(guide_placer(check, work, coded, finding));
    fixes.extend(fewer_replicas(check, work, finding, &others));
    fixes
}

/// The order of bundles that works depends on what is free, so it can be found only once the group waits.
fn guide_placer(check: &ClusterCheck, work: &Work, coded: &Coded, finding: &Finding) -> Option<Fix> {
    if !matches!(finding.cause, Cause::PlacerMiss { .. }) || coded.style != Style::Group {
        return None;
    }
    let request = work.workload.request.clone();
    Some(if check::pins_suffice(&check.cluster.spec, &request, DEFAULT_STEPS) {
        Fix::Rewrite { change: Change::PinBundles, request, outlook: Outlook::PlacedOnceFree }
    } else {
        Fix::Rewrite { change: Change::ReorderBundles, request, outlook: Outlook::Unchecked }
    })
}

fn fewer_replicas(check: &ClusterCheck, work: &Work, finding: &Finding, others: &[Workload]) -> Option<Fix> {
    let replicas = finding.shortage.as_ref()?.room_for.filter(|&room| room > 0 && work.workload.needed() > 1)?;
    let outlook = outlook(check, Workload { min: replicas, ..work.workload.clone() }, others);
    Some(Fix::by_hand(ConfigChange::FewerReplicas(replicas), outlook))
}
