//! Serve applications as data: what Serve and a RayService say of them, their history, and changes to their configs.

mod diff;
mod history;
mod instance;
mod mask;
mod models;
mod options;
mod outline;
mod retired;
mod revision;
mod rollout;
mod service;
mod settings;
#[cfg(test)]
mod tests;
mod variables;

use rayfit_core::model::FailedApplication;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use diff::{Difference, diff};
pub use history::History;
pub use instance::Instance;
pub use mask::{EnvValues, masked, masked_message};
pub use options::differing_options;
pub use outline::{model_files, model_paths, outline, shows_all_needs, workload, workloads};
pub use retired::{Restored, erased_variables, restore};
pub use revision::Revision;
pub use rollout::{Restart, Rollout, Update};
pub use service::{LimitDifference, Service};
pub use settings::{ModelFile, Settings};
pub use variables::{refuse_masked, refuse_untyped_variables};

use crate::config::{self, ConfigError, File};
use crate::yaml;
pub use crate::yaml::{block as yaml_lines, is_same};

/// The variable that rayfit changes to restart an application: a new value makes Serve build it again.
const RESTART_VARIABLE: &str = "RAYFIT_RESTART";

/// Why an application cannot be read or changed as asked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct AppError(pub String);

/// A Serve application's status, config and deployments.
#[derive(Clone, Default)]
pub struct Application {
    pub status: String,
    pub message: String,
    /// `None` if `serve.run` made the application, or if it is being deleted.
    pub config: Option<Value>,
    pub deployments: Vec<Deployment>,
}

/// One deployment of an application. Only its name and options are saved in the history.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Deployment {
    pub name: String,
    #[serde(skip)]
    pub status: String,
    #[serde(skip)]
    pub message: String,
    /// The number of running replicas, and of all replicas.
    #[serde(skip)]
    pub replicas: Option<(u64, u64)>,
    /// The options in effect, from code and config, in a config's form. Null where they are not known.
    pub options: Value,
}

impl Application {
    /// The line of Serve's message that names the error, which in a traceback is the last.
    pub fn error(&self, env_values: EnvValues) -> Option<String> {
        const LONGEST: usize = 400;
        let mut messages = self.deployments.iter().map(|each| &each.message).chain([&self.message]);
        let message = messages.find(|message| !message.trim().is_empty())?;
        let plain = anstream::adapter::strip_str(message).to_string();
        let last_line = plain.lines().rfind(|line| !line.trim().is_empty())?;
        let configs = self.deployments.iter().map(|each| each.options.clone()).chain(self.config.clone());
        let masked = masked_message(last_line.trim(), &configs.collect(), env_values);
        Some(masked.chars().take(LONGEST).collect())
    }

    /// Describes the application's failure. `None` unless Serve reports it as failed or unhealthy.
    pub fn failure(&self, name: &str) -> Option<FailedApplication> {
        let has_given_up = self.status == "DEPLOY_FAILED";
        (has_given_up || self.status == "UNHEALTHY").then(|| FailedApplication {
            name: name.to_owned(),
            has_given_up,
            error: self.error(EnvValues::Masked),
        })
    }

    /// Returns how many replicas run and how many should, over the deployments that say.
    pub fn replicas(&self) -> Option<(u64, u64)> {
        let counts = self.deployments.iter().filter_map(|deployment| deployment.replicas);
        counts.reduce(|(running, all), (more_running, more)| (running + more_running, all + more))
    }

    /// Returns true while Serve is deleting the application.
    pub fn is_deleting(&self) -> bool {
        self.status == "DELETING"
    }
}

/// Returns the name in an application's or a deployment's config, or Serve's `default` if it has none.
pub fn name_of(config: &Value) -> &str {
    config["name"].as_str().unwrap_or("default")
}

/// The entries of a config's `deployments`.
pub fn overrides(config: &Value) -> impl Iterator<Item = &Value> {
    config["deployments"].as_array().into_iter().flatten()
}

/// Returns a copy of a config with the restart variable set to `mark`, so that Serve builds the application again.
pub fn restarted(config: &Value, mark: &str) -> Value {
    let mut config = config.clone();
    *at(&mut config, &["runtime_env", "env_vars", RESTART_VARIABLE]) = json!(mark);
    config
}

/// Whether two configs differ by no more than a restart.
pub fn is_alike(a: &Value, b: &Value) -> bool {
    is_same(&restarted(a, ""), &restarted(b, ""))
}

/// Whether `new` leaves out a deployment's option that `old` sets.
pub fn drops_an_override(old: &Value, new: &Value) -> bool {
    let is_dropped = |before: &Value| {
        let after = listed(new, name_of(before));
        before.as_object().into_iter().flatten().any(|(key, _)| after.get(key).is_none())
    };
    overrides(old).any(is_dropped)
}

/// Parses a file that must hold exactly one YAML or JSON map.
pub fn document(file: &File) -> Result<Value, ConfigError> {
    let parsed = yaml::documents(0, file.exact_text()?, 0).map_err(|error| config::broken(file, &error))?;
    match &parsed.iter().filter(|document| document.is_set()).collect::<Vec<_>>()[..] {
        [] => Err(ConfigError::Empty(file.name.clone())),
        [only] if only.is_map() => Ok(only.to_json()),
        _ => Err(ConfigError::NotOneMap(file.name.clone())),
    }
}

/// Returns the applications in a Serve config. A document with a top-level `import_path` is itself one application.
pub fn applications_in(document: &Value) -> Result<Vec<Value>, AppError> {
    let listed = if document.get("import_path").is_some() {
        std::slice::from_ref(document)
    } else {
        document["applications"].as_array().map_or(&[][..], Vec::as_slice)
    };
    let mut names = std::collections::BTreeSet::new();
    match listed.iter().find(|config| !config["import_path"].is_string() || !names.insert(name_of(config))) {
        _ if listed.is_empty() => Err(AppError("the file has no Serve application".to_owned())),
        Some(config) => {
            Err(AppError(format!("application {} has no import_path, or is in the file twice", name_of(config))))
        }
        None => Ok(listed.to_vec()),
    }
}

/// Returns the value at a path of keys, creating the maps on the way.
fn at<'a>(root: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(root, |value, key| {
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[*key]
    })
}

/// A deployment's entry in a config, or null.
fn listed<'a>(config: &'a Value, deployment: &str) -> &'a Value {
    overrides(config).find(|each| name_of(each) == deployment).unwrap_or(&Value::Null)
}
