//! Reads a cluster straight from the GCS.

mod autoscaler;
mod client;
mod clock;
mod deaths;
mod dialect;
mod floor;
mod gaps;
mod jobs;
mod present;
mod queue;
mod record;
mod remover;
mod rows;
mod scaler;
mod store;
mod tables;
mod wire;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use prost::Message;
use prost::bytes::Bytes;
use rayfit_core::model::{Group, Id, RayVersion};
use rayfit_core::watchdog::Recorded;
use rayfit_formats::state::tables::{ActorRow, Progress, TaskKind, TaskRow, Tasks};

use crate::access::Access;
use crate::{Activity, Error, address, token};
use client::{Client, KV_GET};
use dialect::Dialect;
pub use record::{AutoscalerRecords, Record};

/// Unlike `GetClusterResourceState` this takes no version number, a wrong value of which kills the GCS.
const STATUS: &str = "/ray.rpc.autoscaler.AutoscalerStateService/GetClusterStatus";
const NODES: &str = "/ray.rpc.NodeInfoGcsService/GetAllNodeInfo";
const USAGE: &str = "/ray.rpc.NodeResourceInfoGcsService/GetAllResourceUsage";
const GROUPS: &str = "/ray.rpc.PlacementGroupInfoGcsService/GetAllPlacementGroup";
const ACTORS: &str = "/ray.rpc.ActorInfoGcsService/GetAllActorInfo";
const TASKS: &str = "/ray.rpc.TaskInfoGcsService/GetTaskEvents";

/// A connection to the GCS. Clones share it.
#[derive(Clone)]
pub struct Gcs {
    client: Arc<Client>,
    version: Option<RayVersion>,
    /// The last tables were dated by the head's clock, and not by this machine's.
    pub(crate) has_told_time: bool,
    /// How many task records the GCS has gone through for this client. It does so for each query, whatever the filter.
    pub(crate) records_scanned: Arc<AtomicU64>,
}

#[derive(Clone, Copy)]
enum Rows {
    Live,
    History,
}

impl Gcs {
    /// Connects to the GCS at `HOST:PORT`, and learns Ray's version.
    pub(crate) async fn connect(address: &str, access: &Access) -> Result<Self, Error> {
        let mut client = Client::connect(address, access).await?;
        client.deadline = access.deadlines.call;
        let mut gcs =
            Self { client: Arc::new(client), version: None, has_told_time: false, records_scanned: Arc::default() };
        gcs.learn_version().await?;
        Ok(gcs)
    }

    /// Reads Ray's version unless it is known. A head that has only just started has not published it yet.
    async fn learn_version(&mut self) -> Result<(), Error> {
        if self.version.is_none() {
            let metadata: serde_json::Value =
                serde_json::from_slice(&self.value("cluster", "CLUSTER_METADATA").await?).unwrap_or_default();
            self.version = metadata["ray_version"].as_str().and_then(RayVersion::parse);
        }
        Ok(())
    }

    /// Lists where the dashboard may answer: at the GCS's host, as through a port-forward, or where it says that it does.
    pub(crate) async fn dashboard_addresses(&self, access: &Access) -> Result<Vec<String>, Error> {
        let stated = String::from_utf8_lossy(&self.value("dashboard", "dashboard").await?).into_owned();
        let Ok(stated_url) = address::plain_url(&stated) else { return Ok(Vec::new()) };
        if access.tunnel.is_some() {
            return Ok(vec![stated]);
        }
        let Ok(own_url) = address::plain_url(&self.client.address) else { return Ok(Vec::new()) };
        let (Some(own_host), Some(port)) = (own_url.host_str(), stated_url.port_or_known_default()) else {
            return Ok(Vec::new());
        };
        let is_elsewhere = stated_url.host() != own_url.host() && !address::is_loopback(&stated_url);
        Ok([format!("{own_host}:{port}")].into_iter().chain(is_elsewhere.then_some(stated)).collect())
    }

    /// Reads the id of the head node, if it has joined.
    pub async fn head(&self) -> Result<Option<Id>, Error> {
        let reply: wire::GetAllNodeInfoReply = self.client.call(NODES, wire::Empty {}).await?;
        self.client.check(NODES, reply.status)?;
        let alive = reply.node_info_list.into_iter().filter(|node| node.state == wire::GcsNodeState::Alive as i32);
        let head = alive.filter(|node| node.is_head_node).max_by_key(|node| node.start_time_ms);
        Ok(head.map(|node| const_hex::encode(node.node_id)))
    }

