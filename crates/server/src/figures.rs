//! The numbers behind the metrics, worked out once for each view.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rayfit_core::ledger::{Levels, Sample};
use rayfit_core::model::{Amount, Id, Snapshot, resource};
use rayfit_engine::queue::{Condition, Listing, TeamUse};
use rayfit_report::why::{Report, Resource};

/// Users name their own resources.
const MAX_RESOURCES: usize = 16;
const MAX_TEAMS: usize = 100;

pub type Labels = Vec<(&'static str, String)>;
pub type Series = BTreeMap<Labels, f64>;

/// Each gauge's name, help and series.
pub struct Figures(pub Vec<(&'static str, &'static str, Series)>);

/// Each team's levels times seconds, since the process began.
#[derive(Clone, Default)]
pub struct Totals(pub Arc<BTreeMap<String, Levels>>);

impl Totals {
    /// Adds a sample that has held for some time.
    pub fn add(&mut self, sample: &Sample, time: Duration) {
        let totals = Arc::make_mut(&mut self.0);
        for job in sample.jobs.values() {
            let team =
                team_label(job.record.team.as_deref(), |team| totals.len() < MAX_TEAMS || totals.contains_key(team));
            totals.entry(team).or_default().add(&job.levels, time.as_secs_f64());
        }
    }
}

/// Makes a name safe as a label's value, which the encoder writes as it is.
pub fn label_value(name: &str) -> String {
    let name: String = name.chars().take(64).collect();
    name.replace(|c: char| !c.is_alphanumeric() && !" _-.:/@".contains(c), "_")
}

fn team_label(team: Option<&str>, has_room: impl Fn(&str) -> bool) -> String {
    let team = label_value(team.unwrap_or_default());
    if has_room(&team) { team } else { "(other)".to_owned() }
}

/// Makes a series with one value and no labels.
pub fn single(value: f64) -> Series {
    [(Vec::new(), value)].into()
}

impl Figures {
    /// Counts findings, waiting work, resources and nodes.
    pub fn new(snapshot: &Snapshot, report: &Report, idle_actors: Option<&HashSet<Id>>) -> Self {
        let (mut findings, mut waiting) = (Series::new(), Series::new());
        for finding in &report.findings {
            let labels =
                vec![("code", finding.code.name().to_owned()), ("severity", finding.severity.name().to_owned())];
            *findings.entry(labels.clone()).or_default() += 1.0;
            *waiting.entry(labels).or_default() += finding.count as f64;
        }
        let longest = snapshot.demands.iter().filter_map(|demand| snapshot.age(demand.since())).max().unwrap_or(0);
        let mut figures = vec![
            ("findings", "Findings now", findings),
            ("waiting", "Groups, actors and tasks that wait for each cause", waiting),
            ("longest_wait_seconds", "How long the oldest waiting work has waited", single(longest as f64 / 1e3)),
            ("resources", "Resources by state, with memory in bytes", resources(snapshot)),
            ("nodes", "Live nodes", single(snapshot.nodes.len() as f64)),
        ];
        figures.extend(idle_actors.map(|ids| {
            let idle = snapshot.work.iter().filter(|work| ids.contains(&work.id));
            let held: Amount = idle.map(|work| work.resources.get(resource::GPU)).sum();
            ("idle_actor_gpus", "GPUs held by actors that have run nothing for long", single(held.to_f64()))
        }));
        Self(figures)
    }

    /// Counts the queue's jobs and their GPUs, and gives each team's quota.
    pub fn of_queue(listing: &Listing) -> Self {
        let (mut jobs, mut gpus, mut teams) = (Series::new(), Series::new(), HashSet::new());
        for job in listing.jobs.iter().map(|entry| &entry.submission) {
            let team = team_label(job.team.as_deref(), |team| teams.len() < MAX_TEAMS || teams.contains(team));
            teams.insert(team.clone());
            let state = match (job.run(), job.is_held) {
                (Some(_), _) => "admitted",
                (None, true) => "held",
                (None, false) => "waiting",
            };
            let labels = vec![("team", team), ("state", state.to_owned())];
            *jobs.entry(labels.clone()).or_default() += 1.0;
            *gpus.entry(labels).or_default() += job.need.gpus().to_f64();
        }
        let waiting =
            listing.jobs.iter().map(|entry| &entry.submission).filter(|job| job.run().is_none() && !job.is_held);
        let longest = waiting.map(|job| listing.now.saturating_sub(job.waiting_since)).max().unwrap_or(0);
        let of_teams = |figure: fn(&TeamUse) -> Option<Amount>| {
            let labelled =
                |team: &TeamUse| Some((vec![("team", team_label(Some(&team.name), |_| true))], figure(team)?.to_f64()));
            listing.teams.iter().filter_map(labelled).collect()
        };
        let flag = |holds: bool| single(u8::from(holds).into());
        Self(vec![
            ("queue_admitting", "Whether the queue admits jobs", flag(listing.condition == Condition::Admitting)),
            ("queue_jobs", "The queue's jobs that have not ended", jobs),
            ("queue_needed_gpus", "The GPUs that those jobs need", gpus),
            ("queue_longest_wait_seconds", "How long the oldest queued job has waited", single(longest as f64 / 1e3)),
            ("queue_team_gpus", "The GPUs that a team holds or has been promised", of_teams(|team| Some(team.gpus))),
            ("queue_quota_gpus", "A team's quota", of_teams(|team| team.quota)),
            (
                "queue_teams_current",
                "Whether the teams file is in force as it is on disk",
                flag(listing.teams_error.is_none()),
            ),
        ])
    }
}

fn resources(snapshot: &Snapshot) -> Series {
    let is_plain =
        |name: &str| name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:/".contains(c));
    let mut names: Vec<&str> = snapshot.resource_names().into_iter().collect();
    names.retain(|name| is_plain(name) && !name.starts_with(resource::NODE_PREFIX));
    names.sort_by_key(|name| !(*name == resource::CPU || resource::is_per_device(name) || resource::is_bytes(name)));
    let states = names.into_iter().take(MAX_RESOURCES).flat_map(|name| {
        let Resource { used, idle, free, .. } = Resource::new(name, snapshot.usage(name));
        [("used", used), ("idle", idle), ("free", free)].map(|(state, amount)| {
            (vec![("resource", name.to_owned()), ("state", state.to_owned())], amount.at_least.to_f64())
        })
    });
    states.collect()
}
