//! The queue: the server's flags for it, and the command that lists and changes it.

use std::path::PathBuf;
use std::time::Duration;

use super::values::{duration, job};

#[derive(clap::Args)]
#[command(next_help_heading = "Queue")]
pub struct Queueing {
    /// Speak Ray's Jobs API on the same port, and start each job only when all that it needs is free
    #[arg(long)]
    pub queue: bool,
    /// A YAML file with the teams, their quotas and their tokens; it is read again when it changes
    #[arg(long, value_name = "FILE", requires = "queue")]
    pub teams: Option<PathBuf>,
    /// How many jobs of unknown need may run at once
    #[arg(long, value_name = "N", default_value_t = 8, requires = "queue", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_unknown: u64,
    /// How long a preempted job has between SIGTERM and SIGKILL
    #[arg(long, value_name = "TIME", default_value = "30s", requires = "queue", value_parser = duration)]
    pub grace: Duration,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit queue --server http://HEAD:8270
  rayfit queue hold train-7
  rayfit queue release train-7
  rayfit queue priority train-7 10")]
pub struct Queue {
    #[command(subcommand)]
    pub change: Option<Change>,
    /// The rayfit server [default: RAYFIT_SERVER, else the URL to which `ray job` submits, else http://127.0.0.1:8270]
    #[arg(long, value_name = "URL", global = true, alias = "address")]
    pub server: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(clap::Subcommand)]
pub enum Change {
    /// List the jobs and the teams, as `rayfit queue` alone does
    #[command(after_help = "Examples:\n  rayfit queue list")]
    List,
    /// Keep a waiting job from starting
    #[command(after_help = "Examples:\n  rayfit queue hold train-7")]
    Hold {
        /// Its submission id
        #[arg(value_parser = job)]
        job: String,
    },
    /// Let a job that is on hold take its turn again
    #[command(after_help = "Examples:\n  rayfit queue release train-7")]
    Release {
        /// Its submission id
        #[arg(value_parser = job)]
        job: String,
    },
    /// Give a waiting job another priority
    #[command(after_help = "Examples:\n  rayfit queue priority train-7 10")]
    Priority {
        /// Its submission id
        #[arg(value_parser = job)]
        job: String,
        /// A whole number; a higher one goes first
        #[arg(allow_negative_numbers = true)]
        priority: i64,
    },
}
