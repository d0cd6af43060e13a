//! Jobs and Serve applications, each with what it holds and waits for. These structures are the JSON output of `jobs`.

use std::cmp::Reverse;

use rayfit_core::finding::{self, Code, Severity};
use rayfit_core::jobs::{Owner, Standing};
use rayfit_core::model::{
    self, Demand, Framework, Id, JobIndex, JobKind, JobStatus, Kind, Millis, Resources, Snapshot, Source, Table,
    resource,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::phrases::{self, seconds};
use crate::shell::{self, ClusterFlags};
use crate::why::gaps::Gap;
use crate::why::waiting::Waiting;
use crate::{queue, shapes};

/// A server may miss a shorter wait.
const RECORDED_WAIT: Millis = 5_000;

#[derive(Serialize, JsonSchema)]
pub struct Jobs {
    schema: u32,
    /// The report's first line.
    pub summary: String,
    /// The stuck ones first, and those that have ended last.
    pub jobs: Vec<Job>,
    /// Serve's applications. Their replicas belong to no job.
    pub applications: Vec<Application>,
    /// What could not be seen.
    pub gaps: Vec<Gap>,
    /// The command that explains the first job that is stuck.
    #[serde(skip)]
    pub next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "JobInFull")]
pub struct Job {
    /// The submission id, or else Ray's job id.
    pub id: String,
    /// Its state in a sentence.
    pub summary: String,
    submission_id: Option<String>,
    /// Ray's job id of each of its drivers, oldest first.
    drivers: Vec<Id>,
    pub name: Option<String>,
    pub user: Option<String>,
    pub team: Option<String>,
    pub entrypoint: String,
    /// The framework that its entrypoint starts.
    #[schemars(with = "Option<shapes::Framework>")]
    framework: Option<Framework>,
    #[schemars(with = "shapes::JobState")]
    pub state: JobStatus,
    /// Since it was submitted, or since its driver connected.
    pub age_seconds: Option<u64>,
    ended_seconds_ago: Option<u64>,
    exit_code: Option<i64>,
    /// The line that names the error, if it has failed.
    error: Option<String>,
    /// Where it stands in rayfit's queue, until Ray has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    queue: Option<queue::Standing>,
    #[serde(flatten)]
    pub share: Share,
    /// The job's id, with its name, user and team.
    #[serde(skip)]
    pub label: String,
    /// What shows more where no finding does, and the command for it.
    #[serde(skip)]
    pub next: Option<(&'static str, String)>,
}

#[derive(Serialize, JsonSchema)]
pub struct Application {
    pub name: String,
    #[serde(flatten)]
    pub share: Share,
}

/// What a job or an application holds and waits for.
#[derive(Serialize, JsonSchema)]
pub struct Share {
    /// Its groups' bundles, and what its work outside them holds.
    #[schemars(with = "shapes::Resources")]
    pub holds: Resources,
    pub nodes: Vec<OnNode>,
    pub waiting: Vec<Waiting>,
    /// How long its oldest request has waited.
    pub waited_seconds: Option<u64>,
    /// The code of its worst finding.
    #[schemars(with = "Option<shapes::Code>")]
    pub cause: Option<Code>,
    #[schemars(with = "Option<shapes::Severity>")]
    pub severity: Option<Severity>,
    /// What it waits for, in a few words.
    #[serde(skip)]
    pub wanted: String,
}

#[derive(Serialize, JsonSchema)]
pub struct OnNode {
    /// Null where the source does not say which node.
    pub id: Option<Id>,
    #[schemars(with = "shapes::Resources")]
    pub holds: Resources,
    #[serde(skip)]
    pub label: String,
}

impl Jobs {
    /// Words the standings of a snapshot's owners. A job that has ended is listed if it has left something, or with `all`.
    pub fn new<'a>(
        snapshot: &'a Snapshot,
        standings: impl IntoIterator<Item = (Owner<'a>, Standing)>,
        findings: &[finding::Finding],
        all: bool,
        flags: &ClusterFlags,
    ) -> Self {
        let index = JobIndex::new(&snapshot.jobs);
        let (mut jobs, mut applications) = (Vec::new(), Vec::new());
        for (owner, standing) in standings {
            let share = Share::new(snapshot, &index, owner, &standing, findings);
            let has_left_some = !share.holds.is_empty() || !standing.demands.is_empty();
            match owner {
                Owner::Job(job) if all || has_left_some || !snapshot.jobs[job].has_ended() => {
                    jobs.push(Job::new(snapshot, &snapshot.jobs[job], share, flags));
                }
                Owner::Job(_) => {}
                Owner::Application(name) => applications.push(Application { name: name.to_owned(), share }),
            }
        }
        jobs.sort_by_cached_key(|job| {
            let (share, has_ended) = (&job.share, job.has_ended());
            let urgency = (share.severity.filter(|_| !has_ended), share.waited_seconds);
            // A long queue comes after the jobs that it waits for, in its own order.
            let turn = job.queue.as_ref().filter(|_| !share.is_stuck()).map(|it| it.place.unwrap_or(u64::MAX));
            (
                has_ended,
                turn,
                Reverse(urgency),
                share.holds.is_empty() && has_ended,
                job.ended_seconds_ago,
                Reverse(job.age_seconds),
            )
        });
        applications.sort_by_key(|application| Reverse(application.share.severity));
        let first_stuck = jobs.iter().find(|job| job.share.is_stuck());
        Self {
            schema: 1,
            summary: headline(&jobs, &applications),
            next: first_stuck.map(|job| format!("rayfit why {}{flags}", shell::flag("--job", &job.id))),
            gaps: snapshot.gaps.iter().map(Gap::new).collect(),
            jobs,
            applications,
        }
    }
}

fn headline(jobs: &[Job], applications: &[Application]) -> String {
    let state = |job: &Job| match job.state {
        _ if job.has_ended() => "ended",
        _ if job.share.is_stuck() => "stuck",
        _ if job.queue.is_some() => "queued",
        JobStatus::Running if job.share.waiting.is_empty() => "running",
        _ => "waiting",
    };
    let counts = ["stuck", "waiting", "running", "queued", "ended"].into_iter().filter_map(|wanted| {
        let count = jobs.iter().filter(|job| state(job) == wanted).count();
        (count > 0).then(|| format!("{count} {wanted}"))
    });
    let of_jobs = match jobs.len() as u64 {
        0 => "No job is running".to_owned(),
        count => format!("{}: {}", phrases::counted(count, "job"), counts.collect::<Vec<_>>().join(", ")),
    };
    match applications.len() as u64 {
        0 => format!("{of_jobs}."),
        count => format!("{of_jobs}. {}.", phrases::counted(count, "Serve application")),
    }
}

impl Job {
    /// Describes one job of a snapshot.
    pub fn new(snapshot: &Snapshot, job: &model::Job, share: Share, flags: &ClusterFlags) -> Self {
        let has_not_connected =
            job.status == JobStatus::Running && job.drivers.is_empty() && snapshot.shows_all(Table::Jobs);
        let in_log = || ("its log shows what it is doing", flags.job_command("logs", &job.id));
        let in_history = || {
            let command = flags.history_command(job.queue_id(), snapshot.is_through_queue);
            ("the queue's history shows what it waited for", command)
        };
        let waited = job.queued.as_ref().and_then(|queued| job.started_at?.checked_sub(queued.submitted_at));
        let has_history = job.has_ended() && waited >= Some(RECORDED_WAIT);
        Self {
            id: job.queue_id().to_owned(),
            queue: job.queue_wait().map(|wait| queue::Standing::new(wait, job.team.as_deref(), snapshot.taken_at)),
            summary: state(snapshot, job, &share, has_not_connected),
            submission_id: job.submission_id().map(str::to_owned),
            drivers: job.drivers.iter().map(|driver| driver.id.clone()).collect(),
            name: job.name.clone(),
            user: job.user.clone(),
            team: job.team.clone(),
            entrypoint: job.entrypoint.clone(),
            framework: job.framework,
            state: job.status,
            age_seconds: seconds(snapshot.age(job.started_at)),
            ended_seconds_ago: seconds(snapshot.age(job.ended_at)),
            exit_code: job.exit_code,
            error: job.error.as_ref().and_then(|error| error.message.clone()),
            label: phrases::job_label(job, job.has_ended()),
            next: has_not_connected.then(in_log).or_else(|| has_history.then(in_history)),
            share,
        }
    }

