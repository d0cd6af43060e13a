//! Samples go in, and the history tells them back.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;
use rayfit_core::finding::Severity;
use rayfit_core::ledger::{
    Alarms, Blamed, By, Describe, FindingRecord, InQueue, JobKey, JobRecord, JobSample, Measure, NodeRecord, Sample,
    Usage, Words,
};
use rayfit_core::model::{JobStatus, Millis, Resources};
use rayfit_engine::history::{Error, Reader, Recorder};
use tempfile::tempdir;

const START: Millis = 1_800_000_000_000;
const DAY: Millis = 86_400_000;

fn at(second: u64) -> Millis {
    START + second * 1_000
}

fn recorder(folder: &Path) -> Recorder {
    Recorder::open(folder, 90 * DAY, 30_000).unwrap()
}

struct Positions;

impl Describe for Positions {
    fn finding(&mut self, index: usize) -> Words {
        Words { summary: format!("finding {index}"), ..Words::default() }
    }

    fn queue_wait(&self, job: usize) -> String {
        format!("job {job} is queued")
    }
}

/// Each job has a name, whose first letter is its team, and the GPUs that it uses. One that uses none waits.
fn sample(session: &str, jobs: &[(&str, f64)]) -> Sample {
    let mut sample = Sample { session: session.to_owned(), ..Sample::default() };
    sample.nodes.insert("node".to_owned(), NodeRecord::default());
    for &(name, gpus) in jobs {
        let record = JobRecord { team: Some(name[..1].to_owned()), ..JobRecord::default() };
        let mut job = JobSample { record, ..JobSample::default() };
        job.levels[Measure::GpuUsed] = gpus;
        if gpus == 0.0 {
            job.levels[Measure::Waiting] = 1.0;
            job.finding = Some(sample.findings.len());
            let holders = jobs.iter().map(|(name, _)| Blamed { name: (*name).to_owned(), holds: Resources::default() });
            let (code, jobs, holders) = ("busy".to_owned(), vec![name.to_owned()], holders.collect());
            let words = Words::default();
            let finding = FindingRecord { code, severity: Severity::Error, first_seen: 0, jobs, holders, words };
            sample.findings.push((name.bytes().map(u64::from).sum(), finding));
        }
        sample.cluster.add(&job.levels, 1.0);
        sample.jobs.insert(JobKey { name: name.to_owned(), ..JobKey::default() }, job);
    }
    sample
}

fn record(recorder: &mut Recorder, seconds: impl IntoIterator<Item = u64>, sample: &Sample) {
    seconds.into_iter().for_each(|second| recorder.record(at(second), sample, &mut Positions).unwrap());
}

fn usage(folder: &Path, by: By, since: Option<Millis>) -> Usage {
    Reader::open(folder).unwrap().usage(by, since, None, true).unwrap()
}

fn seconds_of(usage: &Usage, measure: Measure) -> Vec<(&str, f64)> {
    usage.rows.iter().map(|row| (row.name.as_deref().unwrap(), row.total[measure])).collect()
}

