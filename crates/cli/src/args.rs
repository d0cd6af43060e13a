use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};

/// Gets work placed on a Ray cluster, or says exactly why it cannot be.
#[derive(Parser)]
#[command(
    name = "rayfit",
    version,
    after_help = "\
Exit status: 0 nothing is blocked; 1 a warning or an error was found; 2 bad usage or input; \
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
    /// Show nodes and resources, who holds them, and what waits
    Status(Status),
    /// Save the cluster's state, without secrets, for `why` to read later
    Snapshot(Snapshot),
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit why
  rayfit why --address http://localhost:8265
  ray status -v | rayfit why -")]
pub struct Why {
    /// A status, a warning, a whole log, or a snapshot; `-` for standard input. With no file, the live cluster
    #[arg(value_name = "FILE", conflicts_with = "address")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub live: Live,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    pub live: Live,
    /// Keep the view up to date; with --json, print one line for each update
    #[arg(long)]
    pub watch: bool,
    /// How often to look while watching
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration, requires = "watch")]
    pub interval: Duration,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Snapshot {
    /// Where to save it; `-` for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub live: Live,
}

#[derive(clap::Args)]
pub struct Live {
    /// The GCS as HOST:PORT, or the dashboard's URL [default: RAY_ADDRESS, else the local cluster]
    #[arg(long)]
    pub address: Option<String>,
    /// How long to wait for each answer from the cluster [default: 5s for the first, then 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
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
