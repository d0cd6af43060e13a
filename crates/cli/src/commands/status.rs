//! `rayfit status`.

use rayfit_cluster::Depth;
use rayfit_core::finding::Finding;
use rayfit_engine::observer::{Contents, Feed, Observation};
use rayfit_report::status::Overview;
use rayfit_report::usage::Usage;
use rayfit_report::{json, text};

use super::{Outcome, exit_status_of_diagnosis, live, watch};
use crate::args::Status;
use crate::terminal;

pub fn run(args: &Status) -> Outcome {
    let endpoint = args.live.endpoint()?;
    let contents = match args.usage {
        true => Contents { depth: Depth::IdleTimes, applications: false, measurements: true, ..Contents::CAUSES },
        false => Contents::CAUSES,
    };
    if args.watch {
        return watch::run(Feed::new(endpoint, contents), args.interval, args.json, |observation| {
            let overview = overview(observation, observation.findings(), args);
            if args.json { json::line(&overview) } else { text::status(&overview, terminal::width()) }
        });
    }
    let observation = live::observe(args.file.as_deref(), endpoint, contents)?;
    let findings = observation.findings();
    let overview = overview(&observation, findings, args);
    terminal::print_report(&overview, args.package.form(args.json), text::status)?;
    Ok(exit_status_of_diagnosis(&observation.snapshot, findings))
}

fn overview(observation: &Observation, findings: &[Finding], args: &Status) -> Overview {
    let snapshot = &observation.snapshot;
    let usage = match &observation.measurements {
        Some(measurements) => Some(Usage::new(snapshot, measurements.clone())),
        None => (args.usage && args.file.is_some()).then(|| Usage::of_saved(snapshot)),
    };
    Overview { usage, ..Overview::new(snapshot, findings, &args.live.flags()) }
}
