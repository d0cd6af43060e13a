//! What a job says of itself in Ray's metadata.

use std::collections::BTreeMap;

use rayfit_core::model::{Millis, Queued, Request};

use crate::config::{typed_bundles, typed_strategy};
use crate::limits;

pub const USER_KEY: &str = "rayfit/user";
pub const TEAM_KEY: &str = "rayfit/team";
/// The queue marks each run with these two, by which it knows its own runs in Ray's records.
pub const ID_KEY: &str = "rayfit/id";
pub const SUBMITTED_AT_KEY: &str = "rayfit/submitted-at";

const PREFIX: &str = "rayfit/";
const KEYS: [&str; 7] = ["bundles", "strategy", "priority", "time-limit", "preemptible", "user", "team"];
const LONGEST_LABEL: usize = 200;
const LARGEST_PRIORITY: i64 = 1_000_000_000;
const YEAR: Millis = 365 * 24 * 3_600_000;

/// The terms on which a job asks to be queued.
#[derive(Debug, Default, PartialEq)]
pub struct Terms {
    pub bundles: Option<Request>,
    pub priority: i64,
    pub time_limit: Option<Millis>,
    pub is_preemptible: bool,
    pub user: Option<String>,
    pub team: Option<String>,
}

impl Terms {
    /// Reads a job's metadata. The error is a message.
    pub fn read(metadata: &BTreeMap<String, String>) -> Result<Self, String> {
        metadata.keys().try_for_each(|key| check_key(key))?;
        fn value<T>(
            metadata: &BTreeMap<String, String>,
            key: &str,
            parse: impl Fn(&str) -> Result<T, String>,
        ) -> Result<Option<T>, String> {
            let text = metadata.get(&format!("{PREFIX}{key}"));
            text.map(|text| parse(text.trim()).map_err(|reason| format!("{PREFIX}{key}: {reason}"))).transpose()
        }
        let strategy = value(metadata, "strategy", |text| typed_strategy(text).map_err(str::to_owned))?;
        let bundles = value(metadata, "bundles", |text| {
            let bundles = typed_bundles(text)?;
            limits::COMMAND_BUNDLES.check(bundles.len()).map_err(|limit| limit.to_string())?;
            Ok(Request::new(bundles, strategy.unwrap_or_default()))
        })?;
        if strategy.is_some() && bundles.is_none() {
            return Err(format!("{PREFIX}strategy needs {PREFIX}bundles beside it"));
        }
        let priority = |text: &str| check_priority(text.parse().map_err(|_| "give a whole number, such as 10")?);
        Ok(Self {
            bundles,
            priority: value(metadata, "priority", priority)?.unwrap_or(0),
            time_limit: value(metadata, "time-limit", time_limit)?,
            is_preemptible: value(metadata, "preemptible", flag)?.unwrap_or(false),
            user: label(metadata, &[USER_KEY, "user"]),
            team: label(metadata, &[TEAM_KEY, "team"]),
        })
    }
}

/// A key of rayfit's that is misspelt would otherwise be ignored, and the job would run on other terms.
fn check_key(key: &str) -> Result<(), String> {
    if key == "job_submission_id" {
        return Err("the metadata key job_submission_id is Ray's own; give the id with --submission-id".to_owned());
    }
    let plain = key.trim().to_lowercase().replace('_', "-");
    let Some(name) = plain.strip_prefix("rayfit").and_then(|rest| rest.strip_prefix(['/', '.', '-', ':'])) else {
        return Ok(());
    };
    match KEYS.iter().find(|known| strsim::osa_distance(known, name) <= 1) {
        Some(known) if key == format!("{PREFIX}{known}") => Ok(()),
        Some(known) => Err(format!("there is no metadata key {key:?}; did you mean {PREFIX}{known}?")),
        None if key.starts_with(PREFIX) => {
            Err(format!("there is no metadata key {key:?}; after {PREFIX} may come {}", KEYS.join(", ")))
        }
        None => Ok(()),
    }
}

