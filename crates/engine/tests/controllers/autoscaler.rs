use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rayfit_cluster::Error;
use rayfit_cluster::machines::{Provider, Whereabouts};
use rayfit_core::model::{Amount, NodeType};
use rayfit_core::scale::{Fleet, LaunchError, Machine, Order, State, Timeouts};
use rayfit_engine::autoscaler::{
    Autoscaler, Condition, DriverMessage, Event, Failure, Listener, OtherAutoscaler, Settings, Wait,
};
use rayfit_engine::observer::{Health, Monitor, Observer};
use scripted_gcs::{Fault, Recording, ScriptedGcs};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::world::{self, Process, run_for, run_until, seconds};

const STANDING_BY: Option<Wait> = Some(Wait::StandingBy(OtherAutoscaler::Rayfit));

/// What one autoscaler's provider has, and all that the autoscaler has done.
#[derive(Default)]
struct Books {
    fleet: Fleet,
    fleet_delay: std::time::Duration,
    refuses_orders: bool,
    health: Vec<Health>,
    orders: Vec<Order>,
    /// The number of rounds that reached the provider.
    rounds: usize,
    wait: Option<Wait>,
    ending: Option<Result<(), Failure>>,
}

/// Both the provider and the listener.
#[derive(Clone, Default)]
struct Fake {
    books: Rc<RefCell<Books>>,
    stop: CancellationToken,
}

impl Provider for Fake {
    async fn fleet(&mut self) -> Result<Fleet, Error> {
        let delay = self.books.borrow().fleet_delay;
        sleep(delay).await;
        Ok(self.books.borrow().fleet.clone())
    }

    async fn apply(&mut self, orders: &BTreeMap<String, Order>) -> Result<(), Error> {
        let mut books = self.books.borrow_mut();
        books.rounds += 1;
        if books.refuses_orders {
            return Err(Error::Rejected { what: "scaling".to_owned(), reason: "forbidden".to_owned() });
        }
        for (node_type, order) in orders {
            *books.fleet.awaited.entry(node_type.clone()).or_default() += order.add;
            for machine in books.fleet.machines.iter_mut().filter(|machine| order.remove.contains(&machine.id)) {
                machine.state = State::Leaving;
            }
            books.orders.push(order.clone());
        }
        Ok(())
    }

    fn head(&self) -> Option<Whereabouts> {
        None
    }
}

impl Listener for Fake {
    fn event(&mut self, _: Event) -> Vec<DriverMessage> {
        Vec::new()
    }

    fn conditions(&mut self, conditions: &[Condition]) {
        self.books.borrow_mut().wait = match conditions {
            [Condition::Waiting(wait)] => Some(*wait),
            _ => None,
        };
    }

    fn failure_reason(&self, error: &LaunchError) -> String {
        format!("{error:?}")
    }
}

impl Fake {
    fn rounds(&self) -> usize {
        self.books.borrow().rounds
    }

    fn wait(&self) -> Option<Wait> {
        self.books.borrow().wait
    }

    fn orders(&self) -> Vec<Order> {
        self.books.borrow().orders.clone()
    }

    fn make_workers_removable(&self) {
        self.books.borrow_mut().fleet.types[0].idle_timeout = 1_000;
    }
}

/// Starts an autoscaler whose provider has the recorded cluster's machines, and keeps idle workers for an hour.
fn start(gcs: &ScriptedGcs, is_sidecar: bool) -> (Process, Fake) {
    let machine = |id: &str, node_type: &str| Machine {
        id: id.to_owned(),
        node_type: node_type.to_owned(),
        state: State::Running,
        ..Machine::default()
    };
    let resources = [("CPU", Amount::whole(16)), ("GPU", Amount::whole(2))].into_iter().collect();
    let fake = Fake::default();
    fake.books.borrow_mut().fleet = Fleet {
        types: vec![NodeType { max: Some(5), idle_timeout: 3_600_000, ..NodeType::published("gpu", &resources) }],
        head: Some(machine("head", "headgroup")),
        machines: vec![machine("worker-1", "gpu"), machine("worker-2", "gpu")],
        ..Fleet::default()
    };
    let timeouts = Timeouts { join: 3_600_000, queue: 3_600_000 };
    let settings = Settings {
        prices: BTreeMap::new(),
        timeouts,
        is_dry_run: false,
        is_booting: false,
        exporter: None,
        is_sidecar,
    };
    let books = fake.books.clone();
    let monitor = Monitor::new(move |health| books.borrow_mut().health.push(health.clone()));
    let observer = Observer::new(world::endpoint(gcs), monitor);
    let autoscaler = Autoscaler::new(fake.clone(), observer, settings, fake.clone());
    let Fake { books, stop } = fake.clone();
    let process = Process::new(async move {
        let ending = autoscaler.run(&stop).await;
        books.borrow_mut().ending = Some(ending);
    });
    (process, fake)
}

