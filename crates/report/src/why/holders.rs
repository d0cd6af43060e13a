//! Who holds resources, and their jobs.

use std::collections::{BTreeSet, HashMap};

use rayfit_core::capacity;
use rayfit_core::model::{
    Group, GroupState, Id, JobKind, JobStatus, Kind, Millis, Replica, Resources, Snapshot, Source, Work,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::phrases::{self, seconds};
use crate::shapes;

/// On a large, full cluster every finding could name every holder. So a report has this many rows of them in all, or
/// [`MIN_ROWS`] for each finding if that is more.
const MAX_ROWS: usize = 5_000;
const MIN_ROWS: usize = 10;
/// Equal holders are looked for among this many holders for each row.
const HOLDERS_PER_ROW: usize = 40;

/// One group, or tasks or actors that are alike.
#[derive(Serialize, JsonSchema)]
pub struct Holder {
    pub summary: String,
    #[schemars(with = "shapes::Kind")]
    kind: Kind,
    count: u64,
    name: String,
    ids: Vec<Id>,
    /// What each one holds.
    #[schemars(with = "shapes::Resources")]
    resources: Resources,
    nodes: BTreeSet<Id>,
    /// Ray's job id. An entrypoint has its job's submission id here until the job has a driver.
    pub job: Option<Id>,
    submission_id: Option<String>,
    age_seconds: Option<u64>,
    idle_seconds: Option<u64>,
    #[serde(skip)]
    is_rays_own: bool,
}

/// Describes holders. Equal tasks and actors are described once, with their count.
pub fn holders(snapshot: &Snapshot, holders: &[capacity::Holder]) -> Vec<Holder> {
    first(snapshot, holders, usize::MAX)
}

/// Describes a finding's largest holders, and also returns how many it left out. A report's `findings` share its limit.
pub fn largest(snapshot: &Snapshot, holders: &[capacity::Holder], findings: usize) -> (Vec<Holder>, u64) {
    let rows = (MAX_ROWS / findings.max(1)).max(MIN_ROWS);
    let described = first(snapshot, &holders[..holders.len().min(rows * HOLDERS_PER_ROW)], rows);
    let left_out = holders.len() as u64 - described.iter().map(|holder| holder.count).sum::<u64>();
    (described, left_out)
}

fn first(snapshot: &Snapshot, holders: &[capacity::Holder], rows: usize) -> Vec<Holder> {
    let mut alike: Vec<(capacity::Holder, Vec<&Work>)> = Vec::new();
    let mut places = HashMap::new();
    for &holder in holders {
        let capacity::Holder::Work(index) = holder else {
            alike.push((holder, Vec::new()));
            continue;
        };
        let work = &snapshot.work[index];
        let place = *places.entry((work.kind, &work.name, &work.job, &work.resources)).or_insert_with(|| {
            alike.push((holder, Vec::new()));
            alike.len() - 1
        });
        alike[place].1.push(work);
    }
    alike.truncate(rows);
    let mut occupants: HashMap<&str, Vec<&Work>> = HashMap::new();
    if alike.iter().any(|(holder, _)| matches!(holder, capacity::Holder::Group(_))) {
        for (group, work) in snapshot.work.iter().filter_map(|work| Some((work.group()?, work))) {
            occupants.entry(group).or_default().push(work);
        }
    }
    let describe = |(holder, work): (capacity::Holder, Vec<&Work>)| match holder {
        capacity::Holder::Group(index) => {
            let group = &snapshot.groups[index];
            Holder::group(snapshot, group, occupants.get(group.id.as_str()).map_or(&[], Vec::as_slice))
        }
        capacity::Holder::Work(_) => Holder::work(snapshot, &work),
    };
    alike.into_iter().map(describe).collect()
}

/// `group 1f747ce41a51 "trainer"`
pub fn group_name(group: &Group) -> String {
    let name = if group.name.is_empty() { String::new() } else { format!(" {}", phrases::quoted(&group.name)) };
    if !phrases::is_rays_id(&group.id) {
        return "the group".to_owned();
    }
    format!("group {}{name}", phrases::short_id(&group.id))
}

impl Holder {
    /// `actor "trainer"`, or `3 tasks "step"`
    pub fn title(&self) -> String {
        match (self.kind, self.count) {
            (Kind::Group, _) => self.summary.split(": ").next().unwrap_or_default().to_owned(),
            _ if self.is_rays_own && self.count > 1 => format!("{} x {}", self.count, self.name),
            _ if self.is_rays_own => self.name.clone(),
            (Kind::Actor, 1) if Replica::named(&self.name).is_some() => {
                format!("a replica of {}", phrases::name(&self.name))
            }
            (Kind::Actor, 1) => {
                let id = self
                    .ids
                    .first()
                    .filter(|id| phrases::is_rays_id(id))
                    .map(|id| format!(" {}", phrases::short_id(id)));
                format!("actor{} {}", id.unwrap_or_default(), phrases::quoted(&self.name))
            }
            (Kind::Task, 1) => format!("task {}", phrases::quoted(&self.name)),
            (kind, count) => {
                format!("{} {}", phrases::work(kind, count), phrases::quoted(&self.name))
            }
        }
    }

    fn group(snapshot: &Snapshot, group: &Group, occupants: &[&Work]) -> Self {
        let (age, idle) = (snapshot.age(group.requested_at), snapshot.age(group.idle_since));
        let names: BTreeSet<_> = occupants.iter().map(|work| phrases::name(&work.name)).collect();
        let state = match (group.state, idle) {
            (GroupState::Rescheduling, _) => "lost a node".to_owned(),
            _ if !names.is_empty() => format!("runs {}", phrases::and(names)),
            _ if snapshot.source == Source::Text && group.has_occupant => "the work in it is not shown".to_owned(),
            _ if group.has_occupant => "has work waiting or starting".to_owned(),
            (_, Some(idle)) => format!("idle for {}", phrases::age(idle)),
            (_, None) => "runs nothing".to_owned(),
        };
        let facts = [
            Some(phrases::shape(&group.reserved())),
            Some(state),
            group.is_detached.then(|| "detached".to_owned()),
            group.creator_gone.then(|| "its creator is gone".to_owned()),
            of_job(snapshot, &group.job),
            age.map(|age| format!("{} old", phrases::age(age))),
        ];
        Self {
            summary: format!("{}: {}", group_name(group), facts.into_iter().flatten().collect::<Vec<_>>().join(", ")),
            kind: Kind::Group,
            count: 1,
            name: group.name.clone(),
            ids: vec![group.id.clone()],
            resources: group.reserved(),
            nodes: group.placed().map(|(_, node, _)| node.to_owned()).collect(),
            job: group.job.clone(),
            submission_id: submission_id(snapshot, &group.job),
            is_rays_own: false,
            age_seconds: seconds(age),
            idle_seconds: seconds(idle),
        }
    }

    fn work(snapshot: &Snapshot, alike: &[&Work]) -> Self {
        let first = alike[0];
        let age = snapshot.age(alike.iter().filter_map(|work| work.since).min());
        // Ray's own actors hold nothing but an entrypoint's resources, so any other that does is the user's.
        let role = phrases::role(&first.name).filter(|_| first.is_entrypoint() || !first.holds_resources());
        let idle_since: Option<Vec<Millis>> = alike.iter().map(|work| work.idle_since).collect();
        let idle = snapshot.age(idle_since.into_iter().flatten().max());
        let mut holder = Self {
            summary: String::new(),
            kind: first.kind,
            count: alike.len() as u64,
            name: role.clone().unwrap_or_else(|| first.name.clone()),
            ids: alike.iter().map(|work| work.id.clone()).filter(|id| !id.is_empty()).collect(),
            resources: first.resources.clone(),
            nodes: alike.iter().filter_map(|work| work.node.clone()).collect(),
            job: first.job.clone(),
            submission_id: submission_id(snapshot, &first.job),
            is_rays_own: role.is_some(),
            age_seconds: seconds(age),
            idle_seconds: seconds(idle),
        };
        let facts = [
            (!first.resources.is_empty())
                .then(|| format!("{}{}", phrases::shape(&first.resources), if alike.len() > 1 { " each" } else { "" })),
            holder
                .nodes
                .first()
                .filter(|_| holder.nodes.len() == 1)
                .map(|node| format!("node {}", phrases::node_id(node))),
            of_job(snapshot, &first.job).filter(|_| !first.is_entrypoint()),
            age.map(|age| format!("{} old", phrases::age(age))),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        holder.summary = if facts.is_empty() { holder.title() } else { format!("{}: {facts}", holder.title()) };
        holder
    }
}

fn of_job(snapshot: &Snapshot, job: &Option<Id>) -> Option<String> {
    phrases::job(snapshot, job.as_ref()?).map(|job| format!("job {job}"))
}

/// Returns the submission id of the job that an id refers to.
pub fn submission_id(snapshot: &Snapshot, job: &Option<Id>) -> Option<String> {
    snapshot.job(job.as_ref()?)?.submission_id().map(str::to_owned)
}

#[derive(Serialize, JsonSchema)]
pub struct Job {
    /// Ray's job id, as holders and waiting work have it. A submission with several drivers is listed for each.
    pub id: Id,
    pub entrypoint: String,
    pub has_ended: bool,
    submission_id: Option<String>,
    name: Option<String>,
    user: Option<String>,
    team: Option<String>,
    #[schemars(with = "shapes::JobState")]
    state: JobStatus,
    /// The id by which its user knows it, with its name, user and team.
    #[serde(skip)]
    pub label: String,
}

/// Describes each of these jobs once. The dashboard's own are left out, since they tell the user nothing.
pub fn jobs<'a>(snapshot: &Snapshot, ids: impl Iterator<Item = &'a Id>) -> Vec<Job> {
    let describe = |id: &Id| {
        let job = snapshot.job(id).filter(|job| job.kind != JobKind::Internal)?;
        let driver = job.drivers.iter().find(|driver| driver.id == *id);
        Some(Job {
            id: id.clone(),
            entrypoint: job.entrypoint.clone(),
            has_ended: driver.map_or(job.has_ended(), |driver| driver.has_ended),
            submission_id: job.submission_id().map(str::to_owned),
            name: job.name.clone(),
            user: job.user.clone(),
            team: job.team.clone(),
            state: job.status,
            label: phrases::job_label(job, job.has_ended()),
        })
    };
    ids.collect::<BTreeSet<_>>().into_iter().filter_map(describe).collect()
}
