//! Fixes in the settings of the framework that asks, and never in code that its user did not write.

use rayfit_core::finding::{Change, Finding, Outlook, Resize, Setting};
use rayfit_core::model::resource::{CPU, GPU, MEMORY};
use rayfit_core::model::{Bundle, Demand, Framework, Kind, Replica, Request, Resources, Snapshot, Work, resource};
use serde_json::json;

use super::fix::{Data, Fix};
use super::job_waits::operator;
use super::sizing;
use crate::phrases::{self, counted};
use crate::python;
use crate::shell::{self, ClusterFlags, shell_word};

/// The built-in resources, each with its flag for `ray job submit` and for `rayfit app set`.
const FLAGS: [(&str, &str, &str); 3] = [
    (CPU, "--entrypoint-num-cpus", "--num-cpus"),
    (GPU, "--entrypoint-num-gpus", "--num-gpus"),
    (MEMORY, "--entrypoint-memory", "--memory"),
];

/// Restates a rewrite of a request that a framework has made. The summary of `fix` says only what to do.
pub fn restate(
    fix: Fix,
    framework: Framework,
    demand: &Demand,
    change: Change,
    request: &Request,
    flags: &ClusterFlags,
) -> Fix {
    let (Some(before), Some(after)) = (demand.request.bundles.first(), request.bundles.first()) else { return fix };
    match framework {
        _ if change == Change::GrowGroup => fix,
        Framework::Train if change == Change::FewerBundles => {
            let setting = python::setting(Setting::Workers, request.bundles.len() as u64);
            let summary = format!("if fewer workers will do, set {setting}");
            Fix { summary, settings: Some(vec![setting]), python: Some(python::scaling(request)), ..fix }
        }
        Framework::Train => Fix { python: Some(python::scaling(request)), ..fix },
        Framework::Tune => Fix { python: Some(python::factory(request, false)), ..fix },
        Framework::Serve => {
            let python = match demand.kind {
                Kind::Group => python::replica_group(request),
                _ => python::replica(&python::options(before, after)),
            };
            Fix { command: app_command(demand, change, request, flags), python: Some(python), ..fix }
        }
        Framework::Data => {
            let arguments = python::arguments(&python::options(before, after));
            let operator = demand.waiters.first().map(|waiter| operator(&waiter.name)).unwrap_or_default();
            let summary = format!("{}: pass this to {operator}", fix.summary);
            Fix { summary, python: Some(arguments.join(", ")), settings: Some(arguments), ..fix }
        }
        Framework::Jobs => {
            let summary = format!("{}, and submit the job again", fix.summary);
            Fix { summary, settings: Some(entrypoint_flags(before, after)), python: None, ..fix }
        }
        Framework::Vllm
        | Framework::Verl
        | Framework::Openrlhf
        | Framework::Slime
        | Framework::NemoRl
        | Framework::Skyrl
        | Framework::Sglang => {
            let gpus = request.total().get(GPU);
            let in_settings = sizing::at_most(framework, gpus).filter(|_| gpus < demand.request.total().get(GPU));
            Fix { summary: in_settings.unwrap_or(fix.summary), python: None, ..fix }
        }
    }
}

/// Returns the flags of `ray job submit` that turn one request of an entrypoint into another.
fn entrypoint_flags(before: &Bundle, after: &Bundle) -> Vec<String> {
    let custom = |resources: &Resources| resources.only(|name| !resource::BUILT_IN.contains(&name));
    let changed = FLAGS.iter().filter(|(name, ..)| before.resources.get(name) != after.resources.get(name));
    let mut flags: Vec<String> =
        changed.map(|(name, flag, _)| format!("{flag} {}", after.resources.get(name))).collect();
    if custom(&before.resources) != custom(&after.resources) {
        flags.push(format!("--entrypoint-resources {}", shell_word(&json!(custom(&after.resources)).to_string())));
    }
    if before.selectors != after.selectors {
        let labels = after.selectors.first().map(|selector| selector.to_labels()).unwrap_or_default();
        flags.push(format!("--entrypoint-label-selector {}", shell_word(&json!(labels).to_string())));
    }
    flags
}

