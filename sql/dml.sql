--
-- Every way of changing rows.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- INSERT, COPY, UPDATE and DELETE
CALL define('v', hourly('m', 'max(x)'));
INSERT INTO m SELECT jan('00:00') + i * interval '1 min', 'k' || i % 3, i FROM generate_series(1, 3000) i;
CALL assert_exact();
COPY m (ts, k, x) FROM stdin;
2025-01-10 10:00Z	copied	1
2025-01-10 10:30Z	copied	2
\N	\N	\N
\.
SELECT * FROM v WHERE k = 'copied';
CALL assert_exact();
UPDATE m SET ts = ts + interval '20 min', x = -x WHERE k = 'k1';
CALL assert_exact();
DELETE FROM m WHERE x % 2 = 0;
CALL assert_exact();

-- A statement that changes nothing a view uses logs nothing
UPDATE m SET id = id + 10000;
UPDATE m SET x = x;
DELETE FROM m WHERE false;
SELECT pending_rows FROM fold.views;

-- An update to an equal value that prints differently is a change
UPDATE m SET x = 1.000 WHERE k = 'copied';
SELECT s FROM v WHERE k = 'copied';
CALL assert_exact();

-- Upserts and MERGE
CALL start_afresh();
ALTER TABLE m ADD PRIMARY KEY (id);
CALL define('v', 'SELECT k, count(*) AS n, sum(x) AS s FROM m GROUP BY k');
INSERT INTO m (id, k, x) VALUES (1, 'a', 1), (2, 'a', 2);
INSERT INTO m (id, k, x) VALUES (2, 'a', 100), (3, 'b', 4) ON CONFLICT DO NOTHING;
INSERT INTO m (id, k, x) VALUES (1, 'b', 8), (2, 'b', 100), (4, 'c', 16)
ON CONFLICT (id) DO UPDATE SET k = excluded.k, x = m.x + excluded.x WHERE excluded.x < 100;
SELECT * FROM v ORDER BY k;
CALL assert_exact();
MERGE INTO m USING (VALUES (1, 0), (2, 32), (3, NULL), (5, 64)) change (id, x) ON m.id = change.id
WHEN MATCHED AND change.x = 0 THEN DELETE
WHEN MATCHED AND change.x > 0 THEN UPDATE SET x = change.x
WHEN NOT MATCHED THEN INSERT (id, k, x) VALUES (change.id, 'c', change.x);
SELECT * FROM v ORDER BY k;
CALL assert_exact();

-- A statement that fails part way, and a transaction that rolls back, leave nothing
INSERT INTO m (id, k, x) SELECT i, 'lost', 1 FROM generate_series(5000, 1, -1) i;
BEGIN;
DELETE FROM m;
SELECT fold.refresh('v');
TABLE v;
ROLLBACK;
SELECT pending_rows, stored_groups FROM fold.views;
CALL assert_exact();

-- Data-modifying CTEs, whose own statement still reads the view as it was
WITH gone AS (DELETE FROM m WHERE k = 'c' RETURNING *),
     moved AS (INSERT INTO m (id, k, x) SELECT id + 10, 'd', x FROM gone),
     doubled AS (UPDATE m SET x = x * 2 WHERE k = 'a')
SELECT * FROM v ORDER BY k;
SELECT * FROM v ORDER BY k;
CALL assert_exact();

-- A statement may feed a table from its own view
INSERT INTO m (id, k, x) SELECT 100 + row_number() OVER (ORDER BY k), k, s FROM v;
UPDATE m SET x = (SELECT s FROM v WHERE v.k = m.k) WHERE id > 100;
SELECT * FROM v ORDER BY k;
CALL assert_exact();

-- TRUNCATE takes away the rows before it and none after it
CALL start_afresh();
CALL define('v', hourly('m'));
BEGIN;
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
TRUNCATE m;
INSERT INTO m VALUES (jan('10:00'), 'a', 5);
COMMIT;
TABLE v;
CALL assert_exact();
TRUNCATE m;
TABLE v;
CALL assert_exact();
SELECT stored_groups FROM fold.views;

-- A TRUNCATE that is rolled back takes away nothing
BEGIN;
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
SAVEPOINT p;
TRUNCATE m;
ROLLBACK TO p;
INSERT INTO m VALUES (jan('10:00'), 'a', 5);
COMMIT;
TABLE v;
CALL assert_exact();

-- COPY FREEZE, whose rows every snapshot sees at once
BEGIN;
TRUNCATE m;
COPY m (ts, k, x) FROM stdin WITH (FREEZE);
2025-01-10 10:00Z	a	7
\.
COMMIT;
CALL assert_exact();

