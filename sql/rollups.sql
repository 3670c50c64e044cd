--
-- Views on views, windows, and subqueries that are kept as stages.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

INSERT INTO mp SELECT timestamptz '2025-01-30Z' + i * interval '7 hours 13 minutes', chr(97 + i % 2), i
FROM generate_series(1, 20) i;

CALL define('minutely', $$
    SELECT fold.bucket('1 minute', ts) AS b, k, count(*) AS n, fold.stats(x) AS stats, max(x) AS top
    FROM mp GROUP BY 1, 2$$, false);
CALL define('hours', $$
    SELECT fold.bucket('1 hour', b) AS b, k, sum(n) AS n, fold.merge(stats) AS stats, max(top) AS top
    FROM minutely GROUP BY 1, 2$$, false);
CALL define('daily', $$
    SELECT fold.bucket('1 day', b) AS b, k, sum(n) AS n, fold.merge(stats) AS stats, max(top) AS top
    FROM hours GROUP BY 1, 2$$, false);
CALL define('monthly', $$
    SELECT fold.bucket('1 month', b) AS b, sum(n) AS n, fold.mean(fold.merge(stats)) AS mean, max(top) AS top
    FROM daily GROUP BY 1$$, false);

-- The top is compared with the table, not just with the view below it.
UPDATE queries SET query = $$
    SELECT fold.bucket('1 month', ts), count(*), fold.mean(fold.stats(x)), max(x) FROM mp GROUP BY 1$$
WHERE view = 'monthly'::regclass;
CALL compare('monthly');

-- One refresh brings up the chain.
SELECT fold.refresh('monthly');
SELECT view_name, build_progress, stored_groups FROM fold.views ORDER BY stored_groups, view_name::text;

INSERT INTO mp VALUES (jan('10:00'), 'a', 100);
DELETE FROM mp WHERE x = 20;
SELECT * FROM monthly ORDER BY 1;
SELECT pending_rows, sources FROM fold.views WHERE view_name = 'monthly'::regclass;
SET fold.read = stored;
SELECT * FROM monthly ORDER BY 1;
RESET fold.read;
CALL assert_exact(false);

-- A loss of trust reaches just the buckets above it.
TRUNCATE mp_feb;
INSERT INTO mp VALUES (feb('10:00'), 'a', 7), (jan('10:00'), 'a', 3);
SELECT * FROM computed('TABLE monthly') ORDER BY 1;
CALL assert_exact(false);

-- A view below that fails makes those above fail, until the row is corrected.
CALL define('ratios', $$SELECT fold.bucket('1 day', ts) AS b, sum(10 / x) AS s FROM mp GROUP BY 1$$);
CALL define('all_ratios', $$SELECT sum(s) AS s FROM ratios$$);
INSERT INTO mp VALUES (feb('11:00'), 'a', 0);
TABLE all_ratios;
SELECT fold.refresh('monthly');
TABLE all_ratios;
SELECT fold.refresh('all_ratios');
UPDATE mp SET x = 5 WHERE x = 0;
CALL assert_exact(false);

-- Buckets must nest.
CALL define('weekly', $$SELECT fold.bucket('1 week', b) AS b, sum(n) AS n FROM daily GROUP BY 1$$);
SELECT fold.create_view('bad', $$SELECT fold.bucket('1 month', b) AS b, sum(n) FROM weekly GROUP BY 1$$);
SELECT note FROM fold.check($$SELECT fold.bucket('1 day', b, 'Asia/Kolkata'), sum(n) FROM hours GROUP BY 1$$);
SELECT tier FROM fold.check($$SELECT fold.bucket('1 day', b, 'Europe/Berlin'), sum(n) FROM hours GROUP BY 1$$);
SELECT tier FROM fold.check($$SELECT fold.bucket('1 day', b, 'Asia/Kolkata'), sum(n) FROM minutely GROUP BY 1$$);

-- Views go from the top down, or in a cascade.
SET client_min_messages = warning;
DROP VIEW monthly;
DELETE FROM queries WHERE view::text ~ '^\d';
INSERT INTO mp VALUES (jan('10:00'), 'b', 9);
CALL assert_exact(false);
DROP VIEW minutely, ratios CASCADE;
RESET client_min_messages;
TABLE internals;

--
-- Windows.
--
CALL start_afresh();
INSERT INTO m SELECT jan('00:00') + i / 3 * interval '1 hour', chr(97 + i % 3), i FROM generate_series(0, 11) i;
CALL define('v', hourly('m'));
CALL define('moving', $$
    SELECT fold.bucket('1 hour', ts) AS b, k, sum(x) AS s, sum(sum(x)) OVER w AS running,
           avg(sum(x)) OVER (w ROWS 1 PRECEDING) AS mean, sum(x) - lag(sum(x)) OVER w AS step
    FROM m GROUP BY 1, 2 HAVING count(*) < 3
    WINDOW w AS (PARTITION BY k ORDER BY fold.bucket('1 hour', ts))$$);
CALL define('ranked', $$SELECT b, k, rank() OVER (PARTITION BY b ORDER BY s DESC) AS place FROM v$$);
CALL define('shares', $$SELECT k, sum(x) / sum(sum(x)) OVER () AS share FROM m GROUP BY k$$);
CALL define('leaders', $$SELECT b, k FROM ranked WHERE place = 1$$);
CALL define('by_count', $$SELECT b, k, count(*) OVER (PARTITION BY n) AS alike FROM v$$);
CALL assert_exact(false);
SELECT * FROM moving WHERE k = 'a' ORDER BY 1;

