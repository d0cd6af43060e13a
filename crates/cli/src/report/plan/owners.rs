//! The names by which a plan's demands and groups go.

use rayfit_core::plan::Wanted;

use crate::plan::Question;
use crate::report::phrases::{self, counted};

/// One of the question's works or, for a problem file, a demand and then a group.
pub struct Owners<'a> {
    question: &'a Question,
    pub of_demand: Vec<usize>,
    pub of_group: Vec<usize>,
}

impl<'a> Owners<'a> {
    pub fn new(question: &'a Question) -> Self {
        let (demands, groups) = (question.problem.demands.len(), question.problem.groups.len());
        let mut owners =
            Self { question, of_demand: (0..demands).collect(), of_group: (demands..demands + groups).collect() };
        for (index, work) in question.works.iter().enumerate() {
            match work.wanted.clone() {
                Wanted::Demand(demand) => owners.of_demand[demand] = index,
                Wanted::Groups(range) => owners.of_group[range].fill(index),
            }
        }
        owners
    }

    pub fn name(&self, owner: usize) -> String {
        let Question { problem, works, .. } = self.question;
        match (works.get(owner), problem.demands.get(owner)) {
            (Some(work), _) => work.name.clone(),
            (None, Some((bundle, _))) => phrases::bundle(bundle),
            (None, None) => format!("group {}", owner - problem.demands.len()),
        }
    }

    pub fn share(&self, owner: usize, count: u64) -> String {
        let Question { problem, works, .. } = self.question;
        match works.get(owner).map_or(owner >= problem.demands.len(), |work| matches!(work.wanted, Wanted::Groups(_))) {
            true => format!("{} of {}", counted(count, "bundle"), self.name(owner)),
            false => format!("{count} x {}", self.name(owner)),
        }
    }
}
