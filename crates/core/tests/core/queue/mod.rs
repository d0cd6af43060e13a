//! The queue's policy, played in the simulator.

mod devices;
mod growth;
mod properties;
mod scenarios;
mod simulator;

use rayfit_core::model::*;
use rayfit_core::queue::{Submission, Team, Teams};
use simulator::{Played, World};

use crate::build::{request, resources};

const MINUTE: Millis = 60_000;

fn need(count: usize, bundle: &str, strategy: Strategy) -> Need {
    Need { source: NeedSource::Metadata, parts: vec![Part::new(&request(&vec![bundle; count], strategy), 1)] }
}

/// A job of one bundle that arrives at a minute, and runs for some minutes.
fn job(id: &str, bundle: &str, arrives: Millis, runs: Millis) -> Played {
    let (need, submitted_at) = (need(1, bundle, Strategy::Pack), arrives * MINUTE);
    let submission = Submission { id: id.to_owned(), need, submitted_at, ..Submission::default() };
    Played { submission, duration: runs * MINUTE, ..Played::default() }
}

impl Played {
    fn with(mut self, change: impl FnOnce(&mut Submission)) -> Self {
        change(&mut self.submission);
        self
    }

    /// Its time limit is the time that it takes.
    fn limited(mut self) -> Self {
        self.submission.time_limit = Some(self.duration);
        self
    }

    fn of(self, team: &str) -> Self {
        self.with(|it| it.team = Some(team.to_owned()))
    }

    fn preemptible(self) -> Self {
        self.with(|it| it.is_preemptible = true)
    }
}

fn world(nodes: &[&str], quotas: &[(&str, u64)], jobs: Vec<Played>) -> World {
    let team =
        |&(name, gpus): &(&str, u64)| (name.to_owned(), Team { gpus: Some(Amount::whole(gpus)), ..Team::default() });
    World::new(nodes.iter().map(|node| resources(node)).collect(), jobs, Teams(quotas.iter().map(team).collect()))
}
