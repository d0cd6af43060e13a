//! KubeRay's resources, through the Kubernetes API server.

mod cluster;
mod service;

use std::time::Duration;

use kube::config::KubeConfigOptions;
use kube::{Client, Config};

pub use cluster::RayCluster;
pub use service::{RayService, Stored};

use crate::error::root_cause;
use crate::{Error, tls};

/// One namespace of one API server.
#[derive(Clone)]
pub struct Kubernetes {
    client: Client,
    namespace: String,
    server: String,
    deadline: Duration,
}

impl Kubernetes {
    /// From the kubeconfig, or else the pod's own account.
    pub async fn connect(namespace: Option<&str>, context: Option<&str>, deadline: Duration) -> Result<Self, Error> {
        tls::install_provider();
        let config = match context {
            Some(context) => {
                let options = KubeConfigOptions { context: Some(context.to_owned()), ..KubeConfigOptions::default() };
                Config::from_kubeconfig(&options).await.map_err(|error| root_cause(&error))
            }
            None => {
                Config::infer().await.map_err(|_| "there is no usable kubeconfig, and this is not a pod".to_owned())
            }
        };
        let config = config.map_err(Error::Kubeconfig)?;
        let (server, namespace) =
            (config.cluster_url.to_string(), namespace.map_or(config.default_namespace.clone(), str::to_owned));
        let client = Client::try_from(config).map_err(|error| Error::Kubeconfig(root_cause(&error)))?;
        Ok(Self { client, namespace, server, deadline })
    }

    /// `missing` is the kind and name of what a 404 means.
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
            kube::Error::Api(status) if status.code == 409 => Error::Conflict,
            kube::Error::Api(status) if status.code == 404 => {
                Error::NoResource { kind: missing.0, name: format!("{}/{}", self.namespace, missing.1) }
            }
            kube::Error::Api(status) if status.code == 401 => {
                Error::Unreachable { address, reason: "it refused the credentials".to_owned() }
            }
            kube::Error::Api(status) => Error::Rejected { what: what.to_owned(), reason: status.message },
            other => Error::Unreachable { address, reason: root_cause(&other) },
        })
    }
}
