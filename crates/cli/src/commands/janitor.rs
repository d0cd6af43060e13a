//! `reclaim --watch`.

use std::collections::HashSet;
use std::process::ExitCode;
use std::time::SystemTime;

use rayfit_core::model::Id;

use super::live::Outage;
use super::{Outcome, stop::Stop};
use crate::args::Reclaim;
use crate::failure::Failure;
use crate::reclaim::{Choice, Decision, Session};
use crate::report::Logged;
use crate::report::reclaim::Action;
use crate::terminal::{self, Reader};

struct Janitor<'a> {
    args: &'a Reclaim,
    choice: &'a Choice,
    stop: Stop,
    /// What has been logged without being removed, so that it is not logged each round.
    mentioned: HashSet<Id>,
}

/// Only the first connection must succeed. A signal waits only for a removal, so that none goes unlogged.
pub async fn run(args: &Reclaim, choice: &Choice) -> Outcome {
    let first = Session::connect(&args.live).await?;
    first.can_remove()?;
    let mut janitor = Janitor { args, choice, stop: Stop::on_signals(&[])?, mentioned: HashSet::new() };
    let (mut session, mut outage) = (Some(first), Outage::default());
    terminal::inform(if args.yes { "Watching." } else { "Watching. Without --yes nothing is removed." });
    loop {
        match janitor.round(&mut session, outage.is_on()).await {
            Ok(Reader::Listening) => outage.end(),
            Ok(Reader::Gone) | Err(Failure::Interrupted) => return Ok(ExitCode::SUCCESS),
            Err(failure @ Failure::Output { .. }) => return Err(failure),
            Err(failure) => outage.report(&failure, "Nothing is removed meanwhile; trying again."),
        }
        if janitor.stop.within(args.interval).await {
            return Ok(ExitCode::SUCCESS);
        }
    }
}

impl Janitor<'_> {
    /// A failure drops the session, and with it all that watching had shown.
    async fn round(&mut self, kept: &mut Option<Session>, follows_outage: bool) -> Result<Reader, Failure> {
        let mut session = self.stop.cuts_off(Session::resume(kept, &self.args.live)).await?;
        if follows_outage {
            session.discount_outage();
        }
        let plan = self.stop.cuts_off(session.plan(self.choice)).await?;
        self.mentioned.retain(|id| plan.items.iter().any(|item| item.case.id == *id));
        if self.args.yes && plan.removals().next().is_some() {
            session.let_reports_catch_up().await;
        }
        for item in plan.items.iter().filter(|item| matches!(item.decision, Decision::Remove | Decision::Refuse(_))) {
            if self.stop.has_come() {
                break;
            }
            let reader = if self.args.yes && item.decision == Decision::Remove {
                let done = session.remove(&item.case, self.choice, &self.stop).await;
                if matches!(done, Err(Failure::Interrupted)) {
                    break;
                }
                let reader = log(&Action::new(&plan.snapshot, &item.case, &done))?;
                done.map(|_| reader)?
            } else if self.mentioned.insert(item.case.id.clone()) {
                log(&Action::of_decision(&plan.snapshot, item))?
            } else {
                continue;
            };
            if reader == Reader::Gone {
                return Ok(reader);
            }
        }
        *kept = Some(session);
        Ok(Reader::Listening)
    }
}

fn log(action: &Action) -> Result<Reader, Failure> {
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    terminal::print_record(&terminal::json_line(&Logged { schema: 1, time: &time, entry: action }))
}
