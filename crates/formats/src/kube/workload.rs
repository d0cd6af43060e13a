//! One of Kueue's Workloads, which says why a suspended resource has not been admitted.

use serde::Deserialize;

use super::RayCluster;
use super::objects::Condition;

/// The fields of a Workload that say whose it is, and why it waits.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    metadata: Metadata,
    status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    owner_references: Vec<Reference>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Reference {
    uid: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

impl Workload {
    /// Returns true if it stands for this cluster, or for the resource that has made the cluster.
    pub fn is_for(&self, cluster: &RayCluster) -> bool {
        let is_its = |uid: &str| cluster.uid() == Some(uid) || cluster.owners().any(|owner| owner["uid"] == uid);
        self.metadata.owner_references.iter().any(|owner| is_its(&owner.uid))
    }

    /// Returns Kueue's words for why it has no quota, or else for why it is not admitted.
    pub(super) fn complaint(&self) -> Option<&str> {
        let unmet = |kind: &str| self.status.conditions.iter().find(|it| it.r#type == kind && it.status == "False");
        Some(&unmet("QuotaReserved").or(unmet("Admitted"))?.message)
    }
}
