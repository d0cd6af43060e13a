use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use rayfit_cluster::{Cluster, Depth};
use rayfit_core::model::Snapshot;

use super::{Outcome, kube, live};
use crate::args::Status;
use crate::failure::Failure;
use crate::report::Overview;
use crate::report::usage::Usage;
use crate::terminal::{self, Reader};

/// Ages move on, and some work shows only in the tables, even when the cheap figures stay the same.
const FULL_READ_EVERY: Duration = Duration::from_secs(10);

pub fn run(args: &Status) -> Outcome {
    if args.watch {
        return live::block_on(watch(args));
    }
    let overview = live::block_on(look_afresh(args))?;
    terminal::print(&if args.json { terminal::json(&overview) } else { terminal::status(&overview) })?;
    Ok(overview.report.exit_code())
}

/// Only the first connection must succeed. After that the watch outlives the cluster.
async fn watch(args: &Status) -> Outcome {
    let mut watcher = Watcher { cluster: None, last_read: None };
    match args.kube.resource() {
        Some(_) => drop(look_afresh(args).await?),
        None => watcher.cluster = Some(live::connect(&args.live).await?),
    }
    let mut outage = live::Outage::default();
    loop {
        match watcher.next(args).await {
            Ok(None) => {}
            Ok(Some(overview)) => {
                outage.end();
                if terminal::print(&frame(&overview, args.json))? == Reader::Gone {
                    return Ok(ExitCode::SUCCESS);
                }
            }
            Err(failure) => outage.report(&failure, "What is shown is out of date; trying again."),
        }
        tokio::time::sleep(args.interval).await;
    }
}

fn depth(args: &Status) -> Depth {
    if args.usage { Depth::IdleTimes } else { Depth::Causes }
}

async fn look_afresh(args: &Status) -> Result<Overview, Failure> {
    if args.kube.resource().is_none() {
        return look(&mut live::connect(&args.live).await?, args).await;
    }
    let (snapshot, mut cluster) = kube::look(&args.kube, &args.live, depth(args)).await?;
    Ok(overview(&snapshot, cluster.as_mut(), args).await)
}

async fn look(cluster: &mut Cluster, args: &Status) -> Result<Overview, Failure> {
    let snapshot = cluster.snapshot(depth(args)).await?;
    Ok(overview(&snapshot, Some(cluster), args).await)
}

async fn overview(snapshot: &Snapshot, cluster: Option<&mut Cluster>, args: &Status) -> Overview {
    let mut overview = Overview::new(snapshot, &args.live.flags());
    if let Some(cluster) = cluster.filter(|_| args.usage) {
        overview.usage = Some(Usage::new(snapshot, cluster.measure(snapshot).await));
    }
    overview
}

fn frame(overview: &Overview, json: bool) -> String {
    match (json, io::stdout().is_terminal()) {
        (true, _) => terminal::json_line(overview),
        (false, true) => terminal::on_cleared_screen(&terminal::status(overview)),
        (false, false) => terminal::status(overview) + "\n",
    }
}

struct Watcher {
    cluster: Option<Cluster>,
    last_read: Option<(Instant, u64)>,
}

impl Watcher {
    /// A new look, unless nothing has moved. A failure drops the connection.
    async fn next(&mut self, args: &Status) -> Result<Option<Overview>, Failure> {
        if args.kube.resource().is_some() {
            return look_afresh(args).await.map(Some);
        }
        let last_read = self.last_read.take();
        let mut cluster = match self.cluster.take() {
            Some(cluster) => cluster,
            None => live::connect(&args.live).await?,
        };
        let pulse = cluster.pulse().await?;
        let unchanged = last_read.filter(|(at, seen)| Some(*seen) == pulse && at.elapsed() < FULL_READ_EVERY);
        let overview = if unchanged.is_some() { None } else { Some(look(&mut cluster, args).await?) };
        self.last_read = unchanged.or(pulse.map(|pulse| (Instant::now(), pulse)));
        self.cluster = Some(cluster);
        Ok(overview)
    }
}
