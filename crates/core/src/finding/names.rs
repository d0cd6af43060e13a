//! Resource names and labels that no node has, and what may have been meant.

use std::collections::BTreeSet;

use crate::model::resource::{self, BUILT_IN, CPU, GPU, MEMORY};
use crate::model::{Amount, Bundle, Constraint, Request, Resources, Selector, Snapshot};
use crate::place::{Capacity, Site};

/// The names in a request that the room lacks altogether, by what is wrong with them.
#[derive(Default)]
pub struct Missing {
    pub misspelled: Vec<(String, String)>,
    pub pins: Vec<String>,
    pub accelerators: Vec<String>,
    pub unknown: Vec<String>,
    /// The accelerator types that are there.
    pub offered: Vec<String>,
}

/// Sorts the request's names that no host of the capacity has by what is wrong with them.
pub fn missing_from(snapshot: &Snapshot, request: &Request, capacity: &Capacity) -> Missing {
    let total = request.total();
    let is_absent =
        |name: &str| capacity.hosts.large_enough(&Resources::from_iter([(name, Amount::SMALLEST)])).is_empty();
    if !total.names().any(is_absent) {
        return Missing::default();
    }
    let mut known: BTreeSet<&str> = snapshot.resource_names();
    let addable = capacity.hosts.iter().filter(|host| host.site == Site::Added);
    known.extend(addable.flat_map(|host| host.pools.keys()).map(String::as_str));
    missing(&total, &known, is_absent)
}

/// Sorts the absent names by what is wrong with them, given the names that are `known` to exist.
pub fn missing(total: &Resources, known: &BTreeSet<&str>, is_absent: impl Fn(&str) -> bool) -> Missing {
    let mut missing = Missing::default();
    let is_offered = |name: &&&str| resource::accelerator_model(name).is_some() && !total.has(name);
    missing.offered = known.iter().filter(is_offered).map(|&name| name.to_owned()).collect();
    for name in total.names().filter(|name| is_absent(name)) {
        if resource::is_node_pin(name) {
            missing.pins.push(name.to_owned());
        } else if let Some(meant) = near_miss(name, known) {
            missing.misspelled.push((name.to_owned(), meant.to_owned()));
        } else if resource::accelerator_model(name).is_some() && !missing.offered.is_empty() {
            missing.accelerators.push(name.to_owned());
        } else {
            missing.unknown.push(name.to_owned());
        }
    }
    missing
}

/// Orders the `offered` accelerators so that those which are spelt in the way of the `asked` ones come first.
pub fn same_spelling_first<'a>(asked: &[String], offered: &'a [String]) -> Vec<&'a String> {
    let prefix = |name: &str| Some(name.strip_suffix(resource::accelerator_model(name)?)?.to_owned());
    let mut names = Vec::from_iter(offered);
    names.sort_by_key(|name| !asked.iter().any(|each| prefix(each) == prefix(name)));
    names
}

/// Tries the `offered` accelerators, and returns one success for each model. Nodes may give a model several names.
pub fn try_each_model<T>(asked: &[String], offered: &[String], try_name: impl Fn(&str) -> Option<T>) -> Vec<T> {
    let mut found: Vec<(&String, T)> = Vec::new();
    for name in same_spelling_first(asked, offered) {
        if !found.iter().any(|(earlier, _)| resource::is_same_model(earlier, name)) {
            found.extend(try_name(name).map(|success| (name, success)));
        }
    }
    found.into_iter().map(|(_, success)| success).collect()
}

/// The constraints that no node meets on their own or, if there are none, all those of the first selector.
pub fn unmet(bundle: &Bundle, capacity: &Capacity) -> Vec<Constraint> {
    let constraints = || bundle.selectors.iter().take(1).flat_map(|Selector(constraints)| constraints).cloned();
    let is_met = |constraint: &Constraint| capacity.hosts.iter().any(|host| host.may_meet(constraint));
    let alone: Vec<Constraint> = constraints().filter(|constraint| !is_met(constraint)).collect();
    if alone.is_empty() { constraints().collect() } else { alone }
}

/// Returns true for a misspelling of one of Ray's own resources, such as `gpu`.
pub fn is_typo_of_built_in(name: &str) -> bool {
    near_miss(name, &BTreeSet::new()).is_some()
}

/// Returns true if the request has a name that no host has and that is close to one that exists.
pub fn any_misspelled(snapshot: &Snapshot, request: &Request, capacity: &Capacity) -> bool {
    !missing_from(snapshot, request, capacity).misspelled.is_empty()
}

