//! Solved fixes in words and code.

use std::collections::BTreeSet;

use rayfit_core::capacity::Holder;
use rayfit_core::finding::{self, Cause, Change, Finding, Helps, Launch, Outlook};
use rayfit_core::framework::{self, Recognizer};
use rayfit_core::jobs::Owner;
use rayfit_core::model::{Demand, GroupState, Id, JobIndex, Kind, Replica, Request, Resources, Snapshot, Source};

use super::fix::{Data, Fix};
use super::{holders, job_waits, settings};
use crate::shell::{self, ClusterFlags};
use crate::{kubectl, phrases, python};

/// Words the solved fixes of a finding. `flags` reach the same cluster.
pub fn of(snapshot: &Snapshot, finding: &Finding, flags: &ClusterFlags) -> Vec<Fix> {
    let demand = finding.waiting.first().map(|&index| &snapshot.demands[index]);
    let limited = |fix: Fix, helps: &Helps| match helps {
        Helps::All => fix,
        Helps::Only(positions) => {
            let shapes = positions.iter().map(|&at| phrases::bundles(&snapshot.demands[finding.waiting[at]].request));
            let summary = format!("{}; this helps only {}", fix.summary, phrases::and(shapes));
            Fix { summary, helps: Some(positions.clone()), ..fix }
        }
    };
    let solved = finding.fixes.iter().filter_map(|fix| match fix {
        finding::Fix::Rewrite { change, request, outlook } => {
            let mut fix = rewrite(demand?, *change, request, *outlook);
            if let Some(framework) = finding.framework {
                fix = settings::restate(fix, framework, demand?, *change, request, flags);
            }
            fix.summary = format!("{} ({})", fix.summary, phrases::outlook(*outlook));
            Some(settings::with_model_files(fix, snapshot, demand?, *change))
        }
        finding::Fix::Resize { resize, outlook } => settings::resize(snapshot, finding, resize, *outlook, flags),
        finding::Fix::StopJobs { jobs } => Some(stop_jobs(snapshot, finding, jobs, flags)),
        finding::Fix::RemoveGroups { groups, one_at_a_time, helps } => {
            Some(limited(remove_groups(snapshot, groups, *one_at_a_time, flags), helps))
        }
        finding::Fix::EndWork { holders, helps } => Some(limited(end_work(snapshot, holders, flags), helps)),
        // Only a check has a config to change.
        finding::Fix::Configure { .. } => None,
        finding::Fix::Launch { nodes, workers } => Some(launch(snapshot, nodes, *workers)),
        finding::Fix::AddNodes { count, each, outlook, helps } => {
            let waiting =
                finding.waiting.iter().map(|&index| snapshot.demands[index].count).fold(0, u64::saturating_add);
            Some(limited(add_nodes(*count, each, *outlook, waiting > 1), helps))
        }
    });
    solved.collect()
}

fn add_nodes(count: u64, each: &Resources, outlook: Outlook, several_wait: bool) -> Fix {
    let scope = if several_wait { ", to place one of them" } else { "" };
    let when = if outlook == Outlook::PlacedOnceFree { " (it then fits once room is free)" } else { "" };
    Fix {
        kind: "add-nodes",
        summary: format!("add {} with at least {}{scope}{when}", phrases::counted(count, "node"), phrases::shape(each)),
        data: Some(Data::Nodes { count, resources: each.clone(), outlook }),
        ..Fix::default()
    }
}

fn launch(snapshot: &Snapshot, nodes: &[Launch], workers: Option<u64>) -> Fix {
    let is_by_hand = snapshot.autoscaler.as_ref().is_some_and(|autoscaler| autoscaler.is_off);
    let setting = if is_by_hand { "replicas" } else { "maxReplicas (or max_workers)" };
    let added = nodes.iter().map(|each| phrases::counted(each.count, &format!("{} worker", each.node_type)));
    let raise = |each: &Launch| match nodes.len() {
        1 => format!("{setting} to {}", each.replicas),
        _ => format!("{}'s {setting} to {}", each.node_type, each.replicas),
    };
    let mut raises: Vec<String> = nodes.iter().filter(|each| each.is_over_limit).map(raise).collect();
    raises.extend(workers.map(|workers| format!("the cluster's max_workers to {workers}")));
    let how = if raises.is_empty() { String::new() } else { format!(": raise {}", phrases::and(raises)) };
    Fix {
        kind: "launch",
        summary: format!("add {}{how} (checked: that makes room)", phrases::and(added)),
        command: raise_limits(snapshot, nodes, is_by_hand),
        data: Some(Data::Launch { nodes: nodes.to_vec(), max_workers: workers }),
        ..Fix::default()
    }
}

