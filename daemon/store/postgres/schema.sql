-- Every connection runs this first, as one transaction. It makes the tables where there are none,
-- and refuses those of a later release. A new schema version is one more step at the end.

-- The client gives up after 5 s; a statement that it has given up on should not go on.
SET statement_timeout = '4s';
-- Claims and inserts count on seeing what was committed while they waited.
SET default_transaction_isolation = 'read committed';

DO $migrate$
DECLARE
    found_version integer;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('quantd_schema'));
    IF to_regclass('quantd_schema') IS NULL THEN
        CREATE TABLE quantd_schema AS SELECT 0 AS version;
    END IF;
    SELECT version INTO found_version FROM quantd_schema;
    IF found_version > 2 THEN
        RAISE 'the tables have schema version %, and this quantd knows up to 2: run a newer quantd',
            found_version;
    END IF;

    IF found_version < 1 THEN
        CREATE TABLE quantd_jobs (
            sequence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            id text NOT NULL UNIQUE,
            kind text NOT NULL,
            request_id text NOT NULL,
            key text,
            fingerprint text NOT NULL,
            options text NOT NULL,
            state text NOT NULL DEFAULT 'queued'
                CHECK (state IN ('queued', 'running', 'succeeded', 'failed')),
            attempts bigint NOT NULL DEFAULT 0,
            interruptions bigint NOT NULL DEFAULT 0,
            created_at timestamptz NOT NULL DEFAULT now(),
            started_at timestamptz,
            finished_at timestamptz,
            -- When it may be claimed: the end of a queued job's pause, or of a running one's lease.
            due_at timestamptz NOT NULL DEFAULT '-infinity',
            result text,
            UNIQUE (kind, key)
        );
        CREATE INDEX ON quantd_jobs (kind, state, sequence);
        CREATE INDEX ON quantd_jobs (kind, sequence) WHERE state IN ('queued', 'running');
        CREATE INDEX ON quantd_jobs (finished_at) WHERE finished_at IS NOT NULL;

        CREATE FUNCTION quantd_announce() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF TG_OP = 'DELETE' OR NEW.state <> 'running' THEN
                PERFORM pg_notify('quantd_jobs', coalesce(NEW.id, OLD.id));
            END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER announce AFTER INSERT OR DELETE OR UPDATE OF state ON quantd_jobs
            FOR EACH ROW EXECUTE FUNCTION quantd_announce();

        UPDATE quantd_schema SET version = 1;
    END IF;

    IF found_version < 2 THEN
        ALTER TABLE quantd_jobs
            ADD name text NOT NULL DEFAULT '',
            ADD stage text NOT NULL DEFAULT '',
            ADD permille bigint NOT NULL DEFAULT 0;

        DROP FUNCTION IF EXISTS quantd_insert(text, text, text, text, text, text, numeric);
        -- Gives the job that has the key, else the new job, else nothing: the queue is full.
        -- Inserts take turns, so the limit is exact and jobs appear in the order of `sequence`.
        CREATE FUNCTION quantd_insert(new_id text, new_kind text, new_request_id text, new_key text,
                                      new_fingerprint text, new_options text, new_name text,
                                      max_queued numeric)
        RETURNS SETOF quantd_jobs LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM pg_advisory_xact_lock(hashtext('quantd_insert'));
            RETURN QUERY SELECT * FROM quantd_jobs WHERE kind = new_kind AND key = new_key;
            IF NOT FOUND AND (SELECT count(*) FROM quantd_jobs WHERE state = 'queued') < max_queued
            THEN
                RETURN QUERY
                    INSERT INTO quantd_jobs (id, kind, request_id, key, fingerprint, options, name)
                    VALUES (new_id, new_kind, new_request_id, new_key, new_fingerprint, new_options,
                            new_name)
                    RETURNING *;
            END IF;
        END $$;

        UPDATE quantd_schema SET version = 2;
    END IF;
END $migrate$;
