//! The autoscaler of `autoscale` and `up`: it reads, asks `core::scale` what to do, acts, and reports.

mod event;
mod findings;
mod leader;
mod metrics;
mod prices;

use std::collections::BTreeMap;
use std::time::Duration;

use rayfit_cluster::machines::{Provider, Whereabouts};
use rayfit_cluster::{AutoscalerRecords, Error, Gcs};
use rayfit_core::model::{Id, Snapshot};
use rayfit_core::scale::{self, Decision, Doubt, Drain, Fleet, FreeWindow, ScalerState, Timeouts};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

pub use event::{Condition, DriverMessage, Event, Listener, OtherAutoscaler, Round, Wait};
pub use metrics::{Exporter, Metrics};

use crate::lease::Confirmation;
use crate::observer::Observer;
use findings::NewFindings;
use leader::{LeaderElection, Leadership};

/// How often the state hash is read between rounds.
const POLL_EVERY: Duration = Duration::from_millis(100);
/// Timeouts run out, and the provider's machines change, with no sign in the GCS.
const ROUND_EVERY: Duration = Duration::from_secs(1);
/// The least pause after a round that a change set off, since a cluster can be in constant change.
const BUSY_PAUSE: Duration = Duration::from_millis(400);
/// This must stay well below the lease's duration.
const MAX_PAUSE: Duration = Duration::from_secs(3);
/// What took longer than this to read no longer describes one moment.
const STALE_AFTER: Duration = Duration::from_secs(20);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);

/// How a cluster is scaled.
pub struct Settings {
    /// By node type. These outrank the provider's own.
    pub prices: BTreeMap<String, f64>,
    pub timeouts: Timeouts,
    pub is_dry_run: bool,
    /// The caller has just started the head, so silence before the first round is not reported.
    pub is_booting: bool,
    /// KubeRay may never restart its sidecar, and the head pod stays unready without it. So a sidecar never gives up.
    pub is_sidecar: bool,
    pub exporter: Option<Exporter>,
}

/// Why an autoscaler gave up.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    Cluster(Error),
    /// The GCS at the given address is not that of the provider's cluster.
    WrongCluster,
    /// Another autoscaler was at work from the start.
    AlreadyScaled(OtherAutoscaler),
}

/// Why a round did not run to its end.
enum Halt {
    Failed(Error),
    Waiting(Wait),
    /// The round only competed for the lead, so it says nothing of whether writes would succeed.
    Contested,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Scales one cluster through a provider.
pub struct Autoscaler<P, L> {
    provider: P,
    listener: L,
    settings: Settings,
    observer: Observer,
    /// No address was given, so the provider says where the GCS is.
    follows_head: bool,
    election: LeaderElection,
    recent: RecentState,
    has_started: bool,
    /// Something has failed to answer since the last round that acted.
    follows_outage: bool,
}

/// What rounds pass on in memory. It is dropped with the connection, and a restart does not need it.
#[derive(Default)]
struct RecentState {
    state_hash: Option<u64>,
    free: FreeWindow,
    findings: NewFindings,
    /// A dry run keeps its state here, and not in the GCS.
    dry_run_state: Option<ScalerState>,
    session_name: Option<String>,
}

impl<P: Provider, L: Listener> Autoscaler<P, L> {
    /// Makes an autoscaler. If the observer has no address, it follows the provider's head.
    pub fn new(provider: P, mut observer: Observer, settings: Settings, listener: L) -> Self {
        if settings.is_booting {
            observer.monitor.tolerance = Duration::MAX;
        }
        Self {
            provider,
            listener,
            settings,
            follows_head: observer.endpoint().address.is_none(),
            observer,
            election: LeaderElection::new(),
            recent: RecentState::default(),
            has_started: false,
            follows_outage: false,
        }
    }

