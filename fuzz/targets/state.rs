//! What the dashboard, Serve and Kubernetes answer, gathered in one JSON document.
#![no_main]

use std::collections::BTreeMap;

use rayfit_core::model::Snapshot;
use rayfit_formats::app::{Instance, Service};
use rayfit_formats::kube::{self, Event, Pod, RayCluster, Seen};
use rayfit_formats::state::samples::NodeDetail;
use rayfit_formats::state::tables::Tables;
use rayfit_formats::state::{self, rows};
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answers {
    nodes: Vec<rows::Node>,
    groups: Vec<rows::Group>,
    actors: Vec<rows::Actor>,
    tasks: Vec<rows::Task>,
    detail: NodeDetail,
    serve: Option<Instance>,
    service: Value,
    cluster: Option<Value>,
    pods: Option<Vec<Pod>>,
    events: Vec<Event>,
    logs: BTreeMap<String, String>,
}

rayfit_fuzz::target!(run);

fn run(bytes: &[u8]) -> Option<()> {
    let answers: Answers = serde_json::from_slice(bytes).ok()?;
    let mut tables = Tables::default();
    answers.nodes.into_iter().for_each(|node| node.add_to(&mut tables));
    tables.groups = answers.groups.into_iter().map(Into::into).collect();
    tables.actors = answers.actors.into_iter().map(Into::into).collect();
    answers.tasks.into_iter().filter_map(rows::Task::into_row).for_each(|task| tables.tasks.add(task));
    let mut snapshot: Snapshot = if tables.nodes.is_empty() { kube::without_ray() } else { state::snapshot(tables) };
    answers.detail.into_sample(1);
    if let Some(instance) = answers.serve {
        instance.applications(Some(&snapshot));
        let _ = instance.body(&BTreeMap::new(), &Value::Null);
    }
    let _ = Service(answers.service).applications();
    if let Some(cluster) = answers.cluster.map(RayCluster) {
        cluster.gcs_port();
        let fleet = answers.pods.as_ref().map(|pods| cluster.fleet(pods));
        Seen { cluster, fleet, pods: answers.pods, events: answers.events, logs: answers.logs, gaps: Vec::new() }
            .add_to(&mut snapshot);
    }
    rayfit_fuzz::explain(&snapshot);
    Some(())
}
