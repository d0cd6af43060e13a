//! A RayService, as the Kubernetes API returns it.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{AppError, Application, Deployment, at, name_of};
use crate::kube::RayCluster;
use crate::yaml::{self, Field};

/// A RayService's JSON, with its spec and status.
#[derive(Clone)]
pub struct Service(pub Value);

/// A worker group's count that is not the same in a RayService and in its running RayCluster.
pub struct LimitDifference {
    pub group: String,
    /// `minReplicas`, `maxReplicas`, or without an autoscaler `replicas`.
    pub field: &'static str,
    pub in_service: u64,
    pub in_cluster: u64,
}

impl Service {
    /// Returns the text of `serveConfigV2`.
    pub fn text(&self) -> &str {
        self.0["spec"]["serveConfigV2"].as_str().unwrap_or_default()
    }

    fn config(&self) -> Result<Field, AppError> {
        let broken = |error: yaml::SyntaxError| {
            AppError(format!("the RayService's serveConfigV2 is not valid YAML: {}", error.reason))
        };
        // The text is deployed already, so it is read as Ray reads it: if a key is repeated, the last one counts.
        Ok(yaml::lenient(0, self.text(), 0).map_err(broken)?.documents.into_iter().next().unwrap_or_default())
    }

    /// Serve's own options in its config.
    pub fn options(&self) -> Result<Map<String, Value>, AppError> {
        let mut options = self.config()?.to_json().as_object().cloned().unwrap_or_default();
        options.remove("applications");
        Ok(options)
    }

    /// Returns a copy with the spec of its running cluster. The operator does not pass edits of a group's replica
    /// counts on to a cluster that exists, so only the RayCluster says how far it can grow.
    pub fn on(&self, cluster: &RayCluster) -> Self {
        let mut object = self.0.clone();
        *at(&mut object, &["spec", "rayClusterConfig"]) = cluster.0["spec"].clone();
        Self(object)
    }

    /// Lists the worker groups' counts that differ between this RayService and its running cluster.
    pub fn limit_differences(&self, cluster: &RayCluster) -> Vec<LimitDifference> {
        let groups = |spec: &Value| spec["workerGroupSpecs"].as_array().cloned().unwrap_or_default();
        let running = groups(&cluster.0["spec"]);
        // `replicas` is compared only without an autoscaler, which changes it all the time. The defaults are the CRD's.
        let is_fixed = cluster.0["spec"]["enableInTreeAutoscaling"] != true;
        let fields = [("minReplicas", 0), ("maxReplicas", i32::MAX as u64)];
        let fields: Vec<_> = fields.into_iter().chain(is_fixed.then_some(("replicas", 0))).collect();
        let mut differences = Vec::new();
        for written in groups(&self.0["spec"]["rayClusterConfig"]) {
            let Some(live) = running.iter().find(|live| live["groupName"] == written["groupName"]) else { continue };
            for &(field, default) in &fields {
                let [in_service, in_cluster] = [&written, live].map(|group| group[field].as_u64().unwrap_or(default));
                if in_service != in_cluster {
                    let group = written["groupName"].as_str().unwrap_or_default().to_owned();
                    differences.push(LimitDifference { group, field, in_service, in_cluster });
                }
            }
        }
        differences
    }

    fn conditions(&self) -> impl Iterator<Item = &Value> {
        self.0["status"]["conditions"].as_array().into_iter().flatten()
    }

    fn cluster_in(&self, status: &str) -> Option<&str> {
        self.0["status"][status]["rayClusterName"].as_str().filter(|name| !name.is_empty())
    }

    /// Returns true while the operator builds a second cluster and is not rolling back. Edits go to that cluster.
    pub fn is_upgrading(&self) -> bool {
        self.cluster_in("pendingServiceStatus").is_some()
            && !self.conditions().any(|it| it["type"] == "RollbackInProgress" && it["status"] == "True")
    }

