//! The full-screen view. A thread talks to the cluster, so that keys work while it is slow.

mod draw;
mod feed;
mod keys;
mod state;
#[cfg(test)]
mod tests;

use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use rayfit_cluster::system::HANG_UP;

use crate::args::Top;
use crate::commands::Outcome;
use crate::commands::stop::Stop;
use crate::failure::Failure;
use feed::Feed;
use keys::Effect;
use state::State;

pub fn run(args: &Top) -> Outcome {
    if !crate::terminal::is_interactive() {
        return Err(Failure::Usage("top needs a terminal; `rayfit status --usage` prints the same once".to_owned()));
    }
    let stop = Stop::on_signals(HANG_UP)?;
    // An unreachable cluster is reported on the ordinary screen.
    let (feed, view) = Feed::start(args, &stop)?;
    // This also restores the terminal on a panic.
    let shown = ratatui::try_init().and_then(|terminal| {
        // Dropping it panics if the window has been closed.
        let mut terminal = ManuallyDrop::new(terminal);
        show(&mut terminal, State::new(view), &feed, &stop).and(terminal.show_cursor())
    });
    let restored = ratatui::try_restore();
    feed.finish();
    shown.and(restored).map_err(|source| Failure::Output { target: "to the terminal".to_owned(), source })?;
    Ok(ExitCode::SUCCESS)
}

/// Once the window has been closed, the library's read never returns, so it gets a thread of its own.
fn events() -> io::Result<mpsc::Receiver<io::Result<Event>>> {
    let (sender, events) = mpsc::sync_channel(0);
    thread::Builder::new().spawn(move || while sender.send(event::read()).is_ok() {})?;
    Ok(events)
}

fn show(terminal: &mut DefaultTerminal, mut state: State, feed: &Feed, stop: &Stop) -> io::Result<()> {
    let (events, mut is_stale) = (events()?, true);
    while !stop.has_come() {
        for news in feed.news() {
            state.hear(news);
            is_stale = true;
        }
        if std::mem::take(&mut is_stale) {
            terminal.draw(|frame| draw::draw(frame, &mut state))?;
        }
        let Ok(event) = events.recv_timeout(Duration::from_millis(100)) else { continue };
        is_stale = true;
        let Event::Key(key) = event? else { continue };
        match Some(key).filter(|key| key.kind != KeyEventKind::Release).and_then(|key| keys::press(&mut state, key)) {
            Some(Effect::Quit) => break,
            Some(Effect::Ask(order)) => feed.ask(order),
            None => {}
        }
    }
    Ok(())
}
