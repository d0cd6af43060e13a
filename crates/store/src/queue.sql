-- Times are milliseconds since 1970. Columns of text that are not names hold JSON.

-- `details` is what Ray's Jobs API shows of the job, with secrets masked.
CREATE TABLE submissions (id TEXT PRIMARY KEY, submission TEXT NOT NULL, details TEXT NOT NULL);

-- The request as it was received, with its environment values. The row is erased when the job ends.
CREATE TABLE requests (id TEXT PRIMARY KEY, request TEXT NOT NULL);

-- Ray must never be given one id twice. `owner` is a submission's number, or NULL for an id that another job has.
CREATE TABLE run_ids (id TEXT PRIMARY KEY, owner INTEGER, at INTEGER NOT NULL) WITHOUT ROWID;

-- The most that the last run of each entrypoint held.
CREATE TABLE peaks (team TEXT, entrypoint TEXT, need TEXT NOT NULL, at INTEGER NOT NULL, PRIMARY KEY (team, entrypoint));

-- The teams' usage, and what was last learnt of the cluster.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
