//! Takes snapshots of a live Ray cluster, and carries out changes to it. It decides nothing.

mod access;
mod address;
pub mod atomic_file;
mod client;
pub mod clock;
mod dashboard;
mod error;
mod first_seen;
mod gcs;
pub mod http;
pub mod hub;
mod jobs;
pub mod kube;
mod local;
pub mod machines;
mod options;
pub mod processes;
pub mod render;
pub mod serve;
pub mod system;
mod tls;
mod token;

pub use address::Address;
pub use client::Cluster;
pub use dashboard::{ALL_JOBS_ROUTE, JobsApi, SNAPSHOT_ROUTE};
pub use error::Error;
pub use gcs::{AutoscalerRecords, Gcs, Record};
pub use jobs::{Activity, DriverProcess};
pub use options::{Deadlines, Depth};
pub use token::local_token;
