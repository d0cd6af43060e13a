//! What `run` says beside its command's own output.

use rayfit_core::model::Kind;
use rayfit_core::watchdog::Reason;
use rayfit_engine::connection::Endpoint;
use rayfit_engine::supervisor::Event;

use crate::phrases::{self, age, and, quoted, short_id};
use crate::reclaim::title;
use crate::shell::ClusterFlags;
use crate::why::Report;

/// The first line of the check that comes before the command.
pub const NEVER_FITS: &str =
    "rayfit: as it is written, this command can never fit the cluster as that is now. It is started anyway.";

/// What to show for one event.
pub enum Message {
    Line(String),
    Findings(Report),
}

/// Words an event. Each message starts with `rayfit:`, to stand out from the command's output.
pub fn message(event: Event) -> Message {
    let line = match event {
        Event::Findings { cluster, snapshot, findings } => {
            let mut report = Report::new(snapshot, findings, &flags_of(cluster));
            report.summary.insert_str(0, "rayfit: ");
            return Message::Findings(report);
        }
        Event::CannotFollow(error) => format!("cannot follow the command: {error}"),
        Event::RayClient => {
            "a Ray Client job's driver runs on the cluster, so it cannot be followed from here.".to_owned()
        }
        Event::Outage(error) => format!("{error}. The command goes on, and no job there is followed."),
        Event::WillEnd { time_left } => format!(
            "this job's work cannot be placed on this cluster. Unless a node joins, it will be ended in {}; --grace changes that time, \
             and --keep-waiting prevents it.",
            age(time_left.max(1_000))
        ),
        Event::WillNotEnd(reason) => {
            format!(
                "some of this job's work cannot be placed here. The job will not be ended while {}.",
                clause(reason)
            )
        }
        Event::Ending { jobs, unschedulable_for } => format!(
            "ending job {}: for {} its work could not be placed, no node came, and none of it ran.",
            and(jobs),
            age(unschedulable_for)
        ),
        Event::Removed(case) => format!("removed {}.", title(case)),
        Event::Left { cluster, case } => format!(
            "left {}, which outlives the job. To remove it: rayfit reclaim {}{} --yes{}",
            title(case),
            short_id(&case.id),
            if case.needs_force() { " --force" } else { "" },
            flags_of(cluster)
        ),
        Event::CleanupFailed { cluster, error } => {
            format!("could not free what the job left: {error}. `rayfit reclaim{}` lists it.", flags_of(cluster))
        }
        // Ray answers SIGTERM with a screenful of stack, which pushes the cause out of sight.
        Event::Ended => {
            "the command was ended because its work could not be placed; the cause is further up.".to_owned()
        }
    };
    Message::Line(format!("rayfit: {line}"))
}

fn clause(reason: &Reason) -> String {
    match reason {
        Reason::Work(Kind::Task, name) => format!("its task {} runs", quoted(name)),
        Reason::Work(_, name) => format!("its actor {} is in a call or holds resources", phrases::name(name)),
        Reason::Activity => "its tasks keep finishing, or its driver keeps computing".to_owned(),
        Reason::Unrecorded => "it may be running tasks that Ray does not list".to_owned(),
        Reason::OtherWaiting => "other work of it may yet be placed".to_owned(),
        Reason::Autoscaler => "an autoscaler runs, which may add a node".to_owned(),
        Reason::Serve => "replicas of Serve wait, since they would outlive it".to_owned(),
        Reason::OutOfSight => "rayfit cannot see whether its driver is computing; `ray job stop` ends it".to_owned(),
        Reason::HostsOthers => "other jobs work on the Ray that it started".to_owned(),
    }
}

fn flags_of(cluster: &Endpoint) -> ClusterFlags {
    ClusterFlags::new(cluster.address.as_deref(), cluster.resource.as_ref())
}
