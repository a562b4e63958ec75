-- Runs, the turns that they offer and the blobs that they hold. The rules of deliveries.sql apply.

-- Whether a worker leads the job, or is yet to.
CREATE FUNCTION is_led(job TEXT) RETURNS BOOLEAN LANGUAGE sql STABLE
    RETURN EXISTS (SELECT FROM cluster_runs WHERE jid = job AND lead = serial AND ended IS NULL);

-- Gives the serial of the lead's run. Without a fence there is none.
CREATE FUNCTION cluster_lead(lead_message BIGINT, lead_delivery INT) RETURNS BIGINT
LANGUAGE plpgsql STRICT AS $$
BEGIN
    IF NOT holds_lead(lead_message, lead_delivery) THEN
        RAISE 'the lead has gone to another worker, or has ended' USING ERRCODE = 'RS001';
    END IF;
    RETURN (SELECT run FROM cluster_tasks WHERE message = lead_message AND queue = 'rsalt_leads');
END $$;

-- It cannot end before this transaction does.
CREATE FUNCTION cluster_open_run(lead_message BIGINT, lead_delivery INT, run_id TEXT) RETURNS cluster_runs
LANGUAGE plpgsql AS $$
DECLARE
    open cluster_runs;
BEGIN
    PERFORM cluster_lead(lead_message, lead_delivery);
    SELECT * INTO open FROM cluster_runs WHERE id = run_id AND ended IS NULL FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE 'the run has ended' USING ERRCODE = 'RS001';
    END IF;
    RETURN open;
END $$;

CREATE FUNCTION cluster_send(
    run cluster_runs, to_queue TEXT, its_zone TEXT, urgent BOOLEAN, hosts TEXT[], bodies BYTEA[]
) RETURNS VOID LANGUAGE plpgsql AS $$
DECLARE
    label JSONB := fit_of(run.key, run.version) || jsonb_build_object('run', run.serial);
BEGIN
    INSERT INTO cluster_queues VALUES (to_queue, its_zone, urgent) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        PERFORM pgmq.create(to_queue);
        -- It may be left from a store that was dropped.
        PERFORM pgmq.purge_queue(to_queue);
    END IF;
    INSERT INTO cluster_tasks (run, queue, message, host, sealed)
    SELECT run.serial, to_queue, m, h, b FROM unnest(
        ARRAY(SELECT pgmq.send_batch(to_queue, array_fill(label, ARRAY[cardinality(hosts)]))), hosts, bodies
    ) AS given (m, h, b);
    PERFORM pg_notify('rsalt_cluster', 'work');
END $$;

-- Whether it is new.
CREATE FUNCTION cluster_submit(run_id TEXT, job TEXT, its_key TEXT, its_version TEXT, body BYTEA)
RETURNS BOOLEAN LANGUAGE plpgsql AS $$
DECLARE
    run cluster_runs;
BEGIN
    INSERT INTO cluster_runs (serial, lead, id, jid, key, version, sealed)
    SELECT own, own, run_id, job, its_key, its_version, body FROM nextval('cluster_runs_serial_seq') AS own
    ON CONFLICT (id) DO NOTHING RETURNING * INTO run;
    IF NOT FOUND THEN
        RETURN FALSE;
    END IF;
    PERFORM cluster_send(run, 'rsalt_leads', NULL, FALSE, '{NULL}', '{NULL}');
    RETURN TRUE;
END $$;

CREATE FUNCTION cluster_begin_run(
    lead_message BIGINT, lead_delivery INT, run_id TEXT, job TEXT, its_key TEXT, its_version TEXT, body BYTEA
) RETURNS VOID LANGUAGE sql AS $$
    INSERT INTO cluster_runs AS r (lead, id, jid, key, version, sealed)
    VALUES (cluster_lead(lead_message, lead_delivery), run_id, job, its_key, its_version, body)
    ON CONFLICT (id) DO UPDATE SET ended = NULL WHERE r.lead = excluded.lead
$$;

CREATE FUNCTION cluster_set_signal(lead_message BIGINT, lead_delivery INT, run_id TEXT, body BYTEA)
RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cluster_open_run(lead_message, lead_delivery, run_id);
    UPDATE cluster_runs SET signal = body, signalled = now() WHERE id = run_id;
    PERFORM pg_notify('rsalt_cluster', 'work');
END $$;

CREATE FUNCTION cluster_offer_turns(
    lead_message BIGINT, lead_delivery INT, run_id TEXT,
    hosts TEXT[], zones TEXT[], urgents BOOLEAN[], bodies BYTEA[]
) RETURNS VOID LANGUAGE plpgsql AS $$
DECLARE
    open cluster_runs := cluster_open_run(lead_message, lead_delivery, run_id);
