//! The table of jobs.

use super::page::Page;
use super::table::filled_columns;
use crate::jobs::{Jobs, Share};
use crate::phrases;

const MAX_ROWS: usize = 100;
const LONGEST_CELL: usize = 32;
const HEADER: [&str; 10] = ["job", "state", "cause", "age", "holds", "waits for", "user", "team", "name", "entrypoint"];

/// Lays out one row for each job and each Serve application. A column that is empty in every row is left out.
pub fn jobs(report: &Jobs, width: usize) -> String {
    let mut page = Page::new(width);
    page.paragraph("", &report.summary, 0);
    let jobs = report.jobs.iter().map(|job| {
        let age = job.age_seconds.map(|seconds| phrases::age(seconds * 1_000));
        let labels = [&job.user, &job.team, &job.name].map(|label| label.as_deref().unwrap_or_default());
        (
            job.share.is_stuck(),
            row(&job.id, job.state.name(), age, &job.share, labels, &phrases::command(&job.entrypoint)),
        )
    });
    let applications = report.applications.iter().map(|application| {
        (application.share.is_stuck(), row(&application.name, "Serve", None, &application.share, [""; 3], ""))
    });
    let (stuck, others): (Vec<_>, Vec<_>) = applications.partition(|(is_stuck, _)| *is_stuck);
    let rows: Vec<Vec<String>> = stuck.into_iter().chain(jobs).chain(others).map(|(_, row)| row).collect();
    if !rows.is_empty() {
        page.gap();
        filled_columns(&mut page, &HEADER, &rows[..rows.len().min(MAX_ROWS)]);
        page.left_out(rows.len(), MAX_ROWS);
    }
    if let Some(command) = &report.next {
        page.gap();
        page.paragraph("", "For the cause in full, and the fix:", 0);
        page.code_at(2, command);
    }
    super::findings::gaps(&mut page, &report.gaps);
    page.text
}

fn row(id: &str, state: &str, age: Option<String>, share: &Share, labels: [&str; 3], command: &str) -> Vec<String> {
    let cause = share.cause.map(|code| code.name()).unwrap_or_default();
    let holds = if share.holds.is_empty() { String::new() } else { phrases::shape(&share.holds) };
    let whole = [id, state, cause, &age.unwrap_or_default(), &holds, &share.wanted].map(str::to_owned);
    whole.into_iter().chain(labels.into_iter().chain([command]).map(|text| phrases::cut(text, LONGEST_CELL))).collect()
}
