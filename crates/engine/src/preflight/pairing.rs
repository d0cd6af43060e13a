//! Pairs the work in a set of files with the clusters that it is meant for, and has the core check each pair.

use std::collections::BTreeSet;
use std::rc::Rc;

use rayfit_core::check::{self, MemoryOutcome};
use rayfit_core::finding::{Code, Finding, Key, Severity, Subject};
use rayfit_core::memory::MemoryFit;
use rayfit_core::model::{Edit, Snapshot, Spot, Workload};
use rayfit_core::place::{DEFAULT_STEPS, Prediction};
use rayfit_formats::command::Version;
use rayfit_formats::config::{
    self, Cluster, ConfigError, Configs, Fault, Files, Group, Objects, Origin, Role, Script, Target, Work,
};
use rayfit_formats::limits;

use super::gpu_memory::Models;
use super::model_configs::ModelConfigs;
use super::{commands, program};

/// What a check is told besides its files.
#[derive(Default)]
pub struct CheckOptions {
    /// A placement group that was typed on the command line.
    pub typed: Option<Workload>,
    /// What the entrypoint of a submitted job holds.
    pub entrypoint: Option<Workload>,
    /// A command that was typed after `--`.
    pub command: Option<Script>,
    /// The release of the framework that the commands start.
    pub framework_version: Option<Version>,
    /// What the Python package found in Ray's objects.
    pub objects: Objects,
    /// The accelerator model that fixes should ask for.
    pub accelerator: Option<String>,
    /// Findings with these codes become notes.
    pub allowed: Vec<Code>,
    /// The running applications that the files do not name stay.
    pub keeps_neighbours: bool,
    /// The files are those that a commit changes, so most are not about Ray.
    pub is_pre_commit: bool,
    /// Where the configs of the engines' models come from.
    pub models: ModelConfigs,
}

/// A set of files, read and solved on clusters where nothing else runs.
pub struct Preflight {
    pub options: Rc<CheckOptions>,
    /// A running cluster stands in for every cluster in the files.
    pub running: Option<Rc<Snapshot>>,
    pub files: Files,
    pub configs: Configs,
    pub clusters: Vec<ClusterCheck>,
    /// The work for which no cluster was given.
    pub unassigned: Vec<Work>,
}

/// One cluster with the work that is meant for it.
pub struct ClusterCheck {
    pub cluster: Cluster,
    pub works: Vec<Work>,
    /// Their `waiting` indexes `works`.
    pub findings: Vec<Finding>,
    /// For each of `works` on a running cluster, whether Ray would place it in what is free.
    pub placed_now: Vec<Option<Prediction>>,
    /// For each of `works`, what its model needs of a GPU's memory, where that is known.
    pub memory: Vec<Option<MemoryFit>>,
    /// The works that do not fit here, and may be meant for another cluster that they do fit.
    pub fits_elsewhere: BTreeSet<usize>,
}

impl Preflight {
    /// Reads the files, and checks their work against their clusters or the `running` one.
    pub fn new(files: Files, running: Option<Snapshot>, options: CheckOptions) -> Result<Self, ConfigError> {
        Self::read(files, running.map(Rc::new), Rc::new(options))
    }

    /// Checks the same work against a running cluster.
    pub fn against(self, running: Snapshot) -> Result<Self, ConfigError> {
        Self::pair(self.files, self.configs, Some(Rc::new(running)), self.options)
    }

    /// Returns true if there are commands, and all ask a Ray that runs already. Otherwise that Ray says nothing of them.
    pub fn asks_running_cluster(&self) -> bool {
        let launches = &self.configs.launches;
        !launches.is_empty() && launches.iter().all(|launch| !launch.starts_ray && !launch.command.asks.is_local())
    }

