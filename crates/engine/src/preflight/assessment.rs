//! The whole answer of a check.

use std::cmp::Reverse;

use rayfit_core::check;
use rayfit_core::finding::{Cause, Code, Finding, Severity, Verdict};
use rayfit_core::model::{ClusterSpec, Workload};
use rayfit_core::place::{DEFAULT_STEPS, Prediction};
use rayfit_formats::config::{Cluster, Fault, Hidden, Work};

use super::diagnostic::{Diagnostic, Scope, WorkloadName};
use super::edit_checker::EditChecker;
use super::gaps::{self, Gap};
use super::pairing::{ClusterCheck, Preflight, fault_key};
use super::running;
use super::tune::Trials;
use super::{commands, data};

/// Every finding of a check, what it could not judge, and the verdict on each workload.
pub struct Assessment {
    pub preflight: Preflight,
    /// The worst come first.
    pub diagnostics: Vec<Diagnostic>,
    pub gaps: Vec<Gap>,
    pub workloads: Vec<WorkloadResult>,
}

/// What a check says of one workload on one cluster.
pub struct WorkloadResult {
    /// These index the preflight's clusters, and that cluster's works.
    pub cluster: usize,
    pub work: usize,
    /// No finding is about it, or only one that says how far it can grow.
    pub fits: bool,
    pub verdict: Verdict,
    /// How many replicas it can grow to, if that is short of its maximum.
    pub replica_limit: Option<u64>,
    pub trials: Option<Trials>,
}

impl Assessment {
    /// Completes a check, and tries the fixes for its findings.
    pub fn new(preflight: Preflight) -> Self {
        let mut checker = EditChecker::new(&preflight);
        let mut diagnostics = Vec::new();
        for (index, fault) in preflight.configs.faults.iter().enumerate() {
            let mut finding = Finding::new(Cause::ConfigFault { fault: index, code: fault.code }, fault.severity);
            finding.fixes.extend(checker.fix_for_fault(fault));
            diagnostics.push(Diagnostic::of_files(finding, Vec::new()));
        }

        let mut workloads = Vec::new();
        for (cluster, check) in preflight.clusters.iter().enumerate() {
            for finding in &check.findings {
                let fixes = checker.fixes_for(check, finding);
                diagnostics.push(on_empty_cluster(check, cluster, Finding { fixes, ..finding.clone() }));
            }
            workloads.extend(judge_workloads(&preflight, cluster, &mut diagnostics));
        }

        diagnostics.extend(engines_without_cluster(&preflight));

        let gaps = gaps::find(&preflight);
        for (index, gap) in gaps.iter().enumerate().filter(|(_, gap)| gap.is_warning) {
            let finding = Finding::new(Cause::Unchecked { gap: index }, Severity::Warning);
            diagnostics.push(Diagnostic::of_files(finding, gap.workloads.clone()));
        }

        for diagnostic in &mut diagnostics {
            if preflight.options.allowed.contains(&diagnostic.finding.code()) {
                diagnostic.is_allowed = diagnostic.is_blocking();
                diagnostic.finding.severity = Severity::Note;
            }
        }
        diagnostics.sort_by_key(|diagnostic| (Reverse(diagnostic.finding.severity), diagnostic.finding.code()));
        Self { preflight, diagnostics, gaps, workloads }
    }

    /// Keeps only the errors by which work can never fit. Returns `None` if there is none.
    pub fn into_certain_failures(mut self) -> Option<Self> {
        self.diagnostics
            .retain(|each| each.finding.severity == Severity::Error && each.verdict == Verdict::CanNeverFit);
        self.gaps.clear();
        (!self.diagnostics.is_empty()).then_some(self)
    }

    /// Returns the worst verdict on any workload or finding. With no workload, nothing was checked.
    pub fn verdict(&self) -> Verdict {
        let of_workloads = self.workloads.iter().map(|workload| workload.verdict).max().unwrap_or(Verdict::Unchecked);
        self.diagnostics.iter().map(|diagnostic| diagnostic.verdict).fold(of_workloads, Verdict::max)
    }

    /// Returns the worst verdict among the findings that fail the check, if there is any.
    pub fn blocking_verdict(&self) -> Option<Verdict> {
        let blocking = self.diagnostics.iter().filter(|diagnostic| diagnostic.is_blocking());
        blocking.map(|diagnostic| diagnostic.verdict).max()
    }

    /// Says of each diagnostic whether an `earlier` check has the fault or the gap that it is about.
    pub(crate) fn shared_with(&self, earlier: &Preflight) -> Vec<bool> {
        let earlier_gaps = gaps::find(earlier);
        let is_shared = |diagnostic: &Diagnostic| match diagnostic.finding.cause {
            Cause::ConfigFault { fault, .. } => {
                let key = fault_key(&self.preflight.configs.faults[fault]);
                earlier.configs.faults.iter().any(|other| fault_key(other) == key)
            }
            Cause::Unchecked { gap } => earlier_gaps.iter().any(|other| other.kind == self.gaps[gap].kind),
            _ => false,
        };
        self.diagnostics.iter().map(is_shared).collect()
    }
}

/// Judges each engine for which no cluster was given on the GPU that it asks for. `waiting` indexes the unassigned work.
fn engines_without_cluster(preflight: &Preflight) -> impl Iterator<Item = Diagnostic> {
    preflight.unassigned.iter().enumerate().filter_map(|(index, work)| {
        let finding = preflight.models().check(&ClusterSpec::default(), work)?.finding?;
        let finding = Finding { waiting: vec![index], ..finding };
        finding.severity.is_blocking().then(|| Diagnostic::of_files(finding, vec![WorkloadName::of(work)]))
    })
}

