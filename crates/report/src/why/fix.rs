//! A fix as `why` shows it.

use rayfit_core::finding::{Change, Launch, Outlook};
use rayfit_core::model::{Id, Labels, Resources, Strategy};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::shapes;

#[derive(Serialize, JsonSchema, Default)]
pub struct Fix {
    /// `rewrite`, `resize`, `remove-groups`, `end-work`, `stop-jobs`, `add-nodes`, `launch` or `advice`.
    pub(super) kind: &'static str,
    pub summary: String,
    /// For a shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub python: Option<String>,
    /// The framework's own flags or arguments, such as `num_workers=3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) settings: Option<Vec<String>>,
    /// Where it serves only some of the finding's `waiting`: their positions, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) helps: Option<Vec<usize>>,
    #[serde(flatten)]
    pub(super) data: Option<Data>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Data {
    /// A `rewrite` of a placement group.
    Group {
        #[schemars(with = "shapes::Change")]
        change: Change,
        #[schemars(with = "shapes::Outlook")]
        outlook: Outlook,
        #[schemars(with = "Vec<shapes::Resources>")]
        bundles: Vec<Resources>,
        #[schemars(with = "shapes::Strategy")]
        strategy: Strategy,
        bundle_label_selector: Option<Vec<Labels>>,
    },
    /// A `rewrite` of a task's or an actor's options.
    Work {
        #[schemars(with = "shapes::Change")]
        change: Change,
        #[schemars(with = "shapes::Outlook")]
        outlook: Outlook,
        options: Map<String, Value>,
    },
    /// What `remove-groups` or `end-work` is about.
    Holders { ids: Vec<Id> },
    /// A `launch` of nodes of known types.
    Launch {
        #[schemars(with = "Vec<shapes::Launch>")]
        nodes: Vec<Launch>,
        /// What the limit on all workers must become, if it is in the way.
        max_workers: Option<u64>,
    },
    /// For `add-nodes`: how many, and what each must have.
    Nodes {
        count: u64,
        #[schemars(with = "shapes::Resources")]
        resources: Resources,
        #[schemars(with = "shapes::Outlook")]
        outlook: Outlook,
    },
    /// For `stop-jobs`: their submission ids, or else Ray's job ids.
    Jobs { jobs: Vec<String> },
    /// For `resize`.
    Resize {
        #[schemars(with = "shapes::Outlook")]
        outlook: Outlook,
    },
}

impl Fix {
    /// Returns the line to copy: a command, Python, or words for the framework's command line.
    pub fn code(&self) -> Option<String> {
        self.command.clone().or(self.python.clone()).or(self.settings.as_ref().map(|settings| settings.join(" ")))
    }

    /// Makes a fix that has not been solved.
    pub(super) fn advice(summary: impl Into<String>, command: Option<&str>) -> Self {
        Self { kind: "advice", summary: summary.into(), command: command.map(str::to_owned), ..Self::default() }
    }
}
