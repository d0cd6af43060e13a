//! Serves a page, JSON and metrics about one cluster, and Ray's Jobs API. One thread follows the cluster and
//! renders what it sees, and requests only hand that out. It decides nothing.

// A panic must cost one request or one poll, and not the process.
#[cfg(panic = "abort")]
compile_error!("the server needs panics to unwind");

pub mod autoscaler_metrics;
mod browse;
mod connections;
pub mod feed;
mod figures;
mod guard;
mod jobs_api;
mod metrics;
mod pages;
mod paste;
mod paste_box;
mod paste_process;
mod routes;
mod site;
#[cfg(test)]
mod tests;

pub use connections::serve;
pub use guard::{Access, AccessError, Guard};
pub use paste::PasteError;
pub use paste_process::answer_paste;
pub use site::{Site, Views};
