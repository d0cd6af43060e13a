//! Reads the large tables around the small state, as deep as a snapshot needs.

use std::collections::BTreeMap;

use rayfit_core::model::{Gap, GroupState, Source, Table};
use rayfit_formats::state::tables::Tables;

use super::present::Present;
use super::{Gcs, Rows, gaps, queue};
use crate::{Depth, Error};

/// Ray's default for how many pending groups it reports.
const GROUP_CAP: usize = 1000;

impl Gcs {
    /// Reads the cluster's state tables.
    pub async fn tables(&mut self, depth: Depth) -> Result<Tables, Error> {
        let present = self.present().await?;
        self.tables_around(present, depth).await
    }

    /// Does the same for a small state that has been read already.
    pub(crate) async fn tables_around(&mut self, present: Present, depth: Depth) -> Result<Tables, Error> {
        let (is_quiet, reported) = (present.is_quiet(), present.pending_groups());
        let queue_record = present.queue.clone();
        let mut tables = present.into_tables();
        // An autoscaler dates its own record by this machine's clock, and compares its rounds with that.
        if depth != Depth::Nodes {
            let now = self.clock().await;
            self.has_told_time = now.is_some();
            tables.snapshot.taken_at = now.or(tables.snapshot.taken_at);
        }
        let has_queued_jobs = queue::add_state(&mut tables, &queue_record);
        (tables.snapshot.source, tables.snapshot.ray_version) = (Source::Gcs, self.version);
        if self.version.is_none() && depth == Depth::IdleTimes {
            let reason = "their states are numbered by Ray's version, which the cluster has not published".to_owned();
            tables.snapshot.gaps.push(Gap::Unreadable { table: Table::Groups, reason });
        }
        if depth == Depth::Nodes && is_quiet && tables.capped_nodes.is_empty() {
            tables.queues = Some(BTreeMap::new());
            return Ok(tables);
        }

        // Groups are read before the work in them, so that a group is never seen without work that it already had.
        tables.groups = self.groups().await?;
        gaps::note_unreported(&mut tables);
        let waiting =
            tables.groups.iter().filter(|group| matches!(group.state, GroupState::Pending | GroupState::Rescheduling));
        let pending = waiting.count();
        if reported >= GROUP_CAP && pending > reported {
            tables.snapshot.gaps.push(Gap::GroupCap { reported: reported as u64, pending: pending as u64 });
        }
        let reads_failures = !matches!(depth, Depth::Nodes | Depth::Present);
        let (actors, dropped, failed) =
            tokio::join!(self.actors(Rows::Live), self.tasks(Rows::Live, &mut tables.tasks), async {
                if reads_failures { self.failed_tasks().await } else { Ok(Vec::new()) }
            },);
        tables.actors = actors?;
        let failed = tables.deaths_or_gap(failed);
        tables.tasks.failed.extend(failed);
        if reads_failures {
            self.add_deaths(&mut tables).await;
        }
        let jobs = self.jobs(&tables, depth).await;
        let jobs = tables.or_gap(Table::Jobs, jobs);
        tables.set_jobs(jobs);
        if has_queued_jobs && !matches!(depth, Depth::Nodes | Depth::Present) {
            self.add_queued_jobs(&mut tables).await?;
        }
        tables.keeps_ended_jobs = depth == Depth::AllJobs;
        if tables.keeps_ended_jobs && tables.snapshot.queue.is_some() {
            queue::add_endings(&mut tables.snapshot.jobs, self.queue_endings().await?);
        }
        let dropped = tables.or_gap(Table::Tasks, dropped.map(Some));
        tables.snapshot.gaps.extend(dropped.filter(|&count| count > 0).map(|count| Gap::DroppedTasks { count }));

        if dropped.is_some() && depth.needs_history(&tables) {
            match tokio::try_join!(self.actors(Rows::History), self.tasks(Rows::History, &mut tables.tasks)) {
                Ok((dead, dropped)) => {
                    tables.actors.extend(dead);
                    tables.history_from = if dropped > 0 { tables.tasks.earliest_end } else { Some(0) };
                    gaps::note_unrecorded(&mut tables, dropped > 0);
                }
                Err(error) if depth == Depth::IdleTimes => return Err(error),
                // Idle times stay unknown, which is no reason to give up the rest.
                Err(_) => {}
            }
        } else if depth != Depth::Nodes && tables.has_actor_queue() {
            let dead = self.actors(Rows::History).await;
            let dead = tables.deaths_or_gap(dead);
            tables.actors.extend(dead);
        }
        Ok(tables)
    }
}
