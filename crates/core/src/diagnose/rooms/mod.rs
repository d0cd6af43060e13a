//! The room that there would be if only some holders stayed.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::holds::{self, Hold, Holder};
use crate::model::{Amount, Bounds, Inventory, Labels, Snapshot, Stock, Table, Unlisted, resource};
use crate::place::{Host, Piece, Pool, Room, Site};

#[derive(Clone, Copy)]
pub enum Rung {
    Free,
    /// Groups without a tenant are gone.
    IdleFreed,
    /// So is every unused part of a group.
    UnusedFreed,
    /// Tasks and trials have ended.
    PassingEnded,
    /// Only groups without a tenant stay.
    OnlyIdle,
    Emptied,
}

/// What becomes of use that no known holder explains: all of it in a paste, and live, tasks too new to be listed.
#[derive(Clone, Copy)]
pub struct Unexplained {
    pub use_stays: bool,
    pub idle_stays: bool,
}

impl Unexplained {
    pub const STAYS: Self = Self { use_stays: true, idle_stays: true };
    pub const GOES: Self = Self { use_stays: false, idle_stays: false };
}

/// Total and free, by resource.
type Figures<'a> = BTreeMap<&'a str, (Bounds, Bounds)>;

pub struct Rooms<'a> {
    snapshot: &'a Snapshot,
    pub holds: Vec<Hold<'a>>,
    /// Indexes into `holds`, by node.
    holds_on: Vec<Vec<usize>>,
    labels: Vec<Option<Rc<Labels>>>,
    nodes: HashMap<&'a str, usize>,
    /// The resources of which some work is known to use a fraction.
    fractions: BTreeSet<&'a str>,
    rungs: [OnceCell<Room>; 6],
}

