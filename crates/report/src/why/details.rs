//! Further evidence for a finding, in sentences.

use std::collections::BTreeSet;

use rayfit_core::finding::{Cause, Class, Finding, Severity};
use rayfit_core::model::{
    Amount, DeadNode, Framework, Gap, Kind, Resources, Snapshot, Source, Table, Unlisted, resource,
};
use rayfit_core::place::Proof;

use super::evidence::misfit;
use super::{failures, holders, job_waits, queue, signs, sizing};
use crate::phrases;

/// Returns the notes under a finding.
pub fn of(snapshot: &Snapshot, finding: &Finding) -> Vec<String> {
    let mut details = Vec::new();
    let died = |node: &DeadNode| {
        let when = snapshot.age(node.died_at).map(|age| format!(" {} ago", phrases::age(age))).unwrap_or_default();
        format!("node {} ({}) had it, and died{when}", phrases::node_id(&node.id), node.address)
    };
    let last_dead = |had: &dyn Fn(&DeadNode) -> bool| {
        snapshot.dead_nodes.iter().filter(|node| had(node)).max_by_key(|node| node.died_at).map(died)
    };
    match &finding.cause {
        Cause::MisspelledResource { names } if names.iter().all(|(asked, meant)| asked.eq_ignore_ascii_case(meant)) => {
            let is_group = finding.waiting.first().is_some_and(|&index| snapshot.demands[index].kind == Kind::Group);
            // A group's fix shows the right spelling itself.
            details.extend((!is_group).then(|| {
                format!("the spelling is {}", phrases::and(names.iter().map(|(_, meant)| phrases::quoted(meant))))
            }));
        }
        Cause::UnknownResource { names } => {
            let present = snapshot
                .resource_names()
                .into_iter()
                .filter(|name| !name.starts_with(resource::NODE_PREFIX) && *name != resource::OBJECT_STORE);
            details.extend(
                Some(phrases::and(present))
                    .filter(|names| !names.is_empty())
                    .filter(|_| snapshot.inventories().any(|listed| listed.unlisted != Unlisted::Unknown))
                    .map(|names| format!("the cluster has {names}")),
            );
            details.extend(last_dead(&|node| names.iter().any(|name| node.resources.has(name))));
        }
        Cause::MissingNode { pins } => {
            details.extend(last_dead(&|node| pins.iter().any(|pin| *pin == node.id || node.resources.has(pin))));
            let addresses: BTreeSet<_> = snapshot.nodes.iter().filter_map(|node| node.address.as_deref()).collect();
            if pins.iter().any(|pin| resource::is_node_pin(pin)) && !addresses.is_empty() {
                details.push(format!("the nodes' addresses are {}", phrases::and(addresses)));
            }
        }
        Cause::LabelMismatch { .. } if !finding.scarce.is_empty() => {
            details.push(
                "the text shows no labels, but all else that it needs is free, which leaves its selector".to_owned(),
            );
        }
        Cause::LabelMismatch { constraints } => details.extend(constraints.iter().map(|constraint| {
            let running = snapshot.nodes.iter().filter_map(|node| node.labels.as_ref());
            let node_types = snapshot.autoscaler.iter().flat_map(|autoscaler| &autoscaler.node_types);
            let all_labels = running.chain(node_types.map(|node_type| &node_type.labels));
            let values = all_labels.filter_map(|labels| labels.get(&constraint.key)).collect();
            phrases::label_values(&constraint.key, values)
        })),
        Cause::OutgrowsBundle { group: Some(group), .. } => {
            let group = &snapshot.groups[*group];
            details.push(format!("{} has {}", holders::group_name(group), phrases::bundles(&group.request())));
        }
        Cause::PodNotJoined { pods } | Cause::PodUnschedulable { pods } | Cause::PodNotAdmitted { pods } => {
            details.extend(super::pods::details(snapshot, pods))
        }
        Cause::Failing { failure, .. } => details.extend(failures::details(&snapshot.failures[*failure].error)),
        Cause::JobFailed { .. } => {
            let error = failures::job_of(snapshot, finding).and_then(|job| job.error.as_ref());
            details.extend(error.into_iter().flat_map(failures::details));
        }
        Cause::NotAdmitted => details.extend(queue::details(snapshot, finding)),
        Cause::JobNotStarted { has_supervisor } => details.push(match has_supervisor {
            true => "its entrypoint has its resources and its environment, and has not been told to run".to_owned(),
            false => "nothing has asked Ray for its entrypoint's resources, so it waits for none".to_owned(),
        }),
        Cause::AutoscalerStuck { .. } => details.extend(snapshot.autoscaler.as_ref().and_then(|it| it.stopped.clone())),
        Cause::ScaleLimit { .. } | Cause::NodeStarting { .. } | Cause::NeedMoreInput(_) => {
            details.extend(finding.proof.as_ref().map(|proof| format!("as it is now, {}", misfit(proof))));
        }
        Cause::Busy | Cause::ExceedsCluster | Cause::TooFewNodes
            if snapshot.autoscaler.as_ref().is_some_and(|it| it.is_off) =>
        {
            details.push("no node will be added, as the manifest does not set enableInTreeAutoscaling".to_owned());
        }
        _ => {}
    }
    if finding.severity > Severity::Note && matches!(finding.cause, Cause::Busy | Cause::Fragmented) {
        let unlisted = unlisted_use(snapshot, finding);
        details.extend(
            (!unlisted.is_empty())
                .then(|| format!("{} is in use by no task or actor that Ray lists", phrases::shape(&unlisted))),
        );
    }
    details.extend(job_waits::details(snapshot, finding));
    details.extend(signs::details(snapshot, finding));
    details.extend(sizing::detail(snapshot, finding));
    if finding.framework == Some(Framework::Jobs) {
        details.push("the job stays PENDING meanwhile, and by default Ray fails it after 15 minutes".to_owned());
    }
    details.extend(replica_cap(snapshot, finding));
    details.extend(rays_own_word(snapshot, finding));
    details.extend(of_any_job(snapshot, finding));
    let is_held = finding.code().class() == Class::Held && finding.cause != Cause::ReplicaCap;
    if let Some(proof @ (Proof::Crowded { .. } | Proof::TooFewNodes { .. } | Proof::NoDomain(_))) =
        finding.proof.as_ref().filter(|_| is_held)
    {
        details.push(misfit(proof));
    }
    details
}

