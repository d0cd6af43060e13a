//! Turns the command lines in manifests, in scripts and after `--` into work.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rayfit_core::finding::{Code, Severity};
use rayfit_core::model::{Kind, Request, Resources, Workload};

use super::{ConfigError, Configs, Fault, Field, File, Files, Hidden, Origin, Role, Spot, Target, Work, slurm};
use crate::command::{self, Command, Driver, Line, Obstacle, Part, Version, Versions, Written};
use crate::job_submit::JobSubmit;
use crate::limits;
use crate::queue::JobRequest;
use crate::shell::{self, Call, Environment, Folder, ShellError, Source, Word};

/// A setting is looked for this many bytes after the start of the string or the array that holds it.
const SEARCHED_BYTES: usize = 1 << 16;

/// Text for a shell that was found in the input, and is not read yet.
#[derive(Clone)]
pub struct Script {
    pub(super) place: Place,
    pub(super) source: Source,
    pub(super) environment: Environment,
    pub(super) versions: Versions,
    pub(super) driver: Driver,
    pub(super) target: Target,
    /// The work that stands for what the job's entrypoint holds.
    pub(super) entrypoint: Option<usize>,
}

/// Where a script stands.
#[derive(Clone, PartialEq, Eq)]
pub enum Place {
    /// After `--` on rayfit's own command line.
    Typed,
    /// A file of its own.
    File { name: String, spot: Spot },
    /// The entrypoint of the RayJob with this title.
    Entrypoint { owner: String, spot: Spot },
    /// A container. It `has_ray_gpus` if its GPUs are known to be those that Ray counts for its node.
    Container { owner: String, spot: Spot, has_ray_gpus: bool },
}

/// A framework's command that a script starts.
pub struct Launch {
    pub command: Command,
    pub place: Place,
    /// What tells it from other launches in a report, such as ` in RayJob demo`. It is empty for a typed command.
    pub suffix: String,
    /// Where the settings that size it are written.
    pub spots: Vec<Spot>,
    /// It surely starts, and with the settings that were read.
    pub is_certain: bool,
    /// Its script starts a Ray of its own first.
    pub starts_ray: bool,
}

/// A script or a command whose needs could not be worked out.
pub struct Unjudged {
    pub place: Place,
    /// The setting whose value is not known. `None` if no known program is started.
    pub setting: Option<String>,
}

/// One part of a launch, as a work's origin.
#[derive(Clone)]
pub struct Launched {
    pub launch: Rc<Launch>,
    index: usize,
}

impl Launched {
    /// Returns the part that the work stands for.
    pub fn part(&self) -> &Part {
        &self.launch.command.asks.parts[self.index]
    }
}

impl Work {
    /// Describes what a submitted job's entrypoint holds. One job may end before the next, so these do not add up.
    pub(super) fn of_entrypoint(name: String, held: Resources, target: Target, origin: Origin) -> Self {
        let workload = Workload { is_transient: true, ..Workload::once(Kind::Actor, Request::single(held.into())) };
        Self { name, application: None, workload, target, origin: Origin { is_entrypoint: true, ..origin } }
    }

    /// Returns true if it is no request, but room that a framework looks for before it asks.
    pub fn is_condition(&self) -> bool {
        self.origin.launched.as_ref().is_some_and(|launched| launched.part().role == command::Role::Condition)
    }

    /// Returns where a file describes it, if one does.
    pub fn spot(&self) -> Option<Spot> {
        self.origin.heading.as_ref().map(Field::key_spot).or_else(|| self.launch()?.place.spot().map(Spot::start_only))
    }

    /// Returns the command that makes the request, if one does.
    pub fn launch(&self) -> Option<&Rc<Launch>> {
        self.origin.launched.as_ref().map(|launched| &launched.launch)
    }
}

impl Place {
    /// Returns the start of its text in a file.
    pub fn spot(&self) -> Option<Spot> {
        match self {
            Self::Typed => None,
            Self::File { spot, .. } | Self::Entrypoint { spot, .. } | Self::Container { spot, .. } => Some(*spot),
        }
    }

    /// Returns the name of its file or its resource.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Typed => None,
            Self::File { name, .. } | Self::Entrypoint { owner: name, .. } | Self::Container { owner: name, .. } => {
                Some(name)
            }
        }
    }

    /// Returns the words that follow the name of its work, such as ` in RayJob demo`.
    fn within(&self) -> String {
        self.name().map(|name| format!(" in {name}")).unwrap_or_default()
    }

    /// Returns true if the user has asked for this very script to be checked.
    pub fn is_named(&self) -> bool {
        matches!(self, Self::Typed | Self::File { .. })
    }
}

impl Script {
    pub(super) fn new(place: Place, source: Source) -> Self {
        let (environment, versions, driver, target) = Default::default();
        Self { place, source, environment, versions, driver, target, entrypoint: None }
    }

