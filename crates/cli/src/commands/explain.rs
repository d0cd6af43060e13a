use std::process::ExitCode;

use super::Outcome;
use crate::args::Explain;
use crate::report::explain::Report;
use crate::terminal;

pub fn run(args: &Explain) -> Outcome {
    let report = Report::new(args.code);
    terminal::print(&match &report.codes[..] {
        _ if args.json => terminal::json(&report),
        [only] => terminal::explain::one(only),
        all => terminal::explain::list(all),
    })?;
    Ok(ExitCode::SUCCESS)
}
