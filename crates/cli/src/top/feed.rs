//! The thread that reads the cluster and carries out removals.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use rayfit_cluster::Depth;
use rayfit_core::model::{Id, Snapshot};
use rayfit_core::reclaim::Case;
use rayfit_engine::connection::Connection;
use rayfit_engine::observer::{Contents, Feed, Health, Published};
use rayfit_engine::reclaim::{self, Choice, Plan};
use rayfit_engine::runtime;
use rayfit_report::reclaim::{self as words, Action, Reclaim};
use rayfit_report::shell::ClusterFlags;
use rayfit_report::usage::Usage;
use rayfit_report::why::Report;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::state::{Order, Update, View};
use crate::args::Top;
use crate::failure::Failure;

/// The screen's handle on the thread.
pub struct Worker {
    pub orders: UnboundedSender<Order>,
    updates: mpsc::Receiver<Update>,
    /// Held during a removal, which must not be cut short.
    removing: Arc<Mutex<()>>,
}

/// The thread's side.
struct Remover {
    updates: mpsc::Sender<Update>,
    flags: ClusterFlags,
    stop: CancellationToken,
    removing: Arc<Mutex<()>>,
    /// The plan that was last sent. It is dropped with the connection that it was made on.
    planned: Option<(Snapshot, Case)>,
}

impl Worker {
    /// Starts the thread, and waits for its first view.
    pub fn start(args: &Top, stop: &CancellationToken) -> Result<(Self, View), Failure> {
        let (orders, received_orders) = unbounded_channel();
        let (sender, updates) = mpsc::channel();
        let removing = Arc::new(Mutex::new(()));
        let flags = args.live.flags();
        let remover = Remover { updates: sender, flags, stop: stop.clone(), removing: removing.clone(), planned: None };
        let (endpoint, interval) = (args.live.endpoint()?, args.interval);
        let work = move || {
            let feed = Feed::new(endpoint, Contents { needs_ray: true, ..Contents::LIVE_VIEW });
            let views = forward(feed.subscribe(), remover.updates.clone(), remover.flags.clone());
            runtime::block_on(async { tokio::join!(views, remover.run(feed, received_orders, interval)) })
        };
        thread::Builder::new().spawn(work).map_err(Failure::Runtime)?;
        let worker = Self { orders, updates, removing };
        while !stop.is_cancelled() {
            match worker.next_update(Duration::from_millis(100)).map_err(Failure::Runtime)? {
                Some(Update::View(view)) => return Ok((worker, *view)),
                Some(Update::Lost(Health::Down(error))) => return Err(error.into()),
                _ => {}
            }
        }
        Err(Failure::Interrupted)
    }

    /// Waits at most `max_wait` for an update. It fails if the thread has ended, which only a panic makes it do.
    pub fn next_update(&self, max_wait: Duration) -> std::io::Result<Option<Update>> {
        match self.updates.recv_timeout(max_wait) {
            Err(mpsc::RecvTimeoutError::Disconnected) => Err(std::io::Error::other("the cluster is no longer read")),
            update => Ok(update.ok()),
        }
    }

    /// Waits for a removal that is under way.
    pub fn finish(self) {
        drop(self.removing.blocking_lock());
    }
}

async fn forward(mut feed: watch::Receiver<Published>, updates: mpsc::Sender<Update>, flags: ClusterFlags) {
    while feed.changed().await.is_ok() {
        let update = match feed.borrow_and_update().clone() {
            Published { observation: Some(observation), health: Health::Up } => {
                let snapshot = &observation.snapshot;
                let usage = Usage::new(snapshot, observation.measurements.clone().unwrap_or(Ok(Default::default())));
                Update::View(Box::new(View { report: Report::new(snapshot, observation.findings(), &flags), usage }))
            }
            Published { health, .. } => Update::Lost(health),
        };
        // If the screen has gone, the process is ending.
        let _ = updates.send(update);
    }
}

impl Remover {
    /// Runs the feed's rounds, and serves the screen's orders between them.
    async fn run(mut self, mut feed: Feed, mut orders: UnboundedReceiver<Order>, interval: Duration) {
        loop {
            let pause = interval.max(feed.round().await);
            if feed.observer.connection().is_none() {
                self.planned = None;
            }
            while let Ok(order) = timeout(pause, orders.recv()).await {
                let update = match (order, feed.observer.connection()) {
                    (None, _) => return,
                    (Some(Order::Plan(_)), None) => Update::Message("The cluster cannot be reached.".to_owned()),
                    (Some(Order::Plan(id)), Some(connection)) => {
                        self.plan(connection, &id).await.unwrap_or_else(Update::Message)
                    }
                    (Some(Order::Remove(id)), connection) => {
                        let summary = self.remove(connection, &id).await;
                        Update::Message(
                            summary.unwrap_or("That plan is out of date, so nothing was removed.".to_owned()),
                        )
                    }
                };
                let _ = self.updates.send(update);
            }
        }
    }

    async fn plan(&mut self, connection: &mut Connection, id: &Id) -> Result<Update, String> {
        let snapshot = connection.observe(Depth::IdleTimes).await.map_err(|error| error.to_string())?;
        let plan = Plan::new(snapshot, &Choice::only(id)).map_err(|error| words::bad_id(&error))?;
        let report = Reclaim::new(&plan, &plan.unblocked(), &self.flags);
        let case = plan.removals().next().map(|item| item.case.clone());
        self.planned = case.map(|case| (plan.snapshot, case));
        Ok(Update::Plan(Box::new(report)))
    }

    /// Returns what came of the removal, or `None` if it was not tried.
    async fn remove(&mut self, connection: Option<&mut Connection>, id: &Id) -> Option<String> {
        let (snapshot, case) = self.planned.take().filter(|(_, case)| case.id == *id)?;
        let _removing = self.removing.lock().await;
        reclaim::wait_for_reports().await;
        let outcome = reclaim::remove(connection?, &case, &Choice::only(id), &self.stop).await?;
        Some(Action::new(&snapshot, &case, &outcome).summary)
    }
}
