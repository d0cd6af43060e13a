//! Reads jobs: the table of drivers, and the submissions that the Jobs API keeps in the GCS's store.
//!
//! Ray keeps both for good, and can filter neither. So the table is read only when there are jobs to name, and of many
//! submissions only those that matter.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use prost::bytes::Bytes;
use rayfit_core::model::{Id, Job, JobStatus, Queued, resource};
use rayfit_formats::state::jobs::{self, DriverRow, JobRow};
use rayfit_formats::state::tables::Tables;

use super::dialect::Dialect;
use super::{Gcs, rows, wire};
use crate::{Depth, DriverProcess, Error};

const JOBS: &str = "/ray.rpc.JobInfoGcsService/GetAllJobInfo";
const MULTI_GET: &str = "/ray.rpc.InternalKVGcsService/InternalKVMultiGet";

const NAMESPACE: Bytes = Bytes::from_static(b"job");
const KEY_PREFIX: &str = "_ray_internal_job_info_";

/// Up to this many submissions are all read. Only that finds one that is PENDING and has no supervisor.
const FEW_SUBMISSIONS: usize = 200;

/// How long a search for causes waits for a job table that a driver can hold up.
const DRIVER_PATIENCE: Duration = Duration::from_secs(3);

impl Gcs {
    pub(super) async fn job_rows(&self) -> Result<Vec<wire::JobTableData>, Error> {
        // Otherwise the GCS calls every driver, and waits for one that hangs.
        let request =
            wire::GetAllJobInfoRequest { skip_submission_job_info_field: true, skip_is_running_tasks_field: true };
        let reply: wire::GetAllJobInfoReply = self.client.call(JOBS, request).await?;
        self.client.check(JOBS, reply.status)?;
        Ok(reply.job_info_list)
    }

    /// Reads the job table. A search for causes goes on without it rather than wait for a driver that hangs.
    async fn job_rows_for(&self, depth: Depth) -> Result<Vec<wire::JobTableData>, Error> {
        if depth != Depth::Causes || !Dialect::of(self.version).job_table_waits_for_drivers() {
            return self.job_rows().await;
        }
        let reason = "before 2.37 Ray waits for every driver, and one may not be answering";
        let rows = tokio::time::timeout(DRIVER_PATIENCE, self.job_rows()).await;
        rows.map_err(|_| self.client.failed(JOBS, reason.to_owned()))?
    }

    /// Lists the processes of the drivers that have not ended.
    pub async fn drivers(&self) -> Result<Vec<DriverProcess>, Error> {
        let process = |mut row: wire::JobTableData| {
            let address = row.driver_address.take().filter(|_| !row.is_dead)?;
            let port = u16::try_from(address.port).ok().filter(|&port| port > 0);
            let (pid, row) = (row.driver_pid.try_into().ok()?, rows::driver(row));
            let submission_id = row.submission_id().map(str::to_owned);
            Some(DriverProcess { job: row.driver.id, submission_id, pid, host: address.ip_address, port })
        };
        Ok(self.job_rows().await?.into_iter().filter_map(process).collect())
    }

    /// Reads the jobs that a snapshot of this depth needs, given the rest of its tables.
    pub(super) async fn jobs(&self, tables: &Tables, depth: Depth) -> Result<Vec<Job>, Error> {
        let mut drivers: Vec<DriverRow> = Vec::new();
        if depth != Depth::Causes || tables.has_trouble() {
            drivers.extend(self.job_rows_for(depth).await?.into_iter().map(rows::driver));
        }
        let mentioned: HashSet<&Id> = tables.mentioned_drivers().collect();
        let matters = |row: &DriverRow| !row.driver.has_ended || mentioned.contains(&row.driver.id);
        let of_drivers = drivers.iter().filter(|row| matters(row)).filter_map(DriverRow::submission_id);
        let wanted: HashSet<String> = of_drivers.chain(tables.supervised_jobs()).map(str::to_owned).collect();

        let mut keys: Vec<Bytes> = wanted.iter().map(|id| key(id)).collect();
        if !matches!(depth, Depth::Nodes | Depth::Present) {
            let all = self.keys_in(NAMESPACE, KEY_PREFIX).await?;
            // A head that is replaced forgets the jobs that it was about to start.
            let has_lost_head = tables.snapshot.dead_nodes.iter().any(|node| node.resources.has(resource::HEAD_PIN));
            if depth == Depth::AllJobs || all.len() <= FEW_SUBMISSIONS || has_lost_head {
                keys = all;
            }
        }
        let mut submissions = self.submissions(keys).await?;

        // Masking a text takes a dozen searches, which are spared for the jobs that the snapshot will leave out.
        if depth != Depth::AllJobs {
            submissions.retain(|row| !row.has_ended() || wanted.contains(row.id()));
            let is_wanted = |row: &DriverRow| matters(row) || row.submission_id().is_some_and(|id| wanted.contains(id));
            for row in drivers.iter_mut().filter(|row| !is_wanted(row)) {
                row.entrypoint.clear();
                row.metadata.clear();
            }
        }
        let mask = |text: &str| if text.is_empty() { String::new() } else { self.mask(text) };
        Ok(jobs::join(submissions.into_iter().map(|row| row.into_job(&mask)).collect(), drivers, &mask))
    }

    /// Reads one submission, without its drivers.
    pub async fn submission(&self, id: &str) -> Result<Option<Job>, Error> {
        let row = self.submissions(vec![key(id)]).await?.pop();
        let mut jobs = Vec::from_iter(row.map(|row| row.into_job(&|text| self.mask(text))));
        if jobs.iter().all(|job| job.queued.is_some() && job.has_ended()) {
            super::queue::add_endings(&mut jobs, self.queue_endings().await?.into_iter().filter(|job| job.id == id));
        }
        Ok(jobs.pop())
    }

    /// Returns true if Ray has a submission with this id that has not been deleted.
    pub async fn has_submission(&self, id: &str) -> Result<bool, Error> {
        Ok(!self.submissions(vec![key(id)]).await?.is_empty())
    }

    /// Reads the status of those of these submissions that Ray has, each with the queue's mark if it has one.
    /// A deleted job that Ray has recorded again is among them, since Ray gives its id to no other.
    pub async fn statuses(&self, ids: &[&str]) -> Result<HashMap<String, (JobStatus, Option<Queued>)>, Error> {
        let rows = self.stored_rows(ids.iter().map(|id| key(id)).collect()).await?;
        Ok(rows.iter().map(|row| (row.id().to_owned(), (row.status(), row.queued()))).collect())
    }

    async fn submissions(&self, keys: Vec<Bytes>) -> Result<Vec<JobRow>, Error> {
        Ok(self.stored_rows(keys).await?.into_iter().filter(|row| !row.is_deleted()).collect())
    }

    async fn stored_rows(&self, keys: Vec<Bytes>) -> Result<Vec<JobRow>, Error> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let request = wire::InternalKVMultiGetRequest { keys, namespace: NAMESPACE };
        let reply: wire::InternalKVMultiGetReply = self.client.call(MULTI_GET, request).await?;
        self.client.check(MULTI_GET, reply.status)?;
        let row = |entry: wire::MapFieldEntry| {
            JobRow::stored(String::from_utf8_lossy(&entry.key).strip_prefix(KEY_PREFIX)?, &entry.value)
        };
        Ok(reply.results.into_iter().filter_map(row).collect())
    }
}

fn key(submission_id: &str) -> Bytes {
    format!("{KEY_PREFIX}{submission_id}").into()
}
