--
-- fold.time_weighted and fold.counter.  test/test_track.py compares them with exact arithmetic.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\set VERBOSITY terse

-- Nothing was read from 12:00 to 13:00.  As a counter, it is reset at 11:30.
INSERT INTO m (ts, k, x) VALUES (jan('11:30'), 'a', 6), (jan('10:00'), 'a', 10), (jan('13:30'), 'a', 30),
    (jan('10:30'), 'a', 20), (jan('11:45'), 'a', NULL), (NULL, 'a', 1), ('infinity', 'a', 1);

SELECT fold.count(held), fold.mean(held), fold.integral(held), fold.integral(held, '1 hour') AS hours,
       fold.integral(line, unit => '1 hour') AS linear,
       fold.delta(c), fold.rate(c, '7 hours'), fold.resets(c)
FROM (SELECT fold.time_weighted(ts, x) AS held, fold.time_weighted(ts, x, 'linear') AS line,
             fold.counter(ts, x) AS c FROM m) s;
SELECT fold.time_weighted(ts, x)::jsonb FROM m UNION ALL SELECT fold.counter(ts, x)::jsonb FROM m
UNION ALL SELECT fold.counter(ts, x)::jsonb FROM m WHERE false;
SELECT fold.time_weighted(t, x), fold.counter(t, x) FROM (VALUES (1, 5), (3, 2), (4, 7)) v (t, x);

-- Each bucket's share, that of the empty one too.
CALL define('hours', $$
    SELECT fold.bucket('1 hour', ts) AS b, k, fold.time_weighted(ts, x) AS held,
           fold.time_weighted(ts, x, 'linear') AS line, fold.counter(ts, x) AS c
    FROM m GROUP BY 1, 2 $$);
SELECT b, fold.mean(held, b, b + '1 hour', fold.merge(held) OVER earlier, fold.merge(held) OVER later),
       fold.integral(line, b, b + '1 hour', fold.merge(line) OVER earlier, fold.merge(line) OVER later, '1 hour'),
       fold.delta(c, b, b + '1 hour', fold.merge(c) OVER earlier, fold.merge(c) OVER later),
       fold.rate(c, b, b + '1 hour', fold.merge(c) OVER earlier, fold.merge(c) OVER later, '1 hour'),
       fold.resets(c, fold.merge(c) OVER earlier)
