//! Where the scripts and configs that a script names are read from.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use encoding_rs::UTF_8;
use rawzip::{CompressionMethod, ZipArchive};

use crate::limits;

const ENDINGS: [&str; 5] = [".sh", ".bash", ".env", ".yaml", ".yml"];

/// A script's working directory.
#[derive(Clone)]
pub enum Folder {
    Disk(PathBuf),
    /// The scripts and configs of a job's `working_dir`, by their paths. No file of this machine is opened for it.
    Package(Arc<BTreeMap<PathBuf, String>>),
}

impl Folder {
    /// Reads a package as Ray's client makes it, which is a zip without compression. What cannot be read is left out.
    pub fn of_package(zip: &[u8]) -> Self {
        let (mut files, mut size) = (BTreeMap::new(), 0);
        if let Ok(archive) = ZipArchive::from_slice(zip) {
            let mut entries = archive.entries();
            while let Ok(Some(entry)) = entries.next_entry() {
                let (Ok(path), Ok(stored)) = (entry.file_path().try_normalize(), archive.get_entry(entry.wayfinder()))
                else {
                    continue;
                };
                let (path, bytes): (&str, _) = (path.as_ref(), stored.data());
                let is_wanted = ENDINGS.iter().any(|ending| path.ends_with(ending))
                    && entry.compression_method() == CompressionMethod::STORE
                    && limits::SCRIPT.check(bytes.len()).and(limits::FILE.check(size + bytes.len())).is_ok();
                if is_wanted {
                    size += bytes.len();
                    files.insert(PathBuf::from(path), UTF_8.decode(bytes).0.into_owned());
                }
            }
        }
        Self::Package(Arc::new(files))
    }

    /// Finds a file in the folder or, on a disk, at `elsewhere`. The result is for [`Self::read`].
    pub fn find(&self, relative: &str, elsewhere: &str) -> Option<PathBuf> {
        match self {
            Self::Disk(folder) => [folder.join(relative), elsewhere.into()].into_iter().find(|path| path.is_file()),
            Self::Package(_) => Some(relative.into()),
        }
    }

    /// Reads a file that was found, or one beside it.
    pub fn read(&self, path: &Path) -> Option<String> {
        match self {
            Self::Disk(_) => path.is_file().then(|| limits::SCRIPT.read_text(path).ok())?,
            Self::Package(files) => {
                let mut plain = PathBuf::new();
                for component in path.components() {
                    match component {
                        Component::CurDir => {}
                        Component::ParentDir => plain.pop().then_some(())?,
                        _ => plain.push(component),
                    }
                }
                files.get(&plain).cloned()
            }
        }
    }
}
