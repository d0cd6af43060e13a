//! Everything that rayfit decides. No I/O, no clock and no wording: a snapshot goes in, findings come out.

pub mod capacity;
pub mod check;
pub mod diagnose;
pub mod finding;
pub mod framework;
pub mod jobs;
pub mod ledger;
pub mod memory;
pub mod model;
pub mod overview;
pub mod place;
pub mod plan;
pub mod queue;
pub mod reclaim;
pub mod scale;
pub mod search;
pub mod thresholds;
pub mod usage;
pub mod watchdog;
