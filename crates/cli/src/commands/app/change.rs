//! One change from its plan to its end: show, confirm, write, wait.

use std::process::ExitCode;

use rayfit_engine::apps::{self, Ending, Intent, MAX_PLANS, Overrides, Plan, Target, Trouble, Waiter, Wanted, Written};
use rayfit_report::app::{Outcome, Report, findings, progress, refused};
use rayfit_report::text;

use crate::args::app::{App, Consent};
use crate::commands::live;
use crate::failure::Failure;
use crate::terminal;

struct Run<'a> {
    args: &'a App,
    consent: &'a Consent,
    target: Target,
    waiter: Waiter,
    /// The exit status of a failure that came after the write.
    failure_status: Option<ExitCode>,
}

/// Makes a change, and plans it again whenever another writer comes first.
pub async fn run(args: &App, consent: &Consent, intent: &Intent) -> Result<(Report, ExitCode), Failure> {
    let on_progress = |step: &_| terminal::inform(&progress(step));
    let waiter = Waiter { timeout: consent.timeout, monitor: live::monitor(""), on_progress };
    let mut run = Run { args, consent, target: Target::connect(args.location()?).await?, waiter, failure_status: None };
    for _ in 0..MAX_PLANS {
        let Some(plan) = Plan::new(&mut run.target, intent, &mut run.waiter).await? else { continue };
        let report =
            if plan.changes.is_empty() { Some(run.unchanged(&plan).await?) } else { run.change(&plan).await? };
        if let Some(report) = report {
            let has_failed = matches!(report.outcome, Some(Outcome::Refused | Outcome::Failed));
            return Ok((report, run.failure_status.unwrap_or(ExitCode::from(u8::from(has_failed)))));
        }
        terminal::inform("Another writer has changed the application meanwhile; planning again.");
    }
    Err(apps::Error::TooManyWriters.into())
}

impl Run<'_> {
    fn overrides(&self) -> Overrides {
        Overrides { force: self.consent.force, local_history: self.consent.local_history }
    }

    async fn unchanged(&mut self, plan: &Plan) -> Result<Report, Failure> {
        let report = Report::unchanged(plan);
        let refusals = plan.refusals(None, self.overrides());
        if !refusals.is_empty() {
            return Ok(Report { warnings: Vec::new(), ..report.ended(Outcome::Refused, refused(&refusals, false)) });
        }
        if !self.consent.yes || self.consent.no_wait {
            return Ok(report);
        }
        let ending = self.waiter.wait(&mut self.target, &plan.state, &plan.deployed).await?;
        Ok(self.conclude(report, &plan.deployed, &ending).await)
    }

    /// Returns `None` if the plan has gone stale.
    async fn change(&mut self, plan: &Plan) -> Result<Option<Report>, Failure> {
        let effects = apps::effects(&plan.state, &plan.changes)?;
        let placement = apps::assess(&plan.state, &effects, self.consent.fetch_models)?;
        let refusals = plan.refusals(placement.as_ref(), self.overrides());
        let mut report = Report::of_plan(plan, &effects);
        if let Some(placement) = &placement {
            report.findings = findings::of_placement(placement, &self.args.flags());
            report.gaps = findings::gaps(placement);
        }
        if !self.args.json {
            terminal::print(&text::app::app(&report, terminal::width()))?;
            report.findings.clear();
            report.warnings.clear();
        }
        if !refusals.is_empty() {
            let replaces_replicas = effects.iter().any(|effect| effect.replaces_replicas);
            return Ok(Some(report.ended(Outcome::Refused, refused(&refusals, replaces_replicas))));
        }
        if !self.consent.yes {
            if let Err(summary) = self.ask() {
                return Ok(Some(report.ended(Outcome::Planned, summary.to_owned())));
            }
            self.target.reconnect(&plan.state).await?;
        }
        let Written::Done { receipts, trouble } = apps::write(&mut self.target, plan).await? else { return Ok(None) };

        // From here on nothing may fail without the report, which has the commands that undo the change.
        let undo_flags =
            self.args.flags().to_string() + if self.consent.local_history { " --local-history" } else { "" };
        let report = report.written(plan, &receipts, &undo_flags);
        if let Some(trouble) = trouble {
            return Ok(Some(self.cut_short(report, plan, trouble)));
        }
        if self.consent.no_wait {
            return Ok(Some(report));
        }
        // The wait is long, and Ctrl-C ends it.
        for command in report.changes.iter().flatten().filter_map(|change| change.undo.as_ref()) {
            terminal::inform(&format!("Written. To undo: {command}"));
        }
        let wanted = apps::wanted_after(plan, &receipts);
        Ok(Some(match self.waiter.wait(&mut self.target, &plan.state, &wanted).await {
            Ok(ending) => self.conclude(report, &wanted, &ending).await,
            Err(error) => self.cut_short(report, plan, Trouble { error, is_stored: true }),
        }))
    }

    /// Asks the user, where that is possible. Unless they agree, the error is the report's summary.
    fn ask(&self) -> Result<(), &'static str> {
        if self.args.json || !terminal::is_interactive() {
            Err("Nothing was changed. Add --yes to carry out the plan.")
        } else if terminal::confirm("Go ahead? [y/N]") == Some(true) {
            Ok(())
        } else {
            Err("Nothing was changed.")
        }
    }

    /// Says how the wait ended and, if an application did not come up, why.
    async fn conclude(&self, report: Report, wanted: &Wanted, ending: &Ending) -> Report {
        let mut report = report.waited(wanted, ending, self.consent.timeout);
        if let Ending::TimedOut(_) | Ending::Failed(..) = ending {
            // The wait may have outlasted the connection.
            let causes = async {
                let state = Target::connect(self.args.location()?).await?.read().await?;
                Ok::<_, Failure>(apps::causes(&state, |name| wanted.contains_key(name))?)
            };
            match causes.await {
                Ok(causes) => report.findings = findings::of_causes(&causes, &self.args.flags()),
                Err(failure) => report.warnings.push(format!("the cause could not be looked up: {failure}")),
            }
        }
        report
    }

    fn cut_short(&mut self, report: Report, plan: &Plan, trouble: Trouble) -> Report {
        let failure = Failure::from(trouble.error);
        self.failure_status = Some(failure.exit_status().into());
        report.cut_short(plan, trouble.is_stored, &failure)
    }
}
