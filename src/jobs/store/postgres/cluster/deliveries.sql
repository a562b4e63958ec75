-- Messages, their leases and the letters of their holders.
--
-- Each change is one call of one function with a short answer, so a client that freezes holds no
-- lock. Locks are taken in this order: a lead's message, runs, turns' messages, tasks, mailboxes.

CREATE FUNCTION micros(TIMESTAMPTZ) RETURNS BIGINT LANGUAGE sql STABLE
    RETURN (extract(epoch FROM $1) * 1000000)::BIGINT;

CREATE FUNCTION fit_of(key TEXT, version TEXT) RETURNS JSONB LANGUAGE sql STABLE
    RETURN jsonb_build_object('fit', key || ' ' || version);

-- A zone's name is the user's text, and a queue's is a table's.
CREATE FUNCTION queue_of(zone TEXT, is_urgent BOOLEAN) RETURNS TEXT LANGUAGE sql STABLE
    RETURN 'rsalt_' || coalesce(left(encode(sha256(convert_to(zone, 'UTF8')), 'hex'), 16), 'any')
        || CASE WHEN is_urgent THEN '_urgent' ELSE '' END;

-- `fit` is NULL once a raw command was started.
CREATE FUNCTION cluster_messages(only_queue TEXT DEFAULT NULL)
RETURNS TABLE (queue TEXT, zone TEXT, message BIGINT, delivery INT, until TIMESTAMPTZ, run BIGINT, fit TEXT)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    one cluster_queues;
BEGIN
    FOR one IN SELECT * FROM cluster_queues WHERE name = coalesce(only_queue, name) LOOP
        RETURN QUERY EXECUTE format(
            $q$SELECT $1, $2, msg_id, read_ct, vt, (message->'run')::BIGINT, message->>'fit' FROM pgmq.%I$q$,
            'q_' || one.name
        ) USING one.name, one.zone;
    END LOOP;
END $$;

CREATE FUNCTION by_queue(queues TEXT[], messages BIGINT[]) RETURNS TABLE (queue TEXT, ids BIGINT[])
LANGUAGE sql IMMUTABLE AS $$
    SELECT q, array_agg(m) FROM unnest(queues, messages) AS given (q, m) GROUP BY q ORDER BY q
$$;

-- Gives those that are still there, as they stand once locked.
CREATE FUNCTION cluster_lock(queues TEXT[], messages BIGINT[])
RETURNS TABLE (queue TEXT, message BIGINT, delivery INT, until TIMESTAMPTZ) LANGUAGE plpgsql AS $$
DECLARE
    one RECORD;
BEGIN
    FOR one IN SELECT * FROM by_queue(queues, messages) LOOP
        RETURN QUERY EXECUTE format(
            'SELECT $1, msg_id, read_ct, vt FROM pgmq.%I WHERE msg_id = ANY($2) ORDER BY msg_id FOR NO KEY UPDATE',
            'q_' || one.queue
        ) USING one.queue, one.ids;
    END LOOP;
END $$;

-- For each fence, whether it holds. It then does so until the transaction ends.
CREATE FUNCTION cluster_held(queues TEXT[], messages BIGINT[], deliveries INT[]) RETURNS BOOLEAN[]
LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT (q, m, d) IN (SELECT queue, message, delivery FROM cluster_lock(queues, messages))
        FROM unnest(queues, messages, deliveries) AS given (q, m, d)
    );
END $$;

-- The same for one lead, with a lock that keeps out the next reader, but not a renewal.
CREATE FUNCTION holds_lead(lead_message BIGINT, lead_delivery INT) RETURNS BOOLEAN
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM pgmq.q_rsalt_leads WHERE msg_id = lead_message AND read_ct = lead_delivery FOR KEY SHARE;
    RETURN FOUND;
END $$;

