//! A plan to reclaim, in words. These structures are the JSON output.

mod action;

use rayfit_core::model::{Group, Id, Kind, Occupant, Resources, Snapshot, Work};
use rayfit_core::reclaim::{Case, GRACE, Refusal, Status};
use rayfit_engine::reclaim::{Decision, IdError, Item, Plan, Unblocked};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

pub use action::Action;

use crate::phrases::{self, and, quoted, short_id};
use crate::shapes;
use crate::shell::ClusterFlags;
use crate::why::{Gap, Job, Report, Waiting, fixes, holders};

#[derive(Serialize, JsonSchema)]
pub struct Reclaim {
    /// The findings are those of `why`, before any removal.
    #[serde(flatten)]
    pub report: Report,
    pub candidates: Vec<Candidate>,
    pub jobs: Vec<Job>,
    /// Waiting work, each checked alone, once all that is chosen, or else all that is listed, is gone.
    pub would_start: Vec<Waiting>,
    pub actions: Vec<Action>,
}

#[derive(Serialize, JsonSchema)]
pub struct Candidate {
    pub id: Id,
    #[schemars(with = "shapes::Kind")]
    kind: Kind,
    name: String,
    /// `group 1f747ce41a51 "trainer"`
    #[serde(skip)]
    pub title: String,
    /// `orphaned`, `idle`, `never-placeable`, `unwanted`, `queueing`, `needed`, `in-use`, `left-by-serve` or `serve`.
    pub standing: &'static str,
    pub summary: String,
    pub evidence: Vec<String>,
    #[schemars(with = "shapes::Resources")]
    pub holds: Resources,
    #[serde(skip)]
    pub shape: Option<String>,
    pub job: Option<Id>,
    creator_actor: Option<Id>,
    idle_seconds: Option<u64>,
    /// The actors that would end with it.
    pub actors: Vec<Actor>,
    /// Solved for the first 32 placed groups, against 64 kinds of waiting work, and otherwise null.
    pub would_start: Option<Vec<Waiting>>,
    /// `remove`; `leave`, with the `command` that would remove it; or `keep` or `refuse`, with a `reason`.
    #[schemars(with = "String")]
    #[serde(serialize_with = "decision_name")]
    pub decision: Decision,
    pub reason: Option<String>,
    pub command: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Actor {
    pub id: Id,
    pub name: String,
    pub is_waiting: bool,
}

impl Reclaim {
    /// Words a plan. `flags` end every command that is suggested.
    pub fn new(plan: &Plan, unblocked: &Unblocked, flags: &ClusterFlags) -> Self {
        let snapshot = &plan.snapshot;
        let waiting = |demands: &Vec<usize>| {
            demands.iter().map(|&index| Waiting::new(snapshot, &snapshot.demands[index])).collect()
        };
        let candidate = |item: &Item| {
            let would_start = item.case.group.and_then(|group| unblocked.by_group.get(&group));
            Candidate::new(snapshot, item, would_start.map(waiting), flags)
        };
        let candidates: Vec<Candidate> = plan.items.iter().map(candidate).collect();
        let report = Report { summary: headline(plan), ..Report::new(snapshot, &plan.findings, flags) };
        let jobs = holders::jobs(snapshot, candidates.iter().flat_map(|candidate| &candidate.job));
        Self { report, candidates, jobs, would_start: waiting(&unblocked.by_all), actions: Vec::new() }
    }
}

/// Says why an id's prefix names nothing to remove.
pub fn bad_id(IdError { prefix, matches }: &IdError) -> String {
    match matches[..] {
        [] => format!("no placement group or actor has an id that starts with {prefix}; it may be gone already"),
        _ => format!("{prefix} is ambiguous: it could be {}", phrases::or(matches)),
    }
}

fn decision_name<S: Serializer>(decision: &Decision, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(match decision {
        Decision::Remove => "remove",
        Decision::Leave => "leave",
        Decision::Keep => "keep",
        Decision::Refuse(_) => "refuse",
    })
}

fn headline(plan: &Plan) -> String {
    let count = |kind| plan.items.iter().filter(|item| item.case.kind == kind).count() as u64;
    let kinds = [Kind::Group, Kind::Actor].into_iter().filter(|kind| count(*kind) > 0);
    let listed = and(kinds.map(|kind| phrases::work(kind, count(kind))));
    let others = match plan.others {
        0 => String::new(),
        1 => " 1 other group is in use or queueing.".to_owned(),
        others => format!(" {others} other groups are in use or queueing."),
    };
    match plan.items.len() {
        0 => format!("Nothing looks abandoned.{}", others.replace(" other", "")),
        _ if !plan.items.iter().all(|item| item.case.looks_abandoned(plan.idle_for)) => format!("You named {listed}."),
        1 => format!("{listed} looks abandoned.{others}"),
        _ => format!("{listed} look abandoned.{others}"),
    }
}

fn group_of<'a>(snapshot: &'a Snapshot, case: &Case) -> Option<&'a Group> {
    snapshot.groups.get(case.group?)
}

