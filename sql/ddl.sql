--
-- Altering tables, views and functions under a continuous view.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- Dropped and added columns shift nothing
CREATE TABLE t (junk int, ts timestamptz, k text, x numeric);
ALTER TABLE t DROP junk;
CALL define('v', hourly('t'));
INSERT INTO t VALUES (jan('10:00'), 'a', 1);
ALTER TABLE t ADD extra int DEFAULT 7;
INSERT INTO t VALUES (jan('10:00'), 'a', 2);
ALTER TABLE t DROP extra;
INSERT INTO t VALUES (jan('10:00'), 'a', 4);
UPDATE t SET x = 8 WHERE x = 1;
DELETE FROM t WHERE x = 2;
TABLE v;
CALL assert_exact();

-- Rows older than a column have its default
ALTER TABLE t ADD weight int DEFAULT 3;
CALL define('weights', 'SELECT sum(weight) FROM t');
DELETE FROM t WHERE x = 4;
TABLE weights;
CALL assert_exact();

-- A column that a view uses cannot be dropped or retyped, until that view is gone
\set VERBOSITY sqlstate
ALTER TABLE t DROP weight;
ALTER TABLE t ALTER weight TYPE text;
\set VERBOSITY default
INSERT INTO t VALUES (jan('10:00'), 'a', 16);
DROP VIEW weights;
ALTER TABLE t ALTER weight TYPE text;
CALL define('weights', 'SELECT max(weight) FROM t', build => false);
INSERT INTO t VALUES (jan('10:00'), 'a', 32, 'heavy');
CALL assert_exact();

-- Rewriting the table changes nothing
INSERT INTO t VALUES (jan('11:00'), 'a', 64);
CREATE INDEX t_ts ON t (ts);
CLUSTER t USING t_ts;
VACUUM FULL t;
ALTER TABLE t ADD serial_number serial;
CALL assert_exact();

-- Nor does rewriting or reindexing what stands behind the view
INSERT INTO t VALUES (jan('11:00'), 'a', 128);
VACUUM FULL fold_data.log_1, fold_data.store_1, fold_data.trust_1, fold_data.status_1;
REINDEX SCHEMA fold_data;
CALL assert_exact();

-- Tables, views and their columns can be renamed and moved with changes pending
CALL start_afresh();
CALL define('v', hourly('m', 'max(x)'));
INSERT INTO m VALUES (jan('10:00'), 'a', 1), (jan('10:00'), 'a', 8);
CREATE SCHEMA "Other Schema";
ALTER TABLE m RENAME x TO "Net Total";
ALTER TABLE m RENAME TO "M 2";
ALTER VIEW v RENAME s TO "Sum";
ALTER VIEW v RENAME TO "V 2";
ALTER TABLE "M 2" SET SCHEMA "Other Schema";
ALTER VIEW "V 2" SET SCHEMA "Other Schema";
ALTER SCHEMA "Other Schema" RENAME TO "Else Where";
UPDATE queries SET query = replace(hourly('"Else Where"."M 2"', 'max(x)'), '(x)', '("Net Total")');
INSERT INTO "Else Where"."M 2" VALUES (jan('10:00'), 'a', 2);
CALL assert_exact();
DELETE FROM "Else Where"."M 2" WHERE "Net Total" = 8;
CALL assert_exact();
TABLE "Else Where"."V 2";
SELECT view_name, source FROM fold.views;
SELECT part, wanted_index FROM fold.explain('"Else Where"."V 2"');
DROP VIEW "Else Where"."V 2";
DROP TABLE "Else Where"."M 2";
DROP SCHEMA "Else Where";

-- Two columns can trade names
CALL start_afresh();
CREATE TABLE t (a int, b int);
CALL define('v', 'SELECT a, sum(b) FROM t GROUP BY a');
INSERT INTO t VALUES (1, 10);
ALTER TABLE t RENAME a TO c;
ALTER TABLE t RENAME b TO a;
ALTER TABLE t RENAME c TO b;
UPDATE queries SET query = 'SELECT b, sum(a) FROM t GROUP BY b';
INSERT INTO t VALUES (1, 20);
CALL assert_exact();

