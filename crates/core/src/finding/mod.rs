//! What `diagnose` and `check` both answer with: a cause, the work that it holds up, and the ways out.

mod cause;
mod code;
mod config_change;
mod fix;
mod holders;
mod key;
pub(crate) mod names;
pub(crate) mod rewrites;
mod severity;
mod signs;
mod starvation;
mod verdict;

pub use cause::{BundleOverflow, Cause, Unsettled, UpdateRisk};
pub use code::{Class, Code};
pub use config_change::ConfigChange;
pub use fix::{Change, Fix, Helps, Launch, Outlook, Resize};
pub use holders::Holders;
pub use key::{Key, Subject};
pub use names::same_spelling_first;
pub use severity::Severity;
pub use starvation::{Adjustment, Hangs, Setting, Starvation};
pub use verdict::Verdict;

use crate::model::{Framework, Snapshot};
use crate::place::{Proof, Shortfall};

/// A cause, with the work that it holds up.
///
/// Its indexes refer to what was examined: one snapshot for `diagnose`, or the workloads and node types for `check`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub cause: Cause,
    pub severity: Severity,
    /// The demands that wait, the longest waiting first, or the workloads that would wait.
    pub waiting: Vec<usize>,
    /// The demands that wait for one of the `waiting` groups to be placed.
    pub behind: Vec<usize>,
    /// The jobs to which the cause is particular, where other jobs' requests of the same shape may wait for another reason.
    pub jobs: Vec<usize>,
    /// The framework that asked for the waiting work, if it is one that rayfit knows.
    pub framework: Option<Framework>,
    /// Why the first of `waiting` does not fit.
    pub proof: Option<Proof>,
    /// The resources in short supply.
    pub scarce: Vec<String>,
    /// What holds the scarce resources on a running cluster.
    pub holders: Holders,
    /// The node types that bear on a check's finding.
    pub node_types: Vec<usize>,
    /// The figures behind a check's finding that there are too few nodes.
    pub shortage: Option<Box<Shortage>>,
    /// The waiting work may be tied to a node that Ray does not show, so room elsewhere need not help it.
    pub may_be_pinned: bool,
    pub fixes: Vec<Fix>,
}

/// How far a cluster is from holding workloads whose every part suits some node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    /// The resources of which there is too little in total.
    pub lacks: Vec<Shortfall>,
    /// How many nodes could hold some part of the work.
    pub nodes: u64,
    /// For a single workload, how many replicas do fit.
    pub room_for: Option<u64>,
    /// Ways to have enough. Each lists node types with their number of nodes.
    pub enough: Vec<Vec<(usize, u64)>>,
}

impl Finding {
    /// Makes a finding that has no work, evidence or fixes yet.
    pub fn new(cause: Cause, severity: Severity) -> Self {
        Self {
            cause,
            severity,
            waiting: Vec::new(),
            behind: Vec::new(),
            jobs: Vec::new(),
            framework: None,
            proof: None,
            scarce: Vec::new(),
            holders: Holders::default(),
            node_types: Vec::new(),
            shortage: None,
            may_be_pinned: false,
            fixes: Vec::new(),
        }
    }

    /// Returns the stable name of the cause.
    pub fn code(&self) -> Code {
        self.cause.code()
    }

    /// Returns true if the finding applies to waiting work of this job.
    pub fn concerns(&self, job: Option<usize>) -> bool {
        self.jobs.is_empty() || job.is_some_and(|job| self.jobs.contains(&job))
    }

    /// Returns what the nearest node lacks, or the cluster does in total.
    pub fn lacks(&self) -> &[Shortfall] {
        match (&self.shortage, &self.proof) {
            (Some(shortage), _) => &shortage.lacks,
            (None, Some(proof)) => proof.lacks(),
            (None, None) => &[],
        }
    }

    /// Returns what identifies this finding of `snapshot` in later snapshots.
    ///
    /// The demand that has waited longest stands for the finding, so work that joins the wait does not change the key.
    pub fn key(&self, snapshot: &Snapshot) -> Key {
        let subject = match self.waiting.first() {
            Some(&longest) => Subject::of_demand(&snapshot.demands[longest]),
            None => match (&self.cause, self.jobs.first()) {
                (Cause::JobFailed { .. } | Cause::JobNotStarted { .. } | Cause::NotAdmitted, Some(&job)) => {
                    Subject::Job(snapshot.jobs[job].id.clone())
                }
                (cause, _) => Subject::of_cause(cause, snapshot),
            },
        };
        Key { code: self.code(), subject }
    }
}

/// Returns the worst verdict among the findings of a snapshot that someone must act on, if there is any.
pub fn blocking_verdict(findings: &[Finding]) -> Option<Verdict> {
    let blocking = findings.iter().filter(|finding| finding.severity.is_blocking());
    blocking.map(|finding| Verdict::on_running_cluster(finding.code(), finding.severity)).max()
}
