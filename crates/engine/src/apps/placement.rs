//! Asks `check` whether changed applications can be placed, and `diagnose` what holds up those that wait.

use rayfit_cluster::Error as ClusterError;
use rayfit_core::check::free_unlisted_replicas;
use rayfit_core::diagnose::diagnose;
use rayfit_core::finding::{self, Cause, Code, Finding, Severity, UpdateRisk, Verdict};
use rayfit_core::model::{self, Replica, Snapshot};
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_formats::app::{self, Service};
use rayfit_formats::config::{File, Files, Hidden};
use serde_json::{Value, json};

use super::effect::Effect;
use super::error::Error;
use super::state::State;
use super::transition;
use crate::preflight::{
    self, Assessment, CheckOptions, Diagnostic, Gap, GapKind, ModelConfigs, Preflight, Smaller, WorkloadName,
};

/// Why some applications could not run, or may not.
pub struct Placement {
    /// Its lines are those of a config that the user never sees.
    pub assessment: Assessment,
    /// The applications that it is for. Its findings may name others too.
    pub applications: Vec<String>,
    /// The sizes at which a change that cannot be placed could be.
    pub smaller: Vec<Smaller>,
    /// Serve has shown all that their code asks for.
    is_code_known: bool,
}

impl Placement {
    /// Returns the verdict on which a change is refused, if there is one.
    pub fn blocking_verdict(&self) -> Option<Verdict> {
        self.assessment.blocking_verdict()
    }

    /// Returns what was not checked, apart from the gaps that are findings.
    pub fn listed_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.assessment.gaps.iter().filter(|gap| match gap.kind {
            GapKind::NoWorkload => false,
            GapKind::Hidden { subject: Hidden::ApplicationCode, .. } => !self.is_code_known,
            _ => !gap.is_warning,
        })
    }
}

/// Why deployed applications wait.
pub enum Causes {
    /// The cluster shows it. The findings refer to this snapshot.
    Diagnosed {
        snapshot: Box<Snapshot>,
        findings: Vec<Finding>,
    },
    /// Only the RayService could be read.
    Checked(Box<Placement>),
    Unknown,
}

impl Causes {
    /// Returns the worst verdict among the causes that someone must act on, if there is any.
    pub fn blocking_verdict(&self) -> Option<Verdict> {
        match self {
            Self::Diagnosed { findings, .. } => finding::blocking_verdict(findings),
            Self::Checked(placement) => placement.blocking_verdict(),
            Self::Unknown => None,
        }
    }
}

/// Checks the applications as a change leaves them, and the steps on the way there. Returns `None` if it only stops some.
///
/// With `fetches_models`, a model's config that is not on this machine comes from the hub.
pub fn assess(state: &State, effects: &[Effect], fetches_models: bool) -> Result<Option<Placement>, Error> {
    if effects.is_empty() {
        return Ok(None);
    }
    let snapshot = snapshot_to_plan_on(state, effects);
    let service = state.service_as_it_runs();
    let options = CheckOptions { models: ModelConfigs::new(fetches_models), ..CheckOptions::default() };
    let mut assessment = match &service {
        Some(service) => in_service(service, effects, snapshot.is_some(), options)?,
        None => on_cluster(state, snapshot.clone(), effects, options)?,
    };
    // A likely typo in a config, such as a key that Serve ignores, does not keep it from being placed.
    for Diagnostic { finding, .. } in &mut assessment.diagnostics {
        if finding.severity == Severity::Warning && finding.code() == Code::InvalidConfig {
            finding.severity = Severity::Note;
        }
    }
    if assessment.blocking_verdict().is_none() {
        let changed_service = service.is_some().then_some(&assessment.preflight.configs);
        let on_the_way = transition::diagnostics(snapshot, changed_service, effects);
        assessment.diagnostics.extend(on_the_way);
    }
    assessment.diagnostics.extend(effects.iter().flat_map(|effect| unknowns(state, effects, effect)));
    Ok(Some(Placement {
        smaller: preflight::smaller(&assessment),
        assessment,
        applications: effects.iter().map(|effect| effect.name.to_owned()).collect(),
        is_code_known: effects.iter().all(|effect| effect.shows_all_needs && !effect.has_new_code),
    }))
}