/// Returns the `rayfit app set` that makes a rewrite of a replica's request, where it has flags for that.
fn app_command(demand: &Demand, change: Change, request: &Request, flags: &ClusterFlags) -> Option<String> {
    let replica = Replica::named(&demand.waiters.first()?.name)?;
    let (before, after) = (demand.request.total(), request.total());
    let mut new_names = after.names().filter(|name| !before.has(name));
    let deployment = shell::flag("--deployment", replica.deployment);
    let options = match (change, new_names.next(), new_names.next()) {
        (Change::SwitchAccelerator, Some(name), None) => {
            format!("--accelerator-type {}", shell_word(resource::accelerator_model(name)?))
        }
        (Change::Respell, Some(name), None) if !resource::BUILT_IN.contains(&name) => {
            let old = before.names().find(|old| !after.has(old))?;
            format!("--rename-resource {}", shell_word(&format!("{old}={name}")))
        }
        (Change::Shrink | Change::DropResource, ..) if demand.kind == Kind::Actor => {
            let option = |name: &str| match FLAGS.iter().find(|(built_in, ..)| *built_in == name) {
                Some((.., flag)) => Some(format!("{flag} {}", after.get(name))),
                None if resource::is_marker(name) => None,
                None => Some(format!("--resource {}", shell_word(&format!("{name}={}", after.get(name))))),
            };
            let changed = before.names().filter(|name| before.get(name) != after.get(name));
            format!("{deployment} {}", changed.map(option).collect::<Option<Vec<_>>>()?.join(" "))
        }
        _ => return None,
    };
    Some(format!("rayfit app set {} {options}{flags}", shell_word(replica.application)))
}

/// Adds `--model-file` to a fix's `rayfit app set`, which can rename a resource in a model's file only in a copy of it.
pub fn with_model_files(mut fix: Fix, snapshot: &Snapshot, demand: &Demand, change: Change) -> Fix {
    let replica = demand.waiters.first().and_then(|waiter| Replica::named(&waiter.name));
    if matches!(change, Change::SwitchAccelerator | Change::Respell)
        && let Some(paths) = replica.and_then(|replica| snapshot.model_files.get(replica.application))
        && let Some(command) = &mut fix.command
    {
        command.extend(paths.iter().map(|path| format!(" {}", shell::flag("--model-file", &shell::file_name(path)))));
        fix.summary += &format!("; first copy {} from the image into this folder", phrases::and(paths));
    }
    fix
}

/// Words a smaller size.
pub fn resize(
    snapshot: &Snapshot,
    finding: &Finding,
    resize: &Resize,
    outlook: Outlook,
    flags: &ClusterFlags,
) -> Option<Fix> {
    let fix = match resize {
        Resize::Set { setting, value, pool } => {
            let operator = pool.map(|work| operator(&snapshot.work[work].name)).unwrap_or_default();
            let summary = match setting {
                Setting::Workers => format!("give its ScalingConfig {}", counted(*value, "worker")),
                Setting::ConcurrentTrials => format!("{}, in its TuneConfig", phrases::fewer_trials(*value)),
                Setting::PoolSize => format!("give {operator} a pool of {}", counted(*value, "actor")),
                Setting::Cpus => format!("have each actor of {operator} ask for {}", counted(*value, CPU)),
                Setting::Gpus => format!("have each actor of {operator} ask for {}", counted(*value, GPU)),
            };
            let argument = python::setting(*setting, *value);
            Fix { summary, python: Some(argument.clone()), settings: Some(vec![argument]), ..Fix::default() }
        }
        Resize::Replicas(count) => {
            let replica = Replica::named(&snapshot.demands[*finding.waiting.first()?].waiters.first()?.name)?;
            let (application, deployment) =
                (shell_word(replica.application), shell::flag("--deployment", replica.deployment));
            Fix {
                summary: format!(
                    "if the {} that it has will do, ask for just that; this also turns its autoscaling off",
                    counted(*count, "replica")
                ),
                command: Some(format!("rayfit app set {application} {deployment} --replicas {count}{flags}")),
                ..Fix::default()
            }
        }
        Resize::EntrypointWithout(names) => {
            let job = &snapshot.jobs[*finding.jobs.first()?];
            let is_its = |work: &&Work| work.is_entrypoint() && work.job.as_ref() == Some(job.reference());
            let holds = &snapshot.work.iter().find(is_its)?.resources;
            let rest = holds.only(|name| names.iter().all(|dropped| dropped != name));
            Fix {
                summary: format!(
                    "an entrypoint's resources are for the driver alone; stop the job with `{}`, and submit it again with this",
                    flags.job_command("stop", &job.id)
                ),
                settings: Some(entrypoint_flags(&holds.clone().into(), &rest.into())),
                ..Fix::default()
            }
        }
        Resize::CommandLine { settings, gpus } => Fix {
            summary: format!(
                "if {} will do, end the job and start {} again with this",
                counted(*gpus, "GPU"),
                finding.framework?.name()
            ),
            settings: Some(settings.clone()),
            ..Fix::default()
        },
    };
    let summary = format!("{} ({})", fix.summary, phrases::outlook(outlook));
    Some(Fix { kind: "resize", summary, data: Some(Data::Resize { outlook }), ..fix })
}
