//! Takes snapshots of a live Ray cluster. It reads, and decides nothing.

mod address;
mod dashboard;
mod error;
mod gcs;
mod local;
mod sightings;
mod tls;
mod token;

use std::time::{Duration, SystemTime};

use rayfit_core::model::Snapshot;
use rayfit_formats::state::{self, tables};

pub use address::Address;
use dashboard::Dashboard;
pub use error::Error;
use gcs::Gcs;
use sightings::Sightings;

#[derive(Clone, Copy)]
pub struct Deadlines {
    /// For first contact, which is tiny, so that a wrong address fails fast.
    pub greeting: Duration,
    pub call: Duration,
}

pub struct Cluster {
    route: Route,
    /// `None` before the first snapshot.
    sightings: Option<Sightings>,
}

enum Route {
    Gcs(Gcs),
    Dashboard(Dashboard),
}

impl Cluster {
    pub async fn connect(address: &Address, deadlines: Deadlines) -> Result<Self, Error> {
        let route = match address {
            Address::Dashboard(url) => Route::Dashboard(Dashboard::connect(url, deadlines).await?),
            Address::Gcs(host_port) => match Gcs::connect(host_port, deadlines).await {
                // People leave the scheme off a dashboard's address.
                Err(error @ Error::NotRay { .. }) => {
                    match Dashboard::connect(&address::plain_url(host_port)?, deadlines).await {
                        Err(Error::NotRay { .. } | Error::Unreachable { .. } | Error::Silent { .. }) => {
                            return Err(error);
                        }
                        dashboard => Route::Dashboard(dashboard?),
                    }
                }
                gcs => Route::Gcs(gcs?),
            },
        };
        Ok(Self { route, sightings: None })
    }

    /// The first one takes two seconds longer if it meets work of unknown age, to see whether that is new.
    pub async fn snapshot(&mut self) -> Result<Snapshot, Error> {
        let is_first = self.sightings.is_none();
        let sightings = self.sightings.get_or_insert_default();
        let mut tables = self.route.tables().await?;
        if sightings.date(&mut tables) && is_first {
            tokio::time::sleep(Duration::from_millis(sightings::ROW_LAG)).await;
            tables = self.route.tables().await?;
            sightings.date(&mut tables);
        }
        Ok(state::snapshot(tables))
    }

    /// A cheap digest of free amounts and demands, so that a loop can skip a snapshot when nothing has moved.
    /// `None` where there is no cheap way to tell.
    pub async fn pulse(&self) -> Result<Option<u64>, Error> {
        match &self.route {
            Route::Gcs(gcs) => gcs.pulse().await.map(Some),
            Route::Dashboard(_) => Ok(None),
        }
    }
}

impl Route {
    async fn tables(&self) -> Result<tables::Tables, Error> {
        match self {
            Self::Gcs(gcs) => gcs.tables().await,
            Self::Dashboard(dashboard) => dashboard.tables().await,
        }
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
