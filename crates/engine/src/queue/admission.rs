//! Asks the policy about one snapshot, and records what it decides.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use rayfit_cluster::clock::now;
use rayfit_core::model::{Millis, Need, Snapshot};
use rayfit_core::queue::{self, Run, Stage, Stop, Submission};
use rayfit_core::thresholds::REPORT_LAG;
use rayfit_store::Error;
use tokio::time::Instant;

use super::controller::Event;
use super::state::{Queue, State, USAGE};

const TIDY_EVERY: Duration = Duration::from_secs(60);
/// Use is not counted over a longer break, in which nobody saw it.
const LONGEST_STEP: Duration = Duration::from_secs(60);
/// A package that no job needs is kept this long, for the submission that follows its upload and for the next.
const PACKAGE_LIFE: Millis = 3_600_000;
const MAX_ENDED: usize = 10_000;

/// What a round wants nodes for.
#[derive(Default)]
pub struct Wants {
    pub promised: Need,
    pub jobs: Vec<(String, Need)>,
}

/// What the decisions pass on in memory.
#[derive(Default)]
pub struct Admission {
    /// Submissions with a higher number wait for the next round.
    last_number: u64,
    /// Since when each run has been chosen as a victim in every round.
    doomed_since: HashMap<String, Instant>,
    shares: BTreeMap<String, f64>,
    decided_at: Option<Instant>,
    tidied_at: Option<Instant>,
}

impl Admission {
    /// Notes which jobs the next decision is about, and returns true if that needs a fresh snapshot.
    ///
    /// A job must not be let in on a snapshot that is older than its submission. A preemption is confirmed on a new one.
    pub fn prepare(&mut self, queue: &Queue) -> bool {
        let known = std::mem::replace(&mut self.last_number, queue.state().last_number);
        known != self.last_number || !self.doomed_since.is_empty()
    }

    /// Decides one round, on a snapshot that was read after [`Self::prepare`].
    pub fn decide(
        &mut self,
        queue: &Queue,
        snapshot: &Snapshot,
        session: &str,
        report: &mut impl FnMut(Event),
    ) -> Result<Wants, Error> {
        let (state, now) = (&mut *queue.state(), now());
        let elapsed =
            self.decided_at.replace(Instant::now()).map_or(Duration::ZERO, |at| at.elapsed().min(LONGEST_STEP));
        state.usage.advance(&self.shares, elapsed.as_millis() as Millis);
        let live: Vec<&Submission> = state.live().filter(|job| job.number <= self.last_number).collect();
        let decision = queue::decide(snapshot, &live, &state.roster.teams, &state.usage, queue.settings.limits, now);

        let (mut changed, mut events): (BTreeMap<String, Submission>, _) = (BTreeMap::new(), Vec::new());
        fn edit<'a>(changed: &'a mut BTreeMap<String, Submission>, job: &Submission) -> &'a mut Submission {
            changed.entry(job.id.clone()).or_insert_with(|| job.clone())
        }
        for &(job, is_estimate_dropped) in &decision.starts {
            let run = Run { id: state.run_id(job)?, session: session.to_owned(), admitted_at: now, ..Run::default() };
            let admitted = edit(&mut changed, job);
            admitted.stage = Stage::Admitted(run);
            admitted.need = if is_estimate_dropped { Need::default() } else { job.need.clone() };
            events.push(Event::Admitted { job: job.id.clone(), waited: now.saturating_sub(job.waiting_since) });
        }
        for job in &live {
            let is_reserved = decision.reserved.is_some_and(|reserved| reserved.id == job.id);
            if is_reserved != job.reserved_since.is_some() {
                edit(&mut changed, job).reserved_since = is_reserved.then_some(now);
            }
        }
        decision.peaks.iter().for_each(|(job, peak)| edit(&mut changed, job).peak = peak.clone());

        // Ray's tables lag its figures, so a job is stopped only once the need for that has lasted.
        self.doomed_since.retain(|id, _| decision.victims.iter().any(|victim| victim.id == *id));
        for victim in &decision.victims {
            let since = self.doomed_since.entry(victim.id.clone()).or_insert_with(Instant::now);
            if since.elapsed() >= Duration::from_millis(REPORT_LAG)
                && let Stage::Admitted(run) = &mut edit(&mut changed, victim).stage
            {
                run.stop = Some(Stop::Preemption);
                let owner = decision.reserved.map(|job| job.id.clone()).unwrap_or_default();
                events.push(Event::Preempting { job: victim.id.clone(), owner });
            }
        }

        let jobs = decision.wanted.iter().map(|job| (job.id.clone(), job.need.clone())).collect();
        let verdicts = decision.waits.into_iter().map(|(job, verdict)| (job.id.clone(), verdict)).collect();
        let (wants, gpus) = (Wants { promised: decision.promised, jobs }, decision.gpus);
        self.shares = decision.shares;
        (state.verdicts, state.team_gpus) = (verdicts, gpus);
        state.save(changed.into_values().collect())?;
        events.into_iter().for_each(report);
        Ok(wants)
    }

    /// Now and then saves the teams' usage, and forgets old jobs and packages.
    pub fn tidy(&mut self, queue: &Queue, is_last: bool) -> Result<(), Error> {
        if !is_last && self.tidied_at.is_some_and(|at| at.elapsed() < TIDY_EVERY) {
            return Ok(());
        }
        self.tidied_at = Some(Instant::now());
        let (mut state, oldest) = (queue.state(), now().saturating_sub(queue.settings.keep));
        state.file.set_fact(USAGE, &state.usage)?;
        let end =
            |job: &Submission| if let Stage::Ended(end) = &job.stage { Some((end.at, job.id.clone())) } else { None };
        let mut ended: Vec<(Millis, String)> = state.submissions.values().filter_map(end).collect();
        ended.sort();
        ended.truncate(ended.partition_point(|(at, _)| *at < oldest).max(ended.len().saturating_sub(MAX_ENDED)));
        let forgotten: Vec<String> = ended.into_iter().map(|(_, id)| id).collect();
        state.file.remove(&forgotten)?;
        forgotten.iter().for_each(|id| drop(state.submissions.remove(id)));
        state.file.forget_before(oldest)?;
        let needed: HashSet<String> = state.live().flat_map(|job| job.packages.clone()).collect();
        drop(state);
        queue.packages().forget_before(now().saturating_sub(PACKAGE_LIFE), &needed)
    }
}

impl State {
    /// Chooses Ray's id for a job's next run. It is the job's own if Ray has never been given that.
    fn run_id(&self, job: &Submission) -> Result<String, Error> {
        let (mut id, mut number) = (job.id.clone(), 1);
        loop {
            let is_anothers = id != job.id && self.submissions.contains_key(&id);
            // Ray takes such an id for a driver's first, and would stop or show that driver's job.
            let is_like_drivers = id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
            if !is_anothers
                && !is_like_drivers
                && !job.earlier_runs.contains(&id)
                && self.file.is_run_id_free(&id, job.number)?
            {
                return Ok(id);
            }
            number += 1;
            id = format!("{}-run{number}", job.id);
        }
    }
}
