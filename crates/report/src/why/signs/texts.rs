//! What is said of each sign in a text.
//!
//! `{name}` stands for one of the symptom's values. A part in square brackets is left out if it lacks a value, and
//! doubled brackets are plain ones.

use rayfit_core::model::Sign;

pub const RUNTIME_ENV_LOG: &str = "tail /tmp/ray/session_latest/logs/runtime_env_setup-*.log";
pub const AUTOSCALER_LOG: &str = "tail -n 100 /tmp/ray/session_latest/logs/monitor.*";
const DESCRIBE_PODS: &str = "kubectl describe pods -l ray.io/is-ray-node=yes | rayfit why -";
const LIVE: &str = "rayfit why";

/// The first line of a sign's finding, and the next step.
pub struct Text {
    pub summary: &'static str,
    pub advice: &'static str,
    pub command: Option<&'static str>,
}

const fn advise(summary: &'static str, advice: &'static str) -> Text {
    Text { summary, advice, command: None }
}

const fn run(summary: &'static str, advice: &'static str, command: &'static str) -> Text {
    Text { summary, advice, command: Some(command) }
}

const fn needs_status(summary: &'static str) -> Text {
    run(summary, "run this on the cluster", "ray status -v | rayfit why -")
}

/// Returns what is said of a sign.
pub fn of(sign: Sign) -> Text {
    match sign {
        Sign::AffinityFailed => run(
            "its node affinity names a node that is gone, or that can never hold it",
            "pass soft=True, or the id of a live node that is large enough",
            "ray list nodes",
        ),
        Sign::NoTrialResources => run(
            "a trial starts work for which its placement group has no bundle",
            "give the group a bundle for each of its workers; on the cluster, this prints the list",
            LIVE,
        ),
        Sign::BundleIndex => advise(
            "work asks for bundle[ {index}] of a placement group that has too few[ bundles: {count}]",
            "give the group a bundle for each worker; where a framework colocates its roles, give each role the \
             same number of GPUs",
        ),
        Sign::TooFewBundles => advise(
            "vLLM[ needs {asked} devices, and] runs in a placement group that has too few[: {count}]",
            "give that group one bundle of one GPU for each of tensor_parallel_size x pipeline_parallel_size, \
             or lower these",
        ),
        Sign::GroupRemoved => advise(
            "its placement group was removed, so it can never start",
            "keep the group's creator alive, or make the group with lifetime='detached'",
        ),
        Sign::VllmWithoutRay => advise(
            "vLLM needs[ {asked}] GPUs, and keeps to this machine, which has too few[: {count}]",
            "to use the other nodes, add --distributed-executor-backend ray; otherwise lower -tp or -pp",
        ),
        Sign::TooManyLocalRanks => advise(
            "vLLM puts[ {asked}] data-parallel ranks on its master node[ {address}], whose free GPUs hold \
             fewer[: {count}]",
            "set --data-parallel-size-local[ {count}], so that the other ranks go to other nodes",
        ),
        Sign::TooFewGpusInCluster => run(
            "vLLM needs more GPUs than the cluster has",
            "lower --tensor-parallel-size or --pipeline-parallel-size, or see that all nodes have joined",
            "ray status",
        ),
        Sign::AggregatorsTooLarge => advise(
            "Ray Data's shuffle needs all its[ {count}] aggregators at once, and they take more than the \
             cluster has",
            "lower num_partitions or DataContext.max_hash_shuffle_aggregators, or add nodes",
        ),
        Sign::AggregatorsWait => advise(
            "Ray Data's shuffle needs all its[ {count}] aggregators at once, and some find no room",
            "a shuffle keeps an actor for each partition: lower num_partitions or \
             DataContext.max_hash_shuffle_aggregators",
        ),
        Sign::PoolsTakeAllCpus => advise(
            "Ray Data's actor pools hold all its[ {cpus}] CPUs and wait for input, so the tasks that would make \
             it cannot run",
            "make a pool smaller with compute=ActorPoolStrategy(size=N), or give a GPU stage num_cpus=0",
        ),
        Sign::TrialsFillCluster => advise(
            "[{waiting} ]trials wait their turn: those that run hold {held}, which leaves too little for \
             another",
            "to run more at once, have each trial ask for less with tune.with_resources, or add nodes",
        ),
        Sign::SizesDisagree => advise(
            "the framework refuses its own settings, whose amounts do not go together",
            "make the settings that the message names agree",
        ),
        Sign::MemoryKill => run(
            "Ray killed[ {count}] workers because their node[ {address}] ran low on memory[, with {used} of \
             {total} GB in use]; this is the host's memory, not a GPU's",
            "state each task's or actor's `memory`, or raise its num_cpus, so that fewer share a node; or use \
             larger nodes. This lists the largest users",
            "ray logs raylet.out --node-ip {address}",
        ),
        Sign::KernelKill => advise(
            "a process was killed at the memory limit of its container, its Slurm step or its machine",
            "raise that limit, or lower --object-store-memory and the work's own use",
        ),
        Sign::GpuTaken => run(
            "another process holds too much of the GPU's memory[: {free} of {total} GiB is free]",
            "end that process or lower --gpu-memory-utilization; Ray does not count GPU memory, and this shows \
             who holds it",
            "nvidia-smi",
        ),
        Sign::ContextTooLong => advise(
            "beside the weights, the GPUs have too little memory for one request of the model's full length[, \
             {asked} tokens]",
            "lower --max-model-len[ to {count}], or raise --gpu-memory-utilization or --tensor-parallel-size",
        ),
        Sign::NoKvCache => advise(
            "the model's weights leave no GPU memory for its KV cache",
            "raise the tensor parallel size or the engine's share (--gpu-memory-utilization; in SGLang \
             --mem-fraction-static), or quantise the model",
        ),
        Sign::GpuOutOfMemory => run(
            "the work was placed, and then ran out of GPU memory",
            "lower the batch size, spread the model over more GPUs, or raise num_gpus so that fewer share one; \
             Ray does not count GPU memory",
            "nvidia-smi",
        ),
        Sign::Backpressure => advise(
            "Ray Data holds back its operators for its own object store budget[, with {used} of {limit} taken], \
             and uses no CPU",
            "consume the output or drop what keeps its blocks; make blocks smaller; or give Ray Data more with \
             --object-store-memory or execution_options.resource_limits",
        ),
        Sign::PartialBackpressure => advise(
            "Ray Data's object store budget is full[, with {used} of {limit} taken], so its operators leave \
             CPUs unused",
            "speed up the operator that has the most queued blocks, make blocks smaller, or raise \
             --object-store-memory",
        ),
        Sign::VersionMismatch => advise(
            "a process cannot join because its versions differ from the cluster's[: {versions}]",
            "install the same Ray and Python on every node, in the driver, and in any runtime environment",
        ),
        Sign::RuntimeEnvFailed => run(
            "a runtime environment could not be set up",
            "correct the runtime_env, or raise its config.setup_timeout_seconds if it is only slow; on its \
             node, this shows the installation",
            RUNTIME_ENV_LOG,
        ),
        Sign::ProcessLimit => run(
            "workers cannot start at a limit on processes, threads, open files or ports",
            "Ray starts a worker for each CPU that it counts, so pass num_cpus (--num-cpus) for what the job \
             was granted; or raise the limit before `ray start`",
            "ulimit -u -n",
        ),
        Sign::WorkersCrash => run(
            "worker processes crash as they start, before they register with Ray",
            "see that the workers' environment has the cluster's Ray and Python, also under `uv run`; on their \
             node, this shows their error",
            "tail -n 50 /tmp/ray/session_latest/logs/raylet.err",
        ),
        Sign::WorkersDoNotRegister => run(
            "worker processes do not register with Ray in time",
            "pass num_cpus (--num-cpus) for the cores that the job has, so that fewer start at once; for slow \
             imports or `uv run`, raise RAY_worker_register_timeout_seconds",
            "tail -n 50 /tmp/ray/session_latest/logs/raylet.err",
        ),
        Sign::RayletGone => run(
            "a process could not register with its node's raylet, which had stopped answering",
            "under Slurm or in a container, pass ray.init(num_cpus=N) for the cores that the job has, since Ray \
             starts a worker for each core of the machine; otherwise this shows why",
            "tail -n 50 /tmp/ray/session_latest/logs/{raylet.out,dashboard_agent.log}",
        ),
        Sign::ApplicationFailed => run(
            "a Serve application[ {subject}] has failed to deploy, or is unhealthy",
            "fix its error, which this shows in full; `rayfit app rollback` goes back to the config before",
            "serve status",
        ),
        Sign::ReplicaRestarts => run(
            "a Serve replica fails as it starts, and Serve keeps starting it again",
            "fix the error in its constructor or its runtime_env, which this shows in full",
            "serve status",
        ),
        Sign::KeepsDying => run(
            "work keeps dying and being started again[: {count} times in this text]",
            "this shows how each actor ended; if its log has nothing, `dmesg` on its node shows a kill for \
             memory",
            "ray list actors --filter state=DEAD --detail",
        ),
        Sign::ClientOnWrongPort => advise(
            "Ray Client was pointed at port {port}, which is not the one that it uses by default",
            "connect to the client server, on port 10001 of the head: ray://{host}:10001",
        ),
        Sign::GcsOnWrongPort => advise(
            "a process looks for the GCS at {address}, which is the port of the dashboard or of Ray Client",
            "use the head's --port, 6379 by default; port 10001 needs ray:// before the address, and 8265 is \
             for `ray job`",
        ),
        Sign::JobsOnWrongPort => advise(
            "`ray job` was pointed at {address}, which is the port of the GCS or of Ray Client",
            "use the dashboard's address, on port 8265 of the head",
        ),
        Sign::NoRayletAtAddress => run(
            "the driver's machine has no raylet under the address[ {address}] that the driver uses",
            "run `ray start --address` on that machine, pass its --node-ip-address to ray.init as \
             _node_ip_address, or use `ray job submit`; this lists the addresses",
            "ray list nodes",
        ),
        Sign::OtherRaylet => run(
            "a process uses an address[, {address},] under which Ray knows no raylet; that is often harmless",
            "if the node does not join or get work, pass `ray start` the right --node-ip-address; this lists \
             the addresses",
            "ray list nodes",
        ),
        Sign::DataParallelMaster => run(
            "vLLM looks for its data-parallel master at an address[, {address},] by which Ray knows no live \
             node",
            "set --data-parallel-address (VLLM_DP_MASTER_IP) to the address that this shows for vLLM's own node",
            "ray list nodes",
        ),
        Sign::VllmAddresses => run(
            "vLLM's workers are placed, but vLLM and Ray use different addresses for their nodes",
            "on each node, set VLLM_HOST_IP to its --node-ip-address before `ray start`; this lists the \
             addresses",
            "ray list nodes",
        ),
        Sign::LoopbackPeer => run(
            "a worker gave its peers a loopback address, as when its host name resolves to one",
            "on each node, set GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME to the interface that has Ray's \
             address; this lists them",
            "ip -brief address",
        ),
        Sign::OwnInstance => advise(
            "the driver started a Ray of its own on one machine, so it likely sees none of the others",
            "start the head with `ray start --head`, join the others to it, and set RAY_ADDRESS or pass \
             ray.init(address='auto')",
        ),
        Sign::SeveralClusters => advise(
            "several Ray clusters run on this machine, and nothing says which is meant",
            "set RAY_ADDRESS, or --address, to the one that has the machines",
        ),
        Sign::HeadReplaced => advise(
            "a process belongs to an earlier cluster than the one that now answers at its address",
            "the head was restarted: start Ray again on each worker, or give the GCS fault tolerance",
        ),
        Sign::AutoscalerConfig => run(
            "the autoscaler refuses its config, and so adds no nodes",
            "correct that value, bearing in mind that a node type's resources must be whole numbers; this marks \
             the line",
            "rayfit check CONFIG",
        ),
        Sign::AutoscalerCrashed => run(
            "the autoscaler is failing, and adds no nodes meanwhile",
            "fix the error and start it again; on the head, this shows its log",
            AUTOSCALER_LOG,
        ),
        Sign::AutoscalerAtLimit => {
            advise("the autoscaler wants more workers than a group's limit allows", "raise that group's maxReplicas")
        }
        Sign::CloudQuota => advise(
            "the cloud refuses more machines, because the account is at its quota",
            "waiting will not help: have that quota raised, free what else uses it, or use another region or \
             machine type",
        ),
        Sign::CloudCapacity => advise(
            "the cloud has no machines of that type to give in that zone at present",
            "list more zones or machine types, ask for on-demand in place of spot, or try later",
        ),
        Sign::LaunchTimedOut => run(
            "nodes that the autoscaler asked for have not come in time, and it asks again",
            "on Kubernetes the operator has made no pod, or the pod has not joined: its events show a quota or \
             what else is in the way",
            "kubectl get events --field-selector type=Warning | rayfit why -",
        ),
        Sign::NodeSetupFailed => run(
            "a machine was launched, and SSH or a setup command failed on it",
            "check auth, the firewall's port 22, setup_commands and the start commands; on the head, this shows \
             their output",
            AUTOSCALER_LOG,
        ),
        Sign::CloudRefusal => run(
            "the cloud refuses to launch a node",
            "check the node type's settings and the head's permissions; on the head, this shows the rest",
            AUTOSCALER_LOG,
        ),
        Sign::NodeAwaitsSsh => advise(
            "a new machine is starting, and does not yet answer to SSH",
            "if this lasts for many minutes, check port 22, ssh_user, the key and use_internal_ips",
        ),
        Sign::QuotaTooSmall => run(
            "Kueue does not admit it, because it needs more than a flavor's whole quota",
            "waiting will not help in that flavor: ask for less, or raise nominalQuota; this shows the quotas",
            "kubectl describe clusterqueues",
        ),
        Sign::QuotaInUse => run(
            "its queue does not admit it, because too little of the quota is unused",
            "it starts when others end; or ask for less, or have the quota raised. For Kueue, this shows who \
             uses it",
            "kubectl get workloads --all-namespaces",
        ),
        Sign::VolcanoQueueFull => run(
            "Volcano does not admit it, because its queue has too little left",
            "it starts when others end, unless it needs more than the queue's capability; this shows both",
            "kubectl describe queues.scheduling.volcano.sh",
        ),
        Sign::ResourceQuota => run(
            "the namespace's quota or limit range forbids a pod, so none is created",
            "change the requests and limits of each container, or have the quota raised; this shows what is \
             allowed",
            "kubectl describe resourcequotas,limitranges",
        ),
        Sign::QueueMissing => run(
            "it is not admitted, because its queue is missing, stopped, or closed to it",
            "correct the queue's name in its labels, or create or open the queue; for Kueue, this shows their \
             state",
            "kubectl describe localqueues,clusterqueues",
        ),
        Sign::NoFlavor => run(
            "Kueue does not admit it, because no resource flavor suits its pods",
            "make the pods' node selector, tolerations and resources agree with a flavor of the ClusterQueue",
            "kubectl describe clusterqueues,resourceflavors",
        ),
        Sign::Evicted => run(
            "Kueue has evicted it, and it waits to be admitted again",
            "raise its priority if it was preempted; if its pods were not ready in time, their events say why",
            "kubectl describe workloads",
        ),
        Sign::GangWaits => run(
            "its scheduler starts none of its pods until all can run, and they cannot",
            "lower minReplicas or the pods' requests, or add nodes; this shows which pods do not fit",
            "kubectl describe podgroups",
        ),
        Sign::Gated => run(
            "a queue has not admitted it[ ({subject})] yet",
            "for Kueue, this says why",
            "kubectl describe workloads | rayfit why -",
        ),
        Sign::NoNodePool => advise(
            "no node that Kubernetes may add would suit a pod",
            "make the pod's node selector, tolerations and requests agree with a node pool, or raise the pool's \
             limits",
        ),
        Sign::Unschedulable => run(
            "Kubernetes finds no node for a pod[, {subject}]",
            "add Kubernetes nodes that suit it, or change the group's requests, node selector or tolerations; \
             this shows what each node has left",
            "kubectl describe nodes",
        ),
        Sign::InvalidManifest => run(
            "the manifest is refused, so nothing starts",
            "correct what is quoted; this marks the line of most such mistakes",
            "rayfit check MANIFEST",
        ),
        Sign::ImagePull => advise(
            "a pod cannot start, because its image cannot be pulled",
            "correct the group's image or imagePullSecrets, then delete the pod",
        ),
        Sign::PodCrashes => {
            run("a pod's container keeps failing", "its log says why", "kubectl logs POD --previous | rayfit why -")
        }
        Sign::PodSetup => run(
            "a pod cannot start, because a volume, a device or its network cannot be set up",
            "its events show what it waits for",
            "kubectl describe pod POD | rayfit why -",
        ),
        Sign::WaitsForHead => run(
            "a worker has waited minutes in wait-gcs-ready, and has not joined the cluster",
            "see that the head is ready; then the usual causes are the cluster domain, the Ray version and the \
             token, which this tells apart",
            "(kubectl describe pod POD; kubectl logs POD -c wait-gcs-ready) | rayfit why -",
        ),
        Sign::PodStarting => {
            run("a pod[ ({subject})] is on its way", "if it stays so for minutes, this says why", DESCRIBE_PODS)
        }
        Sign::StartRefused => advise(
            "Ray refuses the arguments with which it was started; this is not about placement",
            "change them as the message says: amounts belong to `ray start`, and must not exceed what the \
             machine or the job has",
        ),
        Sign::SocketPathTooLong => advise(
            "Ray cannot start, because the path of its sockets is too long; this is not about placement",
            "give it a short --temp-dir, or RAY_TMPDIR",
        ),
        Sign::PortInUse => run(
            "a process cannot start, because its port is taken, often by an earlier run or a neighbour; this is \
             not about placement",
            "choose another port, or end the process that this shows on it",
            "ss -ltnp",
        ),
        Sign::EarlierSession => advise(
            "the head finds an earlier cluster at its port, or that cluster's state in Redis; this is not about \
             placement",
            "end the earlier head or choose another --port; with an external Redis, use a new \
             RAY_external_storage_namespace",
        ),
        Sign::NoOperator => run(
            "Kubernetes does not know Ray's kinds in that version, so nothing was created",
            "install or upgrade the KubeRay operator with its CRDs; this shows which there are",
            "kubectl api-resources --api-group ray.io",
        ),
        Sign::DiskEviction => advise(
            "a pod was evicted for the disk that it uses, as for Ray's logs and spilled objects; this is not \
             about placement",
            "request more ephemeral-storage, or put /tmp/ray on a volume",
        ),
        Sign::Token => advise(
            "the token is missing, or the cluster refuses it; this is not about placement",
            "give every node and driver the same RAY_AUTH_MODE, and the head's token in ~/.ray/auth_token",
        ),
        Sign::NoCluster => advise(
            "no Ray was found on this machine; this is not about placement",
            "run `ray start` here first, with the same --temp-dir, or set RAY_ADDRESS",
        ),
        Sign::ObjectStoreFull => run(
            "the object store is full and cannot spill; this is not about placement",
            "drop references that are no longer needed, free the disk, or raise --object-store-memory; this \
             shows what holds objects",
            "ray memory",
        ),
        Sign::NoInterface => run(
            "the workers are placed, and Gloo or NCCL cannot connect them; this is not about placement",
            "on each node, set GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME to the interface that has Ray's \
             address, and open the firewall between nodes",
            "ip -brief address",
        ),
        Sign::SharedGpu => advise(
            "two ranks are on one GPU, which NCCL refuses",
            "give each rank a whole num_gpus, and leave CUDA_VISIBLE_DEVICES to Ray",
        ),
        Sign::RanksMissing => run(
            "some ranks did not join the others in time; they may be unplaced, dead or unreachable",
            "while it hangs, this shows whether any wait for room; if none do, check the master's address and \
             the firewall",
            LIVE,
        ),
        Sign::CollectiveTimeout => advise(
            "the workers were placed, and one stopped answering the others; this is not about placement",
            "look for an earlier error in each worker's log, and check the network between nodes with \
             NCCL_DEBUG=INFO",
        ),
        Sign::PlacementError => run(
            "the root error is {type}; rayfit does not know its cause, which may be about placement",
            "run the work again, and while it waits, run this on the cluster",
            LIVE,
        ),
        Sign::Exception => advise(
            "the root error is {type}[, raised in {subject}]; rayfit does not know its cause, and it is not \
             about placement",
            "start from the quoted error, which is the innermost that the text shows",
        ),
        Sign::NodeDied => run(
            "a node, or one of Ray's own processes, has died or did not start; this is not about placement",
            "the usual causes are memory, preemption, blocked ports and a failed agent; on that node, this \
             shows its last words",
            "tail -n 50 /tmp/ray/session_latest/logs/{raylet.out,dashboard_agent.log,gcs_server.out}",
        ),
        Sign::ReplicaUnhealthy => run(
            "a replica[ of {subject}] was running, and died or failed its health check; this is not about \
             placement",
            "its log says why; if a request only blocks its event loop for long, raise health_check_timeout_s",
            "serve status",
        ),
        Sign::ConstructorFailed => run(
            "an actor was placed, and its constructor raised an error that the text does not show; this is not \
             about placement",
            "give rayfit the whole traceback, whose last line names it",
            "rayfit why LOG",
        ),
        Sign::WorkerDied => run(
            "an actor or a worker has died, and the text does not show why; this is not about placement",
            "this shows how each actor ended; if its log has nothing, `dmesg` on its node shows a kill for \
             memory",
            "ray list actors --filter state=DEAD --detail",
        ),
        Sign::ClientUnreachable => run(
            "a client gets no answer from the head; a head that is down, a wrong port and a firewall all look \
             alike",
            "Ray Client needs port 10001 and ray[[client]] on the head, and jobs need port 8265 and \
             --dashboard-host; on the head, this shows which listen",
            "ss -ltn",
        ),
        Sign::GcsLost => run(
            "a process gave up waiting for the GCS, which may be down, overloaded or out of its reach; this is \
             not about placement",
            "on the head, this shows whether the GCS runs; if it does, check the address, DNS and the firewall \
             from the other machine",
            "tail -n 50 /tmp/ray/session_latest/logs/gcs_server.out",
        ),
        Sign::ClientServerFailed => run(
            "Ray Client reached the head, and its session there failed or was lost; this is not about placement",
            "compare the versions of Ray and Python, and check the runtime_env; on the head, this shows the \
             error",
            "tail -n 50 /tmp/ray/session_latest/logs/ray_client_server*.err",
        ),
        Sign::NoJobAgent => run(
            "the Jobs API could not start the job, because its agent or the GCS did not answer; this is not \
             about placement",
            "on the head, this shows why; two agents on one machine need different \
             --dashboard-agent-listen-port",
            "tail -n 50 /tmp/ray/session_latest/logs/dashboard_agent.log",
        ),
        Sign::OuterException => run(
            "the text has an error that wraps another[, raised in {subject}], and not the one inside, which \
             says why",
            "give rayfit the whole log, or this, since the root error can stand far from its wrapper",
            "ray job logs JOB_ID | rayfit why -",
        ),
        Sign::JobFailed => run(
            "a job[, {subject},] has failed, and the text does not show its error",
            "its log has that",
            "ray job logs {subject} | rayfit why -",
        ),
        Sign::TracebackCutOff => run(
            "the text has an error whose traceback is cut off before its last line, which names it",
            "give rayfit the whole log",
            "rayfit why LOG",
        ),
        Sign::JobNotStarted => needs_status(
            "a job's supervisor did not start, often because its entrypoint resources are not free; the text \
             does not show what it asks for",
        ),
        Sign::DataStarved => needs_status(
            "Ray Data has too few resources to run an operator[, {subject}]; the text does not show what it \
             asks for",
        ),
        Sign::ReplicaNotScheduled => needs_status(
            "a Serve replica[ of {subject}] is not being scheduled; the text does not show what it asks for",
        ),
        Sign::TrainingNotStarted => needs_status("training has not started; the text does not show what it asks for"),
        Sign::NoDeviceAtDriver => run(
            "the engine's driver must run on a node with one of its GPUs, and found none there",
            "start it on a GPU node, or give a job --entrypoint-resources that only GPU nodes have; if it is on \
             one, set VLLM_HOST_IP to the address that this shows",
            "ray list nodes",
        ),
        Sign::TooFewDataParallelRanks => run(
            "vLLM found free GPUs for too few of its[ {asked}] data-parallel ranks[: {count}]",
            "if nodes have room, raise --data-parallel-size-local or set VLLM_RAY_DP_PACK_STRATEGY=fill; this \
             shows whether they have",
            "ray status -v | rayfit why -",
        ),
        Sign::TooFewGpus => {
            needs_status("the work needs more GPUs than it can get; the text does not show what the cluster has")
        }
        Sign::Infeasible => {
            needs_status("Ray has found requests that no node can hold; the text does not show what they ask for")
        }
        Sign::GroupNotReady => {
            needs_status("a placement group was not placed in time; the text does not show its bundles or the cluster")
        }
        Sign::Pending => needs_status("work[ ({subject})] is pending; the text does not show what it asks for"),
        Sign::GcsUnreachable => run(
            "a process gets no answer from the GCS[ at {address}]; a head that is down, a wrong address and a \
             firewall all look alike",
            "run this on the head, and then on that machine: if only the second fails, open the port or correct \
             the address",
            "ray health-check --address {address}",
        ),
        Sign::NodesMissing => run(
            "not all nodes joined in time, or none owns the head's address",
            "give --min-nodes the exact number and --address the head's own address, and raise \
             RAY_SYMMETRIC_RUN_CLUSTER_WAIT_TIMEOUT; this shows who joined",
            "ray list nodes",
        ),
        Sign::SlurmStepWaits => run(
            "Slurm does not start an srun step, likely because the steps that run `ray start` hold the job's \
             CPUs",
            "pass --overlap to that srun, or run its command without srun; this shows the job's steps",
            "squeue --steps --me",
        ),
        Sign::RanksLate => run(
            "Train's workers are placed, and some have not reached a call that all must make",
            "call report, and iterate the dataset, equally often on every rank; on a late rank's node, this \
             shows where it is",
            "ray stack",
        ),
        Sign::DataStalled => {
            run("a dataset makes no progress; its tasks may be unplaced or slow", "run this on the cluster", LIVE)
        }
        Sign::PodNotReady => run(
            "a pod[, {subject},] has a node and is not ready, and the text does not show why",
            "this says why; a RayService's worker is ready only once it has a Serve replica, which `serve \
             status` shows",
            DESCRIBE_PODS,
        ),
        Sign::DeadlinePassed => run(
            "KubeRay gave up at a deadline, and the text does not show what took so long",
            "the pods' events usually do",
            "kubectl get events --field-selector type=Warning | rayfit why -",
        ),
        Sign::Interrupted => run(
            "the program was interrupted, and the text does not show what it waited for",
            "run it again, and while it hangs, run this on the cluster",
            LIVE,
        ),
        Sign::CutOff => needs_status("the text does not show what waits, which `ray status` lists under \"Demands\""),
        Sign::TrialsQueued => {
            needs_status("some trials wait while others run, as is usual; the text does not show what they ask for")
        }
        Sign::JobPending => run(
            "a job[, {subject},] is PENDING: it waits for its entrypoint's resources, or for its runtime \
             environment",
            "on the cluster, this says which; for an environment, \
             /tmp/ray/session_latest/logs/runtime_env_setup-*.log on the head shows how far it is",
            "rayfit why --job {subject}",
        ),
        Sign::ClusterStarting => run(
            "KubeRay waits for the cluster's pods or its applications, and the text does not show them",
            "this says why any pod is not ready",
            DESCRIBE_PODS,
        ),
        Sign::ApplicationDeploying => run(
            "Serve is deploying, and the text does not show whether its replicas are placed",
            "run this on the cluster",
            LIVE,
        ),
        Sign::FewLocalGpus => {
            needs_status("vLLM needs more GPUs than its own machine has, as on any cluster of several")
        }
        Sign::DataActorsPending => run(
            "some of Ray Data's actors have not started; they may be unplaced, or still in their constructors",
            "run this on the cluster",
            LIVE,
        ),
        Sign::GroupRequested => needs_status(
            "the text stops where a placement group is asked for, and shows neither that it was placed nor why \
             not",
        ),
        Sign::Running => run(
            "the work was placed and has started, and nothing after that shows it waiting",
            "if it is stuck, run this on the cluster",
            LIVE,
        ),
        Sign::LocalInstance => run(
            "the driver started a Ray of its own on one machine, and nothing after that shows what it waits for",
            "if it should use a cluster, set RAY_ADDRESS; otherwise run this beside it while it hangs",
            LIVE,
        ),
        Sign::Connected => run(
            "the driver connected to Ray, and nothing after that shows what it waits for",
            "while it hangs, run this on the cluster",
            LIVE,
        ),
        Sign::Connecting => run(
            "the driver began to connect to Ray[ at {address}], and the text does not show that it did",
            "on the driver's machine, this shows whether the GCS answers",
            "ray health-check --address {address}",
        ),
        Sign::NodeStarted => {
            needs_status("Ray started on a node, and the text shows neither the other nodes nor any work")
        }
        Sign::NothingWaits => run(
            "nothing waits for resources, so if the work hangs, it does so inside a task or an actor",
            "on a node that runs it, this shows where each worker stands",
            "ray stack",
        ),
        Sign::SilentPods => run(
            "the text is about Kubernetes, and does not show what holds a pod up, if anything does",
            "this says why any pod of Ray's is not ready; if all are, run `rayfit why` on the head",
            DESCRIBE_PODS,
        ),
        Sign::Silent => {
            run("the text shows no error, and nothing that waits", "while it hangs, run this on the cluster", LIVE)
        }
    }
}
