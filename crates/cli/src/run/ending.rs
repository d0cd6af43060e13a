//! Ends a command whose jobs are past saving, and frees what they leave.

use std::time::{Duration, Instant};

use rayfit_cluster::Depth;
use rayfit_cluster::processes::{Known, Processes};
use rayfit_core::model::{Kind, Millis};
use rayfit_core::reclaim::{Case, Standing};
use sysinfo::Signal;

use super::follow::Followed;
use crate::commands::stop::Stop;
use crate::failure::Failure;
use crate::reclaim::{self, Choice, Done, Session};
use crate::report::phrases;
use crate::report::reclaim::title;
use crate::terminal;

/// For a driver to run its exit handlers, and then for Ray to notice.
const PATIENCE: Duration = Duration::from_secs(10);
const GLANCE: Duration = Duration::from_millis(200);

pub async fn end(root: u32, clusters: Vec<Followed>, doomed_for: Millis) {
    let jobs = || clusters.iter().flat_map(|cluster| &cluster.jobs);
    terminal::inform(&format!(
        "rayfit: ending job {}: for {} its work could not be placed, no node could be added, and none of it ran.",
        phrases::and(jobs().map(|(job, _)| job)),
        phrases::age(doomed_for)
    ));
    let drivers: Vec<u32> = jobs().map(|(_, &pid)| pid).collect();
    let processes = Processes::read();
    let chain = processes.wrappers_and(root, &drivers);
    // A killed driver leaves its own Ray running.
    let families: Vec<Known> = drivers.iter().flat_map(|&driver| processes.family(driver)).collect();
    processes.signal(&chain, Signal::Term);
    let started = Instant::now();
    while started.elapsed() < PATIENCE && any_left(&chain) {
        tokio::time::sleep(GLANCE).await;
    }
    Processes::read().signal(&[chain, families].concat(), Signal::Kill);

    for mut cluster in clusters {
        match free(&mut cluster).await {
            Err(failure) if !cluster.is_hosted => terminal::inform(&format!(
                "rayfit: could not free what the job left: {failure}. `rayfit reclaim{}` lists it.",
                cluster.live.flags()
            )),
            _ => {}
        }
    }
    // Ray answers SIGTERM with a screenful of stack.
    terminal::inform("rayfit: the command was ended because its work can never be placed; the cause is further up.");
}

fn any_left(chain: &[Known]) -> bool {
    let processes = Processes::read();
    chain.iter().any(|&process| processes.has(process))
}

/// Ray clears most of it, and never what is detached.
async fn free(cluster: &mut Followed) -> Result<(), Failure> {
    let mut session = Session::resume(&mut cluster.session, &cluster.live).await?;
    let is_own = |case: &Case| {
        case.job.as_ref().is_some_and(|job| cluster.jobs.contains_key(job)) && case.standing != Standing::ManagedByServe
    };
    session.let_reports_catch_up().await;
    let started = Instant::now();
    loop {
        let snapshot = session.look(Depth::Present).await?;
        let mut left = reclaim::survey(&snapshot).0;
        // A running actor holds no CPU or GPU. Ray ends it unless it is detached, and then others may use it.
        left.retain(|case| {
            is_own(case) && (case.kind == Kind::Group || case.actors.iter().all(|actor| actor.is_waiting))
        });
        // Waiting actors go first, since they count as their group's tenants.
        left.sort_by_key(|case| case.kind == Kind::Group);
        if left.is_empty() || started.elapsed() > PATIENCE {
            for case in left {
                terminal::inform(&format!("rayfit: left {}, which may be in use.", title(&case)));
            }
            return Ok(());
        }
        for case in left {
            let force = case.kind == Kind::Actor;
            let choice = Choice { force, ..Choice::only(&case.id) };
            if let Done::Removed(case) = session.remove(&case, &choice, &Stop::default()).await? {
                terminal::inform(&format!("rayfit: removed {}.", title(&case)));
            }
        }
        tokio::time::sleep(GLANCE).await;
    }
}
