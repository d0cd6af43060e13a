use rayfit_core::finding::Code;
use schemars::JsonSchema;
use serde::Serialize;

use crate::shapes;

#[derive(Serialize, JsonSchema)]
pub struct Explanation {
    #[schemars(with = "shapes::Code")]
    pub code: Code,
    pub summary: &'static str,
    pub meaning: &'static str,
    pub example: &'static str,
    /// What to do, the likeliest first.
    pub next: &'static [&'static str],
}

impl Explanation {
    /// Says what a code means, with an example and the next steps.
    pub fn of(code: Code) -> Self {
        match code {
            Code::InvalidConfig => Self {
                code,
                summary: "the file would be refused",
                meaning: "Kubernetes, the KubeRay operator, `ray start` or Serve would reject this value, often only in \
                    a pod's log, long after the file was applied.",
                example: "`resources` in rayStartParams lacks its inner quotes, so the shell breaks the JSON and the \
                    worker exits at once.",
                next: &[
                    "Correct the marked line. The report shows the edit where only one can be meant, and `rayfit check \
                        FILE --fix` makes those of spelling and quoting.",
                ],
            },
            Code::ConfigMismatch => Self {
                code,
                summary: "the autoscaler misreads a worker group",
                meaning: "The autoscaler works out a group's resources from the manifest by rules of its own. Where the \
                    operator or the running node differs, it adds the wrong nodes, or none. It also knows only the \
                    labels that the group itself declares.",
                example: "Work asks for an `accelerator_type`. Ray detects it on a running node, but the group does not \
                    declare it, so the group never grows for that work.",
                next: &["State the amount or the accelerator in the group's own resources, as the report's edit does."],
            },
            Code::Unchecked => Self {
                code,
                summary: "`check` could not judge what it was given",
                meaning: "There is no Ray file, no cluster for the work, a model file that is missing, or a Ray file that \
                    does not parse or is a template. Or the work fits only one of several clusters. It may fit or \
                    not, so `check` does not pass it.",
                example: "A Serve config is checked alone, without the RayCluster that it will run on.",
                next: &[
                    "Give `check` what the report says is missing.",
                    "Where that is expected, pass `--allow unchecked`.",
                ],
            },
            Code::ApplicationFailed => Self {
                code,
                summary: "a Serve application is DEPLOY_FAILED or UNHEALTHY",
                meaning: "Serve could not build the application, or its replicas keep failing. It asks for no resources \
                    meanwhile, so nothing need be waiting. The report quotes the line of Serve's message that names the \
                    error.",
                example: "The import path is misspelt, or the model's constructor raises.",
                next: &[
                    "Read the whole error in `serve status`.",
                    "Correct the config with `rayfit app set`, or go back with `rayfit app rollback`.",
                ],
            },
            Code::NotAdmitted => Self {
                code,
                summary: "a queue or a quota has not admitted the job or its pods",
                meaning: "In rayfit's queue, a job waits for its turn, for resources or for its team's quota, which is a \
                    note. It is a warning if the end of every running job would not be enough, and an error if the \
                    queue's server has stopped. On Kubernetes, Kueue, Volcano or a ResourceQuota holds pods back before \
                    any node is looked for. That is an error if waiting cannot help, and a warning if other work has \
                    only to end.",
                example: "The head and a worker need 7 CPUs, and the one flavor that suits them has a quota of 4.",
                next: &[
                    "Ask for less, or have the quota raised.",
                    "For rayfit's queue, `rayfit queue` shows what is ahead, and changes a job's priority.",
                    "On Kubernetes, check the queue's name, and that the pods' selector and tolerations suit one of its flavors.",
                ],
            },
            Code::WrongCluster => Self {
                code,
                summary: "the driver is not on the cluster that has the machines",
                meaning: "With no address and no running Ray on its machine, `ray.init()` starts a new cluster of one \
                    node. A process can also find several clusters, or a head that has been replaced.",
                example: "vLLM prints \"Started a local Ray instance\" and waits for 16 GPUs, while `ray status` shows \
                    two idle nodes of 8.",
                next: &["Set `RAY_ADDRESS`, or pass `address=\"auto\"`, which fails where no cluster runs."],
            },
            Code::AddressMismatch => Self {
                code,
                summary: "a process uses an address by which Ray does not know the node",
                meaning: "Ray knows each node by one address, and serves the GCS, the dashboard and Ray Client on \
                    different ports. A host name, a loopback address, another interface or another port does not match.",
                example: "vLLM looks for its data-parallel master at 127.0.0.1, and Ray knows that node as 10.0.0.1.",
                next: &[
                    "Use the address that `ray list nodes` shows, also in `VLLM_HOST_IP` and `--data-parallel-address`.",
                    "Use port 6379 for `ray start`, 8265 for jobs, and 10001 after `ray://`.",
                ],
            },
            Code::GpuMemory => Self {
                code,
                summary: "the work does not fit the memory of its GPUs",
                meaning: "Ray counts GPUs and not their memory, so it places work that then fails. The model may be too \
                    large, its context too long, or another process may share the GPU. `check` finds the first two before \
                    launch, from the model's `config.json`: the weights and one request's KV cache exceed the engine's \
                    share of each GPU.",
                example: "The weights leave 2 GiB for vLLM's KV cache, and one request of the full length needs 16.",
                next: &[
                    "Lower `--max-model-len` or the batch size, or spread the model over more GPUs.",
                    "Run `rayfit check --fetch-models` for the context, the parallel size or the GPU with which it fits.",
                    "See in `nvidia-smi` whether another process holds memory, and raise `num_gpus` so that fewer share.",
                ],
            },
            Code::Backpressure => Self {
                code,
                summary: "Ray Data holds its operators back for its own budget",
                meaning: "Ray Data starts no task while the blocks that it has made fill its share of the object store, \
                    however many CPUs are free. Some backpressure is normal. It is a warning only if no task runs.",
                example: "A slow write leaves 58 GiB of blocks queued against a budget of 37 GiB, and 64 CPUs are idle.",
                next: &[
                    "Speed up the operator with the most queued blocks, or consume the output.",
                    "Make blocks smaller, or raise `--object-store-memory`.",
                ],
            },
            Code::UnexplainedError => Self {
                code,
                summary: "the text has an error whose cause rayfit does not know",
                meaning: "The report quotes the root exception, taken from inside wrappers such as `RayTaskError`, and \
                    says whether it may be about placement. An error that a task or an actor raised is not, since that \
                    work was placed.",
                example: "A job ends in `RayTaskError(KeyError)`, and the report quotes `KeyError: 'label'`.",
                next: &[
                    "Start from the quoted error.",
                    "If it may be about placement, run `rayfit why` on the cluster while the work waits.",
                ],
            },
            Code::JobFailed => Self {
                code,
                summary: "the job has failed",
                meaning: "Its entrypoint exited with an error, or Ray gave up starting it. Only `why --job` and \
                    `jobs --all` report this, since a job that has ended blocks nothing. The report quotes the \
                    line of Ray's message that names the error.",
                example: "The script raises an ImportError before it calls `ray.init`.",
                next: &["Read the whole log with `ray job logs ID`."],
            },
            Code::JobNotStarted => Self {
                code,
                summary: "a job stays PENDING, and nothing is starting it",
                meaning: "The agent on the head starts each submitted job. This job lacks no resources and no \
                    environment, and has not been started for 20 seconds, so that agent has hung or has been \
                    replaced.",
                example: "The head restarts a moment after the job is submitted, and the new agent knows nothing of \
                    it.",
                next: &[
                    "Read `dashboard_agent.log` on the head.",
                    "Submit the job again under a new id. `ray job stop` does nothing to a job that is PENDING.",
                ],
            },
            Code::OutOfMemory => Self {
                code,
                summary: "Ray kills workers because a node is low on memory",
                meaning: "Ray's memory monitor kills a worker when a node's memory is nearly full, and by default \
                    tries a task again for ever. One kill is a note, and a second is a warning. The report \
                    names the node and its largest users. A kill by the kernel leaves no such record, and \
                    shows as `crash-loop`.",
                example: "Eight tasks that each load 10 GiB run at once on a node with 64 GiB.",
                next: &[
                    "State each task's or actor's `memory`, so that Ray runs fewer on a node.",
                    "Use less memory, or larger nodes.",
                ],
            },
            Code::WorkerStartFailure => Self {
                code,
                summary: "no worker process starts for the work",
                meaning: "Ray has room for the work, and could not start a process for it. Usually its runtime \
                    environment could not be set up.",
                example: "`runtime_env` names a pip package that does not exist.",
                next: &["Correct the runtime environment. `runtime_env_setup-*.log` on the node has the whole \
                        installation."],
            },
            Code::CrashLoop => Self {
                code,
                summary: "an actor or a replica keeps dying and being started again",
                meaning: "It has died three times in a row, and Ray or Serve has started it again each time, so its \
                    callers wait and no error reaches them. The report quotes the last error that Ray has.",
                example: "An actor with `max_restarts=-1` crashes in each call, and the call is retried without \
                    limit.",
                next: &[
                    "Read its log with `ray logs actor --err --id ID`.",
                    "For a replica, go back to a config that worked with `rayfit app rollback`.",
                ],
            },
            Code::Starved => Self {
                code,
                summary: "smaller work keeps taking what is freed",
                meaning: "Ray reserves nothing for a request that waits. While another job keeps sending smaller \
                    tasks, each freed CPU or GPU goes to the next of them. It is reported once that has gone on for five \
                    minutes, or a long queue of tasks would make the wait last two.",
                example: "A group of 2 GPUs waits behind another job's 2,000 tasks of 1 GPU.",
                next: &[
                    "Stop the job that sends them, and start it again once the large request is placed.",
                    "Have that job keep fewer tasks in flight.",
                ],
            },
            Code::LaunchFailure => Self {
                code,
                summary: "nodes fail to start",
                meaning: "The autoscaler asked for a node and did not get one. This is reported even when nothing waits.",
                example: "The cloud account's GPU quota is used up, or the zone has no machine of that type left.",
                next: &[
                    "Read the reason in the report. Where Ray gives none, it is in \
                        `/tmp/ray/session_latest/logs/monitor.*` on the head.",
                    "Raise the quota, correct the node type, or add another type that suits the work.",
                ],
            },
            Code::PodUnschedulable => Self {
                code,
                summary: "Kubernetes has no room for a worker's pod",
                meaning: "Ray has asked for the worker, and Kubernetes' scheduler finds no machine for it. The report \
                    quotes the scheduler's reason.",
                example: "The pod asks for 16 CPUs, and a 16-CPU machine has a little less than that to give. Or it does \
                    not tolerate the GPU machines' taint.",
                next: &[
                    "Compare the group's requests, node selector and tolerations with `kubectl describe nodes`, and \
                        change them or add machines.",
                    "If a machine is being added, or a queue holds the pod, wait: its events show how far that is.",
                ],
            },
            Code::PodNotJoined => Self {
                code,
                summary: "a worker has not become a Ray node",
                meaning: "The manifest has a worker that the cluster lacks, so its resources do not exist for Ray. In \
                    `check`, the worker's Ray version differs from the head's, so it would not join.",
                example: "The pod stays in `Init:0/1`, because `wait-gcs-ready` cannot resolve the head's name under a \
                    custom cluster domain.",
                next: &[
                    "Run `rayfit why --cluster NAME`. It reads the pod's events and log, and tells the image, a volume, \
                        memory, DNS, the Ray version and the token apart.",
                    "Correct that, and delete the pod so that KubeRay makes a new one.",
                ],
            },
            Code::IdleReservation => Self {
                code,
                summary: "a placement group reserves the resources and does not use them",
                meaning: "A placement group keeps its bundles from all other work until it is removed or its creator \
                    ends, whether or not anything runs in it. Ray's status still shows them as unused.",
                example: "A training run fails in a notebook. Its group outlives the exception and holds every GPU, so \
                    the next try waits on an idle cluster.",
                next: &[
                    "Run `rayfit reclaim`. It names the group and its job, and offers to remove one in which nothing runs.",
                    "If work does run in the group, have it reserve less, or run the waiting work inside it.",
                    "To leak no more, make groups with `rayfit.reserve`.",
                ],
            },
            Code::MisspelledResource => Self {
                code,
                summary: "a resource's name is misspelt",
                meaning: "Ray takes any unknown name for a custom resource, and waits for a node that has it. This name \
                    differs from a real one in letter case, a separator or one typo, or is old Tune's `extra_cpu` or \
                    `extra_gpu`.",
                example: "`resources_per_worker={\"gpu\": 1}` asks for a custom resource called `gpu`, and not for a \
                    `GPU`.",
                next: &[
                    "Use the corrected request in the report, and start the work again.",
                    "For a Serve application, `rayfit app set NAME --rename-resource OLD=NEW` corrects a custom name in \
                        place.",
                ],
            },
            Code::WrongAccelerator => Self {
                code,
                summary: "it names one accelerator, and the cluster has others",
                meaning: "An accelerator type is a resource that must match exactly. A larger or newer GPU does not \
                    stand in for it.",
                example: "A model's config asks for an A10, the workers have T4s, and the application stays DEPLOYING.",
                next: &[
                    "If the work fits the other GPU's memory, which `check` can tell for an LLM, ask for it: `rayfit app \
                        set NAME --accelerator-type T4`, or in files `rayfit check FILE --fix --accelerator-type T4`.",
                    "Otherwise add a node with that accelerator, or declare it on a node that has it.",
                ],
            },
            Code::UnknownResource => Self {
                code,
                summary: "no node has the resource at all",
                meaning: "No node, and no node type that rayfit can see, has any of it. That can be true of `GPU` or \
                    `CPU` too.",
                example: "Ray runs in a container that was given no GPU. Or the head has `--num-cpus=0`, and no worker \
                    has joined.",
                next: &[
                    "See what the nodes have with `rayfit status`.",
                    "If a node should have it, declare it there: `--num-gpus` or `--resources` of `ray start`, or \
                        rayStartParams.",
                    "Otherwise add such a node, or leave the resource out of the request.",
                ],
            },
            Code::LabelMismatch => Self {
                code,
                summary: "no node satisfies its label selector",
                meaning: "No node that could hold the work matches its selector, or any fallback. `ray status` does not \
                    print selectors, so the work seems to wait beside free resources.",
                example: "The label is on the pod's template, which Ray never reads, and not in the worker group's own \
                    `labels`.",
                next: &[
                    "Compare the selector with the labels in the report, or in `ray list nodes`.",
                    "Relax the selector, or set the label: `ray start --labels`, or the group's `labels`.",
                ],
            },
            Code::MissingNode => Self {
                code,
                summary: "it is pinned to a node that is not there",
                meaning: "The work names one node, by id or by a `node:ADDRESS` resource, and no live node has that \
                    name.",
                example: "vLLM pins its first bundle to the address that it finds for itself, and Ray knows the machine \
                    by another. Or the node was replaced, and has a new id.",
                next: &[
                    "Pin it to an id or address that `ray list nodes` shows. For vLLM, set `VLLM_HOST_IP`.",
                    "Or drop the pin. For a node affinity, `soft=True` does that.",
                ],
            },
            Code::ExceedsNode => Self {
                code,
                summary: "a task, actor or bundle is larger than every node",
                meaning: "A task, an actor or a bundle must fit on a single node, and so must the whole of a STRICT_PACK \
                    group. More nodes of the same size do not help.",
                example: "A worker asks for 20 CPUs on a cluster of three 16-CPU machines.",
                next: &[
                    "Ask for no more than the nearest node in the report has, or split the work into more bundles.",
                    "If the bundles need not share a node, use PACK.",
                    "Otherwise add a larger node.",
                ],
            },
            Code::ExceedsCluster => Self {
                code,
                summary: "the request as a whole is larger than the cluster",
                meaning: "Each part may fit somewhere, but not all at once, even with nothing else running. A placement \
                    group starts whole or not at all.",
                example: "16 workers of 1 CPU on 16 CPUs, and the trainer takes one more for itself.",
                next: &[
                    "Ask for fewer bundles or replicas. The report says how many fit.",
                    "Or add nodes. `rayfit plan` finds the cheapest.",
                ],
            },
            Code::TooFewNodes => Self {
                code,
                summary: "STRICT_SPREAD needs more suitable nodes",
                meaning: "Each bundle must have a node of its own, however much room one node has.",
                example: "Three GPU bundles on a cluster of three nodes, one of which is a head without a GPU.",
                next: &["If bundles may share a node, use SPREAD.", "Otherwise ask for fewer bundles, or add nodes."],
            },
            Code::ReplicaCap => Self {
                code,
                summary: "Serve allows no more replicas on each node",
                meaning: "Every node with room has reached the deployment's `max_replicas_per_node`. Ray enforces that \
                    through a hidden resource, so the replica seems to wait beside free ones.",
                example: "Four replicas with `max_replicas_per_node: 1`, on two workers.",
                next: &["Raise `max_replicas_per_node`, run fewer replicas, or add nodes."],
            },
            Code::PlacerMiss => Self {
                code,
                summary: "it fits, and Ray does not find the arrangement",
                meaning: "Ray places a group's bundles one at a time, and never goes back on a choice. With bundles of \
                    different sizes it can fail for ever, and its autoscaler sees no need for a node. Ray also chooses nodes \
                    by their sums, so a task or an actor can wait on one whose free share of GPUs is split over devices.",
                example: "Bundles of 3, 2 and 2 CPUs on nodes of 4 and 3. Ray puts the 3 on the larger node, and one 2 \
                    is left over.",
                next: &[
                    "Create the group with the `bundle_label_selector` list, or the bundle order, in the report.",
                    "Or use `rayfit.reserve`, which pins the bundles for you.",
                    "Pin a task or an actor to the node in the report.",
                ],
            },
            Code::OutgrowsBundle => Self {
                code,
                summary: "its placement group has no room for it",
                meaning: "Work inside a placement group can use only that group's bundles, whatever is free outside. \
                    They are too small, or full of the group's own actors. All that a Tune trial starts runs inside the \
                    trial's group.",
                example: "A trial has three 1-CPU bundles, takes one itself, and starts four workers. Two wait for ever.",
                next: &[
                    "Give the group the bundle list in the report. In Tune, pass it to `PlacementGroupFactory`; \
                        `extra_cpu` no longer works.",
                    "Or start the work outside the group, with `scheduling_strategy=\"DEFAULT\"`.",
                ],
            },
            Code::Deadlock => Self {
                code,
                summary: "work holds resources while it waits for other work that needs them",
                meaning: "No holder can finish by itself, as far as Ray shows. A job's entrypoint keeps what the job's \
                    workers need; a Ray Data pool or a Train run leaves no room for the operator that feeds it; jobs \
                    each hold a part and wait for the rest; or parents wait for their children. Ray does not show what \
                    a driver or a parent is blocked on, so a finding that depends on that says \"likely\".",
                example: "Four Tune trials take all four CPUs, and each then starts a Train run that needs more.",
                next: &[
                    "Change the setting that the report names, such as `max_concurrent_trials`, `num_workers` or \
                        `--entrypoint-num-gpus`.",
                    "Between jobs, stop the one that the report names, and start it again later.",
                    "Or add a node.",
                ],
            },
            Code::FractionalSplit => Self {
                code,
                summary: "enough is free in total, but not on one device",
                meaning: "A fraction of a GPU must lie on a single GPU, and Ray never moves running work to make room.",
                example: "Two GPUs each have 0.4 free. Ray shows 0.8 free, and an actor that asks for 0.6 waits.",
                next: &[
                    "Choose fractions that fill a device together, such as 0.5 and 0.25.",
                    "Or end the holders that the report names, or add a node.",
                ],
            },
            Code::Fragmented => Self {
                code,
                summary: "enough is free in total, but not on one node",
                meaning: "What the work needs is spread over several nodes, or one node has the free GPUs and another \
                    the free CPUs.",
                example: "CPU-only actors have taken all the CPUs of the GPU node, so work that needs one of each waits \
                    beside idle GPUs.",
                next: &[
                    "Wait, if the holders are tasks. Otherwise end those that the report names, or add a node.",
                    "Keep small work off the scarce nodes, with a label selector or a custom resource.",
                ],
            },
            Code::Busy => Self {
                code,
                summary: "running work holds what it needs",
                meaning: "The work would fit if others ended. Tasks, Tune trials and equal actors that take turns do that \
                    by themselves. Any other actor keeps its resources for as long as it lives, even while it does \
                    nothing. Use that has no listed holder for two minutes may have been leaked by a raylet.",
                example: "An actor from an earlier notebook cell still holds the only GPU.",
                next: &[
                    "If it is a note, wait: this is an ordinary queue.",
                    "Otherwise end the holders that the report names, if they can be spared. `rayfit top` shows whether \
                        they use what they hold.",
                    "Or add nodes. `rayfit plan` finds the cheapest.",
                ],
            },
            Code::ScaleLimit => Self {
                code,
                summary: "more nodes would place it, and a limit forbids them",
                meaning: "A worker group, or the whole cluster, is at its maximum. Ray does not publish its limits, so \
                    without the manifest this is inferred and worded as likely.",
                example: "Five GPU replicas on a group of 1-GPU workers with `maxReplicas: 4`.",
                next: &[
                    "Give the manifest or `--cluster NAME` too, and the report says which limit to raise and how far.",
                    "Raise `maxReplicas` (KubeRay) or `max_workers`. A launcher file has one for each type, and one for \
                        the cluster.",
                    "Under a running RayService, raise it in the RayCluster too. KubeRay does not pass that change on.",
                ],
            },
            Code::AutoscalerStuck => Self {
                code,
                summary: "the autoscaler does not act",
                meaning: "A published node type would do, and after two minutes the autoscaler has still not asked for it. Or KubeRay's \
                    sidecar or `rayfit autoscale` has stopped.",
                example: "The sidecar has exited on an error. Under autoscaler v2 it is not restarted until the head pod \
                    is.",
                next: &[
                    "Read its log: `kubectl logs HEAD_POD -c autoscaler`, or `/tmp/ray/session_latest/logs/monitor.*` on \
                        the head.",
                    "Correct what it complains of, and start it again.",
                ],
            },
            Code::NodeStarting => Self {
                code,
                summary: "nodes that may suit it are on their way",
                meaning: "The autoscaler has asked for nodes, or can and has yet to.",
                example: "A GPU machine takes some minutes to boot and pull a large image.",
                next: &[
                    "Wait. `rayfit status --watch` shows the nodes as they join.",
                    "If none comes, ask again. On Kubernetes add `--cluster NAME`, which shows what holds the pod up.",
                ],
            },
            Code::StaleDemand => Self {
                code,
                summary: "the request's owner is gone",
                meaning: "A pending group's creator is gone, or an actor or task waits in a group that has been removed. \
                    Such a group can still take room later, and make an autoscaler add nodes.",
                example: "An interrupted run leaves a detached placement group pending.",
                next: &[
                    "Run the `rayfit reclaim` command in the report.",
                    "For a task, call `ray.cancel()` or end its job.",
                ],
            },
            Code::SlowStart => Self {
                code,
                summary: "it is placed, and is still starting",
                meaning: "Resources are not the cause. Its runtime environment is being installed, or its constructor is \
                    running.",
                example: "`runtime_env` installs torch on a new node, or a replica downloads its model's weights.",
                next: &[
                    "Follow a constructor with `ray logs actor --id ID`, and an installation in \
                        `/tmp/ray/session_latest/logs/runtime_env_setup-*.log` on its node.",
                    "Put large packages and weights in the image.",
                ],
            },
            Code::NeedMoreInput => Self {
                code,
                summary: "the input does not show the cause",
                meaning: "More than one cause agrees with what is shown, and rayfit does not guess. It is a note when \
                    nothing in the input suggests that work is stuck.",
                example: "Plain `ray status` shows 8 CPUs free, and not whether any one node has the 4 that are asked \
                    for.",
                next: &[
                    "Run the command in the report. `rayfit why` on the cluster sees the most, and then `ray status -v | \
                        rayfit why -`.",
                    "In `check`, declare what the files leave open, or add `--address`.",
                ],
            },
            Code::Undecided => Self {
                code,
                summary: "the search ran out of steps",
                meaning: "rayfit found no placement and ruled none out. That says nothing about whether Ray will place \
                    the work. Where hundreds of different requests wait on a large cluster, the newest are not examined.",
                example: "A group with many bundles of different sizes would fill the cluster almost exactly.",
                next: &["Use fewer different bundle sizes, or leave more room. Both help Ray's own placer too."],
            },
            Code::Fits => Self {
                code,
                summary: "there is room for it",
                meaning: "Nothing that rayfit can see is in the way. The work is about to start, the text is stale, or \
                    the cause is one that the input hides.",
                example: "A warning in a log was printed before the workers joined.",
                next: &[
                    "If it still waits, run `rayfit why` on the cluster, with the GCS's address: text hides label \
                        selectors, and the dashboard a slow runtime environment.",
                ],
            },
        }
    }
}
