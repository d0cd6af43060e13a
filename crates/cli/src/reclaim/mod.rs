//! From the user's choice to a plan, and from the plan to removals. `reclaim`, its janitor and `top` share this.

mod apply;
mod choice;

use rayfit_core::diagnose::{self, Finding};
use rayfit_core::model::{Id, Snapshot};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_core::reclaim::{self, Case, Refusal};

pub use apply::{Done, Session};
pub use choice::{Choice, Pattern};

use crate::failure::Failure;

pub struct Plan {
    pub snapshot: Snapshot,
    pub findings: Vec<Finding>,
    /// What was named or, if nothing was, all that looks abandoned.
    pub items: Vec<Item>,
    /// Groups that are in use or queueing.
    pub others: u64,
}

#[derive(Clone)]
pub struct Item {
    pub case: Case,
    pub decision: Decision,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Decision {
    Remove,
    /// Nothing that the user said covers it.
    Leave,
    /// It matches `--keep`.
    Keep,
    Refuse(Refusal),
}

pub fn survey(snapshot: &Snapshot) -> (Vec<Case>, Vec<Finding>) {
    let findings = diagnose::diagnose(snapshot, DEFAULT_STEPS);
    (reclaim::survey(snapshot, &findings), findings)
}

impl Plan {
    pub fn new(snapshot: Snapshot, choice: &Choice) -> Result<Self, Failure> {
        let (cases, findings) = survey(&snapshot);
        let named: Vec<&Id> =
            choice.ids.iter().map(|prefix| choice::resolve(prefix, &cases)).collect::<Result<_, _>>()?;
        let is_listed = |case: &&Case| {
            if named.is_empty() { case.looks_abandoned() && choice.is_of_job(case) } else { named.contains(&&case.id) }
        };
        let item = |case: &Case| Item { case: case.clone(), decision: choice.decide(case, &snapshot) };
        let mut items: Vec<Item> = cases.iter().filter(is_listed).map(item).collect();
        // A pending group goes first, or it would take the room that is freed.
        items.sort_by_key(|item| item.case.group.is_some_and(|group| snapshot.groups[group].is_placed()));
        let others = cases.iter().filter(|case| {
            named.is_empty() && case.group.is_some() && !case.looks_abandoned() && choice.is_of_job(case)
        });
        Ok(Self { items, others: others.count() as u64, snapshot, findings })
    }

    pub fn removals(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.decision == Decision::Remove)
    }
}
