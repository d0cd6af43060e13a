//! Every reason for which work waits, or would wait.

use super::code::Code;
use super::starvation::Starvation;
use crate::capacity::NewNodes;
use crate::memory::{MemoryFit, Remedy, Undivided};
use crate::model::{
    Amount, Bundle, Constraint, FailureReason, Millis, Phase, Request, Resources, Sign, Starting, Unseen,
};

/// Why work is not placed. Several causes can share one [`Code`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// No node has these resources.
    UnknownResource { names: Vec<String> },
    /// These resources are near misses of others. Each pair has the name as asked, and as meant.
    MisspelledResource { names: Vec<(String, String)> },
    /// The cluster has other accelerator models. It is `likely` if files only suggest the model, which Ray detects at
    /// start.
    WrongAccelerator { asked: Vec<String>, offered: Vec<String>, likely: bool },
    /// No node meets these constraints, each alone or else all together.
    LabelMismatch { constraints: Vec<Constraint> },
    /// Ray may put a replica's first bundle on a node where the replica's actor refuses to run.
    ActorSelectorIgnored { constraints: Vec<Constraint> },
    /// The work is tied to these node ids or `node:` resources.
    MissingNode { pins: Vec<String> },
    /// No single node is large enough.
    ExceedsNode,
    /// All the nodes together are too small.
    ExceedsCluster,
    /// STRICT_SPREAD needs more nodes than there are.
    TooFewNodes,
    /// Serve's `max_replicas_per_node` allows no more replicas.
    ReplicaCap,
    /// Placement groups reserve the resources and do not use them. They are `wholly` idle if nothing runs in them.
    IdleReservation { wholly: bool },
    /// Running work holds the resources.
    Busy,
    /// Enough is free in total, but not on one node.
    Fragmented,
    /// Enough is free in total, but not on one device. It is `likely` if the split over devices is not known.
    FractionalSplit { likely: bool },
    /// The work's placement group has bundles that are `too_small`, or else full. `group` indexes the snapshot's
    /// groups.
    OutgrowsBundle { group: Option<usize>, too_small: bool },
    /// A Tune trial starts more than its bundles hold.
    TrialOverflow(Box<BundleOverflow>),
    /// A job's entrypoint holds what the job's own work needs. It is only `likely` if the work would fit once other work
    /// of the job had ended.
    EntrypointDeadlock { likely: bool },
    /// The finding's jobs each hold a part, wait for more, and run nothing. Each pair has a job and one that it waits for.
    JobDeadlock { waits: Vec<(usize, usize)> },
    /// A Ray Data operator has no room beside its dataset's actor pools and the workers that read the dataset.
    DataDeadlock,
    /// Submitted jobs, Train runs or Ray Data pools hold the resources, and are at work.
    Queued,
    /// Some actors of a Ray Data pool find no room, and the pool works with the others.
    PoolTooLarge,
    /// vLLM's `span` needs each rank to fill several equal nodes, and the nodes' sizes do not allow that.
    RanksCannotSpan,
    /// A framework's groups do not fit the cluster together, and it keeps those that it has.
    GroupsExceedCluster,
    /// Smaller work of these jobs takes whatever is freed. What they have queued lasts for `backlog`, if that is known.
    Starved { senders: Vec<usize>, backlog: Option<Millis> },
    /// Parents hold the resources while they wait for children that need them.
    Deadlock,
    /// Tune would run `at_once` trials, and only `safe` of them leave room for the Train `run` that each starts.
    TrialDeadlock { run: Box<Request>, at_once: u64, safe: u64 },
    /// A Ray Data operator, the first of the waiting workloads, would get no room.
    OperatorStarved(Box<Starvation>),
    /// An arrangement exists, and Ray's placer finds it never, or only `sometimes`.
    PlacerMiss { sometimes: bool },
    /// More nodes would do, and a limit forbids them. It is `likely` if all that shows is an autoscaler that adds none.
    ScaleLimit { node_types: Vec<String>, likely: bool },
    /// A deployment can grow to only this many replicas. Further nodes would have the `unadvertised` resources, if any.
    ReplicaLimit { replicas: u64, unadvertised: Vec<String> },
    /// Deployments that can each grow cannot all have one replica, or all be `at_maximum`. Each of `lacks` is a
    /// resource, what they would need of it, and what there is.
    JointLimit { at_maximum: bool, lacks: Vec<(String, Amount, Amount)> },
    /// New nodes would have these resources or labels, but the autoscaler does not know that and will not add them.
    Unadvertised { names: Vec<String> },
    /// A workload needs more nodes than run, and this is why they would not come.
    NeedsNodes(NewNodes),
    /// A Serve config fits only once the applications that it leaves out are gone.
    NeedsOtherApplicationsGone,
    /// A node failed to launch. This indexes the autoscaler's failures.
    LaunchFailure { failure: usize },
    /// These nodes are on their way. The list is empty while the autoscaler has yet to ask for them.
    NodeStarting { nodes: Vec<Starting> },
    /// Kubernetes has no place for these pods. They index the snapshot's pods.
    PodUnschedulable { pods: Vec<usize> },
    /// Kueue or a quota keeps these pods from being created.
    PodNotAdmitted { pods: Vec<usize> },
    /// These pods have not joined Ray. With no pods, it is about those that the autoscaler lists as absent.
    PodNotJoined { pods: Vec<usize> },
    /// The autoscaler has not asked for these node types. With no types, it is not running.
    AutoscalerStuck { node_types: Vec<String> },
    /// A Serve application has failed. This indexes the snapshot's failed applications.
    ApplicationFailed { application: usize },
    /// Work keeps dying, or does not start. This indexes the snapshot's failures.
    Failing { failure: usize, reason: FailureReason },
    /// The finding's job has failed.
    JobFailed { reason: FailureReason },
    /// The finding's job is PENDING, and Ray's job agent does not start it, whether or not it `has_supervisor`.
    JobNotStarted { has_supervisor: bool },
    /// rayfit's queue has not let the finding's jobs in, for the reason that the first of them has.
    NotAdmitted,
    /// The demand is a pending group whose creator is gone, or else work inside a group that is gone.
    StaleDemand { is_group: bool },
    /// A message in a text says what is wrong, or is all that the text shows.
    Reported(Sign),
    /// The work is placed, and has been in this phase for long.
    SlowStart { phase: Phase },
    /// Something can go wrong on the way from an application's old config to its new one.
    Update(UpdateRisk),
    /// A model can never fit the memory of its GPUs, or is not sure to.
    GpuMemory(Box<MemoryFit>),
    /// An engine refuses its tensor parallel size, which cannot split these heads.
    HeadsNotDivisible { heads: Undivided, remedy: Option<Remedy> },
    /// A file has a mistake. `fault` indexes those that its reader found.
    ConfigFault { fault: usize, code: Code },
    /// There is room for the work.
    Fits,
    /// A check was given something that it could not judge. This indexes its gaps.
    Unchecked { gap: usize },
    /// The input does not show enough.
    NeedMoreInput(Unsettled),
    /// The work fits only if nodes have enough of these resources, or these labels, which the files do not show.
    Undeclared { names: Vec<String> },
    /// The search ran out of steps. It `is_unexamined` if too many other kinds of demand came before it.
    Undecided { is_unexamined: bool },
}

