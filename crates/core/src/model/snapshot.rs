//! Everything that is known of a cluster at one moment.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::{
    Amount, Autoscaler, Bounds, DeadNode, Demand, Driver, FailedApplication, Failure, Framework, Gap, Group, Inventory,
    Job, Kind, Millis, Node, Pod, QueueState, ResourceUsage, SERVE_CONTROLLER, Symptom, Table, Unseen, Work,
};

/// Where a snapshot was read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    #[default]
    Gcs,
    Dashboard,
    Text,
}

/// The major and minor number of a Ray release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RayVersion(pub u32, pub u32);

impl RayVersion {
    /// Reads a version such as `2.49.1`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }
}

/// A cluster at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub source: Source,
    pub ray_version: Option<RayVersion>,
    /// Tells this run of the cluster from any other: the GCS's cluster id, or through the dashboard its session name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Ages count up to this moment, so a saved snapshot keeps saying what it said.
    pub taken_at: Option<Millis>,
    pub nodes: Vec<Node>,
    /// There may be nodes besides `nodes`.
    pub has_unlisted_nodes: bool,
    pub dead_nodes: Vec<DeadNode>,
    /// Cluster-wide figures, where they say more than the nodes' own.
    pub sums: Option<Inventory>,
    pub groups: Vec<Group>,
    pub work: Vec<Work>,
    pub demands: Vec<Demand>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub symptoms: Vec<Symptom>,
    /// The framework whose output a text is. It is never stored.
    #[serde(skip)]
    pub framework: Option<Framework>,
    pub jobs: Vec<Job>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_applications: Vec<FailedApplication>,
    /// The paths from which Serve applications read their models' configs, by application.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub model_files: BTreeMap<String, Vec<String>>,
    pub autoscaler: Option<Autoscaler>,
    /// rayfit's queue, if one feeds the cluster. Its waiting jobs are among `jobs`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<QueueState>,
    /// It was read at a queue's address, through which nothing can be removed. It is never stored.
    #[serde(skip)]
    pub is_through_queue: bool,
    /// From Kubernetes. It is never stored.
    #[serde(skip)]
    pub pods: Vec<Pod>,
    /// From Kubernetes too.
    #[serde(skip)]
    pub ray_cluster: Option<super::RayCluster>,
    pub gaps: Vec<Gap>,
}

impl Snapshot {
    /// Returns how long before the snapshot a moment was, if both times are known.
    pub fn age(&self, since: Option<Millis>) -> Option<Millis> {
        Some(self.taken_at?.saturating_sub(since?))
    }

    /// Returns true if no gap hides rows of this table.
    pub fn shows_all(&self, table: Table) -> bool {
        !self.gaps.iter().any(|gap| gap.hides_rows_of(table))
    }

    /// Returns true if Serve's controller runs, or waits to be started again.
    pub fn has_serve_controller(&self) -> bool {
        let actors = self.demands.iter().filter(|demand| demand.kind == Kind::Actor);
        self.work.iter().any(|work| work.kind == Kind::Actor && work.name == SERVE_CONTROLLER)
            || actors.flat_map(|demand| &demand.waiters).any(|waiter| waiter.name == SERVE_CONTROLLER)
    }

    /// Returns true if an autoscaler may be at work, of which the snapshot shows nothing.
    pub fn may_hide_autoscaler(&self) -> bool {
        self.gaps.iter().any(Gap::hides_autoscaler)
    }

    /// Finds the position of a job by one of its drivers' ids, or else by its submission id.
    pub fn job_index(&self, id: &str) -> Option<usize> {
        let has_driver = |job: &Job| job.drivers.iter().any(|driver| driver.id == id);
        // A job of the queue that was preempted has several runs, of which the current one stands for it.
        let latest_run = || {
            let runs = self.jobs.iter().enumerate().filter(|(_, job)| job.queue_id() == id);
            runs.min_by_key(|(_, job)| (job.has_ended(), Reverse(job.started_at))).map(|(index, _)| index)
        };
        let by_rays_id = || self.jobs.iter().position(|job| job.id == id);
        self.jobs.iter().position(has_driver).or_else(latest_run).or_else(by_rays_id)
    }

