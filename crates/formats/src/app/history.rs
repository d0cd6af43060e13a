//! The configs that applications have had. This is a stored format: later releases must open it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AppError, Deployment, is_alike, is_same};

const VERSION: u64 = 1;
const MOST_REVISIONS: usize = 50;
/// A Kubernetes Secret holds 1 MiB.
const MOST_BYTES: usize = 900 << 10;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    rayfit_history: u64,
    /// Oldest first.
    pub applications: BTreeMap<String, Vec<Revision>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Revision {
    pub number: u64,
    /// RFC 3339.
    pub saved_at: String,
    /// The command that made it, or `found`.
    pub made_by: String,
    pub config: Value,
    /// What its code and config came to, if it was seen running.
    #[serde(default)]
    pub deployments: Vec<Deployment>,
    /// Its lines in a RayService.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl History {
    pub fn read(bytes: &[u8]) -> Result<Self, AppError> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        // The parser's own message could quote an environment value.
        let damaged =
            |_| AppError("the saved history of applications is damaged, so nothing is written over it".to_owned());
        let value: Value = serde_json::from_slice(bytes).map_err(damaged)?;
        if value["rayfit_history"].as_u64() > Some(VERSION) {
            return Err(AppError(
                "the history of applications was saved by a later rayfit; upgrade this one".to_owned(),
            ));
        }
        serde_json::from_value(value).map_err(damaged)
    }

    /// Drops the oldest revisions as far as it must, but never an application's last two.
    pub fn bytes(&mut self) -> Vec<u8> {
        self.rayfit_history = VERSION;
        loop {
            let bytes = serde_json::to_vec(self).unwrap_or_default();
            match self.applications.values_mut().max_by_key(|revisions| revisions.len()) {
                Some(longest) if longest.len() > MOST_REVISIONS || (bytes.len() > MOST_BYTES && longest.len() > 2) => {
                    drop(longest.remove(0))
                }
                _ => return bytes,
            }
        }
    }

    pub fn of(&self, name: &str) -> &[Revision] {
        self.applications.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns its number. A config that is the latest already only gains what is now known of it.
    pub fn record(&mut self, name: &str, revision: Revision) -> u64 {
        let revisions = self.applications.entry(name.to_owned()).or_default();
        if let Some(last) = revisions.last_mut().filter(|last| is_same(&last.config, &revision.config)) {
            if !revision.deployments.is_empty() {
                last.deployments = revision.deployments;
            }
            last.text = revision.text.or(last.text.take());
            return last.number;
        }
        let number = revisions.last().map_or(1, |last| last.number + 1);
        revisions.push(Revision { number, ..revision });
        number
    }

    /// The latest that differs from `current` by more than a restart, or failing that at all.
    pub fn before(&self, name: &str, current: &Value) -> Option<&Revision> {
        let latest = |is_equal: fn(&Value, &Value) -> bool| {
            self.of(name).iter().rfind(|revision| !is_equal(&revision.config, current))
        };
        latest(is_alike).or_else(|| latest(is_same))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let stored = include_bytes!("../../fixtures/history-v1.json");
        let mut history = History::read(stored).unwrap();
        assert_eq!(history.of("chat")[1].config["runtime_env"]["env_vars"]["MODE"], "fast");
        assert_eq!(
            serde_json::from_slice::<Value>(&history.bytes()).unwrap(),
            serde_json::from_slice::<Value>(stored).unwrap()
        );
    }

    #[test]
    fn what_cannot_be_read_is_an_error_and_not_an_empty_history() {
        assert!(History::read(br#"{"rayfit_history": 2}"#).is_err_and(|error| error.0.contains("later rayfit")));
        assert!(History::read(b"{").is_err());
    }

    #[test]
    fn old_revisions_go_and_numbers_stay() {
        let mut history = History::default();
        for index in (0..120).map(|twice| twice / 2) {
            history.record("a", Revision { config: json!({"args": index}), ..Revision::default() });
        }
        let numbers: Vec<u64> =
            History::read(&history.bytes()).unwrap().of("a").iter().map(|each| each.number).collect();
        assert_eq!(numbers, (11..=60).collect::<Vec<_>>());
    }
}
