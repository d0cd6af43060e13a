//! A cluster's spec: its groups, and how many pods each has.

use rayfit_core::finding::Severity;
use rayfit_core::model::{Amount, ClusterSpec, HEAD_GROUP, NodeType};

use super::autoscaler_view::Autoscaler;
use super::object::{GroupSpec, Object};
use super::{autoscaler_view, group_rules, node, redis_rules, rules, scripts, start_labels};
use crate::config::reader::Reader;
use crate::config::{Cluster, Field, Group, Hidden, Manager, Target};
use crate::limits;
use crate::yaml::Literal;

/// The CRD's default for `maxReplicas`.
const NO_LIMIT: u64 = i32::MAX as u64;

/// Reads a RayCluster spec and returns its index among the clusters. `None` if it has no head or too many groups.
pub fn read(reader: &mut Reader, object: &Object, spec: &Field) -> Option<usize> {
    reader.spelling(spec, "headGroupSpec workerGroupSpecs enableInTreeAutoscaling autoscalerOptions suspend");
    let Some(head) = spec.get("headGroupSpec").if_set() else {
        reader.refuse(&spec.get("headGroupSpec"), format!("{} has no headGroupSpec", object.title()));
        return None;
    };
    let listed = spec.get("workerGroupSpecs");
    // A placeholder for the whole list is read as one group of which nothing is known.
    let workers = if reader.is_unknown(&listed) { vec![listed] } else { reader.items(&listed) };
    if !reader.is_within(limits::NODE_TYPES, workers.len(), &spec.get("workerGroupSpecs")) {
        return None;
    }
    let scaling = spec.get("enableInTreeAutoscaling");
    let autoscales = flag(reader, &scaling);
    rules::cluster(reader, object, spec);
    redis_rules::check(reader, object, spec);
    let mut suspended_by = Some(spec.get("suspend")).filter(|suspend| flag(reader, suspend));
    // A cluster in a Kueue queue is read as if it ran, because Kueue clears `suspend` when it admits the cluster.
    if let Some(flag) =
        suspended_by.take_if(|_| object.document.at("metadata.labels").get("kueue.x-k8s.io/queue-name").is_set())
    {
        reader.leave_unchecked(Hidden::Suspended, &object.title(), &flag);
    }
    let autoscaler = autoscales.then(|| Autoscaler::of(spec));
    if autoscaler.is_some_and(|autoscaler| autoscaler != Autoscaler::Rayfit) && !spec.get("workerGroupSpecs").is_set() {
        reader
            .mismatch(&scaling, Severity::Error, "the autoscaler crashes on a cluster without workerGroupSpecs")
            .advise("add a worker group, or turn enableInTreeAutoscaling off");
    }

    let idle_timeout = reader.duration(&spec.at("autoscalerOptions.idleTimeoutSeconds"), 1_000.0).unwrap_or(60_000);
    let is_conservative = spec.at("autoscalerOptions.upscalingMode").text() == Some("Conservative");
    let (mut node_types, mut groups) = (Vec::new(), Vec::new());
    let cluster_spec = spec;
    for (index, spec) in std::iter::once(&head).chain(&workers).enumerate() {
        let name = if index == 0 {
            HEAD_GROUP.to_owned()
        } else {
            spec.get("groupName").text().unwrap_or_default().to_owned()
        };
        let spec = GroupSpec { field: spec.clone(), name, is_alpha: object.is_alpha };
        reader.spelling(
            &spec.field,
            "groupName replicas minReplicas maxReplicas numOfHosts rayStartParams resources labels template suspend",
        );
        group_rules::check(reader, object, &spec, index == 0, &node_types);
        start_labels::check(reader, cluster_spec, &spec);
        let (mut node_type, mut group) = node::derive(reader, object, &spec);
        node_type.idle_timeout = reader.duration(&spec.get("idleTimeoutSeconds"), 1_000.0).unwrap_or(idle_timeout);
        node_type.is_head = index == 0;
        node_type.priority = spec.get("priority").number().unwrap_or_default() as i64;
        node_type.upscaling_speed = is_conservative.then_some(Amount::ONE);
        if node_type.is_head {
            (node_type.min, node_type.at_start, node_type.max) = (1, 1, Some(1));
        } else {
            count(reader, &spec, &scaling, &mut node_type, &mut group);
        }
        if let Some(autoscaler) = autoscaler {
            autoscaler_view::advertise(reader, autoscaler, &spec, &mut node_type);
        }
        group.suspended_by = suspended_by.clone().or(group.suspended_by);
        if group.suspended_by.is_some() {
            (node_type.min, node_type.at_start, node_type.max) = (0, 0, Some(0));
        }
        node_types.push(node_type);
        groups.push(group);
    }
    scripts::of_containers(reader, object, cluster_spec, &Target::Cluster(reader.configs.clusters.len()));
    reader.configs.clusters.push(Cluster {
        name: object.name.clone(),
        title: object.title(),
        kind: object.kind,
        namespace: object.document.at("metadata.namespace").text().map(str::to_owned),
        manager: Manager::KubeRay,
        spec: ClusterSpec { node_types, autoscales: autoscales && suspended_by.is_none(), ..ClusterSpec::default() },
        groups,
        scaling,
        is_dedicated: object.kind != "RayCluster",
    });
    Some(reader.configs.clusters.len() - 1)
}

