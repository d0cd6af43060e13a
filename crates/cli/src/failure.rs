use std::io;

use rayfit_engine::apps;
use rayfit_engine::history::{self, AskError};
use rayfit_engine::planning::PlanError;
use rayfit_engine::preflight::{GatherError, WriteError};
use rayfit_formats::InputError;
use rayfit_formats::config::ConfigError;
use rayfit_report as report;

/// A command could not do its job. Finding that work is blocked is an answer, not a failure.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Cluster(#[from] rayfit_cluster::Error),
    #[error("{0}{hint}", hint = input_hint(.0))]
    Input(#[from] InputError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Refused(String),
    #[error("{}", report::history::error(.0))]
    History(#[from] AskError),
    /// Ray or a rayfit server cannot be reached, or wants a token.
    #[error("{0}")]
    Unanswered(String),
    #[error("interrupted")]
    Interrupted,
    #[error("cannot write {target}: {source}")]
    Output { target: String, source: io::Error },
    #[error("cannot start: {0}")]
    Runtime(io::Error),
}

fn input_hint(error: &InputError) -> &'static str {
    match error {
        InputError::NothingToRead { .. } => {
            "; rayfit reads what Ray, its frameworks and Kubernetes print, manifests, and its own snapshots"
        }
        _ => "",
    }
}

impl From<apps::Error> for Failure {
    fn from(error: apps::Error) -> Self {
        match error {
            apps::Error::Cluster(rayfit_cluster::Error::Silent { .. }) => Self::Unanswered(report::app::error(&error)),
            apps::Error::Cluster(error) => error.into(),
            _ if error.is_bad_input() => Self::Usage(report::app::error(&error)),
            _ => Self::Refused(report::app::error(&error)),
        }
    }
}

impl Failure {
    /// Returns the status with which the process exits.
    pub fn exit_status(&self) -> u8 {
        use io::ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
        match self {
            Self::Cluster(error) if error.is_bad_input() => 2,
            Self::Cluster(error) if error.is_refusal() => 1,
            Self::Refused(_) | Self::Interrupted => 1,
            Self::Cluster(_) | Self::Unanswered(_) | Self::History(AskError::Http(_) | AskError::NotRayfit(_)) => 3,
            Self::History(AskError::Store(history::Error::InUse(_) | history::Error::Database(_))) => 1,
            Self::History(AskError::Store(_)) => 2,
            Self::Input(_) | Self::Config(_) | Self::Usage(_) => 2,
            Self::Output { source, .. }
                if matches!(source.kind(), NotFound | PermissionDenied | IsADirectory | NotADirectory) =>
            {
                2
            }
            Self::Output { .. } | Self::Runtime(_) => 1,
        }
    }
}

impl From<GatherError> for Failure {
    fn from(error: GatherError) -> Self {
        match error {
            GatherError::Input(error) => Self::Input(error),
            _ => Self::Usage(error.to_string()),
        }
    }
}

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Config(error) => Self::Config(error),
            WriteError::File { file, source } => Self::Output { target: file, source },
        }
    }
}

impl From<PlanError> for Failure {
    fn from(error: PlanError) -> Self {
        Self::Usage(report::plan::error(&error))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn app_does_not_advise_the_timeout_of_its_rollout_for_a_silent_cluster() {
        let silent =
            rayfit_cluster::Error::Silent { address: "head:6379".to_owned(), deadline: Duration::from_secs(30) };
        let failure = Failure::from(apps::Error::Cluster(silent));
        assert_eq!(failure.to_string(), "head:6379 did not answer within 30 s; check the address, or try again");
        assert_eq!(failure.exit_status(), 3);
    }
}
