use std::path::PathBuf;
use std::time::Duration;

use super::values::duration;
use super::{Live, kube};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit web               # at http://127.0.0.1:8270/
  rayfit web cluster.json  # a snapshot
  rayfit web --cluster prod/llms
  RAYFIT_WEB_TOKEN=... rayfit web --listen 0.0.0.0:8270 --allow-host rayfit.example.com")]
pub struct Web {
    /// Show this saved snapshot in place of a live cluster
    #[arg(conflicts_with = "address", conflicts_with_all = kube::RESOURCE)]
    pub snapshot: Option<PathBuf>,
    /// For the server itself: answer the one paste on standard input
    #[arg(long, hide = true)]
    pub answer_paste: bool,
    #[command(flatten)]
    pub page: Page,
}

#[derive(clap::Args)]
pub struct Page {
    /// Where to serve; beyond loopback it takes a token or --public
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8270")]
    pub listen: String,
    /// Ask viewers for the token in this file [default: RAYFIT_WEB_TOKEN, if set]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Serve beyond loopback without a token
    #[arg(long, conflicts_with = "token_file")]
    pub public: bool,
    /// A host name by which the page is reached; may be repeated
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
    /// How often to look at the cluster
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration)]
    pub interval: Duration,
    #[command(flatten)]
    pub live: Live,
}
