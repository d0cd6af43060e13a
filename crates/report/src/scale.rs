//! What an autoscaler says.

use rayfit_core::finding::{Code, Severity};
use rayfit_core::scale::{Doubt, Drain, Launch, LaunchError, Purpose, Removal};
use rayfit_engine::autoscaler::{Condition, DriverMessage, Event, Listener, OtherAutoscaler, Round, Wait};
use rayfit_engine::kubernetes::Resource;
use rayfit_formats::kube;
use schemars::JsonSchema;
use serde::Serialize;

use crate::phrases::{self, and, quoted};
use crate::shapes;
use crate::shell::ClusterFlags;
use crate::why::{Finding, Report, Waiting};

/// Says that the GCS at the given address belongs to another cluster.
pub const WRONG_CLUSTER: &str = "the GCS at that address is not this RayCluster's; check --address";

/// Says which resource is being scaled.
pub fn start(resource: &Resource, is_dry_run: bool) -> String {
    let namespace = resource.login.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
    let named = format!("{} {namespace}{}", resource.kind.name(), resource.name);
    match is_dry_run {
        true => format!("Watching {named}. This is a dry run: nothing is changed."),
        false => format!("Scaling {named}."),
    }
}

/// Says how prices are changed while the cluster's RayService may not be read.
pub fn unread_prices(service: &str, cluster: &Resource) -> String {
    let namespace = cluster.login.namespace.as_ref().map(|name| format!(" -n {name}")).unwrap_or_default();
    format!(
        "RayService {service} may not be read, and KubeRay passes no edit of its prices on. Let this account get it, \
         or change them here: kubectl annotate raycluster {}{namespace} --overwrite {}=PRICES",
        cluster.name,
        kube::PRICES
    )
}

#[derive(Clone, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct Entry {
    /// `start`, `launch`, `drain`, `drain-refused`, `remove`, `withdraw`, `failure`, `finding`, `conflict`, `prices` or
    /// `waiting`.
    event: &'static str,
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    machines: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<shapes::Code>")]
    code: Option<Code>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
}

/// Words the autoscaler's events, and hands each entry to a printer. A condition is printed once for as long as it holds.
pub struct Log<Print> {
    start_message: String,
    print: Print,
    active_conditions: Vec<Entry>,
}

impl<Print: FnMut(&Entry)> Log<Print> {
    /// Makes a log whose first entry, once the cluster is being scaled, is `start_message`.
    pub fn new(start_message: String, print: Print) -> Self {
        Self { start_message, print, active_conditions: Vec::new() }
    }

    /// Prints an entry, and returns it as a message for drivers.
    fn announce(&mut self, entry: &Entry, is_warning: bool) -> DriverMessage {
        (self.print)(entry);
        DriverMessage { text: format!("rayfit: {}", crate::escape::printable(&entry.summary)), is_warning }
    }
}

impl<Print: FnMut(&Entry)> Listener for Log<Print> {
    fn event(&mut self, event: Event) -> Vec<DriverMessage> {
        let mut messages = Vec::new();
        match event {
            Event::Started => (self.print)(&Entry::new("start", &self.start_message)),
            Event::Conflict => {
                (self.print)(&Entry::new("conflict", "The RayCluster changed meanwhile; deciding again."))
            }
            Event::LaunchFailed { node_type, backoff } => {
                let time = phrases::age(backoff.until - backoff.from);
                let reason = self.failure_reason(&backoff.launch_error);
                let summary = format!("A {node_type} worker failed, so that type is not launched for {time}: {reason}");
                messages.push(self.announce(&Entry::new("failure", summary).on(node_type, &[]), true));
            }
            Event::Scaled { round, drained } => {
                for each in &round.decision.removals {
                    (self.print)(&removal("Removed", each));
                }
                for (node_type, &count) in &round.decision.withdrawals {
                    let entry = Entry::new("withdraw", format!("No longer asking for {count} x {node_type}."));
                    (self.print)(&Entry { count: Some(count), ..entry.on(node_type, &[]) });
                }
                for Drain { node_type, machines, idle_ms, .. } in drained {
                    let summary =
                        format!("Drained and removed {}, idle for {}.", and(machines), phrases::age(*idle_ms));
                    messages.push(self.announce(&Entry::new("drain", summary).on(node_type, machines), false));
                }
                for each in &round.decision.launches {
                    messages.push(self.announce(&launch("Launching", round, each), false));
                }
            }
            Event::Finding { snapshot, finding, causes_launches } => {
                for worded in &Report::new(snapshot, std::slice::from_ref(finding), &ClusterFlags::default()).findings {
                    let message = self.announce(&cause(worded, causes_launches), true);
                    messages.extend((finding.severity > Severity::Note).then_some(message));
                }
            }
        }
        messages
    }

