--
-- Joins, unions and subqueries.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

CREATE TABLE d (k text PRIMARY KEY, region text, rate numeric);
CREATE TABLE r (region text, zone int);
INSERT INTO d VALUES ('a', 'north', 1), ('b', 'north', 2), ('c', 'south', 3);
INSERT INTO r VALUES ('north', 1), ('south', 2);
INSERT INTO m VALUES (jan('10:00'), 'a', 1), (jan('10:30'), 'b', 2), (jan('11:00'), 'c', 4),
                     (jan('11:00'), 'z', 8), (jan('11:00'), NULL, 16);

CALL define('inner_join', $$
    SELECT fold.bucket('1 hour', ts) AS b, region, count(*) AS n, sum(x * rate) AS s, max(x) AS top
    FROM m JOIN d USING (k) GROUP BY 1, 2$$);
CALL define('left_join', $$
    SELECT region, count(*) AS n, count(d.k) AS matched, sum(x) AS s
    FROM m LEFT JOIN d ON d.k = m.k AND rate > 0 GROUP BY 1$$);
CALL define('right_join', $$
    SELECT d.k, count(x) AS n, min(x) AS low FROM m RIGHT JOIN d ON d.k = m.k GROUP BY 1$$);
CALL define('three', $$
    SELECT zone, sum(x) AS s FROM m, r, d WHERE m.k = d.k AND d.region = r.region GROUP BY 1$$);
CALL define('chain', $$
    SELECT zone, d.region, count(*) AS n
    FROM m LEFT JOIN d USING (k) LEFT JOIN r USING (region) GROUP BY 1, 2$$);
CALL define('nested', $$
    SELECT m.k, one, count(*) AS n
    FROM m LEFT JOIN (SELECT k, 1 AS one FROM d JOIN r USING (region)) s USING (k) GROUP BY 1, 2$$);
CALL define('orphans', $$SELECT m.k, x FROM m LEFT JOIN d USING (k) WHERE d.k IS NULL$$);
CALL define('unequal', $$SELECT m.k, count(d.k) AS n FROM m LEFT JOIN d ON x < rate GROUP BY 1$$);
CALL define('itself', $$SELECT a.k, count(*) AS n FROM m a JOIN m b ON a.x <= b.x GROUP BY 1$$);
CALL assert_exact(false);
SELECT * FROM inner_join ORDER BY 1, 2;
SELECT * FROM left_join ORDER BY 1;

-- Each table alone.
INSERT INTO m VALUES (jan('10:10'), 'a', 32), (jan('12:00'), 'y', 0);
CALL assert_exact(false);
UPDATE d SET region = 'south', rate = 5 WHERE k = 'b';
CALL assert_exact(false);
INSERT INTO r VALUES ('south', 3), ('south', 3);
CALL assert_exact(false);

-- Rows gain their first match, and lose their last.
INSERT INTO d VALUES ('z', 'west', 1), ('w', NULL, 1);
DELETE FROM d WHERE k = 'c';
CALL assert_exact(false);
SELECT * FROM orphans ORDER BY 1, 2;

-- All in one transaction, with rows that come and go within it.
BEGIN;
INSERT INTO m VALUES (jan('10:20'), 'n', 64), (jan('10:20'), 'w', 128), (jan('10:20'), 'a', 1000);
INSERT INTO d VALUES ('n', 'east', 2);
INSERT INTO r VALUES ('east', 4);
DELETE FROM d WHERE k = 'a';
DELETE FROM m WHERE k IN ('b', 'z');
UPDATE d SET rate = 0 WHERE k = 'w';
DELETE FROM r WHERE zone = 3;
CALL assert_exact(false);
ROLLBACK;
CALL assert_exact(false);

-- A change of a dimension folds just the rows that join it, and one that the view does not use, none.
CREATE TABLE before AS SELECT view_name, rows_folded FROM fold.views;
UPDATE d SET rate = 7 WHERE k = 'a';
SELECT fold.refresh('three');
SELECT view_name, v.rows_folded - before.rows_folded AS folded FROM fold.views v JOIN before USING (view_name)
WHERE view_name IN ('inner_join'::regclass, 'three') ORDER BY view_name::text;
SELECT source, sources, state FROM fold.views WHERE view_name = 'three'::regclass;

SELECT * FROM fold.explain('inner_join');
CREATE INDEX ON m (k);
SELECT part, wanted_index, note FROM fold.explain('chain');
SELECT part, note FROM fold.explain('unequal');

-- Truncating a dimension reaches every bucket.
TRUNCATE d;
CALL assert_exact(false);

