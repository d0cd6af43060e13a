//! What came of one item of a plan.

use rayfit_core::model::{Group, Id, Kind, Labels, Resources, Snapshot, Strategy};
use rayfit_core::reclaim::{Case, Refusal, Status};
use rayfit_engine::reclaim::{Decision, Item, Outcome};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Actor, actors, group_of, reason, standing_name, title};
use crate::phrases::{and, counted, short_id};
use crate::{python, shapes};

#[derive(Serialize, JsonSchema)]
pub struct Action {
    /// `removed`, `gone`, `refused` or `failed`; with `--watch` and no `--yes`, `would-remove`.
    action: &'static str,
    pub summary: String,
    id: Id,
    #[schemars(with = "shapes::Kind")]
    kind: Kind,
    name: String,
    job: Option<Id>,
    standing: &'static str,
    idle_seconds: Option<u64>,
    ended_actors: Vec<Actor>,
    #[serde(flatten)]
    recipe: Option<Recipe>,
}

/// Enough to create the group again.
#[derive(Serialize, JsonSchema)]
struct Recipe {
    #[schemars(with = "Vec<shapes::Resources>")]
    bundles: Vec<Resources>,
    #[schemars(with = "shapes::Strategy")]
    strategy: Strategy,
    bundle_label_selector: Option<Vec<Labels>>,
    lifetime: Option<&'static str>,
    namespace: String,
    python: String,
}

impl Action {
    fn about(snapshot: &Snapshot, case: &Case, action: &'static str, summary: String) -> Self {
        let recipe = |group: &Group| {
            let request = group.request();
            Recipe {
                bundles: request.bundles.iter().map(|bundle| bundle.resources.clone()).collect(),
                strategy: request.strategy,
                bundle_label_selector: python::selectors(&request),
                lifetime: group.is_detached.then_some("detached"),
                namespace: group.namespace.clone(),
                python: python::recreation(group),
            }
        };
        Self {
            action,
            summary,
            id: case.id.clone(),
            kind: case.kind,
            name: case.name.clone(),
            job: case.job.clone(),
            standing: standing_name(case.status),
            idle_seconds: case.idle_for.map(|time| time / 1_000),
            ended_actors: Vec::new(),
            recipe: group_of(snapshot, case).map(recipe),
        }
    }

    /// What a janitor says of an item that it does not try to remove.
    pub fn of_decision(snapshot: &Snapshot, item: &Item) -> Self {
        let (case, title) = (&item.case, title(&item.case));
        match reason(case, &item.decision) {
            Some(reason) => Self::about(snapshot, case, "refused", format!("Left {title}: {reason}.")),
            None => Self::about(snapshot, case, "would-remove", format!("Would remove {title}.")),
        }
    }

    /// Words what came of an attempt to remove a planned item.
    pub fn new(snapshot: &Snapshot, planned: &Case, outcome: &Outcome) -> Self {
        let title = title(planned);
        let action = |action, summary| Self::about(snapshot, planned, action, summary);
        match outcome {
            Outcome::Removed(case) if case.kind == Kind::Actor => action("removed", format!("Ended {title}.")),
            Outcome::Removed(case) => {
                let ended = Some(case.actors.len() as u64)
                    .filter(|count| *count > 0)
                    .map(|count| format!(", and ended {}", counted(count, "actor")));
                Self {
                    ended_actors: actors(&case.actors),
                    ..action("removed", format!("Removed {title}{}.", ended.unwrap_or_default()))
                }
            }
            Outcome::AlreadyGone => action("gone", format!("Left {title}: it is gone already.")),
            Outcome::Changed(Item { case, decision }) => {
                let why = match (case.status, decision) {
                    (Status::InUse, _) if planned.status != Status::InUse => {
                        "it has come into use since the plan".to_owned()
                    }
                    (_, Decision::Refuse(Refusal::NeedsForce)) => "it has work that the plan did not show".to_owned(),
                    _ => reason(case, decision).unwrap_or("it no longer meets the rule that chose it".to_owned()),
                };
                action("refused", format!("Refused to remove {title}: {why}."))
            }
            Outcome::StillThere(ids) => action(
                "failed",
                format!(
                    "Ray accepted the removal of {title}, but still lists {}.",
                    and(ids.iter().map(|id| short_id(id)))
                ),
            ),
            Outcome::Failed(failure) => action("failed", format!("The removal of {title} did not finish: {failure}.")),
        }
    }
}
