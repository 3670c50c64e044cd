--
-- Every family of aggregates on every type, against the same query of the table.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- PostgreSQL's floating-point results depend on the order of rows, so leave out their last digits.
SET extra_float_digits = -3;

CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TABLE t (id int, g int, i2 int2, i4 int4, i8 int8, f4 float4, f8 float8, num numeric, cash money,
                span interval, flag bool, txt text, chr char(3), day date, tod time, todz timetz,
                stamp timestamp, stampz timestamptz, addr inet, lsn pg_lsn, o oid, item tid, x8 xid8,
                arr int[], feel mood);
CREATE PROCEDURE add_rows(first int, last int) LANGUAGE sql AS $$
    INSERT INTO t
    SELECT i, i % 4, n * 300, n * 20000000, n * 90000000000000000, n / 4.0, n / 8.0, n * 1.25, n::money,
           make_interval(months => n, days => n % 7, secs => n), n > -40, 'w' || n, n % 9, date '2025-01-01' + n,
           time '12:00' + n * interval '1 min', timetz '12:00+02' + n * interval '1 min',
           timestamp '2025-01-01' + n * interval '1 hour', jan('00:00') + n * interval '1 hour',
           inet '10.0.1.0' + n, pg_lsn '1/0' + n, n + 100, ('(' || n + 100 || ',1)')::tid, (n + 100)::text::xid8,
           ARRAY[n % 3, n], (enum_range(NULL::mood))[abs(n) % 3 + 1]
    FROM generate_series(first, last) i, LATERAL (SELECT nullif(i * 37 % 101 - 50, i % 10)) s(n)
$$;

-- A query of each of the aggregates over each of the arguments.
CREATE FUNCTION each_of(aggregates text[], arguments text[]) RETURNS text LANGUAGE sql
RETURN (SELECT format('SELECT g, %s FROM t GROUP BY g',
                      string_agg(format('%s(%s) AS "%1$s(%2$s)"', aggregate, argument), ', '))
        FROM unnest(aggregates) aggregate, unnest(arguments) argument);

CALL add_rows(1, 20);
CALL define('counts', each_of('{count}', '{*,i4,txt,arr,1,NULL::int}'));
CALL define('sums', each_of('{sum}', '{i2,i4,i8,f4,f8,num,cash,span}'));
CALL define('averages', each_of('{avg}', '{i2,i4,i8,f4,f8,num,span}'));
CALL define('spreads', each_of('{variance,var_samp,var_pop,stddev,stddev_samp,stddev_pop}',
                               '{i2,i4,i8,f4,f8,num}'));
CALL define('regressions', each_of('{covar_pop,covar_samp,corr,regr_count,regr_avgx,regr_avgy,regr_sxx,
                                     regr_syy,regr_sxy,regr_slope,regr_intercept,regr_r2}',
                                   '{"f8, id","id, num"}'));
