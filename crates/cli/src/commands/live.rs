//! What the commands that reach a live cluster share.

use std::path::Path;

use rayfit_cluster::Depth;
use rayfit_core::model::Snapshot;
use rayfit_engine::connection::Endpoint;
use rayfit_engine::observer::{Contents, Feed, Monitor, Observation};
use rayfit_engine::{runtime, stop};
use rayfit_report::health;
use tokio_util::sync::CancellationToken;

use super::files;
use crate::args::Live;
use crate::failure::Failure;
use crate::terminal;

/// Runs a command's future to its end.
pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    runtime::block_on(work).map_err(Failure::Runtime)?
}

/// Returns a token that Ctrl-C and the other signals to end cancel.
pub fn stop_on_signals() -> Result<CancellationToken, Failure> {
    stop::on_signals(false).map_err(Failure::Runtime)
}

/// Reads the cluster once, with all that explains why work waits.
pub fn snapshot(live: &Live) -> Result<Snapshot, Failure> {
    read(live, Depth::Placement)
}

/// Reads the cluster once, to this depth. It fails if only Kubernetes answers.
pub fn read(live: &Live, depth: Depth) -> Result<Snapshot, Failure> {
    Ok(observe(None, live.endpoint()?, Contents { depth, needs_ray: true, ..Contents::CAUSES })?.snapshot)
}

/// Reads a saved snapshot if a file is given, and otherwise the cluster.
pub fn observe(file: Option<&Path>, endpoint: Endpoint, contents: Contents) -> Result<Observation, Failure> {
    match file {
        Some(file) => Ok(Observation::of_saved(files::read(&[file])?.into_snapshot()?)),
        None => block_on(async { Ok(Feed::read_once(endpoint, contents).await?) }),
    }
}

/// Makes a monitor that reports outages on standard error, with what they mean for the command.
pub fn monitor(consequence: &'static str) -> Monitor {
    Monitor::new(move |health| terminal::inform(&health::change(health, consequence)))
}