    /// Returns what judges the GPU memory of this check's engines.
    pub(super) fn models(&self) -> Models<'_> {
        Models { files: &self.files, configs: &self.options.models }
    }

    /// Makes the same check on other contents of the files.
    pub(super) fn with_files(&self, files: Files) -> Result<Self, ConfigError> {
        Self::read(files, self.running.clone(), self.options.clone())
    }

    /// Makes the same check once these edits are made. Returns `None` if they leave a file unreadable.
    pub(super) fn after(&self, edits: &[Edit]) -> Option<Self> {
        let mut files = self.files.edited(edits)?;
        // The files that are not about Ray are not parsed again for each edit, since a folder can have thousands.
        let relevant: BTreeSet<&usize> = self.configs.relevant.iter().collect();
        for (index, file) in files.0.iter_mut().enumerate() {
            if !relevant.contains(&index) {
                file.role = Role::Referenced;
            }
        }
        self.with_files(files).ok()
    }

    fn read(mut files: Files, running: Option<Rc<Snapshot>>, options: Rc<CheckOptions>) -> Result<Self, ConfigError> {
        let mut configs = config::read(&mut files)?;
        configs.scripts.extend(options.command.clone());
        config::read_scripts(&files, &mut configs, options.framework_version)?;
        configs.works.extend(options.typed.iter().map(|it| given_work("the placement group", it, Origin::typed())));
        let of_entrypoint = || Origin { is_entrypoint: true, ..Origin::default() };
        configs.works.extend(options.entrypoint.iter().map(|it| given_work("the entrypoint", it, of_entrypoint())));
        configs.works.extend(options.objects.works.iter().cloned());
        configs.faults.extend(options.objects.faults.iter().cloned());
        Self::pair(files, configs, running, options)
    }

    fn pair(
        files: Files,
        configs: Configs,
        running: Option<Rc<Snapshot>>,
        options: Rc<CheckOptions>,
    ) -> Result<Self, ConfigError> {
        let clusters = match &running {
            Some(snapshot) => vec![running_cluster(snapshot)],
            None => configs.clusters.clone(),
        };
        let has_shared = clusters.iter().any(|cluster| !cluster.is_dedicated);
        // A repository often holds Serve configs for other clusters beside a service that has its own.
        let applications = configs.works.iter().filter(|work| work.application.is_some());
        let serving: BTreeSet<usize> = applications
            .filter_map(|work| if let Target::Cluster(own) = work.target { Some(own) } else { None })
            .collect();
        let is_found = |work: &Work| {
            work.origin.heading.as_ref().is_some_and(|heading| files.0[heading.spot().file].role == Role::Found)
        };
        let runs_on = |work: &Work, index: usize| match &work.target {
            _ if running.is_some() => true,
            Target::Cluster(own) => *own == index,
            Target::Named(name) => clusters[index].name == *name && !clusters[index].is_dedicated,
            Target::Any if serving.contains(&index) && is_found(work) => false,
            Target::Any => !has_shared || !clusters[index].is_dedicated,
        };

        let mut unassigned = Vec::new();
        let mut pairs = 0;
        for work in &configs.works {
            let count = (0..clusters.len()).filter(|&index| runs_on(work, index)).count();
            pairs += work.workload.request.bundles.len() * count;
            limits::PAIRS.check(pairs)?;
            if count == 0 {
                unassigned.push(work.clone());
            }
        }

        let models = Models { files: &files, configs: &options.models };
        let mut checks = Vec::new();
        for (index, cluster) in clusters.iter().enumerate() {
            let works = configs.works.iter().filter(|work| runs_on(work, index)).cloned().collect();
            checks.push(ClusterCheck::new(cluster.clone(), works, running.as_deref(), models));
        }
        excuse_what_fits_elsewhere(&mut checks);
        Ok(Self { options, running, files, configs, clusters: checks, unassigned })
    }

    /// Returns the keys of all faults and findings above a note.
    pub(super) fn blocking_keys(&self) -> BTreeSet<Key> {
        let faults = self.configs.faults.iter().filter(|fault| fault.severity.is_blocking());
        let mut keys: BTreeSet<Key> = faults.map(fault_key).collect();
        for check in &self.clusters {
            let blocking = check.findings.iter().filter(|finding| finding.severity.is_blocking());
            keys.extend(blocking.map(|finding| check.key(finding)));
        }
        keys
    }
}

/// Returns what identifies a fault across edits.
pub(super) fn fault_key(fault: &Fault) -> Key {
    Key { code: fault.code, subject: Subject::Fault(fault.summary.clone()) }
}

