//! The queue's loop: it holds the lease, follows the runs, lets jobs in, and publishes the queue.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rayfit_cluster::{Depth, Error, Gcs, JobsApi};
use rayfit_core::model::{Gap, Millis, QueueState, Snapshot};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::admission::{Admission, Wants};
use super::floor::Floor;
use super::listing::Entry;
use super::publisher::{self, Publisher};
use super::refusal::Refusal;
use super::runs::{self, Ray, Runs};
use super::state::{Condition, DASHBOARD, DashboardFacts, Queue};
use super::teams_file::TeamsFile;
use crate::connection::Connection;
use crate::lease::{Candidate, Confirmation, Lease, Liveness, Terms};
use crate::observer::{Monitor, Observer};
use crate::runtime;

/// Rounds are at most 2 s apart, and a long one renews the lease meanwhile.
const TERMS: Terms = Terms { prefix: "queue-lease/", duration: Duration::from_secs(8) };
const BUSY_INTERVAL: Duration = Duration::from_millis(500);
const IDLE_INTERVAL: Duration = Duration::from_secs(2);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);

/// Something that the server's owner should hear of.
pub enum Event {
    Condition(Condition),
    Admitted {
        job: String,
        waited: Millis,
    },
    Preempting {
        job: String,
        owner: String,
    },
    /// The job has ended, or has been queued again.
    RunEnded(Box<Entry>),
    TeamsRead,
    TeamsRefused(String),
}

/// Runs one queue against one cluster.
struct Controller {
    queue: Arc<Queue>,
    observer: Observer,
    candidate: Candidate,
    runs: Runs,
    admission: Admission,
    report: fn(&Event),
    /// It is dropped with the connection.
    term: Option<Term>,
}

/// What holds for as long as this process has the lease.
struct Term {
    lease: Lease,
    publisher: Publisher,
    floor: Floor,
}

/// Runs a queue on a thread of its own until it is stopped. After a panic it starts again from what is stored.
pub fn spawn(
    queue: Arc<Queue>,
    teams: Option<TeamsFile>,
    report: fn(&Event),
    stop: CancellationToken,
) -> io::Result<JoinHandle<()>> {
    let run = move || {
        let controller = Controller::new(queue.clone(), report);
        runtime::block_on(controller.run(teams.as_ref(), &stop)).is_ok()
    };
    thread::Builder::new().stack_size(runtime::STACK_SIZE).spawn(move || {
        while !catch_unwind(AssertUnwindSafe(&run)).unwrap_or(false) {
            thread::sleep(IDLE_INTERVAL);
        }
    })
}

impl Controller {
    fn new(queue: Arc<Queue>, report: fn(&Event)) -> Self {
        let observer = Observer::new(queue.settings.endpoint.clone(), Monitor::new(|_| {}));
        let (runs, admission) = Default::default();
        Self { queue, observer, candidate: Candidate::new(TERMS), runs, admission, report, term: None }
    }

