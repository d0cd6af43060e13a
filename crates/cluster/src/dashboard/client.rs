//! Requests to the dashboard, each under a deadline.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use headers::{Date, HeaderMapExt, HeaderValue};
use rayfit_core::model::Millis;
use reqwest::{Method, RequestBuilder, StatusCode, Upgraded, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;

use crate::Error;
use crate::access::Access;
use crate::address::plain_url;
use crate::error::root_cause;
use crate::http::client_for;
use crate::kube::{Forwarder, KEY_HEADER};
use crate::token::Token;

const LARGEST_REPLY: usize = 512 << 20;

/// The wrapper around most of the dashboard's replies.
#[derive(Deserialize)]
pub struct Envelope<Data> {
    pub data: Data,
}

/// The body of a request.
pub struct Payload {
    /// What a message calls it.
    pub what: &'static str,
    pub bytes: Vec<u8>,
    /// Tells by a reply's status and text whether Ray refuses it for good.
    pub is_refusal: fn(StatusCode, &str) -> bool,
}

/// Makes HTTP calls to the dashboard, each under a deadline.
pub struct Client {
    /// Without any password in it, for messages.
    pub address: String,
    pub token: Option<Token>,
    base: Url,
    http: reqwest::Client,
    forwarder: Option<Forwarder>,
    pub deadline: Duration,
    /// The `Date` of the latest reply, or 0.
    replied_at: AtomicU64,
}

impl Client {
    /// Makes a client that sends no token yet.
    pub async fn new(url: &Url, access: &Access) -> Result<Self, Error> {
        let port = url.port_or_known_default().unwrap_or_default();
        let (address, mut base, forwarder) = match &access.tunnel {
            Some(tunnel) => {
                let forwarder = tunnel.forward(port).await?;
                (tunnel.label(port), plain_url(&forwarder.address.to_string())?, Some(forwarder))
            }
            None => (url.origin().ascii_serialization(), url.clone(), None),
        };
        let http = client_for(&base)
            .build()
            .map_err(|error| Error::Unreachable { address: address.clone(), reason: root_cause(&error) })?;
        base.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        let deadline = access.deadlines.connect;
        Ok(Self { address, token: None, base, http, forwarder, deadline, replied_at: AtomicU64::new(0) })
    }

    /// Returns the dashboard's URL on this machine.
    pub fn url(&self) -> &Url {
        &self.base
    }

    /// Returns the headers that let a request through the tunnel, and past Ray's check of the token.
    pub fn credentials(&self) -> impl Iterator<Item = (&'static str, HeaderValue)> {
        // A proxy in front may need the usual header for itself.
        let name = if self.base.username().is_empty() { "authorization" } else { "x-ray-authorization" };
        let key = self.forwarder.iter().filter_map(|it| Some((KEY_HEADER, HeaderValue::from_str(&it.key).ok()?)));
        key.chain(self.token.iter().map(move |token| (name, token.header())))
    }

    /// Returns the head's clock at the latest reply, rounded down to a second.
    pub fn clock(&self) -> Option<Millis> {
        Some(self.replied_at.load(Ordering::Relaxed)).filter(|&time| time > 0)
    }

    /// Reads a path below the dashboard's URL as JSON.
    pub async fn get<Reply: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<Reply, Error> {
        self.parse(path, &self.send(Method::GET, path, query, None).await?)
    }

    /// Does the same for a path that names one thing. Returns `None` if there is no such thing.
    pub async fn find<Reply: DeserializeOwned>(&self, path: &str) -> Result<Option<Reply>, Error> {
        self.send_if_found(Method::GET, path, &[], None).await?.map(|body| self.parse(path, &body)).transpose()
    }

    fn parse<Reply: DeserializeOwned>(&self, path: &str, body: &[u8]) -> Result<Reply, Error> {
        // The parser's own message could quote an environment value.
        serde_json::from_slice(body)
            .map_err(|error| self.failed(&Method::GET, path, format!("unexpected reply at column {}", error.column())))
    }

    pub fn failed(&self, method: &Method, path: &str, reason: String) -> Error {
        Error::Failed { address: self.address.clone(), call: format!("{method} /{path}"), reason }
    }

    /// Sends JSON to a path below the dashboard's URL.
    pub async fn put(&self, path: &str, json: String) -> Result<(), Error> {
        let is_refusal =
            |status, _: &str| matches!(status, StatusCode::BAD_REQUEST | StatusCode::INTERNAL_SERVER_ERROR);
        let payload = Payload { what: "the config", bytes: json.into(), is_refusal };
        self.send(Method::PUT, path, &[], Some(payload)).await.map(drop)
    }

    /// Makes a request that has no body, to a path below the dashboard's URL.
    pub async fn post(&self, path: &str) -> Result<(), Error> {
        self.send(Method::POST, path, &[], None).await.map(drop)
    }

    /// Opens a websocket at a path below the dashboard's URL.
    pub async fn upgrade(&self, path: &str) -> Result<Upgraded, Error> {
        let key = generate_key();
        let headers = [
            ("connection", "Upgrade"),
            ("upgrade", "websocket"),
            ("sec-websocket-version", "13"),
            ("sec-websocket-key", &key),
        ];
        let request =
            headers.into_iter().fold(self.request(Method::GET, path)?, |it, (name, value)| it.header(name, value));
        let upgraded = tokio::time::timeout(self.deadline, async { request.send().await?.upgrade().await }).await;
        let upgraded =
            upgraded.map_err(|_| Error::Silent { address: self.address.clone(), deadline: self.deadline })?;
        upgraded.map_err(|error| self.failed(&Method::GET, path, root_cause(&error.without_url())))
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Error> {
        let url = self.base.join(path).map_err(|_| Error::BadAddress(self.address.clone()))?;
        Ok(self
            .credentials()
            .fold(self.http.request(method, url), |request, (name, value)| request.header(name, value)))
    }

    /// Makes a request, and returns the reply's body.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        payload: Option<Payload>,
    ) -> Result<Vec<u8>, Error> {
        let body = self.send_if_found(method.clone(), path, query, payload).await?;
        body.ok_or_else(|| self.failed(&method, path, StatusCode::NOT_FOUND.to_string()))
    }

    /// Does the same, and returns `None` if there is no such thing.
    pub async fn send_if_found(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        payload: Option<Payload>,
    ) -> Result<Option<Vec<u8>>, Error> {
        // The first PUT starts Serve, and a package can be large.
        let deadline = if method == Method::PUT { self.deadline * 4 } else { self.deadline };
        let address = self.address.clone();
        let failed = |reason: String| self.failed(&method, path, reason);
        let broken = |error: reqwest::Error| match error {
            _ if error.is_timeout() => Error::Silent { address: self.address.clone(), deadline },
            _ if error.is_connect() => Error::Unreachable { address: self.address.clone(), reason: root_cause(&error) },
            _ => failed(root_cause(&error.without_url())),
        };
        let mut request = self.request(method.clone(), path)?.query(query).timeout(deadline);
        let sent = payload.as_ref().map(|payload| (payload.what, payload.is_refusal));
        if let Some(payload) = payload {
            request = request.header("content-type", "application/json").body(payload.bytes);
        }
        let mut response = request.send().await.map_err(broken)?;
        let date = response.headers().typed_get::<Date>().map(SystemTime::from);
        let since_epoch = date.and_then(|date| date.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default();
        self.replied_at.store(since_epoch.as_millis() as u64, Ordering::Relaxed);
        match (response.status(), &self.token) {
            (StatusCode::OK, _) => {}
            (StatusCode::NOT_FOUND, _) => return Ok(None),
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some(token)) => {
                return Err(token.refused_by(&address));
            }
            (StatusCode::UNAUTHORIZED, None) => return Err(Error::TokenMissing { address }),
            (status, _) => {
                let Some((what, is_refusal)) = sent else { return Err(failed(status.to_string())) };
                let reason = response.text().await.map_err(broken)?;
                return Err(match is_refusal(status, &reason) {
                    true => Error::Rejected { what: what.to_owned(), reason },
                    false => failed(status.to_string()),
                });
            }
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > LARGEST_REPLY {
                return Err(failed("the reply is over 512 MiB".to_owned()));
            }
            body.extend(chunk);
        }
        Ok(Some(body))
    }
}
