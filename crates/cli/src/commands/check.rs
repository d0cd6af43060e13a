use std::io;

use rayfit_cluster::Address;
use rayfit_engine::preflight::{self, Assessment, CheckOptions, ModelConfigs, Preflight};
use rayfit_formats::config::{self, File, Objects, Role, Script};
use rayfit_formats::job_submit::JobSubmit;
use rayfit_formats::limits;
use rayfit_report::check::{Invocation, Report, ci};
use rayfit_report::{json, text};

use super::{Outcome, exit_status, live};
use crate::args::{Check, Format, Live};
use crate::failure::Failure;
use crate::terminal;

pub fn run(args: &Check) -> Outcome {
    let paths = args.files.iter().map(|path| path.to_string_lossy().into_owned()).collect();
    let invocation = Invocation { paths, flags: args.live.flags() };
    let preflight = read(args, &invocation)?;
    let (preflight, applied) = if args.fix { preflight::fix_files(preflight)? } else { (preflight, Vec::new()) };

    let assessment = Assessment::new(preflight);
    let report = Report::new(&assessment, &applied, &invocation);
    match args.format {
        Format::Text => terminal::print_report(&report, args.package.form(args.json), text::check)?,
        Format::Json => terminal::print(&json::pretty(&report))?,
        Format::Github => terminal::print_annotations(&ci::github(&report))?,
        Format::Sarif => terminal::print(&json::pretty(&ci::sarif(&report)))?,
    };
    Ok(exit_status(assessment.blocking_verdict()))
}

/// Reads the files, and then the running cluster if the work is meant for one.
fn read(args: &Check, invocation: &Invocation) -> Result<Preflight, Failure> {
    let (mut files, snapshot) = preflight::gather(&args.files)?;
    if args.pre_commit {
        files.0.iter_mut().filter(|file| file.role == Role::Given).for_each(|file| file.role = Role::Changed);
    }
    preflight::render(&mut files);
    if snapshot.is_some() && args.live.is_named() {
        return Err(Failure::Usage("give a snapshot or a running cluster, not both".to_owned()));
    }
    let is_stream = |file: &File| file.unopened.is_none() && file.path.as_ref().is_none_or(|path| !path.is_file());
    if args.fix && files.0.iter().any(is_stream) {
        return Err(Failure::Usage("--fix edits files, and cannot edit standard input or a pipe".to_owned()));
    }

    let options = CheckOptions {
        typed: args.typed.workload(),
        entrypoint: None,
        command: (!args.command.is_empty()).then(|| typed_command(&args.command)),
        framework_version: args.framework_version,
        objects: if args.objects { objects()? } else { Objects::default() },
        accelerator: args.accelerator_type.clone(),
        allowed: args.allow.clone(),
        is_pre_commit: args.pre_commit,
        keeps_neighbours: false,
        models: ModelConfigs::new(args.fetch_models),
    };
    // The files are read first, so that a broken one is reported whether or not the cluster answers.
    let offline = Preflight::new(files, snapshot, options)?;
    if args.objects && offline.clusters.is_empty() && !args.files.is_empty() {
        return Err(Failure::Usage(format!("{} describes no cluster", invocation.paths.join(", "))));
    }
    let has_no_cluster = offline.clusters.is_empty() && !offline.work_without_cluster().is_empty();
    let has_ray_address = std::env::var("RAY_ADDRESS").is_ok_and(|address| !address.is_empty());
    let submitted_to = JobSubmit::find(&args.command).and_then(|submit| submit.address);
    let resource = args.live.kube.resource()?;
    let submitted_to = submitted_to.filter(|_| has_no_cluster && !has_ray_address && resource.is_none());
    let address = args.live.address.clone().or(submitted_to);
    // What a command asks for is worth showing even where no cluster runs.
    let wants_local = args.files.is_empty() && (args.command.is_empty() || Address::resolve(None).is_ok());
    let is_live = address.is_some() || resource.is_some() || (has_no_cluster && (wants_local || has_ray_address));
    Ok(if is_live { offline.against(live::snapshot(&Live { address, ..args.live.clone() })?)? } else { offline })
}

/// Describes a command as it would run from this process, with its environment.
pub fn typed_command(words: &[String]) -> Script {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    Script::typed(words, variables)
}

fn objects() -> Result<Objects, Failure> {
    let json = limits::FILE.read(io::stdin()).map_err(|source| preflight::unreadable("-".as_ref(), source))?;
    config::read_objects(&json).map_err(|reason| Failure::Usage(format!("cannot read the objects: {reason}")))
}
