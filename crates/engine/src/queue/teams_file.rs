//! Reads the teams file, and reads it again when it changes.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use rayfit_formats::limits;
use rayfit_formats::queue::{Roster, TeamsError};

use super::controller::Event;
use super::state::Queue;

const POLL_EVERY: Duration = Duration::from_millis(500);

/// The teams file.
pub struct TeamsFile(pub PathBuf);

/// Why the file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TeamsFileError {
    #[error("cannot read {}: {source}", .path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{}:{}: {}", .path.display(), .source.line, .source.reason)]
    Mistake { path: PathBuf, source: TeamsError },
}

impl TeamsFile {
    /// Reads the file.
    pub fn read(&self) -> Result<Roster, TeamsFileError> {
        let path = self.0.clone();
        match limits::TEAMS.read_text(&path) {
            Ok(text) => Roster::read(&text).map_err(|source| TeamsFileError::Mistake { path, source }),
            Err(source) => Err(TeamsFileError::Unreadable { path, source }),
        }
    }

    /// Puts each edit in force, or reports it. An edit counts once it has been read twice, as an editor may be writing.
    pub(super) async fn follow(&self, queue: &Queue, report: fn(&Event)) -> Infallible {
        let mut last = None;
        loop {
            tokio::time::sleep(POLL_EVERY).await;
            let read = self.read().map_err(|error| error.to_string());
            if last.replace(read.clone()).as_ref() != Some(&read) {
                continue;
            }
            let mut state = queue.state();
            match read {
                Ok(roster) if roster != state.roster || state.roster_error.is_some() => {
                    (state.roster, state.roster_error) = (roster, None);
                    report(&Event::TeamsRead);
                    queue.wake.notify_one();
                }
                Err(error) if state.roster_error.as_ref() != Some(&error) => {
                    state.roster_error = Some(error.clone());
                    report(&Event::TeamsRefused(error));
                }
                _ => {}
            }
        }
    }
}
