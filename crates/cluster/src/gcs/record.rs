//! What autoscalers keep in the GCS.

use rayfit_core::model::{Millis, NodeType};
use rayfit_core::scale::ScalerState;
use serde::{Deserialize, Serialize};

/// The key of the [`Record`].
pub const RECORD: &str = "autoscaler";
/// The only version of the record that this release reads and writes.
pub const RECORD_VERSION: u32 = 1;

/// An autoscaler that has not reported for this long has stopped. The slowest, v1 of Ray, reports every 5 s.
pub const STALE_AFTER: Millis = 120_000;

/// What the rayfit that scales a cluster keeps in its GCS.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(rename = "rayfit_autoscaler")]
    pub(super) version: u32,
    /// Empty once it has stopped.
    pub holder: String,
    /// It changes while the holder lives.
    pub beat: Millis,
    #[serde(rename = "memory")]
    pub state: ScalerState,
    /// The worker types, for rayfit's other commands. Ray must not see them: see `Gcs::take_over`.
    pub node_types: Vec<NodeType>,
}

impl Record {
    /// Returns true if its holder has written it lately.
    pub fn is_current(&self, now: Millis) -> bool {
        !self.holder.is_empty() && now.saturating_sub(self.beat) <= STALE_AFTER
    }

    /// A key that is not set gives a record with no holder. Returns `None` for a value that is damaged or has another
    /// version, because its writer may still be scaling the cluster.
    pub(super) fn parse(value: &[u8]) -> Option<Self> {
        if value.is_empty() {
            return Some(Self::default());
        }
        serde_json::from_slice(value).ok().filter(|record: &Self| record.version == RECORD_VERSION)
    }
}

/// What autoscalers have left in the GCS.
pub struct AutoscalerRecords {
    /// The hash of the cluster's state when these were read.
    pub state_hash: u64,
    /// `None` if it cannot be read.
    pub record: Option<Record>,
    /// These change with each round of Ray's own autoscaler, v1 and v2.
    pub ray_heartbeats: [Option<u64>; 2],
    /// A report with a lower version is dropped. A higher one would lock Ray's own autoscaler out later.
    pub(super) version: i64,
}
