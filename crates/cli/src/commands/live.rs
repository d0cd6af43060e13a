//! Reaching the live cluster from a command.

use std::fmt::Display;
use std::time::Duration;

use rayfit_cluster::{Address, Cluster, Deadlines, Depth};
use rayfit_core::model::Snapshot;

use crate::args::Live;
use crate::failure::Failure;
use crate::terminal;

pub fn runtime() -> Result<tokio::runtime::Runtime, Failure> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::Runtime)
}

pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = runtime()?;
    let outcome = runtime.block_on(work);
    // A name look-up that outlived its deadline must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

pub async fn connect(live: &Live) -> Result<Cluster, Failure> {
    connect_within(live, Duration::from_secs(5)).await
}

pub async fn connect_within(live: &Live, greeting: Duration) -> Result<Cluster, Failure> {
    let given = live.address_or_variable();
    let deadlines =
        Deadlines { greeting: live.timeout.unwrap_or(greeting), call: live.timeout.unwrap_or(Duration::from_secs(30)) };
    Ok(Cluster::connect(&Address::resolve(given.as_deref())?, deadlines).await?)
}

pub fn snapshot(live: &Live) -> Result<Snapshot, Failure> {
    block_on(async { Ok(connect(live).await?.snapshot(Depth::Causes).await?) })
}

/// Says so when `look` takes long, since an old view is on show meanwhile, and goes on waiting.
pub async fn or_overdue<T>(look: impl Future<Output = T>, say: impl FnOnce(String)) -> T {
    const OVERDUE: Duration = Duration::from_secs(5);
    let mut look = std::pin::pin!(look);
    if let Ok(seen) = tokio::time::timeout(OVERDUE, &mut look).await {
        return seen;
    }
    say("the cluster is slow to answer".to_owned());
    look.await
}

/// Reports a failure once, however many rounds of a loop it lasts.
#[derive(Default)]
pub struct Outage(Option<String>);

impl Outage {
    pub fn report(&mut self, failure: &impl Display, consequence: &str) {
        let message = format!("{failure}. {consequence}");
        if self.0.as_ref() != Some(&message) {
            terminal::inform(self.0.insert(message));
        }
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn end(&mut self) {
        if self.0.take().is_some() {
            terminal::inform("The cluster answers again.");
        }
    }
}
