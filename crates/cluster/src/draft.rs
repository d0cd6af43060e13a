//! Files that are written whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A file's next contents, on the disk beside it. Dropping it leaves no trace.
pub struct Draft {
    path: PathBuf,
    file: NamedTempFile,
}

impl Draft {
    /// It has the old file's permissions, or else only its owner can read it.
    pub fn new(path: &Path, contents: &[u8]) -> io::Result<Self> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let file = NamedTempFile::new_in(path.parent().unwrap_or(&path));
        // The library's message names the draft, which means nothing to the user.
        let mut file = file.map_err(|error| io::Error::from(error.kind()))?;
        file.as_file_mut().write_all(contents)?;
        path.metadata().map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        file.as_file().sync_all()?;
        Ok(Self { path, file })
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.persist(self.path).map(drop).map_err(|error| error.error)
    }
}

/// A device or a pipe is written to, never replaced.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, contents);
    }
    Draft::new(path, contents)?.commit()
}