/// What is in use of the scarce resources with no holder, where the source lists holders and no task runs.
pub fn unlisted_use(snapshot: &Snapshot, finding: &Finding) -> Resources {
    let lists_holders = snapshot.source == Source::Gcs && snapshot.shows_all(Table::Actors);
    // Among running tasks, some are always too new to be listed.
    let has_tasks = |name: &str| snapshot.work.iter().any(|work| work.kind == Kind::Task && work.resources.has(name));
    let names = finding.scarce.iter().filter(|name| lists_holders && !has_tasks(name));
    names.map(|name| (name, snapshot.unlisted_use(name).at_least)).collect()
}

/// The share of a node that Serve's `max_replicas_per_node` gives each replica.
pub fn replica_share(snapshot: &Snapshot, finding: &Finding) -> Option<Amount> {
    let bundles = finding.waiting.iter().flat_map(|&index| snapshot.demands[index].request.bundles.first());
    bundles
        .flat_map(|bundle| bundle.resources.iter())
        .find(|(name, _)| resource::is_implicit(name))
        .map(|(_, share)| share)
}

fn replica_cap(snapshot: &Snapshot, finding: &Finding) -> Option<String> {
    let cap = Amount::ONE.fits(replica_share(snapshot, finding)?);
    Some(format!("it has Serve's max_replicas_per_node={cap}, which Ray shows as a node:__internal_implicit_resource"))
}

/// Warns that a request is known only from the autoscaler's events, which name no job.
fn of_any_job(snapshot: &Snapshot, finding: &Finding) -> Option<String> {
    const WARNING: &str =
        "this may be another job's request, since Ray copies the autoscaler's lines into every job's log";
    let mut demands = finding.waiting.iter().map(|&index| &snapshot.demands[index]);
    let is_only_log = snapshot.source == Source::Text && snapshot.gaps.contains(&Gap::NodeSizes);
    (is_only_log && demands.any(|demand| demand.refused && demand.waiters.is_empty())).then(|| WARNING.to_owned())
}

/// Returns true if the finding asks for an accelerator type of which the text does not give the amount.
pub fn hides_accelerator(snapshot: &Snapshot, finding: &Finding) -> bool {
    let is_hidden =
        |name: &str| resource::accelerator_model(name).is_some() && !snapshot.usage(name).total.is_bounded();
    finding.waiting.iter().any(|&index| snapshot.demands[index].request.total().names().any(is_hidden))
}

/// Quoted where the finding rests on it, or where it is all that is known.
fn rays_own_word(snapshot: &Snapshot, finding: &Finding) -> Option<String> {
    let mut demands = finding.waiting.iter().map(|&index| &snapshot.demands[index]);
    let (demand, rejection) = demands.find_map(|demand| Some((demand, demand.rejection.as_ref()?)))?;
    let is_hidden = |names: &[String]| names.iter().any(|name| !snapshot.usage(name).total.is_zero());
    let is_inferred = match &finding.cause {
        Cause::UnknownResource { names }
        | Cause::MissingNode { pins: names }
        | Cause::WrongAccelerator { asked: names, .. } => is_hidden(names),
        Cause::NeedMoreInput(_) | Cause::Fragmented => true,
        Cause::Busy => finding.proof.is_none(),
        _ => matches!(finding.proof, Some(Proof::Rejected(_))),
    };
    let shape = if finding.waiting.len() > 1 { "these".to_owned() } else { phrases::shape(&rejection.shape) };
    is_inferred.then(|| match (rejection.even_when_empty, demand.refused) {
        (true, true) => format!("the autoscaler says that no node type holds {shape}"),
        (true, false) => format!("Ray says that no running node holds {shape}; an autoscaler may yet add one"),
        (false, true) => format!("the autoscaler adds no node for {shape}: no type suits, or a limit is reached"),
        (false, false) => format!("Ray says that no node has room for {shape} now"),
    })
}
