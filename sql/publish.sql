--
-- fold.publish
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

CREATE TABLE audit (id serial, line text);
GRANT ALL ON audit, audit_id_seq TO PUBLIC;
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO test.audit (line) VALUES (left(concat_ws(' ', TG_OP, OLD, NEW), 100));
    RETURN NULL;
END $$;

CREATE PROCEDURE publish(name text, query text) LANGUAGE plpgsql AS $$
BEGIN
    CALL define(name, query);
    PERFORM fold.publish(name, name || '_t');
    EXECUTE format('CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON %s_t
                    FOR EACH ROW EXECUTE FUNCTION audit()', name);
END $$;

-- Fold, compare the view's table with it, and show what the table's trigger has seen.
CREATE FUNCTION follow(view regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    faults bigint;
BEGIN
    CALL assert_exact();
    EXECUTE format(
        'WITH a AS (SELECT ROW(r.*)::text FROM %s r), b AS (SELECT ROW(r.*)::text FROM %s r)
         SELECT count(*) FROM ((TABLE a EXCEPT ALL TABLE b) UNION ALL (TABLE b EXCEPT ALL TABLE a)) d',
        view, (SELECT published_table FROM fold.views WHERE view_name = view)) INTO faults;
    IF faults > 0 THEN
        RETURN NEXT format('%s row(s) differ', faults);
    END IF;
    RETURN QUERY WITH seen AS (DELETE FROM audit RETURNING line)
                 SELECT line FROM seen ORDER BY line COLLATE "C";
END $$;
\pset tuples_only on

-- The table is full at once, and then sees just the real changes
INSERT INTO m VALUES (jan('10:00'), 'a', 1), (jan('10:00'), 'b', 2), (NULL, NULL, 3);
CALL publish('v', 'SELECT k, max(x) AS peak FROM m GROUP BY k HAVING max(x) < 100');
SELECT * FROM v_t ORDER BY k;
SELECT relkind, relreplident FROM pg_class WHERE oid = 'v_t'::regclass;
INSERT INTO m (k, x) VALUES ('a', 0), ('b', 5), (NULL, 6), ('c', 7), ('hidden', 100);
SELECT follow('v');
UPDATE m SET x = 5.0 WHERE x = 5;
DELETE FROM m WHERE k = 'c';
UPDATE m SET x = 106 - x WHERE x IN (6, 100);
SELECT follow('v');

-- A rebuild that changes nothing is not seen, and TRUNCATE comes as deletes
ALTER TABLE m DISABLE TRIGGER ALL;
ALTER TABLE m ENABLE TRIGGER ALL;
SELECT follow('v');
REFRESH MATERIALIZED VIEW fold_data.store_1;
DELETE FROM m WHERE k = 'a';
SELECT follow('v');
TRUNCATE m;
SELECT follow('v');

-- Keys too long to index, in rows long enough to be TOASTed
INSERT INTO m (k, x)
SELECT string_agg(md5(i || '.' || j), ''), i FROM generate_series(1, 2) i, generate_series(1, 400) j GROUP BY i;
SELECT left(line, 20) FROM follow('v') line;
UPDATE m SET x = 9 WHERE x = 1;
DELETE FROM m WHERE x = 2;
SELECT left(line, 20) FROM follow('v') line;
TRUNCATE m;
INSERT INTO m (k, x) VALUES ('a', 1), ('b', 2), ('c', 3);
SELECT count(*) FROM follow('v');

-- Stray changes are undone; users' own columns and indexes are kept
ALTER TABLE v_t ADD remark text DEFAULT 'new';
CREATE UNIQUE INDEX ON v_t (peak);
UPDATE v_t SET remark = 'mine' WHERE k = 'b';
UPDATE m SET x = 4 WHERE k = 'b';
INSERT INTO m (k, x) VALUES ('d', 2);
SELECT fold.refresh('v');
SET enable_seqscan = off;
SELECT * FROM v_t WHERE peak > 0 ORDER BY peak;
RESET enable_seqscan;
ALTER TABLE v_t DROP remark;
DELETE FROM v_t WHERE k = 'a';
UPDATE v_t SET peak = 50 WHERE k = 'b';
INSERT INTO v_t VALUES ('stray', 60), ('c', 70);
TRUNCATE audit;
SELECT follow('v');
TRUNCATE v_t;
SELECT follow('v');
SET session_replication_role = replica;
DELETE FROM v_t WHERE k = 'a';
RESET session_replication_role;
SELECT follow('v');

-- So are those made behind our triggers
ALTER TABLE v_t DISABLE TRIGGER ALL;
SELECT follow('v');
DELETE FROM v_t WHERE k = 'a';
UPDATE m SET x = 8 WHERE k = 'a';
SELECT follow('v');
INSERT INTO v_t VALUES ('stray', 60);
ALTER TABLE v_t ENABLE TRIGGER ALL;
SELECT follow('v');

-- A failure leaves the table as it was, and the view exact; the table then catches up
INSERT INTO m (k, x) VALUES ('e', 2), ('f', 20);
SELECT follow('v');
SELECT state, last_error FROM fold.views;
DELETE FROM m WHERE k = 'd';
SELECT follow('v');
SELECT state, last_error FROM fold.views;

-- Triggers see an exact view and transition tables, and may not fold
CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'added %, total %', (SELECT count(*) FROM added), (SELECT sum(peak) FROM test.v);
    IF EXISTS (SELECT FROM added WHERE k = 'fold') THEN
        PERFORM fold.refresh('test.v');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER look AFTER INSERT ON v_t REFERENCING NEW TABLE AS added EXECUTE FUNCTION look();
INSERT INTO m (k, x) VALUES ('g', 30), ('h', 31);
SELECT follow('v');
INSERT INTO m (k, x) VALUES ('fold', 32);
SELECT fold.refresh('v');
DROP TRIGGER look ON v_t;
SELECT follow('v');

-- Renames are followed, the view's columns are protected, and publishing again repairs
ALTER TABLE v_t RENAME peak TO "The Peak";
ALTER TABLE v_t RENAME TO "V T";
UPDATE m SET x = 33 WHERE k = 'fold';
SELECT follow('v');
\set VERBOSITY terse
ALTER TABLE "V T" DROP k;
ALTER TABLE "V T" ALTER k TYPE varchar;
\set VERBOSITY default
DROP INDEX v_t_row_hash_idx;
DELETE FROM m WHERE k = 'fold';
SELECT follow('v');
SELECT fold.publish('v', '"V T"');
SELECT follow('v');

-- What is refused
SELECT fold.publish('v', 'other');
SELECT fold.publish('v', NULL);
SELECT fold.publish('m', 'other');
SELECT fold.unpublish('v'), fold.unpublish('v');
SELECT fold.publish('v', 'm');
SELECT fold.publish('v', 'pg_temp.t');
SELECT fold.publish('v', '');

-- Whichever goes first, nothing of ours is left on the other
CREATE VIEW attachments AS
SELECT tgrelid::regclass::text AS name FROM pg_trigger WHERE tgname LIKE 'pg_fold_published%' UNION
SELECT tablename FROM pg_indexes WHERE indexdef LIKE '%row_hash%' UNION
SELECT name FROM internals WHERE name LIKE 'published%';
SELECT count(*) FROM "V T";
TABLE attachments;
SELECT fold.publish('v', 't');
DROP TABLE t;
TABLE attachments;
INSERT INTO m (k, x) VALUES ('i', 1);
CALL assert_exact();
SELECT fold.publish('v', 't');
DROP VIEW v;
DELETE FROM queries;
TABLE attachments;
SELECT count(*) FROM t;

-- Hidden keys, and so rows that are alike
TRUNCATE m;
CALL publish('alike', 'SELECT count(*) AS n FROM m GROUP BY k');
INSERT INTO m (k) SELECT i FROM generate_series(1, 3000) i;
SELECT line, count(*) FROM follow('alike') line GROUP BY 1 ORDER BY 1;
INSERT INTO m (k) SELECT i FROM generate_series(1, 2000) i;
DELETE FROM m WHERE k::int > 2990;
SELECT line, count(*) FROM follow('alike') line GROUP BY 1 ORDER BY 1;
INSERT INTO alike_t VALUES (1), (1);
TRUNCATE audit;
SELECT line, count(*) FROM follow('alike') line GROUP BY 1 ORDER BY 1;
DROP VIEW alike;
DELETE FROM queries;

-- No keys
TRUNCATE m;
CALL publish('total', 'SELECT sum(x) AS s FROM m');
INSERT INTO m (x) VALUES (1);
SELECT follow('total');
DROP VIEW total;
DELETE FROM queries;

-- A fold that fails part way publishes none of what it had done
TRUNCATE m;
CALL publish('ratio', $$SELECT ts::date AS day, 12 / sum(x)::int AS r FROM m GROUP BY 1$$);
CALL define('sibling', 'SELECT count(*) FROM m');
INSERT INTO m (ts, x) VALUES (jan('10:00'), 1), (feb('10:00'), 0);
SELECT fold.refresh('sibling');
TABLE ratio_t;
UPDATE m SET x = 4 WHERE x = 0;
SELECT follow('ratio');
DROP VIEW ratio, sibling;
DELETE FROM queries;

-- A column that cannot be compared brings a primary key
CALL publish('documents', 'SELECT k, (''['' || count(*) || '']'')::json AS doc FROM m GROUP BY k');
INSERT INTO m (k) VALUES (NULL), ('a');
SELECT fold.refresh('documents');
SELECT * FROM documents_t ORDER BY k;
DROP VIEW documents;
TRUNCATE audit;
DELETE FROM queries;

-- The table is the view's owner's, whose rights its triggers have
CREATE ROLE regress_fold_owner;
CREATE ROLE regress_fold_other;
GRANT SELECT, TRIGGER ON m TO regress_fold_owner, regress_fold_other;
SET ROLE regress_fold_owner;
CALL publish('owned', 'SELECT count(*) FROM m');
CREATE FUNCTION who() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'as %', current_user;
    RETURN NULL;
END $$;
CREATE TRIGGER who AFTER UPDATE ON owned_t EXECUTE FUNCTION who();
SET ROLE regress_fold_other;
SELECT fold.publish('owned', 'stolen');
SELECT fold.unpublish('owned');
DROP TABLE owned_t;
RESET ROLE;
INSERT INTO m DEFAULT VALUES;
SELECT follow('owned');
ALTER VIEW owned OWNER TO regress_fold_other;
INSERT INTO m DEFAULT VALUES;
SELECT follow('owned');
DROP OWNED BY regress_fold_other;
DROP OWNED BY regress_fold_owner;
DROP ROLE regress_fold_owner, regress_fold_other;
TABLE attachments;

\i :srcdir/sql/include/teardown.sql