/// What the input would have to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unsettled {
    /// What waits.
    Demands,
    /// Whether the cluster has enough at all, or only none free.
    Totals,
    /// How the resources are split over nodes.
    NodeRoom,
    /// The bundles of the group in which the work runs.
    GroupRoom,
    /// Whether the groups that hold the resources are using them.
    Occupants,
    /// Which nodes the autoscaler can add.
    NodeTypes,
    /// The labels or amounts of the nodes that the autoscaler can add.
    NewNodes,
    /// This part of the request.
    Request(Unseen),
}

/// How a Tune trial's work exceeds its bundles.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BundleOverflow {
    /// How many of the workers start.
    pub room_for: u64,
    /// The devices that the trial's own process counts on and does not get.
    pub main_lacks: Resources,
    /// The bundle that the trial's own process needs. Tune drops it if it is empty.
    pub head: Bundle,
    /// One bundle for each worker.
    pub workers: Request,
}

/// What can keep an application's new replicas from starting, though its new config fits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UpdateRisk {
    /// `max_surge_percent` needs one replica more than the cluster's groups can hold.
    SurgeOverLimit,
    /// These demands already wait, and could take what the old replicas give back.
    Competition { ahead: Vec<usize> },
    /// The RayCluster could not be read, for this reason.
    UnknownLimits { reason: String },
    /// Ray runs, and for this reason has not shown what is free.
    UnknownRoom { reason: String },
    /// The application's code sets what its replicas ask for.
    UnknownNeeds { could_ask_serve: bool },
    /// The code of these other applications sets what they ask for.
    UnknownNeighbours { names: Vec<String> },
}

impl Cause {
    /// Returns the pods that it is about, as indexes into the snapshot's.
    pub fn pods(&self) -> &[usize] {
        match self {
            Self::PodUnschedulable { pods } | Self::PodNotJoined { pods } | Self::PodNotAdmitted { pods } => pods,
            _ => &[],
        }
    }

    /// Returns true if the cause lies in an inference engine's settings or model, and not in its placement.
    pub fn is_about_engine(&self) -> bool {
        matches!(self, Self::GpuMemory(_) | Self::HeadsNotDivisible { .. })
    }