fn count(reader: &mut Reader, spec: &GroupSpec, scaling: &Field, node_type: &mut NodeType, group: &mut Group) {
    let fields = ["replicas", "minReplicas", "maxReplicas", "numOfHosts"].map(|key| spec.get(key));
    let [replicas, min, max, hosts] = fields.each_ref().map(|field| integer(reader, field));
    let (min, max, hosts) = (min.unwrap_or(0), max.unwrap_or(NO_LIMIT), hosts.unwrap_or(1));
    if min > max {
        reader
            .refuse(&fields[1], format!("group {} has minReplicas {min}, above its maxReplicas {max}", spec.name))
            .and_at(&fields[2])
            .advise("lower minReplicas or raise maxReplicas; until then the operator starts nothing");
    }
    // With an unknown or unreadable count, the group may have up to its max, so that it is not reported as too small.
    let is_unreadable = replicas.is_none() && fields[0].is_set();
    let is_open = is_unreadable || [scaling, &fields[0], &fields[1]].iter().any(|field| field.is_unknown());
    let max = max.max(min);
    let at_start = replicas.unwrap_or(0).clamp(min, max);
    let (min, max) = if scaling.is_on() || is_open { (min, max) } else { (at_start, at_start) };
    node_type.min = min.saturating_mul(hosts);
    node_type.at_start = at_start.saturating_mul(hosts);
    node_type.max = Some(if fields[3].is_unknown() { NO_LIMIT } else { max.saturating_mul(hosts) });
    group.suspended_by = Some(spec.get("suspend")).filter(|suspend| flag(reader, suspend));
    [group.replicas, _, group.max, _] = fields;
    node_type.hosts = hosts;
}

fn integer(reader: &mut Reader, field: &Field) -> Option<u64> {
    let count = reader.count(field, 0)?;
    if field.is_string() {
        reader.refuse(field, format!("{} must be a number, not a string", field.name())).rewrite(
            "drop the quotes",
            field,
            Literal::bare(count),
        );
    } else if count > NO_LIMIT {
        reader.refuse(field, format!("{} may be {NO_LIMIT} at most", field.name()));
    }
    Some(count)
}

fn flag(reader: &mut Reader, field: &Field) -> bool {
    if field.is_set() && (field.is_string() || field.flag().is_none()) {
        let fault = reader.refuse(field, format!("{} must be true or false, without quotes", field.name()));
        field.flag().map(|flag| fault.rewrite("drop the quotes", field, Literal::bare(flag)));
    }
    field.is_on()
}

#[cfg(test)]
mod tests {
    use rayfit_core::model::Amount;
    use serde_json::json;

    use crate::kube::RayCluster;

    #[test]
    fn a_live_clusters_upscaling_mode_and_priorities_reach_its_fleet() {
        for (mode, speed) in [("Conservative", Some(Amount::ONE)), ("Default", None), ("Aggressive", None)] {
            let template = json!({"spec": {"containers": [{"name": "ray"}]}});
            let spec = json!({
                "autoscalerOptions": {"upscalingMode": mode},
                "headGroupSpec": {"template": template},
                "workerGroupSpecs": [{"groupName": "spot", "priority": -2, "template": template}],
            });
            let object = json!({"kind": "RayCluster", "metadata": {"name": "demo"}, "spec": spec});
            let node_type = RayCluster(object).fleet(&[]).types.remove(0);
            assert_eq!((node_type.upscaling_speed, node_type.priority), (speed, -2));
        }
    }
}