/// Returns the command that lets a RayCluster have these nodes.
fn raise_limits(snapshot: &Snapshot, nodes: &[Launch], is_by_hand: bool) -> Option<String> {
    let (cluster, mut steps) = (snapshot.ray_cluster.as_ref()?, Vec::new());
    for Launch { node_type, replicas, .. } in nodes.iter().filter(|each| each.is_over_limit) {
        let index = cluster.groups.iter().position(|(name, _)| name == node_type)?;
        let is_above_max = cluster.groups[index].1.is_some_and(|max| max < *replicas);
        let fields = [is_by_hand.then_some("replicas"), is_above_max.then_some("maxReplicas")];
        let counts: Vec<_> = fields.into_iter().flatten().map(|field| (field, *replicas)).collect();
        steps.extend(kubectl::group_steps(index, node_type, &counts));
    }
    let target =
        format!("raycluster {} -n {}", shell::shell_word(&cluster.name), shell::shell_word(&cluster.namespace));
    (!steps.is_empty()).then(|| kubectl::patch(&target, &steps))
}

fn rewrite(demand: &Demand, change: Change, request: &Request, outlook: Outlook) -> Fix {
    let action = match change {
        Change::GrowGroup if demand.waiters.is_empty() => {
            "give the group one bundle like the last for each worker; in Tune, pass them to PlacementGroupFactory"
                .to_owned()
        }
        // Without an index, small work can take the one bundle that larger work needs.
        Change::GrowGroup if request.runs().count() > 1 => {
            format!("{}; start each worker with its own bundle's index", phrases::rewrite(change, request))
        }
        Change::PinBundles if demand.kind != Kind::Group => "pin it to a node that has room".to_owned(),
        _ => phrases::rewrite(change, request),
    };
    let (python, data) = match (&demand.request.bundles[..], &request.bundles[..]) {
        ([before], [after]) if demand.kind != Kind::Group && change != Change::GrowGroup => {
            let options = python::options(before, after);
            (python::options_call(&options), Data::Work { change, outlook, options })
        }
        _ => {
            let bundles = request.bundles.iter().map(|bundle| bundle.resources.clone()).collect();
            let bundle_label_selector = python::selectors(request);
            (
                python::group(request),
                Data::Group { change, outlook, bundles, strategy: request.strategy, bundle_label_selector },
            )
        }
    };
    Fix { kind: "rewrite", summary: action, python: Some(python), data: Some(data), ..Fix::default() }
}

fn remove_groups(snapshot: &Snapshot, groups: &[usize], one_at_a_time: bool, flags: &ClusterFlags) -> Fix {
    let groups: Vec<_> = groups.iter().map(|&index| &snapshot.groups[index]).collect();
    let names = phrases::and(groups.iter().map(|group| holders::group_name(group)));
    let summary = match (groups.iter().any(|group| group.state == GroupState::Created), one_at_a_time) {
        (false, _) => format!("remove {names}"),
        (true, false) => format!("unless work is about to use it, remove {names} (checked: that makes room)"),
        (true, true) => format!(
            "unless work is about to use it, remove {names} (checked: that makes room, though not for all that waits at once)"
        ),
    };
    let ids: Vec<Id> = groups.iter().map(|group| group.id.clone()).collect();
    Fix {
        kind: "remove-groups",
        summary,
        command: reclaim_command(snapshot, &ids, flags),
        data: Some(Data::Holders { ids }),
        ..Fix::default()
    }
}

/// Only the GCS can remove.
pub(crate) fn removal_flags(snapshot: &Snapshot, flags: &ClusterFlags) -> ClusterFlags {
    if snapshot.source == Source::Dashboard || snapshot.is_through_queue {
        ClusterFlags::new(Some("HEAD:6379"), None)
    } else {
        flags.clone()
    }
}

