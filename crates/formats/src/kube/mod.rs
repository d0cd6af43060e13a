//! Kubernetes objects as the API server or `kubectl describe` gives them: a RayCluster, its pods and their events.

mod cluster;
mod described;
mod event;
mod machine;
mod objects;
mod owner;
mod stall;
mod unmade;
mod workload;

pub use cluster::{PRICES, RayCluster};
pub(crate) use described::{Described, may_describe_pods, pods_in};
pub use event::Event;
pub use objects::{JOB_LABEL, List, Pod, SecretKey};
pub use owner::Owner;
pub use workload::Workload;

use std::collections::{BTreeMap, HashSet};

use rayfit_core::capacity::{add_manifests, is_stalled};
use rayfit_core::finding::Code;
use rayfit_core::model::{self, Gap, Sign, Snapshot, Source, Stall, Starting};
use rayfit_core::scale::Fleet;

use crate::text::pod_log::{self, Verdict};

/// A snapshot that knows nothing of Ray's own state.
pub fn without_ray() -> Snapshot {
    Snapshot { source: Source::Text, has_unlisted_nodes: true, gaps: vec![Gap::Demands], ..Snapshot::default() }
}

/// Adds the described pods that have not joined, and a stopped autoscaler, to a snapshot.
pub(crate) fn add_described(snapshot: &mut Snapshot, described: &[Described], log: Option<&Verdict>) {
    if described.is_empty() {
        return;
    }
    // A description says all that its events, its log and its row in a table say, and more.
    snapshot.pods.retain(|pod| !described.iter().any(|pods| pods.has(&pod.name)));
    let unjoined: Vec<model::Pod> = described.iter().flat_map(|pods| pods.unjoined(log)).collect();
    let has_unjoined = !unjoined.is_empty();
    // A description that has been shortened can show less than its events do.
    let is_inconclusive = has_unjoined && unjoined.iter().all(|pod| pod.stall == Stall::Starting);
    snapshot.symptoms.retain(|symptom| match symptom.sign {
        Sign::VersionMismatch | Sign::Token | Sign::GcsUnreachable | Sign::GcsLost | Sign::KernelKill => !has_unjoined,
        Sign::Exception | Sign::PodNotReady | Sign::PodStarting => !has_unjoined,
        sign => is_inconclusive || !matches!(sign.code(), Code::PodUnschedulable | Code::PodNotJoined),
    });
    snapshot.pods.extend(unjoined);
    if let Some(stopped) = described.iter().find_map(Described::stopped_autoscaler) {
        snapshot.autoscaler.get_or_insert_default().stopped = Some(stopped);
    }
    let is_explained = |absent: &Starting| snapshot.pods.iter().any(|pod| pod.node_type == absent.node_type);
    snapshot.autoscaler.iter_mut().for_each(|autoscaler| autoscaler.absent.retain(|absent| !is_explained(absent)));
}

/// All that could be read about one RayCluster, or about the RayService or RayJob that asks for it.
#[derive(Clone)]
pub struct Seen {
    /// If it does not exist, the one that its owner asks for.
    pub cluster: RayCluster,
    pub exists: bool,
    /// The RayService or RayJob that was asked about.
    pub owner: Option<Owner>,
    /// The cluster's pods, or `None` if listing them is not permitted.
    pub pods: Option<Vec<Pod>>,
    /// The pods that are to submit a RayJob, while it has not been submitted.
    pub submitters: Vec<Pod>,
    pub events: Vec<Event>,
    /// Kueue's record of a cluster that it holds back.
    pub workload: Option<Workload>,
    /// The log of the container that holds each pod up, by the pod's name.
    pub logs: BTreeMap<String, String>,
    pub gaps: Vec<Gap>,
    /// Reading the groups is the dearest part of a survey, so it is done once.
    fleet: Option<Fleet>,
}

impl Seen {
    /// Starts from a cluster and its pods.
    pub fn new(cluster: RayCluster, owner: Option<Owner>, pods: Option<Vec<Pod>>) -> Self {
        let fleet = pods.as_ref().map(|pods| cluster.fleet(pods));
        let (submitters, events, logs, gaps) = Default::default();
        Self { cluster, exists: true, owner, pods, submitters, events, workload: None, logs, gaps, fleet }
    }

    /// Starts from a RayService or RayJob that has no cluster.
    pub fn without_cluster(owner: Owner) -> Self {
        Self { exists: false, ..Self::new(owner.wanted_cluster(), Some(owner), Some(Vec::new())) }
    }