CREATE FUNCTION cluster_take(queues TEXT[], fit JSONB, seconds INT, most INT, taker TEXT)
RETURNS TABLE (queue TEXT, message BIGINT, delivery INT) LANGUAGE plpgsql
-- pgmq's read must stop at its limit, and not sort all that waits.
SET enable_sort = off AS $$
DECLARE
    busy TEXT[] := ARRAY(SELECT name FROM cluster_queues WHERE name = ANY(queues) ORDER BY random());
    share INT;
    got INT;
BEGIN
    -- Each has an equal share, and what one leaves goes to the others.
    WHILE most > 0 AND cardinality(busy) > 0 LOOP
        share := ceil(most::FLOAT / cardinality(busy));
        FOREACH queue IN ARRAY busy LOOP
            got := 0;
            FOR message, delivery IN
                SELECT msg_id, read_ct FROM pgmq.read(queue, seconds, least(share, most), fit)
            LOOP
                got := got + 1;
                IF queue = 'rsalt_leads' THEN
                    UPDATE cluster_tasks AS t SET holder = taker
                    WHERE (t.message, t.queue) = (cluster_take.message, cluster_take.queue);
                END IF;
                RETURN NEXT;
            END LOOP;
            most := most - got;
            EXIT WHEN most = 0;
            IF got < share THEN
                busy := array_remove(busy, queue);
            END IF;
        END LOOP;
    END LOOP;
END $$;

