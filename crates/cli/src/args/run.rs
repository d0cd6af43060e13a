use std::ffi::OsString;
use std::time::Duration;

use super::Live;
use super::values::duration;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit run -- python train.py
  rayfit run --grace 30s -- uv run train.py
  rayfit run -- ray job submit --working-dir . -- python train.py
  rayfit run --cluster prod/shared -- ray job submit -- python train.py
  ray job submit -- rayfit run -- python train.py

The exit status is the command's own, or 1 if rayfit ended it.")]
pub struct Run {
    /// How long its work must be unplaceable, with none running, before the command is ended [default: 2m, or 15m
    /// where a node that joins would help]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub grace: Option<Duration>,
    /// Only explain; never end the command
    #[arg(long)]
    pub keep_waiting: bool,
    #[command(flatten)]
    pub live: Live,
    /// A Ray driver, a wrapper that starts one, or `ray job submit`
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}
