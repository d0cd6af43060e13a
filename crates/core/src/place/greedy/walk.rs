//! Follows Ray's placer through one order of bundles, down every tie.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::model::{Amount, Bundle, Request, Strategy};
use crate::place::budget::{Budget, OutOfSteps};
use crate::place::{Capacity, Case, Devices};

/// Scores are floats in Ray, and add up in hash order.
const TIE: f64 = 1e-9;
/// Ray waits longer before each retry, and by then has forgotten the earlier refusals.
const MAX_RETRIES: usize = 8;

/// Whether some way of breaking ties places the group, and whether some way misses.
#[derive(Clone, Copy, Default)]
pub struct Outcomes {
    pub placed: bool,
    pub missed: bool,
}

impl Outcomes {
    fn both(self) -> bool {
        self.placed && self.missed
    }
}

/// Nodes that Ray cannot tell apart before it has used them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// By resource.
    free: Vec<Amount>,
    /// By run of equal bundles.
    selected: Vec<bool>,
    /// By resource.
    splits: Vec<Vec<Devices>>,
}

/// A node, by its class and by how many bundles of each run it was given.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Node {
    class: usize,
    given: Vec<(usize, u64)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    /// The nodes that were given something, with their number.
    used: BTreeMap<Node, u64>,
    /// Runs with their number of bundles still to place, last in order first.
    waiting: Vec<(usize, u64)>,
    /// This many of the best classes for the next bundle are known to have no unused node.
    spent: usize,
}

struct Walk {
    strategy: Strategy,
    /// By run, then by resource.
    needs: Vec<Vec<Amount>>,
    /// Each with its number of nodes. Nodes that hold no bundle are left out.
    classes: Vec<(Class, u64)>,
    /// By run, the classes that hold its next bundle with their scores, best first.
    rankings: Vec<OnceCell<Vec<(f64, usize)>>>,
}

/// Records whether some way of breaking the ties places the group in this order, and whether some way misses.
pub fn explore(
    request: &Request,
    capacity: &Capacity,
    order: &[usize],
    outcomes: &mut Outcomes,
    budget: &mut Budget,
) -> Result<(), OutOfSteps> {
    let (mut walk, start) = Walk::new(request, capacity, order);
    // After a raylet refuses, new Ray counts that room as taken for some seconds, so its retry goes to other nodes.
    // Old Ray chooses the same nodes again, so the first miss still counts.
    for _ in 0..=MAX_RETRIES {
        let refusing = try_once(&walk, start.clone(), outcomes, budget)?;
        if outcomes.placed || refusing.is_empty() {
            break;
        }
        refusing.into_iter().for_each(|class| walk.classes[class].1 = 0);
    }
    Ok(())
}

/// Follows every tie of one try, and returns the classes whose raylets refuse what they are given.
fn try_once(
    walk: &Walk,
    start: State,
    outcomes: &mut Outcomes,
    budget: &mut Budget,
) -> Result<BTreeSet<usize>, OutOfSteps> {
    let mut refusing = BTreeSet::new();
    let mut seen = HashSet::new();
    let mut stack = vec![start];
    while let Some(mut state) = stack.pop().filter(|_| !outcomes.both()) {
        if state.waiting.is_empty() {
            budget.spend(1 + state.used.len())?;
            refusing.extend(walk.ask_raylets(&state, outcomes));
            continue;
        }
        let mut best = walk.best_nodes(&mut state, budget)?;
        if walk.is_any_as_good(&state, &best) {
            best.truncate(1);
        }
        let Some(last) = best.pop() else {
            outcomes.missed = true;
            continue;
        };
        let tied = !best.is_empty();
        for node in best {
            budget.spend(8 + 4 * state.used.len() + state.waiting.len())?;
            let mut branch = state.clone();
            walk.place(&mut branch, node);
            stack.extend(seen.insert(branch.clone()).then_some(branch));
        }
        walk.place(&mut state, last);
        stack.extend((!tied || seen.insert(state.clone())).then_some(state));
    }
    Ok(refusing)
}

