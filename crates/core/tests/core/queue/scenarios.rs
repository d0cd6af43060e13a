use rayfit_core::model::*;
use rayfit_core::queue::{Ending, Run, Stage, Stop, Submission, Team, Verdict};

use super::simulator::{Played, World};
use super::{MINUTE, job, need, world};

/// Plays to the end, and lists the minute at which each job was first let in. A `*` marks each preemption.
fn starts(mut world: World) -> String {
    world.play(|world| world.round(|_, _| {}));
    assert!(world.jobs.iter().all(|job| !job.was_stuck));
    let start = |job: &Played| {
        let minute = job.first_admitted_at.map_or("never".to_owned(), |at| (at / MINUTE).to_string());
        format!("{} {minute}{}", job.submission.id, "*".repeat(job.submission.earlier_runs.len()))
    };
    world.jobs.iter().map(start).collect::<Vec<_>>().join(", ")
}

/// Plays up to a minute, and returns the verdicts on the jobs that then wait.
fn waits(mut world: World, minute: Millis) -> Vec<Verdict> {
    while world.step(minute * MINUTE) {
        while world.round(|_, _| {}) {
            world.settle();
        }
    }
    world.decide(&world.snapshot()).waits.into_iter().map(|(_, verdict)| verdict).collect()
}

fn unknown(id: &str, arrives: Millis, runs: Millis) -> Played {
    job(id, "CPU 1", arrives, runs).with(|it| it.need = Need::default())
}

#[test]
fn a_need_counts_from_its_admission_and_not_from_when_it_shows() {
    let slow = |id| Played { lag: 2 * MINUTE, ..job(id, "GPU 3", 0, 10) };
    assert_eq!(starts(world(&["GPU 4"], &[], vec![slow("a"), slow("b"), slow("c")])), "a 0, b 10, c 20");
}

#[test]
fn a_job_waits_while_ray_could_put_it_where_an_admitted_one_must_go() {
    let jobs = vec![Played { lag: MINUTE, ..job("large", "GPU 4", 0, 10) }, job("small", "GPU 1", 0, 10)];
    let world = world(&["GPU 4", "GPU 2"], &[], jobs);
    assert_eq!(waits(world.clone(), 0)[0].reason, Reason::Contested);
    assert_eq!(starts(world), "large 0, small 1");
}

#[test]
fn a_strict_group_of_unlike_fractions_keeps_its_only_node() {
    let bundles = ["CPU 5, GPU 0.3", "GPU 0.1", "CPU 1, GPU 0.7", "GPU 0.3", "GPU 0.4"];
    let parts = vec![Part::new(&crate::build::request(&bundles, Strategy::StrictPack), 1)];
    let group = Played { lag: MINUTE, ..job("group", "CPU 1", 0, 10) }.with(|it| it.need.parts = parts);
    let small = Played { lag: MINUTE, ..job("small", "CPU 1", 0, 10) };
    for jobs in [vec![group.clone(), small.clone()], vec![small, group]] {
        let waits = waits(world(&["CPU 6, GPU 3", "CPU 4"], &[], jobs), 0);
        assert_eq!(waits.iter().map(|wait| &wait.reason).collect::<Vec<_>>(), [&Reason::Contested]);
    }
}

#[test]
fn room_that_is_spread_over_nodes_lets_no_job_in() {
    let jobs = vec![job("a", "GPU 3", 0, 10), job("b", "GPU 3", 1, 20), job("c", "GPU 2", 2, 1)];
    assert_eq!(waits(world(&["GPU 4", "GPU 4"], &[], jobs), 2)[0].reason, Reason::Fragmented);
}

#[test]
fn priority_goes_before_age() {
    let urgent = job("urgent", "GPU 4", 2, 10).with(|it| it.priority = 1);
    let jobs = vec![job("a", "GPU 4", 0, 10), job("b", "GPU 4", 1, 10), urgent];
    assert_eq!(starts(world(&["GPU 4"], &[], jobs)), "a 0, b 20, urgent 10");
}

