--
-- Who may create, read, write to and manage a view.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

CREATE ROLE regress_fold_owner;
CREATE ROLE regress_fold_heir;
CREATE ROLE regress_fold_reader;
CREATE ROLE regress_fold_writer;
CREATE ROLE regress_fold_other;

-- Creating a view takes SELECT and TRIGGER on the table, and CREATE on the schema
CREATE SCHEMA closed;
SET ROLE regress_fold_owner;
SELECT fold.create_view('v', hourly('m'));
RESET ROLE;
GRANT SELECT (ts, k, x) ON m TO regress_fold_owner;
SET ROLE regress_fold_owner;
SELECT fold.create_view('v', hourly('m'));
RESET ROLE;
GRANT TRIGGER ON m TO regress_fold_owner;
SET ROLE regress_fold_owner;
SELECT fold.create_view('v', 'SELECT max(id) FROM m');
SELECT fold.create_view('closed.v', hourly('m'));
SELECT fold.create_view('fold_data.v', hourly('m'));
CALL define('v', hourly('m', 'max(x)'));
GRANT SELECT ON v TO regress_fold_reader;
RESET ROLE;
DROP SCHEMA closed;
SELECT viewowner FROM pg_views WHERE viewname = 'v';

-- A writer needs only INSERT on the table
GRANT INSERT ON m TO regress_fold_writer;
SET ROLE regress_fold_writer;
INSERT INTO m VALUES (jan('10:00'), 'a', 1), (jan('10:00'), 'a', 2);
TABLE v;

-- A reader needs only SELECT on the view, for pending, stored and recomputed groups
SET ROLE regress_fold_reader;
TABLE v;
SET ROLE regress_fold_owner;
CALL assert_exact();
SET ROLE regress_fold_reader;
TABLE v;
RESET ROLE;
DELETE FROM m WHERE x = 2;
SET ROLE regress_fold_reader;
TABLE v;
TABLE m;

-- A reader may watch the view, but not manage it
SELECT view_name, pending_rows FROM fold.views;
SELECT count(*) FROM fold.explain('v');
SELECT fold.wait('v', '0');
SELECT fold.refresh('v');
SELECT fold.pause('v');
SELECT fold.resume('v');
SELECT fold.verify('v');
DROP VIEW v;

-- Others may do neither
SET ROLE regress_fold_other;
SELECT view_name FROM fold.views;
SELECT fold.explain('v');
SELECT fold.wait('v', '0');
SELECT fold.check(hourly('m'));

-- Only a superuser can name what stands behind a view, and nobody else is granted any of it
\set VERBOSITY terse
SET ROLE regress_fold_reader;
TABLE fold_data.store_1;
SET ROLE regress_fold_writer;
TABLE fold_data.log_1;
SET ROLE regress_fold_owner;
DROP MATERIALIZED VIEW fold_data.trust_1;
\set VERBOSITY default
RESET ROLE;
SELECT relname FROM pg_class, unnest('{regress_fold_reader,regress_fold_writer}'::name[]) role
WHERE relnamespace = 'fold_data'::regnamespace AND has_table_privilege(role, oid, 'SELECT, INSERT, UPDATE, DELETE');

-- The functions that triggers and views call refuse other callers
SET ROLE regress_fold_writer;
SELECT fold.capture('m'::regclass, 1, 1, jan('10:00'), 'made up'::text, 1.0);
SELECT fold.clean(0, jan('10:00'), 'a'::text);
CREATE TABLE own (ts timestamptz, k text, x numeric);
INSERT INTO own VALUES (jan('10:00'), 'made up', 1);
SELECT fold.capture(tableoid, 1, 1, ts, k, x) FROM own;

-- A copy of the trigger on another table logs nothing
CREATE TRIGGER copied AFTER INSERT ON own FOR EACH ROW
WHEN (fold.capture(NEW.tableoid, 1, 1, NEW.ts, NEW.k, NEW.x)) EXECUTE FUNCTION fold.capture_flush();
INSERT INTO own VALUES (jan('10:00'), 'made up', 1);
DROP TABLE own;
RESET ROLE;
CALL assert_exact();

-- As with any view, reads stop when the owner loses the right to read the table; writes go on
REVOKE SELECT (x) ON m FROM regress_fold_owner;
SET ROLE regress_fold_reader;
TABLE v;
SET ROLE regress_fold_writer;
INSERT INTO m VALUES (jan('10:00'), 'a', 4);
RESET ROLE;
GRANT SELECT ON m TO regress_fold_owner;
CALL assert_exact();

