//! The pages of one observation of a cluster. The first is rendered once, and the others when they are asked for.

use askama::Template;
use rayfit_cluster::Error;
use rayfit_core::jobs::standings;
use rayfit_core::ledger::FindingRecord;
use rayfit_core::model::{Snapshot, Source, resource};
use rayfit_engine::apps::State;
use rayfit_engine::observer::Observation;
use rayfit_report::app::{self, Listed};
use rayfit_report::jobs::{Job, Jobs, Share};
use rayfit_report::phrases;
use rayfit_report::shell::ClusterFlags;
use rayfit_report::usage::Usage;
use rayfit_report::why::{Report, Resource};

use super::drawing::Drawing;
use super::findings::{self, Links, MAX_FINDINGS};
use super::listings::{self, node_link};
use super::table::{Params, Table};
use super::{job_link, link, render_printable};

const FIRST_FINDINGS: usize = 8;
const FIRST_ROWS: usize = 6;

/// All that the pages show of one observation.
pub struct Cluster {
    pub report: Report,
    pub overview: String,
    pub jobs: Table,
    pub nodes: Table,
    pub groups: Table,
    listed: Jobs,
    links: Vec<Links>,
    flags: ClusterFlags,
}

#[derive(Template)]
#[template(path = "cluster.html")]
struct Overview<'a> {
    report: &'a Report,
    /// `None` where the source lists no jobs.
    jobs: Option<(&'a str, String)>,
    findings: String,
    drawing: Drawing,
    groups: Option<String>,
    unmeasured: Option<&'a String>,
    applications: Result<Vec<Listed>, Error>,
}

impl Cluster {
    /// Words an observation. `flags` are what a suggested command needs to reach the cluster.
    pub fn new(observation: &Observation, flags: &ClusterFlags) -> Self {
        let (snapshot, found, sample) = (&observation.snapshot, observation.findings(), observation.sample());
        let usage = match &observation.measurements {
            Some(measurements) => Usage::new(snapshot, measurements.clone()),
            None => Usage::of_saved(snapshot),
        };
        let applications = observation.applications.as_ref().map_err(Error::clone).map(|instance| {
            let applications = instance.iter().flat_map(|instance| instance.applications(Some(snapshot))).collect();
            app::Report::list(&State { applications, ..State::default() }, None, Vec::new())
                .applications
                .unwrap_or_default()
        });
        let report = Report::new(snapshot, found, flags);
        let listed = Jobs::new(snapshot, standings(snapshot, found), found, true, flags);
        let links =
            |(id, record): &(u64, FindingRecord)| Links { anchor: format!("{id:016x}"), jobs: record.jobs.clone() };
        let mut links: Vec<Links> = sample.findings.iter().map(links).collect();
        for (key, job) in &sample.jobs {
            let jobs = job.finding.map(|index| &mut links[index].jobs).filter(|jobs| !jobs.contains(&key.name));
            jobs.into_iter().for_each(|jobs| jobs.push(key.name.clone()));
        }
        let (jobs, groups) = (listings::jobs(snapshot, &listed, &usage, sample), listings::groups(snapshot, &usage));
        let overview = render_printable(&Overview {
            report: &report,
            jobs: (snapshot.source != Source::Text).then(|| (listed.summary.as_str(), jobs.preview(FIRST_ROWS))),
            findings: findings::html(&report, &report.foremost(FIRST_FINDINGS), &links, flags),
            drawing: Drawing::new(snapshot, found),
            groups: (!groups.rows.is_empty()).then(|| groups.preview(FIRST_ROWS)),
            unmeasured: usage.unmeasured.as_ref().filter(|_| snapshot.source != Source::Text),
            applications,
        });
        Self {
            nodes: listings::nodes(snapshot, &listed),
            report,
            overview,
            jobs,
            groups,
            listed,
            links,
            flags: flags.clone(),
        }
    }

    /// Renders a page of findings, or the one that has an id. Returns `None` if that has cleared.
    pub fn findings(&self, params: &Params) -> Option<String> {
        #[derive(Template)]
        #[template(path = "all_findings.html")]
        struct Html<'a> {
            report: &'a Report,
            findings: String,
            links: Vec<(&'static str, String)>,
        }
        let all = 0..self.report.findings.len();
        let page: usize = params.page.parse().unwrap_or(1).clamp(1, all.len().div_ceil(MAX_FINDINGS).max(1));
        let turn = |label, page: usize| (label, link("findings", &[("page", &page.to_string())]));
        let (shown, links): (Vec<usize>, _) = if params.id.is_empty() {
            let links = [
                (page > 1).then(|| turn("Previous", page - 1)),
                (page * MAX_FINDINGS < all.len()).then(|| turn("Next", page + 1)),
            ];
            (all.skip((page - 1) * MAX_FINDINGS).take(MAX_FINDINGS).collect(), links.into_iter().flatten().collect())
        } else {
            (vec![self.links.iter().position(|links| links.anchor == params.id)?], vec![turn("All findings", 1)])
        };
        let findings = findings::html(&self.report, &shown, &self.links, &self.flags);
        Some(render_printable(&Html { report: &self.report, findings, links }))
    }

    /// Renders the job with this submission id or Ray job id, or the application with this name. Also returns its name.
    pub fn job(&self, snapshot: &Snapshot, id: &str) -> Option<(String, String)> {
        #[derive(Template)]
        #[template(path = "job.html")]
        struct Html<'a> {
            title: String,
            job: Option<&'a Job>,
            share: &'a Share,
            findings: String,
        }
        let name = snapshot.job(id).map_or(id, |job| job.queue_id());
        let job = self.listed.jobs.iter().find(|job| job.id == name);
        let application = || self.listed.applications.iter().find(|it| it.name == name).map(|it| &it.share);
        let share = job.map(|job| &job.share).or_else(application)?;
        let own = (0..self.links.len()).filter(|&index| self.links[index].jobs.iter().any(|job| job == name));
        let findings =
            findings::html(&self.report, &own.take(MAX_FINDINGS).collect::<Vec<_>>(), &self.links, &self.flags);
        let title = job.map_or_else(|| format!("Serve application {name}"), |job| job.summary.clone());
        Some((name.to_owned(), render_printable(&Html { title, job, share, findings })))
    }

    /// Renders the node with this id.
    pub fn node(&self, snapshot: &Snapshot, id: &str) -> Option<String> {
        #[derive(Template)]
        #[template(path = "node.html")]
        struct Html<'a> {
            title: String,
            id: &'a str,
            resources: Vec<Resource>,
            labels: Vec<String>,
            holders: Vec<(&'a str, String)>,
        }
        let node = snapshot.nodes.iter().find(|node| node.id.as_deref() == Some(id))?;
        let shares = self.listed.jobs.iter().map(|job| (job.id.as_str(), &job.share));
        let shares = shares.chain(self.listed.applications.iter().map(|it| (it.name.as_str(), &it.share)));
        let holders = shares.filter_map(|(name, share)| {
            Some((name, phrases::shape(&share.nodes.iter().find(|on| on.id.as_deref() == Some(id))?.holds)))
        });
        let names = node.inventory.present().filter(|name| !resource::is_marker(name) && !resource::is_implicit(name));
        Some(render_printable(&Html {
            title: format!("{}: {}", phrases::node(node), listings::kind(node)),
            id,
            resources: names.map(|name| Resource::new(name, node.inventory.usage(name))).collect(),
            labels: node.labels.iter().flatten().map(|(key, value)| format!("{key}={value}")).collect(),
            holders: holders.collect(),
        }))
    }
}
