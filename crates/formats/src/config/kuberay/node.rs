//! Derives, from a group, the Ray node that each of its pods becomes.

use rayfit_core::model::resource::{CPU, GPU, MEMORY};
use rayfit_core::model::{Amount, GROUP_LABEL, NodeType, Visibility};

use super::object::{GroupSpec, Object};
use super::{start_labels, start_resources};
use crate::config::reader::Reader;
use crate::config::{Custom, Field, Group, Hidden, Spot, accelerator, quantity, variables};

pub const START_PARAMS: [(&str, &str); 3] = [(CPU, "num-cpus"), (GPU, "num-gpus"), (MEMORY, "memory")];
pub const DEVICE_LIMITS: [(&str, &str); 2] = [("neuron_cores", "aws.amazon.com/neuroncore"), ("TPU", "google.com/tpu")];

/// Returns a group's first container, which is the one that runs Ray.
pub fn container(group: &Field) -> Field {
    let containers = group.at("template.spec.containers");
    containers.items().into_iter().next().unwrap_or_else(|| containers.get(""))
}

/// Returns the Ray container's `env` entry of this name. If there are several, the last counts.
pub fn variable(group: &Field, name: &str) -> Option<Field> {
    container(group).get("env").items().into_iter().rfind(|variable| variable.get("name").text() == Some(name))
}

/// Returns the numbers in the environment of a cluster's Ray containers.
pub fn variables(cluster: &Field) -> Field {
    let groups = std::iter::once(cluster.get("headGroupSpec")).chain(cluster.get("workerGroupSpecs").items());
    variables::of_containers(&groups.map(|group| container(&group)).collect::<Vec<_>>())
}

/// Returns true if the operator counts a Kubernetes resource of this name as GPUs.
pub fn is_gpu_key(key: &str) -> bool {
    key.ends_with("gpu") || is_mig_key(key)
}

/// Returns true for the name of a MIG resource, such as `nvidia.com/mig-1g.5gb`.
pub fn is_mig_key(key: &str) -> bool {
    let sizes = key.strip_prefix("nvidia.com/mig-").and_then(|rest| rest.strip_suffix("gb")?.split_once("g."));
    sizes.is_some_and(|(slices, memory)| slices.parse::<u32>().is_ok() && memory.parse::<u32>().is_ok())
}

/// Returns the Ray resource name that the operator gives a key in a group's own `resources`.
pub fn ray_name(key: &str) -> &str {
    match key.to_lowercase().as_str() {
        "cpu" => CPU,
        "memory" => MEMORY,
        lower if is_gpu_key(lower) => GPU,
        _ => key,
    }
}

/// Reads a Kubernetes quantity, rounded up to a whole number as the operator does.
pub fn whole(field: &Field) -> Option<Amount> {
    quantity::rounded_up(field.text()?).map(Amount::whole)
}

/// Returns true for a quantity that is above zero, or for a placeholder.
pub fn may_be_some(field: &Field) -> bool {
    field.is_unknown() || whole(field).is_some_and(|amount| !amount.is_zero())
}

/// The alphabetically first limit that gives GPUs.
pub fn gpu_limit(group: &Field) -> Option<Field> {
    let limits = container(group).at("resources.limits").entries().into_iter();
    let gpus = limits.filter(|limit| is_gpu_key(limit.name()) && may_be_some(limit));
    gpus.min_by(|a, b| a.name().cmp(b.name()))
}

#[derive(Default)]
struct Node {
    node_type: NodeType,
    group: Group,
}

impl Node {
    /// Sets a resource's amount, unless an earlier source has set it.
    fn give(&mut self, name: &str, amount: Option<Amount>, spot: Spot) {
        if !self.node_type.amounts.contains_key(name) {
            self.node_type.amounts.insert(name.to_owned(), amount);
            self.group.gives.insert(name.to_owned(), spot);
        }
    }

    fn label(&mut self, key: &str, value: &str, spot: Spot) {
        self.node_type.labels.insert(key.to_owned(), value.to_owned());
        self.group.gives.insert(key.to_owned(), spot);
    }
}

