--
-- Group keys of every kind.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- A NULL key is a group of its own, apart from the empty string
CALL define('v', hourly('m'));
INSERT INTO m VALUES (jan('10:00'), NULL, 1), (jan('10:00'), '', 2);
CALL assert_exact();
INSERT INTO m VALUES (jan('10:10'), NULL, 4);
CALL assert_exact();
SELECT * FROM v ORDER BY k;

-- A group with NULL keys can be recomputed
CALL define('peaks', hourly('m', 'max(x)'));
INSERT INTO m VALUES (NULL, NULL, 8), (NULL, NULL, 16), (NULL, 'a', 32);
CALL assert_exact();
DELETE FROM m WHERE x IN (4, 16);
CALL assert_exact();
SELECT * FROM peaks WHERE k IS NULL ORDER BY b;

-- Keys too long for an index entry or a page, that differ only at their ends
CALL start_afresh();
CREATE FUNCTION noise(bytes int) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(md5(i::text), '' ORDER BY i) FROM generate_series(1, bytes / 32) i);
CALL define('v', hourly('m', 'max(x)'));
INSERT INTO m SELECT jan('10:00'), noise(bytes) || ending, x
FROM unnest('{32,2016,2720,8192,100000}'::int[]) bytes, unnest('{a,b}'::text[]) ending, generate_series(1, 2) x;
INSERT INTO m VALUES (jan('10:00'), repeat('z', 100000), 1);
CALL assert_exact();
UPDATE m SET x = 0 WHERE x = 2 AND k LIKE '%a';
DELETE FROM m WHERE length(k) = 8193 AND k LIKE '%b';
INSERT INTO m VALUES (jan('10:00'), repeat('z', 100000), 2);
CALL assert_exact();
SELECT length(k), right(k, 1), n, s, max FROM v ORDER BY 1, 2;
SELECT n, s FROM v WHERE k = noise(100000) || 'b';

-- Keys that are equal but not identical make one group
CALL start_afresh();
CREATE TABLE t (num numeric, f float8, span interval, chr bpchar, doc jsonb);
CALL define('v', 'SELECT count(*) FROM t GROUP BY num, f, span, chr, doc');
INSERT INTO t VALUES (1.0, 0, '1 day', 'a', '1.0'), ('NaN', 'NaN', '1 month', '', '{}');
CALL assert_exact();
INSERT INTO t VALUES (1.00, '-0', '24 hours', 'a  ', '1'), ('NaN', '-NaN', '30 days', ' ', '{}');
CALL assert_exact();
TABLE v;
DELETE FROM t WHERE span::text IN ('1 day', '1 mon');
CALL assert_exact();
TABLE v;

-- Keys of many types, among them money, which has no hash, and xid, which has no order
CALL start_afresh();
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN code AS varchar(4) NOT NULL CHECK (VALUE <> '');
CREATE TYPE pair AS (a int, b text);
CREATE TABLE t (x int, flag bool, i2 int2, i8 int8, num numeric, cash money, tx xid, bits varbit, bytes bytea,
                id uuid, label name, arr int[], words text[], feel mood, dom code, duo pair, rng int4range,
                doc jsonb, addr inet, day date, tod timetz, vec tsvector);
CREATE PROCEDURE add_rows(first int, last int) LANGUAGE sql AS $$
    INSERT INTO t
    SELECT i, n > 1, n, n * 10000000000, n * 0.5, n::money, n::text::xid, n::bit(3), int4send(n),
           md5(n::text)::uuid, 'n' || n, ARRAY[n, NULL], string_to_array(repeat('w,', n), ','),
           (enum_range(NULL::mood))[n], coalesce('c' || n, 'none'), CASE WHEN n > 0 THEN ROW(nullif(n, 1), NULL)::pair END,
           int4range(0, n), jsonb_build_object('n', n), inet '10.0.0.0' + n, date '2025-01-01' + n,
           timetz '12:00+02' + n * interval '1 min', ('w' || n)::tsvector
    FROM generate_series(first, last) i, LATERAL (SELECT nullif(i % 5, 4)) s(n)
$$;
CALL add_rows(1, 3);
DO $$
DECLARE
    keys text[] := ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 1);
    key text;
BEGIN
    FOREACH key IN ARRAY keys LOOP
        CALL define('by_' || key, format('SELECT %s, count(*), max(x) FROM t GROUP BY 1', key));
    END LOOP;
