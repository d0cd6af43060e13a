//! Saves what is there, writes the change, and reads it back.

use std::collections::BTreeMap;

use rayfit_cluster::Error;
use rayfit_cluster::kube::RayService;
use rayfit_cluster::serve::{Serve, Turn};
use rayfit_formats::app::{self, Application, History, Revision};
use serde_json::Value;

use super::change::{current, is_same, now};
use super::{Change, State, Target, history_of};
use super::{config_of, new_configs};
use crate::failure::Failure;

/// The operator updates a RayService's status every few seconds, and each update is a conflict.
const MOST_TRIES: usize = 20;

pub enum Written {
    /// For each change, the config as it is now stored, and the revision that holds the one before.
    Done(Vec<(Option<Value>, Option<u64>)>),
    /// One of the applications is no longer as it was planned from. Nothing was written.
    Stale,
}

/// `document` gives Serve's own options, if this is what starts it.
pub async fn write(
    target: &mut Target,
    state: &State,
    changes: &[Change],
    verb: &str,
    document: &Value,
) -> Result<Written, Failure> {
    if let Some(resource) = &target.service {
        for _ in 1..MOST_TRIES {
            match to_service(resource, state, changes, verb).await {
                Err(Failure::Cluster(Error::Conflict)) => {}
                written => return written,
            }
        }
        return to_service(resource, state, changes, verb).await;
    }
    let (Some(cluster), Some(snapshot)) = (&mut target.cluster, &state.snapshot) else { return Ok(Written::Stale) };
    let serve = cluster.serve(snapshot).await?;
    serve.in_turn(async |turn| to_serve(&serve, turn, state, changes, verb, document).await).await?
}

fn is_as_planned(applications: &BTreeMap<String, Application>, changes: &[Change]) -> bool {
    let is_from_code =
        |name: &str| applications.get(name).is_some_and(|each| each.config.is_none() && !each.is_deleting());
    changes.iter().all(|change| {
        !is_from_code(&change.name) && is_same(config_of(applications, &change.name), change.before.as_ref())
    })
}

fn record_old(history: &mut History, state: &State, changes: &[Change]) -> Result<Vec<Option<u64>>, Failure> {
    changes
        .iter()
        .map(|change| Ok(current(state, &change.name)?.map(|revision| history.record(&change.name, revision))))
        .collect()
}

fn record_new(history: &mut History, applications: &BTreeMap<String, Application>, changes: &[Change], verb: &str) {
    for change in changes {
        let Some(config) = config_of(applications, &change.name).cloned() else { continue };
        let deployments =
            if app::is_alike(&config, &change.source.config) { change.source.deployments.clone() } else { Vec::new() };
        history.record(
            &change.name,
            Revision { number: 0, saved_at: now(), made_by: verb.to_owned(), config, deployments, text: None },
        );
    }
}

fn done(applications: &BTreeMap<String, Application>, changes: &[Change], saved: Vec<Option<u64>>) -> Written {
    Written::Done(changes.iter().map(|change| config_of(applications, &change.name).cloned()).zip(saved).collect())
}

async fn to_serve(
    serve: &Serve<'_>,
    turn: &Turn<'_>,
    state: &State,
    changes: &[Change],
    verb: &str,
    document: &Value,
) -> Result<Written, Failure> {
    let mut history = history_of(serve).await?;
    let saved = record_old(&mut history, state, changes)?;
    turn.save(history.bytes()).await?;

    // Serve has no conditional write, so nothing comes between this read and the write.
    let instance = serve.instance().await?;
    let before = instance.applications(None);
    if !is_as_planned(&before, changes) {
        return Ok(Written::Stale);
    }
    let configs = new_configs(changes);
    let put = turn.put(instance.body(&configs, document).map_err(Failure::refused)?).await;

    let after = serve.instance().await.map(|instance| instance.applications(None));
    if let Err(error) = put {
        let stays = match after {
            Ok(after) if is_as_planned(&after, changes) => return Err(without_secrets(error.into(), state, changes)),
            Ok(_) => "It is stored all the same",
            Err(_) => "It may be stored all the same",
        };
        let reason = without_secrets(error.into(), state, changes);
        return Err(Failure::Refused(format!("{reason}. {stays}; `rayfit app rollback` or `stop` undoes it")));
    }
    let after = after?;
    let is_ours = |name: &String| configs.contains_key(name);
    let has_moved = |name: &&String| !is_ours(name) && !is_same(config_of(&before, name), config_of(&after, name));
    let is_undone = |change: &&Change| {
        let stored = config_of(&after, &change.name);
        // A file may differ only by keys that Serve drops.
        let only_adds = verb == "apply"
            && app::diff(change.before.as_ref(), change.after.as_ref()).iter().all(|each| each.before.is_none());
        stored.is_some() != change.after.is_some() || (is_same(stored, change.before.as_ref()) && !only_adds)
    };
    if let Some(name) =
        before.keys().chain(after.keys()).find(has_moved).or(changes.iter().find(is_undone).map(|change| &change.name))
    {
        return Err(Failure::Refused(format!(
            "another writer has changed {name} just after this write, and may have undone it; see `rayfit app list`"
        )));
    }
    record_new(&mut history, &after, changes, verb);
    // If this fails, the next change finds the config and saves it.
    let _ = turn.save(history.bytes()).await;
    Ok(done(&after, changes, saved))
}

async fn to_service(resource: &RayService, state: &State, changes: &[Change], verb: &str) -> Result<Written, Failure> {
    let (mut service, stored) = (resource.get().await?, resource.history().await?);
    if !is_as_planned(&service.applications().map_err(Failure::refused)?, changes) {
        return Ok(Written::Stale);
    }
    for change in changes {
        service = service
            .with(&change.name, change.after.as_ref(), change.source.text.as_deref())
            .map_err(Failure::refused)?;
    }
    let mut history = History::read(stored.bytes()).map_err(Failure::refused)?;
    let saved = record_old(&mut history, state, changes)?;
    resource.save(stored, &service, history.bytes()).await?;
    resource.put(&service).await?;

    let after = service.applications().map_err(Failure::refused)?;
    // If this fails, the next change finds the config and saves it.
    if let Ok(stored) = resource.history().await
        && let Ok(mut history) = History::read(stored.bytes())
    {
        record_new(&mut history, &after, changes, verb);
        let _ = resource.save(stored, &service, history.bytes()).await;
    }
    Ok(done(&after, changes, saved))
}

/// Serve's refusals quote the config, the neighbours' too.
fn without_secrets(failure: Failure, state: &State, changes: &[Change]) -> Failure {
    const LONGEST: usize = 600;
    let Failure::Cluster(Error::Rejected { reason, .. }) = &failure else { return failure };
    let configs = state
        .applications
        .values()
        .filter_map(|each| each.config.clone())
        .chain(changes.iter().filter_map(|each| each.after.clone()));
    // Pydantic cuts the values that it quotes, so they cannot be recognised.
    let lines = reason
        .lines()
        .map(|line| line.split(" [type=").next().unwrap_or(line))
        .filter(|line| !line.contains("errors.pydantic.dev"));
    let reason = app::without_env_values(&lines.collect::<Vec<_>>().join(" "), &configs.collect());
    let skipped = reason.chars().count().saturating_sub(LONGEST);
    Failure::Refused(format!("Serve refused the config: {}", reason.chars().skip(skipped).collect::<String>()))
}
