//! What a snapshot lacks, so that a missing row is not taken for an absent thing.

use serde::{Deserialize, Serialize};

use super::Location;

/// One of Ray's state tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Table {
    Nodes,
    Groups,
    Actors,
    Tasks,
    Jobs,
    /// Serve's applications, which only the dashboard shows.
    Applications,
}

/// Something that the source could not show.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
pub enum Gap {
    /// Only cluster-wide sums are known.
    NodeSizes,
    /// The text ends before the list of what waits.
    Demands,
    /// Text shows neither who holds resources nor label selectors.
    Holders,
    /// Lines of the text name waiting work, and could not be parsed.
    UnreadLines {
        count: u64,
        first: Location,
    },
    /// One of several files has nothing about Ray's resources.
    UnusedFile {
        file: String,
    },
    /// A config that was given beside a cluster's state describes no cluster.
    UnusedConfig {
        file: String,
    },
    /// A manifest starts here, and could not be read.
    UnreadManifest {
        location: Location,
    },
    /// The manifest is not used, because the cluster has nodes of a type that it lacks.
    ForeignManifest {
        node_type: String,
    },
    /// No manifest is used, because several match the cluster equally well.
    AmbiguousManifests {
        count: u64,
    },
    /// These manifests are not used, because another matches the cluster better.
    OtherManifests {
        count: u64,
    },
    /// The manifest's node sizes are not used, because they contradict the cluster's total of a resource.
    ManifestSizes {
        resource: String,
    },
    /// The text has some `ray list --detail` output, and not all of this table.
    NotListed {
        table: Table,
    },
    /// Autoscaler v2's `ray status` prints one shape for all pending groups of a strategy.
    MergedGroups,
    /// An autoscaler runs, and its node types and limits are not published.
    NodeTypes,
    /// The autoscaler's last report is too old to use.
    AutoscalerReport {
        age_ms: u64,
    },
    /// The dashboard failed to say whether an autoscaler runs.
    AutoscalerStatus {
        reason: String,
    },
    /// Failed tasks or dead actors could not be read. What runs and what waits is whole.
    Deaths {
        reason: String,
    },
    /// These nodes report the most shapes that Ray allows. The tables supplied the rest.
    ShapeCap {
        nodes: u64,
        cap: u64,
    },
    /// Ray reports only some pending groups to the autoscaler. The table supplied the rest.
    GroupCap {
        reported: u64,
        pending: u64,
    },
    /// A table was cut short.
    RowCap {
        table: Table,
        read: u64,
        total: u64,
    },
    /// The GCS has dropped task records.
    DroppedTasks {
        count: u64,
    },
    /// These jobs have task events turned off, or lost them in a restart of the GCS.
    UnrecordedTasks {
        jobs: Vec<super::Id>,
    },
    Unreadable {
        table: Table,
        reason: String,
    },
    /// The dashboard shows no free amounts, device use, node affinity or groups' creators.
    DashboardOnly,
    /// Kubernetes would not show pods, events or logs.
    Kubernetes {
        what: String,
        reason: String,
    },
    /// Only Kubernetes answered. The command would open a way to the GCS.
    Gcs {
        reason: String,
        command: Option<String>,
    },
}

impl Gap {
    /// Returns true if the input names waiting work that is missing from the snapshot.
    pub fn is_unread_work(&self) -> bool {
        matches!(self, Self::UnreadLines { .. })
    }

    /// Returns true if an autoscaler may be at work unseen.
    pub fn hides_autoscaler(&self) -> bool {
        matches!(self, Self::AutoscalerReport { .. } | Self::AutoscalerStatus { .. })
    }

    /// Returns true if some nodes show as free only because they have not reported.
    pub fn hides_use_of_nodes(&self) -> bool {
        matches!(self, Self::Unreadable { table: Table::Nodes, .. })
    }

    /// Returns true if rows of this table may be missing from the snapshot.
    pub fn hides_rows_of(&self, which: Table) -> bool {
        match self {
            Self::RowCap { table, .. } | Self::NotListed { table } | Self::Unreadable { table, .. } => *table == which,
            Self::DroppedTasks { .. } | Self::UnrecordedTasks { .. } => which == Table::Tasks,
            Self::Holders => which != Table::Nodes,
            _ => false,
        }
    }
}
