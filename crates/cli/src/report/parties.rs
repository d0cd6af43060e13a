//! Who waits, and who holds.

use std::collections::{BTreeSet, HashMap};

use rayfit_core::diagnose;
use rayfit_core::model::{
    Demand, Group, GroupState, Id, Inside, Kind, Labels, Millis, Replica, Resources, Snapshot, Source, Strategy, Work,
};
use serde::Serialize;

use super::{phrases, python};

fn seconds(age: Option<Millis>) -> Option<u64> {
    age.map(|millis| millis / 1_000)
}

#[derive(Serialize)]
pub struct Waiting {
    /// What it asks for.
    pub summary: String,
    /// Who asks, where that is known.
    #[serde(skip)]
    pub who: Option<String>,
    kind: Kind,
    count: u64,
    bundles: Vec<Resources>,
    strategy: Option<Strategy>,
    label_selectors: Option<Vec<Labels>>,
    inside: Option<Inside>,
    ids: Vec<Id>,
    names: BTreeSet<String>,
    /// Serve's, where replicas wait.
    pub applications: BTreeSet<String>,
    deployments: BTreeSet<String>,
    jobs: BTreeSet<Id>,
    age_seconds: Option<u64>,
}

impl Waiting {
    pub fn new(snapshot: &Snapshot, demand: &Demand) -> Self {
        let waiters = || demand.waiters.iter();
        let replicas = || waiters().filter_map(|waiter| Replica::named(&waiter.name));
        let strategy = (demand.kind == Kind::Group && demand.unseen.is_none() && !demand.request.is_sum)
            .then_some(demand.request.strategy);
        let mut waiting = Self {
            summary: what(demand, strategy),
            who: None,
            kind: demand.kind,
            count: demand.count,
            bundles: demand.request.bundles.iter().map(|bundle| bundle.resources.clone()).collect(),
            strategy,
            label_selectors: python::selectors(&demand.request),
            inside: demand.inside.clone(),
            ids: waiters().filter_map(|waiter| waiter.id.clone()).collect(),
            names: waiters().map(|waiter| &waiter.name).filter(|name| !name.is_empty()).cloned().collect(),
            applications: replicas().map(|replica| replica.application.to_owned()).collect(),
            deployments: replicas().map(|replica| replica.deployment.to_owned()).collect(),
            jobs: waiters().filter_map(|waiter| waiter.job.clone()).collect(),
            age_seconds: seconds(snapshot.age(demand.since())),
        };
        waiting.who = Some(waiting.describe_who()).filter(|who| !who.is_empty());
        waiting
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Id> {
        self.jobs.iter()
    }

    fn describe_who(&self) -> String {
        let few = |mut items: Vec<String>| {
            let others = items.split_off(items.len().min(2)).len();
            phrases::and(items.into_iter().chain((others > 0).then(|| format!("{others} more"))))
        };
        let ids = self.ids.iter().filter(|_| self.kind == Kind::Group).map(|id| phrases::short_id(id).to_owned());
        let parts = [
            few(self.names.iter().map(|name| phrases::name(name)).collect::<BTreeSet<_>>().into_iter().collect()),
            Some(few(ids.collect())).filter(|ids| !ids.is_empty()).map(|ids| format!("id {ids}")).unwrap_or_default(),
            if self.jobs.is_empty() {
                String::new()
            } else {
                format!("job {}", few(self.jobs.iter().cloned().collect()))
            },
            self.age_seconds.map(|seconds| format!("for {}", phrases::age(seconds * 1_000))).unwrap_or_default(),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    }
}

fn what(demand: &Demand, strategy: Option<Strategy>) -> String {
    let request = &demand.request;
    if request.is_sum {
        return format!("{} in all", phrases::shape(&request.total()));
    }
    if demand.kind == Kind::Group {
        let within = request.same_label.as_ref().map(|key| format!("within one {key}"));
        let groups = (demand.count > 1).then(|| format!("({} such groups)", demand.count));
        let parts = [Some(phrases::bundles(request)), strategy.map(|s| s.name().to_owned()), within, groups];
        return parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    }
    let place = match &demand.inside {
        None => String::new(),
        Some(Inside { group: None, .. }) => " in a placement group".to_owned(),
        Some(Inside { group: Some(id), .. }) if !phrases::is_rays_id(id) => " in a placement group".to_owned(),
        Some(Inside { group: Some(id), bundle: None }) => {
            format!(" in group {}", phrases::short_id(id))
        }
        Some(Inside { group: Some(id), bundle: Some(index) }) => {
            format!(" in bundle {index} of group {}", phrases::short_id(id))
        }
    };
    let needs = phrases::and(request.bundles.iter().map(phrases::bundle));
    format!("{} of {needs}{place}", phrases::work(demand.kind, demand.count))
}

/// One group, or tasks or actors that are alike.
#[derive(Serialize)]
pub struct Holder {
    pub summary: String,
    kind: Kind,
    count: u64,
    name: String,
    ids: Vec<Id>,
    /// What each one holds.
    resources: Resources,
    nodes: BTreeSet<Id>,
    pub job: Option<Id>,
    age_seconds: Option<u64>,
    idle_seconds: Option<u64>,
}

pub fn holders(snapshot: &Snapshot, holders: &[diagnose::Holder]) -> Vec<Holder> {
    let mut tenants: HashMap<&str, Vec<&Work>> = HashMap::new();
    if holders.iter().any(|holder| matches!(holder, diagnose::Holder::Group(_))) {
        snapshot
            .work
            .iter()
            .filter_map(|work| Some((work.group()?, work)))
            .for_each(|(id, work)| tenants.entry(id).or_default().push(work));
    }
    let mut alike: Vec<(diagnose::Holder, Vec<&Work>)> = Vec::new();
    let mut places = HashMap::new();
    for &holder in holders {
        let diagnose::Holder::Work(index) = holder else {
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
    let describe = |(holder, work): (diagnose::Holder, Vec<&Work>)| match holder {
        diagnose::Holder::Group(index) => {
            let group = &snapshot.groups[index];
            Holder::group(snapshot, group, tenants.get(group.id.as_str()).map_or(&[], Vec::as_slice))
        }
        diagnose::Holder::Work(_) => Holder::work(snapshot, &work),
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
            (Kind::Actor, 1) => format!(
                "{} {}",
                if Replica::named(&self.name).is_some() { "a replica of" } else { "actor" },
                phrases::name(&self.name)
            ),
            (Kind::Task, 1) => format!("task {}", phrases::quoted(&self.name)),
            (kind, count) => {
                format!("{} {}", phrases::work(kind, count), phrases::quoted(&self.name))
            }
        }
    }

    fn group(snapshot: &Snapshot, group: &Group, tenants: &[&Work]) -> Self {
        let (age, idle) = (snapshot.age(group.requested_at), snapshot.age(group.idle_since));
        let names: BTreeSet<_> = tenants.iter().map(|work| phrases::name(&work.name)).collect();
        let state = match (group.state, idle) {
            (GroupState::Rescheduling, _) => "lost a node".to_owned(),
            _ if !names.is_empty() => format!("runs {}", phrases::and(names)),
            _ if snapshot.source == Source::Text && group.has_tenant => "its tenants are not shown".to_owned(),
            _ if group.has_tenant => "has work waiting or starting".to_owned(),
            (_, Some(idle)) => format!("idle for {}", phrases::age(idle)),
            (_, None) => "runs nothing".to_owned(),
        };
        let facts = [
            Some(phrases::shape(&group.reserved())),
            Some(state),
            group.is_detached.then(|| "detached".to_owned()),
            group.creator_gone.then(|| "its creator is gone".to_owned()),
            group.job.as_ref().map(|job| format!("job {job}")),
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
            age_seconds: seconds(age),
            idle_seconds: seconds(idle),
        }
    }

    fn work(snapshot: &Snapshot, alike: &[&Work]) -> Self {
        let first = alike[0];
        let age = snapshot.age(alike.iter().filter_map(|work| work.since).min());
        let mut holder = Self {
            summary: String::new(),
            kind: first.kind,
            count: alike.len() as u64,
            name: first.name.clone(),
            ids: alike.iter().map(|work| work.id.clone()).filter(|id| !id.is_empty()).collect(),
            resources: first.resources.clone(),
            nodes: alike.iter().filter_map(|work| work.node.clone()).collect(),
            job: first.job.clone(),
            age_seconds: seconds(age),
            idle_seconds: None,
        };
        let facts = [
            (!first.resources.is_empty())
                .then(|| format!("{}{}", phrases::shape(&first.resources), if alike.len() > 1 { " each" } else { "" })),
            holder
                .nodes
                .first()
                .filter(|_| holder.nodes.len() == 1)
                .map(|node| format!("node {}", phrases::node_id(node))),
            first.job.as_ref().map(|job| format!("job {job}")),
            age.map(|age| format!("{} old", phrases::age(age))),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        holder.summary = if facts.is_empty() { holder.title() } else { format!("{}: {facts}", holder.title()) };
        holder
    }
}

#[derive(Serialize)]
pub struct Job {
    pub id: Id,
    pub entrypoint: String,
    pub has_ended: bool,
}

pub fn jobs<'a>(snapshot: &Snapshot, ids: impl Iterator<Item = &'a Id>) -> Vec<Job> {
    let known = ids.collect::<BTreeSet<_>>().into_iter().filter_map(|id| snapshot.job(id));
    // Serve deploys from the dashboard's own process, whose command line tells the user nothing.
    let known =
        known.filter(|job| !job.entrypoint.starts_with("ray-dashboard") && !job.entrypoint.contains("ray/dashboard/"));
    known.map(|job| Job { id: job.id.clone(), entrypoint: job.entrypoint.clone(), has_ended: job.has_ended }).collect()
}
