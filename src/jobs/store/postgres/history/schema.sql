-- History. Each text is stored once, under a digest of itself, so that writers share no counter and
-- seldom wait for each other. Times are microseconds since the epoch. `used_until` is no earlier than
-- the newest change that refers to a row, and moves only once in an hour.

CREATE TABLE changes (
    -- Its time, moved on to the next that is free.
    id      bigint PRIMARY KEY,
    subject bigint NOT NULL,
    job     bigint NOT NULL,
    diff    bigint NOT NULL,
    -- A `ChangeResult`.
    result  smallint NOT NULL,
    host    text COLLATE "C" NOT NULL
);
CREATE INDEX changes_by_host ON changes (host, id);
CREATE INDEX changes_by_subject ON changes (subject, id);
CREATE INDEX changes_by_job ON changes (job, host);

CREATE TABLE change_subjects (
    id         bigint PRIMARY KEY,
    used_until bigint NOT NULL,
    name       text NOT NULL,
    function   text NOT NULL,
    -- These two are null for what is no state.
    state      text,
    sls        text
);
CREATE INDEX change_subjects_by_use ON change_subjects (used_until);

CREATE TABLE change_jobs (
    id            bigint PRIMARY KEY,
    used_until    bigint NOT NULL,
    jid           text NOT NULL,
    login         text NOT NULL,
    person        text NOT NULL,
    owner         text,
    orchestration text,
    git_commit    text,
    dirty         boolean,
    -- A `JobSummary`, as JSON.
    summary       text NOT NULL
);
CREATE INDEX change_jobs_by_use ON change_jobs (used_until);
CREATE INDEX change_jobs_by_jid ON change_jobs (jid);
CREATE INDEX change_jobs_by_orchestration ON change_jobs (orchestration) WHERE orchestration IS NOT NULL;

CREATE TABLE change_diffs (
    id         bigint PRIMARY KEY,
    used_until bigint NOT NULL,
    -- UTF-8, which may hold a NUL.
    content    bytea NOT NULL
);
CREATE INDEX change_diffs_by_use ON change_diffs (used_until);

-- One row for each host, which a writer locks while it works out the next.
CREATE TABLE standings (
    host     text COLLATE "C" PRIMARY KEY,
    -- A `Check` and its `Finding`s, as JSON.
    checked  bigint,
    summary  text,
    findings text,
    -- An `Outage`, as JSON.
    failed   bigint,
    outage   text
) WITH (fillfactor = 50);

CREATE TABLE job_trees (
    jid        text PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    git_commit text NOT NULL,
    dirty      boolean NOT NULL
);
