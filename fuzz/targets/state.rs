//! What the dashboard, Serve and Kubernetes answer, gathered in one JSON document.
#![no_main]

use std::collections::BTreeMap;

use rayfit_core::model::{ResourceKind, Snapshot};
use rayfit_formats::app::{Instance, Service};
use rayfit_formats::kube::{self, Event, Owner, Pod, RayCluster, Seen, Workload};
use rayfit_formats::state::jobs::JobRow;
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
    jobs: Vec<Value>,
    service: Value,
    rayjob: Option<Value>,
    workload: Option<Workload>,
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
    let stored = answers.jobs.iter().filter_map(|job| JobRow::stored("job", job.to_string().as_bytes()));
    tables.set_jobs(stored.map(|row| row.into_job(&str::to_owned)).collect());
    let mut snapshot: Snapshot = if tables.nodes.is_empty() { kube::without_ray() } else { state::snapshot(tables) };
    answers.detail.into_sample(1);
    if let Some(instance) = answers.serve {
        instance.applications(Some(&snapshot));
        let _ = instance.body(&BTreeMap::new(), &Value::Null);
    }
    let _ = Service(answers.service.clone()).applications();
    let owner = match answers.rayjob {
        Some(job) => Owner::new(ResourceKind::RayJob, job).ok(),
        None => Owner::new(ResourceKind::RayService, answers.service).ok(),
    };
    let mut seen = match answers.cluster.map(RayCluster) {
        Some(cluster) => Seen::new(cluster, owner, answers.pods),
        None => Seen::without_cluster(owner?),
    };
    seen.cluster.gcs_port();
    seen.workload = answers.workload.filter(|workload| workload.is_for(&seen.cluster));
    (seen.events, seen.logs) = (answers.events, answers.logs);
    seen.add_to(&mut snapshot);
    rayfit_fuzz::explain(&snapshot);
    Some(())
}
