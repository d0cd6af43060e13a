//! What a changed application will ask for, as a Serve config that `check` can read.

use std::collections::BTreeMap;

use rayfit_core::model::Workload;
use serde_json::{Value, json};

use super::{Application, Deployment, at, is_same, listed, models, name_of};
use crate::config::{self, File, Files};

/// Returns `config` with the options that its code is known to set written out under `deployments`.
///
/// `known` are the deployments that Serve built from `source`, an earlier config of the application.
pub fn outline(config: &Value, source: Option<&Value>, known: &[Deployment]) -> Value {
    let mut outline = config.clone();
    let source = source.filter(|source| source["import_path"] == config["import_path"]).unwrap_or(&Value::Null);
    let known: Vec<&Deployment> = known.iter().filter(|each| each.options.is_object() && !source.is_null()).collect();
    // A builder makes its deployments from its models, so `known` does not apply if the models have changed.
    let has_models = !models::all(&mut outline).is_empty();
    if known.is_empty() || (has_models && !is_same(&source["args"], &config["args"])) {
        return outline;
    }
    let merged = |deployment: &&Deployment| {
        let (old, new) = (listed(source, &deployment.name), listed(config, &deployment.name));
        let mut options = deployment.options.as_object().cloned().unwrap_or_default();
        // An option that the old config overrode is dropped, because the code's own value of it is not known.
        options.retain(|key, _| old.get(key).is_none());
        if new.get("num_replicas").is_some() || new.get("autoscaling_config").is_some() {
            options.retain(|key, _| key != "num_replicas" && key != "autoscaling_config");
        }
        options.extend(new.as_object().cloned().unwrap_or_default());
        options.insert("name".to_owned(), json!(deployment.name));
        Value::from(options)
    };
    let others = super::overrides(config).filter(|listed| known.iter().all(|each| each.name != name_of(listed)));
    *at(&mut outline, &["deployments"]) = known.iter().map(merged).chain(others.cloned()).collect();
    outline["args"] = json!({});
    outline
}

/// Returns what one deployment asks for, from its options in effect or else from the config.
pub fn workload(deployment: &Deployment, config: &Value) -> Option<Workload> {
    let mut options = Some(&deployment.options)
        .filter(|options| options.is_object())
        .unwrap_or(listed(config, &deployment.name))
        .clone();
    *at(&mut options, &["name"]) = json!(deployment.name);
    let config = json!({"import_path": "", "deployments": [options]});
    workloads(&config, &Value::Null).into_iter().next().map(|(_, workload)| workload)
}

/// Returns what an outline asks for at this `target_capacity`, by the name of the deployment or model.
pub fn workloads(outline: &Value, target_capacity: &Value) -> Vec<(String, Workload)> {
    let text = json!({"applications": [outline], "target_capacity": target_capacity}).to_string();
    let configs = File::read("", text.as_bytes()).ok().and_then(|file| config::read(&mut Files(vec![file])).ok());
    let prefix = format!("{}/", name_of(outline));
    let named = |work: config::Work| (work.name.strip_prefix(&prefix).unwrap_or(&work.name).to_owned(), work.workload);
    configs.into_iter().flat_map(|configs| configs.works).map(named).collect()
}

/// Returns true if an outline has models, or gives the resources of all its deployments and of `deployments`. Otherwise
/// only the application's code has them.
pub fn shows_all_needs<'a>(outline: &'a Value, deployments: impl Iterator<Item = &'a str>) -> bool {
    if !models::all(&mut outline.clone()).is_empty() {
        return true;
    }
    let names: Vec<&str> = super::overrides(outline).map(name_of).chain(deployments).collect();
    let shows_needs = |name: &&str| {
        let entry = listed(outline, name);
        entry["ray_actor_options"].is_object() || entry["placement_group_bundles"].is_array()
    };
    !names.is_empty() && names.iter().all(shows_needs)
}

/// Returns the paths of those of its models that are not inline.
pub fn model_files(config: &Value) -> Vec<String> {
    models::all(&mut config.clone()).iter().filter_map(|model| models::path_of(model)).map(str::to_owned).collect()
}

/// Returns those paths for each application that has any. A model that is given as text is left out, with its secrets.
pub fn model_paths(applications: &BTreeMap<String, Application>) -> BTreeMap<String, Vec<String>> {
    let of_application = |(name, application): (&String, &Application)| {
        let mut paths = model_files(application.config.as_ref()?);
        paths.retain(|path| !path.contains('\n'));
        (!paths.is_empty()).then(|| (name.clone(), paths))
    };
    applications.iter().filter_map(of_application).collect()
}
