//! A finding's first line.

use rayfit_core::capacity::Holder;
use rayfit_core::finding::{Cause, Finding, Severity, Unsettled};
use rayfit_core::model::{Kind, Phase, Selector, Snapshot, Source, Strategy, Unseen, resource};
use rayfit_core::place::Proof;

use super::evidence::misfit;
use super::{failures, job_waits, queue, signs};
use crate::explain::Explanation;
use crate::phrases::{self, and, or, quoted};

/// Says in one sentence why the work waits.
pub fn of(snapshot: &Snapshot, finding: &Finding) -> String {
    let scarce = || and(&finding.scarce);
    let is = if finding.scarce.len() > 1 { "are" } else { "is" };
    let proof = || finding.proof.as_ref().map_or_else(String::new, misfit);
    match &finding.cause {
        Cause::UnknownResource { names } => format!("no node has {}", or(names.iter().map(quoted))),
        Cause::MisspelledResource { names } => phrases::misspelled(names),
        Cause::WrongAccelerator { asked, offered, .. } => {
            format!("it asks for {}, and the cluster has {}", and(asked), and(offered))
        }
        Cause::LabelMismatch { constraints } if constraints.iter().all(|constraint| constraint.values.is_empty()) => {
            format!("it must stay within one {}, and no node has that label", and(constraints.iter().map(|c| &c.key)))
        }
        Cause::LabelMismatch { constraints } => {
            format!(
                "no node that it can use matches {}",
                phrases::selector(&Selector::from_iter(constraints.iter().cloned()))
            )
        }
        Cause::MissingNode { pins } => {
            let pins = pins.iter().map(|pin| pin.strip_prefix(resource::NODE_PREFIX).unwrap_or(phrases::node_id(pin)));
            format!("it is pinned to node {}, which is not in the cluster", or(pins))
        }
        Cause::ExceedsNode => exceeds_node(snapshot, finding),
        Cause::ExceedsCluster | Cause::TooFewNodes => proof(),
        Cause::ReplicaCap => "max_replicas_per_node allows no more replicas on the nodes that have room".to_owned(),
        Cause::IdleReservation { wholly } => idle(snapshot, finding, *wholly),
        Cause::Busy => format!("the {} that it needs {is} {}", scarce(), held_by(snapshot, finding)),
        Cause::Fragmented => {
            format!("enough {} is free in total, but not on one node", asked(snapshot, finding))
        }
        Cause::FractionalSplit { .. } if finding.severity == Severity::Error => {
            format!("fractions do not span devices: {}", proof())
        }
        Cause::FractionalSplit { likely } => {
            let devices = and(finding.scarce.iter().filter(|name| resource::is_per_device(name)));
            format!("enough {devices} is free in total, but {}not on one device", if *likely { "likely " } else { "" })
        }
        Cause::OutgrowsBundle { too_small: true, .. } => {
            format!("it needs more {} than its placement group's bundles have", scarce())
        }
        Cause::OutgrowsBundle { group, .. } => {
            let by = if group.is_some() && !finding.holders.is_empty() {
                "held by the group's own actors"
            } else {
                "all in use"
            };
            format!(
                "it runs inside a placement group whose {} {is} {by}, and cannot use what is free outside",
                scarce()
            )
        }
        Cause::Deadlock => {
            format!(
                "likely deadlock: the {} that it needs {is} held by parents, in mid-task, of work that waits",
                scarce()
            )
        }
        Cause::EntrypointDeadlock { likely } => job_waits::entrypoint(snapshot, finding, *likely),
        Cause::JobDeadlock { .. } => job_waits::cycle(snapshot, finding),
        Cause::Queued => {
            format!("it waits its turn: the {} that it needs {is} {}", scarce(), held_by(snapshot, finding))
        }
        Cause::DataDeadlock => job_waits::data(snapshot, finding),
        Cause::PoolTooLarge => job_waits::pool_too_large(snapshot, finding),
        Cause::GroupsExceedCluster => job_waits::groups(snapshot, finding),
        Cause::Starved { senders, .. } => job_waits::starved(snapshot, finding, senders),
        Cause::Failing { failure, .. } => failures::summary(snapshot, &snapshot.failures[*failure]),
        Cause::JobFailed { reason } => {
            failures::job_of(snapshot, finding).map(|job| failures::of_job(job, *reason)).unwrap_or_default()
        }
        Cause::NotAdmitted => queue::summary(snapshot, finding),
        Cause::JobNotStarted { .. } => {
            format!("{} is PENDING, and Ray's job agent is not starting it", job_waits::jobs(snapshot, &finding.jobs))
        }
        Cause::PlacerMiss { .. }
            if finding.waiting.iter().all(|&at| snapshot.demands[at].request.bundles.len() == 1) =>
        {
            "a node has room, but Ray compares only totals, and can keep choosing one whose free share is split over devices"
                .to_owned()
        }
        Cause::PlacerMiss { sometimes } => format!("it {}", phrases::placer_miss(*sometimes)),
        Cause::ScaleLimit { node_types, likely } => scale_limit(snapshot, node_types, *likely),
        Cause::LaunchFailure { failure } => launch_failure(snapshot, *failure),
        Cause::NodeStarting { nodes } if nodes.is_empty() => {
            "the autoscaler can add a node for it, and has yet to".to_owned()
        }
        Cause::NodeStarting { nodes } => {
            format!("nodes are on their way: {}", and(nodes.iter().map(|n| format!("{} x {}", n.count, n.node_type))))
        }
        Cause::PodNotJoined { pods } | Cause::PodUnschedulable { pods } | Cause::PodNotAdmitted { pods } => {
            super::pods::summary(snapshot, pods)
        }
        Cause::ApplicationFailed { application } => {
            let failed = &snapshot.failed_applications[*application];
            let state = if failed.has_given_up { "failed to deploy" } else { "is unhealthy" };
            let error = failed.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            format!("Serve application {} {state}{error}", quoted(&failed.name))
        }
        Cause::AutoscalerStuck { node_types } if node_types.is_empty() => "the autoscaler is not running".to_owned(),
        Cause::AutoscalerStuck { node_types } => {
            format!("a node of type {} would do, and the autoscaler has not asked for one", or(node_types))
        }
        Cause::StaleDemand { is_group: true } => {
            "whoever asked for this placement group is gone, and nothing waits for it".to_owned()
        }
        Cause::StaleDemand { is_group: false } => {
            "its placement group has been removed, so it can never start".to_owned()
        }
        Cause::SlowStart { .. } if !pending_jobs(snapshot, finding).is_empty() => {
            let jobs = pending_jobs(snapshot, finding);
            let has_environment = jobs.iter().any(|&job| snapshot.jobs[job].has_runtime_env);
            let what = if has_environment { "runtime environment is being set up" } else { "process is starting" };
            format!(
                "{} {} PENDING while the entrypoint's {what}",
                job_waits::jobs(snapshot, &jobs),
                if jobs.len() > 1 { "are" } else { "is" }
            )
        }
        Cause::SlowStart { phase: Phase::Constructing } => {
            "it is placed, and its constructor is still running".to_owned()
        }
        Cause::SlowStart { .. } => "it is placed, and its worker or runtime environment is still starting".to_owned(),
        Cause::Reported(sign) => signs::summary(snapshot, *sign),
        Cause::Fits => "there is room for it now".to_owned(),
        Cause::NeedMoreInput(unsettled) => need_more_input(snapshot, finding, *unsettled),
        Cause::Undecided { is_unexamined: true } => {
            "too many different requests wait, so only those that have waited longest were examined".to_owned()
        }
        Cause::Undecided { is_unexamined: false } => {
            "the search for a placement ran out of steps, with none found and none ruled out".to_owned()
        }
        // A diagnosis never gives these. The reports of `check` and `app` word them.
        Cause::ActorSelectorIgnored { .. }
        | Cause::TrialOverflow(_)
        | Cause::TrialDeadlock { .. }
        | Cause::OperatorStarved(_)
        | Cause::ReplicaLimit { .. }
        | Cause::JointLimit { .. }
        | Cause::Unadvertised { .. }
        | Cause::NeedsNodes(_)
        | Cause::NeedsOtherApplicationsGone
        | Cause::Update(_)
        | Cause::GpuMemory(_)
        | Cause::HeadsNotDivisible { .. }
        | Cause::RanksCannotSpan
        | Cause::ConfigFault { .. }
        | Cause::Unchecked { .. }
        | Cause::Undeclared { .. } => Explanation::of(finding.code()).summary.to_owned(),
    }
}