#[test]
fn a_kill_and_a_new_session_leave_gaps_and_confuse_no_ids() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let night = sample("first", &[("a1", 4.0), ("b1", 0.0)]);
    record(&mut recorder(folder), 0..=100, &night);
    let mut again = recorder(folder);
    record(&mut again, 110..200, &night);
    record(&mut again, 200..=250, &sample("first", &[("b1", 2.0)]));
    record(&mut again, 260..=270, &sample("second", &[("a1", 1.0)]));

    let all = usage(folder, By::Job, None);
    assert_eq!(seconds_of(&all, Measure::GpuUsed), [("a1", 760.0), ("b1", 100.0), ("a1", 10.0)]);
    assert_eq!(seconds_of(&all, Measure::Waiting)[1], ("b1", 190.0));
    assert_eq!(
        all.gaps.iter().map(|gap| (gap.since, gap.until)).collect::<Vec<_>>(),
        [(at(100), at(110)), (at(250), at(260))]
    );
    assert_eq!(seconds_of(&usage(folder, By::Team, Some(at(150))), Measure::GpuUsed), [("a", 210.0), ("b", 100.0)]);

    let reader = Reader::open(folder).unwrap();
    let findings =
        |second| reader.moment(at(second)).map(|it| it.cluster.map(|_| (it.findings.len(), it.nodes))).unwrap();
    let (one, none) = (Some((1, 1)), Some((0, 1)));
    assert_eq!([0, 100, 105, 199, 200, 275, 400].map(findings), [one, one, None, one, none, none, None]);
    let story = reader.story("b1", Millis::MAX).unwrap().unwrap();
    assert_eq!((story.waits.len(), story.gaps.len(), &story.waits[0].value.behind[0].name[..]), (2, 1, "a1"));
    let status = |by| reader.story("a1", by).unwrap().unwrap().job.value.status;
    assert_eq!((status(at(50)), status(at(265))), (JobStatus::Ended, JobStatus::Running));
}

#[test]
fn a_wait_in_the_queue_is_worded_for_its_own_job() {
    let folder = tempdir().unwrap();
    let mut queue = sample("first", &[("a1", 0.0), ("b1", 0.0)]);
    for (position, job) in queue.jobs.values_mut().enumerate() {
        (job.finding, job.in_queue) = (Some(0), Some(InQueue { job: position, reason: 0 }));
    }
    record(&mut recorder(folder.path()), 0..=10, &queue);
    let story = Reader::open(folder.path()).unwrap().story("b1", Millis::MAX).unwrap().unwrap();
    assert_eq!(story.waits[0].value.summary, "job 1 is queued");
}

#[test]
fn a_long_pause_is_a_gap_and_a_clock_that_goes_back_rewrites_nothing() {
    let folder = tempdir().unwrap();
    let mut recorder = recorder(folder.path());
    let busy = sample("only", &[("a", 1.0)]);
    record(&mut recorder, [0, 10, 500, 510], &busy);
    assert!(matches!(recorder.record(at(300), &busy, &mut Positions), Err(Error::ClockBehind)));
    record(&mut recorder, [520, 530], &busy);
    let usage = usage(folder.path(), By::Job, None);
    assert_eq!((seconds_of(&usage, Measure::GpuUsed), usage.gaps.len()), (vec![("a", 30.0)], 2));
    record(&mut recorder, [365 * 86_400], &busy);
    assert!(Reader::open(folder.path()).unwrap().moment(at(5)).unwrap().cluster.is_some());
}

#[test]
fn a_job_that_changes_at_every_look_gets_few_intervals() {
    let folder = tempdir().unwrap();
    let mut recorder = recorder(folder.path());
    (0..=3_600).for_each(|look| record(&mut recorder, [look * 2], &sample("only", &[("a", (look % 2 * 4) as f64)])));
    let story = Reader::open(folder.path()).unwrap().story("a", 0).unwrap().unwrap();
    assert!(story.levels.len() < 40 && story.waits.len() == 1, "{} and {}", story.levels.len(), story.waits.len());
    assert!((usage(folder.path(), By::Job, None).rows[0].total[Measure::GpuUsed] - 14_400.0).abs() < 10.0);
}

#[test]
fn what_is_older_than_is_kept_is_deleted_and_not_told_as_zero() {
    let folder = tempdir().unwrap();
    let mut recorder = Recorder::open(folder.path(), DAY, DAY).unwrap();
    record(&mut recorder, [0, 3_600], &sample("only", &[("old", 0.0), ("long", 1.0)]));
    record(&mut recorder, (2..=72).map(|hour| hour * 3_600), &sample("only", &[("long", 1.0)]));
    let usage = usage(folder.path(), By::Job, Some(at(0)));
    assert_eq!(seconds_of(&usage, Measure::GpuUsed), [("long", 86_400.0)]);
    assert_eq!((usage.gaps[0].since, usage.gaps[0].until), (at(0), at(48 * 3_600)));
    drop(recorder);
    record(&mut self::recorder(folder.path()), [73 * 3_600], &sample("only", &[]));
    let reader = Reader::open(folder.path()).unwrap();
    assert!(reader.story("old", 0).unwrap().is_none() && reader.moment(at(60)).unwrap().cluster.is_none());
}