    /// Describes a command that would run in the working directory with these environment variables.
    pub fn typed(words: &[String], variables: impl Iterator<Item = (String, String)>) -> Self {
        let words = words.iter().map(|text| Word::new(text, None)).collect();
        let environment = Environment {
            variables: variables.collect(),
            hidden_prefix: None,
            folder: Some(Folder::Disk(PathBuf::new())),
        };
        Self { environment, ..Self::new(Place::Typed, Source::Words(words)) }
    }

    /// Describes the entrypoint of a submitted job, which runs in `folder` if it has a working directory.
    pub fn submitted(request: &JobRequest, folder: Option<Folder>) -> Self {
        let variables = request.variables().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let is_on_head = request.entrypoint_bundle().is_ok_and(|bundle| bundle == Default::default());
        Self {
            environment: Environment { variables, hidden_prefix: None, folder },
            driver: if is_on_head { Driver::Head } else { Driver::Anywhere },
            ..Self::new(Place::Typed, Source::Words(vec![Word::new(&request.entrypoint, None)]))
        }
    }

    /// Describes the file with this index, if it is a shell script or a Slurm batch file that was named.
    pub(super) fn of_file(index: usize, file: &File) -> Option<Self> {
        let has_ending = [".sh", ".bash", ".slurm", ".sbatch"].iter().any(|ending| file.name.ends_with(ending));
        let first_line = file.text.lines().next().unwrap_or_default();
        let names_shell = first_line.starts_with("#!") && first_line.split([' ', '/']).any(|word| word.ends_with("sh"));
        let is_script = has_ending || names_shell || first_line.starts_with("#SBATCH");
        if !is_script || !matches!(file.role, Role::Given | Role::Sealed) {
            return None;
        }
        let place = Place::File { name: file.name.clone(), spot: Spot { file: index, start: 0, end: 0 } };
        let mut script = Self::new(place, Source::Script(file.text.to_string()));
        let folder = file.path.as_deref().and_then(Path::parent).filter(|_| file.role == Role::Given);
        script.environment.folder = folder.map(|folder| Folder::Disk(folder.to_owned()));
        Some(script)
    }
}

/// Reads the scripts that `configs` holds into its launches and works. `version` is the one that the user has named.
pub fn read_scripts(files: &Files, configs: &mut Configs, version: Option<Version>) -> Result<(), ConfigError> {
    for mut script in std::mem::take(&mut configs.scripts) {
        script.versions.chosen = version;
        let allocation = if let Source::Script(text) = &script.source { slurm::Allocation::read(text) } else { None };
        if let Some(allocation) = &allocation {
            allocation.export(&mut script.environment);
        }
        let calls = match (shell::calls(&script.source, &script.environment, &command::VARIABLES), &script.place) {
            (Ok(calls), _) => calls,
            (Err(ShellError::TooMuch(limit)), _) if script.place.is_named() => return Err(limit.into()),
            (Err(ShellError::Syntax { line }), Place::File { name, .. }) => {
                let reason = "a shell cannot parse this; if it is a template, fill it in first".to_owned();
                return Err(ConfigError::Syntax { file: name.clone(), line, reason });
            }
            (Err(_), _) => continue,
        };
        if let Some(cluster) = allocation.and_then(|allocation| allocation.cluster(script.place.name()?, &calls)) {
            script.target = Target::Cluster(configs.clusters.len());
            configs.clusters.push(cluster);
        }
        read_calls(files, configs, script, &calls)?;
    }
    Ok(())
}

