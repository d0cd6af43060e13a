//! Classifies every group and actor by how abandoned it looks.

use std::collections::HashSet;

use super::{Case, GRACE, Status};
use crate::diagnose::{self, Evidence};
use crate::finding::Finding;
use crate::framework::Recognizer;
use crate::model::{Group, GroupState, Id, Kind, Occupant, Snapshot, Work};

/// Returns every group and actor, with those that look most abandoned first.
pub fn survey(snapshot: &Snapshot, findings: &[Finding]) -> Vec<Case> {
    let infeasible = infeasible(snapshot, findings);
    let waiters =
        snapshot.demands.iter().filter(|demand| demand.kind == Kind::Actor).flat_map(|demand| &demand.waiters);
    let running = snapshot.work.iter().filter(|work| work.kind == Kind::Actor);
    // A new controller takes over the replicas of a dead one.
    let has_controller = snapshot.has_serve_controller();

    let deaths = snapshot.dead_nodes.iter().map(|node| node.died_at.or(snapshot.taken_at).unwrap_or_default());
    let last_death = deaths.max().unwrap_or_default();
    let frameworks = Recognizer::new(snapshot);
    let of_group = |(index, group): (usize, &Group)| {
        let status = match group.state {
            _ if group.belongs_to_serve() && (has_controller || !group.creator_gone) => Status::ManagedByServe,
            _ if group.belongs_to_serve() => Status::LeftByServe,
            _ if group.has_occupant => Status::InUse,
            _ if frameworks.needs_whole(group) => Status::NeededByFramework,
            _ if is_orphaned(snapshot, group) => Status::Orphaned,
            GroupState::Created => Status::Idle,
            _ if infeasible.contains(group.id.as_str()) => Status::Infeasible,
            _ if group.creator_gone => Status::Unwanted,
            _ => Status::Queueing,
        };
        let since = match group.state {
            GroupState::Created => group.idle_since,
            // It may have been only queueing until a node died, and that node may be on its way back.
            GroupState::Pending => group.idle_since.or(group.requested_at).map(|since| since.max(last_death)),
            _ => group.idle_since.map(|since| since.max(last_death)),
        };
        let (id, name, job, actors) = (group.id.clone(), group.name.clone(), group.job.clone(), group.actors.clone());
        let idle_for = snapshot.age(since).filter(|_| !group.has_occupant);
        Case { id, kind: Kind::Group, name, job, group: Some(index), status, idle_for, actors }
    };
    let of_actor = |actor: Occupant, job, since| {
        let status = match actor.name.starts_with("SERVE_") {
            true if has_controller => Status::ManagedByServe,
            true => Status::LeftByServe,
            false if infeasible.contains(actor.id.as_str()) => Status::Infeasible,
            false => Status::InUse,
        };
        let (id, name) = (actor.id.clone(), actor.name.clone());
        Case {
            id,
            kind: Kind::Actor,
            name,
            job,
            group: None,
            status,
            idle_for: snapshot.age(since),
            actors: vec![actor],
        }
    };
    let groups = snapshot.groups.iter().enumerate().filter(|(_, group)| group.state != GroupState::Removed);
    let mut cases: Vec<Case> = groups.map(of_group).collect();
    cases.extend(running.map(|work| {
        let actor = Occupant { id: work.id.clone(), name: work.name.clone(), is_waiting: false };
        let case = of_actor(actor, work.job.clone(), None);
        match idle_status(snapshot, &frameworks, work) {
            Some(status) => Case { status, idle_for: snapshot.age(work.idle_since), ..case },
            None => case,
        }
    }));
    cases.extend(waiters.filter_map(|waiter| {
        let actor = Occupant { id: waiter.id.clone()?, name: waiter.name.clone(), is_waiting: true };
        Some(of_actor(actor, waiter.job.clone(), waiter.since))
    }));
    // One that waits for its arguments is known only as its group's.
    let listed: HashSet<Id> = cases.iter().map(|case| case.id.clone()).collect();
    let occupants = snapshot.groups.iter().flat_map(|group| group.actors.iter().map(move |actor| (actor, &group.job)));
    cases.extend(
        occupants
            .filter(|(actor, _)| !listed.contains(&actor.id))
            .map(|(actor, job)| of_actor(actor.clone(), job.clone(), None)),
    );
    cases.sort_by_key(|case| (case.status, case.kind));
    cases
}

/// Classifies an actor that holds a device and is known to be in no call.
fn idle_status(snapshot: &Snapshot, frameworks: &Recognizer, work: &Work) -> Option<Status> {
    if work.idle_since.is_none() || !work.is_device_actor() {
        return None;
    }
    let has_job_ended = work.job.as_deref().and_then(|id| snapshot.job(id)).is_some_and(|job| job.has_ended());
    let group = || snapshot.groups.iter().find(|group| work.group() == Some(&group.id));
    // A framework's workers stand still while its other roles work, and a replica's while no request comes.
    let is_managed = |group: &Group| frameworks.needs_whole(group) || group.belongs_to_serve();
    match has_job_ended {
        _ if work.inside.is_some() && group().is_some_and(is_managed) => None,
        true => Some(Status::LeftByJob),
        false => Some(Status::IdleActor),
    }
}

fn is_orphaned(snapshot: &Snapshot, group: &Group) -> bool {
    let moments = [group.idle_since, group.creator_gone_at];
    let has_had_grace = moments.into_iter().all(|moment| snapshot.age(moment) >= Some(GRACE));
    snapshot.has_leaked(group) || (group.creator_gone && !group.is_detached && has_had_grace)
}

fn infeasible<'a>(snapshot: &'a Snapshot, findings: &[Finding]) -> HashSet<&'a str> {
    let demands = diagnose::infeasible(snapshot, findings, Evidence::KnownNodes);
    let waiters = demands.into_keys().flat_map(|index| &snapshot.demands[index].waiters);
    waiters.filter_map(|waiter| waiter.id.as_deref()).collect()
}
