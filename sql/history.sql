--
-- Retiring rows.
--
-- Views are compared with their queries over a twin of the table, from which nothing is retired.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

CREATE SCHEMA twin;
CREATE TABLE twin.mp (LIKE mp);
CREATE PROCEDURE on_both(command text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
    EXECUTE replace(command, ' mp', ' twin.mp');
END $$;
CREATE PROCEDURE define_twice(name text, query text) LANGUAGE sql AS $$
    CALL define(name, query);
    UPDATE queries SET query = replace(query, ' mp', ' twin.mp') WHERE view = name::regclass;
$$;

-- A late row in a range whose partition was retired, dropped and made again.
CALL define_twice('v', hourly('mp', 'max(x) AS top'));
CALL on_both($$INSERT INTO mp VALUES (jan('10:00'), 'a', 10), (jan('10:10'), 'a', 20)$$);
SELECT fold.retire('mp_jan');
SELECT count(*) AS left, (SELECT pending_rows FROM fold.views) FROM mp;
CALL assert_exact();
DROP TABLE mp_jan;
CREATE TABLE mp_jan PARTITION OF mp FOR VALUES FROM ('2025-01-01Z') TO ('2025-02-01Z');
CALL assert_exact();
CALL on_both($$INSERT INTO mp VALUES (jan('10:20'), 'a', 1)$$);
CALL assert_exact();
TABLE v;
CALL on_both($$DELETE FROM mp WHERE x = 1$$);
CALL assert_exact();
TABLE v;

-- A late maximum that is removed again gives way to that of history.
CALL on_both($$INSERT INTO mp VALUES (jan('10:20'), 'a', 99)$$);
CALL assert_exact();
CALL on_both($$DELETE FROM mp WHERE x = 99$$);
TABLE v;
CALL assert_exact();

--
-- Every sort of state, and every shape that can survive.
--
DROP VIEW v;
DELETE FROM queries;
TRUNCATE twin.mp;
CREATE TABLE d (k text, region text);
INSERT INTO d VALUES ('a', 'north'), ('b', 'north'), ('c', 'south');
CALL define_twice('states', hourly('mp', $$
    min(k) AS least, avg(id::float8) AS mean, fold.stats(x) AS stats, fold.last(x, ts) AS last,
    percentile_disc(0.5) WITHIN GROUP (ORDER BY x) AS middle, count(DISTINCT id % 3) AS kinds,
    mode() WITHIN GROUP (ORDER BY k) AS usual, bit_or(id) AS bits, sum(x) FILTER (WHERE x < 0) AS none$$));
CALL define_twice('total', 'SELECT count(*) AS n, max(x) AS top FROM mp');
CALL define_twice('by_number', 'SELECT x % 2 AS odd, count(*) AS n, min(x) AS low FROM mp WHERE x > 3 GROUP BY 1');
CALL define_twice('rolled', 'SELECT k, count(*) AS n, max(x) AS top FROM mp GROUP BY ROLLUP (k)');
CALL define_twice('rows', 'SELECT k, id % 2 AS odd FROM mp');
CALL define_twice('joined', $$
    SELECT fold.bucket('1 day', ts) AS b, region, sum(x) AS s, max(x) AS top
    FROM mp LEFT JOIN d USING (k) GROUP BY 1, 2$$);
CALL define_twice('ledger', 'SELECT k, max(x) AS top FROM (SELECT k, x FROM m UNION ALL SELECT k, x FROM mp) s GROUP BY 1');
CALL define_twice('running', $$
    SELECT fold.bucket('1 day', ts) AS b, sum(max(x)) OVER (ORDER BY fold.bucket('1 day', ts)) AS s FROM mp GROUP BY 1$$);
CALL define('monthly', $$SELECT fold.bucket('1 month', b) AS b, sum(n) AS n, max(middle) AS top FROM states GROUP BY 1$$);
CALL define('february', 'SELECT count(*) AS n FROM mp_feb');
UPDATE queries SET query = $$SELECT count(*) FROM twin.mp WHERE ts >= '2025-02-01Z'$$ WHERE view = 'february'::regclass;

INSERT INTO m VALUES (jan('10:00'), 'a', 1000), (jan('10:00'), 'm', 1);
CALL on_both($$INSERT INTO mp SELECT timestamptz '2025-01-31 22:00Z' + i * interval '10 minutes',
               nullif(chr(97 + i % 4), 'd'), nullif(i, 5), i FROM generate_series(1, 30) i$$);
CALL assert_exact(false);

-- With changes pending, one partition whole and part of a bucket of the next.
CALL on_both($$UPDATE mp SET x = x + 100 WHERE id IN (3, 14, 29)$$);
UPDATE d SET region = 'west' WHERE k = 'b';
CREATE TEMP TABLE files AS SELECT relname, relfilenode FROM pg_class WHERE relname ~ '^mp_';
SELECT fold.retire('mp', '2025-02-01 00:35Z');
SELECT relname, c.relfilenode <> files.relfilenode AS truncated FROM files JOIN pg_class c USING (relname) ORDER BY 1;
SELECT min(ts), count(*) FROM mp;
CALL assert_exact(false);

-- Late rows, corrections, and a second retirement into the same groups.
CALL on_both($$INSERT INTO mp VALUES ('2025-01-31 23:05Z', 'a', 500, 50), ('2025-02-01 00:05Z', 'b', 501, 51)$$);
CALL assert_exact(false);
CALL on_both($$DELETE FROM mp WHERE id IN (50, 16, 29)$$);
CALL assert_exact(false);
SELECT fold.retire('mp', timestamptz '2025-02-01 01:00Z', time_column => 'ts');
CALL assert_exact(false);

-- Reading with no trust, and rebuilding, take history in.  TRUNCATE removes only the raw rows.
DELETE FROM twin.mp WHERE id IN (SELECT id FROM mp);
TRUNCATE mp;
SET client_min_messages = warning;
CALL assert_exact(false);
RESET client_min_messages;
TABLE total;

-- Retired rows stay joined to the dimension as it was.
UPDATE d SET region = 'east';
SELECT * FROM joined ORDER BY 1, 2;
SELECT fold.verify('joined');

-- A retirement that is rolled back leaves nothing.
CALL start_afresh();
CALL define('v', hourly('m', 'max(x) AS top'));
INSERT INTO m VALUES (jan('10:00'), 'a', 1), (jan('11:00'), 'a', 2), (NULL, 'a', 4);
BEGIN;
SELECT fold.retire('m', 'infinity');
SELECT * FROM v ORDER BY 1;
ROLLBACK;
CALL assert_exact();

-- What a trigger does to the table is an ordinary change.
CREATE FUNCTION take_along() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM m WHERE x = 2;
    RETURN NULL;
END $$;
CREATE TRIGGER take_along AFTER DELETE ON m FOR EACH ROW WHEN (OLD.x = 1) EXECUTE FUNCTION take_along();
SELECT fold.retire('m', jan('10:30'));
SELECT * FROM v ORDER BY 1;
SELECT fold.verify('v');

-- Integer and date columns.
CREATE TABLE ticks (i int, day date);
INSERT INTO ticks SELECT i, date '2025-01-01' + i FROM generate_series(1, 10) i;
SELECT fold.create_view('tens', 'SELECT fold.bucket(10, i) AS b, count(*) AS n FROM ticks GROUP BY 1');
SELECT fold.retire('ticks', 4), fold.retire('ticks', '2025-01-08', 'day');
SELECT * FROM tens ORDER BY 1;
SELECT fold.retire('ticks', now());
SELECT fold.retain('ticks', '1 day');

--
-- Refusals.
--
CALL start_afresh();
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
SELECT fold.retire('m', now());
CALL define('v', 'SELECT k, count(*) FROM m GROUP BY 1');
SELECT fold.retire('m', NULL);
SELECT fold.retire('m');
SELECT fold.retire('v', now());
SELECT fold.retire('m', now());
SELECT fold.retire('m', now(), 'k');
SELECT fold.retire('m', now(), 'when');
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT fold.retire('m', now(), 'ts');
ROLLBACK;

CALL define('w', $$SELECT string_agg(k, ',' ORDER BY k) FROM m$$);
SELECT fold.retire('m', now(), 'ts');
SELECT fold.retain('m', '1 day', 'ts');
DROP VIEW w;
CALL define('w', 'SELECT count(*) FROM m a JOIN m b USING (k)');
SELECT fold.retire('m', now(), 'ts');
DROP VIEW w;
CALL define('w', 'SELECT count(*) FROM mp LEFT JOIN m USING (k)');
SELECT fold.retire('m', now(), 'ts');
DROP VIEW w;
SELECT count(*) FROM m;

-- It is for the table's owner, who need be no superuser.  A policy cannot be applied to history.
CREATE ROLE regress_fold_owner;
SET ROLE regress_fold_owner;
SELECT fold.retire('m', now(), 'ts');
CREATE TABLE own (ts timestamptz, k text);
INSERT INTO own VALUES (jan('10:00'), 'a'), (jan('10:00'), 'b');
SELECT fold.create_view('own_counts', $$SELECT fold.bucket('1 day', ts) AS b, k, count(*) FROM own GROUP BY 1, 2$$);
SELECT fold.pause('own_counts');
SELECT fold.retire('own', now());
SELECT fold.retain('own', '1 month 2 days 3 hours');
ALTER TABLE own RENAME ts TO at;
TABLE fold.retention;
SELECT fold.retain('own', NULL);
SELECT count(*) FROM fold.retention;
ALTER TABLE own ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
TABLE own_counts;
RESET ROLE;

-- History and policies go with the views.
SELECT fold.retain('m', '1 day', 'ts');
DROP VIEW v, own_counts;
TABLE internals;
DROP TABLE own;
DROP ROLE regress_fold_owner;

--
-- The option "keep".
--
CALL start_afresh();
SELECT fold.create_view('bad', 'SELECT k, count(*) FROM m GROUP BY 1', keep => '1 day');
INSERT INTO m SELECT now() - i * interval '1 day', 'a', i FROM generate_series(0, 9) i;
SELECT fold.create_view('recent', hourly('m', 'max(x) AS top'), keep => '3 days 12 hours');
SELECT fold.pause('recent');
SELECT count(*), sum(s) FROM recent;
SELECT fold.refresh('recent');
SELECT stored_groups FROM fold.views;

-- Changes of older buckets do not show.
INSERT INTO m VALUES (now() - interval '20 days', 'a', 100), (now(), 'b', 200);
DELETE FROM m WHERE x = 9;
SELECT count(*), sum(s), fold.verify('recent') FROM recent;
SELECT fold.refresh('recent');
SELECT count(*), sum(s), fold.verify('recent') FROM recent;

-- A view above has them all, and follows them.
CALL define('ever', 'SELECT sum(n) AS n, max(top) AS top FROM recent');
UPDATE queries SET query = 'SELECT count(*), max(x) FROM m';
CALL assert_exact(false);
DELETE FROM m WHERE x IN (8, 200);
CALL assert_exact(false);
SELECT count(*), sum(s), fold.verify('recent'), (SELECT n FROM ever) FROM recent;

--
-- A plain query that is answered from views counts no retired row, and misses no expired one.
--
CALL start_afresh();
INSERT INTO m SELECT date_trunc('day', now()) - i * interval '10 minutes', 'a', 1 FROM generate_series(1, 1440) i;
ANALYZE m;
SELECT fold.create_view('hours', hourly('m'), keep => '5 days');
SELECT fold.pause('hours'), fold.refresh('hours');
SET fold.rewrite = on;
PREPARE everything AS SELECT k, count(*) AS n FROM m GROUP BY k;
EXECUTE everything;
SELECT untrusted > 0 AS used_the_view FROM computed('EXECUTE everything');

SELECT fold.retire('m', date_trunc('day', now()) - interval '2 days 30 minutes');
EXECUTE everything;
SELECT untrusted > 0 AS used_the_view FROM computed('EXECUTE everything');

CALL define('days', $$SELECT fold.bucket('1 day', b) AS b, k, sum(n) AS n FROM hours GROUP BY 1, 2$$);
EXECUTE everything;
SELECT sum(n) FROM days;
RESET fold.rewrite;

DROP SCHEMA twin CASCADE;
\i :srcdir/sql/include/teardown.sql
