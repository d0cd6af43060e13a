//! Plays jobs on nodes in simulated time. A scheduler lets them in, and a placer that it cannot steer chooses their nodes.

use std::collections::BTreeMap;

use rayfit_core::model::*;
use rayfit_core::queue::{self, Decision, Limits, Run, Stage, Stop, Submission, Teams, Usage};

/// A job's resources on each node that it was given, by group.
pub type Placement = Vec<Vec<(usize, Resources)>>;

#[derive(Clone, Debug, Default)]
pub struct Played {
    pub submission: Submission,
    /// How long it runs once it is let in.
    pub duration: Millis,
    /// How long after that it asks for its resources.
    pub lag: Millis,
    pub placement: Option<Placement>,
    pub first_admitted_at: Option<Millis>,
    /// It asked, and there was no room.
    pub was_stuck: bool,
}

#[derive(Clone, Debug, Default)]
pub struct World {
    pub nodes: Vec<Resources>,
    pub free: Vec<Resources>,
    /// In the order of their submission.
    pub jobs: Vec<Played>,
    pub teams: Teams,
    pub now: Millis,
    /// With a seed, each bundle goes to a random node that holds it, and otherwise to the roomiest, as in Ray.
    pub seed: Option<u64>,
    /// The positions of the jobs that have arrived and not ended.
    pub live: Vec<usize>,
    usage: Usage,
    shares: BTreeMap<String, f64>,
    arrived: usize,
}

/// Takes a need out of what is free. `choose` picks among the nodes that hold the next bundle, which come roomiest first.
pub fn place(need: &Need, free: &mut Vec<Resources>, choose: &mut dyn FnMut(usize) -> usize) -> Option<Placement> {
    let (mut left, mut placement) = (free.clone(), Vec::new());
    for part in need.parts.iter().flat_map(|part| std::iter::repeat_n(part, part.count as usize)) {
        let request = part.request();
        let mut bundles: Vec<Resources> = request.bundles.iter().map(|bundle| bundle.resources.clone()).collect();
        bundles.sort_by_key(|bundle| std::cmp::Reverse([bundle.get("GPU"), bundle.get("CPU")]));
        let mut group: Vec<(usize, Resources)> = Vec::new();
        while let Some(first) = bundles.first() {
            let wanted = if part.strategy == Strategy::StrictPack { request.total() } else { first.clone() };
            let is_used = |node: usize| group.iter().any(|(used, _)| *used == node);
            let mut nodes: Vec<usize> =
                (0..left.len()).filter(|&at| left[at].covers(&wanted) && !is_used(at)).collect();
            let score =
                |node: usize| wanted.iter().map(|(name, it)| it.to_f64() / left[node].get(name).to_f64()).sum::<f64>();
            nodes.sort_by(|&a, &b| score(a).total_cmp(&score(b)));
            let node = *nodes.get(choose(nodes.len().max(1)))?;
            let mut most = if part.strategy == Strategy::StrictSpread { 1 } else { usize::MAX };
            bundles.retain(|bundle| {
                let fits = most > 0 && left[node].covers(bundle);
                if fits {
                    (left[node], most) = (left[node].minus(bundle), most - 1);
                    group.push((node, bundle.clone()));
                }
                !fits
            });
        }
        placement.push(group);
    }
    *free = left;
    Some(placement)
}

impl World {
    pub fn new(nodes: Vec<Resources>, mut jobs: Vec<Played>, teams: Teams) -> Self {
        jobs.sort_by_key(|job| job.submission.submitted_at);
        for (number, job) in jobs.iter_mut().enumerate() {
            (job.submission.number, job.submission.waiting_since) = (number as u64, job.submission.submitted_at);
        }
        Self { free: nodes.clone(), nodes, jobs, teams, ..Self::default() }
    }

    /// Calls the scheduler at each event until nothing more happens. It returns true if it has changed anything.
    pub fn play(&mut self, mut schedule: impl FnMut(&mut Self) -> bool) {
        while self.step(Millis::MAX) {
            while schedule(self) {
                self.settle();
                let runs = |&index: &usize| self.jobs[index].submission.earlier_runs.len();
                assert!(self.live.iter().map(runs).max() < Some(50), "a job is preempted again and again");
            }
        }
    }

    /// Moves on to the next event, unless that comes after `until`.
    pub fn step(&mut self, until: Millis) -> bool {
        let of_job = |&index: &usize| {
            let job = &self.jobs[index];
            let admitted_at = job.submission.run()?.admitted_at;
            Some(admitted_at + if admitted_at + job.lag > self.now { job.lag } else { job.duration })
        };
        let arrival = self.jobs.get(self.arrived).map(|job| job.submission.submitted_at);
        let Some(next) = self.live.iter().filter_map(of_job).chain(arrival).min().filter(|&next| next <= until) else {
            return false;
        };
        self.usage.advance(&self.shares, next - self.now);
        self.now = next;
        while self.jobs.get(self.arrived).is_some_and(|job| job.submission.submitted_at <= next) {
            self.live.push(self.arrived);
            self.arrived += 1;
        }
        self.settle();
        true
    }

