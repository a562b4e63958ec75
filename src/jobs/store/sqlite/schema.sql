-- Format 2. Times are microseconds since the epoch; `fetched` and `states` are JSON.
-- A migration runs this too, for the tables and indexes that it has taken away.

CREATE TABLE jobs (
    jid         TEXT PRIMARY KEY,
    -- A `JobSpec`: its length in four bytes, then CBOR.
    spec        BLOB NOT NULL,
    -- The first job of those that this one tries again, and its place among them. A job that is
    -- no retry has its own jid, and 0.
    family      TEXT NOT NULL,
    turn        INTEGER NOT NULL,
    -- The orchestration that started it.
    parent      TEXT,
    -- The family of the outermost orchestration, or else its own. A clan is pruned as one.
    clan        TEXT NOT NULL,
    -- The job that this one undoes.
    undo_of     TEXT,
    -- A plan's own jid, or that of the plan which this job applies. Null for a retry or a child.
    plan        TEXT,
    started     INTEGER NOT NULL,
    ended       INTEGER,
    -- The controller's boot id at the start, and its seconds since that boot.
    boot        TEXT,
    uptime      INTEGER,
    -- `eauth:name`, for a job that came through rsalt-api.
    owner       TEXT,
    -- A digest of the idempotency key.
    request_key TEXT
) STRICT;
CREATE INDEX jobs_by_start ON jobs (started);
CREATE INDEX jobs_unended ON jobs (started) WHERE ended IS NULL;
CREATE INDEX jobs_by_parent ON jobs (parent) WHERE parent IS NOT NULL;
CREATE INDEX jobs_by_undone ON jobs (undo_of) WHERE undo_of IS NOT NULL;
CREATE INDEX jobs_by_clan ON jobs (clan);
CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, request_key) WHERE request_key IS NOT NULL;
CREATE UNIQUE INDEX jobs_by_plan ON jobs (plan) WHERE plan != jid;
CREATE UNIQUE INDEX jobs_by_family ON jobs (family, turn);

CREATE TABLE IF NOT EXISTS hosts (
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
    -- Whether the host said that work which may change it had begun.
    begun    INTEGER NOT NULL DEFAULT 0,
    -- Its address at the time, if it may keep a journal of the job.
    journal_at TEXT,
    -- A `HostStatus`, and in one line why it is not ok.
    status   TEXT NOT NULL DEFAULT 'waiting',
    headline TEXT,
    -- The number of the last event before its turn came.
    events_after INTEGER,
    PRIMARY KEY (jid, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX hosts_by_status ON hosts (jid, status);

CREATE TABLE cancels (
    jid        TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    user       TEXT NOT NULL,
    time       INTEGER NOT NULL,
    -- Whether the work on hosts is to get SIGTERM too.
    terminates INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Each host's last answer to each of its mine functions. It outlasts the job that asked.
CREATE TABLE mine (
    function    TEXT NOT NULL,
    host        TEXT NOT NULL,
    time        INTEGER NOT NULL,
    -- Digests: of the host's address and keys, and of the entry in `mine_functions`.
    whereabouts TEXT NOT NULL,
    definition  TEXT NOT NULL,
    -- Its length in four bytes, then CBOR.
    data        BLOB NOT NULL,
    PRIMARY KEY (host, function)
) STRICT;
CREATE INDEX mine_by_time ON mine (time);

-- The API's logins. `digest` is that of the token, and `proof` binds the row to the token and to the
-- user's line in the password file.
CREATE TABLE logins (
    digest TEXT PRIMARY KEY,
    name   TEXT NOT NULL,
    start  INTEGER NOT NULL,
    expiry INTEGER NOT NULL,
    proof  BLOB NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    jid    TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    tag    TEXT NOT NULL,
    -- A `Record`, or several: see `packing/mod.rs`.
    data   TEXT NOT NULL,
    -- What MySQL has not been given yet: 1 for its job tables, 2 for its event table.
    owed   INTEGER NOT NULL,
    time   INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX IF NOT EXISTS events_by_job ON events (jid);
CREATE INDEX IF NOT EXISTS events_owed ON events (number) WHERE owed != 0;
