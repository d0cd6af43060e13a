//! A RayCluster as a fleet, and orders as a patch to it.

use std::collections::BTreeMap;

use rayfit_core::model::{Millis, NodeType};
use rayfit_core::scale::{Fleet, Machine, Order, State};
use serde_json::{Value, json};

use super::objects::{Pod, time};
use crate::config::{self, File, Files};

/// The annotation that holds a price list.
pub const PRICES: &str = "rayfit/prices";

/// A RayCluster's JSON, as the Kubernetes API returns it.
#[derive(Clone)]
pub struct RayCluster(pub Value);

fn read(mut object: Value) -> Option<config::Cluster> {
    // The status and `managedFields` are dropped: they repeat the spec, and are often the larger part.
    object.as_object_mut()?.remove("status");
    object["metadata"].as_object_mut()?.remove("managedFields");
    let file = File::read("RayCluster", object.to_string().as_bytes()).ok()?;
    config::read(&mut Files(vec![file])).ok()?.clusters.pop()
}

impl RayCluster {
    /// Returns `metadata.name`.
    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// Returns `metadata.namespace`.
    pub fn namespace(&self) -> Option<&str> {
        self.0["metadata"]["namespace"].as_str()
    }

    /// Returns the text of the price list in the cluster's annotation.
    pub fn prices(&self) -> Option<&str> {
        self.0["metadata"]["annotations"][PRICES].as_str()
    }

    /// Returns the GCS's address on this host, with brackets around an IPv6 host.
    pub fn gcs_at(&self, host: &str) -> String {
        if host.contains(':') { format!("[{host}]:{}", self.gcs_port()) } else { format!("{host}:{}", self.gcs_port()) }
    }

    /// Returns the port in the head's `rayStartParams`, or Ray's default of 6379.
    pub fn gcs_port(&self) -> u16 {
        let port = self.0["spec"]["headGroupSpec"]["rayStartParams"]["port"].as_str();
        port.and_then(|port| port.parse().ok()).unwrap_or(6379)
    }

    /// Reads the resource as `check` reads a manifest.
    pub(super) fn as_config(&self) -> Option<config::Cluster> {
        read(self.0.clone())
    }

    /// Returns `metadata.uid`, which tells this cluster from an earlier one of the same name.
    pub(super) fn uid(&self) -> Option<&str> {
        self.0["metadata"]["uid"].as_str()
    }

    /// Returns true if the cluster is being deleted.
    pub(super) fn is_deleted(&self) -> bool {
        self.0["metadata"]["deletionTimestamp"].is_string()
    }

    /// Returns true if the cluster is meant to have no pods for now.
    pub(super) fn is_suspended(&self) -> bool {
        self.0["spec"]["suspend"] == true
    }

    /// Returns true if Kueue is to admit the cluster, and has not.
    pub fn awaits_kueue(&self) -> bool {
        self.is_suspended() && self.0["metadata"]["labels"]["kueue.x-k8s.io/queue-name"].is_string()
    }

    /// Returns true if the cluster is being deleted or someone has suspended it, so that nothing in it is stuck.
    pub fn is_switched_off(&self) -> bool {
        self.is_deleted() || (self.is_suspended() && !self.awaits_kueue())
    }

    /// Returns the name of the RayService that has made the cluster.
    pub fn service(&self) -> Option<&str> {
        self.owners().find(|owner| owner["kind"] == "RayService")?["name"].as_str()
    }

    pub(super) fn owners(&self) -> impl Iterator<Item = &Value> {
        self.0["metadata"]["ownerReferences"].as_array().into_iter().flatten()
    }

    /// Returns the message of the `ReplicaFailure` condition, in which the operator says why it cannot make pods.
    pub(super) fn failure(&self) -> Option<&str> {
        let conditions = self.0["status"]["conditions"].as_array()?;
        conditions.iter().find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True")?["message"].as_str()
    }

