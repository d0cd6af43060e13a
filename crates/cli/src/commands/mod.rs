pub mod check;
mod live;
mod replace;
pub mod snapshot;
pub mod status;
pub mod why;

type Outcome = Result<std::process::ExitCode, crate::failure::Failure>;
