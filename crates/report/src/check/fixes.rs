//! Changes to configs in words, each with what came of trying it.

use rayfit_core::finding::{self, Cause, Code, ConfigChange, Finding, Outlook, Resize};
use rayfit_core::model::resource::{self, ACCELERATOR_PREFIX, GPU};
use rayfit_engine::preflight::{AppliedFix, ClusterCheck};
use rayfit_formats::config::{Cluster, Field, Manager, Work, edits};

use super::context::Context;
use super::fix::Fix;
use super::{advice, code, commands, data, gpu_memory};
use crate::phrases::{self, and, counted};
use crate::shell::shell_word;

/// Words the fixes of a finding about a cluster on which nothing else runs, and adds the advice for its cause.
pub fn of(context: &Context, check: &ClusterCheck, finding: &Finding) -> Vec<Fix> {
    let work = &check.works[finding.waiting[0]];
    let mut fixes = Vec::new();
    for fix in &finding.fixes {
        if let finding::Fix::Configure { change: ConfigChange::Adjust(changes), .. } = fix {
            fixes.extend(data::fixes(check, changes));
        } else if let finding::Fix::Resize { resize: Resize::CommandLine { settings, gpus }, outlook } = fix {
            let launch = check.works_in(finding).find_map(Work::launch);
            fixes.extend(launch.map(|launch| commands::resize(launch, settings, *gpus, *outlook)));
        } else if let Some(rewrite) = code::fix(work, finding, fix) {
            fixes.push(rewrite);
        } else if let finding::Fix::Configure { change, edits, outlook, .. } = fix {
            let action = action(&check.cluster, change, &finding.cause, *outlook, edits.is_empty());
            let success = match outlook {
                Outlook::PlacedOnceFree if context.preflight.running.is_some() => {
                    "checked: it then fits the cluster, though not in what is free now"
                }
                _ => "checked: it then fits",
            };
            fixes.extend(configure(context, fix, action, success).map(|fix| with_memory(fix, work, change)));
            if let ConfigChange::RaiseLimits { sizes } = change
                && !edits.is_empty()
            {
                fixes.extend(advice::patch_running_cluster(&check.cluster, sizes, context.flags));
            }
        }
    }
    fixes.extend(advice::of_entrypoint(check, finding));
    fixes.extend(commands::advice(check, finding).or_else(|| advice::of(work, finding)));
    if fixes.is_empty() && finding.code() == Code::ExceedsCluster {
        fixes.push(Fix::advice("ask for less, or add nodes; no one edit was found that makes everything fit", None));
    }
    fixes
}

/// Words the remedies of a finding about an engine, each with what came of trying it, and then the other accelerators.
pub fn of_engine(context: &Context, work: &Work, finding: &Finding) -> Vec<Fix> {
    let Some(engine) = &work.origin.engine else { return Vec::new() };
    let tried = finding.fixes.iter().filter_map(|fix| match fix {
        finding::Fix::Configure { change, edits, outlook, .. } => Some((fix, change, edits, *outlook)),
        _ => None,
    });
    let success = match &finding.cause {
        Cause::GpuMemory(fit) if fit.estimate.footprint.cache().is_some() => "checked: it then fits",
        Cause::GpuMemory(_) => "checked: the weights then fit",
        _ => "checked: the heads then divide, and it is placed",
    };
    let mut fixes = Vec::new();
    for &remedy in finding.cause.remedies() {
        let action = gpu_memory::remedy(&engine.settings, remedy);
        fixes.extend(match tried.clone().find(|(_, change, ..)| **change == ConfigChange::Engine(remedy)) {
            None => Some(Fix::advice(action, None)),
            Some((fix, _, edits, _)) if !edits.is_empty() => configure(context, fix, action, success),
            Some((.., outlook)) => Some(Fix::advice(format!("{action} ({})", result(outlook, success)), None)),
        });
    }
    for (fix, change, _, outlook) in tried.filter(|(_, change, ..)| !matches!(change, ConfigChange::Engine(_))) {
        let action = action(&Cluster::default(), change, &finding.cause, outlook, false);
        fixes.extend(configure(context, fix, action, success).map(|fix| with_memory(fix, work, change)));
    }
    fixes
}

