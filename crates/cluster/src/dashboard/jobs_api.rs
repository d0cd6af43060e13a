//! Ray's Jobs API, as the queue calls it. Details are passed on as Ray gives them, with their secrets.

use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use rayfit_formats::state::jobs::DELETED_ENTRYPOINT;
use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use serde_json::Value;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::client::Payload;
use super::{Dashboard, JOBS, job_path};
use crate::Error;

/// The head passes on its agent's refusal as a 500 that quotes it. An id that is taken may be this very run.
fn is_refusal(status: StatusCode, text: &str) -> bool {
    let is_quoted = ["status code 400", "HTTPRequestEntityTooLarge"].iter().any(|words| text.contains(words));
    let is_given = matches!(status, StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE);
    (is_given || is_quoted) && !text.contains("already exists")
}

fn is_deleted(details: &Value) -> bool {
    details["entrypoint"] == DELETED_ENTRYPOINT
}

/// A client of one dashboard's Jobs API. Clones share it.
#[derive(Clone)]
pub struct JobsApi(pub(crate) Arc<Dashboard>);

impl JobsApi {
    /// Returns the token that the dashboard has taken, if it has asked for one.
    pub fn token(&self) -> Option<String> {
        self.0.client.token.as_ref()?.secret()
    }

    /// Returns the variables with which `ray job` reaches the API as this client does, for as long as it is kept.
    pub fn variables(&self) -> [(&'static str, String); 3] {
        let url = self.0.client.url().origin().ascii_serialization();
        let text = |(name, value): (&str, HeaderValue)| Some((name.to_owned(), value.to_str().ok()?.into()));
        let headers = Value::Object(self.0.client.credentials().filter_map(text).collect());
        [("RAY_ADDRESS", url.clone()), ("RAY_API_SERVER_ADDRESS", url), ("RAY_JOB_HEADERS", headers.to_string())]
    }

    /// Reads the versions of the API and of Ray.
    pub async fn version(&self) -> Result<Value, Error> {
        self.0.client.get("api/version", &[]).await
    }

    /// Makes sure that Ray has a package, and keeps it for ten minutes. `bytes` is called only if Ray lacks it.
    pub async fn provide<E: From<Error>>(
        &self,
        name: &str,
        bytes: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<(), E> {
        let path = format!("api/packages/gcs/{name}");
        // It is this call that keeps the package, even if Ray does not have it yet.
        if self.0.client.send_if_found(Method::GET, &path, &[], None).await?.is_none() {
            let payload = Payload { what: "the package", bytes: bytes()?, is_refusal };
            self.0.client.send(Method::PUT, &path, &[], Some(payload)).await?;
        }
        Ok(())
    }

    /// Submits a job. Ray takes each submission id once, and fails a second call like any other that goes wrong.
    pub async fn submit(&self, json: Vec<u8>) -> Result<(), Error> {
        let payload = Payload { what: "the job", bytes: json, is_refusal };
        self.0.client.send(Method::POST, JOBS, &[], Some(payload)).await.map(drop)
    }

    /// Reads one job's details, by its submission id or its driver's.
    pub async fn details(&self, id: &str) -> Result<Option<Value>, Error> {
        Ok(self.0.client.find(&job_path(id)).await?.filter(|details| !is_deleted(details)))
    }

    /// Reads the details of every submission and driver.
    pub async fn list(&self) -> Result<Vec<Value>, Error> {
        let listed: Vec<Value> = self.0.client.get(JOBS, &[]).await?;
        Ok(listed.into_iter().filter(|details| !is_deleted(details)).collect())
    }

    /// Stops a submission that is running.
    pub async fn stop(&self, id: &str) -> Result<(), Error> {
        self.0.stop_job(id).await
    }

    /// Deletes the record of a submission that has ended, if Ray has one.
    pub async fn delete(&self, id: &str) -> Result<(), Error> {
        self.0.client.send_if_found(Method::DELETE, &job_path(id), &[], None).await.map(drop)
    }

    /// Reads a submission's log, if Ray has the submission.
    pub async fn logs(&self, id: &str) -> Result<Option<String>, Error> {
        let reply: Option<Value> = self.0.client.find(&format!("{}/logs", job_path(id))).await?;
        Ok(reply.map(|reply| reply["logs"].as_str().unwrap_or_default().to_owned()))
    }

    /// Follows a submission's log from its start. The stream ends when the job does, or when the connection is lost.
    pub async fn tail(&self, id: &str) -> Result<impl Stream<Item = String> + use<>, Error> {
        let socket = self.0.client.upgrade(&format!("{}/logs/tail", job_path(id))).await?;
        let messages = WebSocketStream::from_raw_socket(socket, Role::Client, None).await;
        let text = async |message| match message {
            Ok(Message::Text(text)) => Some(text.as_str().to_owned()),
            _ => None,
        };
        Ok(messages.take_while(|message| std::future::ready(message.is_ok())).filter_map(text))
    }
}
