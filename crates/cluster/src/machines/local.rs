//! Real Ray nodes on this machine, with the resources that a config declares.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use rayfit_core::model::resource::{CPU, GPU, MEMORY, OBJECT_STORE};
use rayfit_core::model::{Amount, GROUP_LABEL, Offer};
use rayfit_core::scale::{self, Fleet, Machine, Order, State};
use serde_json::json;
use tempfile::TempDir;

use super::Provider;
use super::node::Node;
use crate::token::Token;
use crate::{Error, now};

const HOST: Ipv4Addr = Ipv4Addr::LOCALHOST;
/// Just above the least that Ray allows.
const STORE_BYTES: u64 = 80 << 20;
const BYTES_FOR_A_NODE: u64 = 512 << 20;

#[derive(Clone, Copy)]
pub struct Ports {
    pub gcs: u16,
    /// `None` for no dashboard.
    pub dashboard: Option<u16>,
    pub client: u16,
}

/// Dropping it ends every node.
pub struct Local {
    /// With no workers.
    fleet: Fleet,
    port: u16,
    workers: Vec<(Machine, Node)>,
    /// Those that could not even be started.
    stillborn: Vec<Machine>,
    head: Node,
    logs: TempDir,
    started: u64,
}

impl Local {
    /// How many nodes this machine's memory holds.
    pub fn capacity() -> u64 {
        let Ok(mut system) = sysinfo::System::new() else { return 16 };
        system.refresh_memory();
        (system.total_memory() / BYTES_FOR_A_NODE).max(4)
    }

    /// Starts the head.
    pub fn start(head: &Offer, mut fleet: Fleet, ports: Ports) -> Result<Self, Error> {
        for port in [ports.gcs].into_iter().chain(ports.dashboard) {
            TcpListener::bind((HOST, port)).map_err(|error| Error::Port { port, reason: error.to_string() })?;
        }
        let id = format!("head-{}", std::process::id());
        let mut command = ray_start(head, &id);
        command.args(["--head", "--no-monitor", &format!("--port={}", ports.gcs)]);
        command.arg(format!("--ray-client-server-port={}", ports.client));
        command.arg(
            ports.dashboard.map_or("--include-dashboard=false".to_owned(), |port| format!("--dashboard-port={port}")),
        );
        let logs = tempfile::Builder::new()
            .prefix("rayfit-up-")
            .tempdir()
            .map_err(|error| Error::HeadEnded(error.to_string()))?;
        let head = Node::start(command, logs.path().join(&id)).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::NoRay,
            _ => Error::HeadEnded(error.to_string()),
        })?;
        fleet.head = Some(Machine { id, state: State::Running, ..Machine::default() });
        fleet.types.iter_mut().for_each(|kind| kind.awaited = kind.offer.at_start);
        Ok(Self { fleet, port: ports.gcs, workers: Vec::new(), stillborn: Vec::new(), head, logs, started: 0 })
    }

    fn launch(&mut self, offer: &Offer, count: u64) {
        let first = self.started;
        for index in 0..count {
            self.started += 1;
            let machine = Machine {
                id: format!("{}-{}", offer.name, self.started),
                node_type: offer.name.clone(),
                replica: Some(format!("{first}-{}", index / offer.hosts.max(1))),
                created_at: Some(now()),
                ..Machine::default()
            };
            let mut command = ray_start(offer, &machine.id);
            command.arg(format!("--address={HOST}:{}", self.port));
            match Node::start(command, self.logs.path().join(self.started.to_string())) {
                Ok(node) => self.workers.push((machine, node)),
                Err(error) => self.stillborn.push(Machine { state: State::Ended(error.to_string()), ..machine }),
            }
        }
    }
}

impl Provider for Local {
    async fn fleet(&mut self) -> Result<Fleet, Error> {
        if let Some(ending) = self.head.ending() {
            return Err(Error::HeadEnded(ending));
        }
        let machine = |(machine, node): &mut (Machine, Node)| Machine {
            state: node.ending().map_or(State::Running, State::Ended),
            ..machine.clone()
        };
        let machines = self.workers.iter_mut().map(machine).chain(self.stillborn.iter().cloned()).collect();
        Ok(Fleet { machines, ..self.fleet.clone() })
    }

    /// The first call, which comes once the head is up, also starts the replicas that the config begins with.
    async fn apply(&mut self, orders: &BTreeMap<String, Order>) -> Result<(), Error> {
        for index in 0..self.fleet.types.len() {
            let kind = &mut self.fleet.types[index];
            let (offer, awaited) = (kind.offer.clone(), std::mem::take(&mut kind.awaited));
            let order = orders.get(&offer.name).cloned().unwrap_or_default();
            self.launch(&offer, awaited + order.add);
            self.workers.retain(|(machine, _)| !order.remove.contains(&machine.id));
            self.stillborn.retain(|machine| !order.remove.contains(&machine.id));
        }
        Ok(())
    }

    fn gcs_address(&self) -> Option<String> {
        Some(format!("{HOST}:{}", self.port))
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.workers.clear();
        self.head.stop(Duration::from_secs(5));
    }
}

fn ray_start(offer: &Offer, id: &str) -> Command {
    let (resources, mut labels) = scale::declared(offer);
    labels.remove(GROUP_LABEL);
    let is_stated = |name| offer.amounts.get(name).is_some_and(Option::is_some);
    let own_cpus = Amount::whole(thread::available_parallelism().map_or(1, |count| count.get() as u64));
    let custom = resources.only(|name| ![CPU, GPU, MEMORY, OBJECT_STORE].contains(&name));
    let agent_port =
        TcpListener::bind((HOST, 0)).and_then(|free| free.local_addr()).map_or(0, |address| address.port());

    let mut command = Command::new("ray");
    command.args(["start", "--block", "--disable-usage-stats", "--min-worker-port=0", "--max-worker-port=0"]).args([
        format!("--node-ip-address={HOST}"),
        format!("--num-cpus={}", if is_stated(CPU) { resources.get(CPU) } else { own_cpus }.ceil()),
        format!("--num-gpus={}", resources.get(GPU).ceil()),
        format!("--resources={}", json!(custom)),
        format!("--object-store-memory={STORE_BYTES}"),
        format!("--dashboard-agent-listen-port={agent_port}"),
    ]);
    command.args(resources.has(MEMORY).then(|| format!("--memory={}", resources.get(MEMORY).floor())));
    command.env_remove("RAY_ADDRESS").env_remove("RAY_OVERRIDE_RESOURCES").envs([
        ("RAY_NODE_TYPE_NAME", offer.name.as_str()),
        ("RAY_CLOUD_INSTANCE_ID", id),
        // The flag's form differs between releases.
        ("RAY_OVERRIDE_LABELS", &json!(labels).to_string()),
        ("RAY_enable_autoscaler_v2", "1"),
        ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1"),
        ("RAY_USAGE_STATS_ENABLED", "0"),
        ("PYTHONUNBUFFERED", "1"),
    ]);
    // Ray would start a worker for each declared CPU.
    let mut defaults = vec![("RAY_enable_worker_prestart", "0"), ("RAY_prestart_worker_first_driver", "0")];
    // New Ray refuses to start with neither a token nor this.
    defaults
        .extend(matches!(Token::find(""), Err(Error::TokenMissing { .. })).then_some(("RAY_AUTH_MODE", "disabled")));
    command.envs(defaults.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    command
}