/// Returns the jobs whose entrypoints are starting, if nothing else in the finding is.
fn pending_jobs(snapshot: &Snapshot, finding: &Finding) -> Vec<usize> {
    let job = |holder: &Holder| match *holder {
        Holder::Work(index) if snapshot.work[index].is_entrypoint() => {
            snapshot.job_index(snapshot.work[index].job.as_ref()?)
        }
        _ => None,
    };
    finding.holders.iter().map(job).collect::<Option<_>>().unwrap_or_default()
}

fn asked(snapshot: &Snapshot, finding: &Finding) -> String {
    let asked = finding.waiting.first().map(|&index| snapshot.demands[index].request.total()).unwrap_or_default();
    and(asked.names().filter(|name| !resource::is_marker(name)))
}

fn exceeds_node(snapshot: &Snapshot, finding: &Finding) -> String {
    let Some(request) = finding.waiting.first().map(|&index| &snapshot.demands[index].request) else {
        return String::new();
    };
    let is_restricted = request.needs_labels() || request.total().names().any(resource::is_marker);
    let node = if is_restricted { "no node that it can use" } else { "no node" };
    match &finding.proof {
        Some(Proof::TooLarge { need, .. } | Proof::Rejected(need))
            if request.strategy == Strategy::StrictPack && request.bundles.len() > 1 =>
        {
            format!("STRICT_PACK needs {} on one node, and {node} has that much", phrases::shape(need))
        }
        Some(Proof::TooLarge { need, .. } | Proof::Rejected(need)) => {
            format!("{node} is large enough for {}", phrases::shape(need))
        }
        _ => format!("{node} can hold all its bundles, as STRICT_PACK requires"),
    }
}

