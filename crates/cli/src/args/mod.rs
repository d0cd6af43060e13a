pub mod app;
pub mod kube;
pub mod scale;
pub mod web;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand, ValueEnum};
use rayfit_core::diagnose::Code;
use rayfit_core::model::{Bundle, Kind, Request, Strategy, Workload};
use rayfit_formats::config::typed_bundles;

use crate::reclaim::Pattern;
use crate::report::phrases;

/// Gets work placed on a Ray cluster, or says exactly why it cannot be.
#[derive(Parser)]
#[command(
    name = "rayfit",
    version,
    after_help = "\
Exit status: 0 nothing is blocked; 1 a warning or an error was found, or an action was refused or failed; 2 bad usage or input; \
3 the cluster cannot be reached or refuses the token."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Explain what waits, from the live cluster or from files
    Why(Why),
    /// Say before launch whether the workloads in these files fit their cluster
    Check(Check),
    /// Show nodes and resources, who holds them, and what waits
    Status(Status),
    /// Find the cheapest nodes to add, so that the work is placed
    Plan(Plan),
    /// Scale a KubeRay cluster by that plan, in place of Ray's autoscaler
    Autoscale(scale::Autoscale),
    /// Rehearse a cluster's config on this machine, with real Ray nodes, and scale it
    Up(scale::Up),
    /// List the placement groups that look abandoned, and remove those that you choose
    Reclaim(Reclaim),
    /// List, stop, start, edit or roll back one Serve application, and leave the others alone
    App(app::App),
    /// Run a driver, say why its work waits, and end it if that work can never be placed
    Run(Run),
    /// Show reserved beside measured use, full screen
    Top(Top),
    /// Serve a page, JSON and metrics for the whole team
    Web(web::Web),
    /// Save the cluster's state, without secrets, for `why` to read later
    Snapshot(Snapshot),
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit why
  rayfit why --address http://localhost:8265
  rayfit why --service prod/llms
  ray status -v | rayfit why -")]
pub struct Why {
    /// A status, a warning, a whole log, a snapshot or a manifest; `-` for standard input. With no file, the live cluster
    #[arg(value_name = "FILE", conflicts_with = "resource")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub live: Live,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// For the Python package: explain only this group
    #[arg(long, hide = true, value_parser = hex)]
    pub group: Option<String>,
    #[command(flatten)]
    pub package: Package,
    #[command(flatten)]
    pub kube: kube::Kube,
}

#[derive(clap::Args)]
pub struct Package {
    /// For the Python package: add the report for people to the JSON
    #[arg(long, hide = true, requires = "json")]
    pub with_text: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit check service.yaml
  rayfit check serve.yaml --address localhost:6379
  rayfit check cluster.yaml --bundles '4x{CPU:8,GPU:1}' --strategy PACK
  helm template CHART | rayfit check -")]
pub struct Check {
    /// KubeRay manifests, launcher files, Serve configs, model files, a snapshot, or folders; `-` for standard input
    #[arg(value_name = "FILE", required_unless_present_any = ["bundles", "objects"])]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub typed: Typed,
    /// Make the edits that are unambiguous and have been checked
    #[arg(long)]
    pub fix: bool,
    /// The accelerator to ask for in place of one that the cluster lacks
    #[arg(long, value_name = "MODEL")]
    pub accelerator_type: Option<String>,
    /// Report findings with this code as notes; may be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = code)]
    pub allow: Vec<Code>,
    #[command(flatten)]
    pub live: Live,
    /// How to print the report
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
    /// For the Python package: read its account of Ray's objects from standard input
    #[arg(long, hide = true)]
    pub objects: bool,
    #[command(flatten)]
    pub package: Package,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit plan                                         for what waits on the live cluster
  rayfit plan cluster.yaml --address HEAD:6379        the same, with all its node types and limits
  rayfit plan service.yaml --price gpu=3.06 --price cpu=0.38
  rayfit plan cluster.yaml --bundles '16x{CPU:8,GPU:1}'
  rayfit plan problem.json --json")]
pub struct Plan {
    /// A problem in JSON, or what `check` and `why` read; `-` for standard input [default: the live cluster]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub prices: scale::Prices,
    #[command(flatten)]
    pub typed: Typed,
    #[command(flatten)]
    pub live: Live,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Typed {
    /// Add a placement group, such as '{CPU:1} + 4x{CPU:8,GPU:1}'
    #[arg(long, value_parser = |text: &str| typed_bundles(text).map(Bundles))]
    bundles: Option<Bundles>,
    /// Its strategy: PACK, SPREAD, STRICT_PACK or STRICT_SPREAD
    #[arg(long, default_value = "PACK", value_parser = strategy, requires = "bundles")]
    strategy: Strategy,
}

impl Typed {
    pub fn workload(&self) -> Option<Workload> {
        Some(Workload::once(Kind::Group, Request::new(self.bundles.as_ref()?.0.clone(), self.strategy)))
    }
}

#[derive(Clone)]
pub struct Bundles(pub Vec<Bundle>);

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Github,
    Sarif,
}

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    pub live: Live,
    /// Show reserved, claimed and measured use by node, job, group and actor
    #[arg(long)]
    pub usage: bool,
    /// Keep the view up to date; with --json, print one line for each update
    #[arg(long)]
    pub watch: bool,
    /// How often to look while watching
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration, requires = "watch")]
    pub interval: Duration,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub kube: kube::Kube,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit reclaim                               list, and on a terminal ask
  rayfit reclaim --yes                         remove the groups whose creator is dead
  rayfit reclaim 1f747ce41a51 --yes            remove this one, unless it has a tenant
  rayfit reclaim --watch --idle-for 30m --yes  keep a shared cluster clean")]