/// Fails for a priority that is out of range.
pub fn check_priority(priority: i64) -> Result<i64, String> {
    let is_in_range = (-LARGEST_PRIORITY..=LARGEST_PRIORITY).contains(&priority);
    is_in_range
        .then_some(priority)
        .ok_or_else(|| format!("give a priority from -{LARGEST_PRIORITY} to {LARGEST_PRIORITY}"))
}

/// A bare number is minutes to Slurm and seconds to Kubernetes, so a limit needs its unit.
fn time_limit(text: &str) -> Result<Millis, String> {
    let limit = humantime::parse_duration(text).ok().and_then(|limit| Millis::try_from(limit.as_millis()).ok());
    let limit = limit.filter(|limit| (1_000..=YEAR).contains(limit));
    limit.ok_or_else(|| "give a time from 1s to a year with its unit, such as 90m or 4h".to_owned())
}

fn flag(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" => Ok(false),
        _ => Err("give true or false".to_owned()),
    }
}

/// Returns the first of these keys' values that is not blank, cut to the length of a name.
pub fn label(metadata: &BTreeMap<String, String>, keys: &[&str]) -> Option<String> {
    let value = keys.iter().filter_map(|key| metadata.get(*key)).map(|value| value.trim()).find(|it| !it.is_empty())?;
    Some(value.chars().take(LONGEST_LABEL).collect())
}

/// Reads the mark of a run that the queue has started.
pub fn queued(metadata: &BTreeMap<String, String>) -> Option<Queued> {
    Some(Queued {
        id: label(metadata, &[ID_KEY])?,
        submitted_at: metadata.get(SUBMITTED_AT_KEY)?.parse().ok()?,
        wait: None,
    })
}

#[cfg(test)]
mod tests {
    use rayfit_core::model::Strategy;

    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<Terms, String> {
        Terms::read(&pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    #[test]
    fn terms_read_as_people_type_them() {
        let terms = read(&[
            ("rayfit/bundles", " 2 x {CPU: 1, GPU: 1}"),
            ("rayfit/strategy", "strict-pack"),
            ("rayfit/priority", "+5 "),
            ("rayfit/time-limit", "1h 30m"),
            ("rayfit/preemptible", "True"),
            ("user", "ana"),
            ("rayfit_version", "1"),
        ]);
        let Terms { bundles, priority, time_limit, is_preemptible, user, team } = terms.unwrap();
        assert_eq!(bundles.map(|it| (it.bundles.len(), it.strategy)), Some((2, Strategy::StrictPack)));
        assert_eq!((priority, time_limit, is_preemptible), (5, Some(5_400_000), true));
        assert_eq!((user.as_deref(), team), (Some("ana"), None));
    }

    #[test]
    fn a_bad_term_is_named() {
        for (key, value, words) in [
            ("rayfit/bundle", "{GPU:1}", "did you mean rayfit/bundles?"),
            ("rayfit/time_limit", "4h", "did you mean rayfit/time-limit?"),
            ("Rayfit.priority", "1", "did you mean rayfit/priority?"),
            ("rayfit/id", "x", "may come bundles"),
            ("rayfit/bundles", "8 GPUs", "rayfit/bundles: expected a bundle"),
            ("rayfit/bundles", "20000x{CPU:1}", "the limit"),
            ("rayfit/strategy", "PACK", "needs rayfit/bundles"),
            ("rayfit/priority", "high", "whole number"),
            ("rayfit/priority", "-9223372036854775808", "from -1000000000"),
            ("rayfit/time-limit", "60", "with its unit"),
            ("rayfit/time-limit", "0s", "from 1s"),
            ("rayfit/preemptible", "maybe", "true or false"),
            ("job_submission_id", "x", "--submission-id"),
        ] {
            let error = read(&[(key, value)]).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
