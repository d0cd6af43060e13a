//! Why the queue turns a request down.

use rayfit_core::model::Amount;
use rayfit_formats::limits::Limit;

/// The answer to a request that was not carried out. It has changed nothing.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    BadRequest(String),
    /// It has the report of the check.
    #[error("{0}")]
    NeverFits(String),
    // The next two are in Ray's own words, which scripts look for.
    #[error("Job {0} does not exist")]
    NoSuchJob(String),
    #[error("Job with submission_id {0} already exists. Please use a different submission_id")]
    Exists(String),
    #[error("this token or address may only look at the queue; use a user's token from the server's teams file")]
    ReadOnly,
    #[error("job {id} is not yours{}; an admin's token may change any job", .owner.as_ref().map(|owner| format!(", but {owner}'s")).unwrap_or_default())]
    NotOwner { id: String, owner: Option<String> },
    #[error("job {0} has not ended; stop it first")]
    NotEnded(String),
    #[error("job {0} is not waiting in the queue any more")]
    NotWaiting(String),
    #[error("name the job's team with --metadata-json '{{\"rayfit/team\": \"NAME\"}}'; it may be {}", .teams.join(" or "))]
    NoTeam { teams: Vec<String> },
    #[error("the team {team:?} is not one that this job may be in; it may be {}", .teams.join(" or "))]
    WrongTeam { team: String, teams: Vec<String> },
    #[error("team {team} may give a priority of at most {max}")]
    Priority { team: String, max: i64 },
    #[error(
        "the job needs {gpus} GPU, and the quota of team {team} is {quota}; ask for fewer, or set rayfit/preemptible to true so that it can borrow"
    )]
    OverQuota { team: String, gpus: Amount, quota: Amount },
    #[error("the package {0} has not been uploaded to this server; give the folder itself, which Ray's client uploads")]
    MissingPackage(String),
    #[error("the queue is full: {0}")]
    Full(Limit),
    #[error("another rayfit queue is at work on this cluster; submit to that one")]
    StandingBy,
    #[error("the queue's state cannot be read or written: {0}")]
    Store(#[from] rayfit_store::Error),
    #[error("the cluster does not answer")]
    NoCluster,
    #[error(transparent)]
    Ray(#[from] rayfit_cluster::Error),
}
