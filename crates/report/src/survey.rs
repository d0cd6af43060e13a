//! What is stuck in a namespace or in all of them. These structures are the JSON output of `why --namespace`.

use rayfit_core::finding::blocking_verdict;
use rayfit_core::model;
use rayfit_engine::survey::{self, Diagnosis};
use schemars::JsonSchema;
use serde::Serialize;

use crate::phrases::{and, counted};
use crate::shell::ClusterFlags;
use crate::why::{Finding, Gap, Report};

#[derive(Serialize, JsonSchema)]
pub struct Survey {
    schema: u32,
    /// The report's first line.
    pub summary: String,
    /// Every RayCluster, RayService and RayJob that should be running, the stuck ones first.
    pub resources: Vec<KubeRayResource>,
    /// The kinds of resource that could not be listed.
    pub gaps: Vec<Gap>,
}

#[derive(Serialize, JsonSchema)]
pub struct KubeRayResource {
    /// `RayCluster`, `RayService` or `RayJob`.
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// Its RayCluster, if that exists.
    pub cluster: Option<String>,
    pub state: ResourceState,
    /// As `why` gives them for this resource alone.
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// The command that shows them in full.
    pub next: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceState {
    /// It has a warning or an error.
    Stuck,
    /// Its Ray did not answer, and Kubernetes shows nothing wrong.
    Unchecked,
    /// Its head pod is on its way.
    Starting,
    Fine,
}

impl Survey {
    /// Words a survey.
    pub fn new(survey: &survey::Survey) -> Self {
        let mut resources: Vec<_> = survey.diagnoses.iter().map(KubeRayResource::new).collect();
        resources.sort_by_key(|resource| resource.state);
        let summary = headline(&resources, survey.namespace.as_deref());
        Self { schema: 1, summary, resources, gaps: survey.gaps.iter().map(Gap::new).collect() }
    }

    /// Returns the resources that are in this state.
    pub fn in_state(&self, state: ResourceState) -> impl Iterator<Item = &KubeRayResource> {
        self.resources.iter().filter(move |resource| resource.state == state)
    }
}

impl KubeRayResource {
    fn new(Diagnosis { resource, cluster, snapshot, findings }: &Diagnosis) -> Self {
        let flags = ClusterFlags::new(None, Some(resource));
        let report = Report::new(snapshot, findings, &flags);
        let state = match blocking_verdict(findings) {
            Some(_) => ResourceState::Stuck,
            None if !snapshot.gaps.iter().any(|gap| matches!(gap, model::Gap::Gcs { .. })) => ResourceState::Fine,
            None if snapshot.pods.iter().any(|pod| pod.node_type == model::HEAD_GROUP) => ResourceState::Starting,
            None => ResourceState::Unchecked,
        };
        Self {
            kind: resource.kind.name(),
            namespace: resource.login.namespace.clone().unwrap_or_default(),
            name: resource.name.clone(),
            cluster: cluster.clone(),
            state,
            findings: report.findings,
            gaps: report.gaps,
            next: format!("rayfit why{flags}"),
        }
    }
}

/// `2 of 9 Ray resources in namespace prod are stuck.`
fn headline(resources: &[KubeRayResource], namespace: Option<&str>) -> String {
    let place = namespace.map_or("in all namespaces".to_owned(), |name| format!("in namespace {name}"));
    if resources.is_empty() {
        return format!("No RayCluster, RayService or RayJob is active {place}.");
    }
    let count = |state| resources.iter().filter(|resource| resource.state == state).count();
    let verb = |count| if count == 1 { "is" } else { "are" };
    let (stuck, unchecked, starting) =
        (count(ResourceState::Stuck), count(ResourceState::Unchecked), count(ResourceState::Starting));
    let first = match stuck {
        0 if unchecked > 0 => "none is known to be stuck".to_owned(),
        0 => "none is stuck".to_owned(),
        _ => format!("{stuck} {} stuck", verb(stuck)),
    };
    let others = [
        (starting > 0).then(|| format!("{starting} {} starting", verb(starting))),
        (unchecked > 0).then(|| format!("{unchecked} could not be asked")),
    ];
    let parts = and([first].into_iter().chain(others.into_iter().flatten()));
    format!("Of {} {place}, {parts}.", counted(resources.len() as u64, "Ray resource"))
}
