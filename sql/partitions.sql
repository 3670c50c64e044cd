--
-- Partitioned tables, and the commands that change their partitions.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- Views of a parent and of its partition both see rows by every route
CALL define('v', hourly('mp'));
CALL define('v_jan', hourly('mp_jan'));
INSERT INTO mp VALUES (jan('10:00'), 'a', 1), (feb('10:00'), 'a', 2);
CALL assert_exact();
INSERT INTO mp_jan VALUES (jan('10:00'), 'a', 4);
CALL assert_exact();
COPY mp (ts, k, x) FROM stdin;
2025-01-10 10:00Z	a	8
2025-02-10 10:00Z	a	16
\.
CALL assert_exact();
UPDATE mp SET ts = feb('10:00') WHERE x = 1;
SELECT * FROM v ORDER BY b;
TABLE v_jan;
CALL assert_exact();

-- MERGE moves rows between partitions too
MERGE INTO mp USING (VALUES (2), (4), (32)) change (x) ON mp.x = change.x
WHEN MATCHED AND mp.x = 2 THEN UPDATE SET ts = jan('10:00')
WHEN MATCHED THEN DELETE
WHEN NOT MATCHED THEN INSERT VALUES (feb('10:00'), 'a', change.x);
SELECT * FROM v ORDER BY b;
CALL assert_exact();

-- A row that moves is counted once, even where a foreign key makes the parent's triggers fire
CREATE UNIQUE INDEX ON mp (ts, x);
CREATE TABLE notes (ts timestamptz, x numeric, FOREIGN KEY (ts, x) REFERENCES mp (ts, x) ON UPDATE CASCADE);
INSERT INTO notes VALUES (jan('10:00'), 8);
UPDATE mp SET ts = feb('11:00') WHERE x = 8;
CALL assert_exact();

-- Truncating a partition withdraws trust from its range alone
CALL start_afresh();
INSERT INTO mp VALUES (jan('10:00'), 'a', 1), (feb('10:00'), 'a', 2);
CALL define('v', hourly('mp'));
INSERT INTO mp VALUES (jan('10:00'), 'a', 4), (feb('10:00'), 'a', 8);
TRUNCATE mp_jan;
INSERT INTO mp VALUES (jan('11:00'), 'a', 16);
SELECT * FROM v ORDER BY b;
CALL assert_exact();

-- A detached partition leaves the view, with its pending rows, and its later rows are not logged
INSERT INTO mp VALUES (feb('10:00'), 'a', 32);
ALTER TABLE mp DETACH PARTITION mp_feb;
TABLE v;
CALL assert_exact();
INSERT INTO mp_feb VALUES (feb('11:00'), 'a', 64);
SELECT pending_rows FROM fold.views;
SELECT * FROM internals WHERE kind = 'trigger on mp_feb';

-- An attached table brings its rows, and its changes are logged
ALTER TABLE mp ATTACH PARTITION mp_feb FOR VALUES FROM ('2025-02-01') TO ('2025-03-01');
SELECT * FROM v ORDER BY b;
CALL assert_exact();
DELETE FROM mp_feb WHERE x = 32;
CALL assert_exact();

-- Detaching concurrently
ALTER TABLE mp DETACH PARTITION mp_feb CONCURRENTLY;
INSERT INTO mp_feb VALUES (feb('11:00'), 'a', 128);
TABLE v;
CALL assert_exact();
SELECT * FROM internals WHERE kind = 'trigger on mp_feb';

-- Swapping a partition for another in one transaction
CREATE TABLE new_jan (LIKE mp);
INSERT INTO new_jan VALUES (jan('11:00'), 'a', 256), (jan('12:00'), 'a', 512);
BEGIN;
INSERT INTO mp VALUES (jan('13:00'), 'a', 1);
ALTER TABLE mp DETACH PARTITION mp_jan;
ALTER TABLE mp ATTACH PARTITION new_jan FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
INSERT INTO mp VALUES (jan('12:00'), 'a', 2);
CALL compare('v');
COMMIT;
SELECT * FROM v ORDER BY b;
CALL assert_exact();

-- A new partition is covered at once, for TRUNCATE too, and costs no trust
CREATE TABLE mp_mar PARTITION OF mp FOR VALUES FROM ('2025-03-01') TO ('2025-04-01');
INSERT INTO mp_mar VALUES ('2025-03-10', 'a', 1);
CALL assert_exact();
TRUNCATE mp_mar;
CALL assert_exact();

