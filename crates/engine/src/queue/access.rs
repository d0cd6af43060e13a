//! Who a caller is, and whose jobs they may touch. A submission runs code on the cluster, so no default lets strangers in.

use rayfit_cluster::local_token;
use subtle::ConstantTimeEq;

use super::refusal::Refusal;
use super::state::Queue;

/// How the server is reached.
pub struct Access {
    pub page_token: Option<String>,
    pub is_loopback: bool,
}

/// Who makes a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    /// A user whose token is in the teams file.
    User { name: String, is_admin: bool },
    /// Anyone who is let in where users have no tokens, and so cannot be told apart.
    Anyone,
    /// Someone who may list jobs, and nothing else.
    Viewer,
}

impl Queue {
    /// Says who offers these tokens. Returns `None` for a caller who must offer another.
    pub fn identify(&self, offered: &[String]) -> Option<Caller> {
        let is_offered = |token: &str| offered.iter().any(|it| bool::from(it.as_bytes().ct_eq(token.as_bytes())));
        let Access { page_token, is_loopback } = &self.settings.access;
        let has_page_token = page_token.as_deref().is_some_and(is_offered);
        let state = self.state();
        if !state.roster.tokens.is_empty() {
            let Some((name, _)) = state.roster.tokens.iter().find(|(_, token)| is_offered(token)) else {
                return has_page_token.then_some(Caller::Viewer);
            };
            let is_admin = state.roster.teams.0.values().any(|team| team.is_admin && team.users.contains(name));
            return Some(Caller::User { name: name.clone(), is_admin });
        }
        // The server lends its own token to each job, so whoever submits must have that token too.
        let may_need_token = state.dashboard.needs_token != Some(false);
        let is_in_secret = self.settings.endpoint.resource.is_some();
        let clusters_token = if is_in_secret { state.clusters_token.clone() } else { local_token() };
        match (clusters_token.filter(|_| may_need_token), page_token) {
            (Some(token), _) if is_offered(&token) => Some(Caller::Anyone),
            (Some(_), _) => has_page_token.then_some(Caller::Viewer),
            // Until the cluster has answered, nobody can show that they have its token.
            (None, _) if is_in_secret && may_need_token => {
                (has_page_token || page_token.is_none()).then_some(Caller::Viewer)
            }
            (None, Some(_)) => has_page_token.then_some(Caller::Anyone),
            (None, None) => Some(if *is_loopback { Caller::Anyone } else { Caller::Viewer }),
        }
    }

    /// Returns true if one of these is a user's token, which also opens the page.
    pub fn knows_user(&self, offered: &[String]) -> bool {
        matches!(self.identify(offered), Some(Caller::User { .. }))
    }
}

impl Caller {
    /// Fails unless the caller may submit.
    pub fn may_write(&self) -> Result<(), Refusal> {
        if *self == Self::Viewer { Err(Refusal::ReadOnly) } else { Ok(()) }
    }

    /// Fails unless the caller may change a job of this user, and read its log.
    pub(super) fn may_touch(&self, id: &str, owner: Option<&str>) -> Result<(), Refusal> {
        match self {
            Self::User { name, is_admin: false } if Some(name.as_str()) != owner => {
                Err(Refusal::NotOwner { id: id.to_owned(), owner: owner.map(str::to_owned) })
            }
            _ => self.may_write(),
        }
    }
}
