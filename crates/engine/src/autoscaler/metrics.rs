//! Publishes the counts behind the metrics that Ray's own autoscaler exports.

use std::net::{IpAddr, SocketAddr};

use rayfit_cluster::{Error, Gcs};
use rayfit_core::scale::Census;
use tokio::sync::watch;
use tokio::time::Instant;

use super::Round;

/// The counts of the last round that acted.
#[derive(Clone)]
pub struct Metrics {
    pub session_name: String,
    pub census: Census,
    pub taken_at: Instant,
}

/// Hands each round's counts to whatever serves them.
pub struct Exporter {
    /// The port of the head pod on which they are served.
    pub port: u16,
    pub sender: watch::Sender<Option<Metrics>>,
}

impl Exporter {
    /// `session_name` is kept by the caller for as long as its connection, so that Ray is told of the port once.
    pub(super) async fn publish(
        &self,
        round: Round<'_>,
        gcs: &Gcs,
        session_name: &mut Option<String>,
    ) -> Result<(), Error> {
        let host = round.fleet.head.as_ref().and_then(|head| head.address.as_ref()?.parse::<IpAddr>().ok());
        if let (None, Some(host)) = (&session_name, host) {
            *session_name = Some(gcs.announce_metrics(&SocketAddr::new(host, self.port).to_string()).await?);
        }
        let census = Census::new(round.snapshot, round.decision);
        let session_name = session_name.clone().unwrap_or_default();
        self.sender.send_replace(Some(Metrics { session_name, census, taken_at: Instant::now() }));
        Ok(())
    }
}
