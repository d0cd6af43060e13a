//! Infers a node's accelerator model from the names that clouds and users give it.

use rayfit_core::model::{ACCELERATOR_LABEL, Accelerator, NodeType, resource};

use super::machines::Machine;
use super::{Field, Spot};

/// GPU models, as NVIDIA's driver names them. Ray uses the same names.
const MODELS: &str = "K80 M60 P4 P40 P100 V100 T4 T4G A2 A10 A10G A16 A30 A40 A100 A800 L4 L20 L40 L40S H20 H100 H200 \
                      H800 GH200 B200 B300 GB200 GB300";

/// The model that a name such as `nvidia-tesla-t4` or `a100_40g` stands for.
pub fn model_in(name: &str) -> Option<&'static str> {
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    words.find_map(|word| MODELS.split_whitespace().find(|model| model.eq_ignore_ascii_case(word)))
}

/// Returns the GPU model of an AWS, GCP or Azure instance type, if it is known.
pub fn model_of_instance(instance_type: &str) -> Option<&'static str> {
    // A node selector can name a whole family of AWS's, such as `g5`.
    let listed = Machine::named(instance_type).model.or(Machine::named(&format!("{instance_type}.")).model);
    // Azure's sizes name the model themselves.
    listed.or_else(|| model_in(instance_type.strip_prefix("Standard_N")?))
}

fn model_of_label(key: &str, value: &str) -> Option<&'static str> {
    let key = key.to_lowercase();
    if key.ends_with("instance-type") || key.ends_with("instance-family") {
        model_of_instance(value)
    } else {
        model_in(value).filter(|_| key.contains("gpu") || key.contains("accelerator"))
    }
}

/// The models that a pod's node selector or required affinity allows.
pub fn hinted_by(pod: &Field) -> Option<(Vec<String>, Spot)> {
    let of_entry = |entry: &Field| Some((vec![model_of_label(entry.name(), entry.text()?)?.to_owned()], entry.spot()));
    let of_expression = |expression: &Field| {
        let key = expression.get("key");
        let values = expression.get("values").items();
        let models = values.iter().map(|value| Some(model_of_label(key.text()?, value.text()?)?.to_owned()));
        let is_choice = expression.get("operator").text() == Some("In") && !values.is_empty();
        Some((models.collect::<Option<Vec<_>>>().filter(|_| is_choice)?, key.spot()))
    };
    let by_affinity = || {
        let terms =
            pod.at("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms").items();
        // A node needs to match only one term, so the models are known only if every term names some.
        let each = terms.iter().map(|term| term.get("matchExpressions").items().iter().find_map(of_expression));
        let (models, spots): (Vec<_>, Vec<_>) = each.collect::<Option<Vec<_>>>()?.into_iter().unzip();
        let mut models = models.concat();
        models.sort();
        models.dedup();
        Some((models, *spots.first()?))
    };
    pod.get("nodeSelector").entries().iter().find_map(of_entry).or_else(by_affinity)
}

/// Returns what is known of a node type's accelerator: from `hint`, else its label, else its resource names.
pub fn of(node_type: &NodeType, hint: Option<Vec<String>>) -> Accelerator {
    let names = || node_type.amounts.keys().filter(|name| node_type.may_have(name));
    if !names().any(|name| resource::is_per_device(name)) {
        return Accelerator::None;
    }
    let declared = names().filter_map(|name| {
        let model = resource::accelerator_model(name)?;
        // A name such as `big` is the user's own, and says nothing of what Ray detects.
        let looks_like_model = model.contains(char::is_uppercase) && model.contains(char::is_numeric);
        let as_ray_would = (name.starts_with(resource::ACCELERATOR_PREFIX) && looks_like_model).then_some(model);
        Some(model_in(model).or(as_ray_would)?.to_owned())
    });
    let mut declared: Vec<String> = declared.collect();
    // ray-llm's configs call the A10G `accelerator_type_a10`.
    declared.extend(node_type.may_have("accelerator_type_a10").then(|| "A10G".to_owned()));
    declared.sort();
    declared.dedup();
    // The accelerator label does not rename the resource, which keeps the driver's name, such as A100 for `A100-80G`.
    let labelled = node_type.labels.get(ACCELERATOR_LABEL).and_then(|label| Some(vec![model_in(label)?.to_owned()]));
    match hint.or(labelled) {
        Some(models) => Accelerator::Hinted(models),
        None if declared.is_empty() => Accelerator::Unknown,
        None => Accelerator::Declared(declared),
    }
}

/// Returns the kind of TPU slice that a pod's node selector asks GKE for, as Ray names it: `v6e-16` for a 4x4 of v6e.
pub fn tpu_pod_type(pod: &Field) -> Option<String> {
    let selector = pod.get("nodeSelector");
    let (generation, cores_per_chip) = match selector.get("cloud.google.com/gke-tpu-accelerator").text()? {
        "tpu-v4-podslice" => ("v4", 2),
        "tpu-v5-lite-device" | "tpu-v5-lite-podslice" => ("v5litepod", 1),
        "tpu-v5p-slice" => ("v5p", 2),
        "tpu-v6e-slice" => ("v6e", 1),
        "tpu7x" => ("v7x", 2),
        _ => return None,
    };
    let topology = selector.get("cloud.google.com/gke-tpu-topology");
    let mut sides = topology.text()?.split(['x', 'X']);
    let cores = sides.try_fold(cores_per_chip, |cores: u64, side| cores.checked_mul(side.trim().parse().ok()?))?;
    Some(format!("{generation}-{cores}"))
}
