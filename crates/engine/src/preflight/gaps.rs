//! What a check did not judge.
//!
//! What it was given and could not judge is a warning. What it was not given, such as an application's code, is only
//! listed, and the check can pass.

use std::collections::{BTreeMap, BTreeSet};

use rayfit_core::model::{self, ACCELERATOR_LABEL, Accelerator, Bundle, Framework, Spot, resource};
use rayfit_formats::config::{Hidden, Manager, Role, Target, Unchecked, Unopened};

use super::diagnostic::WorkloadName;
use super::gpu_memory::engine_of;
use super::model_configs::Unestimated;
use super::pairing::{ClusterCheck, Preflight};

/// Nobody reads more places than this.
const MAX_SPOTS: usize = 32;

/// One thing that a check did not judge.
pub struct Gap {
    pub kind: GapKind,
    /// It also is a finding, and keeps the check from passing.
    pub is_warning: bool,
    pub spots: Vec<Spot>,
    pub workloads: Vec<WorkloadName>,
}

/// What a check did not judge.
#[derive(PartialEq, Eq)]
pub enum GapKind {
    /// The files do not show this about the deployments, groups or paths with these names.
    Hidden { subject: Hidden, names: Vec<String> },
    /// No cluster was given for the work. It selects the RayClusters with these names, if any.
    NoCluster { selected: BTreeSet<String> },
    /// The work names no cluster, and fits another of those given but not the one with this title.
    SeveralClusters { cluster: String },
    /// The files have a cluster and no work.
    NoWorkload,
    /// The Python package could not see or judge what it describes here.
    Code { description: String },
    /// It is not known what a command asks for. This indexes the unjudged commands.
    Command { index: usize },
    /// Nothing shows these frameworks' versions, so the newest were assumed.
    Versions { frameworks: BTreeSet<Framework> },
    /// The launch with this index has words or a config that could not be read, and they were taken to size nothing.
    OpenCommand { launch: usize },
    /// The work runs inside a placement group, which only a running cluster shows.
    InsideGroup,
    /// The work names a GPU model, and the files only hint at what the nodes have.
    GpuModel { hints: Vec<ModelHint> },
    /// The GPU memory of these models was not worked out.
    ModelConfig { models: BTreeSet<String>, reason: Unestimated },
    /// The autoscaler does not publish its node types.
    NodeTypes,
    /// The running cluster did not show this.
    Cluster(model::Gap),
    /// No file shows whether the cloud can start the nodes.
    Capacity,
    /// A file may be about Ray, and does not parse.
    Unreadable { reason: String },
    /// No file is about Ray.
    NoRayFile,
    /// These files were not used.
    Skipped { reason: SkipReason, files: Vec<usize> },
}

/// The GPU models that a group's node selectors and labels suggest.
#[derive(PartialEq, Eq)]
pub struct ModelHint {
    pub node_type: String,
    pub models: Vec<String>,
}

/// Why a file was not used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkipReason {
    Snapshot,
    NotAboutRay,
    NotYaml,
    TooLarge,
}

impl Gap {
    fn listed(kind: GapKind) -> Self {
        Self { kind, is_warning: false, spots: Vec::new(), workloads: Vec::new() }
    }

    fn warning(kind: GapKind) -> Self {
        Self { is_warning: true, ..Self::listed(kind) }
    }

    fn about(self, workloads: Vec<WorkloadName>) -> Self {
        let spots = workloads.iter().filter_map(|workload| workload.heading).take(MAX_SPOTS).collect();
        Self { spots, workloads, ..self }
    }
}

/// Finds every gap of a check, in the order of its report.
pub(super) fn find(preflight: &Preflight) -> Vec<Gap> {
    let clusters = &preflight.clusters;
    let mut gaps = hidden(preflight);
    gaps.extend(no_cluster(preflight));
    for check in clusters.iter().filter(|check| !check.fits_elsewhere.is_empty()) {
        let workloads = check.fits_elsewhere.iter().map(|&index| WorkloadName::of(&check.works[index])).collect();
        gaps.push(Gap::warning(GapKind::SeveralClusters { cluster: check.cluster.title.clone() }).about(workloads));
    }
    let has_command = preflight.options.command.is_some() || !preflight.configs.launches.is_empty();
    if preflight.configs.works.is_empty() && !has_command && !clusters.is_empty() {
        gaps.push(Gap::listed(GapKind::NoWorkload));
    }
    gaps.extend(in_code(preflight));
    gaps.extend(in_commands(preflight));
    gaps.extend(hinted_models(preflight));
    gaps.extend(unestimated_models(preflight));
    gaps.extend(in_cluster(preflight));
    if clusters.iter().any(|check| check.cluster.manager != Manager::Running) {
        gaps.push(Gap::listed(GapKind::Capacity));
    }
    gaps.extend(unread_files(preflight));
    gaps.extend(skipped_files(preflight));
    gaps
}

