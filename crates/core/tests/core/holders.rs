//! Whether holders give their room back by themselves, and which of them a fix may name.

use rayfit_core::capacity::Holder;
use rayfit_core::finding::Fix;
use rayfit_core::model::Kind::{Actor, Task};
use rayfit_core::model::Strategy::Pack;
use rayfit_core::model::{ActorQueue, Driver, Job, Millis, Work};

use crate::build::{Cluster, NOW};

const MINUTE: Millis = 60_000;

fn of(job: &str) -> impl FnOnce(&mut Work) {
    move |work| work.job = Some(job.to_owned())
}

fn wanted_by(cluster: Cluster, job: &str, name: &str) -> Cluster {
    cluster.wants(Actor, "GPU 1").that(|demand| {
        (demand.waiters[0].job, demand.waiters[0].name) = (Some(job.to_owned()), name.to_owned());
    })
}

fn offered_to_end(cluster: &Cluster) -> Vec<Holder> {
    let fixes = cluster.findings().into_iter().flat_map(|finding| finding.fixes);
    let holders = |fix| match fix {
        Fix::EndWork { holders, .. } => holders,
        Fix::RemoveGroups { groups, .. } => groups.into_iter().map(Holder::Group).collect(),
        _ => Vec::new(),
    };
    fixes.flat_map(holders).collect()
}

#[test]
fn no_fix_ends_what_belongs_to_the_job_that_waits() {
    let two_jobs = Cluster::new(&["GPU 2"]).running(Actor, 0, "GPU 1").whose(of("1"));
    let two_jobs = two_jobs.running(Actor, 0, "GPU 1").whose(of("2"));
    assert_eq!(offered_to_end(&wanted_by(two_jobs.clone(), "1", "")), [Holder::Work(1)]);
    assert_eq!(offered_to_end(&wanted_by(two_jobs.clone(), "2", "")), [Holder::Work(0)]);
    // Whose work waits is not known, so either holder could be its own.
    assert_eq!(offered_to_end(&two_jobs.wants(Actor, "GPU 1")), []);

    let mut in_their_group = Cluster::new(&["GPU 1"]).reserved(&[(0, "GPU 1")], 0).occupant(Actor, 0, "GPU 1");
    in_their_group.0.groups[0].job = Some("2".to_owned());
    assert_eq!(offered_to_end(&wanted_by(in_their_group.clone().whose(of("2")), "1", "")), [Holder::Group(0)]);
    assert_eq!(offered_to_end(&wanted_by(in_their_group.whose(of("1")), "1", "")), []);
}

#[test]
fn no_fix_ends_a_supervisor_or_a_replica_of_the_application_that_waits() {
    let held_by = |name: &str| {
        Cluster::new(&["GPU 1"]).running(Actor, 0, "GPU 1").whose(of("0")).whose(|work| work.name = name.to_owned())
    };
    assert_eq!(offered_to_end(&wanted_by(held_by("_ray_internal_job_actor_raysubmit_1"), "1", "")), []);
    let chat = || held_by("SERVE_REPLICA::chat#Chat#a");
    assert_eq!(offered_to_end(&wanted_by(chat(), "0", "SERVE_REPLICA::chat#Chat#b")), []);
    assert_eq!(offered_to_end(&wanted_by(chat(), "0", "SERVE_REPLICA::chat#Router#b")), []);
    assert_eq!(offered_to_end(&wanted_by(chat(), "0", "started by a replica")), []);
    assert_eq!(offered_to_end(&wanted_by(chat(), "0", "SERVE_REPLICA::other#Chat#b")), [Holder::Work(0)]);
}

#[test]
fn no_fix_removes_the_reserve_of_the_job_that_waits() {
    let mut reserved = Cluster::new(&["GPU 1"]).reserved(&[(0, "GPU 1")], MINUTE);
    (reserved.0.groups[0].job, reserved.0.groups[0].name) = (Some("1".into()), "rayfit.reserve-3f2a".into());
    assert_eq!(offered_to_end(&wanted_by(reserved.clone(), "1", "")), []);
    assert_eq!(offered_to_end(&wanted_by(reserved, "2", "")), [Holder::Group(0)]);
}

#[test]
fn every_leaked_group_in_the_way_is_offered_though_one_would_do() {
    let mut leaks = Cluster::new(&["GPU 2"]).reserved(&[(0, "GPU 1")], 0).reserved(&[(0, "GPU 1")], 0);
    for group in &mut leaks.0.groups {
        (group.job, group.creator_gone) = (Some("1".into()), true);
    }
    leaks.0.jobs.push(Job::of_driver(Driver { id: "1".into(), has_ended: true, ended_at: None }));
    assert_eq!(offered_to_end(&wanted_by(leaks, "2", "")), [Holder::Group(0), Holder::Group(1)]);
}

