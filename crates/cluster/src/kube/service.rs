//! One RayService in Kubernetes, and the Secret that holds its applications' history.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams};
use rayfit_core::model::ResourceKind;
use rayfit_formats::app::Service;
use serde_json::json;

use super::{Kubernetes, RayCluster};
use crate::Error;

const HISTORY_KEY: &str = "history.json";

/// A client for one RayService and its saved history.
pub struct RayService {
    api: Kubernetes,
    name: String,
    services: Api<DynamicObject>,
    secrets: Api<Secret>,
}

/// The history as it was read, to guard its next write.
pub struct Stored(Option<Secret>);

impl Stored {
    /// Returns the history, which is empty if none is saved.
    pub fn bytes(&self) -> &[u8] {
        self.0.as_ref().and_then(|secret| secret.data.as_ref()?.get(HISTORY_KEY)).map_or(&[], |data| &data.0)
    }
}

impl RayService {
    /// Names a RayService in the API's namespace.
    pub fn new(api: Kubernetes, name: &str) -> Self {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("ray.io", "v1", "RayService"));
        let services = Api::namespaced_with(api.client.clone(), &api.namespace, &kind);
        Self { name: name.to_owned(), services, secrets: Api::namespaced(api.client.clone(), &api.namespace), api }
    }

    async fn call<T>(&self, what: &str, call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        self.api.call(what, ("RayService", &self.name), call).await
    }

    /// Returns a client for a RayCluster in the same namespace.
    pub fn cluster_named(&self, name: &str) -> RayCluster {
        RayCluster::new(self.api.clone(), ResourceKind::RayCluster, name)
    }

    /// Reads the resource.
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

    /// Reads the saved history.
    pub async fn history(&self) -> Result<Stored, Error> {
        self.call("reading the history", self.secrets.get_opt(&self.secret_name())).await.map(Stored)
    }

    /// Saves the history in a Secret, since configs hold environment values. It is deleted with the RayService.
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
