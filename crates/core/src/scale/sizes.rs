//! What a new node of each type will have, and cost.

use std::cmp::Reverse;

use super::Fleet;
use super::instances::InstanceState;
use crate::model::resource::{self, CPU, MEMORY};
use crate::model::{Accelerator, Amount, Inventory, Node, NodeType, Resources, Snapshot, Unlisted, Visibility};
use crate::plan::LaunchOption;

const TPU_HOST: &str = "ray.io/tpu-worker-id";
const TPU_POD_TYPE: &str = "ray.io/tpu-pod-type";
/// Each host also has a resource that is named after this label's value.
const TPU_SLICE: &str = "ray.io/tpu-slice-name";
const FIRST_HOST: &str = "0";
/// These say where a node happened to land, so they hold for a new one only while all of its type agree.
const PLACE_LABELS: [&str; 4] =
    ["ray.io/availability-zone", "ray.io/availability-region", "ray.io/market-type", "ray.io/gpu-domain"];

/// Returns each of the fleet's types as a new node of it is expected to be. Only memory can stay unknown.
pub fn expected(instances: &InstanceState) -> Vec<NodeType> {
    let expected = |config: &NodeType| {
        let mut node_type = config.with_hints();
        match like_those_seen(instances.snapshot, &config.name) {
            Some(seen) => {
                // A hint is only for labels that no node has shown.
                let labels = if seen.has_unlisted_labels { &node_type.labels } else { &config.labels }.clone();
                node_type = NodeType { labels, ..config.clone() }.filled_in_from(seen);
            }
            None => {
                // Every node has some memory and, unless it says otherwise, a CPU.
                node_type.amounts.retain(|_, amount| amount.is_some());
                node_type.amounts.entry(CPU.to_owned()).or_insert(Some(Amount::ONE));
                node_type.amounts.entry(MEMORY.to_owned()).or_insert(None);
                add_first_tpu_host(&mut node_type);
            }
        }
        let visibility = Visibility::Published;
        NodeType { visibility, accelerator: Accelerator::None, has_unlisted_labels: false, ..node_type }
    };
    instances.fleet.types.iter().map(expected).collect()
}

/// Adds what Ray gives the first host of a TPU slice, since work reserves a slice by asking for that.
fn add_first_tpu_host(node_type: &mut NodeType) {
    let Some(pod_type) = node_type.tpu_pod_type.clone() else { return };
    node_type.amounts.entry(format!("TPU-{pod_type}-head")).or_insert(Some(Amount::ONE));
    node_type.labels.entry(TPU_HOST.to_owned()).or_insert(FIRST_HOST.to_owned());
    node_type.labels.entry(TPU_POD_TYPE.to_owned()).or_insert(pod_type);
}

/// Describes a new worker by those of its type, live or dead. It is like the latest, or like the latest first host of
/// a TPU slice, without what belongs to that node's slice or place alone.
fn like_those_seen(snapshot: &Snapshot, name: &str) -> Option<NodeType> {
    let mut dead: Vec<_> = snapshot.dead_nodes.iter().filter(|node| node.node_type.as_deref() == Some(name)).collect();
    dead.sort_by_key(|node| node.died_at);
    let live: Vec<&Node> = snapshot.nodes_of_type(name).filter(|node| !node.is_head).collect();
    let labels: Vec<_> = dead.iter().map(|node| &node.labels).chain(live.iter().map(|node| &node.labels)).collect();
    let label = |index: usize, key: &str| labels[index].as_ref()?.get(key);

    let first_host = (0..labels.len()).rfind(|&index| label(index, TPU_HOST).is_none_or(|host| host == FIRST_HOST));
    let chosen = first_host.or(labels.len().checked_sub(1))?;
    let mut node_type = match dead.get(chosen) {
        Some(node) => {
            let inventory = Inventory::unused(&node.resources, Unlisted::Absent);
            NodeType::like(&Node { inventory, labels: node.labels.clone(), ..Node::default() })
        }
        None => NodeType::like(live[chosen - dead.len()]),
    };
    if let Some(slice) = node_type.labels.remove(TPU_SLICE) {
        node_type.amounts.remove(&slice);
    }
    for key in PLACE_LABELS {
        if (0..labels.len()).any(|index| label(index, key) != label(chosen, key)) {
            node_type.labels.remove(key);
        }
    }
    Some(node_type)
}

/// Prices the `expected` types for the planner.
///
/// If only some types have a price, each of the others costs twice the highest price for its size.
pub fn priced(fleet: &Fleet, expected: &[NodeType]) -> Vec<LaunchOption> {
    let mut options = Vec::new();
    for (config, node_type) in fleet.types.iter().zip(expected) {
        let option = LaunchOption::new(node_type, 0);
        // Counting measured memory would make a type more expensive for having been seen.
        let stated = option.resources.only(|name| name != MEMORY || config.known_resources().has(MEMORY));
        options.push(LaunchOption { price: LaunchOption::size(&stated), ..option });
    }
    let rates = options.iter().filter_map(|option| Some(2.0 * fleet.prices.get(&option.name)? / option.price));
    let rate = rates.filter(|rate| *rate > 0.0).reduce(f64::max).unwrap_or(1.0);
    for option in &mut options {
        option.price = fleet.prices.get(&option.name).copied().unwrap_or(option.price * rate);
    }
    obey_priorities(fleet, &mut options);
    options
}

/// Makes each type more expensive than those of its size that have a higher priority, so that the planner takes
/// those first.
///
/// As in Ray, a priority does not outrank the fit. Otherwise a preferred GPU type would be bought for CPU work.
fn obey_priorities(fleet: &Fleet, sizes: &mut [LaunchOption]) {
    const MARKUP: f64 = 1.05;
    const MIN_PRICE: f64 = 0.001;
    let processors = |size: &LaunchOption| size.resources.only(|name| name == CPU || resource::is_per_device(name));
    let processors: Vec<Resources> = sizes.iter().map(processors).collect();
    let priority = |index: usize| fleet.types[index].priority;
    let mut highest_first: Vec<usize> = (0..sizes.len()).collect();
    highest_first.sort_by_key(|&index| Reverse(priority(index)));
    for &index in &highest_first {
        let preferred = highest_first.iter().take_while(|&&other| priority(other) > priority(index));
        for &other in preferred.filter(|&&other| processors[other] == processors[index]) {
            // A type that costs nothing must still come after a preferred one that costs nothing.
            let floor = (sizes[other].price * MARKUP).max(MIN_PRICE);
            sizes[index].price = sizes[index].price.max(floor);
        }
    }
}

/// Returns the `expected` types for rayfit's other commands to read.
///
/// The record has no field for the limit on all workers, so that is folded into each type's own maximum.
pub fn published(instances: &InstanceState, mut expected: Vec<NodeType>) -> Vec<NodeType> {
    for (index, node_type) in expected.iter_mut().enumerate() {
        node_type.limit_to_spare(instances.staying(index), instances.spare());
        // The autoscaler counts only on the labels that it knows, but a node may turn out to have more.
        node_type.has_unlisted_labels = true;
    }
    expected
}