FROM fold.buckets('1 hour', jan('09:00'), jan('15:00')) b LEFT JOIN hours USING (b)
WINDOW earlier AS (ORDER BY b ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
       later AS (ORDER BY b DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
ORDER BY b;

-- One instant, equal times, and values that are not finite: only those that last some time count.
SELECT points, fold.mean(held), fold.integral(held), fold.mean(line) AS linear, fold.delta(c), fold.rate(c),
       fold.resets(c)
FROM (SELECT i, points, fold.time_weighted(t, x) AS held, fold.time_weighted(t, x, 'linear') AS line,
             fold.counter(t, x) AS c
      FROM unnest(ARRAY['1:NULL', '1:5', '1:7 1:5', '0:0 1:8 1:2 2:4', '0:1 2:NaN', '0:1 1:Infinity 2:3',
                        '0:-Infinity 1:Infinity 2:0', '0:0 1:-0']) WITH ORDINALITY u (points, i),
           string_to_table(points, ' ') p,
           LATERAL (SELECT split_part(p, ':', 1)::int, nullif(split_part(p, ':', 2), 'NULL')::float8) v (t, x)
      GROUP BY 1, 2) s
ORDER BY i;

-- Days, the ends of bigint, and counters that a double cannot hold.
SELECT fold.integral(fold.time_weighted(d, x)), fold.rate(fold.counter(d, x), '1 week')
FROM (VALUES (date '2025-01-01', 1), ('2025-01-03', 5)) v (d, x);
SELECT fold.integral(fold.time_weighted(t, 1)), fold.delta(fold.counter(t, x))
FROM (VALUES (-9223372036854775808, 9223372036854775801), (9223372036854775807, 9223372036854775804)) v (t, x);
SELECT fold.integral(fold.time_weighted(t, 1e308::float8)) FROM generate_series(0, 2) t;

-- Mistakes.
SELECT fold.time_weighted(x, ts) FROM m;
SELECT fold.time_weighted(ts, x, 'cubic') FROM m;
SELECT fold.time_weighted(ts, x, NULL) FROM m;
SELECT fold.merge(held, line) FROM hours;
SELECT fold.merge(fold.counter(ts, x), fold.counter(id, x)) FROM m;
SELECT fold.merge(fold.counter(ts, x), fold.counter(ts, x) FILTER (WHERE x = 20)) FROM m;
SELECT fold.integral(held, '1 month') FROM hours;
SELECT fold.rate(fold.counter(id, x), '1 second') FROM m;
SELECT fold.mean(held, 0, 10) FROM hours;
SELECT fold.mean(held, b, b + '1 minute') FROM hours;
SELECT fold.mean(held, b, b + '1 hour', lead(held) OVER (ORDER BY b)) FROM hours;
SELECT fold.mean(held, b, b + '1 hour', next => lag(held) OVER (ORDER BY b)) FROM hours;
SELECT fold.resets(c, c) FROM hours;

-- Points that are still apart are not a value.
SELECT fold_data.partial_state('fold.counter(anyelement, "any")', ts, x)::fold.counter FROM m;

-- Views.
SELECT part, tier, on_insert, on_delete, wanted_index FROM fold.explain('hours') WHERE part ~ 'counter';
CALL define('days', $$
    SELECT fold.bucket('1 day', b) AS b, k, fold.merge(line) AS line, fold.delta(fold.merge(c))
    FROM hours GROUP BY 1, 2 $$);
CALL define('usage', $$
    SELECT b, k, fold.delta(c, b, fold.bucket_end('1 hour', b), lag(c) OVER w, lead(c) OVER w),
           fold.mean(fold.merge(held) OVER (w ROWS 2 PRECEDING))
    FROM hours WINDOW w AS (PARTITION BY k ORDER BY b) $$);

-- Rows at either end of a bucket, in any order among themselves, need nothing from the table.
INSERT INTO m (ts, k, x) VALUES (jan('10:50'), 'a', 24), (jan('10:40'), 'a', 22), (jan('11:10'), 'a', 25),
    (jan('13:30'), 'a', 30), (jan('10:20'), 'b', 1);
SELECT changed, recomputed FROM computed('TABLE hours');
CALL assert_exact(counted => false);

INSERT INTO m (ts, k, x) VALUES (jan('10:10'), 'a', 2), (jan('12:10'), 'a', 8);
SELECT changed, recomputed FROM computed('TABLE hours');
CALL assert_exact(counted => false);

UPDATE m SET x = 0.1 WHERE ts = jan('11:10');
DELETE FROM m WHERE ts IN (jan('10:40'), jan('12:10'));
CALL assert_exact(counted => false);

-- Plain queries are answered from stored states only where those follow each other in time.
CREATE FUNCTION uses_view(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan text;
    plain text;
    rewritten text;
BEGIN
    query := format('SELECT array_agg(r::text ORDER BY r::text) FROM (%s) r', query);
    EXECUTE query INTO plain;
    SET LOCAL fold.rewrite = on;
    EXECUTE query INTO rewritten;
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    SET LOCAL fold.rewrite = off;
    ASSERT plain = rewritten;
    RETURN plan ~ 'store_';
END $$;
CALL define('by_id', 'SELECT fold.bucket(2, id), k, fold.counter(ts, -x) FROM m GROUP BY 1, 2');
SELECT uses_view(query), query FROM unnest(ARRAY[
    'SELECT k, fold.counter(ts, x) FROM m GROUP BY k',
    $$SELECT fold.counter(ts, x) FROM m WHERE k = 'a' AND ts > '2025-01-10 10:05Z'$$,
    'SELECT fold.counter(ts, x) FROM m',
    'SELECT k, fold.counter(ts, x) FROM m GROUP BY ROLLUP (k)',
    'SELECT k, fold.counter(ts, -x) FROM m GROUP BY k']) query;

-- History keeps the points, so a row can still fall between retired ones.
CREATE TABLE ledger AS TABLE m;
UPDATE queries SET query = replace(query, 'FROM m ', 'FROM ledger ');
SELECT fold.retire('m', jan('11:20'), 'ts');
WITH late AS (INSERT INTO m (ts, k, x) VALUES (jan('10:15'), 'a', 50), (jan('11:20'), 'a', 3) RETURNING *)
INSERT INTO ledger TABLE late;
CALL assert_exact(counted => false);
SELECT fold.retire('m', jan('12:00'), 'ts');
SELECT fold.rebuild('hours');
SELECT fold.refresh('hours');
CALL assert_exact(counted => false);

\i :srcdir/sql/include/teardown.sql
