-- What takes several statements. The first 16 bits of our advisory locks say what they are for:
-- 7273 making the schema, 7274 event numbers, 7275 a holder of claims, 7276 pruning.

CREATE VIEW advisory_locks AS
    SELECT classid::bigint << 32 | objid::bigint AS key FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- False if this ticket has been committed. It waits for an earlier try whose fate is still open.
CREATE FUNCTION begin_write(writer BIGINT, new_ticket BIGINT) RETURNS BOOLEAN LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO writers VALUES (writer, new_ticket, now()) ON CONFLICT (id)
        DO UPDATE SET ticket = new_ticket, touched = now() WHERE writers.ticket < new_ticket;
    RETURN FOUND;
END $$;

CREATE FUNCTION check_fence(message BIGINT, delivery INTEGER) RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
    IF holds_lead(message, delivery) IS NOT TRUE THEN
        RAISE 'the lead has gone to another worker' USING ERRCODE = 'RS001';
    END IF;
END $$;

CREATE FUNCTION last_drawn_number() RETURNS BIGINT LANGUAGE sql AS $$
    SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM event_numbers
$$;

-- The lock on each job makes its own numbers commit in order. Those of different jobs do not, so
-- until the transaction ends an advisory lock shows readers a number below all that it draws.
CREATE FUNCTION draw_event_numbers(jids TEXT[], count INTEGER) RETURNS BIGINT[] LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM jobs WHERE jid = ANY (jids) ORDER BY jid FOR NO KEY UPDATE;
    PERFORM pg_advisory_xact_lock_shared(x'7274'::bigint << 48 | last_drawn_number());
    RETURN ARRAY(SELECT nextval('event_numbers') FROM generate_series(1, count) ORDER BY 1);
END $$;

-- Each number up to this one is visible to the caller's next statement, or never will be. The
-- sequence is read first: whoever had drawn by then still holds the lock, or has ended.
CREATE FUNCTION event_horizon() RETURNS BIGINT LANGUAGE plpgsql AS $$
DECLARE
    drawn BIGINT := last_drawn_number();
BEGIN
    RETURN least(drawn, (SELECT min(key & x'ffffffffffff'::bigint) FROM advisory_locks
                         WHERE key >> 48 = x'7274'::bigint));
END $$;

CREATE FUNCTION last_event_number() RETURNS BIGINT LANGUAGE plpgsql AS $$
DECLARE
    horizon BIGINT := event_horizon();
BEGIN
    RETURN coalesce((SELECT max(number) FROM events WHERE number BETWEEN 0 AND horizon), 0);
END $$;

-- A restart of the server frees every lock, so holders get some time to come back.
CREATE FUNCTION is_alive(claim claims) RETURNS BOOLEAN LANGUAGE sql AS $$
    SELECT claim.server != pg_postmaster_start_time()
            AND clock_timestamp() < pg_postmaster_start_time() + interval '10 s'
        OR EXISTS (SELECT FROM advisory_locks WHERE key = claim.holder)
$$;

-- A job's lead also runs its children and its rollback, so the next lead takes those up too.
CREATE FUNCTION has_a_lead(job TEXT) RETURNS BOOLEAN LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (
        WITH RECURSIVE above (name) AS (
            SELECT job UNION SELECT coalesce(parent, undo_of) FROM above JOIN jobs ON jid = name WHERE ended IS NULL)
        SELECT FROM above WHERE is_led(name));
END $$;

CREATE FUNCTION is_claimed(job TEXT) RETURNS BOOLEAN LANGUAGE sql AS $$
    SELECT has_a_lead(job) OR EXISTS (SELECT FROM claims WHERE name = job AND is_alive(claims))
$$;

-- A lead takes a job from anyone.
CREATE FUNCTION take_claim(wanted TEXT, taker BIGINT, new_token BIGINT, is_lead BOOLEAN)
RETURNS BOOLEAN LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_lock_shared(taker);
    INSERT INTO claims SELECT wanted, taker, new_token, pg_postmaster_start_time()
        WHERE is_lead OR NOT has_a_lead(wanted)
    ON CONFLICT (name) DO UPDATE SET holder = taker, token = new_token, server = excluded.server
        WHERE is_lead OR (claims.holder, claims.token) = (taker, new_token) OR NOT is_alive(claims);
    RETURN FOUND;
END $$;

CREATE FUNCTION take_new_claim(wanted TEXT, taker BIGINT, new_token BIGINT, is_lead BOOLEAN)
RETURNS BOOLEAN LANGUAGE plpgsql AS $$
BEGIN
    IF NOT take_claim(wanted, taker, new_token, is_lead) THEN
        RETURN false;
    END IF;
    INSERT INTO takeovers SELECT jid, taker FROM jobs WHERE jid = wanted FOR KEY SHARE
        ON CONFLICT (jid) DO UPDATE SET holder = taker;
    RETURN true;
END $$;

CREATE FUNCTION is_retried(job jobs) RETURNS BOOLEAN LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM jobs WHERE family = job.family AND turn > job.turn)
$$;

