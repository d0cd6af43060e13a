//! The end of a round: each waiting job's holders and estimate, and what more nodes would serve.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Decision, Round, Verdict};
use crate::ledger::Blamed;
use crate::model::resource::GPU;
use crate::model::{Amount, Reason};
use crate::queue::claims;
use crate::queue::estimate::Timeline;
use crate::queue::occupancy::Occupant;
use crate::queue::submission::Submission;

/// Only this many of the first jobs get a start estimate, or have nodes asked for.
const FOREMOST: usize = 100;
const MAX_HOLDERS: usize = 3;

/// Which holders of a resource are in a job's way.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Among<'a> {
    All,
    /// Its jobs that are not preemptible.
    Team(&'a str),
    /// Those that outlast every job.
    Lasting,
}

impl<'a: 's, 's> Round<'a, 's> {
    /// Completes the decision.
    pub(super) fn finish(mut self) -> Decision<'a> {
        let mut waits = std::mem::take(&mut self.decision.waits);
        let mut holders = HashMap::new();
        for (job, verdict) in &mut waits {
            if let Some(scarce @ (name, among)) = self.scarce(job, &verdict.reason) {
                verdict.holders = holders.entry(scarce).or_insert_with(|| self.holders(name, among)).clone();
            }
        }
        let foremost = waits.len().min(FOREMOST);
        self.estimate(&mut waits[..foremost]);
        let wanted = self.wanted(&waits[..foremost]);

        let silent = self.cluster.occupants.iter().filter(|occupant| !occupant.has_demand && !occupant.is_ending);
        let promised = claims::as_need(&claims::merged(silent.flat_map(|occupant| occupant.unshown.clone())));
        let gpus = self.charged.iter().map(|(team, charged)| ((*team).to_owned(), charged.all)).collect();
        Decision { waits, wanted, promised, gpus, ..self.decision }
    }

    fn team(&self, job: &Submission) -> &'a str {
        self.teams.charged(job.team.as_deref(), job.user.as_deref())
    }

    fn scarce(&self, job: &'a Submission, reason: &Reason) -> Option<(&'a str, Among<'a>)> {
        match reason {
            Reason::Quota { .. } => Some((GPU, Among::Team(self.team(job)))),
            Reason::Short { resource, .. } => {
                let mut names = job.need.bundles().flat_map(|(bundle, _)| bundle.resources.names());
                Some((names.find(|name| name == resource)?, Among::All))
            }
            Reason::LastingHolders => Some((job.need.main_resource(), Among::Lasting)),
            _ => waits_for_room(reason).then(|| (job.need.main_resource(), Among::All)),
        }
    }

    /// Lists who has most of a resource.
    fn holders(&self, name: &str, among: Among) -> Arc<[Blamed]> {
        let amount = |it: &Occupant| match among {
            Among::All => it.charge(name),
            Among::Team(team) => it.charge(name).when(it.team == team && !it.is_preemptible()),
            Among::Lasting => it.held.get(name) - it.passing.get(name),
        };
        let named = self.cluster.occupants.iter().filter(|it| !it.name.is_empty());
        let mut amounts: Vec<_> = named.map(|it| (Reverse(amount(it)), it.name)).collect();
        amounts.sort_unstable();
        let largest = amounts.into_iter().take(MAX_HOLDERS).filter(|(amount, _)| !amount.0.is_zero());
        let blamed = |(Reverse(amount), owner): (_, &str)| Blamed {
            name: owner.to_owned(),
            holds: [(name, amount)].into_iter().collect(),
        };
        largest.map(blamed).collect()
    }

    /// Adds the start times. After the first job whose time is not known, no other's is.
    fn estimate(&self, waits: &mut [(&Submission, Verdict)]) {
        let mut timeline = Some(Timeline::new(&self.cluster, self.now));
        for (job, verdict) in waits {
            let mut reservations = self.first.iter().chain(self.of_teams.get(self.team(job)));
            let own = reservations.find(|it| std::ptr::eq(it.job, *job));
            verdict.starts_at = own.and_then(|reservation| reservation.at);
            if waits_for_room(&verdict.reason) {
                let earliest = own.map_or(Some(self.now), |reservation| reservation.at);
                let start = timeline.as_mut().zip(earliest).and_then(|(it, at)| it.start(&self.cluster, job, at));
                timeline.take_if(|_| start.is_none());
                verdict.starts_at = verdict.starts_at.or(start.filter(|&start| start > self.now));
            }
        }
    }

    /// Returns the jobs that lack only room, as far as their teams' quotas go.
    fn wanted(&self, waits: &[(&'a Submission, Verdict)]) -> Vec<&'a Submission> {
        let (mut asked, mut wanted): (BTreeMap<&str, Amount>, _) = (BTreeMap::new(), Vec::new());
        for &(job, Verdict { ref reason, .. }) in waits {
            let (team, gpus) = (self.team(job), job.need.gpus());
            let asked = asked.entry(team).or_insert_with(|| self.charged(team).all);
            let is_in_quota = gpus.is_zero() || self.teams.quota(team).is_none_or(|quota| *asked + gpus <= quota);
            let needs_room = waits_for_room(reason) || matches!(reason, Reason::NeedsNodes | Reason::LastingHolders);
            if needs_room && is_in_quota && !job.need.parts.is_empty() {
                *asked += gpus;
                wanted.push(job);
            }
        }
        wanted
    }
}

fn waits_for_room(reason: &Reason) -> bool {
    matches!(reason, Reason::Short { .. } | Reason::Fragmented | Reason::Contested | Reason::Behind { .. })
}
