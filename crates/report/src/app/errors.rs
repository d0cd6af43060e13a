//! Why a command on an application fails, in words.

use rayfit_cluster::Error as ClusterError;
use rayfit_engine::apps::{Error, VariableProblem};

use crate::phrases::and;

/// Words an error, with the next step where there is one.
pub fn error(error: &Error) -> String {
    match error {
        // Here `--timeout` is for the rollout, so raising it would not help.
        Error::Cluster(ClusterError::Silent { address, deadline }) => {
            format!("{address} did not answer within {} s; check the address, or try again", deadline.as_secs_f64())
        }
        Error::Cluster(error) => error.to_string(),
        Error::Unreadable(error) => error.to_string(),
        Error::Stored(error) | Error::BadConfig(error) => error.to_string(),
        Error::HistoryFile(error) => format!("in this machine's state folder for rayfit, {error}"),
        Error::BadSettings { name, error } => format!("cannot change {name}: {error}"),
        Error::UnknownApplication { name, known } if known.is_empty() => {
            format!("there is no application {name}; there are none")
        }
        Error::UnknownApplication { name, known } => {
            format!("there is no application {name}; the cluster has {}", and(known))
        }
        Error::NoRevision { name, number } => {
            let which = number.map_or("earlier revision".to_owned(), |number| format!("revision {number}"));
            format!("{name} has no {which}; `rayfit app history` lists them")
        }
        Error::Variables { name, revision, variables, problem } => {
            let (which, variables) = (format!("revision {revision} of {name}"), and(variables));
            let consequence = match problem {
                VariableProblem::Unknown => return format!("{which} has no variable {variables}"),
                VariableProblem::Missing => "needs a value for",
                VariableProblem::OnlyDifference => "differs from today's config only in",
            };
            format!(
                "only the last two configs keep their environment values, and {which} {consequence} {variables}; give \
                 each with --env NAME=VALUE"
            )
        }
        Error::ErasedValues { name, variables } => format!(
            "the saved config of {name} has no value for {}; give each to `rayfit app rollback` with --env NAME=VALUE",
            and(variables)
        ),
        Error::MadeByCode { name } => {
            format!("{name} was made by serve.run, so it has no config to save or change; serve.delete() ends it")
        }
        Error::StillDeleting { name } => format!("{name} is still being deleted; try again once it is gone"),
        Error::HeadReplaced => "another head now answers at that address, so nothing was written".to_owned(),
        Error::ServeRefused(reason) => format!("Serve refused the config: {reason}"),
        Error::Overwritten { name } => {
            format!("another writer has changed {name} just after this write, and may have undone it")
        }
        Error::TooManyWriters => "other writers keep changing the application, so nothing was written".to_owned(),
    }
}
