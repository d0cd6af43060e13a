//! KubeRay's resources, through the Kubernetes API server.

mod cluster;
mod evidence;
mod head;
mod lists;
mod login;
mod service;
mod survey;
mod tunnel;

use std::time::Duration;

use kube::Client;
use kube::core::Status;
use rayfit_formats::redact::quote;

pub use cluster::RayCluster;
pub use head::Head;
pub use lists::Scope;
pub use login::Login;
pub use service::{RayService, Stored};
pub use survey::Survey;
pub use tunnel::{Forwarder, KEY_HEADER, Tunnel};

use crate::{Error, tls};

/// One namespace of one API server.
#[derive(Clone)]
pub struct Kubernetes {
    client: Client,
    namespace: String,
    server: String,
    deadline: Duration,
    /// The login is that of the pod in which this runs, so other pods' addresses can be reached.
    is_in_pod: bool,
}

impl Kubernetes {
    /// Logs in by the kubeconfig, or else with the pod's own account.
    pub async fn connect(login: &Login, deadline: Duration) -> Result<Self, Error> {
        tls::install_provider();
        let (config, is_in_pod) = login::config(login).await.map_err(Error::Kubeconfig)?;
        let namespace = login.namespace.clone().unwrap_or(config.default_namespace.clone());
        let server = config.cluster_url.to_string();
        let client = login::client(config, deadline).await.map_err(Error::Kubeconfig)?;
        Ok(Self { client, namespace, server, deadline, is_in_pod })
    }

    /// Returns the namespace that calls go to.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// Makes a call under the deadline. `missing` is the kind and name of what a 404 means.
    async fn call<T>(
        &self,
        what: &str,
        missing: (&'static str, &str),
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Error> {
        let address = self.server.clone();
        let Ok(reply) = tokio::time::timeout(self.deadline, call).await else {
            return Err(Error::Silent { address, deadline: self.deadline });
        };
        reply.map_err(|error| match error {
            kube::Error::Api(status) => self.refusal(what, missing, &status),
            other => Error::Unreachable { address, reason: login::cause(&other) },
        })
    }

    fn refusal(&self, what: &str, (kind, name): (&'static str, &str), status: &Status) -> Error {
        // A proxy in between answers with a whole page.
        let (address, what, reason) = (self.server.clone(), what.to_owned(), quote(&status.message));
        let names_an_object = status.details.as_ref().is_some_and(|details| !details.name.is_empty());
        match status.code {
            401 => Error::Unreachable { address, reason: "it refused the credentials".to_owned() },
            404 if kind.starts_with("Ray") && !names_an_object => Error::Kubeconfig(format!(
                "{address} serves no {kind} of ray.io/v1; check the context, and that KubeRay 1.0 or later is installed"
            )),
            404 => Error::NoResource { kind, name: format!("{}/{name}", self.namespace) },
            409 => Error::Conflict,
            429 | 500.. => Error::Failed { address, call: what, reason: format!("status {}: {reason}", status.code) },
            _ => Error::Rejected { what, reason },
        }
    }
}
