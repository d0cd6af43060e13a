//! Why work waits, in words. These structures are the JSON output of `why`.

mod advice;
mod details;
mod evidence;
mod failures;
mod fix;
pub(crate) mod fixes;
pub(crate) mod gaps;
pub(crate) mod holders;
mod job_waits;
mod pods;
mod queue;
mod settings;
mod signs;
mod sizing;
mod summary;
pub(crate) mod waiting;

use std::borrow::Cow;
use std::collections::BTreeSet;

use rayfit_core::finding::{self, Cause, Class, Code, Severity};
use rayfit_core::jobs::{Owner, Standing};
use rayfit_core::model::{self, Demand, Framework, JobIndex, JobStatus, Kind, Location, Snapshot, Waiter, resource};
use rayfit_core::overview::Overview;
use schemars::JsonSchema;
use serde::Serialize;

pub use evidence::{Nearest, Resource};
pub use fix::Fix;
pub use gaps::Gap;
pub use holders::{Holder, Job, holders};
pub(crate) use queue::queue_summary;
pub use waiting::Waiting;

use crate::shell::ClusterFlags;
use crate::{jobs, phrases, shapes};

/// A queue can have thousands of jobs with one finding. `rayfit queue` lists them all.
const MAX_NAMED_JOBS: usize = 20;

#[derive(Serialize, JsonSchema)]
pub struct Report {
    pub(crate) schema: u32,
    /// The report's first line.
    pub summary: String,
    /// With `--job`: the job that the findings are about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<jobs::Job>>,
    pub findings: Vec<Finding>,
    /// What could not be seen.
    pub gaps: Vec<Gap>,
    /// Only in a report on one group, for the Python package: waiting cannot help it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hopeless: Option<bool>,
    /// Only in a report on one group, for the Python package: only a node that joins can help it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_node: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    #[schemars(with = "shapes::Code")]
    pub code: Code,
    #[schemars(with = "shapes::Severity")]
    pub severity: Severity,
    pub summary: String,
    /// The framework that asked for what waits, where rayfit knows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<shapes::Framework>")]
    framework: Option<Framework>,
    /// How many groups, actors and tasks wait for this reason.
    pub count: u64,
    pub waiting: Vec<Waiting>,
    /// Work that waits for one of the `waiting` groups.
    pub behind: Vec<Waiting>,
    /// Over the whole cluster.
    pub resources: Vec<Resource>,
    pub nearest: Option<Nearest>,
    /// Further evidence, in sentences.
    pub details: Vec<String>,
    /// The largest first.
    pub holders: Vec<Holder>,
    /// On a large cluster, how many further groups, actors and tasks hold what is short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holders_left_out: Option<u64>,
    pub jobs: Vec<Job>,
    pub fixes: Vec<Fix>,
    #[schemars(with = "Vec<shapes::Location>")]
    pub locations: Vec<Location>,
}

impl Report {
    /// Words the findings of a snapshot. `flags` end the commands that act on the cluster.
    pub fn new(snapshot: &Snapshot, findings: &[finding::Finding], flags: &ClusterFlags) -> Self {
        let overview = Overview::new(snapshot);
        Self {
            schema: 1,
            summary: headline(snapshot, findings),
            job: None,
            findings: findings
                .iter()
                .map(|finding| Finding::among(findings.len(), &overview, snapshot, finding, flags))
                .collect(),
            gaps: snapshot.gaps.iter().map(Gap::new).collect(),
            hopeless: None,
            needs_node: None,
        }
    }

    /// Words the findings of one job, which has this standing.
    pub fn of_job(
        snapshot: &Snapshot,
        job: usize,
        standing: &Standing,
        findings: &[finding::Finding],
        flags: &ClusterFlags,
    ) -> Self {
        let share = jobs::Share::new(snapshot, &JobIndex::new(&snapshot.jobs), Owner::Job(job), standing, findings);
        let job = jobs::Job::new(snapshot, &snapshot.jobs[job], share, flags);
        Self { summary: job.summary.clone(), job: Some(Box::new(job)), ..Self::new(snapshot, findings, flags) }
    }

