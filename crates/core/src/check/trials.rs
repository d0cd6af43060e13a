//! Tune's trials: whether their workers have room in their bundles, and how many can run at once.

use std::rc::Rc;

use super::combined::Load;
use super::trial::{Extent, Trial, Trust};
use crate::diagnose::Severity;
use crate::model::{
    Amount, Bundle, Constraint, Kind, Labels, Request, Resources, Strategy, Supply, Unlisted, Workload, resource,
};
use crate::place::{self, Host, Room};
use crate::search::least;

/// What runs inside a trial's group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Crew {
    /// The trial's own process takes no bundle. Otherwise it takes all of the first.
    pub has_empty_head: bool,
    /// What the code in the trial's own process counts on.
    pub main: Resources,
    pub workers: Vec<Worker>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Worker {
    pub resources: Resources,
    /// The one bundle that it may use, if it is tied to one.
    pub index: Option<usize>,
    /// It needs the node of the worker before it, so a fix gives the two one bundle.
    pub joins_previous: bool,
}

pub struct Outgrown {
    /// How many of the workers start.
    pub room_for: u64,
    /// The devices that the trial's own process counts on and does not get.
    pub main_lacks: Resources,
    /// The trial's own bundle, which may be empty, and then one for each worker.
    pub enough: Request,
}

pub fn outgrown(group: &Request, crew: &Crew, steps: u64) -> Option<Outgrown> {
    const INDEX: &str = "index";
    let host = |(index, bundle): (usize, &Bundle)| Host {
        labels: Some(Rc::new(Labels::from([(INDEX.to_owned(), index.to_string())]))),
        ..Host::added(&bundle.resources, Unlisted::Absent, 1)
    };
    let room = Room::of(group.bundles.iter().enumerate().skip(usize::from(!crew.has_empty_head)).map(host).collect());
    let tied = |Worker { resources, index, .. }: &Worker| {
        let selector = index.iter().map(|index| Constraint::parse(INDEX, &index.to_string())).collect();
        Bundle::new(resources.clone(), vec![selector])
    };
    let workers: Vec<Bundle> = crew.workers.iter().map(tied).collect();
    let first = |count: u64| Request::new(workers[..count as usize].to_vec(), Strategy::Pack);
    let too_many = least(workers.len() as u64, |count| place::solve(&first(count), &room, steps).is_no());

    let mut head = group.bundles.first().filter(|_| !crew.has_empty_head).cloned().unwrap_or_default();
    let main_lacks = crew.main.only(resource::is_per_device).minus(&head.resources);
    head.resources.raise_to(&crew.main);
    // Ties count the trial's own bundle, which Tune drops if it is empty.
    if head.resources.is_empty() && crew.workers.iter().any(|worker| worker.index.is_some()) {
        head.resources.set(resource::CPU, Amount::ONE);
    }
    let together = crew.workers.chunk_by(|_, next| next.joins_previous);
    let bundles =
        together.map(|workers| Bundle::from(workers.iter().map(|worker| &worker.resources).sum::<Resources>()));
    let enough = group.with_bundles([head].into_iter().chain(bundles).collect());
    let room_for = too_many.map_or(workers.len() as u64, |count| count - 1);
    (too_many.is_some() || !main_lacks.is_empty()).then_some(Outgrown { room_for, main_lacks, enough })
}

/// How many trials fit at once and still leave room for `beside`. `None` if nothing known sets a limit.
pub fn at_once(supply: &Supply, trials: &Workload, beside: Option<&Request>, steps: u64) -> Option<u64> {
    const MOST_BUNDLES: u64 = 16_384;
    let trial = Trial { supply, steps: steps / 32 };
    let beside = beside.map(|request| Workload::once(Kind::Group, request.clone()));
    let is_too_many = |count| {
        let other = beside.iter().map(|workload| Load { index: 1, workload, count: 1 });
        let loads: Vec<Load> = [Load { index: 0, workload: trials, count }].into_iter().chain(other).collect();
        trial.fit_all(&loads, Trust::Likely, Extent::Advertised).is_no()
    };
    let most = trials.most.min(MOST_BUNDLES / trials.request.bundles.len().max(1) as u64);
    let limit = if supply.has_unlisted_types { None } else { least(most, is_too_many).map(|count| count - 1) };
    limit.or((most == trials.most && !supply.has_unlisted_types).then_some(most))
}

/// Trials that leave no room for a group that each of them goes on to make.
pub struct Starved<'a> {
    pub run: &'a Request,
    /// How many trials may run at once and leave room for it.
    pub safe: u64,
    pub severity: Severity,
}

/// Tune starts every trial that fits, `at_once` of them, and does not know of the groups in `starts`.
pub fn starved<'a>(
    supply: &Supply,
    trials: &Workload,
    at_once: u64,
    starts: &'a [Request],
    steps: u64,
) -> Option<Starved<'a>> {
    let fits_alone = |run: &&Request| {
        !super::is_blocked(&super::check(supply, &[Workload::once(Kind::Group, (*run).clone())], steps / 16), 0)
    };
    let beside = |run| Some((self::at_once(supply, trials, Some(run), steps)?, run));
    let (safe, run) = starts.iter().filter(fits_alone).filter_map(beside).min()?;
    let severity = if safe == 0 { Severity::Error } else { Severity::Warning };
    (at_once > safe).then_some(Starved { run, safe, severity })
}
