//! Finds what is stuck among all the RayClusters, RayServices and RayJobs of a namespace, or of all namespaces.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use rayfit_cluster::kube::{Head, Kubernetes, Login, Scope};
use rayfit_cluster::{Depth, Error};
use rayfit_core::diagnose::{diagnose, diagnose_job};
use rayfit_core::finding::Finding;
use rayfit_core::model::{Gap, Snapshot};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_formats::kube::{Owner, Seen};
use tokio::time::timeout;

use crate::connection::{CALL_TIMEOUT, Connection, Endpoint};
use crate::kubernetes::{self, Resource};
use crate::observer::unreached;

/// Each takes up to four sockets, and a Mac allows a process 256 files.
const CLUSTERS_AT_ONCE: usize = 48;
const APPLICATIONS_TIMEOUT: Duration = Duration::from_secs(5);

/// The diagnosis of each resource.
pub struct Survey {
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    /// In the order of namespace and name.
    pub diagnoses: Vec<Diagnosis>,
    /// The kinds that could not be listed.
    pub gaps: Vec<Gap>,
}

/// What `why` finds for one resource.
pub struct Diagnosis {
    pub resource: Resource,
    /// The name of its RayCluster, if that exists.
    pub cluster: Option<String>,
    pub snapshot: Snapshot,
    pub findings: Vec<Finding>,
}

/// Lists the resources, and asks the clusters whose heads run side by side. One that fails or stalls gets a gap.
pub async fn survey(login: &Login, scope: Scope, call_timeout: Option<Duration>) -> Result<Survey, Error> {
    let api = kubernetes::connect(login, call_timeout).await?;
    let listed = api.survey(scope).await?;
    let clusters: BTreeMap<_, &Seen> = listed.resources.iter().map(|seen| (cluster_key(seen), seen)).collect();
    let endpoint = Endpoint { timeout: call_timeout, ..Endpoint::default() };
    let read = async |(key, seen)| (key, read_ray(&api, seen, &endpoint).await);
    let snapshots: BTreeMap<_, _> = stream::iter(clusters).map(read).buffer_unordered(CLUSTERS_AT_ONCE).collect().await;

    // Solving comes after all the reads, since it would eat into their deadlines.
    let diagnosis = |seen: &Seen| {
        let ray = snapshots[&cluster_key(seen)].clone();
        Diagnosis::new(seen, ray.unwrap_or_else(|error| unreached(&error, None)), login)
    };
    let mut diagnoses: Vec<Diagnosis> = listed.resources.iter().map(diagnosis).collect();
    diagnoses.sort_by_cached_key(|it| (it.resource.login.namespace.clone(), it.resource.name.clone()));
    let namespace = (scope == Scope::Namespace).then(|| api.namespace().to_owned());
    Ok(Survey { namespace, diagnoses, gaps: listed.gaps })
}

/// Several RayJobs can share one cluster, which is asked once.
fn cluster_key(seen: &Seen) -> (Option<&str>, &str, bool) {
    (seen.cluster.namespace(), seen.cluster.name(), seen.exists)
}

async fn read_ray(api: &Kubernetes, seen: &Seen, endpoint: &Endpoint) -> Result<Snapshot, Error> {
    let head = Head::new(api, &seen.cluster, seen.pods.as_deref().unwrap_or_default())?;
    let read = async {
        let mut connection = Connection::open_at(endpoint, Some(&head), None).await?;
        let mut snapshot = connection.snapshot(Depth::Causes).await?;
        // A failure leaves a gap in the snapshot.
        let _ = connection.cluster.read_applications(&mut snapshot, APPLICATIONS_TIMEOUT).await;
        if seen.is_foreign_to(&snapshot) { Err(Error::HeadPodNotListed) } else { Ok(snapshot) }
    };
    let deadline = endpoint.timeout.unwrap_or(CALL_TIMEOUT) * 2;
    timeout(deadline, read).await.unwrap_or(Err(Error::Silent { address: "its GCS".to_owned(), deadline }))
}

impl Diagnosis {
    fn new(seen: &Seen, mut snapshot: Snapshot, login: &Login) -> Self {
        seen.add_to(&mut snapshot);
        let (snapshot, findings) = match seen.shared_submission().and_then(|id| snapshot.job_index(id)) {
            Some(job) => diagnose_job(snapshot, job, DEFAULT_STEPS),
            None => {
                let findings = diagnose(&snapshot, DEFAULT_STEPS);
                (snapshot, findings)
            }
        };
        let resource = Resource {
            kind: seen.owner.as_ref().map(Owner::kind).unwrap_or_default(),
            name: seen.owner.as_ref().map_or(seen.cluster.name(), Owner::name).to_owned(),
            login: Login { namespace: seen.cluster.namespace().map(str::to_owned), ..login.clone() },
            follows_active: false,
            is_named: false,
        };
        Self { resource, cluster: seen.exists.then(|| seen.cluster.name().to_owned()), snapshot, findings }
    }
}