async fn start_leader(gcs: &ScriptedGcs) -> (Process, Fake) {
    let (mut process, fake) = start(gcs, true);
    run_until(&mut [&mut process], || fake.rounds() > 0).await;
    (process, fake)
}

fn record(gcs: &ScriptedGcs) -> Value {
    serde_json::from_slice(&gcs.stored("rayfit", "autoscaler").unwrap()).unwrap()
}

/// Writes the record as a rayfit does that takes no lease.
fn write_record_without_lease(gcs: &ScriptedGcs, beat: u64) {
    gcs.store("rayfit", "autoscaler", json!({"rayfit_autoscaler": 1, "holder": "old", "beat": beat}).to_string());
}

/// Runs a leader up to the middle of a round that has decided to drain. Only such a round reads the job table.
async fn run_until_about_to_drain(gcs: &ScriptedGcs, process: &mut Process, leader: &Fake) {
    let job_reads = gcs.calls("GetAllJobInfo");
    gcs.inject_at("GetAllJobInfo", Fault::StallsWithin);
    leader.make_workers_removable();
    run_until(&mut [process], || gcs.calls("GetAllJobInfo") > job_reads).await;
    gcs.recover();
    assert_eq!(gcs.changes(), []);
}

#[tokio::test(start_paused = true)]
async fn waiting_work_gets_one_node_however_many_rounds_see_it() {
    let gcs = world::start("queued-task");
    let (mut process, leader) = start_leader(&gcs).await;
    run_until(&mut [&mut process], || leader.rounds() > 10).await;
    assert_eq!(leader.orders(), [Order { add: 1, ..Order::default() }]);
}

