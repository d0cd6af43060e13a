use rayfit_core::model::resource::{CPU, GPU};
use rayfit_core::model::{Amount, Resources};

use super::object::Object;
use super::{cluster, job_rules, misplaced, node, scripts};
use crate::config::reader::Reader;
use crate::config::{Ask, Field, Form, Hidden, Origin, Target, Work, driver, serve, variables};

/// Reads a RayJob's spec: its cluster, and the resources that its entrypoint asks for.
pub fn read(reader: &mut Reader, object: &Object, spec: &Field) {
    reader.spelling(spec, "entrypointNumCpus entrypointNumGpus entrypointResources rayClusterSpec clusterSelector");
    job_rules::check(reader, spec);
    // `clusterSelector` takes precedence over `rayClusterSpec`.
    let selected = spec.get("clusterSelector").get("ray.io/cluster").text().map(str::to_owned);
    let own = misplaced::cluster(reader, object, spec, Some("rayClusterSpec")).if_set().filter(|_| selected.is_none());
    let of_pods = node::variables(&own.clone().unwrap_or_default());
    let runtime_env = spec.get("runtimeEnvYAML").embedded(&reader.files.text(spec.spot()), true).unwrap_or_default();
    let environment = variables::within(&runtime_env.documents.first().cloned().unwrap_or_default(), &of_pods);
    let own = own.and_then(|own| cluster::read(reader, object, &own));
    let target = selected.map(Target::Named).or(own.map(Target::Cluster)).unwrap_or_default();
    reader.leave_unchecked(Hidden::JobCode, &object.title(), &spec.get("entrypoint"));
    driver::read(reader, &spec.get("entrypoint"), &environment, &target);
    if let Some(suspend) =
        [spec, &object.document.get("spec")].map(|spec| spec.get("suspend")).into_iter().find(Field::is_on)
    {
        reader.leave_unchecked(Hidden::Suspended, &object.title(), &suspend);
    }

    let (mut asks, mut resources) = (Vec::new(), Resources::default());
    for (name, key) in [(CPU, "entrypointNumCpus"), (GPU, "entrypointNumGpus")] {
        let field = spec.get(key);
        resources.set(name, serve::usable_amount(reader, name, &field).unwrap_or(Amount::ZERO));
        asks.push(Ask { resource: name.to_owned(), field, form: Form::Option });
    }
    let custom = spec.get("entrypointResources");
    let is_json = |text: &str| serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok();
    if custom.text().is_some_and(is_json) {
        let entries = reader.embedded(&custom).unwrap_or_default();
        resources.add(&serve::custom_resources(reader, &entries, &mut asks));
    } else if custom.is_set() && custom.text() != Some("") {
        reader
            .refuse(&custom, "entrypointResources must be a string that holds a JSON object")
            .advise(r#"write it as '{"name": 1}'"#);
    }
    let held = (!resources.is_empty()).then_some(reader.configs.works.len());
    scripts::of_entrypoint(reader, object, spec, &target, held);
    if resources.is_empty() {
        return;
    }
    let origin = Origin { heading: Some(spec.get("entrypoint")), asks, ..Origin::default() };
    let name = format!("the entrypoint of {}", object.title());
    reader.configs.works.push(Work::of_entrypoint(name, resources, target, origin));
}
