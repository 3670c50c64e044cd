--
-- fold.buckets and the window functions.  test/test_series.py compares them with pandas.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\set VERBOSITY terse

-- Every bucket that the range reaches into, and none for an empty or a null range.
SELECT * FROM fold.buckets('1 hour', jan('10:30'), jan('13:00'));
SELECT b, lead(b) OVER (ORDER BY b) - b AS length
FROM fold.buckets('1 day', timestamptz '2025-03-29 12:00Z', '2025-03-31 12:00Z', 'Europe/Berlin',
                  shift => '6 hours') b;
SELECT array(SELECT fold.buckets('1 month', date '2025-01-31', '2025-04-01', origin => '2025-01-31')) AS months,
       array(SELECT fold.buckets('1 week', timestamp '2025-01-01', '2025-01-07')) AS weeks;
SELECT array(SELECT fold.buckets(10, -5, 21)) AS ints,
       array(SELECT fold.buckets(10, 32755::int2, 32767::int2)) AS smallints,
       array(SELECT fold.buckets(10, 9223372036854775799, 9223372036854775807)) AS bigints;
SELECT array(SELECT fold.buckets(10, 5, 5)) AS empty, array(SELECT fold.buckets(10, 9, 5)) AS backward,
       array(SELECT fold.buckets(10, NULL, 5)) AS no_start, array(SELECT fold.buckets(NULL, 1, 5)) AS no_width;
SELECT fold.buckets('1 hour', now(), 'infinity');
SELECT fold.buckets('-1 hour', now(), now());
SELECT fold.buckets('1 day', date '2025-01-01', '2025-01-03', 'Europe/Berlin');

