--
-- fold.correlated, fold.diverged and fold.predicted.  test/test_correlated.py measures recall.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\set VERBOSITY terse

CREATE TABLE p AS
SELECT key, t::int, x::float8
FROM (VALUES ('up', '{1, 2, 3, 4, 5, 7}'::text[]),
             ('scaled', '{1e299, 2e299, 3e299, 4e299, 5e299, 7e299}'),
             ('tiny', '{1e-310, 2e-310, 3e-310, 4e-310, 5e-310, 8e-310}'),
             ('offset', '{1000000000000001, 1000000000000002, 1000000000000004, 1000000000000004,
                          1000000000000005, 1000000000000007}'),
             ('down', '{9, 8, 7, 6, 5, 3}'),
             ('gaps', '{1, NULL, NaN, 5, Infinity, 7}'),
             ('two', '{1, 2}'),
             ('flat', '{0.1, 0.1, 0.1, 0.1, 0.1, 0.1}'),
             ('step', '{0.1, 9, 9, 0.1, 9, 0.1}'),
             ('empty', '{NULL}')) v (key, xs),
     unnest(xs) WITH ORDINALITY u (x, t);
INSERT INTO p VALUES (NULL, 1, 1), ('up', NULL, 1), ('up', 1, NULL);

-- A pair is judged on the times that both series have.  Constant series are in no pair.
SELECT a, b, round(corr::numeric, 9), n FROM fold.correlated('TABLE p') ORDER BY a COLLATE "C", b COLLATE "C";
SELECT a, b, corr FROM fold.correlated('TABLE p;', 1, absolute => true) ORDER BY a COLLATE "C", b COLLATE "C";
SELECT b, round(corr::numeric, 9), n FROM fold.correlated('TABLE p', -1, target => 'gaps') ORDER BY b;
SELECT b, n FROM fold.correlated('TABLE p', target => 'up', k => 2, min_points => 2);
SELECT a, b FROM fold.correlated($$SELECT * FROM p WHERE key <> 'scaled'$$, k => 2, min_points => 6);
SELECT (SELECT count(*) FROM fold.correlated('TABLE p', -1, target => 'flat')) AS flat,
       (SELECT count(*) FROM fold.correlated('TABLE p', -1, target => 'nobody')) AS nobody,
       (SELECT count(*) FROM fold.correlated('TABLE p LIMIT 0')) AS no_rows,
       (SELECT count(*) FROM fold.correlated($$SELECT 1, '{}'::int[]$$)) AS no_times;

-- A huge value at another series' gap takes nothing from the rest.
SELECT huge, round(corr::numeric, 9), n
FROM unnest('{9, 3e161, -1.7e308}'::float8[]) huge,
     fold.correlated(format($$VALUES ('a', '{1, 2, 3, 5, %s}'::float8[]), ('b', '{1, 2, 3.3, 5}')$$, huge));

-- Types of keys, times and values.  Keys are equal as they are to GROUP BY.
CREATE DOMAIN reading AS numeric;
SELECT * FROM fold.correlated($$
    SELECT round(k, t), date '2025-01-01' + t, (k * t * t)::reading
    FROM generate_series(1, 2) k, generate_series(0, 3) t ORDER BY t$$);
SELECT * FROM fold.correlated($$
    SELECT k || 'x', jan('10:00') + t * interval '1 s', (k * t)::float4
    FROM generate_series(1, 2) k, generate_series(0, 3) t$$);
SELECT * FROM fold.correlated($$VALUES (10, '{1, 2, NULL, 4, 9}'::int2[]), (9, '{2, 4, 0, 8}')$$);

-- A target is read as a key, and a key that is returned equals the one that it came from.
CREATE TABLE spelt AS
SELECT k::numeric(4, 2) AS k, chr(96 + k)::char(5) AS code, t, k * t AS x
FROM generate_series(1, 2) k, generate_series(1, 9) t;
SELECT * FROM fold.correlated('SELECT k, t, x FROM spelt', target => '2');
SELECT * FROM fold.correlated('SELECT k, t, x FROM spelt', target => '2',
                              sketches => 'SELECT k, fold.projection(t, x) FROM spelt GROUP BY k');
SELECT code, a = code AS same, b, round(predicted) AS predicted
FROM spelt, fold.correlated('SELECT code, t, x FROM spelt', target => code),
     fold.predicted('SELECT code, t, x FROM spelt', code, 9)
WHERE t = 9 ORDER BY code;
SELECT fold.correlated('SELECT k, t, x FROM spelt', target => 'a');

