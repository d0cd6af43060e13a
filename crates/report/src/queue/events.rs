//! The queue's lines in the server's log, and the failures of `rayfit queue`.

use rayfit_cluster::http::HttpError;
use rayfit_core::model::Millis;
use rayfit_core::queue::Ending;
use rayfit_engine::history::AskError;
use rayfit_engine::queue::Event;

use super::{clients, waits};
use crate::phrases;

/// Words an event.
pub fn event(event: &Event, now: Millis) -> String {
    match event {
        Event::Condition(condition) => match waits::stoppage(condition) {
            Some(stoppage) => format!("No job is admitted: {stoppage}."),
            None => "The queue is admitting jobs.".to_owned(),
        },
        Event::Admitted { job, waited } => format!("Job {job} is admitted, after {}.", phrases::age(*waited)),
        Event::Preempting { job, owner } => format!("Job {job} is being preempted for job {owner}."),
        Event::RunEnded(entry) if entry.wait.is_some() => format!("Job {} is queued again.", entry.submission.id),
        Event::RunEnded(entry) => clients::sentence(entry, now),
        Event::TeamsRead => "The teams file has been read again.".to_owned(),
        Event::TeamsRefused(error) => {
            format!("The teams stay as they were, because of a mistake in their file: {error}")
        }
    }
}

/// Says why the queue has failed a job, if it has.
pub fn failure(ending: Ending) -> Option<&'static str> {
    match ending {
        Ending::TimeLimit => Some("the queue stopped it at its rayfit/time-limit"),
        Ending::Refused => Some("Ray refused it; `ray job status` has Ray's words"),
        Ending::Lost => Some("Ray has lost it, as in a restart of the cluster"),
        Ending::Stopped | Ending::Ran(_) => None,
    }
}

/// Says why a server's queue gave no answer, and what to do.
pub fn error(error: &AskError) -> String {
    match error {
        AskError::Http(HttpError::Refused { origin, status: 401, .. }) => {
            format!(
                "{origin} needs a token; set RAY_AUTH_TOKEN to yours from its teams file, or to the cluster's if users have none"
            )
        }
        AskError::Http(HttpError::Refused { origin, status: 404, body }) if !body.starts_with("Job ") => {
            format!("{origin} has no queue; `rayfit server --queue` has one, and --server or RAYFIT_SERVER says where")
        }
        AskError::Http(HttpError::Refused { status: 400 | 404, body, .. }) => phrases::cut(body.trim(), 500),
        AskError::Http(HttpError::Unreachable { .. }) => format!("{error}; give the queue's address with --server"),
        _ => crate::history::error(error),
    }
}
