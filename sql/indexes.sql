--
-- fold.create_index, drop_index and indexes
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\set SHOW_CONTEXT never

CREATE FUNCTION uses(query text, index regclass) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN strpos(plan, format('"%s"', (SELECT relname FROM pg_class WHERE oid = index))) > 0;
END $$;

INSERT INTO m SELECT jan('00:00') + i * interval '1 hour', i % 7, i FROM generate_series(1, 2000) i;
CALL define('v', hourly('m', 'max(x) AS "Peak value", to_json(count(*)) AS j'));
ALTER VIEW v RENAME s TO total;
SELECT fold.create_index('v', '"Peak value" DESC') AS by_peak, fold.create_index('v', 'K, total') AS by_total \gset
SELECT fold.create_index('v', 'k ASC NULLS LAST, total') = :'by_total'::regclass AS same;
SELECT columns FROM fold.indexes('v');

-- Reads use them, and are exact with changes pending and with keys too long for any index.
UPDATE m SET x = 0 WHERE x = 2000;
INSERT INTO m SELECT jan('00:00'), string_agg(md5(i::text), ''), 5000 FROM generate_series(1, 300) i;
PREPARE top AS SELECT "Peak value" FROM v ORDER BY 1 DESC LIMIT 3;
SELECT uses('EXECUTE top', :'by_peak');
EXECUTE top;
CALL assert_exact();
EXECUTE top;

-- They follow their columns through a change of the query.
SELECT fold.create_index('v', 'n NULLS FIRST') IS NOT NULL AS made;
SELECT fold.alter_view('v', $$SELECT max(x)::float8 AS "Peak value", sum(x) AS total, k FROM m GROUP BY k, ts$$);
SELECT fold.refresh('v');
SELECT columns FROM fold.indexes('v');
SELECT uses('SELECT * FROM v ORDER BY "Peak value" DESC LIMIT 3', index) FROM fold.indexes('v') LIMIT 1;

SELECT fold.drop_index('v', '"Peak value"'), fold.drop_index('v', 'k, total');
SELECT columns FROM fold.indexes('v');

CALL define('w', hourly('m', 'to_json(count(*)) AS j'));
SELECT fold.create_index('w', 'x');
SELECT fold.create_index('w', 'j');
SELECT fold.create_index('w', 'lower(k)');
SELECT fold.create_index('w', 'k text_pattern_ops');
SELECT fold.create_index('w', 'k) WHERE (n > 0');
SELECT fold.create_index('w', 'k); SELECT (1');
SELECT fold.create_index('w', '');
SELECT fold.create_index('w', NULL);
SET ROLE pg_read_all_data;
SELECT fold.create_index('v', 'k');
SELECT fold.drop_index('v', '"Peak value" DESC');
SELECT columns FROM fold.indexes('v');
RESET ROLE;

\i :srcdir/sql/include/teardown.sql
