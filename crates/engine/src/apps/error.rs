//! Why a command on an application fails.

use rayfit_formats::app::AppError;
use rayfit_formats::config::ConfigError;

/// Why an application cannot be read or changed. Each `name` is the application's.
#[derive(Debug)]
pub enum Error {
    Cluster(rayfit_cluster::Error),
    /// What is deployed or saved cannot be changed safely.
    Stored(AppError),
    /// This machine's history file cannot be read. A write would replace it.
    HistoryFile(AppError),
    /// The user's config cannot be used.
    BadConfig(AppError),
    /// The changed config cannot be checked.
    Unreadable(ConfigError),
    /// The user's settings do not apply to the application.
    BadSettings {
        name: String,
        error: AppError,
    },
    UnknownApplication {
        name: String,
        known: Vec<String>,
    },
    /// With no number, a revision before the deployed one was wanted.
    NoRevision {
        name: String,
        number: Option<u64>,
    },
    /// A rollback to this revision cannot settle these environment variables.
    Variables {
        name: String,
        revision: u64,
        variables: Vec<String>,
        problem: VariableProblem,
    },
    /// The saved config's values for these environment variables have been erased.
    ErasedValues {
        name: String,
        variables: Vec<String>,
    },
    /// `serve.run` made it, so it has no config.
    MadeByCode {
        name: String,
    },
    StillDeleting {
        name: String,
    },
    /// Another head answers than the one that the plan was made on.
    HeadReplaced,
    /// Serve refused the config, for this reason of its own, from which secrets have been removed.
    ServeRefused(String),
    /// Another writer changed the application just after this write.
    Overwritten {
        name: String,
    },
    /// Every plan went stale before it could be written.
    TooManyWriters,
}

/// What is wrong with some environment variables in a rollback.
#[derive(Debug)]
pub enum VariableProblem {
    /// The user gave values for them, and the revision does not have them.
    Unknown,
    /// The revision needs them, and their values are not kept.
    Missing,
    /// They are all that differs from the deployed config, and their values are not kept.
    OnlyDifference,
}

impl Error {
    /// Whether the user gave something unusable, as opposed to the change being refused.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::BadConfig(_)
                | Self::Unreadable(_)
                | Self::BadSettings { .. }
                | Self::UnknownApplication { .. }
                | Self::NoRevision { .. }
                | Self::Variables { problem: VariableProblem::Unknown, .. }
        )
    }
}

impl From<rayfit_cluster::Error> for Error {
    fn from(error: rayfit_cluster::Error) -> Self {
        Self::Cluster(error)
    }
}

impl From<AppError> for Error {
    fn from(error: AppError) -> Self {
        Self::Stored(error)
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Unreadable(error)
    }
}