impl<'a> Rooms<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let holds = holds::all(snapshot);
        let mut holds_on = vec![Vec::new(); snapshot.nodes.len()];
        for (index, node) in holds.iter().enumerate().filter_map(|(index, hold)| Some((index, hold.node?))) {
            holds_on[node].push(index);
        }
        let asked = snapshot.demands.iter().flat_map(|demand| &demand.request.bundles).map(|b| &b.resources);
        let shapes = asked.chain(snapshot.work.iter().map(|work| &work.resources));
        let fractions = shapes.flat_map(|shape| shape.iter()).filter(|(_, amount)| !amount.is_whole());
        Self {
            snapshot,
            holds,
            holds_on,
            labels: snapshot.nodes.iter().map(|node| node.labels.clone().map(Rc::new)).collect(),
            nodes: snapshot.nodes_by_id(),
            fractions: fractions.map(|(name, _)| name).collect(),
            rungs: Default::default(),
        }
    }

    pub fn at(&self, rung: Rung) -> &Room {
        self.rungs[rung as usize].get_or_init(|| {
            let all_if = |stays: bool, hold: &Hold, name: &str| hold.resources.get(name).when(stays);
            let wholly_idle = self.reservations_are_wholly_idle();
            match rung {
                Rung::Free => self.keeping(Unexplained::STAYS, |hold, name| hold.resources.get(name)),
                Rung::IdleFreed => {
                    let unexplained = Unexplained { use_stays: true, idle_stays: !wholly_idle };
                    self.keeping(unexplained, |hold, name| all_if(!hold.is_idle, hold, name))
                }
                Rung::UnusedFreed => {
                    let unexplained = Unexplained { use_stays: true, idle_stays: false };
                    self.keeping(unexplained, |hold, name| hold.resources.get(name) - hold.unused.get(name))
                }
                Rung::PassingEnded => {
                    self.keeping(self.unexplained_once_tasks_end(), |hold, name| all_if(!hold.is_passing, hold, name))
                }
                Rung::OnlyIdle => {
                    let unexplained = Unexplained { use_stays: false, idle_stays: wholly_idle };
                    self.keeping(unexplained, |hold, name| all_if(hold.is_idle, hold, name))
                }
                Rung::Emptied => self.keeping(Unexplained::GOES, |_, _| Amount::ZERO),
            }
        })
    }

    /// With every actor and group listed, whatever else holds resources is a task.
    pub fn unexplained_once_tasks_end(&self) -> Unexplained {
        let all_listed = self.snapshot.shows_all(Table::Actors) && self.snapshot.shows_all(Table::Groups);
        if all_listed { Unexplained::GOES } else { Unexplained::STAYS }
    }

    /// What is free now, plus what these holders have.
    pub fn without(&self, holders: &[Holder]) -> Room {
        let gone: BTreeSet<_> = holders.iter().collect();
        let kept = |hold: &Hold, name: &str| hold.resources.get(name).when(!gone.contains(&hold.holder));
        let leaving = self.holds.iter().filter(|hold| gone.contains(&hold.holder));
        let touched: Option<BTreeSet<usize>> = leaving.map(|hold| hold.node).collect();
        // Sums tie each node's room to the others'. Without them, only the holders' own nodes change.
        let Some(touched) = touched.filter(|_| self.snapshot.sums.is_none()) else {
            return self.keeping(Unexplained::STAYS, kept);
        };
        let is_touched = |site: Site| matches!(site, Site::Node(node) if touched.contains(&node));
        let mut changed = self.keeping_at(is_touched, Unexplained::STAYS, kept).hosts.into_iter();
        let host = |now: &Host| is_touched(now.site).then(|| changed.next()).flatten().unwrap_or_else(|| now.clone());
        Room::of(self.at(Rung::Free).hosts.iter().map(host).collect())
    }

    /// `kept` says how much of a resource a holder keeps.
    pub fn keeping(&self, unexplained: Unexplained, kept: impl Fn(&Hold, &str) -> Amount) -> Room {
        self.keeping_at(|_| true, unexplained, kept)
    }

    fn keeping_at(
        &self,
        is_wanted: impl Fn(Site) -> bool,
        unexplained: Unexplained,
        kept: impl Fn(&Hold, &str) -> Amount,
    ) -> Room {
        let snapshot = self.snapshot;
        let free = |stock: Stock, name: &str, holds: &mut dyn Iterator<Item = &Hold>| {
            let (mut held, mut staying, mut unused) = (Amount::ZERO, Amount::ZERO, Amount::ZERO);
            for hold in holds {
                held += hold.resources.get(name);
                staying += kept(hold, name);
                unused += hold.unused.get(name);
            }
            // Only a reservation that is certainly there can be blamed.
            let is_unlisted = !snapshot.shows_all(Table::Groups) && !stock.idle.at_least.is_zero();
            let idle = if is_unlisted { stock.idle - unused.into() } else { Bounds::ZERO };
            let ceiling = stock.total - staying.into() - if unexplained.idle_stays { idle } else { Bounds::ZERO };
            let freed = stock.free + (held - staying).into() + if unexplained.idle_stays { Bounds::ZERO } else { idle };
            let most = Bounds::exactly(ceiling.at_most);
            if unexplained.use_stays { freed.min(most) } else { ceiling }.max(stock.free)
        };
        let sum_names = || snapshot.sums.iter().flat_map(|sums| sums.stocks.keys());
        let mut sums = BTreeMap::new();
        let mut totals = BTreeMap::new();
        for name in sum_names() {
            let stock = snapshot.stock(name);
            sums.insert(name.clone(), free(stock, name, &mut self.holds.iter()));
            totals.insert(name.as_str(), stock.total);
        }

        let mut places = self.places();
        places.retain(|&(site, _)| is_wanted(site));
        let unlocated: Vec<&Hold> = self.holds.iter().filter(|hold| hold.node.is_none()).collect();
        let mut figures: Vec<Figures> = (places.iter())
            .map(|&(site, inventory)| {
                let figure = |name: &'a String| {
                    let stock = inventory.stock(name);
                    let here = self.holds_at(site).iter().map(|&index| &self.holds[index]);
                    let room = free(stock, name, &mut here.into_iter());
                    // A holder whose node is not known may be on this one.
                    let (staying, leaving) =
                        unlocated.iter().fold((Amount::ZERO, Amount::ZERO), |(staying, leaving), hold| {
                            (staying + kept(hold, name), leaving + (hold.resources.get(name) - kept(hold, name)))
                        });
                    let at_least = (room.at_least - staying).max(stock.free.at_least);
                    (
                        name.as_str(),
                        (
                            stock.total,
                            Bounds {
                                at_least,
                                at_most: (room.at_most + leaving).min(stock.total.at_most).max(at_least),
                            },
                        ),
                    )
                };
                inventory.stocks.keys().chain(sum_names()).map(figure).collect()
            })
            .collect();
        for (name, &sum) in &sums {
            share_out(totals[name.as_str()], figures.iter_mut().filter_map(|f| Some(&mut f.get_mut(name.as_str())?.0)));
            share_out(sum, figures.iter_mut().filter_map(|f| Some(&mut f.get_mut(name.as_str())?.1)));
        }

        let host = |(&(site, inventory), figures): (&(Site, &Inventory), Figures)| {
            let pool = |(name, (total, free)): (&str, (Bounds, Bounds))| {
                let piece = |&index: &usize| {
                    let hold = &self.holds[index];
                    Piece { amount: kept(hold, name), device: self.device_of(hold, name) }
                };
                // The unlisted nodes' figure is their sum, and any one of them may have none of it.
                let free = if site == Site::Unlisted { Bounds::up_to(free.at_most) } else { free };
                (name.to_owned(), self.pool(name, total, free, self.holds_at(site).iter().map(piece)))
            };
            Host {
                site,
                copies: if site == Site::Unlisted { u64::MAX } else { 1 },
                labels: self.labels_at(site),
                other_than: snapshot
                    .nodes
                    .iter()
                    .take_while(|_| site == Site::Unlisted)
                    .filter_map(|node| node.id.clone())
                    .collect(),
                pools: figures.into_iter().map(pool).collect(),
                unlisted: inventory.unlisted.min(snapshot.sums.as_ref().map_or(Unlisted::Unknown, |s| s.unlisted)),
            }
        };
        // Nodes have whole CPUs and devices, so a whole sum is whole parts unless some work takes fractions.
        let is_whole = |(name, sum): &(&String, &Bounds)| {
            (*name == resource::CPU || resource::is_per_device(name))
                && sum.at_least.is_whole()
                && !self.fractions.contains(name.as_str())
        };
        let whole = sums.iter().filter(is_whole).map(|(name, _)| name.clone()).collect();
        Room { hosts: places.iter().zip(figures).map(host).collect(), sums, whole }
    }

    pub fn pool(&self, name: &str, total: Bounds, free: Bounds, pieces: impl Iterator<Item = Piece>) -> Pool {
        if !resource::is_per_device(name) || !total.is_bounded() || total.exact().is_some_and(|t| !t.is_whole()) {
            return Pool::sum(total.at_most, free);
        }
        let pieces: Vec<Piece> = pieces.filter(|piece| !piece.amount.is_zero()).collect();
        Pool::devices(total, free, &pieces, !self.fractions.contains(name))
    }

    pub fn site_of(&self, node: &str) -> Site {
        self.nodes.get(node).map_or(Site::Unlisted, |&index| Site::Node(index))
    }

    pub fn labels_at(&self, site: Site) -> Option<Rc<Labels>> {
        let Site::Node(node) = site else { return None };
        self.labels[node].clone()
    }

    /// Where groups are not listed: whether the sums show none of any reservation in use.
    pub fn reservations_are_wholly_idle(&self) -> bool {
        let mut stocks = self.snapshot.inventories().flat_map(|inventory| inventory.stocks.values());
        stocks.all(|stock| stock.reserved == stock.idle)
    }

    fn places(&self) -> Vec<(Site, &'a Inventory)> {
        static UNKNOWN: Inventory = Inventory::UNKNOWN;
        let nodes = self.snapshot.nodes.iter().enumerate().filter(|(_, node)| !node.is_draining);
        let listed = nodes.map(|(index, node)| (Site::Node(index), &node.inventory));
        listed.chain(self.snapshot.has_unlisted_nodes.then_some((Site::Unlisted, &UNKNOWN))).collect()
    }

    fn holds_at(&self, site: Site) -> &[usize] {
        let Site::Node(node) = site else { return &[] };
        &self.holds_on[node]
    }

    fn device_of(&self, hold: &Hold, name: &str) -> Option<u32> {
        let Holder::Work(work) = hold.holder else { return None };
        self.snapshot.work[work].devices.get(name).copied()
    }
}

/// Narrows each part by what the others leave of their sum.
fn share_out<'a>(sum: Bounds, parts: impl Iterator<Item = &'a mut Bounds>) {
    let mut parts: Vec<_> = parts.collect();
    parts.iter_mut().for_each(|part| **part = part.within(Bounds::up_to(sum.at_most)));
    let all: Bounds = parts.iter().map(|part| **part).sum();
    for part in parts {
        let others = Bounds { at_least: all.at_least - part.at_least, at_most: all.at_most - part.at_most };
        let others = if all.is_bounded() { others } else { Bounds { at_most: Amount::UNBOUNDED, ..others } };
        *part = part.within(sum - others);
    }
}
