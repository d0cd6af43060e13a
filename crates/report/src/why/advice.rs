//! Next steps that cannot be solved: where to look, and what to change outside the request.

use rayfit_core::capacity::Holder;
use rayfit_core::diagnose::Owners;
use rayfit_core::finding::{self, Cause, Finding, Severity, Unsettled};
use rayfit_core::model::{Gap, Job, Phase, Snapshot, Source, Unseen, resource};

use super::fix::Fix;
use super::signs::{AUTOSCALER_LOG, RUNTIME_ENV_LOG};
use super::{failures, queue};
use crate::shell::ClusterFlags;

const LIVE: Option<&str> = Some("rayfit why");

/// KubeRay leaves a group's replicas and limits out when it compares a RayService with its running cluster.
const RAYSERVICE_LIMITS: &str =
    "under a RayService, edit its running RayCluster too, since KubeRay does not pass a change of limits on to it";
const RAY_CLUSTERS: Option<&str> = Some("kubectl get rayclusters -A -L ray.io/originated-from-cr-name");

/// Returns the advice for a finding's cause, if there is any. `flags` reach the same cluster.
pub fn of(snapshot: &Snapshot, finding: &Finding, flags: &ClusterFlags) -> Option<Fix> {
    let is_text = snapshot.source == Source::Text;
    // `ray status -v` hides Serve's implicit resources.
    let lacks_status = snapshot.gaps.iter().any(|gap| matches!(gap, Gap::NodeSizes | Gap::Demands));
    let status_would_help = (lacks_status || super::details::hides_accelerator(snapshot, finding))
        && super::details::replica_share(snapshot, finding).is_none();
    let is_resized = finding.fixes.iter().any(|fix| matches!(fix, finding::Fix::Resize { .. }));
    let say = |summary: &str, command: Option<&str>| Some(Fix::advice(summary, command));
    match &finding.cause {
        Cause::UnknownResource { names } if names.iter().any(|name| name == resource::GPU) => say(
            "if a node does have GPUs, Ray was started without them: check --num-gpus and the container's GPU limit",
            None,
        ),
        Cause::UnknownResource { names } if names.iter().any(|name| name == resource::CPU) => {
            say("a head started with --num-cpus=0 runs no work; check that the workers have joined", None)
        }
        Cause::UnknownResource { .. } | Cause::WrongAccelerator { .. } => say(
            "if a node does suit it, declare the resource there: `ray start --resources`, or `resources` in rayStartParams",
            None,
        ),
        Cause::LabelMismatch { .. } => {
            say("`ray list nodes` shows the nodes' labels, and `ray start --labels` sets them", None)
        }
        Cause::MissingNode { pins } if pins.iter().any(|pin| resource::is_node_pin(pin)) => {
            say("pin it to an address that `ray list nodes` shows; for vLLM, set VLLM_HOST_IP to it", None)
        }
        Cause::Busy | Cause::Fragmented | Cause::FractionalSplit { .. } | Cause::IdleReservation { wholly: true }
            if finding.may_be_pinned && finding.severity > Severity::Note =>
        {
            say(
                "work of this size seems tied to one node by NodeAffinitySchedulingStrategy; make room on that node, or pass soft=True",
                Some("rayfit status"),
            )
        }
        Cause::IdleReservation { wholly: true } if is_text => {
            say("on the cluster, this names the group and its job, and offers to free it", Some("rayfit reclaim"))
        }
        Cause::IdleReservation { .. } if is_text => {
            say("on the cluster, this names the group, its job, and how to free it", LIVE)
        }
        Cause::Busy | Cause::Fragmented | Cause::FractionalSplit { .. }
            if is_text && finding.severity == Severity::Warning =>
        {
            say("tasks will give it back and actors may not; on the cluster, this names the holders", LIVE)
        }
        Cause::Busy | Cause::Fragmented | Cause::FractionalSplit { .. }
            if finding.severity > Severity::Note && !super::details::unlisted_use(snapshot, finding).is_empty() =>
        {
            Some(leak(snapshot, finding, flags))
        }
        Cause::IdleReservation { .. } if is_held_by_own_reserve(snapshot, finding) => say(
            "the job's own `with rayfit.reserve(...)` holds it; run this work in that group, or outside the block",
            None,
        ),
        Cause::Busy | Cause::Fragmented | Cause::FractionalSplit { .. }
            if finding.severity > Severity::Note && !is_resized && is_held_by_own_work(snapshot, finding) =>
        {
            say("its own job or application holds some of that; have it start fewer at once, or ask for less", None)
        }
        Cause::IdleReservation { wholly: false } if finding.severity > Severity::Note => {
            say("have that group reserve only what its work uses, or run this work inside it", None)
        }
        Cause::OutgrowsBundle { group: None, .. } => {
            say("give the group a bundle for each of its workers; on the cluster, this prints the list", LIVE)
        }
        Cause::ExceedsNode | Cause::ExceedsCluster | Cause::TooFewNodes if finding.fixes.is_empty() => {
            say("ask for less, or add nodes that are large enough", None)
        }
        Cause::Failing { failure, .. } => Some(failures::advice(&snapshot.failures[*failure], flags)),
        Cause::JobFailed { reason } => {
            Some(failures::advice_for_job(failures::job_of(snapshot, finding)?, *reason, flags))
        }
        Cause::NotAdmitted => queue::advice(snapshot, finding, flags),
        Cause::JobNotStarted { .. } => say(
            "the agent on the head has hung or been replaced: once it answers, submit the job again under a new id; on the head, this shows its log",
            Some("tail -n 50 /tmp/ray/session_latest/logs/dashboard_agent.log"),
        ),
        Cause::Starved { .. } => say(
            "have that job keep fewer tasks in flight, with ray.wait, so that it leaves room; Ray reserves nothing for what waits",
            None,
        ),
        Cause::GroupsExceedCluster if !is_resized => {
            say("end the job, and start it again with fewer GPUs for each role, or with its roles colocated", None)
        }
        Cause::DataDeadlock if !is_resized => say(
            "have the operators or the workers ask for less, so that each operator has room for one task or actor",
            None,
        ),
        Cause::JobDeadlock { .. } => {
            say("to prevent this, have each job ask for all that it needs in one placement group", None)
        }
        Cause::Deadlock if !is_resized => {
            say("have the parents hold less of it, or run fewer of them at once (in Tune, max_concurrent_trials)", None)
        }
        Cause::ScaleLimit { .. } if snapshot.ray_cluster.is_some() && !finding.fixes.is_empty() => {
            say("make the same edit in your manifest, or the next cluster has the old limit", None)
        }
        Cause::ScaleLimit { likely: true, .. } if !finding.fixes.is_empty() => say(
            &format!("in a launcher file, check the max_workers of the whole cluster too; {RAYSERVICE_LIMITS}"),
            None,
        ),
        Cause::ScaleLimit { .. } if finding.severity > Severity::Note && finding.fixes.is_empty() => say(
            &format!(
                "raise maxReplicas (KubeRay) or max_workers (cluster launcher), for the group and for the cluster; {RAYSERVICE_LIMITS}"
            ),
            None,
        ),
        Cause::ScaleLimit { .. } if finding.severity > Severity::Note => say(RAYSERVICE_LIMITS, RAY_CLUSTERS),
        Cause::AutoscalerStuck { .. } if snapshot.autoscaler.as_ref().is_some_and(|it| it.stopped.is_some()) => say(
            "its log says why; under autoscaler v2 the container is not restarted until the head pod is",
            Some("kubectl logs -l ray.io/node-type=head -c autoscaler --tail 100"),
        ),
        Cause::LaunchFailure { .. } | Cause::AutoscalerStuck { .. } => say(
            "check quota, capacity and the node type's settings; the autoscaler's log on the head has the rest",
            Some(AUTOSCALER_LOG),
        ),
        Cause::PodNotJoined { pods } | Cause::PodUnschedulable { pods } | Cause::PodNotAdmitted { pods } => {
            Some(super::pods::advice(snapshot, pods))
        }
        Cause::ApplicationFailed { application } => {
            let name = crate::shell::shell_word(&snapshot.failed_applications[*application].name);
            say(
                "`serve status` has the whole error; this shows the config, which `rayfit app set` or `rollback` changes",
                Some(&format!("rayfit app show {name}{flags}")),
            )
        }
        Cause::StaleDemand { is_group: false } => {
            let waiters = finding.waiting.iter().flat_map(|&index| &snapshot.demands[index].waiters);
            let actors: Vec<_> = waiters.filter_map(|waiter| waiter.id.clone()).take(32).collect();
            Some(match super::fixes::reclaim_command(snapshot, &actors, flags) {
                Some(command) => {
                    Fix::advice("end the actors; for a task, call ray.cancel() or end its job", Some(&command))
                }
                None => Fix::advice("end it with ray.kill() or ray.cancel(), or end its job", None),
            })
        }
        Cause::SlowStart { phase: Phase::Constructing } => {
            say("its log shows how far it has got: `ray logs actor --id ID`", None)
        }
        Cause::SlowStart { .. } => say("on its node, this shows the installation", Some(RUNTIME_ENV_LOG)),
        Cause::Fits if is_text => say(
            "if it still waits, the text is stale or hides the cause, such as a selector or Serve's max_replicas_per_node; ask the cluster",
            LIVE,
        ),
        Cause::NeedMoreInput(Unsettled::Demands | Unsettled::Totals | Unsettled::NodeRoom)
            if is_text && status_would_help =>
        {
            say("run this on the cluster", Some("ray status -v | rayfit why -"))
        }
        Cause::NeedMoreInput(Unsettled::NewNodes) => say("give the cluster's manifest too, which shows them", None),
        Cause::NeedMoreInput(_) if is_text => say("run this on the cluster", LIVE),
        Cause::NeedMoreInput(Unsettled::NodeTypes) => {
            say("ask again in 20 s, when the autoscaler has had time to act", LIVE)
        }
        Cause::NeedMoreInput(_) if snapshot.source == Source::Dashboard => {
            say("ask the GCS, on the head or through a port-forward", Some("rayfit why --address localhost:6379"))
        }
        Cause::NeedMoreInput(Unsettled::Request(Unseen::Affinity)) => say(
            "look for NodeAffinitySchedulingStrategy(soft=False) in its code, and compare with each node's room",
            Some("rayfit status"),
        ),
        _ => None,
    }
}

