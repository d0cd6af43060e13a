//! Accepts clients, and drops those that dawdle, so that they cannot use up the process's sockets.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, net};

use axum::Router;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper::{Method, Request};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rayfit_engine::runtime;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::guard::Guard;
use crate::site::Site;
use crate::{jobs_api, routes};

/// A client has this long to send a request's head, counted from the last reply.
const HEAD: Duration = Duration::from_secs(10);
/// After this a connection takes no more requests.
const KEPT_OPEN: Duration = Duration::from_secs(30);
/// Then its last request has this long to be sent, answered and read.
const LAST_REQUEST: Duration = Duration::from_secs(60);
/// A package of 100 MiB takes this long at about a megabit a second.
const LAST_UPLOAD: Duration = Duration::from_secs(900);

/// Serves the site on this thread until `stop` comes.
pub fn serve(listener: net::TcpListener, site: Site, mut guard: Guard, stop: &CancellationToken) -> io::Result<()> {
    guard.queue = site.queue.clone();
    let jobs_api = site.queue.clone().map(|queue| jobs_api::routes(queue, site.clone()));
    serve_routes(listener, routes::guarded(routes::all(site), jobs_api.unwrap_or_default(), guard), stop)
}

pub(crate) fn serve_routes(listener: net::TcpListener, routes: Router, stop: &CancellationToken) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    runtime::block_on(async {
        stop.run_until_cancelled(accept(TcpListener::from_std(listener)?, routes)).await;
        Ok(())
    })?
}

async fn accept(mut listener: TcpListener, routes: Router) -> Infallible {
    loop {
        // axum's accept waits out a failure, such as too many open files.
        let (client, _) = Listener::accept(&mut listener).await;
        tokio::spawn(answer(client, routes.clone()));
    }
}

async fn answer(client: TcpStream, routes: Router) {
    let is_uploading = Arc::new(AtomicBool::new(false));
    let (routes, noted) = (TowerToHyperService::new(routes), is_uploading.clone());
    // A request that the guard refuses is answered at once, so only a user can keep a PUT open.
    let service = service_fn(move |request: Request<Incoming>| {
        noted.store(request.method() == Method::PUT, Ordering::Relaxed);
        routes.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD)
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    if timeout(KEPT_OPEN, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ =
            timeout(if is_uploading.load(Ordering::Relaxed) { LAST_UPLOAD } else { LAST_REQUEST }, connection).await;
    }
}
