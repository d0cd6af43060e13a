use std::path::Path;

use rayfit_formats::app::{self as configs, ModelFile, Settings};
use rayfit_formats::config::Role;
use serde_json::Value;

use super::{Outcome, live};
use crate::app::{self, Change, Ending, Intent, State, Target, Written};
use crate::args::app::{App, Command, Consent, Set};
use crate::failure::Failure;
use crate::lint;
use crate::report::app::{Changed, Report};
use crate::report::app_warnings::warnings;
use crate::report::phrases::{and, shell_word};
use crate::terminal;

/// How often to plan again when others keep changing the same application.
const MOST_PLANS: usize = 10;

pub fn run(args: &App) -> Outcome {
    let (intent, consent) = match &args.command {
        Command::List => return live::block_on(look(args, None, false)),
        Command::Show { name } => return live::block_on(look(args, Some(name), false)),
        Command::History { name } => return live::block_on(look(args, Some(name), true)),
        Command::Stop(named) => (Intent::Stop(named.name.clone()), &named.consent),
        Command::Start(named) => (Intent::Start(named.name.clone()), &named.consent),
        Command::Restart(named) => (Intent::Restart(named.name.clone()), &named.consent),
        Command::Set(set) => (Intent::Set(set.named.name.clone(), Box::new(settings(set)?)), &set.named.consent),
        Command::Apply { file, consent } => (Intent::Apply(document(file)?), consent),
        Command::Rollback { name, revision, consent } => (Intent::Rollback(name.clone(), *revision), consent),
    };
    live::block_on(async {
        let report = Run { args, consent, intent, target: Target::connect(args).await? }.change().await?;
        terminal::print(&if args.json { terminal::json(&report) } else { terminal::app::ending(&report) })?;
        Ok(report.exit_code())
    })
}

fn document(path: &Path) -> Result<Value, Failure> {
    let file = lint::open(path, Role::Given).map_err(|source| lint::unreadable(path, source))?;
    Ok(configs::document(&file)?)
}

fn settings(set: &Set) -> Result<Settings, Failure> {
    let options = &set.options;
    let model_file =
        |path: &std::path::PathBuf| Ok(ModelFile { name: path.to_string_lossy().into_owned(), model: document(path)? });
    // Not left to the argument parser, which would print the value.
    let variable = |text: &String| match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err(Failure::Usage("--env takes NAME=VALUE".to_owned())),
    };
    let amounts = [("num_cpus", options.num_cpus), ("num_gpus", options.num_gpus), ("memory", options.memory)];
    Ok(Settings {
        deployment: set.deployment.clone(),
        accelerator: options.accelerator_type.clone(),
        renames: options.rename_resource.clone(),
        options: amounts.into_iter().filter_map(|(key, amount)| Some((key, amount?))).collect(),
        resources: options.resource.clone(),
        replicas: options.replicas,
        bundles: options.bundles.clone().map(|bundles| bundles.0),
        args: options
            .arg
            .iter()
            .map(|(path, text)| (path.clone(), serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into())))
            .collect(),
        env: options.env.iter().map(variable).collect::<Result<_, _>>()?,
        model_files: options.model_file.iter().map(model_file).collect::<Result<_, Failure>>()?,
    })
}

async fn look(args: &App, name: Option<&str>, is_history: bool) -> Outcome {
    let state = Target::connect(args).await?.read().await?;
    let report = match name {
        Some(name) if !state.applications.contains_key(name) && state.history.of(name).is_empty() => {
            return Err(state.unknown(name));
        }
        Some(name) if is_history => Report::history(&state, name),
        _ => Report::list(&state, name, app::causes(&state, &args.flags())?),
    };
    terminal::print(&if args.json { terminal::json(&report) } else { terminal::app::app(&report) })?;
    Ok(report.exit_code())
}

struct Run<'a> {
    args: &'a App,
    consent: &'a Consent,
    intent: Intent,
    target: Target,
}

