//! The job queue. Requests change a [`Queue`], and its controller lets jobs in and follows them on Ray.
//!
//! Each change is on the disk before it is in memory, and each run is on the disk before it is sent to Ray. Ray takes an
//! id only once, so a run whose fate is not known can be sent again.

mod access;
mod admission;
mod changes;
mod client;
mod controller;
mod details;
mod floor;
mod intake;
mod listing;
mod logs;
mod need;
mod publisher;
mod refusal;
mod runs;
mod state;
mod teams_file;
#[cfg(test)]
mod tests;

pub use access::{Access, Caller};
pub use changes::Change;
pub use client::{Client, Command, ROUTE};
pub use controller::{Event, spawn};
pub use details::{Details, Found};
pub use listing::{Entry, Listing, TeamUse};
pub use logs::LogPart;
pub use refusal::Refusal;
pub use state::{Condition, Queue, Settings};
pub use teams_file::{TeamsFile, TeamsFileError};