-- Bad arguments and queries
SELECT fold.correlated(NULL);
SELECT fold.correlated('TABLE p', 'NaN');
SELECT fold.correlated('TABLE p', k => 0);
SELECT fold.correlated('TABLE p', method => 'fast');
SELECT fold.correlated('TABLE p', min_points => 1);
SELECT fold.correlated('');
SELECT fold.correlated('TABLE p; TABLE p');
SELECT fold.correlated('SELECT 1');
SELECT fold.correlated('SELECT key, x FROM p');
SELECT fold.correlated('SELECT key, x, t FROM p');
SELECT fold.correlated('SELECT key, t, key FROM p');
SELECT fold.correlated('SELECT to_json(key), t, x FROM p');
SELECT fold.correlated($$TABLE p UNION ALL SELECT 'up', 2, 2$$);
SELECT fold.correlated('SELECT 1, ARRAY[x] FROM p');
SELECT fold.correlated('SELECT i, 0, 1 FROM generate_series(1, 4096) i
                        UNION ALL SELECT 1, i, 1 FROM generate_series(1, 40000) i');

-- The query cannot write, and has the caller's rights.
CREATE FUNCTION meddle() RETURNS int LANGUAGE sql AS 'DELETE FROM p RETURNING t';
SELECT fold.correlated('DELETE FROM p RETURNING *');
SELECT fold.correlated('SELECT * INTO q FROM p');
SELECT fold.correlated('WITH d AS (DELETE FROM p RETURNING *) TABLE d');
SELECT fold.correlated('SELECT 1, 1, meddle()');
BEGIN;
INSERT INTO p SELECT 'new', t, x FROM p WHERE key = 'step';
SELECT * FROM fold.correlated('TABLE p', target => 'new');
SHOW transaction_read_only;
ROLLBACK;
CREATE ROLE regress_correlate;
SET ROLE regress_correlate;
SELECT fold.correlated('TABLE p');
RESET ROLE;
DROP ROLE regress_correlate;

-- Sketches from a view choose whose points are read.
CREATE TABLE waves AS
SELECT k, t, sin(t * (k / 2 + 1)) + k % 2 * (k / 2) * cos(t * 50.5) / 4 AS x
FROM generate_series(0, 19) k, generate_series(0, 199) t;
CALL define('sketched', 'SELECT k, t / 50 AS b, fold.projection(t, x) AS p FROM waves GROUP BY 1, 2');
CREATE FUNCTION seen(k int, t int, x float8) RETURNS float8 LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF t = 50 THEN RAISE NOTICE 'read series %', k; END IF;
    RETURN x;
END $$;
\set sketches 'SELECT k, fold.merge(p) FROM sketched WHERE b >= 1 GROUP BY k'
\set points 'SELECT k, t, seen(k, t, x) FROM waves WHERE t >= 50 -- a comment'
SELECT a, b, round(corr::numeric, 6), n FROM fold.correlated(:'points', 0.95, sketches => :'sketches') ORDER BY 1;
SELECT a, b FROM fold.correlated(:'points', target => '3', sketches => :'sketches');
SELECT a, b FROM fold.correlated(:'points', target => '99', sketches => :'sketches');
SELECT a, b FROM fold.correlated('TABLE waves;', 0.95, sketches => :'sketches') ORDER BY 1;

-- With other times, a sketch hides what the pair has in common, so it rules nothing out.
UPDATE waves SET x = CASE k WHEN 0 THEN 1000 END WHERE t = 60 AND k < 2;
CALL assert_exact();
SELECT a, b, n FROM fold.correlated('SELECT * FROM waves WHERE t >= 50', 0.95, sketches => :'sketches') ORDER BY 1;

SELECT fold.correlated('TABLE waves', sketches => 'SELECT k, p FROM sketched WHERE k = 3');
SELECT fold.correlated('TABLE waves', sketches => 'TABLE sketched');
SELECT fold.correlated('TABLE waves', sketches => 'SELECT 1, fold.stats(1)');
SELECT fold.correlated('TABLE waves', sketches => 'SELECT k, fold.projection(t, x, 16 + k) FROM waves GROUP BY k ORDER BY k');

-- Divergence: one turns round, one sticks, one falls silent, and one mirrors and then follows.
CREATE TABLE d AS
SELECT key, t, x FROM generate_series(1, 20) t,
LATERAL (VALUES ('base', sin(t)), ('loyal', 2 * sin(t)),
                ('turned', CASE WHEN t <= 12 THEN sin(t) ELSE -sin(t) END),
                ('stuck', CASE WHEN t <= 12 THEN sin(t) ELSE 0.3 END),
                ('silent', CASE WHEN t <= 14 THEN sin(t) * sign(12.5 - t) END),
                ('mirror', CASE WHEN t <= 12 THEN -sin(t) ELSE sin(t) END)) v (key, x);
SELECT * FROM fold.diverged('TABLE d', 13) ORDER BY a COLLATE "C", b COLLATE "C";
SELECT a, b FROM fold.diverged('TABLE d', 13::int8, absolute => true) WHERE 'mirror' IN (a, b)
ORDER BY a COLLATE "C", b COLLATE "C";
SELECT (SELECT count(*) FROM fold.diverged('TABLE d', 0)) AS nothing_before,
       (SELECT count(*) FROM fold.diverged('TABLE d', 99)) AS nothing_since;
SELECT fold.diverged('TABLE d', now());
SELECT fold.diverged('TABLE d', NULL::int);
SELECT fold.diverged('TABLE d', 13, max_corr => 2);

-- Prediction: y is 10 + 2u - v.  A copy of u adds nothing until u is missing.
CREATE TABLE r AS
SELECT key, date '2025-01-01' + t AS day, x FROM generate_series(0, 24) t,
LATERAL (VALUES ('y', CASE WHEN t < 21 THEN 10 + 2 * (t % 7) - t % 5 END),
                ('u', CASE WHEN t < 22 THEN t % 7 END), ('copy', CASE WHEN t < 24 THEN t % 7 END),
                ('v', CASE WHEN t < 23 THEN t % 5 END), ('flat', 1)) v (key, x);
SELECT ts, actual, round(predicted::numeric, 4) AS predicted, round(std_error::numeric, 4) AS std_error, predictors
FROM fold.predicted('TABLE r', 'y', date '2025-01-21', min_corr => 0);
SELECT (SELECT count(*) FROM fold.predicted('TABLE r', 'nobody', date '2025-01-21')) AS nobody,
       (SELECT count(predicted) FROM fold.predicted('TABLE r', 'flat', date '2025-01-21')) AS flat,
       (SELECT count(predicted) FROM fold.predicted('TABLE r', 'y', date '2020-01-01')) AS no_past;
SELECT fold.predicted('TABLE r', 'y', date '2025-01-21', k => 32);
SELECT fold.predicted('SELECT key, t * 3000000000, x FROM d', 'base', 0);

\i :srcdir/sql/include/teardown.sql
