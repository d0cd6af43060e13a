//! The report on one change, from its plan to its end.

use std::fmt::Display;
use std::time::Duration;

use rayfit_engine::apps::{Change, Effect, Ending, Plan, Progress, Receipt, State, Wanted};
use rayfit_formats::app::diff;

use super::{Changed, Outcome, Replicas, Report, warnings};
use crate::phrases::and;
use crate::shell::shell_word;

impl Report {
    /// Words a plan, without its findings.
    pub fn of_plan(plan: &Plan, effects: &[Effect]) -> Self {
        let (verb, names) = (plan.verb, and(&plan.names));
        Self {
            changes: Some(plan.changes.iter().map(|change| changed(&plan.state, change, effects)).collect()),
            warnings: warnings::warnings(plan),
            ..Self::new(format!("Plan: {verb} {names}, and leave the other applications as they are."))
        }
    }

    /// Words a plan that has nothing to change.
    pub fn unchanged(plan: &Plan) -> Self {
        let warnings = warnings::unapplied(&plan.unapplied_options).into_iter().collect();
        let report = Self { changes: Some(Vec::new()), warnings, ..Self::new(String::new()) };
        report.ended(Outcome::Unchanged, format!("Nothing to change in {}.", and(&plan.names)))
    }

    /// Replaces the outcome and the summary.
    pub fn ended(self, outcome: Outcome, summary: String) -> Self {
        Self { outcome: Some(outcome), summary, ..self }
    }

    /// Adds what a write has stored, and the commands that undo it. `flags` end those commands.
    pub fn written(mut self, plan: &Plan, receipts: &[Receipt], flags: &str) -> Self {
        for ((change, receipt), shown) in plan.changes.iter().zip(receipts).zip(self.changes.iter_mut().flatten()) {
            let name = shell_word(&change.name);
            shown.undo = Some(match receipt.saved {
                Some(_) if change.after.is_none() => format!("rayfit app start {name}{flags}"),
                Some(revision) => format!("rayfit app rollback {name} {revision}{flags}"),
                None => format!("rayfit app stop {name}{flags}"),
            });
            if !receipt.dropped_keys.is_empty() {
                self.warnings.push(format!("Serve ignores {} of {}.", and(&receipt.dropped_keys), change.name));
            }
        }
        let summary = format!("The change to {} is written; `rayfit app list` shows its progress.", and(&plan.names));
        self.ended(Outcome::Written, summary)
    }

    /// Says that a failure came after the change was sent.
    pub fn cut_short(self, plan: &Plan, is_stored: bool, failure: &impl Display) -> Self {
        let (names, verb) = (and(&plan.names), if is_stored { "is" } else { "may be" });
        let summary =
            format!("The change to {names} {verb} written, but {failure}. `rayfit app list` shows what is in effect.");
        self.ended(Outcome::Failed, summary)
    }

    /// Says how the wait for a change ended.
    pub fn waited(self, wanted: &Wanted, ending: &Ending, timeout: Duration) -> Self {
        let failure = match ending {
            Ending::Done => {
                let states = and(wanted.iter().map(|(name, config)| {
                    format!("{name} is {}", if config.is_some() { "running" } else { "stopped" })
                }));
                return match self.outcome {
                    Some(Outcome::Unchanged) => self.ended(Outcome::Unchanged, format!("Nothing to change: {states}.")),
                    _ => self.ended(Outcome::Done, format!("{states}.")),
                };
            }
            Ending::Failed(name, reason) => format!("{name} failed to deploy: {reason}"),
            Ending::Overwritten(name) => format!("Another writer has changed {name} since."),
            Ending::Standstill(reason) => {
                format!("The RayService has the config, but the operator does not pass it on: {reason}")
            }
            Ending::TimedOut(name) => {
                format!(
                    "{name} has not settled after {}. The change stays in place.",
                    humantime::format_duration(timeout)
                )
            }
        };
        self.ended(Outcome::Failed, failure)
    }
}

/// Words one step of a wait.
pub fn progress(Progress { name, status, replicas }: &Progress) -> String {
    match (status, replicas) {
        (Some(status), Some((running, all))) => format!("{name}: {status}, {running} of {all} replicas running"),
        (Some(status), None) => format!("{name}: {status}"),
        (None, _) => format!("{name}: waiting for the change to arrive"),
    }
}

fn changed(state: &State, change: &Change, effects: &[Effect]) -> Changed {
    let replicas = match effects.iter().find(|effect| effect.name == change.name) {
        Some(effect) => effect.rollouts.iter().map(Replicas::of_rollout).collect(),
        None => {
            let deployments = state.applications.get(&change.name).into_iter().flat_map(|each| &each.deployments);
            deployments.map(Replicas::of_stopped).collect()
        }
    };
    let diff = diff(change.before.as_ref(), change.after.as_ref(), state.env_values);
    Changed { application: change.name.clone(), diff, replicas, undo: None }
}
