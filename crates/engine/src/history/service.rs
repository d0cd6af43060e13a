//! The loop of `rayfit server`: one feed, whose every observation is recorded, reported and tidied up after.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use rayfit_cluster::http::HttpError;
use rayfit_core::finding::Finding;
use rayfit_core::ledger::{Describe, Notice, Removal, Words};
use rayfit_core::model::{Gap, Job, Millis, Snapshot};
use rayfit_core::reclaim::Case;
use tokio::sync::{Mutex, watch};

use super::notifier::Notifier;
use super::now;
use super::recorder::Recorder;
use crate::connection::Connection;
use crate::observer::{Feed, Health, Observation};
use crate::reclaim::Outcome;
use crate::reclaim::janitor::{self, Janitor};

/// Words what is stored or posted. The engine words nothing itself.
pub struct Wording {
    pub finding: fn(&Snapshot, &Finding) -> Words,
    pub queue_wait: fn(&Snapshot, &Job) -> String,
    pub removal: fn(&Snapshot, &Case, &Outcome) -> String,
    /// The body of a post.
    pub notice: Box<dyn Fn(&Notice) -> String + Send>,
}

/// Words one observation, and each of its findings only once.
struct Describer<'a> {
    observation: &'a Observation,
    finding: fn(&Snapshot, &Finding) -> Words,
    queue_wait: fn(&Snapshot, &Job) -> String,
    worded: HashMap<usize, Words>,
}

impl Describe for Describer<'_> {
    fn finding(&mut self, index: usize) -> Words {
        let word = || (self.finding)(&self.observation.snapshot, &self.observation.findings()[index]);
        self.worded.entry(index).or_insert_with(word).clone()
    }

    fn queue_wait(&self, job: usize) -> String {
        let snapshot = &self.observation.snapshot;
        (self.queue_wait)(snapshot, &snapshot.jobs[job])
    }
}

/// Something that the service's owner should hear of.
pub enum Event {
    RecordingStopped(rayfit_store::Error),
    RecordingResumed,
    NotPosted(HttpError),
    Removal(Removal),
}

/// All that acts on the observations of one cluster.
pub struct Service {
    recorder: Recorder,
    notifier: Option<Notifier>,
    janitor: Option<Janitor>,
    wording: Wording,
    is_recording: bool,
    /// When the snapshot was taken that the janitor last acted on.
    swept: Option<Millis>,
    sweeping: Arc<Mutex<()>>,
    /// Hears of changes to the queue, which do not show in the nodes' figures.
    pub queue_changes: Option<watch::Receiver<()>>,
}

impl Service {
    /// Puts the parts together.
    pub fn new(recorder: Recorder, notifier: Option<Notifier>, janitor: Option<Janitor>, wording: Wording) -> Self {
        Self {
            recorder,
            notifier,
            janitor,
            wording,
            is_recording: true,
            swept: None,
            sweeping: Arc::default(),
            queue_changes: None,
        }
    }

    /// Returns a lock that is held during removals. Take it before the process exits, so that none is cut off.
    pub fn sweeping(&self) -> Arc<Mutex<()>> {
        self.sweeping.clone()
    }

    /// Returns true if the feed must read how long groups have been idle.
    pub fn needs_idle_times(&self) -> bool {
        self.janitor.is_some()
    }

    /// Runs the feed's rounds for ever, at least `interval` apart.
    pub async fn run(&mut self, feed: &mut Feed, interval: Duration, mut report: impl FnMut(Event)) -> Infallible {
        let published = feed.subscribe();
        self.interrupt();
        loop {
            let is_unread = |gap: &Gap| matches!(gap, Gap::Unreadable { .. });
            if self.queue_changes.as_mut().is_some_and(|changes| changes.borrow_and_update().has_changed()) {
                feed.observer.connection().into_iter().for_each(Connection::expect_change);
            }
            let back_off = feed.round().await;
            let observation = {
                let published = published.borrow();
                published.observation.clone().filter(|_| published.health == Health::Up)
            };
            // Without one of Ray's tables, jobs would seem to have ended or to hold nothing.
            match observation.filter(|it: &Arc<Observation>| !it.snapshot.gaps.iter().any(is_unread)) {
                Some(observation) => {
                    self.record(&observation, &mut report).await;
                    self.sweep(feed, &observation.snapshot, &mut report).await;
                }
                None => self.interrupt(),
            }
            tokio::time::sleep(interval.max(back_off)).await;
        }
    }

    fn interrupt(&mut self) {
        self.recorder.interrupt();
        self.notifier.iter_mut().for_each(|notifier| notifier.alarms.interrupt());
    }

    async fn record(&mut self, observation: &Observation, report: &mut impl FnMut(Event)) {
        let (now, sample) = (now(), observation.sample());
        let Wording { finding, queue_wait, .. } = self.wording;
        let mut describe = Describer { observation, finding, queue_wait, worded: HashMap::new() };
        let recorded = self.recorder.record(now, sample, &mut describe);
        match (std::mem::replace(&mut self.is_recording, recorded.is_ok()), recorded) {
            (true, Err(error)) => report(Event::RecordingStopped(error)),
            (false, Ok(())) => report(Event::RecordingResumed),
            _ => {}
        }
        let Some(notifier) = &mut self.notifier else { return };
        match notifier.notify(now, sample, &mut |index| describe.finding(index), &self.wording.notice).await {
            // The notifier remembers it too, and the next sample reports a history that cannot be written.
            Ok(Some(notice)) => _ = self.recorder.writer.set_notified(&notice),
            Ok(None) => {}
            Err(error) => report(Event::NotPosted(error)),
        }
    }

    async fn sweep(&mut self, feed: &mut Feed, snapshot: &Snapshot, report: &mut impl FnMut(Event)) {
        let (Some(janitor), Some(connection)) = (&mut self.janitor, feed.observer.connection()) else { return };
        // Nothing is removed that could not be recorded.
        if !self.is_recording || std::mem::replace(&mut self.swept, snapshot.taken_at) == snapshot.taken_at {
            return;
        }
        let _sweeping = self.sweeping.lock().await;
        let mut record = |event: janitor::Event| {
            if let janitor::Event::Attempted { snapshot, case, outcome } = event {
                let job = case.job.as_deref().and_then(|id| snapshot.job(id)).map(|job| job.id.clone());
                let removal = Removal { at: now(), job, summary: (self.wording.removal)(snapshot, case, outcome) };
                let recorded = self.recorder.writer.add_removal(&removal);
                report(Event::Removal(removal));
                // The next sample reports why.
                if recorded.is_err() {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        };
        if let ControlFlow::Continue(Some(_)) = janitor.act(connection, snapshot.clone(), &mut record).await {
            feed.disconnect();
        }
    }
}
