//! Masks secrets in configs, and in Serve's messages about them.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;
use url::Url;

use super::{RESTART_VARIABLE, retired, variables};
use crate::redact::{self, MASK, is_short_plain_word};

/// Whether environment values are shown. Anything else that looks like a secret is masked either way.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum EnvValues {
    #[default]
    Masked,
    Shown,
}

/// Returns a copy of a config that is safe to show, with secrets masked, and environment values as `env` says.
pub fn masked(config: &Value, env: EnvValues) -> Value {
    let entry = |(key, value): (&String, &Value)| {
        let probe = format!("{key}: x");
        let shown = match value {
            Value::Object(variables) if key == "env_vars" => {
                variables.iter().map(|(name, value)| (name.clone(), shown_variable(name, value, env))).collect()
            }
            _ if key == "env_vars" || redact::command_line(&probe) != probe => MASK.into(),
            _ => masked(value, env),
        };
        (key.clone(), shown)
    };
    match config {
        Value::Object(entries) => entries.iter().map(entry).collect(),
        Value::Array(items) => items.iter().map(|item| masked(item, env)).collect(),
        Value::String(text) if text.contains("env_vars") && env == EnvValues::Masked => MASK.into(),
        Value::String(text) => redact::command_line(&without_url_queries(text)).into(),
        other => other.clone(),
    }
}

fn shown_variable(name: &str, value: &Value, env: EnvValues) -> Value {
    match env {
        _ if name == RESTART_VARIABLE => value.clone(),
        EnvValues::Masked => MASK.into(),
        EnvValues::Shown if retired::is_erased(value) => format!("{MASK} (not kept)").into(),
        EnvValues::Shown => value.clone(),
    }
}

/// Masks the query of each URL in a text, because a query often holds a signature.
fn without_url_queries(text: &str) -> String {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[A-Za-z][A-Za-z0-9+.\-]*://\S+").expect("a fixed pattern"));
    let mask = |found: &Captures| match Url::parse(&found[0]) {
        Ok(url) if url.query().is_none() => found[0].to_owned(),
        Ok(mut url) => {
            url.set_query(Some(MASK));
            url.set_fragment(None);
            url.into()
        }
        Err(_) => MASK.to_owned(),
    };
    URL.replace_all(text, mask).into_owned()
}

/// Masks the values of `config`'s variables in a message from Serve, whose messages quote configs and tracebacks.
pub fn masked_message(message: &str, config: &Value, env: EnvValues) -> String {
    if env == EnvValues::Shown {
        return message.to_owned();
    }
    let variables = variables::all(config);
    // Serve's messages are hard to read without plain words, which are often a model's name.
    let secrets = variables.iter().filter_map(|variable| {
        variable.value.as_str().filter(|value| is_named_like_a_secret(&variable.name) || !is_short_plain_word(value))
    });
    redact::without(message, secrets)
}

fn is_named_like_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["token", "secret", "pass", "pw", "key", "cred", "auth", "private", "cookie", "salt"]
        .iter()
        .any(|word| name.contains(word))
}
