//! Keeps a cluster's history, its queue and the queue's packages, each in one SQLite file.
//!
//! One [`Writer`] and any number of [`Reader`]s can have a history open. It decides nothing: `core::ledger` says what
//! to write, and adds up what is read.

mod file;
mod packages;
mod queue;
mod reader;
mod rows;
mod writer;

use std::io;
use std::path::PathBuf;

pub use packages::Packages;
pub use queue::QueueFile;
pub use reader::{Found, Reader};
pub use writer::Writer;

/// Why a history or a queue cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} has no history; `rayfit server --state` records one", .0.display())]
    Missing(PathBuf),
    #[error("another rayfit server is recording in {}", .0.display())]
    InUse(PathBuf),
    #[error("{} is not a file that rayfit wrote", .0.display())]
    Foreign(PathBuf),
    #[error("{} is in format {version}, which needs a newer rayfit", .path.display())]
    TooNew { path: PathBuf, version: u32 },
    #[error("a stored job cannot be read: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("this machine's clock is behind the history's last moment")]
    ClockBehind,
    #[error("cannot use {}: {source}", .path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("{0}")]
    Database(#[from] rusqlite::Error),
}
