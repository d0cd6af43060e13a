//! The commands that keep a history, and that read it.

use std::path::PathBuf;
use std::time::Duration;

use rayfit_cluster::http::Target;
use rayfit_core::ledger::By;
use rayfit_core::model::Millis;
use rayfit_engine::reclaim::Pattern;

use super::queue::Queueing;
use super::reclaim::pattern;
use super::scale::Prices;
use super::values::{duration, moment, retention};
use super::web::Page;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit server --state history  # at http://127.0.0.1:8270/
  rayfit server --state history --address HEAD:6379 --notify https://hooks.slack.com/services/T0/B0/x
  rayfit server --state history --reclaim-idle-for 30m
  rayfit server --state history --queue --teams teams.yaml")]
pub struct Server {
    /// The folder that holds the history and the queue; it is made if need be
    #[arg(long, value_name = "DIR")]
    pub state: PathBuf,
    /// How long the history is kept
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = retention)]
    pub keep: Duration,
    /// Post each lasting error to this webhook, and again when it clears [default: RAYFIT_NOTIFY, if set]
    #[arg(long, value_name = "URL")]
    pub notify: Option<String>,
    /// How long an error lasts before it is posted
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    pub notify_after: Duration,
    /// Remove the groups that `reclaim --watch --yes --idle-for TIME` would, and record that
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub reclaim_idle_for: Option<Duration>,
    /// Never remove what has this in its name, or matches it with * and ?; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = pattern, requires = "reclaim_idle_for")]
    pub reclaim_keep: Vec<Pattern>,
    #[command(flatten)]
    pub page: Page,
    #[command(flatten)]
    pub queueing: Queueing,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit usage --state history --by team --since 7d
  rayfit usage --server http://HEAD:8270 --since yesterday --until today --csv
  rayfit usage --state history --by user --price a10g=1.21 --price cpu=0.38")]
pub struct Usage {
    /// What to add up by
    #[arg(long, value_name = "job|user|team", default_value = "job", value_parser = by)]
    pub by: By,
    /// From when, such as 02:30, 7d or 2027-01-01 [default: the history's start]
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub since: Option<Millis>,
    /// Up to when [default: now]
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub until: Option<Millis>,
    #[command(flatten)]
    pub history: History,
    #[command(flatten)]
    pub prices: Prices,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    #[command(flatten)]
    pub package: super::Package,
}

#[derive(clap::Args)]
pub struct History {
    /// Read the history that `rayfit server` keeps in this folder
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Ask this rayfit server for the history [default: RAYFIT_SERVER]
    #[arg(long, value_name = "URL", conflicts_with = "state")]
    pub server: Option<String>,
}

/// Reads a server's address, which people often give without its scheme.
pub fn server(text: &str) -> Option<Target> {
    if text.contains("://") { Target::parse(text) } else { Target::parse(&format!("http://{text}")) }
}

fn by(text: &str) -> Result<By, &'static str> {
    text.to_lowercase().trim_end_matches('s').parse().map_err(|_| "give job, user or team")
}
