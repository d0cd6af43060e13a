//! The server must outlive a panic in one request, one paste or one poll, and never call an old view live.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use rayfit_core::model::Snapshot;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::site::{Shown, View};
use crate::{Access, Guard, Site, connections, feed, routes};

/// Serves the routes for as long as `client` runs.
fn with_server(routes: Router, client: impl FnOnce(SocketAddr)) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    let guard = Guard::new(Access { token: None, is_public: false, hosts: Vec::new() }, address.ip()).unwrap();
    let stop = CancellationToken::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            connections::serve_routes(listener, routes::guarded(routes, Router::new(), guard), &stop).unwrap()
        });
        let _stop_at_the_end = stop.clone().drop_guard();
        client(address);
    });
}

fn ask(address: SocketAddr, request_line: &str, body: &str) -> String {
    let mut client = TcpStream::connect(address).unwrap();
    let headers = "Host: localhost\r\nConnection: close\r\nContent-Type: application/x-www-form-urlencoded";
    write!(client, "{request_line} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut reply = String::new();
    client.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn a_request_that_panics_gets_status_500_and_the_next_is_served() {
    let routes = Router::new().route("/panic", get(async || assert!("".parse::<u8>().is_ok()))).route("/", get("fine"));
    with_server(routes, |address| {
        let reply = ask(address, "GET /panic", "");
        assert!(reply.starts_with("HTTP/1.1 500") && reply.contains("content-security-policy"), "{reply}");
        assert!(ask(address, "GET /", "").ends_with("fine"));
    });
}

#[cfg(unix)]
#[test]
fn so_does_a_paste_whose_process_panics() {
    let paste_command = || {
        let mut command = Command::new("sh");
        command.args(["-c", "cat > /dev/null; echo panicked at the pasted text >&2; exit 101"]);
        Ok(command)
    };
    with_server(
        routes::all(Site { views: feed::saved(Snapshot::default()), history: None, queue: None, paste_command }),
        |address| {
            // There are more pastes than slots, so a slot that is not given back would show.
            for _ in 0..3 {
                let reply = ask(address, "POST /", "text=anything");
                assert!(reply.starts_with("HTTP/1.1 500") && !reply.contains("pasted text"), "{reply}");
            }
            assert!(ask(address, "GET /api/why", "").starts_with("HTTP/1.1 200"));
        },
    );
}

#[test]
fn a_poll_that_panics_marks_the_page_out_of_date_and_is_tried_again() {
    let (sender, views) = watch::channel(Shown::default());
    let mut attempts = 0;
    let trouble = feed::outlive_panics(&sender, Duration::ZERO, || {
        attempts += 1;
        assert!(attempts > 1);
        views.borrow().trouble.clone()
    });
    assert!(trouble.is_some());
}

#[test]
fn a_view_that_is_not_replaced_in_time_is_out_of_date() {
    let mut shown = feed::saved(Snapshot::default()).borrow().clone();
    let view = Arc::into_inner(shown.view.take().unwrap()).unwrap();
    shown.view = Some(Arc::new(View { seen_at: Some(tokio::time::Instant::now() - Duration::from_secs(60)), ..view }));
    for (max_age, is_current) in [(17, false), (3_600, true)] {
        let views = watch::channel(Shown { max_age: Duration::from_secs(max_age), ..shown.clone() }).1;
        let site = Site { views, history: None, queue: None, paste_command: || Ok(Command::new("unused")) };
        assert_eq!(site.shown().current().is_some(), is_current);
    }
}
