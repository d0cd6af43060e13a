//! Saves what is there, writes the change, and reads it back.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use rayfit_cluster::Error as ClusterError;
use rayfit_cluster::kube::RayService;
use rayfit_formats::app::{self, Application, EnvValues, History, Instance, Revision};
use serde_json::Value;

use super::change::{Change, Verb, Wanted, current, is_same, new_configs, now};
use super::error::Error;
use super::plan::Plan;
use super::state::{State, config_of};
use super::target::{Target, history_of};
use super::writer::{Writer, exclusively};

/// What came of a write.
pub enum Written {
    /// The change is stored, or may be. There is a receipt for each application.
    Done { receipts: Vec<Receipt>, trouble: Option<Trouble> },
    /// One of the applications is no longer as it was planned from. Nothing was written.
    Stale,
}

/// What was stored for one application.
pub struct Receipt {
    /// The config as it is now stored, or as it was sent if it could not be read back.
    pub config: Option<Value>,
    /// The revision that holds the config before.
    pub saved: Option<u64>,
    /// The paths of the keys that Serve does not know, and has dropped.
    pub dropped_keys: Vec<String>,
}

/// What went wrong once the change had been sent.
pub struct Trouble {
    pub error: Error,
    /// Otherwise it is not known whether the change is stored.
    pub is_stored: bool,
}

/// Repeats an attempt that meets a conflict.
///
/// The operator updates a RayService's status every few seconds, and each update is a conflict.
pub(super) async fn retry_on_conflict<T, Attempt: Future<Output = Result<T, Error>>>(
    attempt: impl FnMut() -> Attempt,
) -> Result<T, Error> {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(20))
        .with_max_delay(Duration::from_millis(500))
        .with_max_times(20)
        .with_jitter();
    attempt.retry(pauses).when(|error| matches!(error, Error::Cluster(ClusterError::Conflict))).await
}

/// Carries out a plan, unless one of its applications has changed since.
pub async fn write(target: &mut Target, plan: &Plan) -> Result<Written, Error> {
    if let Some(resource) = &target.service {
        return retry_on_conflict(|| to_service(resource, plan)).await;
    }
    let (Some(ray), Some(snapshot)) = (&mut target.ray, &plan.state.snapshot) else { return Ok(Written::Stale) };
    let serve = ray.cluster.serve(snapshot).await?;
    exclusively(&serve, async |writer| to_serve(writer, plan).await).await?
}

/// Returns the configs to wait for after a write: those that Serve has stored, which may differ from those sent.
pub fn wanted_after(plan: &Plan, receipts: &[Receipt]) -> Wanted {
    let stored =
        plan.changes.iter().zip(receipts).map(|(change, receipt)| (change.name.clone(), receipt.config.clone()));
    plan.deployed.clone().into_iter().chain(stored).collect()
}

fn is_as_planned(applications: &BTreeMap<String, Application>, changes: &[Change]) -> bool {
    let is_from_code =
        |name: &str| applications.get(name).is_some_and(|each| each.config.is_none() && !each.is_deleting());
    changes.iter().all(|change| {
        !is_from_code(&change.name) && is_same(config_of(applications, &change.name), change.before.as_ref())
    })
}

fn record_old(history: &mut History, state: &State, changes: &[Change]) -> Result<Vec<Option<u64>>, Error> {
    changes
        .iter()
        .map(|change| Ok(current(state, &change.name)?.map(|revision| history.record(&change.name, revision))))
        .collect()
}

fn record_new(history: &mut History, applications: &BTreeMap<String, Application>, changes: &[Change], verb: Verb) {
    for change in changes {
        let Some(config) = config_of(applications, &change.name).cloned() else { continue };
        let is_known = app::is_alike(&config, &change.source.config) && !change.source.has_erased_values();
        let deployments = if is_known { change.source.deployments.clone() } else { Vec::new() };
        history.record(
            &change.name,
            Revision { number: 0, saved_at: now(), made_by: verb.to_string(), config, deployments, text: None },
        );
    }
}

/// Makes the receipts. `stored` are the applications as they were read back.
fn done(
    stored: Option<&BTreeMap<String, Application>>,
    changes: &[Change],
    saved: Vec<Option<u64>>,
    trouble: Option<Trouble>,
) -> Written {
    let receipt = |(change, saved): (&Change, Option<u64>)| {
        let config = stored.map_or(change.after.as_ref(), |stored| config_of(stored, &change.name));
        let is_dropped = |difference: &app::Difference| {
            difference.after.is_none() && difference.before.as_ref().is_some_and(|sent| !sent.is_null())
        };
        let differences = app::diff(change.after.as_ref(), config, EnvValues::Masked);
        let dropped_keys = differences.into_iter().filter(is_dropped).map(|difference| difference.path).collect();
        Receipt { config: config.cloned(), saved, dropped_keys }
    };
    Written::Done { receipts: changes.iter().zip(saved).map(receipt).collect(), trouble }
}