-- A late row changes later rows of its own partition, and only that is recomputed.
INSERT INTO m VALUES (jan('01:30'), 'a', 100);
SELECT * FROM moving WHERE k = 'a' ORDER BY 1;
SELECT * FROM moving WHERE b = jan('03:00') ORDER BY 2;
SELECT * FROM computed('TABLE moving');
SELECT * FROM computed('TABLE ranked');
CALL assert_exact(false);

-- Rows and whole partitions leave, also through HAVING.
INSERT INTO m VALUES (jan('01:40'), 'a', 1), (jan('05:00'), NULL, 1), (NULL, NULL, 2);
DELETE FROM m WHERE k = 'b' OR x = 2;
CALL assert_exact(false);
SELECT * FROM fold.explain('moving');
SELECT part, note FROM fold.explain('shares');
SELECT wanted_index, note FROM fold.explain('by_count');
SELECT part, wanted_index, note FROM fold.check('SELECT count(*) FROM v a JOIN v b ON a.n = b.n + 1');
SELECT * FROM fold.check('SELECT count(*) FROM (SELECT ROW(k, x) AS pair FROM m GROUP BY 1) s');

-- Ties are broken by the keys, whatever order the rows are stored in.
CALL define('numbered', 'SELECT b, k, row_number() OVER (ORDER BY n) AS i FROM v');
UPDATE queries SET query = 'SELECT b, k, row_number() OVER (ORDER BY n, b, k) FROM v'
WHERE view = 'numbered'::regclass;
UPDATE m SET x = x + 1 WHERE k = 'a';
CALL assert_exact(false);
SELECT note FROM fold.check('SELECT b, k, array_agg(s) OVER (ORDER BY b) FROM v');

-- Floating-point windows are exact too.
CREATE TABLE f (i int, x float8);
INSERT INTO f VALUES (1, 1e20), (2, 1), (3, -1e20);
SELECT fold.create_view('totals', 'SELECT i, sum(sum(x)) OVER (ORDER BY i) AS s FROM f GROUP BY i');
SELECT * FROM totals ORDER BY 1;

--
-- An alarm: a join between views.
--
CALL start_afresh();
CALL define('sold', hourly('m'));
CALL define('drawn', hourly('mp'));
CALL define('alarm', $$
    SELECT b, k, drawn.s - coalesce(sold.s, 0) AS lost
    FROM drawn LEFT JOIN sold USING (b, k) WHERE drawn.s - coalesce(sold.s, 0) > 1$$);
CALL define('inline', $$
    WITH totals AS (SELECT k, sum(x) AS s FROM m GROUP BY k)
    SELECT a.k, a.s - b.s AS ahead FROM totals a JOIN totals b ON a.s > b.s$$);
CALL define('counts', 'SELECT DISTINCT count(*) AS n FROM m GROUP BY k');
CALL define('stacked', 'SELECT count(*) AS n FROM m UNION ALL SELECT count(*) FROM mp');
CALL define('top_two', $$
    SELECT k, place FROM (SELECT k, rank() OVER (ORDER BY sum(x) DESC) AS place FROM m GROUP BY k) s
    WHERE place <= 2$$);
INSERT INTO mp VALUES (jan('10:00'), 'a', 10), (jan('10:00'), 'b', 10), (jan('11:00'), 'a', 5);
INSERT INTO m VALUES (jan('10:00'), 'a', 10), (jan('10:00'), 'b', 7), (jan('12:00'), 'c', 1);
CALL assert_exact(false);
SELECT * FROM alarm ORDER BY 1, 2;
INSERT INTO m VALUES (jan('11:00'), 'a', 5), (jan('12:00'), 'c', 20);
UPDATE mp SET x = 20 WHERE k = 'b';
CALL assert_exact(false);
SELECT * FROM alarm ORDER BY 1, 2;
SELECT part, tier, on_insert FROM fold.explain('alarm');

-- Stages are not listed, follow their view's owner, and go with it.
SELECT view_name FROM fold.views ORDER BY view_name::text;
CREATE ROLE regress_fold_other;
ALTER VIEW top_two OWNER TO regress_fold_other;
TABLE top_two;
GRANT SELECT ON m TO regress_fold_other;
SELECT * FROM top_two ORDER BY 2;

-- A view of a view needs the same privileges as one of a table.
SET ROLE regress_fold_other;
SELECT fold.create_view('mine', 'SELECT sum(n) AS n FROM sold');
RESET ROLE;
GRANT SELECT (n) ON sold TO regress_fold_other;
SET ROLE regress_fold_other;
SELECT fold.create_view('mine', 'SELECT sum(n) AS n FROM sold');
RESET ROLE;
GRANT TRIGGER ON sold TO regress_fold_other;
SET ROLE regress_fold_other;
SELECT fold.create_view('mine', 'SELECT sum(n) AS n FROM sold');
TABLE mine;
RESET ROLE;
REVOKE ALL ON sold FROM regress_fold_other;
TABLE mine;

-- Views can be dropped together with those that they read, but not left without them.
\set VERBOSITY terse
DROP VIEW mine, sold;
\set VERBOSITY default
DROP VIEW mine, top_two, stacked, counts, inline, alarm, sold, drawn;
TABLE internals;
DROP OWNED BY regress_fold_other;
DROP ROLE regress_fold_other;

\i :srcdir/sql/include/teardown.sql