#[tokio::test(start_paused = true)]
async fn idle_workers_are_drained_and_then_removed() {
    let gcs = world::start("idle");
    let (mut process, leader) = start_leader(&gcs).await;
    run_until_about_to_drain(&gcs, &mut process, &leader).await;
    run_until(&mut [&mut process], || !leader.orders().is_empty()).await;
    assert_eq!((gcs.changes().len(), leader.orders()[0].remove.len()), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_was_paused_within_a_round_does_nothing_after_a_standby_took_over() {
    let gcs = world::start("idle");
    let (mut first, leader) = start_leader(&gcs).await;
    let (mut second, standby) = start(&gcs, true);
    run_until(&mut [&mut first, &mut second], || standby.wait() == STANDING_BY).await;
    run_until_about_to_drain(&gcs, &mut first, &leader).await;

    let pause = run_until(&mut [&mut second], || standby.rounds() > 0).await;
    assert!(pause < seconds(10), "the leader's read must still count as fresh: {pause:?}");
    let (rounds, successors_record) = (leader.rounds(), record(&gcs));
    run_until(&mut [&mut first], || leader.wait() == STANDING_BY).await;
    assert_eq!(record(&gcs), successors_record);

    run_for(&mut [&mut first, &mut second], seconds(15)).await;
    assert_eq!((leader.rounds(), gcs.changes()), (rounds, Vec::new()));
    assert_eq!(standby.wait(), None);
}

#[tokio::test(start_paused = true)]
async fn nor_after_a_rayfit_without_a_lease_took_over() {
    let gcs = world::start("idle");
    let (mut process, leader) = start_leader(&gcs).await;
    run_until_about_to_drain(&gcs, &mut process, &leader).await;
    sleep(seconds(8)).await;
    write_record_without_lease(&gcs, 1);
    run_until(&mut [&mut process], || leader.wait() == STANDING_BY).await;
    assert_eq!((&record(&gcs)["holder"], gcs.changes()), (&json!("old"), Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn a_rayfit_without_a_lease_leads_for_as_long_as_it_renews_its_record() {
    let gcs = world::start("queued-task");
    write_record_without_lease(&gcs, 0);
    let (mut first, sidecar) = start(&gcs, true);
    let (mut second, command) = start(&gcs, false);
    for beat in 1..10 {
        run_for(&mut [&mut first, &mut second], seconds(2)).await;
        assert_eq!(record(&gcs)["holder"], "old");
        write_record_without_lease(&gcs, beat);
    }
    assert_eq!((sidecar.wait(), sidecar.rounds()), (STANDING_BY, 0));
    assert_eq!(command.books.borrow().ending, Some(Err(Failure::AlreadyScaled(OtherAutoscaler::Rayfit))));

    assert!(run_until(&mut [&mut first], || sidecar.rounds() > 0).await >= seconds(6));
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_not_taken_for_the_death_of_rays_autoscaler() {
    let gcs = world::start("queued-task");
    gcs.replace(Recording::load("2.9.3", "queued-task"));
    let (mut process, sidecar) = start(&gcs, true);
    for time in 1..4 {
        let report = json!({"time": time, "autoscaler_report": {"active_nodes": {"head": 1}}});
        gcs.store("", "__autoscaling_status", report.to_string());
        run_for(&mut [&mut process], seconds(5)).await;
    }
    gcs.go_away();
    run_for(&mut [&mut process], seconds(20)).await;
    gcs.come_back();
    run_for(&mut [&mut process], seconds(10)).await;
    assert_eq!((sidecar.wait(), sidecar.rounds()), (Some(Wait::StandingBy(OtherAutoscaler::RayV1)), 0));
    run_until(&mut [&mut process], || sidecar.rounds() > 0).await;
}

#[tokio::test(start_paused = true)]
async fn of_two_that_start_together_one_leads_even_if_its_rounds_outlast_the_lease() {
    let gcs = world::start("queued-task");
    let ((mut first, one), (mut second, other)) = (start(&gcs, true), start(&gcs, true));
    run_until(&mut [&mut first, &mut second], || one.rounds() + other.rounds() > 0).await;
    let (leader, standby) = if one.rounds() > 0 { (one, other) } else { (other, one) };
    leader.books.borrow_mut().fleet_delay = seconds(9);
    run_until(&mut [&mut first, &mut second], || leader.rounds() > 3).await;
    assert_eq!((standby.rounds(), standby.wait()), (0, STANDING_BY));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_stopped_hands_over_at_once() {
    let gcs = world::start("idle");
    let (mut first, leader) = start_leader(&gcs).await;
    let (mut second, standby) = start(&gcs, true);
    run_until(&mut [&mut first, &mut second], || standby.wait() == STANDING_BY).await;
    leader.stop.cancel();
    assert!(run_until(&mut [&mut first, &mut second], || standby.rounds() > 0).await < seconds(3));
    assert!(first.has_ended());
    assert_eq!(leader.books.borrow().ending, Some(Ok(())));
}

#[tokio::test(start_paused = true)]
async fn a_round_that_took_twenty_seconds_is_not_acted_on() {
    let gcs = world::start("idle");
    let (mut process, leader) = start_leader(&gcs).await;
    leader.books.borrow_mut().fleet_delay = seconds(21);
    leader.make_workers_removable();
    run_until(&mut [&mut process], || leader.wait() == Some(Wait::Stale)).await;
    assert_eq!((leader.orders(), gcs.changes()), (Vec::new(), Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_scaled_by_a_gcs_that_answers_while_the_providers_head_does_not_run() {
    let gcs = world::start("idle");
    let (mut process, leader) = start_leader(&gcs).await;
    leader.books.borrow_mut().fleet.head.as_mut().unwrap().state = State::Starting;
    run_until(&mut [&mut process], || leader.wait() == Some(Wait::NoHeadPod)).await;
    leader.make_workers_removable();
    run_for(&mut [&mut process], seconds(10)).await;
    assert_eq!((leader.orders(), gcs.changes()), (Vec::new(), Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn the_lead_is_taken_again_after_an_outage_and_in_another_cluster() {
    let gcs = world::start("idle");
    let (mut process, leader) = start_leader(&gcs).await;
    gcs.go_away();
    run_for(&mut [&mut process], seconds(2)).await;
    let rounds = leader.rounds();
    gcs.come_back();
    assert!(run_until(&mut [&mut process], || leader.rounds() > rounds).await < seconds(3));

    gcs.replace(Recording::newest("queued-task"));
    run_until(&mut [&mut process], || !leader.orders().is_empty()).await;
    assert_ne!(record(&gcs)["holder"], "");
}

#[tokio::test(start_paused = true)]
async fn a_lasting_refusal_of_orders_is_reported_once() {
    let gcs = world::start("idle");
    let (mut process, leader) = start_leader(&gcs).await;
    leader.books.borrow_mut().refuses_orders = true;
    run_until(&mut [&mut process], || leader.rounds() > 6).await;
    assert!(matches!(leader.books.borrow().health[..], [Health::Down(Error::Rejected { .. })]));
}

#[tokio::test(start_paused = true)]
async fn a_confirmation_that_is_slow_is_not_blamed_on_another_autoscaler() {
    let gcs = world::start("idle");
    let (mut process, leader) = start_leader(&gcs).await;
    gcs.inject_at("InternalKVKeys", Fault::StallsWithin);
    run_for(&mut [&mut process], seconds(6)).await;
    gcs.recover();
    run_until(&mut [&mut process], || leader.wait().is_some()).await;
    assert_eq!(leader.wait(), Some(Wait::Stale));
    run_until(&mut [&mut process], || leader.wait().is_none()).await;
}

#[tokio::test(start_paused = true)]
async fn a_leader_whose_provider_hangs_is_replaced() {
    let gcs = world::start("idle");
    let (mut first, leader) = start_leader(&gcs).await;
    let (mut second, standby) = start(&gcs, true);
    leader.books.borrow_mut().fleet_delay = seconds(3_600);
    assert!(run_until(&mut [&mut first, &mut second], || standby.rounds() > 0).await < seconds(32));
}