    /// Returns the changes after which an engine would start.
    pub fn remedies(&self) -> &[Remedy] {
        match self {
            Self::GpuMemory(fit) => &fit.remedies,
            Self::HeadsNotDivisible { remedy, .. } => remedy.as_slice(),
            _ => &[],
        }
    }

    /// Returns the stable name under which reports show this cause.
    pub fn code(&self) -> Code {
        match self {
            Self::UnknownResource { .. } => Code::UnknownResource,
            Self::MisspelledResource { .. } => Code::MisspelledResource,
            Self::WrongAccelerator { .. } => Code::WrongAccelerator,
            Self::LabelMismatch { .. } | Self::ActorSelectorIgnored { .. } => Code::LabelMismatch,
            Self::MissingNode { .. } => Code::MissingNode,
            Self::ExceedsNode => Code::ExceedsNode,
            Self::ExceedsCluster => Code::ExceedsCluster,
            Self::TooFewNodes => Code::TooFewNodes,
            Self::ReplicaCap => Code::ReplicaCap,
            Self::IdleReservation { .. } => Code::IdleReservation,
            Self::Busy | Self::NeedsOtherApplicationsGone => Code::Busy,
            Self::Fragmented => Code::Fragmented,
            Self::FractionalSplit { .. } => Code::FractionalSplit,
            Self::OutgrowsBundle { .. } | Self::TrialOverflow(_) => Code::OutgrowsBundle,
            Self::Deadlock | Self::TrialDeadlock { .. } | Self::OperatorStarved(_) => Code::Deadlock,
            Self::EntrypointDeadlock { .. } | Self::JobDeadlock { .. } | Self::DataDeadlock => Code::Deadlock,
            Self::Queued | Self::PoolTooLarge => Code::Busy,
            Self::GroupsExceedCluster => Code::ExceedsCluster,
            Self::Starved { .. } => Code::Starved,
            Self::Failing { reason, .. } | Self::JobFailed { reason } => match reason {
                FailureReason::OutOfMemory => Code::OutOfMemory,
                FailureReason::WorkerStart => Code::WorkerStartFailure,
                FailureReason::Crash if matches!(self, Self::JobFailed { .. }) => Code::JobFailed,
                FailureReason::Crash => Code::CrashLoop,
            },
            Self::JobNotStarted { .. } => Code::JobNotStarted,
            Self::NotAdmitted | Self::PodNotAdmitted { .. } => Code::NotAdmitted,
            Self::PlacerMiss { .. } => Code::PlacerMiss,
            Self::ReplicaLimit { unadvertised, .. } if !unadvertised.is_empty() => Code::ConfigMismatch,
            Self::ScaleLimit { .. } | Self::ReplicaLimit { .. } | Self::JointLimit { .. } => Code::ScaleLimit,
            Self::Unadvertised { .. } => Code::ConfigMismatch,
            Self::NeedsNodes(new_nodes) => match new_nodes {
                NewNodes::Available => Code::NodeStarting,
                NewNodes::NotAdded => Code::ExceedsCluster,
                NewNodes::AutoscalerStopped => Code::AutoscalerStuck,
                NewNodes::Failing(_) => Code::LaunchFailure,
                NewNodes::AtLimit => Code::ScaleLimit,
                NewNodes::MaySuit | NewNodes::Unknown => Code::Unchecked,
            },
            Self::LaunchFailure { .. } => Code::LaunchFailure,
            Self::NodeStarting { .. } => Code::NodeStarting,
            Self::PodUnschedulable { .. } => Code::PodUnschedulable,
            Self::PodNotJoined { .. } => Code::PodNotJoined,
            Self::AutoscalerStuck { .. } => Code::AutoscalerStuck,
            Self::ApplicationFailed { .. } => Code::ApplicationFailed,
            Self::StaleDemand { .. } => Code::StaleDemand,
            Self::Reported(sign) => sign.code(),
            Self::SlowStart { .. } => Code::SlowStart,
            Self::Update(UpdateRisk::SurgeOverLimit) => Code::ScaleLimit,
            Self::Update(UpdateRisk::Competition { .. }) => Code::Busy,
            Self::Update(_) | Self::Unchecked { .. } => Code::Unchecked,
            Self::GpuMemory(fit) if fit.estimate.never_fits() => Code::GpuMemory,
            Self::GpuMemory(_) => Code::NeedMoreInput,
            Self::HeadsNotDivisible { .. } | Self::RanksCannotSpan => Code::InvalidConfig,
            Self::ConfigFault { code, .. } => *code,
            Self::Fits => Code::Fits,
            Self::NeedMoreInput(_) | Self::Undeclared { .. } => Code::NeedMoreInput,
            Self::Undecided { .. } => Code::Undecided,
        }
    }
}
