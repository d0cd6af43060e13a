//! Asks `check` whether changed applications can be placed, and `why` what holds up those that wait.

use std::collections::BTreeSet;

use rayfit_core::diagnose::{Code, Severity};
use rayfit_formats::app::{self, Service};
use rayfit_formats::config::{self, File, Files};
use serde_json::{Value, json};

use super::{Change, State};
use crate::failure::Failure;
use crate::lint::{Given, Lint};
use crate::report::app::Finding;
use crate::report::{Report, check};

fn files(document: &Value) -> Files {
    Files(File::read("config", document.to_string().as_bytes()).into_iter().collect())
}

fn checked(document: &Value, given: &Given) -> Result<Vec<check::Finding>, Failure> {
    Ok(check::Report::new(&Lint::new(files(document), given)?).findings)
}

pub fn resource_names(state: &State) -> BTreeSet<String> {
    let running = state.snapshot.iter().flat_map(|snapshot| snapshot.resource_names()).map(str::to_owned);
    let declared = state.service.iter().filter_map(|service| config::read(&mut files(&service.0)).ok());
    let offers = declared.flat_map(|configs| configs.clusters).flat_map(|cluster| cluster.supply.offers);
    running.chain(offers.flat_map(|offer| offer.amounts.into_keys())).collect()
}

/// What `check` says of the changed applications. A RayService's own groups say best what an autoscaler can add.
pub fn obstacles(state: &State, changes: &[Change]) -> Result<Vec<Finding>, Failure> {
    let outline = |change: &Change| {
        Some(app::outline(change.after.as_ref()?, Some(&change.source.config), &change.source.deployments))
    };
    let outlines: Vec<Value> = changes.iter().filter_map(outline).collect();
    let names: Vec<&str> = outlines.iter().map(app::name_of).collect();
    let mut findings = match (&state.service, &state.instance) {
        _ if outlines.is_empty() => Vec::new(),
        (Some(service), _) => {
            let earlier = checked(&service.0, &Given::default())?;
            let changed = outlines.iter().try_fold(Service(service.0.clone()), |service, outline| {
                service.with(app::name_of(outline), Some(outline), None)
            });
            let mut findings = checked(&changed.map_err(Failure::refused)?.0, &Given::default())?;
            let is_new = |finding: &check::Finding| earlier.iter().all(|other| other.summary != finding.summary);
            findings.retain(|finding| {
                if finding.workloads.is_empty() {
                    is_new(finding)
                } else {
                    names.iter().any(|name| finding.is_about(name))
                }
            });
            findings
        }
        (None, instance) => {
            let capacity = instance.as_ref().map(|instance| instance.target_capacity());
            let given = Given { running: state.snapshot.clone(), keeps_neighbours: true, ..Given::default() };
            checked(&json!({"applications": outlines, "target_capacity": capacity}), &given)?
        }
    };
    // A likely slip in a config, or a search that ran out, is no proof that it cannot be placed.
    let doubts = findings.iter_mut().filter(|each| {
        each.severity == Severity::Warning && matches!(each.code, Code::InvalidConfig | Code::Undecided)
    });
    doubts.for_each(|each| each.severity = Severity::Note);
    Ok(findings.into_iter().map(|finding| Finding::of_check(finding, &names)).collect())
}

/// Why applications wait.
pub fn causes(state: &State, flags: &str) -> Result<Vec<Finding>, Failure> {
    if let Some(snapshot) = &state.snapshot {
        let findings = Report::new(snapshot, flags).findings.into_iter().map(Finding::of_why);
        return Ok(findings.filter(|finding| !finding.applications.is_empty()).collect());
    }
    let waiting = state.applications.iter().filter(|(_, application)| application.status != "RUNNING");
    let names: Vec<&str> = waiting.map(|(name, _)| name.as_str()).collect();
    let findings = state.service.as_ref().map_or(Ok(Vec::new()), |service| checked(&service.0, &Given::default()))?;
    let findings = findings.into_iter().map(|finding| Finding::of_check(finding, &names));
    Ok(findings.filter(|finding| !finding.applications.is_empty() && finding.severity > Severity::Note).collect())
}
