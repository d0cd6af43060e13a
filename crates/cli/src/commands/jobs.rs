//! `rayfit jobs`.

use rayfit_cluster::Depth;
use rayfit_core::finding::Finding;
use rayfit_core::jobs::standings;
use rayfit_core::model::Snapshot;
use rayfit_engine::observer::{Contents, Feed};
use rayfit_report::jobs::Jobs;
use rayfit_report::{json, text};

use super::{Outcome, exit_status_of_diagnosis, live, watch};
use crate::{args, terminal};

pub fn run(args: &args::Jobs) -> Outcome {
    let endpoint = args.live.endpoint()?;
    let contents = Contents { depth: Depth::AllJobs, ..Contents::CAUSES };
    if args.watch {
        return watch::run(Feed::new(endpoint, contents), args.interval, args.json, |observation| {
            let report = report(&observation.snapshot, observation.findings(), args);
            if args.json { json::line(&report) } else { text::jobs(&report, terminal::width()) }
        });
    }
    let observation = live::observe(args.file.as_deref(), endpoint, contents)?;
    let findings = observation.findings();
    let report = report(&observation.snapshot, findings, args);
    terminal::print_report(&report, args.package.form(args.json), text::jobs)?;
    Ok(exit_status_of_diagnosis(&observation.snapshot, findings))
}

fn report(snapshot: &Snapshot, findings: &[Finding], args: &args::Jobs) -> Jobs {
    Jobs::new(snapshot, standings(snapshot, findings), findings, args.all, &args.live.flags())
}