/// Names a group or an actor that may be removed.
pub fn title(case: &Case) -> String {
    let name = match phrases::role(&case.name).filter(|_| case.kind == Kind::Actor) {
        Some(role) => format!(" ({role})"),
        None if case.name.is_empty() => String::new(),
        None => format!(" {}", quoted(&case.name)),
    };
    format!("{} {}{name}", if case.kind == Kind::Group { "group" } else { "actor" }, short_id(&case.id))
}

fn standing_name(status: Status) -> &'static str {
    match status {
        Status::Orphaned => "orphaned",
        Status::Idle | Status::LeftByJob | Status::IdleActor => "idle",
        Status::NeededByFramework => "needed",
        Status::Infeasible => "never-placeable",
        Status::Unwanted => "unwanted",
        Status::LeftByServe => "left-by-serve",
        Status::Queueing => "queueing",
        Status::InUse => "in-use",
        Status::ManagedByServe => "serve",
    }
}

fn actors(actors: &[Occupant]) -> Vec<Actor> {
    actors
        .iter()
        .map(|actor| Actor { id: actor.id.clone(), name: actor.name.clone(), is_waiting: actor.is_waiting })
        .collect()
}

fn state(case: &Case, is_placed: bool) -> String {
    let time = case.idle_for.map(|time| format!(" for {}", phrases::age(time)));
    let waiting = format!("pending{}", time.clone().unwrap_or_default());
    let unused = if is_placed {
        format!("idle{}", time.clone().unwrap_or(", for how long is not known".to_owned()))
    } else {
        waiting.clone()
    };
    match (case.status, case.kind) {
        (Status::Orphaned, _) => format!("{unused}, and its creator is dead"),
        (Status::Idle, _) => unused,
        (Status::LeftByJob, _) => format!("has run nothing{}, and its job has ended", time.unwrap_or_default()),
        (Status::IdleActor, _) => format!("has run nothing{}", time.unwrap_or_default()),
        (Status::NeededByFramework, _) => "a running framework needs it".to_owned(),
        (Status::Infeasible, _) => format!("{waiting}, and can never be placed"),
        (Status::Unwanted, _) => format!("{waiting}, and its creator is gone"),
        (Status::LeftByServe, _) => "left by Serve, whose controller is dead".to_owned(),
        (Status::Queueing, _) => format!("{waiting}, waiting its turn"),
        (Status::InUse, Kind::Group) => "is in use".to_owned(),
        (Status::InUse, _) if case.actors.iter().any(|actor| actor.is_waiting) => {
            format!("{waiting}, waiting its turn")
        }
        (Status::InUse, _) => "is running".to_owned(),
        (Status::ManagedByServe, _) => "belongs to Serve".to_owned(),
    }
}

fn evidence(snapshot: &Snapshot, case: &Case, group: &Group) -> Vec<String> {
    let tasks =
        snapshot.work.iter().filter(|work| work.kind == Kind::Task && work.group() == Some(&group.id)).count() as u64;
    let tenants = match (group.has_occupant, case.actors.len() as u64, tasks) {
        (false, ..) => "no actor or task runs or waits in it".to_owned(),
        (true, 0, 0) => "a task runs or waits in it".to_owned(),
        (true, actors, tasks) => {
            let counts = [(Kind::Actor, actors), (Kind::Task, tasks)].into_iter().filter(|(_, count)| *count > 0);
            format!("it has {}", and(counts.map(|(kind, count)| phrases::work(kind, count))))
        }
    };
    let since =
        snapshot.age(group.creator_gone_at).map(|age| format!(" {} ago", phrases::age(age))).unwrap_or_default();
    let has_ended = group.job.as_ref().and_then(|job| snapshot.driver(job)).map(|driver| driver.has_ended);
    let creator = match (group.creator_gone, &group.parent, has_ended) {
        (true, Some(actor), _) => format!("actor {}, which made it, died{since}", short_id(actor)),
        (true, None, _) | (false, None, Some(true)) => "the job that made it has ended".to_owned(),
        (false, ..) if snapshot.source != rayfit_core::model::Source::Gcs => {
            "the dashboard does not show its creator".to_owned()
        }
        (false, Some(_), _) => "its creator is alive, and may yet use it".to_owned(),
        (false, None, _) => "its job is still running, and may yet use it".to_owned(),
    };
    let is_young = group.creator_gone && !group.is_detached && case.status != Status::Orphaned && !group.has_occupant;
    let extra = [
        snapshot.has_leaked(group).then(|| "its job has ended and it is not detached, so Ray has leaked it".to_owned()),
        group.is_detached.then(|| "it is detached, so it is meant to outlive its creator".to_owned()),
        is_young.then(|| format!("it counts as orphaned once that is known to have lasted {}", phrases::age(GRACE))),
    ];
    [tenants, creator].into_iter().chain(extra.into_iter().flatten()).collect()
}