CALL define('booleans', each_of('{bool_and,bool_or,every}', '{flag,NOT flag}'));
CALL define('extremes', each_of('{min,max}', '{i2,i4,i8,f4,f8,num,cash,span,txt,chr,day,tod,todz,stamp,
                                               stampz,addr,lsn,o,item,x8,arr,feel}'));
CALL define('others', $$
    SELECT g, string_agg(txt, ',' ORDER BY id DESC), array_agg(i2 ORDER BY id) FILTER (WHERE flag),
           count(DISTINCT feel), sum(DISTINCT i2 % 7), bit_xor(i4), jsonb_agg(txt ORDER BY id),
           percentile_cont(0.5) WITHIN GROUP (ORDER BY f8), mode() WITHIN GROUP (ORDER BY chr),
           rank(0) WITHIN GROUP (ORDER BY i4), avg(num)
    FROM t GROUP BY g
$$);
SELECT view::text, tier, count(*) FROM queries, fold.explain(view) GROUP BY 1, 2 ORDER BY 1, 2;

-- The results have PostgreSQL's types
DO $$
DECLARE
    q queries;
BEGIN
    FOR q IN TABLE queries LOOP
        EXECUTE format('CREATE VIEW %s_query AS %s', q.view, q.query);
    END LOOP;
END $$;
SELECT count(*) AS columns, count(*) FILTER (WHERE ours.atttypid <> theirs.atttypid) AS differing
FROM queries, pg_attribute ours, pg_attribute theirs
WHERE ours.attrelid = view AND theirs.attrelid = (view || '_query')::regclass AND ours.attnum = theirs.attnum;

-- As built
CALL assert_exact();

-- After inserts, none of which recomputes a group that has states
CALL add_rows(21, 90);
INSERT INTO t (id, g) VALUES (91, 0), (92, 9);
CALL assert_exact();
SELECT view_name FROM fold.views WHERE groups_recomputed > 0;

-- After deletes and updates, which only reversible aggregates take without recomputing
DELETE FROM t WHERE id % 3 = 0 OR abs(f8) > 5;
CALL assert_exact();
UPDATE t SET g = (g + 1) % 4, num = num + 0.001, f8 = -f8, flag = NOT flag WHERE id % 5 = 0;
CALL assert_exact();
SELECT view_name::text FROM fold.views WHERE groups_recomputed > 0 ORDER BY 1;

-- With rows that come and go between two folds
CALL add_rows(100, 140);
DELETE FROM t WHERE id >= 110;
CALL assert_exact();

-- With one row left in a group, and with none
DELETE FROM t WHERE id NOT IN (SELECT min(id) FROM t GROUP BY g);
CALL assert_exact();
DELETE FROM t;
CALL assert_exact();
SELECT sum(stored_groups) FROM fold.views;
RESET extra_float_digits;

-- A sum of only NULLs is NULL, at first and once its values are gone again
CALL start_afresh();
CALL define('v', hourly('m'));
INSERT INTO m VALUES (jan('10:00'), 'a', NULL);
CALL assert_exact();
SELECT n, s, (SELECT avg(s) FROM v) FROM v;
INSERT INTO m VALUES (jan('10:00'), 'a', 3);
CALL assert_exact();
SELECT n, s FROM v;
DELETE FROM m WHERE x = 3;
CALL assert_exact();
SELECT n, s, (SELECT avg(s) FROM v) FROM v;

-- A numeric sum loses the scale of a value that is gone, and recovers from NaN and infinities
INSERT INTO m VALUES (jan('10:00'), 'a', 1.5), (jan('10:00'), 'a', 0.00001);
CALL assert_exact();
INSERT INTO m VALUES (jan('10:00'), 'a', 'Infinity'), (jan('10:00'), 'a', '-Infinity');
CALL assert_exact();
SELECT s FROM v;
DELETE FROM m WHERE x <> 1.5;
CALL assert_exact();
SELECT s FROM v;

-- NaN and Infinity order and add as in PostgreSQL, and leave no trace
CALL start_afresh();
CREATE TABLE f (x float8);
CALL define('v', 'SELECT min(x), max(x), sum(x) FROM f');
INSERT INTO f VALUES (1);
CALL assert_exact();
INSERT INTO f VALUES ('NaN');
CALL assert_exact();
INSERT INTO f VALUES (2);
CALL assert_exact();
TABLE v;
DELETE FROM f WHERE x = 'NaN';
CALL assert_exact();
TABLE v;
INSERT INTO f VALUES ('Infinity');
CALL assert_exact();
TABLE v;
DELETE FROM f WHERE x = 'Infinity';
CALL assert_exact();
TABLE v;

-- A large value that is removed takes no small one with it
DELETE FROM f;
CALL define('total', 'SELECT sum(x) FROM f');
INSERT INTO f VALUES (1e20), (1);
CALL assert_exact();
DELETE FROM f WHERE x = 1e20;
TABLE total;
CALL assert_exact();
TABLE total;

-- Floating-point results are rounded once, where PostgreSQL's would lose the 1
INSERT INTO f VALUES (1e20), (-1e20);
TABLE total;
SELECT fold.refresh('total');
SELECT sum, fold.verify('total') FROM total;

-- Removing one of two equal maxima leaves the other, and removing a lesser value recomputes nothing
CALL start_afresh();
INSERT INTO m (k, x) VALUES ('a', 9), ('a', 9), ('a', 5), ('a', 1);
CALL define('v', 'SELECT k, max(x) FROM m GROUP BY k');
DELETE FROM m WHERE x = 1;
CALL assert_exact();
SELECT groups_recomputed FROM fold.views;
DELETE FROM m WHERE id = 1;
CALL assert_exact();
TABLE v;
DELETE FROM m WHERE id = 2;
CALL assert_exact();
TABLE v;

-- A user's aggregate is recomputed, even if it has the name of a built-in one
CALL start_afresh();
CREATE AGGREGATE test.sum(numeric) (sfunc = numeric_mul, stype = numeric);
CALL define('v', 'SELECT k, test.sum(x) AS product FROM m GROUP BY k');
INSERT INTO m (k, x) VALUES ('a', 2), ('a', 3), ('a', 7);
CALL assert_exact();
DELETE FROM m WHERE x = 3;
CALL assert_exact();
SELECT product, tier FROM v, fold.explain('v');

\i :srcdir/sql/include/teardown.sql
