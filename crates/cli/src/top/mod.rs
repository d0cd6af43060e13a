//! The full-screen view. A thread talks to the cluster, so that keys work while it is slow.

mod draw;
mod feed;
mod keys;
mod state;
#[cfg(test)]
mod tests;

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use crate::args::Top;
use crate::commands::Outcome;
use crate::commands::stop::{HANG_UP, Stop};
use crate::failure::Failure;
use feed::Feed;
use keys::Effect;
use state::State;

pub fn run(args: &Top) -> Outcome {
    if !crate::terminal::is_interactive() {
        return Err(Failure::Usage("top needs a terminal; `rayfit status --usage` prints the same once".to_owned()));
    }
    // An unreachable cluster is reported on the ordinary screen.
    let (feed, view) = Feed::start(args)?;
    let stop = Stop::on_signals(HANG_UP)?;
    // This also restores the terminal on a panic.
    let shown = ratatui::try_init().and_then(|mut terminal| show(&mut terminal, State::new(view), &feed, &stop));
    let restored = ratatui::try_restore();
    feed.finish();
    shown.and(restored).map_err(|source| Failure::Output { target: "to the terminal".to_owned(), source })?;
    Ok(ExitCode::SUCCESS)
}

fn show(terminal: &mut DefaultTerminal, mut state: State, feed: &Feed, stop: &Stop) -> io::Result<()> {
    let mut is_stale = true;
    while !stop.has_come() {
        for news in feed.news() {
            state.hear(news);
            is_stale = true;
        }
        if std::mem::take(&mut is_stale) {
            terminal.draw(|frame| draw::draw(frame, &mut state))?;
        }
        if !event::poll(Duration::from_millis(100))? {
            continue;
        }
        is_stale = true;
        let Event::Key(key) = event::read()? else { continue };
        match Some(key).filter(|key| key.kind != KeyEventKind::Release).and_then(|key| keys::press(&mut state, key)) {
            Some(Effect::Quit) => break,
            Some(Effect::Ask(order)) => feed.ask(order),
            None => {}
        }
    }
    Ok(())
}
