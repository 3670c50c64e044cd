--
-- The stream of ordinary tables.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\i :srcdir/sql/include/stream.sql

-- Transactions are framed, and those with nothing to say are left out
CREATE TABLE t (id int PRIMARY KEY, gone int, a int, b text, twice int GENERATED ALWAYS AS (2 * a) STORED);
ALTER TABLE t DROP gone, REPLICA IDENTITY FULL;
INSERT INTO t VALUES (1, 10, 'x'), (2, 20, NULL);
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
UPDATE t SET a = a;
BEGIN;
UPDATE t SET a = 21 WHERE id = 2;
SAVEPOINT s;
DELETE FROM t;
ROLLBACK TO s;
UPDATE t SET id = 3 WHERE id = 1;
COMMIT;
UPDATE t SET b = 'y' WHERE id = 2;
DELETE FROM t WHERE id = 3;
SELECT steady(data) FROM pg_logical_slot_peek_changes('regress', NULL, NULL, 'table', 't', 'version', '1');
SELECT peek('table', 'test.t', 'columns', 'B', 'describe', 'true');
SELECT peek('table', 't', 'format', 'debezium', 'columns', 'a');

-- A row that enters or leaves the filter is an insert or a delete
SELECT peek('table', 't', 'filter', $$twice > 40 AND lpad(coalesce(b, '-'), 2) <> ' y'$$, 'columns', 'a');
SELECT history('table', 't', 'filter', 'a > round(20.4)', 'columns', 'a');
SELECT history('table', 't', 'format', 'debezium');

-- A filter that raises leaves a gap, once a transaction, and the slot moves on
SELECT take('table', 't', 'filter', '100 / (a - 10) > 0', 'columns', 'a');
SELECT take('table', 't');
SELECT history('table', 't', 'filter', '100 / (a - 21) > 0');

-- Without REPLICA IDENTITY FULL, only the key's old value is known
ALTER TABLE t REPLICA IDENTITY DEFAULT, ALTER b SET STORAGE EXTERNAL;
UPDATE t SET b = repeat('z', 5000);
SELECT take('table', 't', 'columns', 'a');
UPDATE t SET a = 22;
UPDATE t SET id = 4;
DELETE FROM t;
SELECT peek('table', 't');
SELECT peek('table', 't', 'columns', 'a', 'filter', 'id < 4');
SELECT take('table', 't', 'filter', 'a > 0');

-- A table with no key can be streamed while it is only added to
INSERT INTO m VALUES (jan('10:00'), 'b', 2);
DELETE FROM m;
SELECT take('table', 'm');
CREATE TABLE u (id int PRIMARY KEY, code text NOT NULL UNIQUE);
ALTER TABLE u REPLICA IDENTITY USING INDEX u_code_key;
INSERT INTO u VALUES (1, 'a') ON CONFLICT DO NOTHING;
INSERT INTO u VALUES (2, 'a') ON CONFLICT (code) DO UPDATE SET id = 2;
CREATE TABLE heir () INHERITS (u);
INSERT INTO heir VALUES (3, 'c');
SELECT history('table', 'u');
TRUNCATE t, u;
SELECT peek('table', 'u', 'format', 'debezium');
SELECT take('table', 't, u');

-- Rewrites that keep the rows go unmentioned, and no other change of them does
INSERT INTO t VALUES (1, 1, 'x');
CREATE TABLE bulky AS SELECT string_agg(md5(i::text), '') AS body, 1 AS n FROM generate_series(1, 1000) i;
VACUUM FULL bulky;
ALTER TABLE bulky ALTER n TYPE bigint;
SELECT peek('table', 'bulky', 'columns', 'n');
VACUUM FULL t;
CLUSTER t USING t_pkey;
ALTER TABLE t ALTER a SET NOT NULL;
ALTER TABLE t ADD c int;
ALTER TABLE t ADD d int DEFAULT 7;
ALTER TABLE t REPLICA IDENTITY FULL;
UPDATE t SET c = 1;
ALTER TABLE t ALTER c TYPE int USING c + 1;
ALTER TABLE t DROP d;
ALTER TABLE t SET UNLOGGED;
ALTER TABLE t SET LOGGED;
SELECT peek('table', 't', 'columns', 'c');
SELECT take('table', 't');