/// Returns the command that removes these groups or actors without asking.
pub(crate) fn reclaim_command(snapshot: &Snapshot, ids: &[Id], flags: &ClusterFlags) -> Option<String> {
    reclaim(snapshot, ids, "--yes", flags)
}

/// An id that is not plain hex, as in an edited snapshot, gets no command.
pub(super) fn reclaim(snapshot: &Snapshot, ids: &[Id], consent: &str, flags: &ClusterFlags) -> Option<String> {
    let flags = removal_flags(snapshot, flags);
    let short: Vec<&str> = ids.iter().map(|id| phrases::short_id(id)).collect();
    (!ids.is_empty() && ids.iter().all(|id| phrases::is_rays_id(id)))
        .then(|| format!("rayfit reclaim {} {consent}{flags}", short.join(" ")))
}

/// This is running work, so the command has no `--yes`: it shows what would end, and asks.
fn end_work(snapshot: &Snapshot, holders: &[Holder], flags: &ClusterFlags) -> Fix {
    let id = |holder: &Holder| match *holder {
        Holder::Group(index) => snapshot.groups[index].id.clone(),
        Holder::Work(index) => snapshot.work[index].id.clone(),
    };
    let ids: Vec<Id> = holders.iter().map(id).collect();
    let (jobs, frameworks) = (JobIndex::new(&snapshot.jobs), Recognizer::new(snapshot));
    let owners: BTreeSet<Option<Owner>> =
        holders.iter().map(|&holder| Owner::of_holder(snapshot, &jobs, holder)).collect();
    // Ray cannot end a task from outside, and a framework fails or asks again if a part of it is taken away.
    let can_go_alone = |holder: &Holder| match *holder {
        Holder::Group(index) => frameworks.of_group(&snapshot.groups[index]).is_none(),
        Holder::Work(index) => {
            let work = &snapshot.work[index];
            work.kind == Kind::Actor
                && !work.is_entrypoint()
                && Replica::named(&work.name).is_none()
                && framework::of_class(work.class()).is_none()
        }
    };
    let (command, aside) = match owners.first().filter(|_| owners.len() == 1).copied().flatten() {
        _ if holders.iter().all(can_go_alone) => (reclaim(snapshot, &ids, "--force", flags), None),
        Some(Owner::Application(name)) => (Some(format!("rayfit app stop {}{flags}", shell::shell_word(name))), None),
        Some(Owner::Job(job)) => {
            let stop = snapshot.jobs[job].submission_id().map(|id| flags.job_command("stop", id));
            (None, stop.map(|stop| format!("; `{stop}` ends its whole job")))
        }
        None => (None, None),
    };
    let titles = phrases::and(holders::holders(snapshot, holders).iter().map(holders::Holder::title));
    Fix {
        kind: "end-work",
        summary: format!("ending {titles} would make room, if that work can be spared{}", aside.unwrap_or_default()),
        command,
        data: Some(Data::Holders { ids }),
        ..Fix::default()
    }
}

fn stop_jobs(snapshot: &Snapshot, finding: &Finding, jobs: &[usize], flags: &ClusterFlags) -> Fix {
    let stop = |&job: &usize| snapshot.jobs[job].submission_id().map(|id| flags.job_command("stop", id));
    let commands: Option<Vec<String>> = jobs.iter().map(stop).collect();
    let named = job_waits::jobs(snapshot, jobs);
    let how = if commands.is_some() { format!("stop {named}") } else { format!("end the driver of {named}") };
    let summary = match finding.cause {
        Cause::JobDeadlock { .. } => {
            format!("{how}, the smallest that can give way, and start it again later (checked: the rest then fit)")
        }
        _ => format!("if it can be spared, {how}, and start it again once this is placed (checked: that makes room)"),
    };
    Fix {
        kind: "stop-jobs",
        summary,
        command: commands.map(|commands| commands.join(" && ")),
        data: Some(Data::Jobs { jobs: jobs.iter().map(|&job| snapshot.jobs[job].id.clone()).collect() }),
        ..Fix::default()
    }
}
