use std::path::PathBuf;
use std::time::Duration;

use super::Live;
use super::values::{duration, price};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit up cluster.yaml
  rayfit up raycluster.yaml --price t4=0.53 --price a10g=1.21

It stays in the foreground. Ctrl-C ends all that it started.
Ray must require a token, unless RAY_AUTH_MODE=disabled is set.")]
pub struct Up {
    /// A launcher file or a KubeRay manifest; `-` for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub scaling: Scaling,
    /// The GCS's port
    #[arg(long, default_value_t = 6379, value_parser = clap::value_parser!(u16).range(1..))]
    pub port: u16,
    /// The dashboard's port
    #[arg(long, value_name = "PORT", default_value_t = 8265, value_parser = clap::value_parser!(u16).range(1..))]
    pub dashboard_port: u16,
    /// Start no dashboard
    #[arg(long, conflicts_with = "dashboard_port")]
    pub no_dashboard: bool,
    /// Ray Client's port
    #[arg(long, value_name = "PORT", default_value_t = 10001)]
    pub client_port: u16,
    /// The most workers to run here [default: one for each 512 MiB of memory]
    #[arg(long, value_name = "N")]
    pub max_workers: Option<u64>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit autoscale --cluster prod/llms --dry-run  # log what it would do
  rayfit autoscale --cluster prod/llms --price t4=0.53 --price a10g=1.21

As KubeRay's sidecar it needs no flags, and scales its own cluster.")]
pub struct Autoscale {
    /// Change nothing, and log what would be done
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub scaling: Scaling,
    /// How long a pod may be unschedulable before another type is tried
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    pub schedule_timeout: Duration,
    #[command(flatten)]
    pub live: Live,
}

#[derive(clap::Args)]
pub struct Scaling {
    #[command(flatten)]
    pub prices: Prices,
    /// How long a worker may take to join before another type is tried [default: 15m; in `up`, 1m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub join_timeout: Option<Duration>,
    /// Log lines of JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Prices {
    /// What one node of a type costs an hour; may be repeated [default: minimise size]
    #[arg(long, value_name = "TYPE=N", value_parser = price)]
    pub price: Vec<(String, f64)>,
    /// The same from a CSV table, or from YAML or JSON as `TYPE: N`
    #[arg(long, value_name = "FILE")]
    pub prices: Option<PathBuf>,
    /// The region or zone whose rows of the table to use
    #[arg(long, requires = "prices")]
    pub region: Option<String>,
    /// Use the table's spot prices [default: on demand]
    #[arg(long, requires = "prices")]
    pub spot: bool,
}