    fn conditions(&mut self, conditions: &[Condition]) {
        let entries: Vec<Entry> = conditions.iter().flat_map(condition).collect();
        for entry in entries.iter().filter(|entry| !self.active_conditions.contains(entry)) {
            (self.print)(entry);
        }
        self.active_conditions = entries;
    }

    fn failure_reason(&self, error: &LaunchError) -> String {
        match error {
            LaunchError::Failed(reason) => reason.clone(),
            LaunchError::Queued(reason) => format!("Kubernetes has no room for its pod: {reason}"),
            LaunchError::NeverJoined => "it did not join in time".to_owned(),
            LaunchError::KeepsEnding => "its pods end before they join, and KubeRay replaces them".to_owned(),
            LaunchError::NeverMade => {
                "no pod was created in time; check the namespace's quota and the operator".to_owned()
            }
        }
    }
}

impl Entry {
    fn new(event: &'static str, summary: impl Into<String>) -> Self {
        Self { event, summary: summary.into(), ..Self::default() }
    }

    fn on(self, node_type: &str, machines: &[String]) -> Self {
        let count = (!machines.is_empty()).then_some(machines.len() as u64);
        Self { node_type: Some(node_type.to_owned()), machines: machines.to_vec(), count, ..self }
    }
}

/// Says why an autoscaler will not start beside another.
pub fn already_scaled(other: OtherAutoscaler) -> String {
    let who = name(other);
    format!(
        "{who} reports to this cluster, and two autoscalers would undo each other's work; stop it first, or add --dry-run to only compare"
    )
}

fn name(other: OtherAutoscaler) -> &'static str {
    match other {
        OtherAutoscaler::RayV1 => "Ray's own autoscaler",
        OtherAutoscaler::RayV2 => "Ray's own autoscaler, or the monitor of a head started without --no-monitor,",
        OtherAutoscaler::Rayfit => "another rayfit",
    }
}

/// A condition must read the same from round to round, so these entries give no times.
fn condition(condition: &Condition) -> Vec<Entry> {
    let stays = |drain: &Drain, why: &str| {
        let summary = format!("{} stays, since {why}.", and(&drain.machines));
        Entry::new("drain-refused", summary).on(&drain.node_type, &drain.machines)
    };
    vec![match condition {
        Condition::Waiting(wait) => Entry::new("waiting", waiting(*wait)),
        Condition::BadPriceList(reason) => {
            Entry::new("prices", format!("The annotation {} is ignored: {reason}.", kube::PRICES))
        }
        Condition::Unpriced(names) => {
            let names = and(names.iter().map(quoted));
            Entry::new("prices", format!("There is no price for {names}; it is treated as expensive for its size."))
        }
        Condition::HasDriver(drain) => stays(drain, "a driver is attached to it"),
        Condition::DrainRefused(drain) => stays(drain, "Ray refused to drain it"),
        Condition::WouldScale(round) => return dry_run(*round),
    }]
}

