//! The providers: what makes and ends machines for an autoscaler.

mod authentication;
mod kuberay;
mod local;
mod node;

use std::collections::BTreeMap;

use rayfit_core::scale::{Fleet, Order};

pub use kuberay::KubeRay;
pub use local::{Local, Ports};

use crate::Error;
use crate::kube::Head;

/// Where a provider's head is.
pub enum Whereabouts {
    /// The GCS answers at this `HOST:PORT`.
    Address(String),
    Pod(Box<Head>),
}

/// Makes and ends the machines of one cluster.
#[allow(async_fn_in_trait, reason = "the runtime has one thread")]
pub trait Provider {
    /// Reads the node types and the machines that exist.
    async fn fleet(&mut self) -> Result<Fleet, Error>;

    /// Carries out orders that were decided on the last `fleet`, or none if that has changed.
    async fn apply(&mut self, orders: &BTreeMap<String, Order>) -> Result<(), Error>;

    /// Returns where its head is, once there is one.
    fn head(&self) -> Option<Whereabouts>;

    /// Returns the text of its own price list, if it keeps one.
    fn prices(&self) -> Option<&str> {
        None
    }
}
