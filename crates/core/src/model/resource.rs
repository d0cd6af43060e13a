//! Sets of named amounts, and the names to which Ray gives a meaning.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::Amount;

/// Counted in cores.
pub const CPU: &str = "CPU";
/// Counted in devices.
pub const GPU: &str = "GPU";
/// Counted in bytes.
pub const MEMORY: &str = "memory";
/// Counted in bytes.
pub const OBJECT_STORE: &str = "object_store_memory";
/// The resources that Ray defines itself. All others are custom.
pub const BUILT_IN: [&str; 4] = [CPU, GPU, MEMORY, OBJECT_STORE];
/// Each node has 1 of this prefix followed by its address, so that work can be pinned to it.
pub const NODE_PREFIX: &str = "node:";
/// A node has 1 of this prefix followed by the model of its accelerators.
pub const ACCELERATOR_PREFIX: &str = "accelerator_type:";
/// Only the head has this resource.
pub const HEAD_PIN: &str = "node:__internal_head__";
/// Starts the names for which [`is_implicit`] holds.
pub const IMPLICIT_PREFIX: &str = "node:__internal_implicit_resource_";

/// Returns true if Ray hands the resource out device by device, so that 0.4 + 0.4 free does not hold 0.6.
pub fn is_per_device(name: &str) -> bool {
    matches!(name, GPU | "TPU" | "neuron_cores" | "NPU" | "HPU" | "RBLN" | "FURIOSA" | "TTNPU" | "MBLT" | "MLU")
}

/// Returns true if Ray accepts a request for this amount. Above one device, it must be whole.
pub fn is_askable(name: &str, amount: Amount) -> bool {
    !is_per_device(name) || amount <= Amount::ONE || amount.is_whole()
}

/// Returns true if the resource is counted in bytes.
pub fn is_bytes(name: &str) -> bool {
    matches!(name, MEMORY | OBJECT_STORE)
}

/// Returns true if every node has 1 of the resource without listing it. Serve's `max_replicas_per_node` is built on
/// these.
pub fn is_implicit(name: &str) -> bool {
    name.starts_with(IMPLICIT_PREFIX)
}

/// Returns true if the resource names one node.
pub fn is_node_pin(name: &str) -> bool {
    name.starts_with(NODE_PREFIX) && !is_implicit(name)
}

/// Returns the model in `accelerator_type:T4`, in ray-llm's `accelerator_type_a10`, or in the older `GPUType:T4`.
pub fn accelerator_model(name: &str) -> Option<&str> {
    [ACCELERATOR_PREFIX, "accelerator_type_", "GPUType:"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        // ray-llm marks its nodes without an accelerator this way.
        .filter(|model| !model.eq_ignore_ascii_case("cpu"))
}

/// Returns true if two names mean the same accelerator. Each may be a model or a resource.
pub fn is_same_model(a: &str, b: &str) -> bool {
    let plain = |name| accelerator_model(name).unwrap_or(name).to_lowercase().replace(['-', '_'], "");
    plain(a) == plain(b)
}

/// Returns true if work asks for the resource to choose a node, and not to consume it.
pub fn is_marker(name: &str) -> bool {
    is_node_pin(name) || accelerator_model(name).is_some()
}

/// Orders resources by how much they say about a request: devices, CPUs, the others, and last the markers.
pub fn rank(name: &str) -> (bool, bool, bool) {
    (!is_per_device(name), name != CPU, is_marker(name))
}

const SHORT_LIST: usize = 8;

/// Amounts by resource name. A zero is never stored.
///
/// Short names are kept inline, since a large cluster has many thousands of these lists and each is searched often.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, Amount>", into = "BTreeMap<String, Amount>")]
pub struct Resources(Vec<(CompactString, Amount)>);

impl Resources {
    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(listed, _)| listed.as_str().cmp(name))
    }

    /// Returns the amount of a resource, which is zero if it is not listed.
    pub fn get(&self, name: &str) -> Amount {
        // Most lists are short, and their names differ in length, which settles a comparison at once.
        if self.0.len() <= SHORT_LIST {
            return self.0.iter().find(|(listed, _)| listed == name).map_or(Amount::ZERO, |&(_, amount)| amount);
        }
        self.position(name).map_or(Amount::ZERO, |at| self.0[at].1)
    }

    /// Returns true if the amount of a resource is above zero.
    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_zero()
    }

    /// Sets an amount. Zero removes the resource.
    pub fn set(&mut self, name: &str, amount: Amount) {
        match (self.position(name), amount.is_zero()) {
            (Ok(at), true) => drop(self.0.remove(at)),
            (Ok(at), false) => self.0[at].1 = amount,
            (Err(_), true) => {}
            (Err(at), false) => self.0.insert(at, (name.into(), amount)),
        }
    }

    /// Returns true if no amount is above zero.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the names and amounts, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Amount)> + Clone {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    /// Returns the names, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.iter().map(|(name, _)| name)
    }

    /// Returns true if each amount is at least the one in `other`.
    pub fn covers(&self, other: &Self) -> bool {
        other.iter().all(|(name, amount)| self.get(name) >= amount)
    }

    /// Adds each of the amounts in `other`.
    pub fn add(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            self.set(name, self.get(name) + amount);
        }
    }

    /// Raises each amount to at least the one in `other`.
    pub fn raise_to(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            self.set(name, self.get(name).max(amount));
        }
    }

    /// Returns these resources with each amount changed.
    pub fn map(&self, change: impl Fn(&str, Amount) -> Amount) -> Self {
        self.iter().map(|(name, amount)| (name, change(name, amount))).collect()
    }

    /// Subtracts each of the amounts in `other`, stopping at zero.
    pub fn minus(&self, other: &Self) -> Self {
        self.map(|name, amount| amount - other.get(name))
    }

    /// Multiplies each amount.
    pub fn times(&self, count: u64) -> Self {
        self.map(|_, amount| amount.times(count))
    }

    /// Returns the resources whose names pass a test.
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|(name, _)| keep(name)).collect()
    }
}

/// Amounts with the same name add up.
impl<Name: AsRef<str>> FromIterator<(Name, Amount)> for Resources {
    fn from_iter<I: IntoIterator<Item = (Name, Amount)>>(amounts: I) -> Self {
        let mut resources = Self::default();
        for (name, amount) in amounts {
            resources.set(name.as_ref(), resources.get(name.as_ref()) + amount);
        }
        resources.0.shrink_to_fit();
        resources
    }
}

impl<'a> std::iter::Sum<&'a Resources> for Resources {
    fn sum<I: Iterator<Item = &'a Self>>(all: I) -> Self {
        all.flat_map(Self::iter).collect()
    }
}

impl From<BTreeMap<String, Amount>> for Resources {
    fn from(amounts: BTreeMap<String, Amount>) -> Self {
        amounts.into_iter().collect()
    }
}

impl From<Resources> for BTreeMap<String, Amount> {
    fn from(resources: Resources) -> Self {
        resources.iter().map(|(name, amount)| (name.to_owned(), amount)).collect()
    }
}
