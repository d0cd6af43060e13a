//! Writes to the terminal, and asks the user.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use rayfit_report::escape::{defused, printable};
use rayfit_report::{json, text};
use serde::Serialize;

use crate::args::Form;
use crate::failure::Failure;

#[derive(PartialEq, Eq)]
pub enum Reader {
    Listening,
    /// The pipe is closed, as after `| head`. That is no failure.
    Gone,
}

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

/// Whether anything has been sent to standard output.
pub fn has_printed() -> bool {
    HAS_PRINTED.load(Ordering::Relaxed)
}

pub fn print(text: &str) -> Result<Reader, Failure> {
    write_out(&defused(text))
}

/// Prints a report. `lay_out` gives its text for a width.
pub fn print_report<R: Serialize>(
    report: &R,
    form: Form,
    lay_out: impl Fn(&R, usize) -> String,
) -> Result<Reader, Failure> {
    print(&match form {
        Form::Text => lay_out(report, width()),
        Form::Json => json::pretty(report),
        Form::JsonWithText => json::with_text(report, &lay_out(report, width())),
    })
}

/// Prints lines that a CI runner is meant to act on.
pub fn print_annotations(annotations: &[String]) -> Result<Reader, Failure> {
    write_out(&lines(annotations))
}

fn write_out(text: &str) -> Result<Reader, Failure> {
    HAS_PRINTED.store(true, Ordering::Relaxed);
    let write = || {
        // On Windows this also makes the console understand what follows.
        let mut out = anstream::stdout().lock();
        // Turning colour off must not turn this off too.
        let rest = text.strip_prefix(CLEAR_SCREEN);
        rest.map_or(Ok(()), |_| io::stdout().write_all(CLEAR_SCREEN.as_bytes()))?;
        out.write_all(rest.unwrap_or(text).as_bytes()).and_then(|()| out.flush())
    };
    match write() {
        Ok(()) => Ok(Reader::Listening),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(source) => Err(Failure::Output { target: "to standard output".to_owned(), source }),
    }
}

/// For the only record of a change that has been made. If it cannot be printed, standard error gets it.
pub fn print_record(text: &str) -> Result<Reader, Failure> {
    let printed = print(text);
    if !matches!(printed, Ok(Reader::Listening)) {
        aside(text);
    }
    printed
}

/// As much of the text as fits the window.
pub fn on_cleared_screen(text: &str) -> String {
    let height =
        terminal_size::terminal_size().map_or(usize::MAX, |(_, height)| usize::from(height.0).saturating_sub(2).max(1));
    let shown: Vec<&str> = text.lines().take(height).collect();
    let rest = if text.lines().count() > height { "... the same command without --watch shows the rest\n" } else { "" };
    format!("{CLEAR_SCREEN}{}\n{rest}", shown.join("\n"))
}

/// A whole report, beside another program's output.
pub fn aside(text: &str) {
    let _ = anstream::stderr().write_all(defused(text).as_bytes());
}

pub fn inform(message: &str) {
    // With standard error gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{}", defused(&printable(message)));
}

/// `None` for `q`, and at the end of the input.
pub fn confirm(question: &str) -> Option<bool> {
    write!(io::stderr(), "\n{} ", printable(question)).ok()?;
    let answer = io::stdin().lines().next()?.ok()?.trim().to_lowercase();
    (answer != "q").then(|| answer == "y" || answer == "yes")
}

pub fn complain(failure: &impl Display) {
    inform(&format!("error: {failure}"));
}

pub fn lines(lines: &[String]) -> String {
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// Returns the width of the terminal on standard output, or a default.
pub fn width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(text::DEFAULT_WIDTH, |(width, _)| width.0.into())
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}
