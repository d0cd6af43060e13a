//! Whether requests that reach Ray at unknown moments are all placed, whichever nodes Ray gives to those that come first.
//!
//! For each bundle this counts the places that the hosts have, and takes off the most that its rivals could spoil. So
//! a yes is certain, and a no is not.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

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
    /// What each of the hosts has.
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
        let mut left_on_hosts = places.stocks.iter().map(|stock| fits_after(&claim.bundle, stock, &taken));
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
        let hosts = self.capacity.hosts.holding(bundle, Case::Worst);
        let (mut total, mut most_on_a_host, mut stocks) = (0, 0, Vec::new());
        let mut slack = vec![Amount::UNBOUNDED; bundle.resources.names().count()];
        for host in hosts.iter().map(|host| &self.capacity.hosts[host]) {
            let fits = host.fits(bundle, Case::Worst);
            (total, most_on_a_host) = (fits.saturating_add(total), fits.max(most_on_a_host));
            let stock_of = |name: &str| {
                let pool = host.pool(name);
                let whole = pool.devices_in(Case::Worst).map_or(Amount::UNBOUNDED, |it| Amount::whole(it.whole));
                pool.amount(Case::Worst).min(whole)
            };
            let stock: Vec<Amount> = bundle.resources.names().map(stock_of).collect();
            for (((name, each), &stock), slack) in bundle.resources.iter().zip(&stock).zip(&mut slack) {
                let needed = match resource::is_per_device(name) && each < Amount::ONE {
                    true => Amount::whole(fits.div_ceil(Amount::ONE.fits(each))),
                    false => each.times(fits),
                };
                *slack = (stock - needed).min(*slack);
            }
            stocks.push(stock);
        }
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

fn fits_after(bundle: &Bundle, stock: &[Amount], taken: &[Amount]) -> u64 {
    let fits =
        |((name, each), (&stock, &taken)): ((&str, Amount), (&Amount, &Amount))| match resource::is_per_device(name) {
            true => Devices::all_free((stock - taken).floor()).fits(each),
            false => (stock - taken).fits(each),
        };
    bundle.resources.iter().zip(stock.iter().zip(taken)).map(fits).min().unwrap_or(u64::MAX)
}
