//! Sets of named amounts, and the names to which Ray gives a meaning.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Amount;

pub const CPU: &str = "CPU";
pub const GPU: &str = "GPU";
pub const MEMORY: &str = "memory";
pub const OBJECT_STORE: &str = "object_store_memory";
pub const BUILT_IN: [&str; 4] = [CPU, GPU, MEMORY, OBJECT_STORE];
pub const NODE_PREFIX: &str = "node:";
pub const ACCELERATOR_PREFIX: &str = "accelerator_type:";
pub const HEAD_PIN: &str = "node:__internal_head__";
pub const IMPLICIT_PREFIX: &str = "node:__internal_implicit_resource_";

/// Ray hands these out device by device, so 0.4 + 0.4 free does not host 0.6.
pub fn is_per_device(name: &str) -> bool {
    matches!(name, GPU | "TPU" | "neuron_cores" | "NPU" | "HPU" | "RBLN" | "FURIOSA" | "TTNPU" | "MBLT" | "MLU")
}

/// Ray refuses a request for more than one device that is not whole.
pub fn is_askable(name: &str, amount: Amount) -> bool {
    !is_per_device(name) || amount <= Amount::ONE || amount.is_whole()
}

pub fn is_bytes(name: &str) -> bool {
    matches!(name, MEMORY | OBJECT_STORE)
}

/// Every node has 1 of these without listing it. Serve's `max_replicas_per_node` is built on them.
pub fn is_implicit(name: &str) -> bool {
    name.starts_with(IMPLICIT_PREFIX)
}

pub fn is_node_pin(name: &str) -> bool {
    name.starts_with(NODE_PREFIX) && !is_implicit(name)
}

/// The model in `accelerator_type:T4`, in ray-llm's `accelerator_type_a10`, or in the older `GPUType:T4`.
pub fn accelerator_model(name: &str) -> Option<&str> {
    [ACCELERATOR_PREFIX, "accelerator_type_", "GPUType:"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        // ray-llm marks its nodes without an accelerator this way.
        .filter(|model| !model.eq_ignore_ascii_case("cpu"))
}

/// Whether two accelerators are one, each given as a model or as a resource.
pub fn is_same_model(a: &str, b: &str) -> bool {
    let plain = |name| accelerator_model(name).unwrap_or(name).to_lowercase().replace(['-', '_'], "");
    plain(a) == plain(b)
}

/// Asked for to choose a node, not to be consumed.
pub fn is_marker(name: &str) -> bool {
    is_node_pin(name) || accelerator_model(name).is_some()
}

/// Amounts by resource name. A zero is never stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, Amount>", into = "BTreeMap<String, Amount>")]
pub struct Resources(Vec<(String, Amount)>);

impl Resources {
    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(listed, _)| listed.as_str().cmp(name))
    }

    pub fn get(&self, name: &str) -> Amount {
        self.position(name).map_or(Amount::ZERO, |at| self.0[at].1)
    }

    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_ok()
    }

    pub fn set(&mut self, name: &str, amount: Amount) {
        match (self.position(name), amount.is_zero()) {
            (Ok(at), true) => drop(self.0.remove(at)),
            (Ok(at), false) => self.0[at].1 = amount,
            (Err(_), true) => {}
            (Err(at), false) => self.0.insert(at, (name.to_owned(), amount)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Amount)> + Clone {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.iter().map(|(name, _)| name)
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.iter().all(|(name, amount)| self.get(name) >= amount)
    }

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

    pub fn map(&self, change: impl Fn(&str, Amount) -> Amount) -> Self {
        self.iter().map(|(name, amount)| (name, change(name, amount))).collect()
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.map(|name, amount| amount - other.get(name))
    }

    pub fn times(&self, count: u64) -> Self {
        self.map(|_, amount| amount.times(count))
    }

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
        resources.0.into_iter().collect()
    }
}