impl Walk {
    fn new(request: &Request, capacity: &Capacity, order: &[usize]) -> (Self, State) {
        let total = request.total();
        let runs: Vec<(&Bundle, usize)> = request.runs().collect();
        let hosts = &capacity.hosts;
        let selected: Vec<_> = runs.iter().map(|(bundle, _)| hosts.selected(bundle, Case::Worst)).collect();
        let columns: Vec<_> = total.names().map(|name| (name, hosts.column(name))).collect();
        let mut classes: BTreeMap<Class, u64> = BTreeMap::new();
        for host in hosts.in_any(&runs, |(bundle, _)| hosts.holding_by_sums(bundle)).iter() {
            let splits = columns.iter().map(|(name, column)| match column.with_devices.contains(host) {
                true => hosts[host].pool(name).splits(),
                false => Vec::new(),
            });
            let class = Class {
                free: columns.iter().map(|(_, column)| column.at_least[host]).collect(),
                selected: selected.iter().map(|selected| selected.contains(host)).collect(),
                splits: splits.collect(),
            };
            let count = classes.entry(class).or_default();
            *count = count.saturating_add(hosts[host].copies);
        }

        let run_of: Vec<usize> =
            runs.iter().enumerate().flat_map(|(run, &(_, count))| std::iter::repeat_n(run, count)).collect();
        let in_order = order.chunk_by(|&a, &b| run_of[a] == run_of[b]);
        let waiting = in_order.rev().map(|same| (run_of[same[0]], same.len() as u64)).collect();
        let need_of = |(bundle, _): &(&Bundle, usize)| total.names().map(|name| bundle.resources.get(name)).collect();
        let walk = Self {
            strategy: request.strategy,
            needs: runs.iter().map(need_of).collect(),
            classes: classes.into_iter().collect(),
            rankings: vec![OnceCell::new(); runs.len()],
        };
        (walk, State { used: BTreeMap::new(), waiting, spent: 0 })
    }

    /// Returns what a node has left of each resource.
    fn free<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = Amount> {
        self.classes[node.class].0.free.iter().enumerate().map(move |(resource, &free)| {
            node.given.iter().fold(free, |free, &(run, count)| free - self.needs[run][resource].times(count))
        })
    }

    fn unused(&self, state: &State, class: usize) -> u64 {
        let of_class = Node { class, given: Vec::new() }..Node { class: class + 1, given: Vec::new() };
        self.classes[class].1 - state.used.range(of_class).map(|(_, count)| count).sum::<u64>()
    }

    /// Unused nodes come first, and only SPREAD ever returns to a used one.
    fn best_nodes(&self, state: &mut State, budget: &mut Budget) -> Result<Vec<Node>, OutOfSteps> {
        let together = if self.strategy == Strategy::StrictPack { state.waiting.len() } else { 1 };
        let next = &state.waiting[state.waiting.len() - together..];
        let mut need = vec![Amount::ZERO; self.needs[next[0].0].len()];
        for &(run, count) in next {
            let count = if self.strategy == Strategy::StrictPack { count } else { 1 };
            need.iter_mut().zip(&self.needs[run]).for_each(|(sum, each)| *sum += each.times(count));
        }
        let score_of = |node: &Node| {
            let is_selected = next.iter().all(|&(run, _)| self.classes[node.class].0.selected[run]);
            score(&need, self.free(node)).filter(|_| is_selected)
        };
        let unused_node = |class: usize| Node { class, given: Vec::new() };
        let ranking = self.rankings[next[0].0].get_or_init(|| {
            let scored = (0..self.classes.len()).filter_map(|class| Some((score_of(&unused_node(class))?, class)));
            let mut ranking: Vec<_> = scored.collect();
            ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranking
        });

        let has_unused = |&&(_, class): &&(f64, usize)| self.unused(state, class) > 0;
        let spent = state.spent + ranking[state.spent..].iter().take_while(|entry| !has_unused(entry)).count();
        let best: Vec<Node> = match ranking.get(spent) {
            Some((top, _)) => {
                let tied = ranking[spent..].iter().take_while(|(score, _)| top - score < TIE);
                tied.filter(has_unused).map(|&(_, class)| unused_node(class)).collect()
            }
            None if self.strategy == Strategy::Spread => {
                budget.spend(state.used.len() / 16)?;
                let scored: Vec<_> = state.used.keys().filter_map(|node| Some((score_of(node)?, node))).collect();
                let top = scored.iter().map(|(score, _)| *score).fold(0.0, f64::max);
                scored.into_iter().filter(|(score, _)| top - score < TIE).map(|(_, node)| node.clone()).collect()
            }
            None => Vec::new(),
        };
        budget.spend(1 + (spent - state.spent + best.len()) / 4)?;
        state.spent = spent;
        Ok(best)
    }

