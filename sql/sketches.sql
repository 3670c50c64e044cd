-- The quantile sketch, the distinct sketch and the histogram.  test/test_sketches.py checks their
-- guarantees on generated and real data.
\pset null (null)

--
-- Quantiles
--
SELECT s, s::jsonb, fold.count(s), fold.median(s), fold.quantile_disc(s, 0.5)
FROM (SELECT fold.quantile_sketch(x) AS s FROM unnest('{-2.5,0,-0,3,1001,1001,NULL}'::float8[]) x) t
\gx

-- Special values sort as they do in PostgreSQL, and come back as they were.
SELECT q, fold.quantile(s, q), fold.quantile_disc(s, q)
FROM (SELECT fold.quantile_sketch(x) AS s
      FROM unnest('{NaN,Infinity,1.7976931348623157e308,5e-324,-Infinity}'::float8[]) x) t,
     unnest('{0,0.125,0.25,0.5,0.625,0.75,0.875,1}'::float8[]) q;

-- The input's type does not show.
SELECT fold.quantile_sketch(i) = fold.quantile_sketch(i::numeric) AS numeric,
       fold.quantile_sketch(i::int8) = fold.quantile_sketch(i::float4, 0.01) AS float
FROM generate_series(-1000, 1000) i;

SELECT fold.quantile_sketch(1, 0);
SELECT fold.quantile_sketch(1, 0.6);
SELECT fold.quantile_sketch(1, 'NaN');
SELECT fold.quantile_sketch(1, NULL);
SELECT fold.quantile_sketch(1, e) FROM unnest('{0.01,0.02}'::float8[]) e;
SELECT fold.merge(fold.quantile_sketch(1), fold.quantile_sketch(1, 0.011));
SELECT fold.subtract(fold.quantile_sketch(1), fold.quantile_sketch(2));
SELECT fold.quantile(fold.quantile_sketch(1), 95);
SELECT fold.quantile_disc(fold.quantile_sketch(1), 'NaN');

--
-- Distinct counts
--
SELECT n, fold.distinct_sketch(i)::jsonb, length(fold.distinct_sketch(i)::bytea)
FROM unnest('{1,10,2048,2049,50000}'::int[]) n, generate_series(1, n) i GROUP BY n ORDER BY n;

-- Equal values are one value, whatever their types.
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE DOMAIN label AS varchar(5);
CREATE TYPE pair AS (a int, junk int, b text);
ALTER TYPE pair DROP ATTRIBUTE junk;
CREATE FUNCTION distinct_among(VARIADIC fold.distinct_sketch[]) RETURNS bigint
RETURN (SELECT fold.distinct_count(fold.merge(s)) FROM unnest($1) s);
CREATE FUNCTION s(anyelement) RETURNS fold.distinct_sketch LANGUAGE sql
AS 'SELECT fold.distinct_sketch($1)';

SELECT distinct_among(s(7::int2), s(7), s(7::int8), s(7::float4), s(7::float8), s(7.00)) AS seven,
       distinct_among(s(0), s('-0'::float8), s(0.000)) AS zero,
       distinct_among(s(0.1), s(0.10), s(0.1::float8)) AS tenth,
       distinct_among(s(1e100), s(1e100::float8)) AS googol,
       distinct_among(s(2::numeric ^ 70), s(2::float8 ^ 70)) AS power,
       distinct_among(s('NaN'::numeric), s('NaN'::float4), s(-'NaN'::float8)) AS nan,
       distinct_among(s('ok'::text), s('ok'::char(4)), s('ok'::name), s('ok'::label),
                      s('ok'::mood)) AS string,
       distinct_among(s(date '2025-01-10'), s(timestamp '2025-01-10'),
                      s(timestamptz '2025-01-10 01:00+01')) AS day,
       distinct_among(s(interval '1 month'), s(interval '720 hours')) AS month,
       distinct_among(s(inet '10.0.0.0/8'), s(cidr '10/8')) AS net,
       distinct_among(s(ARRAY[1, NULL]), s(ARRAY[1.0, NULL])) AS list,
       distinct_among(s((1, 'a')::pair), s((1.0, 'a'::varchar))) AS pair;

-- Unequal values are not, however near.
SELECT distinct_among(s(9007199254740992), s(9007199254740993)) AS integers,
       distinct_among(s(0.1), s(0.10000000000000001)) AS numerics,
       distinct_among(s(1e400), s(1e401)) AS huge,
       distinct_among(s(1e-400), s(0)) AS tiny,
       distinct_among(s('a'::text), s('a '::text)) AS spaces,
       distinct_among(s('\x'::bytea), s('\x00'::bytea)) AS zeroes,
       distinct_among(s(B'0'), s(B'00')) AS bits,
       distinct_among(s(inet '10.0.0.0/8'), s(inet '10.0.0.0/9')) AS masks,
       distinct_among(s(timetz '10:00+00'), s(timetz '11:00+01')) AS zones,
       distinct_among(s(ARRAY[1, 2]), s(ARRAY[2, 1])) AS lists,
       distinct_among(s((1, NULL::int)), s((NULL::int, 1))) AS pairs;

