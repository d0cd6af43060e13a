//! What rayfit says: findings, plans and events in words, as JSON and as text.
//!
//! The structures here are the JSON output as they stand, so a field may be added but never changed or removed.
//! Nothing here solves or gives a verdict. Every report is worded from a finished result.

pub mod app;
pub mod brief;
pub mod check;
pub mod escape;
pub mod explain;
pub mod failure;
pub mod health;
pub mod history;
pub mod jobs;
pub mod json;
mod kubectl;
pub mod phrases;
pub mod plan;
mod python;
pub mod queue;
pub mod reclaim;
pub mod scale;
pub mod schema;
mod shapes;
pub mod shell;
pub mod status;
pub mod supervisor;
pub mod survey;
pub mod text;
pub mod usage;
pub mod why;

use schemars::JsonSchema;
use serde::Serialize;

/// One line of a log.
#[derive(Serialize, JsonSchema)]
pub struct Logged<'a, Entry> {
    pub schema: u32,
    /// As RFC 3339, in UTC.
    pub time: &'a str,
    #[serde(flatten)]
    pub entry: &'a Entry,
}
