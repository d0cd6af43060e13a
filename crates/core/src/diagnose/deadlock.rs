//! Parents that hold resources while they wait, in mid-task, for work that needs the same resources.
//!
//! Ray does not show what a parent is blocked on, so this is never more than likely.

use std::collections::{BTreeSet, HashMap};

use super::holds::Holder;
use super::inside;
use super::ladder::Ladder;
use super::rooms::Unexplained;
use crate::model::{Amount, Demand, Kind, Work, resource};
use crate::place::Room;

/// Each is solved in every round. Leaving some out can only clear a suspect.
const MOST_DEMANDS: usize = 1_024;

/// The holders that will not let go until work that cannot start has run.
#[derive(Default)]
pub struct Stuck {
    holders: BTreeSet<Holder>,
    /// The cluster with only those holders left. `None` if there are none.
    room: Option<Room>,
}

impl Stuck {
    /// Starts by suspecting every parent of waiting work, and clears those whose children could run
    /// once everything unsuspected has ended, until nothing changes.
    pub fn find(ladder: &Ladder) -> Self {
        let snapshot = ladder.snapshot;
        let by_id: HashMap<&str, usize> =
            snapshot.work.iter().enumerate().map(|(at, work)| (work.id.as_str(), at)).collect();
        let mut blocked: Vec<(&Demand, BTreeSet<usize>)> = (snapshot.demands.iter())
            .map(|demand| (demand, busy_ancestors(demand, &snapshot.work, &by_id)))
            .filter(|(_, ancestors)| !ancestors.is_empty())
            .take(MOST_DEMANDS)
            .collect();
        while !blocked.is_empty() {
            let stuck = Self::of(ladder, blocked.iter().flat_map(|(_, ancestors)| ancestors).copied());
            let before = blocked.len();
            blocked.retain(|(demand, _)| stuck.blocks(ladder, demand));
            if blocked.len() == before {
                return stuck;
            }
        }
        Self::default()
    }

    fn of(ladder: &Ladder, work: impl Iterator<Item = usize>) -> Self {
        let group_of =
            |work: usize| ladder.groups.get(ladder.snapshot.work[work].group()?).map(|&group| Holder::Group(group));
        let holders: BTreeSet<Holder> =
            work.flat_map(|work| [Some(Holder::Work(work)), group_of(work)]).flatten().collect();
        let room = ladder.rooms.keeping(Unexplained::GOES, |hold, name| match hold.holder {
            holder if !holders.contains(&holder) => Amount::ZERO,
            Holder::Work(work) => kept_while_blocked(&ladder.snapshot.work[work], name),
            Holder::Group(_) => hold.resources.get(name),
        });
        Self { holders, room: Some(room) }
    }

    pub fn holds(&self, holder: Holder) -> bool {
        self.holders.contains(&holder)
    }

    /// Whether the demand would still wait with only the stuck holders left.
    pub fn blocks(&self, ladder: &Ladder, demand: &Demand) -> bool {
        let Some(room) = &self.room else { return false };
        let Some(inside) = &demand.inside else {
            return ladder.solve(&demand.request, room).is_no();
        };
        let Some(&group) = inside.group.as_deref().and_then(|id| ladder.groups.get(id)) else {
            return false;
        };
        let kept = |index: usize, work: &Work, name: &str| {
            kept_while_blocked(work, name).when(self.holds(Holder::Work(index)))
        };
        let group = &ladder.snapshot.groups[group];
        if group.placed().next().is_none() {
            return ladder.solve(&group.request(), room).is_no();
        }
        ladder.solve(&demand.request, &inside::room(ladder, group, inside.bundle, Some(&kept))).is_no()
    }
}

/// A task gives its CPUs back while it waits in `ray.get`. An actor keeps them.
fn kept_while_blocked(work: &Work, name: &str) -> Amount {
    if work.kind == Kind::Task && name == resource::CPU { Amount::ZERO } else { work.resources.get(name) }
}

fn busy_ancestors(demand: &Demand, work: &[Work], by_id: &HashMap<&str, usize>) -> BTreeSet<usize> {
    let mut ancestors = BTreeSet::new();
    for waiter in &demand.waiters {
        let mut parent = waiter.parent.as_deref();
        while let Some(&index) = parent.and_then(|id| by_id.get(id))
            && ancestors.insert(index)
        {
            parent = work[index].parent.as_deref();
        }
    }
    ancestors.retain(|&index| work[index].mid_task);
    ancestors
}
