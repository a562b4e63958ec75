PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    jid    TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    tag    TEXT NOT NULL,
    data   TEXT NOT NULL,
    owed   INTEGER NOT NULL
) STRICT;
INSERT INTO "events" VALUES(1,'done','salt/job/done/new','{"tgt_type": "glob", "tgt": "*", "user": "root", "fun": "state.apply", "arg": [], "minions": ["web1", "down"], "jid": "done", "_stamp": "2026-12-25T08:43:40.292888"}',0);
INSERT INTO "events" VALUES(2,'done','salt/job/done/ret/down','{"id": "down", "fun": "state.apply", "fun_args": [], "return": "ssh: connect to host 127.0.0.1 port 1: Connection refused", "success": false, "outcome": "not-connected", "states": {"ok": 0, "changed": 0, "failed": 0, "skipped": 0}, "attempts": 1, "started": "2026-12-25T08:43:40.294188227Z", "seconds": 0.00278934, "fetched": [], "retcode": 255, "cause": "refused", "jid": "done", "_stamp": "2026-12-25T08:43:40.297087"}',0);
INSERT INTO "events" VALUES(3,'done','salt/job/done/prog/web1/0','{"id": "web1", "outcome": "changed", "state": {"id": "a", "name": "a", "function": "test.succeed_with_changes", "sls": "app", "number": 0, "total": 1}, "data": {"ret": {"name": "a", "changes": {"testing": {"old": "Unchanged", "new": "Something pretended to change"}}, "result": true, "comment": "Success!", "__sls__": "app", "__run_num__": 0, "start_time": "08:43:40.346127", "duration": 0.242, "__id__": "a"}, "len": 1}, "jid": "done", "_stamp": "2026-12-25T08:43:40.349685"}',0);
INSERT INTO "events" VALUES(4,'done','salt/job/done/ret/web1','{"id": "web1", "fun": "state.apply", "fun_args": [], "return": {"test_|-a_|-a_|-succeed_with_changes": {"name": "a", "changes": {"testing": {"old": "Unchanged", "new": "Something pretended to change"}}, "result": true, "comment": "Success!", "__sls__": "app", "__run_num__": 0, "start_time": "08:43:40.346127", "duration": 0.242, "__id__": "a"}}, "success": true, "outcome": "ok", "states": {"ok": 0, "changed": 1, "failed": 0, "skipped": 0}, "attempts": 1, "started": "2026-12-25T08:43:40.294252367Z", "seconds": 0.056565628, "fetched": [], "retcode": 0, "out": "highstate", "jid": "done", "_stamp": "2026-12-25T08:43:40.350937"}',0);
INSERT INTO "events" VALUES(5,'left','salt/job/left/new','{"tgt_type": "glob", "tgt": "web1", "user": "root", "fun": "cmd.run", "arg": ["touch /srv/b; sleep 1; echo finished"], "minions": ["web1"], "jid": "left", "_stamp": "2026-12-25T08:43:40.382498"}',0);
CREATE TABLE hosts (
    jid      TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    id       TEXT NOT NULL,
    place    INTEGER NOT NULL,
    outcome  TEXT,
    cause    TEXT,
    open     INTEGER NOT NULL DEFAULT 1,
    attempts INTEGER NOT NULL DEFAULT 0,
    started  INTEGER,
    duration INTEGER,
    fetched  TEXT NOT NULL DEFAULT '[]',
    states   TEXT,
    result   INTEGER,
    PRIMARY KEY (jid, id)
) STRICT, WITHOUT ROWID;
INSERT INTO "hosts" VALUES('done','down',1,'not-connected','refused',0,1,1798188220294188,2789,'[]','{"ok": 0, "changed": 0, "failed": 0, "skipped": 0}',2);
INSERT INTO "hosts" VALUES('done','web1',0,'ok',NULL,0,1,1798188220294252,56565,'[]','{"ok": 0, "changed": 1, "failed": 0, "skipped": 0}',4);
INSERT INTO "hosts" VALUES('left','web1',0,NULL,NULL,1,0,NULL,NULL,'[]',NULL,NULL);
CREATE TABLE jobs (
    jid         TEXT PRIMARY KEY,
    function    TEXT NOT NULL,
    arguments   TEXT NOT NULL,
    target      TEXT NOT NULL,
    target_type TEXT NOT NULL,
    user        TEXT NOT NULL,
    started     INTEGER NOT NULL,
    ended       INTEGER,
    retry_of    TEXT,
    origin      TEXT NOT NULL,
    inventory   TEXT,
    owner       TEXT,
    request_key TEXT,
    request_mac TEXT
) STRICT;
INSERT INTO "jobs" VALUES('done','state.apply','[]','*','glob','root',1798188220292728,1798188220356267,NULL,'{}',NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('left','cmd.run','["touch /srv/b; sleep 1; echo finished"]','web1','glob','root',1798188220382334,NULL,NULL,'{}',NULL,NULL,NULL,NULL);
CREATE INDEX jobs_by_start ON jobs (started);
CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, request_key) WHERE request_key IS NOT NULL;
CREATE INDEX jobs_by_parent ON jobs (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX events_by_job ON events (jid);
CREATE INDEX events_owed ON events (number) WHERE owed != 0;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',5);
COMMIT;
PRAGMA user_version = 1;
