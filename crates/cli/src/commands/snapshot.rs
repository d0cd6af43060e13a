use std::io::{self, Write};
use std::process::ExitCode;

use rayfit_formats::snapshot_file;

use super::replace::replace;
use super::{Outcome, live};
use crate::failure::Failure;
use crate::{args, terminal};

pub fn run(args: &args::Snapshot) -> Outcome {
    let snapshot = live::snapshot(&args.live)?;
    let target = args.output.to_string_lossy();
    let mut json = Vec::new();
    let written = snapshot_file::write(&snapshot, &mut json).and_then(|()| match &*target {
        "-" => io::stdout().write_all(terminal::escaped(String::from_utf8_lossy(&json).trim_end()).as_bytes()),
        _ => replace(&args.output, &json),
    });
    written.map_err(|source| Failure::Output { target: target.to_string(), source })?;
    if target != "-" {
        terminal::inform(&format!("Saved {target}. Read it with `rayfit why`."));
    }
    Ok(ExitCode::SUCCESS)
}
