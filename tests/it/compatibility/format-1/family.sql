PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    jid    TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    tag    TEXT NOT NULL,
    data   TEXT NOT NULL,
    -- What MySQL has not been given yet: 1 for its job tables, 2 for its event table.
    owed   INTEGER NOT NULL
) STRICT;
INSERT INTO "events" VALUES(1,'first','salt/job/first/new','{"tgt_type": "glob", "tgt": "*", "user": "root", "fun": "state.apply", "arg": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "minions": ["a", "b", "c"], "jid": "first", "_stamp": "2026-12-29T23:13:49.779802"}',0);
INSERT INTO "events" VALUES(3,'first','salt/job/first/ret/a','{"id": "a", "fun": "state.apply", "fun_args": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "return": {"cmd_|-work_|-echo a >>/tmp/runs; test -e /tmp/mended-a_|-run": {"name": "echo a >>/tmp/runs; test -e /tmp/mended-a", "changes": {"pid": 53, "retcode": 0, "stdout": "", "stderr": ""}, "result": true, "comment": "Command \"echo a >>/tmp/runs; test -e /tmp/mended-a\" run", "__sls__": "app", "__run_num__": 0, "start_time": "23:13:50.981411", "duration": 3.326, "__id__": "work"}}, "success": true, "outcome": "ok", "states": {"ok": 0, "changed": 1, "failed": 0, "skipped": 0}, "attempts": 1, "started": "2026-12-29T23:13:49.783096262Z", "seconds": 1.205746321, "fetched": ["base:app.sls"], "retcode": 0, "out": "highstate", "jid": "first", "_stamp": "2026-12-29T23:13:50.989024"}',0);
INSERT INTO "events" VALUES(5,'first','salt/job/first/ret/b','{"id": "b", "fun": "state.apply", "fun_args": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "return": {"cmd_|-work_|-echo b >>/tmp/runs; test -e /tmp/mended-b_|-run": {"name": "echo b >>/tmp/runs; test -e /tmp/mended-b", "changes": {"pid": 64, "retcode": 1, "stdout": "", "stderr": ""}, "result": false, "comment": "Command \"echo b >>/tmp/runs; test -e /tmp/mended-b\" run", "__sls__": "app", "__run_num__": 0, "start_time": "23:13:51.066227", "duration": 2.884, "__id__": "work"}}, "success": false, "outcome": "failed", "states": {"ok": 0, "changed": 0, "failed": 1, "skipped": 0}, "attempts": 1, "started": "2026-12-29T23:13:51.00218457Z", "seconds": 0.069815934, "fetched": [], "retcode": 2, "out": "highstate", "jid": "first", "_stamp": "2026-12-29T23:13:51.072204"}',0);
INSERT INTO "events" VALUES(7,'first','salt/job/first/ret/c','{"id": "c", "fun": "state.apply", "fun_args": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "return": {"cmd_|-work_|-echo c >>/tmp/runs; test -e /tmp/mended-c_|-run": {"name": "echo c >>/tmp/runs; test -e /tmp/mended-c", "changes": {"pid": 75, "retcode": 1, "stdout": "", "stderr": ""}, "result": false, "comment": "Command \"echo c >>/tmp/runs; test -e /tmp/mended-c\" run", "__sls__": "app", "__run_num__": 0, "start_time": "23:13:51.194954", "duration": 4.107, "__id__": "work"}}, "success": false, "outcome": "failed", "states": {"ok": 0, "changed": 0, "failed": 1, "skipped": 0}, "attempts": 1, "started": "2026-12-29T23:13:51.137413Z", "seconds": 0.063811301, "fetched": [], "retcode": 2, "out": "highstate", "jid": "first", "_stamp": "2026-12-29T23:13:51.201455"}',0);
INSERT INTO "events" VALUES(8,'second','salt/job/second/new','{"tgt_type": "glob", "tgt": "*", "user": "root", "fun": "state.apply", "arg": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "minions": ["b", "c"], "jid": "second", "_stamp": "2026-12-29T23:13:51.227259"}',0);
INSERT INTO "events" VALUES(10,'second','salt/job/second/ret/b','{"id": "b", "fun": "state.apply", "fun_args": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "return": {"cmd_|-work_|-echo b >>/tmp/runs; test -e /tmp/mended-b_|-run": {"name": "echo b >>/tmp/runs; test -e /tmp/mended-b", "changes": {"pid": 86, "retcode": 1, "stdout": "", "stderr": ""}, "result": false, "comment": "Command \"echo b >>/tmp/runs; test -e /tmp/mended-b\" run", "__sls__": "app", "__run_num__": 0, "start_time": "23:13:51.294433", "duration": 3.659, "__id__": "work"}}, "success": false, "outcome": "failed", "states": {"ok": 0, "changed": 0, "failed": 1, "skipped": 0}, "attempts": 1, "started": "2026-12-29T23:13:51.229386119Z", "seconds": 0.071830524, "fetched": [], "retcode": 2, "out": "highstate", "jid": "second", "_stamp": "2026-12-29T23:13:51.301454"}',0);
INSERT INTO "events" VALUES(12,'second','salt/job/second/ret/c','{"id": "c", "fun": "state.apply", "fun_args": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "return": {"cmd_|-work_|-echo c >>/tmp/runs; test -e /tmp/mended-c_|-run": {"name": "echo c >>/tmp/runs; test -e /tmp/mended-c", "changes": {"pid": 97, "retcode": 1, "stdout": "", "stderr": ""}, "result": false, "comment": "Command \"echo c >>/tmp/runs; test -e /tmp/mended-c\" run", "__sls__": "app", "__run_num__": 0, "start_time": "23:13:51.375075", "duration": 2.42, "__id__": "work"}}, "success": false, "outcome": "failed", "states": {"ok": 0, "changed": 0, "failed": 1, "skipped": 0}, "attempts": 1, "started": "2026-12-29T23:13:51.309983778Z", "seconds": 0.069612544, "fetched": [], "retcode": 2, "out": "highstate", "jid": "second", "_stamp": "2026-12-29T23:13:51.379791"}',0);
INSERT INTO "events" VALUES(13,'third','salt/job/third/new','{"tgt_type": "glob", "tgt": "*", "user": "root", "fun": "state.apply", "arg": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "minions": ["b", "c"], "jid": "third", "_stamp": "2026-12-29T23:13:51.413361"}',0);
INSERT INTO "events" VALUES(15,'third','salt/job/third/ret/b','{"id": "b", "fun": "state.apply", "fun_args": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "return": {"cmd_|-work_|-echo b >>/tmp/runs; test -e /tmp/mended-b_|-run": {"name": "echo b >>/tmp/runs; test -e /tmp/mended-b", "changes": {"pid": 109, "retcode": 0, "stdout": "", "stderr": ""}, "result": true, "comment": "Command \"echo b >>/tmp/runs; test -e /tmp/mended-b\" run", "__sls__": "app", "__run_num__": 0, "start_time": "23:13:51.469368", "duration": 5.5, "__id__": "work"}}, "success": true, "outcome": "ok", "states": {"ok": 0, "changed": 1, "failed": 0, "skipped": 0}, "attempts": 1, "started": "2026-12-29T23:13:51.415571055Z", "seconds": 0.06156151, "fetched": [], "retcode": 0, "out": "highstate", "jid": "third", "_stamp": "2026-12-29T23:13:51.477347"}',0);
INSERT INTO "events" VALUES(17,'third','salt/job/third/ret/c','{"id": "c", "fun": "state.apply", "fun_args": ["app", {"__kwarg__": true, "pillar": "**********", "queue": true}], "return": {"cmd_|-work_|-echo c >>/tmp/runs; test -e /tmp/mended-c_|-run": {"name": "echo c >>/tmp/runs; test -e /tmp/mended-c", "changes": {"pid": 120, "retcode": 1, "stdout": "", "stderr": ""}, "result": false, "comment": "Command \"echo c >>/tmp/runs; test -e /tmp/mended-c\" run", "__sls__": "app", "__run_num__": 0, "start_time": "23:13:51.539336", "duration": 2.905, "__id__": "work"}}, "success": false, "outcome": "failed", "states": {"ok": 0, "changed": 0, "failed": 1, "skipped": 0}, "attempts": 1, "started": "2026-12-29T23:13:51.485522494Z", "seconds": 0.059320566, "fetched": [], "retcode": 2, "out": "highstate", "jid": "third", "_stamp": "2026-12-29T23:13:51.545040"}',0);
INSERT INTO "events" VALUES(18,'raw','salt/job/raw/new','{"tgt_type": "glob", "tgt": "a", "user": "root", "fun": "ssh._raw", "arg": ["echo hi"], "minions": ["a"], "jid": "raw", "_stamp": "2026-12-29T23:13:51.569952"}',0);
INSERT INTO "events" VALUES(19,'raw','salt/job/raw/ret/a','{"id": "a", "fun": "ssh._raw", "fun_args": ["echo hi"], "return": {"stdout": "hi\n", "stderr": "", "retcode": 0, "parsed": null}, "success": true, "outcome": "ok", "states": {"ok": 0, "changed": 0, "failed": 0, "skipped": 0}, "attempts": 1, "started": "2026-12-29T23:13:51.572052082Z", "seconds": 0.036560933, "fetched": [], "retcode": 0, "jid": "raw", "_stamp": "2026-12-29T23:13:51.608866"}',0);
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
INSERT INTO "hosts" VALUES('first','a',0,'ok',NULL,0,1,1798586029783096,1205746,'["base:app.sls"]','{"ok": 0, "changed": 1, "failed": 0, "skipped": 0}',3);
INSERT INTO "hosts" VALUES('first','b',1,'failed',NULL,0,1,1798586031002184,69815,'[]','{"ok": 0, "changed": 0, "failed": 1, "skipped": 0}',5);
INSERT INTO "hosts" VALUES('first','c',2,'failed',NULL,0,1,1798586031137413,63811,'[]','{"ok": 0, "changed": 0, "failed": 1, "skipped": 0}',7);
INSERT INTO "hosts" VALUES('raw','a',0,'ok',NULL,0,1,1798586031572052,36560,'[]','{"ok": 0, "changed": 0, "failed": 0, "skipped": 0}',19);
INSERT INTO "hosts" VALUES('second','b',0,'failed',NULL,0,1,1798586031229386,71830,'[]','{"ok": 0, "changed": 0, "failed": 1, "skipped": 0}',10);
INSERT INTO "hosts" VALUES('second','c',1,'failed',NULL,0,1,1798586031309983,69612,'[]','{"ok": 0, "changed": 0, "failed": 1, "skipped": 0}',12);
INSERT INTO "hosts" VALUES('third','b',0,'ok',NULL,0,1,1798586031415571,61561,'[]','{"ok": 0, "changed": 1, "failed": 0, "skipped": 0}',15);
INSERT INTO "hosts" VALUES('third','c',1,'failed',NULL,0,1,1798586031485522,59320,'[]','{"ok": 0, "changed": 0, "failed": 1, "skipped": 0}',17);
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
INSERT INTO "jobs" VALUES('first','state.apply','["app", {"__kwarg__": true, "pillar": "**********", "queue": true}]','*','glob','root',1798586029779317,1798586031207121,NULL,'{"ssh_batch": "1"}',NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('second','state.apply','["app", {"__kwarg__": true, "pillar": "**********", "queue": true}]','*','glob','root',1798586031226961,1798586031386381,'first','{"ssh_batch": "1"}',NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('third','state.apply','["app", {"__kwarg__": true, "pillar": "**********", "queue": true}]','*','glob','root',1798586031413072,1798586031551729,'second','{"ssh_batch": "1"}',NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('raw','ssh._raw','["echo hi"]','a','glob','root',1798586031569741,1798586031610917,NULL,'{}',NULL,NULL,NULL,NULL);
CREATE INDEX jobs_by_start ON jobs (started);
CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, request_key) WHERE request_key IS NOT NULL;
CREATE INDEX jobs_by_parent ON jobs (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX events_by_job ON events (jid);
CREATE INDEX events_owed ON events (number) WHERE owed != 0;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',19);
COMMIT;
PRAGMA user_version = 1;
