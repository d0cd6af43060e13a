//! Whether Ray would always place a need, beside the claims of the jobs that were let in before it.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use super::occupancy::Occupant;
use super::{STEPS, claims};
use crate::capacity::{Holder, Scenario, Scenarios, predict_request};
use crate::check;
use crate::model::{Amount, Millis, Need, Part, Resources};
use crate::place::{Capacity, Claim, Contention, Prediction, Rival, may_fit};

/// A job is taken to ask for its resources within this long of its admission.
const START_UP: Millis = 60_000;

/// How surely a need is placed in a capacity that it has to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chance {
    Never,
    /// It fits, and Ray may put one part where another had to go.
    Sometimes,
    Always,
}

/// What is free at some moment, with the claims that have yet to be placed in it.
pub struct Room {
    pub contention: Contention,
    claims: Vec<Rival>,
    /// What is free and unclaimed of each resource that was asked about.
    unclaimed: RefCell<HashMap<String, Amount>>,
}

/// The cluster in one round.
pub struct Cluster<'a> {
    pub scenarios: &'a Scenarios<'a>,
    pub occupants: Vec<Occupant<'a>>,
    pub now: Room,
    time: Millis,
    soon: OnceCell<Option<Room>>,
    horizon: OnceCell<Room>,
    best_chances: RefCell<HashMap<Need, Chance>>,
}

impl Room {
    fn new<'a>(capacity: Capacity, claims: impl Iterator<Item = &'a Claim>) -> Self {
        let mut room =
            Self { contention: Contention::new(capacity), claims: Vec::new(), unclaimed: RefCell::default() };
        room.claim(claims::merged(claims.cloned()).into_iter().map(|it| room.contention.rival_later(it)).collect());
        room
    }

    /// Adds claims.
    pub fn claim(&mut self, rivals: Vec<Rival>) {
        self.claims = joined(&self.claims, &rivals);
        self.unclaimed.get_mut().clear();
    }

    /// Returns what is free of a resource, less what is claimed.
    pub fn unclaimed(&self, name: &str) -> Amount {
        if let Some(&known) = self.unclaimed.borrow().get(name) {
            return known;
        }
        let claimed = self.claims.iter().map(|rival| rival.claim.bundle.resources.get(name).times(rival.claim.count));
        let unclaimed = self.contention.capacity.free(name).at_most - claimed.sum();
        self.unclaimed.borrow_mut().insert(name.to_owned(), unclaimed);
        unclaimed
    }

    /// Returns the resource of which the need's total is most plainly not there.
    pub fn short_of<'a>(&self, need: &'a Need) -> Option<&'a str> {
        let names = need.bundles().flat_map(|(bundle, _)| bundle.resources.names());
        names
            .filter(|name| need.amount(name) > self.unclaimed(name))
            .min_by_key(|name| crate::model::resource::rank(name))
    }

    /// Returns a need's claims, as rivals that may be placed at any later moment.
    pub fn rivals(&self, need: &Need) -> Vec<Rival> {
        claims::of(need).into_iter().map(|claim| self.contention.rival_later(claim)).collect()
    }

    /// Says how surely Ray would place the need here, if nothing else asked.
    pub fn chance_alone(&self, need: &Need) -> Chance {
        let capacity = &self.contention.capacity;
        let mut is_each_sure = true;
        for part in &need.parts {
            match predict_request(&part.request(), capacity, STEPS) {
                Prediction::Never => return Chance::Never,
                prediction => is_each_sure &= prediction == Prediction::Always,
            }
        }
        let is_one_request = matches!(need.parts[..], [Part { count: 1, .. }]);
        let are_all_sure = |own: Vec<Rival>| (0..own.len()).all(|index| self.is_sure(&own, index));
        if is_each_sure && (is_one_request || are_all_sure(self.rivals(need))) {
            Chance::Always
        } else if may_fit(&check::request_of(need), capacity, STEPS) {
            Chance::Sometimes
        } else {
            Chance::Never
        }
    }

    fn is_sure(&self, claims: &[Rival], index: usize) -> bool {
        let others: Vec<&Rival> = claims[..index].iter().chain(&claims[index + 1..]).collect();
        self.contention.is_sure(&claims[index].claim, &others)
    }

    /// Returns true if the need, which would be placed here alone, also is beside the claims and these further ones.
    pub fn keeps(&self, own: &[Rival], further: &[Rival]) -> bool {
        let claimed = joined(&self.claims, further);
        if !own.iter().any(|own| claimed.iter().any(|other| own.competes_with(other))) {
            return true;
        }
        let all = joined(&claimed, own);
        let is_own = |index: &usize| own.iter().any(|own| is_like(own, &all[*index]));
        (0..all.len()).filter(is_own).all(|index| self.is_sure(&all, index))
    }
}

fn is_like(a: &Rival, b: &Rival) -> bool {
    a.claim.bundle == b.claim.bundle && a.claim.spread_over == b.claim.spread_over
}

/// Returns both lists as one, with equal claims merged.
fn joined(first: &[Rival], second: &[Rival]) -> Vec<Rival> {
    let mut all = first.to_vec();
    for rival in second {
        match all.iter_mut().find(|known| is_like(known, rival)) {
            Some(known) => {
                known.claim.count += rival.claim.count;
                known.hosts |= &rival.hosts;
            }
            None => all.push(rival.clone()),
        }
    }
    all
}

impl<'a> Cluster<'a> {
    /// Starts a round.
    pub fn new(scenarios: &'a Scenarios<'a>, occupants: Vec<Occupant<'a>>, time: Millis) -> Self {
        let now = Room::new(scenarios.at(Scenario::Free).clone(), occupants.iter().flat_map(|it| &it.unshown));
        let (soon, horizon, best_chances) = Default::default();
        Self { scenarios, occupants, now, time, soon, horizon, best_chances }
    }

