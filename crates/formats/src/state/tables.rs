//! Ray's tables, in one form for both the GCS and the dashboard.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::group_names;
use rayfit_core::model::*;

/// Amounts under Ray's own names, those for groups included.
pub type Raw = BTreeMap<String, f64>;

/// Ray's state as it was read, before it is joined into a snapshot.
#[derive(Default)]
pub struct Tables {
    /// The parts of the snapshot that need no joining.
    pub snapshot: Snapshot,
    pub nodes: Vec<NodeRow>,
    /// The groups, without their occupants and unused amounts, and with `idle_since` holding the moment of placement.
    pub groups: Vec<Group>,
    /// Groups whose strategy the source does not show.
    pub unknown_strategies: HashSet<Id>,
    pub actors: Vec<ActorRow>,
    pub tasks: Tasks,
    /// What each raylet has queued, by node. `None` where the source does not show it.
    pub queues: Option<BTreeMap<Shape, BTreeMap<Id, u64>>>,
    /// Nodes whose queue report is cut short.
    pub capped_nodes: HashSet<Id>,
    pub refused_shapes: BTreeSet<Bundle>,
    pub refused_groups: HashSet<Id>,
    /// Ended tasks and dead actors have been read, as far back as this moment.
    pub history_from: Option<Millis>,
    pub deaths: Vec<Death>,
    /// The snapshot is to have every job, and not only those that run or have left something behind.
    pub keeps_ended_jobs: bool,
}

/// A live node, with its amounts as Ray reports them.
pub struct NodeRow {
    /// The node, without its inventory.
    pub node: Node,
    pub total: Raw,
    /// The free amounts, in which Ray leaves out an exhausted resource. `None` if the source does not show them.
    pub free: Option<Raw>,
}

/// What a task or an actor asks for.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub inside: Option<Inside>,
    pub bundle: Bundle,
}

impl Shape {
    /// Builds a shape from Ray's resource names, which also encode the placement group and the bundle.
    pub fn new(raw: Raw, group: Option<Id>, selectors: Vec<Selector>) -> Self {
        let (resources, inside) = group_names::split(raw);
        // On old Ray, work that holds nothing shows its group only by id.
        let inside = inside.or(group.map(|group| Inside { group: Some(group), bundle: None }));
        Self { inside, bundle: Bundle::new(resources, selectors) }
    }

    /// Returns the shape that Ray schedules. An actor with no options holds nothing, yet needs a free CPU to be placed.
    pub fn to_be_placed(&self) -> Self {
        let mut shape = self.clone();
        if shape.bundle.resources.is_empty() {
            shape.bundle.resources.set(resource::CPU, Amount::ONE);
        }
        shape
    }

    /// Returns the id of the placement group that the work belongs to.
    pub fn group(&self) -> Option<&Id> {
        self.inside.as_ref()?.group.as_ref()
    }
}

/// How far a task or an actor has got, with Ray's states merged into five.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    AwaitingArguments,
    Queued,
    /// It has a worker: an actor is in its constructor, a task is about to run.
    Starting,
    Running,
    Ended,
}

/// An actor, from any source.
pub struct ActorRow {
    pub id: Id,
    pub name: String,
    pub class: String,
    pub progress: Progress,
    pub job: Option<Id>,
    /// Where it runs, or else the raylet at which it queues.
    pub node: Option<Id>,
    pub worker: Option<Id>,
    pub owner_worker: Option<Id>,
    pub is_detached: bool,
    pub shape: Shape,
    pub devices: BTreeMap<String, u32>,
    /// When it started, or for a dead one when it ended.
    pub since: Option<Millis>,
    /// For a dead one that had started, how long it lived.
    pub life: Option<Millis>,
    /// How often it has been restarted after its worker died.
    pub restarts: u64,
    /// When its state last changed.
    pub changed_at: Option<Millis>,
    /// The workers that it ran in before, oldest first, where Ray lists them.
    pub earlier_workers: Vec<Id>,
    /// For a dead one that nobody ended on purpose, Ray's message. It is not masked.
    pub crash: Option<String>,
    /// As JSON. It holds secrets, and serves only to mask them in its errors.
    pub runtime_env: String,
}

impl ActorRow {
    /// Returns its name, or else its class.
    pub fn shown_name(&self) -> &str {
        if self.name.is_empty() { &self.class } else { &self.name }
    }

    /// Returns its class, or nothing if that is the name by which it is shown.
    pub fn class_if_named(&self) -> String {
        if self.name.is_empty() { String::new() } else { self.class.clone() }
    }
}

/// Ray's task type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TaskKind {
    Plain,
    Constructor,
    Method,
    Driver,
}

/// A task, from any source.
pub struct TaskRow {
    pub id: Id,
    pub kind: TaskKind,
    pub name: String,
    /// Its function, or nothing if that is its name.
    pub function: String,
    pub progress: Progress,
    pub job: Option<Id>,
    pub parent_task: Option<Id>,
    pub actor: Option<Id>,
    pub worker: Option<Id>,
    pub has_failed: bool,
    pub node: Option<Id>,
    pub shape: Shape,
    /// When it reached its present state.
    pub since: Option<Millis>,
}