    /// Returns true if the outcome is the same whichever of these tied nodes is chosen.
    fn is_any_as_good(&self, state: &State, tied: &[Node]) -> bool {
        let Some((&(run, left), later)) = state.waiting.split_last().filter(|_| tied.len() > 1) else { return false };
        let is_rigid = |resource: usize| self.classes.iter().any(|(class, _)| !class.splits[resource].is_empty());
        let needs_devices = (0..self.needs[run].len()).any(|at| !self.needs[run][at].is_zero() && is_rigid(at));
        if later.is_empty() && !needs_devices {
            // The last bundles are equal, so they are placed if there is room for them at all.
            return true;
        }
        // Spreading gives each of the nodes one bundle before it goes on to any other.
        let nodes = |node: &Node| state.used.get(node).copied().unwrap_or_else(|| self.unused(state, node.class));
        let spreads = matches!(self.strategy, Strategy::Spread | Strategy::StrictSpread);
        let lowers_score = self.needs[run].iter().any(|need| !need.is_zero());
        spreads && lowers_score && tied.iter().map(nodes).fold(0, u64::saturating_add) <= left
    }

    /// Gives the node the next bundle or, under the packing strategies, every waiting bundle that fits.
    fn place(&self, state: &mut State, mut node: Node) {
        match state.used.get_mut(&node) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(state.used.remove(&node)),
        }
        let packs = matches!(self.strategy, Strategy::Pack | Strategy::StrictPack);
        let runs = if packs { state.waiting.len() } else { 1 };
        let selected = &self.classes[node.class].0.selected;
        let mut free: Vec<Amount> = self.free(&node).collect();
        for (run, left) in state.waiting.iter_mut().rev().take(runs).filter(|(run, _)| selected[*run]) {
            let max = if packs { *left } else { 1 };
            let count = free.iter().zip(&self.needs[*run]).map(|(free, &each)| free.fits(each)).fold(max, u64::min);
            if count > 0 {
                free.iter_mut().zip(&self.needs[*run]).for_each(|(free, each)| *free -= each.times(count));
                match node.given.binary_search_by_key(run, |&(run, _)| run) {
                    Ok(at) => node.given[at].1 += count,
                    Err(at) => node.given.insert(at, (*run, count)),
                }
                *left -= count;
            }
        }
        if state.waiting.last().is_some_and(|(_, left)| *left == 0) {
            state.spent = 0;
        }
        state.waiting.retain(|(_, left)| *left > 0);
        *state.used.entry(node).or_default() += 1;
    }

    /// Each raylet reserves its bundles in the order in which the user listed them. Returns the classes that refuse.
    fn ask_raylets(&self, state: &State, outcomes: &mut Outcomes) -> Vec<usize> {
        let mut refusing = Vec::new();
        for node in state.used.keys() {
            for (resource, splits) in self.classes[node.class].0.splits.iter().enumerate() {
                let accepts = |split: &&Devices| {
                    let mut devices = Devices::clone(split);
                    node.given.iter().all(|&(run, count)| {
                        let each = self.needs[run][resource];
                        each.is_zero() || (0..count).all(|_| devices.take_as_ray_does(each))
                    })
                };
                let accepting = splits.iter().filter(accepts).count();
                outcomes.missed |= accepting < splits.len();
                refusing.extend((accepting == 0 && !splits.is_empty()).then_some(node.class));
            }
        }
        outcomes.placed |= refusing.is_empty();
        refusing
    }
}

/// The share of each requested resource that would remain, added up. `None` if the node is too full.
fn score(need: &[Amount], free: impl Iterator<Item = Amount>) -> Option<f64> {
    let requested = need.iter().zip(free).filter(|(need, _)| !need.is_zero());
    requested.map(|(&need, free)| (need <= free).then(|| (free - need).to_f64() / free.to_f64())).sum()
}
