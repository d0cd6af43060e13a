//! Who has a part of the cluster, and until when.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use super::claims;
use super::submission::Submission;
use super::teams::Teams;
use crate::capacity::{Hold, Holder, Scenario, Scenarios};
use crate::jobs::Owner;
use crate::model::resource::{self, GPU};
use crate::model::{Amount, Bundle, Job, Kind, Millis, Need, NeedSource, Part, Request, Resources, Snapshot};
use crate::place::{Claim, may_fit};
use crate::thresholds::{LONG, VERY_LONG};

/// The peak of a job with more kinds of request than this is not kept.
const MAX_PEAK_PARTS: usize = 64;
const MAX_DEMANDS: usize = 64;

/// A job that holds resources or has been promised some, or a Serve application.
#[derive(Default)]
pub struct Occupant<'a> {
    pub name: &'a str,
    pub team: &'a str,
    /// `None` for work that came past the queue.
    pub submission: Option<&'a Submission>,
    /// What ends with it. A Serve application, and a job that ended long ago, have nothing here.
    pub holders: Vec<Holder>,
    /// What those hold.
    pub passing: Resources,
    /// All that it holds.
    pub held: Resources,
    /// What it was let in for, and does not hold.
    pub unshown: Vec<Claim>,
    pub has_demand: bool,
    pub admitted_at: Option<Millis>,
    /// By its time limit, or now if it is ending.
    pub ends_at: Option<Millis>,
    pub is_ending: bool,
}

impl<'a> Occupant<'a> {
    /// Describes a job that has been let in, and holds nothing yet.
    pub fn admitted(submission: &'a Submission, need: &Need, teams: &'a Teams, at: Millis) -> Self {
        Self {
            name: &submission.id,
            team: teams.charged(submission.team.as_deref(), submission.user.as_deref()),
            submission: Some(submission),
            unshown: claims::of(need),
            admitted_at: Some(at),
            ends_at: submission.time_limit.map(|limit| at.saturating_add(limit)),
            ..Self::default()
        }
    }

    /// Returns what it holds of a resource, and has been promised besides.
    pub fn charge(&self, name: &str) -> Amount {
        let promised = self.unshown.iter().map(|claim| claim.bundle.resources.get(name).times(claim.count));
        self.held.get(name) + promised.sum()
    }

    /// Returns the GPUs that its end gives back to its team.
    pub fn passing_gpus(&self) -> Amount {
        self.charge(GPU) - (self.held.get(GPU) - self.passing.get(GPU))
    }

    /// Returns true if the queue may stop it for another job.
    pub fn is_preemptible(&self) -> bool {
        self.submission.is_some_and(|submission| submission.is_preemptible)
    }

    /// Describes what it holds, as an estimate for its next run. Returns `None` unless that is more than before.
    ///
    /// The entrypoint's own resources are left out, since each submission states them anew.
    pub fn new_peak(&self, snapshot: &Snapshot) -> Option<Need> {
        let peak = &self.submission?.peak;
        let size = |amount: &dyn Fn(&str) -> Amount| [GPU, resource::CPU].map(amount);
        let entrypoint = self.holders.iter().find_map(|&holder| match holder {
            Holder::Work(index) if snapshot.work[index].is_entrypoint() => Some((holder, &snapshot.work[index])),
            _ => None,
        });
        let of_entrypoint = |name: &str| entrypoint.map_or(Amount::ZERO, |(_, work)| work.resources.get(name));
        if size(&|name| self.passing.get(name) - of_entrypoint(name)) <= size(&|name| peak.amount(name)) {
            return None;
        }
        let anywhere = |resources: &Resources| Bundle::from(resources.only(|name| !resource::is_node_pin(name)));
        let mut counts: BTreeMap<Request, u64> = BTreeMap::new();
        for &holder in self.holders.iter().filter(|&&holder| entrypoint.is_none_or(|(own, _)| own != holder)) {
            let request = match holder {
                Holder::Work(index) => Request::single(anywhere(&snapshot.work[index].resources)),
                Holder::Group(index) => {
                    let group = &snapshot.groups[index];
                    Request::new(
                        group.bundles.iter().map(|it| anywhere(&it.bundle.resources)).collect(),
                        group.strategy,
                    )
                }
            };
            *counts.entry(request).or_default() += 1;
        }
        let parts: Vec<Part> = counts.iter().map(|(request, &count)| Part::new(request, count)).collect();
        (parts.len() <= MAX_PEAK_PARTS).then_some(Need { source: NeedSource::LastRun, parts })
    }
}

/// Returns the snapshot with no more free on any node than its groups and actors leave.
///
/// The nodes' figures lag those tables. A job that is seen to hold its resources must not seem to leave them free.
pub fn settled(snapshot: &Snapshot) -> Cow<'_, Snapshot> {
    let nodes = snapshot.nodes_by_id();
    let bundles = snapshot.groups.iter().flat_map(|group| group.placed());
    let actors = snapshot.work.iter().filter(|work| work.kind == Kind::Actor && work.inside.is_none());
    let holds = (bundles.map(|(_, node, placed)| (node, &placed.bundle.resources)))
        .chain(actors.filter_map(|actor| Some((actor.node.as_deref()?, &actor.resources))));
    let mut held = vec![Resources::default(); snapshot.nodes.len()];
    for (node, resources) in holds {
        nodes.get(node).into_iter().for_each(|&node| held[node].add(resources));
    }
    let mut settled = Cow::Borrowed(snapshot);
    for (node, held) in held.iter().enumerate() {
        for (name, amount) in held.iter() {
            let usage = snapshot.nodes[node].inventory.usage(name);
            let left = usage.total - amount.into();
            if left.at_most < usage.free.at_most
                && let Some(usage) = settled.to_mut().nodes[node].inventory.resources.get_mut(name)
            {
                usage.free = usage.free.min(left);
            }
        }
    }
    settled
}

