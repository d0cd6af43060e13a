//! What holds the room on a running cluster.

use std::collections::BTreeSet;

use rayfit_core::check;
use rayfit_core::diagnose::{self, Cause, Code, Holder, Severity};
use rayfit_core::model::{Replica, Snapshot};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_formats::config::Work;

use super::{Finding, Fix, marks};
use crate::lint::{Lint, Pairing};
use crate::report::{self, phrases};

pub fn findings(lint: &Lint, pairing: &Pairing, snapshot: &Snapshot) -> Vec<Finding> {
    let works = pairing.works.iter().enumerate().filter(|(index, _)| !check::is_blocked(&pairing.findings, *index));
    let works: Vec<&Work> =
        works.map(|(_, work)| work).filter(|work| work.workload.least > 0 && !work.workload.is_superseded).collect();
    if works.iter().all(|work| work.workload.is_passing) {
        // They can take turns, so only the first that would wait is of interest.
        return works
            .iter()
            .map(|work| together(lint, pairing, snapshot, &[work]))
            .find(|all| !all.is_empty())
            .unwrap_or_default();
    }
    together(lint, pairing, snapshot, &works)
}

fn together(lint: &Lint, pairing: &Pairing, snapshot: &Snapshot, works: &[&Work]) -> Vec<Finding> {
    let applications: BTreeSet<&str> = pairing.works.iter().filter_map(|work| work.application.as_deref()).collect();
    let crowding = |works: &[&Work], is_replaced: &dyn Fn(&str) -> bool| {
        let workloads: Vec<_> = works.iter().map(|work| &work.workload).collect();
        check::crowding(snapshot, &workloads, &replicas(snapshot, is_replaced), DEFAULT_STEPS)
    };
    // Deploying a Serve config replaces every application, and `rayfit app` only its own.
    let deploys =
        |app: &str| if lint.given.keeps_neighbours { applications.contains(app) } else { !applications.is_empty() };
    let held = crowding(works, &deploys);
    let names: Vec<String> = works.iter().map(|work| work.name.clone()).collect();
    let about = |finding: Finding| Finding {
        cluster: Some(pairing.cluster.title.clone()),
        workloads: names.clone(),
        locations: marks::of_headings(lint, works.iter().copied()),
        ..finding
    };
    if held.findings.is_empty() {
        let needs_theirs =
            !applications.is_empty() && !crowding(works, &|app| applications.contains(app)).findings.is_empty();
        let summary = "the room is there only once Serve's other applications are gone: `serve deploy` deletes those that its config leaves out, but not those from `serve.run`";
        return needs_theirs
            .then(|| about(Finding::bare(Code::Busy, Severity::Note, summary.to_owned())))
            .into_iter()
            .collect();
    }
    let reword = |finding: &diagnose::Finding| {
        let worded = report::Finding::new(&held.snapshot, finding, &lint.given.flags);
        let is_unsure =
            matches!(finding.cause, Cause::PlacerMiss { sometimes: true } | Cause::FractionalSplit { likely: true });
        let verb = if is_unsure { "may" } else { "would" };
        about(Finding {
            details: worded.amounts_and_holders().collect(),
            fixes: worded
                .fixes
                .into_iter()
                .map(|fix| Fix { python: fix.python, ..Fix::advice(fix.summary, fix.command) })
                .collect(),
            ..Finding::bare(
                worded.code,
                worded.severity,
                format!("{} {verb} wait: {}", phrases::and(&names), worded.summary),
            )
        })
    };
    held.findings.iter().map(reword).collect()
}

/// Serve's replicas and their groups, of the applications that are replaced.
fn replicas(snapshot: &Snapshot, is_replaced: &dyn Fn(&str) -> bool) -> Vec<Holder> {
    let goes = |name: &str| Replica::named(name).is_some_and(|replica| is_replaced(replica.application));
    let work = snapshot.work.iter().enumerate().filter(|(_, work)| goes(&work.name));
    let homes: BTreeSet<&str> = work.clone().filter_map(|(_, work)| work.group()).collect();
    let groups =
        snapshot.groups.iter().enumerate().filter(|(_, group)| homes.contains(group.id.as_str()) || goes(&group.name));
    work.map(|(index, _)| Holder::Work(index)).chain(groups.map(|(index, _)| Holder::Group(index))).collect()
}