impl Preflight {
    /// Returns the work for which no cluster was given.
    pub fn work_without_cluster(&self) -> Vec<WorkloadName> {
        if !self.unassigned.is_empty() || !self.clusters.is_empty() {
            return self.unassigned.iter().map(WorkloadName::of).collect();
        }
        // An application is work even if its config states no amount.
        let applications = self.configs.unchecked.iter().filter(|each| each.subject == Hidden::ApplicationCode);
        let name =
            |each: &Unchecked| WorkloadName { name: each.name.clone(), application: None, heading: Some(each.spot) };
        applications.map(name).collect()
    }
}

fn hidden(preflight: &Preflight) -> Vec<Gap> {
    let mut by_subject: BTreeMap<Hidden, Vec<&Unchecked>> = BTreeMap::new();
    for each in &preflight.configs.unchecked {
        by_subject.entry(each.subject).or_default().push(each);
    }
    let gap = |(subject, all): (Hidden, Vec<&Unchecked>)| Gap {
        kind: GapKind::Hidden { subject, names: all.iter().map(|each| each.name.clone()).collect() },
        is_warning: is_warning(subject, preflight.options.is_pre_commit),
        spots: all.iter().take(MAX_SPOTS).map(|each| each.spot).collect(),
        workloads: Vec::new(),
    };
    by_subject.into_iter().map(gap).collect()
}

fn is_warning(subject: Hidden, is_pre_commit: bool) -> bool {
    match subject {
        Hidden::ModelFile | Hidden::ModelUrl | Hidden::DeploymentActors | Hidden::TpuSlice => true,
        // A hook sees files one commit at a time, and can never render them.
        Hidden::Template | Hidden::Patch | Hidden::UnknownForm => !is_pre_commit,
        Hidden::ModelFileCopy
        | Hidden::ApplicationCode
        | Hidden::DeploymentCode
        | Hidden::JobCode
        | Hidden::StartCommand
        | Hidden::Suspended
        | Hidden::Placeholder
        | Hidden::MinorPatch => false,
    }
}

fn no_cluster(preflight: &Preflight) -> Option<Gap> {
    let workloads = preflight.work_without_cluster();
    let targets = preflight.unassigned.iter().map(|work| &work.target);
    let selected =
        targets.filter_map(|target| if let Target::Named(name) = target { Some(name.clone()) } else { None });
    (!workloads.is_empty()).then(|| Gap::warning(GapKind::NoCluster { selected: selected.collect() }).about(workloads))
}

fn in_cluster(preflight: &Preflight) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for gap in preflight.running.iter().flat_map(|snapshot| &snapshot.gaps) {
        if gap.hides_use_of_nodes() {
            gaps.push(Gap::warning(GapKind::Cluster(gap.clone())));
        } else if gap.hides_autoscaler() {
            gaps.push(Gap::listed(GapKind::Cluster(gap.clone())));
        }
    }
    let has_unlisted_types =
        |check: &ClusterCheck| check.cluster.spec.autoscales && check.cluster.spec.has_unlisted_types;
    gaps.extend(preflight.clusters.iter().any(has_unlisted_types).then(|| Gap::listed(GapKind::NodeTypes)));
    gaps
}

fn in_code(preflight: &Preflight) -> Vec<Gap> {
    let objects = &preflight.options.objects;
    let described = |description: &String| GapKind::Code { description: description.clone() };
    let mut gaps: Vec<Gap> = objects.unchecked.iter().map(described).map(Gap::listed).collect();
    gaps.extend(objects.unjudged.iter().map(described).map(Gap::warning));
    if preflight.running.is_none() {
        let inside = preflight.configs.works.iter().filter(|work| work.workload.inside.is_some());
        gaps.extend(inside.map(|work| Gap::warning(GapKind::InsideGroup).about(vec![WorkloadName::of(work)])));
    }
    gaps
}