    /// Finds a job by one of its drivers' ids, or else by its submission id.
    pub fn job(&self, id: &str) -> Option<&Job> {
        self.job_index(id).map(|index| &self.jobs[index])
    }

    /// Returns the drivers of all jobs.
    pub fn drivers(&self) -> impl Iterator<Item = &Driver> {
        self.jobs.iter().flat_map(|job| &job.drivers)
    }

    /// Finds a driver by Ray's job id.
    pub fn driver(&self, id: &str) -> Option<&Driver> {
        self.drivers().find(|driver| driver.id == id)
    }

    /// Returns the errors that are quoted from jobs and their work, which can hold secrets.
    pub fn error_messages(&mut self) -> impl Iterator<Item = &mut Option<String>> {
        let of_jobs = self.jobs.iter_mut().flat_map(|job| &mut job.error);
        of_jobs.chain(self.failures.iter_mut().map(|failure| &mut failure.error)).map(|error| &mut error.message)
    }

    /// Whether Ray should have removed the group and has not: its job and its creator have ended, and it is not
    /// detached. That happens to a group that is asked for while its creator is being ended.
    pub fn has_leaked(&self, group: &Group) -> bool {
        let driver = group.job.as_deref().and_then(|id| self.driver(id));
        group.is_abandoned() && !group.is_detached && driver.is_some_and(|driver| driver.has_ended)
    }

    /// Returns how much of a resource is in use by no task or actor that Ray lists.
    pub fn unlisted_use(&self, name: &str) -> Bounds {
        let listed: Amount = self.work.iter().map(|work| work.resources.get(name)).sum();
        self.usage(name).used() - listed.into()
    }

    /// Finds a live node by its id.
    pub fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id.as_deref() == Some(id))
    }

    /// Returns the live nodes of one type.
    pub fn nodes_of_type<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Node> {
        self.nodes.iter().filter(move |node| node.node_type.as_deref() == Some(name))
    }

    /// Returns true if the demand has a hard node affinity whose node Ray does not show.
    ///
    /// The raylets leave such work out of their reports. Only the GCS has those reports, so other sources cannot tell.
    pub fn has_hidden_pin(&self, demand: &Demand) -> bool {
        demand.unseen == Some(Unseen::Affinity) && self.source == Source::Gcs
    }

    /// Returns indexes into `nodes`, by node id.
    pub fn nodes_by_id(&self) -> HashMap<&str, usize> {
        self.nodes.iter().enumerate().filter_map(|(index, node)| Some((node.id.as_deref()?, index))).collect()
    }

    /// Returns indexes into `work`, by the id of the group that the work runs in.
    pub fn occupants_by_group(&self) -> HashMap<&str, Vec<usize>> {
        let mut occupants: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, group) in self.work.iter().enumerate().filter_map(|(index, work)| Some((index, work.group()?))) {
            occupants.entry(group).or_default().push(index);
        }
        occupants
    }

    /// Returns each node's inventory, and then the cluster-wide one if there is one.
    pub fn inventories(&self) -> impl Iterator<Item = &Inventory> {
        self.nodes.iter().map(|node| &node.inventory).chain(&self.sums)
    }

    /// Returns the resources of which the cluster certainly has some.
    pub fn resource_names(&self) -> BTreeSet<&str> {
        self.inventories().flat_map(Inventory::present).collect()
    }

    /// Returns the figures of one resource over the whole cluster.
    pub fn usage(&self, name: &str) -> ResourceUsage {
        let unlisted = if self.has_unlisted_nodes { ResourceUsage::UNKNOWN } else { ResourceUsage::default() };
        let added = self.nodes.iter().map(|node| node.inventory.usage(name)).fold(unlisted, ResourceUsage::plus);
        self.sums.as_ref().map_or(added, |sums| added.within(sums.usage(name)))
    }
}
