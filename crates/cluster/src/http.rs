//! Calls to addresses that the user names, and that are not Ray: a webhook, and another rayfit's server.
//!
//! Such an address can be a secret itself, so no message repeats more of it than its origin.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{ClientBuilder, RequestBuilder, Url};

use crate::address::is_loopback;
use crate::error::root_cause;
use crate::tls;

/// Starts a client for one address. It follows no redirect, so that nothing goes to another host unasked.
pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    let builder = any_client(url);
    // Loading the system's certificates is slow, and fails on a machine that has none.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

/// Does the same for a caller that may go on from that address to others.
pub(crate) fn any_client(first: &Url) -> ClientBuilder {
    tls::install_provider();
    // Old dashboards answer 500 to a request without a user agent.
    let builder = reqwest::Client::builder()
        .user_agent(concat!("rayfit/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none());
    if is_loopback(first) { builder.no_proxy() } else { builder }
}

/// Why a call gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("cannot reach {origin}: {reason}")]
    Unreachable { origin: String, reason: String },
    #[error("{origin} answered with status {status}")]
    Refused { origin: String, status: u16, body: String },
}

/// An `http` or `https` address. Redirects are not followed, so that nothing goes to another host.
#[derive(Clone)]
pub struct Target(Url);

impl Target {
    /// Returns `None` for anything but an `http` or `https` URL.
    pub fn parse(text: &str) -> Option<Self> {
        Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(Self)
    }

    /// Posts JSON.
    pub async fn post(&self, json: String, timeout: Duration) -> Result<(), HttpError> {
        let request = self.client(timeout)?.post(self.0.clone()).header(CONTENT_TYPE, "application/json").body(json);
        self.send(request).await.map(drop)
    }

    /// Gets a path below the address.
    pub async fn get(
        &self,
        path: &str,
        query: &[(&str, &str)],
        token: Option<&str>,
        timeout: Duration,
    ) -> Result<String, HttpError> {
        let request = self.client(timeout)?.get(self.below(path)).query(query);
        self.send(token.into_iter().fold(request, RequestBuilder::bearer_auth)).await
    }

    /// Posts JSON to a path below the address.
    pub async fn post_to(
        &self,
        path: &str,
        json: String,
        token: Option<&str>,
        timeout: Duration,
    ) -> Result<String, HttpError> {
        let request = self.client(timeout)?.post(self.below(path)).header(CONTENT_TYPE, "application/json").body(json);
        self.send(token.into_iter().fold(request, RequestBuilder::bearer_auth)).await
    }

    fn below(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        url
    }

    fn client(&self, timeout: Duration) -> Result<reqwest::Client, HttpError> {
        client_for(&self.0).timeout(timeout).build().map_err(|error| self.unreachable(error))
    }

    async fn send(&self, request: RequestBuilder) -> Result<String, HttpError> {
        let reply = request.send().await.map_err(|error| self.unreachable(error))?;
        let status = reply.status();
        let body = reply.text().await.map_err(|error| self.unreachable(error))?;
        if status.is_success() {
            Ok(body)
        } else {
            Err(HttpError::Refused { origin: self.origin(), status: status.as_u16(), body })
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> HttpError {
        HttpError::Unreachable { origin: self.origin(), reason: root_cause(&error.without_url()) }
    }

    /// Returns the scheme, the host and the port.
    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }
}
