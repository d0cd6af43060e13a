//! What waits, and who asked for it.

use std::collections::BTreeSet;

use rayfit_core::model::{Demand, Id, Inside, Kind, Labels, Replica, Resources, Snapshot, Strategy, supervised_job};
use schemars::JsonSchema;
use serde::Serialize;

use crate::phrases::{self, seconds};
use crate::{python, shapes};

#[derive(Serialize, JsonSchema)]
pub struct Waiting {
    /// What it asks for.
    pub summary: String,
    /// Who asks, where that is known.
    #[serde(skip)]
    pub who: Option<String>,
    #[schemars(with = "shapes::Kind")]
    kind: Kind,
    count: u64,
    #[schemars(with = "Vec<shapes::Resources>")]
    bundles: Vec<Resources>,
    #[schemars(with = "Option<shapes::Strategy>")]
    strategy: Option<Strategy>,
    label_selectors: Option<Vec<Labels>>,
    #[schemars(with = "Option<shapes::Inside>")]
    inside: Option<Inside>,
    ids: Vec<Id>,
    names: BTreeSet<String>,
    /// Serve's, where replicas wait.
    pub applications: BTreeSet<String>,
    deployments: BTreeSet<String>,
    /// Ray's job ids. An entrypoint has its job's submission id here until the job has a driver.
    jobs: BTreeSet<Id>,
    submission_ids: BTreeSet<String>,
    age_seconds: Option<u64>,
}

impl Waiting {
    /// Describes a demand, and who made it.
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
            names: waiters()
                .map(|waiter| &waiter.name)
                .filter(|name| !name.is_empty())
                .map(|name| phrases::bare_name(name))
                .collect(),
            applications: replicas().map(|replica| replica.application.to_owned()).collect(),
            deployments: replicas().map(|replica| replica.deployment.to_owned()).collect(),
            jobs: waiters().filter_map(|waiter| waiter.job.clone()).collect(),
            submission_ids: BTreeSet::new(),
            age_seconds: seconds(snapshot.age(demand.since())),
        };
        let submissions = waiting.jobs.iter().filter_map(|id| snapshot.job(id)?.submission_id());
        waiting.submission_ids = submissions.map(str::to_owned).collect();
        waiting.who = Some(waiting.describe_who(snapshot, demand)).filter(|who| !who.is_empty());
        waiting
    }

    /// Returns the jobs to which the waiting work belongs.
    pub fn jobs(&self) -> impl Iterator<Item = &Id> {
        self.jobs.iter()
    }

    fn describe_who(&self, snapshot: &Snapshot, demand: &Demand) -> String {
        let few = |mut items: Vec<String>| {
            let others = items.split_off(items.len().min(2)).len();
            phrases::and(items.into_iter().chain((others > 0).then(|| format!("{others} more"))))
        };
        let ids = self.ids.iter().filter(|_| self.kind == Kind::Group).map(|id| phrases::short_id(id).to_owned());
        let names =
            demand.waiters.iter().filter(|waiter| !waiter.name.is_empty()).map(|waiter| phrases::name(&waiter.name));
        let jobs: BTreeSet<&str> = {
            // An entrypoint's name has its job in it.
            let others = demand.waiters.iter().filter(|waiter| supervised_job(&waiter.name).is_none());
            others.filter_map(|waiter| phrases::job(snapshot, waiter.job.as_ref()?)).collect()
        };
        let parts = [
            few(names.collect::<BTreeSet<_>>().into_iter().collect()),
            Some(few(ids.collect())).filter(|ids| !ids.is_empty()).map(|ids| format!("id {ids}")).unwrap_or_default(),
            if jobs.is_empty() {
                String::new()
            } else {
                format!(
                    "job{} {}",
                    if jobs.len() == 1 { "" } else { "s" },
                    few(jobs.into_iter().map(str::to_owned).collect())
                )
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