-- These bytes are stored, and so must be the same on every platform and in every release.
SELECT * FROM (VALUES
    ('integer', s(-7)), ('double', s(0.1)), ('decimal', s(-1.0000000000000000000001)),
    ('text', s('été à Zürich'::text)), ('bytea', s('\x00ff'::bytea)), ('boolean', s(true)),
    ('uuid', s('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid)), ('date', s(date '1999-12-31')),
    ('infinity', s(date 'infinity')), ('time', s(time '10:00')), ('timetz', s(timetz '10:00+02')),
    ('interval', s(interval '1 year -1 s')), ('inet', s(inet '::1')), ('bit', s(B'101')),
    ('macaddr', s(macaddr '08:00:2b:01:02:03')), ('array', s('[0:1]={1,NULL}'::int[])),
    ('row', s((1, 'a')::pair))
) v (kind, sketch);

-- With a string the call is still the aggregate, and a cast still reads the text form.
SELECT fold.distinct_count(fold.distinct_sketch(t)) AS text,
       fold.distinct_count(fold.distinct_sketch(t::label)) AS domain,
       fold.distinct_sketch(t)::text::fold.distinct_sketch = fold.distinct_sketch(t) AS cast
FROM unnest('{01,01,b}'::text[]) t;

SELECT fold.distinct_sketch(1, 3);
SELECT fold.distinct_sketch(1, 19);
SELECT fold.distinct_sketch(1, NULL);
SELECT fold.distinct_sketch(1, b) FROM generate_series(10, 11) b;
SELECT fold.merge(fold.distinct_sketch(1), fold.distinct_sketch(1, 12));
SELECT fold.distinct_sketch('{}'::jsonb);
SELECT fold.distinct_sketch((1, point(0, 0)));

--
-- Histograms
--
SELECT h, h::jsonb, fold.count(h), fold.counts(h)
FROM (SELECT fold.histogram(x, 0, 10, 4) AS h
      FROM unnest('{-Infinity,-5e-324,-0,0,2.5,9.999,10,Infinity,NaN,NULL}'::float8[]) x) t
\gx

-- Bins are exact, and the double nearest to 0.3 is less than 0.3.
SELECT fold.counts(fold.histogram(0.3, 0, 1, 10)) AS numeric,
       fold.counts(fold.histogram(0.3::float8, 0, 1, 10)) AS float;
SELECT fold.counts(fold.histogram(x, 9223372036854775804, 9223372036854775807, 3))
FROM generate_series(9223372036854775803, 9223372036854775807) x;
SELECT fold.counts(fold.histogram(x, -1.7e308, 1.7e308, 2)) FROM unnest('{-5e-324,0}'::float8[]) x;
SELECT fold.counts(fold.histogram(x, 0, 1, 1))
FROM unnest('{-1e-400,1e-400,1e400,NaN,-Infinity}'::numeric[]) x;

-- Equal bounds merge, whatever their types.
SELECT fold.counts(fold.merge(fold.histogram(1::float4, '-0', 1.5, 3),
                              fold.histogram(0.7, 0, 1.50, 3)));

SELECT fold.histogram(1, 5, 5, 10);
SELECT fold.histogram(1, '-Infinity', 5, 10);
SELECT fold.histogram(1.0, 0, 'NaN'::numeric, 10);
SELECT fold.histogram(1, 0, NULL, 10);
SELECT fold.histogram(1, 0, 5, 0);
SELECT fold.histogram(1, 0, 5, 2147483647);
SELECT fold.histogram(1, 0, high, 10) FROM generate_series(5, 6) high;
SELECT fold.merge(fold.histogram(1, 0, 5, 10), fold.histogram(1, 1, 5, 10));
SELECT fold.merge(fold.histogram(1, 0, 5, 10), fold.histogram(1, 0, 5, 20));
SELECT fold.merge(fold.histogram(1::float8, 0.1, 5, 10), fold.histogram(1.0, 0.1, 5, 10));

--
-- No rows
--
SELECT fold.count(q), fold.median(q), fold.distinct_count(d), fold.count(h), fold.counts(h),
       q::jsonb AS q, d::jsonb AS d, h::jsonb AS h
FROM (SELECT fold.quantile_sketch(x) AS q, fold.distinct_sketch(x) AS d,
             fold.histogram(x, 0, 1, 2) AS h
      FROM (VALUES (NULL::float8)) v (x)) t;

--
-- Damage that only these decoders can see
--
SELECT '0114000100020000'::fold.quantile_sketch;
SELECT '0114fba8b8bd94dc9ec23f01feffff0f02'::fold.quantile_sketch;
SELECT '0114fba8b8bd94dc9ec23fffffffffffffffff7f0002'::fold.quantile_sketch;
SELECT '0114fba8b8bd94dc9ec23f010001'::fold.quantile_sketch;
SELECT '01151300'::fold.distinct_sketch;
SELECT '01151200000111'::fold.distinct_sketch;
SELECT '01150e020100'::fold.distinct_sketch;
SELECT '0115040000080000000000000000'::fold.distinct_sketch;
SELECT '0115040000081111111111111111'::fold.distinct_sketch;
SELECT '011504003d081000000000000000'::fold.distinct_sketch;
SELECT '011601000102ffffffff07010002'::fold.histogram;
SELECT '01160000010202010002'::fold.histogram;
SELECT '01160102010002010002'::fold.histogram;
SELECT '01160100010202010802'::fold.histogram;

DROP FUNCTION s, distinct_among;
DROP TYPE mood, label, pair;