    /// Adds a job that is let in.
    pub fn admit(&mut self, occupant: Occupant<'a>) {
        self.now.claim(occupant.unshown.iter().map(|claim| self.now.contention.rival_later(claim.clone())).collect());
        self.occupants.push(occupant);
    }

    /// Counts an occupant as ending.
    pub fn stop(&mut self, position: usize) {
        let occupant = &mut self.occupants[position];
        (occupant.is_ending, occupant.ends_at) = (true, Some(self.time));
        self.soon.take();
    }

    /// Returns the room that a job which is let in now may find when it asks.
    pub fn soon(&self) -> &Room {
        let ends_soon = |&at: &usize| self.occupants[at].ends_at.is_some_and(|end| end <= self.time + START_UP);
        let without_those = || {
            let leaving: Vec<usize> = (0..self.occupants.len()).filter(ends_soon).collect();
            (!leaving.is_empty()).then(|| self.without(&leaving))
        };
        self.soon.get_or_init(without_those).as_ref().unwrap_or(&self.now)
    }

    /// Returns the room once every job has ended.
    pub fn horizon(&self) -> &Room {
        self.horizon.get_or_init(|| self.with_only(|_| false))
    }

    /// Returns the room once every job but these has ended, and with it all use that no holder explains.
    pub fn with_only(&self, stays: impl Fn(&Occupant) -> bool) -> Room {
        let (staying, leaving): (Vec<_>, Vec<_>) = self.occupants.iter().partition(|it| stays(it));
        let gone: HashSet<&Holder> = leaving.iter().flat_map(|occupant| &occupant.holders).collect();
        let capacity = self.scenarios.with_only(|hold| !gone.contains(&hold.holder));
        Room::new(capacity, staying.iter().flat_map(|occupant| &occupant.unshown))
    }

    /// Returns the room once the occupants at these positions have ended.
    pub fn without(&self, leaving: &[usize]) -> Room {
        let (capacity, claims) = self.left_by(leaving);
        Room::new(capacity, claims.iter())
    }

    /// Returns that room as it is at a later time, by which each claim has gone to a host where it fits soon.
    pub fn later_without(&self, leaving: &[usize]) -> Room {
        let (capacity, claims) = self.left_by(leaving);
        let mut room = Room::new(capacity, [].iter());
        let rival = |claim: Claim| {
            let at_once = Some(self.soon().contention.rival_now(claim.clone())).filter(|it| !it.hosts.is_empty());
            at_once.unwrap_or_else(|| room.contention.rival_later(claim))
        };
        room.claim(claims.into_iter().map(rival).collect());
        room
    }

    fn left_by(&self, leaving: &[usize]) -> (Capacity, Vec<Claim>) {
        let holders: Vec<Holder> = leaving.iter().flat_map(|&at| &self.occupants[at].holders).copied().collect();
        let gone: HashSet<&usize> = leaving.iter().collect();
        let staying = self.occupants.iter().enumerate().filter(|(at, _)| !gone.contains(at));
        (self.scenarios.without(&holders), claims::merged(staying.flat_map(|(_, occupant)| occupant.unshown.clone())))
    }

    /// Returns true if the totals would allow the need once these occupants have ended. It is a cheap first test.
    pub fn has_totals_without(&self, total: &Resources, leaving: &[usize]) -> bool {
        let is_enough = |(name, amount): (&str, Amount)| {
            let given_back = |&at: &usize| {
                let occupant = &self.occupants[at];
                occupant.charge(name) - (occupant.held.get(name) - occupant.passing.get(name))
            };
            self.now.unclaimed(name) + leaving.iter().map(given_back).sum() >= amount
        };
        total.iter().all(is_enough)
    }

    /// Returns the best chance that the need will ever have on the running nodes.
    pub fn best_chance(&self, need: &Need) -> Chance {
        if self.horizon().short_of(need).is_some() {
            return Chance::Never;
        }
        *self.best_chances.borrow_mut().entry(need.clone()).or_insert_with(|| self.horizon().chance_alone(need))
    }

    /// Returns true if the need would be placed in this room if nothing else asked, or has as good a chance as ever.
    pub fn suits(&self, need: &Need, room: &Room) -> bool {
        match room.chance_alone(need) {
            Chance::Sometimes => self.best_chance(need) <= Chance::Sometimes,
            chance => chance == Chance::Always,
        }
    }

    /// Returns true if the need is placed in this room, wherever the claims there have gone.
    pub fn holds(&self, need: &Need, room: &Room) -> bool {
        self.rivals_if_held(need, room).is_some()
    }

    fn rivals_if_held(&self, need: &Need, room: &Room) -> Option<Vec<Rival>> {
        let fits_alone = room.short_of(need).is_none() && self.suits(need, room);
        fits_alone.then(|| room.rivals(need)).filter(|own| room.keeps(own, &[]))
    }

    /// Returns true if the need may be let into this room: it and every claim there are placed, whichever asks first.
    pub fn admits(&self, need: &Need, room: &Room) -> bool {
        let Some(own) = self.rivals_if_held(need, room) else { return false };
        let all = joined(&room.claims, &own);
        // A claim can be in doubt already, if other work has taken its room. The need must then keep out of its way.
        let is_safe = |index: usize| {
            !own.iter().any(|own| own.competes_with(&all[index]))
                || room.is_sure(&all, index)
                || (!room.is_sure(&room.claims, index)
                    && self.horizon().contention.is_untouched(&all[index].claim.bundle, &Vec::from_iter(&own)))
        };
        (0..room.claims.len()).all(is_safe)
    }
}
