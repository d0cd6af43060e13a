use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use rayfit_formats::snapshot_file;

use super::{Outcome, live};
use crate::failure::Failure;
use crate::{args, terminal};

pub fn run(args: &args::Snapshot) -> Outcome {
    let snapshot = live::snapshot(&args.live)?;
    let target = args.output.to_string_lossy();
    let mut json = Vec::new();
    let written = snapshot_file::write(&snapshot, &mut json).and_then(|()| match &*target {
        "-" => io::stdout().write_all(terminal::escaped(String::from_utf8_lossy(&json).trim_end()).as_bytes()),
        _ => replace(&args.output, &json),
    });
    written.map_err(|source| Failure::Output { target: target.to_string(), source })?;
    if target != "-" {
        terminal::inform(&format!("Saved {target}. Read it with `rayfit why`."));
    }
    Ok(ExitCode::SUCCESS)
}

/// Leaves either the old file or the whole new one.
fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    // A device or a pipe is written to, never replaced.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, contents);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path));
    // The library's message names the draft, which means nothing to the user.
    let mut draft = draft.map_err(|error| io::Error::from(error.kind()))?;
    draft.as_file_mut().write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}