fn actor_evidence(actor: &Work) -> Vec<String> {
    let unseen = "it may still work in a thread of its own; `rayfit status --usage` shows what it really uses";
    let detached = actor.is_detached.then_some("it is detached, so it is meant to outlive its job");
    detached.into_iter().chain([unseen]).map(str::to_owned).collect()
}

fn reason(case: &Case, decision: &Decision) -> Option<String> {
    let Decision::Refuse(refusal) = decision else {
        return (*decision == Decision::Keep).then(|| "it matches --keep".to_owned());
    };
    Some(match (refusal, case.status, case.kind) {
        (Refusal::NeedsForce, Status::LeftByServe, _) => "it is Serve's, so it needs --force".to_owned(),
        (Refusal::NeedsForce, Status::NeededByFramework, _) => {
            "its job needs all its groups, and would fail or hang without this one; --force accepts that".to_owned()
        }
        (Refusal::NeedsForce, _, Kind::Group) => {
            "work runs or waits in it, and would end with it; --force accepts that".to_owned()
        }
        (Refusal::NeedsForce, ..) => "it is live work; --force accepts ending it".to_owned(),
        (Refusal::NeedsNaming, ..) => "it takes its id".to_owned(),
        (Refusal::ManagedByServe, ..) => {
            "Serve would only make it again; `rayfit app` stops or changes its application".to_owned()
        }
        (Refusal::Blind(rayfit_core::model::Gap::DashboardOnly), ..) => rayfit_cluster::Error::NeedsGcs.to_string(),
        (Refusal::Unrecorded(_), ..) => format!(
            "Ray has no record of some tasks, so a running job may be using it in short bursts; if none is, name it: \
             rayfit reclaim {} --yes",
            short_id(&case.id)
        ),
        (Refusal::Blind(gap), ..) => {
            format!("not all the work in it can be seen. {}", Gap::new(gap).summary.trim_end_matches('.'))
        }
    })
}

impl Candidate {
    fn new(snapshot: &Snapshot, item: &Item, would_start: Option<Vec<Waiting>>, flags: &ClusterFlags) -> Self {
        let (case, group) = (&item.case, group_of(snapshot, &item.case));
        let idle_actor = snapshot.work.iter().find(|work| case.is_idle_actor() && work.id == case.id);
        let force = if case.needs_force() { " --force" } else { "" };
        Self {
            id: case.id.clone(),
            kind: case.kind,
            name: phrases::bare_name(&case.name),
            title: title(case),
            standing: standing_name(case.status),
            summary: state(case, group.is_some_and(|group| group.is_placed())),
            evidence: group
                .map(|group| evidence(snapshot, case, group))
                .or(idle_actor.map(actor_evidence))
                .unwrap_or_default(),
            holds: group.map(Group::reserved).or(idle_actor.map(|work| work.resources.clone())).unwrap_or_default(),
            shape: group.map(|group| phrases::bundles(&group.request())),
            job: case.job.clone(),
            creator_actor: group.and_then(|group| group.parent.clone()),
            idle_seconds: case.idle_for.map(|time| time / 1_000),
            actors: actors(&case.actors),
            would_start,
            decision: item.decision.clone(),
            reason: reason(case, &item.decision),
            command: (item.decision == Decision::Leave).then(|| {
                format!("rayfit reclaim {}{force} --yes{}", short_id(&case.id), fixes::removal_flags(snapshot, flags))
            }),
        }
    }
}
