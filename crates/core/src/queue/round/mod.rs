//! One round of the queue: each waiting job in turn starts, gets a reservation, or waits.

mod summary;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::admission::{Chance, Cluster};
use super::occupancy::{self, Occupant};
use super::order::{self, Size, Usage};
use super::reservation::Reservation;
use super::submission::{Stage, Submission};
use super::teams::Teams;
use super::{STEPS, preemption};
use crate::capacity::{Scenario, Scenarios};
use crate::check;
use crate::ledger::Blamed;
use crate::model::resource::GPU;
use crate::model::{Amount, JobStatus, Millis, Need, NeedSource, Reason, Snapshot};
use crate::place::may_fit;
use crate::thresholds::LONG;

/// Behind a reservation, at most this many different needs are put to the solver in one round.
const MAX_TRIED: usize = 200;
/// Further teams that are at their quota get reservations that let nothing go ahead.
const MAX_RESERVATIONS: usize = 8;
/// This many jobs are tried, to see whether borrowers keep any of them from its quota.
const MAX_OWNERS: usize = 8;

/// How many jobs may be in a state that costs the head memory or time.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Running jobs whose need is not known.
    pub unknown: u64,
    /// Jobs that have been let in, and that Ray is not running yet.
    pub starting: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { unknown: 8, starting: 32 }
    }
}

/// Why one job goes on waiting.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// From 1. A job that is held has none.
    pub place: Option<u64>,
    pub reason: Reason,
    pub starts_at: Option<Millis>,
    /// Who has most of what it waits for.
    pub holders: Arc<[Blamed]>,
}

