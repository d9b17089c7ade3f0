-- Version 1 of the schema. `schema.py` says when the version is raised.
-- Every text is ordered by its bytes, as in SQLite, and is stored as `names.py` says.

CREATE SCHEMA IF NOT EXISTS sessiond;
SET LOCAL search_path = sessiond;

CREATE DOMAIN label AS text COLLATE "C";

-- It has one row. A daemon serves the database if its own schema's version is from `oldest_served` to `version`.
CREATE TABLE about (
    version integer NOT NULL,
    oldest_served integer NOT NULL,
    store_format integer NOT NULL,
    -- The changes of the transactions up to this one may have been pruned.
    pruned_through xid8 NOT NULL DEFAULT '0'
);


-- The logs

-- A log with no area is still being written, and no reader sees it. A log that is rewritten gets a new number.
-- `version` is the token of its last write.
CREATE TABLE logs (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    area label,
    name label NOT NULL,
    version label NOT NULL,
    last_seq bigint NOT NULL DEFAULT 0,
    bytes bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (area, name)
) WITH (fillfactor = 80);

-- Whole lines, as JSON Lines or as one zstd frame of them. `jsonb` would refuse U+0000, and reorder keys.
CREATE TABLE pieces (
    log bigint REFERENCES logs ON DELETE CASCADE,
    first_seq bigint,
    last_seq bigint NOT NULL,
    is_compressed boolean NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (log, first_seq)
);

