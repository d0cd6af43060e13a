//! The sidecar's metrics, under the names and labels that Ray's own Grafana dashboards ask for.

use std::time::Duration;
use std::{io, net};

use axum::Router;
use axum::http::header;
use axum::routing::get;
use prometheus_client::registry::Registry;
use rayfit_engine::autoscaler::Metrics;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::connections::serve_routes;
use crate::figures::label_value;
use crate::metrics::{CONTENT_TYPE, add_gauge, encode};

/// An autoscaler that stands by or has lost its cluster exports nothing, since old counts would pass for current.
const MAX_AGE: Duration = Duration::from_secs(30);

/// Serves the metrics at every path, as Ray's autoscaler does, on this thread until `stop` comes.
pub fn serve(
    listener: net::TcpListener,
    latest: watch::Receiver<Option<Metrics>>,
    stop: &CancellationToken,
) -> io::Result<()> {
    let answer = async move || ([(header::CONTENT_TYPE, CONTENT_TYPE)], text(latest.borrow().as_ref()));
    serve_routes(listener, Router::new().fallback(get(answer)), stop)
}

fn text(latest: Option<&Metrics>) -> String {
    let mut registry = Registry::with_prefix("autoscaler");
    if let Some(Metrics { session_name, census, .. }) = latest.filter(|it| it.taken_at.elapsed() < MAX_AGE) {
        for (name, help, label, counts) in [
            ("active_nodes", "Nodes that have joined", "NodeType", &census.active_nodes),
            ("pending_nodes", "Nodes that are on their way", "NodeType", &census.pending_nodes),
            ("recently_failed_nodes", "1 while a type is backed off", "NodeType", &census.failed_nodes),
            ("cluster_resources", "What the nodes that have joined have", "resource", &census.cluster_resources),
            ("pending_resources", "What the nodes on their way will have", "resource", &census.pending_resources),
        ] {
            let labels = |key| vec![(label, label_value(key)), ("SessionName", label_value(session_name))];
            add_gauge(
                &mut registry,
                name,
                help,
                &counts.iter().map(|(key, count)| (labels(key.as_str()), *count)).collect(),
            );
        }
    }
    encode(&registry)
}
