//! The queue's jobs. Each call is one transaction, which is on the disk when the call returns.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use rayfit_core::model::{Millis, Need};
use rayfit_core::queue::{Stage, Submission};
use rusqlite::{Connection, OptionalExtension, Params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::rows::to_json;
use crate::{Error, file};

/// The file of a queue.
pub struct QueueFile {
    database: Connection,
    _lock: File,
}

impl QueueFile {
    /// Opens the file in a folder, and makes it if need be. It fails if another process has it.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let (database, _lock) = file::open_to_write(folder, &file::QUEUE)?;
        Ok(Self { database, _lock })
    }

    /// Reads every submission.
    pub fn submissions(&self) -> Result<Vec<Submission>, Error> {
        let mut query = self.database.prepare("SELECT submission FROM submissions")?;
        query
            .query_map([], |row| row.get(0))?
            .map(|json: Result<String, _>| Ok(serde_json::from_str(&json?)?))
            .collect()
    }

    /// Adds a submission, with what may be shown of it and with the request to send to Ray.
    pub fn add(&mut self, submission: &Submission, details: &Value, request: &impl Serialize) -> Result<(), Error> {
        let transaction = self.database.transaction()?;
        let id = &submission.id;
        transaction.execute("INSERT INTO submissions VALUES (?, ?, ?)", (id, to_json(submission), to_json(details)))?;
        transaction.execute("INSERT INTO requests VALUES (?, ?)", (id, to_json(request)))?;
        Ok(transaction.commit()?)
    }

    /// Replaces submissions. Of one that has ended, the request is erased and the peak is kept for its entrypoint.
    pub fn update(&mut self, submissions: &[Submission]) -> Result<(), Error> {
        let transaction = self.database.transaction()?;
        for submission in submissions {
            let id = &submission.id;
            transaction.execute("UPDATE submissions SET submission = ? WHERE id = ?", (to_json(submission), id))?;
            match &submission.stage {
                Stage::Waiting => {}
                Stage::Admitted(run) => {
                    let claim = (&run.id, submission.number, run.admitted_at);
                    transaction.execute("INSERT OR IGNORE INTO run_ids VALUES (?, ?, ?)", claim)?;
                }
                Stage::Ended(end) => {
                    transaction.execute("DELETE FROM requests WHERE id = ?", [id])?;
                    if !submission.peak.parts.is_empty() {
                        let team = submission.team.as_deref().unwrap_or_default();
                        let peak = (team, &submission.entrypoint, to_json(&submission.peak), end.at);
                        transaction.execute("INSERT OR REPLACE INTO peaks VALUES (?, ?, ?, ?)", peak)?;
                    }
                }
            }
        }
        Ok(transaction.commit()?)
    }

    /// Deletes submissions that have ended.
    pub fn remove(&mut self, ids: &[String]) -> Result<(), Error> {
        let transaction = self.database.transaction()?;
        ids.iter().try_for_each(|id| transaction.execute("DELETE FROM submissions WHERE id = ?", [id]).map(drop))?;
        Ok(transaction.commit()?)
    }

    /// Deletes the peaks and the ids of runs from before a moment.
    pub fn forget_before(&self, moment: Millis) -> Result<(), Error> {
        self.database.execute("DELETE FROM peaks WHERE at < ?", [moment])?;
        Ok(self.database.execute("DELETE FROM run_ids WHERE at < ?", [moment]).map(drop)?)
    }

    /// Reads the request of a submission that has not ended.
    pub fn request<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>, Error> {
        self.json("SELECT request FROM requests WHERE id = ?", [id])
    }

    /// Reads what may be shown of a submission.
    pub fn details(&self, id: &str) -> Result<Option<Value>, Error> {
        self.json("SELECT details FROM submissions WHERE id = ?", [id])
    }

    /// Reads that of every submission, by its id.
    pub fn all_details(&self) -> Result<HashMap<String, Value>, Error> {
        let mut query = self.database.prepare("SELECT id, details FROM submissions")?;
        let rows = query.query_map([], |row| <(String, String)>::try_from(row))?;
        rows.map(|row| row.map_err(Error::from).and_then(|(id, json)| Ok((id, serde_json::from_str(&json)?)))).collect()
    }

    /// Replaces what may be shown of a submission.
    pub fn set_details(&self, id: &str, details: &Value) -> Result<(), Error> {
        Ok(self
            .database
            .execute("UPDATE submissions SET details = ? WHERE id = ?", (to_json(details), id))
            .map(drop)?)
    }

    /// Returns true if no submission but the one with this number has been given this id for a run.
    pub fn is_run_id_free(&self, id: &str, owner: u64) -> Result<bool, Error> {
        let taken = "SELECT count(*) FROM run_ids WHERE id = ? AND owner IS NOT ?";
        Ok(self.database.query_row(taken, (id, owner), |row| row.get::<_, u64>(0))? == 0)
    }

    /// Notes that a job which came past the queue has this id.
    pub fn retire_run_id(&self, id: &str, now: Millis) -> Result<(), Error> {
        Ok(self.database.execute("INSERT OR REPLACE INTO run_ids VALUES (?, NULL, ?)", (id, now)).map(drop)?)
    }

    /// Returns the highest number of any submission that has had a run.
    pub fn highest_owner(&self) -> Result<u64, Error> {
        Ok(self.database.query_row("SELECT coalesce(max(owner), 0) FROM run_ids", [], |row| row.get(0))?)
    }

    /// Reads the most that a team's last run of an entrypoint held.
    pub fn peak(&self, team: Option<&str>, entrypoint: &str) -> Result<Option<Need>, Error> {
        self.json("SELECT need FROM peaks WHERE team = ? AND entrypoint = ?", [team.unwrap_or_default(), entrypoint])
    }

    /// Reads a value that is kept by name.
    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        self.json("SELECT value FROM facts WHERE name = ?", [name])
    }

    /// Keeps a value by name.
    pub fn set_fact(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        Ok(self.database.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, to_json(value))).map(drop)?)
    }

    fn json<T: DeserializeOwned>(&self, query: &str, parameters: impl Params) -> Result<Option<T>, Error> {
        let json: Option<String> = self.database.query_row(query, parameters, |row| row.get(0)).optional()?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }
}
