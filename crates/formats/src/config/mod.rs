//! Manifests, launcher files and Serve configs: the nodes that they promise, the work that they ask for, and what
//! would be refused in them. Each figure keeps the field that it came from.

pub(crate) mod accelerator;
mod anyscale;
mod code;
mod commands;
mod documents;
mod driver;
pub mod edits;
mod excerpt;
mod files;
mod helm_values;
mod kinds;
mod kuberay;
mod kustomize;
mod launcher;
mod machines;
mod nested;
pub(crate) mod pasted;
mod quantity;
mod reader;
mod references;
mod renderable;
mod repeats;
mod serve;
mod slurm;
mod sorting;
mod sources;
mod spelling;
mod syntax;
mod typed;
mod variables;

use std::collections::BTreeMap;
use std::rc::Rc;

use rayfit_core::finding::{Code, Severity};
use rayfit_core::model::{ClusterSpec, EngineSettings, Workload};
use rayfit_core::scale::Fleet;

pub use code::{Coded, Objects, Style, read_objects};
pub use commands::{Launch, Launched, Place, Script, Unjudged, read_scripts};
pub use documents::read;
pub use excerpt::Excerpt;
pub use files::{File, Files, Role, Unopened};
pub use renderable::{Renderable, Tool, renderables};
pub(crate) use syntax::broken;
pub use typed::{typed_bundles, typed_strategy};

pub use crate::yaml::{Edit, Field, Spot};

/// Why config files could not be read at all.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{file}:{line}: {reason}")]
    Syntax { file: String, line: u64, reason: String },
    #[error("{0} is empty")]
    Empty(String),
    #[error("{0} is not a YAML or JSON config; `rayfit why` reads logs and `ray status`")]
    NotYaml(String),
    #[error("{0} must be one YAML or JSON document, with keys")]
    NotOneMap(String),
    #[error("too much to check: {0}")]
    TooMuch(#[from] crate::limits::Limit),
}

/// Everything that was read from a set of config files.
#[derive(Default)]
pub struct Configs {
    pub clusters: Vec<Cluster>,
    pub works: Vec<Work>,
    pub faults: Vec<Fault>,
    pub unchecked: Vec<Unchecked>,
    /// The files that hold something about Ray.
    pub relevant: Vec<usize>,
    /// Files that may hold something about Ray, and could not be read. A command must not go on as if they were absent.
    pub unread: Vec<Unread>,
    /// Files that do not parse and show no sign of Ray.
    pub unparsed: Vec<usize>,
    /// The command lines that were found. [`read_scripts`] turns them into launches and works.
    pub scripts: Vec<Script>,
    pub launches: Vec<Rc<Launch>>,
    pub unjudged: Vec<Unjudged>,
}

/// A file that may be about Ray and could not be read.
pub struct Unread {
    /// A whole message, with the file and the line.
    pub reason: String,
    pub spot: Spot,
}

/// What creates a cluster's nodes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Manager {
    KubeRay,
    Launcher,
    Slurm,
    Anyscale,
    /// The cluster is running, and no file describes it.
    #[default]
    Running,
}

/// A cluster's node types, with the fields that describe them.
#[derive(Clone, Default)]
pub struct Cluster {
    pub name: String,
    /// Such as `RayService demo`.
    pub title: String,
    /// The kind of KubeRay's resource, and the namespace that it states. The kind is empty for other clusters.
    pub kind: &'static str,
    pub namespace: Option<String>,
    pub manager: Manager,
    pub spec: ClusterSpec,
    /// One group for each of `spec`'s node types, in the same order.
    pub groups: Vec<Group>,
    /// What turns the autoscaler on, in KubeRay, or limits all workers, in a launcher file.
    pub scaling: Field,
    /// Whether the cluster exists only for the work in its own manifest, as a RayService's or a RayJob's does.
    pub is_dedicated: bool,
}

impl Cluster {
    /// Returns a fleet with the cluster's worker types and no machines.
    pub fn fleet(&self) -> Fleet {
        let types = self.spec.node_types.iter().filter(|node_type| !node_type.is_head).cloned().collect();
        Fleet { types, max_workers: self.spec.max_workers, ..Fleet::default() }
    }
}

