//! Reads users' files and Ray's tables into the model. Nothing here touches the network or decides a cause.

pub mod app;
pub mod command;
pub mod config;
mod embedded;
pub mod entrypoint;
pub mod group_names;
mod input;
pub mod job_submit;
mod json;
pub mod kube;
pub mod limits;
mod llm_names;
pub mod model_config;
pub mod prices;
pub mod problem;
mod python;
pub mod queue;
pub mod redact;
mod shell;
pub mod snapshot_file;
pub mod source;
pub mod state;
pub mod text;
pub mod time;
mod yaml;

pub use input::{InputError, Inputs};