fn in_commands(preflight: &Preflight) -> Vec<Gap> {
    let configs = &preflight.configs;
    let mut gaps = Vec::new();
    for (index, unjudged) in configs.unjudged.iter().enumerate() {
        let spots = unjudged.place.spot().map(Spot::start_only).into_iter().collect();
        gaps.push(Gap { is_warning: unjudged.place.is_named(), spots, ..Gap::listed(GapKind::Command { index }) });
    }
    let lines = || configs.launches.iter().map(|launch| &launch.command.line);
    let frameworks: BTreeSet<Framework> =
        lines().filter(|line| line.version.is_none()).map(|line| line.framework).collect();
    gaps.extend((!frameworks.is_empty()).then(|| Gap::listed(GapKind::Versions { frameworks })));
    let open = lines().enumerate().filter(|(_, line)| line.is_open());
    gaps.extend(open.map(|(launch, _)| Gap::listed(GapKind::OpenCommand { launch })));
    let caveats: BTreeSet<&String> = configs.launches.iter().flat_map(|launch| &launch.command.asks.caveats).collect();
    gaps.extend(caveats.into_iter().map(|caveat| Gap::listed(GapKind::Code { description: caveat.clone() })));
    gaps
}

fn hinted_models(preflight: &Preflight) -> Option<Gap> {
    let mut hints = Vec::new();
    for check in &preflight.clusters {
        let mut bundles = check.works.iter().flat_map(|work| work.workload.request.runs());
        if !bundles.any(|(bundle, _)| names_a_model(bundle)) {
            continue;
        }
        for node_type in &check.cluster.spec.node_types {
            if let Accelerator::Hinted(models) = &node_type.accelerator {
                hints.push(ModelHint { node_type: node_type.name.clone(), models: models.clone() });
            }
        }
    }
    (!hints.is_empty()).then(|| Gap::listed(GapKind::GpuModel { hints }))
}

fn unestimated_models(preflight: &Preflight) -> Vec<Gap> {
    let mut by_reason: Vec<(Unestimated, BTreeSet<String>)> = Vec::new();
    for work in &preflight.configs.works {
        let Some((engine, reason)) = engine_of(work).zip(preflight.models().why_unestimated(work)) else { continue };
        match by_reason.iter_mut().find(|(listed, _)| *listed == reason) {
            Some((_, models)) => models.extend([engine.model.clone()]),
            None => by_reason.push((reason, BTreeSet::from([engine.model.clone()]))),
        }
    }
    by_reason.into_iter().map(|(reason, models)| Gap::listed(GapKind::ModelConfig { models, reason })).collect()
}

fn names_a_model(bundle: &Bundle) -> bool {
    let mut constraints = bundle.selectors.iter().flat_map(|selector| &selector.0);
    constraints.any(|constraint| constraint.key == ACCELERATOR_LABEL)
        || bundle.resources.names().any(|name| name.starts_with(resource::ACCELERATOR_PREFIX))
}

fn unread_files(preflight: &Preflight) -> Vec<Gap> {
    let configs = &preflight.configs;
    let mut gaps = Vec::new();
    for unread in &configs.unread {
        gaps.push(Gap {
            spots: vec![unread.spot],
            ..Gap::warning(GapKind::Unreadable { reason: unread.reason.clone() })
        });
    }
    let has_other_gap = !gaps.is_empty() || configs.unchecked.iter().any(|each| each.subject != Hidden::MinorPatch);
    let has_nothing = configs.relevant.is_empty()
        && configs.works.is_empty()
        && !has_other_gap
        && preflight.options.command.is_none();
    // Most commits change no file of Ray's.
    if has_nothing && !preflight.options.is_pre_commit {
        gaps.push(Gap::warning(GapKind::NoRayFile));
    }
    gaps
}

fn skipped_files(preflight: &Preflight) -> Vec<Gap> {
    let configs = &preflight.configs;
    let mut accounted_for: BTreeSet<usize> = configs.relevant.iter().copied().collect();
    accounted_for.extend(configs.unchecked.iter().map(|each| each.spot.file));
    accounted_for.extend(configs.unread.iter().map(|each| each.spot.file));
    let unparsed: BTreeSet<&usize> = configs.unparsed.iter().collect();

    let mut by_reason: BTreeMap<SkipReason, Vec<usize>> = BTreeMap::new();
    for (index, file) in preflight.files.0.iter().enumerate() {
        let reason = match file.unopened {
            _ if accounted_for.contains(&index) || file.role == Role::Referenced => continue,
            Some(Unopened::TooLarge) => SkipReason::TooLarge,
            Some(Unopened::Snapshot) => SkipReason::Snapshot,
            _ if unparsed.contains(&index) => SkipReason::NotYaml,
            _ => SkipReason::NotAboutRay,
        };
        by_reason.entry(reason).or_default().push(index);
    }
    let gap = |(reason, files): (SkipReason, Vec<usize>)| {
        let spots = files.iter().map(|&file| Spot { file, ..Spot::default() }).collect();
        Gap { spots, ..Gap::listed(GapKind::Skipped { reason, files }) }
    };
    by_reason.into_iter().map(gap).collect()
}
