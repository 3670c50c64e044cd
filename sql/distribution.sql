-- fold.distribution, fold.median and fold.quantile
\pset null (null)

CREATE TABLE samples (g int, x int);
INSERT INTO samples VALUES (1, 2), (1, 2), (1, 3), (2, 4), (2, 14), (2, NULL), (3, NULL);

SELECT g, fold.count(d), fold.mean(d), fold.median(d), fold.quantile(d, 0.9), fold.mode(d),
       fold.fraction_between(d, 2, 4)
FROM (SELECT g, fold.distribution(x) AS d FROM samples GROUP BY ROLLUP (g)) s ORDER BY g;

SELECT fold.mean_abs_dev(d) AS about_mean, fold.mean_abs_dev(d, 'median') AS about_median,
       fold.mean_abs_dev(d, about => 'mode') AS about_mode, fold.median_abs_dev(d)
FROM (SELECT fold.distribution(x) AS d FROM samples) s;

SELECT d, d::jsonb FROM (SELECT fold.distribution(x) AS d FROM samples) s;
SELECT d, d::jsonb FROM (SELECT fold.distribution(x) AS d FROM samples WHERE false) s;

-- A value is the same whatever type it came in, so states of different types merge.
SELECT fold.distribution(x) = fold.distribution(x::float4) AS float4,
       fold.distribution(x) = fold.distribution(x::bigint) AS bigint,
       fold.distribution(x) = fold.distribution(x::numeric(30, 20)) AS numeric
FROM samples;
SELECT fold.merge(fold.distribution(x), fold.distribution(x::float8))::jsonb
FROM (VALUES (0.1), (0.50), ('NaN'), (-9007199254740993)) v (x);

-- Integers and decimals keep the digits that a double would lose.
SELECT fold.mean_abs_dev(fold.distribution(x)) AS exact,
       fold.mean_abs_dev(fold.distribution(x::float8)) AS rounded
FROM generate_series(9223372036854775800, 9223372036854775806) x;
SELECT fold.median(fold.distribution(x)) AS exact, fold.median(x) AS rounded,
       fold.fraction_between(fold.distribution(x), 0.1, 0.1)
FROM (VALUES (0.1), (0.2)) v (x);
SELECT fold.mean_abs_dev(d)
FROM (SELECT fold.distribution(x) AS d FROM (VALUES (-1e400), (3), (1e400)) v (x)) s;
SELECT fold.mean(d), fold.median(d)
FROM (SELECT fold.distribution(x) AS d
      FROM (VALUES (-1e131071), (1e-16383), (3), (1e131071)) v (x)) s;

-- The median and its deviation withstand a few values that are not finite.
SELECT extra, fold.mean(d), fold.median(d), fold.mean_abs_dev(d, 'median'), fold.median_abs_dev(d)
FROM unnest('{Infinity,-Infinity,NaN}'::float8[]) extra,
     LATERAL (SELECT fold.distribution(x) AS d FROM unnest(ARRAY[1, 2, 4, 8, extra]) x) s;
SELECT fold.mode(d), fold.fraction_between(d, 0, '-0')
FROM (SELECT fold.distribution(x) AS d FROM unnest('{-1,-1,0,-0,-0}'::float8[]) x) s;

SELECT fold.subtract(fold.distribution(x), fold.distribution(x) FILTER (WHERE g = 2))::jsonb
FROM samples;
SELECT fold.subtract(fold.distribution(x), fold.distribution(x + 1)) FROM samples;

-- Bad arguments
SELECT fold.quantile(fold.distribution(1), 95);
SELECT fold.quantile(fold.distribution(1), 'NaN');
SELECT fold.mean_abs_dev(fold.distribution(1), 'middle');

-- Damaged states: too many values, more than the bytes can hold, out of order, a count of zero, a
-- negative count, 1.0 for 1, a scale beyond numeric's, a step beyond NaN, and too many rows
SELECT '\x0118ffffffff0f010202'::bytea::fold.distribution;
SELECT '\x0118ffff03010202'::bytea::fold.distribution;
SELECT '\x011802010402010202'::bytea::fold.distribution;
SELECT '\x011801010200'::bytea::fold.distribution;
SELECT '\x011801010201'::bytea::fold.distribution;
SELECT '\x011801031402'::bytea::fold.distribution;
SELECT '\x011801ffff030202'::bytea::fold.distribution;
SELECT '\x01180100ffffffffffffffffff0102'::bytea::fold.distribution;
SELECT '\x0118020102feffffffffffffffff01010402'::bytea::fold.distribution;

-- The greatest count there can be
SELECT fold.count(d), fold.quantile(d, 1), fold.mean_abs_dev(d), fold.median_abs_dev(d)
FROM CAST('\x0118020102fcffffffffffffffff01010402'::bytea AS fold.distribution) d;

-- The plain aggregates
SELECT g, fold.median(x), fold.quantile(x, 0.25), fold.quantile(x, NULL)
FROM samples GROUP BY ROLLUP (g) ORDER BY g;
SELECT fold.median(x) FROM samples WHERE false;
SELECT x, fold.median(x) OVER (w ROWS 2 PRECEDING) AS sliding,
       fold.median(x) OVER (w ROWS UNBOUNDED PRECEDING) AS growing
FROM samples WINDOW w AS (ORDER BY g, x);
SELECT fold.quantile(x, -0.5) FROM samples;
SELECT fold.quantile(x, g / 4.0) FROM samples;

DROP TABLE samples;
