--
-- Collations of keys and of min and max.  collations_1.out is for a server without ICU.
--
SELECT NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'en-x-icu') AS skip \gset
\if :skip
\quit
\endif
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

SET client_min_messages = warning;
CREATE COLLATION any_case (provider = icu, locale = '@colStrength=secondary', deterministic = false);
CREATE COLLATION english (provider = icu, locale = 'en');
RESET client_min_messages;
CREATE TABLE t (k text COLLATE any_case, word text COLLATE english, x int);

-- Keys are equal if their collation says so
CALL define('v', 'SELECT lower(k) AS k, count(*), max(x) FROM t GROUP BY t.k');
CALL define('bytewise', 'SELECT k COLLATE "C" AS k, count(*), max(x) FROM t GROUP BY 1');
INSERT INTO t (k, x) VALUES ('ab', 1);
CALL assert_exact();
INSERT INTO t (k, x) VALUES ('AB', 2), ('Ab', 3);
TABLE v;
CALL assert_exact();
DELETE FROM t WHERE x <> 2;
CALL assert_exact();
TABLE v;
TABLE bytewise;

-- min and max follow the collation of their argument
DELETE FROM t;
CALL define('extremes', $$
    SELECT min(word), max(word), min(word COLLATE "C") AS min_c, max(word COLLATE "C") AS max_c,
           count(*) FILTER (WHERE word < 'b') AS early
    FROM t
$$);
INSERT INTO t (word) VALUES ('a'), ('B');
CALL assert_exact();
INSERT INTO t (word) VALUES ('é'), ('Z');
CALL assert_exact();
TABLE extremes;
DELETE FROM t WHERE word = 'Z';
CALL assert_exact();
TABLE extremes;

-- A view sorts and compares by its key's collation, over stored and pending groups alike
CALL define('words', 'SELECT word, count(*) FROM t GROUP BY word');
INSERT INTO t (word) VALUES ('C'), ('d');
SELECT word FROM words WHERE word > 'a' ORDER BY word;
SELECT word FROM words WHERE word > 'a' COLLATE "C" ORDER BY word COLLATE "C";

\i :srcdir/sql/include/teardown.sql
