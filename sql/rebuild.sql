--
-- fold.rebuild
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\set SHOW_CONTEXT never

-- This function is not as immutable as it claims, so the view shows which buckets were recomputed.
CREATE FUNCTION factor(k text) RETURNS int LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN RETURN current_setting('test.factor')::int + 0 * length(k); END $$;
SET test.factor = 1;
INSERT INTO m SELECT jan('00:00') + i * interval '12 hours', 'a', 1 FROM generate_series(0, 5) i;
CALL define('v', $$SELECT fold.bucket('12 hours', ts) AS b, sum(x * factor(k)) AS s FROM m GROUP BY 1$$);
CALL define('daily', $$SELECT fold.bucket('1 day', b) AS b, sum(s) AS s, max(factor(s::text)) AS seen
                       FROM v GROUP BY 1$$);
CALL define('running', $$SELECT fold.bucket('1 day', ts) AS b,
                                sum(sum(x * factor(k))) OVER (ORDER BY fold.bucket('1 day', ts)) AS s
                         FROM m GROUP BY 1$$);
PREPARE show AS
SELECT ARRAY(SELECT s FROM v ORDER BY b) AS v, ARRAY(SELECT s FROM daily ORDER BY b) AS daily,
       ARRAY(SELECT seen FROM daily ORDER BY b) AS seen, ARRAY(SELECT s FROM running ORDER BY b) AS running,
       (SELECT min(build_progress) FROM fold.views) AS built;

-- A range takes in each bucket that it touches, here and above.  Its end is left out.
SET test.factor = 2;
SELECT fold.rebuild('v', '2025-01-11 05:00', '2025-01-11 12:00');
EXECUTE show;
SET test.factor = 3;
SELECT fold.rebuild('v', since => date '2025-01-12');
EXECUTE show;
SET test.factor = 4;
SELECT fold.rebuild('v', until => timestamp '2025-01-10 00:00:01');
EXECUTE show;

-- It reaches a view's own subqueries, but not a view below.
SELECT fold.rebuild('running', jan('00:00') + '1 day', '2025-01-12'::text), fold.rebuild('daily');
EXECUTE show;
SELECT fold.rebuild('v'), fold.rebuild('running', '-infinity', 'infinity');
EXECUTE show;
CALL assert_exact();

-- Pending changes are counted once, in the range and out of it.
INSERT INTO m VALUES (jan('00:00'), 'a', 1), (jan('13:00'), 'a', 1), (NULL, 'a', 1);
SELECT fold.rebuild('v', jan('00:00'), jan('01:00'));
CALL assert_exact();

-- Buckets of dates and of integers.
CREATE TABLE d AS SELECT date '2025-01-10' + i AS day, i::int2, 'a' AS k FROM generate_series(0, 3) i;
CALL define('by_date', $$SELECT fold.bucket('1 day', day) AS b, sum(factor(k)) AS s FROM d GROUP BY 1$$);
CALL define('by_number', 'SELECT fold.bucket(1::int2, i) AS b, sum(factor(k)) AS s FROM d GROUP BY 1');
CALL define('by_key', 'SELECT k, sum(factor(k)) AS s FROM d GROUP BY 1');
SET test.factor = 5;
SELECT fold.rebuild('by_date', '2025-01-11', jan('00:01') + '2 days'), fold.rebuild('by_number', 2, 100000),
       fold.rebuild('by_key');
SELECT ARRAY(SELECT s FROM by_date ORDER BY b) AS by_date,
       ARRAY(SELECT s FROM by_number ORDER BY b) AS by_number, (SELECT s FROM by_key) AS by_key;

SELECT fold.rebuild('by_key', since => 1);
SELECT fold.rebuild('by_number', since => now());
SELECT fold.rebuild('v', since => 1);
SELECT fold.rebuild('v', until => interval '1 day');
SELECT fold.rebuild('v', since => 'noon');
SELECT fold.rebuild('v', jan('10:00'), jan('10:00'));
SELECT fold.rebuild('m');
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT fold.rebuild('v');
ROLLBACK;
SET ROLE pg_read_all_data;
SELECT fold.rebuild('v');
RESET ROLE;

\i :srcdir/sql/include/teardown.sql
