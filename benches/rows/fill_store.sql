-- Fills a job store to the measures in the table `size`. No two results are the same.
BEGIN;

-- The one real job lends its description to all.
CREATE TEMP TABLE sample AS SELECT spec FROM jobs;
DELETE FROM events;
DELETE FROM hosts;
DELETE FROM jobs;

WITH RECURSIVE count (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM count, size WHERE n + 1 < jobs)
INSERT INTO jobs (jid, spec, family, clan, turn, started, ended)
SELECT printf('20260101000000%06d', n), spec, printf('20260101000000%06d', n), printf('20260101000000%06d', n), 0, now, now
FROM count, size, sample;

WITH RECURSIVE count (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM count, size WHERE n + 1 < hosts)
INSERT INTO hosts (jid, id, place, outcome, open, attempts, started, duration, result)
SELECT jid, 'web' || n, n, 'ok', 0, 1, now, 50000, jobs.rowid * size.hosts + n
FROM size CROSS JOIN jobs CROSS JOIN count;

INSERT INTO events
SELECT result, jid, 'salt/job/' || jid || '/ret/' || id, json_object('HostDone', json_object(
    'host', id, 'outcome', outcome, 'value', jid || ' ' || place, 'retcode', 0, 'attempts', attempts,
    'started', '2026-01-01T00:00:00Z', 'seconds', 0.05, 'fetched', json('[]')
)), 0, started
FROM hosts;

COMMIT;
