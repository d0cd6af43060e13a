//! Receives pastes, and limits the memory and the time that they take from other viewers.

use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{Form, FromRequest, Request, State};
use axum::http::StatusCode;
use axum::response::Html;
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::pages::{self, Page};
use crate::paste_process::{self, Answer};
use crate::site::Site;

const LARGEST_TEXT: usize = 1_000_000;
/// A form sends a byte as up to three.
pub const LARGEST_FORM: usize = 3 * LARGEST_TEXT + 64;
/// A form of up to this size needs no upload slot, so stalled large uploads cannot keep an ordinary paste out.
const SMALL_FORM: u64 = 32 * 1024;

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(30);
const QUEUE_TIMEOUT: Duration = Duration::from_secs(20);
/// This is below the queue's timeout, so that the next paste in the queue gets its turn.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

static UPLOAD_SLOTS: Semaphore = Semaphore::const_new(16);
static ANSWER_SLOTS: Semaphore = Semaphore::const_new(2);

#[derive(Deserialize)]
struct Pasted {
    text: String,
}

type Refusal = (StatusCode, String);

/// Answers the form with a page.
pub async fn post(State(site): State<Site>, request: Request) -> (StatusCode, Html<String>) {
    let (status, html) = match answer(&site, request).await {
        Ok(html) => (StatusCode::OK, html),
        Err((status, reason)) => (status, pages::transcript(&reason)),
    };
    let page = Page { answer: Some(&html), ..Page::of(&site) };
    (status, Html(page.html()))
}

async fn answer(site: &Site, request: Request) -> Result<String, Refusal> {
    let busy = || (StatusCode::SERVICE_UNAVAILABLE, "Other pastes are being read; try again.".to_owned());
    let is_small = request.body().size_hint().upper().is_some_and(|size| size <= SMALL_FORM);
    // The slot is taken before any of the body is read, and is held for as long as the text is in memory.
    let _upload_slot = if is_small { None } else { Some(UPLOAD_SLOTS.try_acquire().map_err(|_| busy())?) };
    let text = receive(request).await?;

    let _answer_slot = timeout(QUEUE_TIMEOUT, ANSWER_SLOTS.acquire()).await.map_err(|_| busy())?;
    let unread = |reason: String| (StatusCode::UNPROCESSABLE_ENTITY, reason);
    match timeout(ANSWER_TIMEOUT, paste_process::answer(text, site)).await {
        Ok(Ok(Answer::Html(html))) => Ok(html),
        Ok(Ok(Answer::Refused(reason))) => Err(unread(reason)),
        Ok(Err(error)) => Err((StatusCode::INTERNAL_SERVER_ERROR, format!("error: cannot read the paste: {error}"))),
        Err(_) => Err(unread(format!(
            "The box spends at most {} s on a paste. `rayfit why FILE` has no such limit.",
            ANSWER_TIMEOUT.as_secs()
        ))),
    }
}

async fn receive(request: Request) -> Result<String, Refusal> {
    let too_large =
        || (StatusCode::PAYLOAD_TOO_LARGE, "The box takes at most 1 MB. `rayfit why FILE` reads any size.".to_owned());
    match timeout(UPLOAD_TIMEOUT, Form::from_request(request, &())).await {
        Ok(Ok(Form(Pasted { text }))) if text.len() <= LARGEST_TEXT => Ok(text),
        Ok(Ok(_)) => Err(too_large()),
        Ok(Err(refusal)) if refusal.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
        Ok(Err(refusal)) => Err((refusal.status(), "Send a form with the field `text`.".to_owned())),
        Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "The upload took too long; try again.".to_owned())),
    }
}
