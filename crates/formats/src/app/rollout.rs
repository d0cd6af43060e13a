//! What Serve does to a deployment's replicas when its application gets a new config.

use rayfit_core::model::Workload;
use serde_json::{Value, json};

use super::options::is_part_of;
use super::{Deployment, is_same, listed, overrides, workloads};
use crate::llm_names;

/// A change to one of these replaces the replicas of every deployment.
const BUILD_KEYS: [&str; 3] = ["import_path", "runtime_env", "args"];
/// A change to one of these replaces that deployment's replicas.
const ACTOR_KEYS: [&str; 7] = [
    "ray_actor_options",
    "placement_group_bundles",
    "placement_group_strategy",
    "placement_group_bundle_label_selector",
    "placement_group_fallback_strategy",
    "max_replicas_per_node",
    "gang_scheduling_config",
];
const COUNT_KEYS: [&str; 3] = ["num_replicas", "autoscaling_config", "gang_scheduling_config"];
const DEFAULT_ROLLING_SHARE: f64 = 0.2;

/// Whether an update replaces a deployment's replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Restart {
    No,
    /// Whether it does depends on the application's code, or on the release of Ray.
    Perhaps,
    Yes,
}

/// An application that goes from one config to another.
pub struct Update<'a> {
    pub before: &'a Value,
    pub after: &'a Value,
    /// The [`outline`](super::outline) of `after`.
    pub outline: &'a Value,
    pub target_capacity: &'a Value,
    /// The result of [`Instance::rebuilds_for_policies`](super::Instance::rebuilds_for_policies).
    pub rebuilds_for_policies: Option<bool>,
}

/// What an update does to one deployment's replicas.
pub struct Rollout {
    pub deployment: String,
    pub restart: Restart,
    /// How many replicas are running. `None` if only a RayService's status is known, since that has no counts.
    pub running: Option<u64>,
    /// How many replicas it will have at first, where that is known.
    pub target: Option<u64>,
    /// How many Serve replaces at a time.
    pub batch: u64,
    /// Whether `max_surge_percent` applies, which keeps each old replica until a new one runs.
    pub surges: bool,
    /// What its new replicas ask for. `None` if that is unknown or nothing.
    pub workload: Option<Workload>,
}

impl Rollout {
    /// Whether a replica that serves now may be replaced.
    pub fn replaces_replicas(&self) -> bool {
        self.restart != Restart::No && self.running != Some(0)
    }

    /// The fewest replicas that serve at any moment of the update. `None` if their number is not known.
    pub fn serving_meanwhile(&self) -> Option<u64> {
        let (running, target) = (self.running.or(self.target)?, self.target.or(self.running)?);
        let stops_first = self.restart != Restart::No && !self.surges;
        Some(running.min(if stops_first { target.saturating_sub(self.batch) } else { target }))
    }
}

