//! What the comparison with real Ray has shown.

use rayfit_core::capacity::Scenarios;
use rayfit_core::check::{pins_suffice, placed_now, spec_of, temper_misses};
use rayfit_core::finding::{Cause, Finding, Fix, Helps, Outlook, Severity};
use rayfit_core::model::Kind::*;
use rayfit_core::model::Strategy::*;
use rayfit_core::model::{Unseen, Workload};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_core::place::Prediction::{self, *};

use crate::build::{Cluster, request};

fn forecasts(cluster: &Cluster) -> Vec<Prediction> {
    let scenarios = Scenarios::new(&cluster.0);
    cluster.0.demands.iter().map(|demand| scenarios.forecast(demand, DEFAULT_STEPS)).collect()
}

/// The first node has 0.4 + 0.4 free, and the second 0.7.
fn split_devices() -> Cluster {
    let cluster = Cluster::new(&["GPU 2", "GPU 1"]);
    cluster.running(Actor, 0, "GPU 0.6").running(Actor, 0, "GPU 0.6").running(Actor, 1, "GPU 0.3")
}

#[test]
fn one_bundle_can_be_missed() {
    let group = split_devices().wants_group(&["GPU 0.6"], Pack);
    assert_eq!((forecasts(&group), group.verdict()), (vec![Sometimes], "error placer-miss".to_owned()));
    let actor = split_devices().wants(Actor, "GPU 0.6");
    assert_eq!((forecasts(&actor), actor.verdict()), (vec![Sometimes], "warning placer-miss".to_owned()));
}

#[test]
fn a_queue_that_moves_is_not_missed() {
    let cluster = split_devices().running(Task, 1, "GPU 0.1").wants(Task, "GPU 0.5");
    assert_eq!(cluster.verdict(), "warning placer-miss");
    let cluster = Cluster::new(&["GPU 2", "GPU 1"]).running(Actor, 0, "GPU 0.6").running(Actor, 0, "GPU 0.6");
    assert_eq!(cluster.running(Task, 1, "GPU 0.5").wants(Task, "GPU 0.5").verdict(), "note fits");
}

#[test]
fn a_group_that_every_split_holds_is_always_placed() {
    // Free is 0.5 + 0 or 0.3 + 0.2, and the least of each would be 0.3 + 0.
    let cluster = Cluster::new(&["GPU 2"]).running(Task, 0, "GPU 0.7").running(Task, 0, "GPU 0.5");
    let cluster = cluster.running(Task, 0, "GPU 0.3").wants_group(&["GPU 0.3", "GPU 0.2"], Pack);
    assert_eq!((forecasts(&cluster), cluster.verdict()), (vec![Always], "note fits".to_owned()));
}

#[test]
fn work_inside_a_group_has_only_its_bundles() {
    let cluster = Cluster::new(&["CPU 8"]).reserved(&[(0, "CPU 2")], 0).occupant(Actor, 0, "CPU 1");
    let cluster = cluster.wants(Actor, "CPU 1").in_group("g0").wants(Actor, "CPU 2").in_group("g0");
    assert_eq!(forecasts(&cluster.wants(Actor, "CPU 1").in_group("gone")), [Always, Never, Never]);
}

#[test]
fn a_miss_in_the_emptied_cluster_is_a_note_if_ray_would_place_it_now() {
    let cluster = Cluster::new(&["CPU 4", "CPU 3", "CPU 5"]).running(Actor, 2, "CPU 2");
    let workloads = [Workload::once(Group, request(&["CPU 3", "CPU 3", "CPU 2", "CPU 2"], Pack))];
    assert_eq!(placed_now(&cluster.0, &workloads, DEFAULT_STEPS), [Some(Never)]);
    let miss = Finding::new(Cause::PlacerMiss { sometimes: false }, Severity::Error);
    let mut findings = [Finding { waiting: vec![0], ..miss }];
    temper_misses(&mut findings, &[Some(Never)]);
    assert_eq!(findings[0].severity.name(), "error");
    temper_misses(&mut findings, &[Some(Always)]);
    assert_eq!(findings[0].severity.name(), "note");
}

#[test]
fn a_shared_fix_serves_each_demand_or_says_which() {
    let full = Cluster::new(&["CPU 4 @zone=a"]).running(Actor, 0, "CPU 2").running(Actor, 0, "CPU 2");
    let mut full = full.wants(Actor, "CPU 1").wants(Actor, "CPU 3").wants(Actor, "CPU 2 @zone=a");
    full.0.work.iter_mut().for_each(|work| work.job = Some("1".into()));
    full.0.demands.iter_mut().for_each(|demand| demand.waiters[0].job = Some("2".into()));
    let findings = full.findings();
    let [Fix::EndWork { holders, helps: Helps::All }, Fix::AddNodes { count: 1, each, helps, .. }] =
        &findings[0].fixes[..]
    else {
        panic!("{findings:?}");
    };
    assert_eq!(findings[0].waiting, [1, 2, 0]);
    assert_eq!((holders.len(), each.get("CPU").floor(), helps), (2, 3, &Helps::Only(vec![0, 2])));
}

