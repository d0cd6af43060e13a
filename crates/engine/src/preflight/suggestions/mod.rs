//! Changes to files that might cure a finding. Their edits are tried before any is shown.

mod declarations;
mod gpu_memory;
mod shortage;
mod suggestion;

pub use gpu_memory::resized_by_hand;
pub use suggestion::Suggestion;

use std::collections::BTreeSet;

use rayfit_core::finding::{Cause, ConfigChange, Finding, same_spelling_first};
use rayfit_core::model::resource::{self, ACCELERATOR_PREFIX, BUILT_IN};
use rayfit_core::model::{Edit, Strategy};
use rayfit_formats::config::{Fault, Form, Work, edits};

use super::pairing::{ClusterCheck, Preflight};

const MAX_ACCELERATORS: usize = 3;

/// Suggests what a fault's reader advises.
pub fn for_fault(fault: &Fault) -> Option<Suggestion> {
    let change = ConfigChange::MendFault { advice: fault.advice.clone()? };
    Some(Suggestion { is_automatic: true, ..Suggestion::edit(change, fault.edit.clone()) })
}

/// Suggests changes for a finding, the likeliest first.
pub fn for_finding(preflight: &Preflight, check: &ClusterCheck, finding: &Finding) -> Vec<Suggestion> {
    let work = &check.works[finding.waiting[0]];
    if let Some(figures) = &finding.shortage {
        return shortage::suggestions(preflight, check, finding, figures);
    }
    // A request in code has fixes of its own for its names.
    let is_in_file = work.origin.coded.is_none();
    match &finding.cause {
        Cause::MisspelledResource { names } if is_in_file => vec![respell(preflight, work, names)],
        Cause::WrongAccelerator { asked: names, .. } | Cause::UnknownResource { names } => {
            let mut suggestions =
                if is_in_file { switches(preflight, check, work, &finding.cause, names) } else { Vec::new() };
            suggestions.extend(declarations::of_resources(check, finding, names));
            suggestions
        }
        Cause::Unadvertised { names } => {
            let (keys, resources): (Vec<String>, Vec<String>) =
                names.iter().cloned().partition(|name| check.is_label(finding, name));
            let mut suggestions = declarations::of_resources(check, finding, &resources);
            suggestions.extend(declarations::of_labels(check, finding, &keys));
            suggestions
        }
        Cause::ExceedsNode => {
            let loosened = shortage::loosen(preflight, work, Strategy::StrictPack, Strategy::Pack);
            loosened.into_iter().chain([shrink(work, finding)]).collect()
        }
        Cause::GpuMemory(_) if finding.severity.is_blocking() => {
            let mut suggestions = gpu_memory::edits_for(work, finding);
            suggestions.extend(larger_accelerators(preflight, check, work));
            suggestions
        }
        Cause::HeadsNotDivisible { .. } => gpu_memory::edits_for(work, finding),
        _ => Vec::new(),
    }
}

/// Returns the edits that ask for each new name in place of its old one, or none if any cannot be made.
fn renames<'a>(preflight: &Preflight, work: &Work, names: impl Iterator<Item = (&'a String, &'a String)>) -> Vec<Edit> {
    let each = names.map(|(old, new)| edits::rename(&preflight.files, &work.origin, old, new));
    each.collect::<Option<Vec<_>>>().unwrap_or_default().concat()
}

fn respell(preflight: &Preflight, work: &Work, names: &[(String, String)]) -> Suggestion {
    let is_refused_there = |(asked, meant): &(String, String)| {
        let is_under_resources =
            work.origin.asks.iter().any(|ask| ask.resource == *asked && ask.form == Form::ActorEntry);
        is_under_resources && BUILT_IN.contains(&meant.as_str())
    };
    if names.iter().any(is_refused_there) {
        return Suggestion::advice(ConfigChange::UseBuiltInOptions);
    }
    let renames = renames(preflight, work, names.iter().map(|(asked, meant)| (asked, meant)));
    Suggestion {
        is_automatic: names.iter().all(|(asked, meant)| edits::is_same_name(asked, meant)),
        ..Suggestion::edit(ConfigChange::Respell { names: names.to_vec() }, renames)
    }
}

