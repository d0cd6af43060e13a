//! Says why each waiting demand waits.
//!
//! The solver is asked about ever larger capacities: what is free, that plus idle reservations, the cluster emptied,
//! and the cluster scaled up. The first in which the demand may fit gives the cause, and the one before it gives the
//! proof.

mod blame;
mod blocked;
mod context;
mod deadlock;
mod direct_findings;
mod elimination;
mod explain;
mod failures;
mod fixes;
mod fold;
mod infeasible;
mod inside;
mod job_waits;
mod never_fits;
mod not_admitted;
mod one_job;
mod ownership;
mod pods;
mod ready;
mod scale_up;
mod scarcity;
mod symptoms;

pub use deadlock::blocked_by;
pub use failures::of_failed_job;
pub use infeasible::{Evidence, Infeasible, infeasible};
pub use ownership::Owners;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use crate::finding::{Cause, Code, Finding, Severity};
use crate::model::{Snapshot, Source};
use context::Context;
use job_waits::JobWaits;

/// Returns the findings with their fixes, worst first. `steps` is the budget of each single search.
pub fn diagnose(snapshot: &Snapshot, steps: u64) -> Vec<Finding> {
    let context = Context::new(snapshot, steps);
    let mut findings = causes(&context);
    fixes::add_shared(&context, &mut findings);
    findings
}

/// Diagnoses one job. The returned snapshot has that job's waiters in demands of their own, and the findings refer to it.
pub fn diagnose_job(snapshot: Snapshot, job: usize, steps: u64) -> (Snapshot, Vec<Finding>) {
    let snapshot = one_job::split_demands(snapshot, job);
    let context = Context::new(&snapshot, steps).asked_by(job);
    let mut findings = causes(&context);
    fixes::add_shared(&context, &mut findings);
    (snapshot, findings)
}

/// Returns the codes of [`diagnose`], without the search for fixes that takes most of its time.
pub fn codes(snapshot: &Snapshot, steps: u64) -> BTreeSet<Code> {
    causes(&Context::new(snapshot, steps)).iter().map(|finding| finding.cause.code()).collect()
}

fn causes(context: &Context) -> Vec<Finding> {
    let snapshot = context.snapshot;
    let mut findings = direct_findings::findings(snapshot);
    findings.extend(failures::findings(snapshot, &context.scenarios.jobs));
    findings.extend(not_admitted::findings(context));
    let mut behind = Vec::new();
    let examined: Vec<usize> =
        (0..snapshot.demands.len()).filter(|&index| one_job::is_asked_about(context, index)).collect();
    let unexamined = unexamined(snapshot, &examined);
    let job_waits = JobWaits::new(context);
    for index in examined {
        let demand = &snapshot.demands[index];
        let causes = if unexamined.contains(&index) {
            vec![Finding::new(Cause::Undecided { is_unexamined: true }, Severity::Warning)]
        } else if demand.inside.is_none() {
            job_waits.refine(demand, explain::explain(context, demand))
        } else {
            let (causes, group) = inside::explain(context, demand);
            behind.extend(group.map(|group| (index, group)));
            causes
        };
        let may_be_pinned = context.may_be_pinned(demand);
        let framework = context.frameworks.of_demand(demand);
        findings.extend(causes.into_iter().map(|finding| {
            // A cycle of jobs is one finding, whatever their frameworks.
            let is_shared = matches!(finding.cause, Cause::JobDeadlock { .. });
            let framework = finding.framework.or(framework).filter(|_| !is_shared);
            Finding { waiting: vec![index], may_be_pinned, framework, ..finding }
        }));
    }
    pods::add(snapshot, &mut findings);
    symptoms::add(snapshot, &mut findings);
    one_job::narrow(context, &mut findings);
    fold::fold(snapshot, findings, &behind)
}

/// Returns the demands that are skipped. Each demand is tried on every node, so only a limited number are examined,
/// starting with those that have waited longest.
fn unexamined(snapshot: &Snapshot, asked_about: &[usize]) -> HashSet<usize> {
    const MAX_EXAMINED: usize = 10_000;
    let demands = &snapshot.demands;
    // Work inside a known group is tried on that group's nodes alone.
    let is_local = |index: &usize| demands[*index].inside.as_ref().is_some_and(|inside| inside.group.is_some());
    let mut costly: Vec<usize> =
        asked_about.iter().copied().filter(|index| snapshot.source == Source::Text || !is_local(index)).collect();
    costly.sort_by_cached_key(|&index| (demands[index].since(), Reverse(demands[index].count)));
    costly.into_iter().skip(MAX_EXAMINED).collect()
}
