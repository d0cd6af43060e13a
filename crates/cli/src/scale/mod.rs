//! The loop of `autoscale` and `up`.

mod causes;
mod log;
mod rivals;
mod round;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use rayfit_cluster::Error;
use rayfit_cluster::machines::Provider;
use rayfit_core::scale::Timeouts;

pub use log::Log;

use crate::args::Live;
use crate::commands::live::Outage;
use crate::commands::{Outcome, stop::Stop};
use crate::failure::Failure;
use rivals::Rivals;
use round::Session;

const POLL: Duration = Duration::from_millis(100);
/// Timeouts run out, and the provider moves, with no sign in the GCS.
const ROUND: Duration = Duration::from_secs(1);
/// Between rounds that a cluster in constant change sets off.
const BUSY_GAP: Duration = Duration::from_millis(400);
const LONGEST_REST: Duration = Duration::from_secs(3);

pub struct Settings {
    pub prices: BTreeMap<String, f64>,
    pub timeouts: Timeouts,
    /// With no address, the provider's head.
    pub live: Live,
    pub is_dry: bool,
    /// Said once the cluster is being scaled.
    pub greeting: String,
    /// It started the head itself, so silence at first is no news.
    pub is_booting: bool,
}

pub struct Scaler<P> {
    provider: P,
    settings: Settings,
    log: Log,
    rivals: Rivals,
    session: Option<Session>,
    has_begun: bool,
}

impl<P: Provider> Scaler<P> {
    pub fn new(provider: P, settings: Settings, log: Log) -> Self {
        Self { provider, settings, log, rivals: Rivals::new(), session: None, has_begun: false }
    }

    /// A round may be cut off at any point, since the next start finds all that it needs in the GCS and the provider.
    pub async fn run(mut self, stop: &Stop) -> Outcome {
        let failure = tokio::select! {
            failure = self.scale() => Some(failure),
            _ = stop.within(Duration::MAX) => None,
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), self.resign()).await;
        failure.map_or(Ok(ExitCode::SUCCESS), Err)
    }

    async fn scale(&mut self) -> Failure {
        let (mut outage, mut was_prompted) = (Outage::default(), false);
        loop {
            let started = Instant::now();
            match self.round().await {
                Ok(()) => outage.end(),
                Err(Failure::Cluster(Error::Conflict)) => {
                    self.log.conflict();
                    tokio::time::sleep(POLL).await;
                    continue;
                }
                Err(failure) if self.is_fatal(&failure) => return failure,
                Err(failure) => {
                    self.session = None;
                    if self.has_begun || !self.settings.is_booting {
                        outage.report(&failure, "Nothing is scaled meanwhile; trying again.");
                    }
                }
            }
            let rest = (started.elapsed() * 4).min(LONGEST_REST).max(if was_prompted { BUSY_GAP } else { POLL });
            tokio::time::sleep(rest).await;
            was_prompted = self.has_moved_within(ROUND.saturating_sub(rest)).await;
        }
    }

    /// Once it has begun, it outlives everything but its own head.
    fn is_fatal(&self, failure: &Failure) -> bool {
        match failure {
            Failure::Cluster(Error::HeadEnded(_)) => true,
            Failure::Cluster(Error::Unreachable { .. } | Error::Silent { .. } | Error::Failed { .. }) => false,
            Failure::Cluster(Error::NotRay { .. }) if self.settings.live.address.is_none() => false,
            _ => !self.has_begun,
        }
    }

    async fn has_moved_within(&self, time: Duration) -> bool {
        let started = Instant::now();
        while started.elapsed() < time {
            if let Some(session) = &self.session
                && session.has_moved().await
            {
                return true;
            }
            tokio::time::sleep(POLL).await;
        }
        false
    }
}