    /// Returns the cluster's pods as a fleet, as far as they can be known.
    pub fn known_fleet(&self) -> Fleet {
        self.fleet.clone().unwrap_or_else(|| self.cluster.fleet_by_status())
    }

    /// Returns true if the snapshot is known to be of another cluster.
    pub fn is_foreign_to(&self, snapshot: &Snapshot) -> bool {
        self.fleet.as_ref().is_some_and(|fleet| fleet.is_foreign_to(snapshot))
    }

    /// Returns the submission id of a RayJob that shares its cluster with other work.
    pub fn shared_submission(&self) -> Option<&str> {
        self.owner.as_ref().filter(|owner| owner.shares_cluster())?.submission_id()
    }

    /// Returns the head pod, unless it is being deleted.
    pub fn head(&self) -> Option<&Pod> {
        self.pods.iter().flatten().find(|pod| pod.is_head() && !pod.is_deleted())
    }

    /// Returns true if a pod is not ready or is missing, so that events could explain something.
    pub fn has_trouble(&self) -> bool {
        self.unready().next().is_some() || (self.pods.is_some() && !self.lacking().is_empty())
    }

    fn unready(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().flatten().chain(&self.submitters).filter(|pod| !pod.is_ready())
    }

    /// Returns the names of the objects whose events may explain its trouble: the cluster and its unready pods.
    pub fn subjects(&self) -> HashSet<&str> {
        self.unready().map(|pod| pod.metadata.name.as_str()).chain([self.cluster.name()]).collect()
    }

    /// Adds node types, limits, and the pods that have not joined.
    pub fn add_to(&self, snapshot: &mut Snapshot) {
        let shows_nodes = !snapshot.has_unlisted_nodes;
        if shows_nodes {
            add_manifests(snapshot, self.cluster.as_config().map(|cluster| cluster.spec).as_slice());
        }
        snapshot.gaps.extend(self.gaps.iter().cloned());
        snapshot.ray_cluster = self.cluster.outline().filter(|_| self.exists);
        let Some(pods) = &self.pods else { return };
        // A pod without a log borrows that of a similar pod: only some logs are read, and a group's pods are usually
        // stuck alike.
        let log = |pod: &Pod| {
            let is_alike = |other: &&Pod| other.group() == pod.group() && other.obstacle() == pod.obstacle();
            let borrowed = || pods.iter().filter(is_alike).find_map(|other| self.logs.get(&other.metadata.name));
            pod_log::in_log(self.logs.get(&pod.metadata.name).or_else(borrowed)?)
        };
        let has_joined = |pod: &Pod| match shows_nodes {
            true => {
                let machine = pod.machine();
                snapshot.nodes.iter().any(|node| machine.is(node) || (node.is_head && pod.is_head()))
            }
            false => pod.is_ready() || stall::seems_joined(pod, &self.events, log(pod).as_ref()),
        };
        let unjoined =
            pods.iter().filter(|pod| !pod.is_deleted() && !self.cluster.is_removing(pod) && !has_joined(pod));
        let mut unjoined: Vec<model::Pod> =
            unjoined.map(|pod| stall::of(pod, &self.events, log(pod).as_ref())).collect();
        unjoined.extend(self.unmade(pods, snapshot));
        snapshot.pods = unjoined;

        let mut starting = BTreeMap::<_, u64>::new();
        for pod in snapshot.pods.iter().filter(|pod| !is_stalled(snapshot, pod)) {
            *starting.entry(pod.node_type.clone()).or_default() += 1;
        }
        let stopped = self.head().and_then(stall::of_autoscaler);
        if snapshot.autoscaler.is_some() || stopped.is_some() || !starting.is_empty() {
            let autoscaler = snapshot.autoscaler.get_or_insert_default();
            autoscaler.starting =
                starting.into_iter().map(|(node_type, count)| Starting { node_type, count }).collect();
            (autoscaler.absent, autoscaler.stopped) = (Vec::new(), stopped.or(autoscaler.stopped.take()));
        }
        snapshot.pods.extend(self.stalled_submitters());
    }

    /// Returns the submitters that cannot start. One that runs is no Ray node, and is not expected to join.
    fn stalled_submitters(&self) -> impl Iterator<Item = model::Pod> {
        let found = self.submitters.iter().map(|pod| stall::of(pod, &self.events, None));
        let stalled = found.filter(|pod| matches!(pod.stall, Stall::Unschedulable | Stall::ImagePull | Stall::Setup));
        stalled.map(|pod| model::Pod { node_type: "submitter".to_owned(), ..pod })
    }
}
