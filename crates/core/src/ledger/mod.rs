//! A cluster's history as intervals, and the sums over them.
//!
//! A [`Sample`] is one look at the cluster. A [`Ledger`] turns a series of them into the [`Change`]s to store. The
//! types in `records` are what is stored and read back, and [`Usage`] adds them up.

mod alarms;
mod intervals;
mod levels;
mod records;
mod sample;
mod series;
mod sums;

pub use alarms::{Alarms, Notice};
pub use intervals::{Change, Describe, Ledger};
pub use levels::{Levels, Measure, NodeShare};
pub use records::{
    Blamed, FindingRecord, Interval, JobKey, JobRecord, Moment, NodeRecord, Removal, Story, Timeline, Wait, Words,
};
pub use sample::{InQueue, JobSample, Sample};
pub use sums::{By, Cost, Usage, UsageRow, buckets, cost, gaps, total};
