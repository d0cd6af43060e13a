//! Reads a cluster straight from the GCS.

mod autoscaler;
mod client;
mod dialect;
mod rows;
mod wire;

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use prost::Message;
use prost::bytes::Bytes;
use rayfit_core::model::{Gap, Group, GroupState, Job, RayVersion, Source, Table};

use crate::{Deadlines, Error, token};
use client::Client;
use dialect::Dialect;
use rayfit_formats::state::tables::{ActorRow, Progress, Tables, TaskRow, Tasks};

const KV_GET: &str = "/ray.rpc.InternalKVGcsService/InternalKVGet";
/// Unlike `GetClusterResourceState` this takes no version number, a wrong value of which kills the GCS.
const STATUS: &str = "/ray.rpc.autoscaler.AutoscalerStateService/GetClusterStatus";
const NODES: &str = "/ray.rpc.NodeInfoGcsService/GetAllNodeInfo";
const USAGE: &str = "/ray.rpc.NodeResourceInfoGcsService/GetAllResourceUsage";
const GROUPS: &str = "/ray.rpc.PlacementGroupInfoGcsService/GetAllPlacementGroup";
const ACTORS: &str = "/ray.rpc.ActorInfoGcsService/GetAllActorInfo";
const JOBS: &str = "/ray.rpc.JobInfoGcsService/GetAllJobInfo";
const TASKS: &str = "/ray.rpc.TaskInfoGcsService/GetTaskEvents";

/// Ray's defaults for how much demand it reports.
const SHAPE_CAP: usize = 100;
const GROUP_CAP: usize = 1000;

pub struct Gcs {
    client: Client,
    version: Option<RayVersion>,
}

#[derive(Clone, Copy)]
enum Rows {
    Live,
    History,
}

impl Gcs {
    pub async fn connect(address: &str, deadlines: Deadlines) -> Result<Self, Error> {
        let mut gcs = Self { client: Client::connect(address, deadlines.greeting).await?, version: None };
        gcs.client.deadline = deadlines.call;
        let metadata: serde_json::Value =
            serde_json::from_slice(&gcs.value("cluster", "CLUSTER_METADATA").await?).unwrap_or_default();
        gcs.version = metadata["ray_version"].as_str().and_then(RayVersion::parse);
        Ok(gcs)
    }

    pub async fn pulse(&self) -> Result<u64, Error> {
        let status: wire::GetClusterStatusReply = self.client.call(STATUS, wire::Empty {}).await?;
        let state = status.cluster_resource_state.unwrap_or_default();
        let nodes = state.node_states.iter().map(Message::encode_to_vec);
        let work = state.pending_resource_requests.iter().map(Message::encode_to_vec);
        let groups = state.pending_gang_resource_requests.iter().map(Message::encode_to_vec);
        let mut parts: Vec<_> = nodes.chain(work).chain(groups).collect();
        parts.sort_unstable();
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        Ok(hasher.finish())
    }

    pub async fn tables(&self) -> Result<Tables, Error> {
        let mut tables = Tables::default();
        (tables.snapshot.source, tables.snapshot.ray_version) = (Source::Gcs, self.version);
        let (status, nodes, usage, config, v1_report) = tokio::try_join!(
            self.client.call::<_, wire::GetClusterStatusReply>(STATUS, wire::Empty {}),
            self.client.call::<_, wire::GetAllNodeInfoReply>(NODES, wire::Empty {}),
            self.client.call::<_, wire::GetAllResourceUsageReply>(USAGE, wire::Empty {}),
            self.value("__autoscaler", "__autoscaler_cluster_config"),
            self.value("", "__autoscaling_status"),
        )?;
        self.client.check(NODES, nodes.status)?;
        self.client.check(USAGE, usage.status)?;
        let state = status.cluster_resource_state.unwrap_or_default();
        tables.snapshot.taken_at = Some(crate::now());
        rows::add_nodes(&mut tables, nodes.node_info_list, state.node_states);
        add_queues(&mut tables, usage.resource_usage_data.unwrap_or_default());
        autoscaler::add(&mut tables, status.autoscaling_state, &config, &v1_report);

        // Groups come before their tenants, so that a group is never seen without a tenant that it already had.
        tables.groups = self.groups().await?;
        let waiting =
            tables.groups.iter().filter(|group| matches!(group.state, GroupState::Pending | GroupState::Rescheduling));
        let (reported, pending) = (state.pending_gang_resource_requests.len(), waiting.count());
        if reported >= GROUP_CAP && pending > reported {
            tables.snapshot.gaps.push(Gap::GroupCap { reported: reported as u64, pending: pending as u64 });
        }
        let (actors, dropped, jobs) =
            tokio::join!(self.actors(Rows::Live), self.tasks(Rows::Live, &mut tables.tasks), self.jobs());
        tables.actors = actors?;
        tables.snapshot.jobs = tables.or_gap(Table::Jobs, jobs);
        let dropped = tables.or_gap(Table::Tasks, dropped.map(Some));
        tables.snapshot.gaps.extend(dropped.filter(|&count| count > 0).map(|count| Gap::DroppedTasks { count }));

        if dropped.is_some() && tables.needs_history() {
            // Without it idle times stay unknown, which is no reason to give up the rest.
            if let Ok((dead, dropped)) =
                tokio::try_join!(self.actors(Rows::History), self.tasks(Rows::History, &mut tables.tasks))
            {
                tables.actors.extend(dead);
                tables.history_from = if dropped > 0 { tables.tasks.earliest_end } else { Some(0) };
            }
        }
        Ok(tables)
    }