/// Suggests other accelerators for those among the `missing` resources.
fn switches(
    preflight: &Preflight,
    check: &ClusterCheck,
    work: &Work,
    cause: &Cause,
    missing: &[String],
) -> Vec<Suggestion> {
    let asked: Vec<&String> = missing.iter().filter(|name| resource::accelerator_model(name).is_some()).collect();
    if asked.is_empty() {
        return Vec::new();
    }
    let offered = if let Cause::WrongAccelerator { offered, .. } = cause { &offered[..] } else { &[] };
    let offered: Vec<String> = same_spelling_first(missing, offered).into_iter().cloned().collect();
    let chosen = preflight.options.accelerator.as_deref();
    let names = match chosen {
        Some(model) => names_of_model(model, &offered),
        None => offered.into_iter().take(MAX_ACCELERATORS).collect(),
    };
    names.into_iter().map(|name| switch(preflight, check, work, &asked, name, chosen.is_some())).collect()
}

/// Suggests the cluster's accelerators on which the work's model has room, or the one of them that the user has chosen.
fn larger_accelerators(preflight: &Preflight, check: &ClusterCheck, work: &Work) -> Vec<Suggestion> {
    let asks = work.origin.asks.iter().map(|ask| &ask.resource);
    let asked: BTreeSet<&String> = asks.filter(|name| resource::accelerator_model(name).is_some()).collect();
    let asked = Vec::from_iter(asked);
    let suggest = |name: String| {
        let is_chosen =
            preflight.options.accelerator.as_ref().is_some_and(|model| resource::is_same_model(&name, model));
        Suggestion { is_guess: true, ..switch(preflight, check, work, &asked, name, is_chosen) }
    };
    let all = gpu_memory::roomy_accelerators(preflight, check, work).into_iter().map(suggest);
    let (chosen, others): (Vec<_>, Vec<_>) =
        all.filter(|each| !each.edits.is_empty()).partition(|each| each.is_automatic);
    chosen.into_iter().chain(others).take(MAX_ACCELERATORS).collect()
}

/// Suggests the accelerator resource `name` in place of those that are `asked` for.
fn switch(
    preflight: &Preflight,
    check: &ClusterCheck,
    work: &Work,
    asked: &[&String],
    name: String,
    is_chosen: bool,
) -> Suggestion {
    let renames = renames(preflight, work, asked.iter().map(|&old| (old, &name)));
    let memory = gpu_memory::on_accelerator(preflight, check, work, &name).map(Box::new);
    let change = ConfigChange::SwitchAccelerator { name, is_chosen, memory };
    Suggestion { is_automatic: is_chosen, ..Suggestion::edit(change, renames) }
}

/// Returns the resource names under which work can ask for this accelerator model.
fn names_of_model(model: &str, offered: &[String]) -> Vec<String> {
    let mut names: Vec<String> = offered.iter().filter(|name| resource::is_same_model(name, model)).cloned().collect();
    // An `accelerator_type` option can take only this form, which Ray may detect.
    if !names.iter().any(|name| name.starts_with(ACCELERATOR_PREFIX)) {
        names.push(format!("{ACCELERATOR_PREFIX}{}", resource::accelerator_model(model).unwrap_or(model)));
    }
    names
}

fn shrink(work: &Work, finding: &Finding) -> Suggestion {
    let mut shrunk = Vec::new();
    for lack in finding.lacks().iter().filter(|lack| !lack.have.is_zero()) {
        let asks = work.origin.asks.iter().filter(|ask| ask.resource == lack.resource);
        let too_large = asks.filter(|ask| ask.field.number() > Some(lack.have.to_f64()));
        shrunk.extend(too_large.map(|ask| edits::set(&ask.field, lack.have)));
    }
    let all_or_none: Option<Vec<Edit>> = shrunk.into_iter().collect();
    Suggestion::guess(ConfigChange::Shrink, all_or_none.unwrap_or_default())
}