    /// Scales until it is stopped or gives up.
    ///
    /// A round may be cut off at any point, since the next start finds all that it needs in the GCS and the provider.
    pub async fn run(mut self, stop: &CancellationToken) -> Result<(), Failure> {
        let failure = stop.run_until_cancelled(self.scale()).await;
        let _ = timeout(RELEASE_TIMEOUT, self.election.release()).await;
        failure.map_or(Ok(()), Err)
    }

    async fn scale(&mut self) -> Failure {
        let mut max_wait = Duration::ZERO;
        loop {
            let has_changed = self.wait_for_change(max_wait).await;
            let min_pause = if has_changed == Ok(true) { BUSY_PAUSE } else { POLL_EVERY };
            let started = Instant::now();
            let outcome = match has_changed {
                Ok(_) => self.round_with_renewals().await,
                Err(error) => Err(error.into()),
            };
            let is_conflict = matches!(outcome, Err(Halt::Failed(Error::Conflict)));
            if let Err(failure) = self.end_round(outcome) {
                return failure;
            }
            let pause = if is_conflict { POLL_EVERY } else { (started.elapsed() * 4).clamp(min_pause, MAX_PAUSE) };
            sleep(pause).await;
            max_wait = if is_conflict { Duration::ZERO } else { ROUND_EVERY.saturating_sub(pause) };
        }
    }

    /// Runs a round. A leader keeps its lease meanwhile, but only while the round is fresh enough to be acted on.
    async fn round_with_renewals(&mut self) -> Result<(), Halt> {
        let Some(lease) = self.election.lease().cloned() else { return self.round().await };
        let mut round = std::pin::pin!(self.round());
        match timeout(STALE_AFTER, lease.keep_during(&mut round)).await {
            Ok(outcome) => outcome,
            Err(_) => round.await,
        }
    }

    /// Polls the state hash for at most `max_wait`, and returns whether it has changed.
    async fn wait_for_change(&mut self, max_wait: Duration) -> Result<bool, Error> {
        let started = Instant::now();
        while started.elapsed() < max_wait {
            if self.observer.connection().is_some() {
                let state_hash = self.observer.read(async |connection| connection.cluster.state_hash().await).await?;
                self.follows_outage |= started.elapsed() > STALE_AFTER;
                if state_hash != self.recent.state_hash {
                    return Ok(true);
                }
            }
            sleep(POLL_EVERY).await;
        }
        Ok(false)
    }

    /// Reports how a round ended, and fails if the autoscaler must give up.
    fn end_round(&mut self, outcome: Result<(), Halt>) -> Result<(), Failure> {
        // A fault before the first round is probably in the command, and is best reported by exiting.
        let may_give_up = !self.has_started && !self.settings.is_sidecar;
        match outcome {
            Ok(()) => {}
            Err(Halt::Waiting(Wait::Undecidable(Doubt::NoHead))) if self.settings.is_booting && !self.has_started => {}
            Err(Halt::Waiting(Wait::Undecidable(Doubt::OtherCluster))) if may_give_up => {
                return Err(Failure::WrongCluster);
            }
            Err(Halt::Waiting(Wait::StandingBy(other))) if may_give_up => return Err(Failure::AlreadyScaled(other)),
            Err(Halt::Waiting(wait)) => {
                self.follows_outage |= wait == Wait::Stale;
                self.election.step_back();
                self.listener.conditions(&[Condition::Waiting(wait)]);
            }
            Err(Halt::Contested) => return Ok(()),
            Err(Halt::Failed(Error::Conflict)) => {
                self.listener.event(Event::Conflict);
                return Ok(());
            }
            Err(Halt::Failed(error)) => {
                // A head pod's port can be open before its GCS answers there.
                let may_pass = error.is_outage() || (self.follows_head && matches!(error, Error::NotRay { .. }));
                if matches!(error, Error::HeadEnded(_)) || (may_give_up && !may_pass) {
                    return Err(Failure::Cluster(error));
                }
                self.follows_outage |= !error.is_refusal();
                self.election.step_back();
                self.observer.disconnect();
                self.observer.monitor.end_round(Some(&error));
                return Ok(());
            }
        }
        self.observer.monitor.end_round(None);
        Ok(())
    }

