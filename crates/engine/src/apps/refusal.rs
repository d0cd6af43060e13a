//! Why a planned change is not written.

use rayfit_formats::app::{self, Instance};
use serde_json::Value;

use super::error::Error;
use super::state::State;

/// A reason not to write a change.
pub enum Refusal {
    /// Findings say that it could not run, or that this is not known.
    Placement,
    /// Only the dashboard is reached, so there is no shared lock and no shared history.
    LocalHistory,
    /// KubeRay's operator would undo it.
    Managed(Manager),
    /// The file sets these options of Serve's own, and they would not be applied.
    Options(Vec<&'static str>),
}

/// The RayService that a cluster belongs to.
pub struct Manager {
    /// `[NAMESPACE/]NAME`
    pub service: String,
    /// KubeRay has said so. Otherwise the head pod's name suggests it.
    pub is_certain: bool,
}

/// The refusals that the user has chosen to override.
#[derive(Clone, Copy)]
pub struct Overrides {
    /// Lifts all but [`Refusal::LocalHistory`].
    pub force: bool,
    pub local_history: bool,
}

/// Returns Serve's own options that the document changes.
///
/// Only applications are applied, unless the write is what starts Serve.
pub(super) fn unapplied_options(state: &State, document: &Value) -> Result<Vec<&'static str>, Error> {
    let mut options = app::differing_options(document, &state.options()?);
    if state.service.is_none() {
        let has_started = state.instance.as_ref().is_some_and(Instance::has_started);
        // This one is copied into each application, as Serve itself does.
        options.retain(|option| has_started && *option != "logging_config");
    }
    Ok(options)
}

/// Finds the RayService that would undo a change. Returns `None` also if the change goes to the RayService itself.
pub fn manager(state: &State) -> Option<Manager> {
    if state.service.is_some() {
        return None;
    }
    let head_pod = state.head_pod.as_deref().filter(|name| !name.is_empty());
    // KubeRay tells its pods what they belong to, but rayfit may run in a pod of another cluster.
    let variable = |name: &str| std::env::var(name).ok();
    let own_cluster = variable("RAY_CLUSTER_NAME").unwrap_or_default();
    let is_in_service =
        variable("RAY_USAGE_STATS_EXTRA_TAGS").is_some_and(|tags| tags.contains("kuberay_crd=RayService"));
    if is_in_service && head_pod.is_none_or(|pod| pod.starts_with(&own_cluster)) {
        let namespace = variable("RAY_CLUSTER_NAMESPACE").map(|namespace| format!("{namespace}/")).unwrap_or_default();
        let name = service_of(&own_cluster).unwrap_or("NAME");
        return Some(Manager { service: format!("{namespace}{name}"), is_certain: true });
    }
    let (cluster, _) = head_pod?.rsplit_once("-head")?;
    Some(Manager { service: service_of(cluster)?.to_owned(), is_certain: false })
}

/// Returns the RayService's name within a cluster's. The operator names a cluster by adding five random characters to
/// the RayService's name.
fn service_of(cluster: &str) -> Option<&str> {
    const KUBERNETES_RANDOM_CHARACTERS: &str = "bcdfghjklmnpqrstvwxz2456789";
    let (name, suffix) = cluster.rsplit_once('-')?;
    let is_random = suffix.len() == 5 && suffix.chars().all(|c| KUBERNETES_RANDOM_CHARACTERS.contains(c));
    is_random.then(|| name.trim_end_matches("-raycluster"))
}
