//! The commands that only look at a cluster.

use std::path::PathBuf;
use std::time::Duration;

use super::history::History;
use super::values::{duration, hex, job, moment};
use super::{Live, Package, kube};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit why                       # the local cluster, or RAY_ADDRESS
  rayfit why --address http://localhost:8265
  rayfit why --job raysubmit_Xk3   # one job, and who holds what it needs
  rayfit why --service prod/llms   # a RayService, with only a kubeconfig
  rayfit why --all-namespaces      # every one that is stuck
  rayfit why --at 02:30 --state history
  ray status -v | rayfit why -
  rayfit why job.log cluster.yaml  # with its node types and limits

`rayfit explain CODE` says more about a finding.")]
pub struct Why {
    /// A status, a warning, a whole log, a snapshot or a manifest; `-` for standard input. With no file, the live cluster
    #[arg(value_name = "FILE", conflicts_with_all = kube::RESOURCE)]
    pub files: Vec<PathBuf>,
    /// Answer for this job alone: a submission id, or Ray's job id
    #[arg(long, value_name = "ID", value_parser = job, conflicts_with = "group")]
    pub job: Option<String>,
    /// Answer from a history for this moment, such as 02:30, '3h ago' or 2027-01-31T02:30Z
    #[arg(long, value_name = "TIME", value_parser = moment, conflicts_with_all = ["files", "address", "group"], conflicts_with_all = kube::RESOURCE)]
    pub at: Option<u64>,
    #[command(flatten)]
    pub history: History,
    #[command(flatten)]
    pub live: Live,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Exit with status 0 even if work is blocked
    #[arg(long)]
    pub exit_zero: bool,
    /// For the Python package: explain only this group
    #[arg(long, hide = true, value_parser = hex)]
    pub group: Option<String>,
    #[command(flatten)]
    pub package: Package,
    /// List what is stuck in every namespace, as --namespace alone does for one
    #[arg(short = 'A', long, help_heading = "Kubernetes", conflicts_with_all = kube::RESOURCE)]
    #[arg(conflicts_with_all = ["namespace", "files", "address", "job", "at", "state", "server"])]
    pub all_namespaces: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit status
  rayfit status --usage  # what is reserved and goes unused
  rayfit status --watch --json
  rayfit status cluster.json")]
pub struct Status {
    /// A snapshot; `-` for standard input. With no file, the live cluster
    #[arg(value_name = "FILE", conflicts_with_all = ["watch", "address"], conflicts_with_all = kube::RESOURCE)]
    pub file: Option<PathBuf>,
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
    pub package: Package,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit jobs
  rayfit jobs --all --address http://localhost:8265
  rayfit jobs cluster.json

`rayfit why --job ID` gives one job's cause in full, with the fix.")]
pub struct Jobs {
    /// A snapshot; `-` for standard input. With no file, the live cluster
    #[arg(value_name = "FILE", conflicts_with_all = ["watch", "address"], conflicts_with_all = kube::RESOURCE)]
    pub file: Option<PathBuf>,
    /// Also list the jobs that have ended
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub live: Live,
    /// Keep the list up to date; with --json, print one line for each update
    #[arg(long)]
    pub watch: bool,
    /// How often to look while watching
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration, requires = "watch")]
    pub interval: Duration,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub package: Package,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit top
  rayfit top --address HEAD:6379 --interval 10s

Keys: 1 to 5 choose the view, Enter opens a row, / filters, r reclaims a group, q quits.")]
pub struct Top {
    #[command(flatten)]
    pub live: Live,
    /// How often to look
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = duration)]
    pub interval: Duration,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit snapshot -o cluster.json
  rayfit why cluster.json  # later, on any machine")]
pub struct Snapshot {
    /// Where to save it; `-` for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Keep whole command lines and error messages, which may hold secrets, and not only each program and script
    #[arg(long)]
    pub with_arguments: bool,
    #[command(flatten)]
    pub live: Live,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit mcp                      # the local cluster, or RAY_ADDRESS
  rayfit mcp --service prod/llms --server http://HEAD:8270

An agent starts this itself, and talks to it on standard input and output. It changes nothing on a cluster.")]
pub struct Mcp {
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub history: History,
}
