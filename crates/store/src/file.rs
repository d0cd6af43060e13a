//! The state folder, and the formats of the files in it.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::Error;

/// One kind of file in the state folder.
pub struct Format {
    name: &'static str,
    lock: &'static str,
    application_id: u32,
    version: u32,
    schema: &'static str,
    pragmas: &'static str,
}

/// Each id is four letters in ASCII, starting with "ray".
pub const HISTORY: Format = Format {
    name: "history.sqlite3",
    lock: "lock",
    application_id: 0x7261_7966,
    version: 1,
    schema: include_str!("schema.sql"),
    pragmas: "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8000000;",
};

/// What is acknowledged must outlive a power cut, and what is deleted must be in no file. A write-ahead log would keep it.
const DURABLE: &str = "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;";

pub const QUEUE: Format = Format {
    name: "queue.sqlite3",
    lock: "queue.lock",
    application_id: 0x7261_7971,
    version: 1,
    schema: include_str!("queue.sql"),
    pragmas: DURABLE,
};

pub const PACKAGES: Format = Format {
    name: "packages.sqlite3",
    lock: "packages.lock",
    application_id: 0x7261_7970,
    version: 1,
    schema: include_str!("packages.sql"),
    pragmas: DURABLE,
};

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// Opens a file for writing, and makes it if need be. The file that it also returns keeps other writers out.
pub fn open_to_write(folder: &Path, format: &Format) -> Result<(Connection, File), Error> {
    let unusable = |source| Error::File { path: folder.to_owned(), source };
    let (mut folders, mut files) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        // SQLite gives its log and its index the mode of the database.
        files.mode(0o600);
    }
    folders.recursive(true).create(folder).map_err(unusable)?;
    let lock = files.create(true).append(true).open(folder.join(format.lock)).map_err(unusable)?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Error::InUse(folder.to_owned()),
        TryLockError::Error(source) => unusable(source),
    })?;

    let path = folder.join(format.name);
    files.open(&path).map_err(unusable)?;
    // A file that was copied here may be open to others.
    #[cfg(unix)]
    std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).map_err(unusable)?;
    let database = Connection::open(&path)?;
    if !has_tables(&database, &path, format)? {
        let Format { application_id, version, schema, .. } = format;
        let marks = format!("PRAGMA application_id = {application_id}; PRAGMA user_version = {version};");
        database.execute_batch(&format!("BEGIN; {schema} {marks} COMMIT;"))?;
    }
    database.execute_batch(format.pragmas)?;
    database.set_prepared_statement_cache_capacity(32);
    Ok((database, lock))
}

/// Opens a history for reading, which a server may be writing.
pub fn open_to_read(folder: &Path) -> Result<Connection, Error> {
    let path = folder.join(HISTORY.name);
    if !path.try_exists().map_err(|source| Error::File { path: folder.to_owned(), source })? {
        return Err(Error::Missing(folder.to_owned()));
    }
    let database =
        Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    if has_tables(&database, &path, &HISTORY)? { Ok(database) } else { Err(Error::Missing(folder.to_owned())) }
}

/// Returns false for an empty database, and fails for any that this release must not touch.
fn has_tables(database: &Connection, path: &Path, format: &Format) -> Result<bool, Error> {
    database.busy_timeout(BUSY_TIMEOUT)?;
    let query = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    match database.query_row(query, [], |row| <(u32, u32, u32)>::try_from(row)) {
        Ok((0, 0, 0)) => Ok(false),
        Ok((id, version, _)) if (id, version) == (format.application_id, format.version) => Ok(true),
        Ok((id, version, _)) if id == format.application_id => Err(Error::TooNew { path: path.to_owned(), version }),
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => Err(error.into()),
        _ => Err(Error::Foreign(path.to_owned())),
    }
}
