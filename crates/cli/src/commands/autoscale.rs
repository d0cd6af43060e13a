use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, io, thread};

use rayfit_cluster::machines::{KubeRay, Provider};
use rayfit_core::model::ResourceKind;
use rayfit_core::scale::Timeouts;
use rayfit_engine::autoscaler::{Exporter, Settings};
use rayfit_engine::connection::Endpoint;
use rayfit_engine::kubernetes::Resource;
use rayfit_report::scale as words;
use rayfit_server::autoscaler_metrics;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::scaling::Scaling;
use super::{Outcome, live};
use crate::args::kube;
use crate::args::scale::Autoscale;
use crate::failure::Failure;
use crate::{prices, terminal};

/// KubeRay's PodMonitor and Ray's own autoscaler use this port.
const METRICS_PORT: u16 = 44217;
/// Time enough for a new machine and a large image.
const JOIN_TIMEOUT: Duration = Duration::from_secs(900);

pub fn run(args: &Autoscale) -> Outcome {
    let resource = match args.live.kube.named_resource()? {
        Some(resource) => resource,
        None => args.live.kube.locate(ResourceKind::RayCluster, &own_cluster()?)?,
    };
    let stop = live::stop_on_signals()?;
    live::block_on(async {
        let Some(scaling) = stop.run_until_cancelled(prepare_with_retries(args, &resource)).await else {
            return Ok(ExitCode::SUCCESS);
        };
        let mut scaling = scaling?;
        if is_in_head_pod() && !args.dry_run {
            let failed = |error: &_| terminal::inform(&format!("No metrics are exported: {error}"));
            scaling.settings.exporter = export_metrics(&stop).inspect_err(failed).ok();
        }
        scaling.run(args.scaling.json, &stop).await
    })
}

/// Starts the thread that serves the metrics, on all of the pod's addresses.
fn export_metrics(stop: &CancellationToken) -> io::Result<Exporter> {
    let port = env::var("AUTOSCALER_METRIC_PORT").ok().and_then(|port| port.parse().ok()).unwrap_or(METRICS_PORT);
    let addresses: [SocketAddr; 2] = [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
    let (listener, (sender, latest), stop) = (TcpListener::bind(&addresses[..])?, watch::channel(None), stop.clone());
    thread::Builder::new().spawn(move || autoscaler_metrics::serve(listener, latest, &stop))?;
    Ok(Exporter { port, sender })
}

/// A sidecar outlives every failure, and reports each once.
async fn prepare_with_retries(args: &Autoscale, resource: &Resource) -> Result<Scaling<KubeRay>, Failure> {
    let mut last_line = String::new();
    loop {
        let line = match prepare(args, resource).await {
            Err(failure) if is_sidecar(args) => format!("{failure}. Trying again."),
            prepared => return prepared,
        };
        if line != last_line {
            terminal::inform(&line);
        }
        last_line = line;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Reads the RayCluster once, and checks the prices against its groups.
async fn prepare(args: &Autoscale, resource: &Resource) -> Result<Scaling<KubeRay>, Failure> {
    let mut provider = KubeRay::new(resource.cluster(args.live.timeout).await?);
    let fleet = provider.fleet().await?;
    let types: Vec<&str> = fleet.types.iter().map(|kind| kind.name.as_str()).collect();
    let join = args.scaling.join_timeout.unwrap_or(JOIN_TIMEOUT);
    let settings = Settings {
        prices: prices::given(&args.scaling.prices, &types)?,
        timeouts: Timeouts { join: join.as_millis() as u64, queue: args.schedule_timeout.as_millis() as u64 },
        is_dry_run: args.dry_run,
        is_booting: false,
        is_sidecar: is_sidecar(args),
        exporter: None,
    };
    provider.unread_service().iter().for_each(|service| terminal::inform(&words::unread_prices(service, resource)));
    // The provider finds the head pod.
    let address = args.live.address.clone().filter(|address| !address.is_empty());
    let endpoint = Endpoint { address, resource: None, timeout: args.live.timeout };
    Ok(Scaling { provider, endpoint, settings, start_message: words::start(resource, args.dry_run) })
}

/// A sidecar needs neither a resource nor `--context`, but may be given them.
fn is_sidecar(args: &Autoscale) -> bool {
    (!args.live.kube.names_resource() && args.live.kube.context.is_none()) || is_in_head_pod()
}

/// KubeRay sets this variable in no container but the sidecar.
fn is_in_head_pod() -> bool {
    env::var_os("RAY_HEAD_POD_NAME").is_some()
}

/// KubeRay sets these in its sidecar.
fn own_cluster() -> Result<String, Failure> {
    let name =
        env::var("RAY_CLUSTER_NAME").map_err(|_| Failure::Usage("give --cluster [NAMESPACE/]NAME".to_owned()))?;
    let resource = env::var("RAY_CLUSTER_NAMESPACE").map_or(name.clone(), |namespace| format!("{namespace}/{name}"));
    kube::resource(&resource).map_err(|reason| Failure::Usage(format!("RAY_CLUSTER_NAME: {reason}")))
}
