use std::process::ExitCode;

use rayfit_cluster::draft;
use rayfit_formats::snapshot_file;

use super::{Outcome, live};
use crate::failure::Failure;
use crate::{args, terminal};

pub fn run(args: &args::Snapshot) -> Outcome {
    let snapshot = live::snapshot(&args.live)?;
    let target = args.output.to_string_lossy();
    let unwritten = |source| Failure::Output { target: target.to_string(), source };
    let mut json = Vec::new();
    snapshot_file::write(&snapshot, &mut json).map_err(unwritten)?;
    if target == "-" {
        terminal::print(&terminal::escaped(String::from_utf8_lossy(&json).trim_end()))?;
    } else {
        draft::replace(&args.output, &json).map_err(unwritten)?;
        terminal::inform(&format!("Saved {target}. Read it with `rayfit why`."));
    }
    Ok(ExitCode::SUCCESS)
}
