//! The job queue in words: why a job waits, what Ray's clients are shown, the list, and the server's log.

mod clients;
mod events;
mod list;
mod waits;

pub use clients::{details, log, never_fits, sentence};
pub use events::{error, event, failure};
pub use list::{QueueJob, QueueReport, TeamRow};
pub use waits::{Standing, advice, estimate, need, reason};
