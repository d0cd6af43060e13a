use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rayfit_formats::config::Files;
use rayfit_formats::{InputError, Inputs};

use super::{Outcome, check, live};
use crate::args::{Format, Why};
use crate::lint::{Given, Lint};
use crate::report::{self, Report};
use crate::terminal;

pub fn run(args: &Why) -> Outcome {
    let inputs = read(&args.files)?;
    let snapshot = if args.files.is_empty() || args.live.address.is_some() {
        inputs.beside(|| live::snapshot(&args.live))?
    } else if let Some(configs) = inputs.only_configs() {
        // With nothing to say what waits, the question is what would.
        let given = Given { paths: configs.iter().map(|file| file.name.clone()).collect(), ..Given::default() };
        let report = report::check::Report::new(&Lint::new(Files(configs.to_vec()), &given)?);
        return check::show(&report, if args.json { Format::Json } else { Format::Text });
    } else {
        inputs.into_snapshot()?
    };
    let report = Report::new(&snapshot, &args.live.flags());
    terminal::print(&if args.json { terminal::json(&report) } else { terminal::why(&report) })?;
    Ok(report.exit_code())
}

fn read(files: &[PathBuf]) -> Result<Inputs, InputError> {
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
    Ok(inputs)
}