fn idle(snapshot: &Snapshot, finding: &Finding, wholly: bool) -> String {
    let idle = finding
        .scarce
        .iter()
        .map(|name| (name, snapshot.usage(name)))
        .filter(|(_, usage)| !usage.idle.at_least.is_zero());
    let amounts: Vec<String> = idle
        .map(|(name, usage)| match (usage.idle.exact(), usage.total.exact()) {
            (Some(idle), Some(total)) if idle == total && total.floor() > 1 && !resource::is_bytes(name) => {
                format!("all {total} {name}")
            }
            _ => phrases::quantity(name, usage.idle.at_least),
        })
        .collect();
    let all_counted = snapshot
        .groups
        .iter()
        .filter(|group| group.unused.values().any(|unused| finding.scarce.iter().any(|name| unused.has(name))))
        .count()
        == finding.holders.len();
    let amounts = if (all_counted || finding.holders.is_empty()) && !amounts.is_empty() {
        and(amounts)
    } else {
        and(&finding.scarce)
    };
    match (wholly, finding.holders.len()) {
        (true, 0 | 1) => format!("a placement group that runs nothing reserves {amounts}"),
        (true, groups) => format!("{groups} placement groups that run nothing reserve {amounts}"),
        (false, 1) => format!("a placement group reserves {amounts} that none of its work claims"),
        (false, _) => format!("placement groups reserve {amounts} that none of their work claims"),
    }
}

