use std::time::Duration;

use super::values::duration;
use crate::report::phrases;

#[derive(clap::Args, Clone)]
pub struct Live {
    /// The GCS as HOST:PORT, or the dashboard's URL [default: RAY_ADDRESS, else the local cluster]
    #[arg(long)]
    pub address: Option<String>,
    /// How long to wait for each answer from the cluster [default: 5s for the first, then 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
}

impl Live {
    pub fn address_or_variable(&self) -> Option<String> {
        self.address.clone().or_else(|| std::env::var("RAY_ADDRESS").ok()).filter(|address| !address.is_empty())
    }

    /// What a suggested command needs to reach the same cluster. An address with a password is left out.
    pub fn flags(&self) -> String {
        let address = self.address.as_deref().filter(|address| !address.contains('@'));
        address.map(|address| format!(" --address {}", phrases::shell_word(address))).unwrap_or_default()
    }
}
