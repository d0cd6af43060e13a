//! Ray's Jobs API in front of the queue, and the routes by which other rayfits reach the queue.

mod callers;
mod logs;

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use rayfit_cluster::{ALL_JOBS_ROUTE, SNAPSHOT_ROUTE};
use rayfit_core::model::Snapshot;
use rayfit_engine::history::now;
use rayfit_engine::queue::{Caller, Command, Queue, ROUTE, Refusal};
use rayfit_formats::limits::{self, Limit};
use rayfit_formats::snapshot_file;
use rayfit_report::escape::printable;
use rayfit_report::queue as words;
use serde::Serialize;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::site::Site;

/// Reading a need takes a core, and a package takes memory.
static INTAKE_SLOTS: Semaphore = Semaphore::const_new(2);
static UPLOAD_SLOTS: Semaphore = Semaphore::const_new(4);
/// Readers of the cluster take turns, so that they leave a slot for submissions.
static READER_SLOT: Semaphore = Semaphore::const_new(1);

type Shared = State<Arc<Queue>>;
type Asker = Extension<Caller>;
type Reply = Result<Response, Refused>;

struct Refused(Refusal);

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl IntoResponse for Refused {
    /// Ray's client words a 403 as a bad token, so every refusal of the caller's making is a 400.
    fn into_response(self) -> Response {
        let status = match self.0 {
            Refusal::NoSuchJob(_) => StatusCode::NOT_FOUND,
            Refusal::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Refusal::NoCluster | Refusal::Ray(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        let text = if let Refusal::NeverFits(report) = self.0 { report } else { printable(&self.0.to_string()) };
        (status, text).into_response()
    }
}

/// Returns the routes. They check their callers themselves.
pub fn routes(queue: Arc<Queue>, site: Site) -> Router {
    Router::new()
        .route("/api/version", get(async |State(queue): Shared| json(&queue.version())))
        .route("/api/packages/gcs/{name}", get(has_package).put(put_package))
        .route("/api/jobs", get(list).post(submit))
        .route("/api/jobs/", get(list).post(submit))
        .route("/api/jobs/{id}", get(details).delete(delete))
        .route("/api/jobs/{id}/stop", post(stop))
        .route("/api/jobs/{id}/logs", get(logs::whole))
        .route("/api/jobs/{id}/logs/tail", get(logs::tail))
        .route(&format!("/{ROUTE}"), get(async |State(queue): Shared| json(&queue.listing())).post(change))
        .route(&format!("/{SNAPSHOT_ROUTE}"), get(async move || snapshot(&site)))
        .route(&format!("/{ALL_JOBS_ROUTE}"), get(snapshot_of_all_jobs))
        .route_layer(middleware::from_fn_with_state(queue.clone(), callers::identify))
        .with_state(queue)
}

fn json(value: &impl Serialize) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], serde_json::to_vec(value).unwrap_or_default()).into_response()
}

async fn read(body: Body, limit: Limit, what: &str) -> Result<Bytes, Refusal> {
    let too_large = |_| Refusal::BadRequest(format!("{what} was cut off, or {limit}"));
    axum::body::to_bytes(body, limit.max() as usize).await.map_err(too_large)
}

/// Runs a call that waits for the disk off the server's thread.
async fn blocking<T: Send + 'static>(queue: &Arc<Queue>, call: impl FnOnce(&Queue) -> T + Send + 'static) -> T {
    // The slot goes with the work, so a client that leaves does not free it early.
    let (queue, slot) = (queue.clone(), INTAKE_SLOTS.acquire().await);
    let outcome = tokio::task::spawn_blocking(move || (call(&queue), slot).0).await;
    outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

async fn has_package(State(queue): Shared, Extension(caller): Asker, Path(name): Path<String>) -> Reply {
    let is_here = blocking(&queue, move |queue| queue.has_package(&caller, &name)).await?;
    Ok(if is_here { StatusCode::OK } else { StatusCode::NOT_FOUND }.into_response())
}

async fn put_package(State(queue): Shared, Extension(caller): Asker, Path(name): Path<String>, body: Body) -> Reply {
    caller.may_write()?;
    let _slot = UPLOAD_SLOTS.acquire().await;
    let bytes = read(body, limits::PACKAGE, "the package").await?;
    Ok(blocking(&queue, move |queue| queue.put_package(&caller, &name, &bytes)).await?.into_response())
}

async fn submit(State(queue): Shared, Extension(caller): Asker, body: Body) -> Reply {
    let body = read(body, limits::SUBMISSION, "the request").await?;
    queue.lease_known().await;
    let request = queue.receive(&caller, &body).await?;
    let attempt = async || {
        let (caller, request) = (caller.clone(), request.clone());
        blocking(&queue, move |queue| queue.submit(&caller, request, words::never_fits)).await
    };
    let id = match attempt().await {
        // The node that the job needs may have joined since the last snapshot.
        Err(Refusal::NeverFits(_)) => {
            queue.next_round().await;
            attempt().await?
        }
        outcome => outcome?,
    };
    // Ray's client fails on any other key.
    Ok(json(&json!({"job_id": id, "submission_id": id})))
}

async fn list(State(queue): Shared, Extension(caller): Asker) -> Reply {
    let all = queue.all_details(&caller).await?;
    Ok(json(&all.into_iter().map(|details| words::details(details, now())).collect::<Vec<_>>()))
}

async fn details(State(queue): Shared, Extension(caller): Asker, Path(id): Path<String>) -> Reply {
    Ok(json(&words::details(queue.details(&caller, &id).await?, now())))
}

async fn stop(State(queue): Shared, Extension(caller): Asker, Path(id): Path<String>) -> Reply {
    Ok(json(&json!({"stopped": queue.stop(&caller, &id).await?})))
}

async fn delete(State(queue): Shared, Extension(caller): Asker, Path(id): Path<String>) -> Reply {
    queue.delete(&caller, &id).await?;
    Ok(json(&json!({"deleted": true})))
}

async fn change(State(queue): Shared, Extension(caller): Asker, body: Body) -> Reply {
    let unknown = |_| Refusal::BadRequest("this release of rayfit does not know that change".to_owned());
    let command: Command =
        serde_json::from_slice(&read(body, limits::SUBMISSION, "the request").await?).map_err(unknown)?;
    Ok(json(&queue.change(&caller, &command.job, command.change).await?))
}

/// Users point RAY_ADDRESS at the queue, so rayfit's other commands must get the cluster's state from there too.
fn snapshot(site: &Site) -> Reply {
    Ok(saved(&site.shown().current().ok_or(Refusal::NoCluster)?.snapshot))
}

async fn snapshot_of_all_jobs(State(queue): Shared) -> Reply {
    let slot = READER_SLOT.acquire().await;
    Ok(saved(&blocking(&queue, move |queue| (queue.snapshot_of_all_jobs(), slot).0).await?))
}

fn saved(snapshot: &Snapshot) -> Response {
    let mut body = Vec::new();
    // Writing to memory cannot fail.
    let _ = snapshot_file::write(snapshot, &mut body);
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}
