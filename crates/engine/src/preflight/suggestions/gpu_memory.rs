//! Changes that give a model room in its GPUs' memory.

use std::collections::BTreeSet;

use rayfit_core::check;
use rayfit_core::finding::{ConfigChange, Finding, Fix, Outlook};
use rayfit_core::memory::{MemoryFit, Remedy};
use rayfit_core::model::resource::{self, ACCELERATOR_PREFIX};
use rayfit_core::model::{Accelerator, Edit, EngineSettings, Resources, Workload};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_formats::config::{Engine, Work, edits};

use super::suggestion::Suggestion;
use crate::preflight::command_fixes;
use crate::preflight::gpu_memory::engine_of;
use crate::preflight::pairing::{ClusterCheck, Preflight};

/// Suggests each of a finding's remedies that is an edit of the work's file.
pub fn edits_for(work: &Work, finding: &Finding) -> Vec<Suggestion> {
    let suggest = |&remedy| {
        let edits = edits_of(work.origin.engine.as_ref()?, remedy)?;
        Some(Suggestion::edit(ConfigChange::Engine(remedy), edits))
    };
    finding.cause.remedies().iter().filter_map(suggest).collect()
}

fn edits_of(engine: &Engine, remedy: Remedy) -> Option<Vec<Edit>> {
    let settings = &engine.settings;
    match remedy {
        Remedy::Parallel { tensor, pipeline } => {
            let sizes = [
                (&engine.tensor_parallel, settings.tensor_parallel, tensor),
                (&engine.pipeline_parallel, settings.pipeline_parallel, pipeline),
            ];
            let changed = sizes.into_iter().filter(|(_, old, new)| old != new);
            let edits = changed.map(|(field, _, new)| edits::set(field, new)).collect::<Option<Vec<_>>>()?;
            // Where there is no map yet, each edit would write one of its own.
            let has_map = engine.tensor_parallel.is_written() || engine.pipeline_parallel.is_written();
            (edits.len() == 1 || has_map).then_some(edits)
        }
        Remedy::Context { fitting, .. } => Some(vec![edits::set(&engine.max_model_len, fitting?)?]),
        Remedy::Share(share) => Some(vec![edits::set(&engine.gpu_memory_utilization, share)?]),
        Remedy::LargerGpu(_) => None,
    }
}

/// Returns a finding's new parallel sizes that no edit makes, with whether they can be placed and hold the model.
pub fn resized_by_hand(preflight: &Preflight, check: &ClusterCheck, finding: &Finding) -> Vec<Fix> {
    let index = finding.waiting[0];
    let resize = |&remedy| {
        let engine = check.works[index].origin.engine.as_ref().filter(|engine| edits_of(engine, remedy).is_none())?;
        let Remedy::Parallel { tensor, pipeline } = remedy else { return None };
        let work = &check.works[index];
        let settings =
            EngineSettings { tensor_parallel: tensor, pipeline_parallel: pipeline, ..engine.settings.clone() };
        let memory = preflight.models().check_as(&check.cluster.spec, work, &work.workload.request, &settings)?;
        if memory.finding.is_some_and(|finding| finding.severity.is_blocking()) {
            return Some(Fix::by_hand(ConfigChange::Engine(remedy), Outlook::StillBlocked));
        }
        if let Some(launch) = work.launch() {
            let outlook = command_fixes::with_parallel_sizes(check, launch, &engine.settings, [tensor, pipeline]);
            return Some(Fix::by_hand(ConfigChange::Engine(remedy), outlook));
        }
        let old = engine.settings.tensor_parallel.saturating_mul(engine.settings.pipeline_parallel);
        let mut workloads: Vec<Workload> = check.works.iter().map(|work| work.workload.clone()).collect();
        // Data-parallel ranks start in gangs, and only one rank is resized here.
        let is_whole = engine.settings.data_parallel == 1;
        let resized = check::with_engine_gpus(&workloads[index], old, tensor.checked_mul(pipeline)?);
        workloads[index] = resized.filter(|_| is_whole)?;
        let findings = check::check(&check.cluster.spec, &workloads, DEFAULT_STEPS);
        let outlook = check::outlook(&findings, index);
        Some(Fix::by_hand(ConfigChange::Engine(remedy), outlook))
    };
    finding.cause.remedies().iter().filter_map(resize).collect()
}

/// Says how a work's model fits once it asks for the accelerator resource `name` in place of its own.
pub fn on_accelerator(preflight: &Preflight, check: &ClusterCheck, work: &Work, name: &str) -> Option<MemoryFit> {
    let switched = |resources: &Resources| {
        let new_name = |old| if resource::accelerator_model(old).is_some() { name } else { old };
        resources.iter().map(|(old, amount)| (new_name(old), amount)).collect()
    };
    let request = work.workload.request.with_resources(switched);
    preflight.models().check_as(&check.cluster.spec, work, &request, engine_of(work)?)?.fit
}

/// Returns the cluster's accelerator resources on which a work's model has room, from the smallest GPU.
pub fn roomy_accelerators(preflight: &Preflight, check: &ClusterCheck, work: &Work) -> Vec<String> {
    let mut names = BTreeSet::new();
    for node_type in &check.cluster.spec.node_types {
        names.extend(node_type.amounts.keys().filter(|name| resource::accelerator_model(name).is_some()).cloned());
        if let Accelerator::Hinted(models) = &node_type.accelerator {
            names.extend(models.iter().map(|model| format!("{ACCELERATOR_PREFIX}{model}")));
        }
    }
    let with_size = |name: String| {
        let estimate = on_accelerator(preflight, check, work, &name)?.estimate;
        Some((estimate.bands().first().filter(|_| estimate.has_room())?.0.bytes(), name))
    };
    let roomy: BTreeSet<(u64, String)> = names.into_iter().filter_map(with_size).collect();
    roomy.into_iter().map(|(_, name)| name).collect()
}
