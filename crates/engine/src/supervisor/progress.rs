//! Whether jobs get anything done between two polls. Short tasks, and a driver's own work, show in no single poll.

use std::time::Duration;

use rayfit_cluster::Activity;
use rayfit_cluster::processes::Effort;
use rayfit_core::watchdog::{JobState, Reason, Recorded};
use tokio::time::Instant;

/// A driver that waits for Ray uses a few percent of a core.
const BUSY_SHARE_OF_CORE: f64 = 0.2;
/// On a crowded machine a driver that computes gets less than that, but it nearly always runs or waits for a core.
const BUSY_SHARE_RUNNABLE: f64 = 0.8;
/// Ray reports finished tasks once a second, so closer samples could miss them.
const MIN_INTERVAL: Duration = Duration::from_secs(2);
const MAX_INTERVAL: Duration = Duration::from_secs(10);

struct Sample {
    taken_at: Instant,
    activity: Activity,
    effort: Effort,
}

/// Compares samples of what the jobs have done.
pub struct Progress {
    interval: Duration,
    last: Option<Sample>,
    /// Whether the last two samples differ. `None` until there are two.
    has_moved: Option<bool>,
}

impl Progress {
    /// Spaces the samples so that several fit into the grace period.
    pub fn new(grace: Option<Duration>) -> Self {
        let interval = grace.map_or(MAX_INTERVAL, |grace| (grace / 4).clamp(MIN_INTERVAL, MAX_INTERVAL));
        Self { interval, last: None, has_moved: None }
    }

    /// Whether to take a sample now. It reads the history of tasks, which is slow, so it is not taken at every poll.
    pub fn needs_sample(&self, state: &JobState) -> bool {
        let Some(last) = &self.last else { return matches!(state, JobState::Unschedulable(_)) };
        // The last sample may be all that spares the jobs, by showing no record of them.
        let matters = matches!(state, JobState::Unschedulable(_) | JobState::Spared(Reason::Unrecorded));
        matters && last.taken_at.elapsed() >= self.interval
    }

    /// Takes a sample, and compares it with the last.
    pub fn add(&mut self, activity: Activity, effort: Effort) {
        self.has_moved = self.last.as_ref().map(|last| {
            activity.last_end != last.activity.last_end || has_computed(&last.effort, &effort, last.taken_at.elapsed())
        });
        self.last = Some(Sample { taken_at: Instant::now(), activity, effort });
    }

    /// Forgets samples that are too old to say anything about the present.
    pub fn expire(&mut self) {
        if self.last.take_if(|last| last.taken_at.elapsed() > MAX_INTERVAL * 2).is_some() {
            self.has_moved = None;
        }
    }

    /// Whether there is a recent sample.
    pub fn is_sampling(&self) -> bool {
        self.last.is_some()
    }

    /// Returns whose tasks were on record at the last sample.
    pub fn recorded(&self) -> Option<&Recorded> {
        self.last.as_ref().map(|last| &last.activity.recorded)
    }

    /// Jobs are doomed only once two samples have shown them at a standstill.
    pub fn temper(&self, job_state: JobState) -> JobState {
        match (&job_state, self.has_moved) {
            (JobState::Unschedulable(_), None) => JobState::Quiet,
            (JobState::Unschedulable(_), Some(true)) => JobState::Spared(Reason::Activity),
            _ => job_state,
        }
    }
}

fn has_computed(before: &Effort, after: &Effort, elapsed: Duration) -> bool {
    let has_grown_by = |share, earlier, later: Duration| later.saturating_sub(earlier) >= elapsed.mul_f64(share);
    let is_busy_thread = |(thread, &later)| {
        has_grown_by(BUSY_SHARE_RUNNABLE, before.runnable.get(thread).copied().unwrap_or_default(), later)
    };
    has_grown_by(BUSY_SHARE_OF_CORE, before.cpu_time, after.cpu_time)
        || after.runnable.iter().any(is_busy_thread)
        // A child takes its CPU time with it when it ends, so a change of children counts as work.
        || after.processes != before.processes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Says whether a driver that had run for a minute has computed in ten more seconds. The times are milliseconds.
    fn computes(cpu_time: u64, runnable: &[u64]) -> bool {
        let later = |more: u64| Duration::from_millis(60_000 + more);
        let effort = |cpu_time, runnable: &[u64]| Effort {
            cpu_time: later(cpu_time),
            runnable: (0..).zip(runnable.iter().copied().map(later)).collect(),
            ..Effort::default()
        };
        has_computed(&effort(0, &vec![0; runnable.len()]), &effort(cpu_time, runnable), Duration::from_secs(10))
    }

    #[test]
    fn a_driver_that_is_starved_of_a_core_still_computes() {
        assert!(computes(500, &[20, 9_900]));
        assert!(computes(2_500, &[]));
    }

    #[test]
    fn a_driver_whose_threads_only_wake_and_wait_does_not_compute() {
        assert!(!computes(500, &[3_000; 4]));
    }
}
