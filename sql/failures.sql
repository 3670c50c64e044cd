--
-- Rows on which a view's query raises an error.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- The write succeeds, and only the view that divides by zero fails, as its query does
INSERT INTO m VALUES (jan('09:00'), 'a', 1), (jan('10:00'), 'a', 2);
CALL define('inverse', hourly('m', 'sum(10 / x::int) AS tenths'));
CALL define('sibling', hourly('m'));
INSERT INTO m VALUES (jan('10:00'), 'a', 0), (jan('10:00'), 'a', 5);
TABLE inverse;
SELECT fold.refresh('inverse');
SELECT * FROM sibling ORDER BY b;

-- The sibling goes on folding, and the failure is reported
SELECT fold.refresh('sibling');
SELECT view_name, state, pending_rows, rows_folded, last_error FROM fold.views ORDER BY view_name::text;
INSERT INTO m VALUES (jan('09:00'), 'a', 10);
SELECT fold.refresh('sibling');
CALL compare('sibling');
TABLE inverse;

-- Correcting the row heals the view, which has lost only the bad bucket
UPDATE m SET x = 1 WHERE x = 0;
SELECT * FROM inverse ORDER BY b;
CALL assert_exact();
SELECT view_name, state, last_error FROM fold.views ORDER BY view_name::text;

-- A bad row that is added and removed again fails neither a read nor a fold
INSERT INTO m VALUES (jan('10:00'), 'a', 0), (jan('09:00'), 'a', 2);
DELETE FROM m WHERE x = 0;
SELECT * FROM inverse ORDER BY b;
CALL assert_exact();
SELECT view_name, state, last_error FROM fold.views ORDER BY view_name::text;

-- WHERE, FILTER and CASE keep bad rows away from the expressions that they guard
CALL start_afresh();
CALL define('by_where', 'SELECT 10 / x::int AS key, sum(1 / x) FROM m WHERE x <> 0 GROUP BY 1');
CALL define('by_filter', 'SELECT sum(1 / x) FILTER (WHERE x <> 0) FROM m');
CALL define('by_case', 'SELECT sum(CASE WHEN x <> 0 THEN 1 / x END) FROM m');
INSERT INTO m (k, x) VALUES ('a', 0), ('b', 2);
CALL assert_exact();

-- HAVING keeps a group away from the expressions over its aggregates
CALL define('by_having', 'SELECT k, 1 / sum(x) FROM m GROUP BY k HAVING sum(x) <> 0');
INSERT INTO m (k, x) VALUES ('a', 4), ('b', -2);
CALL assert_exact();

-- A reader's condition does not meet a stored group that has since changed
CALL define('sums', 'SELECT k, sum(x) AS s FROM m GROUP BY k');
INSERT INTO m (k, x) VALUES ('b', 1);
SELECT * FROM sums WHERE 1 / s > 0 ORDER BY k;

-- Errors in a key, in WHERE and over an aggregate
CALL start_afresh();
CALL define('in_key', 'SELECT k::int, count(*) FROM m GROUP BY 1');
CALL define('in_where', 'SELECT count(*) FROM m WHERE sqrt(x) > 0');
CALL define('in_result', 'SELECT 1 / (sum(x) + 1) FROM m');
CALL define('sibling', 'SELECT count(*) FROM m');
INSERT INTO m (k, x) VALUES ('one', -1);
TABLE in_key;
TABLE in_where;
TABLE in_result;
SELECT fold.refresh('sibling');
SELECT view_name, state, last_error FROM fold.views ORDER BY view_name::text;
UPDATE m SET k = '1', x = 1;
CALL assert_exact();

-- A sum that overflows its type, until another row brings it back
CALL start_afresh();
CREATE TABLE t (cash money, f float8);
CALL define('cash', 'SELECT sum(cash) FROM t');
CALL define('floats', 'SELECT sum(f) FROM t');
INSERT INTO t VALUES (90000000000000000, 1e308), (90000000000000000, 1e308);
TABLE cash;
TABLE floats;
INSERT INTO t VALUES (-90000000000000000, -1e308);
SELECT fold.refresh('cash'), fold.refresh('floats');
SELECT * FROM cash, floats;

-- A view can be created over a bad row, and be dropped while it is failing
CALL start_afresh();
INSERT INTO m (x) VALUES (0);
CALL define('v', 'SELECT sum(1 / x) FROM m', build => false);
SELECT fold.refresh('v');
SELECT fold.verify('v');
DROP VIEW v;
TABLE internals;

-- Writers run none of a view's expressions
CREATE FUNCTION noisy(x numeric) RETURNS numeric LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RAISE NOTICE 'evaluated for %', x;
    RETURN x;
END $$;
DELETE FROM m;
CALL define('v', 'SELECT sum(noisy(x)) FROM m');
INSERT INTO m (x) VALUES (1);
SELECT fold.refresh('v');
TABLE v;

\i :srcdir/sql/include/teardown.sql