#[test]
fn a_burst_from_one_team_takes_turns_with_another_teams_jobs() {
    let of =
        |team: &'static str, arrives| (1..4).map(move |at| job(&format!("{team}{at}"), "GPU 4", arrives, 10).of(team));
    let world = world(&["GPU 4"], &[("a", 8), ("b", 8)], of("a", 0).chain(of("b", 1)).collect());
    assert_eq!(starts(world), "a1 0, a2 10, a3 30, b1 20, b2 40, b3 50");
}

#[test]
fn old_use_is_forgotten() {
    let after = |minutes: Millis| {
        let late = |id, team| job(id, "GPU 4", minutes, 10).of(team);
        let recent = job("recent", "GPU 4", minutes - 10, 10).of("b");
        let jobs = vec![job("old", "GPU 4", 0, 600).of("a"), recent, late("a", "a"), late("b", "b")];
        starts(world(&["GPU 4"], &[("a", 4), ("b", 4)], jobs))
    };
    assert!(after(1_000).ends_with("a 1010, b 1000"));
    assert!(after(20_000).ends_with("a 20000, b 20010"));
}

#[test]
fn a_team_at_its_quota_holds_up_no_other() {
    let jobs =
        vec![job("a1", "GPU 2", 0, 10).of("a"), job("a2", "GPU 2", 1, 10).of("a"), job("b", "GPU 2", 2, 30).of("b")];
    let world = world(&["GPU 4"], &[("a", 2), ("b", 2)], jobs);
    let quota = Amount::whole(2);
    assert_eq!(waits(world.clone(), 1)[0].reason, Reason::Quota { quota, used: quota });
    assert_eq!(starts(world), "a1 0, a2 10, b 2");
}

#[test]
fn only_a_job_that_ends_before_the_reservation_goes_ahead() {
    let first = [job("a", "GPU 3", 0, 60).limited(), job("large", "GPU 4", 1, 10).limited()];
    let later =
        [job("open", "GPU 1", 2, 5), job("long", "GPU 1", 2, 59).limited(), job("short", "GPU 1", 2, 58).limited()];
    let world = world(&["GPU 4"], &[], [&first[..], &later].concat());
    let large = &waits(world.clone(), 1)[0];
    assert_eq!((large.starts_at, large.holders[0].name.as_str()), (Some(60 * MINUTE), "a"));
    assert_eq!(starts(world), "a 0, large 60, open 70, long 70, short 2");
}

#[test]
fn without_limits_a_job_goes_ahead_on_nodes_that_the_first_cannot_use() {
    let jobs = vec![
        job("a", "GPU 3", 0, 60),
        job("large", "GPU 4", 1, 10),
        job("gpu", "GPU 1", 2, 99),
        job("cpu", "CPU 8", 2, 99),
    ];
    assert_eq!(starts(world(&["GPU 4", "CPU 8"], &[], jobs)), "a 0, large 60, gpu 70, cpu 2");
}

#[test]
fn estimates_follow_the_time_limits_down_the_queue() {
    let limited = |id| job(id, "GPU 4", 0, 10).limited();
    let jobs = vec![limited("a"), limited("b"), job("open", "GPU 4", 0, 10), limited("d")];
    let estimates: Vec<_> = waits(world(&["GPU 4"], &[], jobs), 0).iter().map(|it| it.starts_at).collect();
    assert_eq!(estimates, [Some(10 * MINUTE), Some(20 * MINUTE), None]);
}

#[test]
fn a_job_that_is_held_or_too_large_blocks_nothing() {
    let jobs = vec![
        job("held", "GPU 4", 0, 1).with(|it| it.is_held = true),
        job("huge", "GPU 8", 0, 1),
        job("a", "GPU 1", 1, 1),
    ];
    let world = world(&["GPU 4"], &[], jobs);
    assert_eq!(
        Vec::from_iter(waits(world.clone(), 0).into_iter().map(|it| it.reason)),
        [Reason::NeedsNodes, Reason::Held]
    );
    assert_eq!(starts(world), "held never, huge never, a 1");
}

