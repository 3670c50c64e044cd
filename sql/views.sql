--
-- Creating, reading, inspecting and dropping continuous views.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- A new view answers at once, and is stored by its first refresh
INSERT INTO m VALUES (jan('10:05'), 'a', 1), (jan('10:10'), 'b', 2), (jan('11:00'), 'a', 4);
BEGIN;
SELECT fold.create_view('v', $$
    SELECT fold.bucket('1 hour', ts) AS hour, k, count(*) AS n, sum(x) AS s FROM m GROUP BY 1, 2
$$);
SELECT view_name, source, state, stored_groups FROM fold.views;
SELECT * FROM v ORDER BY 1, 2;
SELECT fold.pause('v');
COMMIT;
SELECT state, stored_groups, build_progress FROM fold.views;
SELECT fold.refresh('v');
SELECT state, stored_groups, build_progress FROM fold.views;
SELECT * FROM v ORDER BY 1, 2;
SELECT fold.wait('v', '0');

-- fold.views counts what is pending and what has been folded
INSERT INTO m VALUES (jan('10:30'), 'a', 8), (jan('12:00'), 'a', 16);
UPDATE m SET x = 3 WHERE k = 'b';
SELECT pending_rows, lag > '0' AS lags, stored_groups, rows_folded FROM fold.views;
SELECT fold.wait('v', '10 ms');
SELECT fold.refresh('v');
SELECT pending_rows, lag, stored_groups, rows_folded, groups_recomputed, missed_deadlines, last_error,
       fold_time > '0' AS timed, store_bytes > 0 AND log_bytes > 0 AS sized
FROM fold.views;
BEGIN;
SELECT fold.resume('v');
SELECT state FROM fold.views;
ROLLBACK;
SELECT state FROM fold.views;
DROP VIEW v;
TABLE fold.views;
TABLE internals;

-- fold.views shows a view's options
BEGIN;
SELECT fold.create_view('defaults', 'SELECT count(*) FROM m; -- as pasted');
SELECT fold.create_view('chosen', hourly('m'), max_lag => '90 s', priority => -3, close_after => '2 days');
SELECT fold.refresh('chosen');
SELECT view_name, max_lag, priority, close_after, closed_before = date_trunc('hour', closed_before) AS at_an_edge,
       closed_before BETWEEN now() - interval '49 hours' AND clock_timestamp() - interval '2 days' AS closed
FROM fold.views ORDER BY priority;
ROLLBACK;
TABLE internals;

-- Rows in the open bucket and late rows show before any fold
CALL start_afresh();
INSERT INTO m VALUES (jan('10:05'), 'a', 1);
CALL define('v', hourly('m'));
INSERT INTO m VALUES (jan('10:20'), 'a', 2), (jan('09:00'), 'a', 4);
SELECT * FROM v ORDER BY b;
CALL assert_exact();

-- fold.read = stored gives the results of the last fold, even through a cached plan
PREPARE total AS SELECT sum(s) FROM v;
DELETE FROM m WHERE x = 4;
INSERT INTO m VALUES (jan('11:00'), 'a', 8);
EXECUTE total;
SET fold.read = stored;
EXECUTE total;
SELECT * FROM v ORDER BY b;
SELECT fold.verify('v');
SHOW fold.read;
SELECT fold.refresh('v');
EXECUTE total;
DEALLOCATE total;

-- What is not built yet comes from the table, even with fold.read = stored
CALL define('unbuilt', hourly('m'), build => false);
SELECT * FROM unbuilt ORDER BY b;
RESET fold.read;

-- A view has the column names, types and collations of its query
CALL start_afresh();
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE t (code varchar(5) COLLATE "C", price numeric(7, 2), p positive, i2 int2, i8 int8, f4 float4);
SELECT $$
    SELECT code, price AS "Unit Price", p, 1 + 1, 'text' AS pending, NULL AS visible, count(*), sum(i2),
           avg(i8), max(code), min(p), sum(f4) AS k1, stddev(f4), avg(price)::numeric(5, 1) AS "select",
           array_agg(i2 ORDER BY i2)
    FROM t GROUP BY 1, 2, 3
$$ AS query \gset
CALL define('v', :'query');
CREATE VIEW ordinary AS :query;
SELECT ours.attname, format_type(ours.atttypid, ours.atttypmod),
       (ours.attname, ours.atttypid, ours.atttypmod, ours.attcollation) =
       (theirs.attname, theirs.atttypid, theirs.atttypmod, theirs.attcollation) AS same
FROM (SELECT * FROM pg_attribute WHERE attrelid = 'v'::regclass) ours
FULL JOIN (SELECT * FROM pg_attribute WHERE attrelid = 'ordinary'::regclass) theirs USING (attnum)
ORDER BY attnum;
INSERT INTO t VALUES ('a', 1.5, 1, 2, 3, 4);
CALL assert_exact();