    async fn round(&mut self) -> Result<(), Halt> {
        let started = Instant::now();
        // The fleet is read before the snapshot, so a worker that joins in between is counted twice rather than never.
        let mut fleet = self.observer.monitor.time(self.provider.fleet()).await?;
        // The GCS that still answers may then be another cluster's, as when a RayService's upgrade begins.
        if fleet.head.as_ref().map_or(self.follows_head, |head| head.state != scale::State::Running) {
            self.observer.disconnect();
            self.follows_outage |= self.has_started;
            return Err(Halt::Waiting(Wait::NoHeadPod));
        }
        let bad_prices = prices::set(&mut fleet, &self.settings.prices, self.provider.prices());
        let (snapshot, records) = self.read().await?;
        let decision = self.decide(&snapshot, &fleet, &records).await?;
        if started.elapsed() > STALE_AFTER {
            return Err(Halt::Waiting(Wait::Stale));
        }
        let round = Round { snapshot: &snapshot, fleet: &fleet, decision: &decision };
        let mut conditions: Vec<Condition> = bad_prices.map(Condition::BadPriceList).into_iter().collect();
        conditions.extend(prices::unpriced(&fleet).map(Condition::Unpriced));
        conditions.extend(decision.spared.iter().map(Condition::HasDriver));
        if self.settings.is_dry_run {
            self.follows_outage = false;
            self.recent.dry_run_state = Some(decision.state.clone());
            self.start();
            conditions.push(Condition::WouldScale(round));
            self.listener.conditions(&conditions);
            self.recent.findings.report(round, &mut self.listener);
            return Ok(());
        }
        let (gcs, cluster_id) = self.observer.connection().ok_or(Error::Replaced)?.writer()?;
        let (gcs, cluster_id) = (gcs.clone(), cluster_id.to_owned());
        match self.election.run(&gcs, &records, &decision.node_types).await? {
            Leadership::Follower(wait) => Err(Halt::Waiting(wait)),
            // The next round comes at once. It confirms the lead, and Ray then shows it `request_resources`.
            Leadership::Contested => {
                self.recent.state_hash = None;
                Err(Halt::Contested)
            }
            Leadership::Leader => {
                self.start();
                self.act(round, &Writes { gcs, cluster_id, records, started }, conditions).await
            }
        }
    }

    async fn read(&mut self) -> Result<(Snapshot, AutoscalerRecords), Halt> {
        if self.follows_head {
            match self.provider.head() {
                Some(Whereabouts::Address(address)) => self.observer.move_to(address),
                Some(Whereabouts::Pod(head)) => self.observer.move_to_pod(*head),
                None => return Err(Halt::Waiting(Wait::NoHeadPod)),
            }
        }
        if self.observer.connection().is_none() {
            self.recent = RecentState::default();
            self.election.step_back();
            self.election.excuse_outage();
        }
        let (mut snapshot, records) =
            self.observer.read(async |connection| connection.observe_for_scaling().await).await?;
        snapshot.demands.extend(scale::queued_demands(&snapshot));
        self.recent.state_hash = Some(records.state_hash);
        Ok((snapshot, records))
    }

