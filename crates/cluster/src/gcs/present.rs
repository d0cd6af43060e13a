//! The GCS's small state: nodes, queues, and what autoscalers have left there.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use prost::Message;
use prost::bytes::Bytes;
use rayfit_core::model::{Gap, Millis};
use rayfit_formats::state::tables::Tables;

use super::record::{AutoscalerRecords, RECORD, Record};
use super::{Gcs, NODES, STATUS, USAGE, autoscaler, rows, wire};
use crate::Error;

/// Ray's default for how many shapes a node reports.
const SHAPE_CAP: usize = 100;

/// The replies to one read of the small state.
pub struct Present {
    taken_at: Millis,
    state: wire::ClusterResourceState,
    nodes: Vec<wire::GcsNodeInfo>,
    usage: wire::ResourceUsageBatchData,
    config: Bytes,
    v2_report: Option<wire::AutoscalingState>,
    v1_report: Bytes,
    v1_floor: Bytes,
    record: Bytes,
    pub(super) queue: Bytes,
}

impl Gcs {
    /// Reads a hash of the nodes' amounts and the waiting demands.
    pub async fn state_hash(&self) -> Result<u64, Error> {
        let status: wire::GetClusterStatusReply = self.client.call(STATUS, wire::Empty {}).await?;
        Ok(digest(&status.cluster_resource_state.unwrap_or_default()))
    }

    pub(crate) async fn present(&mut self) -> Result<Present, Error> {
        self.learn_version().await?;
        let (status, nodes, usage, config, v1_report, v1_floor, record, queue) = tokio::try_join!(
            self.client.call::<_, wire::GetClusterStatusReply>(STATUS, wire::Empty {}),
            self.client.call::<_, wire::GetAllNodeInfoReply>(NODES, wire::Empty {}),
            self.client.call::<_, wire::GetAllResourceUsageReply>(USAGE, wire::Empty {}),
            self.value("__autoscaler", "__autoscaler_cluster_config"),
            self.value("", "__autoscaling_status"),
            self.value("", "autoscaler_resource_request"),
            self.load(RECORD),
            self.load(super::queue::RECORD),
        )?;
        self.client.check(NODES, nodes.status)?;
        self.client.check(USAGE, usage.status)?;
        Ok(Present {
            taken_at: crate::clock::now(),
            state: status.cluster_resource_state.unwrap_or_default(),
            nodes: nodes.node_info_list,
            usage: usage.resource_usage_data.unwrap_or_default(),
            config,
            v2_report: status.autoscaling_state,
            v1_report,
            v1_floor,
            record,
            queue,
        })
    }
}

impl Present {
    /// Counts the pending groups that Ray reports to autoscalers.
    pub fn pending_groups(&self) -> usize {
        self.state.pending_gang_resource_requests.len()
    }

    /// Whether Ray reports nothing as waiting.
    pub fn is_quiet(&self) -> bool {
        self.state.pending_resource_requests.is_empty() && self.pending_groups() == 0
    }

    fn ray_heartbeats(&self) -> [Option<u64>; 2] {
        let seen = self.v2_report.as_ref().map_or(0, |state| state.last_seen_cluster_resource_state_version);
        [autoscaler::v1_round(&self.v1_report), u64::try_from(seen).ok().filter(|&seen| seen > 0)]
    }

    /// Returns what autoscalers have left in the GCS.
    pub fn records(&self) -> AutoscalerRecords {
        AutoscalerRecords {
            state_hash: digest(&self.state),
            record: Record::parse(&self.record),
            ray_heartbeats: self.ray_heartbeats(),
            version: self.v2_report.as_ref().map_or(0, |state| state.autoscaler_state_version),
        }
    }

    /// Starts the tables with the nodes, the queues and the autoscaler.
    pub fn into_tables(self) -> Tables {
        let (mut tables, has_rays_own) = (Tables::default(), self.ray_heartbeats() != [None, None]);
        tables.snapshot.taken_at = Some(self.taken_at);
        rows::add_nodes(&mut tables, self.nodes, self.state.node_states);
        add_queues(&mut tables, self.usage);
        let rayfit = autoscaler::rayfit_record(&tables, &self.record, has_rays_own);
        autoscaler::add(&mut tables, self.v2_report, &self.config, &self.v1_report, rayfit);
        autoscaler::add_floor(&mut tables, self.state.cluster_resource_constraints, &self.v1_floor);
        tables
    }
}

fn digest(state: &wire::ClusterResourceState) -> u64 {
    let ageless = |node: &wire::NodeState| {
        let amounts = [&node.total_resources, &node.available_resources].into_iter().flatten();
        let amounts = amounts.flat_map(|(name, amount)| name.bytes().chain(amount.to_le_bytes()));
        node.node_id.iter().copied().chain(node.status.to_le_bytes()).chain(amounts).collect()
    };
    let work = state.pending_resource_requests.iter().map(Message::encode_to_vec);
    let groups = state.pending_gang_resource_requests.iter().map(Message::encode_to_vec);
    let floor = state.cluster_resource_constraints.iter().map(Message::encode_to_vec);
    let mut parts: Vec<_> = state.node_states.iter().map(ageless).chain(work).chain(groups).chain(floor).collect();
    parts.sort_unstable();
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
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
