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
    let overview = live::block_on(async { Ok(look_afresh(args).await?.overview(args).await) })?;
    terminal::print(&if args.json { terminal::json(&overview) } else { terminal::status(&overview) })?;
    Ok(overview.report.exit_code())
}

/// Only the first connection must succeed. After that the watch outlives the cluster.
async fn watch(args: &Status) -> Outcome {
    let (mut watcher, mut outage) = (Watcher { cluster: None, last_read: None }, live::Outage::default());
    let mut first = None;
    match args.kube.resource() {
        Some(_) => first = Some(look_afresh(args).await?),
        None => watcher.cluster = Some(live::connect(&args.live).await?),
    }
    loop {
        let look = match first.take() {
            Some(look) => Ok(Some(look)),
            None => {
                let overdue = |why| outage.report(&why, "What is shown is out of date.");
                live::or_overdue(watcher.next(args), overdue).await
            }
        };
        match look {
            Ok(None) => outage.end(),
            Ok(Some(mut look)) => {
                let overview = look.overview(args).await;
                watcher.cluster = look.cluster;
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

struct Look {
    snapshot: Snapshot,
    /// `None` where only Kubernetes answered.
    cluster: Option<Cluster>,
}

async fn look_afresh(args: &Status) -> Result<Look, Failure> {
    if args.kube.resource().is_none() {
        return Look::at(live::connect(&args.live).await?, args).await;
    }
    let (snapshot, cluster) = kube::look(&args.kube, &args.live, depth(args)).await?;
    Ok(Look { snapshot, cluster })
}

impl Look {
    async fn at(mut cluster: Cluster, args: &Status) -> Result<Self, Failure> {
        Ok(Self { snapshot: cluster.snapshot(depth(args)).await?, cluster: Some(cluster) })
    }

    async fn overview(&mut self, args: &Status) -> Overview {
        let mut overview = Overview::new(&self.snapshot, &args.live.flags());
        if let Some(cluster) = self.cluster.as_mut().filter(|_| args.usage) {
            overview.usage = Some(Usage::new(&self.snapshot, cluster.measure(&self.snapshot).await));
        }
        overview
    }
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
    /// A new look, which takes the connection with it, unless nothing has moved. A failure drops the connection.
    async fn next(&mut self, args: &Status) -> Result<Option<Look>, Failure> {
        if args.kube.resource().is_some() {
            return look_afresh(args).await.map(Some);
        }
        let last_read = self.last_read.take();
        let cluster = match self.cluster.take() {
            Some(cluster) => cluster,
            None => live::connect(&args.live).await?,
        };
        let pulse = cluster.pulse().await?;
        if last_read.is_some_and(|(at, seen)| Some(seen) == pulse && at.elapsed() < FULL_READ_EVERY) {
            (self.cluster, self.last_read) = (Some(cluster), last_read);
            return Ok(None);
        }
        let look = Look::at(cluster, args).await?;
        self.last_read = pulse.map(|pulse| (Instant::now(), pulse));
        Ok(Some(look))
    }
}
