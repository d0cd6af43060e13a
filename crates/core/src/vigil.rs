//! Whether a command's jobs are past saving, and for how long they have been.

use std::collections::BTreeSet;

use crate::diagnose::{self, Finding};
use crate::model::resource::{CPU, GPU};
use crate::model::{Amount, Id, Millis, Replica, Resources, Snapshot, Table, Waiter};

/// Train gives up on its group and asks for a new one, and nothing waits in between.
const RETRY: Millis = 10_000;

/// Why some of the waiting work waits. The rest is out of the snapshot.
pub struct Focus {
    pub snapshot: Snapshot,
    pub findings: Vec<Finding>,
    /// Something waits, and none of it can ever be placed.
    pub is_hopeless: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prognosis {
    Doomed,
    /// Nothing waits, and nothing runs.
    Quiet,
    Viable,
}

impl Focus {
    pub fn on(mut snapshot: Snapshot, is_chosen: impl Fn(&Waiter) -> bool, steps: u64) -> Self {
        snapshot.demands.retain_mut(|demand| {
            let before = demand.waiters.len();
            demand.waiters.retain(&is_chosen);
            if demand.waiters.len() < before {
                demand.count = demand.count.min(demand.waiters.iter().map(|waiter| waiter.count).sum());
            }
            !demand.waiters.is_empty()
        });
        let mut findings = diagnose::diagnose(&snapshot, steps);
        findings.retain(|finding| !finding.waiting.is_empty());
        let hopeless = diagnose::hopeless(&snapshot, &findings, steps);
        Self { is_hopeless: !hopeless.is_empty() && hopeless.len() == snapshot.demands.len(), snapshot, findings }
    }

    /// For a focus on these jobs' work. `sees_tasks` is false where some of their running tasks may have no record.
    pub fn prognosis(&self, jobs: &BTreeSet<Id>, sees_tasks: bool) -> Prognosis {
        let snapshot = &self.snapshot;
        let waiters = || snapshot.demands.iter().flat_map(|demand| &demand.waiters);
        let mut own = snapshot.work.iter().filter(|work| work.job.as_ref().is_none_or(|job| jobs.contains(job)));
        let may_run = own.any(|work| computes(&work.resources))
            || !snapshot.shows_all(Table::Actors)
            || (!(sees_tasks && snapshot.shows_all(Table::Tasks)) && has_unexplained_use(snapshot));
        // Serve's replicas outlive the driver, and so would their wait.
        let is_serves = waiters().any(|waiter| Replica::named(&waiter.name).is_some());
        let all_wait = jobs.iter().all(|job| waiters().any(|waiter| waiter.job.as_ref() == Some(job)));
        match snapshot.demands.is_empty() {
            _ if may_run || is_serves => Prognosis::Viable,
            true => Prognosis::Quiet,
            false if self.is_hopeless && all_wait => Prognosis::Doomed,
            false => Prognosis::Viable,
        }
    }
}

pub fn computes(resources: &Resources) -> bool {
    resources.has(CPU) || resources.has(GPU)
}

fn has_unexplained_use(snapshot: &Snapshot) -> bool {
    let known = |name| snapshot.work.iter().map(|work| work.resources.get(name)).sum::<Amount>();
    [CPU, GPU].into_iter().any(|name| snapshot.stock(name).used().at_most > known(name))
}

/// The clock of a grace period. `Setting` is whatever starts it again by changing.
pub struct Vigil<Setting> {
    /// When the jobs were first and last seen to be doomed.
    doomed: Option<(Millis, Millis, Setting)>,
}

impl<Setting> Default for Vigil<Setting> {
    fn default() -> Self {
        Self { doomed: None }
    }
}

impl<Setting: PartialEq> Vigil<Setting> {
    /// How long they have been doomed, if they are now.
    pub fn observe(&mut self, now: Millis, prognosis: Prognosis, setting: Setting) -> Option<Millis> {
        let before = self.doomed.take().filter(|(_, _, before)| *before == setting);
        self.doomed = match prognosis {
            Prognosis::Doomed => Some((before.map_or(now, |(first, ..)| first), now, setting)),
            Prognosis::Quiet => before.filter(|(_, last, _)| now.saturating_sub(*last) < RETRY),
            Prognosis::Viable => None,
        };
        let (first, ..) = self.doomed.as_ref().filter(|_| prognosis == Prognosis::Doomed)?;
        Some(now.saturating_sub(*first))
    }
}
