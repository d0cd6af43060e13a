//! Causes for a demand that waits although the solver cannot rule out what is free.

use super::ladder::Ladder;
use super::patience::{REPORT_LAG, SETTLING};
use super::rooms::Rung;
use super::{Cause, Finding, Severity, Unsettled, blocked, fixes};
use crate::model::{Demand, Kind, Request, Unseen, Work, resource};
use crate::place::{Doubt, Fit, Host, Prediction, Room};

pub fn explain(ladder: &Ladder, demand: &Demand, fit: Fit) -> Finding {
    let request = &demand.request;
    let free = ladder.rooms.at(Rung::Free);
    let fits = || Finding::new(Cause::Fits, Severity::Note);
    let severity = || match ladder.predict_for(demand, ladder.rooms.at(Rung::PassingEnded)) {
        Prediction::Always => Severity::Note,
        _ => Severity::Warning,
    };
    match fit {
        Fit::Undecided(Doubt::Budget) => Finding::new(Cause::Undecided { is_unexamined: false }, Severity::Warning),
        Fit::Undecided(Doubt::Input) if !is_yes(ladder, request, &free.with_devices_pooled()) => {
            match ladder.growth.on_their_way(demand) {
                nodes if nodes.is_empty() => Finding::new(Cause::NeedMoreInput(Unsettled::NodeRoom), severity()),
                nodes => Finding::new(Cause::NodeStarting { nodes }, Severity::Note),
            }
        }
        // Only the split over devices is open, and Ray's not placing the demand is the best sign of it.
        Fit::Undecided(Doubt::Input)
            if ladder.has_waited(demand, REPORT_LAG) && ladder.predict_for(demand, free) != Prediction::Always =>
        {
            let scarce: Vec<String> =
                request.total().names().filter(|name| resource::is_per_device(name)).map(str::to_owned).collect();
            let holders = blocked::holders(ladder, request, &scarce, &|hold| hold.resources.clone());
            Finding { scarce, holders, ..Finding::new(Cause::FractionalSplit { likely: true }, severity()) }
        }
        _ if demand.unseen.is_some() => match demand.unseen.filter(|&unseen| could_explain(ladder, demand, unseen)) {
            Some(unseen) => Finding::new(Cause::NeedMoreInput(Unsettled::Request(unseen)), Severity::Warning),
            None if ladder.seems_pinned(demand) && is_any_node_full(ladder, request, Rung::Free) => {
                Finding::new(Cause::NeedMoreInput(Unsettled::Request(Unseen::Affinity)), Severity::Note)
            }
            None => fits(),
        },
        _ if is_being_served(ladder, demand) => fits(),
        _ => {
            let never_anyway = || ladder.predict_for(demand, ladder.rooms.at(Rung::Emptied)) == Prediction::Never;
            match ladder.predict_for(demand, free) {
                Prediction::Always | Prediction::Unknown => fits(),
                _ if !ladder.has_waited(demand, REPORT_LAG) && !never_anyway() => fits(),
                prediction => {
                    let severity = match severity() {
                        Severity::Warning if demand.kind == Kind::Group => Severity::Error,
                        severity => severity,
                    };
                    placer_miss(ladder, request, free, prediction == Prediction::Sometimes, severity)
                }
            }
        }
    }
}

pub fn placer_miss(ladder: &Ladder, request: &Request, room: &Room, sometimes: bool, severity: Severity) -> Finding {
    let fixes =
        fixes::guide_placer(ladder, request, room).into_iter().chain(fixes::add_nodes(ladder, &[request], room));
    Finding { fixes: fixes.collect(), ..Finding::new(Cause::PlacerMiss { sometimes }, severity) }
}

/// Tasks like it run, so its queue moves.
fn is_being_served(ladder: &Ladder, demand: &Demand) -> bool {
    let need = demand.request.total();
    let is_alike = |work: &Work| work.kind == Kind::Task && work.resources == need;
    matches!(demand.kind, Kind::Task | Kind::TaskOrActor) && ladder.snapshot.work.iter().any(is_alike)
}

fn is_yes(ladder: &Ladder, request: &Request, room: &Room) -> bool {
    matches!(ladder.solve(request, room), Fit::Yes(_))
}

/// Whether the part of a demand that is not shown could keep it waiting for good.
fn could_explain(ladder: &Ladder, demand: &Demand, unseen: Unseen) -> bool {
    let request = &demand.request;
    ladder.has_waited(demand, SETTLING)
        && match unseen {
            Unseen::Strategy => request.bundles.len() > 1,
            Unseen::Affinity => is_any_node_full(ladder, request, Rung::PassingEnded),
        }
}

/// Whether some node is large enough for the request, and has no room for it at this rung.
fn is_any_node_full(ladder: &Ladder, request: &Request, rung: Rung) -> bool {
    let holds = |host: &Host| is_yes(ladder, request, &Room::of(vec![host.clone()]));
    let (emptied, filled) = (ladder.rooms.at(Rung::Emptied), ladder.rooms.at(rung));
    emptied.hosts.iter().zip(&filled.hosts).any(|(emptied, filled)| holds(emptied) && !holds(filled))
}
