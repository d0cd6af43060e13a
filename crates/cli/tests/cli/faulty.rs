//! Servers that answer as an empty cluster would, until one call goes wrong.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::Poll;
use std::thread;

use axum::body::Bytes;
use axum::http::{HeaderMap, Response};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    StallsBefore,
    StallsWithin,
    /// It hangs up in the middle of the reply.
    Cut,
    /// The reply ends in good order, in the middle of its message.
    Short,
}

pub const FAULTS: [Fault; 4] = [Fault::StallsBefore, Fault::StallsWithin, Fault::Cut, Fault::Short];

pub struct Server {
    pub address: String,
    /// One for each call that has gone wrong.
    pub faults: Receiver<()>,
}

pub fn sound_gcs() -> Server {
    gcs("no such call", Fault::Cut)
}

pub fn gcs(call: &'static str, fault: Fault) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (tell, faults)) = (listener.local_addr().unwrap().to_string(), mpsc::channel());
    thread::spawn(move || {
        for caller in listener.incoming().flatten() {
            let tell = tell.clone();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
            thread::spawn(move || runtime.block_on(answer(caller, call, fault, tell)));
        }
    });
    Server { address, faults }
}

async fn answer(caller: TcpStream, call: &str, fault: Fault, tell: Sender<()>) -> Option<()> {
    caller.set_nodelay(true).and(caller.set_nonblocking(true)).ok()?;
    let mut connection = h2::server::handshake(tokio::net::TcpStream::from_std(caller).ok()?).await.ok()?;
    let (mut calls, mut bodies) = (Vec::new(), Vec::new());
    while let Some(Ok((request, mut reply))) = connection.accept().await {
        let fault = request.uri().path().ends_with(call).then_some(fault);
        if fault != Some(Fault::StallsBefore) {
            let head = Response::builder().header("content-type", "application/grpc").body(()).unwrap();
            let mut body = reply.send_response(head, false).ok()?;
            // A flag and a length, and then no message.
            body.send_data(Bytes::from(vec![0, 0, 0, 0, if fault.is_some() { 9 } else { 0 }]), false).ok()?;
            if matches!(fault, None | Some(Fault::Short)) {
                body.send_trailers(HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())])).ok()?;
            }
            bodies.push(body);
        }
        calls.push((request, reply));
        if fault.is_some() {
            let _ = tell.send(());
        }
        if fault == Some(Fault::Cut) {
            // Polled once more, it sends what it has.
            let _ = std::future::poll_fn(|context| Poll::Ready(connection.poll_closed(context))).await;
            break;
        }
    }
    Some(())
}

/// A dashboard or an API server. It gives its version, and every other call goes wrong.
pub fn http(fault: Fault) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (tell, faults)) = (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    thread::spawn(move || {
        let mut open = Vec::new();
        for mut caller in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&caller).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let is_greeting = head.first().is_some_and(|line| line.contains("/api/version"));
            let (body, missing) = match fault {
                _ if is_greeting => (r#"{"ray_version": "2.61.0"}"#, 0),
                Fault::Short => (r#"{"items": [], "data": {"#, 0),
                _ => ("{}", 9),
            };
            if is_greeting || fault != Fault::StallsBefore {
                let length = body.len() + missing;
                let _ =
                    write!(caller, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}");
            }
            if !is_greeting {
                let _ = tell.send(());
                open.extend(matches!(fault, Fault::StallsBefore | Fault::StallsWithin).then_some(caller));
            }
        }
    });
    Server { address, faults }
}
