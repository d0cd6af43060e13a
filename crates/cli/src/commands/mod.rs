mod live;
pub mod snapshot;
pub mod status;
pub mod why;

type Outcome = Result<std::process::ExitCode, crate::failure::Failure>;