    fn has_ended(&self) -> bool {
        !matches!(self.state, JobStatus::Pending | JobStatus::Running)
    }
}

fn state(snapshot: &Snapshot, job: &model::Job, share: &Share, has_not_connected: bool) -> String {
    let time = |lead: &str, moment, end: &str| {
        snapshot.age(moment).map(|age| format!(" {lead}{}{end}", phrases::age(age))).unwrap_or_default()
    };
    let (age, ago) = (time("for ", job.started_at, ""), time("", job.ended_at, " ago"));
    let waited = share.waited_seconds.map(|seconds| format!(" {}", phrases::age(seconds * 1_000))).unwrap_or_default();
    let left = if share.holds.is_empty() { "" } else { ", and has left work that still holds resources" };
    let state = match job.status {
        JobStatus::Pending if job.queue_wait().is_some() => format!("has been in the queue{age}"),
        JobStatus::Pending => format!("has been PENDING{age}"),
        JobStatus::Running if has_not_connected => {
            format!("has been running{age}, and has not called ray.init, so its code has asked Ray for nothing")
        }
        JobStatus::Running if share.waiting.is_empty() => format!("has been running{age}, and waits for no resources"),
        JobStatus::Running => format!("has waited{waited} for {}", share.wanted),
        JobStatus::Succeeded => format!("succeeded{ago}{left}"),
        JobStatus::Failed => format!("failed{ago}{left}"),
        JobStatus::Stopped => format!("was stopped{ago}{left}"),
        JobStatus::Ended => format!("ended{ago}{left}"),
    };
    format!("Job {} {state}.", job.queue_id())
}

impl Share {
    /// Describes an owner's standing. `findings` are those that the standing refers to.
    pub fn new(
        snapshot: &Snapshot,
        jobs: &JobIndex,
        owner: Owner,
        standing: &Standing,
        findings: &[finding::Finding],
    ) -> Self {
        let own = |&index: &usize| {
            snapshot.demands[index].narrowed(|waiter| Owner::of(jobs, &waiter.name, &waiter.job) == Some(owner))
        };
        let demands: Vec<Demand> = standing.demands.iter().filter_map(own).collect();
        let on_node = |(node, holds): (&Option<usize>, &Resources)| {
            let node = node.map(|index| &snapshot.nodes[index]);
            let holds = holds.only(|name| !resource::is_marker(name) && !resource::is_implicit(name));
            let label = node.map_or("a node that is not shown".to_owned(), phrases::node);
            (!holds.is_empty()).then(|| OnNode { id: node.and_then(|node| node.id.clone()), holds, label })
        };
        let nodes: Vec<OnNode> = standing.holds.iter().filter_map(on_node).collect();
        let failure = || owner.job().and_then(|job| rayfit_core::diagnose::of_failed_job(snapshot, job));
        let finding = standing.finding.map(|index| findings[index].clone()).or_else(failure);
        let queued =
            owner.job().map(|job| &snapshot.jobs[job]).and_then(|job| Some((job.started_at, job.queue_wait()?)));
        let since = queued.map_or_else(|| demands.iter().filter_map(Demand::since).min(), |(since, _)| since);
        Self {
            holds: nodes.iter().map(|node| &node.holds).sum(),
            nodes,
            waiting: demands.iter().map(|demand| Waiting::new(snapshot, demand)).collect(),
            waited_seconds: seconds(snapshot.age(since)),
            cause: finding.as_ref().map(finding::Finding::code),
            severity: finding.map(|finding| finding.severity),
            wanted: queued.map_or_else(|| wanted(&demands), |(_, wait)| queue::need(&wait.need)),
        }
    }

