use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::{consts, flag};

use crate::failure::Failure;

/// Turns the signals that would end the process into a request, which a loop honours when it is safe to.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn on_signals(others: &[i32]) -> Result<Self, Failure> {
        let stop = Arc::new(AtomicBool::new(false));
        for &signal in consts::TERM_SIGNALS.iter().chain(others) {
            flag::register(signal, stop.clone()).map_err(Failure::Runtime)?;
        }
        Ok(Self(stop))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// For work that only reads, so that a cluster which stalls cannot hold up the end.
    pub async fn cuts_off<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            _ = self.within(Duration::MAX) => Err(Failure::Interrupted),
            done = work => done,
        }
    }

    pub async fn within(&self, time: Duration) -> bool {
        let started = Instant::now();
        while !self.has_come() && started.elapsed() < time {
            tokio::time::sleep(time.min(Duration::from_millis(100))).await;
        }
        self.has_come()
    }
}
