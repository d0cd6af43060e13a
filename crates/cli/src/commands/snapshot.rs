use std::process::ExitCode;

use rayfit_cluster::Depth;
use rayfit_cluster::atomic_file;
use rayfit_formats::{entrypoint, snapshot_file};
use rayfit_report::json;

use super::{Outcome, live};
use crate::failure::Failure;
use crate::{args, terminal};

pub fn run(args: &args::Snapshot) -> Outcome {
    let mut snapshot = live::read(&args.live, Depth::AllJobs)?;
    // Snapshots get shared, and no mask recognises every secret.
    if !args.with_arguments {
        for job in &mut snapshot.jobs {
            job.entrypoint = entrypoint::without_arguments(&job.entrypoint);
        }
        snapshot.error_messages().for_each(|message| *message = None);
    }
    let target = args.output.to_string_lossy();
    let unwritten = |source| Failure::Output { target: target.to_string(), source };
    let mut json = Vec::new();
    snapshot_file::write(&snapshot, &mut json).map_err(unwritten)?;
    if target == "-" {
        terminal::print(&json::escaped(String::from_utf8_lossy(&json).trim_end()))?;
    } else {
        atomic_file::replace(&args.output, &json).map_err(unwritten)?;
        let arguments = match args.with_arguments {
            true => "It has the jobs' arguments, so look for secrets before you share it.",
            false => "The jobs' arguments are left out; --with-arguments keeps them.",
        };
        terminal::inform(&format!("Saved {target}. Read it with `rayfit why`. {arguments}"));
    }
    Ok(ExitCode::SUCCESS)
}
