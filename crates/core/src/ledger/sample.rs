//! One look at a cluster, reduced to what a history keeps.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::levels::{Levels, Measure, NodeShare};
use super::records::{Blamed, FindingRecord, JobKey, JobRecord, NodeRecord, Words};
use crate::capacity::{Holder, Scenarios};
use crate::finding::{Cause, Finding};
use crate::jobs::{Owner, standings};
use crate::model::resource::{self, CPU, GPU};
use crate::model::{Amount, Id, Job, JobStatus, Measurements, Node, Resources, Snapshot};
use crate::usage;

/// Only this many findings are recorded at a time, the worst first. Every job's wait is, whatever its finding.
const MAX_FINDINGS: usize = 100;
const MAX_NAMED: usize = 20;
pub(super) const MAX_HOLDERS: usize = 8;

/// The state of a cluster, by job.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub session: String,
    pub cluster: Levels,
    pub nodes: BTreeMap<Id, NodeRecord>,
    pub jobs: BTreeMap<JobKey, JobSample>,
    /// The jobs that have just ended and left nothing.
    pub ended: BTreeMap<JobKey, JobRecord>,
    /// Each with its id, in the order of the diagnosis, and with no words yet.
    pub findings: Vec<(u64, FindingRecord)>,
}

/// One job's or application's part of a sample.
#[derive(Clone, Debug, Default)]
pub struct JobSample {
    pub record: JobRecord,
    pub levels: Levels,
    pub wants: Resources,
    /// The finding that explains its wait.
    pub finding: Option<usize>,
    pub in_queue: Option<InQueue>,
}

/// A job's wait in rayfit's queue.
#[derive(Clone, Copy, Debug)]
pub struct InQueue {
    /// The job's position among the snapshot's jobs.
    pub job: usize,
    /// It changes with the queue's reason, since all of those have one code.
    pub reason: u64,
}

/// Returns a number that stays the same for a finding from one snapshot to the next.
fn finding_id(snapshot: &Snapshot, finding: &Finding) -> u64 {
    // Jobs join the end of a queue all the time, so the first stands for them.
    if let (Cause::NotAdmitted, Some(&first)) = (&finding.cause, finding.jobs.first()) {
        return hashed((finding.key(snapshot), queue_reason(snapshot, &snapshot.jobs[first])));
    }
    let jobs: Vec<_> = finding.jobs.iter().map(|&job| &snapshot.jobs[job].id).collect();
    hashed((finding.key(snapshot), jobs))
}

fn queue_reason(snapshot: &Snapshot, job: &Job) -> Option<u64> {
    let has_stopped = snapshot.queue.as_ref().is_some_and(|queue| queue.has_stopped);
    Some(hashed((std::mem::discriminant(&job.queue_wait()?.reason), has_stopped)))
}