/// Where a node type's figures were written.
#[derive(Clone, Default)]
pub struct Group {
    pub heading: Field,
    /// Where each resource or label is set, by its name.
    pub gives: BTreeMap<String, Spot>,
    /// What hints at the accelerator's model.
    pub hint: Option<Spot>,
    /// The cloud's name for the machine, where a node is a whole one.
    pub instance_type: Option<String>,
    pub replicas: Field,
    pub max: Field,
    pub suspended_by: Option<Field>,
    /// Where one more custom resource would be declared.
    pub custom: Custom,
    /// The map of labels that Ray's autoscaler reads.
    pub labels: Field,
}

/// The field in which a group declares custom resources, by the form that they take there.
#[derive(Clone, Default)]
pub enum Custom {
    #[default]
    Nowhere,
    /// `rayStartParams.resources`, with the amounts that it holds.
    StartParam(Field, Vec<(String, f64)>),
    Quantities(Field),
    Numbers(Field),
}

/// The cluster that a workload is meant for.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Target {
    /// Whichever cluster is given beside it.
    #[default]
    Any,
    Cluster(usize),
    Named(String),
}

/// A named workload, with its cluster and the fields that it came from.
#[derive(Clone)]
pub struct Work {
    pub name: String,
    pub application: Option<String>,
    pub workload: Workload,
    pub target: Target,
    pub origin: Origin,
}

/// Where a workload's figures were written.
#[derive(Clone, Default)]
pub struct Origin {
    /// `None` for a request typed on the command line, or made in code.
    pub heading: Option<Field>,
    pub asks: Vec<Ask>,
    /// The entries of its label selectors.
    pub selects: Vec<Field>,
    pub min: Field,
    pub max: Field,
    /// What sets the number of bundles.
    pub widths: Vec<Field>,
    pub strategy: Field,
    pub max_per_node: Field,
    /// Why the request is not quite what is written.
    pub remarks: Vec<String>,
    pub coded: Option<Rc<Coded>>,
    /// The command that makes the request.
    pub launched: Option<Launched>,
    /// It is the entrypoint of a submitted job.
    pub is_entrypoint: bool,
    /// The inference engine that runs on the workload's GPUs.
    pub engine: Option<Rc<Engine>>,
}

/// An inference engine's settings, with the fields that a fix would change. A command line has no such fields.
pub struct Engine {
    pub settings: EngineSettings,
    pub tensor_parallel: Field,
    pub pipeline_parallel: Field,
    pub max_model_len: Field,
    pub gpu_memory_utilization: Field,
}

impl From<EngineSettings> for Engine {
    fn from(settings: EngineSettings) -> Self {
        let [tensor_parallel, pipeline_parallel, max_model_len, gpu_memory_utilization] = Default::default();
        Self { settings, tensor_parallel, pipeline_parallel, max_model_len, gpu_memory_utilization }
    }
}

/// The field in which a workload asks for one resource.
#[derive(Clone)]
pub struct Ask {
    pub resource: String,
    pub field: Field,
    pub form: Form,
}

/// How a request for a resource is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `name: amount`
    Entry,
    /// `name: amount` under an actor's `resources`, where built-in names are not allowed.
    ActorEntry,
    /// `num_cpus: amount`
    Option,
    /// `accelerator_type: MODEL`
    Model,
}

/// Something wrong in a file, whatever the cluster's size.
#[derive(Clone)]
pub struct Fault {
    pub code: Code,
    pub severity: Severity,
    pub summary: String,
    pub spots: Vec<Spot>,
    pub advice: Option<String>,
    /// The edit that corrects it, if only one can be meant.
    pub edit: Option<Edit>,
}

/// Something that the files do not show.
#[derive(Clone, PartialEq, Eq)]
pub struct Unchecked {
    pub subject: Hidden,
    /// The deployment, group or path.
    pub name: String,
    pub spot: Spot,
}

/// What kind of thing the files do not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hidden {
    ModelFile,
    ModelUrl,
    ModelFileCopy,
    ApplicationCode,
    DeploymentCode,
    /// The actors that a deployment keeps beside its replicas.
    DeploymentActors,
    JobCode,
    TpuSlice,
    StartCommand,
    Suspended,
    /// A value that a script, a template or the code fills in.
    Placeholder,
    Template,
    /// A Kustomize patch of groups or of work.
    Patch,
    /// A Kustomize patch of other parts of a resource.
    MinorPatch,
    /// Ray's keys inside a kind of document that rayfit does not read.
    UnknownForm,
}
