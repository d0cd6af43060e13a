//! The calls that an autoscaler makes.

use std::io::Write;
use std::path::Path;

use prost::bytes::Bytes;
use rayfit_core::model::{Id, LaunchFailure, NodeType};
use rayfit_core::scale::{Machine, ScalerState};
use serde_json::json;

use super::record::{AutoscalerRecords, RECORD, RECORD_VERSION, Record};
use super::{Dialect, Gcs, NODES, wire};
use crate::Error;

const REPORT: &str = "/ray.rpc.autoscaler.AutoscalerStateService/ReportAutoscalingState";
const DRAIN: &str = "/ray.rpc.autoscaler.AutoscalerStateService/DrainNode";
const PUBLISH: &str = "/ray.rpc.ObservabilityPubSubService/GcsPublish";

/// Ray's own namespace for autoscalers.
const NAMESPACE: Bytes = Bytes::from_static(b"__autoscaler");

impl Gcs {
    /// Reads the record of the rayfit that scales the cluster. Returns `None` if it cannot be parsed.
    pub async fn load_record(&self) -> Result<Option<Record>, Error> {
        Ok(Record::parse(&self.load(RECORD).await?))
    }

    /// Replaces the record. Only the holder of the autoscaler's lease may call this.
    pub async fn save_record(&self, holder: &str, state: &ScalerState, node_types: &[NodeType]) -> Result<(), Error> {
        let record = Record {
            version: RECORD_VERSION,
            holder: holder.to_owned(),
            beat: crate::clock::now(),
            state: state.clone(),
            node_types: node_types.to_vec(),
        };
        self.store(RECORD, json!(record).to_string().into_bytes(), true).await.map(drop)
    }

    /// Tells Ray which machines are coming and which have failed, for `ray status`.
    ///
    /// Nothing is ever reported as infeasible: Ray can be set to fail such work, and matches it without its labels.
    pub async fn report(
        &self,
        records: &AutoscalerRecords,
        coming: &[Machine],
        failures: &[LaunchFailure],
    ) -> Result<(), Error> {
        let (unmade, made): (Vec<_>, Vec<_>) = coming.iter().partition(|machine| machine.id.is_empty());
        // `ray status` counts entries, and ignores their counts.
        let request = |machine: &Machine| wire::PendingInstanceRequest {
            ray_node_type_name: machine.node_type.clone(),
            count: 1,
        };
        let instance = |machine: &Machine| wire::PendingInstance {
            ray_node_type_name: machine.node_type.clone(),
            instance_id: machine.id.clone(),
            ip_address: machine.address.clone().unwrap_or_default(),
            details: "starting".to_owned(),
        };
        let failed = |failure: &LaunchFailure| {
            let at = (failure.at.unwrap_or_default() / 1_000) as i64;
            let (ray_node_type_name, reason) = (failure.node_type.clone(), failure.reason.clone());
            wire::FailedInstanceRequest { ray_node_type_name, count: 1, reason, start_ts: at, failed_ts: at }
        };
        let state = wire::AutoscalingState {
            autoscaler_state_version: records.version,
            pending_instance_requests: unmade.into_iter().map(request).collect(),
            pending_instances: made.into_iter().map(instance).collect(),
            failed_instance_requests: failures.iter().map(failed).collect(),
            ..wire::AutoscalingState::default()
        };
        let request = wire::ReportAutoscalingStateRequest { autoscaling_state: Some(state) };
        self.client.call::<_, wire::Empty>(REPORT, request).await.map(drop)
    }

    /// Clears the cluster config that an earlier autoscaler has left, and turns on the flag without which `ray status`
    /// and new drivers ignore the reports.
    ///
    /// Ray Train refuses a job that exceeds that config, and Ray Data sizes its work by it. Ray's own autoscaler
    /// publishes none, so rayfit publishes none either. Ray reads an empty value as no config.
    pub async fn take_over(&self) -> Result<(), Error> {
        self.put(NAMESPACE, "__autoscaler_cluster_config", Vec::new(), true).await?;
        self.put(NAMESPACE, "__autoscaler_v2_enabled", b"1".to_vec(), true).await.map(drop)
    }

    /// Lists the autoscaler's metrics in Ray's service discovery for Prometheus. Returns the session's name, which
    /// Ray's dashboards filter by.
    pub async fn announce_metrics(&self, address: &str) -> Result<String, Error> {
        self.put(Bytes::new(), "AutoscalerMetricsAddress", address.into(), true).await?;
        Ok(String::from_utf8_lossy(&self.value("session", "session_name").await?).into_owned())
    }

    /// Lists the nodes to which a running driver is attached.
    pub async fn nodes_with_drivers(&self) -> Result<Vec<Id>, Error> {
        let running = self.job_rows().await?.into_iter().filter(|job| !job.is_dead);
        Ok(running.filter_map(|job| Some(const_hex::encode(job.driver_address?.node_id))).collect())
    }

    /// Asks Ray to drain a node, and returns whether it accepted. It does so only while the node is idle.
    pub async fn drain(&self, cluster: &str, node: &Id) -> Result<bool, Error> {
        const IDLE: i32 = wire::DrainNodeReason::IdleTermination as i32;
        let reason_message = "idle; removed by rayfit".to_owned();
        let request = wire::DrainNodeRequest { node_id: self.raw(DRAIN, node)?, reason: IDLE, reason_message };
        Ok(self.client.write::<_, wire::DrainNodeReply>(DRAIN, request, cluster).await?.is_accepted)
    }

    /// Sends a line that every driver prints. Older Ray lacks the call, and reads a file on the head instead.
    pub async fn tell_drivers(&self, message: &str, is_warning: bool) -> Result<(), Error> {
        const LOG_CHANNEL: i32 = wire::ChannelType::RayLogChannel as i32;
        let (severity, now) = (if is_warning { "WARNING" } else { "INFO" }, crate::clock::now());
        let event = json!({"message": message, "severity": severity, "source_type": "AUTOSCALER", "timestamp": now / 1_000, "event_id": format!("{now:x}")});
        let batch = wire::LogBatch { pid: "autoscaler".to_owned(), lines: vec![event.to_string()] };
        let message = wire::PubMessage { channel_type: LOG_CHANNEL, log_batch_message: Some(batch) };
        let request = wire::GcsPublishRequest { pub_messages: vec![message] };
        let error = if Dialect::of(self.version).publishes_logs() {
            let Err(error) = self.client.call::<_, wire::Empty>(PUBLISH, request).await else { return Ok(()) };
            error
        } else {
            self.client.failed(PUBLISH, "before Ray 2.57, drivers can be told only from the head".to_owned())
        };

        let nodes: wire::GetAllNodeInfoReply = self.client.call(NODES, wire::Empty {}).await?;
        let head = nodes.node_info_list.iter().filter(|node| node.is_head_node).max_by_key(|node| node.start_time_ms);
        let session = head.and_then(|head| Path::new(&head.raylet_socket_name).ancestors().nth(2));
        let append = |session: &Path| {
            let path = session.join("logs/events/event_AUTOSCALER.log");
            let mut log = std::fs::File::options().append(true).create(true).open(path).ok()?;
            log.write_all(format!("{event}\n").as_bytes()).ok()
        };
        session.and_then(append).ok_or(error)
    }
}