    /// Reads one of Ray's own keys. The value is empty if the key is not set.
    async fn value(&self, namespace: &'static str, key: &'static str) -> Result<Bytes, Error> {
        let request = wire::InternalKVGetRequest { key: key.into(), namespace: namespace.into() };
        Ok(self.client.call::<_, wire::InternalKVGetReply>(KV_GET, request).await?.value)
    }

    fn decode<Row: Message + Default>(&self, method: &str, row: Bytes) -> Result<Row, Error> {
        Row::decode(row).map_err(|error| self.client.failed(method, error.to_string()))
    }

    async fn groups(&self) -> Result<Vec<Group>, Error> {
        let reply: wire::GetAllPlacementGroupReply = self.client.call(GROUPS, wire::Empty {}).await?;
        self.client.check(GROUPS, reply.status)?;
        let group = |row| Ok(rows::group(self.decode(GROUPS, row)?, Dialect::of(self.version)));
        reply.placement_group_table_data.into_iter().map(group).collect()
    }

    async fn actors(&self, which: Rows) -> Result<Vec<ActorRow>, Error> {
        let states = match which {
            // In the order of an actor's life, so that one which moves on meanwhile is not missed.
            Rows::Live => &dialect::LIVE_ACTOR_STATES[..],
            Rows::History => &[dialect::ACTOR_DEAD],
        };
        let mut actors = HashMap::new();
        for &state in states {
            let rows = self.filtered_actors(wire::ActorFilters { state: Some(state), job_id: None }).await?;
            actors.extend(rows.into_iter().map(|actor| (actor.id.clone(), actor)));
        }
        Ok(actors.into_values().collect())
    }

    async fn filtered_actors(&self, filters: wire::ActorFilters) -> Result<Vec<ActorRow>, Error> {
        let request = wire::GetAllActorInfoRequest { filters: Some(filters) };
        let reply: wire::GetAllActorInfoReply = self.client.call(ACTORS, request).await?;
        self.client.check(ACTORS, reply.status)?;
        let actor = |row| self.decode(ACTORS, row).map(rows::actor).transpose();
        reply.actor_table_data.into_iter().filter_map(actor).collect()
    }

    /// Takes the token, and whatever looks like a secret, out of a user's text.
    fn mask(&self, text: &str) -> String {
        token::without_secrets(text, self.client.token.as_ref())
    }

    async fn task_events(&self, request: wire::GetTaskEventsRequest) -> Result<wire::GetTaskEventsReply, Error> {
        let mut reply: wire::GetTaskEventsReply = self.client.call(TASKS, request).await?;
        self.client.check(TASKS, reply.status.take())?;
        self.records_scanned.fetch_add(reply.num_total_stored.max(0) as u64, Ordering::Relaxed);
        Ok(reply)
    }

    /// Returns how many tasks' records the GCS has dropped.
    async fn tasks(&self, which: Rows, tasks: &mut Tasks) -> Result<u64, Error> {
        let dialect = Dialect::of(self.version);
        let request = wire::GetTaskEventsRequest {
            filters: Some(dialect.task_filters(matches!(which, Rows::History))),
            limit: None,
        };
        let reply = self.task_events(request).await?;
        for row in reply.events_by_task {
            let row: wire::TaskEvents = self.decode(TASKS, row)?;
            if matches!(which, Rows::Live)
                && row.state_updates.as_ref().is_some_and(|update| dialect.has_failed(update))
            {
                tasks.failed.extend(rows::failed_task(row, dialect));
                continue;
            }
            let task = rows::task(row, dialect);
            // Old Ray cannot filter, and sends every row both times.
            let is_wanted = |task: &TaskRow| {
                matches!(which, Rows::History) == (task.progress == Progress::Ended || task.kind == TaskKind::Driver)
            };
            task.filter(is_wanted).into_iter().for_each(|task| tasks.add(task));
        }
        Ok(reply.num_status_task_events_dropped.max(0) as u64)
    }

    /// Reads what the history of tasks says about some jobs.
    pub async fn activity(&self, jobs: &BTreeSet<Id>) -> Result<Activity, Error> {
        let mut tasks = Tasks::default();
        self.tasks(Rows::History, &mut tasks).await?;
        let last_end = jobs.iter().filter_map(|job| tasks.last_end_in_job.get(job)).max().copied();
        let recorded = Recorded { jobs: tasks.jobs, actors: tasks.constructors.into_keys().collect() };
        Ok(Activity { last_end, recorded })
    }
}