/// Lists the occupants: the admitted submissions, and every other owner of something.
pub fn occupants<'a>(
    scenarios: &Scenarios<'a>,
    admitted: &[&'a Submission],
    teams: &'a Teams,
    now: Millis,
) -> Vec<Occupant<'a>> {
    let snapshot = scenarios.snapshot;
    let submissions: HashMap<&str, usize> =
        snapshot.jobs.iter().enumerate().filter_map(|(index, job)| Some((job.submission_id()?, index))).collect();
    let (mut occupants, mut positions) = (Vec::new(), BTreeMap::new());
    for (&submission, run) in admitted.iter().filter_map(|submission| Some((submission, submission.run()?))) {
        positions.extend(submissions.get(run.id.as_str()).map(|&job| (Some(Owner::Job(job)), occupants.len())));
        let occupant = Occupant::admitted(submission, &Need::default(), teams, run.admitted_at);
        let ends_at = if run.stop.is_some() { Some(now) } else { occupant.ends_at.map(|end| end.max(now)) };
        occupants.push(Occupant { ends_at, is_ending: run.stop.is_some(), ..occupant });
    }

    for hold in scenarios.holds() {
        let owner = Owner::of_holder(snapshot, &scenarios.jobs, hold.holder);
        let position = *positions.entry(owner).or_insert_with(|| {
            occupants.push(outsider(snapshot, owner, teams, now));
            occupants.len() - 1
        });
        let occupant = &mut occupants[position];
        occupant.held.add(hold.resources);
        if !is_detached(snapshot, hold) && owner.is_none_or(|owner| will_end(snapshot, owner)) {
            occupant.passing.add(hold.resources);
            occupant.holders.extend((occupant.holders.last() != Some(&hold.holder)).then_some(hold.holder));
        }
    }

    for occupant in &mut occupants {
        let Some(Submission { need, .. }) = occupant.submission else { continue };
        let is_doubted = need.source == NeedSource::LastRun && occupant.admitted_at < now.checked_sub(VERY_LONG);
        occupant.unshown = if is_doubted { Vec::new() } else { claims::unshown(need, &occupant.held) };
    }
    add_demands(scenarios, &positions, &mut occupants);
    occupants
}

fn outsider<'a>(snapshot: &'a Snapshot, owner: Option<Owner<'a>>, teams: &'a Teams, now: Millis) -> Occupant<'a> {
    match owner {
        None => Occupant::default(),
        Some(Owner::Application(name)) => Occupant { name, ..Occupant::default() },
        Some(Owner::Job(job)) => {
            let job = &snapshot.jobs[job];
            let is_ending = job.has_ended() && has_just_ended(snapshot, job);
            Occupant {
                name: job.queue_id(),
                team: teams.charged(job.team.as_deref(), job.user.as_deref()),
                ends_at: is_ending.then_some(now),
                is_ending,
                ..Occupant::default()
            }
        }
    }
}

fn has_just_ended(snapshot: &Snapshot, job: &Job) -> bool {
    snapshot.age(job.ended_at).is_some_and(|age| age < LONG)
}

fn will_end(snapshot: &Snapshot, owner: Owner) -> bool {
    owner.job().map(|job| &snapshot.jobs[job]).is_some_and(|job| !job.has_ended() || has_just_ended(snapshot, job))
}

fn is_detached(snapshot: &Snapshot, hold: &Hold) -> bool {
    match hold.holder {
        Holder::Group(index) => snapshot.groups[index].is_detached,
        // Ray makes a job's supervisor detached, and ends it with the job all the same.
        Holder::Work(index) => snapshot.work[index].is_detached && !snapshot.work[index].is_entrypoint(),
    }
}

/// Counts what already waits in Ray.
///
/// The group that an admitted job of unknown need waits for is taken as its need. Any other demand counts only if it
/// fits now, since Ray is then about to place it.
fn add_demands(scenarios: &Scenarios, positions: &BTreeMap<Option<Owner>, usize>, occupants: &mut Vec<Occupant>) {
    let mut about_to_start = Vec::new();
    for demand in scenarios.snapshot.demands.iter().filter(|demand| demand.inside.is_none()).take(MAX_DEMANDS) {
        let as_claims = |count| claims::of(&Need { parts: vec![Part::new(&demand.request, count)], ..Need::default() });
        let mut unclaimed = demand.count;
        for waiter in &demand.waiters {
            let position =
                Owner::of(&scenarios.jobs, &waiter.name, &waiter.job).and_then(|it| positions.get(&Some(it)));
            let Some(occupant) = position.map(|&position| &mut occupants[position]) else { continue };
            let is_unknown = occupant.submission.is_some_and(|it| it.need.source == NeedSource::Unknown);
            if is_unknown && demand.kind == Kind::Group && occupant.held.is_empty() && occupant.unshown.is_empty() {
                occupant.unshown = as_claims(1);
            }
            occupant.has_demand = true;
            unclaimed = unclaimed.saturating_sub(if occupant.unshown.is_empty() { 0 } else { waiter.count });
        }
        // A demand that stays although it fits has a cause of its own, which must not stop the queue.
        let is_new = scenarios.snapshot.age(demand.since()).is_some_and(|age| age < crate::thresholds::SETTLING);
        if unclaimed > 0 && is_new && may_fit(&demand.request, scenarios.at(Scenario::Free), super::STEPS) {
            about_to_start.extend(as_claims(unclaimed));
        }
    }
    if !about_to_start.is_empty() {
        occupants.push(Occupant { unshown: about_to_start, has_demand: true, ..Occupant::default() });
    }
}