-- While triggers are disabled the view is read from the table; afterwards it is stored again
CALL start_afresh();
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
CALL define('v', hourly('m'));
ALTER TABLE m DISABLE TRIGGER ALL;
INSERT INTO m VALUES (jan('10:00'), 'a', 2);
CALL assert_exact();
SELECT state FROM fold.views;
INSERT INTO m VALUES (jan('10:00'), 'a', 4);
ALTER TABLE m ENABLE TRIGGER ALL;
CALL assert_exact();
SELECT s, state, last_error FROM v, fold.views;

-- Triggers that are disabled only within a transaction
BEGIN;
ALTER TABLE m DISABLE TRIGGER USER;
UPDATE m SET x = x * 10;
ALTER TABLE m ENABLE TRIGGER USER;
COMMIT;
CALL assert_exact();

-- session_replication_role hides no change, even after ENABLE TRIGGER
SET session_replication_role = replica;
INSERT INTO m VALUES (jan('10:00'), 'a', 8);
UPDATE m SET x = 1 WHERE x = 10;
DELETE FROM m WHERE x = 20;
CALL assert_exact();
TRUNCATE m;
TABLE v;
RESET session_replication_role;
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
CALL assert_exact();

-- Disabling a trigger of the user's costs no trust
CREATE TRIGGER theirs BEFORE UPDATE ON m FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
ALTER TABLE m DISABLE TRIGGER theirs;
CALL assert_exact();

-- One of our triggers can be set to fire only on replicas, or be dropped, but not be renamed
SELECT name AS ours FROM internals WHERE name LIKE '%insert%' \gset
ALTER TABLE m ENABLE REPLICA TRIGGER :"ours";
INSERT INTO m VALUES (jan('10:00'), 'a', 2);
CALL assert_exact();
ALTER TRIGGER :"ours" ON m RENAME TO other;
DROP TRIGGER :"ours" ON m;
INSERT INTO m VALUES (jan('10:00'), 'a', 4);
CALL assert_exact();
INSERT INTO m VALUES (jan('10:00'), 'a', 8);
CALL assert_exact();

-- Triggers that are disabled on one partition
CALL start_afresh();
CALL define('v', hourly('mp'));
ALTER TABLE mp_jan DISABLE TRIGGER ALL;
INSERT INTO mp VALUES (jan('10:00'), 'a', 1), (feb('10:00'), 'a', 2);
CALL assert_exact();
ALTER TABLE mp_jan ENABLE TRIGGER ALL;
CALL assert_exact();
SET session_replication_role = replica;
INSERT INTO mp VALUES (jan('10:00'), 'a', 4);
RESET session_replication_role;
CALL assert_exact();

-- A table that becomes unlogged is read directly until it is logged again
CALL start_afresh();
CALL define('v', hourly('m'));
ALTER TABLE m SET UNLOGGED;
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
CALL assert_exact();
ALTER TABLE m SET LOGGED;
CALL assert_exact();

-- So is one that gains a child by inheritance
CREATE TABLE child () INHERITS (m);
INSERT INTO child VALUES (jan('10:00'), 'a', 2, 0);
TABLE v;
CALL assert_exact();
ALTER TABLE child NO INHERIT m;
CALL assert_exact();
ALTER TABLE child INHERIT m;
TABLE v;
DROP TABLE child;
CALL assert_exact();
TABLE v;

-- So is one that gains an unlogged partition
CALL start_afresh();
CALL define('v', hourly('mp'));
CREATE UNLOGGED TABLE rest PARTITION OF mp DEFAULT;
INSERT INTO mp VALUES (NULL, 'a', 1), (jan('10:00'), 'a', 2);
CALL assert_exact();
DROP TABLE rest;
CALL assert_exact();