-- WHERE, FILTER, HAVING, and expressions inside and over aggregates
CALL start_afresh();
CALL define('v', $$
    SELECT upper(r.k) || '!' AS shout, sum(x * 2 + 1) AS inside, sum(x) / count(*) AS above,
           count(*) FILTER (WHERE x > 2) AS large, max(x) FILTER (WHERE x < 3) AS small,
           CASE WHEN min(x) < 2 THEN upper(r.k) END AS low
    FROM m r WHERE k <> 'skip' AND x IS NOT NULL GROUP BY upper(r.k) HAVING count(*) > 1
$$);
INSERT INTO m (k, x) VALUES ('a', 1), ('A', 3), ('b', 4), ('skip', 1), ('skip', 2), ('b', NULL);
TABLE v;
CALL assert_exact();
UPDATE m SET k = 'b' WHERE k = 'skip' AND x = 2;
UPDATE m SET k = 'skip' WHERE k = 'A';
TABLE v;
CALL assert_exact();

-- A column made of two aggregates, with HAVING and a key that is not selected
CALL start_afresh();
CALL define('v', $$
    SELECT max(x) - min(x) AS spread, date_bin('1 hour', ts, '2000-01-01 00:00+00') AS b, count(*) AS n
    FROM m GROUP BY b, k HAVING sum(x) > 5
$$);
INSERT INTO m VALUES (jan('10:00'), 'a', 2);
CALL assert_exact();
TABLE v;
INSERT INTO m VALUES (jan('10:00'), 'a', 7);
CALL assert_exact();
TABLE v;
DELETE FROM m WHERE x = 7;
CALL assert_exact();
TABLE v;
SELECT pending_rows FROM fold.views;

-- Views of one table share a log, and none takes rows from another
CALL start_afresh();
CALL define('v', hourly('m'));
CALL define('v2', $$SELECT fold.bucket('1 day', ts) AS day, sum(x) AS s FROM m GROUP BY 1$$);
SELECT name FROM internals WHERE name ~ '^log_\d+$';
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
TABLE v2;
SELECT fold.refresh('v');
TABLE v2;
INSERT INTO m VALUES (jan('11:00'), 'b', 2);
TABLE v2;
DROP VIEW v;
TABLE v2;
CALL assert_exact();
TABLE v2;

-- A later view may need columns that the pending changes lack
INSERT INTO m VALUES (jan('12:00'), 'c', 4);
CALL define('v3', 'SELECT k, max(id) FROM m GROUP BY k', build => false);
INSERT INTO m VALUES (jan('12:00'), 'c', 8);
CALL assert_exact();
DELETE FROM m WHERE x = 8;
CALL assert_exact();

-- A view can be joined, nested, rescanned and read twice in one query
CALL start_afresh();
CALL define('v', 'SELECT k, sum(x) AS s FROM m GROUP BY k');
INSERT INTO m (k, x) VALUES ('a', 1), ('b', 2);
CALL assert_exact();
INSERT INTO m (k, x) VALUES ('b', 4), ('c', 8);
CREATE VIEW over_v AS SELECT k, s, rank() OVER (ORDER BY s DESC) FROM v;
TABLE over_v;
SELECT l.k, r.k, l.s + r.s AS both FROM v l JOIN v r ON l.k < r.k ORDER BY 1, 2;
SELECT wanted, (SELECT s FROM v WHERE k = wanted) FROM unnest('{c,a,z,b,c}'::text[]) wanted;
SELECT count(*) FROM v;
DROP VIEW v;

-- fold.verify counts the groups that differ, here because a function is not as immutable as it says
CALL start_afresh();
CREATE FUNCTION scale() RETURNS int LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN RETURN current_setting('test.scale'); END $$;
SET test.scale = 1;
INSERT INTO m (k, x) VALUES ('a', 0), ('b', 1), ('c', 2);
CALL define('v', 'SELECT k, sum(x * test.scale()) FROM m GROUP BY k');
SELECT fold.verify('v');
SET test.scale = 2;
SELECT fold.verify('v');

-- fold.explain gives each aggregate's tier, and the index that recomputing wants
CALL start_afresh();
CALL define('v', hourly('m', 'max(x), stddev(x::float8)'));
SELECT * FROM fold.explain('v');
CREATE INDEX ON m (ts);
SELECT part, wanted_index FROM fold.explain('v') WHERE tier = 'mergeable';

-- fold.check says the same of a query, and creates nothing
SELECT * FROM fold.check(hourly('m', 'max(x), stddev(x::float8)')) EXCEPT SELECT * FROM fold.explain('v');
DROP VIEW v;
\x on
SELECT * FROM fold.check($$SELECT k, count(*), string_agg(k, ',' ORDER BY id), array_agg(x) FROM m GROUP BY k$$);
SELECT * FROM fold.check('SELECT min(x) FROM m');
SELECT * FROM fold.check('SELECT k FROM m GROUP BY k');
SELECT * FROM fold.check('SELECT count(*) FROM m WHERE ts > now()');
\x off
TABLE internals;

\i :srcdir/sql/include/teardown.sql
