//! From what the user gives `plan` to one problem, with a name for each piece of work.

mod prices;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor, Read};
use std::path::Path;

use rayfit_core::check;
use rayfit_core::diagnose::{self, Code, Severity};
use rayfit_core::model::{Belief, Kind, Request, Snapshot, Workload};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_core::plan::{MOST_REQUESTS, Problem, Wanted};
use rayfit_formats::config::{File, Files, Manager, Target, Work};
use rayfit_formats::{Inputs, problem};

use crate::args;
use crate::commands::live;
use crate::failure::Failure;
use crate::lint::{self, Given, Lint, Pairing};
use crate::report::{Gap, phrases};

/// Enough of a file's start to tell a problem from the rest.
const SNIFFED: u64 = 1 << 16;

#[derive(Default)]
pub struct Question {
    pub problem: Problem,
    /// Empty for a problem file, whose demands and groups go by their index.
    pub works: Vec<Named>,
    pub is_priced: bool,
    /// What the plan assumes or does not know, in words.
    pub notes: Vec<String>,
}

pub struct Named {
    pub name: String,
    pub request: Request,
    pub wanted: Wanted,
}

pub fn question(args: &args::Plan) -> Result<Question, Failure> {
    let (mut question, stated_prices) = gather(args)?;
    let problem = &question.problem;
    let floor = problem.floor.bundles.iter().map(|(_, count)| *count).fold(0, u64::saturating_add);
    if problem.requests().max(floor) > MOST_REQUESTS {
        return Err(too_much());
    }
    question.is_priced = prices::apply(&mut question.problem, stated_prices, &args.prices)?;
    Ok(question)
}

fn too_much() -> Failure {
    Failure::Usage(format!("the counts of demands and bundles add up to more than {MOST_REQUESTS}, which is the limit"))
}

fn gather(args: &args::Plan) -> Result<(Question, BTreeMap<String, f64>), Failure> {
    let typed = args.typed.workload();
    let given = Given { typed, ..Given::default() };
    let mut inputs = Inputs::default();
    let mut folders = Vec::new();
    for path in &args.files {
        if path.is_dir() {
            folders.push(path.clone());
        } else if let Some(file) = read(path, &mut inputs)? {
            if args.files.len() > 1 || args.live.address.is_some() || given.typed.is_some() {
                return Err(Failure::Usage(format!("{} is a whole problem: give it alone", file.name)));
            }
            let stated =
                problem::read(&file.text).map_err(|error| Failure::Usage(format!("{}: {error}", file.name)))?;
            return Ok((Question { problem: stated.problem, ..Question::default() }, stated.prices));
        }
    }
    let lint = Lint::new(Files([inputs.configs(), &lint::gather(&folders)?.0.0].concat()), &given)?;
    if let Some(fault) = lint.configs.faults.iter().find(|fault| fault.severity == Severity::Error) {
        return Err(Failure::Usage(format!("{}; `rayfit check` shows where", fault.summary)));
    }
    let is_offline = args.live.address.is_none();
    let snapshot = match inputs.only_configs() {
        Some(_) if is_offline && !lint.pairings.is_empty() => return Ok((of_files(&lint)?, BTreeMap::new())),
        None if is_offline => inputs.into_snapshot()?,
        _ => inputs.beside(|| live::snapshot(&args.live))?,
    };
    // A manifest's own work is already in the snapshot, running or waiting.
    let extra: Vec<&Work> = lint.configs.works.iter().filter(|work| work.target == Target::Any).collect();
    Ok((of_snapshot(&snapshot, &extra)?, BTreeMap::new()))
}

/// A problem is returned, and anything else goes to the inputs.
fn read(path: &Path, inputs: &mut Inputs) -> Result<Option<File>, Failure> {
    let (name, unreadable) = (path.to_string_lossy(), |source| lint::unreadable(path, source));
    let mut source: Box<dyn Read> = match path == Path::new("-") {
        true => Box::new(io::stdin().lock()),
        false => Box::new(std::fs::File::open(path).map_err(unreadable)?),
    };
    let mut start = Vec::new();
    (&mut source).take(SNIFFED).read_to_end(&mut start).map_err(unreadable)?;
    let is_problem = problem::is_one(&File::read(&name, &start[..]).map_err(unreadable)?.text);
    let whole = Cursor::new(start).chain(source);
    if is_problem {
        return File::read(&name, whole).map(Some).map_err(unreadable);
    }
    inputs.read(&name, whole)?;
    Ok(None)
}

