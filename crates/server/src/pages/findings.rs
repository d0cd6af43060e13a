//! Findings, each with a next step.

use askama::Template;
use rayfit_report::shell::{self, ClusterFlags};
use rayfit_report::why::{Finding, Report, Waiting};

use super::entrypoints::Entrypoints;
use super::{job_link, render_printable};

pub const MAX_FINDINGS: usize = 30;
/// A longer list folds the rest away.
const MAX_ROWS: usize = 6;
const MAX_FOLDED: usize = 200;

/// How a finding on a cluster's pages is linked to.
pub struct Links {
    pub anchor: String,
    /// The jobs that it holds up.
    pub jobs: Vec<String>,
}

struct Line {
    text: String,
    aside: String,
    link: Option<String>,
}

struct Item<'a> {
    finding: &'a Finding,
    anchor: Option<&'a str>,
    /// Each label with its lines.
    lists: Vec<(&'a str, Vec<Line>, usize)>,
    /// What to do where no fix has been worked out, and the command.
    next: Option<(&'static str, String)>,
}

#[derive(Template)]
#[template(path = "findings.html")]
struct Html<'a> {
    items: Vec<Item<'a>>,
}

/// Renders some of a report's findings. A cluster's have `links`, and its commands need `flags`.
pub fn html(report: &Report, shown: &[usize], links: &[Links], flags: &ClusterFlags) -> String {
    let items = shown.iter().map(|&index| Item::new(&report.findings[index], links.get(index), flags));
    render_printable(&Html { items: items.collect() })
}

/// Renders the answer to pasted text.
pub fn of_paste(report: &Report) -> String {
    #[derive(Template)]
    #[template(path = "pasted.html")]
    struct Pasted<'a> {
        report: &'a Report,
        findings: String,
        left_out: usize,
    }
    let shown = report.foremost(MAX_FINDINGS);
    render_printable(&Pasted {
        report,
        findings: html(report, &shown, &[], &ClusterFlags::default()),
        left_out: report.findings.len() - shown.len(),
    })
}

impl<'a> Item<'a> {
    fn new(finding: &'a Finding, links: Option<&'a Links>, flags: &ClusterFlags) -> Self {
        let line = |text: &str| Line { text: text.to_owned(), aside: String::new(), link: None };
        let queue = |list: &[Waiting]| {
            list.iter().map(|it| Line { aside: it.who.clone().unwrap_or_default(), ..line(&it.summary) }).collect()
        };
        let entrypoints = Entrypoints::new(finding.jobs.iter().map(|job| &job.entrypoint));
        let jobs = finding.jobs.iter().map(|job| Line {
            text: job.label.clone(),
            aside: entrypoints.shorten(&job.entrypoint),
            link: links.map(|_| job_link(&job.id)),
        });
        let mut lists = vec![("waiting", queue(&finding.waiting)), ("behind it", queue(&finding.behind))];
        lists
            .extend(finding.resources.iter().map(|resource| (resource.name.as_str(), vec![line(&resource.summary())])));
        lists.push(("nearest", finding.nearest.iter().map(|nearest| line(&nearest.summary)).collect()));
        lists.push(("note", finding.details.iter().map(|detail| line(detail)).collect()));
        lists.push((finding.holders_label(), finding.holders.iter().map(|holder| line(&holder.summary)).collect()));
        lists.push(("job", jobs.collect()));
        let shortened = |(label, mut lines): (&'a str, Vec<Line>)| {
            let unlisted =
                finding.holders_left_out.filter(|_| label == finding.holders_label()).unwrap_or_default() as usize;
            let left_out = lines.drain(lines.len().min(MAX_FOLDED)..).count() + unlisted;
            (!lines.is_empty()).then_some((label, lines, left_out))
        };

        let next = match links.and_then(|links| links.jobs.first()) {
            _ if !finding.fixes.is_empty() => None,
            Some(job) if finding.severity.is_blocking() => Some((
                "this works out the fixes for one job",
                format!("rayfit why {}{flags}", shell::flag("--job", job)),
            )),
            _ if finding.severity.is_blocking() => {
                Some(("this says what helps", format!("rayfit explain {}", finding.code.name())))
            }
            _ => Some((
                "it should clear by itself; if it stays, this says what helps",
                format!("rayfit explain {}", finding.code.name()),
            )),
        };
        Self {
            finding,
            anchor: links.map(|links| links.anchor.as_str()),
            lists: lists.into_iter().filter_map(shortened).collect(),
            next,
        }
    }
}
