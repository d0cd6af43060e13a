//! The list of stuck RayClusters, RayServices and RayJobs.

use rayfit_core::finding::Severity;

use super::findings::{gaps, title};
use super::page::Page;
use crate::escape::printable;
use crate::survey::{KubeRayResource, ResourceState, Survey};

const MAX_FINDINGS: usize = 3;

/// Lays out each stuck resource with its causes, and then those that could not be asked.
pub fn survey(report: &Survey, width: usize) -> String {
    let mut page = Page::new(width);
    page.paragraph("", &report.summary, 0);
    for resource in report.in_state(ResourceState::Stuck) {
        page.heading(&label(resource));
        let causes: Vec<_> = resource.findings.iter().filter(|finding| finding.severity > Severity::Note).collect();
        for finding in causes.iter().take(MAX_FINDINGS) {
            title(&mut page, finding.severity, finding.code, &finding.summary);
            finding.details.last().iter().for_each(|detail| page.paragraph("    ", detail, 4));
        }
        page.left_out(causes.len(), MAX_FINDINGS);
        page.code_at(2, &resource.next);
    }
    let mut unchecked = report.in_state(ResourceState::Unchecked).peekable();
    if unchecked.peek().is_some() {
        page.heading("Not asked");
    }
    for resource in unchecked {
        let reason = resource.gaps.first().map_or("", |gap| gap.reason());
        page.paragraph("  ", &format!("{}: {reason}", label(resource)), 4);
    }
    gaps(&mut page, &report.gaps);
    page.text
}

fn label(resource: &KubeRayResource) -> String {
    printable(&format!("{} {}/{}", resource.kind, resource.namespace, resource.name)).to_string()
}
