use std::collections::HashMap;

use crate::model::{Id, Millis, Snapshot};

/// What repeated looks at one cluster add to its tables. Start a new one after any break in the looks.
#[derive(Default)]
pub struct Watch(HashMap<Id, Seen>);

#[derive(Clone, Copy, Default)]
struct Seen {
    has_had_tenant: bool,
    idle_since: Option<Millis>,
    creator_gone_at: Option<Millis>,
}

impl Watch {
    /// Fills in the times that the tables lack, and corrects those that miss a tenant that was seen.
    pub fn observe(&mut self, snapshot: &mut Snapshot) {
        let (earlier, now) = (std::mem::take(&mut self.0), snapshot.taken_at);
        for group in &mut snapshot.groups {
            let mut seen = earlier.get(&group.id).copied().unwrap_or_default();
            if group.has_tenant {
                (seen.has_had_tenant, seen.idle_since) = (true, None);
            } else if group.placed().next().is_some() {
                seen.idle_since = seen.idle_since.or(now);
                group.idle_since =
                    group.idle_since.or(seen.idle_since).max(seen.idle_since.filter(|_| seen.has_had_tenant));
            }
            seen.creator_gone_at = seen.creator_gone_at.or(now).filter(|_| group.creator_gone);
            group.creator_gone_at = group.creator_gone_at.or(seen.creator_gone_at);
            self.0.insert(group.id.clone(), seen);
        }
    }
}