-- Names are those at the start of decoding, unless one has passed to another column
INSERT INTO t VALUES (2, 2);
ALTER TABLE t RENAME a TO "A a";
ALTER TABLE t RENAME TO "T,t";
INSERT INTO "T,t" VALUES (3, 3);
SELECT peek('table', '"T,t"', 'columns', '"A a"', 'filter', '"A a" > 0');
SELECT take('table', 'test.t', 'missing_ok', 'true', 'columns', 'a');
ALTER TABLE "T,t" RENAME TO t;
INSERT INTO t VALUES (4, 4, 'old');
ALTER TABLE t DROP b;
ALTER TABLE t RENAME c TO b;
SELECT take('table', 't');

-- One table takes the place of another
CREATE TABLE next (id int PRIMARY KEY);
INSERT INTO next VALUES (1);
DO $$ BEGIN PERFORM take('table', 't'); END $$;
BEGIN;
DROP TABLE t;
ALTER TABLE next RENAME TO t;
COMMIT;
SELECT take('table', 't');
BEGIN;
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY);
INSERT INTO t VALUES (2);
COMMIT;
SELECT take('table', 't');

-- Partitions are streamed as their root, whatever the order of their columns
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 (junk int, v text, id int NOT NULL);
ALTER TABLE p1 DROP junk, REPLICA IDENTITY FULL;
ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (0) TO (10);
DO $$ BEGIN PERFORM take('table', 't'); END $$;
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20) PARTITION BY HASH (id);
BEGIN;
CREATE TABLE p2a PARTITION OF p2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO p VALUES (11, 'b'), (1, 'a'), (2, 'c');
COMMIT;
UPDATE p SET v = upper(v) WHERE id <> 2;
UPDATE p SET id = 12 WHERE id = 2;
SELECT history('table', 'p');
SELECT peek('table', 'p, p1', 'filter', 'id = 1');
SELECT take('table', 'p');
SELECT * FROM fold.stream_describe('{table, "p, p1", filter, "v > ''a''"}');
TRUNCATE p1;
TRUNCATE p;
ALTER TABLE p DETACH PARTITION p1;
INSERT INTO p1 VALUES ('unseen', 3);
ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (0) TO (10);
BEGIN;
CREATE TABLE p3 (LIKE p);
INSERT INTO p3 VALUES (21, 'unseen');
ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30);
INSERT INTO p3 VALUES (22, 'seen');
COMMIT;
ALTER TABLE p2a SET UNLOGGED;
DROP TABLE p2a;
DROP TABLE p2;
ALTER TABLE p DETACH PARTITION p3 CONCURRENTLY;
BEGIN;
ALTER TABLE p ADD w int DEFAULT 1;
ALTER TABLE p ALTER w DROP DEFAULT;
COMMIT;
DROP TABLE p;
SELECT take('table', 'test.p');
SELECT take('table', 'test.p', 'missing_ok', 'true');

-- Every kind of value
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE DOMAIN price AS numeric(6, 2) CHECK (VALUE > 0);
CREATE TYPE pair AS (at timestamptz, x float8);
CREATE TABLE kinds (
    id int2 PRIMARY KEY, yes bool, big int8[], single float4[], double float8[], cost price, at timestamptz[],
    day date[], local timestamp, span interval, bytes bytea[], doc jsonb, raw json, string text, mood mood,
    pair pair, grid int[], shifted date[], empty text[], class regclass, stats fold.stats);
INSERT INTO kinds SELECT
    1, true, '{9007199254740991, -9007199254740991, 9007199254740992, -9223372036854775808}',
    '{0.1, -0, NaN}', '{0.1, -0, 1e20, 5e-324, Infinity, -Infinity, NaN}', 1.5,
    '{"2025-01-01 12:00:00.25+02", infinity, "0044-03-15 00:00Z BC"}', '{2025-01-31, -infinity}',
    '2025-01-01 12:00', '1 year -2 days 03:04:05.5', ARRAY['', '\x00ff']::bytea[], 'null', E'{"a":\n1}',
    E'"\\\n\t\x01é😀', 'ok', ('2025-01-01 00:00Z', 0.1)::pair, '{{1, NULL}, {3, 4}}',
    '[0:0]={2025-01-31}', '{}', 'm', fold.stats(1::float8);
