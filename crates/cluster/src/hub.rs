//! Small files from the Hugging Face hub, or from the mirror at HF_ENDPOINT.

use std::env;
use std::time::Duration;

use rayfit_formats::limits::{self, Limit};
use reqwest::header::LOCATION;
use reqwest::{Response, StatusCode, Url};

use crate::error::root_cause;
use crate::http::any_client;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEADLINE: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;

/// Why a file was not fetched. No message holds a URL or the token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HubError {
    #[error("HF_ENDPOINT is not an http or https URL")]
    BadEndpoint,
    #[error("the hub cannot be reached: {0}")]
    Unreachable(String),
    #[error("the hub has no such model or revision")]
    NotFound,
    #[error("the model is gated, private or misspelt, and HF_TOKEN is not set")]
    TokenMissing,
    #[error("the hub does not let HF_TOKEN read the model")]
    TokenRefused,
    #[error("the hub answered {0}")]
    Status(StatusCode),
    #[error("the hub redirects more than {MAX_REDIRECTS} times")]
    Redirects,
    #[error(transparent)]
    TooLarge(#[from] Limit),
}

/// A client that sends HF_TOKEN to the hub, and to no other host that the hub redirects to.
pub struct Hub {
    endpoint: Url,
    token: Option<String>,
    http: reqwest::Client,
}

impl Hub {
    /// Makes a client from HF_ENDPOINT and HF_TOKEN.
    pub fn from_env() -> Result<Self, HubError> {
        let variable = |name| env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let endpoint = Url::parse(variable("HF_ENDPOINT").as_deref().unwrap_or(DEFAULT_ENDPOINT));
        let endpoint =
            endpoint.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(HubError::BadEndpoint)?;
        let http = any_client(&endpoint).timeout(DEADLINE).build().map_err(unreachable)?;
        Ok(Self { endpoint, token: variable("HF_TOKEN"), http })
    }

    /// Fetches one file of a model.
    pub async fn file(&self, id: &str, revision: &str, name: &str) -> Result<Vec<u8>, HubError> {
        let mut url = self.endpoint.clone();
        let segments = id.split('/').chain(["resolve", revision, name]);
        url.path_segments_mut().map_err(|()| HubError::BadEndpoint)?.pop_if_empty().extend(segments);
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.http.get(url.clone());
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == self.endpoint.origin()) {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.map_err(unreachable)?;
            let location = response.headers().get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
            match location.filter(|_| response.status().is_redirection()) {
                Some(next) => url = next,
                None => return self.body(response).await,
            }
        }
        Err(HubError::Redirects)
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, HubError> {
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Err(HubError::NotFound),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return Err(if self.token.is_some() { HubError::TokenRefused } else { HubError::TokenMissing });
            }
            status => return Err(HubError::Status(status)),
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            limits::FILE.check(body.len() + chunk.len())?;
            body.extend(chunk);
        }
        Ok(body)
    }
}

fn unreachable(error: reqwest::Error) -> HubError {
    HubError::Unreachable(root_cause(&error.without_url()))
}
