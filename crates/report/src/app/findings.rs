//! Why an application waits, or a change to it may not run.

use std::collections::BTreeSet;

use rayfit_core::finding::{self, Cause, Code, ConfigChange, Severity, UpdateRisk};
use rayfit_core::model::{Demand, Location, Snapshot};
use rayfit_engine::apps::{Causes, Placement};
use rayfit_engine::preflight::{Diagnostic, Scope, Size, Smaller};
use schemars::JsonSchema;
use serde::Serialize;

use crate::check::{self, Context, Fix, Invocation};
use crate::phrases::{self, and, counted};
use crate::shell::{self, ClusterFlags};
use crate::{shapes, why};

const SURGE: &str = "max_surge_percent keeps each old replica until a new one runs, so the update needs room for both";
const WITHOUT_SURGE: &str =
    "make room for one more replica, or apply the config with max_surge_percent: 0, which stops an old one first";
const ASK_SERVE: &str = "add --address for the dashboard or the GCS, which show what the code sets";

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AppFinding")]
pub struct Finding {
    #[schemars(with = "shapes::Code")]
    pub code: Code,
    #[schemars(with = "shapes::Severity")]
    pub severity: Severity,
    pub summary: String,
    pub applications: BTreeSet<String>,
    pub details: Vec<String>,
    pub fixes: Vec<Fix>,
    #[schemars(with = "Vec<shapes::Location>")]
    locations: [Location; 0],
}

/// Words the findings of a placement check. Their lines and edits are left out, since the user never sees that config.
pub fn of_placement(placement: &Placement, flags: &ClusterFlags) -> Vec<Finding> {
    let invocation = Invocation { paths: Vec::new(), flags: flags.clone() };
    let all = check::Finding::all(&Context::new(&placement.assessment, &invocation));
    all.into_iter().map(|(worded, diagnostic)| Finding::of_check(worded, diagnostic, placement)).collect()
}

/// Words what a placement check did not judge.
pub fn gaps(placement: &Placement) -> Vec<check::Gap> {
    let invocation = Invocation::default();
    let context = Context::new(&placement.assessment, &invocation);
    let mut gaps: Vec<check::Gap> = placement.listed_gaps().map(|gap| check::Gap::new(&context, gap)).collect();
    gaps.iter_mut().for_each(|gap| gap.locations.clear());
    gaps
}

/// Words why deployed applications wait. `flags` reach the same cluster.
pub fn of_causes(causes: &Causes, flags: &ClusterFlags) -> Vec<Finding> {
    match causes {
        Causes::Diagnosed { snapshot, findings } => {
            findings.iter().map(|finding| Finding::of_diagnosis(snapshot, finding, flags)).collect()
        }
        Causes::Checked(placement) => of_placement(placement, flags),
        Causes::Unknown => Vec::new(),
    }
}

impl Finding {
    fn of_check(worded: check::Finding, diagnostic: &Diagnostic, placement: &Placement) -> Self {
        let check::Finding { code, severity, summary, details, workloads, fixes, .. } = worded;
        let applications = placement.applications.iter().filter(|name| diagnostic.is_about(name)).cloned().collect();
        let mut finding = Self { code, severity, summary, applications, details, fixes: Vec::new(), locations: [] };
        if let Cause::Update(risk) = &diagnostic.finding.cause {
            finding.describe_risk(risk, &and(workloads), &diagnostic.scope);
        } else if let Scope::RunningCluster { is_surge: true, .. } = diagnostic.scope {
            finding.details.insert(0, SURGE.to_owned());
            finding.fixes.push(Fix::advice(WITHOUT_SURGE, None));
        } else if diagnostic.finding.severity.is_blocking() || diagnostic.finding.cause.is_about_engine() {
            let is_named = |smaller: &&Smaller| workloads.contains(&smaller.workload);
            let smaller = placement.smaller.iter().filter(is_named).filter(|_| severity.is_blocking());
            finding.fixes = smaller.map(smaller_fix).chain(fixes.into_iter().filter_map(for_application)).collect();
        }
        finding
    }

