--
-- Views with no aggregate, DISTINCT and grouping sets.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

INSERT INTO m VALUES (jan('10:00'), 'a', 1), (jan('10:00'), 'a', 1), (jan('10:00'), 'a', 1.0),
                     (jan('11:00'), NULL, NULL), (jan('11:00'), NULL, NULL), (jan('12:00'), 'b', -1);
CALL define('rows', $$SELECT ts, k, x, x * 2 AS twice FROM m WHERE x IS DISTINCT FROM -1$$);
CALL define('no_equality', $$SELECT json_build_array(k) AS j FROM m$$);
CALL define('long', $$SELECT repeat(md5(k), 200) AS k, 1 AS one FROM m$$);
CALL define('both', $$SELECT k FROM m UNION ALL SELECT k FROM mp UNION ALL SELECT k FROM m WHERE x > 0$$);
CALL define('once', $$SELECT DISTINCT k, x IS NULL AS blank FROM m$$);
CALL define('of_rows', $$SELECT k, count(*) AS n, max(twice) > 2 AS big FROM rows GROUP BY 1$$);
CALL assert_exact(false);
SELECT * FROM rows ORDER BY 1, x::text;

-- More copies, fewer, and none.
INSERT INTO m SELECT jan('10:00'), 'a', 1 FROM generate_series(1, 3);
INSERT INTO mp SELECT jan('10:00'), 'a', 1 FROM generate_series(1, 2);
CALL assert_exact(false);
DELETE FROM m WHERE id IN (1, 2, 7, 8);
CALL assert_exact(false);
SELECT count(*) FROM rows WHERE k = 'a';
DELETE FROM m WHERE k IS NULL;
UPDATE m SET x = 5 WHERE k = 'b';
CALL assert_exact(false);

-- A rebuild finds the copies that are there.
INSERT INTO m SELECT jan('13:00'), 'c', 2 FROM generate_series(1, 4);
CALL assert_exact(false);
TRUNCATE m;
INSERT INTO m SELECT jan('13:00'), 'c', 2 FROM generate_series(1, 2);
INSERT INTO m SELECT jan('14:00'), 'd', 2 FROM generate_series(1, 2);
CALL assert_exact(false);
SELECT * FROM fold.explain('rows');

--
-- Grouping sets.
--
CALL start_afresh();
CALL define('rolled', $$
    SELECT fold.bucket('1 hour', ts) AS b, k, GROUPING(fold.bucket('1 hour', ts), k) AS level,
           count(*) AS n, sum(x) AS s, max(x) AS top, count(DISTINCT k) AS kinds
    FROM m GROUP BY ROLLUP (1, 2)$$);
CALL define('cubed', $$
    SELECT fold.bucket('1 hour', ts) AS b, k, x, GROUPING(x, k) AS level, count(*) AS n
    FROM m GROUP BY 1, CUBE (k, x) HAVING k IS DISTINCT FROM 'b' OR GROUPING(x) = 1$$);
CALL define('sets', $$
    SELECT coalesce(k, 'all') AS k, id % 2 AS odd, string_agg(k, '' ORDER BY k) AS ks
    FROM m GROUP BY DISTINCT GROUPING SETS (m.k, (id % 2), m.k)$$);
CALL define('one_set', $$SELECT k, GROUPING(k) AS g, count(*) AS n FROM m GROUP BY GROUPING SETS ((k))$$);

-- The grand total is there with no rows.
TABLE rolled;
INSERT INTO m VALUES (jan('10:00'), 'a', 1), (jan('10:30'), NULL, 2), (jan('11:00'), 'b', 4), (NULL, 'a', 8);
CALL assert_exact();
SELECT * FROM rolled ORDER BY level, 1, 2;
DELETE FROM m WHERE x IN (2, 8);
SELECT * FROM rolled WHERE k IS NULL ORDER BY level, 1;
SELECT * FROM rolled WHERE k = 'b';
CALL assert_exact();
DELETE FROM m;
CALL assert_exact();
TABLE rolled;
SELECT part, note FROM fold.explain('rolled');

\i :srcdir/sql/include/teardown.sql
