//! Prometheus metrics. Each scrape is written afresh, so a series ends with what it counts.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use rayfit_core::ledger::Measure;

use crate::figures::{Figures, Labels, Series, single};
use crate::site::Shown;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const COUNTERS: [(&str, &str, Measure); 2] = [
    ("idle_gpu_seconds", "GPU time that a team's groups reserved and assigned to nothing", Measure::GpuIdle),
    ("waiting_seconds", "Time for which a team's jobs have waited", Measure::Waiting),
];

/// Writes the metrics in Prometheus's text format.
pub fn text(shown: &Shown, has_history: bool, queue: Option<Figures>) -> String {
    let mut registry = Registry::with_prefix("rayfit");
    let mut add = |name: &str, help: &str, series: &Series| add_gauge(&mut registry, name, help, series);
    add(
        "cluster_up",
        "Whether the other figures are there and current",
        &single(u8::from(shown.current().is_some()).into()),
    );
    if let Some(age) = shown.age() {
        add("data_age_seconds", "Time since the cluster last answered", &single(age.as_secs_f64()));
    }
    let figures = shown.current().map(|view| &view.figures).into_iter().chain(&queue);
    figures.flat_map(|figures| &figures.0).for_each(|(name, help, series)| add(name, help, series));
    if has_history {
        add(
            "history_recording",
            "Whether the history can be written",
            &single(u8::from(shown.unrecorded.is_none()).into()),
        );
    }
    for (name, help, measure) in COUNTERS {
        let family = Family::<Labels, Counter<f64, AtomicU64>>::default();
        for (team, total) in shown.totals.0.iter() {
            family.get_or_create(&vec![("team", team.clone())]).inc_by(total[measure]);
        }
        registry.register(name, help, family);
    }
    // The encoder writes OpenMetrics, which differs here only in leaving `_total` out of a counter's description.
    COUNTERS.iter().fold(encode(&registry), |text, (name, ..)| {
        text.replace(&format!(" rayfit_{name} "), &format!(" rayfit_{name}_total "))
    })
}

/// Registers one gauge with its series.
pub fn add_gauge(registry: &mut Registry, name: &str, help: &str, series: &Series) {
    if let Some(&value) = series.get(&Vec::new()) {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value);
        return registry.register(name, help, gauge);
    }
    let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    for (labels, &value) in series {
        family.get_or_create(labels).set(value);
    }
    registry.register(name, help, family);
}

/// Writes a registry as text.
pub fn encode(registry: &Registry) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, registry);
    text
}
