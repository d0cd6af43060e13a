//! This machine's processes, and which of them belong to a command.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter;
use std::net::UdpSocket;
use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind};

use crate::{DriverProcess, system};

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];

/// This machine's processes at one moment.
pub struct Processes {
    /// `None` where the system does not list them, and then nothing is followed.
    system: Option<System>,
    children: HashMap<Pid, Vec<Pid>>,
}

/// A process, told from a later one with its id by when it started.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProcessId(Pid, u64);

/// What some processes have computed so far.
#[derive(Default)]
pub struct Effort {
    /// Of the processes that still run.
    pub cpu_time: Duration,
    /// How long each of their threads has run or waited for a core, by thread id.
    pub runnable: BTreeMap<u32, Duration>,
    pub processes: BTreeSet<ProcessId>,
}

impl Processes {
    /// Lists the processes.
    pub fn read() -> Self {
        let Ok(mut system) = System::new() else { return Self { system: None, children: HashMap::new() } };
        let bare = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, bare);
        let raylets: Vec<Pid> = system.processes().values().filter(|each| is_raylet(each)).map(Process::pid).collect();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&raylets), false, bare.with_cmd(UpdateKind::Always));
        let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
        for (&pid, process) in system.processes() {
            // On Windows an orphan keeps its parent's id, which a later process may get.
            let parent = process.parent().and_then(|parent| system.process(parent));
            if let Some(parent) = parent.filter(|parent| parent.start_time() <= process.start_time()) {
                children.entry(parent.pid()).or_default().push(pid);
            }
        }
        Self { system: Some(system), children }
    }

    fn get(&self, pid: Pid) -> Option<&Process> {
        self.system.as_ref()?.process(pid)
    }

    /// Returns a process and those beneath it, without looking beneath those that `opens` turns down.
    fn beneath(&self, root: u32, opens: impl Fn(&Process) -> bool) -> Vec<&Process> {
        let (mut found, mut seen, mut next) = (Vec::new(), BTreeSet::new(), vec![Pid::from_u32(root)]);
        while let Some(pid) = next.pop() {
            let Some(process) = self.get(pid).filter(|_| seen.insert(pid)) else { continue };
            next.extend(self.children.get(&pid).filter(|_| opens(process)).into_iter().flatten());
            found.push(process);
        }
        found
    }

    /// Returns the GCS addresses of this machine's raylets.
    ///
    /// Each driver needs a raylet on its own machine, so its cluster is one of these.
    pub fn clusters(&self) -> BTreeSet<String> {
        self.system.iter().flat_map(|system| system.processes().values()).filter_map(gcs_address).collect()
    }

    /// Returns the GCS addresses of the clusters that would lose a node with the process `root`.
    pub fn clusters_beneath(&self, root: u32) -> BTreeSet<String> {
        self.beneath(root, |_| true).into_iter().filter_map(gcs_address).collect()
    }

    /// Whether a driver is the process `root` or was started by it.
    ///
    /// A driver beneath a raylet is a job that was submitted to the command's Ray, by anyone. One on another
    /// machine, or in another container, may have the same process id as one here.
    pub fn is_driver_of(&self, root: u32, driver: &DriverProcess) -> bool {
        self.beneath(root, |process| !is_raylet(process)).iter().any(|process| process.pid().as_u32() == driver.pid)
            && self.runs_here(driver)
    }

    /// Whether a driver is a process of this machine's, and not only one with the same process id.
    pub fn runs_here(&self, driver: &DriverProcess) -> bool {
        self.get(Pid::from_u32(driver.pid)).is_some()
            && UdpSocket::bind((driver.host.as_str(), 0)).is_ok()
            && driver.port.is_none_or(|port| system::may_listen(driver.pid, port))
    }

    /// Returns the first process of the submitted job to which a driver belongs: the child of a raylet's worker.
    pub fn entrypoint_above(&self, driver: u32) -> Option<u32> {
        const MAX_DEPTH: usize = 64;
        let line = iter::successors(self.get(Pid::from_u32(driver)), |process| self.get(process.parent()?));
        let line: Vec<&Process> = line.take(MAX_DEPTH).collect();
        let raylet = line.iter().position(|process| is_raylet(process))?;
        Some(line[raylet.checked_sub(2)?].pid().as_u32())
    }

    /// Returns the drivers and their wrappers, outermost first, so that no wrapper goes on when a driver ends.
    pub fn wrappers_and(&self, root: u32, drivers: &[u32]) -> Vec<ProcessId> {
        let leads_there = |process: &&Process| {
            self.beneath(process.pid().as_u32(), |_| true).iter().any(|each| drivers.contains(&each.pid().as_u32()))
        };
        self.beneath(root, |process| !is_raylet(process)).into_iter().filter(leads_there).map(known).collect()
    }

    /// Returns a process and all that are beneath it.
    pub fn family(&self, root: u32) -> Vec<ProcessId> {
        self.beneath(root, |_| true).into_iter().map(known).collect()
    }

    /// Returns what these drivers and their children have computed, leaving out a Ray that they started.
    pub fn effort(&self, drivers: impl Iterator<Item = u32>) -> Effort {
        let drivers: Vec<u32> = drivers.collect();
        let families = drivers.iter().flat_map(|&driver| self.beneath(driver, |process| !is_raylet(process)));
        let pids: Vec<Pid> = families.map(Process::pid).collect();
        let Ok(mut system) = System::new() else { return Effort::default() };
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), false, wanted);
        let is_daemon = |process: &Process| gcs_address(process).is_some() || process.name() == "gcs_server";
        let is_own = |process: &&Process| drivers.contains(&process.pid().as_u32()) || !is_daemon(process);
        let own = || system.processes().values().filter(is_own);
        Effort {
            cpu_time: Duration::from_millis(own().map(Process::accumulated_cpu_time).sum()),
            runnable: own().flat_map(|process| system::runnable_times(process.pid().as_u32())).collect(),
            processes: own().map(known).collect(),
        }
    }

    /// Returns what a shell runs, since the shell would not pass a signal on to it.
    pub fn through_shells(&self, root: u32) -> Vec<ProcessId> {
        self.beneath(root, |process| SHELLS.iter().any(|shell| process.name() == *shell))
            .into_iter()
            .map(known)
            .collect()
    }

    fn find(&self, ProcessId(pid, started): ProcessId) -> Option<&Process> {
        self.get(pid).filter(|found| found.start_time() == started && found.status() != ProcessStatus::Zombie)
    }

    /// Whether the process still runs.
    pub fn has(&self, process: ProcessId) -> bool {
        self.find(process).is_some()
    }

    /// Sends a signal to each process. Where the system has no such signal, the process is killed.
    pub fn signal(&self, targets: &[ProcessId], signal: Signal) {
        for process in targets.iter().filter_map(|&target| self.find(target)) {
            process.kill_with(signal).unwrap_or_else(|| process.kill());
        }
    }
}

fn known(process: &Process) -> ProcessId {
    ProcessId(process.pid(), process.start_time())
}

fn is_raylet(process: &Process) -> bool {
    process.name() == "raylet" || process.name() == "raylet.exe"
}

fn gcs_address(process: &Process) -> Option<String> {
    process.cmd().iter().find_map(|argument| argument.to_str()?.strip_prefix("--gcs-address=")).map(str::to_owned)
}
