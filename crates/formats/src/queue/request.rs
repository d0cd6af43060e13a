//! The body of a POST to Ray's Jobs API.

use std::collections::{BTreeMap, BTreeSet};

use rayfit_core::model::resource::{self, CPU, GPU, MEMORY};
use rayfit_core::model::{Amount, Bundle, Selector};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use crate::app::{EnvValues, masked};
use crate::limits;
use crate::redact;
use crate::state::rows::or_default;

const PACKAGE_SCHEME: &str = "gcs://";
const LONGEST_ID: usize = 200;

/// A job as a client submits it. What is not set is left out when it is sent on, since old Ray refuses newer keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a JSON object with an entrypoint")]
pub struct JobRequest {
    pub entrypoint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submission_id: Option<String>,
    /// The older name of `submission_id`.
    #[serde(default, skip_serializing)]
    job_id: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub runtime_env: Map<String, Value>,
    #[serde(default, deserialize_with = "or_default")]
    pub metadata: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    entrypoint_num_cpus: Option<Number>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    entrypoint_num_gpus: Option<Number>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    entrypoint_memory: Option<u64>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    entrypoint_resources: BTreeMap<String, Number>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    entrypoint_label_selector: BTreeMap<String, String>,
}

impl JobRequest {
    /// Reads a body. The error is a message for whoever sent it.
    pub fn read(body: &[u8]) -> Result<Self, String> {
        let json: Value = serde_json::from_slice(body).map_err(|error| format!("the request is not JSON: {error}"))?;
        let mut request: Self = serde_path_to_error::deserialize(json).map_err(|error| error.to_string())?;
        request.submission_id = request.submission_id.or(request.job_id.take()).filter(|id| !id.is_empty());
        request.submission_id.as_deref().map(check_id).transpose()?;
        if request.entrypoint.trim().is_empty() {
            return Err("the entrypoint is empty".to_owned());
        }
        limits::SCRIPT
            .check(request.entrypoint.len())
            .map_err(|limit| format!("the entrypoint is too long: {limit}"))?;
        let is_text_by_name = |it: &Value| it.as_object().is_some_and(|values| values.values().all(Value::is_string));
        if request
            .runtime_env
            .get("env_vars")
            .is_some_and(|variables| !variables.is_null() && !is_text_by_name(variables))
        {
            return Err("runtime_env.env_vars must give each name a string; put numbers in quotes".to_owned());
        }
        request.entrypoint_bundle()?;
        Ok(request)
    }

    /// Returns what the entrypoint itself holds, which may be nothing. The error is a message.
    pub fn entrypoint_bundle(&self) -> Result<Bundle, String> {
        limits::NAMES
            .check(self.entrypoint_resources.len())
            .map_err(|limit| format!("entrypoint_resources: {limit}"))?;
        if let Some(name) = [CPU, GPU].into_iter().find(|name| self.entrypoint_resources.contains_key(*name)) {
            let flag = format!("--entrypoint-num-{}s", name.to_lowercase());
            return Err(format!("Ray fails a job that has {name} in entrypoint_resources; ask with {flag}"));
        }
        let memory = self.entrypoint_memory.map(Number::from);
        let built_in = [(CPU, &self.entrypoint_num_cpus), (GPU, &self.entrypoint_num_gpus), (MEMORY, &memory)];
        let built_in = built_in.into_iter().filter_map(|(name, amount)| Some((name, amount.as_ref()?)));
        let custom = self.entrypoint_resources.iter().map(|(name, amount)| (name.as_str(), amount));
        let amount =
            |(name, number): (&str, &Number)| match number.as_f64().filter(|it| *it >= 0.0).map(Amount::from_f64) {
                Some(amount) if resource::is_askable(name, amount) => Ok((name.to_owned(), amount)),
                Some(_) => {
                    Err(format!("the entrypoint cannot have {number} {name}: above 1 it must be a whole number"))
                }
                None => Err(format!("the entrypoint cannot have {number} {name}")),
            };
        let resources = built_in.chain(custom).map(amount).collect::<Result<_, _>>()?;
        Ok(Bundle::new(resources, vec![Selector::parse(&self.entrypoint_label_selector)]))
    }

    /// Returns its environment variables.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let variables = self.runtime_env.get("env_vars").and_then(Value::as_object).into_iter().flatten();
        variables.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    /// Sets an environment variable to a number, unless the job has set a lower one.
    pub fn cap_variable(&mut self, name: &str, most: u64) {
        let variables = self.runtime_env.entry("env_vars").or_insert(Value::Null);
        let own = variables[name].as_str().and_then(|own| own.parse().ok());
        variables[name] = own.map_or(most, |own| most.min(own)).to_string().into();
    }

    /// Returns the name of the uploaded package that is its working directory.
    pub fn working_dir(&self) -> Option<&str> {
        self.runtime_env.get("working_dir")?.as_str()?.strip_prefix(PACKAGE_SCHEME)
    }

