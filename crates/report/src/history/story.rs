//! What became of one job.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayfit_core::ledger::{self, Interval, Measure, Story, UsageRow, Wait};
use rayfit_core::model::{JobStatus, Millis, Resources};
use schemars::JsonSchema;
use serde::Serialize;

use super::moment::PastHolder;
use super::times::{Clock, Period, length};
use super::usage::Row;
use crate::phrases::{self, and, counted};
use crate::shapes;

const MAX_BEHIND: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct StoryReport {
    schema: u32,
    /// The report's first line.
    pub summary: String,
    pub id: String,
    pub entrypoint: String,
    /// As it was last seen.
    #[schemars(with = "shapes::JobState")]
    pub state: JobStatus,
    /// From when it was first seen to when it was last seen.
    pub seen: Period,
    pub usage: Row,
    /// In order.
    pub waits: Vec<PastWait>,
    /// What the janitor removed of it.
    pub removals: Vec<String>,
    /// The parts of its life that were not observed, and are in none of the figures.
    pub gaps: Vec<Period>,
    /// When each other job with this id was seen.
    pub namesakes: Vec<Period>,
}

#[derive(Serialize, JsonSchema)]
pub struct PastWait {
    /// Null where no finding explained it.
    pub code: Option<String>,
    pub summary: String,
    #[serde(flatten)]
    pub period: Period,
    /// The sum of its waiting requests when the wait began.
    #[schemars(with = "shapes::Resources")]
    pub wants: Resources,
    pub behind: Vec<PastHolder>,
    /// A moment in the wait.
    #[serde(skip)]
    pub middle: Millis,
}

impl StoryReport {
    /// Words a job's story.
    pub fn new(story: &Story, clock: &Clock) -> Self {
        let record = &story.job.value;
        let total = ledger::total(&story.levels, 0, Millis::MAX);
        let waited = (total[Measure::Waiting] * 1e3) as Millis;
        let (name, user, team) = (Some(story.key.name.clone()), record.user.clone(), record.team.clone());
        let wait = |interval: &Interval<Wait>| PastWait {
            code: interval.value.code.clone(),
            summary: interval.value.summary.clone(),
            period: clock.period(interval),
            wants: interval.value.wants.clone(),
            behind: interval.value.behind.iter().map(PastHolder::new).collect(),
            middle: interval.since + interval.length() / 2,
        };
        Self {
            schema: 1,
            summary: format!("{}. {}.", outcome(story, clock), waiting(story, waited)),
            id: story.key.name.clone(),
            entrypoint: record.entrypoint.clone(),
            state: record.status,
            seen: clock.period(&story.job),
            usage: Row::new(&UsageRow { name, user, team, first_seen: story.job.since, jobs: 1, total }, None),
            waits: story.waits.iter().map(wait).collect(),
            removals: story.removals.iter().map(|it| format!("{}: {}", clock.moment(it.at), it.summary)).collect(),
            gaps: story.gaps.iter().map(|gap| clock.period(gap)).collect(),
            namesakes: story.namesakes.iter().map(|other| clock.period(other)).collect(),
        }
    }
}

impl PastWait {
    /// Says in one line how long it lasted, and for what.
    pub fn line(&self) -> String {
        let wants = if self.wants.is_empty() { String::new() } else { format!(" for {}", phrases::shape(&self.wants)) };
        format!("{}{wants}, {}", length(self.period.seconds * 1_000), self.period.words)
    }
}

fn outcome(Story { key, job, .. }: &Story, clock: &Clock) -> String {
    let (name, last) = (&key.name, clock.moment(job.until));
    match job.value.status {
        _ if key.is_application => format!("Application {name} was last seen at {last}"),
        status @ (JobStatus::Pending | JobStatus::Running) => {
            format!("Job {name} was {} when last seen, at {last}", status.name())
        }
        JobStatus::Succeeded => format!("Job {name} succeeded, and was last seen at {last}"),
        JobStatus::Failed => format!("Job {name} failed, and was last seen at {last}"),
        JobStatus::Stopped => format!("Job {name} was stopped, and was last seen at {last}"),
        JobStatus::Ended => format!("Job {name} ended, and was last seen at {last}"),
    }
}

/// Names the cause for which it waited longest.
fn waiting(story: &Story, waited: Millis) -> String {
    // A hold in the queue has the code of a wait for its GPUs, and is behind no job.
    let mut by_cause: BTreeMap<_, (Millis, Vec<&str>)> = BTreeMap::new();
    for wait in &story.waits {
        let (time, behind) = by_cause.entry((&wait.value.code, wait.value.behind.is_empty())).or_default();
        *time += wait.length();
        for holder in wait.value.behind.iter().map(|holder| holder.name.as_str()) {
            behind.extend((!behind.contains(&holder)).then_some(holder));
        }
    }
    let Some(((code, _), (time, behind))) = by_cause.into_iter().min_by_key(|(_, (time, _))| Reverse(*time)) else {
        return "It was not seen to wait".to_owned();
    };
    let part = if time >= waited * 95 / 100 { "" } else { "the longest part " };
    let cause = code.as_ref().map(|code| format!(", {part}because of {code}")).unwrap_or_default();
    let others = (behind.len() > MAX_BEHIND).then(|| counted((behind.len() - MAX_BEHIND) as u64, "other"));
    let named = and(behind.iter().take(MAX_BEHIND).map(ToString::to_string).chain(others));
    let behind = if named.is_empty() { named } else { format!(", behind {named}") };
    format!("It waited {}{cause}{behind}", length(waited))
}
