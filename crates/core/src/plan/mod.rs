//! The cheapest nodes to add: as much work as the limits allow is placed, and then cost is minimised.

mod bound;
mod dive;
mod exhaustive;
mod fill;
mod fractional;
mod greedy;
mod groups;
mod items;
mod limits;
mod model;
mod obstacle;
mod packing;
mod problem;
mod relaxation;
mod scales;
mod simplex;
mod tidy;
mod verify;

use std::borrow::Cow;
use std::collections::BTreeSet;

pub use limits::{HigherLimits, beyond_limits, higher_limits};
pub use obstacle::{Obstacle, obstacle};
pub use problem::{Floor, NodeType, Place, Placement, Plan, Problem, Wanted};
pub use verify::{Fault, verify};

use crate::model::{Constraint, Request, Selector};

/// A step is about one multiplication, so this is a second or two. Past it, what is left is packed greedily.
pub const DEFAULT_STEPS: u64 = 1_500_000_000;

/// A plan lists every node, and a count must be exact in an `f32`.
pub const MOST_REQUESTS: u64 = 2_000_000;

pub fn plan(problem: &Problem, steps: u64) -> Plan {
    let confined = with_domains(problem, steps);
    let plan =
        if problem.floor.bundles.is_empty() { groups::solve(&confined, steps) } else { with_floor(&confined, steps) };
    debug_assert_eq!(verify(problem, &plan), Ok(()));
    plan
}

/// The floor and the work may share nodes. Either is planned first and the other on top, whichever comes out better.
fn with_floor(problem: &Problem, steps: u64) -> Plan {
    let Floor { bundles, nodes } = problem.floor.clone();
    let floor = Problem { nodes, demands: bundles, groups: Vec::new(), ..problem.clone() };
    let on_top = |problem: &Problem, base: &Plan| {
        let mut problem = problem.clone();
        problem.types.iter_mut().zip(&base.launch).for_each(|(kind, count)| kind.least = kind.running + count);
        groups::solve(&problem, steps / 4)
    };
    let (work_alone, floor_alone) = (groups::solve(problem, steps / 4), groups::solve(&floor, steps / 4));
    let lower_bound = work_alone.lower_bound.max(floor_alone.lower_bound);
    let floor_first = Plan { below_floor: floor_alone.unplaced(&floor), ..on_top(problem, &floor_alone) };
    let topped = on_top(&floor, &work_alone);
    let work_first =
        Plan { below_floor: topped.unplaced(&floor), launch: topped.launch, cost: topped.cost, ..work_alone };
    let score = |plan: &Plan| (plan.below_floor, plan.unplaced(problem), plan.cost);
    let better = if score(&work_first) < score(&floor_first) { work_first } else { floor_first };
    let is_whole = better.below_floor == 0 && better.unplaced(problem) == 0;
    Plan { lower_bound: if is_whole { lower_bound.min(better.cost) } else { 0.0 }, ..better }
}

/// Ties each group that must stay within one value of a label to the value where it is cheapest by itself.
fn with_domains(problem: &Problem, steps: u64) -> Cow<'_, Problem> {
    const MOST_DOMAINS: usize = 64;
    let mut confined = Cow::Borrowed(problem);
    for (index, group) in problem.groups.iter().enumerate() {
        let Some(key) = &group.same_label else { continue };
        let hosts = problem.types.iter().map(|kind| &kind.host).chain(&problem.nodes);
        let values: BTreeSet<&String> = hosts.filter_map(|host| host.labels.as_ref()?.get(key)).collect();
        let within = |values: BTreeSet<String>| {
            let constraint = Selector::from_iter([Constraint { key: key.clone(), values, ..Constraint::default() }]);
            Request::new(group.bundles.iter().map(|bundle| bundle.also_on(&constraint)).collect(), group.strategy)
        };
        let tried = values.into_iter().take(MOST_DOMAINS).map(|value| {
            // Beside the earlier ones, so that they do not all choose the same room.
            let earlier =
                (0..index).filter(|&at| problem.groups[at].same_label.is_some()).map(|at| confined.groups[at].clone());
            let group = within(BTreeSet::from([value.clone()]));
            let alone =
                Problem { demands: Vec::new(), groups: earlier.chain([group.clone()]).collect(), ..problem.clone() };
            let plan = groups::solve(&alone, steps / (MOST_DOMAINS * problem.groups.len()) as u64);
            ((plan.unplaced(&alone), plan.cost.to_bits()), group)
        });
        let best = tried.min_by_key(|(score, _)| *score).map_or_else(|| within(BTreeSet::new()), |(_, group)| group);
        confined.to_mut().groups[index] = best;
    }
    confined
}
