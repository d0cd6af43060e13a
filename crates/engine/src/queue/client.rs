//! Reaches the queue of a server, for `rayfit queue`.

use std::time::Duration;

use rayfit_cluster::http::{HttpError, Target};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::changes::Change;
use super::listing::{Entry, Listing};
use crate::history::AskError;

/// The server's route: a GET gives the [`Listing`], and a POST takes a [`Command`] and gives the job's [`Entry`].
pub const ROUTE: &str = "api/queue/1";
const TIMEOUT: Duration = Duration::from_secs(60);

/// A change to one job.
#[derive(Serialize, Deserialize)]
pub struct Command {
    pub job: String,
    pub change: Change,
}

/// A client of one server.
pub struct Client {
    pub target: Target,
    /// They are offered one by one, and only once the server has asked.
    pub tokens: Vec<String>,
}

impl Client {
    /// Lists the queue.
    pub async fn listing(&self) -> Result<Listing, AskError> {
        self.call(async |token| self.target.get(ROUTE, &[], token, TIMEOUT).await).await
    }

    /// Changes one job.
    pub async fn send(&self, command: &Command) -> Result<Entry, AskError> {
        let json = serde_json::to_string(command).unwrap_or_default();
        self.call(async |token| self.target.post_to(ROUTE, json.clone(), token, TIMEOUT).await).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        send: impl AsyncFn(Option<&str>) -> Result<String, HttpError>,
    ) -> Result<T, AskError> {
        let mut reply = send(None).await;
        for token in &self.tokens {
            if matches!(reply, Err(HttpError::Refused { status: 401, .. })) {
                reply = send(Some(token)).await;
            }
        }
        serde_json::from_str(&reply?).map_err(|_| AskError::NotRayfit(self.target.origin()))
    }
}
