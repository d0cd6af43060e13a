//! A plan in words. As for `why`, these structures are the JSON output.

mod added;
mod left;
mod owners;

use std::collections::BTreeMap;
use std::process::ExitCode;

use rayfit_core::model::Resources;
use rayfit_core::plan::{self, Place, Plan, Wanted};
use schemars::JsonSchema;
use serde::Serialize;

pub use added::Added;

use super::phrases::counted;
use crate::plan::Question;
use crate::report::shapes;
use added::added;
use left::{Left, Raise, left, raise};
use owners::Owners;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PlanReport")]
pub struct Report<'a> {
    schema: u32,
    pub summary: String,
    /// How many nodes of each type to add.
    launch: BTreeMap<&'a str, u64>,
    cost: f64,
    /// How many tasks, actors and bundles are left.
    unplaced: u64,
    /// No plan that places the same work costs less. It is 0 where none was worked out.
    lower_bound: f64,
    /// What `cost` counts: `price` or `size`.
    pub measure: &'static str,
    /// How many bundles of `request_resources` the limits leave no room for.
    below_floor: u64,
    pub types: Vec<Added<'a>>,
    pub left: Vec<Left>,
    /// The higher limits that would place what is left.
    pub fix: Option<Raise<'a>>,
    /// What was assumed.
    pub notes: Vec<String>,
    /// For input that is not a problem file, what the indexes in `packing` stand for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    work: Vec<Work<'a>>,
    /// What each node gets.
    packing: Vec<Entry<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Work<'a> {
    name: &'a str,
    #[schemars(with = "Vec<shapes::Resources>")]
    bundles: Vec<&'a Resources>,
    demand: Option<usize>,
    groups: Vec<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Entry<'a> {
    /// A running node. It indexes a problem's `nodes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<usize>,
    /// The type of an added node.
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'a str>,
    /// Pairs of a demand's index and a count.
    demands: &'a [(usize, u64)],
    /// Pairs of a group's index and a bundle's.
    bundles: &'a [(usize, usize)],
}

impl<'a> Report<'a> {
    pub fn new(question: &'a Question, plan: &'a Plan) -> Self {
        let (problem, owners) = (&question.problem, Owners::new(question));
        let types = added(problem, plan, &owners);
        let (left, is_limited) = left(problem, plan, &owners);
        let entry = |placement: &'a plan::Placement| {
            let (node, r#type) = match placement.place {
                Place::Running(node) => (Some(node), None),
                Place::Added(kind) => (None, Some(problem.types[kind].name.as_str())),
            };
            Entry { node, r#type, demands: &placement.demands, bundles: &placement.bundles }
        };
        let work = |work: &'a crate::plan::Named| {
            let (demand, groups) = match work.wanted.clone() {
                Wanted::Demand(index) => (Some(index), Vec::new()),
                Wanted::Groups(range) => (None, range.collect()),
            };
            Work {
                name: &work.name,
                bundles: work.request.bundles.iter().map(|each| &each.resources).collect(),
                demand,
                groups,
            }
        };
        let size = "With no prices, the plan is the least in size: 1 for each CPU, 1 for 8 GiB of memory, and 16 for each GPU or other device. --price TYPE=N gives prices.";
        let hopeless = "More nodes do not help work that no type holds. `rayfit check`, or for work that waits `rayfit why`, says what to change.";
        let is_hopeless = !question.works.is_empty() && !problem.types.is_empty() && left.iter().any(Left::has_no_type);
        let is_sized = !question.is_priced && !types.is_empty();
        let notes = [is_hopeless.then_some(hopeless), is_sized.then_some(size)].into_iter().flatten();
        Self {
            schema: 1,
            summary: headline(question, plan),
            launch: types.iter().map(|added| (added.name, added.count)).collect(),
            cost: rounded(plan.cost),
            unplaced: plan.unplaced(problem),
            lower_bound: rounded(plan.lower_bound),
            measure: if question.is_priced { "price" } else { "size" },
            below_floor: plan.below_floor,
            fix: (is_limited || plan.below_floor > 0).then(|| raise(question, plan)).flatten(),
            notes: question.notes.iter().cloned().chain(notes.map(str::to_owned)).collect(),
            work: question.works.iter().map(work).collect(),
            packing: plan.packing.iter().map(entry).collect(),
            types,
            left,
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(u8::from(self.unplaced > 0 || self.below_floor > 0))
    }
}

/// Without the noise of adding floats.
fn rounded(cost: f64) -> f64 {
    if cost < 1e6 { (cost * 1e9).round() / 1e9 } else { cost }
}

/// With two decimals, or up to four for small change.
pub fn figure(cost: f64) -> String {
    if cost > 0.0 && cost < 0.1 { format!("{cost:.4}") } else { format!("{cost:.2}") }
}

fn worth(question: &Question, cost: f64) -> String {
    if question.is_priced { format!("{} an hour", figure(cost)) } else { format!("a size of {}", figure(cost)) }
}

fn headline(question: &Question, plan: &Plan) -> String {
    let (all, nodes) = (question.problem.requests(), plan.launch.iter().sum::<u64>());
    let placed = match plan.unplaced(&question.problem) {
        0 if all == 0 => "No work waits".to_owned(),
        0 if nodes == 0 => format!("The cluster has room for all the work ({})", counted(all, "request")),
        0 => format!("That places all the work ({})", counted(all, "request")),
        left => format!("{left} of {} cannot be placed", counted(all, "request")),
    };
    let floor = match plan.below_floor {
        0 => String::new(),
        short => format!(" The cluster stays {} short of request_resources.", counted(short, "bundle")),
    };
    let bound = match plan.lower_bound {
        bound if figure(bound) == figure(plan.cost) => ", the least possible".to_owned(),
        bound if bound > 0.0 => format!(" (no plan is below {})", figure(bound)),
        _ => String::new(),
    };
    match nodes {
        0 => format!("Add no node. {placed}.{floor}"),
        _ => format!("Add {}, for {}{bound}. {placed}.{floor}", counted(nodes, "node"), worth(question, plan.cost)),
    }
}
