use std::process::ExitCode;

use clap::CommandFactory;

use super::Outcome;
use crate::args::{Args, Completions};
use crate::terminal;

pub fn run(args: &Completions) -> Outcome {
    // The library panics if its own write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Args::command(), "rayfit", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
