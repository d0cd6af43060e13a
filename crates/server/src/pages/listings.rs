//! The tables of a cluster's jobs, nodes and groups.

use std::cmp::Reverse;
use std::collections::HashMap;

use rayfit_core::ledger::{Measure, Sample};
use rayfit_core::model::resource::{self, CPU, GPU, MEMORY};
use rayfit_core::model::{Amount, Bounds, Node, Snapshot};
use rayfit_report::jobs::{Job, Jobs};
use rayfit_report::phrases;
use rayfit_report::usage::{self, Figures, Usage, figure};

use super::entrypoints::Entrypoints;
use super::table::{Cell, Row, Table};
use super::{job_link, link};

const LONGEST_NAME: usize = 120;
const MAX_JOBS_OF_NODE: usize = 4;

pub fn node_link(id: &str) -> String {
    link("node", &[("id", id)])
}

/// The GPUs come first among the figures, so that a narrow screen shows them.
pub fn jobs(snapshot: &Snapshot, report: &Jobs, usage: &Usage, sample: &Sample) -> Table {
    let gauges: HashMap<&str, &usage::Row> = usage.jobs.iter().map(|row| (row.id.as_str(), row)).collect();
    let gauges: HashMap<&str, &usage::Row> =
        snapshot.jobs.iter().filter_map(|job| Some((job.queue_id(), *gauges.get(job.reference().as_str())?))).collect();
    let idle: HashMap<&str, f64> =
        sample.jobs.iter().map(|(key, job)| (key.name.as_str(), job.levels[Measure::GpuIdle])).collect();
    let entrypoints = Entrypoints::new(report.jobs.iter().map(|job| &job.entrypoint));

    let row = |job: &Job| {
        let (share, gauges) = (&job.share, gauges.get(job.id.as_str()));
        let state = match (share.cause, share.is_stuck()) {
            (Some(code), true) => format!("stuck: {}", code.name()),
            (Some(code), false) => format!("waiting: {}", code.name()),
            (None, _) => job.state.name().to_owned(),
        };
        let held = |name| amount(name, share.holds.get(name));
        let busy =
            |name, figures: Option<&Figures>| figures.map_or_else(Cell::default, |figures| measured(name, figures));
        let time = |seconds: Option<u64>| {
            seconds.map_or_else(Cell::default, |it| Cell::figure(phrases::age(it * 1_000), it as f64))
        };
        let owners = [&job.user, &job.team].into_iter().flatten().cloned().collect::<Vec<_>>().join(", ");
        let cells = vec![
            Cell::link(&job.id, job_link(&job.id)),
            Cell { is_alarming: share.is_stuck(), ..Cell::text(state) },
            held(GPU),
            amount(GPU, Amount::from_f64(idle.get(job.id.as_str()).copied().unwrap_or_default())),
            busy(GPU, gauges.map(|row| &row.gpu)),
            held(CPU),
            busy(CPU, gauges.map(|row| &row.cpu)),
            busy(MEMORY, gauges.map(|row| &row.memory)),
            time(share.waited_seconds),
            time(job.age_seconds),
            Cell::text(owners),
            Cell::text(entrypoints.shorten(&job.entrypoint)),
        ];
        Row::new(cells, &format!("{} {} {}", job.label, job.state.name(), job.entrypoint))
    };
    let figures =
        ["GPU", "GPU idle", "GPU busy", "CPU", "CPU busy", "Memory", "Waited", "Age"].map(|title| (title, "number"));
    let columns =
        [("Job", "name"), ("State", "")].into_iter().chain(figures).chain([("User, team", ""), ("Entrypoint", "long")]);
    Table { path: "jobs", noun: "jobs", columns: columns.collect(), rows: report.jobs.iter().map(row).collect() }
}

