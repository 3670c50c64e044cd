--
-- The stream of continuous views.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\i :srcdir/sql/include/stream.sql

-- A view that is made after the slot comes as inserts, with each fold a transaction
SELECT peek('view', 'v');
SELECT peek('view', 'test.v', 'missing_ok', 'true');
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
CALL define('v', hourly('m'), build => false);
SELECT history('view', 'v');
CALL assert_exact();
INSERT INTO m VALUES (jan('10:30'), 'a', 2);
CALL assert_exact();
DELETE FROM m;
CALL assert_exact();
SELECT steady(data) FROM pg_logical_slot_get_changes('regress', NULL, NULL, 'view', 'v');
SELECT * FROM fold.stream_describe('{view, v}');

-- Only changes of what is shown are sent, and HAVING lets rows in and out
CALL define('peaks', 'SELECT k, max(x) AS peak FROM m GROUP BY k HAVING count(*) > 1');
INSERT INTO m VALUES (jan('10:00'), 'a', 5);
CALL assert_exact();
SELECT history('view', 'peaks');
INSERT INTO m VALUES (jan('10:00'), 'a', 4);
CALL assert_exact();
INSERT INTO m VALUES (jan('10:00'), 'a', 3);
CALL assert_exact();
DELETE FROM m WHERE x < 5;
CALL assert_exact();
SELECT peek('view', 'peaks');
SELECT peek('view', 'v', 'filter', $$n > 1 AND b >= '2025-01-10'$$, 'columns', 'n', 'format', 'debezium');
SELECT take('view', 'v', 'columns', 'k');

-- A rebuild sends only what it changed
BEGIN;
TRUNCATE m;
INSERT INTO m VALUES (jan('10:00'), 'a', 5), (jan('09:00'), NULL, 1);
COMMIT;
CALL assert_exact();
SELECT take('view', 'v, peaks');

-- History is the store's, in key order, so a pending row comes once: in the stream
INSERT INTO m VALUES (jan('11:00'), 'a', 1), (jan('10:00'), repeat('long', 1000), 1);
CALL assert_exact();
INSERT INTO m VALUES (jan('12:00'), 'pending', 1);
SELECT left(message, 100) FROM history('view', 'v') message;
SELECT fold.stream_history('{view, v, filter, "k = ''a''", columns, n}', since => '2025-01-10 10:59', lsn => '1/2A');
SELECT count(*) FROM fold.stream_history('{view, v}', since => '-infinity');
SELECT count(*) FROM fold.stream_history('{view, v}', since => 'infinity');
SELECT fold.stream_history('{view, peaks}', since => '2025-01-10');
SELECT history('view', 'v', 'describe', 'on') LIMIT 1;

-- A cursor keeps its snapshot, through folds, savepoints and its transaction's end
BEGIN;
DECLARE pages CURSOR WITH HOLD FOR SELECT fold.stream_history('{view, v, columns, n}')::json->'key'->'b';
SAVEPOINT s;
FETCH 1 FROM pages;
RELEASE s;
SELECT fold.refresh('v');
COMMIT;
FETCH ALL FROM pages;
CLOSE pages;
DELETE FROM m WHERE k <> 'a' OR k IS NULL OR x = 1;
CALL assert_exact();
SELECT count(*) FROM take('view', 'v');

-- "emit final" gives a bucket when it closes, and then corrections.  One in the future stays open
INSERT INTO mp VALUES (jan('10:00'), 'a', 1), (jan('10:00'), 'b', -1);
CREATE TABLE mp_future PARTITION OF mp DEFAULT;
INSERT INTO mp VALUES ('2999-01-01', 'a', 1);
CALL define('final', hourly('mp') || ' HAVING sum(x) > 0');
SELECT peek('view', 'final', 'columns', 's');
SELECT take('view', 'final', 'columns', 's', 'emit', 'final');
INSERT INTO mp VALUES (jan('10:00'), 'a', -1), (jan('10:00'), 'b', 2), (jan('10:00'), 'c', 1), ('2999-01-01', 'a', 1);
CALL assert_exact();
INSERT INTO mp VALUES (jan('10:00'), 'c', 1);
CALL assert_exact();
SELECT message FROM take('view', 'final', 'columns', 's', 'emit', 'final') message ORDER BY message COLLATE "C";
SELECT history('view', 'final', 'columns', 's', 'emit', 'final');

-- Views whose key is hidden, or that have none
CALL define('hidden', 'SELECT count(*) AS n FROM m GROUP BY k');
CALL define('total', 'SELECT sum(x) AS s FROM m');
SELECT * FROM fold.stream_describe('{view, "hidden, total"}');
SELECT take('view', 'hidden, total');
SELECT peek('view', 'total', 'emit', 'final');
SELECT peek('table', 'total');
DROP VIEW hidden, total, peaks, final;
DELETE FROM queries WHERE view <> 'v'::regclass;

-- Renames lose nothing
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
CALL assert_exact();
ALTER VIEW v RENAME n TO rows;
ALTER VIEW v RENAME TO w;
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
CALL assert_exact();
SELECT take('view', 'w', 'columns', 'rows', 'filter', 'rows > 0');
ALTER VIEW w RENAME TO v;

-- VACUUM FULL of a store changes nothing.  REFRESH, which a restore runs, empties it
SELECT oid::regclass AS store FROM pg_class WHERE relname ~ '^store_\d+$' \gset
VACUUM FULL :store;
REFRESH MATERIALIZED VIEW :store;
SELECT history('view', 'v');
CALL assert_exact();
SELECT take('view', 'v');

-- History needs only SELECT on the view
CREATE ROLE regress_subscriber;
SET ROLE regress_subscriber;
SELECT history('view', 'v');
SELECT * FROM fold.stream_describe('{view, v}');
RESET ROLE;
GRANT SELECT ON v TO regress_subscriber;
SET ROLE regress_subscriber;
SELECT history('view', 'v');
RESET ROLE;
DROP OWNED BY regress_subscriber;
DROP ROLE regress_subscriber;

-- A view is dropped, and another takes its name and its store's
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
CALL assert_exact();
DROP VIEW v;
DELETE FROM queries;
SELECT peek('view', 'test.v', 'missing_ok', 'true', 'columns', 's');
CALL define('v', 'SELECT k, min(x) AS s FROM m GROUP BY k', build => false);
CALL assert_exact();
SELECT take('view', 'v', 'describe', 'true', 'columns', 's');

SELECT pg_drop_replication_slot('regress');
\i :srcdir/sql/include/teardown.sql
