use std::time::Duration;

use rayfit_cluster::Error;
use rayfit_engine::observer::{Contents, Feed, Health, Published};
use scripted_gcs::{Fault, Recording, ScriptedGcs};
use tokio::sync::watch;

use crate::world::{self, Process, run_for, run_until, seconds};

/// This call is made once for each read of the tables.
const FULL_READ: &str = "GetAllPlacementGroup";

struct View(watch::Receiver<Published>);

impl View {
    fn health(&self) -> Health {
        self.0.borrow().health.clone()
    }

    fn session(&self) -> Option<String> {
        self.0.borrow().observation.as_ref()?.snapshot.session.clone()
    }

    fn demands(&self) -> usize {
        self.0.borrow().observation.as_ref().unwrap().snapshot.demands.len()
    }
}

/// Starts a feed that polls each second, and runs it up to its first observation.
async fn follow(gcs: &ScriptedGcs) -> (Process, View) {
    let mut feed = Feed::new(world::endpoint(gcs), Contents::CAUSES);
    let view = View(feed.subscribe());
    let mut process = Process::new(async move { match feed.run(seconds(1)).await {} });
    run_until(&mut [&mut process], || view.session().is_some()).await;
    (process, view)
}

#[tokio::test(start_paused = true)]
async fn the_tables_are_read_when_the_state_changes_and_otherwise_every_ten_seconds() {
    let gcs = world::start("idle");
    let (mut feed, view) = follow(&gcs).await;
    let reads = gcs.calls(FULL_READ);
    run_for(&mut [&mut feed], seconds(9)).await;
    assert_eq!(gcs.calls(FULL_READ), reads);
    run_for(&mut [&mut feed], seconds(3)).await;
    assert_eq!(gcs.calls(FULL_READ), reads + 1);

    gcs.show(Recording::newest("queued-task"));
    assert!(run_until(&mut [&mut feed], || view.demands() == 1).await < seconds(2));
    assert_eq!(gcs.connections(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_stall_is_reported_after_five_seconds_and_becomes_an_outage_at_the_timeout() {
    let gcs = world::start("idle");
    let (mut feed, view) = follow(&gcs).await;
    run_for(&mut [&mut feed], seconds(6)).await;
    gcs.inject(Fault::StallsBefore);
    let until_slow = run_until(&mut [&mut feed], || view.health() == Health::Slow).await;
    assert!((seconds(5)..seconds(7)).contains(&until_slow), "{until_slow:?}");
    run_until(&mut [&mut feed], || view.health() != Health::Slow).await;
    assert!(matches!(view.health(), Health::Down(Error::Silent { .. })));

    // Further stalls must not hide the outage's cause, and the last observation stays.
    let end = tokio::time::Instant::now() + seconds(40);
    run_until(&mut [&mut feed], || {
        assert!(matches!(view.health(), Health::Down(_)) && view.session().is_some());
        tokio::time::Instant::now() > end
    })
    .await;
    gcs.recover();
    run_until(&mut [&mut feed], || view.health() == Health::Up).await;
}

#[tokio::test(start_paused = true)]
async fn another_cluster_behind_the_same_connection_is_an_outage_and_then_a_new_session() {
    let gcs = world::start("idle");
    let (mut feed, view) = follow(&gcs).await;
    let first = view.session();
    gcs.replace(Recording::newest("queued-task"));
    run_until(&mut [&mut feed], || view.health() != Health::Up).await;
    assert_eq!((view.health(), view.session(), view.demands()), (Health::Down(Error::Replaced), first.clone(), 0));

    run_until(&mut [&mut feed], || view.health() == Health::Up).await;
    assert_ne!(view.session(), first);
    assert_eq!(view.demands(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_view_learns_idle_times_that_the_tables_lack_and_a_single_read_does_not() {
    let gcs = world::start("leaked-group");
    gcs.inject_at("GetTaskEvents", Fault::Refuses(13));
    let idle_time = |snapshot: &rayfit_core::model::Snapshot| {
        let group = snapshot.groups.iter().find(|group| group.name == "failed-run").unwrap();
        snapshot.age(group.idle_since).map(Duration::from_millis)
    };
    let (mut feed, view) = follow(&gcs).await;
    run_for(&mut [&mut feed], seconds(45)).await;
    assert!(idle_time(&view.0.borrow().observation.as_ref().unwrap().snapshot) > Some(seconds(30)));

    let once = Feed::read_once(world::endpoint(&gcs), Contents::CAUSES).await;
    assert_eq!(idle_time(&once.unwrap().snapshot), None);
}
