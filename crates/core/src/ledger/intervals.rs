//! Turns samples into the intervals that begin, change and end.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::levels::{Levels, Measure};
use super::records::{Blamed, FindingRecord, JobKey, JobRecord, NodeRecord, Wait, Words};
use super::sample::{JobSample, MAX_HOLDERS, Sample};
use super::series::{Part, Series, shortest_interval};
use crate::finding::Severity;
use crate::model::{Id, JobStatus, Millis};

/// A wait or a finding that comes back this soon is the same one.
const BREAK: Millis = 15_000;

/// Words what a sample refers to by position. Most samples begin nothing, so this is done only on demand.
pub trait Describe {
    /// Words one of the sample's findings.
    fn finding(&mut self, index: usize) -> Words;

    /// Says why one of the snapshot's jobs waits in the queue. Its finding speaks only of the first such job.
    fn queue_wait(&self, job: usize) -> String;
}

/// One row to write. It replaces the row with the same subject and `since`.
///
/// A row whose `until` is `None` lasts to the end of the latest [`Change::Observed`].
#[derive(Debug, PartialEq)]
pub enum Change {
    /// The cluster was watched without a break. The changes that follow are of this session.
    Observed {
        session: String,
        since: Millis,
        until: Millis,
    },
    Job {
        key: JobKey,
        since: Millis,
        until: Option<Millis>,
        record: JobRecord,
    },
    /// The levels of a job or, with `None`, of the cluster.
    Levels {
        job: Option<JobKey>,
        since: Millis,
        until: Option<Millis>,
        levels: Levels,
    },
    Wait {
        job: JobKey,
        since: Millis,
        until: Option<Millis>,
        wait: Wait,
    },
    Finding {
        id: u64,
        since: Millis,
        until: Option<Millis>,
        record: FindingRecord,
    },
    Node {
        id: Id,
        since: Millis,
        until: Option<Millis>,
        record: NodeRecord,
    },
}

/// The intervals that are open while one session of a cluster is watched without a break.
pub struct Ledger {
    session: String,
    since: Millis,
    seen_at: Millis,
    cluster: Option<Series>,
    nodes: BTreeMap<Id, (Millis, NodeRecord)>,
    jobs: BTreeMap<JobKey, OpenJob>,
    findings: BTreeMap<(u64, Severity), Recent<FindingRecord>>,
}

struct OpenJob {
    queue_reason: Option<u64>,
    since: Millis,
    record: JobRecord,
    series: Series,
    wait: Option<Recent<Wait>>,
}

/// An interval that is open, or has ended so lately that it may go on.
struct Recent<T> {
    since: Millis,
    until: Option<Millis>,
    value: T,
}

impl<T> Recent<T> {
    fn new(now: Millis, value: T) -> Self {
        Self { since: now, until: None, value }
    }

    fn may_go_on(&self, now: Millis) -> bool {
        self.until.is_none_or(|until| now - until <= BREAK)
    }

    /// Ends it, and returns true if it was open.
    fn end(&mut self, now: Millis) -> bool {
        let was_open = self.until.is_none();
        self.until.get_or_insert(now);
        was_open
    }
}

impl Recent<Wait> {
    fn change(&self, job: &JobKey) -> Change {
        Change::Wait { job: job.clone(), since: self.since, until: self.until, wait: self.value.clone() }
    }
}

impl Recent<FindingRecord> {
    fn change(&self, id: u64) -> Change {
        Change::Finding { id, since: self.since, until: self.until, record: self.value.clone() }
    }
}

fn of_part(job: Option<&JobKey>, Part { since, until, levels }: Part) -> Change {
    Change::Levels { job: job.cloned(), since, until, levels }
}

impl Ledger {
    /// Begins with nothing open.
    pub fn new(session: &str, now: Millis) -> Self {
        let (nodes, jobs, findings) = Default::default();
        Self { session: session.to_owned(), since: now, seen_at: now, cluster: None, nodes, jobs, findings }
    }

    /// Returns true if a sample goes on from the last one, with no more than `longest_step` between them.
    pub fn is_continued_by(&self, sample: &Sample, now: Millis, longest_step: Millis) -> bool {
        sample.session == self.session && (self.seen_at..=self.seen_at + longest_step).contains(&now)
    }

    /// Takes a sample that holds from `now` on.
    pub fn advance(&mut self, now: Millis, sample: &Sample, describe: &mut dyn Describe) -> Vec<Change> {
        self.seen_at = now;
        let mut changes = vec![Change::Observed { session: self.session.clone(), since: self.since, until: now }];
        let parts = match &mut self.cluster {
            Some(series) => series.observe(now, &sample.cluster, shortest_interval(0)),
            None => {
                let (series, part) = Series::begin(now, &sample.cluster);
                self.cluster = Some(series);
                vec![part]
            }
        };
        changes.extend(parts.into_iter().map(|part| of_part(None, part)));
        self.advance_nodes(now, sample, &mut changes);
        self.advance_jobs(now, sample, describe, &mut changes);
        self.advance_findings(now, sample, describe, &mut changes);
        changes
    }

    fn advance_nodes(&mut self, now: Millis, sample: &Sample, changes: &mut Vec<Change>) {
        if self.nodes.keys().eq(sample.nodes.keys()) {
            return;
        }
        for (id, (since, record)) in self.nodes.extract_if(.., |id, _| !sample.nodes.contains_key(id)) {
            changes.push(Change::Node { id, since, until: Some(now), record });
        }
        for (id, record) in &sample.nodes {
            if !self.nodes.contains_key(id) {
                self.nodes.insert(id.clone(), (now, record.clone()));
                changes.push(Change::Node { id: id.clone(), since: now, until: None, record: record.clone() });
            }
        }
    }

