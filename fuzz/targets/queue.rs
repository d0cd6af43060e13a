//! What the queue reads: the file of teams, a package, and a submission up to its admission.
#![no_main]

use rayfit_core::model::{Need, NeedSource, Part, Request, Snapshot};
use rayfit_core::queue::{self, Limits, Submission, Teams, Usage};
use rayfit_formats::queue::{Folder, JobRequest, Roster, Terms};
use rayfit_formats::snapshot_file;

thread_local! {
    static CLUSTER: Snapshot = snapshot_file::read(&include_bytes!("../../examples/story3.json")[..]).expect("a snapshot");
}

rayfit_fuzz::target!(run);

fn run(bytes: &[u8]) -> Option<()> {
    let _ = (Roster::read(&String::from_utf8_lossy(bytes)), Folder::of_package(bytes));
    let mut request = JobRequest::read(bytes).ok()?;
    let _ = (request.details(), request.packages(), request.masked(&request.entrypoint));
    request.cap_variable("KEY", 30);
    let terms = Terms::read(&request.metadata).ok()?;
    let own = Request::single(request.entrypoint_bundle().ok()?);
    let parts = [Part::new(&own, 1), Part::new(&terms.bundles?, 1)].into();
    let need = Need { source: NeedSource::Metadata, parts };
    let job = Submission { need, time_limit: terms.time_limit, priority: terms.priority, ..Submission::default() };
    let (teams, usage) = (Teams::default(), Usage::default());
    CLUSTER.with(|cluster| queue::decide(cluster, &[&job, &job], &teams, &usage, Limits::default(), 0));
    Some(())
}
