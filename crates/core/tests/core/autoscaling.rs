//! The autoscaler's decisions.

use proptest::prelude::*;
use rayfit_core::model::{Strategy, *};
use rayfit_core::scale::*;

use crate::build::{Cluster, NOW, bundle, resources};

const TIMEOUTS: Timeouts = Timeouts { join: 600_000, queue: 300_000 };
const IDLE: Millis = 60_000;

#[derive(Clone, Debug)]
struct World {
    cluster: Cluster,
    fleet: Fleet,
    with_drivers: Vec<Id>,
    memory: ScalerState,
}

/// Each type is a name, its resources and its price. Each worker `m1`, `m2` and so on is given by its type.
fn world(types: &[(&str, &str, f64)], workers: &[&str]) -> World {
    let has = |name: &&str| types.iter().find(|kind| kind.0 == *name).unwrap().1;
    let mut cluster = Cluster::new(&[""].into_iter().chain(workers.iter().map(has)).collect::<Vec<_>>());
    let kind = |&(name, has, _): &(&str, &str, f64)| {
        let amounts = resources(has).iter().map(|(name, amount)| (name.to_owned(), Some(amount))).collect();
        NodeType { name: name.to_owned(), amounts, max: Some(9), idle_timeout: IDLE, ..NodeType::default() }
    };
    let prices = types.iter().map(|&(name, _, price)| (name.to_owned(), price)).collect();
    let mut fleet = Fleet { types: types.iter().map(kind).collect(), prices, ..Fleet::default() };
    for (index, (node, name)) in cluster.0.nodes.iter_mut().zip([&"head"].into_iter().chain(workers)).enumerate() {
        let (id, node_type) = (format!("m{index}"), name.to_string());
        (node.is_head, node.instance, node.node_type) = (index == 0, Some(id.clone()), Some(node_type.clone()));
        let machine = Machine { id, node_type, state: State::Running, ..Machine::default() };
        if index == 0 { fleet.head = Some(machine) } else { fleet.machines.push(machine) }
    }
    World { cluster, fleet, with_drivers: Vec::new(), memory: ScalerState::default() }
}

impl World {
    fn with(self, change: impl FnOnce(Cluster) -> Cluster) -> Self {
        Self { cluster: change(self.cluster), ..self }
    }

