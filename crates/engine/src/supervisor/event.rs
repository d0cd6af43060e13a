//! What the supervisor reports.

use std::io;

use rayfit_cluster::Error;
use rayfit_core::finding::Finding;
use rayfit_core::model::{Id, Millis, Snapshot};
use rayfit_core::reclaim::Case;
use rayfit_core::watchdog::Reason;

use crate::connection::Endpoint;

/// Receives the supervisor's events, from any of its threads.
pub type Listener = fn(Event);

/// Something that the command's user should know.
pub enum Event<'a> {
    /// The command runs unsupervised, because a thread or a signal handler could not be set up.
    CannotFollow(&'a io::Error),
    /// The address is Ray Client's, so the driver runs on the cluster and cannot be followed.
    RayClient,
    /// A cluster has not answered for a long time.
    Outage(&'a Error),
    /// These causes of waiting have not been reported before.
    Findings {
        cluster: &'a Endpoint,
        snapshot: &'a Snapshot,
        findings: &'a [Finding],
    },
    WillEnd {
        time_left: Millis,
    },
    /// Some work cannot be placed, and the command is left running all the same.
    WillNotEnd(&'a Reason),
    Ending {
        jobs: Vec<&'a Id>,
        unschedulable_for: Millis,
    },
    /// This was left by the ended jobs, and has been removed.
    Removed(&'a Case),
    /// This was left by the ended jobs, and was meant to outlive them.
    Left {
        cluster: &'a Endpoint,
        case: &'a Case,
    },
    CleanupFailed {
        cluster: &'a Endpoint,
        error: &'a Error,
    },
    Ended,
}