#[test]
fn the_fewest_borrowers_are_stopped_and_run_again() {
    let borrower = |id, bundle| job(id, bundle, 0, 100).of("a").preemptible();
    let jobs = vec![
        borrower("x", "GPU 1"),
        borrower("y", "GPU 2"),
        borrower("z", "GPU 1"),
        job("owner", "GPU 2", 5, 10).of("b"),
    ];
    let mut world = world(&["GPU 4"], &[("a", 0), ("b", 4)], jobs);
    assert_eq!(starts(world.clone()), "x 0, y 0*, z 0, owner 5");
    world.play(|world| world.round(|_, _| {}));
    assert!(world.jobs.iter().all(|job| job.submission.status() == JobStatus::Succeeded));
}

#[test]
fn a_job_with_no_quota_does_not_shield_borrowers_from_an_owner_behind_it() {
    let borrower = job("x", "GPU 3", 0, 100).of("a").preemptible();
    let first = job("first", "GPU 4", 5, 10).of("free").with(|it| it.priority = 9);
    let with = |jobs| {
        let mut world = world(&["GPU 4"], &[("a", 1), ("b", 3)], jobs);
        world.teams.0.insert("free".to_owned(), Team::default());
        starts(world)
    };
    assert_eq!(with(vec![borrower.clone(), first.clone()]), "x 0, first 100");
    assert_eq!(with(vec![borrower, first, job("owner", "GPU 3", 7, 10).of("b")]), "x 0*, first 7, owner 17");
}

#[test]
fn nothing_is_stopped_within_its_quota_or_for_a_priority_or_in_vain() {
    let owner = || job("owner", "GPU 4", 5, 10).of("b").with(|it| it.priority = 9);
    let within = vec![job("x", "GPU 4", 0, 100).of("a").preemptible(), owner()];
    assert_eq!(starts(world(&["GPU 4"], &[("a", 4), ("b", 4)], within.clone())), "x 0, owner 100");
    assert_eq!(starts(world(&["GPU 4"], &[], within)), "x 0, owner 100");
    let in_vain = vec![job("firm", "GPU 1", 0, 200).of("a"), job("x", "GPU 3", 0, 100).of("a").preemptible(), owner()];
    assert_eq!(starts(world(&["GPU 4"], &[("a", 1), ("b", 4)], in_vain)), "firm 0, x 0, owner 200");
}

#[test]
fn jobs_of_unknown_need_are_capped() {
    let world = world(&["CPU 1"], &[], (0..9).map(|at| unknown(&at.to_string(), 0, 10)).collect());
    assert_eq!(waits(world.clone(), 0)[0].reason, Reason::UnknownLimit(8));
    assert!(starts(world).ends_with("7 0, 8 10"));
}

#[test]
fn an_estimate_that_could_never_be_met_does_not_keep_a_job_out() {
    let mut world =
        world(&["GPU 4"], &[], vec![job("a", "GPU 8", 0, 1).with(|it| it.need.source = NeedSource::LastRun)]);
    world.step(0);
    assert!(matches!(world.decide(&world.snapshot()).starts[..], [(_, true)]));
}

#[test]
fn work_that_came_past_the_queue_is_counted() {
    let mut world =
        world(&["GPU 4"], &[], vec![job("a", "GPU 1", 0, 1).with(|it| it.need = need(2, "GPU 1", Strategy::Pack))]);
    world.step(0);
    let snapshot = crate::build::Cluster::new(&["GPU 4"]).running(Kind::Actor, 0, "GPU 3").0;
    assert_eq!(
        world.decide(&snapshot).waits[0].1.reason,
        Reason::Short { resource: "GPU".to_owned(), free: Amount::ONE }
    );
}

