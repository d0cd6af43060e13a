use rayfit_core::model::*;
use rayfit_core::queue::{Trials, floor, is_implied};
use rayfit_core::thresholds::AUTOSCALER_ROUNDS;

use super::{job, need, world};
use crate::build::{Cluster, bundle};

fn half_used() -> Snapshot {
    Cluster::new(&["CPU 4, GPU 2", "CPU 8"]).running(Kind::Actor, 0, "GPU 1").0
}

#[test]
fn the_floor_is_the_nodes_in_use_and_what_finds_no_room_on_them() {
    assert_eq!(floor(&half_used(), &[&need(1, "GPU 1", Strategy::Pack)]), []);
    let mut asked = floor(&half_used(), &[&need(3, "GPU 1", Strategy::Pack)]);
    asked.sort_by_key(|(_, count)| *count);
    assert_eq!(asked, [(bundle("CPU 4, GPU 2"), 1), (bundle("GPU 1"), 2)]);
}

#[test]
fn another_programs_floor_is_replaced_only_if_busy_nodes_meet_it() {
    assert!(is_implied(&half_used(), &[(bundle("CPU 1"), 4)]));
    assert!(!is_implied(&half_used(), &[(bundle("CPU 1"), 5)]));
}

#[test]
fn a_job_that_the_autoscaler_cannot_serve_gives_way_to_the_next() {
    let (mut trials, small, grown) = (Trials::default(), half_used(), Cluster::new(&["CPU 1"; 3]).0);
    assert_eq!(trials.choose(&["odd", "plain"], &small, 0), ["odd"]);
    assert_eq!(trials.choose(&["odd", "plain"], &small, AUTOSCALER_ROUNDS), ["plain"]);
    assert!(trials.choose(&["odd", "plain", "late"], &grown, AUTOSCALER_ROUNDS + 1) == ["plain", "late"]);
}

#[test]
fn no_nodes_are_wanted_beyond_a_quota_or_for_a_job_on_hold() {
    let of_team = |id| job(id, "GPU 4", 0, 10).of("a");
    let jobs =
        vec![of_team("runs"), of_team("held").with(|it| it.is_held = true), of_team("wanted"), of_team("beyond")];
    let mut world = world(&["GPU 4"], &[("a", 8)], jobs);
    world.step(0);
    assert_eq!(Vec::from_iter(world.decide(&world.snapshot()).wanted.iter().map(|job| &job.id)), ["wanted"]);
}
