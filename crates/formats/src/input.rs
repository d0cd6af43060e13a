use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use rayfit_core::model::Snapshot;

use crate::snapshot_file::{self, SnapshotError};
use crate::text::Facts;

/// Enough of a file's start to tell what it is.
const SNIFFED: u64 = 1024;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot read {file}: {source}")]
    Unreadable { file: String, source: io::Error },
    #[error("{file}: {source}")]
    Snapshot { file: String, source: SnapshotError },
    #[error("{0} is a snapshot, which is complete by itself: give it alone")]
    SnapshotAmongOthers(String),
    #[error("{} {}", .files.join(", "), .what)]
    NothingToRead { files: Vec<String>, what: &'static str },
}

/// The files given to one command, read in turn.
#[derive(Default)]
pub struct Inputs {
    files: Vec<String>,
    snapshot: Option<(String, Snapshot)>,
    facts: Facts,
    has_text: bool,
    has_binary: bool,
}

impl Inputs {
    pub fn read(&mut self, file: &str, bytes: impl Read) -> Result<(), InputError> {
        let unreadable = |source| InputError::Unreadable { file: file.to_owned(), source };
        let mut decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut start = Vec::new();
        (&mut decoded).take(SNIFFED).read_to_end(&mut start).map_err(unreadable)?;
        let is_snapshot = snapshot_file::is_start_of_one(&start);
        self.has_text |= !start.trim_ascii().is_empty();
        self.has_binary |= start.contains(&0);
        self.files.push(file.to_owned());

        let whole = Cursor::new(start).chain(decoded);
        if !is_snapshot {
            return self.facts.scan(file, whole).map_err(unreadable);
        }
        let snapshot =
            snapshot_file::read(whole).map_err(|source| InputError::Snapshot { file: file.to_owned(), source })?;
        self.snapshot = Some((file.to_owned(), snapshot));
        Ok(())
    }

    pub fn into_snapshot(self) -> Result<Snapshot, InputError> {
        match self.snapshot {
            Some((file, _)) if self.files.len() > 1 => Err(InputError::SnapshotAmongOthers(file)),
            Some((_, snapshot)) => Ok(snapshot),
            None => self.facts.into_snapshot().ok_or_else(|| {
                let what = match (self.has_text, self.has_binary, self.files.len()) {
                    (false, _, 1) => "is empty",
                    (_, true, 1) => "is not text",
                    (_, _, 1) => "has nothing about Ray's resources",
                    _ => "have nothing about Ray's resources",
                };
                InputError::NothingToRead { files: self.files, what }
            }),
        }
    }
}