    /// Returns when the resource was created or last written, not counting writes to its status.
    pub(super) fn last_changed(&self) -> Option<Millis> {
        let writes = self.0["metadata"]["managedFields"].as_array().into_iter().flatten();
        let times = writes.filter(|write| write["subresource"] != "status").map(|write| &write["time"]);
        times.chain([&self.0["metadata"]["creationTimestamp"]]).filter_map(|text| time(text.as_str()?)).max()
    }

    fn groups(&self) -> impl Iterator<Item = &Value> {
        self.0["spec"]["workerGroupSpecs"].as_array().into_iter().flatten()
    }

    /// Returns what a command that edits the cluster needs.
    pub(super) fn outline(&self) -> Option<rayfit_core::model::RayCluster> {
        let group = |group: &Value| Some((group["groupName"].as_str()?.to_owned(), group["maxReplicas"].as_u64()));
        let groups = self.groups().map(group).collect::<Option<_>>()?;
        Some(rayfit_core::model::RayCluster {
            name: self.name().to_owned(),
            namespace: self.namespace()?.to_owned(),
            groups,
        })
    }

    /// Returns true if the pod is in its group's `workersToDelete`.
    pub(super) fn is_removing(&self, pod: &Pod) -> bool {
        self.groups()
            .any(|group| group["groupName"] == pod.group() && doomed(group).any(|name| name == pod.metadata.name))
    }

    /// Returns the cluster's worker groups and pods as a fleet. The groups' min and max apply whether or not KubeRay
    /// runs an autoscaler for it.
    pub fn fleet(&self, pods: &[Pod]) -> Fleet {
        let mut scaled = self.0.clone();
        if let Some(spec) = scaled.get_mut("spec").and_then(Value::as_object_mut) {
            spec.insert("enableInTreeAutoscaling".to_owned(), json!(true));
        }
        let mut fleet = read(scaled).map(|cluster| cluster.fleet()).unwrap_or_default();
        fleet.removes_at_random = self.0["spec"]["enableInTreeAutoscaling"] != true;
        fleet.head = pods.iter().find(|pod| pod.is_head() && !pod.is_deleted()).map(Pod::machine);
        for pod in pods.iter().filter(|pod| !pod.is_head()) {
            let mut machine = pod.machine();
            machine.state = if self.is_removing(pod) { State::Leaving } else { machine.state };
            fleet.machines.push(machine);
        }
        let awaited = |kind: &NodeType| (kind.name.clone(), kind.at_start.saturating_sub(staying(&fleet, &kind.name)));
        fleet.awaited = fleet.types.iter().map(awaited).collect();
        fleet
    }

    /// Returns a fleet of the head pod alone, as the operator reports it. It serves a user who may not list pods.
    pub fn fleet_by_status(&self) -> Fleet {
        let field = |name: &str| self.0["status"]["head"][name].as_str().map(str::to_owned);
        let head = field("podName").map(|id| Machine { id, address: field("podIP"), ..Machine::default() });
        Fleet { head, ..Fleet::default() }
    }

