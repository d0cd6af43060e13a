//! From paths on the command line to files.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use rayfit_core::model::{Snapshot, Source};
use rayfit_formats::config::{File, Files, Role};
use rayfit_formats::{InputError, snapshot_file};
use walkdir::{DirEntry, WalkDir};

use crate::failure::Failure;

/// The configs, and the snapshot if one was named.
pub fn gather(paths: &[PathBuf]) -> Result<(Files, Option<Snapshot>), Failure> {
    let (mut files, mut snapshot, mut seen) = (Files::default(), None, HashSet::new());
    for (path, role) in paths.iter().map(|path| listed(path)).collect::<Result<Vec<_>, _>>()?.concat() {
        if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            continue;
        }
        let file = match open(&path, role) {
            Err(error) if role == Role::Found && error.kind() == io::ErrorKind::FileTooLarge => {
                crate::terminal::inform(&format!("Skipped {}: {error}.", path.display()));
                continue;
            }
            file => file.map_err(|source| unreadable(&path, source))?,
        };
        let start = &file.text.as_bytes()[..file.text.len().min(1024)];
        if !snapshot_file::is_start_of_one(start) {
            files.0.push(file);
        } else if role == Role::Given {
            let read = snapshot_file::read(file.text.as_bytes());
            let read = read.map_err(|source| InputError::Snapshot { file: file.name.clone(), source })?;
            if read.source == Source::Text || snapshot.replace(read).is_some() {
                return Err(Failure::Usage(format!("{}: give one snapshot, taken from a live cluster", file.name)));
            }
        }
    }
    Ok((files, snapshot))
}

fn listed(path: &Path) -> Result<Vec<(PathBuf, Role)>, Failure> {
    if !path.is_dir() {
        return Ok(vec![(path.to_owned(), Role::Given)]);
    }
    let is_ours = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules" || name == "site-packages")
    };
    let mut found = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_ours) {
        let entry = entry.map_err(|error| unreadable(path, error.into()))?;
        let ending = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
        if ["yaml", "yml", "json"].iter().any(|known| ending == *known) && entry.path().is_file() {
            found.push((entry.into_path(), Role::Found));
        }
    }
    if found.is_empty() {
        return Err(Failure::Usage(format!("{} has no .yaml, .yml or .json file", path.display())));
    }
    Ok(found)
}

/// `-` is standard input.
pub fn open(path: &Path, role: Role) -> io::Result<File> {
    if path == Path::new("-") { File::read("-", io::stdin().lock()) } else { File::open(path, role) }
}

pub fn unreadable(path: &Path, source: io::Error) -> Failure {
    InputError::Unreadable { file: path.to_string_lossy().into_owned(), source }.into()
}