    /// Returns true if its worst finding is above a note.
    pub fn is_stuck(&self) -> bool {
        self.severity.is_some_and(Severity::is_blocking)
    }
}

/// Names the largest request, and counts the others. Work inside a pending group waits only for that group.
fn wanted(demands: &[Demand]) -> String {
    let has_group = demands.iter().any(|demand| demand.kind == Kind::Group);
    let shown: Vec<&Demand> = demands.iter().filter(|demand| demand.inside.is_none() || !has_group).collect();
    let size = |demand: &&&Demand| [resource::GPU, resource::CPU].map(|name| demand.request.total().get(name));
    let Some(largest) = shown.iter().max_by_key(size) else { return String::new() };
    let first = match (largest.kind, largest.count) {
        (Kind::Group, 1) => phrases::bundles(&largest.request),
        (_, count) => format!("{count} x {}", phrases::shape(&largest.request.total())),
    };
    match shown.len() - 1 {
        0 => first,
        others => format!("{first} and {others} more"),
    }
}

/// Says that no job has an id, and names those that may be meant.
pub fn unknown(snapshot: &Snapshot, id: &str) -> String {
    let is_like = |job: &&model::Job| job.id.contains(id) || job.name.as_deref() == Some(id);
    let like = snapshot.jobs.iter().filter(|job| job.kind != JobKind::Internal).filter(is_like);
    let hint = match (snapshot.source, phrases::or(like.map(|job| &job.id))) {
        (Source::Text, _) => "pasted text does not list jobs, so ask the cluster or a snapshot".to_owned(),
        _ if !snapshot.shows_all(Table::Jobs) => "not all of the cluster's jobs could be read".to_owned(),
        (_, like) if like.is_empty() => "`rayfit jobs --all` lists them".to_owned(),
        (_, like) => format!("did you mean {like}?"),
    };
    format!("no job has the id {}; {hint}", phrases::quoted(id))
}
