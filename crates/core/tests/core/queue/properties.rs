use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use rayfit_core::model::{Amount, JobStatus, Millis, Strategy as Placement};
use rayfit_core::queue::{Decision, MAX_WAIT, Stage, Submission};

use super::simulator::{Played, World, place};
use super::{MINUTE, job, need, world};
use crate::strategies::config;

const TEAMS: [&str; 3] = ["a", "b", "c"];

fn any_job(latest: Millis, longest: Millis) -> impl Strategy<Value = Played> {
    let strategies = vec![Placement::Pack, Placement::Pack, Placement::StrictPack, Placement::StrictSpread];
    let shape = (1..4usize, 1..5u8, select(vec![0, 1, 1, 1, 2, 4]), select(strategies));
    let times = (0..latest, 2..longest, 0..MINUTE, prop::option::weighted(0.8, 0..20 * MINUTE));
    let terms = (select(&TEAMS[..]), select(vec![0, 0, 0, 1, 2]), prop::bool::weighted(0.3));
    (shape, times, terms).prop_map(
        |((count, cpus, gpus, strategy), (arrives, runs, lag, spare), (team, priority, may_go))| {
            Played { lag, ..job("", "", arrives, runs) }.of(team).with(|it| {
                it.need = need(count, &format!("CPU {cpus}, GPU {gpus}"), strategy);
                (it.priority, it.is_preemptible, it.time_limit) =
                    (priority, may_go, spare.map(|spare| runs * MINUTE + spare));
            })
        },
    )
}

/// Unequal nodes, a placer that chooses among them at random, and jobs that the queue would have taken.
fn any_world(jobs: impl Strategy<Value = Vec<Played>>) -> impl Strategy<Value = World> {
    let nodes = prop::collection::vec(select(vec!["CPU 8", "CPU 4, GPU 2", "CPU 8, GPU 4", "CPU 16, GPU 8"]), 1..5);
    let quotas = prop::option::weighted(0.6, prop::array::uniform3(1..10u64));
    (nodes, quotas, jobs, any::<u64>()).prop_map(|(nodes, quotas, mut jobs, seed)| {
        let quotas: Vec<_> = TEAMS.into_iter().zip(quotas.into_iter().flatten()).collect();
        let empty = world(&nodes, &quotas, Vec::new());
        jobs.retain(|Played { submission: job, .. }| {
            let is_in_quota = job.is_preemptible || empty.teams.quota(team(job)).is_none_or(|it| job.need.gpus() <= it);
            is_in_quota && place(&job.need, &mut empty.nodes.clone(), &mut |_| 0).is_some()
        });
        jobs.iter_mut().enumerate().for_each(|(index, job)| job.submission.id = format!("j{index}"));
        let mut world = world(&nodes, &quotas, jobs);
        world.seed = Some(seed);
        world
    })
}

fn busy_world() -> impl Strategy<Value = World> {
    any_world(prop::collection::vec(any_job(90, 60), 5..30))
}

fn team(job: &Submission) -> &str {
    job.team.as_deref().unwrap()
}

fn gpus_of(world: &World, counts: impl Fn(&Submission) -> bool) -> Amount {
    let running = world.jobs.iter().map(|job| &job.submission).filter(|job| job.run().is_some() && counts(job));
    running.map(|job| job.need.gpus()).sum()
}

fn play(mut world: World, mut watch: impl FnMut(&World, &Decision)) -> World {
    world.play(|world| world.round(&mut watch));
    world
}

