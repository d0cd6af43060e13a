//! A JSON Schema for each output, derived from the structures that are printed.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use strum::{EnumMessage, EnumString, IntoStaticStr, VariantArray};

use crate::status::Overview;
use crate::why::Report;
use crate::{Logged, app, check, explain, failure, history, jobs, plan, queue, reclaim, scale, survey};

/// A kind of JSON output. Each variant's comment is shown to the user.
#[derive(Clone, Copy, EnumMessage, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Output {
    /// `why --json`, and the page's /api/why
    Why,
    /// `status --json`, and each line of it with --watch
    Status,
    /// `jobs --json`, and each line of it with --watch
    Jobs,
    /// `queue --json`, for all its commands
    Queue,
    /// `usage --json`
    Usage,
    /// `check --json`
    Check,
    /// `plan --json`
    Plan,
    /// `reclaim --json`
    Reclaim,
    /// Each line of `reclaim --watch`
    ReclaimLog,
    /// `app --json`, for all its commands
    App,
    /// Each line of `autoscale --json` and `up --json`
    ScaleLog,
    /// `explain --json`
    Explain,
    /// Any command with `--json` that fails before it has printed anything
    Failure,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Why {
    Waiting(Report),
    /// Given only configs, `why` is `check`.
    Configs(check::Report),
    /// With `--at`.
    Moment(history::MomentReport),
    /// With `--job`, from a history.
    Story(Box<history::StoryReport>),
    /// With `--namespace` or `--all-namespaces`, and no resource.
    Survey(survey::Survey),
}

impl Output {
    /// Every kind of output.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Returns the name by which `rayfit schema` knows it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Says what prints it.
    pub fn source(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    /// Derives its JSON Schema.
    pub fn schema(self) -> Schema {
        let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
        let mut schema = match self {
            Self::Why => generator.into_root_schema_for::<Why>(),
            Self::Status => generator.into_root_schema_for::<Overview>(),
            Self::Jobs => generator.into_root_schema_for::<jobs::Jobs>(),
            Self::Queue => generator.into_root_schema_for::<queue::QueueReport>(),
            Self::Usage => generator.into_root_schema_for::<history::UsageReport>(),
            Self::Check => generator.into_root_schema_for::<check::Report>(),
            Self::Plan => generator.into_root_schema_for::<plan::Report>(),
            Self::Reclaim => generator.into_root_schema_for::<reclaim::Reclaim>(),
            Self::ReclaimLog => generator.into_root_schema_for::<Logged<reclaim::Action>>(),
            Self::App => generator.into_root_schema_for::<app::Report>(),
            Self::ScaleLog => generator.into_root_schema_for::<Logged<scale::Entry>>(),
            Self::Explain => generator.into_root_schema_for::<explain::Report>(),
            Self::Failure => generator.into_root_schema_for::<failure::Failure>(),
        };
        let (name, source) = (self.name(), self.source());
        schema.insert("title".to_owned(), format!("rayfit {name}").into());
        schema.insert("description".to_owned(), format!("{source}. Later releases may add fields.").into());
        schema
    }
}
