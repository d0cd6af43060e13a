use rayfit_core::model::{self, Table};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{phrases, shapes};

/// Something that could not be seen.
#[derive(Serialize, JsonSchema)]
pub struct Gap {
    pub summary: String,
    #[serde(flatten)]
    #[schemars(with = "shapes::Gap")]
    gap: model::Gap,
}

impl Gap {
    /// Returns why Ray could not be asked, or for any other gap its summary.
    pub(crate) fn reason(&self) -> &str {
        if let model::Gap::Gcs { reason, .. } = &self.gap { reason } else { &self.summary }
    }

    /// Words a gap.
    pub fn new(gap: &model::Gap) -> Self {
        use model::Gap::*;
        let summary = match gap {
            NodeSizes => "What each node has. `ray status -v` shows it.".to_owned(),
            Demands => "What waits. `ray status` lists it under \"Demands\".".to_owned(),
            Holders => "Who holds what, and label selectors. `rayfit why` on the cluster shows them.".to_owned(),
            UnreadLines { count, first } => format!(
                "Some of what waits: {} could not be read, from {}:{} on. The text may be cut off or changed; \
                 save it to a file, or run `rayfit why` on the cluster.",
                phrases::counted(*count, "line"),
                first.file,
                first.line
            ),
            UnusedFile { file } => format!("Anything from {file}: it has nothing about Ray's resources."),
            UnusedConfig { file } => format!("Anything from {file}: it describes no cluster. `rayfit check` reads the work in it."),
            UnreadManifest { location } => format!(
                "The manifest at {}:{}, which could not be read. Save it to a file of its own, and `rayfit check` names the mistake.",
                location.file, location.line
            ),
            ForeignManifest { node_type } => format!(
                "The manifest's node types and limits: the cluster has nodes of type {}, which it lacks, so it is not used.",
                phrases::quoted(node_type)
            ),
            AmbiguousManifests { count } => {
                format!("The manifests' node types and limits: {count} clusters match equally well, so none is used. Give only this cluster's.")
            }
            OtherManifests { count } => format!("{} in the manifests: another one matches this cluster better.", phrases::counted(*count, "cluster")),
            ManifestSizes { resource } => format!(
                "The manifest's node sizes: they do not add up to the cluster's {resource}, so only its node types and limits are used."
            ),
            NotListed { table } => {
                format!("All the {}. `ray list {} --detail` shows them.", name(*table), name(*table).replace(' ', "-"))
            }
            MergedGroups => "Some groups' shapes: this `ray status` prints one shape for all pending groups of a strategy.".to_owned(),
            NodeTypes => "The autoscaler's node types and limits, which only its own config has.".to_owned(),
            AutoscalerReport { age_ms } => format!("What the autoscaler is doing: it last reported {} ago.", phrases::age(*age_ms)),
            AutoscalerStatus { reason } => format!("Whether an autoscaler can add nodes: {reason}."),
            Deaths { reason } => format!("Why tasks and actors have ended, and so any crash loop: {reason}."),
            ShapeCap { nodes, cap } => format!(
                "Some demand on {}: Ray reports at most {cap} shapes for each. The task and actor tables filled in the rest.",
                phrases::counted(*nodes, "node")
            ),
            GroupCap { reported, pending } => {
                format!("Ray shows its autoscaler only {reported} of {pending} pending groups. All of them are in this report.")
            }
            RowCap { table, read, total } => format!("Some {}: Ray returned {read} of {total} rows, and at most 10,000 at once.", name(*table)),
            DroppedTasks { count } => format!("Some tasks: the GCS has dropped the records of {count}."),
            UnrecordedTasks { jobs } => format!("The tasks of job {}, and so how long its groups have been idle: its task events are off, or were lost in a restart of the GCS.", phrases::and(jobs)),
            Unreadable { table, reason } => format!("The {}: {reason}.", name(*table)),
            Kubernetes { what, reason } => format!("Kubernetes' {what}: {reason}"),
            Gcs { reason, command } => {
                let way = command.as_ref().map(|command| format!(" Run `{command}`, and add --address localhost:6379."));
                format!("Ray's nodes and what waits: {reason}.{}", way.unwrap_or_default())
            }
            DashboardOnly => "Through the dashboard: measured free amounts, device use, node affinity, and groups' strategies and creators. \
                              The GCS's address (HOST:6379) shows them."
                .to_owned(),
        };
        Self { summary, gap: gap.clone() }
    }
}

fn name(table: Table) -> &'static str {
    match table {
        Table::Nodes => "nodes",
        Table::Groups => "placement groups",
        Table::Actors => "actors",
        Table::Tasks => "tasks",
        Table::Jobs => "jobs",
        Table::Applications => "Serve applications",
    }
}
