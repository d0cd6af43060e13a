use std::iter::Sum;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use super::Amount;

/// An amount that may be known only in part. Unknown is never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Bounds {
    pub at_least: Amount,
    pub at_most: Amount,
}

impl Bounds {
    pub const ZERO: Self = Self::exactly(Amount::ZERO);
    pub const UNKNOWN: Self = Self::up_to(Amount::UNBOUNDED);

    pub const fn exactly(amount: Amount) -> Self {
        Self { at_least: amount, at_most: amount }
    }

    pub const fn up_to(at_most: Amount) -> Self {
        Self { at_least: Amount::ZERO, at_most }
    }

    pub fn exact(self) -> Option<Amount> {
        (self.at_least == self.at_most).then_some(self.at_least)
    }

    pub fn is_bounded(self) -> bool {
        self.at_most < Amount::UNBOUNDED
    }

    pub fn is_zero(&self) -> bool {
        self.at_most.is_zero()
    }

    /// Narrows these bounds by others on the same amount. Where the two disagree, `self` wins.
    pub fn within(self, other: Self) -> Self {
        let clamp = |amount: Amount| amount.max(self.at_least).min(self.at_most);
        Self { at_least: clamp(other.at_least.min(other.at_most)), at_most: clamp(other.at_most) }
    }

    pub fn min(self, other: Self) -> Self {
        Self { at_least: self.at_least.min(other.at_least), at_most: self.at_most.min(other.at_most) }
    }

    pub fn max(self, other: Self) -> Self {
        Self { at_least: self.at_least.max(other.at_least), at_most: self.at_most.max(other.at_most) }
    }
}

impl From<Amount> for Bounds {
    fn from(amount: Amount) -> Self {
        Self::exactly(amount)
    }
}

impl Add for Bounds {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { at_least: self.at_least + other.at_least, at_most: self.at_most + other.at_most }
    }
}

impl Sub for Bounds {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { at_least: self.at_least - other.at_most, at_most: self.at_most - other.at_least }
    }
}

impl Sum for Bounds {
    fn sum<I: Iterator<Item = Self>>(bounds: I) -> Self {
        bounds.fold(Self::ZERO, Add::add)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Exact(Amount),
    Range { at_least: Amount, at_most: Option<Amount> },
}

impl From<Bounds> for Stored {
    fn from(bounds: Bounds) -> Self {
        let at_most = bounds.is_bounded().then_some(bounds.at_most);
        bounds.exact().map_or(Self::Range { at_least: bounds.at_least, at_most }, Self::Exact)
    }
}

impl From<Stored> for Bounds {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Exact(amount) => Self::exactly(amount),
            Stored::Range { at_least, at_most } => {
                Self { at_least, at_most: at_most.unwrap_or(Amount::UNBOUNDED).max(at_least) }
            }
        }
    }
}
