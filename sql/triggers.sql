--
-- Users' triggers and foreign keys that change or read a table while it is being changed.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- A trigger that updates the new row leaves only the final group, whether it fires first or last
CALL define('v', hourly('m', 'max(x)'));
CREATE FUNCTION move_to_z() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE m SET k = 'z' WHERE id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER "!first" AFTER INSERT ON m FOR EACH ROW EXECUTE FUNCTION move_to_z();
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
TABLE v;
CALL assert_exact();
ALTER TRIGGER "!first" ON m RENAME TO "~last";
INSERT INTO m VALUES (jan('10:00'), 'a', 2), (jan('10:00'), 'b', 4);
TABLE v;
CALL assert_exact();
SELECT stored_groups FROM fold.views;

-- The view counts what a BEFORE trigger makes of a row, and not the rows that it skips
CALL start_afresh();
CALL define('v', 'SELECT k, sum(x) FROM m GROUP BY k');
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.k := coalesce('id ' || nullif(NEW.id, 1), lower(NEW.k));
    RETURN CASE WHEN NEW.x > 0 THEN NEW END;
END $$;
CREATE TRIGGER tidy BEFORE INSERT OR UPDATE ON m FOR EACH ROW EXECUTE FUNCTION tidy();
INSERT INTO m (k, x) VALUES ('A', 1), ('B', -1);
TABLE v;
UPDATE m SET id = 7;
TABLE v;
CALL assert_exact();

-- Triggers of every kind read the view as they read the table
CALL start_afresh();
CALL define('v', 'SELECT sum(x) AS s FROM m');
CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% %: view %, table %', TG_NAME, TG_OP, (TABLE v), (SELECT sum(x) FROM m);
    RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER before_row BEFORE INSERT OR DELETE ON m FOR EACH ROW EXECUTE FUNCTION look();
CREATE TRIGGER "!first" AFTER INSERT OR DELETE ON m FOR EACH ROW EXECUTE FUNCTION look();
CREATE TRIGGER "~last" AFTER INSERT OR DELETE ON m FOR EACH ROW EXECUTE FUNCTION look();
CREATE TRIGGER "!statement" AFTER INSERT OR DELETE OR TRUNCATE ON m EXECUTE FUNCTION look();
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON m INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION look();
INSERT INTO m (x) VALUES (1), (2);
CALL assert_exact();
DELETE FROM m WHERE x = 1;
CALL assert_exact();
TRUNCATE m;
CALL assert_exact();

-- So does a TRUNCATE trigger of a parent, or of another table in the same command
CALL start_afresh();
INSERT INTO mp VALUES (jan('10:00'), 'a', 1);
CALL define('v', 'SELECT sum(x) AS s FROM mp');
CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% %: view %, table %', TG_WHEN, TG_TABLE_NAME, (TABLE v), (SELECT sum(x) FROM mp);
    RETURN NULL;
END $$;
CREATE TRIGGER look AFTER TRUNCATE ON m EXECUTE FUNCTION look();
CREATE TRIGGER look AFTER TRUNCATE ON mp EXECUTE FUNCTION look();
CREATE TRIGGER "~last" BEFORE TRUNCATE ON mp_feb EXECUTE FUNCTION look();
TRUNCATE m, mp;
CALL assert_exact();

-- So does a function that the statement calls
CALL start_afresh();
CALL define('v', 'SELECT count(*) AS n FROM m');
CREATE FUNCTION rows_so_far() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (TABLE v); END';
INSERT INTO m (x) SELECT rows_so_far() FROM generate_series(1, 3) RETURNING x, rows_so_far();
CALL assert_exact();

-- A fold is refused while the log is behind the table
CREATE FUNCTION fold_now() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM fold.refresh('v');
    RETURN NULL;
END $$;
CREATE TRIGGER "!first" AFTER INSERT ON m FOR EACH ROW EXECUTE FUNCTION fold_now();
\set SHOW_CONTEXT never
INSERT INTO m (x) VALUES (1), (2);
\set SHOW_CONTEXT errors
CALL assert_exact();

-- So is one just before a TRUNCATE, which would trust the rows that are about to go
CREATE TRIGGER "~last" BEFORE TRUNCATE ON m EXECUTE FUNCTION fold_now();
TRUNCATE m;
TABLE v;
CALL assert_exact();

-- A deferred trigger's writes are logged with their commit
CALL start_afresh();
CALL define('v', 'SELECT k, sum(x) FROM m GROUP BY k');
CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO m (k, x) VALUES ('echo', NEW.x);
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER echo AFTER INSERT ON m INITIALLY DEFERRED
FOR EACH ROW WHEN (NEW.k <> 'echo') EXECUTE FUNCTION echo();
INSERT INTO m (k, x) VALUES ('a', 1), ('a', 2);
SELECT * FROM v ORDER BY k;
CALL assert_exact();

-- Foreign keys that cascade into the table
CALL start_afresh();
CREATE TABLE names (k text PRIMARY KEY);
ALTER TABLE m ADD FOREIGN KEY (k) REFERENCES names ON DELETE CASCADE ON UPDATE CASCADE;
CALL define('v', hourly('m'));
INSERT INTO names VALUES ('a'), ('b'), ('c');
INSERT INTO m VALUES (jan('10:00'), 'a', 1), (jan('10:00'), 'b', 2), (jan('10:00'), 'b', 4), (jan('10:00'), 'c', 8);
CALL assert_exact();
DELETE FROM names WHERE k <> 'b';
UPDATE names SET k = 'z';
TABLE v;
CALL assert_exact();
TRUNCATE names CASCADE;
TABLE v;
CALL assert_exact();

-- Foreign keys that cascade within the table
CALL start_afresh();
CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree ON DELETE CASCADE,
                   friend int REFERENCES tree ON DELETE SET NULL);
CALL define('v', 'SELECT friend, count(*), max(id) FROM tree GROUP BY friend');
INSERT INTO tree VALUES (1, NULL, NULL), (2, 1, 1), (3, 2, 1), (4, NULL, 3), (5, 4, 4);
CALL assert_exact();
DELETE FROM tree WHERE id = 1;
SELECT * FROM v ORDER BY friend;
CALL assert_exact();

\i :srcdir/sql/include/teardown.sql
