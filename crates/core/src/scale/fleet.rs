//! A provider's view: the types that it offers and the machines that it has made.

use std::collections::BTreeMap;

use crate::model::{Millis, Node, NodeType, Snapshot};

/// The worker types of a provider, such as KubeRay, and its machines.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fleet {
    /// The worker types.
    pub types: Vec<NodeType>,
    /// The price of an hour of one node, by type, where it is known.
    pub prices: BTreeMap<String, f64>,
    /// How many machines have been asked for and do not exist yet, by type.
    pub awaited: BTreeMap<String, u64>,
    pub max_workers: Option<u64>,
    pub head: Option<Machine>,
    pub machines: Vec<Machine>,
    /// The provider deletes a random machine when its count falls, as KubeRay does without in-tree autoscaling. So a
    /// count may be lowered only while naming a machine that is sure to exist.
    pub removes_at_random: bool,
}

/// A pod or a process that is meant to become a Ray node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    /// Its node reports this as its instance.
    pub id: String,
    pub node_type: String,
    pub address: Option<String>,
    /// Shared by the hosts of one replica, which come and go together.
    pub replica: Option<String>,
    pub created_at: Option<Millis>,
    /// When it left the provider's queue.
    pub scheduled_at: Option<Millis>,
    pub state: State,
}

/// What the provider says of a machine. Each text is the provider's own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Starting,
    /// The provider has no room for it yet.
    Queued(String),
    Running,
    /// It has failed, and the provider keeps trying.
    Failing(String),
    Ended(String),
    /// Its removal has been ordered.
    Leaving,
}

/// How long a machine may take to join, and to leave the provider's queue, before it counts as failed.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    pub join: Millis,
    pub queue: Millis,
}

/// A change to one type, in machines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Order {
    pub add: u64,
    pub withdraw: u64,
    pub remove: Vec<String>,
}

impl Machine {
    /// Returns stand-ins for machines that have been asked for and do not exist yet.
    pub(super) fn unmade(node_type: &str, count: u64) -> impl Iterator<Item = Self> {
        const MAX_LISTED: u64 = 10_000;
        std::iter::repeat_n(Self { node_type: node_type.to_owned(), ..Self::default() }, count.min(MAX_LISTED) as usize)
    }

    /// Returns how long it has spent in the provider's queue.
    pub fn queue_time(&self, now: Millis) -> Millis {
        let until = if matches!(self.state, State::Queued(_)) { Some(now) } else { self.scheduled_at };
        until.zip(self.created_at).map_or(0, |(until, from)| until.saturating_sub(from))
    }

    /// Returns true if the node runs on this machine.
    pub fn is(&self, node: &Node) -> bool {
        match &node.instance {
            Some(instance) => *instance == self.id,
            None => self.address.is_some() && node.address == self.address,
        }
    }
}

impl Fleet {
    /// Returns how many machines of a type have been asked for and do not exist yet.
    pub fn awaited_of(&self, node_type: &NodeType) -> u64 {
        self.awaited.get(&node_type.name).copied().unwrap_or_default()
    }

    /// Returns true if some node is known to be one of these machines.
    pub fn is_seen_in(&self, snapshot: &Snapshot) -> bool {
        snapshot.nodes.iter().any(|node| self.head.iter().chain(&self.machines).any(|machine| machine.is(node)))
    }

    /// Returns true if the snapshot's head has another address than this fleet's, and no node is known to be one of
    /// these machines. A head may advertise a name or a second interface, so that alone is no proof.
    pub fn may_be_foreign_to(&self, snapshot: &Snapshot) -> bool {
        let is_elsewhere = |node: &Node| {
            node.is_head && self.head.iter().any(|head| head.address.is_some() && head.address != node.address)
        };
        snapshot.nodes.iter().any(is_elsewhere) && !self.is_seen_in(snapshot)
    }

    /// Returns true if the snapshot's head is known to be another machine than this fleet's.
    pub fn is_foreign_to(&self, snapshot: &Snapshot) -> bool {
        snapshot.nodes.iter().any(|node| node.is_head && node.instance.is_some()) && self.may_be_foreign_to(snapshot)
    }
}
