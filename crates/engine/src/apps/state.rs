//! What is deployed and saved, as read at one time.

use std::collections::{BTreeMap, BTreeSet};

use rayfit_core::model::Snapshot;
use rayfit_formats::app::{Application, EnvValues, History, Instance, Service};
use rayfit_formats::config::{self, File, Files};
use rayfit_formats::kube::RayCluster;
use serde_json::{Map, Value};

use super::error::Error;

/// The applications of a cluster or a RayService, with all that a plan needs.
#[derive(Default)]
pub struct State {
    pub applications: BTreeMap<String, Application>,
    pub history: History,
    /// Where the history is, if it is not kept with the cluster.
    pub history_file: Option<String>,
    /// Why the history could not be read, for someone who may only view the RayService.
    pub history_refusal: Option<rayfit_cluster::Error>,
    pub snapshot: Option<Snapshot>,
    /// Why there is no snapshot, where only the RayService could be read.
    pub ray_failure: Option<rayfit_cluster::Error>,
    pub instance: Option<Instance>,
    /// The head's instance id, which on KubeRay is its pod's name. It is not read for a change to a RayService.
    pub head_pod: Option<String>,
    pub service: Option<Service>,
    /// The RayService's cluster if it has one, or why that could not be read.
    pub ray_cluster: Option<Result<RayCluster, String>>,
    pub env_values: EnvValues,
}

impl State {
    /// Returns Serve's own options, from the RayService if there is one.
    pub fn options(&self) -> Result<Map<String, Value>, Error> {
        match &self.service {
            Some(service) => Ok(service.options()?),
            None => Ok(self.instance.as_ref().map(Instance::options).unwrap_or_default()),
        }
    }

    /// Returns the RayService with its RayCluster's groups, where those could be read.
    pub fn service_as_it_runs(&self) -> Option<Service> {
        let service = self.service.as_ref()?;
        Some(match &self.ray_cluster {
            Some(Ok(cluster)) => service.on(cluster),
            _ => service.clone(),
        })
    }

    /// Returns the names of the applications that are deployed or saved.
    pub fn names(&self) -> BTreeSet<&String> {
        self.applications.keys().chain(self.history.applications.keys()).collect()
    }

    /// Returns the error for a name that is neither deployed nor saved.
    pub fn unknown(&self, name: &str) -> Error {
        Error::UnknownApplication { name: name.to_owned(), known: self.names().into_iter().cloned().collect() }
    }

    /// Returns the resources that a running node or one of the RayService's groups has.
    pub(super) fn resource_names(&self) -> BTreeSet<String> {
        let running = self.snapshot.iter().flat_map(Snapshot::resource_names).map(str::to_owned);
        let manifest = self.service_as_it_runs().and_then(|service| {
            let file = File::read("config", service.0.to_string().as_bytes()).ok()?;
            config::read(&mut Files(vec![file])).ok()
        });
        let clusters = manifest.into_iter().flat_map(|configs| configs.clusters);
        let node_types = clusters.flat_map(|cluster| cluster.spec.node_types);
        running.chain(node_types.flat_map(|node_type| node_type.amounts.into_keys())).collect()
    }
}

pub(super) fn config_of<'a>(applications: &'a BTreeMap<String, Application>, name: &str) -> Option<&'a Value> {
    applications.get(name)?.config.as_ref()
}
