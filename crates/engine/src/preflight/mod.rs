//! Says before launch whether work fits a cluster: all that `check` solves and searches.
//!
//! A [`Preflight`] reads files, pairs each workload with the clusters that it is meant for, and solves each pair. An
//! [`Assessment`] adds what runs there, the gaps and the fixes, and gives the verdict. [`fix_files`] makes the edits that
//! need no choice.

mod assessment;
mod autofix;
mod code_fixes;
mod command_fixes;
mod commands;
mod data;
mod diagnostic;
mod edit_checker;
mod gaps;
mod gather;
mod gpu_memory;
mod model_configs;
mod pairing;
mod program;
mod render;
mod running;
mod smaller;
mod suggestions;
mod tune;

pub use assessment::{Assessment, WorkloadResult};
pub use autofix::{AppliedFix, WriteError, fix_files};
pub use commands::gpus_at_start;
pub use diagnostic::{Diagnostic, Scope, WorkloadName};
pub use gaps::{Gap, GapKind, ModelHint, SkipReason};
pub use gather::{GatherError, gather, open, unreadable};
pub use model_configs::{ModelConfigs, Unestimated};
pub use pairing::{CheckOptions, ClusterCheck, Preflight};
pub use render::render;
pub(crate) use running::waits;
pub use smaller::{Size, Smaller, smaller};
pub use tune::Trials;
