//! `rayfit reclaim`, once and with `--watch`.

use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::SystemTime;

use rayfit_cluster::Depth;
use rayfit_core::reclaim::{Case, Status};
use rayfit_engine::connection::Connection;
use rayfit_engine::observer::Observer;
use rayfit_engine::reclaim::janitor::{Event, Janitor};
use rayfit_engine::reclaim::{self, Choice, Decision, Plan};
use rayfit_report::phrases::counted;
use rayfit_report::reclaim::{self as words, Action, Reclaim};
use rayfit_report::{Logged, json, text};

use super::{Outcome, live};
use crate::args;
use crate::failure::Failure;
use crate::terminal::{self, Reader};

pub fn run(args: &args::Reclaim) -> Outcome {
    let choice = Choice {
        ids: args.ids.clone(),
        force: args.force,
        idle_for: args.idle_for.map(|time| time.as_millis() as u64),
        jobs: args.job.clone(),
        keep: args.keep.clone(),
    };
    live::block_on(async { if args.watch { watch(args, choice).await } else { once(args, &choice).await } })
}

/// Only the first connection must succeed.
async fn watch(args: &args::Reclaim, choice: Choice) -> Outcome {
    let mut observer = Observer::new(args.live.endpoint()?, live::monitor("Nothing is removed meanwhile"));
    observer.connect().await?.writer()?;
    let stop = live::stop_on_signals()?;
    terminal::inform(if args.yes { "Watching." } else { "Watching. Without --yes nothing is removed." });
    Janitor::new(choice, !args.yes, stop)
        .run(observer, args.interval, log)
        .await
        .break_value()
        .unwrap_or(Ok(ExitCode::SUCCESS))
}

/// Prints one line of JSON. The janitor ends once its log has no reader or cannot be written.
fn log(event: Event) -> ControlFlow<Outcome> {
    let action = match event {
        Event::Skipped { snapshot, item } => Action::of_decision(snapshot, item),
        Event::Attempted { snapshot, case, outcome } => Action::new(snapshot, case, outcome),
    };
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    match terminal::print_record(&json::line(&Logged { schema: 1, time: &time, entry: &action })) {
        Ok(Reader::Listening) => ControlFlow::Continue(()),
        printed => ControlFlow::Break(printed.map(|_| ExitCode::SUCCESS)),
    }
}

async fn once(args: &args::Reclaim, choice: &Choice) -> Outcome {
    let mut connection = Connection::open(&args.live.endpoint()?).await?;
    if args.yes && args.ids.is_empty() {
        reclaim::wait_for_ended_jobs(&mut connection).await?;
    }
    let snapshot = connection.observe(Depth::IdleTimes).await?;
    for id in &choice.jobs {
        let may_be_rays = id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !may_be_rays && snapshot.job(id).is_none() && connection.cluster.submission(id).await?.is_none() {
            return Err(Failure::Usage(rayfit_report::jobs::unknown(&snapshot, id)));
        }
    }
    let plan = Plan::new(snapshot, choice).map_err(|error| Failure::Usage(words::bad_id(&error)))?;
    let mut report = Reclaim::new(&plan, &plan.unblocked(), &args.live.flags());
    if !args.json {
        terminal::print(&text::reclaim::plan(&report, terminal::width()))?;
    }
    let can_ask = !args.json && connection.writer().is_ok() && terminal::is_interactive();
    let agreed = match args.yes {
        true => plan.removals().map(|item| (&item.case, choice.clone())).collect(),
        false if can_ask => ask(&plan, &report, choice),
        false => Vec::new(),
    };
    if !args.yes && !agreed.is_empty() {
        connection.reopen(&args.live.endpoint()?).await?;
    }
    // A removal that is cut short would leave actors restarting for ever.
    let stop = live::stop_on_signals()?;
    if !agreed.is_empty() {
        reclaim::wait_for_reports().await;
    }
    let mut has_failed = plan.has_refusals();
    for (case, choice) in &agreed {
        let Some(outcome) = reclaim::remove(&mut connection, case, choice, &stop).await else { break };
        has_failed |= !outcome.is_gone();
        let action = report.actions.push_mut(Action::new(&plan.snapshot, case, &outcome));
        if !args.json {
            terminal::print_record(&format!("\n{}", text::reclaim::action(action, terminal::width())))?;
        }
        if matches!(outcome, reclaim::Outcome::Failed(_)) {
            break;
        }
    }
    // The next command would otherwise find the freed resources in use, and held by nothing.
    if !report.actions.is_empty() {
        stop.run_until_cancelled(reclaim::wait_for_reports()).await;
    }
    let print = if report.actions.is_empty() { terminal::print } else { terminal::print_record };
    if args.package.with_text {
        let actions =
            report.actions.iter().map(|action| format!("\n{}", text::reclaim::action(action, terminal::width())));
        let text = text::reclaim::plan(&report, terminal::width()) + &actions.collect::<String>();
        print(&json::with_text(&report, &text))?;
    } else if args.json {
        print(&json::pretty(&report))?;
    }
    if report.actions.len() < agreed.len() && stop.is_cancelled() {
        return Err(Failure::Refused("interrupted before all were removed".to_owned()));
    }
    if args.yes && !plan.items.is_empty() {
        connection.writer()?;
    }
    if agreed.is_empty() && !plan.items.is_empty() {
        let has_plan = plan.removals().next().is_some() && !can_ask;
        terminal::inform(if has_plan {
            "Nothing was changed. Add --yes to carry out the plan."
        } else {
            "Nothing was changed."
        });
    }
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Asks once about the plan, and then about each group that only needs naming.
fn ask<'a>(plan: &'a Plan, report: &Reclaim, choice: &Choice) -> Vec<(&'a Case, Choice)> {
    let mut agreed: Vec<_> = plan.removals().map(|item| (&item.case, choice.clone())).collect();
    if !agreed.is_empty() {
        match terminal::confirm(&format!("Carry out {}? [y/N]", counted(agreed.len() as u64, "removal"))) {
            Some(true) => {}
            _ => return Vec::new(),
        }
    }
    let unnamed = plan.items.iter().zip(&report.candidates).filter(|(item, _)| {
        let takes_its_id = item.case.status == Status::LeftByServe || item.case.is_idle_actor();
        item.decision == Decision::Leave && !takes_its_id && choice.idle_for.is_none()
    });
    for (item, candidate) in unnamed {
        match terminal::confirm(&format!("Remove {} ({})? [y/N/q]", candidate.title, candidate.summary)) {
            Some(true) => agreed.push((&item.case, Choice::only(&item.case.id))),
            Some(false) => {}
            None => break,
        }
    }
    agreed
}
