use anstyle::Style;
use rayfit_engine::reclaim::Decision;

use super::findings::job;
use super::page::Page;
use crate::escape::printable;
use crate::phrases;
use crate::reclaim::{Action, Candidate, Reclaim};
use crate::why::Job;

const MAX_LEFT: usize = 30;
const MAX_ROWS: usize = 5;

/// All that is to be removed or was refused is shown, however much.
pub fn plan(plan: &Reclaim, width: usize) -> String {
    let mut page = Page::new(width);
    page.paragraph("", &plan.report.summary, 0);
    let (left, decided): (Vec<_>, Vec<_>) =
        plan.candidates.iter().partition(|each| matches!(each.decision, Decision::Leave | Decision::Keep));
    for each in decided.iter().chain(left.iter().take(MAX_LEFT)) {
        page.gap();
        candidate(&mut page, each, &plan.jobs);
    }
    if let Some(more @ 1..) = left.len().checked_sub(MAX_LEFT) {
        page.gap();
        page.paragraph("", &format!("{more} more are left out here; --json lists all."), 0);
    }
    let alone = |summary: &String| {
        plan.candidates.iter().flat_map(|each| &each.would_start).flatten().any(|other| other.summary == *summary)
    };
    if !plan.would_start.iter().all(|waiting| alone(&waiting.summary)) {
        page.heading(if decided.is_empty() {
            "With all of these gone, there is room for"
        } else {
            "With those to be removed gone, there is room for"
        });
        page.rows("", &plan.would_start, MAX_ROWS, |page, _, waiting| page.paragraph("  ", &waiting.summary, 4));
    }
    page.text
}

/// Lays out only the candidates for removal.
pub fn candidates(plan: &Reclaim, width: usize) -> String {
    let mut page = Page::new(width);
    plan.candidates.iter().for_each(|each| candidate(&mut page, each, &plan.jobs));
    page.text
}

fn candidate(page: &mut Page, candidate: &Candidate, jobs: &[Job]) {
    let bold = Style::new().bold();
    page.paragraph(&format!("{bold}{}{bold:#}: ", printable(&candidate.title)), &candidate.summary, 4);
    match &candidate.shape {
        Some(shape) if candidate.holds.is_empty() => page.row("asks for", shape),
        Some(shape) => page.row("holds", shape),
        None if !candidate.holds.is_empty() => page.row("holds", &phrases::shape(&candidate.holds)),
        None => {}
    }
    jobs.iter().filter(|each| candidate.job.as_ref() == Some(&each.id)).for_each(|each| job(page, "job", each));
    page.rows("evidence", &candidate.evidence, usize::MAX, |page, label, each| page.row(label, each));
    let would_start = candidate.would_start.as_deref().unwrap_or_default();
    page.rows("room for", would_start, MAX_ROWS, |page, label, waiting| {
        page.row(label, &waiting.summary);
        waiting.who.iter().for_each(|who| page.aside(who));
    });
    if would_start.len() > 1 {
        page.row("", "each checked alone; they may have to take turns");
    }
    let actors = if candidate.shape.is_some() { &candidate.actors[..] } else { &[] };
    let max = if candidate.decision == Decision::Remove { usize::MAX } else { MAX_ROWS };
    page.rows(
        if candidate.decision == Decision::Remove { "ends" } else { "in it" },
        actors,
        max,
        |page, label, actor| {
            let state = if actor.is_waiting { "waiting" } else { "running" };
            page.row(
                label,
                &format!("actor {} {}, {state}", phrases::short_id(&actor.id), phrases::quoted(&actor.name)),
            );
        },
    );
    match (&candidate.decision, &candidate.reason, &candidate.command) {
        (Decision::Refuse(_), Some(reason), _) => page.row("refused", reason),
        (_, Some(reason), _) => page.row("kept", reason),
        (_, _, Some(command)) => {
            page.row("left", "if it is not wanted, remove it by its id");
            page.code(command);
        }
        _ => page.row("plan", "remove it"),
    }
}

/// Lays out what came of one removal.
pub fn action(action: &Action, width: usize) -> String {
    let mut page = Page::new(width);
    page.paragraph("", &action.summary, 2);
    page.text
}
