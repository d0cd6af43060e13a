//! The queue as it stands, for every view of it. These types also pass between a server and `rayfit queue`.

use rayfit_cluster::clock::now;
use rayfit_core::ledger::Blamed;
use rayfit_core::model::{Amount, Millis, QueueWait, Reason};
use rayfit_core::queue::{Stage, Submission, Team, Verdict};
use serde::{Deserialize, Serialize};

use super::state::{Condition, Queue, State};

/// One job, with all that explains its state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub submission: Submission,
    /// `None` once Ray has it.
    pub wait: Option<QueueWait>,
    /// Who has most of what it waits for.
    pub holders: Vec<Blamed>,
    /// Why the last try to hand it to Ray failed.
    pub trouble: Option<String>,
    pub condition: Condition,
}

/// One team's GPUs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TeamUse {
    pub name: String,
    pub quota: Option<Amount>,
    /// What its jobs hold or have been promised.
    pub gpus: Amount,
}

/// The jobs that have not ended: the waiting ones in order, and then the admitted ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub now: Millis,
    pub condition: Condition,
    pub jobs: Vec<Entry>,
    pub teams: Vec<TeamUse>,
    /// Why the latest edit of the teams file is not in force.
    pub teams_error: Option<String>,
}

impl Queue {
    /// Lists the queue.
    pub fn listing(&self) -> Listing {
        let state = self.state();
        let mut jobs: Vec<Entry> = state.live().map(|job| state.entry(job)).collect();
        jobs.sort_by_key(|entry| {
            let place = entry.wait.as_ref().and_then(|wait| wait.place);
            (
                entry.submission.run().is_some(),
                entry.submission.is_held,
                place.is_none(),
                place,
                entry.submission.number,
            )
        });
        let team = |(name, team): (&String, &Team)| TeamUse {
            name: name.clone(),
            quota: team.gpus,
            gpus: state.team_gpus.get(name).copied().unwrap_or_default(),
        };
        let teams = state.roster.teams.0.iter().map(team).collect();
        Listing { now: now(), condition: state.condition.clone(), jobs, teams, teams_error: state.roster_error.clone() }
    }

    /// Describes one job of the queue.
    pub fn entry(&self, id: &str) -> Option<Entry> {
        let state = self.state();
        state.submissions.get(id).map(|job| state.entry(job))
    }
}

impl State {
    /// Returns where a job stands, unless Ray has it or it has ended.
    pub(super) fn wait(&self, job: &Submission) -> Option<QueueWait> {
        let verdict = match &job.stage {
            Stage::Waiting if job.is_held => Verdict { reason: Reason::Held, ..Verdict::default() },
            Stage::Waiting => {
                self.verdicts.get(&job.id).filter(|it| it.reason != Reason::Held).cloned().unwrap_or_default()
            }
            Stage::Admitted(run) if run.status.is_none() => Verdict { reason: Reason::Starting, ..Verdict::default() },
            _ => return None,
        };
        Some(QueueWait {
            place: verdict.place,
            reason: verdict.reason,
            need: job.need.clone(),
            starts_at: verdict.starts_at,
        })
    }

    pub(super) fn entry(&self, job: &Submission) -> Entry {
        let wait = self.wait(job);
        let verdict = self.verdicts.get(&job.id).filter(|_| wait.as_ref().is_some_and(|wait| wait.place.is_some()));
        Entry {
            submission: job.clone(),
            holders: verdict.map(|verdict| verdict.holders.to_vec()).unwrap_or_default(),
            trouble: self.troubles.get(&job.id).cloned(),
            condition: self.condition.clone(),
            wait,
        }
    }
}
