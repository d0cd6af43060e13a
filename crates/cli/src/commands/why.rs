use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rayfit_core::model::Snapshot;
use rayfit_formats::{InputError, Inputs};

use super::{Outcome, live};
use crate::args::Why;
use crate::report::Report;
use crate::terminal;

pub fn run(args: &Why) -> Outcome {
    let snapshot = if args.files.is_empty() { live::snapshot(&args.live)? } else { read(&args.files)? };
    let report = Report::new(&snapshot);
    terminal::print(&if args.json { terminal::json(&report) } else { terminal::why(&report) })?;
    Ok(report.exit_code())
}

fn read(files: &[PathBuf]) -> Result<Snapshot, InputError> {
    let mut inputs = Inputs::default();
    for path in files {
        let name = path.to_string_lossy();
        if path == Path::new("-") {
            inputs.read(&name, io::stdin().lock())?;
        } else {
            let file = File::open(path).map_err(|source| InputError::Unreadable { file: name.to_string(), source })?;
            inputs.read(&name, file)?;
        }
    }
    inputs.into_snapshot()
}