/// Adds to a change of accelerator whether the work's model fits there.
fn with_memory(fix: Fix, work: &Work, change: &ConfigChange) -> Fix {
    let (ConfigChange::SwitchAccelerator { memory, .. }, Some(engine)) = (change, &work.origin.engine) else {
        return fix;
    };
    let summary = format!("{}; {}", fix.summary, gpu_memory::on_accelerator(&engine.settings, memory.as_deref()));
    Fix { summary, ..fix }
}

/// Words the fix of a mistake in a file.
pub fn of_fault(context: &Context, finding: &Finding) -> Vec<Fix> {
    let worded = |fix: &finding::Fix| match fix {
        finding::Fix::Configure { change: ConfigChange::MendFault { advice }, .. } => {
            configure(context, fix, advice.clone(), "checked")
        }
        _ => None,
    };
    finding.fixes.iter().filter_map(worded).collect()
}

/// Words an edit that `--fix` has made. None of those depends on the cluster or the cause.
pub fn applied(applied: &AppliedFix) -> Fix {
    let action = action(&Cluster::default(), &applied.change, &Cause::Fits, Outlook::PlacedOnceFree, false);
    Fix::edit(&applied.files, action, &applied.edits, true)
}

/// `success` is what to say if the edits leave no finding about the same work.
fn configure(context: &Context, fix: &finding::Fix, action: String, success: &str) -> Option<Fix> {
    let finding::Fix::Configure { change, edits, outlook, is_automatic } = fix else { return None };
    if edits.is_empty() {
        return Some(Fix::advice(action, None));
    }
    let result = result(*outlook, success);
    let flags = match change {
        _ if *is_automatic => Some("--fix".to_owned()),
        ConfigChange::SwitchAccelerator { name, .. } if outlook.works() => {
            Some(format!("--fix --accelerator-type {}", shell_word(&model_of(name))))
        }
        _ => None,
    };
    let files = &context.preflight.files;
    let is_on_disk = files.0.iter().all(|file| file.path.is_some());
    let command = flags.filter(|_| is_on_disk).map(|flags| format!("{} {flags}", context.command));
    let edit = Fix::edit(files, format!("{action} ({result})"), edits, *is_automatic);
    Some(Fix { command, change: Some(change.clone()), ..edit })
}

fn result(outlook: Outlook, success: &str) -> &str {
    match outlook {
        Outlook::PlacedNow | Outlook::PlacedOnceFree => success,
        Outlook::Cured => "checked: that fixes this finding, though not the others",
        Outlook::MayFit => phrases::outlook(outlook),
        Outlook::StillBlocked => "that alone is not enough",
        Outlook::Unchecked => "not checked",
    }
}

