--
-- Users' own aggregates in views: with a combine function, and registered.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- A combine function and a state of an SQL type are enough
CREATE AGGREGATE product(numeric) (sfunc = numeric_mul, stype = numeric, combinefunc = numeric_mul);

CREATE TYPE tally AS (nulls int, others int);
CREATE FUNCTION tally_step(t tally, v anyelement) RETURNS tally LANGUAGE sql IMMUTABLE
AS 'SELECT t.nulls + (v IS NULL)::int, t.others + (v IS NOT NULL)::int';
CREATE FUNCTION tally_both(a tally, b tally) RETURNS tally LANGUAGE sql IMMUTABLE STRICT
RETURN ROW(a.nulls + b.nulls, a.others + b.others)::tally;
CREATE FUNCTION tally_text(t tally) RETURNS text LANGUAGE sql IMMUTABLE
RETURN t.nulls || ' of ' || t.nulls + t.others;
CREATE AGGREGATE missing(anyelement) (
    sfunc = tally_step, stype = tally, initcond = '(0,0)', combinefunc = tally_both, finalfunc = tally_text);

CREATE AGGREGATE rows_in(*) (sfunc = int8inc, stype = int8, initcond = '0', combinefunc = int8pl);
CREATE AGGREGATE rough_sum(float8) (sfunc = float8pl, stype = float8, combinefunc = float8pl);

INSERT INTO m VALUES (jan('10:00'), 'a', 2), (jan('10:00'), 'a', NULL), (jan('10:00'), 'b', NULL);
CALL define('v', $$
    SELECT k, product(x), missing(x), missing(x) FILTER (WHERE id > 3) AS missing_since, rows_in(*),
           bit_or(x::int), rough_sum(x)
    FROM m GROUP BY k
$$);
CALL define('total', 'SELECT product(x), missing(k), rows_in(*) FROM m WHERE x > 5');
SELECT part, tier, on_insert, note FROM fold.explain('v');
TABLE total;

INSERT INTO m VALUES (jan('10:00'), 'a', 7), (jan('10:00'), 'a', NULL), (jan('10:00'), 'c', 1.5);
SELECT * FROM v ORDER BY k;
SELECT * FROM computed('TABLE v');
CALL assert_exact();
DELETE FROM m WHERE x = 7;
SELECT * FROM computed('TABLE v');
CALL assert_exact();

-- The owner must be allowed to call it, though the executor never sees it
CREATE ROLE regress_fold_outsider;
GRANT ALL ON m TO regress_fold_outsider;
REVOKE EXECUTE ON FUNCTION product FROM PUBLIC;
SET ROLE regress_fold_outsider;
SELECT fold.create_view('w', 'SELECT product(x) FROM m');
SELECT fold.register_aggregate('missing(anyelement)', 'textcat(text, text)');
RESET ROLE;
DROP OWNED BY regress_fold_outsider;
DROP ROLE regress_fold_outsider;
CALL start_afresh();

-- A registered aggregate with an inverse is reversible
CREATE FUNCTION add_square(total numeric, x numeric) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN coalesce(total + x * x, x * x, total);
CREATE FUNCTION root(total numeric, digits int) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN round(sqrt(total), digits);
CREATE FUNCTION add_for_norm(state numeric[], x numeric, digits int) RETURNS numeric[] LANGUAGE sql IMMUTABLE
RETURN ARRAY[add_square(state[1], x), digits];
CREATE FUNCTION norm_of(state numeric[]) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN root(state[1], state[2]::int);
CREATE AGGREGATE squares(numeric) (sfunc = add_square, stype = numeric);
CREATE AGGREGATE norm(numeric, int) (sfunc = add_for_norm, stype = numeric[], finalfunc = norm_of);

SELECT part, tier FROM fold.check('SELECT squares(x), norm(x, 2) FROM m');
SELECT fold.register_aggregate('squares(numeric)', 'numeric_add(numeric, numeric)',
                               subtract => 'numeric_sub(numeric, numeric)');
SELECT fold.register_aggregate('norm(numeric, int)', 'numeric_add(numeric, numeric)',
                               build => 'squares(numeric)', finish => 'root(numeric, int)',
                               subtract => 'numeric_sub(numeric, numeric)');
SELECT part, tier FROM fold.check('SELECT squares(x), norm(x, 2), norm(x, id::int) AS varying FROM m');

INSERT INTO m VALUES (jan('10:00'), 'a', 3), (jan('10:00'), 'a', 4), (jan('10:00'), 'a', NULL);
CALL define('v', 'SELECT k, squares(x), norm(x, 2) FROM m GROUP BY k');
INSERT INTO m VALUES (jan('10:00'), 'a', 12), (jan('10:00'), 'b', 1);
DELETE FROM m WHERE x = 3;
SELECT * FROM v ORDER BY k;
SELECT * FROM computed('TABLE v');
CALL assert_exact();

-- With all its values gone the result is NULL, and not the 0 that subtracting leaves
DELETE FROM m WHERE k = 'a' AND x IS NOT NULL;
SELECT * FROM v ORDER BY k;
CALL assert_exact();

-- A recipe cannot change under a view
SELECT fold.register_aggregate('squares(numeric)', 'numeric_add(numeric, numeric)');
SELECT fold.unregister_aggregate('norm(numeric, int)');
DROP VIEW v;
SELECT fold.unregister_aggregate('norm(numeric, int)'), fold.unregister_aggregate('norm(numeric, int)');

-- Signatures must fit
SELECT fold.register_aggregate('sum(numeric)', 'numeric_add(numeric, numeric)');
SELECT fold.register_aggregate('root(numeric, int)', 'numeric_add(numeric, numeric)');
SELECT fold.register_aggregate('squares(numeric)', NULL);
SELECT fold.register_aggregate('squares(numeric)', 'textcat(text, text)');
SELECT fold.register_aggregate('squares(numeric)', 'sum(numeric)', subtract => 'sum(numeric)');
SELECT fold.register_aggregate('norm(numeric, int)', 'sum(numeric)', build => 'sum(int8)');
SELECT fold.register_aggregate('norm(numeric, int)', 'sum(numeric)', build => 'squares(numeric)');
SELECT fold.register_aggregate('norm(numeric, int)', 'sum(numeric)', build => 'squares(numeric)',
                               finish => 'sqrt(numeric)');

\i :srcdir/sql/include/teardown.sql
