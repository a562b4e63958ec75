-- Fills a job store to the measures in the table `size`. No two results are the same.
BEGIN;

WITH RECURSIVE count (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM count, size WHERE n + 1 < jobs)
INSERT INTO jobs (jid, function, arguments, target, target_type, user, started, ended, retry_of, origin)
SELECT printf('20260101000000%06d', n), 'test.echo', '[]', '*', 'glob', 'root', now, now, NULL, '{}'
FROM count, size;

WITH RECURSIVE count (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM count, size WHERE n + 1 < hosts)
INSERT INTO hosts (jid, id, place, outcome, open, attempts, started, duration, result)
SELECT jid, 'web' || n, n, 'ok', 0, 1, now, 50000, jobs.rowid * size.hosts + n
FROM size CROSS JOIN jobs CROSS JOIN count;

INSERT INTO events
SELECT result, jid, 'salt/job/' || jid || '/ret/' || id, json_object(
    'id', id, 'jid', jid, 'fun', 'test.echo', 'fun_args', json('[]'), 'return', jid || ' ' || place,
    'success', json('true'), 'outcome', outcome, 'attempts', attempts, 'retcode', 0
), 0
FROM hosts;

COMMIT;
