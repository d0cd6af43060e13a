//! Takes packages and submissions. The calls that are not async wait for the disk, and are for a thread that may block.

use rayfit_cluster::clock::now;
use rayfit_core::model::{Need, Part};
use rayfit_core::queue::{Submission, Teams};
use rayfit_formats::queue::{Folder, JobRequest, TEAM_KEY, Terms, USER_KEY, is_package_name};
use rayfit_formats::{limits, redact};
use tokio::time::timeout;

use super::access::Caller;
use super::need;
use super::refusal::Refusal;
use super::state::{Condition, PATIENCE, Queue};
use crate::lease::random_id;
use crate::preflight::Assessment;

/// A job that names no team is in this one, if the file has it.
const DEFAULT_TEAM: &str = "default";

impl Queue {
    /// Returns true if a package is here, and keeps it for the submission that is about to follow.
    pub fn has_package(&self, caller: &Caller, name: &str) -> Result<bool, Refusal> {
        caller.may_write()?;
        Ok(self.packages().touch(name, now())?)
    }

    /// Stores a package. One that is here is never replaced, since that would change what another job runs.
    pub fn put_package(&self, caller: &Caller, name: &str, bytes: &[u8]) -> Result<(), Refusal> {
        caller.may_write()?;
        if !is_package_name(name) {
            return Err(Refusal::BadRequest("a package's name may have only letters, digits and _-.+!".to_owned()));
        }
        let mut packages = self.packages();
        if packages.touch(name, now())? {
            return Ok(());
        }
        limits::PACKAGES.check(packages.size()? + bytes.len() as u64).map_err(Refusal::Full)?;
        Ok(packages.put(name, bytes, now())?)
    }

    /// Reads a submission, and refuses an id that Ray already has, since scripts rely on that not to run a job twice.
    pub async fn receive(&self, caller: &Caller, body: &[u8]) -> Result<JobRequest, Refusal> {
        caller.may_write()?;
        let request = JobRequest::read(body).map_err(Refusal::BadRequest)?;
        match &request.submission_id {
            Some(id) if self.is_known_to_ray(id).await => Err(Refusal::Exists(id.clone())),
            _ => Ok(request),
        }
    }

    /// Asks the GCS. The last snapshot decides only if that gives no answer, since it may list a job that was deleted.
    async fn is_known_to_ray(&self, id: &str) -> bool {
        let (gcs, snapshot) = {
            let state = self.state();
            (state.gcs.clone(), state.snapshot.clone())
        };
        if let Some(gcs) = gcs
            && let Ok(Ok(is_known)) = timeout(PATIENCE, gcs.has_submission(id)).await
        {
            return is_known;
        }
        snapshot.is_some_and(|snapshot| snapshot.jobs.iter().any(|job| job.id == id && job.queued.is_none()))
    }

    /// Queues a job, and returns its id once it is on the disk. `explain` words why a job can never fit.
    pub fn submit(
        &self,
        caller: &Caller,
        mut request: JobRequest,
        explain: impl Fn(&Assessment) -> String,
    ) -> Result<String, Refusal> {
        caller.may_write()?;
        let terms = Terms::read(&request.metadata).map_err(Refusal::BadRequest)?;
        let (teams, snapshot) = {
            let state = self.state();
            (state.roster.teams.clone(), state.snapshot.clone())
        };
        let user = if let Caller::User { name, .. } = caller { Some(name.clone()) } else { terms.user.clone() };
        let team = choose_team(&teams, caller, user.as_deref(), terms.team.clone())?;
        check_priority(&teams, team.as_deref(), terms.priority)?;

        let packages = request.packages();
        for name in &packages {
            self.has_package(caller, name)?.then_some(()).ok_or_else(|| Refusal::MissingPackage(name.clone()))?;
        }
        let working_dir = request.working_dir().filter(|_| terms.bundles.is_none());
        let zip = working_dir.map(|name| self.packages().get(name)).transpose()?.flatten();
        let own = request.entrypoint_bundle().map_err(Refusal::BadRequest)?;
        let folder = zip.map(|zip| Folder::of_package(&zip));
        let reading = need::read(&request, terms.bundles.as_ref(), own, folder, snapshot.as_deref());
        if let Some(failures) = &reading.failures {
            return Err(Refusal::NeverFits(explain(failures)));
        }
        check_quota(&teams, team.as_deref().filter(|_| !terms.is_preemptible), &reading.need)?;

        for (key, value) in [(USER_KEY, &user), (TEAM_KEY, &team)] {
            request.metadata.extend(value.clone().map(|value| (key.to_owned(), value)));
        }
        let id = request.submission_id.take().unwrap_or_else(|| format!("raysubmit_{}", random_id()));
        let submission = Submission {
            id: id.clone(),
            entrypoint: redact::command_line(&request.entrypoint),
            need: reading.need,
            priority: terms.priority,
            time_limit: terms.time_limit,
            is_preemptible: terms.is_preemptible,
            user,
            team,
            packages,
            ..Submission::default()
        };
        self.add(submission, &request, reading.entrypoint)?;
        self.wake.notify_one();
        Ok(id)
    }