/// Says why the applications with the wanted names wait.
pub fn causes(state: &State, is_wanted: impl Fn(&str) -> bool) -> Result<Causes, Error> {
    if let Some(snapshot) = &state.snapshot {
        let mut findings = diagnose(snapshot, DEFAULT_STEPS);
        findings.retain(|finding| {
            let waiters = finding.waiting.iter().flat_map(|&index| &snapshot.demands[index].waiters);
            waiters.filter_map(|waiter| Replica::named(&waiter.name)).any(|replica| is_wanted(replica.application))
        });
        let snapshot = Box::new(Snapshot { model_files: app::model_paths(&state.applications), ..snapshot.clone() });
        return Ok(Causes::Diagnosed { snapshot, findings });
    }
    let Some(service) = state.service_as_it_runs() else { return Ok(Causes::Unknown) };
    let waiting = state.applications.iter().filter(|(_, application)| application.status != "RUNNING");
    let applications: Vec<String> = waiting.map(|(name, _)| name.clone()).collect();
    let mut assessment = check(&service.0, None, CheckOptions::default())?;
    assessment.diagnostics.retain(|diagnostic| {
        diagnostic.is_blocking() && applications.iter().any(|name| is_wanted(name) && diagnostic.is_about(name))
    });
    Ok(Causes::Checked(Box::new(Placement {
        smaller: preflight::smaller(&assessment),
        assessment,
        applications,
        is_code_known: false,
    })))
}

fn files(document: &Value) -> Files {
    Files(File::read("config", document.to_string().as_bytes()).into_iter().collect())
}

fn check(document: &Value, running: Option<Snapshot>, options: CheckOptions) -> Result<Assessment, Error> {
    Ok(Assessment::new(Preflight::new(files(document), running, options)?))
}

/// Returns the running cluster, unless the change goes to another that the operator is building.
fn snapshot_to_plan_on(state: &State, effects: &[Effect]) -> Option<Snapshot> {
    let mut snapshot = state.snapshot.clone().filter(|_| !state.service.as_ref().is_some_and(Service::is_upgrading))?;
    for effect in effects {
        let Some(application) = state.applications.get(effect.name) else { continue };
        for deployment in application.deployments.iter().filter(|deployment| deployment.status != "HEALTHY") {
            let Some((_, workload)) = effect.old_workloads.iter().find(|(name, _)| *name == deployment.name) else {
                continue;
            };
            // At least one replica is unsettled, since one that has just crashed is not listed at all.
            let unsettled = deployment.replicas.map_or(0, |(running, all)| all - running).max(1);
            free_unlisted_replicas(&mut snapshot, &workload.request, unsettled);
        }
    }
    Some(snapshot)
}

fn on_cluster(
    state: &State,
    running: Option<Snapshot>,
    effects: &[Effect],
    options: CheckOptions,
) -> Result<Assessment, Error> {
    let outlines: Vec<&Value> = effects.iter().map(|effect| &effect.outline).collect();
    let config = json!({"applications": outlines, "target_capacity": state.options()?.get("target_capacity")});
    let mut assessment = check(&config, running, CheckOptions { keeps_neighbours: true, ..options })?;
    if effects.iter().all(|effect| !effect.changes_needs) {
        for diagnostic in assessment.diagnostics.iter_mut().filter(|diagnostic| is_unread_input(diagnostic)) {
            diagnostic.finding.severity = Severity::Note;
        }
    }
    Ok(assessment)
}