    fn advance_jobs(&mut self, now: Millis, sample: &Sample, describe: &mut dyn Describe, changes: &mut Vec<Change>) {
        for (key, mut job) in self.jobs.extract_if(.., |key, _| !sample.jobs.contains_key(key)) {
            changes.push(of_part(Some(&key), job.series.end(now)));
            changes.extend(job.wait.as_mut().and_then(|wait| wait.end(now).then(|| wait.change(&key))));
            if let Some(ended) = sample.ended.get(&key) {
                job.record.status = ended.status;
            } else if matches!(job.record.status, JobStatus::Pending | JobStatus::Running) {
                job.record.status = JobStatus::Ended;
            }
            changes.push(Change::Job { key, since: job.since, until: Some(now), record: job.record });
        }
        for (key, seen) in &sample.jobs {
            let of_job = |since| Change::Job { key: key.clone(), since, until: None, record: seen.record.clone() };
            let job = match self.jobs.entry(key.clone()) {
                Entry::Vacant(entry) => {
                    let (series, part) = Series::begin(now, &seen.levels);
                    changes.extend([of_job(now), of_part(Some(key), part)]);
                    entry.insert(OpenJob {
                        since: now,
                        record: seen.record.clone(),
                        series,
                        wait: None,
                        queue_reason: None,
                    })
                }
                Entry::Occupied(entry) => {
                    let job = entry.into_mut();
                    if job.record != seen.record {
                        job.record = seen.record.clone();
                        changes.push(of_job(job.since));
                    }
                    let parts = job.series.observe(now, &seen.levels, shortest_interval(now - job.since));
                    changes.extend(parts.into_iter().map(|part| of_part(Some(key), part)));
                    job
                }
            };
            changes.extend(job.advance_wait(now, key, seen, sample, describe));
        }
    }

    fn advance_findings(
        &mut self,
        now: Millis,
        sample: &Sample,
        describe: &mut dyn Describe,
        changes: &mut Vec<Change>,
    ) {
        self.findings.retain(|_, finding| finding.may_go_on(now));
        let mut present = BTreeSet::new();
        for (index, (id, seen)) in sample.foremost_findings() {
            if !present.insert((*id, seen.severity)) {
                continue;
            }
            let mut first_seen = now;
            if let Some(known) = self.findings.get_mut(&(*id, seen.severity)) {
                first_seen = known.value.first_seen;
                let has_moved = known.value.jobs != seen.jobs || known.value.holders != seen.holders;
                let age = if seen.severity.is_blocking() { now - first_seen } else { Millis::MAX };
                let is_outdated = has_moved && now - known.since >= shortest_interval(age);
                let until = is_outdated.then_some(now);
                if std::mem::replace(&mut known.until, until) != until {
                    changes.push(known.change(*id));
                }
                if !is_outdated {
                    continue;
                }
            }
            let finding =
                Recent::new(now, FindingRecord { first_seen, words: describe.finding(index), ..seen.clone() });
            changes.push(finding.change(*id));
            self.findings.insert((*id, seen.severity), finding);
        }
        for ((id, _), finding) in self.findings.iter_mut().filter(|(key, _)| !present.contains(key)) {
            changes.extend(finding.end(now).then(|| finding.change(*id)));
        }
    }
}

impl OpenJob {
    fn advance_wait(
        &mut self,
        now: Millis,
        key: &JobKey,
        seen: &JobSample,
        sample: &Sample,
        describe: &mut dyn Describe,
    ) -> Vec<Change> {
        let is_waiting = seen.levels[Measure::Waiting] > 0.0;
        let finding = seen.finding.map(|index| &sample.findings[index].1);
        let code = finding.map(|finding| finding.code.clone());
        let holders = finding.iter().flat_map(|finding| &finding.holders).filter(|holder| holder.name != key.name);

        let queue_reason = seen.in_queue.map(|wait| wait.reason);
        let has_same_reason = std::mem::replace(&mut self.queue_reason, queue_reason) == queue_reason;
        let mut changes = Vec::new();
        if let Some(wait) = &mut self.wait {
            if is_waiting && wait.value.code == code && has_same_reason && wait.may_go_on(now) {
                let behind = &mut wait.value.behind;
                let is_new = |holder: &&Blamed| behind.iter().all(|known| known.name != holder.name);
                let new: Vec<Blamed> = holders.filter(is_new).take(MAX_HOLDERS - behind.len()).cloned().collect();
                let has_changed = wait.until.take().is_some() || !new.is_empty();
                behind.extend(new);
                return has_changed.then(|| wait.change(key)).into_iter().collect();
            }
            changes.extend(wait.end(now).then(|| wait.change(key)));
        }
        if is_waiting {
            let summary = match (seen.in_queue, seen.finding) {
                (Some(wait), _) => describe.queue_wait(wait.job),
                (None, Some(index)) => describe.finding(index).summary,
                (None, None) => String::new(),
            };
            let wait = Wait { code, summary, wants: seen.wants.clone(), behind: holders.cloned().collect() };
            changes.push(self.wait.insert(Recent::new(now, wait)).change(key));
        }
        changes
    }
}
