//! Why a plan leaves something unplaced.

use super::{Plan, Problem};
use crate::model::{Request, Strategy};
use crate::place::{self, DEFAULT_STEPS, Fit, Host, Proof, Room, Site};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// No number of new nodes would hold it. A proof's `Site::Node` indexes the types.
    NoType(Option<Proof>),
    /// These types would hold some of it. Each is at its own limit, unless the overall limit has been reached.
    Limits { types: Vec<usize>, is_overall: bool },
}

pub fn obstacle(problem: &Problem, plan: &Plan, request: &Request) -> Obstacle {
    let unlimited =
        |index: usize| Host { site: Site::Node(index), copies: u64::MAX, ..problem.types[index].host.clone() };
    let fit = |request: &Request, hosts| place::solve(request, &Room::of(hosts), DEFAULT_STEPS / 16);
    let parts: Vec<Request> = match request.strategy {
        Strategy::StrictPack => vec![request.clone()],
        _ => request.runs().map(|(bundle, _)| Request::single(bundle.clone())).collect(),
    };
    let suits = |&index: &usize| parts.iter().any(|part| matches!(fit(part, vec![unlimited(index)]), Fit::Yes(_)));
    match fit(request, (0..problem.types.len()).map(unlimited).collect()) {
        Fit::Yes(_) => {
            let types: Vec<usize> = (0..problem.types.len()).filter(suits).collect();
            let has_headroom = |&index: &usize| plan.launch[index] < problem.types[index].most_added();
            Obstacle::Limits { is_overall: problem.most_added.is_some() && types.iter().any(has_headroom), types }
        }
        other => Obstacle::NoType(other.proof()),
    }
}
