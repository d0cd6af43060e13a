pub mod app;
pub mod history;
pub mod kube;
mod live;
mod look;
pub mod queue;
mod reclaim;
mod reference;
mod run;
pub mod scale;
#[cfg(test)]
mod tests;
mod values;
pub mod web;
mod workloads;

use clap::{ArgAction, Parser, Subcommand};

pub use live::{Live, job_address_variables};
pub use look::{Jobs, Mcp, Snapshot, Status, Top, Why};
pub use reclaim::Reclaim;
pub use reference::{Completions, Explain, Schema};
pub use run::Run;
pub use workloads::{Check, Format, Plan};

/// clap lists all commands under one heading, and users look for them by task.
const HELP: &str = "\
{about}

{usage-heading} {usage}

My job is stuck:
  why          Explain what waits, on the cluster or in a log, and how to fix it
  jobs         List the jobs, stuck ones first
  reclaim      Free leaked placement groups and idle actors
  run          Run a driver, and explain when its work waits
  explain      Say what a finding's code means

Check before I launch:
  check        Say whether a manifest, a config or a command line fits
  plan         Find the cheapest nodes that would place the work
  up           Try a cluster's config on this machine

Change one Serve application:
  app          Stop, edit or roll back one, and leave the others alone

Share a cluster:
  server       Keep a history, serve a page, and with --queue queue jobs
  queue        List the queue, or hold, release or reprioritise a job
  web          Serve the page and metrics, with no history
  autoscale    Scale a KubeRay cluster in place of Ray's autoscaler

See what is wasted:
  status       Show what is in use, reserved but idle, and free
  top          Compare reserved with measured use, full screen
  usage        Add up used and idle GPU-hours from the history

Scripts and agents:
  mcp          Serve the read-only commands to a coding agent
  snapshot     Save the cluster's state to read later
  schema       Print the JSON Schema of a command's --json output
  completions  Print a completion script for your shell

Options:
{options}{after-help}";

/// Gets work placed on a Ray cluster, or says exactly why it cannot be.
#[derive(Parser)]
#[command(
    name = "rayfit",
    version,
    help_template = HELP,
    after_help = "\
Examples:
  rayfit why                     # why does work wait on the cluster?
  ray status -v | rayfit why -   # the same from text
  rayfit jobs                    # which jobs are stuck?
  rayfit check service.yaml      # will it fit, before launch?
  rayfit reclaim                 # free leaked placement groups

Exit status: 0 nothing is blocked; 1 a warning or an error was found, or an action was refused or failed; 2 bad usage or input; \
3 the cluster cannot be reached or refuses the token."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    /// Log what rayfit does to standard error; twice, also each call to the GCS
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "Logging")]
    pub verbose: u8,
}

impl Command {
    /// Whether the command's output is JSON.
    pub fn prints_json(&self) -> bool {
        match self {
            Self::Why(args) => args.json,
            Self::Check(args) => args.json || matches!(args.format, Format::Json),
            Self::Jobs(args) => args.json,
            Self::Status(args) => args.json,
            Self::Queue(args) => args.json,
            Self::Usage(args) => args.json,
            Self::Plan(args) => args.json,
            Self::Autoscale(args) => args.scaling.json,
            Self::Up(args) => args.scaling.json,
            Self::Reclaim(args) => args.json,
            Self::App(args) => args.json,
            Self::Explain(args) => args.json,
            Self::Run(_)
            | Self::Top(_)
            | Self::Web(_)
            | Self::Server(_)
            | Self::Snapshot(_)
            | Self::Mcp(_)
            | Self::Schema(_)
            | Self::Completions(_) => false,
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Explain what waits, from the live cluster or from files
    Why(Why),
    /// List the jobs, stuck ones first, with what each holds and waits for
    Jobs(Jobs),
    /// Say before launch whether the workloads in these files fit their cluster
    Check(Check),
    /// Show nodes and resources, who holds them, and what waits
    Status(Status),
    /// Find the cheapest nodes to add, so that the work is placed
    Plan(Plan),
    /// Scale a KubeRay cluster with the cheapest nodes, in place of Ray's autoscaler
    Autoscale(scale::Autoscale),
    /// Rehearse a cluster's config on this machine, with real Ray nodes, and scale it
    Up(scale::Up),
    /// List the placement groups and actors that look abandoned, and remove those that you choose
    Reclaim(Reclaim),
    /// List, stop, start, edit or roll back one Serve application, and leave the others alone
    App(app::App),
    /// Run a driver, say why its work waits, and end it if that work can never be placed
    Run(Run),
    /// Show reserved beside measured use, full screen
    Top(Top),
    /// Serve a page, JSON and metrics for the whole team
    Web(web::Web),
    /// Serve that page, keep a history, and with --queue queue Ray's jobs
    Server(history::Server),
    /// List the server's queue, or hold, release or reprioritise a job
    Queue(queue::Queue),
    /// Add up from a history the GPU-hours and CPU-hours that were used and idle
    Usage(history::Usage),
    /// Save the cluster's state for `why` to read later
    Snapshot(Snapshot),
    /// Say what a finding's code means, and what to do about it
    Explain(Explain),
    /// Serve the read-only commands to a coding agent, over the Model Context Protocol
    Mcp(Mcp),
    /// Print the JSON Schema of a command's --json output
    Schema(Schema),
    /// Print a script that completes commands and flags in your shell
    Completions(Completions),
}

#[derive(clap::Args)]
pub struct Package {
    /// For the Python package and `rayfit mcp`: add the report for people to the JSON
    #[arg(long, hide = true, requires = "json")]
    pub with_text: bool,
}

/// The form in which a report is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    Json,
    JsonWithText,
}

impl Package {
    pub fn form(&self, is_json: bool) -> Form {
        match (is_json, self.with_text) {
            (false, _) => Form::Text,
            (true, false) => Form::Json,
            (true, true) => Form::JsonWithText,
        }
    }
}