BEGIN
    -- A repeat may come while the first try is still at work.
    PERFORM FROM cluster_runs WHERE serial = open.serial FOR NO KEY UPDATE;
    PERFORM cluster_send(open, queue_of(z, u), z, u, array_agg(h ORDER BY place), array_agg(b ORDER BY place))
    FROM (
        SELECT DISTINCT ON (h) * FROM unnest(hosts, zones, urgents, bodies) WITH ORDINALITY AS given (h, z, u, b, place)
        WHERE (SELECT message FROM cluster_tasks WHERE run = open.serial AND host = h) IS NULL
    ) AS new
    GROUP BY z, u ORDER BY z, u;
END $$;

CREATE FUNCTION cluster_end_turns(
    lead_message BIGINT, lead_delivery INT, run_id TEXT, hosts TEXT[], bodies BYTEA[], reach TEXT
) RETURNS BOOLEAN[] LANGUAGE plpgsql AS $$
DECLARE
    open cluster_runs := cluster_open_run(lead_message, lead_delivery, run_id);
    queues TEXT[];
    messages BIGINT[];
    closed TEXT[];
BEGIN
    SELECT array_agg(queue), array_agg(message) INTO queues, messages
    FROM unnest(hosts) AS h, LATERAL (SELECT * FROM cluster_tasks WHERE run = open.serial AND host = h LIMIT 1) AS t;
    SELECT array_agg(queue), array_agg(message) INTO queues, messages FROM cluster_lock(queues, messages)
    WHERE delivery = 0 OR reach = 'running' OR (reach = 'lapsed' AND until <= clock_timestamp());
    closed := ARRAY(SELECT cluster_close(queues, messages, 'overruled'));
    PERFORM cluster_deliver(open.serial, TRUE, array_agg(h), array_agg(0), array_agg(0::BIGINT), array_agg(TRUE), array_agg(b))
    FROM (
        SELECT DISTINCT ON (h) h, b, h IN (SELECT unnest(closed)) AS is_closed FROM unnest(hosts, bodies) AS given (h, b)
    ) AS words
    WHERE is_closed HAVING count(*) > 0;
    RETURN ARRAY(
        SELECT (SELECT ending FROM cluster_tasks WHERE run = open.serial AND host = h) IS NOT DISTINCT FROM 'overruled'
        FROM unnest(hosts) AS h
    );
END $$;

-- `lapsed_for` picks the stranded ones.
CREATE FUNCTION cluster_turns(run_id TEXT, with_ended BOOLEAN, lapsed_for FLOAT)
RETURNS TABLE (host TEXT, zone TEXT, state TEXT, was_started BOOLEAN) LANGUAGE plpgsql STABLE AS $$
DECLARE
    own BIGINT := (SELECT serial FROM cluster_runs WHERE id = run_id);
BEGIN
    RETURN QUERY
        SELECT t.host, m.zone,
            CASE WHEN m.delivery = 0 THEN 'waiting' WHEN m.until > now() THEN 'running' ELSE 'lapsed' END,
            t.was_started
        FROM cluster_messages() AS m,
            LATERAL (SELECT * FROM cluster_tasks WHERE message = m.message AND queue = m.queue LIMIT 1) AS t
        WHERE m.run = own AND t.host IS NOT NULL
            AND (lapsed_for IS NULL OR (m.fit IS NULL AND m.until <= now() - make_interval(secs => lapsed_for)));
    RETURN QUERY
        SELECT t.host, (SELECT q.zone FROM cluster_queues AS q WHERE q.name = t.queue), t.ending, t.was_started
        FROM cluster_tasks AS t WHERE with_ended AND t.run = own AND t.host IS NOT NULL AND t.ending IS NOT NULL;
END $$;

CREATE FUNCTION cluster_withdraw(runs BIGINT[], with_lead BOOLEAN) RETURNS VOID LANGUAGE plpgsql AS $$
DECLARE
    queues TEXT[];
    messages BIGINT[];
BEGIN
    -- An offer that is under way ends first, and is seen.
    PERFORM FROM cluster_runs WHERE serial = ANY(runs) ORDER BY serial FOR UPDATE;
    SELECT array_agg(queue), array_agg(message) INTO queues, messages FROM cluster_messages()
    WHERE run = ANY(runs) AND (with_lead OR queue <> 'rsalt_leads');
    PERFORM cluster_lock(queues, messages);
    PERFORM cluster_close(queues, messages, 'withdrawn');
    UPDATE cluster_runs SET ended = now()
    WHERE serial = ANY(runs) AND ended IS NULL AND (with_lead OR lead IS DISTINCT FROM serial);
    PERFORM pg_notify('rsalt_cluster', 'work');
END $$;

