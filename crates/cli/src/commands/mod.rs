pub mod app;
pub mod autoscale;
pub mod check;
pub mod completions;
pub mod explain;
mod janitor;
pub mod kube;
pub mod live;
pub mod plan;
pub mod reclaim;
pub mod schema;
pub mod snapshot;
pub mod status;
pub mod stop;
pub mod up;
pub mod why;

pub type Outcome = Result<std::process::ExitCode, crate::failure::Failure>;
