--
-- fold.alter_view and fold.reset
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\set SHOW_CONTEXT never

CREATE PROCEDURE helpers.change(view regclass, query text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM fold.alter_view(view, query);
    UPDATE queries SET query = change.query WHERE queries.view = change.view;
END $$;

CREATE FUNCTION helpers.by_hour(columns text, rest text DEFAULT 'FROM m GROUP BY 1, 2') RETURNS text
LANGUAGE sql RETURN format($$SELECT fold.bucket('1 hour', ts) AS b, k, %s %s$$, columns, rest);

CREATE PROCEDURE helpers.fill() LANGUAGE sql AS $$
    INSERT INTO test.m VALUES (jan('10:00'), 'a', 1), (jan('10:30'), 'a', 2), (jan('11:00'), 'b', 4)
$$;

-- Options change one by one, and cost no rebuild.
CALL fill();
CALL define('v', by_hour('count(*) AS n, sum(x) AS s'));
PREPARE options AS
SELECT max_lag, priority, close_after, build_progress FROM fold.views WHERE view_name = 'v'::regclass;
SELECT fold.alter_view('v', max_lag => '5 seconds', close_after => '1 minute');
SELECT fold.alter_view('v', priority => -3);
EXECUTE options;
SELECT fold.reset('v', 'max_lag');
EXECUTE options;

-- Nor does the query that the view has already.
SELECT fold.alter_view('v', by_hour('count(*) n, SUM(m.x) s'), priority => 4);
EXECUTE options;
SELECT fold.reset('v', 'priority'), fold.reset('v', 'close_after'), fold.reset('v', 'keep');
EXECUTE options;

-- Buckets leave with "keep", and come back without it.  It outlasts a change of the query.
SELECT fold.alter_view('v', keep => '1 day'), fold.refresh('v');
SELECT count(*) FROM v;
SELECT fold.alter_view('v', 'SELECT k, count(*) FROM m GROUP BY k');
SELECT fold.alter_view('v', by_hour('count(*) AS n, sum(x + 0) AS s')), fold.rebuild('v', until => now());
SELECT count(*) FROM v;
SELECT fold.reset('v', 'keep'), fold.refresh('v');
CALL assert_exact();

SELECT fold.alter_view('v');
SELECT fold.alter_view('v', max_lag => '0');
SELECT fold.alter_view('m', priority => 1);
SELECT fold.alter_view(NULL, priority => 1);
SELECT fold.reset('v', 'query');
SELECT fold.reset('v', NULL);
SELECT fold.alter_view('v', 'SELECT k, random() FROM m');
SELECT fold.alter_view('v', 'SELECT b, n FROM v');

-- A column is added that needs another of the table's, with changes pending before and after.
SELECT 'v'::regclass::oid AS identity \gset
PREPARE totals AS SELECT k, s FROM v ORDER BY k;
EXECUTE totals;
SELECT fold.alter_view('v', max_lag => '2 seconds');
CALL fill();
CALL change('v', by_hour('count(*) AS n, sum(x) AS s, max(id) AS newest'));
CALL fill();
EXECUTE totals;
EXECUTE options;
CALL assert_exact();
CALL fill();
CALL assert_exact();

-- Columns are dropped, moved and retyped.  What was attached to them goes along.
CREATE ROLE regress_fold_reader;
CREATE ROLE regress_fold_counter;
GRANT SELECT (k, s) ON v TO regress_fold_reader;
GRANT SELECT (n) ON v TO regress_fold_counter;
GRANT TRIGGER ON v TO regress_fold_reader;
COMMENT ON VIEW v IS 'by the hour';
COMMENT ON COLUMN v.n IS 'rows';
COMMENT ON COLUMN v.s IS 'total';
ALTER VIEW v SET (security_barrier);
CREATE VIEW plain AS
SELECT total, y.k FROM v x (hour, name, size, total) JOIN (SELECT k, b FROM v) y ON y.k = name AND y.b = hour
WHERE EXISTS (SELECT FROM v WHERE v.s = x.total AND v.b > '2025-01-01');
ALTER VIEW plain RENAME total TO amount;
CREATE MATERIALIZED VIEW saved AS SELECT k, s FROM v JOIN m USING (k) WHERE id = 1;

CALL change('v', $$SELECT sum(x) AS s, k, max(id)::int AS newest, fold.bucket('1 hour', ts) AS b
                   FROM m GROUP BY b, k$$);
CALL assert_exact();
SELECT 'v'::regclass = :identity AS same, obj_description('v'::regclass), reloptions,
       has_table_privilege('regress_fold_reader', 'v', 'TRIGGER') AS granted
FROM pg_class WHERE oid = 'v'::regclass;
SELECT attname, atttypid::regtype, col_description(attrelid, attnum),
       has_column_privilege('regress_fold_reader', attrelid, attnum, 'SELECT') AS granted
FROM pg_attribute WHERE attrelid = 'v'::regclass ORDER BY attnum;
DROP ROLE regress_fold_counter;
DROP ROLE regress_fold_reader;
EXECUTE totals;
SELECT * FROM plain ORDER BY k;
REFRESH MATERIALIZED VIEW saved;
TABLE saved;

-- What uses a column keeps it from going.
SELECT fold.alter_view('v', by_hour('count(*) AS n'));
SELECT fold.alter_view('v', by_hour('sum(x)::int AS s'));
CREATE VIEW whole AS SELECT to_json(v) FROM v;
SELECT fold.alter_view('v', by_hour('sum(x) AS s'));
DROP VIEW whole;
CREATE FUNCTION total() RETURNS numeric LANGUAGE sql RETURN (SELECT sum(s) FROM v);
SELECT fold.alter_view('v', by_hour('sum(x) AS s'));
DROP FUNCTION total;
CREATE TABLE archive (line v);
SELECT fold.alter_view('v', by_hour('sum(x) AS s'));
DROP TABLE archive;
CREATE VIEW aliased AS SELECT j.a FROM (v CROSS JOIN (SELECT 1) one) j (a);
SELECT fold.alter_view('v', by_hour('sum(x) AS s, count(*) AS n'));
DROP VIEW aliased;

-- Only the owner changes a view, and only in ways that are open to the owner.
SET ROLE regress_fold_reader;
SELECT fold.alter_view('v', priority => 1);
SELECT fold.reset('v', 'priority');
RESET ROLE;
CALL start_afresh();
CALL fill();
GRANT SELECT, TRIGGER ON m TO regress_fold_reader;
SET ROLE regress_fold_reader;
CALL define('v', by_hour('count(*) AS n, sum(x) AS s'));
CALL change('v', by_hour('sum(x) AS s'));
RESET ROLE;
SELECT fold.alter_view('v', by_hour('sum(x) AS s', 'FROM mp GROUP BY 1, 2'));
CALL change('v', by_hour('min(x) AS low'));
SELECT DISTINCT relowner::regrole FROM pg_class
WHERE relnamespace = 'fold_data'::regnamespace AND relname ~ '^(store|definition|pending)';
CALL assert_exact();
CALL start_afresh();
DROP ROLE regress_fold_reader;

-- A rollback leaves the view as it was, and still stored.
CALL fill();
CALL define('v', by_hour('count(*) AS n, sum(x) AS s'));
CREATE TEMP TABLE before AS TABLE internals;
BEGIN;
CALL change('v', by_hour('max(id) AS newest'));
CALL fill();
SELECT fold.refresh('v');
SAVEPOINT first;
CALL change('v', 'SELECT count(*) FROM mp');
TABLE v;
ROLLBACK TO first;
CALL compare('v');
ROLLBACK;
(TABLE before EXCEPT TABLE internals) UNION ALL (TABLE internals EXCEPT TABLE before);
CALL fill();
CALL assert_exact();

-- An open cursor is in the way.
BEGIN;
DECLARE rows CURSOR FOR TABLE v;
\set VERBOSITY sqlstate
SELECT fold.alter_view('v', by_hour('count(*) AS n'));
\set VERBOSITY default
ROLLBACK;

-- Any query can follow any other.  A table that is no longer read loses its triggers.
CREATE TABLE names AS SELECT 'a' AS k, 'first' AS name;
CALL change('v', 'SELECT name, sum(x) FROM m JOIN names USING (k) GROUP BY 1');
CALL assert_exact(false);
CALL change('v', by_hour('sum(x) - lag(sum(x)) OVER (ORDER BY fold.bucket(''1 hour'', ts), k) AS rise'));
SELECT fold.refresh('v');
CALL fill();
CALL assert_exact(false);
CALL change('v', 'SELECT name FROM names');
SELECT fold.pause('v'), fold.refresh('v');
INSERT INTO names VALUES ('b', 'first');
CALL assert_exact(false);
SELECT DISTINCT kind FROM internals ORDER BY 1;
SELECT count(*) FROM internals WHERE name ~ '^(definition|log)_\d';

-- Continuous views above follow, at any depth and by any way.
CALL start_afresh();
CALL fill();
CALL define('v', by_hour('count(*) AS n, sum(x) AS s'));
CALL define('daily', $$SELECT fold.bucket('1 day', b) AS day, k, sum(s) AS s FROM v GROUP BY 1, 2$$);
CALL define('share', $$SELECT b, v.k, v.s * 100 / daily.s AS percent
                       FROM v JOIN daily ON day = fold.bucket('1 day', b) AND daily.k = v.k$$);
CALL define('ranks', 'SELECT k, rank() OVER (ORDER BY sum(s)) FROM daily GROUP BY k');
ALTER VIEW ranks RENAME rank TO place;
SELECT fold.alter_view('daily', priority => 2);
SELECT fold.alter_view('v', by_hour('count(*) AS n'));
SELECT fold.alter_view('v', 'SELECT day AS b, k, s FROM daily');
CALL change('v', by_hour('max(x) AS peak, sum(2 * x) AS s'));
CALL assert_exact(false);
CALL fill();
CALL assert_exact(false);
SELECT * FROM ranks ORDER BY k;
SELECT view_name, priority, build_progress FROM fold.views ORDER BY view_name::text;

-- The published table keeps its rows, and whatever users have added to it.
CALL start_afresh();
CALL fill();
CALL define('v', by_hour('count(*) AS n, sum(x) AS s'));
SELECT fold.publish('v', 't');
ALTER TABLE t ADD note text;
ALTER TABLE t RENAME s TO total;
UPDATE t SET note = 'seen';
CALL change('v', $$SELECT max(x) AS peak, sum(x) AS s, k, fold.bucket('1 hour', ts) AS b FROM m GROUP BY k, b$$);
SELECT * FROM t ORDER BY b;
SELECT fold.refresh('v');
INSERT INTO m VALUES (jan('10:00'), 'a', 8), (jan('12:00'), 'c', 16);
SELECT fold.refresh('v');
SELECT * FROM t ORDER BY b;
DELETE FROM t WHERE k = 'c';
SELECT fold.publish('v', 't');
CALL change('v', by_hour('to_json(count(*)) AS n'));
SELECT fold.refresh('v');
SELECT b, k, note, n FROM t ORDER BY b;
SELECT relreplident FROM pg_class WHERE oid = 't'::regclass;

\i :srcdir/sql/include/teardown.sql