fn on_empty_cluster(check: &ClusterCheck, cluster: usize, finding: Finding) -> Diagnostic {
    Diagnostic {
        verdict: verdict_on_empty_cluster(check, &finding),
        workloads: check.works_in(&finding).map(WorkloadName::of).collect(),
        scope: Scope::EmptyCluster { cluster },
        is_allowed: false,
        finding,
    }
}

fn verdict_on_empty_cluster(check: &ClusterCheck, finding: &Finding) -> Verdict {
    if finding.waiting.iter().all(|index| check.fits_elsewhere.contains(index)) {
        return Verdict::Unchecked;
    }
    Verdict::on_empty_cluster(&finding.cause, finding.severity, check.cluster.spec.has_unlisted_types)
}

/// Gives a verdict on each workload of one cluster. It adds the findings about running work, trials and growth.
fn judge_workloads(preflight: &Preflight, cluster: usize, diagnostics: &mut Vec<Diagnostic>) -> Vec<WorkloadResult> {
    let check = &preflight.clusters[cluster];
    let mut further = running::diagnostics(preflight, cluster);
    let all: Vec<Workload> = check.works.iter().map(|work| work.workload.clone()).collect();
    let spec_left = running::spec_left(preflight, check);
    let mut reach = check::Reach::new(&spec_left, &all, &check.findings, DEFAULT_STEPS);

    let mut results = Vec::new();
    for (index, work) in check.works.iter().enumerate() {
        let about_work = |finding| on_empty_cluster(check, cluster, Finding { waiting: vec![index], ..finding });
        let trials = Trials::of(check, work);
        let mut replica_limit = None;
        if let Some(trials) = trials {
            further.extend(trials.findings(check, index).into_iter().map(about_work));
        } else if work.operator().is_some() {
            let pending = data::pending_actors(check, index);
            replica_limit = pending.is_some().then_some(work.workload.min);
            diagnostics.extend(pending.map(about_work));
        } else if let Some(check::Ceiling { replicas, unadvertised }) = reach.of(index) {
            replica_limit = Some(replicas);
            diagnostics.push(about_work(Finding::new(Cause::ReplicaLimit { replicas, unadvertised }, Severity::Note)));
        }

        let solved = check.findings.iter().filter(|finding| commands::holds_up(&check.works, finding, index));
        let mut verdicts: Vec<Verdict> = solved.map(|finding| verdict_on_empty_cluster(check, finding)).collect();
        let is_about_work = |each: &&Diagnostic| each.workloads.iter().any(|workload| workload.name == work.name);
        verdicts.extend(further.iter().filter(is_about_work).map(|diagnostic| diagnostic.verdict));
        let readable = verdict_on_reading(preflight, &check.cluster, work).max(commands::verdict_on_reading(work));
        let fits = verdicts.is_empty() && readable == Verdict::FitsNow && !data::is_held_up(check, work);
        if check.placed_now[index] == Some(Prediction::Never) {
            verdicts.push(Verdict::WouldWait);
        }
        let verdict = verdicts.into_iter().fold(readable, Verdict::max);
        results.push(WorkloadResult { cluster, work: index, fits, verdict, replica_limit, trials });
    }
    // Trials and a dataset's operators share a cluster by design, and have rules of their own.
    if check
        .works
        .iter()
        .all(|work| work.application.is_some() || work.workload.is_transient || work.workload.min == work.workload.max)
    {
        let limited: Vec<usize> =
            results.iter().filter(|result| result.replica_limit.is_some()).map(|result| result.work).collect();
        let joint = check::joint_limit(&spec_left, &all, &check.findings, &limited, DEFAULT_STEPS);
        diagnostics.extend(joint.map(|finding| on_empty_cluster(check, cluster, finding)));
    }
    diagnostics.extend(further);
    results
}

/// Returns the best verdict that a workload can get, given how well it was read.
///
/// With a misspelt key in its file, what was checked is not what was meant, nor is it with a placeholder.
/// No file shows a group that it runs inside.
fn verdict_on_reading(preflight: &Preflight, cluster: &Cluster, work: &Work) -> Verdict {
    let needs_running_group = work.workload.inside.is_some() && preflight.running.is_none();
    let file = work.spot().map(|spot| spot.file);
    let head = cluster.groups.first().map(|group| &group.heading).filter(|heading| heading.is_written());
    let files = [file, head.map(|heading| heading.spot().file)];
    let mut placeholders = preflight.configs.unchecked.iter().filter(|each| each.subject == Hidden::Placeholder);
    let has_placeholder = placeholders.any(|each| files.contains(&Some(each.spot.file)));
    let best = if needs_running_group || has_placeholder { Verdict::Unchecked } else { Verdict::FitsNow };
    let is_in_file = |fault: &&Fault| fault.spots.iter().any(|spot| Some(spot.file) == file);
    let counts = |fault: &&Fault| fault.severity == Severity::Error || fault.code == Code::InvalidConfig;
    let faults = preflight.configs.faults.iter().filter(counts).filter(is_in_file);
    faults.map(|fault| Verdict::on_files(fault.code, fault.severity)).fold(best, Verdict::max)
}