-- Ends a run and those under it, and gives their serials.
CREATE FUNCTION cluster_end_family(head BIGINT) RETURNS BIGINT[] LANGUAGE plpgsql AS $$
DECLARE
    runs BIGINT[] := head || ARRAY(SELECT serial FROM cluster_runs WHERE lead = head);
BEGIN
    PERFORM cluster_withdraw(runs, TRUE);
    RETURN runs;
END $$;

CREATE FUNCTION cluster_end_run(lead_message BIGINT, lead_delivery INT, run_id TEXT) RETURNS VOID
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cluster_lead(lead_message, lead_delivery);
    PERFORM cluster_withdraw(ARRAY(SELECT serial FROM cluster_runs WHERE id = run_id), FALSE);
END $$;

CREATE FUNCTION cluster_withdraw_lead(run_id TEXT) RETURNS BOOLEAN LANGUAGE plpgsql AS $$
DECLARE
    own BIGINT := (SELECT serial FROM cluster_runs WHERE id = run_id);
    messages BIGINT[] := ARRAY(SELECT message FROM cluster_messages('rsalt_leads') WHERE run = own);
BEGIN
    IF messages <> '{}' AND EXISTS (SELECT FROM cluster_lock('{rsalt_leads}', messages) WHERE until > clock_timestamp()) THEN
        RETURN FALSE;
    END IF;
    PERFORM cluster_end_family(own);
    PERFORM pg_notify('rsalt_cluster', 'followers ' || run_id);
    RETURN TRUE;
END $$;

CREATE FUNCTION cluster_drop_run(run_id TEXT) RETURNS VOID LANGUAGE plpgsql AS $$
DECLARE
    own BIGINT := (SELECT serial FROM cluster_runs WHERE id = run_id);
    runs BIGINT[];
BEGIN
    -- Its lead goes first, so that it begins no further run.
    PERFORM cluster_close(ARRAY[queue], ARRAY[message], 'withdrawn') FROM cluster_messages('rsalt_leads') WHERE run = own;
    runs := cluster_end_family(own);
    DELETE FROM cluster_tasks WHERE run = ANY(runs);
    DELETE FROM cluster_letters WHERE run = ANY(runs);
    DELETE FROM cluster_mailboxes WHERE run = ANY(runs);
    DELETE FROM cluster_pins WHERE run = ANY(run_id || ARRAY(SELECT id FROM cluster_runs WHERE serial = ANY(runs)));
    DELETE FROM cluster_runs WHERE serial = ANY(runs);
END $$;

-- A blob that is found here was used within the hour, and `cluster_prune` looks at that again once
-- it has the row's lock. So it cannot take one whose hold it does not yet see.
CREATE FUNCTION cluster_hold_blobs(run_id TEXT, digests BYTEA[]) RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
    UPDATE cluster_blobs SET used = now() WHERE digest = ANY(ARRAY(
        SELECT digest FROM cluster_blobs WHERE digest = ANY(digests) AND used < now() - INTERVAL '1 hour'
        ORDER BY digest FOR NO KEY UPDATE
    ));
    INSERT INTO cluster_pins SELECT run_id, unnest(digests) ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION cluster_prune(keep FLOAT) RETURNS VOID LANGUAGE plpgsql AS $$
DECLARE
    yesterday TIMESTAMPTZ := now() - INTERVAL '1 day';
BEGIN
    -- Every worker calls it.
    IF NOT pg_try_advisory_xact_lock('cluster_runs'::REGCLASS::INT, 0) THEN
        RETURN;
    END IF;
    PERFORM cluster_drop_run(id) FROM (
        SELECT id FROM cluster_runs
        WHERE CASE WHEN lead IS NULL THEN coalesce(ended, signalled) WHEN lead = serial THEN ended END
            < now() - make_interval(secs => keep)
        LIMIT 1000
    ) AS old;
    DELETE FROM cluster_pins WHERE since < yesterday AND run NOT IN (SELECT id FROM cluster_runs);
    DELETE FROM cluster_blobs WHERE digest = ANY(ARRAY(
        SELECT digest FROM cluster_blobs WHERE used < yesterday AND digest NOT IN (SELECT digest FROM cluster_pins)
        FOR UPDATE SKIP LOCKED
    ));
    DELETE FROM cluster_workers WHERE seen < yesterday;
END $$;

-- These tables go from empty to huge within one job, sooner than their statistics, and to plan each
-- step of a loop anew costs more than to run it. So each plan is made once, and uses an index.
DO $$
DECLARE
    one REGPROCEDURE;
BEGIN
    FOR one IN
        SELECT oid FROM pg_proc WHERE pronamespace = current_schema()::REGNAMESPACE AND proname LIKE 'cluster\_%'
    LOOP
        EXECUTE format('ALTER FUNCTION %s SET enable_seqscan = off SET plan_cache_mode = force_generic_plan', one);
    END LOOP;
END $$;
