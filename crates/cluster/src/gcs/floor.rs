//! `request_resources`: the one list of bundles that Ray's own autoscaler keeps the cluster large enough for.

use std::collections::BTreeMap;

use rayfit_core::model::{Bundle, Constraint};

use super::{Gcs, wire};
use crate::Error;

const REQUEST: &str = "/ray.rpc.autoscaler.AutoscalerStateService/RequestClusterResourceConstraint";

impl Gcs {
    /// Replaces the list, as Ray's `request_resources` does. Autoscaler v1 knows nothing of label selectors.
    pub async fn request_resources(&self, cluster: &str, bundles: &[(Bundle, u64)]) -> Result<(), Error> {
        let amounts = |bundle: &Bundle| -> BTreeMap<String, f64> {
            bundle.resources.iter().map(|(name, amount)| (name.to_owned(), amount.to_f64())).collect()
        };
        if self.value("__autoscaler", "__autoscaler_v2_enabled").await? != "1" {
            let each = bundles.iter().flat_map(|(bundle, count)| std::iter::repeat_n(amounts(bundle), *count as usize));
            let json = serde_json::to_vec(&each.collect::<Vec<_>>()).unwrap_or_default();
            return self.put("".into(), "autoscaler_resource_request", json, true).await.map(drop);
        }
        let counted = |(bundle, count): &(Bundle, u64)| {
            let selectors = bundle.selectors.iter().take(1);
            let selectors =
                selectors.map(|it| wire::LabelSelector { label_constraints: it.0.iter().map(constraint).collect() });
            let request =
                wire::ResourceRequest { resources_bundle: amounts(bundle), label_selectors: selectors.collect() };
            wire::ResourceRequestByCount { request: Some(request), count: *count as i64 }
        };
        let constraint = wire::ClusterResourceConstraint { resource_requests: bundles.iter().map(counted).collect() };
        let request = wire::RequestClusterResourceConstraintRequest { cluster_resource_constraint: Some(constraint) };
        self.client.write::<_, wire::Empty>(REQUEST, request, cluster).await.map(drop)
    }
}

fn constraint(constraint: &Constraint) -> wire::LabelSelectorConstraint {
    let operator = if constraint.negated { wire::LabelOperator::NotIn } else { wire::LabelOperator::In };
    wire::LabelSelectorConstraint {
        label_key: constraint.key.clone(),
        operator: operator as i32,
        label_values: constraint.values.iter().cloned().collect(),
    }
}