    /// Empty where the key is not set.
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
            let request = wire::GetAllActorInfoRequest { filters: Some(wire::ActorFilters { state: Some(state) }) };
            let reply: wire::GetAllActorInfoReply = self.client.call(ACTORS, request).await?;
            self.client.check(ACTORS, reply.status)?;
            for row in reply.actor_table_data {
                actors.extend(rows::actor(self.decode(ACTORS, row)?).map(|actor| (actor.id.clone(), actor)));
            }
        }
        Ok(actors.into_values().collect())
    }

    /// Returns how many tasks' records the GCS has dropped.
    async fn tasks(&self, which: Rows, tasks: &mut Tasks) -> Result<u64, Error> {
        let dialect = Dialect::of(self.version);
        let request =
            wire::GetTaskEventsRequest { filters: Some(dialect.task_filters(matches!(which, Rows::History))) };
        let reply: wire::GetTaskEventsReply = self.client.call(TASKS, request).await?;
        self.client.check(TASKS, reply.status)?;
        for row in reply.events_by_task {
            let task = rows::task(self.decode(TASKS, row)?, dialect);
            // Old Ray cannot filter, and sends every row both times.
            let is_wanted = |task: &TaskRow| matches!(which, Rows::History) == (task.progress == Progress::Ended);
            task.filter(is_wanted).into_iter().for_each(|task| tasks.add(task));
        }
        Ok(reply.num_status_task_events_dropped.max(0) as u64)
    }

    async fn jobs(&self) -> Result<Vec<Job>, Error> {
        // Otherwise the GCS calls every driver, and waits for one that hangs.
        let request =
            wire::GetAllJobInfoRequest { skip_submission_job_info_field: true, skip_is_running_tasks_field: true };
        let reply: wire::GetAllJobInfoReply = self.client.call(JOBS, request).await?;
        self.client.check(JOBS, reply.status)?;
        let job = |row: wire::JobTableData| {
            let entrypoint = token::without_secrets(&row.entrypoint, self.client.token.as_ref());
            Job { id: const_hex::encode(row.job_id), entrypoint, has_ended: row.is_dead }
        };
        Ok(reply.job_info_list.into_iter().map(job).collect())
    }
}

fn add_queues(tables: &mut Tables, usage: wire::ResourceUsageBatchData) {
    let queues = tables.queues.insert(BTreeMap::new());
    for node in usage.batch {
        let (id, demands) =
            (const_hex::encode(node.node_id), node.resource_load_by_shape.unwrap_or_default().resource_demands);
        if (SHAPE_CAP..=SHAPE_CAP + 1).contains(&demands.len()) {
            tables.capped_nodes.insert(id.clone());
        }
        for demand in demands {
            let (shape, count) = rows::queue(demand);
            let queued = queues.entry(shape).or_default().entry(id.clone()).or_default();
            *queued = queued.saturating_add(count);
        }
    }
    if !tables.capped_nodes.is_empty() {
        tables.snapshot.gaps.push(Gap::ShapeCap { nodes: tables.capped_nodes.len() as u64, cap: SHAPE_CAP as u64 });
    }
}
