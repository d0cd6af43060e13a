//! Follows one cluster through its outages. Every loop that reads a cluster is built on an [`Observer`].
//!
//! A controller calls [`Observer::read`] itself, because it must act on a fresh read. A view subscribes to a [`Feed`].

mod feed;
mod idle_actors;
mod monitor;
mod reads;

pub(crate) use feed::unreached;
pub use feed::{Contents, Feed, Observation, Published};
pub use monitor::{Health, Monitor};
pub use reads::Observer;
