//! `ray.serve.llm`: from an LLMConfig to the bundles that Ray builds for it.

use rayfit_core::diagnose::Severity;
use rayfit_core::model::resource::{CPU, GPU};
use rayfit_core::model::{Amount, Kind, Request, Resources, Workload};

use super::{Application, options, replicas};
use crate::config::reader::Reader;
use crate::config::{Field, Hidden, Origin};

pub const MOST_DEVICES: u64 = 1 << 15;

/// The accelerator types that Ray 2.61 lists. LLMConfig refuses any other.
const ACCELERATORS: &str = "V100 P100 T4 P4 K80 A10G L4 L40S A100 A100-40G A100-80G H100 H200 H20 B200 B300 GB200 GB300 \
    RTX-PRO-6000 Intel-GPU-Max-1550 Intel-GPU-Max-1100 Intel-GAUDI AMD-Instinct-MI100 AMD-Instinct-MI210 AMD-Instinct-MI250X \
    AMD-Instinct-MI250X-MI250 AMD-Instinct-MI300A AMD-Instinct-MI300X-OAM AMD-Instinct-MI300X-HF AMD-Instinct-MI308X \
    AMD-Instinct-MI325X-OAM AMD-Instinct-MI350X-OAM AMD-Instinct-MI355X-OAM AMD-Radeon-R9-200-HD-7900 AMD-Radeon-HD-7900 \
    aws-neuron-core TPU-V2 TPU-V3 TPU-V4 TPU-V5P TPU-V5LITEPOD TPU-V6E TPU-V7X Ascend910B Ascend910B4 MXC500 MXC550 \
    FURIOSA_RNGD M1 M1-Pro M1-Max M1-Ultra M2 M2-Pro M2-Max M2-Ultra M3 M3-Pro M3-Max Apple-Silicon MOBILINT_ARIES MOBILINT_REGULUS";

pub fn is_one(document: &Field) -> bool {
    document.get("model_loading_config").is_set()
}

/// Whether the application has such models.
pub fn application(
    reader: &mut Reader,
    app: &Application,
    import_path: &Field,
    args: &Field,
    streams_directly: bool,
) -> bool {
    let builder = import_path.text().unwrap_or_default();
    let singles =
        ["llm_config", "prefill_config", "decode_config"].into_iter().filter_map(|key| args.get(key).if_set());
    let items: Vec<Field> = args.get("llm_configs").one_or_more().into_iter().chain(singles).collect();
    let mut stays_up = false;
    for item in &items {
        stays_up |= reader.model(item).filter(is_one).is_none_or(|config| {
            model(reader, app, &config, builder.contains("build_dp_") || builder.contains("build_pd_")) > 0
        });
    }
    if !items.is_empty() && builder.contains("openai_app") && !streams_directly {
        let ingress = args.get("ingress_deployment_config");
        if ingress.entries().is_empty() {
            app.add_front(reader, "ingress", u64::from(stays_up), import_path);
        } else {
            let mut origin = Origin { heading: Some(ingress.clone()), ..Origin::default() };
            let actor = options::actor(reader, &ingress.get("ray_actor_options"), &mut origin);
            let mut workload = Workload::once(Kind::Actor, Request::single(actor));
            replicas::read(reader, &ingress, &mut workload, &mut origin);
            app.add(reader, "ingress", workload, origin);
        }
    }
    !items.is_empty()
}

