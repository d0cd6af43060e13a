//! The packages that clients have uploaded. Ray drops a package after ten minutes, and a job may wait far longer.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use rayfit_core::model::Millis;
use rusqlite::{Connection, OptionalExtension};

use crate::{Error, file};

/// The file of packages.
pub struct Packages {
    database: Connection,
    _lock: File,
}

impl Packages {
    /// Opens the file in a folder, and makes it if need be.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let (database, _lock) = file::open_to_write(folder, &file::PACKAGES)?;
        Ok(Self { database, _lock })
    }

    /// Notes that a package is wanted, and returns whether it is here.
    pub fn touch(&self, name: &str, now: Millis) -> Result<bool, Error> {
        Ok(self.database.execute("UPDATE packages SET used_at = ? WHERE name = ?", (now, name))? > 0)
    }

    /// Stores a package that is not here yet.
    pub fn put(&mut self, name: &str, bytes: &[u8], now: Millis) -> Result<(), Error> {
        let transaction = self.database.transaction()?;
        transaction.execute("INSERT INTO packages VALUES (?, ?, ?)", (name, bytes.len(), now))?;
        transaction.execute("INSERT INTO contents VALUES (?, ?)", (name, bytes))?;
        Ok(transaction.commit()?)
    }

    /// Reads a package.
    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.database.query_row("SELECT bytes FROM contents WHERE name = ?", [name], |row| row.get(0)).optional()?)
    }

    /// Adds up the packages' sizes.
    pub fn size(&self) -> Result<u64, Error> {
        Ok(self.database.query_row("SELECT coalesce(sum(size), 0) FROM packages", [], |row| row.get(0))?)
    }

    /// Deletes the packages that were last wanted before a moment, but for those that are needed.
    pub fn forget_before(&mut self, moment: Millis, needed: &HashSet<String>) -> Result<(), Error> {
        let transaction = self.database.transaction()?;
        let old = "SELECT name FROM packages WHERE used_at < ?";
        let old: Vec<String> =
            transaction.prepare(old)?.query_map([moment], |row| row.get(0))?.collect::<Result<_, _>>()?;
        for name in old.iter().filter(|name| !needed.contains(*name)) {
            transaction.execute("DELETE FROM packages WHERE name = ?", [name])?;
            transaction.execute("DELETE FROM contents WHERE name = ?", [name])?;
        }
        Ok(transaction.commit()?)
    }
}
