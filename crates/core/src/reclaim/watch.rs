use std::collections::HashMap;

use crate::model::{Id, Millis, Snapshot};

/// What repeated looks at one cluster add to its tables.
#[derive(Default)]
pub struct Watch {
    seen: HashMap<Id, Seen>,
    last_look: Option<Millis>,
    first_look: Option<Millis>,
    follows_outage: bool,
}

/// Looks further apart than this, as around a laptop's sleep, are not watching.
const LONGEST_BREAK: Millis = 300_000;

#[derive(Clone, Copy, Default)]
struct Seen {
    has_had_tenant: bool,
    idle_since: Option<Millis>,
    creator_gone_at: Option<Millis>,
}

impl Watch {
    /// Nobody could use a group while the cluster was away, so no time before the first look counts.
    pub fn after_outage() -> Self {
        Self { follows_outage: true, ..Self::default() }
    }

    /// Fills in the times that the tables lack, and corrects those that miss a tenant that was seen.
    pub fn observe(&mut self, snapshot: &mut Snapshot) {
        let (mut earlier, now) = (std::mem::take(&mut self.seen), snapshot.taken_at);
        if snapshot.age(std::mem::replace(&mut self.last_look, now)) > Some(LONGEST_BREAK) {
            earlier.clear();
        }
        self.first_look = self.first_look.or(now);
        let counts_from = self.first_look.filter(|_| self.follows_outage);
        for group in &mut snapshot.groups {
            let mut seen = earlier.get(&group.id).copied().unwrap_or_default();
            if group.has_tenant {
                (seen.has_had_tenant, seen.idle_since) = (true, None);
            } else if group.is_placed() {
                seen.idle_since = seen.idle_since.or(now);
                group.idle_since =
                    group.idle_since.or(seen.idle_since).max(seen.idle_since.filter(|_| seen.has_had_tenant));
                // A task between two looks shows only in the tables, and must be remembered once they lose it.
                seen.idle_since = seen.idle_since.max(group.idle_since);
            }
            seen.creator_gone_at = seen.creator_gone_at.or(now).filter(|_| group.creator_gone);
            group.creator_gone_at = group.creator_gone_at.or(seen.creator_gone_at);
            if !group.has_tenant {
                group.idle_since = group.idle_since.max(counts_from);
            }
            self.seen.insert(group.id.clone(), seen);
        }
    }
}