/// Where a bundle has both spellings, the larger amount is the one that was meant: the other is a default.
pub fn respelled(request: &Request, names: &[(String, String)]) -> Request {
    let meant = |name: &str| names.iter().find(|(asked, _)| asked == name).map(|(_, meant)| meant.as_str());
    request.with_resources(|resources| {
        let mut respelled = resources.only(|name| meant(name).is_none());
        for (meant, amount) in resources.iter().filter_map(|(name, amount)| Some((meant(name)?, amount))) {
            respelled.set(meant, respelled.get(meant).max(amount));
        }
        respelled
    })
}

/// Old Tune's `extra_cpu` and `extra_gpu` reserved room for a trial's workers. Today that takes more bundles.
pub fn with_extras_as_bundles(request: &Request) -> Request {
    const MAX_BUNDLES: u64 = 1024;
    let (cpus, gpus) = (request.total().get("extra_cpu"), request.total().get("extra_gpu"));
    let workers = if gpus.is_zero() { cpus.ceil() } else { gpus.ceil() }.min(MAX_BUNDLES);
    let share = |amount: Amount| amount.divided_by(workers);
    let worker: Resources = [(CPU, share(cpus)), (GPU, share(gpus))].into_iter().collect();
    let mut request =
        request.with_resources(|resources| resources.only(|name| !matches!(name, "extra_cpu" | "extra_gpu")));
    request.bundles.retain(|bundle| workers == 0 || !bundle.resources.is_empty());
    request.bundles.extend((0..workers).map(|_| Bundle::from(worker.clone())));
    request
}

fn near_miss<'a>(name: &str, known: &BTreeSet<&'a str>) -> Option<&'a str> {
    if known.contains(name) || BUILT_IN.contains(&name) || resource::is_per_device(name) {
        return None;
    }
    let plain = plain(name);
    let candidates = || known.iter().copied().chain(BUILT_IN).filter(|known| !known.starts_with(resource::NODE_PREFIX));
    let model = |name: &str| self::plain(resource::accelerator_model(name).unwrap_or(name));
    let alias = match plain.as_str() {
        "cpus" | "numcpu" | "numcpus" | "extracpu" => Some(CPU),
        "gpus" | "numgpu" | "numgpus" | "extragpu" | "nvidiacomgpu" => Some(GPU),
        "mem" | "ram" => Some(MEMORY),
        _ => None,
    };
    (candidates().find(|known| self::plain(known) == plain))
        .or(alias)
        .or_else(|| candidates().find(|known| !BUILT_IN.contains(known) && model(known) == model(name)))
        .or_else(|| candidates().find(|known| is_typo(name, known)))
}

/// Without case or separators.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Returns true for one wrong letter in one word. Numbers and short words tell real things apart: `pool_a` is no typo
/// of `pool_b`.
fn is_typo(asked: &str, known: &str) -> bool {
    const SHORTEST_WORD: usize = 4;
    let words = |name: &str| name.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect::<Vec<_>>();
    let (asked, known) = (words(asked), words(known));
    let differing: Vec<_> = asked.iter().zip(&known).filter(|(a, b)| a != b).collect();
    let [(a, b)] = differing[..] else { return false };
    asked.len() == known.len()
        && a.len().max(b.len()) >= SHORTEST_WORD
        && !a.chars().chain(b.chars()).any(|c| c.is_numeric())
        && strsim::damerau_levenshtein(a, b) == 1
        && !is_a_variant(a, b)
}

/// `nodeA` and `nodeB`: the same word with another last letter.
fn is_a_variant(a: &str, b: &str) -> bool {
    let stem = |word: &str| word.char_indices().last().map_or(0, |(at, _)| at);
    a[..stem(a)] == b[..stem(b)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meant(name: &str) -> Option<&'static str> {
        let known = ["CPU", "worker_1", "pool_a", "nodeA", "trainer", "accelerator_type:A100", "accelerator_type_cpu"];
        near_miss(name, &known.into())
    }

    #[test]
    fn typos_are_near_misses() {
        for (asked, right) in [
            ("cpu", "CPU"),
            ("gpu", "GPU"),
            ("num_gpus", "GPU"),
            ("extra_cpu", "CPU"),
            ("memroy", "memory"),
            ("Worker-1", "worker_1"),
            ("wroker_1", "worker_1"),
            ("trainers", "trainer"),
            ("accelerator_type_a100", "accelerator_type:A100"),
            ("acclerator_type:A100", "accelerator_type:A100"),
            ("A100", "accelerator_type:A100"),
        ] {
            assert_eq!(meant(asked), Some(right), "{asked}");
        }
    }

    #[test]
    fn other_things_with_similar_names_are_not() {
        for asked in ["GPU", "TPU", "worker_2", "pool_b", "nodeB", "accelerator_type:A10", "accelerator_type_gpu", ""] {
            assert_eq!(meant(asked), None, "{asked}");
        }
    }
}
