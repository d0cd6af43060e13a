use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use rayfit_core::finding::Severity;
use rayfit_core::model::Snapshot;
use rayfit_engine::planning::{Answer, Question};
use rayfit_engine::preflight::{self, CheckOptions, Preflight};
use rayfit_formats::config::{File, Files};
use rayfit_formats::prices::PriceList;
use rayfit_formats::source::{self, Format};
use rayfit_formats::{Inputs, problem};
use rayfit_report::plan::Report;
use rayfit_report::{json, text};

use super::{Outcome, live};
use crate::args::Plan;
use crate::failure::Failure;
use crate::terminal;

/// A question, with what its inputs say about prices.
struct Posed {
    question: Question,
    /// A problem file states these.
    prices: BTreeMap<String, f64>,
    /// The machine of each node type that names one.
    instance_types: Vec<(String, String)>,
}

pub fn run(args: &Plan) -> Outcome {
    let PriceList { prices: mut listed, machines } = crate::prices::list(&args.prices, args.arm)?;
    let Posed { mut question, mut prices, instance_types } = pose(args, !machines.is_empty())?;
    question.check_size()?;
    for (node_type, instance_type) in instance_types {
        if let Some(&price) = listed.get(&instance_type) {
            listed.entry(node_type).or_insert(price);
        }
    }
    let names_a_type = question.problem.types.iter().any(|option| listed.contains_key(&option.name));
    if !machines.is_empty() && question.lacks_node_types() && !names_a_type {
        question.offer(&machines);
    }
    // The prices on the command line outrank a problem's own.
    let types: Vec<&str> = question.problem.types.iter().map(|option| option.name.as_str()).collect();
    prices.extend(crate::prices::for_types(&args.prices, listed, &types)?);
    question.set_prices(&prices)?;
    question.set_budget(args.budget)?;

    let answer = Answer::new(question);
    let report = Report::new(&answer);
    terminal::print(&if args.json { json::line(&report) } else { text::plan(&report, terminal::width()) })?;
    Ok(if answer.is_complete() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Reads the inputs. With a catalogue to buy from, work needs no cluster.
fn pose(args: &Plan, has_catalogue: bool) -> Result<Posed, Failure> {
    let typed = args.typed.workload();
    let mut inputs = Inputs::default();
    let mut folders = Vec::new();
    for path in &args.files {
        if path.is_dir() {
            folders.push(path.clone());
        } else if let Some(file) = read(path, &mut inputs)? {
            if args.files.len() > 1 || args.live.is_named() || typed.is_some() {
                return Err(Failure::Usage(format!("{} is a whole problem: give it alone", file.name)));
            }
            let stated =
                problem::read(&file.text).map_err(|error| Failure::Usage(format!("{}: {error}", file.name)))?;
            let question = Question::of_problem(stated.problem);
            return Ok(Posed { question, prices: stated.prices, instance_types: Vec::new() });
        }
    }

    let (Files(in_folders), _) = preflight::gather(&folders)?;
    let configs = inputs.only_configs().unwrap_or_else(|| inputs.configs().to_vec());
    let options = CheckOptions { typed, ..CheckOptions::default() };
    let preflight = Preflight::new(Files([configs, in_folders].concat()), None, options)?;
    if let Some(unread) = preflight.configs.unread.first() {
        return Err(Failure::Usage(unread.reason.clone()));
    }
    if let Some(fault) = preflight.configs.faults.iter().find(|fault| fault.severity == Severity::Error) {
        return Err(Failure::Usage(format!("{}; `rayfit check` shows where", fault.summary)));
    }

    let is_offline = args.live.address.is_none() && args.live.kube.resource()?.is_none();
    let question = match inputs.only_configs() {
        Some(_) if is_offline && !preflight.clusters.is_empty() => Question::of_files(&preflight)?,
        Some(_) if is_offline && has_catalogue && !preflight.configs.works.is_empty() => {
            Question::of_snapshot(&Snapshot::default(), &preflight.configs)?
        }
        None if is_offline => Question::of_snapshot(&inputs.into_snapshot()?, &preflight.configs)?,
        _ => Question::of_snapshot(&inputs.beside(|| live::snapshot(&args.live))?, &preflight.configs)?,
    };
    let node_types = preflight.configs.clusters.iter().flat_map(|it| it.spec.node_types.iter().zip(&it.groups));
    let named =
        node_types.filter_map(|(node_type, group)| Some((node_type.name.clone(), group.instance_type.clone()?)));
    Ok(Posed { question, prices: BTreeMap::new(), instance_types: named.collect() })
}

/// Returns a problem file, and adds anything else to the inputs.
fn read(path: &Path, inputs: &mut Inputs) -> Result<Option<File>, Failure> {
    let (name, unreadable) = (path.to_string_lossy(), |source| preflight::unreadable(path, source));
    let (format, whole) = source::open(path).and_then(source::sniff).map_err(unreadable)?;
    if format == Format::Problem {
        return Ok(Some(File::read(&name, whole).map_err(unreadable)?));
    }
    inputs.read(&name, whole)?;
    Ok(None)
}
