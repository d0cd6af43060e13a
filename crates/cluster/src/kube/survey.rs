//! Reads every RayCluster, RayService and RayJob, with a few lists however many there are.

use std::collections::{BTreeMap, BTreeSet};

use rayfit_core::model::{Gap, ResourceKind};
use rayfit_formats::kube::{Owner, Pod, RayCluster, Seen};

use super::evidence::gap;
use super::{Kubernetes, Scope};
use crate::Error;

/// What a namespace, or all of them, should have running.
pub struct Survey {
    /// A cluster is listed under the RayService or RayJob that uses it, and by itself if it has none or is shared.
    /// What has ended, is being deleted, was suspended by hand or was replaced in an upgrade is left out.
    pub resources: Vec<Seen>,
    /// The kinds that could not be listed.
    pub gaps: Vec<Gap>,
}

impl Kubernetes {
    /// Only the RayClusters and their pods must be readable.
    pub async fn survey(&self, scope: Scope) -> Result<Survey, Error> {
        let (clusters, services, jobs, pods) = tokio::join!(
            self.resources(scope, ResourceKind::RayCluster),
            self.resources(scope, ResourceKind::RayService),
            self.resources(scope, ResourceKind::RayJob),
            self.pods(scope, "ray.io/cluster"),
        );
        let key = |namespace: Option<&str>, name: &str| (namespace.unwrap_or_default().to_owned(), name.to_owned());
        let clusters = clusters?.into_iter().map(RayCluster);
        let clusters: BTreeMap<_, _> = clusters.map(|it| (key(it.namespace(), it.name()), it)).collect();
        let mut pods_of = BTreeMap::<_, Vec<Pod>>::new();
        for pod in pods?.into_iter().filter(Pod::is_node) {
            pods_of.entry(key(pod.metadata.namespace.as_deref(), pod.cluster())).or_default().push(pod);
        }
        let seen = |key, cluster: &RayCluster, owner| {
            Seen::new(cluster.clone(), owner, Some(pods_of.get(&key).cloned().unwrap_or_default()))
        };

        let (mut owners, mut gaps) = (Vec::new(), Vec::new());
        for (kind, listed) in [(ResourceKind::RayService, services), (ResourceKind::RayJob, jobs)] {
            match listed {
                Ok(objects) => owners.extend(objects.into_iter().filter_map(|object| Owner::new(kind, object).ok())),
                Err(error) => gaps.push(gap(&format!("{}s", kind.name()), &error)),
            }
        }
        let (mut resources, mut claimed) = (Vec::new(), BTreeSet::new());
        for owner in owners.into_iter().filter(|owner| owner.ending().is_none()) {
            let is_replaced = |cluster: &RayCluster| {
                let is_its = owner.kind() == ResourceKind::RayService && cluster.service() == Some(owner.name());
                is_its && owner.active_cluster_name().is_some_and(|active| active != cluster.name())
            };
            let namespace = clusters.range(key(Some(owner.namespace()), "")..);
            let namespace = namespace.take_while(|(key, _)| key.0 == owner.namespace());
            claimed.extend(namespace.filter(|(_, cluster)| is_replaced(cluster)).map(|(key, _)| key.clone()));
            let its_key = key(Some(owner.namespace()), owner.cluster_name().unwrap_or_default());
            let Some(cluster) = clusters.get(&its_key) else {
                resources.push(Seen::without_cluster(owner));
                continue;
            };
            if !owner.shares_cluster() {
                claimed.insert(its_key.clone());
            }
            resources.push(seen(its_key, cluster, Some(owner)));
        }
        let unclaimed = clusters.iter().filter(|(key, _)| !claimed.contains(key));
        resources.extend(unclaimed.map(|(key, cluster)| seen(key.clone(), cluster, None)));
        resources.retain(|seen| !seen.cluster.is_switched_off());
        self.add_evidence(scope, &mut resources).await;
        Ok(Survey { resources, gaps })
    }
}