fn action(cluster: &Cluster, change: &ConfigChange, cause: &Cause, outlook: Outlook, is_by_hand: bool) -> String {
    let group = |index: &usize| &cluster.spec.node_types[*index].name;
    match change {
        ConfigChange::MendFault { advice } => advice.clone(),
        ConfigChange::Respell { names } => {
            format!("write {}", and(names.iter().map(|(asked, meant)| format!("{meant} in place of {asked}"))))
        }
        ConfigChange::UseBuiltInOptions => {
            "ask with num_cpus, num_gpus or memory, and not under `resources`".to_owned()
        }
        ConfigChange::SwitchAccelerator { name, is_chosen: true, memory: Some(fit) } if fit.estimate.never_fits() => {
            format!("asking for {} is not enough, so `--fix` leaves it", model_of(name))
        }
        ConfigChange::SwitchAccelerator { name, is_chosen: true, .. } if outlook == Outlook::StillBlocked => {
            format!("asking for {} would not place it either, so `--fix` leaves it", model_of(name))
        }
        ConfigChange::SwitchAccelerator { name, is_chosen: true, .. } => format!("ask for {name}"),
        // An `accelerator_type` option cannot name a custom resource.
        ConfigChange::SwitchAccelerator { name, .. } if is_by_hand && !name.starts_with(ACCELERATOR_PREFIX) => {
            format!("if it can run on {}, ask for the custom resource {name} instead", model_of(name))
        }
        ConfigChange::SwitchAccelerator { name, .. } => format!("if it can run on {}, ask for that", model_of(name)),
        ConfigChange::Engine(_) => "change the engine's settings".to_owned(),
        ConfigChange::Shrink => "if it can do with less, ask for what one node has".to_owned(),
        ConfigChange::LoosenStrategy(strategy) => format!("if it need not be strict, use {}", strategy.name()),
        ConfigChange::FewerReplicas(count) => format!("if fewer will do, ask for {}", counted(*count, "replica")),
        ConfigChange::MaxReplicasPerNode(count) => format!("allow {count} on each node"),
        ConfigChange::MaxConcurrentTrials(count) => phrases::fewer_trials(*count),
        ConfigChange::Adjust(_) => "leave room for every operator".to_owned(),
        ConfigChange::AddBuiltIn { names } => match cluster.manager {
            Manager::KubeRay if names.first().is_some_and(|name| name == GPU) => {
                "give a worker group's first container an nvidia.com/gpu limit".to_owned()
            }
            Manager::Running => format!("add a node that has {}", and(names)),
            _ => format!("give a worker group {} in its resources", and(names)),
        },
        ConfigChange::AddAcceleratorGroup => {
            "add a worker group whose nodes have that accelerator, or stop asking for it".to_owned()
        }
        ConfigChange::AddNodes => "add nodes that suit it, or ask for less".to_owned(),
        ConfigChange::DeclareDeviceCount { name } => {
            format!("declare in the group's resources how many {name} one node has in all")
        }
        ConfigChange::DeclareResources { node_type, .. } if matches!(cause, Cause::Unadvertised { .. }) => {
            format!("declare it in {}, where the autoscaler reads it", group(node_type))
        }
        ConfigChange::DeclareResources { node_type, names } => {
            format!("if it can run on the nodes of group {}, declare {} there", group(node_type), and(names))
        }
        ConfigChange::DeclareResourcesByHand { names } => {
            let entries: Vec<String> = names.iter().map(|name| format!(r#"\"{name}\": 1"#)).collect();
            format!(
                r#"if it can run on a node that is there, declare the resource on that node; in rayStartParams that is resources: '"{{{}}}"'"#,
                entries.join(", ")
            )
        }
        ConfigChange::DeclareLabels { node_type, labels, is_known } => {
            let condition = if *is_known { "" } else { "if its nodes really have that, " };
            let labels = and(labels.iter().map(|(key, value)| format!("{key}={value}")));
            format!(
                "{condition}add {labels} to the `labels` of group {}, where the autoscaler reads it",
                group(node_type)
            )
        }
        ConfigChange::Resume => "turn suspend off".to_owned(),
        ConfigChange::RaiseLimits { sizes } if cluster.manager == Manager::Slurm => {
            format!(
                "ask Slurm for {} in all, with --nodes",
                counted(sizes.iter().map(|(_, workers)| workers + 1).sum(), "node")
            )
        }
        ConfigChange::RaiseLimits { sizes } if is_by_hand => {
            let each = |(index, nodes): &(usize, u64)| format!("{} of {}", counted(*nodes, "node"), group(index));
            format!("allow {}", and(sizes.iter().map(each)))
        }
        ConfigChange::RaiseLimits { sizes } => {
            let groups = and(sizes.iter().map(|(index, _)| format!("group {}", group(index))));
            let raise =
                |(field, count): (&Field, u64)| format!("{}{} to {count}", whose(cluster, sizes, field), field.name());
            format!(
                "for more nodes of {groups}, raise {}",
                and(edits::counts_for(cluster, sizes).into_iter().map(raise))
            )
        }
        ConfigChange::EnableAutoscaling => "turn the autoscaler on".to_owned(),
    }
}

/// Names the owner of a limit, where a fix raises more than one group's.
fn whose(cluster: &Cluster, sizes: &[(usize, u64)], field: &Field) -> String {
    if field.spot() == cluster.scaling.spot() && cluster.spec.max_workers.is_some() {
        return "the cluster's ".to_owned();
    }
    let has_field = |&&(index, _): &&(usize, u64)| {
        let group = &cluster.groups[index];
        [group.replicas.spot(), group.max.spot()].contains(&field.spot())
    };
    match sizes.iter().find(has_field) {
        Some(&(index, _)) if sizes.len() > 1 => format!("{}'s ", cluster.spec.node_types[index].name),
        _ => String::new(),
    }
}

/// Returns the model in an accelerator's resource name. A custom name such as ray-llm's has it in lower case.
pub fn model_of(name: &str) -> String {
    let model = resource::accelerator_model(name).unwrap_or_default();
    if name.starts_with(ACCELERATOR_PREFIX) { model.to_owned() } else { model.to_uppercase() }
}
