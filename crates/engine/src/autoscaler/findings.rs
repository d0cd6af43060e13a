//! Explains why work still waits, in the light of what the autoscaler knows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rayfit_core::diagnose;
use rayfit_core::finding::{Class, Code, Finding, Key};
use rayfit_core::model::{Autoscaler, Id, LaunchFailure, Snapshot, Starting};
use rayfit_core::place::DEFAULT_STEPS;
use tokio::time::Instant;

use super::event::{DriverMessage, Event, Listener, Round};

/// This is longer than Ray's reports lag, so that a cause seen twice is real.
const DIAGNOSE_EVERY: Duration = Duration::from_secs(4);
const MAX_FINDINGS: usize = 8;

/// A finding with the jobs that it holds up. It is reported again for other jobs, whose drivers have not seen it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Audience {
    key: Key,
    jobs: BTreeSet<Id>,
}

/// Reports each finding once for as long as it holds.
#[derive(Default)]
pub struct NewFindings {
    diagnosed_at: Option<Instant>,
    seen: BTreeSet<Audience>,
    reported: BTreeSet<Audience>,
}

impl NewFindings {
    /// Reports the findings that have been seen twice. A leak is reported at once if nodes are being launched.
    pub fn report(&mut self, round: Round, listener: &mut impl Listener) -> Vec<DriverMessage> {
        let is_launching = !round.decision.launches.is_empty();
        let is_due = self.diagnosed_at.is_none_or(|at| at.elapsed() >= DIAGNOSE_EVERY);
        let mut messages = Vec::new();
        if round.snapshot.demands.is_empty() {
            *self = Self::default();
        } else if is_launching || is_due {
            let snapshot = &with_own_state(round, listener);
            let mut findings = diagnose::diagnose(snapshot, DEFAULT_STEPS / 8);
            findings.retain(|finding| is_worth_reporting(finding, is_launching));
            findings.truncate(MAX_FINDINGS);
            let audiences: Vec<Audience> = findings.iter().map(|finding| audience(snapshot, finding)).collect();
            self.reported.retain(|audience| audiences.contains(audience));
            for (audience, finding) in audiences.iter().zip(&findings) {
                let causes_launches = is_launching && is_leak(finding.code());
                let is_confirmed = causes_launches || (is_due && self.seen.contains(audience));
                if is_confirmed && self.reported.insert(audience.clone()) {
                    messages.extend(listener.event(Event::Finding { snapshot, finding, causes_launches }));
                }
            }
            if is_due {
                self.seen = audiences.into_iter().collect();
                self.diagnosed_at = Some(Instant::now());
            }
        }
        messages
    }
}

/// Lists the types that are backed off, as Ray's status shows them.
pub fn launch_failures(round: Round, listener: &impl Listener) -> Vec<LaunchFailure> {
    let backed_off = round.decision.state.backed_off(round.snapshot.taken_at.unwrap_or_default());
    backed_off
        .map(|(node_type, backoff)| LaunchFailure {
            node_type: node_type.clone(),
            reason: listener.failure_reason(&backoff.launch_error),
            at: Some(backoff.from),
            locations: Vec::new(),
        })
        .collect()
}

fn is_leak(code: Code) -> bool {
    matches!(code, Code::IdleReservation | Code::StaleDemand)
}

fn is_worth_reporting(finding: &Finding, is_launching: bool) -> bool {
    let is_known_wait = !finding.waiting.is_empty() && finding.code().class() != Class::Unknown;
    is_known_wait && (finding.severity.is_blocking() || (is_launching && is_leak(finding.code())))
}

fn audience(snapshot: &Snapshot, finding: &Finding) -> Audience {
    let waiters = finding.waiting.iter().flat_map(|&index| &snapshot.demands[index].waiters);
    Audience { key: finding.key(snapshot), jobs: waiters.filter_map(|waiter| waiter.job.clone()).collect() }
}

/// Returns the snapshot with the autoscaler's state as it is after this round.
fn with_own_state(round: Round, listener: &impl Listener) -> Snapshot {
    let mut counts = BTreeMap::<String, u64>::new();
    for machine in round.decision.on_their_way() {
        *counts.entry(machine.node_type).or_default() += 1;
    }
    let autoscaler = Autoscaler {
        node_types: round.decision.node_types.clone(),
        starting: counts.into_iter().map(|(node_type, count)| Starting { node_type, count }).collect(),
        failures: launch_failures(round, listener),
        ..Autoscaler::default()
    };
    let mut snapshot = Snapshot { autoscaler: Some(autoscaler), ..round.snapshot.clone() };
    // The queue explains its own jobs' waits, which are no news for the running drivers.
    let queued = snapshot.queue.as_ref().map_or(0, |queue| queue.wanted.len());
    snapshot.demands.truncate(snapshot.demands.len().saturating_sub(queued));
    snapshot
}
