//! Writes a history. Each call is one transaction, so a kill loses at most the call that it cuts.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use rayfit_core::ledger::{self, Change, FindingRecord, Interval, JobKey, Notice, Removal};
use rayfit_core::model::Millis;
use rusqlite::types::Value;
use rusqlite::{Connection, Result, params_from_iter};

use crate::rows::{self, CLUSTER, END_OF_TIME, LEVEL_PARAMETERS, LEVELS, level_values, to_json};
use crate::{Error, file};

/// The one writer of a history.
pub struct Writer {
    database: Connection,
    _lock: File,
}

impl Writer {
    /// Opens the history in a folder, which is made if need be. It fails if another writer has it.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let (database, _lock) = file::open_to_write(folder, &file::HISTORY)?;
        Ok(Self { database, _lock })
    }

    /// Ends every open interval at the last moment that was observed, and returns that moment.
    pub fn end_open_intervals(&mut self) -> Result<Millis, Error> {
        let transaction = self.database.transaction()?;
        let last = rows::last_observed(&transaction)?;
        let open_jobs = "SELECT id FROM jobs WHERE until IS NULL";
        let open_jobs: Vec<i64> =
            transaction.prepare(open_jobs)?.query_map([], |row| row.get(0))?.collect::<Result<_>>()?;
        for table in ["jobs", "levels", "waits", "findings", "nodes"] {
            transaction.execute(&format!("UPDATE {table} SET until = ? WHERE until IS NULL"), [last])?;
        }
        open_jobs.into_iter().try_for_each(|job| store_total(&transaction, job))?;
        transaction.commit()?;
        Ok(last)
    }

    /// Writes what a [`ledger::Ledger`] has returned.
    pub fn write(&mut self, changes: &[Change]) -> Result<(), Error> {
        let transaction = self.database.transaction()?;
        let mut session = "";
        for change in changes {
            if let Change::Observed { session: observed, .. } = change {
                session = observed;
            }
            apply(&transaction, session, change)?;
        }
        Ok(transaction.commit()?)
    }

    /// Records what the janitor did.
    pub fn add_removal(&mut self, Removal { at, job, summary }: &Removal) -> Result<(), Error> {
        self.database.execute("INSERT INTO removals VALUES (?, ?, ?)", (at, job, summary))?;
        Ok(())
    }

    /// Returns the errors that have been posted and have not cleared.
    pub fn notified(&self) -> Result<BTreeMap<u64, FindingRecord>, Error> {
        let mut query = self.database.prepare("SELECT id, finding FROM notified")?;
        let rows = query.query_map([], |row| Ok((row.get::<_, i64>(0)?.cast_unsigned(), rows::from_json(row, 1)?)))?;
        Ok(rows.collect::<Result<_>>()?)
    }

    /// Records that a message has been posted.
    pub fn set_notified(&mut self, notice: &Notice) -> Result<(), Error> {
        let id = notice.id.cast_signed();
        match notice.has_cleared {
            true => self.database.execute("DELETE FROM notified WHERE id = ?", [id])?,
            false => self.database.execute("REPLACE INTO notified VALUES (?, ?)", (id, to_json(&notice.finding)))?,
        };
        Ok(())
    }

    /// Deletes what had ended by a moment. SQLite uses the space again.
    pub fn forget_before(&mut self, moment: Millis) -> Result<(), Error> {
        let transaction = self.database.transaction()?;
        let older_jobs = "SELECT id FROM jobs WHERE since < ?1 UNION ALL SELECT 0";
        for statement in [
            &format!("DELETE FROM levels WHERE job IN ({older_jobs}) AND since < ?1 AND until < ?1"),
            &format!("DELETE FROM waits WHERE job IN ({older_jobs}) AND since < ?1 AND until < ?1"),
            "DELETE FROM jobs WHERE until < ?1",
            "DELETE FROM findings WHERE until < ?1",
            "DELETE FROM nodes WHERE until < ?1",
            "DELETE FROM removals WHERE at < ?1",
            "DELETE FROM observed WHERE until < ?1",
        ] {
            transaction.execute(statement, [moment])?;
        }
        transaction
            .execute("INSERT INTO kept VALUES (0, ?1) ON CONFLICT DO UPDATE SET since = max(since, ?1)", [moment])?;
        Ok(transaction.commit()?)
    }
}

fn apply(database: &Connection, session: &str, change: &Change) -> Result<()> {
    let statement = |sql: &str| database.prepare_cached(sql);
    let job_id = |key: &JobKey| -> Result<i64> {
        let query = "SELECT id FROM jobs WHERE name = ? AND started_at = ? AND is_application = ? AND session = ?";
        statement(query)?.query_row((&key.name, key.started_at, key.is_application, session), |row| row.get(0))
    };
    match change {
        Change::Observed { since, until, .. } => {
            statement("REPLACE INTO observed VALUES (?, ?, ?)")?.execute((since, until, session))?
        }
        Change::Job { key, since, until, record } => {
            let upsert =
                "INSERT INTO jobs (name, started_at, is_application, session, since, until, user, team, driver,
                status, entrypoint) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
                ON CONFLICT DO UPDATE SET (until, user, team, driver, status, entrypoint) = (?6, ?7, ?8, ?9, ?10, ?11)";
            let (name, status) = (&key.name, record.status.name());
            let (user, team, driver) = (&record.user, &record.team, &record.driver);
            let values = (
                name,
                key.started_at,
                key.is_application,
                session,
                since,
                until,
                user,
                team,
                driver,
                status,
                &record.entrypoint,
            );
            statement(upsert)?.execute(values)?;
            return if until.is_some() { store_total(database, job_id(key)?) } else { Ok(()) };
        }
        Change::Levels { job, since, until, levels } => {
            let job = job.as_ref().map_or(Ok(CLUSTER), job_id)?;
            let key = [job.into(), since.cast_signed().into(), until.map(Millis::cast_signed).into()];
            let insert =
                format!("REPLACE INTO levels (job, since, until, {}) VALUES (?, ?, ?, {})", *LEVELS, *LEVEL_PARAMETERS);
            statement(&insert)?.execute(params_from_iter(key.into_iter().chain(level_values(levels))))?
        }
        Change::Wait { job, since, until, wait } => {
            statement("REPLACE INTO waits VALUES (?, ?, ?, ?)")?.execute((job_id(job)?, since, until, to_json(wait)))?
        }
        Change::Finding { id, since, until, record } => {
            let values = (id.cast_signed(), since, until, record.severity.is_blocking(), to_json(record));
            statement("INSERT INTO findings VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET until = ?3")?
                .execute(values)?
        }
        Change::Node { id, since, until, record } => {
            let values = (id, since, until, &record.node_type, &record.address, record.cpus, record.gpus);
            statement("REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(values)?
        }
    };
    Ok(())
}

/// Keeps the total of a job whose intervals have all ended, so that usage over months need not read them.
fn store_total(database: &Connection, job: i64) -> Result<()> {
    let levels = rows::levels_of(database, job, &Interval { since: 0, until: END_OF_TIME, value: () }, 0, true)?;
    let total = ledger::total(&levels, 0, END_OF_TIME).times(1.0);
    let update = format!("UPDATE jobs SET ({}) = ({}) WHERE id = ?", *LEVELS, *LEVEL_PARAMETERS);
    database.prepare_cached(&update)?.execute(params_from_iter(level_values(&total).chain([Value::Integer(job)])))?;
    Ok(())
}