impl TaskRow {
    fn is_users_work(&self) -> bool {
        match self.kind {
            TaskKind::Driver => false,
            TaskKind::Plain => !self.name.ends_with(READY_PROBE),
            // Ray names these tasks `CLASS.METHOD`, with `NAME:` in front for a named actor's constructor.
            TaskKind::Constructor | TaskKind::Method => {
                let actor = self.name.split([':', '.']).next().unwrap_or_default();
                !is_internal_actor(actor)
            }
        }
    }
}

/// What queued tasks must share to be counted together.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub name: String,
    pub job: Option<Id>,
    pub parent_task: Option<Id>,
    pub function: String,
}

/// The task table, folded as it is read: it can hold a hundred thousand rows.
#[derive(Default)]
pub struct Tasks {
    pub running: Vec<TaskRow>,
    /// The number of queued tasks and when the earliest began to wait, by shape and origin.
    pub queued: BTreeMap<Shape, BTreeMap<Origin, (u64, Option<Millis>)>>,
    /// The parent task and the time of each actor's constructor, by actor.
    pub constructors: HashMap<Id, (Option<Id>, Option<Millis>)>,
    pub busy_actors: HashSet<Id>,
    /// Actors with a call to a method named `train`.
    pub training_actors: HashSet<Id>,
    pub groups_in_use: HashSet<Id>,
    pub last_end_in_group: HashMap<Id, Millis>,
    pub last_end_of_actor: HashMap<Id, Millis>,
    /// When each task outside a group ended, by job and name.
    pub ends: HashMap<(Option<Id>, String), Vec<Millis>>,
    /// The latest failed attempts.
    pub failed: Vec<FailedTask>,
    /// When each job's last task ended. Calls to Ray's own actors are left out, since they go on while a job is stuck.
    pub last_end_in_job: HashMap<Id, Millis>,
    /// The earliest end among tasks that succeeded. Ray drops these first, and keeps failed ones for much longer.
    pub earliest_end: Option<Millis>,
    /// The jobs whose driver is on record, as it is from the job's start until the GCS restarts.
    pub jobs: HashSet<Id>,
    /// The task that waits on `ready()`, by group.
    pub awaiting_group: HashMap<Id, Id>,
    pub probed: HashSet<Id>,
}

/// The task that old Ray's `ready()` runs inside the group. It does not count as an occupant.
const READY_PROBE: &str = "bundle_reservation_check_func";

impl Tasks {
    /// Folds one row into the summaries. Only starting and running tasks are kept whole.
    pub fn add(&mut self, task: TaskRow) {
        let has_ended = task.progress == Progress::Ended;
        self.jobs.extend(task.job.clone().filter(|_| task.kind == TaskKind::Driver));
        if has_ended && !task.has_failed && task.kind != TaskKind::Driver {
            self.earliest_end = earliest(self.earliest_end, task.since);
        }
        if let Some(job) = task.job.as_ref().filter(|_| has_ended && task.is_users_work())
            && task.since > self.last_end_in_job.get(job).copied()
        {
            self.last_end_in_job.insert(job.clone(), task.since.unwrap_or_default());
        }
        match (task.kind, &task.actor, task.shape.group()) {
            (TaskKind::Constructor, Some(actor), _) => {
                drop(self.constructors.insert(actor.clone(), (task.parent_task, task.since)))
            }
            (TaskKind::Method, Some(actor), _) if !has_ended => {
                self.busy_actors.extend((task.progress == Progress::Running).then(|| actor.clone()));
                self.training_actors.extend(task.name.ends_with(".train").then(|| actor.clone()));
            }
            (TaskKind::Method, Some(actor), _) => {
                let last = self.last_end_of_actor.entry(actor.clone()).or_default();
                *last = task.since.unwrap_or_default().max(*last);
            }
            (TaskKind::Constructor | TaskKind::Method | TaskKind::Driver, ..) => {}
            (_, _, Some(group)) if task.name.ends_with(READY_PROBE) => {
                self.probed.insert(group.clone());
                self.awaiting_group
                    .extend(task.parent_task.filter(|_| !has_ended).map(|parent| (group.clone(), parent)));
            }
            (_, _, Some(group)) if has_ended => {
                let last = self.last_end_in_group.entry(group.clone()).or_default();
                *last = task.since.unwrap_or_default().max(*last);
            }
            _ if has_ended => self.ends.entry((task.job, task.name)).or_default().extend(task.since),
            _ => self.add_unfinished(task),
        }
    }

    fn add_unfinished(&mut self, task: TaskRow) {
        self.groups_in_use.extend(task.shape.group().cloned());
        match task.progress {
            Progress::Starting | Progress::Running => self.running.push(task),
            Progress::Queued => {
                let (count, since) = self
                    .queued
                    .entry(task.shape)
                    .or_default()
                    .entry(Origin {
                        name: task.name,
                        job: task.job,
                        parent_task: task.parent_task,
                        function: task.function,
                    })
                    .or_default();
                (*count, *since) = (*count + 1, earliest(*since, task.since));
            }
            _ => {}
        }
    }
}