CREATE FUNCTION cluster_deliveries(queues TEXT[], messages BIGINT[], deliveries INT[]) RETURNS TABLE (
    queue TEXT, message BIGINT, delivery INT, run TEXT, host TEXT, zone TEXT,
    is_urgent BOOLEAN, sealed BYTEA, note BYTEA, taken BIGINT
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
        SELECT q, m, d, r.id, t.host, z.zone, z.is_urgent, coalesce(t.sealed, r.sealed), t.note, micros(now())
        FROM unnest(queues, messages, deliveries) WITH ORDINALITY AS given (q, m, d, place),
            LATERAL (SELECT * FROM cluster_tasks AS it WHERE it.message = m AND it.queue = q LIMIT 1) AS t,
            LATERAL (SELECT * FROM cluster_runs AS it WHERE it.serial = t.run LIMIT 1) AS r,
            LATERAL (SELECT * FROM cluster_queues AS it WHERE it.name = q LIMIT 1) AS z
        WHERE t.ending IS NULL ORDER BY m, place;
END $$;

CREATE FUNCTION held_by_queue(queues TEXT[], messages BIGINT[], held BOOLEAN[])
RETURNS TABLE (queue TEXT, ids BIGINT[]) LANGUAGE sql IMMUTABLE AS $$
    SELECT q, array_agg(m) FROM unnest(queues, messages, held) AS given (q, m, h) WHERE h GROUP BY q
$$;

CREATE FUNCTION cluster_renew(queues TEXT[], messages BIGINT[], deliveries INT[], seconds FLOAT)
RETURNS BOOLEAN[] LANGUAGE plpgsql AS $$
DECLARE
    held BOOLEAN[] := cluster_held(queues, messages, deliveries);
    until TIMESTAMPTZ := clock_timestamp() + make_interval(secs => seconds);
    one RECORD;
BEGIN
    FOR one IN SELECT * FROM held_by_queue(queues, messages, held) LOOP
        PERFORM FROM pgmq.set_vt(one.queue, one.ids, until);
    END LOOP;
    RETURN held;
END $$;

CREATE FUNCTION cluster_give_back(queues TEXT[], messages BIGINT[], deliveries INT[]) RETURNS VOID
LANGUAGE plpgsql AS $$
DECLARE
    one RECORD;
BEGIN
    FOR one IN SELECT * FROM held_by_queue(queues, messages, cluster_held(queues, messages, deliveries)) LOOP
        EXECUTE format(
            'UPDATE pgmq.%I SET vt = now(), read_ct = read_ct + 1 WHERE msg_id = ANY($1)', 'q_' || one.queue
        ) USING one.ids;
        PERFORM pg_notify('rsalt_cluster', 'work');
    END LOOP;
END $$;

-- A message that fits nobody is never read again, but keeps its lease and its fence.
CREATE FUNCTION cluster_mark_started(queues TEXT[], messages BIGINT[], deliveries INT[])
RETURNS BOOLEAN[] LANGUAGE plpgsql AS $$
DECLARE
    held BOOLEAN[] := cluster_held(queues, messages, deliveries);
    one RECORD;
BEGIN
    FOR one IN SELECT * FROM held_by_queue(queues, messages, held) LOOP
        EXECUTE format(
            $q$UPDATE pgmq.%I SET message = message - 'fit' WHERE msg_id = ANY($1)$q$, 'q_' || one.queue
        ) USING one.ids;
        UPDATE cluster_tasks SET was_started = TRUE WHERE message = ANY(one.ids) AND queue = one.queue;
    END LOOP;
    RETURN held;
END $$;

CREATE FUNCTION cluster_note(queues TEXT[], messages BIGINT[], deliveries INT[], notes BYTEA[])
RETURNS BOOLEAN[] LANGUAGE plpgsql AS $$
DECLARE
    held BOOLEAN[] := cluster_held(queues, messages, deliveries);
    one RECORD;
BEGIN
    FOR one IN SELECT * FROM unnest(queues, messages, notes, held) AS given (q, m, n, h) WHERE h LOOP
        UPDATE cluster_tasks SET note = one.n WHERE message = one.m AND queue = one.q;
    END LOOP;
    RETURN held;
END $$;

-- Ends the tasks whose messages are still there, and gives their hosts.
CREATE FUNCTION cluster_close(queues TEXT[], messages BIGINT[], how TEXT) RETURNS SETOF TEXT
LANGUAGE plpgsql AS $$
DECLARE
    one RECORD;
    gone BIGINT[];
BEGIN
    FOR one IN SELECT * FROM by_queue(queues, messages) LOOP
        gone := ARRAY(SELECT pgmq.delete(one.queue, one.ids));
        RETURN QUERY UPDATE cluster_tasks SET ending = how, sealed = NULL
            WHERE message = ANY(gone) AND queue = one.queue RETURNING host;
    END LOOP;
END $$;

CREATE FUNCTION cluster_deliver(
    for_run BIGINT, for_lead BOOLEAN,
    hosts TEXT[], deliveries INT[], serials BIGINT[], lasts BOOLEAN[], bodies BYTEA[]
) RETURNS VOID LANGUAGE plpgsql AS $$
DECLARE
    before BIGINT;
BEGIN
    INSERT INTO cluster_mailboxes AS box (run, to_lead, newest) VALUES (for_run, for_lead, cardinality(bodies))
    ON CONFLICT (run, to_lead) DO UPDATE SET newest = box.newest + excluded.newest
    RETURNING newest - cardinality(bodies) INTO before;
    INSERT INTO cluster_letters (run, to_lead, number, host, delivery, serial, is_last, sealed)
    SELECT for_run, for_lead, before + place, h, d, s, l, b
    FROM unnest(hosts, deliveries, serials, lasts, bodies) WITH ORDINALITY AS given (h, d, s, l, b, place);
    PERFORM pg_notify('rsalt_cluster', CASE WHEN for_lead THEN 'lead ' ELSE 'followers ' END || id)
    FROM cluster_runs WHERE serial = for_run;
END $$;

CREATE FUNCTION cluster_post(
    queues TEXT[], messages BIGINT[], deliveries INT[], serials BIGINT[], lasts BOOLEAN[], bodies BYTEA[]
) RETURNS BOOLEAN[] LANGUAGE plpgsql AS $$
DECLARE
    held BOOLEAN[] := cluster_held(queues, messages, deliveries);
    stored BOOLEAN[] := '{}';
    -- These two are NULL for a post that is refused or repeated.
    runs BIGINT[] := '{}';
    hosts TEXT[] := '{}';
    finishes BOOLEAN[] := '{}';
    one RECORD;
    task RECORD;
BEGIN
    FOR one IN
        SELECT * FROM unnest(queues, messages, deliveries, serials, lasts, held)
            AS given (queue, message, delivery, serial, is_last, is_held)
    LOOP
        UPDATE cluster_tasks AS t
        SET delivery = one.delivery, serial = one.serial,
            ending = CASE WHEN one.is_last THEN 'finished' END,
            sealed = CASE WHEN NOT one.is_last THEN t.sealed END
        WHERE t.message = one.message AND t.queue = one.queue AND one.is_held AND t.ending IS NULL
            AND (t.delivery, t.serial) < (one.delivery, one.serial)
        RETURNING t.run, t.host INTO task;
        runs := runs || task.run;
        hosts := hosts || task.host;
        finishes := finishes || (FOUND AND one.is_last);
        IF FOUND THEN
            stored := stored || TRUE;
        ELSE
            stored := stored || EXISTS (
                SELECT FROM cluster_tasks AS t WHERE t.message = one.message AND t.queue = one.queue
                    AND t.delivery = one.delivery AND t.serial >= one.serial
            );
        END IF;
    END LOOP;

    FOR one IN SELECT * FROM held_by_queue(queues, messages, finishes) LOOP
        PERFORM pgmq.delete(one.queue, one.ids);
    END LOOP;
    PERFORM cluster_end_family(r) FROM unnest(runs, hosts, finishes) AS given (r, h, f) WHERE f AND h IS NULL;
    PERFORM cluster_deliver(
        r, h IS NOT NULL, array_agg(h ORDER BY place), array_agg(d ORDER BY place),
        array_agg(s ORDER BY place), array_agg(l ORDER BY place), array_agg(b ORDER BY place)
    )
    FROM unnest(runs, hosts, deliveries, serials, lasts, bodies) WITH ORDINALITY AS given (r, h, d, s, l, b, place)
    WHERE r IS NOT NULL GROUP BY r, h IS NOT NULL ORDER BY r, h IS NOT NULL;
    RETURN stored;
END $$;

CREATE FUNCTION cluster_letters_after(run_id TEXT, for_lead BOOLEAN, after BIGINT, most BIGINT, most_bytes BIGINT)
RETURNS SETOF cluster_letters LANGUAGE plpgsql STABLE SET enable_sort = off AS $$
DECLARE
    letter cluster_letters;
BEGIN
    FOR letter IN
        SELECT * FROM cluster_letters
        WHERE run = (SELECT serial FROM cluster_runs WHERE id = run_id) AND to_lead = for_lead AND number > after
        ORDER BY number LIMIT most
    LOOP
        RETURN NEXT letter;
        most_bytes := most_bytes - octet_length(letter.sealed);
        EXIT WHEN most_bytes <= 0;
    END LOOP;
END $$;

CREATE FUNCTION cluster_delete_letters(run_id TEXT, for_lead BOOLEAN, last BIGINT) RETURNS VOID
LANGUAGE plpgsql AS $$
DECLARE
    box cluster_mailboxes;
BEGIN
    SELECT * INTO box FROM cluster_mailboxes
    WHERE run = (SELECT serial FROM cluster_runs WHERE id = run_id) AND to_lead = for_lead;
    last := least(last, box.newest);
    -- From the mark on, or each call would pass all the last letters again.
    DELETE FROM cluster_letters
    WHERE run = box.run AND to_lead = for_lead AND number > box.deleted AND number <= last AND NOT is_last;
    UPDATE cluster_mailboxes SET deleted = last WHERE run = box.run AND to_lead = for_lead AND deleted < last;
END $$;
