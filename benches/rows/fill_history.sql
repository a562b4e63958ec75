-- Fills history to the measures in the table `size`, evenly over 399 days. A job changes two states
-- on a hundred hosts. The `db` hosts, a tenth of all, share no state and no user with the `web` hosts.
BEGIN;

-- The one real job lends its summary to all.
CREATE TEMP TABLE sample AS SELECT summary FROM change_jobs;
DELETE FROM changes;
DELETE FROM change_hosts;
DELETE FROM subject_hosts;
DELETE FROM user_reach;
DELETE FROM change_subjects;
DELETE FROM change_jobs;
DELETE FROM change_diffs;

CREATE TEMP TABLE numbers (n INTEGER PRIMARY KEY);
WITH RECURSIVE count (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM count, size WHERE n + 1 < max(jobs, 10000))
INSERT INTO numbers SELECT n FROM count;

INSERT INTO change_hosts
SELECT n, iif(n < 1000, 'db', 'web') || n, 0, 0 FROM numbers WHERE n < 10000;

INSERT INTO change_subjects
SELECT n, printf('/etc/%s/%d.conf', iif(n < 500, 'db', 'web'), n), 'file.managed', 'conf' || n, 'app' || (n / 10), 0, 0
FROM numbers WHERE n < 5000;

INSERT INTO change_jobs
SELECT n, 'job' || n, start, 'sudo_' || person, person, NULL, 200, start, start + 199, hex(randomblob(20)), 0, NULL,
       json_set(summary, '$.jid', 'job' || n, '$.user', 'sudo_' || person)
FROM (SELECT n, iif(n % 100 < 10, 'dba', 'op' || (n % 7)) AS person, now - (jobs - n) * (399 * 86400000000 / jobs) AS start
      FROM size CROSS JOIN numbers WHERE n < jobs), sample;

INSERT INTO change_diffs
SELECT 2 * id + n, randomblob(16), last, printf('@@ -1 +1 @@%s-%s%s+%s', char(10), hex(randomblob(50)), char(10), hex(randomblob(50)))
FROM change_jobs CROSS JOIN numbers WHERE n < 2;

INSERT INTO changes
SELECT first + n, id % 100 * 100 + n / 2,
       iif(id % 100 < 10, (id / 100 * 2 + n % 2) % 500, 500 + (id * 14 + n % 2) % 4500), id, 2 * id + n % 2, 0
FROM change_jobs CROSS JOIN numbers WHERE n < 200;

INSERT INTO subject_hosts SELECT subject, id_set(host) FROM changes GROUP BY subject;
INSERT INTO user_reach SELECT user, '', person, id_set(host), id_set(subject)
FROM changes JOIN change_jobs ON change_jobs.id = job GROUP BY user;
UPDATE change_hosts SET (uses, last) =
    (SELECT count(*), coalesce(max(id), 0) FROM changes WHERE host = change_hosts.id);
UPDATE change_subjects SET (uses, last) =
    (SELECT count(*), coalesce(max(id), 0) FROM changes WHERE subject = change_subjects.id);

COMMIT;