    /// Runs until it is stopped. A round may be cut off at any point, and running jobs are left as they are.
    async fn run(mut self, teams: Option<&TeamsFile>, stop: &CancellationToken) {
        let (queue, report) = (self.queue.clone(), self.report);
        let edits = async {
            match teams {
                Some(file) => file.follow(&queue, report).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            never = edits => match never {},
            _ = stop.run_until_cancelled(self.rounds()) => {}
        }
        let _ = self.admission.tidy(&queue, true);
        let _ = timeout(FAREWELL_TIMEOUT, self.farewell()).await;
    }

    async fn rounds(&mut self) {
        let mut was_woken = true;
        loop {
            let (started, number) = (Instant::now(), self.begin_round());
            let outcome = self.round(was_woken).await;
            let condition = outcome.unwrap_or_else(|failure| self.after(failure));
            self.observer.monitor.end_round(None);
            let is_idle = {
                let mut state = self.queue.state();
                if std::mem::replace(&mut state.condition, condition.clone()) != condition {
                    (self.report)(&Event::Condition(condition));
                }
                state.live().next().is_none() && state.condition == Condition::Admitting
            };
            self.queue.rounds.send_replace(number);
            // A burst of submissions shares rounds, and a large cluster is asked less often.
            sleep((started.elapsed() / 2).min(BUSY_INTERVAL)).await;
            was_woken =
                timeout(if is_idle { IDLE_INTERVAL } else { BUSY_INTERVAL }, self.queue.wake.notified()).await.is_ok();
        }
    }

    fn begin_round(&self) -> u64 {
        let mut state = self.queue.state();
        state.rounds_begun += 1;
        state.rounds_begun
    }

    /// Forgets what a failure has put in doubt, and returns the queue's condition.
    fn after(&mut self, failure: Refusal) -> Condition {
        if let Refusal::Store(error) = failure {
            return Condition::Unwritable(error.to_string());
        }
        self.observer.disconnect();
        self.term = None;
        let mut state = self.queue.state();
        (state.gcs, state.snapshot, state.ray) = (None, None, None);
        state.verdicts.clear();
        Condition::Unreachable(failure.to_string())
    }

    async fn round(&mut self, was_woken: bool) -> Result<Condition, Refusal> {
        self.admission.tidy(&self.queue, false)?;
        let writer =
            async |connection: &mut Connection| connection.writer().map(|(gcs, id)| (gcs.clone(), id.to_owned()));
        let (gcs, session) = self.observer.read(writer).await?;
        self.queue.state().gcs = Some(gcs.clone());
        if self.queue.state().snapshot.is_none() {
            self.read(true).await?;
        }
        let standing_by = self.take_lease(&gcs).await?;
        let known = self.queue.state().ray.clone();
        let jobs = match known {
            Some(jobs) => Ok(jobs),
            None => self.find_dashboard().await,
        };
        if let Some(condition) = standing_by {
            return self.read(was_woken).await.map(|_| condition);
        }
        let jobs = jobs?;
        let lease = self.term.as_ref().map(|term| term.lease.clone()).ok_or(Error::Conflict)?;
        lease.keep_during(self.work(&Ray { gcs: &gcs, session: &session, jobs: &jobs }, &lease, was_woken)).await
    }

    /// Returns the queue's condition if another process has the lease.
    async fn take_lease(&mut self, gcs: &Gcs) -> Result<Option<Condition>, Error> {
        if self.term.is_none() {
            let liveness = self.candidate.poll(gcs).await?;
            let lease = if liveness == Liveness::Gone { self.candidate.take(gcs).await? } else { None };
            let Some(lease) = lease else {
                return Ok(Some(if liveness == Liveness::Alive {
                    Condition::StandingBy
                } else {
                    Condition::AwaitingLease
                }));
            };
            self.term = Some(Term { lease, publisher: Publisher::default(), floor: Floor::default() });
        }
        Ok(None)
    }

    async fn find_dashboard(&mut self) -> Result<JobsApi, Refusal> {
        let jobs = self.observer.connection().ok_or(Error::Replaced)?.cluster.jobs_api().await?;
        let facts = DashboardFacts { version: jobs.version().await?, needs_token: Some(jobs.token().is_some()) };
        self.queue.state().clusters_token = jobs.token();
        let mut state = self.queue.state();
        if state.dashboard != facts {
            state.file.set_fact(DASHBOARD, &facts)?;
        }
        (state.dashboard, state.ray) = (facts, Some(jobs.clone()));
        Ok(jobs)
    }

    /// Returns the latest snapshot. Unless it must be fresh, the tables are read only if the nodes' figures have moved.
    async fn read(&mut self, must_be_fresh: bool) -> Result<Arc<Snapshot>, Refusal> {
        let observe = async |connection: &mut Connection| {
            if must_be_fresh {
                connection.expect_change();
            }
            connection.observe_if_changed(Depth::Present).await
        };
        let fresh = self.observer.read(observe).await?;
        // Without one of Ray's tables, a job would seem to hold nothing.
        if let Some(Gap::Unreadable { reason, .. }) =
            fresh.iter().flat_map(|it| &it.gaps).find(|it| matches!(it, Gap::Unreadable { .. }))
        {
            return Err(Error::Store(reason.clone()).into());
        }
        let mut state = self.queue.state();
        state.snapshot = fresh.map(Arc::new).or(state.snapshot.take());
        state.snapshot.clone().ok_or(Refusal::NoCluster)
    }

    async fn work(&mut self, ray: &Ray<'_>, lease: &Lease, was_woken: bool) -> Result<Condition, Refusal> {
        let (queue, on_event) = (self.queue.clone(), self.report);
        let mut report = |event| on_event(&event);
        let has_changed = self.runs.follow(&queue, ray, &mut report).await?;
        let needs_fresh = self.admission.prepare(&queue);
        let snapshot = self.read(was_woken || has_changed || needs_fresh).await?;
        if lease.confirm().await? != Confirmation::Held {
            self.term = None;
            return Ok(Condition::AwaitingLease);
        }
        runs::enforce_limits(&queue)?;
        let wants = self.admission.decide(&queue, &snapshot, ray.session, &mut report)?;
        self.publish(ray, &snapshot, &wants, false).await?;
        self.runs.act(&queue, ray, &snapshot).await?;
        Ok(Condition::Admitting)
    }

    async fn publish(
        &mut self,
        ray: &Ray<'_>,
        snapshot: &Snapshot,
        wants: &Wants,
        has_stopped: bool,
    ) -> Result<(), Error> {
        let Some(term) = &mut self.term else { return Ok(()) };
        let state = QueueState { has_stopped, ..publisher::wanting(&wants.promised, &wants.jobs) };
        term.publisher.publish(&self.queue, ray.gcs, state).await?;
        if term.floor.update(ray, snapshot, &wants.promised, &wants.jobs).await? {
            self.observer.connection().into_iter().for_each(Connection::expect_change);
        }
        Ok(())
    }

    /// Takes back the request for nodes, says that the queue has stopped, and lets the next server start at once.
    async fn farewell(&mut self) -> Result<(), Refusal> {
        let Some(lease) = self.term.as_ref().map(|term| term.lease.clone()) else { return Ok(()) };
        let jobs = self.queue.state().ray.clone().ok_or(Refusal::NoCluster)?;
        if lease.confirm().await? == Confirmation::Held {
            let (snapshot, session) = (self.read(true).await?, lease.gcs().cluster_id().await?);
            let ray = Ray { gcs: lease.gcs(), session: &session, jobs: &jobs };
            self.publish(&ray, &snapshot, &Wants::default(), true).await?;
            lease.release().await;
        }
        Ok(())
    }
}
