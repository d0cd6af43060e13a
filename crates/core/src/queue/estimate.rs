//! When the jobs behind the first blocked one would start, if each job ran to its time limit.
//!
//! It counts totals and no nodes, and lets no job go ahead of another.

use super::admission::Cluster;
use super::claims;
use super::submission::Submission;
use crate::model::{Amount, Millis, Resources};

/// What is free from one moment on, and what comes back later.
pub struct Timeline {
    at: Millis,
    taken: Resources,
    given_back: Resources,
    /// The latest first.
    ends: Vec<(Millis, Resources)>,
}

impl Timeline {
    /// Starts at the present.
    pub fn new(cluster: &Cluster, now: Millis) -> Self {
        let end = |it: &super::occupancy::Occupant| {
            Some((it.ends_at?, [&it.passing, &claims::total(&it.unshown)].into_iter().sum()))
        };
        let mut ends: Vec<_> = cluster.occupants.iter().filter_map(end).collect();
        ends.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        Self { at: now, taken: Resources::default(), given_back: Resources::default(), ends }
    }

    /// Starts a job once there is enough for it, and no earlier than `earliest`. Returns `None` if no limit makes enough.
    pub fn start(&mut self, cluster: &Cluster, job: &Submission, earliest: Millis) -> Option<Millis> {
        let total = job.need.total();
        self.at = self.at.max(earliest);
        let is_enough = |timeline: &Self, (name, amount): (&str, Amount)| {
            cluster.now.unclaimed(name) + timeline.given_back.get(name) >= timeline.taken.get(name) + amount
        };
        while !total.iter().all(|each| is_enough(self, each)) {
            let (at, resources) = self.ends.pop()?;
            self.at = self.at.max(at);
            self.given_back.add(&resources);
        }
        self.taken.add(&total);
        if let Some(end) = job.time_limit.map(|limit| self.at.saturating_add(limit)) {
            self.ends.insert(self.ends.partition_point(|(at, _)| *at > end), (end, total));
        }
        Some(self.at)
    }
}
