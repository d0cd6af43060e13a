//! One round of an autoscaler: what to launch, drain and remove.

mod backoff;
mod census;
mod decision;
mod fleet;
mod free_window;
mod grow;
mod instances;
mod pace;
mod shrink;
mod sizes;
mod state;

pub use census::Census;
pub use decision::{Decision, Doubt, Drain, Launch, Purpose, Removal};

pub use fleet::{Fleet, Machine, Order, State, Timeouts};
pub use free_window::FreeWindow;

pub use state::{Arrivals, Backoff, LaunchError, ScalerState};

use crate::capacity::{Scenario, Scenarios};
use crate::check::request_of;
use crate::model::{Demand, Id, Kind, Snapshot};
use instances::{InstanceState, Replica};

/// Returns a demand for each job that the queue wants nodes for. A round adds them after the snapshot's own.
pub fn queued_demands(snapshot: &Snapshot) -> Vec<Demand> {
    let wanted = snapshot.queue.iter().flat_map(|queue| &queue.wanted);
    wanted.map(|need| Demand { kind: Kind::Group, request: request_of(need), count: 1, ..Demand::default() }).collect()
}

/// Decides one round.
///
/// Read the fleet before the snapshot, so that a machine which joins in between is not taken for one that never did.
/// `with_drivers` are the nodes to which a driver is attached. They matter only if there is something to drain.
pub fn decide(
    snapshot: &Snapshot,
    fleet: &Fleet,
    with_drivers: &[Id],
    state: &ScalerState,
    timeouts: Timeouts,
) -> Result<Decision, Doubt> {
    let mut instances = InstanceState::reconcile(snapshot, fleet, state.resumed_at)?;
    let mut state = state.clone();
    state.note_waits(&instances);
    state.note_losses(&instances);
    instances.find_launch_errors(&state, timeouts);
    state.note_arrivals(&instances);
    state.note_launch_errors(&instances);

    let node_types = sizes::expected(&instances);
    let options = sizes::priced(fleet, &node_types);
    let scenarios = Scenarios::new(snapshot);
    let growth = grow::plan(&instances, &state, &options, &scenarios);
    let emptied = scenarios.at(Scenario::Emptied);
    let (drains, spared) = shrink::drains(&instances, &options, emptied, &growth.needed_nodes, with_drivers);

    // Waiting in the provider's queue is still the best hope of work that no other type can take.
    let is_last_hope =
        |replica: &Replica| matches!(replica.launch_error, Some(LaunchError::Queued(_))) && growth.missed[replica.kind];
    let removal = |replica: &Replica| Removal {
        node_type: fleet.types[replica.kind].name.clone(),
        machines: replica.machine_ids(),
        had_joined: replica.has_dead_node(),
    };
    let removals =
        instances.replicas.iter().filter(|replica| replica.is_going && !is_last_hope(replica)).map(removal).collect();
    let withdrawn = fleet.types.iter().zip(&instances.withdrawn).filter(|(_, count)| **count > 0);
    Ok(Decision {
        launches: growth.launches,
        drains,
        spared,
        removals,
        withdrawals: withdrawn.map(|(kind, count)| (kind.name.clone(), *count)).collect(),
        coming: instances.coming(),
        node_types: sizes::published(&instances, node_types),
        state,
    })
}