/// Checks the changed RayService, whose groups say best what an autoscaler can add.
///
/// It keeps the findings about the changed applications, and the faults that the change brings in.
fn in_service(
    service: &Service,
    effects: &[Effect],
    sees_cluster: bool,
    options: CheckOptions,
) -> Result<Assessment, Error> {
    let mut changed = service.clone();
    for effect in effects {
        changed = changed.with(effect.name, Some(&effect.outline), None)?;
    }
    let before = Preflight::new(files(&service.0), None, CheckOptions::default())?;
    let mut after = check(&changed.0, None, options)?;

    let is_risky = |effect: &Effect| effect.changes_needs && effect.replaces_replicas && !sees_cluster;
    let has_unread_model = |effect: &Effect| effect.changes_needs && !app::model_files(&effect.outline).is_empty();
    let depends_on_unread = effects.iter().any(|effect| is_risky(effect) || has_unread_model(effect));
    let shared = after.shared_with(&before);
    for (mut diagnostic, is_shared) in std::mem::take(&mut after.diagnostics).into_iter().zip(shared) {
        let is_new = !is_shared;
        let mut concerned = effects.iter().filter(|effect| diagnostic.is_about(effect.name)).peekable();
        if is_unread_input(&diagnostic) {
            if !is_new && !depends_on_unread {
                diagnostic.finding.severity = Severity::Note;
            }
        } else if diagnostic.workloads.is_empty() {
            if !is_new {
                continue;
            }
        } else if concerned.peek().is_none() {
            continue;
        } else if matches!(diagnostic.finding.cause, Cause::Undeclared { .. }) && concerned.any(is_risky) {
            // The new replicas fit only if the nodes have something that the manifest does not show.
            diagnostic.finding.severity = diagnostic.finding.severity.max(Severity::Warning);
        }
        after.diagnostics.push(diagnostic);
    }
    Ok(after)
}

/// Returns true for a gap such as a model file that is only inside the image.
fn is_unread_input(diagnostic: &Diagnostic) -> bool {
    matches!(diagnostic.finding.cause, Cause::Unchecked { .. }) && diagnostic.workloads.is_empty()
}

/// Warns of what is not known about one change, where replicas that serve would be stopped on the strength of it.
fn unknowns(state: &State, effects: &[Effect], effect: &Effect) -> Vec<Diagnostic> {
    if !effect.changes_needs {
        return Vec::new();
    }
    let mut risks = Vec::new();
    if let Some(Err(reason)) = &state.ray_cluster {
        risks.push(UpdateRisk::UnknownLimits { reason: reason.clone() });
    }
    if effect.replaces_replicas {
        if !effect.shows_all_needs {
            risks.push(UpdateRisk::UnknownNeeds { could_ask_serve: state.snapshot.is_none() });
        }
        risks.extend(why_room_is_unknown(state).map(|reason| UpdateRisk::UnknownRoom { reason }));
        let is_blind = state.snapshot.is_none() || state.service.as_ref().is_some_and(Service::is_upgrading);
        let names = neighbours_with_unknown_needs(state, effects);
        if is_blind && !names.is_empty() {
            risks.push(UpdateRisk::UnknownNeighbours { names });
        }
    }
    let warning = |risk| {
        let finding = Finding::new(Cause::Update(risk), Severity::Warning);
        Diagnostic::of_files(finding, vec![WorkloadName::of_application(effect.name)])
    };
    risks.into_iter().map(warning).collect()
}

/// Says why a RayService's cluster has not shown what is free, if asking again may help. Other work may hold that room.
fn why_room_is_unknown(state: &State) -> Option<String> {
    state.service.as_ref().filter(|service| !service.is_upgrading())?;
    match &state.ray_failure {
        // A Role that allows no tunnel is there to stay.
        Some(ClusterError::NoTunnel { .. }) => None,
        Some(error) if error.is_outage() => Some(error.to_string()),
        _ => state.snapshot.as_ref()?.gaps.iter().find_map(|gap| match gap {
            model::Gap::Unreadable { reason, .. } if gap.hides_use_of_nodes() => Some(reason.clone()),
            _ => None,
        }),
    }
}

fn neighbours_with_unknown_needs(state: &State, effects: &[Effect]) -> Vec<String> {
    let hides_needs = |(name, neighbour): &(&String, &app::Application)| {
        let deployments = neighbour.deployments.iter().map(|deployment| deployment.name.as_str());
        effects.iter().all(|effect| effect.name != *name)
            && neighbour.config.as_ref().is_some_and(|config| !app::shows_all_needs(config, deployments))
    };
    state.applications.iter().filter(hides_needs).map(|(name, _)| name.clone()).collect()
}
