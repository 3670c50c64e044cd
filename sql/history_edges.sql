--
-- Retiring rows among foreign keys, triggers, odd partitions and odd types.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- A pair of rows from two partitions that go together counts once.
INSERT INTO mp VALUES (jan('10:00'), 'a', 1), (feb('10:00'), 'a', 2);
CALL define('pairs', 'SELECT k, count(*) AS n FROM mp_jan JOIN mp_feb USING (k) GROUP BY 1');
SELECT fold.retire('mp', '2025-03-01Z', 'ts');
SELECT *, fold.verify('pairs') FROM pairs;

-- A partition's own policy does not apply to the view, and must not hide rows from its history.
CALL start_afresh();
CREATE ROLE regress_fold_owner;
ALTER TABLE mp OWNER TO regress_fold_owner;
ALTER TABLE mp_jan OWNER TO regress_fold_owner;
INSERT INTO mp VALUES (jan('10:00'), 'a', 1), (jan('10:00'), 'b', 2);
CALL define('v', hourly('mp'));
ALTER TABLE mp_jan ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY only_a ON mp_jan USING (k = 'a');
SET ROLE regress_fold_owner;
SELECT fold.retire('mp_jan');
RESET ROLE;
SELECT fold.retire('mp_jan');
SELECT sum(s), fold.verify('v') FROM v;

-- Without its history, a view is just its query again.
DROP TABLE fold_history.history_1;
SELECT count(*), fold.verify('v') FROM v;
CALL start_afresh();
DROP ROLE regress_fold_owner;

-- A cascade may take rows that only a join of the two tables counts.
CREATE TABLE orders (id int PRIMARY KEY, ts timestamptz);
CREATE TABLE items (id int REFERENCES orders ON DELETE CASCADE, ts timestamptz, x int);
INSERT INTO orders VALUES (1, jan('10:00')), (2, jan('11:00')), (3, jan('12:00'));
INSERT INTO items SELECT id, ts, 10 ^ id FROM orders;
CALL define('joined', 'SELECT sum(x) FROM orders JOIN items USING (id)');
SELECT fold.retire('orders', jan('10:30'), 'ts');
SELECT *, fold.verify('joined') FROM joined;

CALL define('alone', 'SELECT sum(x) FROM items');
SELECT fold.retire('orders', jan('11:30'), 'ts');
SELECT fold.retire('items', jan('11:30'), 'ts');
SELECT fold.retire('orders', jan('11:30'), 'ts');
SELECT *, fold.verify('joined'), fold.verify('alone') FROM joined, alone;

-- A retirement within a retirement.
DROP VIEW joined;
CALL define('counted', 'SELECT count(*) FROM orders');
CREATE FUNCTION items_first() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM fold.retire('items', 'infinity', 'ts');
    RETURN NULL;
END $$;
CREATE TRIGGER items_first BEFORE DELETE ON orders EXECUTE FUNCTION items_first();
SELECT fold.retire('orders', 'infinity', 'ts');
SELECT *, fold.verify('counted'), fold.verify('alone') FROM counted, alone;

--
-- Partitions of partitions with their columns in other orders, TOASTed values, and little memory.
--
CALL start_afresh();
CREATE DOMAIN price AS numeric(8, 2) NOT NULL CHECK (VALUE > 0);
CREATE DOMAIN moment AS timestamptz NOT NULL;
CREATE TYPE mood AS ENUM ('glad', 'sad');
CREATE TYPE pair AS (a int, b text);
CREATE TABLE odd (gone int, ts moment, p price, c char(3), bits bit(3), j json, big text, e mood, pr pair,
                  list int[], i int) PARTITION BY LIST (e);
ALTER TABLE odd DROP gone;
CREATE TABLE glad (i int, list int[], pr pair, e mood, big text, j json, bits bit(3), c char(3), p price,
                   ts moment) PARTITION BY RANGE (ts);
CREATE TABLE glad_early PARTITION OF glad FOR VALUES FROM (MINVALUE) TO ('2025-01-12Z');
CREATE TABLE glad_other PARTITION OF glad DEFAULT;
ALTER TABLE odd ATTACH PARTITION glad FOR VALUES IN ('glad');
CREATE TABLE other PARTITION OF odd DEFAULT;
INSERT INTO odd
SELECT jan('10:00') + i * interval '1 minute', 1 + i % 7, 'x' || i % 3, (i % 8)::bit(3), to_json(i % 5),
       CASE WHEN i % 2000 < 2 THEN (SELECT string_agg(md5((g + i % 2)::text), '') FROM generate_series(1, 400) g)
            ELSE 't' || i % 4 END,
       (enum_range(NULL::mood))[1 + i % 2], (i % 2, 'z')::pair, ARRAY[i % 3], i
FROM generate_series(1, 5000) i;
CREATE TABLE twin AS TABLE odd;
CREATE PROCEDURE define_twice(name text, query text) LANGUAGE sql AS $$
    CALL define(name, query);
    UPDATE queries SET query = replace(query, 'FROM odd', 'FROM twin') WHERE view = name::regclass;
