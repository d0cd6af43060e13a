//! Tries each suggested edit by reading and checking the edited files again.

use std::collections::BTreeSet;

use rayfit_core::finding::{Cause, ConfigChange, Finding, Fix, Key, Outlook, Subject};
use rayfit_core::model::{Edit, resource};
use rayfit_formats::config::Fault;

use super::pairing::{ClusterCheck, Preflight, fault_key};
use super::suggestions::{self, Suggestion};
use super::{code_fixes, command_fixes, running};

/// Each try reads and checks the files again, so later edits are shown as unchecked.
pub const MAX_TRIES: usize = 24;
/// Large files get fewer tries: all of them together check about this many pairs of a workload and a cluster.
const MAX_PAIRS: usize = 10_000;

/// Turns suggestions into fixes, within one budget of tries.
pub struct EditChecker<'a> {
    preflight: &'a Preflight,
    blocking_before: BTreeSet<Key>,
    tries_left: usize,
}

impl<'a> EditChecker<'a> {
    /// Notes the findings that there are before any edit.
    pub fn new(preflight: &'a Preflight) -> Self {
        let pairs: usize = preflight.clusters.iter().map(|check| check.works.len()).sum();
        let tries_left = (MAX_PAIRS / pairs.max(1)).clamp(1, MAX_TRIES);
        Self { preflight, blocking_before: preflight.blocking_keys(), tries_left }
    }

    /// Returns the fix that a fault's reader advises, with what came of trying it.
    pub fn fix_for_fault(&mut self, fault: &Fault) -> Option<Fix> {
        self.fix(&fault_key(fault), suggestions::for_fault(fault)?)
    }

    /// Returns the fixes for a finding. If `--fix` makes one of them, that is the only one.
    pub fn fixes_for(&mut self, check: &ClusterCheck, finding: &Finding) -> Vec<Fix> {
        let mut fixes = code_fixes::for_finding(check, finding);
        fixes.extend(command_fixes::resize(self.preflight, check, finding));
        fixes.extend(suggestions::resized_by_hand(self.preflight, check, finding));
        for suggestion in suggestions::for_finding(self.preflight, check, finding) {
            let is_repeat = fixes.iter().any(|fix| switches_to_same_model(fix, &suggestion.change));
            if !is_repeat && (finding.severity.is_blocking() || suggestion.edits.is_empty()) {
                fixes.extend(self.fix(&check.key(finding), suggestion));
            }
        }
        match fixes.iter().position(Fix::is_automatic) {
            Some(automatic) => vec![fixes.swap_remove(automatic)],
            None => fixes,
        }
    }

    fn fix(&mut self, key: &Key, suggestion: Suggestion) -> Option<Fix> {
        let Suggestion { change, edits, is_automatic, is_guess } = suggestion;
        let mut outlook = Outlook::Unchecked;
        if !edits.is_empty() && self.tries_left > 0 {
            self.tries_left -= 1;
            outlook = self.outlook(key, &edits);
        }
        // The user has asked for this model, so they learn that it would not help, and see no edit.
        if matches!(change, ConfigChange::SwitchAccelerator { is_chosen: true, .. }) && outlook == Outlook::StillBlocked
        {
            return Some(Fix::by_hand(change, outlook));
        }
        let is_automatic = is_automatic && outlook.works();
        (outlook.works() || !is_guess).then_some(Fix::Configure { change, edits, outlook, is_automatic })
    }

    /// Says what these edits do about the finding with this key.
    pub fn outlook(&self, key: &Key, edits: &[Edit]) -> Outlook {
        let Some(edited) = self.preflight.after(edits) else { return Outlook::StillBlocked };
        let blocking_after = edited.blocking_keys();
        let is_gone = if is_fault(key) {
            // Several faults can have one key.
            count_faults(&edited, key) < count_faults(self.preflight, key)
        } else {
            !blocking_after.contains(key)
        };
        let has_side_effect = new_keys(&self.blocking_before, &blocking_after, key).next().is_some();
        let has_lost_work = edited.configs.works.len() < self.preflight.configs.works.len();
        if !is_gone || has_side_effect || has_lost_work {
            Outlook::StillBlocked
        } else if blocking_after.iter().any(|other| is_about_the_same(&other.subject, &key.subject)) {
            Outlook::Cured
        } else if undeclared_keys(&edited).any(|other| is_about_the_same(&other.subject, &key.subject)) {
            Outlook::MayFit
        } else if !is_fault(key) && running::starts_at_once(&edited) {
            Outlook::PlacedNow
        } else {
            Outlook::PlacedOnceFree
        }
    }
}

/// Returns true if a fix that works already asks for this change's accelerator, which nodes may give several names.
fn switches_to_same_model(fix: &Fix, change: &ConfigChange) -> bool {
    let Fix::Configure { change: ConfigChange::SwitchAccelerator { name: earlier, .. }, outlook, .. } = fix else {
        return false;
    };
    let ConfigChange::SwitchAccelerator { name, .. } = change else { return false };
    outlook.works() && resource::is_same_model(earlier, name)
}

/// Returns true for the key of a mistake in a file.
pub fn is_fault(key: &Key) -> bool {
    matches!(key.subject, Subject::Fault(_))
}

/// Returns the keys of the notes which say that a fit depends on what the files do not declare.
fn undeclared_keys(preflight: &Preflight) -> impl Iterator<Item = Key> {
    preflight.clusters.iter().flat_map(|check| {
        let undeclared = check.findings.iter().filter(|finding| matches!(finding.cause, Cause::Undeclared { .. }));
        undeclared.map(|finding| check.key(finding))
    })
}

fn count_faults(preflight: &Preflight, key: &Key) -> usize {
    preflight.configs.faults.iter().filter(|fault| fault_key(fault) == *key).count()
}

/// Returns the findings that an edit for the finding `mended` has caused.
///
/// Mending a fault lets a field be read for the first time. That can only bring to light what was already wrong with
/// the work, so only new faults count against such an edit.
pub fn new_keys<'k>(
    before: &'k BTreeSet<Key>,
    after: &'k BTreeSet<Key>,
    mended: &Key,
) -> impl Iterator<Item = &'k Key> {
    let mends_fault = is_fault(mended);
    after.difference(before).filter(move |key| !mends_fault || is_fault(key))
}

fn is_about_the_same(a: &Subject, b: &Subject) -> bool {
    match (a, b) {
        (Subject::Workloads { cluster, names }, Subject::Workloads { cluster: other_cluster, names: other_names }) => {
            cluster == other_cluster && names.iter().any(|name| other_names.contains(name))
        }
        _ => a == b,
    }
}
