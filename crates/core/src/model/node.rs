//! The nodes of a running cluster.

use serde::{Deserialize, Serialize};

use super::resource::{CPU, GPU};
use super::{Amount, Id, Inventory, Labels, Millis, Resources};

/// A live node. Text often shows that a node exists and nothing more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub id: Option<Id>,
    pub address: Option<String>,
    pub node_type: Option<String>,
    /// The pod or machine that it runs on, where its provider says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// For how long Ray has held it to be idle. Only an autoscaler needs this.
    #[serde(skip)]
    pub idle_ms: Option<Millis>,
    pub is_head: bool,
    /// A draining node takes no new work.
    pub is_draining: bool,
    pub started_at: Option<Millis>,
    /// `None` where the source does not show labels.
    pub labels: Option<Labels>,
    pub inventory: Inventory,
}

impl Node {
    /// Names a node type that has no name of its own.
    pub fn name_for_size(cpus: Amount, gpus: Amount) -> String {
        format!("{cpus}cpu-{gpus}gpu")
    }

    /// Returns the name of its type or, where no autoscaler gives one, a name for its size.
    pub fn type_name(&self) -> String {
        let [cpus, gpus] = [CPU, GPU].map(|name| self.inventory.usage(name).total.at_least);
        self.node_type.clone().unwrap_or_else(|| Self::name_for_size(cpus, gpus))
    }
}

/// A node that has died. It explains what became of a pinned node, or of the only node that had a resource.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadNode {
    pub id: Id,
    pub address: String,
    pub died_at: Option<Millis>,
    pub resources: Resources,
    #[serde(skip)]
    pub instance: Option<String>,
    #[serde(skip)]
    pub node_type: Option<String>,
    #[serde(skip)]
    pub labels: Option<Labels>,
}
