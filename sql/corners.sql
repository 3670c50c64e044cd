--
-- Unusual queries, values and sessions, in which a view must still do as its query does.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- A large bag of composite values with null fields
CREATE TYPE pair AS (a int, b int);
CREATE TABLE pairs AS
SELECT ROW(i, nullif(i % 2, 0))::pair AS p FROM generate_series(1, 1500) i;
CALL define('v', 'SELECT count(DISTINCT p), mode() WITHIN GROUP (ORDER BY p) FROM pairs');
INSERT INTO pairs VALUES ('(2,)');
TABLE v;
CALL assert_exact();

-- A key that is composite only by its expression loses an attribute
CREATE TABLE halves AS SELECT 0 AS a, i AS b FROM generate_series(1, 2) i;
CREATE FUNCTION as_pair(a int, b int) RETURNS pair LANGUAGE plpgsql IMMUTABLE
AS $$DECLARE p test.pair; BEGIN p.a := a; RETURN jsonb_populate_record(p, jsonb_build_object('b', b)); END$$;
CALL define('w', 'SELECT as_pair(a, b), count(*) FROM halves GROUP BY 1');
ALTER TYPE pair DROP ATTRIBUTE b;
TABLE w;
CALL start_afresh();

-- WHERE guards the key, also when a group is recomputed or read by its key
INSERT INTO m (k, x) VALUES ('4', 1), ('4', 2), ('oops', 3);
CALL define('v', $$SELECT k::int AS n, max(x) FROM m WHERE upper(lower(upper(k))) ~ '^\d+$' GROUP BY 1$$, build => false);
SELECT * FROM v WHERE n = 4;
SELECT fold.refresh('v');
DELETE FROM m WHERE x = 2;
CALL assert_exact();

-- A cursor keeps its table from being truncated, as an ordinary view's does
BEGIN;
DECLARE c CURSOR FOR TABLE v;
TRUNCATE m;
ROLLBACK;

ALTER VIEW v SET (security_invoker = true);
CALL start_afresh();

-- A state that becomes NULL is not that of no rows; a result is not changed in place
CREATE FUNCTION add(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE RETURN a + b;
CREATE AGGREGATE strict_sum(int) (sfunc = add, stype = int, initcond = '0', combinefunc = add);
CREATE FUNCTION wrap(s int) RETURNS int[] LANGUAGE plpgsql IMMUTABLE
AS $$DECLARE r int[] := '{}'; BEGIN r[1] := s; RETURN r; END$$;
CREATE AGGREGATE wrapped(int) (sfunc = int4pl, stype = int, combinefunc = int4pl, finalfunc = wrap);
CREATE AGGREGATE gather(int) (sfunc = array_append, stype = int[], initcond = '{}', combinefunc = array_cat);
INSERT INTO m (k, x) VALUES ('a', 1), ('a', NULL), ('b', 5), ('c', 6);
CALL define('v', $$
    SELECT k, strict_sum(x::int), strict_sum(x::int) FILTER (WHERE x > 5) AS large, wrapped(x::int),
           wrapped(x::int) || 7 AS longer, cardinality(gather(x::int))
    FROM m GROUP BY k
$$);
INSERT INTO m (k, x) VALUES ('a', 2), ('b', NULL);
INSERT INTO m (k, x) SELECT 'c', 1 FROM generate_series(1, 50000);
SELECT * FROM v ORDER BY k;
CALL assert_exact();
CALL start_afresh();

-- A nested loop looks up the changed groups that it asks for
INSERT INTO m (k, x) SELECT i % 7, i % 500 FROM generate_series(1, 2000) i;
CALL define('v', 'SELECT x::int AS n, k, count(*) FROM m GROUP BY 1, 2');
INSERT INTO m (k, x) SELECT i % 7, nullif(i, 3) FROM generate_series(1, 600) i;
SELECT count(*) FILTER (WHERE (SELECT sum(count) FROM v WHERE n = i) IS DISTINCT FROM
                              (SELECT sum(1) FROM m WHERE x = i)) AS wrong_by_one_key,
       count(*) FILTER (WHERE (SELECT sum(count) FROM v WHERE n = i::int AND k = (i % 7)::text) IS DISTINCT FROM
                              (SELECT sum(1) FROM m WHERE x = i AND k = (i % 7)::text)) AS wrong_by_both
FROM (SELECT generate_series(0, 650)::int8 UNION ALL VALUES (NULL::int8)) s (i);
CALL start_afresh();

-- Users' event triggers do not fire for the commands behind a view
CREATE TABLE ddl_log (tag text);
CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql
AS $$BEGIN INSERT INTO ddl_log VALUES (tg_tag); END$$;
CREATE EVENT TRIGGER audit ON ddl_command_end EXECUTE FUNCTION audit();
CALL define('v', hourly('mp'));
CREATE TABLE mp_rest PARTITION OF mp DEFAULT;
DROP VIEW v;
DROP EVENT TRIGGER audit;
TABLE ddl_log;
CALL start_afresh();

-- An owner who may no longer read the table is not fed its new rows
CREATE ROLE regress_fold_tenant;
CREATE ROLE regress_fold_other;
GRANT SELECT, TRIGGER ON m TO regress_fold_tenant;
INSERT INTO m (k) VALUES ('regress_fold_tenant'), ('regress_fold_other');
SET ROLE regress_fold_tenant;
CALL define('v', 'SELECT k, count(*) FROM m GROUP BY k');
GRANT SELECT ON v TO regress_fold_other;
RESET ROLE;
REVOKE SELECT ON m FROM regress_fold_tenant;
INSERT INTO m (k) VALUES ('secret');
SELECT fold.refresh('v');
GRANT SELECT ON m TO regress_fold_tenant;

-- Under a policy, each reader has the rows that an ordinary view would give
CREATE POLICY own ON m USING (k = current_user);
ALTER TABLE m ENABLE ROW LEVEL SECURITY;
SET ROLE regress_fold_other;
TABLE v;
SET ROLE regress_fold_tenant;
TABLE v;
RESET ROLE;
DROP OWNED BY regress_fold_tenant, regress_fold_other;
DROP ROLE regress_fold_tenant, regress_fold_other;

\i :srcdir/sql/include/teardown.sql