#[test]
fn a_run_is_repeated_only_if_ray_cannot_have_had_it_or_it_is_preemptible() {
    let after = |run: Run, status, is_preemptible| {
        let mut job = Submission { stage: Stage::Admitted(run), is_preemptible, ..Submission::default() };
        job.end_run(status, 1);
        if let Stage::Ended(end) = job.stage { Some(end.ending) } else { None }
    };
    let sent = |stop| Run { sent_at: Some(0), stop, ..Run::default() };
    assert_eq!(after(Run::default(), None, false), None);
    assert_eq!(after(sent(None), None, false), Some(Ending::Lost));
    assert_eq!(after(sent(None), None, true), None);
    assert_eq!(after(sent(Some(Stop::Asked)), None, true), Some(Ending::Stopped));
    assert_eq!(after(sent(Some(Stop::TimeLimit)), Some(JobStatus::Stopped), true), Some(Ending::TimeLimit));
    assert_eq!(after(sent(Some(Stop::Preemption)), Some(JobStatus::Stopped), true), None);
    let succeeded = JobStatus::Succeeded;
    assert_eq!(after(sent(Some(Stop::Preemption)), Some(succeeded), true), Some(Ending::Ran(succeeded)));
}

#[test]
fn a_job_preempts_none_of_its_own_team_that_has_a_higher_priority() {
    let urgent = job("urgent", "GPU 2", 0, 100).of("a").preemptible().with(|it| it.priority = 1);
    assert_eq!(
        starts(world(&["GPU 2"], &[("a", 2)], vec![urgent, job("firm", "GPU 2", 5, 10).of("a")])),
        "urgent 0, firm 100"
    );
}

#[test]
fn a_victim_with_a_high_priority_does_not_take_the_room_back() {
    let borrower = |id, bundle| job(id, bundle, 0, 100).of("a").preemptible().with(|it| it.priority = 9);
    let jobs = vec![borrower("x", "GPU 1"), borrower("y", "GPU 3"), job("owner", "GPU 4", 5, 10).of("b")];
    assert_eq!(starts(world(&["GPU 4"], &[("a", 2), ("b", 4)], jobs)), "x 0*, y 0*, owner 5");
}

#[test]
fn a_long_job_goes_ahead_on_a_node_that_the_reservation_does_not_count_on() {
    let first = [job("soon", "GPU 4", 0, 60).limited(), job("late", "GPU 3", 1, 600).limited()];
    let later = [job("large", "GPU 4", 2, 10), job("long", "GPU 1", 3, 999)];
    assert_eq!(starts(world(&["GPU 4"; 2], &[], [first, later].concat())), "soon 0, late 1, large 60, long 3");
}

#[test]
fn a_full_quota_holds_back_a_job_unless_it_has_declared_that_it_needs_no_gpu() {
    let own_cpu = job("entrypoint", "CPU 1", 1, 1).with(|it| it.need.source = NeedSource::Entrypoint);
    let jobs = [job("full", "GPU 2", 0, 10), unknown("unknown", 1, 1), own_cpu, job("declared", "CPU 1", 1, 1)];
    let world = world(&["CPU 4, GPU 4"], &[("a", 2)], jobs.map(|job| job.of("a")).into());
    assert_eq!(starts(world), "full 0, unknown 10, entrypoint 10, declared 1");
}

#[test]
fn a_preemptible_job_does_not_start_only_to_be_stopped_for_its_teams_next() {
    let jobs = [job("first", "GPU 2", 0, 10), job("spot", "GPU 2", 1, 10).preemptible(), job("firm", "GPU 1", 2, 10)];
    assert_eq!(starts(world(&["GPU 2"], &[("a", 2)], jobs.map(|job| job.of("a")).into())), "first 0, spot 20, firm 10");
}