fn earliest(a: Option<Millis>, b: Option<Millis>) -> Option<Millis> {
    a.into_iter().chain(b).min()
}

impl Tables {
    /// The groups to which some live or waiting work belongs.
    pub fn groups_in_use(&self) -> HashSet<&Id> {
        let actors = self.actors.iter().filter(|actor| actor.progress != Progress::Ended).map(|actor| &actor.shape);
        let is_probe = |shape: &&Shape| {
            shape.bundle.resources.is_empty() && shape.group().is_some_and(|group| self.tasks.probed.contains(group))
        };
        let queued = self.queues.iter().flat_map(BTreeMap::keys).filter(|shape| !is_probe(shape));
        actors.chain(queued).filter_map(Shape::group).chain(&self.tasks.groups_in_use).collect()
    }

    /// Returns the groups that have not been removed and to which no live or waiting work belongs.
    pub fn unoccupied(&self) -> impl Iterator<Item = &Group> {
        let in_use = self.groups_in_use();
        self.groups.iter().filter(move |group| group.state != GroupState::Removed && !in_use.contains(&group.id))
    }

    /// Returns a table's rows, or records a gap and returns none if reading it failed. This is for the task and job
    /// tables, without which the rest is still useful.
    pub fn or_gap<Rows: Default>(&mut self, table: Table, rows: Result<Rows, impl ToString>) -> Rows {
        rows.unwrap_or_else(|error| {
            self.snapshot.gaps.push(Gap::Unreadable { table, reason: error.to_string() });
            Rows::default()
        })
    }

    /// Does the same for failed tasks or dead actors, which share one gap.
    pub fn deaths_or_gap<Row>(&mut self, rows: Result<Vec<Row>, impl ToString>) -> Vec<Row> {
        rows.unwrap_or_else(|error| {
            if !self.snapshot.gaps.iter().any(|gap| matches!(gap, Gap::Deaths { .. })) {
                self.snapshot.gaps.push(Gap::Deaths { reason: error.to_string() });
            }
            Vec::new()
        })
    }
}

/// Returns a node's labels with its id under the key that current Ray uses, whatever the version of Ray.
pub fn labels(mut labels: Labels, node: &str) -> Option<Labels> {
    labels.remove("ray.io/node_id");
    labels.insert(NODE_ID_LABEL.to_owned(), node.to_owned());
    Some(labels)
}

/// Returns a hex id, or `None` if it is empty, not hex, or Ray's nil id of all `f`.
pub fn id(hex: String) -> Option<Id> {
    (hex.bytes().all(|byte| byte.is_ascii_hexdigit()) && hex.bytes().any(|byte| byte != b'f')).then_some(hex)
}

/// Returns the actor whose method or constructor a task is. A task's id is 8 bytes of its own, 12 of its actor's and 4
/// of its job's.
pub fn actor_of_task(task: &str) -> Option<Id> {
    id(task.get(16..40)?.to_owned()).and(task.get(16..).map(str::to_owned))
}

/// Returns a time, or `None` for the 0 that Ray writes when it is unset.
pub fn time(millis: u64) -> Option<Millis> {
    (millis > 0).then_some(millis)
}

/// Returns when a group was placed, or for a pending one when it was asked for. `None` for one that was removed first.
pub fn placed_at(state: GroupState, requested_at: Option<Millis>, latency_us: u64) -> Option<Millis> {
    requested_at.filter(|_| state != GroupState::Removed || latency_us > 0).map(|at| at + latency_us / 1_000)
}

/// Returns Ray's message about an actor's death, unless it says that the actor was ended on purpose or with its owner.
pub fn crash(message: String) -> Option<String> {
    const EXITS: [&str; 3] = ["SYSTEM_ERROR", "USER_ERROR", "NODE_OUT_OF_MEMORY"];
    let is_crash = EXITS.iter().any(|exit| message.contains(&format!("Worker exit type: {exit}")));
    is_crash.then_some(message)
}

/// Ray's `ErrorType`, as far as it matters here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TaskError {
    /// Its worker or its actor has died.
    Died,
    Exception,
    OutOfMemory,
    WorkerStart,
    Other,
}

/// One attempt at a task that has failed.
pub struct FailedTask {
    pub kind: TaskKind,
    pub name: String,
    pub job: Option<Id>,
    pub actor: Option<Id>,
    pub worker: Option<Id>,
    pub at: Millis,
    pub error: TaskError,
    pub message: String,
}

/// One failure of one task or actor.
pub struct Death {
    pub kind: Kind,
    pub name: String,
    pub job: Option<Id>,
    pub actor: Option<Id>,
    pub at: Millis,
    /// How many times this actor has been restarted.
    pub restarts: u64,
    pub error: LastError,
}
