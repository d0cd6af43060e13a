use std::time::SystemTime;

use crate::report::Logged;
use crate::report::scale::Event;
use crate::terminal;

pub struct Log {
    is_json: bool,
    standing: Vec<Event>,
}

impl Log {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, standing: Vec::new() }
    }

    pub fn say(&self, event: &Event) {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let line = match self.is_json {
            true => terminal::json_line(&Logged { schema: 1, time: &time, entry: event }),
            false => terminal::lines(&[format!("{time} {}", event.summary)]),
        };
        // A cluster is not left unscaled, or ended, because its log cannot be written.
        let _ = terminal::print(&line);
    }

    /// What holds now. Each is said once for as long as it does.
    pub fn standing(&mut self, events: Vec<Event>) {
        events.iter().filter(|event| !self.standing.contains(event)).for_each(|event| self.say(event));
        self.standing = events;
    }

    pub fn conflict(&self) {
        self.say(&Event::new("conflict", "The RayCluster changed meanwhile; deciding again."));
    }
}
