//! Whether requests that reach Ray at unknown moments are all placed, whichever nodes Ray gives to those that come first.
//!
//! For each bundle this counts the places that the hosts have, and takes off the most that its rivals could spoil. So
//! a yes is certain, and a no is not.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::column::Column;
use super::{Capacity, Case, Devices, HostSet};
use crate::model::{Amount, Bundle, resource};

/// Equal bundles that Ray has yet to place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub bundle: Bundle,
    pub count: u64,
    /// The size of their group, if that is STRICT_SPREAD.
    pub spread_over: Option<u64>,
}

/// A claim, with the hosts on which Ray might put it.
#[derive(Clone)]
pub struct Rival {
    pub claim: Claim,
    pub hosts: HostSet,
}

/// A capacity, with the places that it has for each bundle that was asked about.
pub struct Contention {
    pub capacity: Capacity,
    places: RefCell<HashMap<Bundle, Rc<Places>>>,
}

/// The places for one bundle. Amounts are listed in the order of its resources, and of devices only whole ones count.
struct Places {
    hosts: HostSet,
    total: u64,
    most_on_a_host: u64,
    /// For each resource, what each of the hosts has.
    stocks: Vec<Vec<Amount>>,
    /// What every host can lose without losing a place.
    slack: Vec<Amount>,
}

impl Contention {
    /// Starts with nothing counted.
    pub fn new(capacity: Capacity) -> Self {
        Self { capacity, places: RefCell::default() }
    }

    /// Makes a rival that is placed at once, and so only where it fits now.
    pub fn rival_now(&self, claim: Claim) -> Rival {
        Rival { hosts: self.capacity.hosts.holding(&claim.bundle, Case::Best), claim }
    }

    /// Makes a rival that may be placed later, on any host that is large enough.
    pub fn rival_later(&self, claim: Claim) -> Rival {
        let mut hosts = self.capacity.hosts.serving(&claim.bundle);
        hosts &= &self.capacity.hosts.large_enough(&claim.bundle.resources);
        Rival { claim, hosts }
    }

    /// Returns true if the claim is placed wherever the rivals go.
    pub fn is_sure(&self, claim: &Claim, rivals: &[&Rival]) -> bool {
        let places = self.places(&claim.bundle);
        let rivals: Vec<&Rival> = rivals.iter().copied().filter(|rival| rival.hosts.meets(&places.hosts)).collect();
        let taken = taken(&claim.bundle, &rivals);
        let spoilt = |most: u64| {
            let by_rival = |rival: &&Rival| {
                let by_each = spoilt_by_one(&claim.bundle, &rival.claim.bundle, &taken, &places.slack);
                by_each.min(most).saturating_mul(rival.claim.count)
            };
            rivals.iter().map(by_rival).fold(0, u64::saturating_add)
        };
        // The second count lets all the rivals land on every host, which is the better bound where hosts are few.
        let mut left_on_hosts = (0..places.hosts.len()).map(|host| {
            let stock = places.stocks.iter().map(|stock| stock[host]);
            fits_after(&claim.bundle, stock, &taken)
        });
        match claim.spread_over {
            Some(nodes) => {
                let needed = nodes.max(claim.count);
                let is_only_group = claim.count <= nodes;
                (places.hosts.len() as u64).saturating_sub(spoilt(1)) >= needed
                    || left_on_hosts.filter(|&left| left >= if is_only_group { 1 } else { claim.count }).count() as u64
                        >= nodes
            }
            None => {
                let mut left = 0;
                places.total.saturating_sub(spoilt(places.most_on_a_host)) >= claim.count
                    || left_on_hosts.any(|here| {
                        left = here.saturating_add(left);
                        left >= claim.count
                    })
            }
        }
    }

    /// Returns true if the rivals cannot take any of the bundle's places.
    pub fn is_untouched(&self, bundle: &Bundle, rivals: &[&Rival]) -> bool {
        let places = self.places(bundle);
        let rivals: Vec<&Rival> = rivals.iter().copied().filter(|rival| rival.hosts.meets(&places.hosts)).collect();
        taken(bundle, &rivals).iter().zip(&places.slack).all(|(taken, slack)| taken <= slack)
    }

