//! The routes, and what stands before all of them.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use futures_util::FutureExt;
use rayfit_engine::history;
use rayfit_report::json;
use serde_json::json;

use crate::figures::Figures;
use crate::guard::{self, Guard};
use crate::site::Site;
use crate::{browse, metrics, paste_box};

/// The policy forbids inline styles, so each width is a class.
static STYLE: LazyLock<String> = LazyLock::new(|| {
    let widths = (0..=100).map(|percent| format!(".w{percent}{{width:{percent}%}}\n"));
    include_str!("../assets/style.css").to_owned() + &widths.collect::<String>()
});

type Shared = State<Site>;

/// Returns every route of the page. Serve them only through [`guarded`].
pub fn all(site: Site) -> Router {
    let asset = |kind: &'static str, body: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], body));
    Router::new()
        .route("/", get(browse::index).post(paste_box::post))
        .route("/live", get(browse::live))
        .route("/jobs", get(browse::jobs))
        .route("/job", get(browse::job))
        .route("/queue", get(browse::queue))
        .route("/nodes", get(browse::nodes))
        .route("/node", get(browse::node))
        .route("/groups", get(browse::groups))
        .route("/findings", get(browse::findings))
        .route("/history", get(browse::history))
        .route(&format!("/{}", history::ROUTE), get(browse::answer))
        .route("/api/why", get(why))
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(metrics))
        .route("/style.css", asset("text/css; charset=utf-8", &STYLE))
        .route("/page.js", asset("text/javascript; charset=utf-8", include_str!("../assets/page.js")))
        .route("/favicon.ico", get(StatusCode::NO_CONTENT))
        .layer(DefaultBodyLimit::max(paste_box::LARGEST_FORM))
        .with_state(site)
}

/// Puts the guard before the page's routes, and keeps a panic in any route to its own request.
///
/// Of the routes of the Jobs API it checks only the host name, since those have tokens of their own.
pub fn guarded(page: Router, jobs_api: Router, guard: Guard) -> Router {
    let guard = Arc::new(guard);
    jobs_api
        .merge(page.layer(middleware::from_fn_with_state(guard.clone(), guard::check_token)))
        .layer(middleware::from_fn(contain_panic))
        .layer(middleware::from_fn_with_state(guard, guard::check_host))
}

async fn contain_panic(request: Request, next: Next) -> Response {
    let failed = (StatusCode::INTERNAL_SERVER_ERROR, "rayfit failed on this request; its log says where.\n");
    AssertUnwindSafe(next.run(request)).catch_unwind().await.unwrap_or_else(|_| failed.into_response())
}

async fn metrics(State(site): Shared) -> impl IntoResponse {
    let queue = site.queue.as_ref().map(|queue| Figures::of_queue(&queue.listing()));
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::text(&site.shown(), site.history.is_some(), queue))
}

async fn why(State(site): Shared) -> Response {
    let (shown, kind) = (site.shown(), [(header::CONTENT_TYPE, "application/json")]);
    let Some(view) = shown.current() else {
        let failure = json!({"schema": 1, "error": shown.trouble, "age_seconds": shown.age().map(|age| age.as_secs())});
        return (StatusCode::SERVICE_UNAVAILABLE, kind, json::pretty(&failure)).into_response();
    };
    (kind, view.json.clone()).into_response()
}