    fn add(&self, mut submission: Submission, request: &JobRequest, entrypoint: Option<Part>) -> Result<(), Refusal> {
        let details = request.details();
        let mut state = self.state();
        if state.submissions.contains_key(&submission.id) {
            return Err(Refusal::Exists(submission.id));
        }
        if state.condition == Condition::StandingBy {
            return Err(Refusal::StandingBy);
        }
        limits::QUEUED_JOBS.check(state.live().count() + 1).map_err(Refusal::Full)?;
        if submission.need.may_hide_gpus() {
            let peak = state.file.peak(submission.team.as_deref(), &submission.entrypoint)?;
            let says_more = |peak: &Need| submission.need.parts.is_empty() || !peak.gpus().is_zero();
            if let Some(mut estimate) = peak.filter(says_more) {
                estimate.parts.extend(entrypoint);
                submission.need = estimate;
            }
        }
        (submission.number, submission.submitted_at) = (state.last_number + 1, now());
        submission.waiting_since = submission.submitted_at;
        state.file.add(&submission, &details, request)?;
        state.last_number = submission.number;
        state.submissions.insert(submission.id.clone(), submission);
        Ok(())
    }
}

/// A user with a token is in their own teams only. With no file, a job's team is just a label.
fn choose_team(
    teams: &Teams,
    caller: &Caller,
    user: Option<&str>,
    named: Option<String>,
) -> Result<Option<String>, Refusal> {
    if teams.0.is_empty() {
        return Ok(named);
    }
    let has_user = |users: &[String]| users.iter().any(|listed| Some(listed.as_str()) == user);
    let own: Vec<String> =
        teams.0.iter().filter(|(_, team)| has_user(&team.users)).map(|(name, _)| name.clone()).collect();
    let is_identified = matches!(caller, Caller::User { .. });
    let allowed = if is_identified { own.clone() } else { teams.0.keys().cloned().collect() };
    match (named, &own[..]) {
        (Some(team), _) if allowed.contains(&team) => Ok(Some(team)),
        (Some(_), [only]) if is_identified => Ok(Some(only.clone())),
        (Some(team), _) => Err(Refusal::WrongTeam { team, teams: allowed }),
        (None, [only]) => Ok(Some(only.clone())),
        (None, []) if teams.0.contains_key(DEFAULT_TEAM) => Ok(Some(DEFAULT_TEAM.to_owned())),
        (None, _) => Err(Refusal::NoTeam { teams: allowed }),
    }
}

/// Fails if a team may not give this priority.
pub(super) fn check_priority(teams: &Teams, team: Option<&str>, priority: i64) -> Result<(), Refusal> {
    match team.and_then(|team| Some((team, teams.0.get(team)?.max_priority?))) {
        Some((team, max)) if priority > max => Err(Refusal::Priority { team: team.to_owned(), max }),
        _ => Ok(()),
    }
}

fn check_quota(teams: &Teams, team: Option<&str>, need: &Need) -> Result<(), Refusal> {
    match team.and_then(|team| Some((team, teams.quota(team)?))) {
        Some((team, quota)) if need.gpus() > quota => {
            Err(Refusal::OverQuota { team: team.to_owned(), gpus: need.gpus(), quota })
        }
        _ => Ok(()),
    }
}
