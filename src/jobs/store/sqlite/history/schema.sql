-- History, in format 2. A change is a row of numbers, and each text is stored once.
-- `last` is the id of the newest change that refers to a row. `uses` counts those that ever did,
-- from which a search picks its index.

CREATE TABLE changes (
    -- Its time in microseconds, moved on to the next that is free.
    id      INTEGER PRIMARY KEY,
    host    INTEGER NOT NULL,
    subject INTEGER NOT NULL,
    job     INTEGER NOT NULL,
    diff    INTEGER NOT NULL,
    -- A `ChangeResult`.
    result  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX changes_by_host ON changes (host, id, subject, job);
CREATE INDEX changes_by_subject ON changes (subject, id, host, job);

CREATE TABLE change_hosts (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    uses INTEGER NOT NULL,
    last INTEGER NOT NULL
) STRICT;

CREATE TABLE change_subjects (
    id       INTEGER PRIMARY KEY,
    name     TEXT NOT NULL,
    function TEXT NOT NULL,
    -- These two are empty for what is no state.
    state    TEXT NOT NULL,
    sls      TEXT NOT NULL,
    uses     INTEGER NOT NULL,
    last     INTEGER NOT NULL,
    UNIQUE (name, function, state, sls)
) STRICT;

-- A bit for the id of each host that a subject ever changed. Without it, a search for hosts and paths
-- that never meet would read all the changes of one or the other.
CREATE TABLE subject_hosts (
    subject INTEGER PRIMARY KEY REFERENCES change_subjects ON DELETE CASCADE,
    bits    BLOB NOT NULL
) STRICT;

-- The same for the hosts and the subjects that each user ever changed.
CREATE TABLE user_reach (
    user     TEXT NOT NULL,
    -- Empty for the command line.
    owner    TEXT NOT NULL,
    person   TEXT NOT NULL,
    hosts    BLOB NOT NULL,
    subjects BLOB NOT NULL,
    UNIQUE (user, owner)
) STRICT;

CREATE TABLE change_jobs (
    id         INTEGER PRIMARY KEY,
    jid        TEXT NOT NULL,
    started    INTEGER NOT NULL,
    user       TEXT NOT NULL,
    person     TEXT NOT NULL,
    owner      TEXT,
    uses       INTEGER NOT NULL,
    first      INTEGER NOT NULL,
    last       INTEGER NOT NULL,
    git_commit TEXT,
    dirty      INTEGER,
    orchestration TEXT,
    -- A `JobSummary`, as JSON.
    summary    TEXT NOT NULL,
    UNIQUE (jid, started)
) STRICT;

CREATE TABLE change_diffs (
    id     INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    last   INTEGER NOT NULL,
    text   TEXT NOT NULL
) STRICT;
CREATE INDEX change_diffs_by_use ON change_diffs (last);

-- A `Check` and its `Finding`s, as JSON.
CREATE TABLE checks (
    host     TEXT PRIMARY KEY,
    updated  INTEGER NOT NULL,
    summary  TEXT NOT NULL,
    findings TEXT NOT NULL
) STRICT;

-- An `Outage`, as JSON.
CREATE TABLE outages (
    host    TEXT PRIMARY KEY,
    updated INTEGER NOT NULL,
    outage  TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE job_trees (
    jid        TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    git_commit TEXT NOT NULL,
    dirty      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
