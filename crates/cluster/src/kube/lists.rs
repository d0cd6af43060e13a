//! Lists of objects, in one namespace or in all.

use kube::api::ListParams;
use kube::core::Request;
use rayfit_core::model::ResourceKind;
use rayfit_formats::kube::{List, Pod, Workload};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Kubernetes;
use crate::Error;

pub(super) const CORE: &str = "/api/v1";
pub(super) const RAY: &str = "/apis/ray.io/v1";
const PAGE: u32 = 500;

/// Where objects are listed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Namespace,
    AllNamespaces,
}

/// Returns the name of a kind in the API's paths.
pub(super) fn plural(kind: ResourceKind) -> String {
    format!("{}s", kind.name().to_lowercase())
}

impl Kubernetes {
    /// Lists the pods that match a label selector.
    pub(super) async fn pods(&self, scope: Scope, selector: &str) -> Result<Vec<Pod>, Error> {
        self.list(scope, (CORE, "pods", "Pod"), ListParams::default().labels(selector), |_| true).await
    }

    /// Lists one kind of KubeRay's resources.
    pub(super) async fn resources(&self, scope: Scope, kind: ResourceKind) -> Result<Vec<Value>, Error> {
        let mut objects: Vec<Value> =
            self.list(scope, (RAY, &plural(kind), kind.name()), ListParams::default(), Value::is_object).await?;
        // The items of a list need not repeat their kind.
        objects.iter_mut().for_each(|object| object["kind"] = kind.name().into());
        Ok(objects)
    }

    /// Lists Kueue's Workloads. Releases before 0.15 serve only the older version.
    pub(super) async fn workloads(
        &self,
        scope: Scope,
        is_kept: impl Fn(&Workload) -> bool,
    ) -> Result<Vec<Workload>, Error> {
        let list = |root| self.list(scope, (root, "workloads", "Workload"), ListParams::default(), &is_kept);
        match list("/apis/kueue.x-k8s.io/v1beta2").await {
            Err(Error::NoResource { .. }) => list("/apis/kueue.x-k8s.io/v1beta1").await,
            listed => listed,
        }
    }

    /// Lists objects page by page, so that memory follows what is kept. All pages show one moment, and never a cache's.
    pub(super) async fn list<Item: DeserializeOwned>(
        &self,
        scope: Scope,
        (root, plural, kind): (&str, &str, &'static str),
        params: ListParams,
        is_kept: impl Fn(&Item) -> bool,
    ) -> Result<Vec<Item>, Error> {
        let url = Request::new(match scope {
            Scope::Namespace => format!("{root}/namespaces/{}/{plural}", self.namespace),
            Scope::AllNamespaces => format!("{root}/{plural}"),
        });
        let pages = async {
            let (mut params, mut items) = (params.limit(PAGE), Vec::new());
            loop {
                let request = url.list(&params).map_err(kube::Error::BuildRequest)?;
                match self.client.request::<List<Item>>(request).await {
                    // The moment that the earlier pages showed is no longer stored.
                    Err(kube::Error::Api(status)) if status.code == 410 && params.continue_token.is_some() => {
                        (params.continue_token, items) = (None, Vec::new());
                    }
                    page => {
                        let page = page?;
                        params.continue_token = page.next();
                        items.extend(page.items.into_iter().filter(&is_kept));
                        if params.continue_token.is_none() {
                            return Ok(items);
                        }
                    }
                }
            }
        };
        self.call(&format!("listing {plural}"), (kind, "*"), pages).await
    }
}
