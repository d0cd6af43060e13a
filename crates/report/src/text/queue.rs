//! The table of the queue.

use super::page::Page;
use super::table::{filled_columns, table};
use crate::phrases;
use crate::queue::{QueueJob, QueueReport};

const MAX_ROWS: usize = 100;
const LONGEST_CELL: usize = 40;
const HEADER: [&str; 11] =
    ["place", "job", "needs", "reason", "starts in", "waited", "ran", "limit", "priority", "user", "team"];

/// Lays out the waiting jobs, the admitted ones and the teams.
pub fn queue(report: &QueueReport, width: usize) -> String {
    let mut page = Page::new(width);
    page.paragraph("", &report.summary, 0);
    let (waiting, admitted): (Vec<&QueueJob>, Vec<&QueueJob>) =
        report.jobs.iter().partition(|job| job.running_seconds.is_none());
    let shown = waiting.iter().take(MAX_ROWS).chain(admitted.iter().take(MAX_ROWS));
    let rows: Vec<Vec<String>> = shown.map(|job| row(job)).collect();
    if !rows.is_empty() {
        page.gap();
        filled_columns(&mut page, &HEADER, &rows);
        page.left_out(report.jobs.len(), rows.len());
    }
    if !report.teams.is_empty() {
        page.gap();
        let rows = report.teams.iter().map(|team| {
            let quota = team.gpu_quota.map_or("none".to_owned(), |quota| quota.to_string());
            vec![team.name.clone(), team.gpus.to_string(), quota, team.waiting_jobs.to_string()]
        });
        table(&mut page, ["team", "GPUs", "quota", "waiting"].map(str::to_owned).into(), rows, 1);
    }
    if let Some(error) = &report.teams_error {
        page.gap();
        page.paragraph("", &format!("The latest edit of the teams is not in force: {error}"), 0);
    }
    if let Some(first) = waiting.first().filter(|_| report.is_admitting) {
        page.gap();
        page.paragraph("", &first.summary, 0);
    }
    page.text
}

/// Lays out a job that has just been changed.
pub fn changed(report: &QueueReport, width: usize) -> String {
    let mut page = Page::new(width);
    page.paragraph("", &report.summary, 0);
    for job in report.jobs.iter().filter(|job| job.priority != 0) {
        page.paragraph("", &format!("Its priority is {}.", job.priority), 0);
    }
    page.text
}

fn row(job: &QueueJob) -> Vec<String> {
    let time = |seconds: Option<u64>| seconds.map(phrases::span).unwrap_or_default();
    let standing = job.queue.as_ref().filter(|standing| standing.place.is_some());
    let preemptible = job.preemptible.then(|| "preemptible".to_owned());
    let priority = (job.priority != 0).then(|| job.priority.to_string()).into_iter().chain(preemptible);
    vec![
        job.place(),
        job.id.clone(),
        phrases::cut(&job.wanted, LONGEST_CELL),
        standing.map(|standing| standing.reason.to_owned()).unwrap_or_default(),
        time(standing.and_then(|standing| standing.starts_in_seconds)),
        time(Some(job.waited_seconds)),
        time(job.running_seconds),
        time(job.time_limit_seconds),
        priority.collect::<Vec<_>>().join(", "),
        phrases::cut(job.user.as_deref().unwrap_or_default(), LONGEST_CELL),
        phrases::cut(job.team.as_deref().unwrap_or_default(), LONGEST_CELL),
    ]
}
