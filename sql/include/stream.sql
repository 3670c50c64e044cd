\set ECHO none
--
-- What the tests of the stream share, after setup.sql.  They need wal_level = logical.
--
SET synchronous_commit = on;
SET search_path = helpers;

-- Without what differs from run to run.
CREATE FUNCTION steady(message text) RETURNS text LANGUAGE sql
RETURN regexp_replace(message, ',"(pos|lsn|xid|txId|time|ts_ms)":("[^"]*"|\d+)', '', 'g');

-- The messages that the slot holds, other than begin and commit.
CREATE FUNCTION peek(VARIADIC options text[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT helpers.steady(data) FROM pg_logical_slot_peek_changes('regress', NULL, NULL, VARIADIC options)
    WHERE data !~ '^{"op":"(begin|commit)"'
$$;

-- The same, but the slot moves on.
CREATE FUNCTION take(VARIADIC options text[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT helpers.steady(data) FROM pg_logical_slot_get_changes('regress', NULL, NULL, VARIADIC options)
    WHERE data !~ '^{"op":"(begin|commit)"'
$$;

CREATE FUNCTION history(VARIADIC options text[]) RETURNS SETOF text LANGUAGE sql
AS $$ SELECT helpers.steady(fold.stream_history(options)) $$;

SET search_path = test, helpers;
DO $$ BEGIN PERFORM pg_create_logical_replication_slot('regress', 'pg_fold'); END $$;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
\set ECHO all