/// Returns the resources and labels of a group's nodes, and where each was written. Leaves the counts unset.
pub fn derive(reader: &mut Reader, object: &Object, spec: &GroupSpec) -> (NodeType, Group) {
    let mut node = Node::default();
    node.node_type.name.clone_from(&spec.name);
    node.group.heading = spec.field.get("groupName").if_set().unwrap_or_else(|| spec.field.clone());
    node.label(GROUP_LABEL, &spec.name, node.group.heading.spot());
    start_params_labels(spec, &mut node);
    if !spec.is_dropped("labels") {
        node.group.labels = spec.get("labels");
    }
    for label in spec.get("labels").entries() {
        if reader.is_unknown(&label) {
            node.node_type.has_unlisted_labels = true;
        } else {
            node.label(label.name(), label.text().unwrap_or_default(), label.spot());
        }
    }
    overrides(reader, spec, &mut node);
    if let Some(command) = own_command(object, spec) {
        reader.leave_unchecked(Hidden::StartCommand, &spec.name, &command);
        node.node_type.visibility = Visibility::Hidden;
        return (node.node_type, node.group);
    }
    let resources = container(&spec.field).get("resources");
    let sections = [spec.get("rayStartParams"), spec.get("resources"), resources.get("limits")];
    let names_unknown_device = |limit: &Field| limit.name().contains(['$', '{', '<']);
    if sections.iter().any(|section| reader.is_unknown(section))
        || sections[2].entries().iter().any(names_unknown_device)
    {
        node.node_type.visibility = Visibility::Hidden;
        return (node.node_type, node.group);
    }
    declared(reader, spec, &mut node);
    from_container(spec, &mut node);
    let (models, spot) = accelerator::hinted_by(&spec.field.at("template.spec")).unzip();
    node.node_type.accelerator = accelerator::of(&node.node_type, models);
    node.group.hint = spot;
    let has_tpus = node.node_type.may_have("TPU");
    node.node_type.tpu_pod_type = accelerator::tpu_pod_type(&spec.field.at("template.spec")).filter(|_| has_tpus);
    (node.node_type, node.group)
}

fn start_params_labels(spec: &GroupSpec, node: &mut Node) {
    let params = spec.get("rayStartParams");
    node.node_type.has_unlisted_labels = params.get("labels-file").is_set();
    let Some(param) = params.get("labels").if_set() else { return };
    match start_labels::read(&param) {
        Some(labels) => labels.iter().for_each(|(key, value)| node.label(key, value, param.spot())),
        None => node.node_type.has_unlisted_labels = true,
    }
}

/// Returns the container's command if it starts Ray in place of the one that the operator builds.
fn own_command(object: &Object, spec: &GroupSpec) -> Option<Field> {
    let lists = ["command", "args"].map(|key| container(&spec.field).get(key));
    let words: Vec<Field> = lists.iter().flat_map(Field::items).collect();
    let command = words.iter().filter_map(Field::text).collect::<Vec<_>>().join(" ");
    let is_overwritten = [&object.document, &spec.field.get("template")]
        .iter()
        .any(|owner| owner.at("metadata.annotations").get("ray.io/overwrite-container-cmd").is_on());
    let is_own = command.contains("ray start") || (is_overwritten && !command.contains("KUBERAY_GEN_RAY_START_CMD"));
    is_own.then(|| lists.into_iter().rfind(Field::is_set).unwrap_or_else(|| spec.field.clone()))
}

/// Applies the `RAY_OVERRIDE_*` variables, which take precedence over every flag. Spots point at their names, because
/// environment values are never shown.
fn overrides(reader: &mut Reader, spec: &GroupSpec, node: &mut Node) {
    for name in ["RAY_OVERRIDE_RESOURCES", "RAY_OVERRIDE_LABELS"] {
        let Some(variable) = variable(&spec.field, name) else { continue };
        let (value, named) = (variable.get("value"), variable.get("name"));
        let Some(json) = value.text().filter(|json| !json.contains("$(") && !value.is_unknown()) else {
            if name.ends_with("LABELS") {
                node.node_type.has_unlisted_labels = true;
                continue;
            }
            reader.leave_unchecked(Hidden::StartCommand, &spec.name, &named);
            node.node_type.visibility = Visibility::Hidden;
            [CPU, GPU, MEMORY].iter().for_each(|name| node.give(name, None, named.spot()));
            continue;
        };
        let Ok(entries) = serde_json::from_str::<serde_json::Map<_, _>>(json) else {
            reader.refuse(&named, format!("{name} in group {} is not a JSON object", spec.name));
            continue;
        };
        for (key, value) in entries {
            match value.as_str().filter(|_| name.ends_with("LABELS")) {
                Some(label) => node.label(&key, label, named.spot()),
                None => node.give(&key, value.as_f64().map(Amount::from_f64), named.spot()),
            }
        }
    }
}

