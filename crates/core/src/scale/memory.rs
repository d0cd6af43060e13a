//! The little that one round hands to the next. It is kept in the GCS, so that a restart has it too.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::roll::Roll;
use crate::model::Millis;

const FIRST_PAUSE: Millis = 30_000;
const LONGEST_PAUSE: Millis = 1_800_000;

/// The maps are by type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Since when machines have been on their way, with none joining. A provider that replaces each failed machine
    /// at once, or never makes one, shows no such age.
    pub waiting_since: BTreeMap<String, Millis>,
    pub pauses: BTreeMap<String, Pause>,
    /// When the last outage ended. No machine could join before that, nor be given work, so no timeout ran.
    pub resumed_at: Millis,
}

/// No machine of the type is launched meanwhile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    pub setback: Setback,
    pub from: Millis,
    pub until: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Setback {
    Failed(String),
    Queued(String),
    NeverJoined,
    NeverMade,
}

impl Memory {
    pub fn paused(&self, now: Millis) -> impl Iterator<Item = (&String, &Pause)> {
        self.pauses.iter().filter(move |(_, pause)| now < pause.until)
    }

    pub(super) fn note_waits(&mut self, roll: &Roll) {
        let earlier = std::mem::take(&mut self.waiting_since);
        for (index, kind) in roll.fleet.types.iter().enumerate() {
            if kind.awaited > 0 || roll.of_type(index).any(|unit| unit.unjoined().next().is_some()) {
                let since = earlier.get(&kind.offer.name).copied().unwrap_or(roll.now);
                self.waiting_since.insert(kind.offer.name.clone(), since.max(roll.last_join(&kind.offer.name)));
            }
        }
    }

    /// Each pause is twice the last, and no shorter than the wait that it cost to learn of the setback.
    pub(super) fn note_setbacks(&mut self, roll: &Roll) {
        let now = roll.now;
        self.pauses.retain(|name, pause| {
            roll.last_join(name) <= pause.from && now < pause.until.saturating_add(LONGEST_PAUSE)
        });
        for (index, kind) in roll.fleet.types.iter().enumerate() {
            let name = &kind.offer.name;
            let never_made = (roll.overdue[index] && kind.awaited > 0).then_some(Setback::NeverMade);
            let Some(setback) = roll.of_type(index).find_map(|unit| unit.setback.clone()).or(never_made) else {
                continue;
            };
            let last = self.pauses.get(name);
            if last.is_none_or(|last| now >= last.until) {
                let doubled = last.map_or(0, |last| last.until.saturating_sub(last.from).saturating_mul(2));
                let waited =
                    self.waiting_since.get(name).map_or(0, |since| now.saturating_sub(self.resumed_at.max(*since)));
                let until = now + doubled.max(waited).clamp(FIRST_PAUSE, LONGEST_PAUSE);
                self.pauses.insert(name.clone(), Pause { setback, from: now, until });
            }
        }
    }
}