    fn describe_risk(&mut self, risk: &UpdateRisk, who: &str, scope: &Scope) {
        self.details.clear();
        let (summary, fix) = match risk {
            UpdateRisk::SurgeOverLimit => {
                self.details.push(SURGE.to_owned());
                (format!("{who} would wait: the cluster's groups have no room for one more replica"), WITHOUT_SURGE)
            }
            UpdateRisk::Competition { ahead } => {
                if let Scope::RunningCluster { snapshot, .. } = scope {
                    self.details.extend(ahead.iter().map(|&index| competitor(&snapshot.demands[index])));
                }
                (
                    format!("{who} may wait: work that waits already could take what its old replicas give back"),
                    "end that work or make room for it first; `rayfit why` says what it waits for",
                )
            }
            UpdateRisk::UnknownLimits { reason } => (
                format!(
                    "the limits of the running RayCluster are not known, and may differ from the RayService's: {reason}"
                ),
                "allow `get` on rayclusters in this namespace",
            ),
            UpdateRisk::UnknownRoom { reason } => (
                format!("what is free on the nodes is not known, so {who} may not fit beside other work: {reason}"),
                "try again in a moment, or pass --force if the head can never be reached from here",
            ),
            UpdateRisk::UnknownNeeds { could_ask_serve } => (
                format!("the code of {who} sets what its new replicas ask for, so they may not fit"),
                match could_ask_serve {
                    true => ASK_SERVE,
                    false => "list each deployment in the config, with its name and its ray_actor_options",
                },
            ),
            UpdateRisk::UnknownNeighbours { names } => (
                format!("what the code of {} asks for is not known, so {who} may not fit beside it", and(names)),
                ASK_SERVE,
            ),
        };
        self.summary = summary;
        self.fixes.push(Fix::advice(fix, None));
    }

    fn of_diagnosis(snapshot: &Snapshot, finding: &finding::Finding, flags: &ClusterFlags) -> Self {
        let worded = why::Finding::new(snapshot, finding, flags);
        let replicas = || worded.waiting.iter().filter(|waiting| !waiting.applications.is_empty());
        let applications: BTreeSet<String> = replicas().flat_map(|waiting| waiting.applications.clone()).collect();
        let waiting = replicas().map(|waiting| format!("waiting: {}", waiting.summary));
        let details = waiting.chain(worded.amounts_and_holders()).collect();
        // A replica's request is in its application's config, so Python code alone is no fix for it.
        let fixes = worded.fixes.into_iter().filter(|fix| fix.python.is_none() || fix.command.is_some());
        Self {
            code: worded.code,
            severity: worded.severity,
            summary: format!("{}: {}", and(&applications), worded.summary),
            applications,
            details,
            fixes: fixes.map(|fix| Fix::advice(fix.summary, fix.command)).collect(),
            locations: [],
        }
    }
}

/// Returns a check's fix without its edits, which are to lines that the user never sees.
fn for_application(fix: Fix) -> Option<Fix> {
    let summary = match &fix.change {
        // Those sizes are for an empty cluster, and the placement has its own.
        Some(ConfigChange::Shrink | ConfigChange::FewerReplicas(_)) => return None,
        Some(ConfigChange::SwitchAccelerator { name, .. }) => {
            with_option(&fix.summary, &shell::flag("--accelerator-type", &check::model_of(name)))
        }
        // A replica's request is in its application's config, so Python code alone is no fix for it.
        _ if fix.python.is_some() && fix.command.is_none() => return None,
        _ => fix.summary,
    };
    Some(Fix::advice(summary, fix.command))
}

fn smaller_fix(Smaller { workload, size }: &Smaller) -> Fix {
    let (less, option) = match *size {
        Size::Replicas { min, max } if min == max => (counted(min, "replica"), format!("--replicas {min}")),
        Size::Replicas { min, max } => {
            (format!("at least {}", counted(min, "replica")), format!("--replicas {min}:{max}"))
        }
        Size::Each { resource, amount } => {
            (format!("{amount} {resource} for each replica"), format!("--num-{}s {amount}", resource.to_lowercase()))
        }
    };
    let summary = format!("if less will do, give {workload} {less} (checked: it then fits beside the other work)");
    Fix::advice(with_option(&summary, &option), None)
}

fn with_option(summary: &str, option: &str) -> String {
    format!("{summary}; with `app set` that is `{option}`")
}

fn competitor(demand: &Demand) -> String {
    let named = demand.waiters.iter().filter(|waiter| !waiter.name.is_empty());
    let names = and(named.map(|waiter| phrases::name(&waiter.name)));
    let names = if names.is_empty() { names } else { format!(" ({names})") };
    format!("waiting: {} for {}{names}", phrases::work(demand.kind, demand.count), phrases::bundles(&demand.request))
}