fn declared(reader: &mut Reader, spec: &GroupSpec, node: &mut Node) {
    let own = reader.entries(&spec.get("resources"));
    for entry in &own {
        let name = ray_name(entry.name());
        let Some(millis) = entry.text().and_then(quantity::millis) else {
            let summary =
                format!("{} in group {} is not a quantity, so the operator drops it", entry.name(), spec.name);
            reader.refuse(entry, summary);
            if entry.is_unknown() {
                node.give(name, None, entry.spot());
            }
            continue;
        };
        if millis % 1_000 != 0 && ![CPU, GPU, MEMORY].contains(&name) {
            reader
                .refuse(entry, format!("`ray start` refuses a fraction of {name}, so group {} never starts", spec.name))
                .advise("declare a whole number; work can still ask for fractions");
        }
        node.give(name, whole(entry), entry.spot());
    }
    let params = spec.get("rayStartParams");
    for (name, key) in START_PARAMS {
        let Some(param) = params.get(key).if_set() else { continue };
        let text = param.text().unwrap_or_default().trim().trim_matches(['"', '\'']);
        let amount = text.parse().ok().map(Amount::whole);
        // A value with a variable is not a fault, because the shell fills it in.
        if amount.is_none() && !text.contains(['$', '`']) {
            let unit = if name == MEMORY { " of bytes" } else { "" };
            reader.refuse(
                &param,
                format!("`ray start` takes only a whole number{unit} for {key}, so group {} never starts", spec.name),
            );
        }
        node.give(name, amount, param.spot());
    }
    let param = params.get("resources");
    let custom = start_resources::read(reader, &param, &spec.name);
    match &custom {
        Some(custom) => {
            custom.iter().for_each(|(name, amount)| node.give(name, Some(Amount::from_f64(*amount)), param.spot()))
        }
        None => node.node_type.visibility = Visibility::Hidden,
    }
    node.group.custom = match custom {
        _ if !own.is_empty() => Custom::Quantities(spec.get("resources")),
        Some(custom) => Custom::StartParam(param, custom),
        None => Custom::Nowhere,
    };
}

fn from_container(spec: &GroupSpec, node: &mut Node) {
    let resources = container(&spec.field).get("resources");
    let (limits, requests) = (resources.get("limits"), resources.get("requests"));
    let is_usable = may_be_some;
    let cpu = [limits.get("cpu"), requests.get("cpu")].into_iter().find(is_usable);
    // The operator falls back on the request for CPUs, but never for memory.
    for (name, source) in [(CPU, cpu), (MEMORY, Some(limits.get("memory")).filter(is_usable))] {
        node.give(name, source.as_ref().and_then(whole), source.as_ref().unwrap_or(&limits).spot());
    }
    if let Some(limit) = gpu_limit(&spec.field)
        .or_else(|| requests.entries().into_iter().find(|each| is_gpu_key(each.name()) && is_usable(each)))
    {
        node.give(GPU, whole(&limit), limit.spot());
    }
    if !DEVICE_LIMITS.iter().any(|(name, _)| node.node_type.amounts.contains_key(*name))
        && let Some((name, key)) = DEVICE_LIMITS.iter().find(|(_, key)| is_usable(&limits.get(key)))
    {
        node.give(name, whole(&limits.get(key)), limits.get(key).spot());
    }
    // Ray finds devices that reach the pod in ways that the operator does not count.
    let annotations = spec.field.at("template.metadata.annotations");
    let visible = variable(&spec.field, "NVIDIA_VISIBLE_DEVICES")
        .filter(|each| !matches!(each.get("value").text(), Some("" | "none" | "void")));
    let is_other_gpu =
        |limit: &Field| is_usable(limit) && (limit.name().starts_with("nvidia.com/") || limit.name().contains("gpu"));
    let shared = [annotations.get("gpu-fraction"), annotations.get("gpu-memory"), resources.get("claims")];
    let mut signs = shared
        .into_iter()
        .chain(visible.map(|each| each.get("name")))
        .chain(limits.entries().into_iter().filter(is_other_gpu));
    if let Some(sign) = signs.find(Field::is_set) {
        node.give(GPU, None, sign.spot());
    }
    for (name, key) in
        [("HPU", "habana.ai/gaudi"), ("NPU", "huawei.com/Ascend"), ("neuron_cores", "aws.amazon.com/neuron")]
    {
        limits
            .entries()
            .iter()
            .filter(|limit| limit.name().starts_with(key) && is_usable(limit))
            .for_each(|limit| node.give(name, None, limit.spot()));
    }
}
