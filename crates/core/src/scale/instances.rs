//! The provider's machines, matched with Ray's nodes.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Doubt, Fleet, LaunchError, Machine, ScalerState, State, Timeouts};
use crate::model::{Bundle, Millis, Node, Snapshot};

/// One round plans for at most this many equal requests. Later rounds plan for the rest.
pub const MAX_OF_A_SHAPE: u64 = 100_000;

/// The state of every replica in one round.
pub struct InstanceState<'a> {
    pub snapshot: &'a Snapshot,
    pub fleet: &'a Fleet,
    pub now: Millis,
    pub replicas: Vec<Replica<'a>>,
    /// For each type, whether machines have been awaited for too long with none joining.
    pub overdue: Vec<bool>,
    /// For each type, how many awaited machines are given up.
    pub withdrawn: Vec<u64>,
    /// No machine can have joined before this.
    joinable_from: Millis,
    resumed_at: Millis,
    /// Some node cannot be matched with a machine, so a machine that seems not to have joined may be running work.
    may_hide_work: bool,
}

/// The machines of one replica.
pub struct Replica<'a> {
    /// Indexes the fleet's types.
    pub kind: usize,
    pub members: Vec<(&'a Machine, Presence)>,
    pub launch_error: Option<LaunchError>,
    /// It has no live node, and is to be removed.
    pub is_going: bool,
}

/// What Ray knows of a machine.
#[derive(PartialEq, Eq)]
pub enum Presence {
    /// Indexes the snapshot's nodes. A machine has several if Ray was started twice on it, or has just restarted.
    Live(Vec<usize>),
    Dead,
    Unjoined,
}

