use serde::{Serialize, Serializer};

use super::Holder;
use crate::model::{Constraint, Phase, Request, Resources, Sign, Starting, Unseen};
use crate::place::Proof;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// It clears by itself, or blocks nothing.
    Note,
    /// It may never clear, or the input cannot tell.
    Warning,
    /// It will not run unless someone acts.
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// A cause, with the work that it holds up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub cause: Cause,
    pub severity: Severity,
    /// Indexes into the snapshot's demands, longest waiting first.
    pub waiting: Vec<usize>,
    /// Demands that wait for one of the `waiting` groups to be placed.
    pub behind: Vec<usize>,
    /// Why the first waiting demand does not fit.
    pub proof: Option<Proof>,
    /// The resources in short supply.
    pub scarce: Vec<String>,
    pub holders: Vec<Holder>,
    pub fixes: Vec<Fix>,
}

impl Finding {
    pub(super) fn new(cause: Cause, severity: Severity) -> Self {
        Self {
            cause,
            severity,
            waiting: Vec::new(),
            behind: Vec::new(),
            proof: None,
            scarce: Vec::new(),
            holders: Vec::new(),
            fixes: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    UnknownResource {
        names: Vec<String>,
    },
    /// Each name as asked, and as meant.
    MisspelledResource {
        names: Vec<(String, String)>,
    },
    WrongAccelerator {
        asked: Vec<String>,
        offered: Vec<String>,
    },
    /// The constraints that no node meets, alone or else together.
    LabelMismatch {
        constraints: Vec<Constraint>,
    },
    /// Node ids, or `node:` resources. Empty where Ray does not say which node.
    MissingNode {
        pins: Vec<String>,
    },
    ExceedsNode,
    ExceedsCluster,
    TooFewNodes,
    ReplicaCap,
    /// `wholly` if the groups have no tenant at all.
    IdleReservation {
        wholly: bool,
    },
    Busy,
    Fragmented,
    /// `likely` where the split over devices is not known.
    FractionalSplit {
        likely: bool,
    },
    /// `group` indexes the snapshot's groups. The bundles are either `too_small` or full.
    OutgrowsBundle {
        group: Option<usize>,
        too_small: bool,
    },
    Deadlock,
    PlacerMiss {
        sometimes: bool,
    },
    /// `likely` where the limit is inferred from the autoscaler adding nothing.
    ScaleLimit {
        node_types: Vec<String>,
        likely: bool,
    },
    /// Indexes the autoscaler's failures.
    LaunchFailure {
        failure: usize,
    },
    /// Empty while the autoscaler has yet to ask for them.
    NodeStarting {
        nodes: Vec<Starting>,
    },
    /// These index the snapshot's pods.
    PodUnschedulable {
        pods: Vec<usize>,
    },
    /// With no pods, those that the autoscaler lists as absent.
    PodNotJoined {
        pods: Vec<usize>,
    },
    AutoscalerStuck {
        node_types: Vec<String>,
    },
    /// A pending group whose creator is gone, or else work inside a group that is gone.
    StaleDemand {
        is_group: bool,
    },
    SlowStart {
        phase: Phase,
    },
    Fits,
    NeedMoreInput(Unsettled),
    /// `is_unexamined` where too many other kinds of demand came before it.
    Undecided {
        is_unexamined: bool,
    },
}

/// What the input would have to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unsettled {
    /// What waits. The sign says why something is thought to.
    Demands(Option<Sign>),
    /// Whether the cluster has enough at all, or only none free.
    Totals,
    NodeRoom,
    GroupRoom,
    /// Whether the groups that hold the room are using it.
    Tenants,
    NodeTypes,
    Request(Unseen),
}

macro_rules! codes {
    (configs: $($plain:ident $plain_name:literal,)* ; causes: $($variant:ident $name:literal,)*) => {
        /// A cause's stable name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code { $($plain,)* $($variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$plain,)* $(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$plain => $plain_name,)* $(Self::$variant => $name,)* }
            }
        }

        impl Cause {
            pub fn code(&self) -> Code {
                match self { $(Self::$variant { .. } => Code::$variant,)* }
            }
        }
    };
}

// Findings of one severity are reported in this order.
codes! {
    configs:
    InvalidConfig "invalid-config",
    ConfigMismatch "config-mismatch",;
    causes:
    LaunchFailure "launch-failure",
    PodUnschedulable "pod-unschedulable",
    PodNotJoined "pod-not-joined",
    IdleReservation "idle-reservation",
    MisspelledResource "misspelled-resource",
    WrongAccelerator "wrong-accelerator",
    UnknownResource "unknown-resource",
    LabelMismatch "label-mismatch",
    MissingNode "missing-node",
    ExceedsNode "exceeds-node",
    ExceedsCluster "exceeds-cluster",
    TooFewNodes "too-few-nodes",
    ReplicaCap "replica-cap",
    PlacerMiss "placer-miss",
    OutgrowsBundle "outgrows-bundle",
    Deadlock "deadlock",
    FractionalSplit "fractional-split",
    Fragmented "fragmented",
    Busy "busy",
    ScaleLimit "scale-limit",
    AutoscalerStuck "autoscaler-stuck",
    NodeStarting "node-starting",
    StaleDemand "stale-demand",
    SlowStart "slow-start",
    NeedMoreInput "need-more-input",
    Undecided "undecided",
    Fits "fits",
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A way out that has been solved again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fix {
    /// Ask for this instead.
    Rewrite {
        change: Change,
        request: Request,
        outlook: Outlook,
    },
    /// Remove groups that have no tenant. If they block several demands, `one_at_a_time` says that the room
    /// does not hold all of those together.
    RemoveGroups {
        groups: Vec<usize>,
        one_at_a_time: bool,
        helps: Helps,
    },
    /// Ending this running work would make room. Never more than a suggestion.
    EndWork {
        holders: Vec<Holder>,
        helps: Helps,
    },
    AddNodes {
        count: u64,
        each: Resources,
        outlook: Outlook,
        helps: Helps,
    },
    /// Nodes of known types. `workers` is what the limit on all workers must become, if it is in the way.
    Launch {
        nodes: Vec<Launch>,
        workers: Option<u64>,
    },
}

/// Which of a finding's demands a fix would get placed, each taken alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Helps {
    All,
    /// Positions in the finding's `waiting`.
    Only(Vec<usize>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Launch {
    pub node_type: String,
    pub count: u64,
    /// How many replicas the type then has.
    pub replicas: u64,
    pub is_over_limit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Respell,
    SwitchAccelerator,
    DropResource,
    DropSelector,
    Shrink,
    FewerBundles,
    LoosenStrategy,
    PinBundles,
    ReorderBundles,
    GrowGroup,
}

/// What Ray's own placer would do with a rewritten request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outlook {
    PlacedNow,
    PlacedOnceFree,
    Unchecked,
    /// The change is needed, but something else is in the way too.
    StillBlocked,
}