    /// Ends the runs that are over or stopped, and places those that ask.
    pub fn settle(&mut self) {
        for &index in &self.live {
            let job = &mut self.jobs[index];
            let Some(run) = job.submission.run() else { continue };
            if run.stop.is_some() || run.admitted_at + job.duration <= self.now {
                let status = if run.stop.is_some() { JobStatus::Stopped } else { JobStatus::Succeeded };
                job.submission.end_run(Some(status), self.now);
                job.placement.take().iter().flatten().flatten().for_each(|(node, held)| self.free[*node].add(held));
            }
        }
        self.live.retain(|&index| !self.jobs[index].submission.has_ended());
        for &index in &self.live {
            let job = &mut self.jobs[index];
            if job.placement.is_none() && job.submission.run().is_some_and(|run| run.admitted_at + job.lag <= self.now)
            {
                let mut choose = |count: usize| match &mut self.seed {
                    Some(seed) => {
                        *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                        (*seed >> 33) as usize % count
                    }
                    None => 0,
                };
                job.placement = place(&job.submission.need, &mut self.free, &mut choose);
                job.was_stuck |= job.placement.is_none();
            }
        }
    }

    pub fn admit(&mut self, index: usize) {
        let job = &mut self.jobs[index];
        let run = Run {
            id: job.submission.id.clone(),
            admitted_at: self.now,
            status: Some(JobStatus::Running),
            ..Run::default()
        };
        job.submission.stage = Stage::Admitted(run);
        job.first_admitted_at.get_or_insert(self.now);
    }

    /// Returns what Ray would show.
    pub fn snapshot(&self) -> Snapshot {
        let node = |(index, total): (usize, &Resources)| {
            let mut inventory = Inventory::unused(total, Unlisted::Absent);
            for (name, usage) in &mut inventory.resources {
                usage.free = self.free[index].get(name).into();
                usage.reserved = usage.total - usage.free;
            }
            Node { id: Some(format!("n{index}")), labels: Some(Labels::new()), inventory, ..Node::default() }
        };
        let nodes = self.nodes.iter().enumerate().map(node).collect();
        let mut snapshot = Snapshot { taken_at: Some(self.now), nodes, ..Snapshot::default() };
        for job in self.live.iter().map(|&index| &self.jobs[index]).filter(|job| job.submission.run().is_some()) {
            let id = &job.submission.id;
            snapshot.jobs.push(Job { id: id.clone(), kind: JobKind::Submission, ..Job::default() });
            for (number, group) in job.placement.iter().flatten().enumerate() {
                let reservation = |(node, held): &(usize, Resources)| Reservation {
                    bundle: held.clone().into(),
                    node: Some(format!("n{node}")),
                    ..Reservation::default()
                };
                snapshot.groups.push(Group {
                    id: format!("{id}/{number}"),
                    state: GroupState::Created,
                    bundles: group.iter().map(reservation).collect(),
                    job: Some(id.clone()),
                    has_occupant: true,
                    ..Group::default()
                });
            }
        }
        snapshot
    }

    /// Asks rayfit's policy about this snapshot.
    pub fn decide(&self, snapshot: &Snapshot) -> Decision<'_> {
        let live: Vec<&Submission> = self.live.iter().map(|&index| &self.jobs[index].submission).collect();
        queue::decide(snapshot, &live, &self.teams, &self.usage, Limits::default(), self.now)
    }

    /// Runs a round of rayfit's policy, and returns true if that starts or stops a job. `watch` sees the decision first.
    pub fn round(&mut self, mut watch: impl FnMut(&Self, &Decision)) -> bool {
        let decision = self.decide(&self.snapshot());
        watch(self, &decision);
        let position = |job: &Submission| job.number as usize;
        let starts: Vec<usize> = decision.starts.iter().map(|(job, _)| position(job)).collect();
        let victims: Vec<usize> = decision.victims.iter().copied().map(position).collect();
        let reserved = decision.reserved.map(position);
        self.shares = decision.shares;
        starts.iter().for_each(|&index| self.admit(index));
        for &index in &self.live {
            let job = &mut self.jobs[index].submission;
            job.reserved_since = job.reserved_since.or(Some(self.now)).filter(|_| reserved == Some(index));
            if let (Stage::Admitted(run), true) = (&mut job.stage, victims.contains(&index)) {
                run.stop = Some(Stop::Preemption);
            }
        }
        !starts.is_empty() || !victims.is_empty()
    }
}
