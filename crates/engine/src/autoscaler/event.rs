//! What the autoscaler reports.

use rayfit_core::finding::Finding;
use rayfit_core::model::Snapshot;
use rayfit_core::scale::{Backoff, Decision, Doubt, Drain, Fleet, LaunchError};

/// Receives the autoscaler's events, and words the texts that the autoscaler passes on to Ray.
pub trait Listener {
    /// Handles an event, and returns what Ray's drivers should be told of it.
    fn event(&mut self, event: Event) -> Vec<DriverMessage>;

    /// Handles all the conditions that hold after a round. Most of them held after the last round too.
    fn conditions(&mut self, conditions: &[Condition]);

    /// Words a launch failure for `ray status` and for findings.
    fn failure_reason(&self, failure: &LaunchError) -> String;
}

/// A line that every driver prints.
pub struct DriverMessage {
    pub text: String,
    pub is_warning: bool,
}

/// What one round read and decided.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub snapshot: &'a Snapshot,
    pub fleet: &'a Fleet,
    pub decision: &'a Decision,
}

/// Something that has happened.
pub enum Event<'a> {
    /// The first round is about to act.
    Started,
    /// The provider's resource changed during the round, so the round is decided again.
    Conflict,
    /// A worker failed, so no more of its type are launched for a while.
    LaunchFailed { node_type: &'a str, backoff: &'a Backoff },
    /// The provider has taken the round's orders. Of the decision's drains, Ray accepted `drained`.
    Scaled { round: Round<'a>, drained: &'a [&'a Drain] },
    /// Work stays stuck for this new reason. `causes_launches` is set for a leak because of which nodes are added.
    Finding { snapshot: &'a Snapshot, finding: &'a Finding, causes_launches: bool },
}

/// Something that holds for now.
pub enum Condition<'a> {
    Waiting(Wait),
    /// The provider's price list is ignored, for this reason.
    BadPriceList(String),
    /// These types have no price, while others have one.
    Unpriced(Vec<&'a str>),
    /// An idle node stays because a driver is attached to it.
    HasDriver(&'a Drain),
    DrainRefused(&'a Drain),
    /// In a dry run, what would be done.
    WouldScale(Round<'a>),
}

/// Why a round scales nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    NoHeadPod,
    HeadPodNotListed,
    Undecidable(Doubt),
    /// The round took so long that what it read no longer describes one moment.
    Stale,
    /// Another autoscaler is at work.
    StandingBy(OtherAutoscaler),
    /// Another autoscaler's heartbeat has been seen once, and may be a dead one's.
    Unconfirmed(OtherAutoscaler),
    /// The GCS has a record that this rayfit cannot read, which may be a newer rayfit's.
    UnreadableRecord,
}

/// Another process that may be scaling the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OtherAutoscaler {
    RayV1,
    /// The monitor of a head that was started without `--no-monitor` looks the same.
    RayV2,
    Rayfit,
}