/// What a round has decided.
#[derive(Default)]
pub struct Decision<'a> {
    /// The jobs to let in. One whose estimate could never be met comes with `true`, and starts as of unknown need.
    pub starts: Vec<(&'a Submission, bool)>,
    /// The other waiting jobs, in order.
    pub waits: Vec<(&'a Submission, Verdict)>,
    /// The job that has the cluster's reservation.
    pub reserved: Option<&'a Submission>,
    pub victims: Vec<&'a Submission>,
    /// The running jobs that now hold more than ever.
    pub peaks: Vec<(&'a Submission, Need)>,
    /// What admitted jobs have yet to ask Ray for.
    pub promised: Need,
    /// The waiting jobs that more nodes would serve, in order.
    pub wanted: Vec<&'a Submission>,
    /// Each team's present share of the cluster.
    pub shares: BTreeMap<String, f64>,
    /// The GPUs that each team holds or has been promised.
    pub gpus: BTreeMap<String, Amount>,
}

/// The GPUs that a team holds or has been promised.
#[derive(Clone, Copy, Default)]
struct Charged {
    all: Amount,
    /// The part that is not preemptible, which may never exceed the quota.
    firm: Amount,
}

enum Outcome {
    Starts { is_estimate_dropped: bool },
    Waits(Reason),
}

struct Round<'a, 's> {
    cluster: Cluster<'s>,
    teams: &'a Teams,
    limits: Limits,
    now: Millis,
    charged: BTreeMap<&'s str, Charged>,
    unknown: u64,
    starting: u64,
    /// The reservation that binds every job, and those of jobs at their quota, each of which binds one team.
    first: Option<Reservation<'a>>,
    of_teams: BTreeMap<&'a str, Reservation<'a>>,
    /// The first waiting jobs that could claim their team's quota.
    owners: Vec<(&'a Submission, &'a str)>,
    /// Room only shrinks within a round, so a need that was refused stays so.
    refused: HashMap<&'a Need, Reason>,
    /// The needs that have been found to have room since a job was last let in.
    with_room: HashSet<&'a Need>,
    held_back: HashMap<(&'a Need, &'a str, [bool; 3]), Reason>,
    decision: Decision<'a>,
}

/// Decides one round for all the submissions that have not ended.
pub fn decide<'a>(
    snapshot: &Snapshot,
    submissions: &[&'a Submission],
    teams: &'a Teams,
    usage: &Usage,
    limits: Limits,
    now: Millis,
) -> Decision<'a> {
    let snapshot = &*occupancy::settled(snapshot);
    let scenarios = Scenarios::new(snapshot);
    let admitted: Vec<&Submission> = submissions.iter().copied().filter(|job| job.run().is_some()).collect();
    let occupants = occupancy::occupants(&scenarios, &admitted, teams, now);

    let (size, mut decision) = (Size::of(snapshot), Decision::default());
    let mut charged: BTreeMap<&str, Charged> = BTreeMap::new();
    for occupant in &occupants {
        charged.entry(occupant.team).or_default().add(occupant);
        *decision.shares.entry(occupant.team.to_owned()).or_default() += size.share(|name| occupant.charge(name));
    }
    let peaks =
        admitted.iter().zip(&occupants).filter_map(|(&job, occupant)| Some((job, occupant.new_peak(snapshot)?)));
    decision.peaks = peaks.collect();

    let waiting = submissions.iter().copied().filter(|job| job.stage == Stage::Waiting);
    let queue = order::sorted(waiting.clone().filter(|job| !job.is_held), teams, usage, &decision.shares, size, now);
    let mut round = Round {
        cluster: Cluster::new(&scenarios, occupants, now),
        unknown: admitted.iter().filter(|job| job.need.parts.is_empty()).count() as u64,
        starting: admitted.iter().filter(|job| job.status() == JobStatus::Pending).count() as u64,
        first: None,
        owners: Vec::new(),
        of_teams: BTreeMap::new(),
        refused: HashMap::new(),
        with_room: HashSet::new(),
        held_back: HashMap::new(),
        teams,
        limits,
        now,
        charged,
        decision,
    };
    // A victim must not take back the room that it was stopped for.
    let reserved_since = waiting.clone().find_map(|job| job.reserved_since);
    let has_given_way = |job: &Submission| {
        let is_requeued = !job.earlier_runs.is_empty() && job.reserved_since.is_none();
        is_requeued && reserved_since.is_some_and(|since| job.waiting_since >= since)
    };
    // A job also borrows if it takes the quota from its team's waiting jobs, which would only stop it again.
    let mut firm: BTreeMap<&str, (Amount, i64)> = BTreeMap::new();
    for (job, team) in queue.iter().filter(|(job, _)| !job.is_preemptible && !job.need.gpus().is_zero()) {
        let (gpus, priority) = firm.entry(team).or_insert((Amount::ZERO, job.priority));
        (*gpus, *priority) = (*gpus + job.need.gpus(), job.priority.max(*priority));
    }
    round.owners = queue.iter().copied().filter(|(job, team)| round.is_owner(job, team)).take(MAX_OWNERS).collect();
    let mut borrowers = Vec::new();
    for (job, team) in queue {
        let spoken_for = firm.get(team).map_or(Amount::ZERO, |&(gpus, priority)| gpus.when(priority >= job.priority));
        match (round.would_borrow(job, team, spoken_for) && !order::is_overdue(job, now)) || has_given_way(job) {
            true => borrowers.push((job, team)),
            false => round.consider(job, team, &admitted),
        }
    }
    borrowers.into_iter().for_each(|(job, team)| round.consider(job, team, &admitted));

    let mut decision = round.finish();
    let held =
        waiting.filter(|job| job.is_held).map(|job| (job, Verdict { reason: Reason::Held, ..Verdict::default() }));
    decision.waits.extend(held);
    decision
}

/// An estimate is no reason to stop anything.
fn is_firm_gpu_need(need: &Need) -> bool {
    !need.gpus().is_zero() && need.source != NeedSource::LastRun
}

impl Charged {
    fn add(&mut self, occupant: &Occupant) {
        self.all += occupant.charge(GPU);
        self.firm += occupant.charge(GPU).when(!occupant.is_preemptible());
    }
}

impl<'a: 's, 's> Round<'a, 's> {
    fn charged(&self, team: &str) -> Charged {
        self.charged.get(team).copied().unwrap_or_default()
    }

    fn would_borrow(&self, job: &Submission, team: &str, spoken_for: Amount) -> bool {
        let quota = self.teams.quota(team).filter(|_| job.is_preemptible && !job.need.gpus().is_zero());
        quota.is_some_and(|quota| self.charged(team).all + spoken_for + job.need.gpus() > quota)
    }

    fn consider(&mut self, job: &'a Submission, team: &'a str, admitted: &[&'a Submission]) {
        let is_estimate_dropped = match self.judge(job, team, admitted) {
            Outcome::Starts { is_estimate_dropped } => is_estimate_dropped,
            Outcome::Waits(reason) => {
                let place = Some(self.decision.waits.len() as u64 + 1);
                return self.decision.waits.push((job, Verdict { place, reason, ..Verdict::default() }));
            }
        };
        let unknown = Need::default();
        let need = if is_estimate_dropped { &unknown } else { &job.need };
        for reservation in self.first.iter_mut().chain(self.of_teams.get_mut(team)) {
            if !is_estimate_dropped && reservation.is_outlasted_by(job, self.now) {
                reservation.note(&self.cluster, job, team);
            }
        }
        let occupant = Occupant::admitted(job, need, self.teams, self.now);
        self.charged.entry(team).or_default().add(&occupant);
        self.cluster.admit(occupant);
        self.with_room.clear();
        self.unknown += u64::from(need.parts.is_empty());
        self.starting += 1;
        self.decision.starts.push((job, is_estimate_dropped));
    }

    fn judge(&mut self, job: &'a Submission, team: &'a str, admitted: &[&'a Submission]) -> Outcome {
        let (need, quota) = (&job.need, self.teams.quota(team).filter(|_| !job.is_preemptible));
        let exceeds_quota = quota.is_some_and(|quota| need.gpus() > quota);
        let is_estimate_dropped =
            need.source == NeedSource::LastRun && (exceeds_quota || self.cluster.best_chance(need) == Chance::Never);
        let used = self.charged(team).firm;
        let full_quota = quota.filter(|&quota| used >= quota && !used.is_zero());
        let wait = match full_quota.filter(|_| need.may_hide_gpus() || is_estimate_dropped) {
            Some(quota) => Some(Reason::Quota { quota, used }),
            None if need.parts.is_empty() || is_estimate_dropped => self.wait_of_unknown(team),
            None => self.wait_of_known(job, team, quota, admitted),
        };
        wait.map_or(Outcome::Starts { is_estimate_dropped }, Outcome::Waits)
    }

    /// A job of unknown need is let in at once, unless another job is overdue.
    fn wait_of_unknown(&self, team: &str) -> Option<Reason> {
        let mut reserved = self.first.iter().chain(self.of_teams.get(team)).map(|reservation| reservation.job);
        if let Some(overdue) = reserved.find(|job| order::is_overdue(job, self.now)) {
            Some(Reason::Behind { job: overdue.id.clone() })
        } else if self.unknown >= self.limits.unknown {
            Some(Reason::UnknownLimit(self.limits.unknown))
        } else {
            self.starting_limit()
        }
    }

    fn starting_limit(&self) -> Option<Reason> {
        (self.starting >= self.limits.starting).then_some(Reason::StartingLimit(self.limits.starting))
    }

    fn wait_of_known(
        &mut self,
        job: &'a Submission,
        team: &'a str,
        quota: Option<Amount>,
        admitted: &[&'a Submission],
    ) -> Option<Reason> {
        let (need, used) = (&job.need, self.charged(team).firm);
        let quota = quota.filter(|_| !need.gpus().is_zero());
        let is_behind_team = self.of_teams.contains_key(team);
        if let Some(quota) = quota.filter(|&quota| used + need.gpus() > quota) {
            if !is_behind_team && need.gpus() <= quota && self.cluster.best_chance(need) > Chance::Never {
                let reservation = match self.of_teams.len() < MAX_RESERVATIONS {
                    true => Reservation::new(&self.cluster, job, team, Some(quota)),
                    false => Reservation::strict(job, team, Some(quota)),
                };
                self.of_teams.insert(team, reservation);
            }
            return Some(Reason::Quota { quota, used });
        }

        let may_reserve = self.first.is_none() && !is_behind_team;
        if !may_reserve && let Some(reason) = self.starting_limit() {
            return Some(reason);
        }
        let Some(reason) = self.lack_of_room(need, team) else {
            let reason = self.starting_limit().or_else(|| self.reservation_in_the_way(job, team));
            // It keeps its turn while it waits for other jobs to start.
            self.decision.reserved = self.decision.reserved.or(Some(job).filter(|_| may_reserve && reason.is_some()));
            return reason;
        };
        let is_hopeless = match may_reserve {
            true => self.cluster.best_chance(need) == Chance::Never,
            false => self.cluster.horizon().short_of(need).is_some(),
        };
        if is_hopeless {
            return Some(self.why_hopeless(need));
        }
        if !may_reserve || self.decision.reserved.is_some() {
            return Some(reason);
        }
        Some(self.reserve(job, team, quota, admitted).unwrap_or(reason))
    }

    /// Gives a job the cluster's reservation. Returns its reason to wait, if borrowers are stopped for it.
    fn reserve(
        &mut self,
        job: &'a Submission,
        team: &'a str,
        quota: Option<Amount>,
        admitted: &[&'a Submission],
    ) -> Option<Reason> {
        // An owner cannot pass this job, so it gets its quota back only if the borrowers make way for this one.
        let is_ahead_of_owner = || self.teams.quota(team).is_none() && self.has_owner_kept_out();
        let may_preempt = (self.is_owner(job, team) || (is_firm_gpu_need(&job.need) && is_ahead_of_owner()))
            && !self.may_soon_fit(&job.need);
        let victims = may_preempt.then(|| preemption::victims(&self.cluster, self.teams, job, team)).flatten();
        for &victim in victims.iter().flatten() {
            self.cluster.stop(victim);
            self.decision.victims.push(admitted[victim]);
        }
        self.first = Some(Reservation::new(&self.cluster, job, team, quota));
        self.decision.reserved = Some(job);
        let is_preempted = |it: &&&Submission| it.run().is_some_and(|run| run.stop == Some(super::Stop::Preemption));
        let stopping = admitted.iter().filter(is_preempted).chain(&self.decision.victims);
        let jobs: Vec<String> = stopping.map(|victim| victim.id.clone()).collect();
        (!jobs.is_empty()).then_some(Reason::Preempting { jobs })
    }

    /// Returns true if the job is within its team's quota, and so may have borrowers stopped.
    fn is_owner(&self, job: &Submission, team: &str) -> bool {
        let is_within = |quota| self.charged(team).firm + job.need.gpus() <= quota;
        self.teams.quota(team).is_some_and(is_within)
            && is_firm_gpu_need(&job.need)
            && !self.would_borrow(job, team, Amount::ZERO)
    }

    /// Returns true if an owner waits that would fit but for borrowers.
    fn has_owner_kept_out(&self) -> bool {
        let has_started = |job| self.decision.starts.iter().any(|(started, _)| std::ptr::eq(*started, job));
        let mut waiting = self.owners.iter().filter(|(job, team)| !has_started(*job) && self.is_owner(job, team));
        waiting.any(|(job, team)| {
            preemption::victims(&self.cluster, self.teams, job, team).is_some_and(|victims| !victims.is_empty())
        })
    }

    /// Returns true if the need may fit as soon as the jobs that have just been let in have taken their places.
    fn may_soon_fit(&self, need: &Need) -> bool {
        let is_starting = |it: &Occupant| !it.unshown.is_empty() && it.admitted_at > self.now.checked_sub(LONG);
        self.refused.get(need) == Some(&Reason::Contested) && self.cluster.occupants.iter().any(is_starting)
    }

    fn lack_of_room(&mut self, need: &'a Need, team: &str) -> Option<Reason> {
        let room = &self.cluster.now;
        if let Some(name) = room.short_of(need) {
            return Some(Reason::Short { resource: name.to_owned(), free: room.unclaimed(name) });
        }
        if let Some(reason) = self.refused.get(need) {
            return Some(reason.clone());
        }
        let reservation = self.first.as_ref().or(self.of_teams.get(team));
        if let Some(reservation) = reservation.filter(|_| self.refused.len() + self.held_back.len() >= MAX_TRIED) {
            return Some(Reason::Behind { job: reservation.job.id.clone() });
        }
        if self.with_room.contains(need) || self.cluster.admits(need, room) {
            self.with_room.insert(need);
            return None;
        }
        let reason = if self.cluster.suits(need, room) { Reason::Contested } else { Reason::Fragmented };
        Some(self.refused.entry(need).or_insert(reason).clone())
    }

    fn reservation_in_the_way(&mut self, job: &'a Submission, team: &'a str) -> Option<Reason> {
        let outlasted = [self.first.as_ref(), self.of_teams.get(team)]
            .map(|reservation| reservation.filter(|it| it.is_outlasted_by(job, self.now)));
        let key = (&job.need, team, [outlasted[0].is_some(), outlasted[1].is_some(), job.is_preemptible]);
        if let Some(reason) = self.held_back.get(&key) {
            return Some(reason.clone());
        }
        let delayed = outlasted.into_iter().flatten().find(|it| !it.allows(&self.cluster, job, team))?;
        Some(self.held_back.entry(key).or_insert(Reason::Behind { job: delayed.job.id.clone() }).clone())
    }

    fn why_hopeless(&mut self, need: &'a Need) -> Reason {
        let emptied = self.cluster.scenarios.at(Scenario::Emptied);
        let is_short = need.total().iter().any(|(name, amount)| emptied.free(name).at_most < amount);
        let has_lasting = || self.cluster.occupants.iter().any(|occupant| occupant.held != occupant.passing);
        match !is_short && has_lasting() && may_fit(&check::request_of(need), emptied, STEPS) {
            true => Reason::LastingHolders,
            false => Reason::NeedsNodes,
        }
    }
}