fn hashed(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl JobKey {
    /// Returns the key of one of Ray's jobs. A job's wait in the queue and all its runs have the same key.
    pub fn of(job: &Job) -> Self {
        let started_at = job.queued.as_ref().map(|queued| queued.submitted_at).or(job.started_at);
        Self { name: job.queue_id().to_owned(), is_application: false, started_at: started_at.unwrap_or_default() }
    }

    fn of_owner(snapshot: &Snapshot, owner: Owner) -> Self {
        match owner {
            Owner::Job(job) => Self::of(&snapshot.jobs[job]),
            Owner::Application(name) => Self { name: name.to_owned(), is_application: true, started_at: 0 },
        }
    }
}

impl JobRecord {
    /// Returns what is kept of one of Ray's jobs.
    pub fn of(job: &Job) -> Self {
        Self {
            user: job.user.clone(),
            team: job.team.clone(),
            entrypoint: job.entrypoint.clone(),
            driver: job.drivers.first().map(|driver| driver.id.clone()),
            status: job.status,
        }
    }
}

impl Sample {
    /// Reduces a snapshot with its findings. `idle_actors` are those that have run nothing for long.
    pub fn new(
        snapshot: &Snapshot,
        findings: &[Finding],
        measurements: &Measurements,
        idle_actors: &HashSet<Id>,
    ) -> Self {
        let scenarios = Scenarios::new(snapshot);
        let mut levels = levels_by_owner(&scenarios, idle_actors);
        let measured = usage::usage(snapshot, measurements).jobs;
        let mut jobs: BTreeMap<JobKey, JobSample> = BTreeMap::new();
        let mut held_up: HashMap<usize, BTreeSet<String>> = HashMap::new();
        for (owner, standing) in standings(snapshot, findings) {
            let (key, job) = (JobKey::of_owner(snapshot, owner), owner.job().map(|job| &snapshot.jobs[job]));
            let mut levels = levels.remove(&owner).unwrap_or_default();
            let is_pending = job.is_some_and(|job| job.status == JobStatus::Pending);
            levels[Measure::Waiting] = u8::from(is_pending || !standing.demands.is_empty()).into();
            if let Some(gauges) = job.and_then(|job| measured.get(job.reference())) {
                let [cpu, gpu, _] = gauges.0;
                let measures =
                    [(Measure::CpuMeasured, Measure::CpuMeasuredOf), (Measure::GpuMeasured, Measure::GpuMeasuredOf)];
                for (gauge, (busy, of)) in [cpu, gpu].into_iter().zip(measures).filter(|_| !measurements.is_empty()) {
                    if let Some(amount) = gauge.measured.exact() {
                        (levels[busy], levels[of]) = (amount.to_f64(), gauge.reserved.to_f64());
                    }
                }
            }
            standing.finding.into_iter().for_each(|at| _ = held_up.entry(at).or_default().insert(key.name.clone()));
            let wants = match job.and_then(Job::queue_wait) {
                Some(wait) => wait.need.total().only(|name| !resource::is_marker(name)),
                None => wants(&scenarios, owner, &standing.demands),
            };
            let record = job.map(JobRecord::of).unwrap_or_default();
            let reason = job.and_then(|job| queue_reason(snapshot, job));
            let in_queue = owner.job().zip(reason).map(|(job, reason)| InQueue { job, reason });
            // That there is room for a request does not say why it has waited.
            let finding = standing.finding.filter(|&at| findings[at].cause != Cause::Fits);
            let mut sample = JobSample { record, levels, wants, finding, in_queue };
            // A preempted run can still hold something while its job waits or runs again.
            if let Some(mut other) = jobs.remove(&key) {
                if job.is_some_and(Job::has_ended) {
                    std::mem::swap(&mut sample, &mut other);
                }
                sample.levels.add(&other.levels, 1.0);
            }
            jobs.insert(key, sample);
        }

        let mut ids = HashSet::new();
        let record = |(index, finding): (usize, &Finding)| {
            let waiters = finding.waiting.iter().flat_map(|&demand| &snapshot.demands[demand].waiters);
            let owners = waiters.filter_map(|waiter| Owner::of(&scenarios.jobs, &waiter.name, &waiter.job));
            let owners: BTreeSet<Owner> = owners.filter(|owner| finding.concerns(owner.job())).collect();
            let mut names = held_up.get(&index).cloned().unwrap_or_default();
            names.extend(owners.into_iter().map(|owner| JobKey::of_owner(snapshot, owner).name));
            let is_needed = index < MAX_FINDINGS || held_up.contains_key(&index);
            let record = FindingRecord {
                code: finding.code().name().to_owned(),
                severity: finding.severity,
                first_seen: 0,
                jobs: names.into_iter().take(MAX_NAMED).collect(),
                holders: if is_needed { blamed(&scenarios, finding) } else { Vec::new() },
                words: Words::default(),
            };
            // Requests of one shape can have a finding for each job that asks.
            let id = finding_id(snapshot, finding);
            (if ids.insert(id) { id } else { hashed((id, &record.jobs)) }, record)
        };
        let node = |node: &Node| {
            let [cpus, gpus] = [CPU, GPU].map(|name| node.inventory.usage(name).total.at_least.to_f64());
            Some((
                node.id.clone()?,
                NodeRecord { node_type: node.type_name(), address: node.address.clone(), cpus, gpus },
            ))
        };
        // Old dashboards name no session, and a new one has a new head.
        let head = || snapshot.nodes.iter().find(|node| node.is_head)?.id.clone();
        Self {
            session: snapshot.session.clone().or_else(head).unwrap_or_default(),
            cluster: of_cluster(snapshot, jobs.values()),
            nodes: snapshot.nodes.iter().filter_map(node).collect(),
            findings: findings.iter().enumerate().map(record).collect(),
            ended: BTreeMap::new(),
            jobs,
        }
    }

    /// Returns the findings that get intervals of their own, each with its position.
    pub(super) fn foremost_findings(&self) -> impl Iterator<Item = (usize, &(u64, FindingRecord))> {
        self.findings.iter().enumerate().take(MAX_FINDINGS)
    }
}

fn levels_by_owner<'a>(scenarios: &Scenarios<'a>, idle_actors: &HashSet<Id>) -> BTreeMap<Owner<'a>, Levels> {
    let snapshot = scenarios.snapshot;
    let mut levels: BTreeMap<Owner, Levels> = BTreeMap::new();
    // What each owner holds on each node, and what it uses of that, as CPUs and GPUs.
    let mut on_nodes: BTreeMap<(Owner, usize), [[f64; 2]; 2]> = BTreeMap::new();
    for hold in scenarios.holds() {
        let Some(owner) = Owner::of_holder(snapshot, &scenarios.jobs, hold.holder) else { continue };
        let own = levels.entry(owner).or_default();
        let measures = [(CPU, Measure::CpuUsed, Measure::CpuIdle), (GPU, Measure::GpuUsed, Measure::GpuIdle)];
        for (at, (name, used, idle)) in measures.into_iter().enumerate() {
            let (held, unused) = (hold.resources.get(name).to_f64(), hold.unused.get(name).to_f64());
            own[used] += held - unused;
            own[idle] += unused;
            if let Some(node) = hold.node {
                let [all, in_use] = on_nodes.entry((owner, node)).or_default();
                (all[at], in_use[at]) = (all[at] + held, in_use[at] + held - unused);
            }
        }
    }
    for ((owner, node), amounts) in on_nodes {
        let node = &snapshot.nodes[node];
        let share = |amounts: [f64; 2]| {
            let sizes = [CPU, GPU].map(|name| node.inventory.usage(name).total.at_least.to_f64());
            let shares = amounts.into_iter().zip(sizes).filter(|(_, size)| *size > 0.0);
            shares.map(|(amount, size)| amount / size).fold(0.0, f64::max)
        };
        let [held, used] = amounts.map(share);
        if held > 0.0 {
            let sum = levels.entry(owner).or_default().nodes.entry(node.type_name()).or_default();
            (sum.held, sum.idle) = (sum.held + held, sum.idle + held - used);
        }
    }
    for (index, work) in snapshot.work.iter().enumerate().filter(|(_, work)| idle_actors.contains(&work.id)) {
        if let Some(owner) = Owner::of_holder(snapshot, &scenarios.jobs, Holder::Work(index)) {
            levels.entry(owner).or_default()[Measure::IdleActorGpus] += work.resources.get(GPU).to_f64();
        }
    }
    levels
}

