//! The policy of the job queue: which waiting jobs start, which running ones are stopped, and why the rest wait.
//!
//! Ray chooses the nodes, and a job asks for them seconds after it is let in. So the policy never counts on a
//! particular placement: a job is let in if it and the jobs before it are placed in whatever order they ask.

mod admission;
mod claims;
mod estimate;
mod growth;
mod occupancy;
mod order;
mod preemption;
mod reservation;
mod round;
mod submission;
mod teams;

pub use growth::{Trials, floor, is_implied};
pub use order::{MAX_WAIT, Usage};
pub use round::{Decision, Limits, Verdict, decide};
pub use submission::{End, Ending, Run, Stage, Stop, Submission};
pub use teams::{Team, Teams};

/// The budget of each single search. A round makes many, and a job whose search runs out only waits.
const STEPS: u64 = crate::place::DEFAULT_STEPS / 16;
