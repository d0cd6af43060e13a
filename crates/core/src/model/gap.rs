use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Table {
    Nodes,
    Groups,
    Actors,
    Tasks,
    Jobs,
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
    pub fn hides_rows_of(&self, which: Table) -> bool {
        match self {
            Self::RowCap { table, .. } | Self::NotListed { table } | Self::Unreadable { table, .. } => *table == which,
            Self::DroppedTasks { .. } | Self::UnrecordedTasks { .. } => which == Table::Tasks,
            Self::Holders => which != Table::Nodes,
            _ => false,
        }
    }
}
