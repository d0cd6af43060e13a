use rayfit_core::capacity::Scenarios;
use rayfit_core::diagnose::diagnose;
use rayfit_core::model::*;
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_core::reclaim::{Consent, Watch, survey};

use crate::build::*;

const MINUTE: Millis = 60_000;

/// The least that the user must say for the first group to go.
fn takes(cluster: &Cluster) -> &'static str {
    let findings = diagnose(&cluster.0, DEFAULT_STEPS);
    let case = survey(&cluster.0, &findings).into_iter().find(|case| case.group == Some(0)).unwrap();
    let words = [
        ("yes", Consent::default()),
        ("idle-for", Consent { idle_for: Some(MINUTE), ..Consent::default() }),
        ("id", Consent { is_named: true, ..Consent::default() }),
        ("force", Consent { is_named: true, force: true, ..Consent::default() }),
    ];
    words
        .into_iter()
        .find(|(_, consent)| case.verdict(&cluster.0, *consent).is_ok())
        .map_or("nothing", |(word, _)| word)
}

fn idle(time: Millis, change: impl FnOnce(&mut Group)) -> Cluster {
    let mut cluster = Cluster::new(&["CPU 4"]).reserved(&[(0, "CPU 4")], time);
    change(&mut cluster.0.groups[0]);
    cluster
}

fn creator_died(ago: Millis) -> impl FnOnce(&mut Group) {
    move |group| (group.creator_gone, group.creator_gone_at) = (true, Some(NOW - ago))
}

fn pending(need: &str) -> Cluster {
    let mut cluster = Cluster::new(&["CPU 4"]).running(Kind::Actor, 0, "CPU 4").wants_group(&[need], Strategy::Pack);
    let bundles = vec![Reservation { bundle: bundle(need), ..Reservation::default() }];
    cluster.0.groups.push(Group { id: "g0".into(), bundles, requested_at: Some(NOW - 2 * MINUTE), ..Group::default() });
    cluster.that(|demand| demand.waiters[0].id = Some("g0".into()))
}

#[test]
fn only_an_orphan_unused_since_its_creator_died_goes_unasked() {
    assert_eq!(takes(&idle(30_000, creator_died(30_000))), "yes");
    assert_eq!(takes(&idle(29_999, creator_died(MINUTE))), "id");
    assert_eq!(takes(&idle(MINUTE, creator_died(29_999))), "idle-for");
    assert_eq!(takes(&idle(MINUTE, |group| group.creator_gone = true)), "idle-for");
    let mut detached = idle(MINUTE, creator_died(MINUTE));
    detached.0.groups[0].is_detached = true;
    assert_eq!(takes(&detached), "idle-for");
}

fn of_job(mut cluster: Cluster, has_ended: bool) -> Cluster {
    cluster.0.groups[0].job = Some("1".into());
    cluster.0.jobs.push(Job::of_driver(Driver { id: "1".into(), has_ended, ended_at: None }));
    cluster.0.ray_version = Some(RayVersion(2, 61));
    cluster
}

#[test]
fn a_group_that_ray_should_have_removed_with_its_job_needs_no_grace() {
    assert_eq!(takes(&of_job(idle(0, creator_died(0)), true)), "yes");
    assert_eq!(takes(&of_job(idle(0, creator_died(0)), false)), "id");
    assert_eq!(takes(&of_job(idle(0, |_| ()), true)), "id");
    assert_eq!(takes(&of_job(idle(0, |group| (group.creator_gone, group.is_detached) = (true, true)), true)), "id");
}

#[test]
fn with_lost_task_records_a_group_that_a_running_job_could_use_goes_only_by_id() {
    let with = |gap: Gap, has_ended, is_detached| {
        let mut cluster = of_job(idle(MINUTE, |group| group.is_detached = is_detached), has_ended);
        cluster.0.gaps.push(gap);
        takes(&cluster)
    };
    let unrecorded = |job: &str| Gap::UnrecordedTasks { jobs: vec![job.into()] };
    assert_eq!(with(Gap::DroppedTasks { count: 1 }, false, false), "id");
    assert_eq!(with(Gap::DroppedTasks { count: 1 }, true, true), "idle-for");
    assert_eq!(with(unrecorded("1"), false, false), "id");
    assert_eq!(with(unrecorded("1"), true, true), "idle-for");
    assert_eq!(with(unrecorded("2"), false, false), "idle-for");
    assert_eq!(with(unrecorded("2"), true, true), "id");

    let of_detached_actor = of_job(idle(MINUTE, |_| ()), true).running(Kind::Actor, 0, "");
    let mut of_detached_actor = of_detached_actor.whose(|actor| actor.job = Some("1".into()));
    of_detached_actor.0.gaps.push(unrecorded("1"));
    assert_eq!(takes(&of_detached_actor), "id");
}

#[test]
fn a_task_dated_by_a_slow_clock_still_counts_as_use() {
    let mut watch = Watch::default();
    let mut look = |after: Millis, last_task: Millis| {
        let mut cluster = idle(0, |group| group.idle_since = Some(last_task));
        cluster.0.taken_at = Some(NOW + after);
        watch.observe(&mut cluster.0);
        cluster.0.age(cluster.0.groups[0].idle_since)
    };
    look(0, NOW - 10 * MINUTE);
    assert_eq!([look(5_000, NOW - 9 * MINUTE), look(10_000, NOW - 9 * MINUTE)], [Some(5_000), Some(10_000)]);
}

