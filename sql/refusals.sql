--
-- Queries that cannot be kept exact, and bad arguments.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- Show how fold.create_view refuses a query, and check that fold.check says the same.
CREATE PROCEDURE refuse(query text) LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    PERFORM fold.create_view('refused', query);
    RAISE 'WRONG: accepted';
EXCEPTION WHEN feature_not_supported THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RAISE NOTICE '%', concat_ws(E'\n', SQLERRM, 'DETAIL:  ' || nullif(detail, '')) USING HINT = hint;
    ASSERT (SELECT tier = 'refused' AND note = SQLERRM || '. ' || hint FROM fold.check(query));
END $$;

-- Volatile functions, in each clause
CALL refuse('SELECT sum(x * random()) FROM m');
CALL refuse('SELECT count(*) FROM m WHERE random() < 0.5');
CALL refuse('SELECT count(*) FROM m GROUP BY random() < 0.5');
CALL refuse('SELECT count(*) FROM m HAVING count(*) > random()');
CALL refuse('SELECT count(*) FILTER (WHERE random() < 0.5) FROM m');
CALL refuse('SELECT array_agg(x ORDER BY random()) FROM m');

-- The clock
CALL refuse($$SELECT count(*) FROM m WHERE ts > now() - interval '1 day'$$);
CALL refuse('SELECT CURRENT_DATE, count(*) FROM m');
CALL refuse('SELECT clock_timestamp() - max(ts) FROM m');

-- The session
CALL refuse('SELECT count(*) FROM m WHERE k = CURRENT_USER');
CALL refuse($$SELECT count(*) FROM m WHERE k = current_setting('application_name')$$);
CALL refuse($$SELECT date_part('hour', ts), count(*) FROM m GROUP BY 1$$);
CALL refuse($$SELECT to_char(ts, 'YYYY'), count(*) FROM m GROUP BY 1$$);
CALL refuse('SELECT max(ts)::text FROM m');
CALL refuse($$SELECT max(ts + interval '1 day') FROM m$$);
CALL refuse($$SELECT count(*) FROM m WHERE ts > date '2025-01-01'$$);
CALL refuse('SELECT json_agg(ts ORDER BY id) FROM m');

-- Users' functions and aggregates that are not immutable, or have a default that is not
CREATE FUNCTION stable_add(numeric, numeric) RETURNS numeric LANGUAGE plpgsql STABLE
AS 'BEGIN RETURN $1 + $2; END';
CREATE AGGREGATE stable_sum(numeric) (sfunc = stable_add, stype = numeric, initcond = 0);
CREATE FUNCTION age_of(ts timestamptz, at timestamptz DEFAULT now()) RETURNS interval
LANGUAGE sql IMMUTABLE RETURN at - ts;
CALL refuse('SELECT sum(stable_add(x, 1)) FROM m');
CALL refuse('SELECT stable_sum(x) FROM m');
CALL refuse('SELECT max(age_of(ts)) FROM m');

-- Clauses
CALL refuse('SELECT k, count(*) FROM m GROUP BY k ORDER BY k');
CALL refuse('SELECT k, count(*) FROM m GROUP BY k LIMIT 1');
CALL refuse('SELECT k, count(*) FROM m GROUP BY k OFFSET 1');
CALL refuse('SELECT k, count(*) FROM m GROUP BY ROLLUP (k), ROLLUP (k)');
CALL refuse('SELECT 1, count(*) FROM m GROUP BY ROLLUP (1)');
CALL refuse('SELECT k, rank() OVER (ORDER BY x) FROM m');
CALL refuse('SELECT k, lag(now()) OVER (ORDER BY k) FROM m GROUP BY k');
CALL refuse('SELECT generate_series(1, count(*)) FROM m');
CALL refuse('SELECT k FROM m UNION SELECT k FROM mp');
CALL refuse('SELECT count(*) FROM (SELECT k FROM m EXCEPT ALL SELECT k FROM mp) s');
CALL refuse('SELECT ts FROM m UNION ALL SELECT date ''2025-01-01'' FROM mp');
CALL refuse('WITH RECURSIVE r AS (SELECT x FROM m UNION ALL SELECT x - 1 FROM r WHERE x > 0) TABLE r');
CALL refuse('WITH w AS (DELETE FROM mp) SELECT count(*) FROM m');
CALL refuse('SELECT count(*) FROM m WHERE k IN (SELECT k FROM mp)');
CALL refuse('SELECT FROM m');
CALL refuse('SELECT DISTINCT ON (k) k, x FROM m');
CALL refuse('SELECT k FROM m FOR UPDATE');
CALL refuse('SELECT count(m.*) FROM m');
CALL refuse('SELECT max(ctid) FROM m');
CALL refuse('SELECT tableoid, count(*) FROM mp GROUP BY 1');

-- What FROM holds
CALL refuse('SELECT count(*)');
CALL refuse('SELECT count(*) FROM m FULL JOIN mp USING (k)');
CALL refuse('SELECT count(*) FROM m JOIN mp ON m.x > random()');
CALL refuse('SELECT count(*) FROM m, LATERAL (SELECT x FROM mp WHERE k = m.k) s');
CALL refuse('SELECT count(*) FROM m, (VALUES (1), (2)) s');
CALL refuse('SELECT count(*) FROM (TABLE m LIMIT 5) s');
CALL refuse('SELECT max(n) FROM (SELECT count(*) AS n FROM m WHERE ts > now() GROUP BY k) s');
CALL refuse('SELECT count(*) FROM generate_series(1, 3)');
CALL refuse('SELECT count(*) FROM m TABLESAMPLE SYSTEM (10)');
CALL refuse('SELECT count(*) FROM ONLY mp');

