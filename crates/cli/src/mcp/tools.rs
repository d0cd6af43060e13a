//! The tools and their parameters. Each comment on a parameter is read by the model.

use std::sync::Arc;

use rayfit_core::model::ResourceKind;
use rayfit_formats::job_submit::JobSubmit;
use rayfit_report::schema::Output;
use rayfit_report::shell::resource_flag;
use rmcp::model::{self, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::call::{Call, Defaults};

pub const TOOLS: [Tool; 6] = [
    Tool::of::<Why>(),
    Tool::of::<Check>(),
    Tool::of::<Jobs>(),
    Tool::of::<Status>(),
    Tool::of::<Usage>(),
    Tool::of::<Explain>(),
];

pub struct Tool {
    /// The tool and its command have this output's name.
    pub output: Output,
    pub describe: fn() -> model::Tool,
    pub read: fn(JsonObject, &Defaults) -> Result<Call, String>,
}

trait Parameters: DeserializeOwned + JsonSchema + 'static {
    const OUTPUT: Output;
    const DESCRIPTION: &str;

    fn call(self, defaults: &Defaults) -> Result<Call, String>;
}

impl Tool {
    const fn of<P: Parameters>() -> Self {
        Self { output: P::OUTPUT, describe: describe::<P>, read: read::<P> }
    }
}

fn describe<P: Parameters>() -> model::Tool {
    let mut schema = P::OUTPUT.schema();
    // The protocol wants this at the top, also where the report is one of several.
    schema.insert("type".to_owned(), "object".into());
    model::Tool::new(P::OUTPUT.name(), P::DESCRIPTION, JsonObject::new())
        .with_input_schema::<P>()
        .with_raw_output_schema(Arc::new(schema.ensure_object().clone()))
        .with_annotations(ToolAnnotations::new().read_only(true))
}

fn read<P: Parameters>(arguments: JsonObject, defaults: &Defaults) -> Result<Call, String> {
    serde_json::from_value::<P>(Value::Object(arguments)).map_err(|error| error.to_string())?.call(defaults)
}

/// A cluster in Kubernetes. Leave it out for the cluster that the server was started with: only that gets the user's token.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Resource {
    kind: Kind,
    namespace: Option<String>,
    name: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
#[expect(clippy::enum_variant_names, reason = "they are KubeRay's kinds")]
enum Kind {
    RayCluster,
    RayService,
    RayJob,
}

