//! An event, whichever of Kubernetes' two event APIs wrote it.

use rayfit_core::model::Millis;
use serde::Deserialize;

use super::objects::time;

/// A Kubernetes event.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub(super) involved_object: Subject,
    pub(super) r#type: String,
    pub(super) reason: String,
    pub(super) message: String,
    pub(super) last_timestamp: Option<String>,
    pub(super) event_time: Option<String>,
    pub(super) series: Option<Series>,
}

/// The object that an event is about.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Subject {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: Option<String>,
}

/// The record of a repeated event, in the newer API.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Series {
    last_observed_time: Option<String>,
}

impl Event {
    /// Returns the namespace and the name of the object that the event is about.
    pub fn subject(&self) -> (&str, &str) {
        (self.involved_object.namespace.as_deref().unwrap_or_default(), &self.involved_object.name)
    }

    /// Returns true if the event is about this object. UIDs are compared where known, because events outlive their
    /// object and another may have taken its name.
    pub(super) fn is_about(&self, name: &str, uid: Option<&str>) -> bool {
        let subject = &self.involved_object;
        subject.name == name && subject.uid.as_deref().zip(uid).is_none_or(|(theirs, ours)| theirs == ours)
    }

    /// Returns when the event last happened. It reads all three times, because the scheduler and KubeRay's operator use
    /// the newer API, which leaves `lastTimestamp` empty.
    pub(super) fn last_seen(&self) -> Option<Millis> {
        let repeated = self.series.iter().flat_map(|series| &series.last_observed_time);
        repeated.chain(&self.last_timestamp).chain(&self.event_time).filter_map(|text| time(text)).max()
    }
}
