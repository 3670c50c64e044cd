--
-- Dropping views, their tables and the extension leaves nothing behind.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- The last view takes the log and the triggers with it
CALL define('v', hourly('mp'));
CALL define('v2', 'SELECT max(id) FROM mp');
INSERT INTO mp VALUES (jan('10:00'), 'a', 1, 1);
DROP VIEW v;
SELECT name FROM internals WHERE kind = 'relation' AND name ~ '_1$' ORDER BY name;
CALL assert_exact();
DROP VIEW v2;
TABLE internals;
INSERT INTO mp VALUES (jan('10:00'), 'a', 1, 1);

-- A new view inherits nothing from the dropped one whose number it takes
CALL define('v', 'SELECT k, count(*) FROM m GROUP BY k');
INSERT INTO m (k) VALUES ('a');
INSERT INTO mp VALUES (jan('10:00'), 'b', 1, 1);
TABLE v;
CALL assert_exact();

-- A view can be written to and dropped in one transaction
CALL start_afresh();
CALL define('v', hourly('m'));
BEGIN;
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
DROP VIEW v;
INSERT INTO m VALUES (jan('10:00'), 'a', 2);
COMMIT;
TABLE internals;

-- A view whose drop is rolled back is still exact
CALL define('v', hourly('m'));
BEGIN;
INSERT INTO m VALUES (jan('10:00'), 'a', 100);
DROP VIEW v;
ROLLBACK;
CALL assert_exact();
BEGIN;
INSERT INTO m VALUES (jan('10:00'), 'a', 4);
SAVEPOINT p;
DROP VIEW v;
INSERT INTO m VALUES (jan('10:00'), 'a', 100);
ROLLBACK TO p;
INSERT INTO m VALUES (jan('10:00'), 'a', 8);
COMMIT;
TABLE v;
CALL assert_exact();

-- A view can be replaced, by one with other columns, in one transaction
BEGIN;
INSERT INTO m VALUES (jan('10:00'), 'a', 16);
DROP VIEW v;
CALL define('v', 'SELECT max(id), sum(x) FROM m');
DELETE FROM m WHERE x = 1;
COMMIT;
CALL assert_exact();

-- A table, a column or a function that a view needs is dropped only with CASCADE
\set VERBOSITY sqlstate
DROP TABLE m;
\set VERBOSITY default
SET client_min_messages = warning;
DROP TABLE m CASCADE;
TABLE internals;

CALL start_afresh();
CREATE FUNCTION twice(numeric) RETURNS numeric LANGUAGE sql IMMUTABLE RETURN $1 * 2;
CALL define('by_function', 'SELECT sum(twice(x)) FROM m');
CALL define('by_column', 'SELECT k, count(*) FROM m GROUP BY k');
CALL define('survivor', 'SELECT sum(x) FROM m');
INSERT INTO m (k, x) VALUES ('a', 1);
DROP FUNCTION twice CASCADE;
CALL assert_exact();
INSERT INTO m (k, x) VALUES ('a', 2);
ALTER TABLE m DROP k CASCADE;
INSERT INTO m (x) VALUES (4);
SELECT view_name FROM fold.views;
TABLE survivor;
RESET client_min_messages;
CALL assert_exact();
INSERT INTO m (x) VALUES (8);
CALL assert_exact();
DROP VIEW survivor;
TABLE internals;

-- An ordinary role can drop its own things while others have views
CALL start_afresh();
CALL define('v', hourly('m'));
CREATE ROLE regress_fold_user;
SET ROLE regress_fold_user;
CREATE TABLE unrelated (x int);
CREATE VIEW over_unrelated AS TABLE unrelated;
ALTER TABLE unrelated ADD y int;
DROP VIEW over_unrelated;
DROP TABLE unrelated;
CREATE TEMP TABLE scratch (x int);
DROP TABLE scratch;
RESET ROLE;
DROP VIEW v;

-- DROP OWNED takes a role's views, of its own table or another's
GRANT SELECT, TRIGGER ON m TO regress_fold_user;
SET ROLE regress_fold_user;
CREATE TABLE own (x int);
CALL define('of_own', 'SELECT count(*) FROM own');
CALL define('of_m', hourly('m'));
RESET ROLE;
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
DROP OWNED BY regress_fold_user;
DROP ROLE regress_fold_user;
TABLE internals;

-- DROP SCHEMA CASCADE, with changes pending, of the view's schema or the table's
SET client_min_messages = warning;
CREATE SCHEMA apart;
CALL define('apart.v', hourly('m'));
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
DROP SCHEMA apart CASCADE;
TABLE internals;
CREATE SCHEMA apart CREATE TABLE t (x int);
CALL define('v', 'SELECT sum(x) FROM apart.t');
INSERT INTO apart.t VALUES (1);
DROP SCHEMA apart CASCADE;
TABLE internals;

-- DROP EXTENSION CASCADE, with changes pending, leaves the tables as they were
CALL start_afresh();
CALL define('v', hourly('m'));
CALL define('vp', hourly('mp'));
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
INSERT INTO mp VALUES (jan('10:00'), 'a', 1);
SELECT pg_get_viewdef('internals') AS internals \gset
DROP VIEW internals;
\set VERBOSITY sqlstate
DROP EXTENSION pg_fold;
\set VERBOSITY default
DROP EXTENSION pg_fold CASCADE;
SELECT nspname FROM pg_namespace WHERE nspname LIKE 'fold%';
SELECT tgname FROM pg_trigger WHERE tgrelid::regclass::text IN ('m', 'mp', 'mp_jan', 'mp_feb');
SELECT to_regclass('v') AS v, to_regclass('vp') AS vp;
INSERT INTO m VALUES (jan('10:00'), 'a', 2);
TRUNCATE mp;

-- The extension works again in the same session
CREATE EXTENSION pg_fold;
CREATE VIEW helpers.internals AS :internals
CALL define('v', hourly('m'));
INSERT INTO m VALUES (jan('10:00'), 'a', 4);
TABLE v;
RESET client_min_messages;

\i :srcdir/sql/include/teardown.sql
