//! Configs as they may be shown.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{AppError, is_same};
use crate::redact::{self, MASK};

#[derive(Serialize)]
pub struct Difference {
    /// Such as `deployments[Model].ray_actor_options.num_gpus`.
    pub path: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// Values are masked, and a change to a masked one still shows.
pub fn diff(before: Option<&Value>, after: Option<&Value>) -> Vec<Difference> {
    let leaves = |config: Option<&Value>| {
        let mut found = BTreeMap::new();
        config.into_iter().for_each(|config| collect("", config, &masked(config), &mut found));
        found
    };
    let (before, after) = (leaves(before), leaves(after));
    let paths: std::collections::BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let differs = |path: &&String| !before.get(*path).zip(after.get(*path)).is_some_and(|(a, b)| is_same(&a.0, &b.0));
    let shown = |leaves: &BTreeMap<String, (Value, Value)>, path: &str| leaves.get(path).map(|leaf| leaf.1.clone());
    paths
        .into_iter()
        .filter(differs)
        .map(|path| Difference { path: path.clone(), before: shown(&before, path), after: shown(&after, path) })
        .collect()
}

fn collect(path: &str, value: &Value, shown: &Value, found: &mut BTreeMap<String, (Value, Value)>) {
    match value {
        Value::Object(entries) if shown.is_object() => {
            for (key, value) in entries
                .iter()
                .filter(|(key, _)| *key != "name" || !path.starts_with("deployments[") || path.contains('.'))
            {
                collect(format!("{path}.{key}").trim_start_matches('.'), value, &shown[key], found);
            }
        }
        Value::Array(items) if shown.is_array() => {
            for (index, item) in items.iter().enumerate() {
                let label =
                    item["name"].as_str().filter(|_| path == "deployments").map_or(index.to_string(), str::to_owned);
                collect(&format!("{path}[{label}]"), item, &shown[index], found);
            }
        }
        _ => drop(found.insert(path.to_owned(), (value.clone(), shown.clone()))),
    }
}

/// Without environment values, or anything else that looks like a secret.
pub fn masked(config: &Value) -> Value {
    let entry = |(key, value): (&String, &Value)| {
        let probe = format!("{key}: x");
        let shown = match value {
            Value::Object(variables) if key == "env_vars" => {
                variables.keys().map(|name| (name.clone(), Value::from(MASK))).collect()
            }
            _ if key == "env_vars" || redact::command_line(&probe) != probe => MASK.into(),
            _ => masked(value),
        };
        (key.clone(), shown)
    };
    match config {
        Value::Object(entries) => entries.iter().map(entry).collect(),
        Value::Array(items) => items.iter().map(masked).collect(),
        Value::String(text) if text.contains("env_vars") => MASK.into(),
        Value::String(text) => match text.split_once('?').filter(|_| text.contains("://")) {
            Some((url, _)) => format!("{}?{MASK}", redact::command_line(url)).into(),
            None => redact::command_line(text).into(),
        },
        other => other.clone(),
    }
}

fn variables(config: &Value) -> Vec<(&String, &Value)> {
    let parts = config
        .as_object()
        .into_iter()
        .flat_map(|entries| entries.values())
        .chain(config.as_array().into_iter().flatten());
    config["env_vars"].as_object().into_iter().flatten().chain(parts.flat_map(variables)).collect()
}

/// Refuses a config with a value that Ray or rayfit has masked: saved or written, it would replace the real one.
pub fn refuse_masked(config: &Value) -> Result<(), AppError> {
    match variables(config).iter().any(|(_, value)| *value == MASK) || config.to_string().contains("\"<redacted>\"") {
        true => Err(AppError("a config has a redacted value, which must not be saved or written; if a proxy adds a browser's headers, reach the dashboard without it".to_owned())),
        false => Ok(()),
    }
}

/// Serve stores a config with such a value before it finds out, and then fails on every later write.
pub fn refuse_untyped_variables(config: &Value) -> Result<(), AppError> {
    let deployments = super::overrides(config).map(|each| &each["ray_actor_options"]);
    let mut all = [config].into_iter().chain(deployments).flat_map(|owner| variables(&owner["runtime_env"]));
    all.find(|(_, value)| !value.is_string()).map_or(Ok(()), |(name, _)| {
        Err(AppError(format!("the value of {name} in env_vars must be a string; quote it")))
    })
}

/// Serve's messages quote configs and tracebacks.
pub fn without_env_values(message: &str, config: &Value) -> String {
    const SHORTEST: usize = 4;
    let mut values: Vec<&str> = variables(config).into_iter().filter_map(|(_, value)| value.as_str()).collect();
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    redact::command_line(
        &values
            .iter()
            .filter(|value| value.len() >= SHORTEST)
            .fold(message.to_owned(), |text, value| text.replace(value, MASK)),
    )
}
