use std::collections::BTreeSet;

use rayfit_core::model::*;
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_core::vigil::Prognosis::{self, Doomed, Quiet, Viable};
use rayfit_core::vigil::{Focus, Vigil};

use crate::build::Cluster;

/// All work is job 1's, unless it says otherwise.
fn prognosis(Cluster(mut snapshot): Cluster, sees_tasks: bool) -> Prognosis {
    let waiters = snapshot.demands.iter_mut().flat_map(|demand| &mut demand.waiters).map(|waiter| &mut waiter.job);
    for job in waiters.chain(snapshot.work.iter_mut().map(|work| &mut work.job)) {
        job.get_or_insert("1".to_owned());
    }
    let focus = Focus::on(snapshot, |waiter| waiter.job.as_deref() == Some("1"), DEFAULT_STEPS);
    focus.prognosis(&BTreeSet::from(["1".to_owned()]), sees_tasks)
}

fn too_large() -> Cluster {
    Cluster::new(&["CPU 4, tag 1", "CPU 3"]).wants(Kind::Actor, "CPU 5")
}

fn of_another_job(mut cluster: Cluster) -> Cluster {
    cluster.0.work[0].job = Some("2".to_owned());
    cluster
}

#[test]
fn only_a_job_with_nothing_to_hope_for_and_nothing_running_is_doomed() {
    let theirs = |demand: &mut Demand| demand.waiters[0].job = Some("2".to_owned());
    let nodes = || Cluster::new(&["CPU 4", "CPU 3"]);
    for (name, cluster, expected) in [
        ("alone", too_large(), Doomed),
        ("another job's", too_large().that(theirs), Quiet),
        ("beside another job's that fits", too_large().wants(Kind::Task, "CPU 1").that(theirs), Doomed),
        ("beside its own that fits", too_large().wants(Kind::Task, "CPU 1"), Viable),
        ("it runs", too_large().running(Kind::Task, 0, "CPU 1"), Viable),
        ("it holds only a tag", too_large().running(Kind::Actor, 0, "tag 1"), Doomed),
        ("another job runs", of_another_job(too_large().running(Kind::Actor, 0, "CPU 1")), Doomed),
        ("held up", of_another_job(nodes().running(Kind::Actor, 0, "CPU 4")).wants(Kind::Actor, "CPU 4"), Viable),
        ("behind a leak", nodes().reserved(&[(0, "CPU 4")], 60_000).wants(Kind::Actor, "CPU 4"), Viable),
        ("small bundle", nodes().reserved(&[(0, "CPU 1")], 0).wants(Kind::Task, "CPU 2").in_group("g0"), Doomed),
        ("placer miss", nodes().wants_group(&["CPU 3", "CPU 2", "CPU 2"], Strategy::Pack), Doomed),
        ("replica", too_large().that(|demand| demand.waiters[0].name = "SERVE_REPLICA::a#b#c".to_owned()), Viable),
    ] {
        assert_eq!(prognosis(cluster, true), expected, "{name}");
    }
}

#[test]
fn an_autoscaler_is_hope_until_it_refuses() {
    let scaled = |refused| {
        let mut cluster = too_large().that(|demand| demand.refused = refused);
        cluster.0.autoscaler = Some(Autoscaler::default());
        cluster
    };
    assert_eq!(prognosis(scaled(false), true), Viable);
    assert_eq!(prognosis(scaled(true), true), Doomed);
    let mut silent = scaled(true);
    silent.0.gaps.push(Gap::AutoscalerReport { age_ms: 600_000 });
    assert_eq!(prognosis(silent, true), Viable);
}

#[test]
fn use_without_a_record_may_be_the_jobs_own() {
    let mut cluster = too_large().running(Kind::Task, 0, "CPU 1");
    cluster.0.work.clear();
    assert_eq!(prognosis(cluster, false), Viable);
    assert_eq!(prognosis(too_large(), false), Doomed);
}

#[test]
fn the_grace_outlasts_a_retry_and_starts_again_on_any_change() {
    let mut vigil = Vigil::default();
    for (second, prognosis, nodes, expected) in [
        (0, Doomed, 2, Some(0)),
        (5, Quiet, 2, None),
        (6, Doomed, 2, Some(6)),
        (7, Doomed, 3, Some(0)),
        (8, Viable, 3, None),
        (9, Doomed, 3, Some(0)),
        (30, Quiet, 3, None),
        (31, Doomed, 3, Some(0)),
    ] {
        assert_eq!(
            vigil.observe(second * 1_000, prognosis, nodes),
            expected.map(|seconds| seconds * 1_000),
            "{second}"
        );
    }
}
