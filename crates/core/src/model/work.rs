use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Id, Inside, Kind, Millis, Resources};

pub const SERVE_CONTROLLER: &str = "SERVE_CONTROLLER_ACTOR";

/// Whose replica an actor or a group is.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Replica<'a> {
    pub application: &'a str,
    pub deployment: &'a str,
}

impl<'a> Replica<'a> {
    /// Serve names both `SERVE_REPLICA::APPLICATION#DEPLOYMENT#ID`.
    pub fn named(name: &'a str) -> Option<Self> {
        let (application, rest) = name.strip_prefix("SERVE_REPLICA::")?.split_once('#')?;
        Some(Self { application, deployment: rest.rsplit_once('#')?.0 })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Waiting for its worker process, which includes installing a runtime environment.
    StartingWorker,
    Constructing,
    #[default]
    Running,
}

/// An actor or a task that has been placed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub id: Id,
    pub kind: Kind,
    pub name: String,
    pub phase: Phase,
    pub job: Option<Id>,
    pub parent: Option<Id>,
    pub node: Option<Id>,
    pub inside: Option<Inside>,
    pub resources: Resources,
    /// The device that holds its fraction of a resource, where Ray says.
    pub devices: BTreeMap<String, u32>,
    pub since: Option<Millis>,
    /// A running task, or an actor in a method or its constructor.
    pub mid_task: bool,
    /// A Tune trial: an actor, but one that ends by itself.
    pub is_trial: bool,
    /// The process that runs a task, by which measurements are matched. It is not stored.
    #[serde(skip)]
    pub worker: Option<Id>,
}

impl Work {
    pub fn group(&self) -> Option<&str> {
        self.inside.as_ref()?.group.as_deref()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub id: Id,
    /// With anything that looks like a secret masked.
    pub entrypoint: String,
    pub has_ended: bool,
}
