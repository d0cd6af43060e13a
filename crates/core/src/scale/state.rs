//! The little that one round hands to the next. It is kept in the GCS, so that a restart has it too.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::Millis;

/// What the autoscaler remembers between rounds. The maps are by node type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScalerState {
    /// Since when machines have been on their way with none joining. The machines' own ages cannot show that if the
    /// provider replaces each failed one at once, or never makes one.
    pub waiting_since: BTreeMap<String, Millis>,
    #[serde(rename = "pauses")]
    pub backoffs: BTreeMap<String, Backoff>,
    /// When the last outage ended. No machine could join before that, nor be given work, so no timeout ran.
    pub resumed_at: Millis,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arrivals: BTreeMap<String, Arrivals>,
}

/// The machines of one type that are on their way. A provider that replaces a crashed machine at once, as KubeRay
/// does under `restartPolicy: Never`, shows the crash only by the machine's going.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrivals {
    /// The ids of some of those that the last round expected to join.
    pub expected: BTreeSet<String>,
    /// In how many rounds one of them was gone, since a node of the type last joined.
    pub losses: u32,
    /// When the last of those rounds was.
    pub lost_at: Millis,
}

impl Arrivals {
    /// One machine may have been deleted by hand or preempted, so it takes a second loss.
    pub fn keep_ending(&self) -> bool {
        self.losses >= 2
    }
}

/// A time in which no machine of a type is launched, because a launch has failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backoff {
    #[serde(rename = "setback")]
    pub launch_error: LaunchError,
    pub from: Millis,
    pub until: Millis,
}

/// How a launch has failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LaunchError {
    Failed(String),
    Queued(String),
    NeverJoined,
    /// Its machines end before they join, and the provider replaces them.
    KeepsEnding,
    NeverMade,
}

impl ScalerState {
    /// Returns the types that may not be launched at this moment.
    pub fn backed_off(&self, now: Millis) -> impl Iterator<Item = (&String, &Backoff)> {
        self.backoffs.iter().filter(move |(_, backoff)| now < backoff.until)
    }
}
