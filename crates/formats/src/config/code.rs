//! What the Python package found in Ray's objects. The two ship together, so this format is private to them.

use std::ops::Range;
use std::rc::Rc;

use rayfit_core::check::{ActorPool, Operator, TrialWorkers, Worker};
use rayfit_core::finding::{Code, Severity};
use rayfit_core::model::{Bundle, Inside, Kind, Labels, Request, Resources, Selector, Strategy, Workload};
use serde::Deserialize;

use super::{Fault, Origin, Target, Work};
use crate::limits;

/// The workloads and faults found in Ray's Python objects.
#[derive(Default)]
pub struct Objects {
    pub works: Vec<Work>,
    pub faults: Vec<Fault>,
    /// What the objects do not show, in words.
    pub unchecked: Vec<String>,
    /// What they ask for in a way that rayfit cannot judge.
    pub unjudged: Vec<String>,
}

/// How a request is written in Python.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    Group,
    Remote,
    Trial,
    Train,
    Algorithm,
    Replica,
    ReplicaGroup,
    Model,
    Operator,
    /// As for `--bundles`, and not in Python.
    #[serde(skip)]
    Typed,
}

/// What a workload in code has besides its request.
pub struct Coded {
    pub style: Style,
    /// What each bundle is for; empty where they have no names.
    pub roles: Vec<String>,
    /// The bundles that one setting repeats, and what that setting asks for. The first may hold more than that.
    pub workers: Option<(Range<usize>, Resources)>,
    pub processes: TrialWorkers,
    /// The groups that a trial's code makes, each outside the trial's own.
    pub starts: Vec<Request>,
    /// For trials, how many there are in all.
    pub count: Option<u64>,
    /// For a Ray Data operator, its place in its dataset.
    pub operator: Option<Operator>,
}