$$;

CREATE FUNCTION take_away(numeric, numeric) RETURNS numeric LANGUAGE sql IMMUTABLE STRICT RETURN $1 - $2;
CREATE AGGREGATE registered(numeric) (sfunc = numeric_add, stype = numeric);
CREATE AGGREGATE combined(numeric) (sfunc = numeric_add, stype = numeric, combinefunc = numeric_add, initcond = '0');
SELECT fold.register_aggregate('registered(numeric)', merge => 'numeric_add(numeric, numeric)',
                               subtract => 'take_away(numeric, numeric)');

SET maintenance_work_mem = '1MB';
SET work_mem = '64kB';
CALL define_twice('states', $$
    SELECT fold.bucket('1 day', ts) AS b, p, c, bits, max(big) AS big, max(e) AS e, max(list) AS list, combined(p),
           count(DISTINCT big) AS bigs, count(DISTINCT pr) AS pairs, mode() WITHIN GROUP (ORDER BY p),
           fold.last(big, i), bit_or(bits), registered(p)
    FROM odd GROUP BY 1, 2, 3, 4$$);
CALL define_twice('cubed', $$
    SELECT big, pr, list, e, sum(p), percentile_disc(0.5) WITHIN GROUP (ORDER BY i), avg(DISTINCT i)
    FROM odd GROUP BY CUBE (big, pr), list, e$$);
CALL define_twice('copies', 'SELECT j, p, i % 4000 AS h, i % 2 AS k FROM odd');
CALL define_twice('minutes', $$
    SELECT fold.bucket('1 minute', ts) AS b, max(i), count(DISTINCT c) FROM odd GROUP BY 1 HAVING max(i) % 2 = 0$$);
SELECT fold.retire('odd', '2025-01-13 03:00Z');
CALL assert_exact(false);
DELETE FROM twin WHERE i IN (SELECT i FROM odd);
TRUNCATE odd;
SET client_min_messages = warning;
CALL assert_exact(false);

-- Without its recipe, an aggregate's states would be of no use.
DROP FUNCTION take_away CASCADE;
DROP VIEW fold_data.recipe_1;
SELECT fold.verify('states');
DROP VIEW states;
DROP FUNCTION take_away CASCADE;
RESET client_min_messages;

--
-- TRUNCATE triggers may read a partition, and write to it once it is empty.
--
CALL start_afresh();
INSERT INTO mp VALUES (jan('10:00'), 'a', 1), (feb('10:00'), 'a', 2);
CALL define('v', hourly('mp'));
CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE TG_ARGV[0];
    RETURN NULL;
END $$;
CREATE TRIGGER meddle BEFORE TRUNCATE ON mp_jan EXECUTE FUNCTION run('DELETE FROM mp_jan');
SELECT fold.retire('mp_jan');
CREATE OR REPLACE TRIGGER meddle AFTER TRUNCATE ON mp_jan EXECUTE FUNCTION run('UPDATE mp_feb SET x = 4');
SELECT fold.retire('mp', '2025-03-01Z');
CREATE OR REPLACE TRIGGER meddle BEFORE TRUNCATE ON mp_jan EXECUTE FUNCTION run('SELECT fold.refresh(''v'')');
SELECT fold.retire('mp_jan');
CREATE OR REPLACE TRIGGER meddle BEFORE TRUNCATE ON mp_jan EXECUTE FUNCTION run('SELECT fold.retire(''mp'', ''2025-01-20Z'')');
SELECT fold.retire('mp_jan');
CREATE OR REPLACE TRIGGER meddle BEFORE TRUNCATE ON mp_jan EXECUTE FUNCTION run('INSERT INTO m (ts, k, x) SELECT ts, k, x FROM mp_jan');
CREATE TRIGGER refill AFTER TRUNCATE ON mp_jan EXECUTE FUNCTION run('INSERT INTO mp_jan SELECT ts, k, 8 FROM m');
SELECT fold.retire('mp', '2025-03-01Z');
SELECT sum(s), fold.verify('v'), (SELECT x FROM m) AS archived, (SELECT x FROM mp) AS raw FROM v;

-- Nor may a trigger fold rows that have left the table and are not yet in history.
CREATE TRIGGER hurry AFTER DELETE ON mp_jan EXECUTE FUNCTION run('SELECT fold.refresh(''v'')');
SELECT fold.retire('mp', '2025-01-20Z');

-- It can read stored groups, but not untrusted ones.
CREATE OR REPLACE TRIGGER hurry AFTER DELETE ON mp_jan EXECUTE FUNCTION run('CREATE TABLE seen AS TABLE v');
ALTER TABLE mp ENABLE TRIGGER ALL;
\set SHOW_CONTEXT never
SELECT fold.retire('mp', '2025-01-20Z');
DO $$BEGIN PERFORM fold.refresh('v'); END$$;
SELECT fold.retire('mp', '2025-01-20Z');
SELECT sum(s) FROM seen;

\i :srcdir/sql/include/teardown.sql
