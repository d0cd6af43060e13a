use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::extract::rejection::FormRejection;
use axum::extract::{DefaultBodyLimit, Form, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;

use super::feed::Feed;
use super::guard::{self, Guard};
use super::{metrics, pages, paste};
use crate::terminal;

/// The policy forbids inline styles, so each width is a class.
static STYLE: LazyLock<String> = LazyLock::new(|| {
    let widths = (0..=100).map(|percent| format!(".w{percent}{{width:{percent}%}}\n"));
    include_str!("../../assets/style.css").to_owned() + &widths.collect::<String>()
});
static PASTES_AT_ONCE: Semaphore = Semaphore::const_new(2);

type Shared = State<Arc<Feed>>;

pub fn all(feed: Feed, guard: Guard) -> Router {
    let asset = |kind: &'static str, body: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], body));
    Router::new()
        .route("/", get(index).post(paste))
        .route("/live", get(async |State(feed): Shared| Html(pages::live(&feed.news()))))
        .route("/api/why", get(why))
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(metrics))
        .route("/style.css", asset("text/css; charset=utf-8", &STYLE))
        .route("/page.js", asset("text/javascript; charset=utf-8", include_str!("../../assets/page.js")))
        .route("/favicon.ico", get(StatusCode::NO_CONTENT))
        // A form sends a byte as up to three.
        .layer(DefaultBodyLimit::max(3 * paste::LARGEST + 64))
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::check))
        .with_state(Arc::new(feed))
}

async fn index(State(feed): Shared) -> Html<String> {
    Html(pages::page(Some(&feed.news()), ""))
}

async fn metrics(State(feed): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::text(&feed.news()))
}

async fn why(State(feed): Shared) -> Response {
    let (news, kind) = (feed.news(), [(header::CONTENT_TYPE, "application/json")]);
    let Some(view) = news.current() else {
        let failure = json!({"schema": 1, "error": news.trouble, "age_seconds": news.age().map(|age| age.as_secs())});
        return (StatusCode::SERVICE_UNAVAILABLE, kind, terminal::json(&failure)).into_response();
    };
    (kind, view.json.clone()).into_response()
}

#[derive(Deserialize)]
struct Pasted {
    text: String,
}

async fn paste(State(feed): Shared, form: Result<Form<Pasted>, FormRejection>) -> (StatusCode, Html<String>) {
    let too_large =
        || (StatusCode::PAYLOAD_TOO_LARGE, "The box takes at most 1 MB. `rayfit why FILE` reads any size.".to_owned());
    let answer = match form {
        Ok(Form(Pasted { text })) if text.len() <= paste::LARGEST => answer(&feed, text).await,
        Ok(_) => Err(too_large()),
        Err(refusal) if refusal.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
        Err(refusal) => Err((refusal.status(), "Send a form with the field `text`.".to_owned())),
    };
    let (status, html) =
        answer.map_or_else(|(status, why)| (status, pages::transcript(&why)), |html| (StatusCode::OK, html));
    (status, Html(pages::page(None, &html)))
}

async fn answer(feed: &Feed, text: String) -> Result<String, (StatusCode, String)> {
    let busy = || (StatusCode::SERVICE_UNAVAILABLE, "Other pastes are being read; try again.".to_owned());
    let turn = tokio::time::timeout(Duration::from_secs(20), PASTES_AT_ONCE.acquire()).await.map_err(|_| busy())?;
    let news = feed.news();
    let read = move || {
        let _held = turn;
        paste::answer(text.as_bytes(), news.current().map(|view| &view.snapshot)).map_err(|failure| failure.to_string())
    };
    let answer = tokio::task::spawn_blocking(read).await.map_err(|_| busy())?;
    answer.map_err(|reason| (StatusCode::UNPROCESSABLE_ENTITY, format!("error: {reason}")))
}
