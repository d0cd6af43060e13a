//! Ray's state tables, whether they come from the GCS, the dashboard or a pasted `ray list`.

mod assemble;
pub mod deaths;
pub mod errors;
pub mod jobs;
mod reading;
pub mod rows;
pub mod samples;
pub mod tables;

pub use assemble::snapshot;