impl<'a> InstanceState<'a> {
    /// Matches the fleet's machines with the snapshot's nodes. It fails if they may not be of one cluster.
    pub fn reconcile(snapshot: &'a Snapshot, fleet: &'a Fleet, resumed_at: Millis) -> Result<Self, Doubt> {
        let head = snapshot.nodes.iter().find(|node| node.is_head).ok_or(Doubt::NoHead)?;
        if fleet.is_foreign_to(snapshot) {
            return Err(Doubt::OtherCluster);
        }
        let key = |node: &'a Node| node.instance.as_ref().or(node.address.as_ref());
        let mut live = HashMap::<_, Vec<usize>>::new();
        for (index, node) in snapshot.nodes.iter().enumerate().filter(|(_, node)| !node.is_head) {
            live.entry(key(node)).or_default().push(index);
        }
        let dead: HashSet<_> = snapshot.dead_nodes.iter().filter_map(|node| node.instance.as_ref()).collect();
        let presence = |machine: &'a Machine| {
            let found = live.get(&Some(&machine.id)).or_else(|| live.get(&Some(machine.address.as_ref()?)));
            match found {
                Some(nodes) => Presence::Live(nodes.clone()),
                None if dead.contains(&machine.id) => Presence::Dead,
                None => Presence::Unjoined,
            }
        };
        let mut replicas = BTreeMap::<_, Vec<_>>::new();
        for machine in fleet.machines.iter().filter(|machine| machine.state != State::Leaving) {
            let Some(kind) = fleet.types.iter().position(|kind| kind.name == machine.node_type) else {
                continue;
            };
            // Hosts that do not say which replica they are in may all be in one.
            let replica = if fleet.types[kind].hosts > 1 { machine.replica.as_ref() } else { Some(&machine.id) };
            replicas.entry((kind, replica)).or_default().push((machine, presence(machine)));
        }
        let replica = |((kind, _), members)| Replica { kind, members, launch_error: None, is_going: false };
        let is_nameless = |node: &Node| {
            !node.is_head && node.instance.is_none() && !fleet.machines.iter().any(|machine| machine.is(node))
        };
        Ok(Self {
            snapshot,
            fleet,
            now: snapshot.taken_at.unwrap_or_default(),
            replicas: replicas.into_iter().map(replica).collect(),
            overdue: Vec::new(),
            withdrawn: Vec::new(),
            joinable_from: head.started_at.unwrap_or_default().max(resumed_at),
            resumed_at,
            may_hide_work: !fleet.is_seen_in(snapshot) || snapshot.nodes.iter().any(is_nameless),
        })
    }

    /// Marks the replicas whose launch has failed, and decides which of them to remove and which awaited machines to
    /// give up.
    pub fn find_launch_errors(&mut self, state: &ScalerState, timeouts: Timeouts) {
        for (index, kind) in self.fleet.types.iter().enumerate() {
            let since = state.waiting_since.get(&kind.name).copied();
            let keeps_ending = state.keeps_ending(&kind.name);
            let is_overdue = keeps_ending || self.has_lasted(since, timeouts.join);
            // Time in the provider's queue says nothing against a machine that has left it.
            let queue_times = self.of_type(index).flat_map(Replica::unjoined).map(|it| it.queue_time(self.now));
            let queue_time = queue_times.max().unwrap_or_default();
            let could_join_since = since.map(|since| since.saturating_add(queue_time));
            let none_joins = keeps_ending || self.has_lasted(could_join_since, timeouts.join);
            let count: u64 = self.of_type(index).map(Replica::size).sum();
            // Below the minimum the provider would only make another at once.
            let mut spare = (count + self.fleet.awaited_of(kind)).saturating_sub(kind.min);
            let withdrawn =
                if is_overdue && !self.fleet.removes_at_random { self.fleet.awaited_of(kind).min(spare) } else { 0 };
            spare -= withdrawn;
            self.overdue.push(is_overdue);
            self.withdrawn.push(withdrawn);

            for at in 0..self.replicas.len() {
                let replica = &self.replicas[at];
                if replica.kind != index {
                    continue;
                }
                let own_error = replica.unjoined().find_map(|machine| self.launch_error(machine, none_joins, timeouts));
                let launch_error = match own_error {
                    Some(LaunchError::NeverJoined) if keeps_ending => Some(LaunchError::KeepsEnding),
                    other => other,
                };
                let is_going = self.is_going(replica, launch_error.as_ref(), replica.size() <= spare, timeouts);
                spare = spare.saturating_sub(if is_going { replica.size() } else { 0 });
                (self.replicas[at].launch_error, self.replicas[at].is_going) = (launch_error, is_going);
            }
        }
    }

    fn has_lasted(&self, since: Option<Millis>, limit: Millis) -> bool {
        since.is_some_and(|since| self.now.saturating_sub(since.max(self.joinable_from)) >= limit)
    }

    /// Returns true if the machine has had its time to join since it left the provider's queue.
    fn is_old(&self, machine: &Machine, timeouts: Timeouts) -> bool {
        self.has_lasted(machine.scheduled_at.or(machine.created_at), timeouts.join)
    }

    fn launch_error(&self, machine: &Machine, none_joins: bool, timeouts: Timeouts) -> Option<LaunchError> {
        match &machine.state {
            State::Failing(reason) | State::Ended(reason) => Some(LaunchError::Failed(reason.clone())),
            State::Queued(reason) => {
                let is_late = none_joins || self.has_lasted(machine.created_at, timeouts.queue.min(timeouts.join));
                is_late.then(|| LaunchError::Queued(reason.clone()))
            }
            _ => (none_joins || self.is_old(machine, timeouts)).then_some(LaunchError::NeverJoined),
        }
    }

    /// Decides whether to remove a replica. One with a live node, or that may have one, is never removed here.
    fn is_going(
        &self,
        replica: &Replica,
        launch_error: Option<&LaunchError>,
        is_spare: bool,
        timeouts: Timeouts,
    ) -> bool {
        let has_ended = replica.members.iter().any(|(machine, _)| matches!(machine.state, State::Ended(_)));
        let may_work = self.may_hide_work && replica.unjoined().any(|machine| machine.state == State::Running);
        let is_old = replica.unjoined().any(|machine| self.is_old(machine, timeouts));
        match launch_error {
            _ if replica.nodes().next().is_some() || may_work => false,
            _ if has_ended => !self.fleet.removes_at_random,
            _ if replica.has_dead_node() => true,
            None => false,
            Some(LaunchError::Queued(_)) => is_spare,
            Some(_) => is_spare || is_old,
        }
    }

    /// Returns how long a node has been idle. Time before the end of the last outage does not count.
    pub fn idle_time(&self, node: usize) -> Option<Millis> {
        Some(self.snapshot.nodes[node].idle_ms?.min(self.now.saturating_sub(self.resumed_at)))
    }

    /// Returns the replicas of one of the fleet's types.
    pub fn of_type(&self, kind: usize) -> impl Iterator<Item = &Replica<'a>> {
        self.replicas.iter().filter(move |replica| replica.kind == kind)
    }

    /// Returns when the newest live node of a type started, or 0 if there is none.
    pub fn last_join(&self, node_type: &str) -> Millis {
        let nodes = self.snapshot.nodes_of_type(node_type);
        nodes.filter_map(|node| node.started_at).max().unwrap_or_default()
    }

    /// Returns the bundles of `request_resources`, with each count capped for one round.
    pub fn request_resources(&self) -> Vec<(Bundle, u64)> {
        let asked = self.snapshot.autoscaler.iter().flat_map(|autoscaler| &autoscaler.request_resources);
        asked.map(|(bundle, count)| (bundle.clone(), MAX_OF_A_SHAPE.min(*count))).collect()
    }

    /// Returns how many more workers the limit on all workers allows.
    pub fn spare(&self) -> Option<u64> {
        Some(self.fleet.max_workers?.saturating_sub((0..self.fleet.types.len()).map(|kind| self.staying(kind)).sum()))
    }

    /// Returns how many machines count against a type's limits.
    pub fn staying(&self, kind: usize) -> u64 {
        let made: u64 = self.of_type(kind).filter(|replica| !replica.is_going).map(Replica::size).sum();
        made + self.fleet.awaited_of(&self.fleet.types[kind]) - self.withdrawn[kind]
    }

    /// Returns the machines that are still expected to join.
    pub fn coming(&self) -> Vec<Machine> {
        let hopeful = self.replicas.iter().filter(|replica| replica.launch_error.is_none() && !replica.is_going);
        let timely = self.fleet.types.iter().zip(&self.overdue).filter(|(_, is_overdue)| !**is_overdue);
        let unmade = timely.flat_map(|(kind, _)| Machine::unmade(&kind.name, self.fleet.awaited_of(kind)));
        hopeful.flat_map(Replica::unjoined).cloned().chain(unmade).collect()
    }
}

impl<'a> Replica<'a> {
    /// Returns the number of machines.
    pub fn size(&self) -> u64 {
        self.members.len() as u64
    }

    /// Returns the provider's names for the machines.
    pub fn machine_ids(&self) -> Vec<String> {
        self.members.iter().map(|(machine, _)| machine.id.clone()).collect()
    }

    /// Returns its live nodes, as indexes into the snapshot's.
    pub fn nodes(&self) -> impl Iterator<Item = usize> {
        let live = self.members.iter().filter_map(|member| match &member.1 {
            Presence::Live(nodes) => Some(nodes),
            _ => None,
        });
        live.flatten().copied()
    }

    /// Returns the machines that Ray has never seen.
    pub fn unjoined(&self) -> impl Iterator<Item = &'a Machine> {
        self.members.iter().filter(|member| member.1 == Presence::Unjoined).map(|member| member.0)
    }

    /// Returns true if one of its machines joined, and that node has since died or been drained.
    pub fn has_dead_node(&self) -> bool {
        self.members.iter().any(|member| member.1 == Presence::Dead)
    }
}
