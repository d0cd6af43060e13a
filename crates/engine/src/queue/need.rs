//! Works out what a submitted job needs, by the same reading as `check`.

use rayfit_core::model::resource::GPU;
use rayfit_core::model::{Amount, Bundle, Kind, Need, NeedSource, Part, Request, Snapshot, Workload};
use rayfit_formats::config::{Files, Script, Work};
use rayfit_formats::queue::{Folder, JobRequest};

use crate::preflight::{Assessment, CheckOptions, Preflight};

/// What a job says or shows of its need.
pub struct Reading {
    pub need: Need,
    /// The entrypoint's own part of that need.
    pub entrypoint: Option<Part>,
    /// The findings by which it can never fit the cluster.
    pub failures: Option<Assessment>,
}

/// Reads the need from the declared bundles or else from the command line, and adds the entrypoint's own resources.
pub fn read(
    request: &JobRequest,
    declared: Option<&Request>,
    own: Bundle,
    folder: Option<Folder>,
    snapshot: Option<&Snapshot>,
) -> Reading {
    let entrypoint = (own != Bundle::default()).then(|| Workload::once(Kind::Actor, Request::single(own.clone())));
    let check = |command: Option<Script>| {
        let typed = declared.map(|request| Workload::once(Kind::Group, request.clone()));
        let options = CheckOptions { typed, entrypoint: entrypoint.clone(), command, ..CheckOptions::default() };
        Preflight::new(Files::default(), None, options).ok()
    };
    let of_command = declared.is_none().then(|| check(Some(Script::submitted(request, folder)))).flatten();
    let is_usable = |preflight: &Preflight| {
        // An engine that does not use Ray runs on the entrypoint's own GPUs, if that has any.
        let counts_twice = |is_local: bool| is_local && own.resources.has(GPU);
        let mut launches = preflight.configs.launches.iter();
        launches.all(|it| it.is_certain && !it.starts_ray && !counts_twice(it.command.asks.is_local()))
    };
    let mut preflight = of_command.filter(is_usable).or_else(|| check(None));
    if let Some(snapshot) = snapshot {
        preflight = preflight
            .and_then(|it| if it.configs.works.is_empty() { Some(it) } else { it.against(snapshot.clone()).ok() });
    }
    let entrypoint = entrypoint.map(|workload| Part::new(&workload.request, workload.min));
    let Some(preflight) = preflight else { return Reading { need: Need::default(), entrypoint, failures: None } };

    let works = preflight.clusters.first().map_or(&preflight.configs.works, |check| &check.works);
    let parts = parts(works);
    let source = match declared {
        Some(_) => NeedSource::Metadata,
        None if parts.is_empty() => NeedSource::Unknown,
        None => NeedSource::Entrypoint,
    };
    Reading { need: Need { source, parts }, entrypoint, failures: Assessment::new(preflight).into_certain_failures() }
}

/// A script's commands run one after another, so only the largest counts. A job that it submits is not its own need.
fn parts(works: &[Work]) -> Vec<Part> {
    let is_other_job = |work: &Work| work.origin.is_entrypoint && work.workload.is_transient;
    let is_own = |work: &&Work| !work.is_condition() && !is_other_job(work);
    let asked = || works.iter().filter(is_own).map(|work| &work.workload);
    let gpus_of = |job: &usize| {
        let own = asked().filter(|workload| workload.job == Some(*job));
        own.map(|workload| workload.request.total().get(GPU).times(workload.min)).sum::<Amount>()
    };
    let largest = asked().filter_map(|workload| workload.job).max_by_key(gpus_of);
    let held = asked().filter(|workload| workload.job.is_none() || workload.job == largest);
    let held = held.filter(|workload| workload.min > 0 && !workload.request.total().is_empty());
    held.map(|workload| Part::new(&workload.request, workload.min)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpus_of(entrypoint: &str) -> Amount {
        let mut request = JobRequest::default();
        entrypoint.clone_into(&mut request.entrypoint);
        read(&request, None, Bundle::default(), None, None).need.gpus()
    }

    #[test]
    fn a_job_that_submits_others_does_not_need_what_their_entrypoints_hold() {
        assert_eq!(gpus_of("vllm serve m -tp 2"), Amount::whole(2));
        assert_eq!(gpus_of("ray job submit --entrypoint-num-gpus 2 -- python train.py"), Amount::ZERO);
    }
}
