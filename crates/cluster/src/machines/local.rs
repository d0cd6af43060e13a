//! Real Ray nodes on this machine, with the resources that a config declares.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use rayfit_core::model::resource::{CPU, GPU, MEMORY, OBJECT_STORE};
use rayfit_core::model::{Amount, GROUP_LABEL, NodeType};
use rayfit_core::scale::{Fleet, Machine, Order, State};
use serde_json::json;
use tempfile::TempDir;

use super::node::Node;
use super::{Provider, Whereabouts, authentication};
use crate::clock::now;
use crate::{Error, atomic_file, local};

const HOST: Ipv4Addr = Ipv4Addr::LOCALHOST;
/// Just above the least that Ray allows.
const STORE_BYTES: u64 = 80 << 20;
const BYTES_FOR_A_NODE: u64 = 512 << 20;

/// The ports of a local head.
#[derive(Clone, Copy)]
pub struct Ports {
    pub gcs: u16,
    /// `None` for no dashboard.
    pub dashboard: Option<u16>,
    pub client: u16,
}

/// The provider that runs Ray nodes on this machine. Dropping it ends every node.
pub struct Local {
    /// With no workers.
    fleet: Fleet,
    port: u16,
    workers: Vec<Worker>,
    head: Node,
    folder: TempDir,
    has_own_folders: bool,
    ordered: u64,
    recorded_before: Option<Vec<u8>>,
}

struct Worker {
    machine: Machine,
    number: u64,
    /// `None` until its turn.
    node: Option<Node>,
}

impl Local {
    /// Returns where its head's GCS answers.
    pub fn gcs_address(&self) -> String {
        format!("{HOST}:{}", self.port)
    }

    /// Returns how many nodes this machine's memory holds.
    pub fn capacity() -> u64 {
        let Ok(mut system) = sysinfo::System::new() else { return 16 };
        system.refresh_memory();
        (system.total_memory() / BYTES_FOR_A_NODE).max(4)
    }

    /// Starts the head.
    pub fn start(head: &NodeType, mut fleet: Fleet, ports: Ports) -> Result<Self, Error> {
        for port in [ports.gcs].into_iter().chain(ports.dashboard) {
            TcpListener::bind((HOST, port)).map_err(|error| Error::Port { port, reason: error.to_string() })?;
        }
        authentication::prepare()?;
        let recorded_before = fs::read(local::record()).ok();
        let id = format!("head-{}", std::process::id());
        let mut command = ray_start(head, &id);
        command.args(["--head", "--no-monitor", &format!("--port={}", ports.gcs)]);
        command.arg(format!("--ray-client-server-port={}", ports.client));
        command.arg(
            ports.dashboard.map_or("--include-dashboard=false".to_owned(), |port| format!("--dashboard-port={port}")),
        );
        // Ray keeps Unix sockets beneath it, so the name is short.
        let folder = fs::create_dir_all(local::temp_dir())
            .and_then(|()| tempfile::Builder::new().prefix("up").rand_bytes(4).tempdir_in(local::temp_dir()))
            .map_err(|error| Error::HeadEnded(error.to_string()))?;
        let head = Node::start(command, folder.path().join("head.log")).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::NoRay,
            _ => Error::HeadEnded(error.to_string()),
        })?;
        fleet.head = Some(Machine { id, state: State::Running, ..Machine::default() });
        fleet.awaited = fleet.types.iter().map(|kind| (kind.name.clone(), kind.at_start)).collect();
        Ok(Self {
            fleet,
            port: ports.gcs,
            workers: Vec::new(),
            head,
            folder,
            has_own_folders: false,
            ordered: 0,
            recorded_before,
        })
    }

    /// Whether the nodes require a token.
    pub fn uses_token(&self) -> bool {
        !authentication::is_disabled()
    }

    fn order(&mut self, node_type: &NodeType, count: u64) {
        let first = self.ordered;
        for index in 0..count {
            self.ordered += 1;
            let machine = Machine {
                id: format!("{}-{}", node_type.name, self.ordered),
                node_type: node_type.name.clone(),
                replica: Some(format!("{first}-{}", index / node_type.replica_size())),
                ..Machine::default()
            };
            self.workers.push(Worker { machine, number: self.ordered, node: None });
        }
    }

    /// Nodes that start at once in one folder choose the same socket, and hang. Old Ray ignores a worker's own
    /// folder, so they start one by one until it is seen to be used.
    fn start_next(&mut self) {
        let folder = |worker: &Worker| self.folder.path().join(worker.number.to_string());
        self.has_own_folders |= self.workers.iter().any(|worker| folder(worker).exists());
        let at_once = if self.has_own_folders { own_cpus().max(4) } else { 1 };
        let booting = self
            .workers
            .iter_mut()
            .flat_map(|worker| &mut worker.node)
            .filter_map(|node| node.is_booting().then_some(()));
        let room = at_once.saturating_sub(booting.count());
        for worker in self.workers.iter_mut().filter(|worker| worker.machine.created_at.is_none()).take(room) {
            let Some(kind) = self.fleet.types.iter().find(|kind| kind.name == worker.machine.node_type) else {
                continue;
            };
            let (mut command, folder) = (ray_start(kind, &worker.machine.id), folder(worker));
            command.arg(format!("--address={HOST}:{}", self.port)).arg("--temp-dir").arg(&folder);
            worker.machine.created_at = Some(now());
            match Node::start(command, folder.with_extension("log")) {
                Ok(node) => worker.node = Some(node),
                Err(error) => worker.machine.state = State::Ended(error.to_string()),
            }
        }
    }
}

