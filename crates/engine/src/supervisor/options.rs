//! How a command is supervised.

use std::time::{Duration, SystemTime};

use rayfit_cluster::Address;
use rayfit_core::model::{Job, Millis};

use crate::connection::Endpoint;

/// What the user has asked for.
pub struct Options {
    /// Without a resource, its address is used only while no cluster runs on this machine.
    pub endpoint: Endpoint,
    /// How long the work must be unplaceable before the command is ended. The default depends on the cause.
    pub grace: Option<Duration>,
    /// Only explain, and never end the command.
    pub keep_waiting: bool,
    /// The job that the command submits, if it is `ray job submit`.
    pub submission: Option<Submission>,
}

/// A job that a command is about to submit.
#[derive(Clone)]
pub struct Submission {
    pub id: String,
    /// Where it is sent, unless that is the cluster on this machine.
    pub address: Option<String>,
    /// Nobody else can have used the id, since rayfit has made it up.
    pub has_unique_id: bool,
    pub made_at: SystemTime,
}

impl Submission {
    /// Returns true if a job of this id on one of this machine's clusters could be the command's.
    pub fn may_be_local(&self) -> bool {
        let is_loopback = |address: &str| Address::resolve(Some(address)).is_ok_and(|address| address.is_loopback());
        self.has_unique_id || self.address.as_deref().is_none_or(is_loopback)
    }

    /// Returns true if a job with this id is the command's. An id that the user chose may be an older job's too.
    pub fn is(&self, job: &Job) -> bool {
        let made_at = self.made_at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as Millis;
        self.has_unique_id || job.started_at >= Some(made_at)
    }
}
