//! `rayfit server`.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use rayfit_cluster::Address;
use rayfit_cluster::http::Target;
use rayfit_core::queue::Limits;
use rayfit_engine::connection::Endpoint;
use rayfit_engine::history::{AskError, Notifier, Recorder, Service, now};
use rayfit_engine::queue::{self, Queue, Settings, TeamsFile};
use rayfit_engine::reclaim::Choice;
use rayfit_engine::reclaim::janitor::Janitor;
use rayfit_report::history;
use rayfit_server::Guard;
use rayfit_server::feed::{self, Recording};
use tokio_util::sync::CancellationToken;

use super::{Outcome, web};
use crate::args::history::Server;
use crate::args::queue::Queueing;
use crate::failure::Failure;
use crate::terminal;

/// A round of a large cluster, with the pause after it, can take this much longer than the interval.
const SLOWEST_ROUND: Duration = Duration::from_secs(30);

pub fn run(args: &Server) -> Outcome {
    let (mut sweeping, mut controller) = (None, None);
    let outcome = web::serve(&args.page, Some(args.state.clone()), |guard, stop| {
        let mut service = service(args, stop)?;
        let queue = args.queueing.queue.then(|| open_queue(args, guard)).transpose()?;
        service.queue_changes = queue.as_ref().map(|queue| queue.published());
        sweeping = Some(service.sweeping());
        let recording = Recording { service, on_event: |event| terminal::inform(&history::event(event)) };
        let views =
            feed::follow(web::live(&args.page, endpoint(args)?), Some(recording)).map_err(Failure::Runtime)??;
        if let Some(queue) = &queue {
            let teams = args.queueing.teams.clone().map(TeamsFile);
            let report = |event: &queue::Event| terminal::inform(&rayfit_report::queue::event(event, now()));
            controller = Some(queue::spawn(queue.clone(), teams, report, stop.clone()).map_err(Failure::Runtime)?);
        }
        Ok((views, queue))
    });
    // The janitor begins no removal after a signal, and finishes the one that is under way.
    sweeping.iter().for_each(|sweeping| drop(sweeping.blocking_lock()));
    // The queue takes back what it has asked of the autoscaler, and gives up its lease.
    controller.filter(|_| outcome.is_ok()).into_iter().for_each(|thread| drop(thread.join()));
    outcome
}

/// A RayService's jobs run on its active cluster until the operator switches, so the server stays with that one.
fn endpoint(args: &Server) -> Result<Endpoint, Failure> {
    let mut endpoint = args.page.live.endpoint()?;
    endpoint.resource.iter_mut().for_each(|resource| resource.follows_active = true);
    Ok(endpoint)
}

fn open_queue(args: &Server, guard: &Guard) -> Result<Arc<Queue>, Failure> {
    let Queueing { teams, max_unknown, grace, .. } = &args.queueing;
    let roster = teams.clone().map(|path| TeamsFile(path).read()).transpose();
    let roster = roster.map_err(|error| Failure::Usage(error.to_string()))?.unwrap_or_default();
    let limits = Limits { unknown: *max_unknown, ..Limits::default() };
    let (endpoint, keep) = (endpoint(args)?, args.keep.as_millis() as u64);
    let settings = Settings {
        endpoint,
        limits,
        grace: *grace,
        keep,
        access: guard.queue_access(),
        word_failure: rayfit_report::queue::failure,
    };
    Ok(Arc::new(Queue::open(&args.state, roster, settings).map_err(AskError::Store)?))
}

fn service(args: &Server, stop: &CancellationToken) -> Result<Service, Failure> {
    let millis = |time: Duration| time.as_millis() as u64;
    // The parser of the arguments would repeat a bad URL, which may hold a secret.
    let not_a_url = || Failure::Usage("the address to notify is not an http or https URL".to_owned());
    let webhook = args.notify.clone().or_else(|| env::var("RAYFIT_NOTIFY").ok().filter(|url| !url.is_empty()));
    let webhook = webhook.map(|url| Target::parse(&url).ok_or_else(not_a_url)).transpose()?;
    let Endpoint { address, resource, .. } = endpoint(args)?;
    let follows_head_pod = resource.is_some() && address.is_none();
    let is_dashboard = !follows_head_pod && matches!(Address::resolve(address.as_deref()), Ok(Address::Dashboard(_)));
    if (args.reclaim_idle_for.is_some() || args.queueing.queue) && is_dashboard {
        return Err(rayfit_cluster::Error::NeedsGcs.into());
    }

    let longest_step = millis(args.page.interval + SLOWEST_ROUND);
    let recorder = Recorder::open(&args.state, millis(args.keep), longest_step).map_err(AskError::Store)?;
    let notifier = webhook.map(|target| Notifier::new(target, millis(args.notify_after), &recorder));
    let janitor = args.reclaim_idle_for.map(|idle_for| {
        let choice = Choice { idle_for: Some(millis(idle_for)), keep: args.reclaim_keep.clone(), ..Choice::default() };
        Janitor::new(choice, false, stop.clone())
    });
    let notifier = notifier.transpose().map_err(AskError::Store)?;
    Ok(Service::new(recorder, notifier, janitor, history::wording(args.page.live.flags())))
}
