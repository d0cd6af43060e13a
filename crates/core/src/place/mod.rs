//! Where bundles can go ([`solve`]), and where Ray will put them ([`predict`]).

mod budget;
mod capacity;
mod column;
mod contention;
mod devices;
mod exact;
mod fit;
mod greedy;
mod host;
mod host_set;
mod hosts;
mod mixes;
mod pool;
mod spill;
mod verify;

pub use budget::DEFAULT_STEPS;
pub use capacity::Capacity;
pub use contention::{Claim, Contention, Rival};
pub use devices::Devices;
pub(crate) use exact::fits_devices;
pub use exact::{may_fit, solve};
pub use fit::{Doubt, Fit, Proof, Shortfall, Slot, Witness};
pub use greedy::{Prediction, predict};
pub use host::{Host, Site, UNLIMITED};
pub use host_set::HostSet;
pub use hosts::Hosts;
pub use mixes::solve_with_spare;
pub use pool::{Piece, Pool};
pub use spill::predict_work;
pub use verify::{Flaw, verify};

/// Which end of every unknown to assume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Case {
    Worst,
    Best,
}
