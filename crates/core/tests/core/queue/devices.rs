//! Jobs of unlike bundles and fractions of GPUs, which the simulator's nodes cannot tell apart from sums.

use proptest::prelude::*;
use proptest::sample::select;
use rayfit_core::model::{Part, Request, Resources, Strategy as Placement};
use rayfit_core::place::Devices;

use super::simulator::Played;
use super::{MINUTE, job, world};
use crate::build::request;
use crate::strategies::config;

type Node = (Resources, Devices);

fn any_request() -> impl Strategy<Value = Request> {
    let bundles =
        ["CPU 1", "CPU 3", "GPU 1", "GPU 2", "GPU 0.1", "GPU 0.4", "GPU 0.6", "CPU 2, GPU 0.3", "CPU 1, GPU 0.7"];
    let strategy = select(vec![Placement::Pack, Placement::StrictPack, Placement::StrictSpread]);
    (prop::collection::vec(select(bundles.to_vec()), 1..5), strategy)
        .prop_map(|(bundles, strategy)| request(&bundles, strategy))
}

/// Returns what is left after each way to place the rest of a request, whose first bundles are on the `used` nodes.
fn placements(request: &Request, nodes: &[Node], used: &[usize]) -> Vec<Vec<Node>> {
    let Some(bundle) = request.bundles.get(used.len()) else { return vec![nodes.to_vec()] };
    let is_allowed = |at: &usize| match request.strategy {
        Placement::StrictPack => used.iter().all(|other| other == at),
        Placement::StrictSpread => !used.contains(at),
        _ => true,
    };
    let on = |at: usize| {
        let (mut nodes, gpus) = (nodes.to_vec(), bundle.resources.get("GPU"));
        let (free, devices) = &mut nodes[at];
        if !free.covers(&bundle.resources) || !(gpus.is_zero() || devices.take_as_ray_does(gpus)) {
            return Vec::new();
        }
        *free = free.minus(&bundle.resources);
        placements(request, &nodes, &[used, &[at]].concat())
    };
    (0..nodes.len()).filter(is_allowed).flat_map(on).collect()
}

proptest! {
    #![proptest_config(config(std::env::var("QUEUE_CASES").map_or(2_000, |cases| cases.parse().unwrap())))]

    #[test]
    fn two_jobs_that_are_let_in_together_leave_each_other_room(
        nodes in prop::collection::vec(select(vec!["CPU 4", "CPU 2, GPU 1", "CPU 4, GPU 2", "CPU 6, GPU 3"]), 1..4),
        requests in prop::array::uniform2(any_request()),
    ) {
        let played = |(id, request): (&str, &Request)| {
            Played { lag: MINUTE, ..job(id, "CPU 1", 0, 10) }.with(|it| it.need.parts = vec![Part::new(request, 1)])
        };
        let mut world = world(&nodes, &[], ["a", "b"].into_iter().zip(&requests).map(played).collect());
        world.step(0);
        if world.decide(&world.snapshot()).starts.len() < 2 {
            return Ok(());
        }
        let node = |total: &Resources| (total.clone(), Devices::all_free(total.get("GPU").floor()));
        let empty: Vec<Node> = world.nodes.iter().map(node).collect();
        for [first, second] in [[0, 1], [1, 0]] {
            for left in placements(&requests[first], &empty, &[]) {
                prop_assert!(!placements(&requests[second], &left, &[]).is_empty(), "job {second} has no room in {left:?}");
            }
        }
    }
}