SET TIME ZONE 'Asia/Kathmandu';
SET DateStyle = German;
SET extra_float_digits = -5;
SET quote_all_identifiers = on;
SELECT key, value FROM peek('table', 'kinds', 'filter', $$mood = 'ok' AND fold.count(stats) = 1$$) message,
                       json_each(message::json->'new');
SELECT ARRAY(SELECT history('table', 'kinds')) = ARRAY(SELECT take('table', 'kinds'));
SELECT column_name, type, encoding, is_array FROM fold.stream_describe('{table, kinds}');
SHOW TimeZone;
RESET quote_all_identifiers;

-- Wrong options
SELECT count(*) FROM pg_logical_slot_peek_changes('regress', NULL, NULL);
SELECT peek('table', 't', 'colums', 'id');
SELECT peek('table', 't', 'table', 'u');
SELECT peek('table', 't, test.t');
SELECT peek('table', 't,');
SELECT peek('table', 't', 'columns', 'id, nothing');
SELECT peek('table', 't', 'version', '2');
SELECT peek('table', 't', 'format', 'xml');
SELECT peek('table', 't', 'describe', 'perhaps');
SELECT peek('table', 't', 'emit', 'final');
SELECT peek('view', 't');
SELECT peek('table', 'pg_class');
CREATE UNLOGGED TABLE scratch (id int);
SELECT peek('table', 'scratch');
SELECT fold.stream_history('{table}');
SELECT fold.stream_history(NULL);
SELECT fold.stream_history('{table, t}', since => '2025-01-01');

-- Filters that are not safe while decoding, or not the same each time
CREATE FUNCTION liar(int) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT count(*) > $1 FROM test.m';
SELECT peek('table', 'kinds', 'filter', 'test.liar(id)');
SELECT peek('table', 'kinds', 'filter', 'id IN (SELECT id FROM test.m)');
SELECT peek('table', 'kinds', 'filter', 'random() < 0.5');
SELECT peek('table', 'kinds', 'filter', 'local > localtimestamp');
SELECT peek('table', 'kinds', 'filter', $$local > 'Today'$$);
SELECT peek('table', 'kinds', 'filter', $$local <@ tsrange E'[now,)'$$);
SELECT peek('table', 'kinds', 'filter', 'id::test.price > 0');
SELECT peek('table', 'kinds', 'filter', 'count(*) > 0');
SELECT peek('table', 'kinds', 'filter', 'true LIMIT 1');
SELECT peek('table', 'kinds', 'filter', 'true; SELECT 1');
SELECT peek('table', 'kinds', 'filter', 'id');
SELECT peek('table', 'kinds', 'filter', 'id = 1 AND ctid IS NULL');
SELECT peek('table', 'kinds', 'filter', 'id >');

-- The role needs SELECT on what it asks for, the key and the filter included
CREATE ROLE regress_subscriber REPLICATION;
GRANT SELECT (id, yes) ON kinds TO regress_subscriber;
GRANT SELECT ON u TO regress_subscriber;
ALTER TABLE u ENABLE ROW LEVEL SECURITY;
UPDATE kinds SET yes = false;
SET ROLE regress_subscriber;
SELECT peek('table', 'kinds', 'columns', 'yes');
SELECT history('table', 'kinds', 'columns', 'yes');
SELECT peek('table', 'kinds');
SELECT history('table', 'kinds', 'columns', 'yes', 'filter', 'cost > 1');
SELECT peek('table', 'u');
RESET ROLE;
DROP OWNED BY regress_subscriber;
DROP ROLE regress_subscriber;

SELECT pg_drop_replication_slot('regress');
\i :srcdir/sql/include/teardown.sql
