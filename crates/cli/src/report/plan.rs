//! A plan in words. As for `why`, these structures are the JSON output.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::process::ExitCode;

use rayfit_core::model::{Request, Resources, resource};
use rayfit_core::place::{Proof, Site};
use rayfit_core::plan::{self, Obstacle, Place, Plan, Problem, Wanted};
use serde::Serialize;

use super::phrases::{self, and, counted};
use crate::plan::Question;

/// Each reason takes some searches.
const MOST_REASONS: usize = 200;
const MOST_USES: usize = 3;

#[derive(Serialize)]
pub struct Report<'a> {
    schema: u32,
    pub summary: String,
    launch: BTreeMap<&'a str, u64>,
    cost: f64,
    unplaced: u64,
    lower_bound: f64,
    /// What `cost` counts: `price` or `size`.
    pub measure: &'static str,
    below_floor: u64,
    pub types: Vec<Added<'a>>,
    pub left: Vec<Left>,
    pub fix: Option<Raise<'a>>,
    pub notes: Vec<String>,
    /// For input that is not a problem file, what the indexes in `packing` stand for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    work: Vec<Work<'a>>,
    packing: Vec<Entry<'a>>,
}

#[derive(Serialize)]
pub struct Added<'a> {
    pub name: &'a str,
    pub count: u64,
    pub resources: &'a Resources,
    pub cost: f64,
    pub purpose: String,
}

#[derive(Serialize)]
pub struct Left {
    pub name: String,
    /// Tasks and actors, or whole groups.
    pub count: u64,
    reason: &'static str,
    pub summary: String,
}

#[derive(Serialize)]
pub struct Raise<'a> {
    pub summary: String,
    max_workers: BTreeMap<&'a str, u64>,
    cost: f64,
}

#[derive(Serialize)]
struct Work<'a> {
    name: &'a str,
    bundles: Vec<&'a Resources>,
    demand: Option<usize>,
    groups: Vec<usize>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'a str>,
    demands: &'a [(usize, u64)],
    bundles: &'a [(usize, usize)],
}

/// One of the question's works or, for a problem file, a demand and then a group.
struct Owners<'a> {
    question: &'a Question,
    of_demand: Vec<usize>,
    of_group: Vec<usize>,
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
        let is_sized = !question.is_priced && !types.is_empty();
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
            notes: question.notes.iter().cloned().chain(is_sized.then(|| size.to_owned())).collect(),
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

fn added<'a>(problem: &'a Problem, plan: &Plan, owners: &Owners) -> Vec<Added<'a>> {
    let (mut held, mut used) = (vec![BTreeMap::<usize, u64>::new(); problem.types.len()], vec![0; problem.types.len()]);
    for placement in &plan.packing {
        let Place::Added(kind) = placement.place else { continue };
        let singles = placement.demands.iter().map(|&(demand, count)| (owners.of_demand[demand], count));
        let bundles = placement.bundles.iter().map(|&(group, _)| (owners.of_group[group], 1));
        singles.chain(bundles).for_each(|(owner, count)| *held[kind].entry(owner).or_default() += count);
        used[kind] += 1;
    }
    let describe = |index: usize| {
        let (kind, count) = (&problem.types[index], plan.launch[index]);
        let mut held: Vec<(&usize, &u64)> = held[index].iter().collect();
        held.sort_by_key(|(_, count)| Reverse(**count));
        let others: u64 = held.iter().skip(MOST_USES).map(|(_, count)| **count).sum();
        let mut uses: Vec<String> =
            held.iter().take(MOST_USES).map(|(owner, count)| owners.share(**owner, **count)).collect();
        uses.extend((others > 0).then(|| counted(others, "other request")));
        uses.extend((used[index] < count).then(|| match count {
            _ if count == kind.least_added() => "the type's minimum".to_owned(),
            _ if count == u64::next_multiple_of(used[index], kind.step) => {
                format!("whole replicas of {} hosts", kind.step)
            }
            _ => "request_resources".to_owned(),
        }));
        Added {
            name: &kind.name,
            count,
            resources: &kind.resources,
            cost: rounded(kind.price * count as f64),
            purpose: and(uses),
        }
    };
    let mut added: Vec<Added> =
        (0..problem.types.len()).filter(|&index| plan.launch[index] > 0).map(describe).collect();
    added.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    added
}

/// And whether a limit is among the reasons.
fn left(problem: &Problem, plan: &Plan, owners: &Owners) -> (Vec<Left>, bool) {
    let mut counts: BTreeMap<usize, (u64, Request)> = BTreeMap::new();
    for (demand, &count) in plan.left.iter().enumerate().filter(|(_, count)| **count > 0) {
        counts.insert(owners.of_demand[demand], (count, Request::single(problem.demands[demand].0.clone())));
    }
    for &group in &plan.refused {
        counts.entry(owners.of_group[group]).or_insert_with(|| (0, problem.groups[group].clone())).0 += 1;
    }
    let describe = |(owner, (count, request)): (usize, (u64, Request))| {
        let obstacle = plan::obstacle(problem, plan, &request);
        let reason = if matches!(obstacle, Obstacle::NoType(_)) { "no-type" } else { "limit" };
        Left { name: owners.name(owner), count, reason, summary: in_words(problem, &obstacle) }
    };
    let left: Vec<Left> = counts.into_iter().take(MOST_REASONS).map(describe).collect();
    let is_limited = left.iter().any(|left| left.reason == "limit");
    (left, is_limited)
}

