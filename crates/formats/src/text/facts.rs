use std::io::{self, Read};

use rayfit_core::model::Snapshot;

use super::merge;
use super::passage::Passage;
use super::readers::status::{self, Status};

/// What the text read so far says.
#[derive(Default)]
pub struct Facts {
    pub(super) status: Option<Status>,
}

impl Facts {
    pub fn scan(&mut self, file: &str, mut input: impl Read) -> io::Result<()> {
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        let mut passage = Passage::new(file);
        for (line, number) in String::from_utf8_lossy(&bytes).lines().zip(1..) {
            passage.push(number, line);
        }
        status::read(&passage, self);
        Ok(())
    }

    /// `None` if the text said nothing about Ray's resources.
    pub fn into_snapshot(self) -> Option<Snapshot> {
        merge::snapshot(self)
    }
}
