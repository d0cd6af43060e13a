//! What a check did not judge, in words, with the command that would settle it.

use std::collections::BTreeSet;

use rayfit_core::finding::Code;
use rayfit_core::model::{self, Location};
use rayfit_engine::preflight::{self, GapKind, SkipReason};
use rayfit_formats::config::Hidden;
use schemars::JsonSchema;
use serde::Serialize;

use super::commands;
use super::context::Context;
use super::fix::Fix;
use super::gpu_memory;
use crate::phrases::{and, or, quoted};
use crate::shell::{file_name, shell_word};
use crate::{shapes, why};

const SOME_BUNDLES: &str = "--bundles '2x{CPU:1,GPU:1}'";

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckGap")]
pub struct Gap {
    code: &'static str,
    pub summary: String,
    /// What would settle it.
    pub command: Option<String>,
    #[schemars(with = "Vec<shapes::Location>")]
    pub locations: Vec<Location>,
    /// It is also among the findings, with the code `unchecked`.
    pub is_warning: bool,
}

impl Gap {
    /// Words a gap, and finds its lines.
    pub(crate) fn new(context: &Context, gap: &preflight::Gap) -> Self {
        let Words { code, summary, command, .. } = words(context, gap);
        let locations = gap.spots.iter().map(|spot| context.preflight.files.locate(*spot)).collect();
        Self { code, summary, command, locations, is_warning: gap.is_warning }
    }
}

/// Returns the summary and the fixes of the finding that a gap gives.
pub(super) fn warning(context: &Context, gap: &preflight::Gap) -> (String, Vec<Fix>) {
    let Words { summary, advice, command, .. } = words(context, gap);
    let mut fixes = Vec::from_iter(advice.map(|advice| Fix::advice(advice, command)));
    let options = &context.preflight.options;
    if !options.allowed.contains(&Code::Unchecked) {
        let is_python = options.objects.works.iter().any(|work| work.origin.coded.is_some());
        let how = if is_python { "allow=\"unchecked\"" } else { "--allow unchecked" };
        fixes.push(Fix::advice(format!("if that is expected, accept it with {how}"), None));
    }
    (summary, fixes)
}

struct Words {
    code: &'static str,
    summary: String,
    /// What to do about a warning.
    advice: Option<&'static str>,
    command: Option<String>,
}

impl Words {
    fn new(code: &'static str, summary: impl Into<String>) -> Self {
        Self { code, summary: summary.into(), advice: None, command: None }
    }

