//! One job of the queue, from its receipt to its end. These types are also the stored format.

use serde::{Deserialize, Serialize};

use crate::model::{JobStatus, Millis, Need};

/// A job that was submitted to the queue. Times are by the queue's own clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub id: String,
    /// Later submissions have higher numbers.
    pub number: u64,
    pub submitted_at: Millis,
    pub user: Option<String>,
    pub team: Option<String>,
    /// With anything that looks like a secret masked.
    pub entrypoint: String,
    /// The names of the uploaded packages that it needs.
    pub packages: Vec<String>,
    pub need: Need,
    pub priority: i64,
    /// It counts from the admission.
    pub time_limit: Option<Millis>,
    pub is_preemptible: bool,
    pub is_held: bool,
    /// When it was submitted, released, or queued again.
    pub waiting_since: Millis,
    /// Since when it has had the cluster's reservation.
    pub reserved_since: Option<Millis>,
    /// Ray's ids of the runs that were preempted.
    pub earlier_runs: Vec<String>,
    /// The most that it has held at once.
    pub peak: Need,
    pub stage: Stage,
}

/// How far a submission has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    #[default]
    Waiting,
    Admitted(Run),
    Ended(End),
}

/// One attempt to run a submission on Ray.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Ray's submission id.
    pub id: String,
    /// The cluster that it is meant for.
    pub session: String,
    pub admitted_at: Millis,
    /// When it was last sent to Ray, unless Ray is known not to have got it.
    pub sent_at: Option<Millis>,
    /// `None` until it has been seen in Ray's records.
    pub status: Option<JobStatus>,
    pub stop: Option<Stop>,
}

/// Why the queue stops a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    Asked,
    TimeLimit,
    Preemption,
}

/// The end of a submission.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub at: Millis,
    pub ending: Ending,
    /// Ray's id of its last run, if Ray had one.
    pub run: Option<String>,
}

/// How a submission ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// Ray recorded this status.
    Ran(JobStatus),
    Stopped,
    TimeLimit,
    /// Ray refused the request.
    Refused,
    /// Ray had it, or may have had it, and now has no record of it. It is not run again, since it may have done its work.
    Lost,
}

impl Ending {
    /// Returns the status that Ray's clients are shown. Only FAILED makes `ray job submit` exit with an error.
    pub fn status(self) -> JobStatus {
        match self {
            Self::Ran(status) => status,
            Self::Stopped => JobStatus::Stopped,
            Self::TimeLimit | Self::Refused | Self::Lost => JobStatus::Failed,
        }
    }
}

impl Submission {
    /// Returns its current run, while it is admitted.
    pub fn run(&self) -> Option<&Run> {
        if let Stage::Admitted(run) = &self.stage { Some(run) } else { None }
    }

    /// Returns Ray's ids of the runs that Ray has had, oldest first.
    pub fn runs(&self) -> impl Iterator<Item = &str> {
        let last = match &self.stage {
            Stage::Waiting => None,
            Stage::Admitted(run) => run.status.map(|_| &run.id),
            Stage::Ended(end) => end.run.as_ref(),
        };
        self.earlier_runs.iter().chain(last).map(String::as_str)
    }

    /// Returns true once nothing more will happen to it.
    pub fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended(_))
    }

    /// Returns when its current run reaches its time limit.
    pub fn deadline(&self) -> Option<Millis> {
        Some(self.run()?.admitted_at.saturating_add(self.time_limit?))
    }

    /// Returns the status that Ray's clients are shown.
    pub fn status(&self) -> JobStatus {
        match &self.stage {
            Stage::Waiting => JobStatus::Pending,
            Stage::Admitted(run) => run.status.unwrap_or(JobStatus::Pending),
            Stage::Ended(end) => end.ending.status(),
        }
    }

    /// Moves on from a run that has ended with this status in Ray, or that Ray does not have.
    ///
    /// It is queued again if it was preempted, if Ray cannot have got it, or if it is preemptible and was lost.
    pub fn end_run(&mut self, status: Option<JobStatus>, now: Millis) {
        let Stage::Admitted(run) = std::mem::take(&mut self.stage) else { return };
        let was_sent = status.is_some() || run.status.is_some() || run.sent_at.is_some();
        let ending = match (status, run.stop) {
            (Some(JobStatus::Succeeded), _) => Some(Ending::Ran(JobStatus::Succeeded)),
            (_, Some(Stop::Asked)) => Some(Ending::Stopped),
            _ if !was_sent => None,
            (_, Some(Stop::TimeLimit)) => Some(Ending::TimeLimit),
            (_, Some(Stop::Preemption)) => None,
            (Some(status), None) => Some(Ending::Ran(status)),
            (None, None) => (!self.is_preemptible).then_some(Ending::Lost),
        };
        let run = was_sent.then_some(run.id);
        match ending {
            Some(ending) => self.stage = Stage::Ended(End { at: now, ending, run }),
            None if was_sent => {
                self.earlier_runs.extend(run);
                self.waiting_since = now;
            }
            None => {}
        }
    }
}
