//! One RayService in Kubernetes, and the Secret that holds its applications' history.

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams};
use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use rayfit_formats::app::Service;
use serde_json::json;

use crate::error::root_cause;
use crate::{Error, tls};

const HISTORY_KEY: &str = "history.json";

pub struct RayService {
    /// `NAMESPACE/NAME`
    title: String,
    name: String,
    server: String,
    deadline: Duration,
    services: Api<DynamicObject>,
    secrets: Api<Secret>,
}

/// The history as it was read, to guard its next write.
pub struct Stored(Option<Secret>);

impl Stored {
    pub fn bytes(&self) -> &[u8] {
        self.0.as_ref().and_then(|secret| secret.data.as_ref()?.get(HISTORY_KEY)).map_or(&[], |data| &data.0)
    }
}

impl RayService {
    /// From the kubeconfig, or else the pod's own account.
    pub async fn connect(
        name: &str,
        namespace: Option<&str>,
        context: Option<&str>,
        deadline: Duration,
    ) -> Result<Self, Error> {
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
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("ray.io", "v1", "RayService"));
        let (services, secrets) =
            (Api::namespaced_with(client.clone(), &namespace, &kind), Api::namespaced(client, &namespace));
        Ok(Self { title: format!("{namespace}/{name}"), name: name.to_owned(), server, deadline, services, secrets })
    }

    async fn call<T>(&self, what: &str, call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        let address = self.server.clone();
        let Ok(reply) = tokio::time::timeout(self.deadline, call).await else {
            return Err(Error::Silent { address, deadline: self.deadline });
        };
        reply.map_err(|error| match error {
            kube::Error::Api(status) if status.code == 409 => Error::Conflict,
            kube::Error::Api(status) if status.code == 404 => Error::NoService(self.title.clone()),
            kube::Error::Api(status) if status.code == 401 => {
                Error::Unreachable { address, reason: "it refused the credentials".to_owned() }
            }
            kube::Error::Api(status) => Error::Rejected { what: what.to_owned(), reason: status.message },
            other => Error::Unreachable { address, reason: root_cause(&other) },
        })
    }

    pub async fn get(&self) -> Result<Service, Error> {
        Ok(Service(json!(self.call("reading the RayService", self.services.get(&self.name)).await?)))
    }

    /// Writes its `serveConfigV2`, unless the resource has changed since it was read.
    pub async fn put(&self, service: &Service) -> Result<(), Error> {
        let patch = json!({"metadata": {"resourceVersion": service.0["metadata"]["resourceVersion"]}, "spec": {"serveConfigV2": service.text()}});
        let params = PatchParams { field_manager: Some("rayfit".to_owned()), ..PatchParams::default() };
        self.call("the change to the RayService", self.services.patch(&self.name, &params, &Patch::Merge(patch)))
            .await
            .map(drop)
    }

    fn secret_name(&self) -> String {
        format!("{}-rayfit-history", self.name)
    }

    pub async fn history(&self) -> Result<Stored, Error> {
        self.call("reading the history", self.secrets.get_opt(&self.secret_name())).await.map(Stored)
    }

    /// A Secret, since configs hold environment values. It is deleted with the RayService.
    pub async fn save(&self, stored: Stored, service: &Service, history: Vec<u8>) -> Result<(), Error> {
        let (name, is_new, params) = (self.secret_name(), stored.0.is_none(), PostParams::default());
        let mut secret = stored.0.unwrap_or_default();
        let uid = service.0["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
        let owner = OwnerReference {
            api_version: "ray.io/v1".to_owned(),
            kind: "RayService".to_owned(),
            name: self.name.clone(),
            uid,
            ..Default::default()
        };
        (secret.metadata.name, secret.metadata.owner_references) = (Some(name.clone()), Some(vec![owner]));
        secret.data.get_or_insert_default().insert(HISTORY_KEY.to_owned(), ByteString(history));
        let write = async {
            if is_new {
                self.secrets.create(&params, &secret).await
            } else {
                self.secrets.replace(&name, &params, &secret).await
            }
        };
        self.call("saving the history", write).await.map(drop)
    }
}
