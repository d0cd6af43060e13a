//! What to ask of Ray's own autoscaler, which can be told only one thing: a list of bundles that the cluster must be
//! large enough for. It drops the whole list if it cannot meet all of it.

use std::collections::{BTreeMap, BTreeSet};

use super::{STEPS, claims};
use crate::capacity::{Scenario, Scenarios};
use crate::model::{Bundle, Millis, Need, Node, Request, Resources, Snapshot, Strategy, Unlisted, resource};
use crate::place::{Capacity, Case, Host, Site, may_fit};
use crate::thresholds::AUTOSCALER_ROUNDS;

/// Finds out which waiting jobs the autoscaler can serve, by adding one at a time to what is asked.
#[derive(Default)]
pub struct Trials {
    /// The jobs for which nodes began to start.
    granted: BTreeSet<String>,
    /// The job that is being tried, since when, and how many nodes ran or were starting then.
    current: Option<(String, Millis, u64)>,
    /// When each other job was last tried.
    tried_at: BTreeMap<String, Millis>,
}

impl Trials {
    /// Returns those of the wanted jobs, given by their ids, for which to ask now.
    pub fn choose<'a>(&mut self, wanted: &[&'a str], snapshot: &Snapshot, now: Millis) -> Vec<&'a str> {
        let starting = snapshot.autoscaler.iter().flat_map(|autoscaler| &autoscaler.starting);
        let nodes = snapshot.nodes.len() as u64 + starting.map(|starting| starting.count).sum::<u64>();
        if let Some((job, since, before)) = self.current.take() {
            if nodes > before {
                self.granted.insert(job);
            } else if now.saturating_sub(since) >= AUTOSCALER_ROUNDS {
                self.tried_at.insert(job, now);
            } else if wanted.contains(&job.as_str()) {
                self.current = Some((job, since, nodes));
            }
        }
        self.granted.retain(|job| wanted.contains(&job.as_str()));
        self.tried_at.retain(|job, _| wanted.contains(&job.as_str()));
        if self.current.is_none() {
            let open = wanted.iter().filter(|job| !self.granted.contains(**job));
            self.current = open.min_by_key(|job| self.tried_at.get(**job)).map(|job| ((*job).to_owned(), now, nodes));
        }
        let is_asked = |job: &&str| self.granted.contains(*job) || self.current.as_ref().is_some_and(|it| it.0 == *job);
        wanted.iter().copied().filter(is_asked).collect()
    }
}

/// Returns the bundles that make the cluster large enough for these needs beside what runs. It is empty if they fit.
///
/// Ray packs the list onto empty nodes. So each node that is in use, or that a need could use, is listed whole, and then
/// come the bundles that found no room.
pub fn floor(snapshot: &Snapshot, needs: &[&Need]) -> Vec<(Bundle, u64)> {
    let scenarios = Scenarios::new(snapshot);
    let mut hosts = scenarios.at(Scenario::Free).hosts.to_vec();
    let node_of = |host: &Host| if let Site::Node(node) = host.site { Some(node) } else { None };
    let mut listed: BTreeSet<usize> =
        (0..snapshot.nodes.len()).filter(|&node| is_busy(&snapshot.nodes[node])).collect();
    hosts.sort_by_key(|host| node_of(host).is_none_or(|node| !listed.contains(&node)));

    let mut bundles: BTreeMap<Bundle, u64> = BTreeMap::new();
    for claim in needs.iter().flat_map(|need| claims::of(need)) {
        let mut left = claim.count;
        for host in &mut hosts {
            let most = if claim.spread_over.is_some() { left.min(1) } else { left };
            let placed = if most == 0 { break } else { host.fits(&claim.bundle, Case::Worst).min(most) };
            if placed > 0 {
                take(host, &claim.bundle.resources.times(placed));
                listed.extend(node_of(host));
                left -= placed;
            }
        }
        if left > 0 {
            *bundles.entry(claim.bundle).or_default() += left;
        }
    }
    if !bundles.is_empty() {
        let sizes = listed.into_iter().map(|node| size(&snapshot.nodes[node])).filter(|size| !size.is_empty());
        sizes.for_each(|size| *bundles.entry(size.into()).or_default() += 1);
    }
    bundles.into_iter().collect()
}

/// Returns true if the nodes that are in use meet another program's list, which then loses nothing by being replaced.
pub fn is_implied(snapshot: &Snapshot, list: &[(Bundle, u64)]) -> bool {
    const MAX_BUNDLES: u64 = 50_000;
    let whole = |node: &Node| Host {
        labels: node.labels.clone().map(Into::into),
        ..Host::added(&totals(node), Unlisted::Absent, 1)
    };
    let busy = Capacity::of(snapshot.nodes.iter().filter(|node| node.is_head || is_busy(node)).map(whole).collect());
    let bundles = list.iter().flat_map(|(bundle, count)| std::iter::repeat_n(bundle, *count as usize));
    list.iter().map(|(_, count)| *count).fold(0, u64::saturating_add) <= MAX_BUNDLES
        && may_fit(&Request::new(bundles.cloned().collect(), Strategy::Pack), &busy, STEPS)
}

fn is_busy(node: &Node) -> bool {
    size(node).iter().any(|(name, total)| node.inventory.usage(name).free.at_least < total)
}

fn totals(node: &Node) -> Resources {
    node.inventory.resources.iter().map(|(name, usage)| (name, usage.total.at_least)).collect()
}

/// Memory is left out, because equal machines differ in it.
fn size(node: &Node) -> Resources {
    totals(node).only(|name| !resource::is_bytes(name) && !resource::is_node_pin(name))
}

fn take(host: &mut Host, taken: &Resources) {
    for (name, amount) in taken.iter() {
        if let Some(pool) = host.pools_mut().get_mut(name) {
            pool.free = pool.free - amount.into();
        }
    }
}
