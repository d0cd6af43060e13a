//! What `status` shows beside the findings.

use rayfit_core::model::{self, Id, Labels, Snapshot, resource};
use rayfit_core::{capacity, finding};
use schemars::JsonSchema;
use serde::Serialize;

use crate::shell::ClusterFlags;
use crate::usage::Usage;
use crate::why::{Holder, Job, Report, Resource, holders};

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    #[serde(flatten)]
    pub report: Report,
    pub resources: Vec<Resource>,
    pub nodes: Vec<Node>,
    pub holders: Vec<Holder>,
    pub jobs: Vec<Job>,
    /// With `--usage`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Serialize, JsonSchema)]
pub struct Node {
    pub id: Option<Id>,
    pub address: Option<String>,
    pub node_type: Option<String>,
    pub is_head: bool,
    pub is_draining: bool,
    labels: Option<Labels>,
    pub resources: Vec<Resource>,
}

impl Overview {
    /// Words a snapshot's findings, resources, nodes and holders.
    pub fn new(snapshot: &Snapshot, findings: &[finding::Finding], flags: &ClusterFlags) -> Self {
        let is_shown = |name: &&str| !name.starts_with(resource::NODE_PREFIX);
        let node = |node: &model::Node| Node {
            id: node.id.clone(),
            address: node.address.clone(),
            node_type: node.node_type.clone(),
            is_head: node.is_head,
            is_draining: node.is_draining,
            labels: node.labels.clone(),
            resources: node
                .inventory
                .present()
                .filter(is_shown)
                .map(|name| Resource::new(name, node.inventory.usage(name)))
                .collect(),
        };
        let groups = snapshot.groups.iter().enumerate().filter(|(_, group)| group.is_placed());
        let work = snapshot.work.iter().enumerate().filter(|(_, work)| is_holder(work));
        let holders = groups
            .map(|(index, _)| capacity::Holder::Group(index))
            .chain(work.map(|(index, _)| capacity::Holder::Work(index)));
        let holders = holders::holders(snapshot, &holders.collect::<Vec<_>>());
        Self {
            report: Report::new(snapshot, findings, flags),
            resources: snapshot
                .resource_names()
                .into_iter()
                .filter(is_shown)
                .map(|name| Resource::new(name, snapshot.usage(name)))
                .collect(),
            nodes: snapshot.nodes.iter().map(node).collect(),
            jobs: holders::jobs(snapshot, holders.iter().flat_map(|holder| &holder.job)),
            holders,
            usage: None,
        }
    }
}

/// Ray's own helpers take a marker only to choose their node.
fn is_holder(work: &model::Work) -> bool {
    work.inside.is_none() && if work.is_internal() { work.holds_resources() } else { !work.resources.is_empty() }
}