    fn places(&self, bundle: &Bundle) -> Rc<Places> {
        if let Some(known) = self.places.borrow().get(bundle) {
            return known.clone();
        }
        let all = &self.capacity.hosts;
        let hosts = all.holding(bundle, Case::Worst);
        let columns: Vec<_> = bundle.resources.iter().map(|(name, each)| (name, each, all.column(name))).collect();
        let fits_on = |host: usize| {
            let by_resource = columns.iter().map(|(name, each, column)| {
                column.fits(host, *each).unwrap_or_else(|| all[host].pool(name).fits(*each, Case::Worst))
            });
            by_resource.min().unwrap_or(u64::MAX)
        };
        let fits: Vec<u64> = hosts.iter().map(fits_on).collect();
        let stock_of = |column: &Column| Vec::from_iter(hosts.iter().map(|host| column.unshared[host]));
        let stocks: Vec<Vec<Amount>> = columns.iter().map(|(.., column)| stock_of(column)).collect();
        let slack_of = |((name, each), stock): ((&str, Amount), &Vec<Amount>)| {
            let is_fraction = resource::is_per_device(name) && each < Amount::ONE;
            let needed = |count: u64| match is_fraction {
                true => Amount::whole(count.div_ceil(Amount::ONE.fits(each))),
                false => each.times(count),
            };
            let spare = stock.iter().zip(&fits).map(|(&amount, &count)| amount - needed(count));
            spare.min().unwrap_or(Amount::UNBOUNDED)
        };
        let slack = bundle.resources.iter().zip(&stocks).map(slack_of).collect();
        let total = fits.iter().copied().fold(0, u64::saturating_add);
        let most_on_a_host = fits.into_iter().max().unwrap_or(0);
        let places = Rc::new(Places { hosts, total, most_on_a_host, stocks, slack });
        self.places.borrow_mut().insert(bundle.clone(), places.clone());
        places
    }
}

impl Rival {
    /// Returns true if the two could want the same resource on the same host.
    pub fn competes_with(&self, other: &Self) -> bool {
        let mut names = self.claim.bundle.resources.names().filter(|name| !resource::is_marker(name));
        self.hosts.meets(&other.hosts) && names.any(|name| other.claim.bundle.resources.has(name))
    }
}

/// Returns what the rivals take of each of the bundle's resources. A fraction of a device may spoil a whole one.
fn taken(bundle: &Bundle, rivals: &[&Rival]) -> Vec<Amount> {
    let of_resource = |name: &str| {
        let of_rival = |rival: &&Rival| {
            let each = rival.claim.bundle.resources.get(name);
            let each = if resource::is_per_device(name) { Amount::whole(each.ceil()) } else { each };
            each.times(rival.claim.count)
        };
        rivals.iter().map(of_rival).sum()
    };
    bundle.resources.names().map(of_resource).collect()
}

/// Returns the most places that one rival bundle can spoil. A resource that stays within the slack spoils none.
fn spoilt_by_one(bundle: &Bundle, rival: &Bundle, taken: &[Amount], slack: &[Amount]) -> u64 {
    let contested = bundle.resources.iter().zip(taken.iter().zip(slack)).filter(|(_, (taken, slack))| taken > slack);
    let spoilt =
        |((name, each), _): ((&str, Amount), _)| (rival.resources.get(name) + each - Amount::SMALLEST).fits(each);
    contested.map(spoilt).max().unwrap_or(0)
}

fn fits_after(bundle: &Bundle, stock: impl Iterator<Item = Amount>, taken: &[Amount]) -> u64 {
    let fits =
        |((name, each), (stock, &taken)): ((&str, Amount), (Amount, &Amount))| match resource::is_per_device(name) {
            true => Devices::all_free((stock - taken).floor()).fits(each),
            false => (stock - taken).fits(each),
        };
    bundle.resources.iter().zip(stock.zip(taken)).map(fits).min().unwrap_or(u64::MAX)
}
