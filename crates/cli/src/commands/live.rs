//! Reaching the live cluster from a command.

use std::time::Duration;

use rayfit_cluster::{Address, Cluster, Deadlines};
use rayfit_core::model::Snapshot;

use crate::args::Live;
use crate::failure::Failure;

pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::Runtime)?;
    let outcome = runtime.block_on(work);
    // A name look-up that outlived its deadline must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

pub async fn connect(live: &Live) -> Result<Cluster, Failure> {
    let given = live.address.clone().or_else(|| std::env::var("RAY_ADDRESS").ok());
    let deadlines = Deadlines {
        greeting: live.timeout.unwrap_or(Duration::from_secs(5)),
        call: live.timeout.unwrap_or(Duration::from_secs(30)),
    };
    Ok(Cluster::connect(&Address::resolve(given.as_deref())?, deadlines).await?)
}

pub fn snapshot(live: &Live) -> Result<Snapshot, Failure> {
    block_on(async { Ok(connect(live).await?.snapshot().await?) })
}