/// Returns the fewest replicas that it has.
pub fn model(reader: &mut Reader, app: &Application, config: &Field, is_data_parallel: bool) -> u64 {
    reader.spelling(config, "accelerator_type deployment_config engine_kwargs placement_group_config");
    let id = config.at("model_loading_config.model_id");
    let role = config
        .name()
        .strip_suffix("_config")
        .filter(|role| *role != "llm")
        .map(|role| format!("{role} "))
        .unwrap_or_default();
    let name = format!("{role}{}", id.text().unwrap_or("model"));
    let (deployment, engine, group) =
        (config.get("deployment_config"), config.get("engine_kwargs"), config.get("placement_group_config"));
    for stray in ["placement_group_bundles", "placement_group_strategy"]
        .into_iter()
        .filter_map(|key| deployment.get(key).if_set())
    {
        reader
            .refuse(&stray, format!("LLMConfig refuses {} in deployment_config", stray.name()))
            .advise("use placement_group_config");
    }
    let mut origin = Origin { heading: Some(id.clone()), strategy: group.get("strategy"), ..Origin::default() };
    let replica = options::actor(reader, &deployment.get("ray_actor_options"), &mut origin);
    let mut workload = match worker_bundles(reader, config, &mut origin) {
        Some(mut bundles) => {
            if bundles[0].has(CPU) && replica.resources.has(CPU) {
                origin.remarks.push("LLMConfig adds the replica's own CPU to the first bundle".to_owned());
            }
            bundles[0].add(&replica.resources);
            let strategy = options::strategy(reader, &origin.strategy);
            origin.selects.clear();
            let selectors = deployment.get("placement_group_bundle_label_selector").items();
            let selectors: Vec<_> = selectors.iter().map(|map| options::selector(reader, map, &mut origin)).collect();
            let select = |(index, resources)| options::selected(resources, index, &selectors);
            Workload::once(Kind::Group, Request::new(bundles.into_iter().enumerate().map(select).collect(), strategy))
        }
        None => {
            reader.leave_unchecked(Hidden::TpuSlice, &name, &config.at("accelerator_config.topology"));
            Workload::once(Kind::Actor, Request::single(replica))
        }
    };
    replicas::read(reader, &deployment, &mut workload, &mut origin);
    if workload.most_per_node.take().is_some() && workload.kind == Kind::Group {
        reader.refuse(
            &origin.most_per_node,
            "Serve refuses max_replicas_per_node for an LLM, whose replicas have bundles",
        );
    }
    let ranks = engine.get("data_parallel_size");
    if let Some(size) = reader.count(&ranks, 1).filter(|size| is_data_parallel && *size > 1) {
        (workload.least, workload.most, workload.gang) =
            (workload.least.saturating_mul(size), workload.most.saturating_mul(size), size);
        origin.widths.push(ranks);
    }
    let least = workload.least;
    app.add(reader, &name, workload, origin);
    least
}

/// At least one, or `None` for a TPU slice, which the replica reserves later.
fn worker_bundles(reader: &mut Reader, config: &Field, origin: &mut Origin) -> Option<Vec<Resources>> {
    let (engine, group, kind) =
        (config.get("engine_kwargs"), config.get("placement_group_config"), config.at("accelerator_config.kind"));
    let model = config.get("accelerator_type");
    let marker = accelerator_type(reader, &model).map(|name| options::accelerator(&model, name, &mut origin.asks));
    origin.remarks.extend((model.text() == Some("A10")).then(|| "LLMConfig turns A10 into A10G".to_owned()));
    if config.at("accelerator_config.topology").is_set() {
        return None;
    }
    let sizes = ["tensor_parallel_size", "pipeline_parallel_size", "tp_size", "pp_size"].map(|key| engine.get(key));
    let devices = sizes.iter().filter_map(|size| reader.count(size, 1)).fold(1, u64::saturating_mul).min(MOST_DEVICES);
    let listed = reader.items(&group.get("bundles"));
    let mut bundles: Vec<Resources> =
        listed.iter().map(|item| options::bundle(reader, item, &mut origin.asks)).collect();
    if bundles.is_empty() {
        let device = match kind.text() {
            _ if config.get("use_cpu").is_on() => CPU,
            Some("cpu") => CPU,
            Some("tpu") => "TPU",
            _ if model.text().is_some_and(|name| name.starts_with("TPU")) => "TPU",
            _ => GPU,
        };
        // Older releases call it `resources_per_bundle`.
        let each = [group.get("bundle_per_worker"), config.get("resources_per_bundle")].into_iter().find(Field::is_set);
        let each = each.map(|map| options::bundle(reader, &map, &mut origin.asks));
        bundles =
            reader.repeated(each.unwrap_or_else(|| Resources::from_iter([(device, Amount::ONE)])), devices, &engine);
        origin.widths.extend(sizes.into_iter().filter(|size| size.number().is_some_and(|size| size > 1.0)));
    } else {
        origin.widths.push(group.get("bundles"));
    }
    marker.iter().for_each(|marker| bundles.iter_mut().for_each(|bundle| bundle.raise_to(marker)));
    Some(bundles)
}

fn accelerator_type<'a>(reader: &mut Reader, field: &'a Field) -> Option<&'a str> {
    let name = field.text().map(|name| if name == "A10" { "A10G" } else { name })?;
    let meant = ACCELERATORS.split_whitespace().find(|listed| listed.eq_ignore_ascii_case(name));
    if meant != Some(name) {
        let edit = meant.and_then(|meant| field.reword(meant, &reader.files.text(field.spot())));
        let fault = reader.refuse(
            field,
            format!(
                "LLMConfig refuses an accelerator_type that Ray does not list, and Ray 2.61 does not list \"{name}\""
            ),
        );
        match meant {
            Some(meant) => fault.advise(format!("write {meant}")),
            None => fault.only(Severity::Warning).advise("use a name from ray.util.accelerators, or leave it out"),
        };
        fault.edit = edit;
    }
    meant.or(Some(name))
}