    /// Returns the names of all the uploaded packages that it needs.
    pub fn packages(&self) -> Vec<String> {
        let fields = self.runtime_env.iter().filter(|(key, _)| *key != "env_vars").map(|(_, value)| value);
        let values = fields.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let names = values.filter_map(|value| value.as_str()?.strip_prefix(PACKAGE_SCHEME));
        names.map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Takes its environment's values, and whatever looks like a secret, out of a message about it.
    pub fn masked(&self, message: &str) -> String {
        redact::without_values(message, self.runtime_env.get("env_vars"))
    }

    /// Returns what may be shown of it, under the keys of Ray's job details.
    pub fn details(&self) -> Value {
        masked_details(serde_json::to_value(self).unwrap_or_default())
    }
}

/// An id stands in addresses, and Ray names a log file after it.
fn check_id(id: &str) -> Result<(), String> {
    if id.len() > LONGEST_ID {
        return Err(format!("a submission id may have at most {LONGEST_ID} bytes"));
    }
    match id.chars().find(|&c| c.is_control() || "/\\?#%{}".contains(c)) {
        Some(bad) => Err(format!("a submission id cannot have {bad:?} in it")),
        None if id.trim_matches(['.', ' ']).is_empty() || id.trim() != id => {
            Err("a submission id cannot start or end with a space, or be only dots".to_owned())
        }
        None => Ok(()),
    }
}

/// Returns true for a name such as Ray's client gives a zip or a wheel.
pub fn is_package_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.+!".contains(c);
    (1..=255).contains(&name.len()) && !name.starts_with('.') && name.chars().all(is_plain)
}

/// Takes the environment's values, and whatever looks like a secret, out of Ray's details of a job.
pub fn masked_details(mut details: Value) -> Value {
    let Some(fields) = details.as_object_mut() else { return Value::Null };
    let runtime_env = fields.get("runtime_env").cloned().unwrap_or_default();
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("message", Value::String(text)) => *text = redact::without_values(text, runtime_env.get("env_vars")),
            ("entrypoint", Value::String(text)) => *text = redact::command_line(text),
            ("runtime_env", value) => *value = masked(value, EnvValues::Masked),
            _ => {}
        }
    }
    details
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(body: Value) -> Result<JobRequest, String> {
        JobRequest::read(body.to_string().as_bytes())
    }

    #[test]
    fn a_request_is_sent_on_without_the_keys_that_it_leaves_unset() {
        let runtime_env = json!({"working_dir": "gcs://a.zip", "py_modules": ["gcs://b.whl", "s3://c.zip"]});
        let body = json!({"entrypoint": "ls", "job_id": "old", "runtime_env": runtime_env, "metadata": null,
            "entrypoint_num_cpus": 1, "entrypoint_label_selector": null, "entrypoint_memory": null});
        let request = read(body).unwrap();
        assert_eq!(request.packages(), ["a.zip", "b.whl"]);
        let sent = json!({"entrypoint": "ls", "submission_id": "old", "runtime_env": runtime_env, "metadata": {},
            "entrypoint_num_cpus": 1});
        assert_eq!(serde_json::to_value(request).unwrap(), sent);
    }

    #[test]
    fn a_bad_request_is_told_why() {
        for (body, words) in [
            (json!("ls"), "a JSON object"),
            (json!({}), "missing field `entrypoint`"),
            (json!({"entrypoint": " "}), "is empty"),
            (json!({"entrypoint": "ls", "priority": 1}), "unknown field `priority`"),
            (json!({"entrypoint": "ls", "metadata": {"rayfit/priority": 1}}), "metadata.rayfit/priority"),
            (json!({"entrypoint": "ls", "submission_id": "../x"}), "cannot have '/'"),
            (json!({"entrypoint": "ls", "submission_id": "sweep-{lr}"}), "cannot have '{'"),
            (json!({"entrypoint": "ls", "submission_id": ".."}), "only dots"),
            (json!({"entrypoint": "ls", "runtime_env": {"env_vars": {"N": 1}}}), "in quotes"),
            (json!({"entrypoint": "ls", "entrypoint_num_gpus": 1.5}), "whole number"),
            (json!({"entrypoint": "ls", "entrypoint_resources": {"a": -1}}), "cannot have -1 a"),
        ] {
            let error = read(body).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn a_job_may_shorten_its_grace_and_not_lengthen_it() {
        for (variables, wanted) in
            [(json!(null), "30"), (json!({"GRACE": "5"}), "5"), (json!({"GRACE": "86400"}), "30")]
        {
            let mut request = read(json!({"entrypoint": "ls", "runtime_env": {"env_vars": variables}})).unwrap();
            request.cap_variable("GRACE", 30);
            assert_eq!(Vec::from_iter(request.variables()), [("GRACE", wanted)]);
        }
    }

    #[test]
    fn details_keep_no_environment_value() {
        let runtime_env = json!({"env_vars": {"REGION": "hunter2"}, "pip": ["git+https://me:hunter3@host/x"]});
        let details = json!({"entrypoint": "KEY=hunter4 ls", "message": "no hunter2 here", "runtime_env": runtime_env});
        let shown = masked_details(details).to_string();
        assert!(!shown.contains("hunter") && shown.contains("REGION") && shown.contains("no *** here"), "{shown}");
    }
}
