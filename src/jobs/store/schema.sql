-- Format 1. Times are microseconds since the epoch; `arguments`, `origin`, `inventory`,
-- `fetched`, `states` and `data` are JSON.

CREATE TABLE jobs (
    jid         TEXT PRIMARY KEY,
    function    TEXT NOT NULL,
    arguments   TEXT NOT NULL,
    target      TEXT NOT NULL,
    target_type TEXT NOT NULL,
    user        TEXT NOT NULL,
    started     INTEGER NOT NULL,
    ended       INTEGER,
    -- The job that this one tries again.
    retry_of    TEXT,
    -- What it takes to find and reach the same hosts again, less any secret.
    origin      TEXT NOT NULL,
    -- The hosts that were given in place of the roster, with secrets masked.
    inventory   TEXT,
    -- `eauth:name`, for a job that came through rsalt-api.
    owner       TEXT,
    -- A digest of the idempotency key, and one of the request that is keyed with it.
    request_key TEXT,
    request_mac TEXT
) STRICT;
CREATE INDEX jobs_by_start ON jobs (started);
CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, request_key) WHERE request_key IS NOT NULL;
CREATE INDEX jobs_by_parent ON jobs (retry_of) WHERE retry_of IS NOT NULL;

CREATE TABLE hosts (
    jid      TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    id       TEXT NOT NULL,
    place    INTEGER NOT NULL,
    -- Null until the host has ended.
    outcome  TEXT,
    cause    TEXT,
    -- Whether the host may hold a result that the store lacks.
    open     INTEGER NOT NULL DEFAULT 1,
    attempts INTEGER NOT NULL DEFAULT 0,
    started  INTEGER,
    duration INTEGER,
    fetched  TEXT NOT NULL DEFAULT '[]',
    -- How many states went each way.
    states   TEXT,
    -- The number of the event that holds the result.
    result   INTEGER,
    PRIMARY KEY (jid, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    jid    TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    tag    TEXT NOT NULL,
    data   TEXT NOT NULL,
    -- What MySQL has not been given yet: 1 for its job tables, 2 for its event table.
    owed   INTEGER NOT NULL
) STRICT;
CREATE INDEX events_by_job ON events (jid);
CREATE INDEX events_owed ON events (number) WHERE owed != 0;