#[test]
fn a_second_writer_and_a_file_of_another_kind_are_refused() {
    let folder = tempdir().unwrap();
    let open = || Recorder::open(folder.path(), DAY, DAY);
    assert!(matches!(Reader::open(folder.path()), Err(Error::Missing(_))));
    let first = open().unwrap();
    assert!(matches!(open(), Err(Error::InUse(_))));
    drop(first);

    let path = folder.path().join("history.sqlite3");
    let mut newer = std::fs::read(&path).unwrap();
    // This is the last byte of SQLite's `user_version`.
    newer[63] = 2;
    std::fs::write(&path, &newer).unwrap();
    assert!(matches!(open(), Err(Error::TooNew { version: 2, .. })));
    std::fs::write(&path, "notes of mine, which are long enough to be mistaken for nothing").unwrap();
    assert!(matches!(open(), Err(Error::Foreign(_))) && matches!(Reader::open(folder.path()), Err(Error::Foreign(_))));
    assert!(std::fs::read_to_string(&path).unwrap().starts_with("notes of mine"));
}

#[test]
fn an_error_is_due_once_when_it_has_lasted_and_once_when_it_has_cleared() {
    let (mut stuck, well) = (sample("only", &[("a", 0.0)]), sample("only", &[]));
    let mut alarms = Alarms::new(300_000, BTreeMap::new());
    let mut due = Vec::new();
    for second in 0..2_000 {
        // The first error is too short, and the second has a break that is too short.
        let is_stuck = (0..200).contains(&second) || ((400..1_000).contains(&second) && second / 10 != 80);
        // Its id changes after it has been reported.
        stuck.findings[0].0 += u64::from(second == 900);
        let sample = if is_stuck { &stuck } else { &well };
        if let Some(notice) = alarms.observe(at(second), sample, &mut |index| Positions.finding(index)) {
            alarms.sent(&notice);
            due.push((second, notice.has_cleared, notice.lasted / 1_000));
        }
    }
    assert_eq!(due, [(700, false, 300), (1_030, true, 600)]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// A step of over 30 s is a gap, and the recorder is sometimes killed.
    #[test]
    fn the_sums_are_those_of_the_samples(
        looks in prop::collection::vec((1..36u64, [0..5u8, 0..5u8], prop::bool::weighted(0.03)), 1..120),
    ) {
        let folder = tempdir().unwrap();
        let mut open = Some(recorder(folder.path()));
        let (mut now, mut held, mut expected) = (0, [0.0; 2], [0.0; 2]);
        for (step, gpus, is_killed) in looks {
            if is_killed {
                drop(open.take());
            } else if step <= 30 {
                expected = [0, 1].map(|job| expected[job] + held[job] * step as f64);
            }
            // A job with 4 is absent.
            (now, held) = (now + step, gpus.map(|gpus| f64::from(gpus % 4)));
            let jobs: Vec<(&str, f64)> = [0, 1].into_iter().filter(|&job| gpus[job] < 4).map(|job| (["a", "b"][job], held[job])).collect();
            record(open.get_or_insert_with(|| recorder(folder.path())), [now], &sample("only", &jobs));
        }
        let usage = usage(folder.path(), By::Team, None);
        let told = BTreeMap::from_iter(seconds_of(&usage, Measure::GpuUsed));
        for (team, expected) in ["a", "b"].into_iter().zip(expected) {
            prop_assert!((told.get(team).unwrap_or(&0.0) - expected).abs() < 0.2, "{told:?}, {expected}");
        }
        prop_assert!((usage.cluster[Measure::GpuUsed] - expected[0] - expected[1]).abs() < 0.2);
    }
}
