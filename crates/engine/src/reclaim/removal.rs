//! Carries out one item of a plan, if a fresh read still allows it.

use std::time::Duration;

use rayfit_cluster::{Depth, Error};
use rayfit_core::model::{Id, Kind, Millis};
use rayfit_core::reclaim::{Case, Status};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::choice::{Choice, Decision};
use super::plan::{Item, survey};
use crate::connection::Connection;

/// Work submitted a moment ago is in none of Ray's reports until this much later.
const REPORTING_DELAY: Duration = Duration::from_millis(1_500);

/// Ray takes about this long to end the actors of a job that has ended, and they can make groups until then.
const JOB_TEARDOWN: Millis = 5_000;

/// What came of an attempt to remove a group or an actor.
pub enum Outcome {
    /// It is gone, with the actors that this case lists.
    Removed(Case),
    AlreadyGone,
    /// The fresh read no longer allows the removal.
    Changed(Item),
    /// Ray accepted the removal, and still lists these ids.
    StillThere(Vec<Id>),
    Failed(Error),
}

impl Outcome {
    /// Whether the group or actor no longer exists.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Removed(_) | Self::AlreadyGone)
    }
}

/// Waits until what has just happened shows in Ray's reports. Call it between the user's consent and the removals.
pub async fn wait_for_reports() {
    sleep(REPORTING_DELAY).await;
}

/// Waits if a job has only just ended, so that a plan sees all that it leaves.
pub async fn wait_for_ended_jobs(connection: &mut Connection) -> Result<(), Error> {
    let snapshot = connection.observe(Depth::Present).await?;
    let last_end = snapshot.drivers().filter_map(|driver| driver.ended_at).max();
    let time_left = snapshot.age(last_end).map_or(0, |age| JOB_TEARDOWN.saturating_sub(age));
    sleep(Duration::from_millis(time_left)).await;
    Ok(())
}

/// Reads the cluster again, and removes a planned group or actor if the choice still covers it.
///
/// Returns `None` if `stop` comes before the first write. After that it is ignored, because a removal that is cut short
/// would leave actors restarting for ever.
pub async fn remove(
    connection: &mut Connection,
    planned: &Case,
    choice: &Choice,
    stop: &CancellationToken,
) -> Option<Outcome> {
    let outcome = match stop.run_until_cancelled(check_again(connection, planned, choice)).await? {
        Ok(Some(Item { case, decision: Decision::Remove })) => write(connection, case).await,
        Ok(Some(item)) => Ok(Outcome::Changed(item)),
        Ok(None) => Ok(Outcome::AlreadyGone),
        Err(error) => Err(error),
    };
    Some(outcome.unwrap_or_else(Outcome::Failed))
}

/// Decides again on a fresh read. Returns `None` if the group or actor is gone.
async fn check_again(connection: &mut Connection, planned: &Case, choice: &Choice) -> Result<Option<Item>, Error> {
    connection.writer()?;
    let snapshot = connection.observe(Depth::IdleTimes).await?;
    let (cases, _) = survey(&snapshot);
    let Some(case) = cases.into_iter().find(|case| case.id == planned.id) else { return Ok(None) };
    let force = choice.force && case.is_covered_by_force_on(planned);
    let decision = Choice { force, ..choice.clone() }.decide(&case, &snapshot);
    if decision == Decision::Remove && !case.may_be_removed_in_use(force) {
        // History is slow to read, so the last read before the write is of the present alone.
        let present = connection.snapshot(Depth::Present).await?;
        let has_occupant = present.groups.iter().any(|group| group.id == case.id && group.has_occupant);
        let is_in_call = !force && present.work.iter().any(|work| work.id == case.id && work.mid_task);
        if has_occupant || is_in_call {
            return Ok(Some(Item { case: Case { status: Status::InUse, ..case }, decision: Decision::Leave }));
        }
    }
    Ok(Some(Item { case, decision }))
}

async fn write(connection: &Connection, case: Case) -> Result<Outcome, Error> {
    let (gcs, cluster_id) = connection.writer()?;
    tracing::info!(id = case.id, actors = case.actors.len(), "removing");
    let group = Some(&case.id).filter(|_| case.kind == Kind::Group);
    let left = gcs.remove(cluster_id, group, &case.actors).await?;
    Ok(if left.is_empty() { Outcome::Removed(case) } else { Outcome::StillThere(left) })
}
