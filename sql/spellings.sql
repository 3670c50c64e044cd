--
-- Keys that are equal but look different.  A view shows one that the table has, whatever the order.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

CREATE TABLE t (id int, n numeric, f float8, i interval, c bpchar, j jsonb, a numeric[]);
CALL define('v', 'SELECT n, f, i, c, j, a, n::text AS label, count(*) FROM t GROUP BY n, f, i, c, j, a');

INSERT INTO t VALUES (1, 1.0, 0, '1 day', 'x', '[1.0]', '{1.0}');
CALL assert_exact();

-- A correction that changes only the spelling shows
UPDATE t SET n = 1.000, f = '-0', i = '24 hours', c = 'x ', j = '[1.000]', a = '{1.000}';
CALL assert_exact();

INSERT INTO t VALUES (2, 1.0, 0, '1 day', 'x', '[1.0]', '{1.0}');
CREATE TABLE folded AS SELECT v::text AS line FROM v;
SELECT count FROM v;
SELECT fold.refresh('v');

-- The same rows the other way round, and built rather than folded
CREATE TABLE reversed AS SELECT * FROM t ORDER BY id DESC;
TRUNCATE t;
INSERT INTO t TABLE reversed;
SELECT fold.refresh('v');
SELECT v::text = line AS same FROM v, folded;

DELETE FROM t WHERE id = 2;
SELECT * FROM computed('TABLE v');
CALL assert_exact();

\i :srcdir/sql/include/teardown.sql
