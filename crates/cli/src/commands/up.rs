use std::time::Duration;

use rayfit_cluster::machines::{Local, Ports};
use rayfit_core::finding::{Code, Severity};
use rayfit_core::model::resource::{CPU, GPU};
use rayfit_core::model::{NodeType, Visibility};
use rayfit_core::scale::{Fleet, Timeouts};
use rayfit_engine::autoscaler::Settings;
use rayfit_engine::connection::Endpoint;
use rayfit_engine::preflight;
use rayfit_formats::config::{self, Cluster, Files, Role};
use rayfit_report::phrases::{and, counted, quoted};

use super::scaling::Scaling;
use super::{Outcome, live};
use crate::args::scale::Up;
use crate::failure::Failure;
use crate::{prices, terminal};

const JOIN_TIMEOUT: Duration = Duration::from_secs(60);

pub fn run(args: &Up) -> Outcome {
    let cluster = read(args)?;
    let node_types = &cluster.spec.node_types;
    let head = node_types
        .iter()
        .find(|node_type| node_type.is_head)
        .ok_or(Failure::Usage("the config has no head".to_owned()))?;
    let types: Vec<&str> = node_types.iter().map(|node_type| node_type.name.as_str()).collect();
    let prices = prices::given(&args.scaling.prices, &types)?;
    let fleet = within_this_machine(cluster.fleet(), args)?;
    notes(&cluster).for_each(|note| terminal::inform(&note));

    let stop = live::stop_on_signals()?;
    let dashboard = (!args.no_dashboard).then_some(args.dashboard_port);
    terminal::inform(&format!("Starting the head of {}.", cluster.title));
    let provider = Local::start(head, fleet, Ports { gcs: args.port, dashboard, client: args.client_port })?;
    let address = provider.gcs_address();
    // In some releases of Ray, drivers send the token only if they are told to.
    let auth_mode = if provider.uses_token() { " RAY_AUTH_MODE=token" } else { "" };
    let join = args.scaling.join_timeout.unwrap_or(JOIN_TIMEOUT).as_millis() as u64;
    let timeouts = Timeouts { join, queue: join };
    let scaling = Scaling {
        provider,
        endpoint: Endpoint::default(),
        settings: Settings { prices, timeouts, is_dry_run: false, is_booting: true, exporter: None, is_sidecar: false },
        start_message: format!(
            "Ray is ready at {address}. Use RAY_ADDRESS={address}{auth_mode} elsewhere; Ctrl-C ends it."
        ),
    };
    live::block_on(scaling.run(args.scaling.json, &stop))
}

fn read(args: &Up) -> Result<Cluster, Failure> {
    let file = preflight::open(&args.file, Role::Given).map_err(|source| preflight::unreadable(&args.file, source))?;
    let (name, mut files) = (file.name.clone(), Files(vec![file]));
    let mut configs = config::read(&mut files)?;
    let is_refused = |fault: &&config::Fault| fault.code == Code::InvalidConfig && fault.severity == Severity::Error;
    if let Some(fault) = configs.faults.iter().find(is_refused) {
        let line = fault.spots.first().map(|&spot| format!(":{}", files.locate(spot).line)).unwrap_or_default();
        return Err(Failure::Usage(format!("{name}{line}: {}; `rayfit check` shows more", fault.summary)));
    }
    match configs.clusters.len() {
        1 => Ok(configs.clusters.remove(0)),
        0 => Err(Failure::Usage(format!("{name} describes no cluster; give a launcher file or a KubeRay manifest"))),
        _ => Err(Failure::Usage(format!("{name} has {}; give one", and(configs.clusters.iter().map(|it| &it.title))))),
    }
}

fn within_this_machine(mut fleet: Fleet, args: &Up) -> Result<Fleet, Failure> {
    let max = args.max_workers.unwrap_or_else(Local::capacity);
    let sum = |count: fn(&NodeType) -> u64| fleet.types.iter().map(count).fold(0, u64::saturating_add);
    let first = sum(|node_type| node_type.at_start);
    if first > max {
        let first = counted(first, "worker");
        return Err(Failure::Usage(format!(
            "the config starts with {first}, and the limit here is {max}; see --max-workers"
        )));
    }
    if sum(|node_type| node_type.max_or_unlimited()).min(fleet.max_workers.unwrap_or(u64::MAX)) > max {
        terminal::inform(&format!("At most {} will run here; --max-workers changes that.", counted(max, "worker")));
        fleet.max_workers = Some(max);
    }
    Ok(fleet)
}

fn notes(cluster: &Cluster) -> impl Iterator<Item = String> {
    let is_open =
        |node_type: &&NodeType| node_type.visibility == Visibility::Hidden || node_type.amounts.get(CPU) == Some(&None);
    let open = and(cluster.spec.node_types.iter().filter(is_open).map(|node_type| quoted(&node_type.name)));
    let guessed = |node_type: &&NodeType| {
        node_type.amounts.get(GPU) == Some(&None) && node_type.with_hints().known_resources().has(GPU)
    };
    let guessed = and(cluster.spec.node_types.iter().filter(guessed).map(|node_type| quoted(&node_type.name)));
    [
        (!open.is_empty()).then(|| format!("The config does not state the CPUs of {open}; each gets this machine's.")),
        (!guessed.is_empty()).then(|| format!("The config does not state the GPUs of {guessed}; each gets one.")),
        (!cluster.spec.autoscales)
            .then(|| "The config does not autoscale, so no worker is added or removed.".to_owned()),
    ]
    .into_iter()
    .flatten()
}
