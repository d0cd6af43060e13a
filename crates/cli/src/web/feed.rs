//! The one poll that serves every viewer.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use rayfit_cluster::{Cluster, Depth};
use rayfit_core::model::{SERVE_CONTROLLER, Snapshot};
use tokio::sync::watch;
use tokio::time::timeout;

use super::metrics::Figures;
use super::pages::{self, Applications};
use crate::app::State;
use crate::args::Live;
use crate::args::web::Web;
use crate::commands::{live, why};
use crate::failure::Failure;
use crate::report::usage::Usage;
use crate::report::{self, Report};
use crate::terminal;

/// The dashboard's part is not worth holding up the rest for.
const DASHBOARD_PATIENCE: Duration = Duration::from_secs(4);
/// Beyond the interval.
const OVERDUE: Duration = Duration::from_secs(15);

/// One look, rendered.
pub struct View {
    pub snapshot: Snapshot,
    pub html: String,
    pub json: Bytes,
    pub figures: Figures,
    /// `None` for a saved snapshot.
    pub seen_at: Option<Instant>,
}

#[derive(Clone, Default)]
pub struct News {
    pub view: Option<Arc<View>>,
    /// Why the view is not the present.
    pub trouble: Option<String>,
}

pub struct Feed {
    news: watch::Receiver<News>,
    interval: Duration,
}

impl Feed {
    pub fn start(args: &Web) -> Result<Self, Failure> {
        let first = News { view: None, trouble: Some("the first look is under way".to_owned()) };
        let (sender, news) = watch::channel(first);
        if let Some(path) = &args.snapshot {
            sender.send_replace(News { view: Some(Arc::new(saved(path)?)), trouble: None });
            return Ok(Self { news, interval: args.interval });
        }
        let (live, interval, runtime) = (args.live.clone(), args.interval, live::runtime()?);
        let (refuse, refusal) = mpsc::channel();
        let poll = move || runtime.block_on(poll(&live, interval, &sender, refuse));
        thread::Builder::new().stack_size(super::STACK).spawn(poll).map_err(Failure::Runtime)?;
        // A cluster that is merely away is no reason not to start, and a slow one none to wait.
        refusal.recv_timeout(Duration::from_secs(3)).map_or(Ok(Self { news, interval }), Err)
    }

    pub fn news(&self) -> News {
        let mut news = self.news.borrow().clone();
        if news.age().is_some_and(|age| age > self.interval + OVERDUE) {
            news.trouble.get_or_insert_with(|| "it is slow to answer".to_owned());
        }
        news
    }
}

impl News {
    pub fn age(&self) -> Option<Duration> {
        Some(self.view.as_ref()?.seen_at?.elapsed())
    }

    pub fn current(&self) -> Option<&View> {
        self.view.as_deref().filter(|_| self.trouble.is_none())
    }
}

fn saved(path: &Path) -> Result<View, Failure> {
    let snapshot = why::read(&[path.to_owned()])?.into_snapshot()?;
    let usage = Usage {
        unmeasured: Some("a snapshot holds no measurements".to_owned()),
        ..Usage::new(&snapshot, Ok(Default::default()))
    };
    Ok(View::new(snapshot, &usage, &Ok(Vec::new()), "", None))
}

async fn poll(live: &Live, interval: Duration, sender: &watch::Sender<News>, refuse: mpsc::Sender<Failure>) {
    let (mut cluster, mut outage, mut refuse) = (None, live::Outage::default(), Some(refuse));
    loop {
        let started = Instant::now();
        match (look(&mut cluster, live).await, &refuse) {
            (Ok(view), _) => {
                outage.end();
                sender.send_replace(News { view: Some(Arc::new(view)), trouble: None });
            }
            (Err(Failure::Cluster(error)), Some(refuse)) if error.is_bad_input() => {
                return drop(refuse.send(error.into()));
            }
            (Err(failure), _) => {
                outage.report(&failure, "The page says so; trying again.");
                sender.send_modify(|news| news.trouble = Some(failure.to_string()));
            }
        }
        refuse = None;
        // A large cluster is asked less often.
        tokio::time::sleep(interval.max(started.elapsed().min(OVERDUE / 3))).await;
    }
}

/// A failure drops the connection.
async fn look(kept: &mut Option<Cluster>, live: &Live) -> Result<View, Failure> {
    let mut cluster = match kept.take() {
        Some(cluster) => cluster,
        None => live::connect(live).await?,
    };
    let snapshot = cluster.snapshot(Depth::Causes).await?;
    let seen_at = Instant::now();
    let silent =
        |_| rayfit_cluster::Error::Silent { address: "the dashboard".to_owned(), deadline: DASHBOARD_PATIENCE };
    let measured = timeout(DASHBOARD_PATIENCE, cluster.measure(&snapshot)).await.map_err(silent).flatten();
    let applications =
        timeout(DASHBOARD_PATIENCE, applications(&mut cluster, &snapshot)).await.map_err(silent).flatten();
    *kept = Some(cluster);
    let usage = Usage::new(&snapshot, measured);
    Ok(View::new(snapshot, &usage, &applications, &live.flags(), Some(seen_at)))
}

async fn applications(cluster: &mut Cluster, snapshot: &Snapshot) -> Applications {
    if snapshot.work.iter().all(|work| work.name != SERVE_CONTROLLER) {
        return Ok(Vec::new());
    }
    let applications = cluster.serve(snapshot).await?.instance().await?.applications(Some(snapshot));
    let report = report::app::Report::list(&State { applications, ..State::default() }, None, Vec::new());
    Ok(report.applications.unwrap_or_default())
}

impl View {
    fn new(
        snapshot: Snapshot,
        usage: &Usage,
        applications: &Applications,
        flags: &str,
        seen_at: Option<Instant>,
    ) -> Self {
        let findings = rayfit_core::diagnose::diagnose(&snapshot, rayfit_core::place::DEFAULT_STEPS);
        let report = Report::of(&snapshot, &findings, flags);
        let drawing = super::drawing::Drawing::new(&snapshot, &findings);
        let html = pages::cluster(&report, &drawing, usage, applications);
        Self {
            html,
            json: terminal::json(&report).into(),
            figures: Figures::new(&snapshot, &report),
            snapshot,
            seen_at,
        }
    }
}
