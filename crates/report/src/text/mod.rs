//! Lays reports out for people, within a given width. Users' text passes through [`printable`] on its way here.
//!
//! [`printable`]: crate::escape::printable

pub mod app;
mod check;
pub mod explain;
mod findings;
pub mod gauge;
pub mod history;
mod jobs;
mod page;
mod plan;
pub mod queue;
pub mod reclaim;
mod status;
mod survey;
mod table;
mod usage;

pub use check::check;
pub use findings::{findings_of, why};
pub use jobs::jobs;
pub use plan::plan;
pub use status::status;
pub use survey::survey;

/// The width to use where no terminal gives one.
pub const DEFAULT_WIDTH: usize = 80;