impl Provider for Local {
    async fn fleet(&mut self) -> Result<Fleet, Error> {
        if let Some(ending) = self.head.ending() {
            return Err(Error::HeadEnded(ending));
        }
        let machine = |Worker { machine, node, .. }: &mut Worker| match node {
            Some(node) => Machine { state: node.ending().map_or(State::Running, State::Ended), ..machine.clone() },
            None => machine.clone(),
        };
        let machines = self.workers.iter_mut().map(machine).collect();
        Ok(Fleet { machines, ..self.fleet.clone() })
    }

    /// The first call, which comes once the head is up, also starts the replicas that the config begins with.
    async fn apply(&mut self, orders: &BTreeMap<String, Order>) -> Result<(), Error> {
        for node_type in self.fleet.types.clone() {
            let awaited = self.fleet.awaited.remove(&node_type.name).unwrap_or_default();
            let order = orders.get(&node_type.name).cloned().unwrap_or_default();
            self.order(&node_type, awaited + order.add);
            self.workers.retain(|worker| !order.remove.contains(&worker.machine.id));
        }
        self.start_next();
        Ok(())
    }

    fn head(&self) -> Option<Whereabouts> {
        Some(Whereabouts::Address(self.gcs_address()))
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.workers.clear();
        self.head.stop(Duration::from_secs(5));
        // Left as it is, it would send the next `ray.init()` to a cluster that has gone.
        let record = local::record();
        if fs::read_to_string(&record).is_ok_and(|address| address.trim().ends_with(&format!(":{}", self.port))) {
            let other = self.recorded_before.as_ref().filter(|before| fs::read(&record).ok().as_ref() != Some(before));
            let _ = other.map_or_else(|| fs::remove_file(&record), |other| atomic_file::replace(&record, other));
        }
    }
}

fn own_cpus() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

fn ray_start(node_type: &NodeType, id: &str) -> Command {
    let hinted = node_type.with_hints();
    let (resources, mut labels) = (hinted.known_resources(), hinted.labels);
    labels.remove(GROUP_LABEL);
    let is_stated = |name| node_type.amounts.get(name).is_some_and(Option::is_some);
    let custom = resources.only(|name| ![CPU, GPU, MEMORY, OBJECT_STORE].contains(&name));
    let agent_port =
        TcpListener::bind((HOST, 0)).and_then(|free| free.local_addr()).map_or(0, |address| address.port());

    let mut command = Command::new("ray");
    command.args(["start", "--block", "--disable-usage-stats", "--min-worker-port=0", "--max-worker-port=0"]).args([
        format!("--node-ip-address={HOST}"),
        format!(
            "--num-cpus={}",
            if is_stated(CPU) { resources.get(CPU) } else { Amount::whole(own_cpus() as u64) }.ceil()
        ),
        format!("--num-gpus={}", resources.get(GPU).ceil()),
        format!("--resources={}", json!(custom)),
        format!("--object-store-memory={STORE_BYTES}"),
        format!("--dashboard-agent-listen-port={agent_port}"),
    ]);
    command.args(resources.has(MEMORY).then(|| format!("--memory={}", resources.get(MEMORY).floor())));
    command.env_remove("RAY_ADDRESS").env_remove("RAY_OVERRIDE_RESOURCES").envs([
        ("RAY_NODE_TYPE_NAME", node_type.name.as_str()),
        ("RAY_CLOUD_INSTANCE_ID", id),
        // The flag's form differs between releases.
        ("RAY_OVERRIDE_LABELS", &json!(labels).to_string()),
        ("RAY_AUTH_MODE", authentication::mode()),
        ("RAY_enable_autoscaler_v2", "1"),
        ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1"),
        ("RAY_USAGE_STATS_ENABLED", "0"),
        ("PYTHONUNBUFFERED", "1"),
    ]);
    // Ray would start a worker for each declared CPU.
    let defaults = [("RAY_enable_worker_prestart", "0"), ("RAY_prestart_worker_first_driver", "0")];
    command.envs(defaults.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    command
}
