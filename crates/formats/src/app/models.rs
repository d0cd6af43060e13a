//! The model configs in an application's `args`.

use serde_json::Value;

use crate::llm_names::{self, ARGS, LEGACY_ARGS};

/// Each inline or by path.
pub fn all(config: &mut Value) -> Vec<&mut Value> {
    let args = config.get_mut("args").and_then(Value::as_object_mut).into_iter().flatten();
    let lists = args.filter(|(key, _)| ARGS.iter().chain(&LEGACY_ARGS).any(|known| known == key)).map(|(_, list)| list);
    let items = lists.flat_map(|list| match list {
        Value::Array(items) => items.iter_mut().collect(),
        single => vec![single],
    });
    items.filter(|item| is_inline(item) || path_of(item).is_some()).collect()
}

pub fn is_inline(model: &Value) -> bool {
    is_llm_config(model) || model.get("scaling_config").is_some()
}

pub fn is_llm_config(model: &Value) -> bool {
    model.get("model_loading_config").is_some()
}

pub fn path_of(model: &Value) -> Option<&str> {
    model.as_str().filter(|text| text.ends_with(".yaml") || text.ends_with(".yml") || text.contains('\n'))
}

pub fn id_of(model: &Value) -> Option<&str> {
    ["model_loading_config", "engine_config", "model_config"].iter().find_map(|key| model[key]["model_id"].as_str())
}

pub fn is_deployed_as(model: &Value, deployment: &str) -> bool {
    id_of(model).is_some_and(|id| llm_names::is_deployment_of(deployment, id))
}
