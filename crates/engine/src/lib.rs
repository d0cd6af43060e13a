//! Joins the clients in `cluster` to the decisions in `core`.
//!
//! Nothing here knows of the command line, prints, or words a message. Each part returns typed values or emits typed events.

pub mod apps;
pub mod autoscaler;
pub mod connection;
pub mod history;
pub mod kubernetes;
pub mod lease;
pub mod observer;
pub mod planning;
pub mod preflight;
pub mod queue;
pub mod reclaim;
pub mod runtime;
pub mod stop;
pub mod supervisor;
pub mod survey;