/// The cluster's own figures also count the tasks that are too short for Ray's tables. It holds each node whole.
fn of_cluster<'a>(snapshot: &Snapshot, jobs: impl Iterator<Item = &'a JobSample>) -> Levels {
    let mut levels = Levels::default();
    jobs.for_each(|job| levels.add(&job.levels, 1.0));
    levels.nodes.values_mut().for_each(|share| share.held = 0.0);
    for node in &snapshot.nodes {
        levels.nodes.entry(node.type_name()).or_insert(NodeShare::default()).held += 1.0;
    }
    let cpu = (CPU, [Measure::CpuUsed, Measure::CpuIdle, Measure::CpuFree]);
    for (name, measures) in [cpu, (GPU, [Measure::GpuUsed, Measure::GpuIdle, Measure::GpuFree])] {
        let usage = snapshot.usage(name);
        for (measure, amount) in measures.into_iter().zip([usage.used(), usage.idle, usage.free]) {
            levels[measure] = amount.at_least.to_f64();
        }
    }
    levels
}

/// Adds up an owner's waiting requests. Work inside a pending group asks for nothing more than the group does.
fn wants(scenarios: &Scenarios, owner: Owner, demands: &[usize]) -> Resources {
    let demands = || demands.iter().map(|&index| &scenarios.snapshot.demands[index]);
    let has_outside = demands().any(|demand| demand.inside.is_none());
    let mut sum = Resources::default();
    for demand in demands().filter(|demand| demand.inside.is_none() || !has_outside) {
        let own = demand.waiters.iter().filter(|it| Owner::of(&scenarios.jobs, &it.name, &it.job) == Some(owner));
        sum.add(&demand.request.total().times(own.map(|waiter| waiter.count).fold(0, u64::saturating_add)));
    }
    sum.only(|name| !resource::is_marker(name) && !resource::is_implicit(name))
}

fn blamed(scenarios: &Scenarios, finding: &Finding) -> Vec<Blamed> {
    const MAX_LOOKED_AT: usize = 500;
    let mut held: BTreeMap<Owner, Resources> = BTreeMap::new();
    for &holder in finding.holders.iter().take(MAX_LOOKED_AT) {
        if let Some(owner) = Owner::of_holder(scenarios.snapshot, &scenarios.jobs, holder) {
            let sum = held.entry(owner).or_default();
            scenarios.holds_of(holder).iter().for_each(|hold| sum.add(hold.resources));
        }
    }
    let scarce = |(owner, holds): (Owner, Resources)| Blamed {
        name: JobKey::of_owner(scenarios.snapshot, owner).name,
        holds: holds.only(|name| finding.scarce.iter().any(|scarce| scarce == name)),
    };
    let mut blamed: Vec<Blamed> = held.into_iter().map(scarce).filter(|each| !each.holds.is_empty()).collect();
    blamed
        .sort_by_cached_key(|each| Reverse((each.holds.get(GPU), each.holds.iter().map(|(_, it)| it).sum::<Amount>())));
    blamed.truncate(MAX_HOLDERS);
    blamed
}