fn waiting(wait: Wait) -> String {
    let why = match wait {
        Wait::NoHeadPod => "The head pod is not running yet".to_owned(),
        Wait::HeadPodNotListed => "The GCS does not list the head pod as its head yet".to_owned(),
        Wait::Undecidable(Doubt::NoHead) => "The GCS lists no head node".to_owned(),
        Wait::Undecidable(Doubt::OtherCluster) => return WRONG_CLUSTER.to_owned(),
        Wait::Stale => "The cluster answers too slowly to be acted on".to_owned(),
        Wait::StandingBy(other) => format!("Standing by, since {} reports to this cluster", name(other)),
        Wait::Unconfirmed(other) => format!("Making sure that {} has stopped", name(other)),
        Wait::UnreadableRecord => {
            let delete = "import ray.experimental.internal_kv as kv, ray; ray.init(\"auto\"); \
                          kv._internal_kv_del(\"autoscaler\", namespace=\"rayfit\")";
            return format!(
                "Standing by, since the GCS has an autoscaler's record that this rayfit cannot read; a newer rayfit may \
                 be scaling this cluster. If none is, delete the record on the head: python -c '{delete}'"
            );
        }
    };
    format!("{why}. Nothing is scaled meanwhile.")
}

fn dry_run(round: Round) -> Vec<Entry> {
    let removals = round.decision.removals.iter().map(|each| removal("Would remove", each));
    let drains = round.decision.drains.iter().map(|Drain { node_type, machines, .. }| {
        Entry::new("drain", format!("Would drain and remove idle {}.", and(machines))).on(node_type, machines)
    });
    let launches = round.decision.launches.iter().map(|each| launch("Would launch", round, each));
    removals.chain(drains).chain(launches).map(|entry| Entry { dry_run: true, ..entry }).collect()
}

fn removal(verb: &str, removal: &Removal) -> Entry {
    let why = if removal.had_joined { "whose node has ended" } else { "which never joined" };
    Entry::new("remove", format!("{verb} {}, {why}.", and(&removal.machines))).on(&removal.node_type, &removal.machines)
}

fn launch(verb: &str, round: Round, launch: &Launch) -> Entry {
    let Round { snapshot, fleet, .. } = round;
    let Launch { node_type, count, purpose } = launch;
    let price = fleet.prices.get(node_type);
    let cost = price.map(|price| format!(" ({:.2} an hour)", price * *count as f64)).unwrap_or_default();
    let work = |&index: &usize| Waiting::new(snapshot, &snapshot.demands[index]).summary;
    let purpose = match purpose {
        Purpose::Work(demands) => format!("for {}", and(demands.iter().map(work))),
        Purpose::PlacerMiss(group) => format!("for {}, whose arrangement Ray's placer would miss", work(group)),
        Purpose::Minimum => "to reach its minimum".to_owned(),
        Purpose::RequestResources => "for request_resources".to_owned(),
    };
    Entry {
        count: Some(*count),
        ..Entry::new("launch", format!("{verb} {count} x {node_type}{cost} {purpose}.")).on(node_type, &[])
    }
}

fn cause(finding: &Finding, causes_launches: bool) -> Entry {
    let mut summary = format!("{}[{}]: {}.", finding.severity.name(), finding.code.name(), finding.summary);
    summary += &format!(" Waiting: {}.", and(finding.waiting.iter().map(|waiting| &waiting.summary)));
    if !finding.holders.is_empty() {
        summary += &format!(" Held by {}.", and(finding.holders.iter().take(3).map(|holder| &holder.summary)));
    }
    if causes_launches {
        summary += " Nodes are being added because of it.";
    }
    if let Some(fix) = finding.fixes.first() {
        let code = fix.command.as_ref().or(fix.python.as_ref()).map(|code| format!(": {code}"));
        summary += &format!(" Fix: {}{}", fix.summary, code.unwrap_or_default());
    } else if finding.code == Code::IdleReservation {
        summary += " See: rayfit reclaim";
    }
    Entry { code: Some(finding.code), ..Entry::new("finding", summary) }
}
