//! Ends a command whose work cannot be placed, and frees what its jobs leave.

use std::time::Duration;

use rayfit_cluster::processes::{ProcessId, Processes};
use rayfit_cluster::{Depth, Error};
use rayfit_core::model::{JobStatus, Kind, Millis, is_internal_actor};
use rayfit_core::reclaim::{Case, Status};
use sysinfo::Signal;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::event::{Event, Listener};
use super::jobs::ClusterJobs;
use crate::connection::Connection;
use crate::reclaim::{self, Choice, Outcome};

/// A driver gets this long to run its exit handlers, and then Ray as long to notice.
const TIMEOUT: Duration = Duration::from_secs(10);
const POLL_EVERY: Duration = Duration::from_millis(200);

/// Ends the drivers and the wrappers above them, up to the process `root`, and cleans up after their jobs.
pub async fn end(root: u32, mut clusters: Vec<ClusterJobs>, unschedulable_for: Millis, listener: Listener) {
    let names = clusters.iter().flat_map(|cluster| match &cluster.submitted {
        Some(job) => vec![&job.id],
        None => cluster.jobs.iter().collect(),
    });
    let jobs = names.collect();
    listener(Event::Ending { jobs, unschedulable_for });
    let drivers: Vec<u32> = clusters.iter().flat_map(|cluster| cluster.drivers.values().copied()).collect();
    let processes = Processes::read();
    let mut chain = processes.wrappers_and(root, &drivers);
    let mut is_stopping = false;
    for cluster in clusters.iter_mut().filter(|cluster| cluster.submitted.is_some()) {
        // `ray job submit` is no ancestor of its driver, and exits by itself once the job has stopped.
        chain = processes.family(root);
        is_stopping = stop(cluster).await;
    }
    // A killed driver leaves its own Ray running.
    let families: Vec<ProcessId> = drivers.iter().flat_map(|&driver| processes.family(driver)).collect();
    if !is_stopping {
        processes.signal(&chain, Signal::Term);
    }
    let started = Instant::now();
    while started.elapsed() < TIMEOUT && is_any_alive(&chain) {
        sleep(POLL_EVERY).await;
    }
    Processes::read().signal(&[chain, families].concat(), Signal::Kill);

    for cluster in &mut clusters {
        // A cluster that the command hosted has ended with it.
        if let Err(error) = clean_up(cluster, listener).await
            && !cluster.is_hosted
        {
            listener(Event::CleanupFailed { cluster: cluster.observer.endpoint(), error: &error });
        }
    }
    listener(Event::Ended);
}

/// Stops a running submission through the Jobs API. That ignores a PENDING one, whose supervisor the clean-up ends.
async fn stop(cluster: &mut ClusterJobs) -> bool {
    match (&cluster.submitted, cluster.observer.connection()) {
        (Some(job), Some(connection)) if job.status == JobStatus::Running => {
            connection.cluster.stop_job(&job.id).await.is_ok()
        }
        _ => false,
    }
}

fn is_any_alive(chain: &[ProcessId]) -> bool {
    let processes = Processes::read();
    chain.iter().any(|&process| processes.has(process))
}

/// Removes what Ray has leaked, and what is detached and can never be placed.
///
/// Anything else that is detached was meant to outlive the job, so it is only reported.
async fn clean_up(cluster: &mut ClusterJobs, listener: Listener) -> Result<(), Error> {
    let endpoint = cluster.observer.endpoint().clone();
    // Job ids repeat from one cluster to the next, so only the connection that saw the jobs will do.
    let connection: &mut Connection = cluster.observer.connection().ok_or(Error::Replaced)?;
    reclaim::wait_for_reports().await;
    reclaim::wait_for_ended_jobs(connection).await?;
    let started = Instant::now();
    loop {
        let (mut left, _) = reclaim::survey(&connection.observe(Depth::Present).await?);
        left.retain(|case| case.job.as_ref().is_some_and(|job| cluster.jobs.contains(job)));
        let is_useless = |case: &&Case| matches!(case.status, Status::Orphaned | Status::Infeasible);
        let mut useless: Vec<&Case> = left.iter().filter(is_useless).collect();
        // A raylet reports an actor that waited in a group for a moment after that actor has ended.
        let is_emptying = |case: &Case| case.status == Status::InUse && case.actors.is_empty();
        if (useless.is_empty() && !left.iter().any(is_emptying)) || started.elapsed() > TIMEOUT {
            for case in left.iter().filter(|case| is_users_own(case)) {
                listener(Event::Left { cluster: &endpoint, case });
            }
            return Ok(());
        }
        // Waiting actors go first, since they count as using their group.
        useless.sort_by_key(|case| case.kind == Kind::Group);
        for case in useless {
            match reclaim::remove(connection, case, &Choice::only(&case.id), &CancellationToken::new()).await {
                Some(Outcome::Removed(case)) => listener(Event::Removed(&case)),
                Some(Outcome::Failed(error)) => return Err(error),
                _ => {}
            }
        }
        sleep(POLL_EVERY).await;
    }
}

fn is_users_own(case: &Case) -> bool {
    let is_rays_own = case.kind == Kind::Actor && is_internal_actor(&case.name);
    !is_rays_own && case.status != Status::ManagedByServe
}
