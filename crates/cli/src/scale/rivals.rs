//! Whether another autoscaler is at work. Each leaves a mark in the GCS that changes while it lives.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use rayfit_cluster::Traces;

/// Ray's rounds are 5 s apart, and rayfit's at most 3 s.
const RIVALS: [(&str, Duration); 3] = [
    ("Ray's own autoscaler", Duration::from_secs(12)),
    ("Ray's own autoscaler, or the monitor of a head started without --no-monitor,", Duration::from_secs(12)),
    ("another rayfit", Duration::from_secs(6)),
];

pub struct Rivals {
    pub me: String,
    marks: [Option<Mark>; 3],
    has_looked: bool,
}

#[derive(Clone, Copy)]
struct Mark {
    value: u64,
    since: Instant,
    has_changed: bool,
}

pub enum Turn {
    Mine,
    Free,
    /// Its mark has been seen once, and may be a dead one's.
    Perhaps(&'static str),
    Taken(&'static str),
}

impl Rivals {
    pub fn new() -> Self {
        // In containers every process is number 1.
        let me = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        Self { me, marks: [None; 3], has_looked: false }
    }

    pub fn turn(&mut self, traces: &Traces) -> Turn {
        let (record, [v1, v2]) = (&traces.record, traces.rays_rounds);
        let other = (!record.holder.is_empty() && record.holder != self.me).then_some(record.beat);
        let mut turn = if record.holder == self.me { Turn::Mine } else { Turn::Free };
        for ((mark, value), (who, quiet)) in self.marks.iter_mut().zip([v1, v2, other]).zip(RIVALS) {
            let new = |value| Mark { value, since: Instant::now(), has_changed: self.has_looked };
            *mark = value.map(|value| mark.filter(|mark| mark.value == value).unwrap_or_else(|| new(value)));
            match mark.filter(|mark| mark.since.elapsed() < quiet) {
                Some(Mark { has_changed: true, .. }) => turn = Turn::Taken(who),
                Some(_) if !matches!(turn, Turn::Taken(_)) => turn = Turn::Perhaps(who),
                _ => {}
            }
        }
        self.has_looked = true;
        turn
    }
}