fn trial(cluster: Cluster, need: &str) -> Cluster {
    cluster.reserved(&[(0, need)], 0).occupant(Actor, 0, need).whose(|work| work.is_trial = true)
}

#[test]
fn a_train_run_inside_a_trial_ends_with_the_trial() {
    let trials = trial(trial(Cluster::new(&["CPU 2, GPU 1"]), "CPU 1"), "CPU 1");
    let mut training = trials.reserved(&[(0, "GPU 1")], 0).occupant(Actor, 0, "GPU 1");
    training.0.groups[2].parent = Some("w0".to_owned());
    assert_eq!(training.clone().wants_group(&["GPU 1"], Pack).child_of("w1").verdict(), "note busy");
    // The trial that holds the GPU waits for a second one.
    assert_eq!(training.wants_group(&["GPU 1"], Pack).child_of("w0").verdict(), "warning busy");
}

#[test]
fn a_parent_does_not_end_before_the_child_that_it_waits_for() {
    let mut beside_leak = trial(Cluster::new(&["GPU 2"]).reserved(&[(0, "GPU 1")], 0), "GPU 1");
    beside_leak.0.groups[0].creator_gone = true;
    let retry = beside_leak.wants_group(&["GPU 1"], Pack).child_of("w0");
    assert_eq!((retry.verdict(), offered_to_end(&retry)), ("error idle-reservation".into(), vec![Holder::Group(0)]));

    let beside_actor = Cluster::new(&["GPU 2"]).running(Task, 0, "GPU 1").running(Actor, 0, "GPU 1");
    assert_eq!(beside_actor.wants(Task, "GPU 1").child_of("w0").verdict(), "warning busy");
}

#[test]
fn equal_actors_take_turns_for_as_long_as_their_queue_moves() {
    for (still_for, longest_life, mid_task, expected) in [
        (2_000, None, false, "note busy"),
        (4_000, None, false, "warning busy"),
        (20_000, None, true, "note busy"),
        (40_000, None, true, "warning busy"),
        (20_000, Some(1_000), false, "note busy"),
        (40_000, Some(1_000), true, "warning busy"),
        (15 * MINUTE, Some(10 * MINUTE), true, "note busy"),
        (25 * MINUTE, Some(10 * MINUTE), true, "warning busy"),
    ] {
        let queue = Some(ActorQueue { moved_at: NOW - still_for, longest_life });
        let in_queue = |work: &mut Work| (work.queue, work.mid_task) = (queue, mid_task);
        let loose = Cluster::new(&["GPU 1"]).running(Actor, 0, "GPU 1").whose(in_queue).wants(Actor, "GPU 1");
        assert_eq!(loose.verdict(), expected, "{still_for} {longest_life:?}");
        let grouped = Cluster::new(&["GPU 1"]).reserved(&[(0, "GPU 1")], 0).occupant(Actor, 0, "GPU 1").whose(in_queue);
        assert_eq!(grouped.wants(Actor, "GPU 1").in_group("g0").verdict() == "note busy", expected == "note busy");
    }
}

#[test]
fn use_with_no_holder_does_not_clear_by_itself_for_ever() {
    let waited = |time: Millis, cluster: Cluster| {
        let mut cluster = cluster.wants(Actor, "GPU 2").that(|demand| demand.waiters[0].since = Some(NOW - time));
        cluster.0.work.remove(0);
        cluster.verdict()
    };
    let leaked = || Cluster::new(&["GPU 2"]).running(Task, 0, "GPU 1");
    assert_eq!(waited(MINUTE, leaked()), "note busy");
    assert_eq!(waited(2 * MINUTE, leaked()), "warning busy");
    let beside_task = |age: Millis| leaked().running(Task, 0, "GPU 1").whose(|work| work.since = Some(NOW - age));
    assert_eq!(waited(2 * MINUTE, beside_task(500)), "note busy");
    assert_eq!(waited(2 * MINUTE, beside_task(MINUTE)), "warning busy");
}

#[test]
fn neither_does_use_with_no_holder_inside_a_group() {
    let waited = |since: Option<Millis>, group_age: Millis| {
        let full = Cluster::new(&["GPU 1"]).reserved(&[(0, "GPU 1")], 0).occupant(Actor, 0, "GPU 1");
        let mut cluster = full.wants(Actor, "GPU 1").in_group("g0").that(|demand| demand.waiters[0].since = since);
        cluster.0.work.clear();
        cluster.0.groups[0].requested_at = Some(NOW - group_age);
        cluster.verdict()
    };
    assert_eq!(waited(Some(NOW - MINUTE), 3 * MINUTE), "note busy");
    assert_eq!(waited(Some(NOW - 2 * MINUTE), 3 * MINUTE), "warning busy");
    assert_eq!([MINUTE, 3 * MINUTE].map(|age| waited(None, age)), ["note busy", "warning busy"]);
}
