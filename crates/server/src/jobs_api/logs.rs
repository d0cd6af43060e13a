//! A job's log, whole or as a stream.

use std::time::Duration;

use axum::Extension;
use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use axum::extract::{Path, State, WebSocketUpgrade};
use rayfit_engine::history::now;
use rayfit_engine::queue::LogPart;
use rayfit_report::queue as words;
use tokio::sync::mpsc;

use super::{Asker, Reply, Shared, json};

/// A job can wait in silence for hours, and a proxy would close the connection.
const PING_EVERY: Duration = Duration::from_secs(20);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// A client sends nothing but answers to pings.
const LARGEST_MESSAGE: usize = 1024;

pub async fn whole(State(queue): Shared, Extension(caller): Asker, Path(id): Path<String>) -> Reply {
    let parts = queue.log(queue.find_log(&caller, &id).await?).await?;
    Ok(json(&serde_json::json!({"logs": parts.into_iter().map(|part| words::log(part, now())).collect::<String>()})))
}

pub async fn tail(
    State(queue): Shared,
    Extension(caller): Asker,
    Path(id): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Reply {
    let found = queue.find_log(&caller, &id).await?;
    let upgrade =
        upgrade.max_message_size(LARGEST_MESSAGE).max_frame_size(LARGEST_MESSAGE).read_buffer_size(LARGEST_MESSAGE);
    Ok(upgrade.on_upgrade(async move |socket| {
        let (sender, parts) = mpsc::channel(1);
        let following = async {
            queue.follow(found, sender).await;
            std::future::pending().await
        };
        tokio::select! {
            _ = pass_on(parts, socket) => {}
            () = following => {}
        }
    }))
}

/// Sends the parts until they end, or until the client leaves.
async fn pass_on(mut parts: mpsc::Receiver<LogPart>, mut socket: WebSocket) -> Option<()> {
    loop {
        let message = tokio::select! {
            part = parts.recv() => match part {
                Some(part) => Message::text(words::log(part, now())),
                None => break,
            },
            received = socket.recv() => {
                received?.ok()?;
                continue;
            }
            () = tokio::time::sleep(PING_EVERY) => Message::Ping(Default::default()),
        };
        socket.send(message).await.ok()?;
    }
    socket.send(Message::Close(Some(CloseFrame { code: close_code::NORMAL, reason: "".into() }))).await.ok()?;
    let answered = async { while let Some(Ok(_)) = socket.recv().await {} };
    tokio::time::timeout(CLOSE_TIMEOUT, answered).await.ok()
}