    fn advising(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    fn settled_by(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }
}

fn words(context: &Context, gap: &preflight::Gap) -> Words {
    let again = &context.command;
    let typed = if context.preflight.options.command.is_some() { " -- COMMAND" } else { "" };
    let who = and(gap.workloads.iter().map(|workload| &workload.name));
    match &gap.kind {
        GapKind::Hidden { subject, names } => hidden(*subject, names, gap.is_warning, again),
        GapKind::NoCluster { selected } => {
            let cluster = match selected.is_empty() {
                true => "no cluster".to_owned(),
                false => format!("no RayCluster {}", or(selected.iter().map(quoted))),
            };
            Words::new("no-cluster", format!("{cluster} was given, so it is not known whether there is room for {who}"))
                .advising("add the cluster's manifest, or ask the running one")
                .settled_by(format!("{again} --address HOST:6379{typed}"))
        }
        GapKind::SeveralClusters { cluster } => Words::new(
            "several-clusters",
            format!("{who} would not fit {cluster}, only another of the clusters given, and no file says which one is meant"),
        )
        .advising("check the work with only the cluster that it will run on"),
        GapKind::NoWorkload => Words::new(
            "no-workload",
            "Any workload: no request for resources could be read from these files. This tries one:",
        )
        .settled_by(format!("{again} {SOME_BUNDLES}")),
        GapKind::Code { description } => Words::new("code", description),
        GapKind::Command { index } => {
            let (summary, advice) = commands::unjudged(&context.preflight.configs.unjudged[*index]);
            let summary = if gap.is_warning { summary } else { format!("A command's needs: {summary}.") };
            Words::new("command", summary).advising(advice)
        }
        GapKind::Versions { frameworks } => {
            let names = and(frameworks.iter().map(|framework| framework.name()));
            let summary = format!("The version of {names}: the newest was assumed. Name another with --framework-version.");
            Words::new("framework-version", summary)
        }
        GapKind::OpenCommand { launch } => {
            let launch = &context.preflight.configs.launches[*launch];
            let who = format!("{}'s command{}", launch.command.line.framework.name(), launch.suffix);
            let summary = format!("A variable or a config file of {who} could not be read. It was taken to change no size.");
            Words::new("command-words", summary)
        }
        GapKind::InsideGroup => Words::new("code", format!("{who} runs inside a placement group, which no file shows"))
            .advising("check it against the running cluster"),
        GapKind::GpuModel { hints } => {
            let hints: BTreeSet<String> =
                hints.iter().map(|hint| format!("{} for {}", or(&hint.models), hint.node_type)).collect();
            let summary = "The GPU model, which Ray detects at start. Node selectors and labels suggest";
            Words::new("gpu-model", format!("{summary} {}.", and(hints)))
        }
        GapKind::ModelConfig { models, reason } => Words::new("model-config", gpu_memory::gap(models, reason)),
        GapKind::NodeTypes => Words::new(
            "node-types",
            "The nodes that the autoscaler could add, which Ray does not publish. Check against the cluster's manifest.",
        ),
        GapKind::Cluster(model::Gap::Unreadable { reason, .. }) => {
            Words::new("cluster", format!("what is free on the nodes is not known: {reason}"))
                .advising("check again in a moment")
        }
        GapKind::Cluster(gap) => Words::new("cluster", why::Gap::new(gap).summary),
        GapKind::Capacity if context.preflight.configs.works.iter().any(|work| work.origin.engine.is_some()) => {
            Words::new("capacity", "Whether Kubernetes or the cloud can start these nodes. Once it runs:").settled_by("rayfit why")
        }
        GapKind::Capacity => Words::new(
            "capacity",
            "Whether Kubernetes or the cloud can start these nodes, and whether a model fits a GPU's memory. Once it runs:",
        )
        .settled_by("rayfit why"),
        GapKind::Unreadable { reason } => {
            Words::new("unreadable", reason).advising("correct the file: nothing in it was checked")
        }
        GapKind::NoRayFile => {
            Words::new("no-ray-file", "there is no manifest, launcher file, Serve config or model file of Ray's to check")
                .advising("name such a file, or a folder that holds one")
        }
        GapKind::Skipped { reason, files } => {
            let names = and(files.iter().map(|&index| &context.preflight.files.0[index].name));
            let reason = match reason {
                SkipReason::Snapshot => "a snapshot is read only when it is named",
                SkipReason::NotAboutRay => "not about Ray",
                SkipReason::NotYaml => "not readable as YAML, and with no sign of Ray",
                SkipReason::TooLarge => "too large for a config",
            };
            Words::new("skipped", format!("Skipped {names}: {reason}."))
        }
    }
}

fn hidden(subject: Hidden, names: &[String], is_warning: bool, again: &str) -> Words {
    let distinct: BTreeSet<&String> = names.iter().collect();
    let listed = and(&distinct);
    let unrendered = |code, reason: &str, advice: &'static str| match is_warning {
        true => Words::new(code, format!("{listed}: {reason}")).advising(advice),
        false => Words::new(code, format!("Skipped {listed}: {reason}. To check it, {advice}:")),
    };
    match subject {
        Hidden::ModelFile => {
            let path = names.first().map_or("", String::as_str);
            let copy = shell_word(&file_name(path));
            let summary = format!("the model file {listed} is not here, so its GPUs and accelerator were not checked");
            Words::new("model-file", summary)
                .advising("if it is only inside the image, copy it out")
                .settled_by(format!("kubectl exec HEAD_POD -- cat {} > {copy} && {again} {copy}", shell_word(path)))
        }
        Hidden::ModelUrl => Words::new(
            "model-file",
            format!("the model file at {listed} was not fetched, so its GPUs and accelerator were not checked"),
        )
        .advising("download it under the same name, and give that file too"),
        Hidden::ModelFileCopy => Words::new(
            "model-file-copy",
            format!("The deployed copy of {listed}: the local file was read in its place."),
        ),
        Hidden::ApplicationCode => {
            let summary = format!(
                "What the code of {listed} asks for, beyond what the config sets. Unless it is a builder function, this writes it into a config:"
            );
            let import_paths: Vec<String> = distinct.iter().take(3).map(|name| shell_word(name)).collect();
            Words::new("application-code", summary).settled_by(format!("serve build {}", import_paths.join(" ")))
        }
        Hidden::DeploymentCode => Words::new(
            "deployment-code",
            format!("The resources of {listed}: with no ray_actor_options here, the code's apply."),
        ),
        Hidden::DeploymentActors => Words::new(
            "deployment-actors",
            format!("rayfit does not count the resources of the deployment_actors of {listed}"),
        )
        .advising("to check them too, add them with --bundles"),
        Hidden::JobCode => Words::new(
            "job-code",
            format!("The tasks, actors and groups that the code of {listed} starts. Type the largest:"),
        )
        .settled_by(format!("{again} {SOME_BUNDLES}")),
        Hidden::TpuSlice => Words::new(
            "tpu-slice",
            format!("{listed} reserves a TPU slice once its replica runs, which rayfit cannot check"),
        ),
        Hidden::StartCommand => Words::new(
            "start-command",
            format!("The resources of {listed}, which a command or a variable sets. Ask the running cluster:"),
        )
        .settled_by(format!("{again} --address HOST:6379")),
        Hidden::Suspended => {
            Words::new("suspended", format!("Whether anything resumes {listed}. It was checked as if resumed."))
        }
        Hidden::Placeholder => Words::new(
            "placeholder",
            format!(
                "What depends on {listed}, which a script, a template or the code fills in. For a shell's variables:"
            ),
        )
        .settled_by("envsubst < FILE | rayfit check -"),
        Hidden::Template => unrendered(
            "template",
            "a template is not YAML until it is rendered",
            "render it, or for a chart have a `helm` on the PATH that can",
        )
        .settled_by("helm template CHART | rayfit check -"),
        Hidden::Patch | Hidden::MinorPatch => {
            unrendered("patch", "a patch is not a whole resource, and its overlay was not built", "build the overlay")
                .settled_by("kubectl kustomize OVERLAY | rayfit check -")
        }
        Hidden::UnknownForm => {
            let reason = "Ray's settings stand inside a kind of document that rayfit does not read";
            unrendered("unknown-form", reason, "give the manifest or Serve config that results from it")
                .settled_by("rayfit check FILE")
        }
    }
}
