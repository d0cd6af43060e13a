//! Reads a cluster straight from the GCS.

mod autoscaler;
mod client;
mod dialect;
mod remover;
mod rows;
mod scaler;
mod store;
mod wire;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use prost::Message;
use prost::bytes::Bytes;
use rayfit_core::model::{Gap, Group, GroupState, Job, RayVersion, Source, Table};

use crate::{Deadlines, Depth, Driver, Error, token};
use client::Client;
use dialect::Dialect;
use rayfit_formats::state::tables::{ActorRow, Progress, Tables, TaskKind, TaskRow, Tasks};
pub use remover::ClusterId;
pub use scaler::Traces;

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
        gcs.learn_version().await?;
        Ok(gcs)
    }

    /// A head that has only just started has not published it yet.
    async fn learn_version(&mut self) -> Result<(), Error> {
        if self.version.is_none() {
            let metadata: serde_json::Value =
                serde_json::from_slice(&self.value("cluster", "CLUSTER_METADATA").await?).unwrap_or_default();
            self.version = metadata["ray_version"].as_str().and_then(RayVersion::parse);
        }
        Ok(())
    }

    pub async fn pulse(&self) -> Result<u64, Error> {
        let status: wire::GetClusterStatusReply = self.client.call(STATUS, wire::Empty {}).await?;
        let state = status.cluster_resource_state.unwrap_or_default();
        let nodes =
            state.node_states.into_iter().map(|node| wire::NodeState { idle_duration_ms: 0, ..node }.encode_to_vec());
        let work = state.pending_resource_requests.iter().map(Message::encode_to_vec);
        let groups = state.pending_gang_resource_requests.iter().map(Message::encode_to_vec);
        let floor = state.cluster_resource_constraints.iter().map(Message::encode_to_vec);
        let mut parts: Vec<_> = nodes.chain(work).chain(groups).chain(floor).collect();
        parts.sort_unstable();
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        Ok(hasher.finish())
    }

    pub async fn tables(&mut self, depth: Depth) -> Result<Tables, Error> {
        self.learn_version().await?;
        let mut tables = Tables::default();
        if self.version.is_none() && depth == Depth::IdleTimes {
            let reason = "their states are numbered by Ray's version, which the cluster has not published".to_owned();
            tables.snapshot.gaps.push(Gap::Unreadable { table: Table::Groups, reason });
        }
        (tables.snapshot.source, tables.snapshot.ray_version) = (Source::Gcs, self.version);
        let (status, nodes, usage, config, v1_report, v1_floor, record) = tokio::try_join!(
            self.client.call::<_, wire::GetClusterStatusReply>(STATUS, wire::Empty {}),
            self.client.call::<_, wire::GetAllNodeInfoReply>(NODES, wire::Empty {}),
            self.client.call::<_, wire::GetAllResourceUsageReply>(USAGE, wire::Empty {}),
            self.value("__autoscaler", "__autoscaler_cluster_config"),
            self.value("", "__autoscaling_status"),
            self.value("", "autoscaler_resource_request"),
            self.value("rayfit", scaler::RECORD),
        )?;
        self.client.check(NODES, nodes.status)?;
        self.client.check(USAGE, usage.status)?;
        let state = status.cluster_resource_state.unwrap_or_default();
        tables.snapshot.taken_at = Some(crate::now());
        rows::add_nodes(&mut tables, nodes.node_info_list, state.node_states);
        add_queues(&mut tables, usage.resource_usage_data.unwrap_or_default());
        let rays_round =
            status.autoscaling_state.as_ref().map_or(0, |state| state.last_seen_cluster_resource_state_version);
        autoscaler::add(&mut tables, status.autoscaling_state, &config, &v1_report);
        autoscaler::add_floor(&mut tables, state.cluster_resource_constraints, &v1_floor);

        if rays_round == 0 && autoscaler::v1_round(&v1_report).is_none() {
            autoscaler::add_silence(&mut tables, &record);
        }
        let is_quiet = state.pending_resource_requests.is_empty() && state.pending_gang_resource_requests.is_empty();
        if depth == Depth::Nodes && is_quiet && tables.capped_nodes.is_empty() {
            tables.queues = Some(BTreeMap::new());
            return Ok(tables);
        }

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

        let is_wanted = match depth {
            Depth::Nodes | Depth::Present => false,
            Depth::Causes => tables.needs_history(),
            Depth::IdleTimes => tables.untenanted().next().is_some(),
        };
        if dropped.is_some() && is_wanted {
            match tokio::try_join!(self.actors(Rows::History), self.tasks(Rows::History, &mut tables.tasks)) {
                Ok((dead, dropped)) => {
                    tables.actors.extend(dead);
                    tables.history_from = if dropped > 0 { tables.tasks.earliest_end } else { Some(0) };
                    if depth == Depth::IdleTimes {
                        note_unrecorded(&mut tables, dropped > 0);
                    }
                }
                Err(error) if depth == Depth::IdleTimes => return Err(error),
                // Idle times stay unknown, which is no reason to give up the rest.
                Err(_) => {}
            }
        }
        Ok(tables)
    }

    /// Where the dashboard may answer: at the GCS's host, as through a port-forward, or where it says that it does.
    pub async fn dashboard_addresses(&self) -> Result<Vec<String>, Error> {
        let stated = String::from_utf8_lossy(&self.value("dashboard", "dashboard").await?).into_owned();
        let (Some((host, port)), Some((own_host, _))) = (stated.rsplit_once(':'), self.client.address.rsplit_once(':'))
        else {
            return Ok(Vec::new());
        };
        let is_elsewhere = ![own_host, "127.0.0.1", "localhost", "0.0.0.0", "[::1]"].contains(&host);
        Ok([format!("{own_host}:{port}")].into_iter().chain(is_elsewhere.then(|| stated.clone())).collect())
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
            let is_wanted = |task: &TaskRow| {
                matches!(which, Rows::History) == (task.progress == Progress::Ended || task.kind == TaskKind::Driver)
            };
            task.filter(is_wanted).into_iter().for_each(|task| tasks.add(task));
        }
        Ok(reply.num_status_task_events_dropped.max(0) as u64)
    }

    pub async fn ended_tasks(&self) -> Result<Tasks, Error> {
        let mut tasks = Tasks::default();
        self.tasks(Rows::History, &mut tasks).await?;
        Ok(tasks)
    }

    async fn job_rows(&self) -> Result<Vec<wire::JobTableData>, Error> {
        // Otherwise the GCS calls every driver, and waits for one that hangs.
        let request =
            wire::GetAllJobInfoRequest { skip_submission_job_info_field: true, skip_is_running_tasks_field: true };
        let reply: wire::GetAllJobInfoReply = self.client.call(JOBS, request).await?;
        self.client.check(JOBS, reply.status)?;
        Ok(reply.job_info_list)
    }

    pub async fn drivers(&self) -> Result<Vec<Driver>, Error> {
        let driver = |row: wire::JobTableData| {
            let address = row.driver_address.filter(|_| !row.is_dead)?;
            let port = u16::try_from(address.port).ok().filter(|&port| port > 0);
            let (job, pid) = (const_hex::encode(row.job_id), row.driver_pid.try_into().ok()?);
            Some(Driver { job, pid, host: address.ip_address, port })
        };
        Ok(self.job_rows().await?.into_iter().filter_map(driver).collect())
    }

    async fn jobs(&self) -> Result<Vec<Job>, Error> {
        let job = |row: wire::JobTableData| {
            let entrypoint = token::without_secrets(&row.entrypoint, self.client.token.as_ref());
            Job { id: const_hex::encode(row.job_id), entrypoint, has_ended: row.is_dead }
        };
        Ok(self.job_rows().await?.into_iter().map(job).collect())
    }
}

/// Each driver records itself as a task, so a job without that record has task events turned off, or lost them.
fn note_unrecorded(tables: &mut Tables, has_dropped_some: bool) {
    let has_ended = |job: &&String| tables.snapshot.job(job).is_none_or(|job| job.has_ended);
    let jobs = tables.untenanted().filter_map(|group| group.job.as_ref());
    let silent = jobs.filter(|job| !(tables.tasks.jobs.contains(*job) || (has_dropped_some && has_ended(job))));
    let jobs: Vec<_> = silent.cloned().collect::<BTreeSet<_>>().into_iter().collect();
    tables.snapshot.gaps.extend((!jobs.is_empty()).then_some(Gap::UnrecordedTasks { jobs }));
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
