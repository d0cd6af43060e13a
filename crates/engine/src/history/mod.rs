//! Records what an observer sees, posts its errors, and answers questions about the past.

mod notifier;
mod questions;
mod recorder;
mod service;

pub use notifier::Notifier;
pub use questions::{Answer, AskError, Question, ROUTE, Source};
/// A history spans sessions and their heads, so it keeps to this machine's clock.
pub use rayfit_cluster::clock::now;
pub use rayfit_store::{Error, Found, Reader};
pub use recorder::Recorder;
pub use service::{Event, Service, Wording};
