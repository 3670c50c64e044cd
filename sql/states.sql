--
-- Aggregate states.  test/test_states.py checks floating point against exact arithmetic.
--
SET IntervalStyle = postgres;
SET lc_monetary = 'C';

-- The aggregates whose result from a state is not PostgreSQL's, as text, in some group of "source".
CREATE FUNCTION mismatches(source text, names text[], args text, types text)
RETURNS TABLE (aggregate regprocedure, grp text, ours text, theirs text) LANGUAGE plpgsql AS $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY names LOOP
        RETURN QUERY EXECUTE format(
            'SELECT * FROM (SELECT %1$L::regprocedure, g::text,
                                   fold_data.finish(%1$L, fold_data.partial_state(%1$L, %2$s)) AS a,
                                   nullif(format(''%%s'', %3$s(%2$s)), '''') AS b
                            FROM %4$s GROUP BY g) s
             WHERE a IS DISTINCT FROM b',
            format('%s(%s)', name, types), args, name, source);
    END LOOP;
END $$;

CREATE FUNCTION result(aggregate regprocedure, VARIADIC vals anycompatiblearray) RETURNS text
LANGUAGE sql AS
    'SELECT fold_data.finish($1, fold_data.partial_state($1, x)) FROM unnest($2) x';

\set family '''{sum,avg,var_pop,var_samp,variance,stddev_pop,stddev_samp,stddev}'''
\set pairs '''{covar_pop,covar_samp,corr,regr_count,regr_avgx,regr_avgy,regr_sxx,regr_syy,regr_sxy,regr_slope,regr_intercept,regr_r2}'''

-- Groups of 1 to about 300 rows, and one of nothing but NULL.
CREATE TABLE samples AS
SELECT floor(sqrt(i - 1))::int AS g, (h % 30000)::int2 AS i2, h AS i4,
       h::int8 * hashint4(h) AS i8, round(h / 10.0 ^ (i % 12), i % 7) AS n,
       h / 8.0::float8 AS f, (h % 100000)::money AS m, i % 50 > 0 AS b, md5(i::text) AS t,
       make_interval(months => h % 13, days => h % 41, secs => h / 1000.0) AS iv
FROM generate_series(1, 20000) i, hashint4(i) h;
INSERT INTO samples (g) VALUES (-1), (5);

SELECT * FROM mismatches('samples', :family, 'i2', 'int2')
UNION ALL SELECT * FROM mismatches('samples', :family, 'i4', 'int4')
UNION ALL SELECT * FROM mismatches('samples', :family, 'i8', 'int8')
UNION ALL SELECT * FROM mismatches('samples', :family, 'n', 'numeric')
UNION ALL SELECT * FROM mismatches('samples', '{sum,avg}', 'f', 'float8')
UNION ALL SELECT * FROM mismatches('samples', '{sum}', 'm', 'money')
UNION ALL SELECT * FROM mismatches('samples', '{sum,avg}', 'iv', 'interval')
UNION ALL SELECT * FROM mismatches('samples', '{bool_and,bool_or,every}', 'b', 'bool');

-- Every two of the special values; beside a NULL, each is alone.
CREATE VIEW specials AS
WITH v(x) AS (VALUES ('1'), ('-0'), ('NaN'), ('Infinity'), ('-Infinity'), (NULL))
SELECT ARRAY[a.x, b.x] AS g, u.* FROM v a, v b, LATERAL (VALUES (a.x, 2::float8), (b.x, 4)) u(x, y);

SELECT * FROM mismatches('specials', :family, 'x::float8', 'float8')
UNION ALL SELECT * FROM mismatches('specials', :family, 'x::float4', 'float4')
UNION ALL SELECT * FROM mismatches('specials', :family, 'x::numeric', 'numeric')
UNION ALL SELECT * FROM mismatches('specials', :pairs, 'x::float8, y', 'float8, float8')
UNION ALL SELECT * FROM mismatches('specials', :pairs, 'y, x::float8', 'float8, float8');

-- Infinite intervals, on servers that have them.
DO $$
BEGIN
    IF current_setting('server_version_num')::int >= 170000 THEN
        ASSERT result('sum(interval)', interval 'infinity', '1 day') = 'infinity';
        ASSERT result('avg(interval)', interval '-infinity', '1 day', '-infinity') = '-infinity';
        BEGIN
            PERFORM result('sum(interval)', interval 'infinity', '-infinity');
            RAISE 'opposite infinities have a sum';
        EXCEPTION WHEN datetime_field_overflow THEN
        END;
    END IF;
END $$;

-- Floating point loses nothing on the way.
SELECT result('sum(float8)', 1e20::float8, 1, -1e20) AS one,
       result('sum(float4)', 1e20::float4, 1, -1e20) AS one,
       result('variance(float8)', 1e15::float8 + 4, 1e15 + 7, 1e15 + 13, 1e15 + 16) AS thirty,
       result('stddev_pop(float8)', 1e200::float8, -1e200) AS huge,
       result('variance(float8)', 1e-200::float8, -1e-200) AS underflow;

-- Only a result overflows, never a partial sum.
SELECT result('sum(float8)', 1e308::float8, 1e308, -1e308),
       result('sum(money)', 9e16::money, 9e16::money, (-9e16)::money),
       result('sum(interval)', interval '2000000000 days', '2000000000 days', '-2000000000 days'),
       result('sum(numeric)', 9e131071, 9e131071, -9e131071, -9e131071);
\set SHOW_CONTEXT never
SELECT result('sum(float8)', 1e308::float8, 1e308);
SELECT result('sum(float4)', 3e38::float4, 3e38);
SELECT result('variance(float8)', 1e200::float8, -1e200);
SELECT result('sum(money)', 9e16::money, 9e16::money);
SELECT result('sum(interval)', interval '2000000000 days', '2000000000 days');
SELECT result('sum(numeric)', 9e131071, 9e131071);

-- Stored bytes outlive releases: these must never change.
\x on
SELECT fold_data.partial_state('every(bool)', i > 0) AS boolean,
       fold_data.partial_state('sum(int4)', i) AS integer_sum,
       fold_data.partial_state('stddev(int4)', i) AS integer_stats,
       fold_data.partial_state('sum(numeric)', n) AS numeric_sum,
       fold_data.partial_state('stddev(numeric)', n) AS numeric_stats,
       fold_data.partial_state('sum(float8)', n::float8) AS float_sum,
       fold_data.partial_state('stddev(float8)', n::float8) AS float_stats,
       fold_data.partial_state('corr(float8, float8)', n::float8, i::float8) AS regression,
       fold_data.partial_state('sum(interval)', make_interval(0, 1, 0, i, secs => 1)) AS interval,
       fold_data.partial_state('sum(int4)', i) FILTER (WHERE false) AS no_rows,
       fold_data.partial_state('sum(int4)', NULL::int4) AS only_nulls
FROM (VALUES (1, 1.5), (2, -0.25), (-300, 'NaN')) v(i, n);
\x off

-- Merging the removal of 0.25, whose count is -1, takes the scale back down.
SELECT fold_data.finish('sum(numeric)', s) AS before,
       fold_data.finish('sum(numeric)',
                        fold_data.merge_states('sum(numeric)', s, '\x0104000301011900')) AS after
FROM (SELECT fold_data.partial_state('sum(numeric)', x) FROM unnest('{1.5,0.25}'::numeric[]) x) t(s);
SELECT fold_data.finish('sum(numeric)', '\x0104000301011900');

-- Damaged states.
SELECT fold_data.finish('sum(int4)', '');
SELECT fold_data.finish('sum(int4)', '\x0202020207');
SELECT fold_data.finish('sum(int4)', '\x0103020207');
SELECT fold_data.finish('sum(int4)', '\x01020000');
SELECT fold_data.finish('sum(int4)', '\x0102020407');
SELECT fold_data.finish('sum(int4)', '\x010202020700');
SELECT fold_data.finish('sum(int4)', '\x010202040700');
SELECT fold_data.finish('sum(int4)', '\x010202feffffff0f');
SELECT fold_data.finish('sum(int4)', '\x0102ffffffffffffffffffff01');
SELECT fold_data.finish('sum(float8)', '\x0106020002feff0701');
SELECT fold_data.finish('sum(float8)', '\x010602100200');
SELECT fold_data.finish('sum(numeric)', '\x01040081800102020100');
SELECT fold_data.finish('stddev(int4)', '\x01030402070201');

-- Extremes, of types with a loop of their own and without.
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE FUNCTION wrong_extremes(type text, value text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    wrong bigint;
BEGIN
    EXECUTE format(
        'SELECT count(*) FROM (
             SELECT FROM samples GROUP BY g
             HAVING fold_data.partial_value(''min(%1$s)'', %2$s) IS DISTINCT FROM min(%2$s)
                 OR fold_data.partial_value(''max(%1$s)'', %2$s) IS DISTINCT FROM max(%2$s)) s',
        type, value) INTO wrong;
    RETURN wrong;
END $$;

SELECT type, wrong_extremes(type, value)
FROM (VALUES ('int2', 'i2'), ('int4', 'i4'), ('int8', 'i8'), ('float4', 'f::float4'),
             ('float8', 'f'), ('money', 'm'), ('date', 'date ''2000-01-01'' + i2'),
             ('time', 'time ''00:00'' + iv'), ('timestamptz', 'to_timestamp(i4)'),
             ('oid', 'i4::oid'), ('numeric', 'n'), ('interval', 'iv'), ('text', 't::varchar'),
             ('anyarray', 'ARRAY[i2 % 3, i4]'),
             ('anyenum', '(enum_range(NULL::mood))[abs(i2) % 30]')) v(type, value);

-- A NaN is the greatest whatever its sign bit, and ties do not depend on the order of rows.
SELECT vals,
       fold_data.partial_value('min(float8)', -x) AS min8,
       fold_data.partial_value('max(float8)', -x) AS max8,
       fold_data.partial_value('min(float4)', -x::float4) AS min4,
       fold_data.partial_value('max(float4)', -x::float4) AS max4
FROM (VALUES ('{0,-0}'::float8[]), ('{-0,0}'), ('{1,NaN,2}'), ('{Infinity,NaN,-Infinity}'),
             ('{Infinity,-Infinity}')) v(vals), unnest(vals) x
GROUP BY vals, vals::text ORDER BY vals::text COLLATE "C";

SELECT fold_data.partial_value('max(numeric)', n ORDER BY i)::text
           = fold_data.partial_value('max(numeric)', n ORDER BY i DESC)::text AS numeric,
       fold_data.partial_value('min(interval)', iv ORDER BY i)::text
           = fold_data.partial_value('min(interval)', iv ORDER BY i DESC)::text AS interval
FROM (VALUES (1, 1.0, interval '1 day'), (2, 1.00, '24 hours')) v(i, n, iv);

-- Compressed and external values.
CREATE TABLE toasted AS
SELECT repeat(i::text, 10000) || (SELECT string_agg(md5(j::text), '') FROM generate_series(i, 200) j)
           AS external,
       repeat(i::text, 10000)::numeric AS compressed
FROM generate_series(1, 3) i;
SELECT fold_data.partial_value('max(text)', external) = max(external) AS max,
       fold_data.finish('sum(numeric)', fold_data.partial_state('sum(numeric)', compressed))
           = sum(compressed)::text AS sum
FROM toasted;

-- A user's aggregate is an extreme if it has a sort operator that sorts.
CREATE AGGREGATE bytewise_max(text) (SFUNC = text_larger, STYPE = text, SORTOP = ~>~);
CREATE AGGREGATE unsorted(text) (SFUNC = text_larger, STYPE = text, SORTOP = ~~);
SELECT fold_data.partial_value('bytewise_max(text)', t) FROM unnest('{a,c,B}'::text[]) t;
SELECT fold_data.partial_value('unsorted(text)', t) FROM unnest('{a,c,B}'::text[]) t;

-- FILTER, DISTINCT, windows, and no rows.
SELECT fold_data.finish('sum(int4)', fold_data.partial_state('sum(int4)', x) FILTER (WHERE x > 1))
           AS filtered,
       fold_data.finish('sum(int4)', fold_data.partial_state(DISTINCT 'sum(int4)', x)) AS distinct
FROM unnest('{1,2,2,4,NULL}'::int4[]) x;
SELECT x, fold_data.finish('avg(float8)', fold_data.partial_state('avg(float8)', x) OVER w) AS avg,
       fold_data.partial_value('min(text)', x::text) OVER w AS min
FROM unnest('{1,2,4}'::float8[]) x WINDOW w AS (ORDER BY x ROWS 1 PRECEDING);
SELECT fold_data.finish('sum(int4)', fold_data.partial_state('sum(int4)', i4)) AS sum,
       fold_data.finish('regr_count(float8, float8)',
                        fold_data.partial_state('regr_count(float8, float8)', f, f)) AS regr_count,
       fold_data.partial_value('min(text)', t) AS min
FROM samples WHERE false;

-- A parallel plan gives the same bytes.
CREATE VIEW states AS
SELECT fold_data.partial_state('stddev(float8)', f / 3) AS float,
       fold_data.partial_state('corr(float8, float8)', f / 3, i8::float8) AS regression,
       fold_data.partial_state('stddev(numeric)', n) AS numeric,
       fold_data.partial_state('sum(int8)', i8) FILTER (WHERE g < -1) AS no_rows,
       fold_data.partial_value('min(text)', t) AS text,
       fold_data.partial_value('max(int4)', i4) AS int4,
       fold_data.partial_value('max(int4)', i4) FILTER (WHERE g = -1) AS only_null
FROM samples;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE serial_states AS TABLE states;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
EXPLAIN (COSTS OFF) TABLE states;
CREATE TABLE parallel_states AS TABLE states;
RESET max_parallel_workers_per_gather;
RESET parallel_setup_cost;
RESET parallel_tuple_cost;
RESET min_parallel_table_scan_size;
RESET parallel_leader_participation;
SELECT p::text = s::text AS same FROM parallel_states p, serial_states s;

-- States are merged and finished with the aggregate's own types, also over a sliding window.
SELECT i, fold_data.state_result('sum(float8)', fold_data.partial_state('sum(float8)', x) OVER w,
                                 NULL::float8, NULL::float8) AS sum,
       fold_data.state_result('fold.last(anyelement, anycompatible)',
                              fold_data.partial_state('fold.last(anyelement, anycompatible)', x::text, -i) OVER w,
                              NULL::text, NULL::text, NULL::int) AS last
FROM unnest('{1e20, 1, -1e20, NaN, 2, NULL, NULL, NULL}'::float8[]) WITH ORDINALITY u (x, i)
WINDOW w AS (ORDER BY i ROWS 2 PRECEDING);
SELECT fold_data.state_result('avg(int4)', fold_data.merged_state('avg(int4)', state, made_by, 0), 0.0, 0)
FROM (SELECT fold_data.partial_state('stddev(int4)', 1), 'stddev(int4)'::regprocedure UNION ALL
      SELECT fold_data.partial_state('sum(int4)', 2), 'sum(int4)' UNION ALL
      SELECT NULL, 'avg(int4)') s (state, made_by);
SELECT fold_data.state_result('sum(int4)', '\x01', NULL::text, 0);
SELECT fold_data.state_result('sum(int4)', '\x0102ff', 0::int8, 0);
SELECT fold_data.state_result('bit_or(int4)', '\x01', 0, 0);
SELECT fold_data.state_result('fold.last(anyelement, anycompatible)', '\x01', ROW(1), ROW(1), 0);
SELECT fold_data.state_result(NULL, '\x01', 0, 0);
SELECT fold_data.state_count('bool_or(bool)', '\x01', true);
SELECT fold_data.merged_state('stddev(int4)', '\x01', 'sum(int4)', 0);

-- Wrong arguments.
SELECT fold_data.partial_state('sum(numeric)', 1);
SELECT fold_data.partial_state('sum(int4)', VARIADIC ARRAY[1]);
SELECT fold_data.partial_state('sum(int4)', 1, 2);
SELECT fold_data.partial_state('corr(float8, float8)', 1::float8);
SELECT fold_data.partial_state('count("any")', 1);
SELECT fold_data.partial_state('min(int4)', 1);
SELECT fold_data.partial_state('abs(int4)', 1);
SELECT fold_data.partial_state(0, 1);
SELECT fold_data.partial_state(NULL, 1);
SELECT fold_data.partial_state(a, 1) FROM unnest('{sum(int4),stddev(int4)}'::regprocedure[]) a;
SELECT fold_data.partial_value('min(text)', 1);
SELECT fold_data.partial_value('min(anyarray)', 1);
SELECT fold_data.partial_value('bool_or(bool)', true);
SELECT fold_data.finish('min(int4)', '\x01');
SELECT fold_data.merge_states('abs(int4)', '\x01', '\x01');

DROP VIEW specials, states;
DROP TABLE samples, toasted, serial_states, parallel_states;
DROP AGGREGATE bytewise_max(text), unsorted(text);
DROP FUNCTION mismatches, result, wrong_extremes;
DROP TYPE mood;
