//! A RayCluster's head pod, as the way to its GCS, its dashboard and its token.

use std::env;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use rayfit_formats::kube::{Pod, RayCluster, SecretKey};

use super::{Kubernetes, Tunnel};
use crate::Error;
use crate::token::Token;

/// The head pod of one RayCluster.
#[derive(Clone)]
pub struct Head {
    api: Kubernetes,
    cluster: String,
    pod: String,
    /// The GCS at the pod's own IP address.
    address: String,
    port: u16,
    secret: Option<SecretKey>,
    /// The user has named this cluster. One from a list, or an agent's choice, is never sent this machine's token.
    pub(crate) is_named: bool,
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        (&self.pod, &self.address) == (&other.pod, &other.address)
    }
}

impl Head {
    /// Finds the head among a cluster's pods. It fails unless Ray's container runs there.
    pub fn new(api: &Kubernetes, cluster: &RayCluster, pods: &[Pod]) -> Result<Self, Error> {
        let pod = pods.iter().find(|pod| pod.is_head() && !pod.is_deleted() && pod.runs_ray());
        let (pod, host) = pod.and_then(|pod| Some((pod, pod.address()?))).ok_or(Error::NoHeadPod)?;
        Ok(Self {
            api: api.in_namespace(cluster.namespace().unwrap_or(&api.namespace)),
            cluster: cluster.name().to_owned(),
            pod: pod.metadata.name.clone(),
            address: cluster.gcs_at(host),
            port: cluster.gcs_port(),
            secret: pod.token_secret().cloned(),
            is_named: false,
        })
    }

    /// Returns the name of its RayCluster.
    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// Returns the GCS's address within Kubernetes.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Returns a tunnel to the pod and the GCS's port. In a pod of the same Kubernetes, none is needed.
    pub(crate) fn tunnel(&self) -> Option<(Tunnel, u16)> {
        (!self.api.is_in_pod).then(|| (Tunnel::new(self.api.clone(), &self.pod), self.port))
    }

    /// Reads the cluster's token from its Secret, or else takes this machine's.
    pub(crate) async fn token(&self, address: &str) -> Result<Token, Error> {
        // A container of the cluster itself has the token already, and no right to read Secrets.
        let is_own = self.api.is_in_pod
            && env::var("RAY_CLUSTER_NAME").is_ok_and(|name| name == self.cluster)
            && env::var("RAY_CLUSTER_NAMESPACE").map_or(self.is_named, |namespace| namespace == self.api.namespace);
        let reason = match &self.secret {
            _ if is_own => return Token::find(address),
            Some(secret) => match self.read(secret).await {
                Err(Error::Rejected { reason, .. }) => reason,
                Err(missing @ Error::NoResource { .. }) => missing.to_string(),
                token => return token,
            },
            None => "its head pod names no Secret in RAY_AUTH_TOKEN".to_owned(),
        };
        let unread = Error::TokenUnread { cluster: self.cluster.clone(), reason };
        match self.is_named.then(|| Token::find(address)) {
            None | Some(Err(Error::TokenMissing { .. })) => Err(unread),
            Some(local) => local,
        }
    }

    async fn read(&self, SecretKey { name, key }: &SecretKey) -> Result<Token, Error> {
        let secrets = Api::<Secret>::namespaced(self.api.client.clone(), &self.api.namespace);
        let secret = self.api.call("reading the token", ("Secret", name), secrets.get(name)).await?;
        let value = secret.data.unwrap_or_default().remove(key).unwrap_or_default();
        Token::new(&String::from_utf8_lossy(&value.0), format!("Secret {}/{name}", self.api.namespace))
    }
}
