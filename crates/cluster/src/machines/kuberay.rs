//! KubeRay's operator makes the pods; this only sets `replicas` and `workersToDelete`.

use std::collections::BTreeMap;
use std::time::Duration;

use rayfit_core::scale::{Fleet, Order};
use rayfit_formats::kube::{self as objects, Owner};
use tokio::time::Instant;

use super::{Provider, Whereabouts};
use crate::Error;
use crate::kube::{Head, RayCluster};

const SERVICE_READ_EVERY: Duration = Duration::from_secs(10);
/// KubeRay's own Role does not allow that read, and each refusal lands in the audit log.
const SERVICE_RETRY_AFTER: Duration = Duration::from_secs(600);

/// The provider for a RayCluster.
pub struct KubeRay {
    api: RayCluster,
    last: Option<(objects::RayCluster, Fleet, Option<Head>)>,
    /// The cluster's RayService. The operator does not pass an edit of its prices on to a cluster that exists.
    service: Option<Owner>,
    next_service_read: Instant,
}

impl KubeRay {
    /// Makes a provider that has read nothing yet.
    pub fn new(api: RayCluster) -> Self {
        Self { api, last: None, service: None, next_service_read: Instant::now() }
    }

    /// Returns the name of the cluster's RayService if that may not be read, so that edits of its prices go unseen.
    pub fn unread_service(&self) -> Option<&str> {
        let (cluster, ..) = self.last.as_ref()?;
        cluster.service().filter(|_| self.service.is_none() && cluster.prices().is_some())
    }

    async fn read_service(&mut self, cluster: &objects::RayCluster) {
        let pause = match self.api.service_of(cluster).await {
            Ok(service) => {
                self.service = service;
                SERVICE_READ_EVERY
            }
            Err(Error::Rejected { .. }) => {
                self.service = None;
                SERVICE_RETRY_AFTER
            }
            Err(_) => SERVICE_READ_EVERY,
        };
        self.next_service_read = Instant::now() + pause;
    }
}

impl Provider for KubeRay {
    async fn fleet(&mut self) -> Result<Fleet, Error> {
        self.last = None;
        // The resource comes first: a patch holds only if it has not changed since, and so not while pods were listed.
        let cluster = self.api.get().await?;
        let pods = self.api.pods(&cluster).await?;
        if Instant::now() >= self.next_service_read {
            self.read_service(&cluster).await;
        }
        let (fleet, head) = (cluster.fleet(&pods), self.api.head_among(&cluster, &pods).ok());
        Ok(self.last.insert((cluster, fleet, head)).1.clone())
    }

    async fn apply(&mut self, orders: &BTreeMap<String, Order>) -> Result<(), Error> {
        let (cluster, fleet, _) = self.last.as_ref().ok_or(Error::Conflict)?;
        match cluster.patch(fleet, orders) {
            Some(steps) => self.api.patch(cluster, &steps).await,
            None => Ok(()),
        }
    }

    fn head(&self) -> Option<Whereabouts> {
        self.last.as_ref()?.2.clone().map(Box::new).map(Whereabouts::Pod)
    }

    fn prices(&self) -> Option<&str> {
        self.service.as_ref().and_then(Owner::prices).or_else(|| self.last.as_ref()?.0.prices())
    }
}
