//! What a changed application will ask for, as a Serve config that `check` can read.

use rayfit_core::model::Workload;
use serde_json::{Value, json};

use super::{Deployment, is_same, models, name_of, settings};
use crate::config::{self, File, Files};

/// `known` are the deployments that `source`, an earlier config of the application, came to.
pub fn outline(config: &Value, source: Option<&Value>, known: &[Deployment]) -> Value {
    let mut outline = config.clone();
    let source = source.filter(|source| source["import_path"] == config["import_path"]).unwrap_or(&Value::Null);
    let known: Vec<&Deployment> = known.iter().filter(|each| each.options.is_object() && !source.is_null()).collect();
    let has_inline_models = models::all(&mut outline).iter().any(|model| models::is_inline(model));
    if known.is_empty() || (has_inline_models && !is_same(&source["args"], &config["args"])) {
        return outline;
    }
    let merged = |deployment: &&Deployment| {
        let (old, new) = (settings::listed(source, &deployment.name), settings::listed(config, &deployment.name));
        let mut options = deployment.options.as_object().cloned().unwrap_or_default();
        // What an override hid of the code's own value is not known.
        options.retain(|key, _| old.get(key).is_none());
        if new.get("num_replicas").is_some() || new.get("autoscaling_config").is_some() {
            options.retain(|key, _| key != "num_replicas" && key != "autoscaling_config");
        }
        options.extend(new.as_object().cloned().unwrap_or_default());
        options.insert("name".to_owned(), json!(deployment.name));
        Value::from(options)
    };
    let others = super::overrides(config).filter(|listed| known.iter().all(|each| each.name != name_of(listed)));
    *settings::at(&mut outline, &["deployments"]) = known.iter().map(merged).chain(others.cloned()).collect();
    outline["args"] = json!({});
    outline
}

/// What one deployment asks for, going by its options in effect or else by the config.
pub fn workload(deployment: &Deployment, config: &Value) -> Option<Workload> {
    let mut options = Some(&deployment.options)
        .filter(|options| options.is_object())
        .unwrap_or(settings::listed(config, &deployment.name))
        .clone();
    *settings::at(&mut options, &["name"]) = json!(deployment.name);
    let text = json!({"import_path": "", "deployments": [options]}).to_string();
    let configs = config::read(&mut Files(vec![File::read("", text.as_bytes()).ok()?])).ok()?;
    configs.works.into_iter().next().map(|work| work.workload)
}
