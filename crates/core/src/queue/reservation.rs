//! The room that is kept for a blocked job, and which later jobs may go ahead of it.

use std::cell::OnceCell;

use super::admission::{Cluster, Room};
use super::claims;
use super::occupancy::Occupant;
use super::submission::Submission;
use crate::model::resource::GPU;
use crate::model::{Amount, Millis, Need};
use crate::place::Rival;
use crate::search::galloping_search_min;

/// With more occupants than this, only the totals say which of them a job has to wait for.
const MAX_TRIED_SINGLY: usize = 16;

/// A blocked job's hold on the future.
pub struct Reservation<'a> {
    pub job: &'a Submission,
    pub team: &'a str,
    /// When the time limits make room for it, if they do.
    pub at: Option<Millis>,
    /// The room that it is sure to have when it can first start, if that is known.
    room: Option<Room>,
    /// What its team's quota then leaves besides. `None` where no quota binds it.
    spare_gpus: Option<Amount>,
    /// The room once the jobs that were let in before the reservation have ended.
    horizon: OnceCell<Room>,
    /// The claims of the jobs that have gone ahead in this round, and may outlast it.
    ahead: Vec<Rival>,
}

impl<'a> Reservation<'a> {
    /// Makes a reservation that lets a job go ahead only if that wants nothing which this one could use.
    pub fn strict(job: &'a Submission, team: &'a str, quota: Option<Amount>) -> Self {
        let spare_gpus = quota.map(|_| Amount::ZERO);
        Self { job, team, at: None, room: None, spare_gpus, horizon: OnceCell::new(), ahead: Vec::new() }
    }

    /// Finds when a job can start by the time limits or, failing that, which jobs it must wait for in any case.
    ///
    /// `quota` is its team's, if that binds it.
    pub fn new(cluster: &Cluster, job: &'a Submission, team: &'a str, quota: Option<Amount>) -> Self {
        let (need, total) = (&job.need, job.need.total());
        let occupants = &cluster.occupants;
        let counts = |occupant: &Occupant| occupant.team == team && !occupant.is_preemptible();
        let used: Amount = occupants.iter().filter(|it| counts(it)).map(|it| it.charge(GPU)).sum();
        let used_without = |leaving: &[usize]| {
            used - leaving.iter().map(|&at| &occupants[at]).filter(|it| counts(it)).map(Occupant::passing_gpus).sum()
        };
        let may_do = |leaving: &[usize]| {
            quota.is_none_or(|quota| used_without(leaving) + need.gpus() <= quota)
                && cluster.has_totals_without(&total, leaving)
        };
        let room_without = |leaving: &[usize]| {
            may_do(leaving).then(|| cluster.later_without(leaving)).filter(|it| cluster.holds(need, it))
        };

        let mut limited: Vec<usize> = (0..occupants.len()).filter(|&at| occupants[at].ends_at.is_some()).collect();
        limited.sort_by_key(|&at| occupants[at].ends_at);
        let too_few = Vec::from_iter(1..=limited.len()).partition_point(|&count| !may_do(&limited[..count]));
        let does = |more: u64| room_without(&limited[..too_few + more as usize]).is_some();
        let enough = galloping_search_min((limited.len() - too_few) as u64, does).map(|more| too_few + more as usize);
        let at = enough.and_then(|count| occupants[limited[count - 1]].ends_at);

        let leaving: Vec<usize> = match at {
            Some(_) => limited.into_iter().filter(|&index| occupants[index].ends_at <= at).collect(),
            None => indispensable(cluster, need, |occupant| {
                quota.is_some_and(|quota| counts(occupant) && occupant.charge(GPU) + need.gpus() > quota)
            }),
        };
        let room = room_without(&leaving);
        let spare_gpus = quota.map(|quota| (quota - used_without(&leaving) - need.gpus()).when(room.is_some()));
        Self { at, room, spare_gpus, ..Self::strict(job, team, quota) }
    }

    /// Returns true if a job that starts now may still run when this one could start.
    pub fn is_outlasted_by(&self, job: &Submission, now: Millis) -> bool {
        self.at.zip(job.time_limit).is_none_or(|(at, limit)| now.saturating_add(limit) > at)
    }

    /// Returns true if a job of this team, which outlasts the reservation, cannot delay it.
    pub fn allows(&self, cluster: &Cluster, job: &Submission, team: &str) -> bool {
        if self.spare_gpus.is_some_and(|spare| self.charge(job, team) > spare) {
            return false;
        }
        let rivals = [&self.ahead[..], &rivals(cluster, job)].concat();
        if let Some(room) = &self.room {
            return room.keeps(&room.rivals(&self.job.need), &rivals);
        }
        let (claims, rivals) = (claims::of(&self.job.need), Vec::from_iter(&rivals));
        let is_untouched = |room: &Room| claims.iter().all(|own| room.contention.is_untouched(&own.bundle, &rivals));
        is_untouched(cluster.horizon()) && is_untouched(self.horizon(cluster))
    }

    /// Counts a job that has gone ahead and outlasts the reservation.
    pub fn note(&mut self, cluster: &Cluster, job: &Submission, team: &str) {
        self.spare_gpus = self.spare_gpus.map(|spare| spare - self.charge(job, team));
        self.ahead.extend(rivals(cluster, job));
    }

    /// A preemptible job takes nothing from a quota, since it gives way to the team's other jobs.
    fn charge(&self, job: &Submission, team: &str) -> Amount {
        job.need.gpus().when(team == self.team && !job.is_preemptible)
    }

    /// The jobs that went ahead in earlier rounds stay, so that together they cannot take more than the slack.
    fn horizon<'b>(&'b self, cluster: &'b Cluster) -> &'b Room {
        let went_ahead = |it: &Occupant| self.job.reserved_since.is_some_and(|since| it.admitted_at > Some(since));
        match cluster.occupants.iter().any(went_ahead) {
            true => self.horizon.get_or_init(|| cluster.with_only(went_ahead)),
            false => cluster.horizon(),
        }
    }
}

fn rivals(cluster: &Cluster, job: &Submission) -> Vec<Rival> {
    claims::of(&job.need).into_iter().map(|claim| cluster.soon().contention.rival_now(claim)).collect()
}

/// Returns the occupants that must end before the need can start, in whichever order the jobs end.
fn indispensable(cluster: &Cluster, need: &Need, fills_quota: impl Fn(&Occupant) -> bool) -> Vec<usize> {
    let total = need.total();
    let is_few = cluster.occupants.len() <= MAX_TRIED_SINGLY;
    let is_in_the_way = |occupant: &Occupant| {
        let is_short = |(name, amount)| cluster.horizon().unclaimed(name) - occupant.passing.get(name) < amount;
        fills_quota(occupant)
            || total.iter().any(is_short)
            || (is_few && !cluster.suits(need, &cluster.with_only(|other| std::ptr::eq(other, occupant))))
    };
    (0..cluster.occupants.len()).filter(|&at| is_in_the_way(&cluster.occupants[at])).collect()
}
