//! One resource across all the hosts of a capacity, laid out so that a scan is quick.

use super::{Case, HostSet, Pool};
use crate::model::Amount;

/// Each list has one entry for each host.
#[derive(Clone, Default)]
pub struct Column {
    pub at_least: Vec<Amount>,
    pub at_most: Vec<Amount>,
    pub total: Vec<Amount>,
    /// What is sure to be free, without the devices that are partly in use.
    pub unshared: Vec<Amount>,
    /// The most that one request could get, by [`Case`].
    largest: [Vec<Amount>; 2],
    /// The hosts that hand the resource out device by device.
    pub with_devices: HostSet,
    /// The hosts whose free sum is not known exactly.
    pub inexact: HostSet,
    /// The hosts whose split over devices is not known exactly.
    pub open_splits: HostSet,
}

impl Column {
    /// Records the pool of the host at a position, which may be the one after the last.
    pub fn set(&mut self, host: usize, pool: &Pool) {
        let [worst, best] = &mut self.largest;
        let on_whole_devices = pool.devices_in(Case::Worst).map_or(Amount::UNBOUNDED, |it| Amount::whole(it.whole));
        let entries = [
            (&mut self.at_least, pool.free.at_least),
            (&mut self.at_most, pool.free.at_most),
            (&mut self.total, pool.total),
            (&mut self.unshared, pool.free.at_least.min(on_whole_devices)),
            (worst, pool.largest(Case::Worst)),
            (best, pool.largest(Case::Best)),
        ];
        for (list, amount) in entries {
            match list.get_mut(host) {
                Some(entry) => *entry = amount,
                None => list.push(amount),
            }
        }
        self.with_devices.set(host, pool.split.is_some());
        self.inexact.set(host, pool.free.exact().is_none());
        self.open_splits.set(host, pool.devices_in(Case::Worst) != pool.devices_in(Case::Best));
    }

    /// Keeps the hosts that can serve one request for `need`.
    pub fn retain_holding(&self, hosts: &mut HostSet, need: Amount, case: Case) {
        hosts.retain(&self.largest[case as usize], |&largest| largest >= need);
        if is_across_devices(need) {
            *hosts -= &self.with_devices;
        }
    }

    /// Returns how many requests for `each` a host is sure to serve, or `None` if only its pool can tell.
    pub fn fits(&self, host: usize, each: Amount) -> Option<u64> {
        (!self.with_devices.contains(host) || each.is_whole()).then(|| self.unshared[host].fits(each))
    }

    /// Returns how much of `need` one request could get on a host at best.
    pub fn usable(&self, host: usize, need: Amount) -> Amount {
        let is_refused = self.with_devices.contains(host) && is_across_devices(need);
        self.largest[Case::Best as usize][host].min(need - Amount::SMALLEST.when(is_refused))
    }
}

/// Ray never serves more than one device and a part of another.
fn is_across_devices(need: Amount) -> bool {
    need > Amount::ONE && !need.is_whole()
}