-- Savepoints count if released and not if rolled back, also once the rows are frozen
CALL start_afresh();
CALL define('v', hourly('m'));
BEGIN;
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
SAVEPOINT p;
INSERT INTO m VALUES (jan('10:00'), 'a', 2);
RELEASE p;
INSERT INTO m VALUES (jan('10:00'), 'a', 4);
SAVEPOINT q;
INSERT INTO m VALUES (jan('10:00'), 'a', 8);
ROLLBACK TO q;
TABLE v;
COMMIT;
VACUUM FREEZE m, fold_data.log_1, fold_data.store_1, fold_data.trust_1;
TABLE v;
CALL assert_exact();
TABLE v;

-- A fold can be rolled back to a savepoint
BEGIN;
INSERT INTO m VALUES (jan('10:00'), 'a', 16);
SAVEPOINT p;
SELECT fold.refresh('v');
ROLLBACK TO p;
SELECT s, pending_rows FROM v, fold.views;
COMMIT;
CALL assert_exact();

-- Subtransactions that write, and may fail, in the middle of another statement
CREATE FUNCTION write_aside(i int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO m SELECT jan('10:00'), 'aside', 1 / (i % 2 + j) FROM generate_series(1, 0, -1) j;
    RETURN i;
EXCEPTION WHEN division_by_zero THEN
    RETURN i;
END $$;
INSERT INTO m SELECT jan('10:00'), 'outer', write_aside(i) FROM generate_series(1, 6) i;
SELECT * FROM v ORDER BY k;
CALL assert_exact();

-- A transaction reads its own writes at every isolation level
BEGIN ISOLATION LEVEL REPEATABLE READ;
DELETE FROM m WHERE k = 'aside';
CALL compare('v');
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE;
DELETE FROM m WHERE k = 'outer';
CALL compare('v');
COMMIT;
BEGIN READ ONLY;
TABLE v;
COMMIT;
CALL assert_exact();

-- A cursor keeps its snapshot through later writes and folds
CALL start_afresh();
INSERT INTO m (k, x) VALUES ('a', 1), ('b', 2), ('b', 3);
CALL define('v', 'SELECT k, sum(x), max(x) FROM m GROUP BY k');
DELETE FROM m WHERE x = 3;
BEGIN;
INSERT INTO m (k, x) VALUES ('c', 4);
DECLARE started SCROLL CURSOR FOR SELECT * FROM v ORDER BY k;
DECLARE unstarted CURSOR WITH HOLD FOR SELECT * FROM v ORDER BY k;
FETCH 1 FROM started;
UPDATE m SET x = x * 10;
SELECT fold.refresh('v');
FETCH ALL FROM started;
FETCH BACKWARD ALL FROM started;
COMMIT;
FETCH ALL FROM unstarted;
CLOSE unstarted;

-- WHERE CURRENT OF
BEGIN;
DECLARE c CURSOR FOR SELECT FROM m FOR UPDATE;
MOVE c;
UPDATE m SET k = 'z' WHERE CURRENT OF c;
MOVE c;
DELETE FROM m WHERE CURRENT OF c;
COMMIT;
CALL assert_exact();

-- Generated columns, defaults, and values that are stored out of line
CALL start_afresh();
CREATE TABLE t (x int, body text, twice int GENERATED ALWAYS AS (x * 2) STORED, k text DEFAULT 'a');
ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
CALL define('v', 'SELECT k, sum(twice) AS twice, sum(length(body)) AS length FROM t GROUP BY k');
INSERT INTO t VALUES (1, repeat('a', 50000)), (2, repeat('b', 70000));
CALL assert_exact();
UPDATE t SET x = 5 WHERE x = 1;
DELETE FROM t WHERE x = 2;
VACUUM FULL t;
TABLE v;
CALL assert_exact();

-- Small entries are folded together: some with nulls, between removals, and beside large ones
CALL start_afresh();
CREATE TABLE t (k int2, x int, c "char", body text);
CREATE TABLE narrow (x int);
CALL define('v', $$SELECT k, c, count(x) AS n, sum(x) AS s, sum(length(body)) AS length
                   FROM t WHERE x IS DISTINCT FROM -5 GROUP BY k, c$$);
CALL define('counted', 'SELECT count(*) AS n FROM narrow');
DO $$
BEGIN
    FOR i IN 1..1100 LOOP
        INSERT INTO t VALUES (nullif(-i % 3, -2), nullif(-i % 7, 0), chr(97 + i % 2),
                              CASE WHEN i % 90 > 0 THEN repeat('b', i % 300) END);
        INSERT INTO narrow VALUES (i);
        IF i % 400 = 0 THEN
            INSERT INTO t SELECT -1, 1, 'a' FROM generate_series(1, 1020);
            DELETE FROM t WHERE length(body) = i / 400;
        END IF;
    END LOOP;
END $$;
SELECT * FROM v WHERE k = -1 AND c = 'a'
UNION ALL
SELECT k, c, count(x), sum(x), sum(length(body)) FROM t
WHERE x IS DISTINCT FROM -5 AND k = -1 AND c = 'a' GROUP BY k, c;
TABLE counted;
CALL assert_exact();

\i :srcdir/sql/include/teardown.sql
