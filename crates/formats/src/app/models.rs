//! The model configs in an application's `args`.

use serde_json::Value;

const LISTS: [&str; 7] =
    ["models", "embedding_models", "trtllm_models", "llm_configs", "llm_config", "prefill_config", "decode_config"];

/// Each inline or by path.
pub fn all(config: &mut Value) -> Vec<&mut Value> {
    let args = config.get_mut("args").and_then(Value::as_object_mut).into_iter().flatten();
    let lists = args.filter(|(key, _)| LISTS.contains(&key.as_str())).map(|(_, list)| list);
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

/// Builders put the model's id in its deployment's name, with some characters changed.
pub fn is_deployed_as(model: &Value, deployment: &str) -> bool {
    let plain = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    id_of(model).is_some_and(|id| plain(deployment).ends_with(&plain(id)))
}
