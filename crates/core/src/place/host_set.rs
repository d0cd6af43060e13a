//! Sets of a capacity's hosts.

use std::ops::{BitAndAssign, BitOrAssign, SubAssign};

const WORD: usize = u64::BITS as usize;

/// Some of a capacity's hosts, as one bit for each position. Sets that are combined must be of the same capacity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HostSet(Vec<u64>);

impl HostSet {
    /// Returns the empty set of a capacity with this many hosts.
    pub fn none(hosts: usize) -> Self {
        Self(vec![0; hosts.div_ceil(WORD)])
    }

    /// Returns the full set of a capacity with this many hosts.
    pub fn all(hosts: usize) -> Self {
        let mut words = vec![u64::MAX; hosts / WORD];
        words.extend((!hosts.is_multiple_of(WORD)).then(|| (1 << (hosts % WORD)) - 1));
        Self(words)
    }

    /// Puts a host in or takes it out. The set grows to cover its position.
    pub fn set(&mut self, host: usize, is_in: bool) {
        if self.0.len() <= host / WORD {
            self.0.resize(host / WORD + 1, 0);
        }
        let word = &mut self.0[host / WORD];
        *word = (*word & !(1 << (host % WORD))) | (u64::from(is_in) << (host % WORD));
    }

    /// Returns true if the host at this position is in the set.
    pub fn contains(&self, host: usize) -> bool {
        self.0[host / WORD] & (1 << (host % WORD)) != 0
    }

    /// Returns true if it has no host.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// Returns true if the two sets have a host in common.
    pub fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(word, other)| word & other != 0)
    }

    /// Counts its hosts.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Returns the positions of its hosts, in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone {
        self.0.iter().enumerate().flat_map(|(at, &word)| {
            let remainders = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            remainders.take_while(|&rest| rest != 0).map(move |rest| at * WORD + rest.trailing_zeros() as usize)
        })
    }

    /// Keeps the hosts whose value passes a test. `values` has one for each host of the capacity.
    pub fn retain<T>(&mut self, values: &[T], passes: impl Fn(&T) -> bool) {
        for (word, values) in self.0.iter_mut().zip(values.chunks(WORD)).filter(|(word, _)| **word != 0) {
            *word &= values.iter().rev().fold(0, |mask, value| (mask << 1) | u64::from(passes(value)));
        }
    }
}

impl BitAndAssign<&Self> for HostSet {
    fn bitand_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
    }
}

impl BitOrAssign<&Self> for HostSet {
    fn bitor_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }
}

impl SubAssign<&Self> for HostSet {
    fn sub_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
    }
}
