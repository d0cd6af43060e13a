//! The teams that share a cluster.

use std::collections::BTreeMap;

use crate::model::Amount;

/// What one team may do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Team {
    /// Its quota. `None` is no limit.
    pub gpus: Option<Amount>,
    pub max_priority: Option<i64>,
    /// Its users may change anyone's jobs.
    pub is_admin: bool,
    pub users: Vec<String>,
}

/// The teams by name. With none, all jobs are of one team that has no quota.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Teams(pub BTreeMap<String, Team>);

impl Teams {
    /// Returns the name of the team that a job is charged to, which is empty if no team is listed for it.
    pub fn charged<'a>(&'a self, team: Option<&str>, user: Option<&str>) -> &'a str {
        let named = team.and_then(|team| self.0.get_key_value(team));
        let of_user = || self.0.iter().find(|(_, team)| team.users.iter().any(|listed| Some(listed.as_str()) == user));
        named.or_else(of_user).map_or("", |(name, _)| name)
    }

    /// Returns a team's quota of GPUs, if it has one.
    pub fn quota(&self, team: &str) -> Option<Amount> {
        self.0.get(team)?.gpus
    }
}
