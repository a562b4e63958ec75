-- Format 1. A BIGINT time is microseconds since the epoch, by a controller's clock; a TIMESTAMPTZ is
-- the database's own. `fetched` and `states` are JSON, as text, since jsonb holds no NUL or NaN.

-- What each site's settings were when it last stored a job.
CREATE TABLE sites (
    site         TEXT PRIMARY KEY,
    keep_jobs    INTERVAL NOT NULL,
    keep_changes INTERVAL NOT NULL,
    -- No earlier than its newest job. It moves only once in an hour.
    active_until TIMESTAMPTZ NOT NULL
);

CREATE TABLE jobs (
    jid         TEXT PRIMARY KEY,
    -- The order in which jobs were stored.
    serial      BIGINT GENERATED ALWAYS AS IDENTITY,
    -- A `JobSpec`: its length in four bytes, then CBOR.
    spec        BYTEA NOT NULL,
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
    started     BIGINT NOT NULL,
    ended       BIGINT,
    -- Pruning reads only these: when it started, and when it started or last ended.
    stored      TIMESTAMPTZ NOT NULL DEFAULT now(),
    touched     TIMESTAMPTZ NOT NULL DEFAULT now(),
    -- When pruning last found its clan to be needed.
    spared      TIMESTAMPTZ NOT NULL DEFAULT '-infinity',
    -- `eauth:name`, for a job that came through rsalt-api.
    owner       TEXT,
    -- A digest of the idempotency key.
    request_key TEXT,
    -- The machine and the cachedir that it was started from.
    site        TEXT NOT NULL,
    -- Of its hosts' ids. Each `mac` is by the cluster key, if there was one: see `witness.rs`.
    host_digest TEXT NOT NULL,
    mac         BYTEA
);
CREATE INDEX jobs_by_start ON jobs (started, serial);
CREATE INDEX jobs_by_age ON jobs (site, touched);
CREATE INDEX jobs_unended ON jobs (started) WHERE ended IS NULL;
CREATE INDEX jobs_by_parent ON jobs (parent) WHERE parent IS NOT NULL;
CREATE INDEX jobs_by_undone ON jobs (undo_of) WHERE undo_of IS NOT NULL;
CREATE INDEX jobs_by_clan ON jobs (clan);
CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, request_key) WHERE request_key IS NOT NULL;
CREATE UNIQUE INDEX jobs_by_plan ON jobs (plan) WHERE plan != jid;
CREATE UNIQUE INDEX jobs_by_family ON jobs (family, turn);

-- A row is rewritten as its host goes on. With room in its page, that touches no index.
CREATE TABLE hosts (
    jid      TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    id       TEXT NOT NULL,
    place    INTEGER NOT NULL,
    -- Null until the host has ended.
    outcome  TEXT,
    cause    TEXT,
    -- Whether the host may hold a result that the store lacks.
    open     BOOLEAN NOT NULL DEFAULT true,
    attempts INTEGER NOT NULL DEFAULT 0,
    started  BIGINT,
    duration BIGINT,
    fetched  TEXT NOT NULL DEFAULT '[]',
    -- How many states went each way.
    states   TEXT,
    -- The number of the event that holds the result.
    result   BIGINT,
    -- Whether the host said that work which may change it had begun.
    begun    BOOLEAN NOT NULL DEFAULT false,
    -- Whether history calls its fate unknown, since its controller seemed dead.
    presumed BOOLEAN NOT NULL DEFAULT false,
    -- Its address at the time, if it may keep a journal of the job.
    journal_at TEXT,
    -- A `HostStatus`, and in one line of UTF-8 why it is not ok.
    status   TEXT NOT NULL DEFAULT 'waiting',
    headline BYTEA,
    -- The events of its turn have higher numbers.
    events_after BIGINT,
    mac      BYTEA,
    journal_mac BYTEA,
    PRIMARY KEY (jid, id)
) WITH (fillfactor = 50);

CREATE TABLE cancels (
    jid        TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    asker      TEXT NOT NULL,
    time       BIGINT NOT NULL,
    -- Whether the work on hosts is to get SIGTERM too.
    terminates BOOLEAN NOT NULL
);

-- Only `draw_event_numbers` may use it. The step leaves a number for each event in a packed row.
CREATE SEQUENCE event_numbers START 500 INCREMENT 500;

CREATE TABLE events (
    -- Below zero if it was imported.
    number BIGINT PRIMARY KEY,
    jid    TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    tag    TEXT NOT NULL,
    -- A `Record`, or several: see `packing/mod.rs`.
    data   TEXT NOT NULL,
    -- What MySQL has not been given yet: 1 for its job tables, 2 for its event table.
    owed   SMALLINT NOT NULL,
    time   BIGINT NOT NULL,
    mac    BYTEA
);
CREATE INDEX events_by_job ON events (jid, number);
CREATE INDEX events_owed ON events (number) WHERE owed != 0;

-- The last transaction of each process's writer, so that it can learn whether a commit happened.
CREATE TABLE writers (
    id      BIGINT PRIMARY KEY,
    ticket  BIGINT NOT NULL,
    touched TIMESTAMPTZ NOT NULL
);

CREATE TABLE claims (
    name   TEXT PRIMARY KEY,
    -- The advisory lock that its process holds for as long as it is heard from.
    holder BIGINT NOT NULL,
    -- Tells that process's claims apart.
    token  BIGINT NOT NULL,
    -- When the server on which the lock was taken had started.
    server TIMESTAMPTZ NOT NULL
);

-- Who last claimed a job that was already stored. It outlasts the claim, for a controller that wakes.
CREATE TABLE takeovers (
    jid    TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    holder BIGINT NOT NULL
);
