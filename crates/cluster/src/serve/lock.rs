//! One writer at a time, from any machine. The GCS can only set a key if it is absent, so each holder takes the
//! next numbered key, and one that has stopped beating is passed by. No clocks are compared.

use std::time::{Duration, Instant};

use crate::Error;
use crate::gcs::Gcs;

const PREFIX: &str = "serve-lock/";
const FREE: &[u8] = b"free";
const BEAT: Duration = Duration::from_secs(1);
const SILENT_FOR: Duration = Duration::from_secs(8);

pub struct Lock(u64);

fn key(turn: u64) -> String {
    format!("{PREFIX}{turn}")
}

async fn turns(gcs: &Gcs) -> Result<Vec<u64>, Error> {
    let mut turns: Vec<u64> =
        gcs.keys(PREFIX).await?.iter().filter_map(|key| key.strip_prefix(PREFIX)?.parse().ok()).collect();
    turns.sort_unstable();
    Ok(turns)
}

impl Lock {
    pub async fn take(gcs: &Gcs) -> Result<Self, Error> {
        let mut seen = None;
        loop {
            let turns = turns(gcs).await?;
            let last = turns.last().copied().unwrap_or(0);
            let beat = if last == 0 { FREE.into() } else { gcs.load(&key(last)).await? };
            let since = seen
                .take()
                .filter(|(state, _)| *state == (last, beat.clone()))
                .map_or_else(Instant::now, |(_, since)| since);
            let lock = Self(last + 1);
            if (beat == FREE || since.elapsed() > SILENT_FOR)
                && gcs.store(&key(lock.0), b"0".into(), false).await?
                && lock.is_held(gcs).await?
            {
                for old in turns {
                    gcs.delete(&key(old)).await?;
                }
                return Ok(lock);
            }
            seen = Some(((last, beat), since));
            tokio::time::sleep(BEAT / 5).await;
        }
    }

    pub async fn is_held(&self, gcs: &Gcs) -> Result<bool, Error> {
        Ok(turns(gcs).await?.last() == Some(&self.0))
    }

    /// Never returns. A beat that fails shows later as a lock that is lost.
    pub async fn beat(&self, gcs: &Gcs) {
        for count in 1_u64.. {
            tokio::time::sleep(BEAT).await;
            let _ = gcs.store(&key(self.0), count.to_string().into(), true).await;
        }
    }

    /// If this fails, the next writer only waits longer.
    pub async fn release(&self, gcs: &Gcs) {
        let _ = gcs.store(&key(self.0), FREE.into(), true).await;
    }
}
