//! The binary against a stand-in for Kubernetes' API server.

pub mod api;
mod calls;
mod causes;
mod sidecar;
mod survey;
