use std::process::ExitCode;

use rayfit_cluster::Depth;
use rayfit_core::diagnose::{diagnose, diagnose_job};
use rayfit_core::jobs::{Owner, standings};
use rayfit_core::model::{JobKind, Snapshot};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_core::watchdog::JobDiagnosis;
use rayfit_engine::history;
use rayfit_engine::observer::Contents;
use rayfit_engine::preflight::{Assessment, CheckOptions, Preflight};
use rayfit_formats::config::{File, Files};
use rayfit_report as report;
use rayfit_report::shell::ClusterFlags;
use rayfit_report::text;
use rayfit_report::why::Report;

use super::{Outcome, exit_status, exit_status_of_diagnosis, files, live, past, survey};
use crate::args::Why;
use crate::failure::Failure;
use crate::terminal;

pub fn run(args: &Why) -> Outcome {
    let names_history = args.history.state.is_some() || args.history.server.is_some();
    let names_present = !args.files.is_empty() || args.live.is_named();
    let form = args.package.form(args.json);
    let status = match (&args.job, args.at) {
        (None, None) if !names_history && !names_present && survey::is_asked_for(args) => survey::run(args)?,
        _ if names_history && names_present => {
            return Err(Failure::Usage("give a history, or else a cluster or files, and not both".to_owned()));
        }
        (Some(job), at) if names_history || at.is_some() => past::story(&args.history, job, at, form)?,
        (None, Some(at)) => past::moment(&args.history, at, form)?,
        (None, None) if names_history => past::moment(&args.history, history::now(), form)?,
        // Ray's records end with the cluster, and the server in the environment may still know the job.
        (Some(job), _) if !names_present && past::default_server().or_else(past::submission_url).is_some() => {
            explain(args).or_else(|failure| past::story(&args.history, job, None, form).map_err(|_| failure))?
        }
        _ => explain(args)?,
    };
    Ok(if args.exit_zero && status == ExitCode::FAILURE { ExitCode::SUCCESS } else { status })
}

fn explain(args: &Why) -> Outcome {
    let inputs = files::read(&args.files)?;
    let depth = if args.job.is_some() { Depth::AllJobs } else { Depth::Causes };
    let endpoint = args.live.endpoint()?;
    let read = || live::observe(None, endpoint.clone(), Contents { depth, ..Contents::CAUSES });
    let mut job = args.job.clone();
    let snapshot = if endpoint.resource.is_some() {
        let observation = read()?;
        job = job.or(observation.submission.filter(|id| observation.snapshot.job(id).is_some()));
        observation.snapshot
    } else if args.files.is_empty() || args.live.address.is_some() {
        inputs.beside(|| read().map(|observation| observation.snapshot))?
    } else if let Some(configs) = inputs.only_configs().filter(|_| args.job.is_none()) {
        return check_configs(configs, args);
    } else {
        inputs.into_snapshot()?
    };
    let flags = args.live.flags();
    let (report, status) = match (&job, &args.group) {
        (Some(job), _) => of_job(snapshot, job, &flags)?,
        (None, None) => {
            let findings = diagnose(&snapshot, DEFAULT_STEPS);
            (Report::new(&snapshot, &findings, &flags), exit_status_of_diagnosis(&snapshot, &findings))
        }
        (None, Some(group)) => {
            let JobDiagnosis { snapshot, findings, is_infeasible, needs_node, .. } =
                JobDiagnosis::on(snapshot, |waiter| waiter.id.as_ref() == Some(group), DEFAULT_STEPS);
            let mut report = Report::new(&snapshot, &findings, &flags);
            (report.hopeless, report.needs_node) = (Some(is_infeasible), Some(needs_node));
            (report, exit_status_of_diagnosis(&snapshot, &findings))
        }
    };
    terminal::print_report(&report, args.package.form(args.json), text::why)?;
    Ok(status)
}

/// With nothing to say what waits, the question is what would.
fn check_configs(configs: Vec<File>, args: &Why) -> Outcome {
    let paths = configs.iter().map(|file| file.name.clone()).collect();
    let invocation = report::check::Invocation { paths, flags: ClusterFlags::default() };
    let assessment = Assessment::new(Preflight::new(Files(configs), None, CheckOptions::default())?);
    let report = report::check::Report::new(&assessment, &[], &invocation);
    terminal::print_report(&report, args.package.form(args.json), text::check)?;
    Ok(exit_status(assessment.blocking_verdict()))
}

/// Diagnoses the job that has this submission id or Ray job id.
fn of_job(snapshot: Snapshot, id: &str, flags: &ClusterFlags) -> Result<(Report, ExitCode), Failure> {
    let is_users = |&job: &usize| snapshot.jobs[job].kind != JobKind::Internal;
    let found = snapshot.job_index(id).or_else(|| snapshot.job_index(&id.to_ascii_lowercase())).filter(is_users);
    let job = found.ok_or_else(|| Failure::Usage(report::jobs::unknown(&snapshot, id)))?;
    let (snapshot, findings) = diagnose_job(snapshot, job, DEFAULT_STEPS);
    let standing = standings(&snapshot, &findings).remove(&Owner::Job(job)).unwrap_or_default();
    let report = Report::of_job(&snapshot, job, &standing, &findings, flags);
    Ok((report, exit_status_of_diagnosis(&snapshot, &findings)))
}
