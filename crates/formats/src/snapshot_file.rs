//! The file that `rayfit snapshot` writes: JSON, led by its format version.

use std::io::{self, Read, Write};

use rayfit_core::model::Snapshot;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

pub const VERSION: u64 = 1;
const OPENING: &[u8] = br#"{"rayfit_snapshot""#;

#[derive(Serialize, Deserialize)]
struct File<Body> {
    rayfit_snapshot: u64,
    snapshot: Body,
}

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("the snapshot is cut off; copy it again, or take another with `rayfit snapshot -o FILE`")]
    CutOff,
    #[error("the snapshot has format version {0} and this rayfit reads up to {VERSION}; upgrade rayfit")]
    Newer(u64),
    #[error("the snapshot is damaged: {0}")]
    Damaged(serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<serde_json::Error> for SnapshotError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::CutOff } else { Self::Damaged(error) }
    }
}

pub fn write(snapshot: &Snapshot, mut out: impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut out, &File { rayfit_snapshot: VERSION, snapshot })?;
    writeln!(out)
}

pub fn read(mut input: impl Read) -> Result<Snapshot, SnapshotError> {
    let mut json = Vec::new();
    input.read_to_end(&mut json)?;
    match serde_json::from_slice::<File<IgnoredAny>>(&json)?.rayfit_snapshot {
        version if version > VERSION => Err(SnapshotError::Newer(version)),
        _ => Ok(serde_json::from_slice::<File<Snapshot>>(&json)?.snapshot),
    }
}

/// True also of a file cut off within its first key.
pub(crate) fn is_start_of_one(start: &[u8]) -> bool {
    let start: Vec<u8> = start.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(OPENING.len()).collect();
    !start.is_empty() && OPENING.starts_with(&start)
}