impl ClusterCheck {
    fn new(cluster: Cluster, mut works: Vec<Work>, running: Option<&Snapshot>, models: Models) -> Self {
        mark_superseded(&mut works);
        for work in works.iter_mut().filter(|work| work.launch().is_some()) {
            work.workload = commands::on_own_device(&cluster.spec, &work.workload);
        }
        let program = program::program(&works);
        let workloads = &program.workloads;
        let mut findings = check::check(&cluster.spec, workloads, DEFAULT_STEPS);
        // An application gets no prediction, because its room depends on which replicas it replaces.
        let has_applications = works.iter().any(|work| work.application.is_some());
        let placed_now = match running {
            Some(snapshot) if !has_applications => check::placed_now(snapshot, workloads, DEFAULT_STEPS),
            _ => vec![None; works.len()],
        };
        check::temper_misses(&mut findings, &placed_now);
        let outcome = check::check_data(&cluster.spec, &program, &findings, DEFAULT_STEPS);
        findings.extend(outcome.findings);
        program::settle(&mut works, &outcome.started);
        commands::drop_implied(&works, &mut findings);
        commands::check_starts(&cluster.spec, &works, &mut findings);
        let mut memory = Vec::new();
        for (index, work) in works.iter().enumerate() {
            let MemoryOutcome { fit, finding } = models.check(&cluster.spec, work).unwrap_or_default();
            findings.extend(finding.map(|finding| Finding { waiting: vec![index], ..finding }));
            memory.push(fit);
        }
        commands::temper(&works, &mut findings);
        Self { cluster, works, findings, placed_now, memory, fits_elsewhere: BTreeSet::new() }
    }

    /// Returns the works that one of this cluster's findings is about.
    pub fn works_in<'a>(&'a self, finding: &'a Finding) -> impl Iterator<Item = &'a Work> + Clone {
        finding.waiting.iter().map(|&index| &self.works[index])
    }

    /// Returns true if a name in one of this cluster's findings is a label's key, and not a resource.
    pub fn is_label(&self, finding: &Finding, name: &str) -> bool {
        self.works_in(finding).all(|work| !work.workload.request.total().has(name))
    }

    /// Returns what identifies one of this cluster's findings across edits.
    pub(super) fn key(&self, finding: &Finding) -> Key {
        let names = self.works_in(finding).map(|work| work.name.clone()).collect();
        Key { code: finding.code(), subject: Subject::Workloads { cluster: self.cluster.title.clone(), names } }
    }
}

fn given_work(name: &str, workload: &Workload, origin: Origin) -> Work {
    Work { name: name.to_owned(), application: None, workload: workload.clone(), target: Target::Any, origin }
}

fn running_cluster(snapshot: &Snapshot) -> Cluster {
    let spec = check::spec_of(snapshot);
    let groups = vec![Group::default(); spec.node_types.len()];
    Cluster { title: "the running cluster".to_owned(), spec, groups, ..Cluster::default() }
}

/// A deployment that two files describe is one deployment, so only the later counts towards the sum. The earlier is
/// still checked alone.
fn mark_superseded(works: &mut [Work]) {
    let mut seen = BTreeSet::new();
    for work in works.iter_mut().rev().filter(|work| work.application.is_some()) {
        work.workload.is_superseded = !seen.insert(work.name.clone());
    }
}

/// Work that names no cluster may be meant for any of those given. If one holds it, its findings on the others become
/// notes, and it counts as work that could not be judged.
fn excuse_what_fits_elsewhere(checks: &mut [ClusterCheck]) {
    let identity = |work: &Work| -> Option<(String, Option<Spot>)> {
        let heading = work.origin.heading.as_ref().map(|heading| heading.spot());
        (work.target == Target::Any).then(|| (work.name.clone(), heading))
    };
    let mut placed = BTreeSet::new();
    for check in checks.iter() {
        let fitting = (0..check.works.len()).filter(|&index| !check::is_blocked(&check.findings, index));
        placed.extend(fitting.filter_map(|index| identity(&check.works[index])));
    }
    for ClusterCheck { works, findings, fits_elsewhere, .. } in checks {
        let is_placed = |index: &usize| identity(&works[*index]).is_some_and(|work| placed.contains(&work));
        for finding in findings.iter_mut().filter(|finding| finding.severity.is_blocking()) {
            if finding.waiting.iter().all(is_placed) {
                finding.severity = Severity::Note;
                fits_elsewhere.extend(&finding.waiting);
            }
        }
    }
}
