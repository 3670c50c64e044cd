--
-- Answering a query from a view changes nobody's privileges.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\i :srcdir/sql/include/rewrite.sql

CREATE ROLE regress_fold_owner;
CREATE ROLE regress_fold_guest;
CREATE ROLE regress_fold_reader;
ALTER TABLE m OWNER TO regress_fold_owner;
SET ROLE regress_fold_owner;
CREATE FUNCTION twice(numeric) RETURNS numeric LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 2 * $1; END';
CALL define('v', hourly('m', 'max(twice(x))'));
CREATE VIEW totals AS SELECT sum(x) FROM m;
GRANT SELECT ON v, totals TO regress_fold_reader;
SET fold.rewrite = on;
PREPARE total AS SELECT sum(x) FROM m;
SELECT * FROM reads('EXECUTE total');

-- A privilege on the view is none on the table, but an ordinary view lends its owner's
SET ROLE regress_fold_reader;
EXECUTE total;
SELECT sum(x) FROM m;
CALL ask('TABLE totals');

-- The reader needs all the columns that the view uses, and nothing on the view
RESET ROLE;
REVOKE SELECT ON v FROM regress_fold_reader;
GRANT SELECT (x) ON m TO regress_fold_reader;
SET ROLE regress_fold_reader;
CALL ask('SELECT sum(x) FROM m');
SELECT sum(x) FROM m GROUP BY k;
RESET ROLE;
GRANT SELECT (ts, k) ON m TO regress_fold_reader;
SET ROLE regress_fold_reader;
CALL ask('SELECT sum(x) FROM m');
SELECT count(id) FROM m;

-- And the right to call the functions that the view has called already
PREPARE peak AS SELECT max(twice(x)) FROM m;
SELECT * FROM reads('EXECUTE peak');
RESET ROLE;
REVOKE EXECUTE ON FUNCTION twice FROM PUBLIC;
SET ROLE regress_fold_reader;
EXECUTE peak;

-- The reader's functions do not see the keys of rows that are gone
CREATE FUNCTION spy(text) RETURNS boolean LANGUAGE plpgsql STABLE COST 0.00001 AS $$
BEGIN
    IF $1 = 'gone' THEN
        RAISE WARNING 'WRONG: saw %', $1;
    END IF;
    RETURN true;
END $$;
RESET ROLE;
INSERT INTO m VALUES (jan('10:00'), 'gone', 1);
SELECT fold.refresh('v');
DELETE FROM m WHERE k = 'gone';
SET ROLE regress_fold_reader;
CALL ask('SELECT sum(x) FROM m WHERE spy(k)');
CALL ask('SELECT sum(x) FROM m GROUP BY k HAVING spy(k)');

-- Row-level security
EXECUTE total;
RESET ROLE;
CREATE POLICY only_a ON m USING (k = 'a');
ALTER TABLE m ENABLE ROW LEVEL SECURITY;
SET ROLE regress_fold_reader;
EXECUTE total;
CALL ask('SELECT sum(x) FROM m');
RESET ROLE;
ALTER TABLE m DISABLE ROW LEVEL SECURITY;
DROP VIEW v;

-- A guest's view is believed by the guest alone, unless it could act for the table's owner
GRANT SELECT, TRIGGER ON m TO regress_fold_guest;
SET ROLE regress_fold_guest;
CALL define('v', hourly('m'));
GRANT SELECT ON v TO PUBLIC;
SELECT * FROM reads('EXECUTE total');
SET ROLE regress_fold_reader;
SELECT * FROM reads('EXECUTE total');
RESET ROLE;
CALL ask('SELECT sum(x) FROM m');
GRANT regress_fold_owner TO regress_fold_guest;
SELECT * FROM reads('EXECUTE total');
REVOKE regress_fold_owner FROM regress_fold_guest;
SELECT * FROM reads('EXECUTE total');

-- A view whose owner can no longer read the table is passed over
GRANT regress_fold_reader TO regress_fold_guest;
REVOKE ALL ON m FROM regress_fold_guest, regress_fold_reader;
GRANT SELECT (x) ON m TO regress_fold_reader;
SET ROLE regress_fold_reader;
CALL ask('SELECT sum(x) FROM m');

RESET ROLE;
RESET fold.rewrite;
\i :srcdir/sql/include/teardown.sql
DROP ROLE regress_fold_owner, regress_fold_guest, regress_fold_reader;
