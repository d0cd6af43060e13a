//! How the ports of one cluster are reached, and where its token is looked for.

use crate::kube::{Head, Tunnel};
use crate::token::Token;
use crate::{Deadlines, Error};

/// What a connection to the GCS or the dashboard needs besides an address.
#[derive(Clone)]
pub struct Access {
    pub deadlines: Deadlines,
    /// With a tunnel, only an address's port counts.
    pub tunnel: Option<Tunnel>,
    /// The pod whose Secret has the token, if that may be sent to the address.
    pub head: Option<Head>,
}

impl Access {
    /// Connects straight to an address, with this machine's token.
    pub fn direct(deadlines: Deadlines) -> Self {
        Self { deadlines, tunnel: None, head: None }
    }

    /// Finds the token for a server that has asked for one.
    pub async fn token(&self, address: &str) -> Result<Token, Error> {
        match &self.head {
            Some(head) => head.token(address).await,
            None => Token::find(address),
        }
    }
}