fn read_calls(files: &Files, configs: &mut Configs, mut script: Script, calls: &[Call]) -> Result<(), ConfigError> {
    let words = calls.iter().flat_map(|call| &call.words);
    words
        .filter(|word| word.text.contains(':') || word.text.contains("=="))
        .for_each(|word| script.versions.note(&word.text));
    let folder = script.environment.folder.as_ref();
    let find = |(at, call)| Some((Line::find(call, &script.versions, script.driver, folder)?, at));
    let lines: Vec<(Line, usize)> =
        calls.iter().enumerate().filter_map(find).take(limits::LAUNCHES.max() as usize + 1).collect();
    limits::LAUNCHES.check(lines.len())?;

    let (place, has_several) = (&script.place, lines.len() > 1);
    let mut entrypoints = entrypoints(calls)?;
    let mut has_known_program = false;
    for (number, (line, call)) in (1..).zip(lines) {
        let is_certain = calls[call].is_certain && !line.is_open();
        let mut command = match Command::read(line) {
            Ok(command) => command,
            Err(Obstacle::Program) => continue,
            Err(Obstacle::TooMuch(limit)) => return Err(limit.into()),
            Err(Obstacle::Unknown(setting)) => {
                has_known_program = true;
                configs.unjudged.push(Unjudged { place: place.clone(), setting: Some(setting) });
                continue;
            }
            Err(Obstacle::NotPositive(setting)) => {
                has_known_program = true;
                configs.faults.push(fault(
                    place,
                    format!("{setting} must be a whole number, 1 or more"),
                    None,
                    is_certain,
                ));
                continue;
            }
        };
        if command.asks.is_local() && matches!(place, Place::Container { has_ray_gpus: false, .. }) {
            continue;
        }
        has_known_program = true;
        if let Some(refusal) = &command.asks.refusal {
            configs.faults.push(fault(place, refusal.summary.clone(), Some(refusal.advice.clone()), is_certain));
        }
        if let Some((_, engine)) = command.asks.engine.as_mut().filter(|_| command.line.is_open()) {
            engine.unmodelled.get_or_insert("the words that could not be read".to_owned());
        }
        if command.counts_entrypoint() {
            entrypoints.remove(&call);
        }
        let within = place.within();
        let locate = |written| locate(files, place.spot()?, written);
        let launch = Launch {
            suffix: if has_several { format!("{within} (command {number})") } else { within },
            spots: command.sizing.iter().filter_map(locate).collect(),
            starts_ray: calls.iter().any(|call| slurm::ray_start(call).is_some()),
            place: place.clone(),
            command,
            is_certain,
        };
        add_works(configs, &script, Rc::new(launch));
    }
    // Ray must place an entrypoint whatever it runs.
    for held in entrypoints.into_values() {
        let name = format!("the entrypoint{}", place.within());
        configs.works.push(Work::of_entrypoint(name, held, script.target.clone(), Origin::default()));
    }
    match place {
        Place::Entrypoint { spot, .. } if has_known_program => {
            configs.unchecked.retain(|each| each.subject != Hidden::JobCode || each.spot != *spot);
        }
        _ if !has_known_program && place.is_named() => {
            configs.unjudged.push(Unjudged { place: place.clone(), setting: None })
        }
        _ => {}
    }
    Ok(())
}

/// Returns what each `ray job submit` that surely runs asks for its entrypoint, by the index of its call.
fn entrypoints(calls: &[Call]) -> Result<BTreeMap<usize, Resources>, ConfigError> {
    let held = |(at, call): (usize, &Call)| {
        let words: Vec<&str> = call.words.iter().map(|word| word.text.as_str()).collect();
        Some((at, JobSubmit::find(&words)?.entrypoint)).filter(|(_, held)| call.is_certain && !held.is_empty())
    };
    let entrypoints: BTreeMap<_, _> = calls.iter().enumerate().filter_map(held).collect();
    limits::LAUNCHES.check(entrypoints.len())?;
    Ok(entrypoints)
}

fn add_works(configs: &mut Configs, script: &Script, launch: Rc<Launch>) {
    let (job, asks) = (Some(configs.launches.len()), &launch.command.asks);
    if let Some(entrypoint) = script.entrypoint.filter(|_| !asks.is_local()) {
        configs.works[entrypoint].workload.job = job;
    }
    let framework = launch.command.line.framework.name();
    for (index, part) in asks.parts.iter().enumerate().filter(|(_, part)| !part.workload.request.total().is_empty()) {
        let engine = asks.engine.as_ref().filter(|(on, _)| *on == index);
        let origin = Origin {
            remarks: part.remark.iter().cloned().collect(),
            engine: engine.map(|(_, settings)| Rc::new(settings.clone().into())),
            launched: Some(Launched { launch: launch.clone(), index }),
            ..Origin::default()
        };
        let mut workload = part.workload.clone();
        workload.job = job;
        let name = format!("{framework}'s {}{}", part.name, launch.suffix);
        configs.works.push(Work { name, application: None, workload, target: script.target.clone(), origin });
    }
    configs.launches.push(launch);
}

fn fault(place: &Place, summary: String, advice: Option<String>, is_certain: bool) -> Fault {
    // A command line may hold secrets, so at most its key is shown.
    let spots = place.spot().map(Spot::start_only).into_iter().collect();
    let severity = if is_certain { Severity::Error } else { Severity::Warning };
    Fault { code: Code::InvalidConfig, severity, summary, spots, advice, edit: None }
}

/// Finds a setting in the file of its script, together with its value if that is a number or a variable.
fn locate(files: &Files, script: Spot, written: &Written) -> Option<Spot> {
    let (text, from) = (files.text(script), written.at?);
    let searched = text.get(from..text.floor_char_boundary(from + SEARCHED_BYTES))?;
    let is_of_name = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let is_whole = |at: &usize| {
        let (before, after) = (&searched[..*at], &searched[at + written.name.len()..]);
        let is_comment = before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with('#'));
        !before.ends_with(is_of_name) && !after.starts_with(is_of_name) && !is_comment
    };
    let start = from + searched.match_indices(&written.name).map(|(at, _)| at).find(is_whole)?;
    let rest = &text[start + written.name.len()..];
    let value =
        rest.strip_prefix([' ', '=']).filter(|value| value.starts_with(|c: char| c.is_ascii_digit() || c == '$'));
    let after =
        value.map_or(rest, |value| value.trim_start_matches(|c: char| c.is_alphanumeric() || "_${}".contains(c)));
    Some(Spot { start, end: text.len() - after.len(), ..script })
}