fn held_by(snapshot: &Snapshot, finding: &Finding) -> String {
    let has = |wanted: Kind| {
        finding.holders.iter().any(|holder| match *holder {
            Holder::Group(_) => wanted == Kind::Group,
            Holder::Work(index) => snapshot.work[index].kind == wanted && !snapshot.work[index].is_entrypoint(),
        })
    };
    let kinds = [(Kind::Actor, "actors"), (Kind::Group, "placement groups in use"), (Kind::Task, "running tasks")];
    let is_entrypoint =
        |holder: &Holder| matches!(*holder, Holder::Work(index) if snapshot.work[index].is_entrypoint());
    let entrypoints = finding.holders.iter().any(is_entrypoint).then_some("jobs' entrypoints");
    match and(kinds.into_iter().filter(|(kind, _)| has(*kind)).map(|(_, name)| name).chain(entrypoints)) {
        none if none.is_empty()
            && finding.scarce.iter().any(|name| !snapshot.usage(name).reserved.at_least.is_zero()) =>
        {
            "in use, by work in placement groups or outside".to_owned()
        }
        none if none.is_empty()
            && finding.severity > Severity::Note
            && !super::details::unlisted_use(snapshot, finding).is_empty() =>
        {
            "in use, and Ray lists no holder".to_owned()
        }
        none if none.is_empty() && finding.proof.is_none() && snapshot.source == Source::Text => {
            "held by other work, or by placement groups".to_owned()
        }
        none if none.is_empty() => "in use by tasks or actors".to_owned(),
        holders => format!("held by {holders}"),
    }
}

fn scale_limit(snapshot: &Snapshot, node_types: &[String], likely: bool) -> String {
    if likely {
        return format!(
            "more {} nodes would do, and the autoscaler adds none: likely a limit is reached",
            or(node_types)
        );
    }
    let published = snapshot.autoscaler.iter().flat_map(|autoscaler| &autoscaler.node_types);
    let limits = published
        .filter(|kind| node_types.contains(&kind.name))
        .filter_map(|kind| Some(format!("{} at {}", kind.name, kind.max?)));
    format!("more nodes would do, but the autoscaler caps {}", and(limits))
}

fn launch_failure(snapshot: &Snapshot, index: usize) -> String {
    let Some(failure) = snapshot.autoscaler.as_ref().map(|autoscaler| &autoscaler.failures[index]) else {
        return String::new();
    };
    let when = snapshot.age(failure.at).map(|age| format!(" {} ago", phrases::age(age))).unwrap_or_default();
    let reason = if failure.reason.is_empty() { String::new() } else { format!(": {}", failure.reason) };
    format!("a node of type {} failed to launch{when}{reason}", failure.node_type)
}

fn need_more_input(snapshot: &Snapshot, finding: &Finding, unsettled: Unsettled) -> String {
    let known = match unsettled {
        Unsettled::Totals => {
            return format!(
                "too little {} is free, and the text does not show how much there is in total",
                and(&finding.scarce)
            );
        }
        Unsettled::Demands => "the text does not show what waits, which `ray status` lists under \"Demands\"",
        Unsettled::NodeRoom if snapshot.resource_names().is_empty() => "the text does not show what the cluster has",
        Unsettled::NodeRoom if super::details::hides_accelerator(snapshot, finding) => {
            "the text does not show which accelerator types the nodes have"
        }
        Unsettled::NodeRoom => "it depends on how the resources are split over nodes, which is not shown",
        Unsettled::Occupants => "placement groups hold what it needs, and the text does not show whether they use it",
        Unsettled::GroupRoom => "it runs inside a placement group whose bundles are not shown",
        Unsettled::NodeTypes => "no running node suits it, and the autoscaler has neither added one nor refused",
        Unsettled::NewNodes => {
            "a new node may suit it, but the node types do not show the labels or amounts that it needs"
        }
        Unsettled::Request(Unseen::Strategy) => "it would fit under PACK, and its strategy is not shown",
        Unsettled::Request(Unseen::Affinity) => {
            "some nodes have room and others are full; it may be tied to one by a node affinity, which Ray does not show"
        }
    };
    known.to_owned()
}