-- Dropping a partition, and truncating the parent
INSERT INTO mp VALUES ('2025-03-10', 'a', 2);
CALL assert_exact();
DROP TABLE new_jan;
TABLE v;
CALL assert_exact();
TRUNCATE mp;
TABLE v;
CALL assert_exact();

-- Partition commands that are rolled back cost no trust
INSERT INTO mp VALUES ('2025-03-10', 'a', 2);
BEGIN;
DROP TABLE mp_mar;
TABLE v;
ROLLBACK;
CALL assert_exact();

-- Groups that span partitions, in views with wide buckets or with none
CALL start_afresh();
INSERT INTO mp VALUES ('2025-01-10', 'a', 1), ('2025-01-31', 'a', 8), ('2025-02-01', 'a', 2), ('2025-02-20', 'b', 4);
CALL define('weekly', $$SELECT fold.bucket('1 week', ts) AS week, sum(x), max(x) FROM mp GROUP BY 1$$);
CALL define('by_key', 'SELECT k, sum(x), max(x) FROM mp GROUP BY k');
DROP TABLE mp_jan;
SELECT * FROM weekly ORDER BY week;
CALL assert_exact();

-- A partition whose columns are in another order, with a dropped one among them
CREATE TABLE odd (junk int, id bigint, x numeric, k text, ts timestamptz);
ALTER TABLE odd DROP junk;
INSERT INTO odd (ts, k, x) VALUES (jan('10:00'), 'a', 16);
ALTER TABLE mp ATTACH PARTITION odd FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
CALL assert_exact();
INSERT INTO mp VALUES (jan('10:00'), 'b', 32);
INSERT INTO odd (ts, k, x) VALUES (jan('10:00'), 'c', 64);
UPDATE mp SET ts = jan('11:00') WHERE x = 2;
UPDATE mp SET ts = feb('11:00') WHERE x = 32;
UPDATE odd SET x = 65 WHERE x = 64;
DELETE FROM mp WHERE x = 16;
SELECT * FROM by_key ORDER BY k;
CALL assert_exact();

-- Default partitions, and partitions of partitions by list and by hash
CALL start_afresh();
CALL define('v', hourly('mp', 'max(x)'));
CREATE TABLE rest PARTITION OF mp DEFAULT;
CREATE TABLE mar (LIKE mp) PARTITION BY LIST (k);
CREATE TABLE mar_a PARTITION OF mar FOR VALUES IN ('a');
INSERT INTO mar VALUES ('2025-03-10', 'a', 1);
ALTER TABLE mp ATTACH PARTITION mar FOR VALUES FROM ('2025-03-01') TO ('2025-04-01');
CREATE TABLE mar_b PARTITION OF mar FOR VALUES IN ('b') PARTITION BY HASH (x);
CREATE TABLE mar_b0 PARTITION OF mar_b FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CALL define('v_mar', hourly('mar'));
INSERT INTO mp VALUES (jan('10:00'), 'a', 2), ('2025-03-10', 'b', 4), ('2030-01-01', 'a', 8), (NULL, 'a', 16);
CALL assert_exact();
UPDATE mar SET k = 'b' WHERE k = 'a';
CALL assert_exact();
TRUNCATE mar_b0;
INSERT INTO mp VALUES ('2025-03-10', 'b', 32);
CALL assert_exact();
TRUNCATE rest;
CALL assert_exact();

-- A detached table keeps its own view
ALTER TABLE mp DETACH PARTITION mar;
INSERT INTO mar VALUES ('2025-03-10', 'a', 64);
CALL assert_exact();
TRUNCATE mar_b;
TABLE v_mar;
TABLE v;
CALL assert_exact();

-- A partition that goes with its schema
CREATE SCHEMA archive CREATE TABLE old PARTITION OF test.mp FOR VALUES FROM (MINVALUE) TO ('2025-01-01');
INSERT INTO mp VALUES ('-infinity', 'a', 1), ('2024-01-01', 'a', 2);
CALL assert_exact();
DROP SCHEMA archive CASCADE;
TABLE v;
CALL assert_exact();

-- A table may have no partitions yet
CALL start_afresh();
DROP TABLE mp_jan, mp_feb;
CALL define('v', 'SELECT count(*) FROM mp');
TABLE v;
CREATE TABLE everything PARTITION OF mp DEFAULT;
INSERT INTO mp DEFAULT VALUES;
CALL assert_exact();
TABLE v;

\i :srcdir/sql/include/teardown.sql
