//! Applications and changes to them, in words. These structures are the JSON output.

mod change;
mod errors;
pub mod findings;
mod refusals;
mod replicas;
mod warnings;

use rayfit_engine::apps::State;
use rayfit_formats::app::{self, Application, Difference, Revision};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

pub use change::progress;
pub use errors::error;
pub use findings::Finding;
pub use refusals::{managed, refused};
pub use replicas::Replicas;

use crate::phrases::{self, counted};
use crate::{check, shapes};

#[derive(Serialize, JsonSchema, Default)]
#[schemars(rename = "AppReport")]
pub struct Report {
    pub schema: u32,
    pub summary: String,
    pub findings: Vec<Finding>,
    /// What was not checked.
    pub gaps: Vec<check::Gap>,
    /// What to know about the change, in sentences.
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applications: Option<Vec<Listed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revisions: Option<Vec<Past>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Changed>>,
    /// `planned`, `refused`, `unchanged`, `written`, `done` or `failed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub outcome: Option<Outcome>,
}

/// How far a command that changes something got.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Planned,
    Refused,
    Unchanged,
    Written,
    Done,
    Failed,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    pub name: String,
    /// Serve's own, or `STOPPED`.
    pub status: String,
    pub message: Option<String>,
    pub route_prefix: Option<String>,
    /// `serve.run` made it, so it cannot be changed here.
    pub from_code: bool,
    pub replicas: Option<String>,
    pub deployments: Vec<Part>,
    /// With secrets masked. Only in `show`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
pub struct Part {
    pub name: String,
    pub status: String,
    pub running_replicas: Option<u64>,
    pub replicas: Option<u64>,
    /// What each replica asks for, where that is known.
    pub resources: Option<String>,
    /// Those in effect, with secrets masked.
    options: Value,
}

#[derive(Serialize, JsonSchema)]
pub struct Past {
    pub revision: u64,
    pub saved_at: String,
    pub made_by: String,
    pub is_current: bool,
    /// From the revision before.
    #[schemars(with = "Vec<shapes::Difference>")]
    pub diff: Vec<Difference>,
}

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    pub application: String,
    #[schemars(with = "Vec<shapes::Difference>")]
    pub diff: Vec<Difference>,
    /// What it does to each deployment's replicas.
    pub replicas: Vec<Replicas>,
    /// The command that undoes it, once it is made.
    pub undo: Option<String>,
}

impl Report {
    /// Makes a report that has only a summary.
    pub fn new(summary: String) -> Self {
        Self { schema: 1, summary, ..Self::default() }
    }

    /// Lists the deployed and saved applications, or shows `only` one with its config.
    pub fn list(state: &State, only: Option<&str>, findings: Vec<Finding>) -> Self {
        let listed: Vec<Listed> = state
            .names()
            .into_iter()
            .filter(|name| only.is_none_or(|only| only == *name))
            .map(|name| Listed::new(state, name, only.is_some()))
            .collect();
        let summary = match (only, &listed[..]) {
            (Some(name), [listed]) => format!("{name} is {}.", listed.status),
            (_, []) => "There are no applications.".to_owned(),
            _ => format!(
                "{}, {} running.",
                counted(listed.len() as u64, "application"),
                listed.iter().filter(|each| each.status == "RUNNING").count()
            ),
        };
        Self { findings, applications: Some(listed), warnings: warnings::of_state(state), ..Self::new(summary) }
    }

    /// Lists an application's saved revisions, each with what it changed.
    pub fn history(state: &State, name: &str) -> Self {
        let (revisions, current) =
            (state.history.of(name), state.applications.get(name).and_then(|each| each.config.as_ref()));
        let is_current = |revision: &Revision| current.is_some_and(|config| app::is_same(config, &revision.config));
        let latest = revisions.iter().rposition(is_current);
        let past = |(index, revision): (usize, &Revision)| Past {
            revision: revision.number,
            saved_at: revision.saved_at.clone(),
            made_by: revision.made_by.clone(),
            is_current: latest == Some(index),
            diff: index
                .checked_sub(1)
                .map(|before| app::diff(Some(&revisions[before].config), Some(&revision.config), state.env_values))
                .unwrap_or_default(),
        };
        let rest = match (current, latest) {
            (None, _) => " It is not deployed now.",
            (Some(_), None) => " Its current config is not among them, and is saved at the next change.",
            _ => "",
        };
        let summary = format!("{name} has {}.{rest}", counted(revisions.len() as u64, "saved revision"));
        let revisions = Some(revisions.iter().enumerate().map(past).collect());
        Self { revisions, warnings: warnings::of_state(state), ..Self::new(summary) }
    }
}

impl Listed {
    fn new(state: &State, name: &str, with_config: bool) -> Self {
        let stopped = || {
            let last = state.history.of(name).last().cloned().unwrap_or_default();
            Application {
                status: "STOPPED".to_owned(),
                message: String::new(),
                config: Some(last.config),
                deployments: last.deployments,
            }
        };
        let mut application = state.applications.get(name).cloned().unwrap_or_else(stopped);
        let config = application.config.clone().unwrap_or_default();
        if application.deployments.is_empty() {
            application.deployments = app::overrides(&config)
                .map(|each| app::Deployment { name: app::name_of(each).to_owned(), ..Default::default() })
                .collect();
        }
        let part = |(deployment, resources): (&app::Deployment, Option<String>)| Part {
            name: deployment.name.clone(),
            status: deployment.status.clone(),
            running_replicas: deployment.replicas.map(|(running, _)| running),
            replicas: deployment.replicas.map(|(_, all)| all),
            resources,
            options: app::masked(&deployment.options, state.env_values),
        };
        Self {
            name: name.to_owned(),
            status: application.status.clone(),
            message: application.error(state.env_values),
            route_prefix: config["route_prefix"].as_str().map(str::to_owned),
            from_code: application.config.is_none() && !application.is_deleting(),
            replicas: application.replicas().map(|(running, all)| format!("{running} of {all}")),
            deployments: application
                .deployments
                .iter()
                .map(|each| (each, resources(each, &config)))
                .map(part)
                .collect(),
            config: application
                .config
                .as_ref()
                .filter(|_| with_config)
                .map(|config| app::masked(config, state.env_values)),
        }
    }
}

fn resources(deployment: &app::Deployment, config: &Value) -> Option<String> {
    let workload = app::workload(deployment, config)?;
    Some(phrases::each_replica(&workload))
}