fn of_files(lint: &Lint) -> Result<Question, Failure> {
    let busy: Vec<&Pairing> = lint.pairings.iter().filter(|pairing| !pairing.works.is_empty()).collect();
    let Pairing { cluster, works, .. } = match (&busy[..], &lint.pairings[..]) {
        (&[only], _) | ([], [only]) => only,
        _ => {
            let titles = phrases::and(lint.pairings.iter().map(|pairing| &pairing.cluster.title));
            return Err(Failure::Usage(format!("a plan is for one cluster, and the files have {titles}")));
        }
    };
    let works: Vec<&Work> = works.iter().filter(|work| !work.workload.is_superseded).collect();
    let loads: Vec<(&Workload, u64)> = works.iter().map(|work| (&work.workload, work.workload.needed())).collect();
    let check::Posed { mut problem, offers, wanted } = check::pose(&cluster.supply, &loads).ok_or_else(too_much)?;
    // With no autoscaler the user sets `replicas`, up to the maximum.
    let is_by_hand = cluster.manager == Manager::KubeRay && !cluster.supply.autoscales;
    for (kind, group) in problem.types.iter_mut().zip(offers.iter().map(|&offer| &cluster.groups[offer])) {
        if is_by_hand && group.suspended_by.is_none() {
            kind.most = group.most.number().map_or(u64::MAX, |most| (most as u64).saturating_mul(kind.step));
        }
    }
    let totals: Vec<_> = works.iter().map(|work| work.workload.request.total()).collect();
    let is_open = |name: &&str| cluster.supply.offers.iter().any(|offer| offer.amount(name) == Belief::Unknown);
    let open: BTreeSet<&str> = totals.iter().flat_map(|total| total.names()).filter(is_open).collect();
    let notes = [
        (!open.is_empty())
            .then(|| format!("The files do not show each node's {}. It is taken to be enough.", phrases::or(open))),
        works
            .iter()
            .any(|work| work.workload.most > work.workload.needed())
            .then(|| "Autoscaled deployments are planned at their least number of replicas, or at one.".to_owned()),
        (!lint.configs.unchecked.is_empty() || works.is_empty())
            .then(|| "Some requests cannot be read from these files. `rayfit check` lists them.".to_owned()),
    ];
    let named =
        |(work, wanted): (&&Work, _)| Named { name: work.name.clone(), request: work.workload.request.clone(), wanted };
    let works = works.iter().zip(wanted).map(named).collect();
    Ok(Question { problem, works, is_priced: false, notes: notes.into_iter().flatten().collect() })
}

fn of_snapshot(snapshot: &Snapshot, extra: &[&Work]) -> Result<Question, Failure> {
    let mut question = Question { problem: diagnose::problem(snapshot), ..Question::default() };
    let mut want = |name: String, kind: Kind, request: Request, count| {
        let wanted = question.problem.want(kind, &request, count).ok_or_else(too_much)?;
        question.works.push(Named { name, request, wanted });
        Ok::<_, Failure>(())
    };
    // Work inside a group needs no room but the group's.
    for demand in snapshot.demands.iter().filter(|demand| demand.inside.is_none() && !demand.request.is_sum) {
        let names: BTreeSet<&String> =
            demand.waiters.iter().map(|waiter| &waiter.name).filter(|name| !name.is_empty()).collect();
        let name = match (names.is_empty(), demand.kind) {
            (false, _) => phrases::and(names.into_iter().map(|name| phrases::name(name))),
            (true, Kind::Group) => format!("the group of {}", phrases::bundles(&demand.request)),
            (true, _) => demand.request.bundles.iter().map(phrases::bundle).collect(),
        };
        want(name, demand.kind, demand.request.clone(), demand.count)?;
    }
    for (index, Work { name, workload, .. }) in extra.iter().enumerate() {
        want(name.clone(), workload.kind, check::capped(index, workload), workload.needed())?;
    }
    question.notes = notes(snapshot);
    Ok(question)
}

fn notes(snapshot: &Snapshot) -> Vec<String> {
    let codes: BTreeSet<Code> =
        diagnose::diagnose(snapshot, DEFAULT_STEPS).iter().map(|each| each.cause.code()).collect();
    let has_types = snapshot.autoscaler.as_ref().is_some_and(|autoscaler| !autoscaler.node_types.is_empty());
    let own = [
        (
            codes.contains(&Code::IdleReservation),
            "Idle placement groups hold room that waiting work could use. Before you pay for more, see `rayfit reclaim`.",
        ),
        (
            codes.contains(&Code::PlacerMiss),
            "Ray's placer misses an arrangement that this plan counts on. `rayfit why` gives the pins.",
        ),
        (
            snapshot.demands.iter().any(|demand| demand.request.is_sum),
            "Requests of which the text shows only a sum are left out.",
        ),
        (
            !has_types,
            "The node types are those seen running, with no limits. Give the cluster's manifest too, for all of them.",
        ),
    ];
    let own = own.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned());
    let gaps = snapshot.gaps.iter().filter(|gap| **gap != rayfit_core::model::Gap::NodeTypes);
    own.chain(gaps.map(|gap| format!("Not shown: {}", Gap::new(gap).summary))).collect()
}
