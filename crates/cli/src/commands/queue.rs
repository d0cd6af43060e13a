//! `rayfit queue`.

use std::process::ExitCode;

use rayfit_cluster::http::HttpError;
use rayfit_engine::history::{AskError, now};
use rayfit_engine::queue::{Change, Client, Command};
use rayfit_report::queue::{self, QueueReport};
use rayfit_report::{json, text};

use super::{Outcome, live, past};
use crate::args::history::server;
use crate::args::queue::{self as args, Queue};
use crate::failure::Failure;
use crate::terminal;

const DEFAULT_SERVER: &str = "http://127.0.0.1:8270";

pub fn run(args: &Queue) -> Outcome {
    let client = client(args)?;
    let command = |job: &String, change| Some(Command { job: job.clone(), change });
    let command = match &args.change {
        None | Some(args::Change::List) => None,
        Some(args::Change::Hold { job }) => command(job, Change::Hold),
        Some(args::Change::Release { job }) => command(job, Change::Release),
        Some(args::Change::Priority { job, priority }) => command(job, Change::Priority(*priority)),
    };
    let report = live::block_on(async {
        match &command {
            Some(command) => client.send(command).await.map(|entry| QueueReport::of_change(&entry, now())),
            None => client.listing().await.map(|listing| QueueReport::new(&listing)),
        }
        .map_err(failure)
    })?;
    terminal::print(&match (args.json, &command) {
        (true, _) => json::pretty(&report),
        (false, Some(_)) => text::queue::changed(&report, terminal::width()),
        (false, None) => text::queue::queue(&report, terminal::width()),
    })?;
    Ok(if report.is_admitting || command.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn client(args: &Queue) -> Result<Client, Failure> {
    let url = args.server.clone().or_else(past::default_server).or_else(past::submission_url);
    let target = server(url.as_deref().unwrap_or(DEFAULT_SERVER));
    Ok(Client {
        target: target.ok_or_else(|| Failure::Usage("the server's address is not an http or https URL".to_owned()))?,
        tokens: rayfit_cluster::local_token().into_iter().chain(past::web_token()).collect(),
    })
}

fn failure(error: AskError) -> Failure {
    let message = queue::error(&error);
    match &error {
        AskError::Http(HttpError::Refused { status: 400, .. }) => Failure::Refused(message),
        AskError::Http(HttpError::Refused { status: 404, .. }) => Failure::Usage(message),
        _ => Failure::Unanswered(message),
    }
}
