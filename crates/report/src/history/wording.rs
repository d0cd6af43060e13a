//! The words that a server stores, posts and logs.

use rayfit_cluster::http::HttpError;
use rayfit_core::finding::Finding;
use rayfit_core::ledger::{Notice, Words};
use rayfit_core::model::Snapshot;
use rayfit_engine::history::{AskError, Event, Wording};
use serde_json::json;

use super::moment::PastHolder;
use super::times::length;
use crate::escape::printable;
use crate::phrases::{self, and};
use crate::reclaim::Action;
use crate::shell::ClusterFlags;
use crate::why;

const MAX_LINES: usize = 3;
const LONGEST_LINE: usize = 300;

/// Returns how a server words things. `flags` are what a suggested command needs to reach its cluster.
pub fn wording(flags: ClusterFlags) -> Wording {
    Wording {
        finding,
        queue_wait: |snapshot, job| why::queue_summary(snapshot, job, 1),
        removal: |snapshot, case, outcome| Action::new(snapshot, case, outcome).summary,
        notice: Box::new(move |notice| message(notice, &flags)),
    }
}

/// A fix's command is left out, because by the time that it is read it could end other work.
fn finding(snapshot: &Snapshot, finding: &Finding) -> Words {
    fn lines(all: impl Iterator<Item = String>) -> Vec<String> {
        all.take(MAX_LINES).map(|line| phrases::cut(&line, LONGEST_LINE)).collect()
    }
    let worded = why::Finding::new(
        snapshot,
        &Finding { holders: finding.holders.first_few(), ..finding.clone() },
        &ClusterFlags::default(),
    );
    let advice = |fix: why::Fix| match fix.code().filter(|_| fix.command.is_none()) {
        Some(code) => format!("{}: {code}", fix.summary),
        None => fix.summary,
    };
    let amounts = worded.resources.iter().map(|resource| format!("{}: {}", resource.name, resource.summary()));
    Words {
        details: lines(amounts.take(1).chain(worded.nearest.map(|nearest| nearest.summary)).chain(worded.details)),
        waiting: lines(worded.waiting.into_iter().map(|waiting| waiting.summary)),
        fixes: lines(worded.fixes.into_iter().map(advice)),
        summary: worded.summary,
    }
}

/// Writes the JSON of a post. Slack shows `text`, and ignores the rest.
fn message(Notice { has_cleared, lasted, finding, .. }: &Notice, flags: &ClusterFlags) -> String {
    let (title, lasted) = (format!("error[{}]: {}", finding.code, finding.words.summary), length(*lasted));
    let mut lines =
        vec![if *has_cleared { format!("Cleared after {lasted}: {title}") } else { format!("For {lasted}: {title}") }];
    lines.extend((!finding.jobs.is_empty()).then(|| format!("Jobs: {}", and(&finding.jobs))));
    if !has_cleared {
        lines.extend(finding.words.waiting.iter().map(|request| format!("Waiting: {request}")));
        lines.extend(
            finding.holders.iter().take(MAX_LINES).map(|it| format!("Held by: {}", PastHolder::new(it).summary)),
        );
        lines.extend(finding.words.fixes.iter().take(1).map(|fix| format!("Fix: {fix}")));
        lines.push(format!("More: rayfit why{flags}"));
    }
    // Slack takes what stands in angle brackets for a mention or a link.
    let as_text = |line: &String| printable(line).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let text = lines.iter().map(as_text).collect::<Vec<_>>().join("\n");
    let state = if *has_cleared { "cleared" } else { "firing" };
    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "state": state, "code": finding.code, "jobs": finding.jobs})
        .to_string()
}

/// Words an event for the server's log.
pub fn event(event: &Event) -> String {
    match event {
        Event::RecordingStopped(error) => {
            format!(
                "The history is not being recorded: {error}. It goes on once that is fixed, and shows this time as a gap."
            )
        }
        Event::RecordingResumed => "The history is being recorded again.".to_owned(),
        Event::NotPosted(error) => format!("A message could not be posted, and will be tried again: {error}."),
        Event::Removal(removal) => removal.summary.clone(),
    }
}

/// Says why a history gave no answer, and what to do.
pub fn error(error: &AskError) -> String {
    match error {
        AskError::Http(HttpError::Refused { origin, status: 401, .. }) => {
            format!("{origin} wants the page's token; set RAYFIT_WEB_TOKEN to it")
        }
        AskError::Http(HttpError::Refused { origin, status: 404, .. }) => {
            format!("{origin} has no history; `rayfit server` keeps one, and `rayfit web` does not")
        }
        AskError::Http(HttpError::Refused { body, .. }) => {
            format!("{error}: {}", phrases::cut(body.lines().next().unwrap_or_default(), LONGEST_LINE))
        }
        _ => error.to_string(),
    }
}