impl Update<'_> {
    /// Predicts what the update does to each of these deployments.
    pub fn rollouts(&self, deployments: &[Deployment]) -> Vec<Rollout> {
        let workloads = workloads(self.outline, self.target_capacity);
        let rollout = |deployment: &Deployment| {
            let is_its_own =
                |name: &str| name == deployment.name || llm_names::is_deployment_of(&deployment.name, name);
            let workload = workloads.iter().find(|(name, _)| is_its_own(name)).map(|(_, workload)| workload.clone());
            let running = deployment.replicas.map(|(running, _)| running);
            let counts = workload.clone().or_else(|| self.counts(deployment));
            let at_first = self.initial_replicas(deployment).or(running).unwrap_or(0);
            let target = counts.as_ref().map(|counts| at_first.max(counts.min).min(counts.max));
            let share = self.option(deployment, "rolling_update_percentage").as_f64().unwrap_or(DEFAULT_ROLLING_SHARE);
            let batch = ((share * target.or(running).unwrap_or(0) as f64) as u64).max(1);
            let gang = counts.map_or(1, |counts| counts.gang.max(1));
            // Old Ray ignores `max_surge_percent`, and does not list it among the options in effect.
            let can_surge = !deployment.options.is_object() || deployment.options.get("max_surge_percent").is_some();
            Rollout {
                deployment: deployment.name.clone(),
                restart: self.rebuild().max(self.restart(deployment)),
                running,
                target,
                batch: batch.div_ceil(gang).saturating_mul(gang),
                surges: can_surge && self.option(deployment, "max_surge_percent").as_f64() > Some(0.0),
                workload,
            }
        };
        deployments.iter().map(rollout).collect()
    }

    /// One of a deployment's options after the update. Null if it is not known.
    fn option<'a>(&'a self, deployment: &'a Deployment, key: &str) -> &'a Value {
        let was_overridden = listed(self.before, &deployment.name).get(key).is_some();
        match listed(self.outline, &deployment.name).get(key) {
            Some(value) => value,
            None if was_overridden => &Value::Null,
            None => &deployment.options[key],
        }
    }

    /// Serve takes a deployment back to its `initial_replicas` whenever its options or its code change.
    fn initial_replicas(&self, deployment: &Deployment) -> Option<u64> {
        let has_same_options = is_same(listed(self.before, &deployment.name), listed(self.after, &deployment.name));
        let initial = self.option(deployment, "autoscaling_config")["initial_replicas"].as_u64();
        initial.filter(|_| !has_same_options || self.rebuild() != Restart::No)
    }

    /// The replica counts of a deployment whose resources are none, or are not known.
    fn counts(&self, deployment: &Deployment) -> Option<Workload> {
        let listed = listed(self.outline, &deployment.name);
        if listed["num_replicas"].is_null() && listed["autoscaling_config"].is_null() {
            return None;
        }
        let mut entry = json!({"name": deployment.name, "ray_actor_options": {"num_cpus": 1}});
        COUNT_KEYS.iter().for_each(|key| entry[key] = listed[key].clone());
        let config = json!({"import_path": "", "deployments": [entry]});
        workloads(&config, self.target_capacity).pop().map(|(_, workload)| workload)
    }

    /// Tells whether Serve builds the application again. It does so if the code version changes, which is a hash of
    /// `BUILD_KEYS` and, in recent releases, of the policies.
    fn rebuild(&self) -> Restart {
        let is_empty = |value: &Value| value.is_null() || *value == json!({});
        let changes = |key: &&str| {
            let (old, new) = (&self.before[key], &self.after[key]);
            !(is_same(old, new) || (is_empty(old) && is_empty(new)))
        };
        if BUILD_KEYS.iter().any(changes) {
            return Restart::Yes;
        }
        match self.rebuilds_for_policies {
            _ if is_same(&policies(self.before), &policies(self.after)) => Restart::No,
            Some(true) => Restart::Yes,
            Some(false) => Restart::No,
            None => Restart::Perhaps,
        }
    }

    fn restart(&self, deployment: &Deployment) -> Restart {
        let (old, new) = (listed(self.before, &deployment.name), listed(self.after, &deployment.name));
        let of_key = |key: &&str| match (old.get(key), new.get(key)) {
            (None, None) => Restart::No,
            (Some(old), Some(new)) if is_same(old, new) => Restart::No,
            (Some(_), Some(_)) => Restart::Yes,
            (None, Some(new)) if deployment.options.is_object() && !is_part_of(new, &deployment.options[key]) => {
                Restart::Yes
            }
            // The override may only repeat the code's value.
            _ => Restart::Perhaps,
        };
        let restart = ACTOR_KEYS.iter().map(of_key).max().unwrap_or(Restart::No);
        // Serve merges the application's environment into the actor options of those deployments that a config lists.
        // Older releases do so even if it is empty.
        let is_recent = self.rebuilds_for_policies == Some(true);
        let environment = &deployment.options["ray_actor_options"]["runtime_env"];
        let is_merged_already =
            is_recent && deployment.options.is_object() && is_same(environment, &self.after["runtime_env"]);
        if old.is_null() != new.is_null() && !is_merged_already { restart.max(Restart::Perhaps) } else { restart }
    }
}

/// Returns the parts of a code version besides `BUILD_KEYS`. Each `autoscaling_config` adds an item even if it names no
/// policy, so adding the first one restarts the application.
fn policies(config: &Value) -> Value {
    let all = |key: &'static str| overrides(config).map(move |entry| &entry[key]).filter(|value| !value.is_null());
    json!([
        config["autoscaling_policy"],
        all("autoscaling_config").map(|scaling| &scaling["policy"]).collect::<Vec<_>>(),
        all("request_router_config").collect::<Vec<_>>(),
        all("deployment_actors").collect::<Vec<_>>(),
    ])
}