    fn status_key(&self) -> &'static str {
        if self.is_upgrading() { "pendingServiceStatus" } else { "activeServiceStatus" }
    }

    /// Returns the name of the pending cluster during an upgrade, since work waits there, or else of the active one.
    pub fn cluster_name(&self) -> Option<&str> {
        self.cluster_in(self.status_key())
    }

    /// Returns the name of the cluster that serves now.
    pub fn active_cluster_name(&self) -> Option<&str> {
        self.cluster_in("activeServiceStatus")
    }

    /// Returns the operator's message if it applies no edits: the service is suspended, invalid or timed out.
    pub fn standstill(&self) -> Option<&str> {
        let stops = |it: &&Value| match (it["type"].as_str(), it["reason"].as_str()) {
            (Some("Suspending" | "Suspended"), _) => it["status"] == "True",
            (Some("Ready"), Some("ValidationFailed" | "InitializingTimeout")) => true,
            _ => false,
        };
        self.conditions().find(stops)?["message"].as_str()
    }

    /// Returns the operator's message about what is wrong: why it applies no edits, or else its first false condition.
    pub fn complaint(&self) -> Option<&str> {
        let unmet = || self.conditions().filter(|it| it["status"] == "False").find_map(|it| it["message"].as_str());
        self.standstill().or_else(unmet)
    }

    /// Returns true if the status describes the latest generation of the spec.
    pub fn is_status_current(&self) -> bool {
        self.0["status"]["observedGeneration"].as_u64() >= self.0["metadata"]["generation"].as_u64()
    }

    /// Returns the applications in `serveConfigV2`, with their statuses. One that is only in the status is `DELETING`.
    pub fn applications(&self) -> Result<BTreeMap<String, Application>, AppError> {
        let statuses = &self.0["status"][self.status_key()]["applicationStatuses"];
        let text = |status: &Value, key: &str| status[key].as_str().unwrap_or_default().to_owned();
        let application = |status: &Value, config| {
            let deployment = |(name, status): (&String, &Value)| Deployment {
                name: name.clone(),
                status: text(status, "status"),
                message: text(status, "message"),
                ..Deployment::default()
            };
            let deployments =
                status["serveDeploymentStatuses"].as_object().into_iter().flatten().map(deployment).collect();
            let state = Some(text(status, "status")).filter(|state| !state.is_empty()).unwrap_or("UNKNOWN".to_owned());
            Application { status: state, message: text(status, "message"), config, deployments }
        };
        let leaving = statuses.as_object().into_iter().flatten();
        let leaving = leaving.map(|(name, status)| {
            (name.clone(), Application { status: "DELETING".to_owned(), ..application(status, None) })
        });
        let configs = self.config()?.get("applications").items().into_iter().map(|item| item.to_json());
        let declared =
            configs.map(|config| (name_of(&config).to_owned(), application(&statuses[name_of(&config)], Some(config))));
        Ok(leaving.chain(declared).collect())
    }

    /// Returns one application's lines in `serveConfigV2`, with their comments.
    pub fn text_of(&self, name: &str) -> Option<String> {
        let items = self.config().ok()?.get("applications").items();
        yaml::item_text(self.text(), items.iter().find(|item| name_of(&item.to_json()) == name)?)
    }

    /// Returns a copy with one application replaced, added or, for `None`, dropped.
    pub fn with(&self, name: &str, config: Option<&Value>, saved_text: Option<&str>) -> Result<Self, AppError> {
        let mut wanted = Some(self.config()?.to_json()).filter(Value::is_object).unwrap_or(json!({}));
        let mut all = wanted["applications"].as_array().cloned().unwrap_or_default();
        match (all.iter().position(|each| name_of(each) == name), config) {
            (Some(index), Some(config)) => all[index] = config.clone(),
            (Some(index), None) => drop(all.remove(index)),
            (None, config) => all.extend(config.cloned()),
        }
        wanted["applications"] = all.into();
        let text = yaml::rewrite(self.text(), &wanted, saved_text).ok_or_else(|| {
            AppError(format!("{name} cannot be changed in serveConfigV2 without changing another application, as through a YAML anchor that they share; edit it by hand"))
        })?;
        let mut object = self.0.clone();
        object["spec"]["serveConfigV2"] = text.into();
        Ok(Self(object))
    }
}
