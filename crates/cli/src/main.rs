//! The `rayfit` command: arguments, wording and the terminal.

mod args;
mod commands;
mod failure;
mod mcp;
mod prices;
mod terminal;
mod top;

use std::process::ExitCode;
use std::{env, io};

use clap::Parser;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use args::{Args, Command};

fn main() -> ExitCode {
    rayfit_cluster::system::outlive_file_limit();
    let args = Args::try_parse_from(args::kube::with_command_first(env::args_os().collect()))
        .unwrap_or_else(|error| exit_on_bad_usage(&error));
    start_logging(args.verbose);
    let prints_json = args.command.prints_json();
    let outcome = match args.command {
        Command::Why(args) => commands::why::run(&args),
        Command::Jobs(args) => commands::jobs::run(&args),
        Command::Check(args) => commands::check::run(&args),
        Command::Plan(args) => commands::plan::run(&args),
        Command::Autoscale(args) => commands::autoscale::run(&args),
        Command::Up(args) => commands::up::run(&args),
        Command::Reclaim(args) => commands::reclaim::run(&args),
        Command::Run(args) => commands::run::run(&args),
        Command::Top(args) => top::run(&args),
        Command::Web(args) => commands::web::run(&args),
        Command::Server(args) => commands::server::run(&args),
        Command::Queue(args) => commands::queue::run(&args),
        Command::Usage(args) => commands::past::usage(&args),
        Command::App(args) => commands::app::run(&args),
        Command::Status(args) => commands::status::run(&args),
        Command::Snapshot(args) => commands::snapshot::run(&args),
        Command::Explain(args) => commands::explain::run(&args),
        Command::Mcp(args) => mcp::run(&args),
        Command::Schema(args) => commands::schema::run(&args),
        Command::Completions(args) => commands::completions::run(&args),
    };
    outcome.unwrap_or_else(|failure| {
        terminal::complain(&failure);
        if prints_json {
            print_failure(failure.to_string(), failure.exit_status());
        }
        failure.exit_status().into()
    })
}

/// Exits as clap does. The arguments could not be parsed, so `--json` is looked for among the raw words.
fn exit_on_bad_usage(error: &clap::Error) -> ! {
    if error.use_stderr() && env::args_os().take_while(|word| word != "--").any(|word| word == "--json") {
        let text = error.to_string();
        let message = text.split("\n\n").next().unwrap_or_default();
        print_failure(message.trim_start_matches("error: ").trim_end().to_owned(), 2);
    }
    error.exit()
}

/// Prints a failure as JSON, unless a report or a log has begun: its reader expects nothing else there.
fn print_failure(message: String, exit_status: u8) {
    if !terminal::has_printed() {
        // Standard error has the message too.
        let _ =
            terminal::print(&rayfit_report::json::line(&rayfit_report::failure::Failure::new(message, exit_status)));
    }
}

/// Only rayfit's own events are logged, because the libraries' can hold headers and credentials.
fn start_logging(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("rayfit", level)).init();
}
