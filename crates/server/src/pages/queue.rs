//! The page of the queue.

use askama::Template;
use rayfit_report::phrases;
use rayfit_report::queue::{QueueJob, QueueReport};

use super::table::{Cell, Params, Row, Table};
use super::{job_link, render_printable};

/// Renders the queue's jobs in order, and its teams.
pub fn page(report: &QueueReport, params: &Params) -> String {
    #[derive(Template)]
    #[template(path = "queue.html")]
    struct Html<'a> {
        report: &'a QueueReport,
        jobs: String,
    }
    let time =
        |seconds: Option<u64>| seconds.map_or_else(Cell::default, |it| Cell::figure(phrases::span(it), it as f64));
    let row = |(index, job): (usize, &QueueJob)| {
        let owners = [&job.user, &job.team].into_iter().flatten().cloned().collect::<Vec<_>>().join(", ");
        let cells = vec![
            Cell::link(&job.id, job_link(&job.id)),
            Cell::figure(job.place(), (report.jobs.len() - index) as f64),
            time(Some(job.waited_seconds)),
            time(job.queue.as_ref().and_then(|standing| standing.starts_in_seconds)),
            if job.priority == 0 {
                Cell::default()
            } else {
                Cell::figure(job.priority.to_string(), job.priority as f64)
            },
            Cell::text(&job.wanted),
            Cell::text(owners),
            Cell::text(job.queue.as_ref().map_or("", |standing| &standing.summary)),
        ];
        Row::new(cells, &job.entrypoint)
    };
    let figures = ["Place", "Waited", "Starts in", "Priority"].map(|title| (title, "number"));
    let columns =
        [("Job", "name")].into_iter().chain(figures).chain([("Needs", "long"), ("User, team", ""), ("Why", "long")]);
    let rows = report.jobs.iter().enumerate().map(row).collect();
    render_printable(&Html {
        report,
        jobs: Table { path: "queue", noun: "jobs", columns: columns.collect(), rows }.page(params),
    })
}