    /// Indexes, in order. Hundreds of findings with one code must not crowd out the only one with another.
    pub fn foremost(&self, max: usize) -> Vec<usize> {
        let is_first = |index: usize| index == 0 || self.findings[index - 1].code != self.findings[index].code;
        let mut shown: Vec<usize> = (0..self.findings.len()).collect();
        shown.sort_by_key(|&index| !is_first(index));
        shown.truncate(max);
        shown.sort_unstable();
        shown
    }
}

impl Finding {
    /// Returns the label of its holders. Where nothing waits, they are the work that is starting.
    pub fn holders_label(&self) -> &'static str {
        if self.waiting.is_empty() && self.code != Code::NotAdmitted { "starting" } else { "held by" }
    }

    /// As lines, for reports that have no rows of their own for them.
    pub(crate) fn amounts_and_holders(&self) -> impl Iterator<Item = String> {
        let resources = self.resources.iter().map(|resource| format!("{}: {}", resource.name, resource.summary()));
        resources.chain(self.holders.iter().map(|holder| format!("held by {}", holder.summary)))
    }

    /// Words a finding of this snapshot.
    pub(crate) fn new(snapshot: &Snapshot, finding: &finding::Finding, flags: &ClusterFlags) -> Self {
        Self::among(1, &Overview::new(snapshot), snapshot, finding, flags)
    }

    /// Words one of a report's `count` findings.
    fn among(
        count: usize,
        overview: &Overview,
        snapshot: &Snapshot,
        finding: &finding::Finding,
        flags: &ClusterFlags,
    ) -> Self {
        let concerned = |indexes: &[usize]| -> Vec<Cow<Demand>> {
            let is_concerned =
                |waiter: &Waiter| finding.concerns(waiter.job.as_deref().and_then(|id| snapshot.job_index(id)));
            let narrow = |&index: &usize| match &snapshot.demands[index] {
                demand if finding.jobs.is_empty() => Some(Cow::Borrowed(demand)),
                demand => demand.narrowed(is_concerned).map(Cow::Owned),
            };
            indexes.iter().filter_map(narrow).collect()
        };
        let own = concerned(&finding.waiting);
        let demands = || own.iter();
        let described = |demands: &[Cow<Demand>]| demands.iter().map(|demand| Waiting::new(snapshot, demand)).collect();
        let (waiting, behind): (Vec<_>, Vec<_>) = (described(&own), described(&concerned(&finding.behind)));
        let (holders, left_out) = holders::largest(snapshot, &finding.holders, count);
        let named = finding.jobs.iter().take(if waiting.is_empty() { MAX_NAMED_JOBS } else { 0 });
        let named = named.map(|&job| snapshot.jobs[job].reference());
        let mut jobs = holders::jobs(snapshot, waiting.iter().flat_map(Waiting::jobs).chain(named));
        // Lists are cut short, so the jobs that wait come before those that hold.
        let holding = holders.iter().flat_map(|holder| &holder.job).filter(|id| jobs.iter().all(|job| job.id != **id));
        jobs.extend(holders::jobs(snapshot, holding));
        let mut locations: BTreeSet<&Location> = demands().flat_map(|demand| &demand.locations).collect();
        if let (Cause::LaunchFailure { failure }, Some(autoscaler)) = (&finding.cause, &snapshot.autoscaler) {
            locations.extend(&autoscaler.failures[*failure].locations);
        }
        locations.extend(finding.cause.pods().iter().flat_map(|&index| &snapshot.pods[index].location));
        locations.extend(signs::evidence(snapshot, finding).into_iter().map(|symptom| &symptom.location));
        Self {
            code: finding.cause.code(),
            severity: finding.severity,
            summary: summary::of(snapshot, finding),
            framework: finding.framework,
            count: demands().map(|demand| demand.count).fold(0, u64::saturating_add),
            resources: evidence::resources(snapshot, overview, finding),
            nearest: evidence::nearest(snapshot, finding),
            details: details::of(snapshot, finding),
            jobs,
            fixes: fixes::of(snapshot, finding, flags)
                .into_iter()
                .chain(sizing::advice(snapshot, finding))
                .chain(signs::advice(snapshot, finding).or_else(|| advice::of(snapshot, finding, flags)))
                .map(|fix| Fix { command: fix.command.map(|command| flags.in_context(&command)), ..fix })
                .collect(),
            locations: locations.into_iter().cloned().collect(),
            waiting,
            behind,
            holders,
            holders_left_out: (left_out > 0).then_some(left_out),
        }
    }
}

