//! One holder at a time, from any machine, through keys in the GCS. Serve's writers, the autoscaler and the queue use it.
//!
//! The GCS has only one conditional write: it can set a key if that is absent. So each holder creates the next
//! numbered key, and the highest number is the lease. The holder renews it by changing its value. Others take over
//! once they have seen the value stay the same for the lease's duration, so no two clocks are compared.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use rayfit_cluster::{Error, Gcs};
use tokio::time::{Instant, sleep};

/// The value of a lease that its holder has released.
const RELEASED: &[u8] = b"free";
const RENEW_EVERY: Duration = Duration::from_secs(1);
const POLL_EVERY: Duration = Duration::from_millis(200);
/// A confirmation that is slow is tried this often in all.
const MAX_CONFIRMATIONS: usize = 3;

/// What a lease is for. All who compete for it must use the same terms.
#[derive(Clone, Copy)]
pub struct Terms {
    /// The start of its keys.
    pub prefix: &'static str,
    /// How long it lasts without a renewal.
    pub duration: Duration,
}

/// What a heartbeat says of the process behind it, from the least alive to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Liveness {
    /// There is no heartbeat, or it has stopped.
    Gone,
    /// It has not changed since the first poll, so it may be a dead process's.
    Unconfirmed,
    Alive,
}

/// Follows a value that another process changes for as long as it lives.
#[derive(Default)]
pub struct Heartbeat {
    value: Option<Vec<u8>>,
    changed_at: Option<Instant>,
    has_changed: bool,
    was_gone: bool,
}

impl Heartbeat {
    /// Notes the present value, and says whether it has changed within `timeout`.
    pub fn observe(&mut self, value: Option<Vec<u8>>, timeout: Duration) -> Liveness {
        if self.changed_at.is_none() || self.value != value {
            self.has_changed = self.changed_at.is_some();
            self.changed_at = Some(Instant::now());
            self.value = value;
        }
        self.was_gone = self.value.is_none() || self.changed_at.is_some_and(|at| at.elapsed() >= timeout);
        if self.was_gone {
            Liveness::Gone
        } else if self.has_changed {
            Liveness::Alive
        } else {
            Liveness::Unconfirmed
        }
    }

    /// Gives the process its whole timeout again, unless it was gone already. Nothing can beat while the GCS is away.
    pub fn excuse_outage(&mut self) {
        if !self.was_gone {
            self.changed_at = self.changed_at.map(|_| Instant::now());
        }
    }
}

/// A process that wants a lease.
pub struct Candidate {
    terms: Terms,
    id: String,
    holder: Heartbeat,
    /// The highest key and its value at the last poll. The number is 0 if there was no key.
    last_number: u64,
    last_value: Vec<u8>,
}

/// A lease that this process has taken. Call [`Lease::confirm`] before each write that it guards.
#[derive(Clone)]
pub struct Lease {
    gcs: Gcs,
    terms: Terms,
    number: u64,
    holder: String,
}

/// What a holder has learnt of its lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// Nobody can take it for half its duration.
    Held,
    Lost,
    /// The GCS answers so slowly that the lease may have run out by the time of each answer.
    TooSlow,
}

impl Terms {
    fn key(&self, number: u64) -> String {
        format!("{}{number}", self.prefix)
    }

    async fn numbers(&self, gcs: &Gcs) -> Result<Vec<u64>, Error> {
        let keys = gcs.keys(self.prefix).await?;
        Ok(keys.iter().filter_map(|key| key.strip_prefix(self.prefix)?.parse().ok()).collect())
    }
}

impl Candidate {
    /// Makes a candidate with a random id. A process id would not do: in containers every process is number 1.
    pub fn new(terms: Terms) -> Self {
        Self { terms, id: random_id(), holder: Heartbeat::default(), last_number: 0, last_value: Vec::new() }
    }

