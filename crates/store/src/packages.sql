PRAGMA auto_vacuum = FULL;

-- The time is apart from the bytes, so that it can change without their being written again.
CREATE TABLE packages (name TEXT PRIMARY KEY, size INTEGER NOT NULL, used_at INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE contents (name TEXT PRIMARY KEY, bytes BLOB NOT NULL);