#[test]
fn added_nodes_say_whether_they_suffice_now() {
    let outlook = |cluster: Cluster| {
        let fixes = cluster.wants_group(&["CPU 2", "CPU 2"], StrictSpread).findings().remove(0).fixes;
        fixes.iter().find_map(|fix| if let Fix::AddNodes { outlook, .. } = fix { Some(*outlook) } else { None })
    };
    assert_eq!(outlook(Cluster::new(&["CPU 2"])), Some(Outlook::PlacedNow));
    assert_eq!(outlook(Cluster::new(&["CPU 2"]).running(Actor, 0, "CPU 1")), Some(Outlook::PlacedOnceFree));
}

#[test]
fn no_node_is_suggested_for_a_misspelled_name() {
    let findings = Cluster::new(&["CPU 2"]).wants_group(&["CPU 1, gpu 1"], Pack).findings();
    assert_eq!(findings.len(), 2);
    assert!(!findings.iter().flat_map(|finding| &finding.fixes).any(|fix| matches!(fix, Fix::AddNodes { .. })));
}

#[test]
fn past_the_limit_on_shapes_the_newest_are_left_undecided() {
    let wants = |cluster: Cluster, at: u64| {
        cluster.wants(Task, &format!("CPU {}", 1.0 + at as f64 / 1e4)).that(|it| it.waiters[0].since = Some(at))
    };
    let findings = (0..10_044).fold(Cluster::new(&["CPU 4"; 2]), wants).findings();
    assert_eq!(findings[0].cause, Cause::Undecided { is_unexamined: true });
    assert_eq!(findings[0].waiting, Vec::from_iter(10_000..10_044));
}

#[test]
fn pins_do_not_mend_the_order_of_fractions() {
    let spec = spec_of(&Cluster::new(&["GPU 2"]).0);
    let suffice = |bundles: &[&str]| pins_suffice(&spec, &request(bundles, Pack), DEFAULT_STEPS);
    assert!(suffice(&["GPU 0.6", "GPU 0.6", "GPU 0.4", "GPU 0.4"]));
    assert!(!suffice(&["GPU 0.4", "GPU 0.4", "GPU 0.6", "GPU 0.6"]));
}

#[test]
fn a_grown_bundle_has_devices_for_its_fractions_and_not_only_for_their_sum() {
    let cluster = Cluster::new(&["GPU 4"]).reserved(&[(0, "GPU 1")], 0).occupant(Actor, 0, "GPU 0.6");
    let cluster = cluster.wants(Actor, "GPU 0.6").in_group("g0").that(|demand| {
        demand.count = 2;
        demand.inside.as_mut().unwrap().bundle = Some(0);
    });
    let [Fix::Rewrite { request: grown, .. }] = &cluster.findings()[0].fixes[..] else { panic!() };
    assert_eq!(*grown, request(&["GPU 3"], Pack));
}

#[test]
fn a_pinned_task_is_not_said_to_fit_while_its_node_may_be_full() {
    let pinned =
        |cluster: Cluster| cluster.wants(Task, "CPU 1").that(|it| it.unseen = Some(Unseen::Affinity)).verdict();
    assert_eq!(pinned(Cluster::new(&["CPU 2", "CPU 2"]).running(Task, 0, "CPU 2")), "note need-more-input");
    assert_eq!(pinned(Cluster::new(&["CPU 2", "CPU 2"])), "note fits");
}

#[test]
fn room_elsewhere_is_promised_to_no_work_that_may_be_pinned() {
    let full = || Cluster::new(&["CPU 4", "CPU 4"]).running(Actor, 0, "CPU 4").running(Actor, 1, "CPU 4");
    let pinned = |cluster: Cluster, need| cluster.wants(Task, need).that(|it| it.unseen = Some(Unseen::Affinity));
    let served = |cluster: Cluster| -> Vec<usize> {
        cluster.findings().into_iter().filter(|it| !it.fixes.is_empty()).flat_map(|it| it.waiting).collect()
    };
    assert_eq!(served(pinned(full().wants(Actor, "CPU 3"), "CPU 2")), [0]);
    assert_eq!(served(pinned(full().wants(Actor, "CPU 2"), "CPU 3")), [0]);
    // Ray does not say which of two equal ones it is.
    assert_eq!(served(pinned(full().wants(Actor, "CPU 3"), "CPU 3")), [0; 0]);
}
