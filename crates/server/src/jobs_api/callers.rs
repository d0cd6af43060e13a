//! Finds out who calls the Jobs API.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rayfit_engine::queue::{Caller, Queue};

use crate::guard::offered_tokens;

/// Adds the [`Caller`] to a request, or refuses it.
pub async fn identify(State(queue): State<Arc<Queue>>, mut request: Request, next: Next) -> Response {
    queue.first_round().await;
    let tokens = offered_tokens(request.headers());
    let Some(mut caller) = queue.identify(&tokens) else {
        let text = "rayfit's queue needs your token. Set RAY_AUTH_TOKEN to it and RAY_AUTH_MODE to token or, with \
                    a Ray before 2.52, set RAY_JOB_HEADERS to '{\"Authorization\": \"Bearer TOKEN\"}'.";
        return (StatusCode::UNAUTHORIZED, text).into_response();
    };
    // Any site that a user visits can make their browser call this address.
    if is_browser(request.headers()) {
        if request.method() != Method::GET {
            return (StatusCode::METHOD_NOT_ALLOWED, "A browser may not change the queue.").into_response();
        }
        caller = Caller::Viewer;
    }
    request.extensions_mut().insert(caller);
    next.run(request).await
}

fn is_browser(headers: &HeaderMap) -> bool {
    let is_mozilla = headers.get(header::USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"Mozilla"));
    is_mozilla || headers.contains_key(header::ORIGIN) || headers.contains_key("sec-fetch-site")
}
