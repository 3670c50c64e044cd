--
-- fold.projection.  test/test_projection.py has its laws and its accuracy.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\set VERBOSITY terse

-- The weights and the encoding are stored, so this must never change.
SELECT fold.projection(t, x, 16) FROM (VALUES (jan('10:00'), 1.5), (jan('11:00'), -2)) v (t, x);
SELECT to_jsonb(fold.projection(t, x, 16)) FROM (VALUES (1, 0), (2, 0), (3, 2), (4, 2)) v (t, x);
SELECT to_jsonb(fold.projection(t, 7)) AS constant, to_jsonb(fold.projection(t, NULL)) AS empty
FROM generate_series(1, 3) t;

-- What is not a finite value at a time is a missing point.  Equal times of any type weigh alike.
SELECT fold.count(fold.projection(t, x))
FROM (VALUES (1, 0::float8), (2, 'NaN'), (3, '-Infinity'), (4, NULL), (NULL, 1)) v (t, x);
SELECT fold.projection(date '2025-01-10', 1) = fold.projection(jan('00:00'), 1) AS dates,
       fold.projection(1::int2, 1) = fold.projection(1::int8, 1) AS integers;

-- Level and scale do not matter, however extreme.
SELECT fold.corr(p, p) AS same, round(fold.corr(p, huge)::numeric, 9) AS huge,
       round(fold.corr(p, tiny)::numeric, 9) AS tiny, round(fold.corr(p, raised)::numeric, 9) AS raised,
       fold.corr(p, flat) AS flat, fold.corr(p, fold.subtract(p, p)) AS empty
FROM (SELECT fold.projection(t, t % 7) AS p, fold.projection(t, t % 7 * -2e307) AS huge,
             fold.projection(t, t % 7 * 5e-324::float8) AS tiny,
             fold.projection(t, t % 7 + 1e15) AS raised, fold.projection(t, 0.1) AS flat
      FROM generate_series(1, 100) t) s;

SELECT fold.projection(1, 1, 15);
SELECT fold.projection(1, 1, NULL);
SELECT fold.projection(t, 1, t) FROM generate_series(16, 17) t;
SELECT fold.merge(fold.projection(1, 1, 16), fold.projection(1, 1));
SELECT fold.corr(fold.projection(1, 1, 16), fold.projection(1, 1));
SELECT fold.subtract(fold.projection(1, 1), fold.projection(2, 1));
SELECT '0128ff07'::fold.projection;

-- A view keeps it through every kind of change, even one that only moves a point in time.
INSERT INTO m (ts, k, x) SELECT jan('10:00') + i * interval '7 min', i % 2, sqrt(i) FROM generate_series(1, 60) i;
CALL define('v', hourly('m', 'fold.projection(ts, x) AS p, fold.projection(ts, x, 100) AS wide'));
DELETE FROM m WHERE id % 5 = 0;
UPDATE m SET x = -x WHERE id % 3 = 0;
CALL assert_exact();
UPDATE m SET ts = ts + interval '1 s' WHERE id = 1;
CALL assert_exact();
SELECT groups_recomputed FROM fold.views;

\i :srcdir/sql/include/teardown.sql