    fn but(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn awaiting(self, node_type: &str, count: u64) -> Self {
        self.but(|it| it.fleet.awaited.extend([(node_type.to_owned(), count)]))
    }

    fn wants(self, need: &str) -> Self {
        self.with(|cluster| cluster.wants(Kind::Task, need))
    }

    fn idle(self, nodes: &[usize]) -> Self {
        self.but(|it| nodes.iter().for_each(|&node| it.cluster.0.nodes[node].idle_ms = Some(IDLE + node as u64)))
    }

    fn floor(self, need: &str, count: u64) -> Self {
        self.but(|it| it.cluster.0.autoscaler.get_or_insert_default().request_resources = vec![(bundle(need), count)])
    }

    /// A machine called `new`.
    fn unjoined(mut self, node_type: &str, state: State, age: Millis) -> Self {
        let (id, node_type) = ("new".to_owned(), node_type.to_owned());
        self.fleet.machines.push(Machine { id, node_type, state, created_at: Some(NOW - age), ..Machine::default() });
        self
    }

    fn died(mut self, node: usize) -> Self {
        let Node { instance, node_type, inventory, .. } = self.cluster.0.nodes.remove(node);
        let resources = inventory.resources.iter().map(|(name, usage)| (name, usage.total.at_least)).collect();
        self.cluster.0.dead_nodes.push(DeadNode { instance, node_type, resources, ..DeadNode::default() });
        self
    }

    fn later(self, time: Millis) -> Self {
        let memory = self.decision().state;
        Self { memory, ..self }.but(|it| it.cluster.0.taken_at = it.cluster.0.taken_at.map(|now| now + time))
    }

    fn decision(&self) -> Decision {
        decide(&self.cluster.0, &self.fleet, &self.with_drivers, &self.memory, TIMEOUTS).unwrap()
    }

    /// `"+1 cheap, drain m2, remove m3"`
    fn acts(&self) -> String {
        let Decision { launches, drains, removals, withdrawals, .. } = self.decision();
        let launches = launches.iter().map(|it| format!("+{} {}", it.count, it.node_type));
        let drains = drains.iter().map(|it| format!("drain {}", it.machines.join(" ")));
        let removals = removals.iter().map(|it| format!("remove {}", it.machines.join(" ")));
        let withdrawals = withdrawals.iter().map(|(name, count)| format!("-{count} {name}"));
        launches.chain(drains).chain(removals).chain(withdrawals).collect::<Vec<_>>().join(", ")
    }
}

fn gpus(workers: &[&str]) -> World {
    world(&[("dear", "CPU 4, GPU 1", 3.0), ("cheap", "CPU 4, GPU 1", 1.0)], workers)
}

fn failing() -> State {
    State::Failing("no image".to_owned())
}

#[test]
fn the_cheapest_type_is_launched_once() {
    let waiting = gpus(&[]).wants("GPU 1");
    assert_eq!(waiting.acts(), "+1 cheap");
    assert_eq!(waiting.clone().unjoined("dear", State::Starting, 0).acts(), "");
    assert_eq!(waiting.clone().awaiting("cheap", 1).acts(), "");
    assert_eq!(waiting.clone().but(|it| it.fleet.prices.retain(|name, _| name != "cheap")).acts(), "+1 dear");
    assert_eq!(waiting.clone().but(|it| it.fleet.max_workers = Some(0)).acts(), "");
    assert_eq!(waiting.clone().with(|it| it.in_group("g")).acts(), "");
    assert_eq!(waiting.with(|it| it.that(|demand| demand.unseen = Some(Unseen::Affinity))).acts(), "");
}

#[test]
fn what_rays_own_arithmetic_calls_a_fit_gets_a_node() {
    let types = [("four", "CPU 4", 4.0), ("three", "CPU 3", 3.0), ("one", "CPU 1", 0.1), ("two", "CPU 2", 2.0)];
    let missed =
        world(&types, &["four", "three"]).with(|it| it.wants_group(&["CPU 3", "CPU 2", "CPU 2"], Strategy::Pack));
    assert_eq!(missed.clone().idle(&[1, 2]).acts(), "+1 two");
    assert_eq!(missed.unjoined("two", State::Starting, 0).acts(), "");

    let split = world(&[("pair", "GPU 2", 2.0), ("single", "GPU 1", 1.0)], &["pair"]);
    let split = split.with(|it| it.running(Kind::Actor, 1, "GPU 0.6").running(Kind::Actor, 1, "GPU 0.6"));
    assert_eq!(split.wants("GPU 0.6").acts(), "+1 single");
}

#[test]
fn work_that_has_only_just_been_placed_gets_no_second_node() {
    let (mut recent, before) = (FreeWindow::default(), gpus(&["cheap"]).wants("GPU 1"));
    recent.max_free(&before.cluster.0);
    let placed = before.with(|it| it.running(Kind::Task, 1, "GPU 1"));
    let mut acts = |time| placed.clone().later(time).with(|it| Cluster(recent.max_free(&it.0))).acts();
    assert_eq!([acts(1_000), acts(3_000), acts(6_000)], ["", "", "+1 cheap"]);
}

#[test]
fn a_node_that_has_gone_still_shows_what_its_type_has() {
    let unseen = gpus(&[]).wants("memory 900");
    assert_eq!(unseen.acts(), "+1 cheap");
    assert_eq!(unseen.decision().node_types[1].amount("memory"), Certainty::Unknown);
    let seen = world(&[("only", "CPU 1, memory 100", 1.0)], &["only"]).wants("memory 900").died(1);
    assert_eq!(seen.but(|it| it.fleet.types[0].amounts.extend([("memory".to_owned(), None)])).acts(), "remove m1");
}

#[test]
fn a_failing_type_is_passed_over_for_ever_longer() {
    let failed = gpus(&[]).wants("GPU 1").unjoined("cheap", failing(), 0);
    assert_eq!(failed.acts(), "+1 dear, remove new");
    let gone = |time| failed.clone().later(time).but(|it| it.fleet.machines.clear()).acts();
    assert_eq!([gone(29_000), gone(31_000)], ["+1 dear", "+1 cheap"]);
    let pause = &failed.later(31_000).decision().state.backoffs["cheap"];
    assert_eq!(pause.until - pause.from, 60_000);
}

#[test]
fn a_worker_that_never_comes_is_given_up() {
    let waiting = || gpus(&[]).wants("GPU 1");
    assert_eq!(waiting().unjoined("cheap", State::Running, TIMEOUTS.join).acts(), "+1 dear, remove new");
    let unmade = waiting().awaiting("cheap", 1).later(TIMEOUTS.join);
    assert_eq!(unmade.acts(), "+1 dear, -1 cheap");
    assert_eq!(unmade.but(|it| it.fleet.removes_at_random = true).acts(), "+1 dear");

    let queued = waiting().unjoined("cheap", State::Queued(String::new()), TIMEOUTS.queue);
    assert_eq!(queued.acts(), "+1 dear, remove new");
    assert_eq!(queued.but(|it| it.fleet.types[0].max = Some(0)).acts(), "");
    assert_eq!(waiting().unjoined("cheap", failing(), 0).but(|it| it.fleet.types[1].min = 1).acts(), "+1 dear");
}

#[test]
fn a_machine_that_leaves_the_queue_at_last_has_its_whole_time_to_join() {
    let only = world(&[("only", "GPU 1", 1.0)], &[]).wants("GPU 1");
    let queued = only.unjoined("only", State::Queued(String::new()), 0).later(2 * TIMEOUTS.join);
    assert_eq!(queued.acts(), "");
    let scheduled = queued.later(1_000).but(|it| {
        (it.fleet.machines[0].state, it.fleet.machines[0].scheduled_at) = (State::Starting, it.cluster.0.taken_at);
    });
    assert_eq!(scheduled.clone().later(TIMEOUTS.join - 1).acts(), "");
    assert!(scheduled.later(TIMEOUTS.join).acts().contains("remove new"));
}

#[test]
fn a_machine_that_may_be_working_is_never_taken_for_unjoined() {
    let old = gpus(&["cheap"]).unjoined("cheap", State::Running, TIMEOUTS.join);
    assert_eq!(old.acts(), "remove new");
    assert_eq!(old.clone().but(|it| it.cluster.0.nodes[0].started_at = Some(NOW - 1)).acts(), "");
    assert_eq!(old.clone().but(|it| it.cluster.0.nodes[1].instance = None).acts(), "");

    let elsewhere = old.but(|it| it.cluster.0.nodes.iter_mut().for_each(|node| node.instance = Some("x".to_owned())));
    assert_eq!(elsewhere.acts(), "");
    let known = elsewhere.but(|it| it.fleet.head.as_mut().unwrap().address = Some("10.0.0.1".to_owned()));
    assert_eq!(decide(&known.cluster.0, &known.fleet, &[], &known.memory, TIMEOUTS), Err(Doubt::OtherCluster));
    assert_eq!(decide(&Snapshot::default(), &known.fleet, &[], &known.memory, TIMEOUTS), Err(Doubt::NoHead));
}

#[test]
fn idle_nodes_go_unless_something_needs_them() {
    let idle = gpus(&["dear", "cheap", "cheap"]).idle(&[0, 1, 2]);
    assert_eq!(idle.acts(), "drain m1, drain m2");
    assert_eq!(idle.clone().but(|it| it.cluster.0.nodes[1].idle_ms = Some(IDLE - 1)).acts(), "drain m2");
    assert_eq!(idle.clone().but(|it| it.fleet.types[1].min = 2).acts(), "drain m1");
    assert_eq!(idle.clone().floor("GPU 1", 2).acts(), "drain m1");
    assert_eq!(idle.clone().floor("GPU 1", 4).acts(), "+1 cheap");
    assert_eq!(idle.clone().with(|it| it.wants_group(&["GPU 1"; 4], Strategy::StrictSpread)).acts(), "+1 cheap");
    assert_eq!(idle.decision().orders(&[]), Default::default());
    assert_eq!(gpus(&["cheap"]).died(1).acts(), "remove m1");

    let above =
        gpus(&["cheap", "cheap"]).but(|it| (it.fleet.types[1].max, it.cluster.0.nodes[2].idle_ms) = (Some(0), Some(1)));
    assert_eq!(above.acts(), "drain m2");
}

#[test]
fn a_machine_with_two_nodes_goes_only_when_both_are_idle() {
    let twice = gpus(&["cheap", "cheap"]).but(|it| {
        it.fleet.machines.pop();
        it.cluster.0.nodes[2].instance = Some("m1".to_owned());
    });
    assert_eq!([1, 2].map(|node| twice.clone().idle(&[node]).acts()), ["", ""]);
    assert_eq!(twice.idle(&[1, 2]).decision().drains[0].nodes.len(), 2);
}

#[test]
fn a_node_with_a_driver_stays_and_counts_towards_the_minimum() {
    let attached = gpus(&["cheap", "cheap"]).idle(&[1, 2]);
    let attached = attached.but(|it| it.with_drivers.extend(it.cluster.0.nodes[2].id.clone()));
    assert_eq!(attached.acts(), "drain m1");
    assert_eq!(attached.decision().spared[0].machines, ["m2"]);
    assert_eq!(attached.but(|it| it.fleet.types[1].min = 1).acts(), "drain m1");
}

#[test]
fn no_timeout_runs_through_an_outage() {
    let resumed = |world: World, ago: Millis| world.but(|it| it.memory.resumed_at = NOW - ago).acts();
    let idle = gpus(&["cheap"]).idle(&[1]);
    assert_eq!([resumed(idle.clone(), IDLE - 1), resumed(idle, IDLE)], ["", "drain m1"]);
    let late = gpus(&[]).unjoined("cheap", State::Running, 2 * TIMEOUTS.join);
    assert_eq!([resumed(late.clone(), TIMEOUTS.join - 1), resumed(late, TIMEOUTS.join)], ["", "remove new"]);
}

#[test]
fn the_hosts_of_a_replica_come_and_go_together() {
    let pairs = gpus(&["cheap"; 4]).but(|it| {
        it.fleet.types[1].hosts = 2;
        it.fleet
            .machines
            .iter_mut()
            .zip(["a", "a", "b", "b"])
            .for_each(|(it, name)| it.replica = Some(name.to_owned()));
    });
    assert_eq!(pairs.clone().idle(&[1, 2, 3]).acts(), "drain m1 m2");
    assert_eq!(pairs.clone().died(1).acts(), "");
    assert_eq!(pairs.clone().floor("GPU 1", 5).acts(), "+2 cheap");
    let unnamed = pairs.but(|it| it.fleet.machines.iter_mut().for_each(|machine| machine.replica = None));
    assert_eq!(unnamed.idle(&[1, 2, 3]).acts(), "");
}

#[test]
fn a_higher_priority_outranks_the_price_among_types_of_one_size() {
    let preferred = gpus(&[]).wants("GPU 1").but(|it| it.fleet.types[0].priority = 1);
    assert_eq!(preferred.acts(), "+1 dear");
    for price in [None, Some(0.0), Some(2.0)] {
        let alike = gpus(&[]).wants("GPU 1").but(|it| {
            it.fleet.prices = it.fleet.types.iter().filter_map(|kind| Some((kind.name.clone(), price?))).collect()
        });
        assert_eq!(alike.clone().but(|it| it.fleet.types[0].priority = -1).acts(), "+1 cheap");
        assert_eq!(alike.but(|it| it.fleet.types[1].priority = -1).acts(), "+1 dear");
    }
    assert_eq!(preferred.clone().but(|it| it.fleet.types[0].max = Some(0)).acts(), "+1 cheap");
    assert_eq!(preferred.unjoined("dear", failing(), 0).acts(), "+1 cheap, remove new");

    let unlike = world(&[("gpu", "CPU 4, GPU 1", 3.0), ("cpu", "CPU 4", 1.0)], &[]).wants("CPU 1");
    assert_eq!(unlike.but(|it| it.fleet.types[0].priority = 1).acts(), "+1 cpu");
}

#[test]
fn the_upscaling_speed_limits_how_many_machines_are_on_their_way() {
    let slow = |workers: &[&str]| {
        gpus(workers).but(|it| it.fleet.types.iter_mut().for_each(|kind| kind.upscaling_speed = Some(Amount::ONE)))
    };
    let burst = |workers: &[&str]| slow(workers).wants("GPU 1").with(|it| it.that(|demand| demand.count = 9));
    assert_eq!(burst(&[]).acts(), "+1 cheap");
    assert_eq!(burst(&[]).unjoined("cheap", State::Starting, 0).acts(), "");
    assert_eq!(burst(&["cheap"; 3]).acts(), "+3 cheap");
    assert_eq!(burst(&["cheap"; 3]).awaiting("cheap", 2).acts(), "+1 cheap");
    assert_eq!(burst(&[]).but(|it| it.fleet.types[1].upscaling_speed = None).acts(), "+9 cheap");

    // A minimum, a replica and a placement group each come whole.
    assert_eq!(burst(&[]).but(|it| it.fleet.types[1].min = 4).acts(), "+4 cheap");
    assert_eq!(burst(&[]).but(|it| it.fleet.types[1].hosts = 3).acts(), "+3 cheap");
    let group = |cluster: Cluster| cluster.wants_group(&["GPU 1"; 4], Strategy::Pack);
    assert_eq!(slow(&[]).with(group).with(group).acts(), "+4 cheap");
}

proptest! {
    #[test]
    fn a_round_after_a_launch_launches_nothing(
        needs in prop::collection::vec((1..5u8, 0..3usize, 1..4usize, 0..5usize), 1..5),
        limits in prop::array::uniform3(0..6u64),
    ) {
        let types = [("small", "CPU 4", 1.0), ("large", "CPU 8", 1.9), ("gpu", "CPU 4, GPU 2", 3.0)];
        let mut world = world(&types, &["small"]);
        world.fleet.types.iter_mut().zip(limits).for_each(|(kind, max)| kind.max = Some(max));
        for (cpus, gpus, count, kind) in needs {
            let need = format!("CPU {cpus}{}", ["", ", GPU 0.6", ", GPU 1"][gpus]);
            world = world.with(|it| match Strategy::ALL.get(kind) {
                Some(&strategy) => it.wants_group(&vec![need.as_str(); count], strategy),
                None => it.wants(Kind::Task, &need).that(|demand| demand.count = count as u64),
            });
        }
        let orders = world.decision().orders(&[]);
        for kind in &world.fleet.types {
            let added = orders.get(&kind.name).map_or(0, |order| order.add);
prop_assert!(Some(added) <= kind.max);
world.fleet.awaited.insert(kind.name.clone(), added);
        }
        prop_assert_eq!(world.acts(), "");
    }
}

#[test]
fn a_type_whose_machines_are_replaced_before_they_join_is_passed_over() {
    let replaced = |world: World, id: &str| world.later(2_000).but(|it| it.fleet.machines[0].id = id.to_owned());
    let once = replaced(gpus(&[]).wants("GPU 1").unjoined("cheap", State::Starting, 0), "second");
    assert_eq!(once.acts(), "", "one machine may have been deleted by hand");
    let twice = replaced(once.clone(), "third");
    assert_eq!(twice.acts(), "+1 dear, remove third");
    assert_eq!(twice.decision().state.backoffs["cheap"].launch_error, LaunchError::KeepsEnding);

    let after_an_outage = twice.but(|it| it.memory.resumed_at = NOW + 3_000);
    assert_eq!(after_an_outage.acts(), "");
}

#[test]
fn a_tpu_slice_is_launched_for_its_first_host_and_then_as_that_host_was() {
    let slices = |workers| {
        let world = world(&[("tpu", "TPU 4", 1.0)], workers);
        world.but(|it| (it.fleet.types[0].hosts, it.fleet.types[0].tpu_pod_type) = (2, Some("v6e-8".to_owned())))
    };
    let first_host = "TPU-v6e-8-head 1 @ray.io/tpu-worker-id=0";
    assert_eq!(slices(&[]).wants(first_host).acts(), "+2 tpu");
    assert_eq!(slices(&[]).wants("TPU-v4-8-head 1").acts(), "");

    let ended = slices(&["tpu", "tpu"]).died(1).died(1).but(|it| {
        it.fleet.machines.clear();
        for (host, node) in it.cluster.0.dead_nodes.iter_mut().enumerate() {
            let labels = [("ray.io/tpu-worker-id", host.to_string()), ("ray.io/tpu-slice-name", "old".to_owned())];
            node.labels = Some(labels.into_iter().map(|(key, value)| (key.to_owned(), value)).collect());
            node.resources = resources(if host == 0 { "TPU 4, old 1, TPU-v6e-8-head 1" } else { "TPU 4, old 1" });
            node.died_at = Some(NOW - 10 + host as u64);
        }
    });
    assert_eq!(ended.clone().wants(first_host).acts(), "+2 tpu");
    assert_eq!(ended.clone().wants("TPU 4 @ray.io/tpu-slice-name=old").acts(), "");
    assert_eq!(ended.wants("old 1").acts(), "");
}

#[test]
fn the_census_lists_every_type_with_what_runs_and_what_is_coming() {
    let world = gpus(&["dear"]).with(|it| it.running(Kind::Actor, 1, "GPU 1")).wants("GPU 1");
    let census = Census::new(&world.cluster.0, &world.decision());
    assert_eq!(["head", "dear", "cheap"].map(|name| census.active_nodes[name]), [1.0, 1.0, 0.0]);
    assert_eq!(["dear", "cheap"].map(|name| census.pending_nodes[name]), [0.0, 1.0]);
    assert_eq!([census.cluster_resources["GPU"], census.pending_resources["CPU"]], [1.0, 4.0]);
}
