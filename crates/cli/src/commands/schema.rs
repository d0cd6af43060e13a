use std::process::ExitCode;

use clap::ValueEnum;

use super::Outcome;
use crate::args::Schema;
use crate::report::schema::Output;
use crate::terminal;

pub fn run(args: &Schema) -> Outcome {
    let row = |output: &Output| {
        let (name, source) = output.title();
        format!("{name:13}{source}\n")
    };
    terminal::print(&match args.name {
        Some(output) => terminal::json(&output.schema()),
        None => Output::value_variants().iter().map(row).collect(),
    })?;
    Ok(ExitCode::SUCCESS)
}
