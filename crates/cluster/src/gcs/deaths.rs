//! Reads why tasks and actors have died. One small read shows whether any has, and the rest is read only then.

use std::cmp::Reverse;

use futures_util::future::join_all;
use rayfit_core::model::Id;
use rayfit_formats::state::deaths::MAX_FAILED_TASKS;
use rayfit_formats::state::tables::{ActorRow, Death, FailedTask, Tables, time};

use super::dialect::{ACTOR_DEAD, Dialect};
use super::wire::WorkerExitType;
use super::{Gcs, TASKS, rows, wire};
use crate::Error;

const WORKER: &str = "/ray.rpc.WorkerInfoGcsService/GetWorkerInfo";

/// Each of these takes calls of its own, so only this many jobs and restarted actors are looked into.
const MAX_SUSPECTS: usize = 16;

impl Gcs {
    pub(super) async fn failed_tasks(&self) -> Result<Vec<FailedTask>, Error> {
        let dialect = Dialect::of(self.version);
        let Some(filters) = dialect.failed_task_filters() else { return Ok(Vec::new()) };
        let request = wire::GetTaskEventsRequest { filters: Some(filters), limit: Some(MAX_FAILED_TASKS.into()) };
        let reply = self.task_events(request).await?;
        let task = |row| self.decode(TASKS, row).map(|row| rows::failed_task(row, dialect)).transpose();
        reply.events_by_task.into_iter().filter_map(task).collect()
    }

    /// Adds the recent deaths to the tables. A read that fails leaves some out, and a gap.
    pub(super) async fn add_deaths(&self, tables: &mut Tables) {
        let mut restarted: Vec<_> = tables.restarted_actors().collect();
        restarted.sort_by_key(|(actor, _)| (Reverse(actor.changed_at), &actor.id));
        let suspects = restarted.iter().take(MAX_SUSPECTS);
        let reads = suspects.flat_map(|(actor, workers)| workers.iter().map(|worker| self.death_in(actor, worker)));
        let deaths = join_all(reads).await;
        tables.deaths = deaths.into_iter().flat_map(|death| tables.deaths_or_gap(death.map(Vec::from_iter))).collect();

        let jobs = tables.jobs_with_dying_actors();
        let dead = join_all(jobs.iter().take(MAX_SUSPECTS).map(|job| self.dead_actors(job))).await;
        let dead: Vec<ActorRow> = dead.into_iter().flat_map(|rows| tables.deaths_or_gap(rows)).collect();
        tables.add_deaths(&dead, &|text| self.mask(text));
    }

    async fn dead_actors(&self, job: &Id) -> Result<Vec<ActorRow>, Error> {
        let Ok(job_id) = const_hex::decode(job) else { return Ok(Vec::new()) };
        self.filtered_actors(wire::ActorFilters { state: Some(ACTOR_DEAD), job_id: Some(job_id.into()) }).await
    }

    /// Reads how one of an actor's earlier workers ended. Returns `None` if it was ended on purpose.
    async fn death_in(&self, actor: &ActorRow, worker: &Id) -> Result<Option<Death>, Error> {
        let Ok(worker_id) = const_hex::decode(worker) else { return Ok(None) };
        let request = wire::GetWorkerInfoRequest { worker_id: worker_id.into() };
        let reply: wire::GetWorkerInfoReply = self.client.call(WORKER, request).await?;
        Ok(reply.worker_table_data.and_then(|worker| {
            let exit = WorkerExitType::try_from(worker.exit_type?).ok()?;
            let is_intended = matches!(exit, WorkerExitType::IntendedSystemExit | WorkerExitType::IntendedUserExit);
            let at = time(worker.end_time_ms).filter(|_| !is_intended)?;
            Some(Death::of_actor(actor, at, &worker.exit_detail, &|text| self.mask(text)))
        }))
    }
}
