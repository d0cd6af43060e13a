use std::process::ExitCode;

use rayfit_report::explain::Report;
use rayfit_report::text;

use super::Outcome;
use crate::args::Explain;
use crate::terminal;

pub fn run(args: &Explain) -> Outcome {
    let report = Report::new(args.code);
    terminal::print_report(&report, args.package.form(args.json), |report, width| match &report.codes[..] {
        [only] => text::explain::one(only, width),
        all => text::explain::list(all, width),
    })?;
    Ok(ExitCode::SUCCESS)
}
