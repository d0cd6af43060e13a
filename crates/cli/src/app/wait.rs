//! Waits for a change to take effect.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rayfit_formats::app::{self, Application};
use serde_json::Value;

use super::change::is_same;
use super::config_of;
use super::{State, Target};
use crate::failure::Failure;
use crate::report::app::{last_words, replicas};
use crate::terminal;

const POLL: Duration = Duration::from_millis(500);
/// Serve marks an application RUNNING a moment before it looks at its deployments again.
const SETTLED: u32 = 2;
/// The operator passes a change on within 2 s, and reports on it in its next round.
const SETTLED_IN_SERVICE: u32 = 10;

pub enum Ending {
    Done,
    /// The application, and Serve's last words on it.
    Failed(String, String),
    Overwritten(String),
    TimedOut(String),
}

/// What a config should be, by application; `None` for gone.
pub type Wanted = BTreeMap<String, Option<Value>>;

impl Target {
    /// Also whether Serve itself is the witness, and has been given the configs that are stored.
    async fn glance(
        &mut self,
        state: &State,
        wanted: &Wanted,
    ) -> Result<(BTreeMap<String, Application>, bool), Failure> {
        let mut running = None;
        if let (Some(cluster), Some(snapshot)) = (&mut self.cluster, &state.snapshot) {
            running = Some(cluster.serve(snapshot).await?.instance().await?.applications(None));
        }
        let Some(resource) = &self.service else { return Ok((running.unwrap_or_default(), true)) };
        let service = resource.get().await?;
        let mut stored = service.applications().map_err(Failure::refused)?;
        let Some(running) = running.filter(|_| !service.is_upgrading()) else {
            return Ok((stored, service.is_status_current()));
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
        Ok((stored, is_current))
    }
}

fn is_ready(application: &Application) -> bool {
    let is_healthy =
        |each: &app::Deployment| each.status == "HEALTHY" && each.replicas.is_none_or(|(running, all)| running == all);
    application.status == "RUNNING" && application.deployments.iter().all(is_healthy)
}

pub async fn wait(target: &mut Target, state: &State, wanted: &Wanted, patience: Duration) -> Result<Ending, Failure> {
    let (started, mut said, mut settled, mut failing) = (Instant::now(), String::new(), 0, 0);
    let enough = if target.cluster.is_some() { SETTLED } else { SETTLED_IN_SERVICE };
    let mut awaited = wanted.keys().next().cloned().unwrap_or_default();
    while started.elapsed() < patience {
        let (applications, is_current) = match target.glance(state, wanted).await {
            Ok(glance) => glance,
            Err(failure) if started.elapsed() + POLL >= patience => return Err(failure),
            // A controller that restarts does not answer for a while.
            Err(_) => Default::default(),
        };

        if let Some((name, _)) =
            wanted.iter().find(|(name, wanted)| is_current && !is_same(config_of(&applications, name), wanted.as_ref()))
        {
            return Ok(Ending::Overwritten(name.clone()));
        }
        let is_done = |name: &String| {
            applications.get(name).map_or(wanted[name].is_none(), |each| wanted[name].is_some() && is_ready(each))
        };
        let pending = wanted.keys().find(|name| !is_current || !is_done(name));
        settled = if pending.is_none() { settled + 1 } else { 0 };
        if settled >= enough {
            return Ok(Ending::Done);
        }
        if let Some(name) = pending {
            let application = applications.get(name).filter(|_| is_current);
            let failed = application.filter(|each| each.status == "DEPLOY_FAILED" && wanted[name].is_some());
            failing = if failed.is_some() { failing + 1 } else { 0 };
            if let Some(application) = failed.filter(|_| failing >= enough) {
                return Ok(Ending::Failed(name.clone(), last_words(application).unwrap_or_default()));
            }
            let progress = application.map_or("waiting for the change to arrive".to_owned(), |each| {
                format!(
                    "{}{}",
                    each.status,
                    replicas(each).map(|count| format!(", {count} replicas running")).unwrap_or_default()
                )
            });
            let line = format!("{name}: {progress}");
            if line != said {
                terminal::inform(&line);
            }
            (said, awaited) = (line, name.clone());
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(Ending::TimedOut(awaited))
}

/// Serve must have finished deleting an application before it is started again. Returns whether any had to be awaited.
pub async fn wait_until_deleted(
    target: &mut Target,
    state: &State,
    names: &[&str],
    patience: Duration,
) -> Result<bool, Failure> {
    let is_deleting =
        |name: &&&str| state.service.is_none() && state.applications.get(**name).is_some_and(Application::is_deleting);
    let leaving: Wanted = names.iter().filter(is_deleting).map(|name| ((*name).to_owned(), None)).collect();
    match leaving.is_empty() {
        true => Ok(false),
        false => match wait(target, state, &leaving, patience).await? {
            Ending::TimedOut(name) => {
                Err(Failure::Refused(format!("{name} is still being deleted; try again once it is gone")))
            }
            _ => Ok(true),
        },
    }
}