fn in_words(problem: &Problem, obstacle: &Obstacle) -> String {
    match obstacle {
        _ if problem.types.is_empty() => "no node type is known, and the running nodes have no room".to_owned(),
        Obstacle::Limits { is_overall: true, .. } => "the limit on all workers together leaves no room".to_owned(),
        Obstacle::Limits { types, .. } => {
            let limit = |&index: &usize| format!("{} at {}", problem.types[index].name, problem.types[index].most);
            format!("the limits leave no room: {}", and(types.iter().map(limit)))
        }
        Obstacle::NoType(Some(Proof::TooLarge { need, nearest: Site::Node(index), lacks })) if !lacks.is_empty() => {
            let absent = |name: &&str| problem.types.iter().all(|kind| kind.host.pool(name).total.is_zero());
            match need.names().filter(absent).collect::<Vec<_>>()[..] {
                [] => {
                    let has = lacks.iter().map(|lack| phrases::quantity(&lack.resource, lack.have));
                    format!(
                        "no node type holds {}; the nearest, {}, has {}",
                        phrases::shape(need),
                        problem.types[*index].name,
                        and(has)
                    )
                }
                ref names if names.iter().any(|name| resource::is_node_pin(name)) => {
                    "it is pinned to a node that has no room".to_owned()
                }
                ref names => format!("no node type has {}", phrases::or(names.iter().map(phrases::quoted))),
            }
        }
        Obstacle::NoType(Some(Proof::NoNodeMatches(_) | Proof::NoDomain(_))) => {
            "no node type has the labels that it selects".to_owned()
        }
        Obstacle::NoType(_) => "no node type is known to hold it".to_owned(),
    }
}

fn raise<'a>(question: &'a Question, plan: &Plan) -> Option<Raise<'a>> {
    let problem = &question.problem;
    let wider = plan::beyond_limits(problem, plan::DEFAULT_STEPS / 4);
    let gained = plan.unplaced(problem).saturating_sub(wider.unplaced(problem));
    let over = || problem.types.iter().zip(&wider.launch).filter(|(kind, count)| **count > kind.most_added());
    let mut raises: Vec<String> = over()
        .map(|(kind, count)| match (kind.running + count, kind.step) {
            (nodes, 1) => format!("{} to {nodes}", kind.name),
            (nodes, hosts) => {
                format!("{} to {} of {hosts} hosts", kind.name, counted(nodes.div_ceil(hosts), "replica"))
            }
        })
        .collect();
    let more = wider.launch.iter().sum::<u64>().saturating_sub(problem.most_added.unwrap_or(u64::MAX));
    raises.extend((more > 0).then(|| format!("the whole cluster by {more}")));
    let outcome = match wider.unplaced(problem) {
        0 => "everything is then placed".to_owned(),
        _ => format!("that places {gained} more"),
    };
    (!raises.is_empty() && (gained > 0 || wider.below_floor < plan.below_floor)).then(|| Raise {
        summary: format!(
            "raise the limit of {} (checked: {outcome}, for {})",
            and(raises),
            worth(question, wider.cost)
        ),
        max_workers: over().map(|(kind, count)| (kind.name.as_str(), kind.running + count)).collect(),
        cost: rounded(wider.cost),
    })
}

impl<'a> Owners<'a> {
    fn new(question: &'a Question) -> Self {
        let (demands, groups) = (question.problem.demands.len(), question.problem.groups.len());
        let mut owners =
            Self { question, of_demand: (0..demands).collect(), of_group: (demands..demands + groups).collect() };
        for (index, work) in question.works.iter().enumerate() {
            match work.wanted.clone() {
                Wanted::Demand(demand) => owners.of_demand[demand] = index,
                Wanted::Groups(range) => owners.of_group[range].fill(index),
            }
        }
        owners
    }

    fn name(&self, owner: usize) -> String {
        let Question { problem, works, .. } = self.question;
        match (works.get(owner), problem.demands.get(owner)) {
            (Some(work), _) => work.name.clone(),
            (None, Some((bundle, _))) => phrases::bundle(bundle),
            (None, None) => format!("group {}", owner - problem.demands.len()),
        }
    }

    fn share(&self, owner: usize, count: u64) -> String {
        let Question { problem, works, .. } = self.question;
        match works.get(owner).map_or(owner >= problem.demands.len(), |work| matches!(work.wanted, Wanted::Groups(_))) {
            true => format!("{} of {}", counted(count, "bundle"), self.name(owner)),
            false => format!("{count} x {}", self.name(owner)),
        }
    }
}
