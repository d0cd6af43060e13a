//! Groups that real Ray was seen to leave pending although they fit.

use rayfit_core::finding::{Change, Fix, Outlook};
use rayfit_core::model::Strategy::{self, *};
use rayfit_core::model::{Kind, Request, Unseen};
use rayfit_core::place::{DEFAULT_STEPS, Prediction, predict};

use crate::build::{Cluster, request, room};

const NODES: &[&str] = &["CPU 4, GPU 2, x 7", "CPU 3, GPU 1, x 7"];

#[test]
fn known_misses_are_found_and_their_fixes_work() {
    let misses: &[(&[&str], &[Strategy], Change)] = &[
        (&["CPU 3", "CPU 2", "CPU 2"], &[Pack, Spread], Change::PinBundles),
        (&["GPU 1, CPU 1", "CPU 4"], &[Pack, Spread, StrictSpread], Change::PinBundles),
        (&["x 3", "x 3", "x 2", "x 2", "x 2", "x 2"], &[Pack], Change::PinBundles),
        (&["CPU 2", "CPU 1 @ray.io/node-id=n0"], &[StrictSpread], Change::PinBundles),
        (&["GPU 0.6"; 3], &[Pack], Change::PinBundles),
        (&["GPU 0.4", "GPU 0.4", "GPU 0.6", "GPU 0.6"], &[StrictPack], Change::ReorderBundles),
    ];
    for &(bundles, strategies, expected) in misses {
        for &strategy in strategies {
            let cluster = Cluster::new(NODES).wants_group(bundles, strategy);
            assert_eq!(cluster.verdict(), "error placer-miss", "{bundles:?} {strategy:?}");
            let Fix::Rewrite { change, request, outlook } = &cluster.findings()[0].fixes[0] else { panic!() };
            assert_eq!((*change, *outlook), (expected, Outlook::PlacedNow));
            assert_eq!(predict(request, &room(NODES), DEFAULT_STEPS), Prediction::Always);
        }
    }
}

#[test]
fn a_tie_can_go_either_way() {
    let tied = room(&["GPU 1, CPU 4", "GPU 1"]);
    assert_eq!(predict(&request(&["GPU 1", "CPU 4"], StrictSpread), &tied, DEFAULT_STEPS), Prediction::Sometimes);
}

#[test]
fn new_ray_tries_other_nodes_after_a_raylet_refuses() {
    // The roomiest node has 2.4 GPU by its sums, and three devices that hold one of these bundles each.
    let group = request(&["GPU 0.6"; 4], Pack);
    assert_eq!(predict(&group, &room(&["GPU 3", "GPU 1"]), DEFAULT_STEPS), Prediction::Never);
    let with_others = room(&["GPU 3", "GPU 1", "GPU 1", "GPU 1", "GPU 1"]);
    assert_eq!(predict(&group, &with_others, DEFAULT_STEPS), Prediction::Sometimes);
}

#[test]
fn a_zone_whose_raylet_refuses_does_not_keep_a_group_from_another() {
    let group = Request { same_label: Some("zone".to_owned()), ..request(&["GPU 0.6"; 3], Pack) };
    assert_eq!(predict(&group, &room(&["GPU 2 @zone=a"]), DEFAULT_STEPS), Prediction::Never);
    assert_eq!(predict(&group, &room(&["GPU 2 @zone=a", "GPU 3 @zone=b"]), DEFAULT_STEPS), Prediction::Always);
}

#[test]
fn a_miss_is_reported_even_while_the_cluster_is_busy() {
    let busy = Cluster::new(NODES).running(Kind::Task, 0, "CPU 1");
    assert_eq!(busy.wants_group(&["CPU 3", "CPU 2", "CPU 2"], Pack).verdict(), "error placer-miss, note busy");
}

#[test]
fn no_miss_is_claimed_for_a_strategy_that_is_not_shown() {
    let busy = Cluster::new(NODES).running(Kind::Task, 0, "CPU 1").wants_group(&["CPU 3", "CPU 2", "CPU 2"], Pack);
    assert_eq!(busy.that(|demand| demand.unseen = Some(Unseen::Strategy)).verdict(), "note busy");
}