CREATE FUNCTION estimate(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan->0->'Plan'->>'Plan Rows';
END $$;
SELECT estimate($$SELECT * FROM fold.buckets('1 minute', jan('10:00'), jan('13:00'))$$);

-- Gaps at the start, in the middle and at the end.  The frame makes no difference.
CREATE TABLE s (t int, x float8);
INSERT INTO s VALUES (0, NULL), (1, 10), (2, NULL), (4, NULL), (5, 18), (6, 20), (7, NULL), (8, 16), (9, NULL);
SELECT t, x, fold.locf(x) OVER w, fold.locf(x, t, 2) OVER w AS recent, fold.locf(x) OVER (ORDER BY t DESC) AS next,
       fold.locf('v' || x) OVER w AS text, fold.interpolate(x, t) OVER w,
       fold.interpolate(x, t, max_gap => 2) OVER w AS short,
       fold.interpolate(x, t) OVER (ORDER BY t DESC) AS backward
FROM s WINDOW w AS (ORDER BY t ROWS CURRENT ROW) ORDER BY t;
SELECT t, x, fold.ema(x, 0.5) OVER w, round((fold.ema(x, 0.5, adjust => true) OVER w)::numeric, 3) AS adjusted,
       round((fold.ema(x, t, 1) OVER w)::numeric, 3) AS timed, fold.diff(x) OVER w,
       fold.cusum(x, 15, 1) OVER w, fold.cusum(x, 15, 1, 'lower') OVER w AS lower,
       fold.cusum(x, 15, 1, side => 'both') OVER w AS both
FROM s WINDOW w AS (ORDER BY t) ORDER BY t;

-- Values that are not finite, or are at the ends of the range.
SELECT t, x, fold.locf(x) OVER w, fold.interpolate(x, t) OVER w, fold.ema(x, 0.5) OVER w, fold.diff(x) OVER w,
       fold.cusum(x, 0, 0) OVER w
FROM unnest('{2, NULL, NaN, 4, NULL, Infinity, NULL, Infinity, 1}'::float8[]) WITH ORDINALITY u (x, t)
WINDOW w AS (ORDER BY t);
SELECT fold.interpolate(x, t) OVER w, fold.ema(x, 0.5) OVER w
FROM (VALUES (-9223372036854775807, -1.5e308::float8), (0, NULL), (9223372036854775807, 1.5e308)) v (t, x)
WINDOW w AS (ORDER BY t);

-- Equal times, and rows that have no place in time.
SELECT d, x, fold.locf(x, d, '1 day') OVER w, fold.interpolate(x, d) OVER w,
       fold.ema(x, d, '1 day') OVER w, fold.diff(x, d, '1 day') OVER w
FROM (VALUES (1, date '-infinity', 100), (2, '2025-01-01', 1), (3, '2025-01-01', NULL), (4, '2025-01-01', 3),
             (5, NULL, 100), (6, '2025-01-02', 6), (7, 'infinity', NULL)) v (i, d, x)
WINDOW w AS (ORDER BY i);

-- Differences keep bigint and numeric exact.
SELECT fold.diff(n) OVER w AS bigint, fold.diff(n + t * 0.01) OVER w AS numeric, fold.diff(n, t, 1) OVER w AS stepped
FROM (VALUES (1, 9007199254740993), (2, 9007199254740994), (4, 9007199254740997)) v (t, n)
WINDOW w AS (ORDER BY t);

-- A step is as long as its bucket.  Only the first row, and the one after the hole, have no difference.
SELECT width, array_agg(i) FILTER (WHERE diff IS NULL) AS undefined, count(*)
FROM (SELECT width, i, fold.diff(i, b, width, 'Europe/Berlin') OVER (PARTITION BY width ORDER BY b)
      FROM unnest('{1 hour, 2 hours, 1 day, 1 week, 1 month}'::interval[]) width,
           fold.buckets(width, timestamptz '2025-01-01Z', '2025-12-01Z', 'Europe/Berlin') WITH ORDINALITY u (b, i)
      WHERE i <> 5) d
GROUP BY 1 ORDER BY 1;
SELECT d, fold.diff(1, d, '1 month') OVER (ORDER BY d)
FROM unnest('{2025-01-31, 2025-02-28, 2025-03-31, 2025-05-31}'::date[]) d;

SELECT fold.interpolate(x, t % 3) OVER (ORDER BY t) FROM s;
SELECT fold.interpolate(x, t, 0) OVER (ORDER BY t) FROM s;
SELECT fold.ema(x, 0) OVER (ORDER BY t) FROM s;
SELECT fold.ema(x, 'NaN') OVER (ORDER BY t) FROM s;
SELECT fold.ema(x, NULL) OVER (ORDER BY t) FROM s;
SELECT fold.ema(x, now(), '-1 hour') OVER (ORDER BY t) FROM s;
SELECT fold.diff(x, now(), '1 day', 'Mars/Olympus') OVER (ORDER BY t) FROM s;
SELECT fold.cusum(x, 0, -1) OVER (ORDER BY t) FROM s;
SELECT fold.cusum(x, 0, 1, 'left') OVER (ORDER BY t) FROM s;
SELECT fold.cusum(1e308, 0, 1) OVER (ORDER BY t) FROM s;

-- In views: over groups, over each other, with ties, and on a calendar that supplies the empty buckets.
INSERT INTO m SELECT jan('00:00') + i * interval '20 minutes', k, nullif(i % 7, 3) * 1.5
FROM generate_series(0, 50) i, unnest('{a, b}'::text[]) k WHERE i NOT BETWEEN 9 AND 17;
CREATE TABLE calendar AS SELECT b FROM fold.buckets('1 hour', jan('00:00'), jan('20:00')) b;
CALL define('hours', hourly('m'));
CALL define('direct', $$
    SELECT fold.bucket('1 hour', ts) AS b, k, fold.locf(max(x)) OVER w,
           fold.diff(count(*), fold.bucket('1 hour', ts), step => '1 hour') OVER w
    FROM m GROUP BY 1, 2 WINDOW w AS (PARTITION BY k ORDER BY fold.bucket('1 hour', ts)) $$);
CALL define('filled', $$
    SELECT b, fold.interpolate(a.s, b, max_gap => '6 hours') OVER (ORDER BY b) AS s
    FROM (SELECT b FROM calendar GROUP BY b) c LEFT JOIN (SELECT b, sum(s) AS s FROM hours GROUP BY b) a USING (b) $$);
CALL define('drifting', $$
    SELECT b, fold.cusum(change, side => 'both', target => 0, slack => 0.5) OVER (ORDER BY b)
    FROM (SELECT b, fold.diff(smooth) OVER (ORDER BY b) AS change
          FROM (SELECT b, fold.ema(s, b, '2 hours') OVER (ORDER BY b) AS smooth FROM filled) e) d $$);
SELECT * FROM filled WHERE b BETWEEN jan('02:00') AND jan('06:00') ORDER BY b;

SELECT fold.create_view('tied', 'SELECT b, k, fold.ema(s, 0.5) OVER (ORDER BY b) FROM hours');
SELECT part, note FROM fold.explain('tied');
INSERT INTO queries VALUES ('tied', 'SELECT b, k, fold.ema(s, 0.5) OVER (ORDER BY b, k) FROM hours');
SELECT fold.refresh('tied');

INSERT INTO m VALUES (jan('04:10'), 'b', 7), (jan('19:00'), 'a', 1);
UPDATE m SET x = x + 1 WHERE k = 'a' AND ts < jan('02:00');
DELETE FROM m WHERE ts BETWEEN jan('10:00') AND jan('11:59');
CALL assert_exact(counted => false);
SELECT sum(fold.verify(view)) FROM queries;

\i :srcdir/sql/include/teardown.sql