-- Gives up all but these, and takes back those of them that were lost and are free. It gives the jobs
-- among them that another has gone on with: by a collection, an undo, or a retry of it or of its parent.
CREATE FUNCTION hold_claims(taker BIGINT, names TEXT[], tokens BIGINT[]) RETURNS TEXT[] LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM claims WHERE holder = taker AND token != ALL (tokens);
    PERFORM pg_advisory_lock_shared(taker);
    PERFORM take_claim(held.name, taker, held.token, false) FROM unnest(names, tokens) AS held (name, token)
        WHERE NOT EXISTS (SELECT FROM claims WHERE (name, holder, token, server)
                          = (held.name, taker, held.token, pg_postmaster_start_time()));
    RETURN ARRAY(SELECT jid FROM jobs AS own WHERE jid = ANY (names) AND (
        EXISTS (SELECT FROM takeovers WHERE jid = own.jid AND holder != taker)
        OR EXISTS (SELECT FROM jobs WHERE undo_of = own.jid)
        OR is_retried(own)
        OR own.turn = 0 AND EXISTS (SELECT FROM jobs WHERE jid = own.parent AND is_retried(jobs))));
END $$;

-- Each interval is how long such a job is kept.
CREATE FUNCTION is_needed(job jobs, keep INTERVAL, plans INTERVAL, undoable INTERVAL, collectable INTERVAL)
RETURNS BOOLEAN LANGUAGE plpgsql AS $$
DECLARE
    age INTERVAL := now() - job.touched;
BEGIN
    RETURN (age <= keep) IS NOT FALSE
        OR job.plan IS NOT NULL AND now() - job.stored <= plans
        OR age <= undoable AND EXISTS (SELECT FROM hosts WHERE jid = job.jid AND journal_at IS NOT NULL)
        OR age <= collectable AND (job.ended IS NULL OR EXISTS (SELECT FROM hosts WHERE jid = job.jid AND open))
        OR EXISTS (SELECT FROM events WHERE jid = job.jid AND owed != 0)
        OR is_claimed(job.jid);
END $$;

-- How long each site keeps its jobs. The caller knows its own setting best.
CREATE FUNCTION keeps(own_site TEXT, own_keep INTERVAL) RETURNS TABLE (site TEXT, keep INTERVAL)
LANGUAGE sql STABLE AS $$
    SELECT site, CASE WHEN site = own_site THEN own_keep ELSE keep_jobs END FROM sites
$$;

-- Drops up to `most` clans of which no member is needed, and says how many. Most old jobs are kept
-- for their journals, so one that is found to be needed is left in peace for a while.
CREATE FUNCTION prune_jobs(most INTEGER, own_site TEXT, own_keep INTERVAL,
                           plans INTERVAL, undoable INTERVAL, collectable INTERVAL)
RETURNS INTEGER LANGUAGE plpgsql AS $$
DECLARE
    old TEXT;
    is_kept BOOLEAN;
    seen INTEGER := 0;
    dropped INTEGER := 0;
BEGIN
    -- Another process is at it.
    IF NOT pg_try_advisory_xact_lock(x'7276'::bigint << 48) THEN
        RETURN 0;
    END IF;
    DELETE FROM writers WHERE id IN
        (SELECT id FROM writers WHERE touched < now() - interval '1 day' FOR UPDATE SKIP LOCKED);
    DELETE FROM claims WHERE name IN (SELECT name FROM claims WHERE NOT is_alive(claims) FOR UPDATE SKIP LOCKED);
    DELETE FROM sites WHERE site IN (SELECT site FROM sites WHERE active_until + keep_changes < now()
        AND NOT EXISTS (SELECT FROM jobs WHERE site = sites.site) FOR UPDATE SKIP LOCKED);
    -- OFFSET makes it ask the index for each site, and so skip the jobs that are young.
    FOR old IN SELECT DISTINCT clan FROM keeps(own_site, own_keep), LATERAL (
        SELECT clan FROM jobs WHERE site = keeps.site AND touched < now() - keep
            AND spared < now() - least(keep, interval '6 hours') OFFSET 0) AS aged
    LOOP
        -- The second look sees a retry or a child that joined the clan before it was locked.
        FOR look IN 1..2 LOOP
            is_kept := EXISTS (SELECT FROM jobs WHERE clan = old AND is_needed(jobs,
                (SELECT keep FROM keeps(own_site, own_keep) WHERE site = jobs.site), plans, undoable, collectable));
            EXIT WHEN is_kept;
            PERFORM FROM jobs WHERE clan = old ORDER BY jid FOR UPDATE;
        END LOOP;
        IF is_kept THEN
            UPDATE jobs SET spared = now()
                WHERE jid IN (SELECT jid FROM jobs WHERE clan = old FOR NO KEY UPDATE SKIP LOCKED);
        ELSE
            DELETE FROM jobs WHERE clan = old;
            dropped := dropped + 1;
        END IF;
        seen := seen + 1;
        -- A command waits for this before it exits. It sees to several clans, since it has added one.
        EXIT WHEN dropped = most
            OR clock_timestamp() > now() + CASE WHEN seen < 10 THEN interval '1 s' ELSE interval '50 ms' END;
    END LOOP;
    RETURN dropped;
END $$;