fn is_held_by_own_work(snapshot: &Snapshot, finding: &Finding) -> bool {
    let owners = Owners::of(snapshot, finding);
    finding.holders.iter().any(|&holder| owners.own(holder))
}

fn is_held_by_own_reserve(snapshot: &Snapshot, finding: &Finding) -> bool {
    let owners = Owners::of(snapshot, finding);
    let is_reserves = |holder| matches!(holder, Holder::Group(index) if snapshot.groups[index].is_open_reservation());
    finding.holders.iter().any(|&holder| is_reserves(holder) && owners.own(holder))
}

/// What a raylet has leaked inside a placement group goes with that group, so the node's other work can stay.
fn leak(snapshot: &Snapshot, finding: &Finding, flags: &ClusterFlags) -> Fix {
    const LEAKED: &str = "if no task runs with its events turned off, the raylet has leaked it";
    let demands = || finding.waiting.iter().map(|&index| &snapshot.demands[index]);
    if finding.waiting.is_empty() || demands().any(|demand| demand.inside.is_none()) {
        let summary = format!("{LEAKED}: restart Ray on that node, which this names");
        return Fix::advice(summary, Some(&format!("rayfit status{flags}")));
    }
    let job = demands().flat_map(|demand| &demand.waiters).find_map(|waiter| snapshot.job(waiter.job.as_deref()?));
    let stop = job.and_then(Job::submission_id).map(|id| flags.job_command("stop", id));
    Fix::advice(format!("{LEAKED}: stop the job, which frees it with the group, and start it again"), stop.as_deref())
}
