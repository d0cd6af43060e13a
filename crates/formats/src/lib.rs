//! Users' files into the model. Nothing here touches the network or decides a cause.

pub mod group_names;
mod input;
pub mod snapshot_file;
pub mod text;

pub use input::{InputError, Inputs};
