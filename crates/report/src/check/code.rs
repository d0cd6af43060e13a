//! Fixes for requests that are made in Python, each in the form in which that request is written.

use rayfit_core::finding::{self, Cause, Change, ConfigChange, Finding, Outlook};
use rayfit_core::model::resource::{CPU, GPU};
use rayfit_core::model::{Bundle, Request};
use rayfit_formats::config::{Coded, Style, Work};

use super::fix::Fix;
use crate::phrases::{self, counted};
use crate::python;

/// Returns `None` if the work is not in code, or the fix does not change that code.
pub fn fix(work: &Work, finding: &Finding, fix: &finding::Fix) -> Option<Fix> {
    let coded = work.origin.coded.as_deref()?;
    Some(match (fix, &finding.cause) {
        (finding::Fix::Rewrite { request, outlook, .. }, Cause::TrialOverflow(overflow)) => Fix::rewrite(
            format!("give the trial a bundle for each worker ({})", result(*outlook)),
            Some(python::factory(request, overflow.head.resources.is_empty())),
        ),
        (finding::Fix::Rewrite { change: Change::PinBundles, request, .. }, _) => {
            Fix::rewrite("let rayfit pin each bundle to a node", Some(python::reservation(request)))
        }
        (finding::Fix::Rewrite { change: Change::ReorderBundles, .. }, _) => Fix::advice(
            "list its fractions in another order; once it waits, this prints one that works",
            Some("rayfit why".to_owned()),
        ),
        (finding::Fix::Rewrite { change, request, outlook }, _) => rewrite(work, coded, *change, request, *outlook),
        (finding::Fix::Configure { change: ConfigChange::FewerReplicas(count), outlook, .. }, _) => {
            let is_fixed = work.workload.min == work.workload.max;
            let setting = if is_fixed { "num_replicas" } else { "min_replicas" };
            let code = (is_fixed && coded.style != Style::Model).then(|| format!(".options(num_replicas={count})"));
            Fix::rewrite(format!("if fewer will do, lower {setting} to {count} ({})", result(*outlook)), code)
        }
        (finding::Fix::Configure { change: ConfigChange::MaxConcurrentTrials(count), .. }, _) => Fix::rewrite(
            format!("{} (checked: a Train run then has room)", phrases::fewer_trials(*count)),
            Some(concurrent_trials(*count)),
        ),
        _ => return None,
    })
}

/// Writes Tune's setting for how many trials run at once.
pub fn concurrent_trials(count: u64) -> String {
    format!("tune.TuneConfig(max_concurrent_trials={count})")
}

fn result(outlook: Outlook) -> &'static str {
    match outlook {
        Outlook::MayFit => phrases::outlook(outlook),
        _ if outlook.works() => "checked: it then fits",
        _ => "that alone is not enough",
    }
}

fn rewrite(work: &Work, coded: &Coded, change: Change, after: &Request, outlook: Outlook) -> Fix {
    let action = match change {
        Change::FewerBundles if coded.workers.is_some() => {
            format!("if fewer will do, ask for {}", counted(after.bundles.len() as u64, "worker"))
        }
        _ if work.operator().is_some_and(|operator| operator.is_fused) => {
            format!("{}, in each call that sets it", phrases::rewrite(change, after))
        }
        _ => phrases::rewrite(change, after),
    };
    let code = written(coded, change, &coded.as_written(&work.workload.request), after);
    let shapes = match coded.style {
        Style::Typed => format!(": `{}`", typed(after)),
        _ if code.is_none() => format!(": {}", phrases::bundles(after)),
        _ => String::new(),
    };
    Fix::rewrite(format!("{action}{shapes} ({})", result(outlook)), code)
}

/// Writes bundles as `--bundles` and `rayfit/bundles` take them.
fn typed(request: &Request) -> String {
    let run = |(bundle, count): (&Bundle, usize)| {
        let amounts: Vec<String> = bundle.resources.iter().map(|(name, amount)| format!("{name}:{amount}")).collect();
        format!("{count}x{{{}}}", amounts.join(","))
    };
    request.runs().map(run).collect::<Vec<_>>().join("+")
}

fn written(coded: &Coded, change: Change, before: &Request, after: &Request) -> Option<String> {
    let (old, new) = (before.bundles.first()?, after.bundles.first()?);
    match (coded.style, change) {
        (Style::Group, _) => Some(python::group(after)),
        (Style::Remote, _) => Some(python::options_call(&python::options(old, new))),
        (Style::Operator, _) => {
            // Old Ray refuses an operator that sets both `num_cpus` and `num_gpus`, so only what changes is written.
            let (unchanged, mut options) = (python::options(old, old), python::options(old, new));
            options.retain(|name, value| unchanged.get(name) != Some(value));
            Some(python::arguments(&options).join(", "))
        }
        (Style::Replica, _) => Some(python::replica(&python::options(old, new))),
        (Style::ReplicaGroup, _) => Some(python::replica_group(after)),
        (Style::Trial, _) => {
            let was_only_extras = old.resources.names().all(|name| name.starts_with("extra_"));
            Some(python::factory(after, coded.processes.has_empty_head || was_only_extras))
        }
        (Style::Train, _) => Some(python::scaling(after)),
        (Style::Algorithm, Change::FewerBundles | Change::Shrink) if coded.workers.is_some() => Some(format!(
            "config.env_runners(num_env_runners={}, num_cpus_per_env_runner={}, num_gpus_per_env_runner={})",
            after.bundles.len(),
            new.resources.get(CPU),
            new.resources.get(GPU)
        )),
        (Style::Model, Change::SwitchAccelerator) => python::accelerator(&new.resources).map(python::model),
        (Style::Algorithm | Style::Model | Style::Typed, _) => None,
    }
}
