//! Where history is kept when only the dashboard can be reached.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use crate::Error;

pub struct LocalStore {
    pub path: PathBuf,
}

impl LocalStore {
    /// One address can lead to many clusters, through port-forwards, so the file goes by the head node's id.
    pub fn of(head: &str) -> Option<Self> {
        let state = std::env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("rayfit");
        let name: String = head.chars().filter(char::is_ascii_hexdigit).take(16).collect();
        Some(Self { path: folder.join(format!("applications-{name}.json")) })
    }

    fn failed(&self, error: &io::Error) -> Error {
        Error::Store(format!("cannot use {}: {}", self.path.display(), error.kind()))
    }

    pub fn load(&self) -> Result<Vec<u8>, Error> {
        match fs::read(&self.path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(Vec::new())
            }
            read => read.map_err(|error| self.failed(&error)),
        }
    }

    /// Whole or not at all, and readable only by its owner.
    pub fn save(&self, bytes: &[u8]) -> Result<(), Error> {
        let save = || {
            let mut draft = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
            draft.write_all(bytes)?;
            draft.as_file().sync_all()?;
            draft.persist(&self.path).map(drop).map_err(|error| error.error)
        };
        save().map_err(|error| self.failed(&error))
    }

    /// Held until the file is dropped or the process ends.
    pub fn lock(&self) -> Result<File, Error> {
        let lock = || {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            let file = File::create(self.path.with_extension("lock"))?;
            file.lock().map(|()| file)
        };
        lock().map_err(|error| self.failed(&error))
    }
}