-- Redefining a function changes the results of the views that use it, and of no others
CALL start_afresh();
CREATE FUNCTION price(numeric) RETURNS numeric LANGUAGE sql IMMUTABLE AS 'SELECT $1 * 2';
INSERT INTO m (k, x) VALUES ('a', 1);
CALL define('v', 'SELECT k, sum(price(x)) FROM m GROUP BY k');
CALL define('plain', 'SELECT k, sum(x) FROM m GROUP BY k');
INSERT INTO m (k, x) VALUES ('a', 2);
TABLE v;
CREATE OR REPLACE FUNCTION price(numeric) RETURNS numeric LANGUAGE sql IMMUTABLE AS 'SELECT $1 * 10';
TABLE v;
CALL assert_exact();
INSERT INTO m (k, x) VALUES ('a', 4);
CALL assert_exact();

-- A function that is no longer immutable keeps its view from being stored
ALTER FUNCTION price STABLE;
SELECT fold.refresh('v');
TABLE v;
ALTER FUNCTION price IMMUTABLE;
CALL assert_exact();

-- A function behind an operator or an aggregate counts too
CALL start_afresh();
CREATE FUNCTION combine(numeric, numeric) RETURNS numeric LANGUAGE plpgsql IMMUTABLE STRICT
AS 'BEGIN RETURN $1 + $2; END';
CREATE OPERATOR <+> (leftarg = numeric, rightarg = numeric, function = combine);
CREATE AGGREGATE combined(numeric) (sfunc = combine, stype = numeric);
INSERT INTO m (x) VALUES (3), (4);
CALL define('by_operator', 'SELECT sum(x <+> 10) FROM m');
CALL define('by_aggregate', 'SELECT combined(x) FROM m');
CREATE OR REPLACE FUNCTION combine(numeric, numeric) RETURNS numeric LANGUAGE plpgsql IMMUTABLE STRICT
AS 'BEGIN RETURN $1 * $2; END';
CALL assert_exact();

-- A stored generated column can get another expression, from PostgreSQL 17 on
CALL start_afresh();
SELECT :SERVER_VERSION_NUM >= 170000 AS pg17, :SERVER_VERSION_NUM >= 180000 AS pg18 \gset
SET client_min_messages = warning;
\if :pg17
CREATE TABLE t (x int, twice int GENERATED ALWAYS AS (x * 2) STORED);
INSERT INTO t VALUES (1);
CALL define('v', 'SELECT sum(twice) FROM t');
INSERT INTO t VALUES (2);
ALTER TABLE t ALTER twice SET EXPRESSION AS (x * 20);
CALL assert_exact();
\endif

-- So can a virtual one, from 18 on, even an expression of other columns
\if :pg18
CREATE TABLE virtual (x int, y int, twice int GENERATED ALWAYS AS (x * 2) VIRTUAL);
CALL define('of_virtual', 'SELECT twice % 3 AS key, sum(twice), max(twice) FROM virtual GROUP BY 1');
INSERT INTO virtual VALUES (1, 10), (2, 20), (4, 40);
CALL assert_exact();
UPDATE virtual SET x = 7 WHERE x = 4;
CALL assert_exact();
ALTER TABLE virtual ALTER twice SET EXPRESSION AS (y * 2);
CALL assert_exact();
UPDATE virtual SET y = 50 WHERE x = 7;
CALL assert_exact();
\endif
RESET client_min_messages;

-- A key's composite type can gain, lose and rename attributes
CALL start_afresh();
CREATE TYPE pair AS (a int, b int);
CREATE TABLE t (duo pair);
INSERT INTO t VALUES ('(1,1)'), ('(1,2)');
CALL define('v', 'SELECT duo, count(*) FROM t GROUP BY duo');
INSERT INTO t VALUES ('(1,1)');
ALTER TYPE pair RENAME ATTRIBUTE a TO first;
ALTER TYPE pair ADD ATTRIBUTE c int;
INSERT INTO t VALUES ('(1,1,)'), ('(1,1,1)');
CALL assert_exact();
ALTER TYPE pair DROP ATTRIBUTE b;
CALL assert_exact();
SELECT * FROM v ORDER BY duo;

-- A view cannot be replaced or written to
CALL start_afresh();
CALL define('v', 'SELECT count(*) FROM m');
CREATE OR REPLACE VIEW v AS SELECT 1::bigint AS count;
\set VERBOSITY terse
INSERT INTO v VALUES (1);
DELETE FROM v;
\set VERBOSITY default

\i :srcdir/sql/include/teardown.sql