    async fn decide(
        &mut self,
        snapshot: &Snapshot,
        fleet: &Fleet,
        records: &AutoscalerRecords,
    ) -> Result<Decision, Halt> {
        let stored = records.record.as_ref().map(|record| &record.state);
        let mut state = self.recent.dry_run_state.as_ref().or(stored).cloned().unwrap_or_default();
        if self.follows_outage {
            state.resumed_at = snapshot.taken_at.unwrap_or_default();
        }
        let snapshot = self.recent.free.max_free(snapshot);
        let timeouts = self.settings.timeouts;
        let decide = |nodes_with_drivers: &[Id]| scale::decide(&snapshot, fleet, nodes_with_drivers, &state, timeouts);
        let mut decision = decide(&[]);
        // The job table is read only when it matters.
        if decision.as_ref().is_ok_and(|decision| !decision.drains.is_empty()) {
            let nodes = self.observer.read(async |connection| connection.cluster.gcs()?.nodes_with_drivers().await);
            decision = decide(&nodes.await?);
        }
        decision.map_err(|doubt| match doubt {
            // After a failover the new GCS lists the old head as alive, until the new head's raylet registers.
            Doubt::OtherCluster if self.follows_head => Halt::Waiting(Wait::HeadPodNotListed),
            doubt => Halt::Waiting(Wait::Undecidable(doubt)),
        })
    }

    async fn act<'a>(
        &mut self,
        round: Round<'a>,
        writes: &Writes,
        mut conditions: Vec<Condition<'a>>,
    ) -> Result<(), Halt> {
        let (gcs, decision) = (&writes.gcs, round.decision);
        // The state is saved first, so that a failure is on record before the machine that shows it is removed.
        self.check_lead(writes).await?;
        gcs.save_record(self.election.id(), &decision.state, &decision.node_types).await?;
        self.follows_outage = false;
        let mut messages = Vec::new();
        for (node_type, backoff) in &decision.state.backoffs {
            let stored = writes.records.record.as_ref().and_then(|record| record.state.backoffs.get(node_type));
            if stored != Some(backoff) {
                messages.extend(self.listener.event(Event::LaunchFailed { node_type, backoff }));
            }
        }

        let mut drained = Vec::new();
        for drain in &decision.drains {
            if self.drain(drain, writes).await? {
                drained.push(drain);
            } else {
                conditions.push(Condition::DrainRefused(drain));
            }
        }
        let orders = decision.orders(&drained);
        self.check_lead(writes).await?;
        tracing::debug!(?orders, "giving the provider its orders");
        self.provider.apply(&orders).await?;
        messages.extend(self.listener.event(Event::Scaled { round, drained: &drained }));
        self.listener.conditions(&conditions);
        messages.extend(self.recent.findings.report(round, &mut self.listener));

        self.check_lead(writes).await?;
        let failures = findings::launch_failures(round, &self.listener);
        gcs.report(&writes.records, &decision.on_their_way(), &failures).await?;
        for message in messages {
            // The log has the message too, so a failure to pass it on loses little.
            let _ = gcs.tell_drivers(&message.text, message.is_warning).await;
        }
        if let Some(exporter) = &self.settings.exporter {
            exporter.publish(round, gcs, &mut self.recent.session_name).await?;
        }
        Ok(())
    }

    /// Returns whether Ray accepts the drain of all the replica's nodes.
    async fn drain(&mut self, drain: &Drain, writes: &Writes) -> Result<bool, Halt> {
        for node in &drain.nodes {
            self.check_lead(writes).await?;
            if !writes.gcs.drain(&writes.cluster_id, node).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Halts unless this process still leads and its read is still fresh. Any earlier call may have stalled.
    async fn check_lead(&mut self, writes: &Writes) -> Result<(), Halt> {
        match self.election.confirm().await? {
            Confirmation::Lost => Err(Halt::Waiting(Wait::StandingBy(OtherAutoscaler::Rayfit))),
            Confirmation::Held if writes.started.elapsed() <= STALE_AFTER => Ok(()),
            Confirmation::Held | Confirmation::TooSlow => Err(Halt::Waiting(Wait::Stale)),
        }
    }

    fn start(&mut self) {
        if !self.has_started {
            self.has_started = true;
            self.observer.monitor.tolerance = Duration::ZERO;
            self.listener.event(Event::Started);
        }
    }
}

/// What a round's writes need.
struct Writes {
    gcs: Gcs,
    cluster_id: String,
    records: AutoscalerRecords,
    /// When the round began to read.
    started: Instant,
}
