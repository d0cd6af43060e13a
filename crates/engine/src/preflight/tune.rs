//! Findings about Tune's trials, beyond whether one fits.

use rayfit_core::check;
use rayfit_core::finding::{Cause, Change, ConfigChange, Finding, Fix, Outlook, Severity};
use rayfit_core::model::{Kind, Workload};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_formats::config::{Coded, Style, Work};

use super::pairing::ClusterCheck;
use super::{code_fixes, data};

/// What is known of a workload that is a Tune run.
#[derive(Clone, Copy)]
pub struct Trials {
    /// How many run at once on the cluster, emptied and at its limits. `None` if nothing known sets a limit.
    pub at_once: Option<u64>,
    /// How many of those have room for their Train run at once. `None` if they are not known to start one.
    pub training_at_once: Option<u64>,
}

impl Trials {
    /// Returns `None` for any other kind of workload.
    pub(super) fn of(check: &ClusterCheck, work: &Work) -> Option<Self> {
        let coded = work.origin.coded.as_deref().filter(|coded| coded.style == Style::Trial)?;
        let (spec, trials, others) = (&check.cluster.spec, &work.workload, lasting_beside(check, work));
        let at_once = check::at_once(spec, trials, &others, DEFAULT_STEPS);
        let training = |at_once| check::training_at_once(spec, trials, at_once, &coded.starts, &others, DEFAULT_STEPS);
        Some(Self { at_once, training_at_once: at_once.and_then(training) })
    }

    /// Finds workers that the trial's bundles do not hold, and trials that block their own Train runs.
    pub(super) fn findings(self, check: &ClusterCheck, index: usize) -> Vec<Finding> {
        let work = &check.works[index];
        let Some(coded) = work.origin.coded.as_deref() else { return Vec::new() };
        overflow(check, work, coded).into_iter().chain(self.deadlock(check, index, coded)).collect()
    }

    fn deadlock(self, check: &ClusterCheck, index: usize, coded: &Coded) -> Option<Finding> {
        let work = &check.works[index];
        let (spec, others) = (&check.cluster.spec, lasting_beside(check, work));
        let mut finding =
            check::trial_deadlock(spec, &work.workload, self.at_once?, &coded.starts, &others, DEFAULT_STEPS)?;
        if let Cause::TrialDeadlock { safe: safe @ 1.., .. } = finding.cause {
            finding.fixes.push(Fix::by_hand(ConfigChange::MaxConcurrentTrials(safe), Outlook::PlacedOnceFree));
        }
        let fixes = std::mem::take(&mut finding.fixes);
        Some(Finding { fixes: data::with_datasets(check, index, fixes), ..finding })
    }
}

/// Returns the other work that holds its resources for as long as the trials run.
fn lasting_beside<'a>(check: &'a ClusterCheck, trials: &Work) -> Vec<&'a Workload> {
    let lasts = |(index, work): &(usize, &Work)| {
        let Workload { is_transient, is_superseded, inside, .. } = &work.workload;
        !(*is_transient || *is_superseded || inside.is_some() || check::is_blocked(&check.findings, *index))
    };
    let others = check.works.iter().enumerate().filter(|(_, work)| !std::ptr::eq(*work, trials));
    others.filter(lasts).map(|(_, work)| &work.workload).collect()
}

fn overflow(check: &ClusterCheck, work: &Work, coded: &Coded) -> Option<Finding> {
    let overflow = check::bundle_overflow(&work.workload.request, &coded.processes, DEFAULT_STEPS)?;
    let mut request = overflow.workers.clone();
    if !overflow.head.resources.is_empty() {
        request.bundles.insert(0, overflow.head.clone());
    }
    let outlook = code_fixes::outlook(check, Workload::once(Kind::Group, request.clone()), &[]);
    let fixes = vec![Fix::Rewrite { change: Change::GrowGroup, request, outlook }];
    Some(Finding { fixes, ..Finding::new(Cause::TrialOverflow(Box::new(overflow)), Severity::Error) })
}