-- Dropping a table takes its views, and the other tables stop logging what only those needed.
CALL define('plain', 'SELECT count(*) AS n FROM m');
SET client_min_messages = warning;
DROP TABLE d, r CASCADE;
DROP VIEW itself;
RESET client_min_messages;
ALTER TABLE m DROP COLUMN k;
SELECT * FROM internals WHERE kind <> 'relation' ORDER BY 1, 2;
DROP VIEW plain;
TABLE internals;

--
-- A ledger, with the bucket taken in each arm.
--
CALL start_afresh();
CREATE TABLE deliveries (at timestamptz, tank varchar(10), litres int);
CALL define('ledger', $$
    WITH moves AS (
        SELECT fold.bucket('1 hour', ts) AS hour, k AS tank, -x AS litres, 'sale' AS kind FROM mp WHERE x > 0
        UNION ALL
        SELECT fold.bucket('1 hour', at), tank, litres, 'delivery' FROM deliveries)
    SELECT hour, tank, sum(litres) AS net, count(*) FILTER (WHERE kind = 'sale') AS sales, min(litres) AS least
    FROM moves GROUP BY 1, 2$$);
INSERT INTO mp VALUES (jan('10:00'), 'a', 1), (jan('10:30'), 'a', 2.5), (feb('10:00'), 'a', 4);
INSERT INTO deliveries VALUES (jan('10:45'), 'a', 100), (feb('09:00'), 'b', 50);
CALL assert_exact(false);
SELECT * FROM ledger ORDER BY 1, 2;
DELETE FROM mp WHERE x = 2.5;
CALL assert_exact(false);
SELECT part, wanted_index FROM fold.explain('ledger');

-- Only February is in doubt.
TRUNCATE mp_feb;
SELECT * FROM computed('TABLE ledger');
CALL assert_exact(false);

-- A partitioned fact table, read for a change of its dimension.
CREATE TABLE d (k text, region text);
CALL define('by_region', $$
    SELECT fold.bucket('1 day', ts) AS day, region, sum(x) AS s FROM mp JOIN d USING (k) GROUP BY 1, 2$$);
INSERT INTO mp VALUES (feb('10:00'), 'a', 4);
INSERT INTO d VALUES ('a', 'north');
CALL assert_exact(false);
ALTER TABLE mp DETACH PARTITION mp_feb;
INSERT INTO d VALUES ('a', 'south');
CALL assert_exact(false);

-- Both sides are partitioned, and only the right has changed.
CREATE TABLE dp (k text) PARTITION BY LIST (k);
CREATE TABLE dp_all PARTITION OF dp DEFAULT;
INSERT INTO dp VALUES ('a'), ('a');
CALL define('parted', 'SELECT x, count(*) AS n, count(dp.k) AS matched FROM mp LEFT JOIN dp USING (k) GROUP BY 1');
INSERT INTO dp VALUES ('a');
TABLE parted;
CALL assert_exact(false);

-- Enough facts for their keys' matches to be remembered: none, one, several, and too many.
CALL start_afresh();
CREATE TABLE d (k text, x numeric, region text);
INSERT INTO d SELECT k, 1, 'r' || i FROM (VALUES ('1', 1), ('2', 3), ('3', 9)) v (k, n), generate_series(1, n) i;
CALL define('few', 'SELECT region, sum(m.x) AS s FROM d JOIN m USING (k, x) GROUP BY 1');
CALL define('spelled', $$
    SELECT region, m.x::text AS x, count(*) AS n FROM m LEFT JOIN d ON d.k = m.k AND d.x::text = m.x::text
    WHERE region IS DISTINCT FROM 'r2' GROUP BY 1, 2$$);
INSERT INTO m SELECT NULL, nullif(i % 5, 4), (ARRAY[1, 1.0, NULL])[1 + i % 3] FROM generate_series(1, 600) i;
CALL assert_exact(false);
UPDATE m SET k = '2' WHERE id % 4 > 0;
CALL assert_exact(false);

-- A window that is never used adds no column to a union.
CALL define('unused', 'SELECT k FROM m WINDOW w AS (ORDER BY x, ts) UNION ALL SELECT k FROM d');
CALL assert_exact(false);

-- A subquery's unused columns are not logged, and WHERE still guards a division.
CALL start_afresh();
CALL define('guarded', $$
    SELECT q, count(*) AS n, max(x) AS top FROM (SELECT *, 12 / x AS q FROM m WHERE x + 0 + 0 <> 0) s GROUP BY 1$$);
INSERT INTO m VALUES (jan('10:00'), 'a', 0), (jan('10:00'), 'a', 3), (jan('10:00'), 'b', 3);
CALL assert_exact(false);
UPDATE m SET k = 'c';
SELECT pending_rows FROM fold.views;
DELETE FROM m WHERE id = 2;
SELECT * FROM guarded WHERE q = 4;
CALL assert_exact(false);

\i :srcdir/sql/include/teardown.sql
