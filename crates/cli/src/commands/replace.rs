use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// Leaves either the old file or the whole new one, with the old one's permissions.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let old = path.metadata().ok();
    // A device or a pipe is written to, never replaced.
    if old.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fs::write(path, contents);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path));
    // The library's message names the draft, which means nothing to the user.
    let mut draft = draft.map_err(|error| io::Error::from(error.kind()))?;
    draft.as_file_mut().write_all(contents)?;
    old.map_or(Ok(()), |old| draft.as_file().set_permissions(old.permissions()))?;
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}