-- A row for each write. It is the change feed, and it says whether a write whose reply was lost took place.
-- `after_seq` is set if the write's lines are for subscribers.
CREATE TABLE changes (
    token label PRIMARY KEY,
    kind label NOT NULL CHECK (kind IN ('written', 'removed', 'void')),
    log bigint,
    after_seq bigint,
    last_seq bigint,
    xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON changes (xid);


-- The hosts

CREATE TABLE hosts (
    id label PRIMARY KEY,
    name label NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    is_running boolean NOT NULL DEFAULT false,
    -- Whether its daemon has run since the last migration out of the database.
    has_served boolean NOT NULL DEFAULT false,
    -- Digests: of its settings for sessions, and of those that it last brought the schedule into line with.
    settings label,
    scheduled_for label,
    -- The places that it follows, as a JSON array.
    followed bytea NOT NULL DEFAULT '[]'
);

-- What each host has yet to erase from its own disk.
CREATE TABLE erasures (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    host label NOT NULL REFERENCES hosts ON DELETE CASCADE,
    data bytea NOT NULL
);

-- A crash empties it. That is safe, since a write is refused if its daemon has lost a lease that it relies on.
CREATE UNLOGGED TABLE leases (
    name label PRIMARY KEY,
    token label NOT NULL,
    host label NOT NULL,
    expires_at timestamptz NOT NULL
);

-- Work of several steps that is under way. Any host finishes it.
CREATE TABLE intents (name label PRIMARY KEY, data bytea NOT NULL);


-- The catalog. `storage/sessions/rows.py` and the features' modules say what the columns are.

CREATE TABLE sessions (
    id label PRIMARY KEY,
    version label NOT NULL,
    key label,
    key_since bigint,
    former_key label,
    title label,
    status label,
    last_message_at bigint,
    last_seq bigint,
    cwd label,
    project label,
    parent label,
    relation label,
    learning_for label,
    is_learning_backlog boolean,
    agent label,
    host label,
    entry text,
    state bytea,
    -- The version of the catalog that the daemon which wrote the row had.
    derived_by integer,
    -- Whether its log came in with a key that was taken. That is settled at once.
    is_displaced boolean NOT NULL
) WITH (toast_tuple_target = 8160);
CREATE UNIQUE INDEX one_holder ON sessions (key) WHERE key IS NOT NULL AND NOT is_displaced;
CREATE INDEX ON sessions (key, key_since, id) WHERE key IS NOT NULL;
CREATE INDEX ON sessions (former_key, key_since, id) WHERE former_key IS NOT NULL;
CREATE INDEX ON sessions (id) WHERE is_displaced;
CREATE INDEX ON sessions (title);
CREATE INDEX ON sessions (last_message_at, id);
CREATE INDEX ON sessions (status, last_message_at, id);
CREATE INDEX ON sessions (cwd, last_message_at, id) WHERE cwd IS NOT NULL;
CREATE INDEX ON sessions (project, last_message_at, id) WHERE project IS NOT NULL;
CREATE INDEX ON sessions (agent, last_message_at, id) WHERE agent IS NOT NULL;
CREATE INDEX ON sessions (host, last_message_at, id) WHERE host IS NOT NULL;
CREATE INDEX ON sessions (parent, relation, last_message_at, id) WHERE parent IS NOT NULL;
CREATE INDEX ON sessions (is_learning_backlog, learning_for, last_message_at, id) WHERE learning_for IS NOT NULL;

-- Writers only add rows, so none waits for another. The hosts fold them together now and then.
CREATE TABLE count_changes (status label NOT NULL, sessions bigint NOT NULL);
CREATE VIEW counts AS SELECT status, sum(sessions)::bigint AS sessions FROM count_changes GROUP BY status;
CREATE FUNCTION count_session() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP != 'INSERT' THEN INSERT INTO sessiond.count_changes VALUES (OLD.status, -1); END IF;
    IF TG_OP != 'DELETE' THEN INSERT INTO sessiond.count_changes VALUES (NEW.status, 1); END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER count_new_or_gone AFTER INSERT OR DELETE ON sessions FOR EACH ROW EXECUTE FUNCTION count_session();
CREATE TRIGGER count_moved AFTER UPDATE ON sessions
    FOR EACH ROW WHEN (OLD.status != NEW.status) EXECUTE FUNCTION count_session();

CREATE TABLE schedule (
    session label PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, due_at bigint, since bigint, outlook text
);
CREATE INDEX ON schedule (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ON schedule (since) WHERE since IS NOT NULL;

CREATE TABLE message_ids (
    session label REFERENCES sessions ON DELETE CASCADE, id label, seq bigint, PRIMARY KEY (session, id)
);

CREATE TABLE refs (ref label, session label REFERENCES sessions ON DELETE CASCADE, seq bigint, PRIMARY KEY (ref, session));
CREATE INDEX ON refs (session);

CREATE TABLE timeline (
    session label REFERENCES sessions ON DELETE CASCADE, type label, seq bigint, fields bytea,
    PRIMARY KEY (session, type, seq)
);

CREATE TABLE activity (
    session label REFERENCES sessions ON DELETE CASCADE, at bigint, until bigint, PRIMARY KEY (session, at, until)
);
CREATE INDEX ON activity (at, until, session);

CREATE TABLE owed_actions (
    session label REFERENCES sessions ON DELETE CASCADE, seq bigint, action label, line bytea, PRIMARY KEY (session, seq)
);

CREATE TABLE records (
    session label REFERENCES sessions ON DELETE CASCADE, seq bigint, id label, kind label, at bigint, status label,
    note bytea, thread label, parent label, line bytea, is_copy boolean, superseded_by label, PRIMARY KEY (session, seq)
);
CREATE INDEX ON records (id);
CREATE INDEX ON records (kind, at, session, seq);
CREATE INDEX ON records (kind, status, at, session, seq) WHERE status IS NOT NULL;
CREATE INDEX ON records (session, kind, at, seq);
CREATE INDEX ON records (thread, kind, at) WHERE thread IS NOT NULL;
CREATE INDEX ON records (parent) WHERE parent IS NOT NULL;

CREATE TABLE record_tags (
    session label REFERENCES sessions ON DELETE CASCADE, seq bigint, tag label, PRIMARY KEY (session, seq, tag)
);

CREATE TABLE bindings (
    session label PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, space label, name label, group_name label, at bigint
);
CREATE INDEX ON bindings (space, name, at);
CREATE INDEX ON bindings (space, at, session);
CREATE INDEX ON bindings (space, group_name, at, session);

CREATE TABLE sources (source label, session label REFERENCES sessions ON DELETE CASCADE, PRIMARY KEY (source, session));
CREATE INDEX ON sources (session);

CREATE TABLE cursors (
    place label, session label REFERENCES sessions ON DELETE CASCADE, stamp label, PRIMARY KEY (place, session)
);
CREATE INDEX ON cursors (session);

CREATE TABLE readings (session label PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, agent label, reader integer);
CREATE INDEX ON readings (agent, reader, session);

CREATE TABLE unknown (
    session label REFERENCES sessions ON DELETE CASCADE, agent label, type label, records bigint,
    PRIMARY KEY (session, type)
);
CREATE VIEW unknown_totals AS SELECT agent, type, sum(records)::bigint AS records FROM unknown GROUP BY agent, type;


-- What every append does. The server keeps these functions' plans, also behind a pooler that has no prepared statements.

-- The id of the session that has each name as its id, or else as its key.
CREATE FUNCTION find(names text[]) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
DECLARE
    wanted sessiond.label;
BEGIN
    FOREACH wanted IN ARRAY names LOOP
        RETURN NEXT coalesce(
            (SELECT name FROM sessiond.logs WHERE area = 'sessions' AND name = wanted),
            (SELECT id FROM sessiond.sessions WHERE id = wanted),
            (SELECT id FROM sessiond.sessions WHERE key = wanted ORDER BY key_since DESC, id DESC LIMIT 1)
        );
    END LOOP;
END $$;

-- Each session's row and its log's version. Unless the caller has that version, also its state and its greatest name.
CREATE FUNCTION look_up(ids text[], known_versions text[])
RETURNS TABLE (log_version text, row_version text, row_derived_by integer, row_state bytea, greatest_name text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    wanted sessiond.label;
BEGIN
    FOR place IN 1 .. cardinality(ids) LOOP
        wanted := ids[place];
        SELECT version INTO log_version FROM sessiond.logs WHERE area = 'sessions' AND name = wanted;
        SELECT version, derived_by, CASE WHEN version != known_versions[place] THEN state END
        INTO row_version, row_derived_by, row_state FROM sessiond.sessions WHERE id = wanted;
        greatest_name := NULL;
        IF row_state IS NOT NULL THEN
            SELECT id INTO greatest_name FROM sessiond.message_ids WHERE session = wanted ORDER BY id DESC LIMIT 1;
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;

CREATE FUNCTION seqs_of(ids text[], names text[]) RETURNS SETOF bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    FOR place IN 1 .. cardinality(ids) LOOP
        RETURN NEXT (SELECT seq FROM sessiond.message_ids WHERE session = ids[place] AND id = names[place]);
    END LOOP;
END $$;

-- Add a session's rows to `sessions` and `schedule`. `fields` has the columns of both.
CREATE FUNCTION add_session(fields jsonb, new_version text, new_state bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    given sessiond.sessions := jsonb_populate_record(NULL::sessiond.sessions, fields);
    timer sessiond.schedule := jsonb_populate_record(NULL::sessiond.schedule, fields);
BEGIN
    given.version := new_version;
    given.state := new_state;
    timer.session := given.id;
    INSERT INTO sessiond.sessions VALUES (given.*);
    INSERT INTO sessiond.schedule VALUES (timer.*);
END $$;

-- Whether the caller still has these leases, which are tokens by name. None is taken from it until it commits.
CREATE FUNCTION has_leases(held jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    lease record;
BEGIN
    FOR lease IN SELECT * FROM jsonb_each_text(held) LOOP
        PERFORM FROM sessiond.leases WHERE name = lease.key AND token = lease.value FOR SHARE;
        IF NOT FOUND THEN RETURN false; END IF;
    END LOOP;
    RETURN true;
END $$;

-- Have the transaction on disk before it is acknowledged, whatever the server's default is.
CREATE FUNCTION be_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;

-- Compare and append, for several logs in one statement, since to begin one costs more than a row does. `appends.py`
-- describes a write, which names its bytes by their places in `parts`. It gives the writes that were stored, and those
-- that have lost a lease. The head of any other has moved.
-- The plan is kept, so it must be one that suits the tables however large they become.
CREATE FUNCTION append(writes jsonb, parts bytea[]) RETURNS TABLE (write_token text, outcome text) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
BEGIN
    PERFORM sessiond.be_durable();
    RETURN QUERY
    WITH given AS MATERIALIZED (
        SELECT *, leases IS NULL OR sessiond.has_leases(leases) AS has_leases
        FROM jsonb_to_recordset(writes) AS write (
            token text, host text, area text, name text, expected text, version text, turn text, leases jsonb,
            after_seq bigint, last_seq bigint, bytes bigint, pieces jsonb,
            session sessiond.sessions, timer sessiond.schedule, state integer, ids jsonb, refs jsonb, marks jsonb
        )
    ),
    -- A log that another writer has locked counts as moved, so that the other writes do not wait for it. So does one
    -- whose turn another host has, and one that the catalog does not have as it is.
    locked AS MATERIALIZED (
        SELECT given.*, log.number FROM given, LATERAL (
            SELECT number FROM sessiond.logs
            WHERE logs.area = given.area AND logs.name = given.name AND logs.version = given.expected
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS log
        WHERE has_leases
        AND given.host = coalesce(
            (SELECT lease.host FROM sessiond.leases AS lease WHERE lease.name = turn AND expires_at > now()), given.host
        )
        AND (state IS NULL OR expected = (SELECT sessions.version FROM sessiond.sessions WHERE id = given.name))
    ),
    -- Of two writes to one log, this takes one.
    stored AS (
        UPDATE sessiond.logs SET version = locked.version, last_seq = locked.last_seq, bytes = logs.bytes + locked.bytes
        FROM locked WHERE logs.number = locked.number RETURNING locked.*
    ),
    new_pieces AS (
        INSERT INTO sessiond.pieces
        SELECT number, (piece -> 0)::bigint, (piece -> 1)::bigint, false, parts[(piece -> 2)::integer]
        FROM stored, jsonb_array_elements(stored.pieces) AS piece
    ),
    new_changes AS (
        INSERT INTO sessiond.changes (token, kind, log, after_seq, last_seq)
        SELECT token, 'written', number, after_seq, last_seq FROM stored
    ),
    new_states AS (
        UPDATE sessiond.sessions SET
            version = stored.version, state = parts[stored.state], entry = (session).entry,
            key = (session).key, key_since = (session).key_since, former_key = (session).former_key,
            title = (session).title, status = (session).status, last_message_at = (session).last_message_at,
            last_seq = (session).last_seq, cwd = (session).cwd, parent = (session).parent, relation = (session).relation,
            learning_for = (session).learning_for, is_learning_backlog = (session).is_learning_backlog,
            agent = (session).agent, host = (session).host, project = (session).project,
            derived_by = (session).derived_by,
            is_displaced = is_displaced AND key IS NOT DISTINCT FROM (session).key
        FROM stored WHERE id = (session).id
    ),
    new_timers AS (
        UPDATE sessiond.schedule SET due_at = (timer).due_at, since = (timer).since, outlook = (timer).outlook
        FROM stored WHERE schedule.session = (stored.session).id
    ),
    new_ids AS (
        INSERT INTO sessiond.message_ids SELECT name, key, value::bigint FROM stored, jsonb_each_text(ids)
        ON CONFLICT (session, id) DO UPDATE SET seq = excluded.seq
    ),
    new_refs AS (
        INSERT INTO sessiond.refs SELECT key, name, value::bigint FROM stored, jsonb_each_text(stored.refs)
        ON CONFLICT (ref, session) DO UPDATE SET seq = excluded.seq
    ),
    new_marks AS (
        INSERT INTO sessiond.activity
        SELECT name, (mark -> 0)::bigint, (mark -> 1)::bigint FROM stored, jsonb_array_elements(marks) AS mark
        ON CONFLICT DO NOTHING
    )
    SELECT token, 'stored' FROM stored
    UNION ALL
    SELECT token, 'lease lost' FROM given WHERE NOT has_leases;
END $$;
