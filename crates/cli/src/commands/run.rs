//! `rayfit run`.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::process::{self, Command, ExitCode};
use std::time::{Duration, SystemTime};

use rayfit_cluster::{Address, system};
use rayfit_engine::connection::Endpoint;
use rayfit_engine::preflight::{Assessment, CheckOptions, Preflight};
use rayfit_engine::supervisor::{self, Event, Exit, Options, Submission};
use rayfit_formats::config::Files;
use rayfit_formats::job_submit::{self, JobSubmit};
use rayfit_report::check::{Invocation, Report};
use rayfit_report::supervisor::{self as words, Message};
use rayfit_report::text;

use super::{Outcome, check, live};
use crate::args::{Live, Run, job_address_variables};
use crate::failure::Failure;
use crate::terminal;

pub fn run(args: &Run) -> Outcome {
    if let Some(address) = args.live.address.as_deref().filter(|address| Address::is_stated(address)) {
        Address::resolve(Some(address))?;
    }
    let endpoint = args.live.endpoint()?;
    let variables = if endpoint.resource.is_some() { reach_jobs_api(&args.command, &endpoint)? } else { Vec::new() };
    let mut command = args.command.clone();
    let submission = submission(&mut command);
    check_first(args, submission.as_ref());
    let (program, arguments) = command.split_first().ok_or(Failure::Usage("give a command to run".to_owned()))?;
    let cannot_run = |error| Failure::Usage(format!("cannot run {}: {error}", program.display()));
    let child = Command::new(program).args(arguments).envs(variables).spawn().map_err(cannot_run)?;
    let options = Options { endpoint, grace: args.grace, keep_waiting: args.keep_waiting, submission };
    Ok(match supervisor::supervise(child, options, show).map_err(Failure::Runtime)? {
        Exit::ByItself(status) => system::exit_code(status),
        Exit::EndedBySupervisor => ExitCode::FAILURE,
    })
}

/// Opens the way to the dashboard of a cluster in Kubernetes. Returns the variables that send Ray's commands there.
fn reach_jobs_api(command: &[OsString], endpoint: &Endpoint) -> Result<Vec<(&'static str, String)>, Failure> {
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    if !job_submit::has_job_command(&words) {
        let reason = "a driver cannot join a cluster in Kubernetes from outside; put `ray job submit --` before it";
        return Err(Failure::Usage(reason.to_owned()));
    }
    Ok(supervisor::keep_jobs_api(endpoint.clone()).map_err(Failure::Runtime)??.into())
}

/// Says at once if a framework's command can never fit. Any doubt or failure leaves it silent, and the command starts.
fn check_first(args: &Run, submission: Option<&Submission>) -> Option<()> {
    const PATIENCE: Duration = Duration::from_secs(3);
    let words: Vec<String> = args.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let options = CheckOptions { command: Some(check::typed_command(&words)), ..CheckOptions::default() };
    let mut preflight = Preflight::new(Files::default(), None, options).ok()?;
    let submitted_to = submission.filter(|_| !args.live.kube.names_resource()).and_then(|it| it.address.clone());
    let address = submitted_to.or(args.live.address.clone());
    let cluster = Live { address, timeout: args.live.timeout.or(Some(PATIENCE)), ..args.live.clone() };
    if preflight.asks_running_cluster()
        && let Ok(snapshot) = live::snapshot(&cluster)
    {
        preflight = preflight.against(snapshot).ok()?;
    }
    let assessment = Assessment::new(preflight).into_certain_failures()?;
    let mut report = Report::new(&assessment, &[], &Invocation { paths: Vec::new(), flags: cluster.flags() });
    report.summary = words::NEVER_FITS.to_owned();
    terminal::aside(&format!("{}\n", text::check(&report, terminal::width())));
    Some(())
}

/// Describes the job that `ray job submit` will make. The command is given an id if it has none, so that it can be found.
fn submission(command: &mut Vec<OsString>) -> Option<Submission> {
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    let submit = JobSubmit::find(&words)?;
    let has_unique_id = submit.submission_id.is_none();
    let id = submit.submission_id.unwrap_or_else(|| {
        let id = format!("raysubmit_{:016x}", RandomState::new().hash_one(process::id()));
        command.insert(submit.options_at, format!("--submission-id={id}").into());
        id
    });
    let variables = job_address_variables().map(|(_, value)| value);
    let address = variables
        .chain(submit.address)
        .find(|address| !address.is_empty())
        .filter(|address| Address::is_stated(address));
    Some(Submission { id, address, has_unique_id, made_at: SystemTime::now() })
}

fn show(event: Event) {
    match words::message(event) {
        Message::Line(line) => terminal::inform(&line),
        Message::Findings(report) => terminal::aside(&format!("\n{}\n", text::why(&report, terminal::width()))),
    }
}
