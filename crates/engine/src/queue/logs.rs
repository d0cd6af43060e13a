//! A job's log: where it stands while it waits, and then what each of its runs prints.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use rayfit_cluster::JobsApi;
use rayfit_core::model::Reason;
use rayfit_core::queue::{Ending, Stage};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::access::Caller;
use super::changes::rays_own;
use super::details::Found;
use super::listing::Entry;
use super::refusal::Refusal;
use super::state::{Condition, Queue};

/// A place can change many times a second, and a stream reports it no more often than this.
const REPORT_EVERY: Duration = Duration::from_secs(1);
const MAX_TRIES: u32 = 10;

/// A piece of a job's log.
pub enum LogPart {
    /// What a run has printed.
    Text(String),
    /// The job waits, or the queue has ended it.
    State(Box<Entry>),
    /// The run before this point was preempted or lost, and the job was queued again.
    Requeued,
    /// Ray no longer has a run's log.
    Missing,
}

/// Returns true if the queue, and not the job's own log, has to say what became of the job.
fn has_own_words(entry: &Entry) -> bool {
    match &entry.submission.stage {
        Stage::Ended(end) => {
            end.run.is_none() || matches!(end.ending, Ending::TimeLimit | Ending::Refused | Ending::Lost)
        }
        _ => entry.wait.is_some(),
    }
}

impl Queue {
    /// Finds a job whose log the caller may read.
    pub async fn find_log(&self, caller: &Caller, id: &str) -> Result<Found, Refusal> {
        let found = self.find(id).await?;
        match &found {
            Found::Rays(_, details) => drop(rays_own(caller, details)?),
            Found::Own(id) => drop(self.state().owned(caller, id)?),
        }
        Ok(found)
    }

    /// Reads a job's log so far.
    pub async fn log(&self, found: Found) -> Result<Vec<LogPart>, Refusal> {
        let id = match found {
            Found::Own(id) => id,
            Found::Rays(ray, details) => {
                let log = ray.logs(details["submission_id"].as_str().unwrap_or_default()).await?;
                return Ok(vec![log.map_or(LogPart::Missing, LogPart::Text)]);
            }
        };
        let entry = self.entry(&id).ok_or(Refusal::NoSuchJob(id))?;
        let mut parts = Vec::new();
        for (index, run) in entry.submission.runs().enumerate() {
            let log = match self.ray_with(&entry, run).await? {
                Some(ray) => ray.logs(run).await.ok().flatten(),
                None => None,
            };
            parts.push(log.map_or(LogPart::Missing, LogPart::Text));
            parts.extend((index < entry.submission.earlier_runs.len()).then_some(LogPart::Requeued));
        }
        parts.extend(has_own_words(&entry).then(|| LogPart::State(Box::new(entry))));
        Ok(parts)
    }

    /// Returns the Jobs API if it has this run of the job. On a new cluster, another user's job can have the run's id.
    async fn ray_with(&self, entry: &Entry, run: &str) -> Result<Option<JobsApi>, Refusal> {
        let ray = self.state().ray.clone().ok_or(Refusal::NoCluster)?;
        let owner = ray.details(run).await?.and_then(|details| self.state().owner_of(&details));
        Ok((owner.as_ref() == Some(&entry.submission.id)).then_some(ray))
    }

    /// Sends a job's log from its start until the job has ended, or until nobody listens.
    ///
    /// Ray's client takes the end of the stream for the end of the job, so it goes on through preemptions and outages.
    pub async fn follow(&self, found: Found, parts: mpsc::Sender<LogPart>) -> Option<()> {
        let id = match found {
            Found::Own(id) => id,
            Found::Rays(ray, details) => return relay(&ray, details["submission_id"].as_str()?, &mut 0, &parts).await,
        };
        let mut rounds = self.rounds.subscribe();
        let (mut runs_done, mut bytes_sent, mut failures, mut reported) = (0, 0, 0, None);
        loop {
            let entry = self.entry(&id)?;
            let job = &entry.submission;
            if let Some(run) = job.runs().nth(runs_done) {
                let is_over = job.run().is_none_or(|current| current.id != run);
                let ray = self.ray_with(&entry, run).await;
                let relayed = match &ray {
                    Ok(Some(ray)) => relay(ray, run, &mut bytes_sent, &parts).await,
                    _ => None,
                };
                // Only a stream that began after the run's end is sure to have been whole, or one that ended with the run.
                if relayed.is_some() && !is_over {
                    self.next_round().await;
                }
                // A dashboard that fails for a moment must not cut the log of an ended run short.
                failures = if relayed.is_some() || matches!(ray, Ok(None)) { 0 } else { failures + u32::from(is_over) };
                let is_over = is_over && !(1..MAX_TRIES).contains(&failures);
                let now = self.entry(&id)?.submission;
                if is_over || (relayed.is_some() && now.run().is_none_or(|current| current.id != run)) {
                    let missing = relayed.is_none().then_some(LogPart::Missing);
                    for part in
                        missing.into_iter().chain((runs_done < now.earlier_runs.len()).then_some(LogPart::Requeued))
                    {
                        parts.send(part).await.ok()?;
                    }
                    (runs_done, bytes_sent, failures) = (runs_done + 1, 0, 0);
                } else {
                    sleep(REPORT_EVERY).await;
                }
                continue;
            }

            let standing = entry.wait.as_ref().map(|wait| (wait.place, wait.reason.clone(), entry.condition.clone()));
            let is_passing = matches!(standing, Some((_, Reason::New | Reason::Starting, Condition::Admitting)));
            let is_news = standing != reported && !(is_passing && reported.is_none() && entry.trouble.is_none());
            let has_ended = job.has_ended();
            if has_own_words(&entry) && (is_news || has_ended) {
                parts.send(LogPart::State(Box::new(entry))).await.ok()?;
                reported = standing;
                sleep(if has_ended { Duration::ZERO } else { REPORT_EVERY }).await;
            }
            if has_ended {
                return Some(());
            }
            let _ = timeout(REPORT_EVERY, rounds.changed()).await;
        }
    }
}

/// Passes on what a run prints, but for the bytes that an earlier connection has passed on.
async fn relay(ray: &JobsApi, run: &str, bytes_sent: &mut usize, parts: &mpsc::Sender<LogPart>) -> Option<()> {
    let (mut texts, mut bytes_read) = (pin!(ray.tail(run).await.ok()?), 0);
    while let Some(text) = texts.next().await {
        let new = &text[text.floor_char_boundary(bytes_sent.saturating_sub(bytes_read))..];
        bytes_read += text.len();
        if !new.is_empty() {
            parts.send(LogPart::Text(new.to_owned())).await.ok()?;
            *bytes_sent = bytes_read;
        }
    }
    Some(())
}
