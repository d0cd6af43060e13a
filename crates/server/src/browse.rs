//! The handlers of the pages that show a cluster and its history.

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use rayfit_engine::history::{self, Question, Reader};
use rayfit_report::queue::QueueReport;
use serde::Deserialize;
use tokio::sync::Semaphore;

use crate::pages::{self, Cluster, Page, Params};
use crate::site::{Shown, Site};

const REFRESH_SECONDS: u8 = 2;
/// The past changes slowly, and costs more to read.
const HISTORY_REFRESH_SECONDS: u8 = 15;

static READER_SLOTS: Semaphore = Semaphore::const_new(2);

type Reply = (StatusCode, Html<String>);

/// Puts a page around some HTML, or around the reason for which there is none.
fn page(site: &Site, shown: &Shown, title: &str, seconds: u8, body: Result<String, (StatusCode, String)>) -> Reply {
    let (status, body) =
        body.map_or_else(|(status, text)| (status, pages::message(&text)), |body| (StatusCode::OK, body));
    let live = Some((pages::live(shown, &body), seconds));
    (status, Html(Page { title, live, ..Page::of(site) }.html()))
}

fn missing(text: &str) -> (StatusCode, String) {
    (StatusCode::NOT_FOUND, text.to_owned())
}

/// Reads the history off the server's thread. Returns `Ok(None)` if none is kept.
async fn read<T: Send + 'static>(
    site: &Site,
    read: impl FnOnce(&Reader) -> Result<T, history::Error> + Send + 'static,
) -> Result<Option<T>, (StatusCode, String)> {
    let Some(folder) = site.history.clone() else { return Ok(None) };
    let failed = |reason: String| (StatusCode::INTERNAL_SERVER_ERROR, format!("The history cannot be read: {reason}."));
    // The slot goes with the work, so a viewer who leaves does not free it early.
    let slot = READER_SLOTS.acquire().await;
    let work = move || (read(&Reader::open(&folder)?).map(Some), slot).0;
    let answer = tokio::task::spawn_blocking(work).await.map_err(|_| failed("see the log".to_owned()))?;
    answer.map_err(|error| failed(error.to_string()))
}

fn overview(shown: &Shown) -> String {
    pages::live(shown, shown.view.as_ref().map_or("", |view| &view.cluster.overview))
}

pub async fn index(State(site): State<Site>) -> Html<String> {
    let live = Some((overview(&site.shown()), REFRESH_SECONDS));
    Html(Page { live, answer: Some(""), ..Page::of(&site) }.html())
}

pub async fn live(State(site): State<Site>) -> Html<String> {
    Html(overview(&site.shown()))
}

fn listing(shown: &Shown, title: &str, table: impl Fn(&Cluster) -> String) -> String {
    format!("<h1>{title}</h1>{}", shown.view.as_ref().map(|view| table(&view.cluster)).unwrap_or_default())
}

pub async fn jobs(State(site): State<Site>, Query(params): Query<Params>) -> Reply {
    let shown = site.shown();
    let running = listing(&shown, "Jobs", |cluster| cluster.jobs.page(&params));
    let seconds =
        if site.history.is_some() && !params.q.is_empty() { HISTORY_REFRESH_SECONDS } else { REFRESH_SECONDS };
    let ended = read(&site, move |reader| pages::history::ended_jobs(reader, &params)).await;
    let ended = ended.map_or_else(|(_, reason)| pages::message(&reason), Option::unwrap_or_default);
    page(&site, &shown, "Jobs", seconds, Ok(running + &ended))
}

pub async fn queue(State(site): State<Site>, Query(params): Query<Params>) -> Reply {
    let body = site.queue.as_ref().map(|queue| pages::queue::page(&QueueReport::new(&queue.listing()), &params));
    let body = body.ok_or_else(|| missing("There is no queue here. `rayfit server --queue` has one."));
    page(&site, &site.shown(), "Queue", REFRESH_SECONDS, body)
}

pub async fn nodes(State(site): State<Site>, Query(params): Query<Params>) -> Reply {
    let shown = site.shown();
    page(&site, &shown, "Nodes", REFRESH_SECONDS, Ok(listing(&shown, "Nodes", |cluster| cluster.nodes.page(&params))))
}

pub async fn groups(State(site): State<Site>, Query(params): Query<Params>) -> Reply {
    let (shown, title) = (site.shown(), "Placement groups");
    page(&site, &shown, title, REFRESH_SECONDS, Ok(listing(&shown, title, |cluster| cluster.groups.page(&params))))
}

pub async fn findings(State(site): State<Site>, Query(params): Query<Params>) -> Reply {
    let shown = site.shown();
    let body = shown.view.as_ref().map_or(Some(String::new()), |view| view.cluster.findings(&params));
    page(&site, &shown, "Findings", REFRESH_SECONDS, body.ok_or_else(|| missing("That finding has cleared.")))
}

pub async fn node(State(site): State<Site>, Query(params): Query<Params>) -> Reply {
    let shown = site.shown();
    let body = shown.view.as_ref().and_then(|view| view.cluster.node(&view.snapshot, &params.id));
    page(&site, &shown, "Node", REFRESH_SECONDS, body.ok_or_else(|| missing("No live node has that id.")))
}

pub async fn job(State(site): State<Site>, Query(params): Query<Params>) -> Reply {
    let shown = site.shown();
    let present = shown.view.as_ref().filter(|_| params.at.is_empty());
    let (name, present) = present.and_then(|view| view.cluster.job(&view.snapshot, &params.id)).unzip();
    let (title, stands_alone) = (name.unwrap_or_else(|| params.id.clone()), present.is_none());
    let id = title.clone();
    let past = read(&site, move |reader| pages::history::story(reader, &id, &params, stands_alone)).await;
    let body = match (present, past.map(Option::flatten)) {
        (None, Ok(None)) => Err(missing("No job has that id. It may have ended.")),
        (Some(present), Err((_, reason))) => Ok(present + &pages::message(&reason)),
        (present, past) => past.map(|past| present.unwrap_or_default() + &past.unwrap_or_default()),
    };
    page(&site, &shown, &title, REFRESH_SECONDS, body)
}

const NO_HISTORY: &str = "No history is kept here. `rayfit server` keeps one.";

pub async fn history(State(site): State<Site>, Query(params): Query<Params>) -> Reply {
    let body = read(&site, move |reader| pages::history::page(reader, &params)).await;
    page(
        &site,
        &site.shown(),
        "History",
        HISTORY_REFRESH_SECONDS,
        body.and_then(|body| body.ok_or_else(|| missing(NO_HISTORY))),
    )
}

#[derive(Deserialize)]
pub struct Asked {
    question: String,
}

/// Answers another rayfit's `--server`.
pub async fn answer(State(site): State<Site>, Query(Asked { question }): Query<Asked>) -> Response {
    let Ok(question) = serde_json::from_str::<Question>(&question) else {
        return (StatusCode::BAD_REQUEST, "This release of rayfit does not know that question.\n").into_response();
    };
    let answer =
        read(&site, move |reader| Ok(serde_json::to_string(&question.answer(reader)?).unwrap_or_default())).await;
    let json = answer.and_then(|json| json.ok_or_else(|| missing(NO_HISTORY)));
    json.map(|json| ([(header::CONTENT_TYPE, "application/json")], json)).into_response()
}
