use std::time::Duration;

use rayfit_cluster::Address;
use rayfit_engine::connection::Endpoint;
use rayfit_report::shell::ClusterFlags;

use super::kube::Kube;
use super::values::duration;
use crate::failure::Failure;

#[derive(clap::Args, Clone)]
pub struct Live {
    /// The GCS as HOST:PORT, or the dashboard's URL [default: RAY_ADDRESS, else the local cluster]
    #[arg(long)]
    pub address: Option<String>,
    /// How long to wait for each answer from the cluster [default: 5s for the first, then 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub kube: Kube,
}

impl Live {
    /// Returns true if a flag names the cluster.
    pub fn is_named(&self) -> bool {
        self.address.is_some() || self.kube.names_resource()
    }

    /// Returns the cluster that the flags name, or else RAY_ADDRESS. The variable may be left over from another
    /// cluster, so it never outranks a resource.
    pub fn endpoint(&self) -> Result<Endpoint, Failure> {
        let resource = self.kube.resource()?;
        let address = self.address.clone().or_else(|| std::env::var("RAY_ADDRESS").ok().filter(|_| resource.is_none()));
        Ok(Endpoint { address: address.filter(|address| !address.is_empty()), resource, timeout: self.timeout })
    }

    /// Returns what a suggested command needs to reach the same cluster.
    pub fn flags(&self) -> ClusterFlags {
        let endpoint = self.endpoint().unwrap_or_default();
        let given = self.address.as_deref().filter(|address| Address::is_stated(address));
        let others = job_address_variables().filter(|(_, value)| given.is_some_and(|given| given != value));
        ClusterFlags::new(self.address.as_deref(), endpoint.resource.as_ref()).unsetting(others.map(|(name, _)| name))
    }
}

/// Returns the variables that are set and that `ray job` obeys before its own `--address`, the strongest first.
pub fn job_address_variables() -> impl Iterator<Item = (&'static str, String)> {
    let value = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    ["RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"].into_iter().filter_map(move |name| Some((name, value(name)?)))
}
