//! Replays a trace through the queue's policy, and through FIFO and EASY backfill in the same simulator.
//!
//! The trace is CSV with the columns `tenant`, `submit_time` (microseconds), `num_chips`, `duration_s` and
//! `walltime_limit_s`. Each further argument is a team's number of 8-GPU nodes, such as `vision=20`.
#![allow(clippy::print_stdout, clippy::unwrap_used)]

#[path = "../tests/core/queue/simulator.rs"]
mod simulator;

use std::collections::BTreeMap;

use rayfit_core::model::{Amount, Bundle, Millis, Need, NeedSource, Part, Request, Resources, Strategy};
use rayfit_core::queue::{Submission, Team, Teams};
use simulator::{Played, World, place};

const GPUS_OF_A_NODE: u64 = 8;

fn gpus(count: u64) -> Resources {
    [("GPU", Amount::whole(count))].into_iter().collect()
}

fn read(path: &str) -> Vec<Played> {
    let mut reader = csv::ReaderBuilder::new().comment(Some(b'#')).from_path(path).unwrap();
    let job = |(number, row): (usize, csv::Result<BTreeMap<String, String>>)| {
        let row = row.unwrap();
        let figure = |name: &str| row[name].parse::<f64>().unwrap();
        let count = figure("num_chips") as u64;
        let nodes = count.div_ceil(GPUS_OF_A_NODE);
        let request = Request::new(vec![Bundle::from(gpus(count.div_ceil(nodes))); nodes as usize], Strategy::Pack);
        let submission = Submission {
            id: number.to_string(),
            team: Some(row["tenant"].clone()),
            submitted_at: (figure("submit_time") / 1e3) as Millis,
            need: Need { source: NeedSource::Metadata, parts: vec![Part::new(&request, 1)] },
            time_limit: Some(((figure("walltime_limit_s") * 1e3) as Millis).max(1)),
            ..Submission::default()
        };
        Played { submission, duration: ((figure("duration_s") * 1e3) as Millis).max(1), ..Played::default() }
    };
    reader.deserialize().enumerate().map(job).collect()
}

/// What is free on each node, and what one team has left of its quota.
#[derive(Clone)]
struct Free(Vec<Resources>, Amount);

impl Free {
    fn take(&self, job: &Submission) -> Option<Self> {
        let mut nodes = self.0.clone();
        let fits = job.need.gpus() <= self.1 && place(&job.need, &mut nodes, &mut |_| 0).is_some();
        fits.then(|| Self(nodes, self.1 - job.need.gpus()))
    }

    fn give_back(&mut self, job: &Played, team: &str) {
        job.placement.iter().flatten().flatten().for_each(|(node, held)| self.0[*node].add(held));
        self.1 += job.submission.need.gpus().when(job.submission.team.as_deref() == Some(team));
    }
}

/// Starts one job, if any may start. Each team has a queue of its own in the order of arrival.
///
/// EASY gives each team's first job a reservation. Unlike rayfit, it is told which nodes a later job would get.
fn baseline(world: &mut World, backfills: bool) -> bool {
    let live = || world.live.iter().map(|&index| (index, &world.jobs[index]));
    let mut running: Vec<&Played> = live().map(|(_, job)| job).filter(|job| job.submission.run().is_some()).collect();
    running.sort_by_key(|job| job.submission.deadline());
    let next_of = |(team, terms): (&String, &Team)| {
        let is_own = |job: &Played| job.submission.team.as_ref() == Some(team);
        let used: Amount = running.iter().filter(|job| is_own(job)).map(|job| job.submission.need.gpus()).sum();
        let free = Free(world.free.clone(), terms.gpus.unwrap() - used);
        let mut waiting = live().filter(|(_, job)| is_own(job) && job.submission.run().is_none());
        let (first_index, first) = waiting.next()?;
        if free.take(&first.submission).is_some() {
            return Some(first_index);
        }
        let start_of_first = |mut free: Free| {
            running.iter().find_map(|job| {
                free.give_back(job, team);
                free.take(&first.submission).and(job.submission.deadline())
            })
        };
        let reserved_at = start_of_first(free.clone()).filter(|_| backfills)?;
        let may_go_ahead = |job: &Submission| {
            let is_short = world.now + job.time_limit.unwrap() <= reserved_at;
            free.take(job).is_some_and(|left| is_short || start_of_first(left).is_some_and(|at| at <= reserved_at))
        };
        waiting.find(|(_, job)| may_go_ahead(&job.submission)).map(|(index, _)| index)
    };
    let next = world.teams.0.iter().filter_map(next_of).min();
    next.inspect(|&index| world.admit(index)).is_some()
}

fn report(name: &str, world: &World) {
    let wait = |job: &Played| (job.first_admitted_at.unwrap() - job.submission.submitted_at) as f64 / 1e3;
    let mut waits: Vec<f64> = world.jobs.iter().map(wait).collect();
    waits.sort_by(f64::total_cmp);
    assert!(world.jobs.iter().all(|job| !job.was_stuck));

    // Use is measured while jobs arrive, since afterwards the cluster only empties.
    let end = world.jobs.last().unwrap().submission.submitted_at;
    let gpu_time = |job: &Played| {
        let start = job.first_admitted_at.unwrap().min(end);
        job.submission.need.gpus().to_f64() * ((start + job.duration).min(end) - start) as f64
    };
    let used = world.jobs.iter().map(gpu_time).sum::<f64>() / (world.nodes.len() as u64 * GPUS_OF_A_NODE * end) as f64;
    let mean = waits.iter().sum::<f64>() / waits.len() as f64;
    let (p99, longest) = (waits[waits.len() * 99 / 100], waits[waits.len() - 1]);
    println!("{name:8} {mean:9.1} {p99:9.0} {longest:9.0} {:7.1}%", used * 100.0);
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let team = |argument: &String| {
        let (name, nodes) = argument.split_once('=').unwrap();
        (
            name.to_owned(),
            Team { gpus: Some(Amount::whole(nodes.parse::<u64>().unwrap() * GPUS_OF_A_NODE)), ..Team::default() },
        )
    };
    let teams = Teams(arguments[1..].iter().map(team).collect());
    let nodes = teams.0.values().filter_map(|team| team.gpus).sum::<Amount>().floor() / GPUS_OF_A_NODE;
    let world = World::new(vec![gpus(GPUS_OF_A_NODE); nodes as usize], read(&arguments[0]), teams);

    println!("{} jobs on {nodes} nodes. Waits are in seconds.", world.jobs.len());
    println!("{:8} {:>9} {:>9} {:>9} {:>8}", "", "mean", "p99", "longest", "GPU use");
    let play = |name: &str, schedule: fn(&mut World) -> bool| {
        let mut world = world.clone();
        world.play(schedule);
        report(name, &world);
    };
    play("FIFO", |world| baseline(world, false));
    play("EASY", |world| baseline(world, true));
    play("rayfit", |world| world.round(|_, _| {}));
}