fn cluster(resource: Option<Resource>, defaults: &Defaults) -> Call {
    let Some(Resource { kind, namespace, name }) = resource else { return defaults.cluster.clone() };
    let kind = match kind {
        Kind::RayCluster => ResourceKind::RayCluster,
        Kind::RayService => ResourceKind::RayService,
        Kind::RayJob => ResourceKind::RayJob,
    };
    let own = defaults.resource.as_ref();
    if own.is_some_and(|own| (own.kind, &own.name, &own.login.namespace) == (kind, &name, &namespace)) {
        return defaults.cluster.clone();
    }
    let call = defaults.login.clone().flag(resource_flag(kind), Some(name)).flag("--namespace", namespace);
    call.switch("--named-by-agent", true)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Why {
    /// Answer for this job alone: its submission id, or Ray's job id.
    job: Option<String>,
    /// Read this text in place of the cluster: a log, a traceback, `ray status -v`, or `kubectl describe pod`.
    text: Option<String>,
    /// Read these files in place of the cluster: such texts, a snapshot, or a manifest beside them.
    #[serde(default)]
    files: Vec<String>,
    /// Answer from the history for this moment, such as `02:30` or `3h ago`. Give `now` for a job that Ray no longer lists.
    at: Option<String>,
    /// List every stuck RayCluster, RayService and RayJob in this Kubernetes namespace, or in all for `*`.
    namespace: Option<String>,
    resource: Option<Resource>,
}

impl Parameters for Why {
    const OUTPUT: Output = Output::Why;
    const DESCRIPTION: &str = "Say why work waits or a job is stuck on a Ray cluster: the cause, the amounts, who holds \
        the resources, and the fix. With no parameters it reads the live cluster.";

    fn call(self, defaults: &Defaults) -> Result<Call, String> {
        let has_inputs = self.text.is_some() || !self.files.is_empty();
        let sources = [has_inputs, self.at.is_some(), self.namespace.is_some(), self.resource.is_some()];
        if sources.into_iter().filter(|is_given| *is_given).count() > 1 {
            return Err("give only one of text or files, at, namespace and resource".to_owned());
        }
        let call = match self.namespace.as_deref() {
            Some("*") => defaults.login.clone().switch("--all-namespaces", true),
            Some(namespace) => defaults.login.clone().flag("--namespace", Some(namespace)),
            None if has_inputs => Call::default().inputs(self.files, self.text),
            None if self.at.is_some() => defaults.history.clone().flag("--at", self.at),
            None => cluster(self.resource, defaults),
        };
        Ok(call.flag("--job", self.job))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Check {
    /// KubeRay manifests, cluster launcher files, Serve configs, launch scripts, or folders of them.
    #[serde(default)]
    files: Vec<String>,
    /// The contents of one such file.
    text: Option<String>,
    /// A command line of vLLM, SGLang, verl, OpenRLHF, slime, NeMo RL or SkyRL. It is never run.
    command: Option<String>,
    /// A placement group, such as `{CPU:1} + 4x{CPU:8,GPU:1}`.
    bundles: Option<String>,
    /// Its strategy: PACK, SPREAD, STRICT_PACK or STRICT_SPREAD.
    strategy: Option<String>,
    /// Check against the live cluster, and not one that the files describe. It is implied if there is no file or text.
    #[serde(default)]
    live: bool,
    resource: Option<Resource>,
}

impl Parameters for Check {
    const OUTPUT: Output = Output::Check;
    const DESCRIPTION: &str =
        "Say before a launch whether work fits its Ray cluster, and whether its manifests are valid.";

    fn call(self, defaults: &Defaults) -> Result<Call, String> {
        let command =
            shlex::split(self.command.as_deref().unwrap_or_default()).ok_or("the command has an unclosed quote")?;
        if JobSubmit::find(&command).is_some_and(|submit| submit.address.is_some()) {
            return Err("leave --address out of the command: it is checked against this server's cluster".to_owned());
        }
        let is_live = self.live || self.resource.is_some() || (self.files.is_empty() && self.text.is_none());
        let is_local = self.live && self.resource.is_none() && !defaults.names_cluster;
        let local = is_local
            .then(|| std::env::var("RAY_ADDRESS").ok().filter(|it| !it.is_empty()).unwrap_or("auto".to_owned()));
        let call = if is_live { cluster(self.resource, defaults).flag("--address", local) } else { Call::default() };
        let mut call =
            call.flag("--bundles", self.bundles).flag("--strategy", self.strategy).inputs(self.files, self.text);
        call = call.switch("--", !command.is_empty());
        call.words.extend(command.into_iter().map(Into::into));
        Ok(call)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Jobs {
    /// Also list the jobs that have ended.
    #[serde(default)]
    all: bool,
    resource: Option<Resource>,
}

impl Parameters for Jobs {
    const OUTPUT: Output = Output::Jobs;
    const DESCRIPTION: &str = "List a Ray cluster's jobs, stuck ones first, with what each holds and waits for.";

    fn call(self, defaults: &Defaults) -> Result<Call, String> {
        Ok(cluster(self.resource, defaults).switch("--all", self.all))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Status {
    /// Add measured use, to show what is reserved and goes unused.
    #[serde(default)]
    usage: bool,
    resource: Option<Resource>,
}

impl Parameters for Status {
    const OUTPUT: Output = Output::Status;
    const DESCRIPTION: &str = "Show a Ray cluster's nodes, how much is in use, reserved or free, and who holds it.";

    fn call(self, defaults: &Defaults) -> Result<Call, String> {
        Ok(cluster(self.resource, defaults).switch("--usage", self.usage))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Usage {
    /// `job`, `user` or `team`.
    by: Option<String>,
    /// Such as `7d`, `yesterday` or `2027-01-01`. The default is the history's start.
    since: Option<String>,
    /// The default is now.
    until: Option<String>,
}

impl Parameters for Usage {
    const OUTPUT: Output = Output::Usage;
    const DESCRIPTION: &str =
        "Add up used and idle GPU-hours and CPU-hours, from the history that `rayfit server` keeps.";

    fn call(self, defaults: &Defaults) -> Result<Call, String> {
        Ok(defaults.history.clone().flag("--by", self.by).flag("--since", self.since).flag("--until", self.until))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Explain {
    /// Such as `idle-reservation`.
    code: String,
}

impl Parameters for Explain {
    const OUTPUT: Output = Output::Explain;
    const DESCRIPTION: &str = "Say what a finding's code means, and what to do about it.";

    fn call(self, _: &Defaults) -> Result<Call, String> {
        Ok(Call { words: vec!["--".into(), self.code.into()], ..Call::default() })
    }
}
