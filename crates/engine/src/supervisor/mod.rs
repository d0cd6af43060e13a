//! Runs a command as it would run alone, follows its Ray jobs, and ends it if their work can never be placed.

mod ending;
mod event;
mod findings;
mod jobs;
mod jobs_api;
mod options;
mod progress;

use std::collections::BTreeMap;
use std::process::{Child, ExitStatus};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use rayfit_cluster::processes::Processes;
use rayfit_cluster::{Address, system};
use rayfit_core::model::Millis;
use rayfit_core::watchdog::{GraceTimer, JobState, Reason, default_grace};
use tokio::time::Instant;

pub use event::{Event, Listener};
pub use jobs_api::keep_jobs_api;
pub use options::{Options, Submission};

use crate::runtime;
use jobs::ClusterJobs;

const INTERVAL: Duration = Duration::from_secs(1);
/// A job's last calls are often still ending when its wait begins, so a reason must last this long to be reported.
const MIN_SPARED_TIME: Duration = Duration::from_secs(5);

/// How a supervised command ended.
pub enum Exit {
    ByItself(ExitStatus),
    EndedBySupervisor,
}

/// Settled by whichever comes first: the command's exit, or the decision to end it.
#[derive(PartialEq)]
enum ExitReason {
    Exited,
    Ended,
}

/// Supervises a command that has just been started, until it has ended and what it left is cleaned up.
pub fn supervise(mut child: Child, options: Options, listener: Listener) -> io::Result<Exit> {
    let root = child.id();
    let exit_reason = Arc::new(OnceLock::new());
    let follower = {
        let exit_reason = exit_reason.clone();
        move || runtime::block_on(follow(root, &options, &exit_reason, listener))
    };
    let follower = system::relay_signals(root).and_then(|()| thread::Builder::new().spawn(follower));
    if let Err(error) = &follower {
        listener(Event::CannotFollow(error));
    }
    let status = child.wait()?;
    if *exit_reason.get_or_init(|| ExitReason::Exited) == ExitReason::Exited {
        return Ok(Exit::ByItself(status));
    }
    if let Ok(follower) = follower {
        // A panic there has been printed, and the command has ended either way.
        let _ = follower.join();
    }
    Ok(Exit::EndedBySupervisor)
}

/// Follows the jobs of the process `root` and its descendants. Returns once it has ended them.
async fn follow(root: u32, options: &Options, exit_reason: &OnceLock<ExitReason>, listener: Listener) {
    let given = options.endpoint.address.as_deref().unwrap_or_default();
    if given.starts_with("ray://") {
        listener(Event::RayClient);
    }
    let started = Instant::now();
    let mut clusters: BTreeMap<String, ClusterJobs> = BTreeMap::new();
    let mut grace_timer = GraceTimer::default();
    let mut outlook = Outlook::default();
    loop {
        let processes = Processes::read();
        let mut addresses = processes.clusters();
        if options.submission.as_ref().is_some_and(|submission| !submission.may_be_local()) {
            addresses.clear();
        }
        if addresses.is_empty()
            && let Ok(Address::Gcs(address)) = Address::resolve(Some(given))
        {
            addresses.insert(address);
        }
        // A job that is submitted to another machine's cluster can only be followed at the address that it was sent to.
        let is_found_here = addresses.iter().any(|address| clusters.get(address).is_some_and(ClusterJobs::has_jobs));
        if let Some(remote) = options.submission.as_ref().and_then(|submission| submission.address.clone()) {
            if !is_found_here {
                addresses.insert(remote);
            } else if !addresses.contains(&remote) {
                clusters.remove(&remote);
            }
        }
        if let Some(resource) = &options.endpoint.resource {
            addresses = [resource.name.clone()].into();
        }
        clusters.retain(|address, cluster| addresses.remove(address) || cluster.has_jobs());
        for address in addresses {
            clusters.insert(address.clone(), ClusterJobs::new(address, options, listener));
        }
        let mut polls = Vec::new();
        for cluster in clusters.values_mut() {
            polls.extend(cluster.poll(&processes, root).await);
        }
        let state = polls.iter().map(|poll| &poll.state).max().cloned().unwrap_or(JobState::Viable);
        let reset_keys: Vec<_> = polls.into_iter().map(|poll| poll.reset_key).collect();
        let now = started.elapsed().as_millis() as Millis;
        let unschedulable_for = grace_timer.observe(now, &state, reset_keys).unwrap_or_default();
        match state {
            _ if options.keep_waiting || !clusters.values().all(ClusterJobs::is_explained) => {}
            JobState::Unschedulable(certainty) => {
                let grace = options.grace.map_or(default_grace(certainty), |grace| grace.as_millis() as Millis);
                if unschedulable_for >= grace {
                    if exit_reason.set(ExitReason::Ended).is_ok() {
                        let with_jobs = clusters.into_values().filter(ClusterJobs::has_jobs).collect();
                        ending::end(root, with_jobs, unschedulable_for, listener).await;
                    }
                    return;
                }
                outlook.will_end(grace - unschedulable_for, listener);
            }
            JobState::Spared(reason) => outlook.will_not_end(&reason, listener),
            JobState::Viable => outlook = Outlook::default(),
            JobState::Quiet => {}
        }
        let back_off = clusters.values().map(|cluster| cluster.back_off).max().unwrap_or_default();
        tokio::time::sleep(INTERVAL.max(back_off)).await;
    }
}

/// Reports whether the command will be ended, each time that this changes.
#[derive(Default)]
struct Outlook {
    will_end: Option<bool>,
    spared_since: Option<Instant>,
}

impl Outlook {
    fn will_end(&mut self, time_left: Millis, listener: Listener) {
        self.spared_since = None;
        if self.will_end.replace(true) != Some(true) {
            listener(Event::WillEnd { time_left });
        }
    }

    fn will_not_end(&mut self, reason: &Reason, listener: Listener) {
        let has_lasted = self.spared_since.get_or_insert_with(Instant::now).elapsed() >= MIN_SPARED_TIME;
        if has_lasted && self.will_end.replace(false) != Some(false) {
            listener(Event::WillNotEnd(reason));
        }
    }
}
