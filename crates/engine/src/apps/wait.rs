//! Waits for a change to take effect.

use std::collections::BTreeMap;
use std::time::Duration;

use rayfit_cluster::{Depth, Error as ClusterError};
use rayfit_formats::app::{self, Application};
use tokio::time::Instant;

use super::change::{Wanted, is_same};
use super::error::Error;
use super::state::{State, config_of};
use super::target::Target;
use crate::observer::Monitor;

const POLL: Duration = Duration::from_millis(500);
/// Serve marks an application RUNNING a moment before it looks at its deployments again.
const SETTLED: u32 = 2;
/// The operator passes a change on within 2 s, and reports on it in its next round.
const SETTLED_IN_SERVICE: u32 = 10;

/// How a wait ended.
pub enum Ending {
    Done,
    /// The application, and Serve's last words on it.
    Failed(String, String),
    Overwritten(String),
    TimedOut(String),
    /// The operator passes no change on, for this reason.
    Standstill(String),
}

/// How far an application has come.
#[derive(PartialEq)]
pub struct Progress {
    pub name: String,
    /// Serve's status. `None` until the change has arrived.
    pub status: Option<String>,
    /// How many replicas run, and how many should.
    pub replicas: Option<(u64, u64)>,
}

/// Waits for changes, and reports on the way.
pub struct Waiter {
    pub timeout: Duration,
    pub monitor: Monitor,
    /// Hears of each step forward or back.
    pub on_progress: fn(&Progress),
}

/// What one poll shows of the applications.
struct Statuses {
    applications: BTreeMap<String, Application>,
    /// Whether the statuses are those of the configs that are stored.
    is_current: bool,
    standstill: Option<String>,
}

impl Target {
    async fn poll_status(&mut self, state: &State, wanted: &Wanted) -> Result<Statuses, Error> {
        let mut running = None;
        if let (Some(ray), Some(snapshot)) = (&mut self.ray, &state.snapshot) {
            let instance = match ray.cluster.serve(snapshot).await?.instance().await {
                // The plan's snapshot still lists the controller of a Serve that has been shut down since.
                Err(ClusterError::Failed { .. }) => {
                    let present = ray.snapshot(Depth::Placement).await?;
                    ray.cluster.serve(&present).await?.instance().await?
                }
                instance => instance?,
            };
            running = Some(instance.applications(None));
        }
        let Some(resource) = &self.service else {
            return Ok(Statuses { applications: running.unwrap_or_default(), is_current: true, standstill: None });
        };
        let service = resource.get().await?;
        let mut stored = service.applications()?;
        let standstill = service.standstill().map(str::to_owned);
        let Some(running) = running.filter(|_| !service.is_upgrading()) else {
            return Ok(Statuses { applications: stored, is_current: service.is_status_current(), standstill });
        };
        let before = state.instance.as_ref().map(|instance| instance.applications(None)).unwrap_or_default();
        let is_old = |name: &String| {
            let (now, wanted) = (config_of(&running, name), wanted[name].as_ref());
            is_same(now, config_of(&before, name))
                && !is_same(now, wanted)
                && !is_same(config_of(&state.applications, name), wanted)
        };
        let is_current = !wanted.keys().any(is_old);
        stored.retain(|_, application| application.config.is_some());
        for (name, live) in running {
            let config = stored.remove(&name).and_then(|application| application.config);
            stored.insert(name, Application { config, ..live });
        }
        Ok(Statuses { applications: stored, is_current, standstill })
    }
}

fn is_ready(application: &Application) -> bool {
    let is_healthy =
        |each: &app::Deployment| each.status == "HEALTHY" && each.replicas.is_none_or(|(running, all)| running == all);
    application.status == "RUNNING" && application.deployments.iter().all(is_healthy)
}

impl Waiter {
    /// Polls until the applications are as wanted, or cannot become so.
    ///
    /// It fails as soon as asking again cannot help, as with a refused token, and otherwise if an outage outlasts it.
    pub async fn wait(&mut self, target: &mut Target, state: &State, wanted: &Wanted) -> Result<Ending, Error> {
        let started = Instant::now();
        let mut tally =
            Tally { enough: if target.ray.is_some() { SETTLED } else { SETTLED_IN_SERVICE }, ..Tally::default() };
        let mut outage = None;
        while started.elapsed() < self.timeout {
            let statuses = match self.monitor.time(target.poll_status(state, wanted)).await {
                Ok(statuses) => Ok(statuses),
                // A controller that restarts does not answer for a while.
                Err(Error::Cluster(error)) if error.is_outage() => Err(error),
                Err(error) => return Err(error),
            };
            let back_off = self.monitor.end_round(statuses.as_ref().err());
            match &statuses {
                Ok(statuses) => {
                    if let Some(ending) = tally.note(statuses, state, wanted, self.on_progress) {
                        return Ok(ending);
                    }
                }
                Err(_) => (tally.settled, tally.failing) = (0, 0),
            }
            outage = statuses.err();
            tokio::time::sleep(POLL.max(back_off)).await;
        }
        let awaited = tally.progress.map(|progress| progress.name).or_else(|| wanted.keys().next().cloned());
        outage.map_or(Ok(Ending::TimedOut(awaited.unwrap_or_default())), |error| Err(error.into()))
    }
}

/// Counts the polls in a row that show the same ending.
#[derive(Default)]
struct Tally {
    /// How many polls in a row must show the same ending.
    enough: u32,
    settled: u32,
    failing: u32,
    standing_still: u32,
    /// That of the application which was last seen not to be ready.
    progress: Option<Progress>,
}

impl Tally {
    fn note(&mut self, statuses: &Statuses, state: &State, wanted: &Wanted, report: fn(&Progress)) -> Option<Ending> {
        let Statuses { applications, is_current, standstill } = statuses;
        // The change itself may be what makes the RayService valid, so the operator gets time to see it.
        if let Some(reason) = standstill {
            self.standing_still += 1;
            return (self.standing_still >= SETTLED_IN_SERVICE).then(|| Ending::Standstill(reason.clone()));
        }
        self.standing_still = 0;
        let is_overwritten = |name: &&String| !is_same(config_of(applications, name), wanted[*name].as_ref());
        if let Some(name) = wanted.keys().find(is_overwritten).filter(|_| *is_current) {
            return Some(Ending::Overwritten(name.clone()));
        }
        let is_done = |name: &String| match applications.get(name) {
            Some(application) => wanted[name].is_some() && is_ready(application),
            None => wanted[name].is_none(),
        };
        let Some(name) = wanted.keys().find(|name| !is_current || !is_done(name)) else {
            self.settled += 1;
            return (self.settled >= self.enough).then_some(Ending::Done);
        };
        self.settled = 0;
        let application = applications.get(name).filter(|_| *is_current);
        let failed = application.filter(|each| each.status == "DEPLOY_FAILED" && wanted[name].is_some());
        self.failing = if failed.is_some() { self.failing + 1 } else { 0 };
        if let Some(application) = failed.filter(|_| self.failing >= self.enough) {
            return Some(Ending::Failed(name.clone(), application.error(state.env_values).unwrap_or_default()));
        }
        let progress = Progress {
            name: name.clone(),
            status: application.map(|application| application.status.clone()),
            replicas: application.and_then(Application::replicas),
        };
        if self.progress.as_ref() != Some(&progress) {
            report(self.progress.insert(progress));
        }
        None
    }
}
