//! `rayfit app` against stand-ins for Ray's dashboard and Kubernetes, and `rayfit check` beside running work.
#![allow(clippy::unwrap_used)]

mod crowding;
mod gpu_memory;
mod guard;
mod history;
mod service;
mod unread;
mod world;
mod writes;