END $$;
CALL define('by_sortable', 'SELECT cash, feel, duo, arr, dom, count(*), max(x) FROM t GROUP BY 1, 2, 3, 4, 5');
CALL define('by_hashable', 'SELECT tx, feel, rng, count(*), sum(x) FROM t GROUP BY 1, 2, 3');
SELECT count(*) FROM fold.views;
CALL add_rows(4, 20);
CALL assert_exact();
DELETE FROM t WHERE x > 15 OR x % 5 = 2;
CALL assert_exact();
SELECT * FROM by_duo ORDER BY 1;

-- An enum's labels can be renamed and added to
ALTER TYPE mood RENAME VALUE 'sad' TO 'low';
ALTER TYPE mood ADD VALUE 'grim' BEFORE 'low';
UPDATE t SET feel = 'grim' WHERE x = 1;
CALL assert_exact();
SELECT * FROM by_feel ORDER BY 1;

-- Columns that depend on the primary key need no equality
CALL start_afresh();
CREATE TABLE t (id int PRIMARY KEY, doc json, place point, x int);
CALL define('v', 'SELECT id, doc, place, sum(x) FROM t GROUP BY id');
INSERT INTO t VALUES (1, '{"a": 1}', '(1,2)', 1), (2, NULL, NULL, 2);
CALL assert_exact();
UPDATE t SET doc = '{"a":  2}' WHERE id = 1;
UPDATE t SET place = '(3,4)' WHERE id = 2;
SELECT * FROM v ORDER BY id;
CALL assert_exact();
UPDATE t SET doc = '[]' WHERE id = 1;
UPDATE t SET doc = '{"a":  2}', x = 5 WHERE id = 1;
DELETE FROM t WHERE id = 2;
CALL assert_exact();
TABLE v;

-- Nor do results; and a key with no equality is refused just as in a plain query
CALL start_afresh();
CALL define('v', $$
    SELECT k, json_build_object('n', count(*)) AS doc, point(min(x), max(x)) AS place FROM m GROUP BY k
$$);
CALL define('lists', 'SELECT k, json_agg(x ORDER BY id) FROM m GROUP BY k');
INSERT INTO m (k, x) VALUES ('a', 1), ('a', 2);
CALL assert_exact();
UPDATE m SET x = x * 10;
CALL assert_exact();
SELECT * FROM v JOIN lists USING (k);
SELECT fold.create_view('bad', 'SELECT to_json(k), count(*) FROM m GROUP BY 1');

-- With no keys there is one row, even for an empty table, unless HAVING removes it
CALL start_afresh();
CALL define('v', 'SELECT count(*), sum(x), max(x) FROM m');
CALL define('several', 'SELECT count(*) FROM m HAVING count(*) > 1');
CALL define('constant', 'SELECT 1 AS one, count(*) FROM m GROUP BY 1');
TABLE v;
INSERT INTO m (x) VALUES (1), (2);
CALL assert_exact();
TABLE v;
DELETE FROM m;
TABLE v;
CALL assert_exact();
TABLE v;
TABLE several;

-- A view may use none of its table's columns, or have no aggregate
CALL start_afresh();
CALL define('v', 'SELECT count(*) FROM m');
INSERT INTO m (k) VALUES ('a'), ('a'), ('b');
UPDATE m SET k = 'c' WHERE k = 'b';
SELECT pending_rows FROM fold.views;
CALL assert_exact();
CALL define('names', 'SELECT k FROM m GROUP BY k');
DELETE FROM m WHERE id IN (1, 3);
CALL assert_exact();
TABLE names;

-- More columns than a function has arguments, and more keys than an index has columns
CALL start_afresh();
SELECT string_agg(format('c%s int DEFAULT %1$s', i), ', ') AS columns,
       string_agg(format('sum(c%s) AS s%1$s', i), ', ') AS sums,
       string_agg('c' || i, ', ') FILTER (WHERE i <= 99) AS most_keys,
       string_agg('c' || i, ', ') AS all_keys
FROM generate_series(1, 130) i \gset
CREATE TABLE wide (:columns);
CALL define('sums', format('SELECT c1, %s FROM wide GROUP BY c1', :'sums'));
CALL define('most_keys', format('SELECT %s, count(*) FROM wide GROUP BY %1$s', :'most_keys'));
SELECT fold.create_view('too_many', format('SELECT %s, count(*) FROM wide GROUP BY %1$s', :'all_keys'));
INSERT INTO wide (c1, c40, c130) VALUES (1, 1, 1), (1, 1, NULL), (1, 2, 3), (2, 2, 4);
CALL assert_exact();
UPDATE wide SET c130 = 10 WHERE c130 IS NULL;
DELETE FROM wide WHERE c1 = 2;
CALL assert_exact();
SELECT c1, s2, s40, s130 FROM sums;

\i :srcdir/sql/include/teardown.sql
