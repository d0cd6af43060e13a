//! What a check could not see, so that silence is not taken for a clean bill.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayfit_core::model::{ACCELERATOR_LABEL, Accelerator, Location, resource};
use rayfit_formats::config::{Hidden, Manager, Target, Unchecked};
use schemars::JsonSchema;
use serde::Serialize;

use crate::lint::Lint;
use crate::report::phrases::{and, or, quoted, shell_word};
use crate::report::shapes;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckGap")]
pub struct Gap {
    code: &'static str,
    pub summary: String,
    /// What would settle it.
    pub command: Option<String>,
    #[schemars(with = "Vec<shapes::Location>")]
    locations: Vec<Location>,
}

fn gap(code: &'static str, summary: impl Into<String>, command: Option<String>) -> Gap {
    Gap { code, summary: summary.into(), command, locations: Vec::new() }
}

pub fn gaps(lint: &Lint) -> Vec<Gap> {
    let again = super::same_command(lint);
    let mut by_subject: BTreeMap<Hidden, Vec<&Unchecked>> = BTreeMap::new();
    lint.configs.unchecked.iter().for_each(|each| by_subject.entry(each.subject).or_default().push(each));
    let mut gaps: Vec<Gap> = by_subject.iter().map(|(subject, all)| hidden(lint, *subject, all, &again)).collect();

    if !lint.homeless.is_empty() {
        let wanted = lint
            .homeless
            .iter()
            .filter_map(|work| if let Target::Named(name) = &work.target { Some(quoted(name)) } else { None });
        let wanted = Some(and(wanted.collect::<BTreeSet<_>>())).filter(|names| !names.is_empty());
        let cluster = wanted.map_or("no cluster".to_owned(), |names| format!("no RayCluster {names}"));
        let who = and(lint.homeless.iter().map(|work| &work.name));
        let summary =
            format!("Whether there is room for {who}: {cluster} was given. Add its manifest, or ask the running one:");
        gaps.push(gap("no-cluster", summary, Some(format!("{again} --address HOST:6379"))));
    } else if lint.configs.works.is_empty() && !lint.pairings.is_empty() {
        let summary = "Any workload: no request for resources could be read from these files. This tries one:";
        gaps.push(gap("no-workload", summary, Some(format!("{again} --bundles '2x{{CPU:1,GPU:1}}'"))));
    }
    gaps.extend(lint.given.objects.unchecked.iter().map(|summary| gap("code", summary, None)));
    let tenants =
        lint.configs.works.iter().filter(|work| work.workload.inside.is_some() && lint.given.running.is_none());
    gaps.extend(tenants.map(|work| {
        let summary =
            format!("{}, which runs inside a placement group. Check it against the running cluster.", work.name);
        gap("code", summary, None)
    }));
    gaps.extend(hinted_models(lint));
    if lint.pairings.iter().any(|pairing| pairing.cluster.supply.has_unlisted_types) {
        let summary = "The nodes that the autoscaler could add, which Ray does not publish. Check against the cluster's manifest.";
        gaps.push(gap("node-types", summary, None));
    }
    if lint.pairings.iter().any(|pairing| pairing.cluster.manager != Manager::Running) {
        let summary = "Whether Kubernetes or the cloud can start these nodes, and whether a model fits a GPU's memory. Once it runs:";
        gaps.push(gap("capacity", summary, Some("rayfit why".to_owned())));
    }
    gaps
}

fn hidden(lint: &Lint, subject: Hidden, all: &[&Unchecked], again: &str) -> Gap {
    let names: BTreeSet<&str> = all.iter().map(|each| each.name.as_str()).collect();
    let (first, listed) = (all[0].name.as_str(), and(&names));
    let live = || Some(format!("{again} --address HOST:6379"));
    let gap = match subject {
        Hidden::ModelFile => {
            let copy = shell_word(&Path::new(first).file_name().unwrap_or_default().to_string_lossy());
            let summary = format!(
                "The GPUs and accelerator of {listed}: no such model file is here, so it may be only inside the image. Copy each out:"
            );
            gap(
                "model-file",
                summary,
                Some(format!("kubectl exec HEAD_POD -- cat {} > {copy} && {again} {copy}", shell_word(first))),
            )
        }
        Hidden::ModelFileCopy => gap(
            "model-file-copy",
            format!("The image's own copy of {listed}: the local file was read in its place."),
            None,
        ),
        Hidden::ApplicationCode => {
            let summary = format!(
                "What the code of {listed} asks for, beyond what the config sets. This writes it into a config:"
            );
            gap(
                "application-code",
                summary,
                Some(format!(
                    "serve build {}",
                    names.iter().take(3).map(|name| shell_word(name)).collect::<Vec<_>>().join(" ")
                )),
            )
        }
        Hidden::DeploymentCode => gap(
            "deployment-code",
            format!("The resources of {listed}: with no ray_actor_options here, the code's apply."),
            None,
        ),
        Hidden::JobCode => {
            let summary = format!("The tasks, actors and groups that the code of {listed} starts. Type the largest:");
            gap("job-code", summary, Some(format!("{again} --bundles '2x{{CPU:1,GPU:1}}'")))
        }
        Hidden::TpuSlice => {
            gap("tpu-slice", format!("The TPU slice that {listed} reserves once its replica runs."), None)
        }
        Hidden::StartCommand => gap(
            "start-command",
            format!("The resources of {listed}, which a command or a variable sets. Ask the running cluster:"),
            live(),
        ),
        Hidden::Suspended => {
            gap("suspended", format!("Whether anything resumes {listed}. It was checked as if resumed."), None)
        }
        Hidden::Template => gap(
            "template",
            format!("The templates {listed}. Render them first:"),
            Some("helm template CHART | rayfit check -".to_owned()),
        ),
    };
    Gap { locations: all.iter().take(32).map(|each| lint.files.locate(each.spot)).collect(), ..gap }
}

fn hinted_models(lint: &Lint) -> Option<Gap> {
    let mut hints = BTreeSet::new();
    for pairing in &lint.pairings {
        let mut bundles = pairing.works.iter().flat_map(|work| work.workload.request.runs()).map(|(bundle, _)| bundle);
        let names_a_model = bundles.any(|bundle| {
            let selects =
                bundle.selectors.iter().flat_map(|selector| &selector.0).any(|each| each.key == ACCELERATOR_LABEL);
            selects || bundle.resources.names().any(|name| name.starts_with(resource::ACCELERATOR_PREFIX))
        });
        for offer in pairing.cluster.supply.offers.iter().filter(|_| names_a_model) {
            if let Accelerator::Hinted(models) = &offer.accelerator {
                hints.insert(format!("{} for {}", or(models), offer.name));
            }
        }
    }
    let summary =
        format!("The GPU model, which Ray detects at start. Node selectors and labels suggest {}.", and(&hints));
    (!hints.is_empty()).then(|| gap("gpu-model", summary, None))
}
