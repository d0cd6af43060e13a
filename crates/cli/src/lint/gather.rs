//! From paths on the command line to files.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use rayfit_core::model::{Snapshot, Source};
use rayfit_formats::config::{File, Files, Role};
use rayfit_formats::{InputError, limits, snapshot_file};
use walkdir::{DirEntry, WalkDir};

use crate::failure::Failure;

/// The configs, and the snapshot if one was named.
pub fn gather(paths: &[PathBuf]) -> Result<(Files, Option<Snapshot>), Failure> {
    let (mut files, mut snapshot, mut seen) = (Files::default(), None, HashSet::new());
    for (path, role) in paths.iter().map(|path| listed(path)).collect::<Result<Vec<_>, _>>()?.concat() {
        if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            continue;
        }
        let failed = |source| unreadable(&path, source);
        let (start, whole) = peek(&path).map_err(failed)?;
        if !snapshot_file::is_start_of_one(start.text.as_bytes()) {
            let mut file = File::read(&start.name, whole).map_err(failed)?;
            (file.path, file.role) = ((path != Path::new("-")).then(|| path.clone()), role);
            files.0.push(file);
        } else if role == Role::Given {
            let read = snapshot_file::read(whole);
            let read = read.map_err(|source| InputError::Snapshot { file: start.name.clone(), source })?;
            if read.source == Source::Text || snapshot.replace(read).is_some() {
                return Err(Failure::Usage(format!("{}: give one snapshot, taken from a live cluster", start.name)));
            }
        }
    }
    Ok((files, snapshot))
}

/// Enough of a file's start to tell a snapshot, which may be larger than a config, and then all of it.
fn peek(path: &Path) -> io::Result<(File, impl Read)> {
    const SNIFFED: u64 = 1024;
    let mut source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin().lock()) } else { Box::new(std::fs::File::open(path)?) };
    let mut start = Vec::new();
    (&mut source).take(SNIFFED).read_to_end(&mut start)?;
    Ok((File::read(&path.to_string_lossy(), &start[..])?, Cursor::new(start).chain(source)))
}

fn listed(path: &Path) -> Result<Vec<(PathBuf, Role)>, Failure> {
    if !path.is_dir() {
        return Ok(vec![(path.to_owned(), Role::Given)]);
    }
    let is_ours = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules" || name == "site-packages")
    };
    let (mut found, mut bytes) = (Vec::new(), 0);
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_ours) {
        let entry = entry.map_err(|error| unreadable(path, error.into()))?;
        let ending = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
        if !["yaml", "yml", "json"].iter().any(|known| ending == *known) {
            continue;
        }
        let Some(size) = entry.path().metadata().ok().filter(Metadata::is_file).map(|file| file.len()) else {
            continue;
        };
        if let Err(limit) = limits::FILE.check(size) {
            crate::terminal::inform(&format!("Skipped {}: {limit}.", entry.path().display()));
            continue;
        }
        found.push((entry.into_path(), Role::Found));
        bytes += size;
        let within = limits::FILES.check(found.len()).and(limits::FOLDER.check(bytes));
        within.map_err(|limit| unreadable(path, limit.into()))?;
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
