//! Renders each observation once, for all viewers.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use rayfit_cluster::{Depth, Error};
use rayfit_core::model::Snapshot;
use rayfit_engine::connection::Endpoint;
use rayfit_engine::history::{Event, Service};
use rayfit_engine::observer::{Contents, Feed, Health, Observation, Published};
use rayfit_engine::runtime;
use rayfit_report::shell::ClusterFlags;
use rayfit_report::{health, history, json};
use tokio::sync::watch;

use crate::figures::Figures;
use crate::pages::Cluster;
use crate::site::{Shown, View, Views};

/// How long the start waits to learn that the address is unusable. A slow cluster is no reason to wait longer.
const START_TIMEOUT: Duration = Duration::from_secs(3);
/// The dashboard's part is not worth holding up the rest of the page for.
const CONTENTS: Contents =
    Contents { dashboard_limit: Duration::from_secs(4), idle_actors: true, ..Contents::LIVE_VIEW };
/// A view is out of date once it is this much older than the interval, whatever holds up the next.
const MAX_DELAY: Duration = Duration::from_secs(15);

/// A live cluster to show.
pub struct Live {
    pub endpoint: Endpoint,
    pub interval: Duration,
    /// What a suggested command needs to reach the cluster.
    pub flags: ClusterFlags,
    /// Hears of each stall, outage and recovery.
    pub on_health: fn(&Health),
}

/// What keeps a history of a live cluster.
pub struct Recording {
    pub service: Service,
    pub on_event: fn(&Event),
}

impl Recording {
    fn contents(&self) -> Contents {
        let depth = if self.service.needs_idle_times() { Depth::IdleTimes } else { CONTENTS.depth };
        // A cluster of which only the pods are seen would be recorded as empty.
        Contents { depth, endings: true, needs_ray: true, ..CONTENTS }
    }

    async fn run(&mut self, feed: &mut Feed, interval: Duration, sender: &watch::Sender<Shown>) -> Infallible {
        let on_event = |event: Event| {
            (self.on_event)(&event);
            match event {
                Event::RecordingStopped(_) => {
                    sender.send_modify(|shown| shown.unrecorded = Some(history::event(&event)))
                }
                Event::RecordingResumed => sender.send_modify(|shown| shown.unrecorded = None),
                Event::NotPosted(_) | Event::Removal(_) => {}
            }
        };
        self.service.run(feed, interval, on_event).await
    }
}

/// Shows a saved snapshot for ever.
pub fn saved(snapshot: Snapshot) -> Views {
    let observation = Observation::of_saved(snapshot);
    let view = View { seen_at: None, ..View::new(&observation, &ClusterFlags::default()) };
    watch::channel(Shown { view: Some(Arc::new(view)), ..Shown::default() }).1
}

/// Starts the thread that follows a cluster. The inner result is an error if the address can never work.
pub fn follow(live: Live, mut recording: Option<Recording>) -> io::Result<Result<Views, Error>> {
    let trouble = Some("the cluster is being read for the first time".to_owned());
    let (sender, views) = watch::channel(Shown { trouble, max_age: live.interval + MAX_DELAY, ..Shown::default() });
    let (first_sender, first_health) = mpsc::channel();
    let mut first_sender = Some(first_sender);
    let work = move || {
        outlive_panics(&sender, live.interval, || {
            let contents = recording.as_ref().map_or(CONTENTS, Recording::contents);
            let mut feed = Feed::new(live.endpoint.clone(), contents);
            let rendering = render(feed.subscribe(), &live, &sender, first_sender.take());
            let following = async {
                match &mut recording {
                    Some(recording) => recording.run(&mut feed, live.interval, &sender).await,
                    None => feed.run(live.interval).await,
                }
            };
            runtime::block_on(async {
                tokio::select! {
                    never = following => match never {},
                    () = rendering => {}
                }
            })
        })
    };
    thread::Builder::new().stack_size(runtime::STACK_SIZE).spawn(work)?;
    Ok(first_health.recv_timeout(START_TIMEOUT).map_or(Ok(views), Err))
}

/// Runs `work` again after each panic, and meanwhile marks the page as out of date.
pub(crate) fn outlive_panics<T>(sender: &watch::Sender<Shown>, pause: Duration, mut work: impl FnMut() -> T) -> T {
    loop {
        if let Ok(value) = catch_unwind(AssertUnwindSafe(&mut work)) {
            return value;
        }
        sender.send_modify(|shown| shown.trouble = Some("rayfit failed on its last answer; see the log".to_owned()));
        thread::sleep(pause);
    }
}

/// Renders what the feed publishes. If the first round finds the address unusable, that goes to `refuse` instead.
async fn render(
    mut feed: watch::Receiver<Published>,
    live: &Live,
    sender: &watch::Sender<Shown>,
    mut refuse: Option<mpsc::Sender<Error>>,
) {
    let mut last_health = Health::Up;
    let mut last: Option<Arc<Observation>> = None;
    while feed.changed().await.is_ok() {
        let Published { observation, health } = feed.borrow_and_update().clone();
        if let (Some(refuse), Health::Down(error)) = (refuse.take(), &health)
            && error.is_bad_input()
            && refuse.send(error.clone()).is_ok()
        {
            return;
        }
        if health != last_health {
            (live.on_health)(&health);
        }
        let observation = observation.filter(|_| health == Health::Up);
        let view = observation.as_ref().map(|new| Arc::new(View::new(new, &live.flags)));
        let before = std::mem::replace(&mut last, observation);
        sender.send_modify(|shown| {
            if let (Some(before), Some(now)) = (before, &last) {
                shown.totals.add(before.sample(), now.seen_at - before.seen_at);
            }
            shown.view = view.or(shown.view.take());
            shown.trouble = health::problem(&health);
        });
        last_health = health;
    }
}

impl View {
    fn new(observation: &Observation, flags: &ClusterFlags) -> Self {
        let snapshot = &observation.snapshot;
        let cluster = Cluster::new(observation, flags);
        Self {
            json: json::pretty(&cluster.report).into(),
            figures: Figures::new(snapshot, &cluster.report, observation.idle_actors.as_ref()),
            cluster,
            snapshot: snapshot.clone(),
            seen_at: Some(observation.seen_at),
        }
    }
}