-- Kinds of table
CREATE VIEW plain_view AS TABLE m;
CREATE MATERIALIZED VIEW snapshot AS TABLE m;
CREATE TEMP TABLE scratch (x int);
CREATE UNLOGGED TABLE unlogged (x int);
CREATE TABLE secured (x int);
ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
CREATE TABLE parent (x int);
CREATE TABLE child () INHERITS (parent);
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE remote (ts timestamptz, k text, x numeric, id bigint) SERVER nowhere;
CALL refuse('SELECT count(*) FROM plain_view');
CALL refuse('SELECT count(*) FROM snapshot');
CALL refuse('SELECT count(*) FROM m_id_seq');
CALL refuse('SELECT count(*) FROM pg_class');
CALL refuse('SELECT count(*) FROM scratch');
CALL refuse('SELECT count(*) FROM unlogged');
CALL refuse('SELECT count(*) FROM secured');
CALL refuse('SELECT count(*) FROM parent');
CALL refuse('SELECT count(*) FROM child');
CALL refuse('SELECT count(*) FROM remote');

-- Kinds of partition
ALTER TABLE mp ATTACH PARTITION remote DEFAULT;
CALL refuse('SELECT count(*) FROM mp');
DROP FOREIGN TABLE remote;
ALTER TABLE mp_feb SET UNLOGGED;
CALL refuse('SELECT count(*) FROM mp');
DROP SERVER nowhere;
DROP FOREIGN DATA WRAPPER nowhere;
DROP TABLE scratch;

-- Text that is not one valid SELECT
SELECT fold.create_view('v', '');
SELECT fold.create_view('v', 'DELETE FROM m');
SELECT fold.create_view('v', 'SELECT count(*) FROM m; DROP TABLE m');
SELECT fold.create_view('v', 'SELECT count(*) INTO other FROM m');
SELECT fold.create_view('v', 'SELECT count(*) FROM m GROUP k');
SELECT fold.create_view('v', 'SELECT count(*) FROM missing');
SELECT fold.create_view('v', 'SELECT k, count(*) FROM m');
SELECT fold.create_view('v', 'SELECT count(*) FROM m WHERE k = $1');
SELECT fold.create_view('v', 'SELECT sum(x), sum(id) FROM m');
SELECT fold.create_view('v', 'SELECT ROW(k, x), count(*) FROM m GROUP BY 1');
SELECT * FROM fold.check('SELECT count(*) FROM missing');

-- Buckets that no row could be put in
SELECT fold.create_view('v', $$SELECT fold.bucket('0', ts), count(*) FROM m GROUP BY 1$$);
SELECT fold.create_view('v', $$SELECT fold.bucket('1 day', ts, 'Mars/Olympus'), count(*) FROM m GROUP BY 1$$);

-- Names
SELECT fold.create_view('m', hourly('m'));
SELECT fold.create_view('', hourly('m'));
SELECT fold.create_view('two words', hourly('m'));
SELECT fold.create_view('missing.v', hourly('m'));
SELECT fold.create_view('a.b.c.d', hourly('m'));
SELECT fold.create_view('pg_temp.v', hourly('m'));
SELECT fold.create_view('pg_catalog.v', hourly('m'));

-- Options
SELECT fold.create_view(NULL, hourly('m'));
SELECT fold.create_view('v', NULL);
SELECT fold.create_view('v', hourly('m'), max_lag => NULL);
SELECT fold.create_view('v', hourly('m'), max_lag => '0');
SELECT fold.create_view('v', hourly('m'), max_lag => '-1 s');
SELECT fold.create_view('v', hourly('m'), max_lag => '1000 years');
SELECT fold.create_view('v', hourly('m'), priority => NULL);
SELECT fold.create_view('v', hourly('m'), close_after => NULL);
SELECT fold.create_view('v', hourly('m'), close_after => '-1 s');
BEGIN READ ONLY;
SELECT fold.create_view('v', hourly('m'));
ROLLBACK;

-- A name that is found taken only at the last step
CREATE TYPE taken AS ENUM ();
SELECT fold.create_view('taken', hourly('m'));

-- None of these calls has left anything behind
TABLE internals;
SELECT to_regclass('v') AS v, to_regclass('refused') AS refused, to_regclass('other') AS other;

-- The other commands want a continuous view
SELECT fold.refresh('m');
SELECT fold.wait('plain_view');
SELECT fold.pause('snapshot');
SELECT fold.resume(0);
SELECT fold.verify('m');
SELECT fold.explain('m');
SELECT fold.refresh(NULL);
SELECT fold.wait(NULL);
SELECT fold.pause(NULL);
SELECT fold.resume(NULL);
SELECT fold.verify(NULL);
SELECT fold.explain(NULL);
SELECT fold.check(NULL);

CALL define('v', hourly('m'));
SELECT fold.wait('v', NULL);
SELECT fold.wait('v', '-1 s');
SET fold.read = fresh;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT fold.refresh('v');
ROLLBACK;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT fold.refresh('v');
ROLLBACK;
SET default_transaction_read_only = on;
SELECT fold.refresh('v');
SELECT fold.pause('v');
SELECT fold.resume('v');
RESET default_transaction_read_only;

\i :srcdir/sql/include/teardown.sql