#[cfg(test)]
mod tests {
    use super::super::{outline, restarted};
    use super::*;

    fn config(mut entry: Value) -> Value {
        entry["name"] = json!("Model");
        json!({"name": "chat", "import_path": "chat:app", "deployments": [entry]})
    }

    fn rollout_on(rebuilds_for_policies: Option<bool>, running: u64, before: &Value, after: &Value) -> Rollout {
        let options = json!({"num_replicas": running, "ray_actor_options": {"num_gpus": 1}, "max_surge_percent": 0});
        let replicas = Some((running, running));
        let known = [Deployment { name: "Model".to_owned(), replicas, options, ..Deployment::default() }];
        let outline = outline(after, Some(before), &known);
        let update = Update { before, after, outline: &outline, target_capacity: &Value::Null, rebuilds_for_policies };
        update.rollouts(&known).remove(0)
    }

    fn effect(running: u64, before: &Value, after: &Value) -> (Restart, Option<u64>) {
        let rollout = rollout_on(Some(true), running, before, after);
        (rollout.restart, rollout.serving_meanwhile())
    }

    #[test]
    fn the_first_range_of_replicas_restarts_them_and_a_later_one_does_not() {
        let range = |max: u64| config(json!({"autoscaling_config": {"min_replicas": 1, "max_replicas": max}}));
        let plain = config(json!({}));
        assert_eq!(effect(1, &plain, &range(3)), (Restart::Yes, Some(0)));
        assert_eq!(effect(1, &range(3), &range(4)), (Restart::No, Some(1)));
        assert_eq!(effect(1, &plain, &config(json!({"num_replicas": 3}))), (Restart::No, Some(1)));
        assert_eq!(rollout_on(Some(false), 1, &plain, &range(3)).restart, Restart::No);
        assert_eq!(rollout_on(None, 1, &plain, &range(3)).restart, Restart::Perhaps);
    }

    #[test]
    fn a_change_takes_an_autoscaling_deployment_back_to_its_initial_replicas() {
        let range = |max: u64| {
            config(json!({"autoscaling_config": {"min_replicas": 1, "initial_replicas": 2, "max_replicas": max}}))
        };
        assert_eq!(effect(4, &range(5), &range(5)), (Restart::No, Some(4)));
        assert_eq!(effect(4, &range(5), &range(6)), (Restart::No, Some(2)));
        assert_eq!(effect(4, &range(5), &restarted(&range(5), "now")), (Restart::Yes, Some(1)));
    }

    #[test]
    fn replicas_restart_a_batch_at_a_time_unless_new_ones_start_first() {
        for (running, options, serving) in [
            (1, json!({}), 0),
            (2, json!({}), 1),
            (10, json!({}), 8),
            (4, json!({"rolling_update_percentage": 1.0}), 0),
            (4, json!({"gang_scheduling_config": {"gang_size": 2}}), 2),
            (4, json!({"num_replicas": 1}), 0),
            (1, json!({"num_replicas": 2}), 1),
            (1, json!({"max_surge_percent": 100}), 1),
        ] {
            let after = restarted(&config(options), "now");
            assert_eq!(effect(running, &config(json!({})), &after), (Restart::Yes, Some(serving)), "{after}");
        }
    }

    #[test]
    fn actor_options_restart_and_light_options_do_not() {
        let gpus = |count: u64| config(json!({"ray_actor_options": {"num_gpus": count}}));
        let plain = config(json!({}));
        assert_eq!(effect(1, &plain, &gpus(2)).0, Restart::Yes);
        assert_eq!(effect(1, &plain, &gpus(1)).0, Restart::Perhaps);
        assert_eq!(effect(1, &gpus(1), &plain).0, Restart::Perhaps);
        let unlisted = json!({"name": "chat", "import_path": "chat:app"});
        assert_eq!(effect(1, &unlisted, &plain).0, Restart::No);
        assert_eq!(rollout_on(Some(false), 1, &unlisted, &plain).restart, Restart::Perhaps);
        assert_eq!(effect(1, &plain, &config(json!({"user_config": {"a": 1}}))).0, Restart::No);
    }
}
