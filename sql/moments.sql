-- fold.stats, fold.moments and fold.regression, and through them what every state type has

CREATE TABLE points AS SELECT i % 3 AS g, i * i / 10.0 AS y, i AS x FROM generate_series(1, 10) i;
CREATE TABLE parts AS
SELECT g, fold.stats(y), fold.moments(y), fold.regression(y, x) FROM points GROUP BY g;

SELECT fold.merge(stats), to_jsonb(fold.merge(stats)) FROM parts;
SELECT fold.skewness(fold.merge(moments)), fold.kurtosis(fold.merge(moments)) FROM parts;
SELECT fold.merge(regression)::json, fold.predict(fold.merge(regression), 0.1) FROM parts;

-- no rows, and special values
SELECT fold.stats(y), fold.stats(y)::jsonb FROM points WHERE false;
SELECT fold.moments(x)::json FROM unnest('{1, Infinity}'::float8[]) x;

-- a frame forgets a large value completely
SELECT x, fold.sum(fold.stats(x) OVER (ROWS 1 PRECEDING)) FROM unnest('{1e20, 1, 2}'::float8[]) x;

-- equal values make equal states, whatever their types
SELECT count(DISTINCT s)
FROM (SELECT fold.stats(2.50) UNION ALL SELECT fold.stats(2.5::float4)) r (s);
TABLE parts EXCEPT TABLE parts;

SELECT fold.subtract(fold.stats(y), fold.stats(y) FILTER (WHERE x > 1))::json FROM points;
SELECT fold.subtract(fold.stats(y) FILTER (WHERE x > 1), fold.stats(y)) FROM points;
SELECT fold.stats(1)::bytea::fold.moments;

DROP TABLE points, parts;