proptest! {
    #![proptest_config(config(std::env::var("QUEUE_CASES").map_or(150, |cases| cases.parse().unwrap())))]

    #[test]
    fn every_job_is_placed_as_soon_as_it_asks_and_finishes(world in busy_world()) {
        for job in play(world, |_, _| {}).jobs {
            prop_assert!(!job.was_stuck && job.submission.status() == JobStatus::Succeeded, "{}", job.submission.id);
        }
    }

    #[test]
    fn only_preemptible_jobs_exceed_a_quota_and_only_borrowers_are_stopped(world in busy_world()) {
        play(world, |world, decision| {
            for (name, terms) in &world.teams.0 {
                assert!(Some(gpus_of(world, |job| team(job) == name && !job.is_preemptible)) <= terms.gpus);
            }
            for victim in &decision.victims {
                let owner = decision.reserved.unwrap();
                let starting = decision.starts.iter().map(|it| it.0).chain([owner]).filter(|job| team(job) == team(victim));
                let wanted = gpus_of(world, |job| team(job) == team(victim)) + starting.map(|job| job.need.gpus()).sum();
                assert!(victim.is_preemptible && Some(wanted) > world.teams.quota(team(victim)));
            }
        });
    }

    #[test]
    fn a_job_that_stays_first_starts_by_the_time_of_its_reservation(world in busy_world()) {
        let mut has_unplaced = false;
        let mut promises: BTreeMap<String, Millis> = BTreeMap::new();
        play(world, |world, decision| {
            // A higher priority takes the first place, as does any job from one that may borrow.
            let reserved = decision.reserved.map(|job| &job.id);
            let is_outranked = |first: &Submission| {
                let borrows = first.is_preemptible && world.teams.quota(team(first)).is_some();
                decision.starts.iter().any(|(job, _)| job.priority > first.priority || borrows)
            };
            // Ray may put a job that has gone ahead on a node that another job frees early, just before the first asks.
            let is_upset = has_unplaced && world.jobs.iter().any(|job| end_of(job) == Some(world.now));
            has_unplaced = world.jobs.iter().any(|job| job.submission.run().is_some() && job.placement.is_none());
            promises.retain(|id, at| {
                // It may have to let a job that has gone ahead ask first, which takes under a minute here.
                assert!(world.now <= *at + MINUTE, "{id} was promised {at}, and it is {}", world.now);
                Some(id) == reserved && !is_upset && !decision.reserved.is_some_and(is_outranked)
            });
            let verdict = decision.waits.iter().find(|(job, _)| Some(&job.id) == reserved);
            if let Some((job, Some(at))) = verdict.map(|(job, verdict)| (job, verdict.starts_at)) {
                promises.entry(job.id.clone()).and_modify(|known| *known = at.min(*known)).or_insert(at);
            }
        });
    }
}

proptest! {
    #![proptest_config(config(std::env::var("QUEUE_CASES").map_or(8, |cases| cases.parse::<u32>().unwrap() / 20)))]

    #[test]
    fn a_stream_of_urgent_jobs_starves_none(
        world in any_world((any_job(600, 60), prop::collection::vec(any_job(1, 600), 60..80)).prop_map(|(lowly, stream)| {
            let spaced = stream.into_iter().zip(0..).map(|(job, at)| job.with(|it| it.submitted_at = at * 40 * MINUTE));
            spaced.chain([lowly.with(|it| it.priority = -1)]).collect()
        }))
    ) {
        // From then on it waits only for jobs that were running or are older.
        let world = play(world, |_, _| {});
        let Some(lowly) = world.jobs.iter().find(|job| job.submission.priority < 0) else { return Ok(()) };
        let overdue_at = lowly.submission.submitted_at + MAX_WAIT;
        let is_ahead = |job: &&Played| {
            job.submission.number < lowly.submission.number || job.first_admitted_at <= Some(overdue_at)
        };
        let last_end = world.jobs.iter().filter(is_ahead).filter(|job| job.submission.priority >= 0).filter_map(end_of).max();
        prop_assert!(lowly.first_admitted_at.unwrap() <= last_end.unwrap_or(0).max(overdue_at + 40 * MINUTE));
    }
}

fn end_of(job: &Played) -> Option<Millis> {
    if let Stage::Ended(end) = &job.submission.stage { Some(end.at) } else { None }
}
