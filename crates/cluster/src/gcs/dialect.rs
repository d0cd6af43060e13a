//! Ray has renumbered two enums and retyped a filter between releases, with nothing on the wire to show it.

use rayfit_core::model::{GroupState, Millis, RayVersion};

use super::wire;
use rayfit_formats::state::tables::Progress;

const PREPARED_GROUPS: RayVersion = RayVersion(2, 36);
const ACTOR_TASK_STATES: RayVersion = RayVersion(2, 39);
const STATE_FILTERS: RayVersion = RayVersion(2, 46);

pub const ACTOR_AWAITING_ARGUMENTS: i32 = 0;
pub const ACTOR_PENDING: i32 = 1;
pub const ACTOR_ALIVE: i32 = 2;
pub const ACTOR_RESTARTING: i32 = 3;
pub const ACTOR_DEAD: i32 = 4;
pub const LIVE_ACTOR_STATES: [i32; 4] = [ACTOR_AWAITING_ARGUMENTS, ACTOR_PENDING, ACTOR_RESTARTING, ACTOR_ALIVE];

#[derive(Clone, Copy)]
pub struct Dialect(RayVersion);

impl Dialect {
    /// A cluster that does not say is taken to be recent.
    pub fn of(version: Option<RayVersion>) -> Self {
        Self(version.unwrap_or(RayVersion(u32::MAX, 0)))
    }

    pub fn group_state(self, state: i32) -> GroupState {
        match state + i32::from(state > 0 && self.0 < PREPARED_GROUPS) {
            0 => GroupState::Pending,
            1 | 2 => GroupState::Created,
            4 => GroupState::Rescheduling,
            _ => GroupState::Removed,
        }
    }

    fn state_shift(self) -> i32 {
        if self.0 < ACTOR_TASK_STATES { 0 } else { 2 }
    }

    pub fn has_failed(self, update: &wire::TaskStateUpdate) -> bool {
        update.failed_ts > 0 || update.state_ts_ns.contains_key(&(10 + self.state_shift()))
    }

    /// The furthest state that a task has reached, and when.
    pub fn task_progress(self, update: &wire::TaskStateUpdate) -> (Progress, Option<Millis>) {
        let shift = self.state_shift();
        // The oldest releases have a field for each time, the later ones a map by state.
        let at = |state: i32, field: i64| update.state_ts_ns.get(&state).copied().or((field > 0).then_some(field));
        let states = [
            (Progress::Ended, at(10 + shift, update.failed_ts)),
            (Progress::Ended, at(9 + shift, update.finished_ts)),
            (Progress::Running, at(6 + shift, update.running_ts)),
            (Progress::Starting, at(5, update.submitted_to_worker_ts)),
            (Progress::Queued, at(2, update.pending_node_assignment_ts)),
        ];
        let reached = states.into_iter().find_map(|(progress, nanos)| {
            Some((progress, rayfit_formats::state::tables::time(nanos?.max(0) as u64 / 1_000_000)))
        });
        reached.unwrap_or((Progress::AwaitingArguments, None))
    }

    /// Asks for the unfinished tasks, or for those that may have ended, where the GCS is able to filter.
    pub fn task_filters(self, ended: bool) -> wire::TaskFilters {
        const NOT_EQUAL: i32 = 1;
        let other_than = |state: &&str| wire::StateFilter { predicate: NOT_EQUAL, state: (*state).to_owned() };
        let unwanted = if ended { ["PENDING_ARGS_AVAIL", "PENDING_NODE_ASSIGNMENT"] } else { ["FINISHED", "FAILED"] };
        let state_filters = unwanted.iter().filter(|_| self.0 >= STATE_FILTERS).map(other_than).collect();
        wire::TaskFilters { exclude_driver: !ended, state_filters }
    }
}
