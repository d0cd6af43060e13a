use std::collections::HashSet;

use anstyle::AnsiColor;
use rayfit_core::finding::{Code, Severity};

use super::page::Page;
use crate::escape::printable;
use crate::why::{Finding, Gap, Job, Report, Waiting};
use crate::{jobs, phrases};

const MAX_FINDINGS: usize = 20;
const MAX_ROWS: usize = 5;
const LONGEST_ENTRYPOINT: usize = 200;

/// Lays out a diagnosis.
pub fn why(report: &Report, width: usize) -> String {
    let mut page = Page::new(width);
    page.paragraph("", &report.summary, 0);
    report.job.iter().for_each(|job| asked_about(&mut page, job));
    findings(&mut page, report);
    page.text
}

/// Lays out the findings of a report, without its first line.
pub fn findings_of(report: &Report, width: usize) -> String {
    let mut page = Page::new(width);
    findings(&mut page, report);
    page.text.trim_start_matches('\n').to_owned()
}

/// Adds a report's foremost findings and its gaps to a page.
pub(super) fn findings(page: &mut Page, report: &Report) {
    let shown = report.foremost(MAX_FINDINGS);
    let mut jobs_shown: HashSet<&str> = report.job.iter().map(|job| job.label.as_str()).collect();
    for &index in &shown {
        page.gap();
        finding(page, &report.findings[index], &mut jobs_shown);
    }
    if report.findings.len() > shown.len() {
        page.gap();
        page.paragraph(
            "",
            &format!("{} more findings are left out here; --json lists all.", report.findings.len() - shown.len()),
            0,
        );
    }
    gaps(page, &report.gaps);
}

/// Adds what could not be seen.
pub(super) fn gaps(page: &mut Page, gaps: &[Gap]) {
    if !gaps.is_empty() {
        page.heading("Not shown");
        gaps.iter().for_each(|gap| page.paragraph("  ", &gap.summary, 4));
    }
}

/// Returns the colour of a severity.
pub(super) fn colour(severity: Severity) -> AnsiColor {
    match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    }
}

/// Adds a finding's first line, as in `error[busy]: ...`.
pub(super) fn title(page: &mut Page, severity: Severity, code: Code, summary: &str) {
    title_of(page, severity, code.name(), summary);
}

/// Does the same for a code that was read from a history.
pub(super) fn title_of(page: &mut Page, severity: Severity, code: &str, summary: &str) {
    let style = colour(severity).on_default().bold();
    page.paragraph(&format!("{style}{}[{}]{style:#}: ", severity.name(), printable(code)), summary, 4);
}

fn finding<'a>(page: &mut Page, finding: &'a Finding, jobs_shown: &mut HashSet<&'a str>) {
    title(page, finding.severity, finding.code, &finding.summary);
    page.rows("waiting", &finding.waiting, MAX_ROWS, waiting);
    page.rows("behind it", &finding.behind, MAX_ROWS, waiting);
    finding.resources.iter().for_each(|resource| page.row(&resource.name, &resource.summary()));
    finding.nearest.iter().for_each(|nearest| page.row("nearest", &nearest.summary));
    page.rows("note", &finding.details, MAX_ROWS, |page, label, detail| page.row(label, detail));
    page.rows(finding.holders_label(), &finding.holders, MAX_ROWS, |page, label, holder| {
        page.row(label, &holder.summary)
    });
    finding.holders_left_out.iter().for_each(|count| page.row("", &format!("and {count} smaller ones")));
    let jobs: Vec<&Job> = finding.jobs.iter().filter(|job| jobs_shown.insert(&job.label)).collect();
    page.rows("job", &jobs, MAX_ROWS, |page, label, each| job(page, label, each));
    for fix in &finding.fixes {
        page.row("fix", &fix.summary);
        fix.code().iter().for_each(|code| page.code(code));
    }
}

fn waiting(page: &mut Page, label: &str, waiting: &Waiting) {
    page.row(label, &waiting.summary);
    waiting.who.iter().for_each(|who| page.aside(who));
}

/// Adds a row that names a job and its entrypoint.
pub(super) fn job(page: &mut Page, label: &str, job: &Job) {
    page.row(label, &format!("{}: {}", job.label, phrases::cut(&job.entrypoint, LONGEST_ENTRYPOINT)));
}

/// Adds the rows that say which job a report is about, and what it holds.
fn asked_about(page: &mut Page, job: &jobs::Job) {
    page.gap();
    page.row("job", &format!("{}: {}", job.label, phrases::cut(&job.entrypoint, LONGEST_ENTRYPOINT)));
    page.rows("holds", &job.share.nodes, MAX_ROWS, |page, label, node| {
        page.row(label, &format!("{} on {}", phrases::shape(&node.holds), node.label));
    });
    if let Some((summary, command)) = &job.next {
        page.row("next", summary);
        page.code(command);
    }
}