async fn to_serve(writer: &Writer<'_>, plan: &Plan) -> Result<Written, Error> {
    let Plan { state, changes, document, verb, .. } = plan;
    let serve = writer.serve;
    let mut history = history_of(serve).await?;
    let saved = record_old(&mut history, state, changes)?;
    writer.save(history.bytes()).await?;

    // Serve has no conditional write, so nothing comes between this read and the write.
    let instance = serve.instance().await?;
    let before = instance.applications(None);
    // An empty answer may be the dashboard's mistake, and a config that was built on it would delete the neighbours.
    let has_vanished = state.instance.as_ref().is_some_and(Instance::has_started) && !instance.has_started();
    if has_vanished || !is_as_planned(&before, changes) {
        return Ok(Written::Stale);
    }
    let configs = new_configs(changes);
    let put = writer.put(instance.body(&configs, document)?).await;

    let read_back = if put.is_ok() { serve.started_instance().await } else { serve.instance().await };
    let after = read_back.map(|instance| instance.applications(None));
    let troubled =
        |error: Error, is_stored: bool| Ok(done(None, changes, saved.clone(), Some(Trouble { error, is_stored })));
    let after = match (put, after) {
        (Ok(()), Ok(after)) => after,
        (Ok(()), Err(error)) => return troubled(error.into(), true),
        // Serve may still be working on a write that got no answer.
        (Err(error), Ok(after)) if is_as_planned(&after, changes) && !matches!(error, ClusterError::Silent { .. }) => {
            return Err(without_secrets(error, state, changes));
        }
        (Err(error), after) => {
            let is_stored = after.is_ok_and(|after| !is_as_planned(&after, changes));
            return troubled(without_secrets(error, state, changes), is_stored);
        }
    };
    let is_ours = |name: &String| configs.contains_key(name);
    let has_moved = |name: &&String| !is_ours(name) && !is_same(config_of(&before, name), config_of(&after, name));
    let is_undone = |change: &&Change| {
        let stored = config_of(&after, &change.name);
        // A file may differ only by keys that Serve drops.
        let only_adds = *verb == Verb::Apply
            && app::diff(change.before.as_ref(), change.after.as_ref(), EnvValues::Masked)
                .iter()
                .all(|each| each.before.is_none());
        stored.is_some() != change.after.is_some() || (is_same(stored, change.before.as_ref()) && !only_adds)
    };
    if let Some(name) =
        before.keys().chain(after.keys()).find(has_moved).or(changes.iter().find(is_undone).map(|change| &change.name))
    {
        return troubled(Error::Overwritten { name: name.clone() }, true);
    }
    record_new(&mut history, &after, changes, *verb);
    // If this fails, the next change finds the config and saves it.
    let _ = writer.save(history.bytes()).await;
    Ok(done(Some(&after), changes, saved, None))
}

async fn to_service(resource: &RayService, plan: &Plan) -> Result<Written, Error> {
    let Plan { state, changes, verb, .. } = plan;
    let (mut service, stored) = (resource.get().await?, resource.history().await?);
    if !is_as_planned(&service.applications()?, changes) {
        return Ok(Written::Stale);
    }
    for change in changes {
        service = service.with(&change.name, change.after.as_ref(), change.source.text.as_deref())?;
    }
    let after = service.applications()?;
    let mut history = History::read(stored.bytes())?;
    let saved = record_old(&mut history, state, changes)?;
    resource.save(stored, &service, history.bytes()).await?;
    match resource.put(&service).await {
        // The answer may be all that was lost.
        Err(error) if error.is_outage() => {
            return Ok(done(None, changes, saved, Some(Trouble { error: error.into(), is_stored: false })));
        }
        put => put?,
    }

    // If this fails, the next change finds the config and saves it.
    if let Ok(stored) = resource.history().await
        && let Ok(mut history) = History::read(stored.bytes())
    {
        record_new(&mut history, &after, changes, *verb);
        let _ = resource.save(stored, &service, history.bytes()).await;
    }
    Ok(done(Some(&after), changes, saved, None))
}

/// Masks the secrets in a refusal by Serve, which quotes the config, and the neighbours' too.
fn without_secrets(error: ClusterError, state: &State, changes: &[Change]) -> Error {
    const MAX_CHARS: usize = 600;
    let ClusterError::Rejected { reason, .. } = &error else { return error.into() };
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
    let reason = app::masked_message(&lines.collect::<Vec<_>>().join(" "), &configs.collect(), state.env_values);
    let skipped = reason.chars().count().saturating_sub(MAX_CHARS);
    Error::ServeRefused(reason.chars().skip(skipped).collect())
}
