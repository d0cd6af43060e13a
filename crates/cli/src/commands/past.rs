//! `rayfit usage`, and `rayfit why` about the past.

use std::collections::BTreeMap;
use std::env;
use std::process::ExitCode;

use jiff::tz::TimeZone;
use rayfit_core::ledger;
use rayfit_core::model::Millis;
use rayfit_engine::history::{self, Answer, Question, Source};
use rayfit_engine::planning::PlanError;
use rayfit_report::history::{Clock, MomentReport, StoryReport, UsageReport};
use rayfit_report::phrases::quoted;
use rayfit_report::{json, text};

use super::{Outcome, live};
use crate::args::Form;
use crate::args::history::{self as args, History, Usage};
use crate::failure::Failure;
use crate::{prices, terminal};

/// Returns the server in the environment, if there is one.
pub fn default_server() -> Option<String> {
    variable("RAYFIT_SERVER")
}

/// Returns the URL to which `ray job` submits, if the environment has one.
pub fn submission_url() -> Option<String> {
    ["RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"].into_iter().filter_map(variable).find(|it| it.starts_with("http"))
}

/// Returns the page's token, if the environment has one.
pub fn web_token() -> Option<String> {
    variable("RAYFIT_WEB_TOKEN")
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn ask(history: &History, question: &Question) -> Result<Answer, Failure> {
    let usage = |message: &str| Failure::Usage(message.to_owned());
    let source = match (&history.state, history.server.clone().or_else(default_server)) {
        (Some(folder), _) => Source::Folder(folder.clone()),
        (None, Some(url)) => Source::Server {
            target: args::server(&url).ok_or_else(|| usage("the server's address is not an http or https URL"))?,
            token: web_token(),
        },
        (None, None) => {
            // The address to which jobs are submitted may be a queue's, whose users' tokens open its history too.
            let unnamed =
                || usage("this needs the history that `rayfit server` keeps: give --state DIR or --server URL");
            let target = submission_url().and_then(|url| args::server(&url)).ok_or_else(unnamed)?;
            let source = Source::Server { target, token: web_token().or_else(rayfit_cluster::local_token) };
            return live::block_on(async { source.ask(question).await.map_err(|_| unnamed()) });
        }
    };
    live::block_on(async { Ok(source.ask(question).await?) })
}

fn other_answer() -> Failure {
    Failure::Refused("the server answered another question".to_owned())
}

/// Prints the findings of a moment.
pub fn moment(history: &History, at: Millis, form: Form) -> Outcome {
    if at > history::now() + 1_000 {
        return Err(Failure::Usage(format!("{} is in the future", Clock(TimeZone::system()).moment(at))));
    }
    let Answer::Moment(moment) = ask(history, &Question::Moment(at))? else { return Err(other_answer()) };
    let report = MomentReport::new(&moment, &Clock(TimeZone::system()));
    terminal::print_report(&report, form, text::history::moment)?;
    let is_blocked = report.findings.iter().any(|finding| finding.severity.is_blocking());
    Ok(ExitCode::from(if report.observed { is_blocked.into() } else { 3 }))
}

/// Prints the story of the latest job with an id, or of the one that had the id at some moment.
pub fn story(history: &History, id: &str, at: Option<Millis>, form: Form) -> Outcome {
    let question = Question::Story { id: id.to_owned(), by: at.unwrap_or(Millis::MAX) };
    let Answer::Story(story) = ask(history, &question)? else { return Err(other_answer()) };
    let unknown =
        || format!("the history has no job with the id {}; `rayfit usage` lists those that it has", quoted(id));
    let report = StoryReport::new(&*story.ok_or_else(|| Failure::Usage(unknown()))?, &Clock(TimeZone::system()));
    terminal::print_report(&report, form, text::history::story)?;
    Ok(ExitCode::SUCCESS)
}

pub fn usage(args: &Usage) -> Outcome {
    let now = history::now();
    let until = Some(args.until.unwrap_or(now).min(now));
    if args.since > until {
        return Err(Failure::Usage("--since must be before --until, and in the past".to_owned()));
    }
    let with_nodes = args.prices.prices.is_some() || !args.prices.price.is_empty();
    let question = Question::Usage { by: args.by, since: args.since, until, with_nodes };
    let Answer::Usage(usage) = ask(&args.history, &question)? else { return Err(other_answer()) };
    let prices = (with_nodes && !usage.cluster.nodes.is_empty()).then(|| prices_for(args, &usage)).transpose()?;
    let form = args.package.form(args.json);
    let max_rows = if form == Form::Json || args.csv { usize::MAX } else { text::history::MAX_USAGE_ROWS };
    let report = UsageReport::new(&usage, prices.as_ref(), &Clock(TimeZone::system()), max_rows);
    if args.csv && !report.gaps.is_empty() {
        terminal::inform(&report.summary);
    }
    match form {
        Form::Json => terminal::print(&json::line(&report))?,
        _ if args.csv => terminal::print(&report.csv())?,
        _ => terminal::print_report(&report, form, text::history::usage)?,
    };
    Ok(ExitCode::SUCCESS)
}

/// Every node type must have a price, since a cost that leaves one out would be too low.
fn prices_for(args: &Usage, usage: &ledger::Usage) -> Result<BTreeMap<String, f64>, Failure> {
    let types = Vec::from_iter(usage.node_types());
    let prices = prices::given(&args.prices, &types)?;
    let unpriced: Vec<String> =
        types.into_iter().filter(|name| !prices.contains_key(*name)).map(str::to_owned).collect();
    if unpriced.is_empty() { Ok(prices) } else { Err(PlanError::Unpriced(unpriced).into()) }
}