/// Those with the most free GPUs come first.
pub fn nodes(snapshot: &Snapshot, report: &Jobs) -> Table {
    let mut jobs_on: HashMap<&str, Vec<&str>> = HashMap::new();
    for job in &report.jobs {
        let nodes = job.share.nodes.iter().filter_map(|node| node.id.as_deref());
        nodes.for_each(|node| jobs_on.entry(node).or_default().push(&job.id));
    }
    let mut nodes: Vec<&Node> = snapshot.nodes.iter().collect();
    nodes.sort_by_cached_key(|node| Reverse([GPU, CPU].map(|name| node.inventory.usage(name).free.at_least)));
    let row = |node: &Node| {
        let (id, [gpu, cpu]) = (node.id.as_deref(), [GPU, CPU].map(|name| node.inventory.usage(name)));
        let jobs = id.and_then(|id| jobs_on.get(id)).map_or(&[][..], Vec::as_slice);
        let more = (jobs.len() > MAX_JOBS_OF_NODE)
            .then(|| (format!("and {} more", jobs.len() - MAX_JOBS_OF_NODE), id.map(node_link)));
        let named = jobs.iter().take(MAX_JOBS_OF_NODE).map(|job| ((*job).to_owned(), Some(job_link(job))));
        let cells = vec![
            id.map_or_else(|| Cell::text("not shown"), |id| Cell::link(phrases::node_id(id), node_link(id))),
            bounds(GPU, gpu.free),
            bounds(GPU, gpu.idle),
            bounds(GPU, gpu.total),
            bounds(CPU, cpu.free),
            bounds(CPU, cpu.total),
            Cell::text(kind(node)),
            Cell::text(node.address.clone().unwrap_or_default()),
            Cell { parts: named.chain(more).collect(), ..Cell::default() },
        ];
        Row::new(cells, &format!("{} {}", id.unwrap_or_default(), jobs.join(" ")))
    };
    let figures = ["GPU free", "GPU idle", "GPU", "CPU free", "CPU"].map(|title| (title, "number"));
    let columns =
        [("Node", "name")].into_iter().chain(figures).chain([("Type", ""), ("Address", ""), ("Jobs", "long")]);
    Table { path: "nodes", noun: "nodes", columns: columns.collect(), rows: nodes.into_iter().map(row).collect() }
}

/// Says what kind of node it is, and which accelerators it has.
pub fn kind(node: &Node) -> String {
    let role = if node.is_head { "head" } else { node.node_type.as_deref().unwrap_or("node") };
    let models = node.inventory.present().filter_map(resource::accelerator_model);
    [role].into_iter().chain(models).chain(node.is_draining.then_some("draining")).collect::<Vec<_>>().join(", ")
}

/// Those that waste most come first.
pub fn groups(snapshot: &Snapshot, usage: &Usage) -> Table {
    let row = |group: &usage::Row| {
        let job = group.job.as_deref().and_then(|id| phrases::job(snapshot, id));
        let cells = vec![
            Cell::text(phrases::cut(&group.label, LONGEST_NAME)),
            Cell { is_alarming: group.underused, ..Cell::text(&group.summary) },
            amount(GPU, group.gpu.reserved),
            measured(GPU, &group.gpu),
            amount(CPU, group.cpu.reserved),
            measured(CPU, &group.cpu),
            amount(MEMORY, group.memory.reserved),
            measured(MEMORY, &group.memory),
            job.map_or_else(Cell::default, |job| Cell::link(job, job_link(job))),
        ];
        Row::new(cells, &format!("{} {}", group.id, group.name))
    };
    let figures = ["GPU", "GPU busy", "CPU", "CPU busy", "Memory", "Memory used"].map(|title| (title, "number"));
    let columns = [("Group", "name"), ("State", "")].into_iter().chain(figures).chain([("Job", "")]);
    Table { path: "groups", noun: "groups", columns: columns.collect(), rows: usage.groups.iter().map(row).collect() }
}

fn amount(name: &str, amount: Amount) -> Cell {
    Cell::figure(figure(name, amount), amount.to_f64())
}

/// An amount that is not known is never shown as 0.
fn bounds(name: &str, bounds: Bounds) -> Cell {
    match bounds.exact() {
        Some(exact) => amount(name, exact),
        None if bounds.at_least.is_zero() => Cell::text("?"),
        None => Cell::figure(format!("{}+", figure(name, bounds.at_least)), bounds.at_least.to_f64()),
    }
}

fn measured(name: &str, figures: &Figures) -> Cell {
    let unknown = Bounds { at_least: figures.measured_at_least, ..Bounds::UNKNOWN };
    bounds(name, figures.measured.map_or(unknown, Bounds::exactly))
}