impl Origin {
    /// Returns the origin of a placement group that is given only by its bundles.
    pub fn typed() -> Self {
        let (roles, workers, processes, starts, count, operator) = Default::default();
        let coded = Coded { style: Style::Typed, roles, workers, processes, starts, count, operator };
        Self { coded: Some(Rc::new(coded)), ..Self::default() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    needs: Vec<Need>,
    warnings: Vec<Warning>,
    unchecked: Vec<String>,
    #[serde(default)]
    unjudged: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Warning {
    summary: String,
    advice: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Need {
    name: String,
    style: Style,
    bundles: Vec<Part>,
    strategy: Strategy,
    same_label: Option<String>,
    inside: Option<Inside>,
    #[serde(rename = "least")]
    min: u64,
    #[serde(rename = "most")]
    max: Option<u64>,
    gang: u64,
    #[serde(rename = "is_passing")]
    is_transient: bool,
    #[serde(rename = "most_per_node")]
    max_per_node: Option<u64>,
    application: Option<String>,
    workers: Option<(usize, usize, Resources)>,
    has_empty_head: bool,
    main: Resources,
    children: Vec<Part>,
    starts: Vec<Need>,
    count: Option<u64>,
    operator: Option<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    dataset: usize,
    inputs: Vec<usize>,
    pool: Option<Pool>,
    is_barrier: bool,
    is_fused: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pool {
    size: u64,
    waits_for_all: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    resources: Resources,
    selectors: Vec<Labels>,
    affinity: Option<String>,
    role: Option<String>,
    index: Option<usize>,
    #[serde(default)]
    joins_previous: bool,
}

/// Parses the JSON that the Python package writes. The error is a message.
pub fn read_objects(json: &[u8]) -> Result<Objects, String> {
    limits::JSON_VALUES.check_json(json).map_err(|limit| limit.to_string())?;
    let Document { needs, warnings, unchecked, unjudged } =
        serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let fault = |Warning { summary, advice }| Fault {
        code: Code::InvalidConfig,
        severity: Severity::Warning,
        summary,
        spots: Vec::new(),
        advice: Some(advice),
        edit: None,
    };
    let works = needs.into_iter().map(Need::into_work).collect::<Result<_, _>>()?;
    Ok(Objects { works, faults: warnings.into_iter().map(fault).collect(), unchecked, unjudged })
}

impl Need {
    fn request(&self) -> Request {
        let bundle = |part: &Part| {
            let bundle = Bundle::new(part.resources.clone(), part.selectors.iter().map(Selector::parse).collect());
            bundle.also_on(&part.affinity.as_deref().map(Selector::affinity).unwrap_or_default())
        };
        Request {
            same_label: self.same_label.clone(),
            ..Request::new(self.bundles.iter().map(bundle).collect(), self.strategy)
        }
    }

    fn into_work(self) -> Result<Work, String> {
        let are_listed = |(start, end, _): &(usize, usize, _)| start < end && *end <= self.bundles.len();
        if self.bundles.is_empty() || self.gang == 0 || !self.workers.iter().all(are_listed) {
            return Err(format!("{} has no bundles, or counts some that it does not have", self.name));
        }
        let kind = match self.style {
            Style::Operator if self.operator.as_ref().is_none_or(|step| step.pool.is_none()) => Kind::Task,
            Style::Operator | Style::Remote | Style::Replica => Kind::Actor,
            _ => Kind::Group,
        };
        let workload = Workload {
            inside: self.inside.clone(),
            min: self.min,
            max: self.max.unwrap_or(u64::MAX),
            gang: self.gang,
            max_per_node: self.max_per_node,
            is_transient: self.is_transient,
            ..Workload::once(kind, self.request())
        };
        let within = limits::check_bundles(&workload.request.bundles).and(limits::COUNT.check(self.min.max(self.gang)));
        within.map_err(|limit| format!("{}: {limit}", self.name))?;
        let worker = |Part { resources, index, joins_previous, .. }| Worker { resources, index, joins_previous };
        let workers = self.children.into_iter().map(worker).collect();
        let coded = Coded {
            style: self.style,
            roles: self.bundles.into_iter().filter_map(|part| part.role).collect(),
            workers: self.workers.map(|(start, end, each)| (start..end, each)),
            processes: TrialWorkers { has_empty_head: self.has_empty_head, main: self.main, workers },
            starts: self.starts.iter().map(Self::request).collect(),
            count: self.count,
            operator: self.operator.map(Step::into_operator),
        };
        let origin = Origin { coded: Some(Rc::new(coded)), ..Origin::default() };
        Ok(Work { name: self.name, application: self.application, workload, target: Target::Any, origin })
    }
}

impl Step {
    fn into_operator(self) -> Operator {
        let Self { dataset, inputs, pool, is_barrier, is_fused } = self;
        let pool = pool.map(|Pool { size, waits_for_all }| ActorPool { size, waits_for_all });
        Operator { dataset, inputs, pool, is_barrier, is_fused }
    }
}

impl Work {
    /// Returns the Ray Data operator that this work is, if it is one.
    pub fn operator(&self) -> Option<&Operator> {
        self.origin.coded.as_deref()?.operator.as_ref()
    }
}

impl Coded {
    /// The part of a request that the user's own settings spell out.
    pub fn as_written(&self, request: &Request) -> Request {
        let Some((range, each)) = &self.workers else { return request.clone() };
        let bare = |bundle: &Bundle| Bundle::new(each.clone(), bundle.selectors.clone());
        request.with_bundles(request.bundles[range.clone()].iter().map(bare).collect())
    }

    /// Returns what Ray would ask for in place of `request` if the user's settings were changed to `written`.
    pub fn completed(&self, request: &Request, written: &Request) -> Request {
        let Some((range, each)) = &self.workers else { return written.clone() };
        let mut bundles = request.bundles.clone();
        let overhead = bundles[range.start].resources.minus(each);
        bundles.splice(range.clone(), written.bundles.iter().cloned());
        bundles[range.start].resources.add(&overhead);
        written.with_bundles(bundles)
    }
}
