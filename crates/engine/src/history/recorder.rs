//! Writes each sample's changes, and begins again after each break or failed write.

use std::path::Path;

use rayfit_core::ledger::{Describe, Ledger, Sample};
use rayfit_core::model::Millis;
use rayfit_store::{Error, Writer};

const FORGET_EVERY: Millis = 3_600_000;

/// Keeps one history.
pub struct Recorder {
    pub(super) writer: Writer,
    /// `None` during a break.
    ledger: Option<Ledger>,
    keep: Millis,
    /// A longer time between two samples is a gap.
    longest_step: Millis,
    forgot_at: Millis,
}

impl Recorder {
    /// Opens the history in a folder. It fails if another process records there.
    pub fn open(folder: &Path, keep: Millis, longest_step: Millis) -> Result<Self, Error> {
        Ok(Self { writer: Writer::open(folder)?, ledger: None, keep, longest_step, forgot_at: 0 })
    }

    /// Makes the time from the last sample to the next a gap.
    pub fn interrupt(&mut self) {
        self.ledger = None;
    }

    /// Records a sample. After a failure the history is as it was at the last success, and has a gap from there.
    pub fn record(&mut self, now: Millis, sample: &Sample, describe: &mut dyn Describe) -> Result<(), Error> {
        let mut ledger = match self.ledger.take() {
            Some(ledger) if ledger.is_continued_by(sample, now, self.longest_step) => ledger,
            _ => {
                let last = self.writer.end_open_intervals()?;
                // A clock that was set back must catch up first, or two times would be told as one.
                if last >= now {
                    return Err(Error::ClockBehind);
                }
                // A clock that has jumped ahead must not delete everything, so age counts from the last moment here.
                self.forget(now, last)?;
                Ledger::new(&sample.session, now)
            }
        };
        if now - self.forgot_at >= FORGET_EVERY {
            self.forget(now, now)?;
        }
        self.writer.write(&ledger.advance(now, sample, describe))?;
        self.ledger = Some(ledger);
        Ok(())
    }

    fn forget(&mut self, now: Millis, counted_from: Millis) -> Result<(), Error> {
        self.forgot_at = now;
        self.writer.forget_before(counted_from.saturating_sub(self.keep))
    }
}
