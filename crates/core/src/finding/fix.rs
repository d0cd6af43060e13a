//! Ways out of a finding.

use serde::Serialize;

use super::config_change::ConfigChange;
use super::starvation::Setting;
use crate::capacity::Holder;
use crate::model::{Edit, Request, Resources};

/// A way out. It is applied and solved again before it is offered, or its [`Outlook`] says that it could not be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fix {
    /// Ask for this request instead.
    Rewrite { change: Change, request: Request, outlook: Outlook },
    /// Change a config. `edits` is empty if the user must make the change, and `--fix` makes it if it `is_automatic`.
    Configure { change: ConfigChange, edits: Vec<Edit>, outlook: Outlook, is_automatic: bool },
    /// Remove groups in which nothing runs. `one_at_a_time` says that the freed room does not hold all that waits.
    RemoveGroups { groups: Vec<usize>, one_at_a_time: bool, helps: Helps },
    /// Change a setting of the framework that asks.
    Resize { resize: Resize, outlook: Outlook },
    /// Stopping these jobs would let the waiting work go on.
    StopJobs { jobs: Vec<usize> },
    /// Ending this running work would make room.
    EndWork { holders: Vec<Holder>, helps: Helps },
    /// Add nodes that have at least these resources each.
    AddNodes { count: u64, each: Resources, outlook: Outlook, helps: Helps },
    /// Launch nodes of known types. `workers` is what the limit on all workers must become, if it is in the way.
    Launch { nodes: Vec<Launch>, workers: Option<u64> },
}

impl Fix {
    /// Makes a change that the user must carry out in a config or in code.
    pub fn by_hand(change: ConfigChange, outlook: Outlook) -> Self {
        Self::Configure { change, edits: Vec::new(), outlook, is_automatic: false }
    }

    /// Returns true if `check --fix` makes this change.
    pub fn is_automatic(&self) -> bool {
        matches!(self, Self::Configure { is_automatic: true, .. })
    }
}

/// A smaller size for some work, in the terms of the framework that runs it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Resize {
    /// A number in the user's code. For a setting of a Ray Data pool, `pool` is the index of one of its actors.
    Set { setting: Setting, value: u64, pool: Option<usize> },
    /// The replicas of the Serve deployment that waits.
    Replicas(u64),
    /// The job's entrypoint asks for none of these resources.
    EntrypointWithout(Vec<String>),
    /// Words for a framework's command line, with which it takes this many GPUs.
    CommandLine { settings: Vec<String>, gpus: u64 },
}

/// Which of a finding's demands a fix would get placed, each taken alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Helps {
    All,
    /// These are positions in the finding's `waiting`.
    Only(Vec<usize>),
}

/// The nodes of one type that a fix adds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Launch {
    pub node_type: String,
    pub count: u64,
    /// How many replicas the type then has.
    pub replicas: u64,
    pub is_over_limit: bool,
}

/// What a rewrite does to a request.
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

/// What came of solving again with a fix applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outlook {
    /// Ray would place the work in what is free.
    PlacedNow,
    /// The work fits the cluster when nothing else runs on it.
    PlacedOnceFree,
    /// This finding is gone and nothing new has come up, but the same work has other findings.
    Cured,
    /// Nothing is known to be in the way, but whether the work fits depends on what the files do not declare.
    MayFit,
    Unchecked,
    /// Something is still in the way.
    StillBlocked,
}

impl Outlook {
    /// Gives the outlook of a fix that was tried on an empty cluster.
    pub fn on_empty_cluster(fits: bool) -> Self {
        if fits { Self::PlacedOnceFree } else { Self::StillBlocked }
    }

    /// Returns true if the fix is known to remove its finding.
    pub fn works(self) -> bool {
        matches!(self, Self::PlacedNow | Self::PlacedOnceFree | Self::Cured | Self::MayFit)
    }
}
