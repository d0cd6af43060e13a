//! Keeps a tunnel to a cluster's Jobs API open for a command.

use std::sync::mpsc;
use std::{io, thread};

use rayfit_cluster::Error;

use crate::connection::{Connection, Endpoint};
use crate::runtime;

/// Starts the thread that serves the tunnel until the process ends. Returns the variables that `ray job` needs.
pub fn keep_jobs_api(endpoint: Endpoint) -> io::Result<Result<[(&'static str, String); 3], Error>> {
    let (sender, opened) = mpsc::channel();
    let serve = async move || {
        let api = async { Connection::open(&endpoint).await?.cluster.jobs_api().await }.await;
        if sender.send(api.as_ref().map(|api| api.variables()).map_err(Error::clone)).is_ok() && api.is_ok() {
            std::future::pending::<()>().await;
        }
    };
    thread::Builder::new().spawn(move || runtime::block_on(serve()))?;
    opened.recv().map_err(io::Error::other)
}
