//! Makes sure that only one autoscaler acts on a cluster.
//!
//! rayfits compete for a lease. Ray's autoscalers know nothing of it, and neither do rayfits that only write the
//! autoscaler's record, so their heartbeats are followed too.

use std::time::Duration;

use rayfit_cluster::{AutoscalerRecords, Error, Gcs, Record};
use rayfit_core::model::NodeType;
use tokio::time::Instant;

use super::event::{OtherAutoscaler, Wait};
use crate::lease::{Candidate, Confirmation, Heartbeat, Lease, Liveness, Terms};

/// rayfit's rounds are at most 3 s apart.
const TERMS: Terms = Terms { prefix: "autoscaler-lease/", duration: Duration::from_secs(6) };
/// Ray's rounds are 5 s apart.
const RAY_TIMEOUT: Duration = Duration::from_secs(12);
/// Writes this soon after a confirmation need no other. It is far below the time for which one holds.
const CONFIRMED_FOR: Duration = Duration::from_millis(500);

/// Whether this autoscaler may act on what it has just read.
pub enum Leadership {
    Leader,
    /// The lead was open and has been contested. The next round reads the state that its last holder left.
    Contested,
    Follower(Wait),
}

/// One autoscaler's view of who leads.
pub struct LeaderElection {
    candidate: Candidate,
    lease: Option<Lease>,
    confirmed_at: Option<Instant>,
    ray_v1: Heartbeat,
    ray_v2: Heartbeat,
    record: Heartbeat,
}

impl LeaderElection {
    pub fn new() -> Self {
        Self {
            candidate: Candidate::new(TERMS),
            lease: None,
            confirmed_at: None,
            ray_v1: Heartbeat::default(),
            ray_v2: Heartbeat::default(),
            record: Heartbeat::default(),
        }
    }

    /// Returns the id that this process writes into the record.
    pub fn id(&self) -> &str {
        self.candidate.id()
    }

    /// Returns the lease, if this process held it at its last check.
    pub fn lease(&self) -> Option<&Lease> {
        self.lease.as_ref()
    }

    /// Stops renewing the lease. It can be taken again at once, unless it has expired and another has taken it.
    pub fn step_back(&mut self) {
        self.lease = None;
        self.confirmed_at = None;
    }

    /// Does not count an outage as silence of Ray's autoscalers, which no lease keeps from acting beside this one.
    pub fn excuse_outage(&mut self) {
        self.ray_v1.excuse_outage();
        self.ray_v2.excuse_outage();
    }

    /// Notes the heartbeats in a round's records, and takes the lead if nobody has it.
    pub async fn run(
        &mut self,
        gcs: &Gcs,
        records: &AutoscalerRecords,
        node_types: &[NodeType],
    ) -> Result<Leadership, Error> {
        let Some(record) = &records.record else { return Ok(Leadership::Follower(Wait::UnreadableRecord)) };
        let lease_holder = if self.lease.is_some() { Liveness::Gone } else { self.candidate.poll(gcs).await? };
        let bytes = |beat: Option<u64>| beat.map(|beat| beat.to_be_bytes().to_vec());
        let [v1_beat, v2_beat] = records.ray_heartbeats;
        let record_beat = self.beat_of_another(record);
        let others = [
            (self.ray_v1.observe(bytes(v1_beat), RAY_TIMEOUT), OtherAutoscaler::RayV1),
            (self.ray_v2.observe(bytes(v2_beat), RAY_TIMEOUT), OtherAutoscaler::RayV2),
            (self.record.observe(bytes(record_beat), TERMS.duration), OtherAutoscaler::Rayfit),
            (lease_holder, OtherAutoscaler::Rayfit),
        ];
        match others.into_iter().max() {
            Some((Liveness::Alive, other)) => Ok(Leadership::Follower(Wait::StandingBy(other))),
            Some((Liveness::Unconfirmed, other)) => Ok(Leadership::Follower(Wait::Unconfirmed(other))),
            _ if self.lease.is_some() && record.holder == self.id() => Ok(Leadership::Leader),
            _ => self.take_lead(gcs, record_beat, node_types).await,
        }
    }

    /// Takes the lease, and puts this process's id in the record. `dead_beat` is the beat that has been seen to stop.
    async fn take_lead(
        &mut self,
        gcs: &Gcs,
        dead_beat: Option<u64>,
        node_types: &[NodeType],
    ) -> Result<Leadership, Error> {
        let lease = match self.lease.take() {
            Some(lease) => Some(lease),
            None => self.candidate.take(gcs).await?,
        };
        let Some(lease) = lease else { return Ok(Leadership::Contested) };
        // The round read the record before the lease was taken, so another may have written it since.
        let record = gcs.load_record().await?.filter(|record| self.beat_of_another(record) == dead_beat);
        match (record, lease.confirm().await?) {
            (Some(record), Confirmation::Held) => {
                gcs.save_record(self.id(), &record.state, node_types).await?;
                gcs.take_over().await?;
                self.lease = Some(lease);
            }
            (_, Confirmation::TooSlow) => return Ok(Leadership::Follower(Wait::Stale)),
            _ => {}
        }
        Ok(Leadership::Contested)
    }

    /// Checks that this process still leads. Call it right before each write to Ray or to the provider.
    pub async fn confirm(&mut self) -> Result<Confirmation, Error> {
        let Some(lease) = &self.lease else { return Ok(Confirmation::Lost) };
        if self.confirmed_at.is_some_and(|at| at.elapsed() < CONFIRMED_FOR) {
            return Ok(Confirmation::Held);
        }
        let started = Instant::now();
        // A rayfit that knows nothing of the lease takes over by writing the record.
        let (confirmation, record) = tokio::try_join!(lease.confirm(), lease.gcs().load_record())?;
        if confirmation == Confirmation::Lost || record.is_none_or(|record| record.holder != self.id()) {
            return Ok(Confirmation::Lost);
        }
        // Either answer may be from before a pause, during which another took over.
        if started.elapsed() >= TERMS.duration / 2 {
            return Ok(Confirmation::TooSlow);
        }
        self.confirmed_at = Some(started);
        Ok(Confirmation::Held)
    }

    /// Gives up the lead, which spares the next autoscaler its wait.
    pub async fn release(&mut self) -> Result<(), Error> {
        let Some(lease) = self.lease.clone() else { return Ok(()) };
        if let Some(record) = lease.gcs().load_record().await?
            && self.confirm().await? == Confirmation::Held
        {
            lease.gcs().save_record("", &record.state, &record.node_types).await?;
            lease.release().await;
        }
        Ok(())
    }

    fn beat_of_another(&self, record: &Record) -> Option<u64> {
        (!record.holder.is_empty() && record.holder != self.id()).then_some(record.beat)
    }
}