    /// Returns the orders as a JSON patch that fails if the resource has changed since it was read. `None` if there is
    /// nothing to change.
    pub fn patch(&self, fleet: &Fleet, orders: &BTreeMap<String, Order>) -> Option<Value> {
        let version = &self.0["metadata"]["resourceVersion"];
        let mut steps = vec![json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version})];
        for (index, group) in self.groups().enumerate() {
            let Some(node_type) = fleet.types.iter().find(|kind| group["groupName"] == kind.name) else {
                continue;
            };
            let order = orders.get(&node_type.name);
            let mut set = |field: &str, value: Value| {
                steps.push(
                    json!({"op": "add", "path": format!("/spec/workerGroupSpecs/{index}/{field}"), "value": value}),
                );
            };
            // Names of pods that are gone are dropped here, because the operator never saves the emptied list.
            let mut names: Vec<&str> = doomed(group).collect();
            names.retain(|name| fleet.machines.iter().any(|machine| machine.id == *name));
            names.extend(order.iter().flat_map(|order| &order.remove).map(String::as_str));
            if !names.iter().copied().eq(doomed(group)) {
                set("scaleStrategy", json!({"workersToDelete": names}));
            }
            if let Some(order) = order {
                let wanted = (staying(fleet, &node_type.name) + fleet.awaited_of(node_type) + order.add)
                    .saturating_sub(order.withdraw + order.remove.len() as u64);
                // The operator clamps `replicas` to the max. A suspended group keeps its count for later.
                let replicas = node_type.cap(wanted.max(node_type.min)).div_ceil(node_type.replica_size());
                if group["replicas"] != replicas && node_type.max != Some(0) {
                    set("replicas", json!(replicas));
                }
            }
        }
        (steps.len() > 1).then(|| json!(steps))
    }
}

fn doomed(group: &Value) -> impl Iterator<Item = &str> {
    group["scaleStrategy"]["workersToDelete"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn staying(fleet: &Fleet, group: &str) -> u64 {
    fleet.machines.iter().filter(|machine| machine.node_type == group && machine.state != State::Leaving).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The `replicas` and `workersToDelete` that are written for a group with pods `p0`, `p1` and so on.
    fn written(counts: Value, pods: usize, order: Order) -> Vec<Value> {
        let template = json!({"spec": {"containers": [{"name": "ray"}]}});
        let mut group = json!({"groupName": "g", "template": template});
        group.as_object_mut().unwrap().extend(counts.as_object().unwrap().clone());
        let spec = json!({"headGroupSpec": {"template": template}, "workerGroupSpecs": [group]});
        let metadata = json!({"name": "demo", "resourceVersion": "7"});
        let cluster =
            RayCluster(json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec}));
        let pod = |index| json!({"metadata": {"name": format!("p{index}"), "labels": {"ray.io/group": "g"}}});
        let pods: Vec<Pod> = (0..pods).map(|index| serde_json::from_value(pod(index)).unwrap()).collect();
        let orders = (order != Order::default()).then(|| ("g".to_owned(), order)).into_iter().collect();
        let Some(Value::Array(steps)) = cluster.patch(&cluster.fleet(&pods), &orders) else { return Vec::new() };
        assert_eq!(steps[0], json!({"op": "replace", "path": "/metadata/resourceVersion", "value": "7"}));
        steps[1..].iter().map(|step| step["value"].get("workersToDelete").unwrap_or(&step["value"]).clone()).collect()
    }

    fn add(add: u64) -> Order {
        Order { add, ..Order::default() }
    }

    fn remove(name: &str) -> Order {
        Order { remove: vec![name.to_owned()], ..Order::default() }
    }

    #[test]
    fn a_launch_adds_to_what_is_there_or_asked_for() {
        assert_eq!(written(json!({"replicas": 3}), 1, add(1)), [json!(4)]);
        assert_eq!(written(json!({"replicas": 1}), 3, add(1)), [json!(4)]);
        assert_eq!(written(json!({"minReplicas": 2}), 0, add(1)), [json!(3)]);
        assert_eq!(written(json!({"replicas": 1, "numOfHosts": 4}), 4, add(4)), [json!(2)]);
        assert!(written(json!({"replicas": 1}), 3, Order::default()).is_empty());
    }

    #[test]
    fn a_removal_names_its_pod_and_is_counted_once() {
        let doomed = json!({"replicas": 2, "scaleStrategy": {"workersToDelete": ["gone", "p0"]}});
        assert_eq!(written(doomed, 3, remove("p1")), [json!(["p0", "p1"]), json!(1)]);
        assert_eq!(written(json!({"replicas": 2, "minReplicas": 2}), 2, remove("p1")), [json!(["p1"])]);
    }
}