-- A new owner takes over all of a view, so that the old one can be dropped
GRANT SELECT ON m TO regress_fold_heir;
INSERT INTO m VALUES (jan('10:00'), 'a', 8);
ALTER VIEW v OWNER TO regress_fold_heir;
SET ROLE regress_fold_owner;
SELECT fold.refresh('v');
RESET ROLE;
REVOKE ALL ON m FROM regress_fold_owner;
DROP ROLE regress_fold_owner;
SET ROLE regress_fold_heir;
CALL assert_exact();

-- The table can change hands too, by ALTER TABLE or by REASSIGN OWNED
RESET ROLE;
ALTER TABLE m OWNER TO regress_fold_heir;
INSERT INTO m VALUES (jan('10:00'), 'a', 16);
REASSIGN OWNED BY regress_fold_heir TO regress_fold_other;
DROP ROLE regress_fold_heir;
SET ROLE regress_fold_other;
DELETE FROM m WHERE x = 16;
CALL assert_exact();

-- Row-level security that is enabled later applies to the view as it does to its owner's query
CREATE POLICY only_a ON m USING (k = 'a');
INSERT INTO m VALUES (jan('10:00'), 'hidden', 1);
CALL assert_exact();
ALTER TABLE m ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
RESET ROLE;
INSERT INTO m VALUES (jan('10:00'), 'also hidden', 1);
SET ROLE regress_fold_reader;
SELECT k FROM v;
SET fold.read = stored;
SELECT k FROM v;
RESET fold.read;
SET ROLE regress_fold_other;
CALL assert_exact();
ALTER TABLE m DISABLE ROW LEVEL SECURITY;
CALL assert_exact();
SELECT k FROM v ORDER BY k;

-- An error's text can quote a row, so fold.views shows it to the owner and not to readers
CALL define('failing', 'SELECT sum(k::int) FROM m WHERE x = 99');
GRANT SELECT ON failing TO regress_fold_reader;
INSERT INTO m (k, x) VALUES ('secret', 99);
SELECT fold.refresh('v');
SELECT state, last_error FROM fold.views WHERE view_name = 'failing'::regclass;
SET ROLE regress_fold_reader;
SELECT state, last_error FROM fold.views WHERE view_name = 'failing'::regclass;

-- The owner drops its views, and their internals go too
SET ROLE regress_fold_other;
DROP VIEW v, failing;
RESET ROLE;
TABLE internals;

-- Whoever folds or reads, a view's functions run as its owner
CREATE FUNCTION who(numeric) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN CURRENT_USER; END';
SET ROLE regress_fold_other;
CALL define('v', 'SELECT who(x), count(*) FROM m GROUP BY 1');
RESET ROLE;
INSERT INTO m (x) VALUES (1);
SELECT who FROM v;
SELECT fold.refresh('v');
SELECT who FROM v;

-- A session's search_path and temporary tables make no difference
CALL start_afresh();
CALL define('v', hourly('m', 'max(x)'));
CREATE AGGREGATE test.sum(numeric) (sfunc = numeric_mul, stype = numeric);
CREATE TEMP TABLE m (LIKE m);
SET search_path = test, pg_catalog;
INSERT INTO test.m VALUES ('2025-01-10 10:00', 'a', 3), ('2025-01-10 10:00', 'a', 4), ('2025-01-10 10:00', 'a', 5);
SELECT fold.refresh('v');
DELETE FROM test.m WHERE x = 5;
TABLE v;
SET search_path = '';
SELECT fold.refresh('test.v'), fold.verify('test.v');
TABLE test.v;
SET search_path = test, helpers;
DROP TABLE pg_temp.m;

-- The owner of a partitioned table can add partitions under a view that is somebody else's
ALTER TABLE mp OWNER TO regress_fold_writer;
DROP VIEW v;
CALL define('v', 'SELECT count(*) FROM mp');
SET ROLE regress_fold_writer;
CREATE TABLE rest PARTITION OF mp DEFAULT;
INSERT INTO mp DEFAULT VALUES;
RESET ROLE;
CALL assert_exact();
SET ROLE regress_fold_writer;
ALTER TABLE mp DETACH PARTITION rest;
RESET ROLE;
CALL assert_exact();

CALL start_afresh();
DROP ROLE regress_fold_reader, regress_fold_writer, regress_fold_other;

\i :srcdir/sql/include/teardown.sql