pub struct Reclaim {
    /// The id of a placement group or an actor, or a unique prefix of one
    #[arg(value_name = "ID", value_parser = hex, conflicts_with_all = ["idle_for", "job", "watch"])]
    pub ids: Vec<String>,
    /// Carry out the plan without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Remove what is named even if that ends running work
    #[arg(long, requires = "ids")]
    pub force: bool,
    /// Also choose groups idle for this long, or pending for this long and never placeable
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub idle_for: Option<Duration>,
    /// Consider only what this job made; may be repeated
    #[arg(long, value_name = "JOB_ID", value_parser = job)]
    pub job: Vec<String>,
    /// Never remove what has this in its name, or matches it with * and ?; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = Pattern::parse)]
    pub keep: Vec<Pattern>,
    /// Keep going, and log each action as a line of JSON
    #[arg(long)]
    pub watch: bool,
    /// How often to look while watching
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration, requires = "watch")]
    pub interval: Duration,
    #[command(flatten)]
    pub live: Live,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub package: Package,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit run -- python train.py
  rayfit run --grace 30s -- uv run train.py
  ray job submit -- rayfit run -- python train.py

The exit status is the command's own, or 1 if rayfit ended it.")]
pub struct Run {
    /// How long its work must be unplaceable, with none running, before the command is ended
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    pub grace: Duration,
    /// Only explain; never end the command
    #[arg(long)]
    pub keep_waiting: bool,
    #[command(flatten)]
    pub live: Live,
    /// A Ray driver, or a wrapper that starts one
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Top {
    #[command(flatten)]
    pub live: Live,
    /// How often to look
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = duration)]
    pub interval: Duration,
}

#[derive(clap::Args)]
pub struct Snapshot {
    /// Where to save it; `-` for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub live: Live,
}

#[derive(clap::Args, Clone)]
pub struct Live {
    /// The GCS as HOST:PORT, or the dashboard's URL [default: RAY_ADDRESS, else the local cluster]
    #[arg(long)]
    pub address: Option<String>,
    /// How long to wait for each answer from the cluster [default: 5s for the first, then 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
}

impl Live {
    pub fn address_or_variable(&self) -> Option<String> {
        self.address.clone().or_else(|| std::env::var("RAY_ADDRESS").ok()).filter(|address| !address.is_empty())
    }

    /// What a suggested command needs to reach the same cluster. An address with a password is left out.
    pub fn flags(&self) -> String {
        let address = self.address.as_deref().filter(|address| !address.contains('@'));
        address.map(|address| format!(" --address {}", phrases::shell_word(address))).unwrap_or_default()
    }
}

fn hex(text: &str) -> Result<String, &'static str> {
    let is_hex = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hex
        .then(|| text.to_ascii_lowercase())
        .ok_or("ids are hexadecimal; `rayfit reclaim` and `rayfit status` show them")
}

fn job(text: &str) -> Result<String, &'static str> {
    hex(text)
        .ok()
        .filter(|id| id.len() == 8)
        .ok_or("a job's id is 8 hex digits, such as 01000000; `rayfit status` shows them")
}

fn strategy(text: &str) -> Result<Strategy, &'static str> {
    Strategy::named(&text.to_uppercase().replace('-', "_")).ok_or("give PACK, SPREAD, STRICT_PACK or STRICT_SPREAD")
}

fn code(text: &str) -> Result<Code, String> {
    let names = || Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>().join(", ");
    Code::ALL.iter().copied().find(|code| code.name() == text).ok_or_else(|| format!("the codes are {}", names()))
}

/// `30s`, `10m`, or a plain number of seconds.
fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed.filter(|time| !time.is_zero() && *time <= LONGEST).ok_or_else(|| "give a time such as 30s or 10m".to_owned())
}
