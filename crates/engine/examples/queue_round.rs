//! Runs one round of the queue on a snapshot, for the benchmark: queue_round SNAPSHOT JOBS NEEDS [COPY]
//!
//! The jobs are of 20 teams, and have NEEDS different needs. Each job of the snapshot counts as let in, with a time
//! limit. COPY gets the snapshot with the waiting jobs in it, as `why` would read it from the cluster.
#![allow(clippy::print_stdout)]

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;
use std::time::Instant;

use rayfit_core::model::*;
use rayfit_core::queue::{self, Limits, Run, Stage, Submission, Team, Teams, Usage};
use rayfit_formats::snapshot_file;

const TEAMS: u64 = 20;
const HOUR: Millis = 3_600_000;

fn waiting(number: u64, needs: u64, now: Millis) -> Submission {
    let kind = number * 7_919 % needs;
    let amounts = [("CPU", 1 + kind % 3), ("GPU", [2, 1, 4, 0][kind as usize % 4]), ("memory", (1 << 30) + kind)];
    let bundle = Bundle::from(Resources::from_iter(amounts.map(|(name, amount)| (name, Amount::whole(amount)))));
    let strategy = [Strategy::Pack, Strategy::StrictSpread][kind as usize / 4 % 2];
    let part = Part { count: 1, bundles: vec![(bundle, 1 << (kind % 7))], strategy };
    Submission {
        id: format!("waiting-{number}"),
        team: Some(format!("team{}", number % TEAMS)),
        need: Need { source: NeedSource::Metadata, parts: vec![part] },
        priority: (number % 3) as i64,
        time_limit: Some(HOUR * (number % 9)).filter(|&limit| limit > 0),
        is_preemptible: number.is_multiple_of(5),
        waiting_since: now - HOUR,
        number,
        ..Submission::default()
    }
}

fn admitted(number: u64, job: &Job, now: Millis) -> Submission {
    let run = Run { id: job.id.clone(), admitted_at: now - HOUR, status: Some(JobStatus::Running), ..Run::default() };
    let time_limit = Some(2 * HOUR + number * 60_000);
    Submission { id: job.id.clone(), time_limit, stage: Stage::Admitted(run), ..waiting(number, 1, now) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, count, needs, copy @ ..] = &arguments[..] else { return Err("give SNAPSHOT JOBS NEEDS".into()) };
    let mut snapshot = snapshot_file::read(File::open(path)?)?;
    let (now, needs) = (snapshot.taken_at.unwrap_or(HOUR), needs.parse()?);
    let running = snapshot.jobs.iter().zip(0..).map(|(job, number)| admitted(number, job, now));
    let submissions: Vec<_> = running.chain((0..count.parse()?).map(|number| waiting(number, needs, now))).collect();
    let team = |team| (format!("team{team}"), Team { gpus: Some(Amount::whole(150 + 30 * team)), ..Team::default() });
    let teams = Teams((0..TEAMS).map(team).collect());

    let started = Instant::now();
    let decision =
        queue::decide(&snapshot, &Vec::from_iter(&submissions), &teams, &Usage::default(), Limits::default(), now);
    println!("{} start and {} wait, decided in {:?}", decision.starts.len(), decision.waits.len(), started.elapsed());

    let [copy] = copy else { return Ok(()) };
    snapshot.jobs.extend(decision.waits.into_iter().map(|(job, verdict)| {
        let wait = QueueWait {
            place: verdict.place,
            reason: verdict.reason,
            need: job.need.clone(),
            starts_at: verdict.starts_at,
        };
        let queued = Some(Queued { id: job.id.clone(), submitted_at: job.waiting_since, wait: Some(wait.into()) });
        let (id, team) = (job.id.clone(), job.team.clone());
        Job { id, kind: JobKind::Submission, status: JobStatus::Pending, team, queued, ..Job::default() }
    }));
    Ok(snapshot_file::write(&snapshot, BufWriter::new(File::create(copy)?))?)
}