#[test]
fn an_unknown_idle_time_is_not_a_long_one() {
    assert_eq!(takes(&idle(MINUTE, |group| group.idle_since = None)), "id");
}

#[test]
fn a_pending_group_goes_by_age_only_if_it_can_never_be_placed() {
    assert_eq!(takes(&pending("CPU 5")), "idle-for");
    assert_eq!(takes(&pending("CPU 4")), "id");
    let mut blinked = pending("CPU 5");
    blinked.0.dead_nodes.push(DeadNode {
        labels: None,
        instance: None,
        node_type: None,
        id: "n1".into(),
        address: String::new(),
        died_at: Some(NOW - 5_000),
        resources: resources("CPU 8"),
    });
    assert_eq!(takes(&blinked), "id");
    let mut scaling = pending("CPU 5");
    let larger = NodeType::published("large", &resources("CPU 8"));
    scaling.0.autoscaler = Some(Autoscaler { node_types: vec![larger], ..Autoscaler::default() });
    assert_eq!(takes(&scaling), "id");
}

#[test]
fn a_tenant_takes_force_whatever_became_of_the_creator() {
    assert_eq!(takes(&idle(MINUTE, creator_died(MINUTE)).occupant(Kind::Actor, 0, "")), "force");
}

#[test]
fn serves_group_takes_force_and_no_controller_at_all() {
    let serves = |creator_gone| {
        idle(MINUTE, |group| (group.name, group.creator_gone) = ("SERVE_REPLICA::a#b#c".into(), creator_gone))
    };
    assert_eq!(takes(&serves(false)), "nothing");
    assert_eq!(takes(&serves(true)), "force");
    let mut recovered = serves(true).running(Kind::Actor, 0, "");
    recovered.0.work[0].name = SERVE_CONTROLLER.into();
    assert_eq!(takes(&recovered), "nothing");
}

#[test]
fn tenants_out_of_sight_stop_a_removal() {
    let with = |minor, gaps: &[Gap]| {
        let mut cluster = idle(MINUTE, creator_died(MINUTE));
        (cluster.0.ray_version, cluster.0.gaps) = (Some(RayVersion(2, minor)), gaps.to_vec());
        takes(&cluster)
    };
    let unreadable = |table| Gap::Unreadable { table, reason: String::new() };
    assert_eq!(with(9, &[Gap::DroppedTasks { count: 1 }]), "force");
    assert_eq!(with(61, &[Gap::DroppedTasks { count: 1 }]), "id");
    assert_eq!(with(61, &[Gap::DroppedTasks { count: 1 }, Gap::ShapeCap { nodes: 1, cap: 100 }]), "force");
    assert_eq!(with(61, &[unreadable(Table::Tasks)]), "force");
    assert_eq!(with(61, &[unreadable(Table::Actors)]), "nothing");
    assert_eq!(with(61, &[unreadable(Table::Nodes)]), "nothing");
    assert_eq!(with(61, &[Gap::DashboardOnly]), "nothing");
}

#[test]
fn watching_gives_an_idle_time_and_a_tenant_starts_it_again() {
    let mut watch = Watch::default();
    let mut look = |after: Millis, has_occupant: bool, recorded: Option<Millis>| {
        let mut cluster = idle(0, |group| (group.has_occupant, group.idle_since) = (has_occupant, recorded));
        cluster.0.taken_at = Some(NOW + after);
        watch.observe(&mut cluster.0);
        cluster.0.age(cluster.0.groups[0].idle_since)
    };
    assert_eq!([look(0, false, None), look(5, false, None), look(6, true, None)], [Some(0), Some(5), None]);
    // The tables have no record of the tenant that was seen.
    assert_eq!([look(7, false, Some(1)), look(9, false, Some(1))], [Some(0), Some(2)]);
    // They show one that was not seen, and then lose it.
    assert_eq!([look(20, false, Some(NOW + 18)), look(21, false, None)], [Some(2), Some(3)]);
}

#[test]
fn time_before_the_end_of_an_outage_does_not_count() {
    let cases = [
        (idle(MINUTE, |_| ()), "idle-for"),
        (idle(MINUTE, creator_died(MINUTE)), "yes"),
        (pending("CPU 5"), "idle-for"),
    ];
    for (cluster, in_the_end) in cases {
        let mut watch = Watch::after_outage();
        let mut look = |after: Millis| {
            let mut cluster = cluster.clone();
            cluster.0.taken_at = Some(NOW + after);
            watch.observe(&mut cluster.0);
            takes(&cluster)
        };
        assert_eq!([look(0), look(29_999), look(MINUTE)], ["id", "id", in_the_end]);
    }
}

#[test]
fn what_would_start_is_solved_for_each_set() {
    let cluster = Cluster::new(&["CPU 4", "CPU 4"]).reserved(&[(0, "CPU 4")], MINUTE).reserved(&[(1, "CPU 2")], MINUTE);
    let cluster = cluster
        .wants(Kind::Actor, "CPU 3")
        .wants_group(&["CPU 4", "CPU 4"], Strategy::Pack)
        .wants(Kind::Actor, "CPU 9");
    assert_eq!(
        Scenarios::new(&cluster.0).unblocked_by(&[vec![], vec![1], vec![0, 1]], DEFAULT_STEPS),
        [vec![], vec![0], vec![0, 1]]
    );
}
