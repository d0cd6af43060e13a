//! Records a made-up cluster of 1,000 nodes and 2,000 jobs a day, for the benchmark: synthetic_history DIR DAYS STEP
//!
//! STEP is the seconds between two looks. A job lasts two hours on average. Half of the jobs wait first, and a third
//! hold something else at every look. Two hundred nodes are replaced each day.

use std::error::Error;
use std::path::Path;

use rayfit_core::finding::Severity;
use rayfit_core::ledger::{
    Blamed, Describe, FindingRecord, JobKey, JobRecord, JobSample, Levels, Measure, NodeRecord, NodeShare, Sample,
    Words,
};
use rayfit_core::model::{Amount, Millis, Resources};
use rayfit_engine::history::{Recorder, now};

const DAY: Millis = 86_400_000;
const NODES: u64 = 1_000;
const JOB_EVERY: Millis = DAY / 2_000;
const NODE_EVERY: Millis = DAY / 200;
const LONGEST_JOB: Millis = 4 * 3_600_000;

/// Returns a number below `limit` that depends only on `seed`.
fn random(seed: u64, limit: u64) -> u64 {
    let mixed = (seed ^ (seed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb) >> 20) % limit
}

fn name(job: u64) -> String {
    format!("raysubmit_{:016x}", random(job, u64::MAX))
}

fn gpus(count: u64) -> Resources {
    Resources::from_iter([("GPU", Amount::whole(count))])
}

fn add_job(sample: &mut Sample, job: u64, at: Millis) {
    let (age, size) = (at - job * JOB_EVERY, 8 << random(job + 1, 4));
    if age > random(job * 7, LONGEST_JOB) {
        return;
    }
    let record = JobRecord {
        user: Some(format!("user{}", random(job, 200))),
        team: Some(format!("team{}", random(job, 20))),
        entrypoint: format!(
            "python train.py --config configs/experiment_{job}.yaml --learning-rate 0.0003 --epochs 20"
        ),
        driver: Some(format!("{job:08x}")),
        ..JobRecord::default()
    };
    let mut seen = JobSample { record, ..JobSample::default() };
    if job.is_multiple_of(2) && age < random(job * 3, 1_800_000) {
        (seen.levels[Measure::Waiting], seen.wants, seen.finding) = (1.0, gpus(size), Some(sample.findings.len()));
        let holders = (1..=5).map(|back| Blamed { name: name(job - back), holds: gpus(8) }).collect();
        let (code, jobs, words) = ("busy".to_owned(), vec![name(job)], Words::default());
        sample
            .findings
            .push((job, FindingRecord { code, severity: Severity::Warning, first_seen: 0, jobs, holders, words }));
    } else {
        let used = if job.is_multiple_of(3) { random(at + job, size) } else { size } as f64;
        let (levels, size) = (&mut seen.levels, size as f64);
        (levels[Measure::GpuUsed], levels[Measure::GpuIdle]) = (used, size - used);
        (levels[Measure::CpuUsed], levels[Measure::CpuIdle]) = (used * 8.0, (size - used) * 8.0);
        (levels[Measure::GpuMeasured], levels[Measure::GpuMeasuredOf]) =
            (used * (0.8 + random(at, 50) as f64 / 1e3), size);
        levels.nodes.insert("gpu-workers".to_owned(), NodeShare { held: size / 8.0, idle: (size - used) / 8.0 });
    }
    sample.cluster.add(&seen.levels, 1.0);
    sample.jobs.insert(JobKey { name: name(job), is_application: false, started_at: job * JOB_EVERY }, seen);
}

struct SameWords;

impl Describe for SameWords {
    fn finding(&mut self, _: usize) -> Words {
        Words {
            summary: "the GPU that it needs is held by placement groups in use".to_owned(),
            waiting: vec!["8 x {CPU 8, GPU 1} PACK".to_owned()],
            details: vec!["GPU: 8000 total, 7400 in use, 596 reserved and idle, 4 free".to_owned(); 2],
            fixes: vec!["ending group 7d3c4d5a56fc would make room, if that work can be spared".to_owned(); 2],
        }
    }

    fn queue_wait(&self, _: usize) -> String {
        String::new()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, days, step] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give DIR DAYS STEP".into());
    };
    let (length, step) = ((days.parse::<f64>()? * DAY as f64) as Millis, step.parse::<Millis>()? * 1_000);
    let mut recorder = Recorder::open(Path::new(folder), 90 * DAY, 2 * step)?;
    let mut sample = Sample { session: "synthetic".to_owned(), ..Sample::default() };
    let node =
        NodeRecord { node_type: "gpu-workers".to_owned(), address: Some("10.0.0.1".to_owned()), cpus: 64.0, gpus: 8.0 };
    let (end, mut oldest_node) = (now(), 0);
    for at in (end - length..end).step_by(step as usize) {
        if std::mem::replace(&mut oldest_node, at / NODE_EVERY) != oldest_node {
            sample.nodes = (oldest_node..oldest_node + NODES).map(|id| (format!("{id:056x}"), node.clone())).collect();
        }
        (sample.jobs, sample.findings, sample.cluster) = (Default::default(), Vec::new(), Levels::default());
        ((at - LONGEST_JOB) / JOB_EVERY..=at / JOB_EVERY).for_each(|job| add_job(&mut sample, job, at));
        sample.cluster[Measure::GpuFree] =
            8_000.0 - sample.cluster[Measure::GpuUsed] - sample.cluster[Measure::GpuIdle];
        recorder.record(at, &sample, &mut SameWords)?;
    }
    Ok(())
}
