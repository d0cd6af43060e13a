//! Reads through a connection that is replaced after each failure.

use std::time::Duration;

use rayfit_cluster::Error;
use rayfit_cluster::kube::Head;
use rayfit_core::model::ResourceKind;
use tokio::time::{Instant, timeout};

use super::monitor::Monitor;
use crate::connection::{Connection, Endpoint};
use crate::kubernetes::Inspector;

/// A RayService's old cluster still answers for a minute after an upgrade, so only Kubernetes shows the switch.
const SERVICE_CHECK_EVERY: Duration = Duration::from_secs(2);
/// An API server that stalls must not hold up a loop that has its cluster.
const SERVICE_CHECK_TIMEOUT: Duration = Duration::from_secs(1);

/// Keeps a connection to a cluster, and opens a new one after each failure.
pub struct Observer {
    /// Each round ends with [`Monitor::end_round`].
    pub monitor: Monitor,
    target: Target,
    connection: Option<Connection>,
}

/// Where an observer connects.
struct Target {
    endpoint: Endpoint,
    /// It finds the head pod, unless the observer's owner does.
    inspector: Option<Inspector>,
    head: Option<Head>,
    checked_at: Instant,
}

impl Target {
    async fn open(&mut self) -> Result<Connection, Error> {
        if self.inspector.is_some() {
            self.head = self.endpoint.head(self.inspector.as_mut()).await?;
            self.checked_at = Instant::now();
        }
        Connection::open_at(&self.endpoint, self.head.as_ref(), self.inspector.as_mut()).await
    }

    /// Fails if the RayService has moved on to another cluster.
    async fn check_service(&mut self) -> Result<(), Error> {
        let is_due = self.endpoint.address.is_none() && self.checked_at.elapsed() >= SERVICE_CHECK_EVERY;
        let service = self.inspector.as_mut().filter(|it| is_due && it.resource.kind == ResourceKind::RayService);
        let (Some(inspector), Some(connected)) = (service, &self.head) else { return Ok(()) };
        let current = timeout(SERVICE_CHECK_TIMEOUT, inspector.head()).await;
        self.checked_at = Instant::now();
        match current {
            Ok(Ok(head)) if head.cluster() != connected.cluster() => Err(Error::Replaced),
            _ => Ok(()),
        }
    }
}

impl Observer {
    /// Makes an observer that connects at its first read.
    pub fn new(endpoint: Endpoint, monitor: Monitor) -> Self {
        let target = Target { inspector: endpoint.inspector(), endpoint, head: None, checked_at: Instant::now() };
        Self { monitor, target, connection: None }
    }

    /// Connects now, for a loop that should not start without its cluster.
    pub async fn connect(&mut self) -> Result<&mut Connection, Error> {
        Ok(self.connection.insert(self.target.open().await?))
    }

    /// Runs a read on the connection, which is opened if need be, and reports it if it stalls.
    ///
    /// A read that fails or is cut off drops the connection, and with it all that was learnt through it.
    pub async fn read<T>(&mut self, read: impl AsyncFnOnce(&mut Connection) -> Result<T, Error>) -> Result<T, Error> {
        let connect_and_read = async {
            let mut connection = match self.connection.take() {
                Some(connection) => self.target.check_service().await.map(|()| connection)?,
                None => self.target.open().await?,
            };
            let value = read(&mut connection).await?;
            self.connection = Some(connection);
            Ok(value)
        };
        self.monitor.time(connect_and_read).await
    }

    /// Returns the connection on which the last read succeeded. Act on that read through this one only.
    pub fn connection(&mut self) -> Option<&mut Connection> {
        self.connection.as_mut()
    }

    /// Drops the connection, as after a write that failed.
    pub fn disconnect(&mut self) {
        self.connection = None;
    }

    /// Says where the observer connects.
    pub fn endpoint(&self) -> &Endpoint {
        &self.target.endpoint
    }

    /// Follows a head to its address. The connection is kept unless that has changed.
    pub fn move_to(&mut self, address: String) {
        if self.target.endpoint.address.as_ref() != Some(&address) {
            self.target.endpoint.address = Some(address);
            self.disconnect();
        }
    }

    /// Follows a head pod that the caller has found. The connection is kept unless it led to another.
    pub fn move_to_pod(&mut self, head: Head) {
        if self.target.endpoint.address.is_none() && self.target.head.as_ref() != Some(&head) {
            self.disconnect();
        }
        self.target.head = Some(head);
    }
}
