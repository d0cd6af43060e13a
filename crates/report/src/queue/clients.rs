//! What Ray's own clients are shown of a job of the queue: its details, its message and its log.

use rayfit_core::model::{JobStatus, Millis, QueueWait, Reason};
use rayfit_core::queue::{Ending, Stage, Stop};
use rayfit_engine::preflight::Assessment;
use rayfit_engine::queue::{Details, Entry, LogPart};
use serde_json::{Value, json};

use super::waits::{self, Standing};
use crate::check::{Invocation, Report};
use crate::escape::printable;
use crate::shell::ClusterFlags;
use crate::{phrases, text};

/// Marks the queue's own lines in a log.
const MARK: &str = "rayfit: ";

/// Returns a job's details as Ray's Jobs API gives them.
pub fn details(Details { mut fields, entry }: Details, now: Millis) -> Value {
    let Some(entry) = entry else { return fields };
    let job = &entry.submission;
    let ended_at =
        if let Stage::Ended(end) = &job.stage { fields["end_time"].as_u64().max(Some(end.at)) } else { None };
    let message = own_message(&entry, now).map(|own| match (&job.stage, fields["message"].as_str()) {
        (Stage::Ended(end), Some(rays)) if end.ending == Ending::Refused => format!("{own} {rays}"),
        _ => own,
    });
    let own = json!({
        "type": "SUBMISSION", "submission_id": job.id, "status": job.status().name(),
        "start_time": job.submitted_at, "end_time": ended_at,
    });
    let Some(all) = fields.as_object_mut() else { return own };
    if message.is_some() {
        // These would describe an earlier run, or the way in which the queue stopped this one.
        all.retain(|key, _| {
            key != "error_type" && (entry.wait.is_none() || !(key.starts_with("driver") || key == "job_id"))
        });
    }
    all.extend(
        own.as_object().cloned().into_iter().flatten().chain(message.map(|it| ("message".to_owned(), it.into()))),
    );
    fields
}

/// Says what has become of a job, in a sentence or a few.
pub fn sentence(entry: &Entry, now: Millis) -> String {
    own_message(entry, now)
        .unwrap_or_else(|| format!("Job {} is {}.", entry.submission.id, entry.submission.status().name()))
}

/// Returns the queue's words for a job, unless Ray's own say it all.
fn own_message(entry: &Entry, now: Millis) -> Option<String> {
    let (job, id) = (&entry.submission, &entry.submission.id);
    let limit = || humantime::format_duration(std::time::Duration::from_millis(job.time_limit.unwrap_or_default()));
    let message = match (&job.stage, &entry.wait) {
        (_, Some(wait)) => waiting(entry, wait, now),
        (Stage::Admitted(run), _) => match run.stop? {
            Stop::Asked => format!("Job {id} is being stopped."),
            Stop::TimeLimit => format!("Job {id} has reached its time limit of {}, and is being stopped.", limit()),
            Stop::Preemption => {
                format!("Job {id} is being preempted, since its GPUs were borrowed. It will be queued again.")
            }
        },
        (Stage::Ended(end), _) => match end.ending {
            Ending::Ran(_) => return None,
            Ending::Stopped if end.run.is_none() => format!("Job {id} was stopped while it waited in the queue."),
            Ending::Stopped => format!("Job {id} was stopped."),
            Ending::TimeLimit => format!("Job {id} was stopped at its time limit of {}.", limit()),
            Ending::Refused => format!("Ray refused job {id} when its turn came."),
            Ending::Lost => format!(
                "Job {id} had been handed to Ray, which has no record of it any more, as after a restart of the cluster. \
                 It is not run again, since it may have done some of its work."
            ),
        },
        (Stage::Waiting, None) => return None,
    };
    Some(printable(&message))
}

fn waiting(entry: &Entry, wait: &QueueWait, now: Millis) -> String {
    let job = &entry.submission;
    let standing = Standing::new(wait, job.team.as_deref(), Some(now));
    let place = standing.place.map_or("in".to_owned(), |place| format!("number {place} in"));
    let again = if job.earlier_runs.is_empty() { "" } else { " again" };
    let stoppage = waits::stoppage(&entry.condition).filter(|_| wait.reason != Reason::Held);
    let mut sentences =
        vec![format!("Job {} is {place} the queue{again}: {}", job.id, stoppage.as_ref().unwrap_or(&standing.summary))];
    if stoppage.is_none() {
        let holders = entry.holders.iter().map(|holder| {
            let amounts = holder.holds.iter().map(|(name, amount)| phrases::quantity(name, amount));
            format!("{} ({})", holder.name, phrases::and(amounts))
        });
        sentences.extend((!entry.holders.is_empty()).then(|| format!("Held by {}", phrases::and(holders))));
        sentences.extend(waits::estimate(&standing));
        sentences.extend(entry.trouble.as_ref().map(|trouble| format!("The last try to start it failed: {trouble}")));
        let advice = waits::advice(&job.id, wait, Some(job.time_limit.is_some()), &ClusterFlags::default());
        sentences.extend(
            advice.map(|(words, command)| command.map_or(words.to_owned(), |it| format!("{words} with `{it}`"))),
        );
    }
    sentences.iter().map(|sentence| phrases::capital(sentence) + ".").collect::<Vec<_>>().join(" ")
}

/// Returns a piece of a log as text. The queue's own words are whole lines.
pub fn log(part: LogPart, now: Millis) -> String {
    match part {
        LogPart::Text(text) => text,
        LogPart::State(entry) if entry.submission.status() == JobStatus::Pending => {
            format!("{MARK}{}\n", sentence(&entry, now))
        }
        LogPart::State(entry) => format!("\n{MARK}{}\n", sentence(&entry, now)),
        LogPart::Requeued => format!("\n{MARK}That run was cut short, and the job has been queued again.\n"),
        LogPart::Missing => format!("{MARK}Ray did not give the log of this run. Its node may have gone.\n"),
    }
}

/// Says why a job is refused. Ray's client prints this at the end of a traceback.
pub fn never_fits(assessment: &Assessment) -> String {
    let mut report = Report::new(assessment, &[], &Invocation { paths: Vec::new(), flags: ClusterFlags::default() });
    report.summary = "The job was not queued, because it can never run on this cluster as it is.".to_owned();
    format!("\n\n{}", anstream::adapter::strip_str(&text::check(&report, text::DEFAULT_WIDTH)))
}