    /// Returns the id under which this process holds the lease.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Waits until the lease is free, and takes it.
    pub async fn acquire(mut self, gcs: &Gcs) -> Result<Lease, Error> {
        loop {
            if self.poll(gcs).await? == Liveness::Gone
                && let Some(lease) = self.take(gcs).await?
            {
                return Ok(lease);
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// Reads the lease, and says whether another process holds it.
    pub async fn poll(&mut self, gcs: &Gcs) -> Result<Liveness, Error> {
        self.last_number = self.terms.numbers(gcs).await?.into_iter().max().unwrap_or(0);
        self.last_value = gcs.load(&self.terms.key(self.last_number)).await?.into();
        // After a reconnection, the value may be this process's own.
        let is_free = self.last_number == 0 || self.last_value == RELEASED || self.is_own_value();
        let beat = (!is_free).then(|| [&self.last_number.to_be_bytes()[..], &self.last_value].concat());
        Ok(self.holder.observe(beat, self.terms.duration))
    }

    fn is_own_value(&self) -> bool {
        self.last_value.starts_with(self.id.as_bytes())
    }

    /// Takes a lease whose holder the last poll found gone. Returns `None` if another process came first.
    pub async fn take(&self, gcs: &Gcs) -> Result<Option<Lease>, Error> {
        let number = self.last_number.saturating_add(1);
        let lease = Lease { gcs: gcs.clone(), terms: self.terms, number, holder: self.id.clone() };
        let key = self.terms.key(number);
        if !gcs.store(&key, lease.new_value(), false).await? {
            return Ok(None);
        }
        // The old holder renews and then lists the keys, and we create a key and then read its value. So either it
        // sees our key and stops, or we see its renewal. In that case it may be writing, so we leave the new key to
        // expire like any other. Its value must then not be ours, or our next poll would call it free.
        if gcs.load(&self.terms.key(self.last_number)).await? != self.last_value {
            gcs.store(&key, random_id().into_bytes(), true).await?;
            return Ok(None);
        }
        // A number is free again once its key is deleted, so a candidate that was paused can create a low one.
        let numbers = self.terms.numbers(gcs).await?;
        if numbers.iter().any(|&other| other > number) {
            return Ok(None);
        }
        for old in numbers.into_iter().filter(|&other| other < number) {
            gcs.delete(&self.terms.key(old)).await?;
        }
        tracing::info!(key, "took the lease");
        Ok(Some(lease))
    }
}

impl Lease {
    /// Renews the lease, and checks that it is still held.
    pub async fn confirm(&self) -> Result<Confirmation, Error> {
        for _ in 0..MAX_CONFIRMATIONS {
            let started = Instant::now();
            self.renew().await?;
            if self.terms.numbers(&self.gcs).await?.into_iter().max() != Some(self.number) {
                tracing::info!(key = self.terms.key(self.number), "lost the lease");
                return Ok(Confirmation::Lost);
            }
            // Answers that came before a pause of this process say nothing about the present, so we ask again.
            if started.elapsed() < self.terms.duration / 2 {
                return Ok(Confirmation::Held);
            }
        }
        Ok(Confirmation::TooSlow)
    }

    /// Returns the GCS in which the lease is held.
    pub fn gcs(&self) -> &Gcs {
        &self.gcs
    }

    /// Runs some work, and renews the lease every second meanwhile.
    pub async fn keep_during<T>(&self, work: impl Future<Output = T>) -> T {
        let renewals = async {
            loop {
                sleep(RENEW_EVERY).await;
                // If renewals fail for long, the next confirmation finds the lease lost.
                let _ = self.renew().await;
            }
        };
        tokio::select! {
            value = work => value,
            never = renewals => never,
        }
    }

    /// Lets the next holder start at once. If this fails, it only waits longer.
    pub async fn release(self) {
        let _ = self.gcs.store(&self.terms.key(self.number), RELEASED.into(), true).await;
    }

    async fn renew(&self) -> Result<(), Error> {
        self.gcs.store(&self.terms.key(self.number), self.new_value(), true).await.map(drop)
    }

    fn new_value(&self) -> Vec<u8> {
        format!("{} {}", self.holder, random_id()).into_bytes()
    }
}

/// Returns 16 hexadecimal digits that no other call has returned.
pub(crate) fn random_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}