/// `3 placement groups are waiting on 3 nodes (48 CPU, 4 GPU).`
fn headline(snapshot: &Snapshot, findings: &[finding::Finding]) -> String {
    let count = |kind| snapshot.demands.iter().filter(|d| d.kind == kind).map(|d| d.count).fold(0, u64::saturating_add);
    let counts = [Kind::Group, Kind::Actor, Kind::Task, Kind::TaskOrActor].map(|kind| (kind, count(kind)));
    let waiting: Vec<_> = counts.into_iter().filter(|(_, count)| *count > 0).collect();
    let is_stated = |finding: &finding::Finding| {
        let is_cause = finding.severity > Severity::Note && finding.code().class() != Class::Unknown;
        is_cause && matches!(finding.cause, Cause::Reported(_))
    };
    let queued = snapshot.jobs.iter().filter(|job| job.queue_wait().is_some()).count() as u64;
    let lacks_head = snapshot.pods.iter().any(|pod| pod.node_type == model::HEAD_GROUP);
    let subject = match &waiting[..] {
        [] if lacks_head && snapshot.gaps.iter().any(|gap| matches!(gap, model::Gap::Gcs { .. })) => {
            return "Ray has not started.".to_owned();
        }
        [] if snapshot.gaps.iter().any(|gap| matches!(gap, model::Gap::Gcs { .. })) => {
            return "Only Kubernetes answered, so what waits is not known.".to_owned();
        }
        [] if snapshot.gaps.iter().any(model::Gap::is_unread_work) => {
            return "The lines that say what waits could not be read.".to_owned();
        }
        [] if findings.iter().any(is_stated) => return "The text shows what has gone wrong.".to_owned(),
        [] if findings.iter().any(|finding| finding.code() == Code::UnexplainedError) => {
            return "The text shows an error.".to_owned();
        }
        [] if snapshot.gaps.contains(&model::Gap::Demands) => return "The text does not list what waits.".to_owned(),
        [] if !snapshot.failed_applications.is_empty() => match snapshot.failed_applications.len() {
            1 => "1 Serve application has failed".to_owned(),
            count => format!("{count} Serve applications have failed"),
        },
        [] if findings.iter().any(|finding| matches!(finding.cause, Cause::Failing { .. })) => {
            "Work is failing".to_owned()
        }
        [] if queued > 0 => {
            format!("{} in the queue", phrases::counted(queued, "job") + if queued == 1 { " is" } else { " are" })
        }
        [] if snapshot.jobs.iter().any(|job| job.status == JobStatus::Pending) => "A job has yet to start".to_owned(),
        [] if findings.iter().any(|it| it.severity.is_blocking() && !it.cause.pods().is_empty()) => {
            "Pods are stuck, though no work is waiting".to_owned()
        }
        [] => "Nothing is waiting".to_owned(),
        [(kind, 1)] => format!("{} is waiting", phrases::work(*kind, 1)),
        _ => format!("{} are waiting", phrases::and(waiting.iter().map(|&(kind, count)| phrases::work(kind, count)))),
    };
    let main = snapshot
        .resource_names()
        .into_iter()
        .filter(|name| *name == resource::CPU || resource::is_per_device(name))
        .filter(|name| snapshot.usage(name).total.is_bounded());
    let sizes: Vec<_> =
        main.map(|name| format!("{} {name}", phrases::bounds(name, snapshot.usage(name).total))).collect();
    let nodes = if snapshot.has_unlisted_nodes {
        "a cluster".to_owned()
    } else {
        phrases::counted(snapshot.nodes.len() as u64, "node")
    };
    match (sizes.is_empty(), snapshot.has_unlisted_nodes) {
        (true, true) => format!("{subject}."),
        (true, false) => format!("{subject} on {nodes}."),
        (false, _) => format!("{subject} on {nodes} ({}).", sizes.join(", ")),
    }
}
