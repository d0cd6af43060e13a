//! The order of the waiting jobs: by priority, then by fair share among teams, then by age.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::submission::Submission;
use super::teams::Teams;
use crate::model::resource::{CPU, GPU};
use crate::model::{Amount, Millis, Snapshot};

const HOUR: Millis = 3_600_000;
/// A job that has waited this long goes before every priority, so that none starves.
pub const MAX_WAIT: Millis = 24 * HOUR;
const HALF_LIFE: Millis = 24 * HOUR;

/// Each team's share of the cluster times hours, with older use counting ever less.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage(pub BTreeMap<String, f64>);

impl Usage {
    /// Lets time pass in which the teams had these shares.
    pub fn advance(&mut self, shares: &BTreeMap<String, f64>, elapsed: Millis) {
        const NEGLIGIBLE: f64 = 1e-9;
        let kept = 0.5_f64.powf(elapsed as f64 / HALF_LIFE as f64);
        self.0.values_mut().for_each(|used| *used *= kept);
        for (team, share) in shares {
            *self.0.entry(team.clone()).or_default() += share * elapsed as f64 / HOUR as f64;
        }
        self.0.retain(|_, used| *used > NEGLIGIBLE);
    }
}

/// A cluster's CPUs and GPUs.
#[derive(Clone, Copy)]
pub struct Size([f64; 2]);

impl Size {
    /// Adds up the nodes.
    pub fn of(snapshot: &Snapshot) -> Self {
        Self([CPU, GPU].map(|name| snapshot.usage(name).total.at_least.to_f64().max(1.0)))
    }

    /// Returns the larger of the shares of the CPUs and of the GPUs.
    pub fn share(self, amount: impl Fn(&str) -> Amount) -> f64 {
        [CPU, GPU].into_iter().zip(self.0).map(|(name, all)| amount(name).to_f64() / all).fold(0.0, f64::max)
    }
}

/// Returns true if a job has waited so long that it goes before every priority.
pub fn is_overdue(job: &Submission, now: Millis) -> bool {
    now.saturating_sub(job.waiting_since) >= MAX_WAIT
}

/// Puts the jobs in order, each with its team.
///
/// What a team holds now, and each of its jobs that comes earlier, counts as an hour of use. So a burst from one team
/// takes turns with the others' jobs at once. Use is measured against the team's quota, or else against an equal part.
pub fn sorted<'a>(
    jobs: impl Iterator<Item = &'a Submission>,
    teams: &'a Teams,
    usage: &Usage,
    shares: &BTreeMap<String, f64>,
    size: Size,
    now: Millis,
) -> Vec<(&'a Submission, &'a str)> {
    let rank = |job: &Submission| {
        let is_overdue = is_overdue(job, now);
        (!is_overdue, Reverse(if is_overdue { 0 } else { job.priority }), job.reserved_since.is_none())
    };
    let mut jobs: Vec<_> = jobs.map(|job| (rank(job), job)).collect();
    jobs.sort_by_key(|(rank, job)| (*rank, job.number));

    let equal_part = 1.0 / teams.0.len().max(1) as f64;
    let part = |team: &str| match teams.quota(team).filter(|quota| !quota.is_zero()) {
        Some(quota) => size.share(|name| quota.when(name == GPU)),
        None => equal_part,
    };
    let mut used: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    let mut scored = Vec::with_capacity(jobs.len());
    for (rank, job) in jobs {
        let team = teams.charged(job.team.as_deref(), job.user.as_deref());
        let so_far = || [&usage.0, shares].iter().filter_map(|figures| figures.get(team)).sum();
        let (used, part) = used.entry(team).or_insert_with(|| (so_far(), part(team)));
        scored.push((rank, if rank.0 { *used / *part } else { 0.0 }, job, team));
        *used += size.share(|name| job.need.amount(name));
    }
    scored.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    scored.into_iter().map(|(.., job, team)| (job, team)).collect()
}