impl Run<'_> {
    async fn change(&mut self) -> Result<Report, Failure> {
        for _ in 0..MOST_PLANS {
            let state = self.target.read().await?;
            let changes = self.intent.changes(&state)?;
            let starting: Vec<&str> =
                changes.iter().filter(|change| change.after.is_some()).map(|change| change.name.as_str()).collect();
            if app::wait_until_deleted(&mut self.target, &state, &starting, self.consent.timeout).await? {
                continue;
            }
            if let Some(report) = self.attempt(&state, changes).await? {
                return Ok(report);
            }
            terminal::inform("Another writer has changed the application meanwhile; planning again.");
        }
        Err(Failure::Refused("other writers keep changing the application, so nothing was written".to_owned()))
    }

    /// `None` if the plan has gone stale.
    async fn attempt(&mut self, state: &State, changes: Vec<Change>) -> Result<Option<Report>, Failure> {
        let (verb, names) = (self.intent.verb(), and(changes.iter().map(|change| &change.name)));
        let document = if let Intent::Apply(document) = &self.intent { document.clone() } else { Value::Null };
        // One that is as asked already is still waited for, as after a run that was cut short.
        let mut wanted: app::Wanted =
            changes.iter().map(|change| (change.name.clone(), change.before.clone())).collect();
        let changes: Vec<Change> = changes.into_iter().filter(Change::is_needed).collect();
        if changes.is_empty() {
            let report = Report {
                outcome: Some("unchanged"),
                changes: Some(Vec::new()),
                ..Report::new(format!("Nothing to change in {names}."))
            };
            return if self.consent.yes {
                self.finish(state, &wanted, report).await.map(Some)
            } else {
                Ok(Some(report))
            };
        }

        let changed = |change: &Change| Changed {
            application: change.name.clone(),
            diff: configs::diff(change.before.as_ref(), change.after.as_ref()),
            undo: None,
        };
        let mut report = Report::new(format!("Plan: {verb} {names}, and leave the other applications as they are."));
        (report.changes, report.findings) =
            (Some(changes.iter().map(changed).collect()), app::obstacles(state, &changes)?);
        report.warnings = warnings(state, &changes, verb, &document);
        if let Some(instance) = state.instance.as_ref().filter(|_| state.service.is_none()) {
            instance.body(&app::new_configs(&changes), &document).map_err(Failure::refused)?;
        }
        let is_refused = report.is_blocked() && !self.consent.force;
        if !self.args.json {
            terminal::print(&terminal::app::app(&report))?;
            (report.findings, report.warnings) = Default::default();
        }
        let can_ask = !self.args.json && terminal::is_interactive();
        let (summary, outcome) = match self.consent.yes {
            _ if is_refused => (
                "Refused: it could not run, and Serve stops the old replicas first. --force goes ahead all the same.",
                "refused",
            ),
            false if !can_ask => ("Nothing was changed. Add --yes to carry out the plan.", "planned"),
            false if terminal::confirm("Go ahead? [y/N]") != Some(true) => ("Nothing was changed.", "planned"),
            _ => ("", "written"),
        };
        report.outcome = Some(outcome);
        if outcome != "written" {
            return Ok(Some(Report { summary: summary.to_owned(), ..report }));
        }

        if !self.consent.yes {
            self.target.renew(self.args, state).await?;
        }
        let Written::Done(stored) = app::write(&mut self.target, state, &changes, verb, &document).await? else {
            return Ok(None);
        };
        for ((change, (config, saved)), shown) in changes.iter().zip(stored).zip(report.changes.iter_mut().flatten()) {
            let (name, flags) = (shell_word(&change.name), self.args.flags());
            shown.undo = Some(match saved {
                Some(_) if config.is_none() => format!("rayfit app start {name}{flags}"),
                Some(revision) => format!("rayfit app rollback {name} {revision}{flags}"),
                None => format!("rayfit app stop {name}{flags}"),
            });
            wanted.insert(change.name.clone(), config);
        }
        report.summary = format!("The change to {names} is written; `rayfit app list` shows its progress.");
        self.finish(state, &wanted, report).await.map(Some)
    }

    async fn finish(&mut self, state: &State, wanted: &app::Wanted, mut report: Report) -> Result<Report, Failure> {
        if self.consent.no_wait {
            return Ok(report);
        }
        let ending = app::wait(&mut self.target, state, wanted, self.consent.timeout).await?;
        report.summary = match &ending {
            Ending::Done => {
                let states = wanted.iter().map(|(name, config)| {
                    format!("{name} is {}", if config.is_some() { "running" } else { "stopped" })
                });
                let lead = if report.outcome == Some("unchanged") { "Nothing to change: " } else { "" };
                format!("{lead}{}.", and(states))
            }
            Ending::Failed(name, reason) => format!("{name} failed to deploy: {reason}"),
            Ending::Overwritten(name) => format!("Another writer has changed {name} since."),
            Ending::TimedOut(name) => format!(
                "{name} has not settled after {}. The change stays in place.",
                humantime::format_duration(self.consent.timeout)
            ),
        };
        if let Ending::TimedOut(_) | Ending::Failed(..) = ending {
            // The wait may have outlasted the connection.
            let state = Target::connect(self.args).await?.read().await?;
            report.findings = app::causes(&state, &self.args.flags())?;
            report.findings.retain(|finding| finding.applications.iter().any(|name| wanted.contains_key(name)));
        }
        report.outcome = match ending {
            Ending::Done if report.outcome == Some("unchanged") => report.outcome,
            Ending::Done => Some("done"),
            _ => Some("failed"),
        };
        Ok(report)
    }
}
