\set ECHO none
--
-- What the tests of fold.rewrite share, after setup.sql.
--
LOAD 'pg_fold';

-- Report which views answer the query, and warn if its rows are not those of the table.
CREATE PROCEDURE helpers.ask(query text) LANGUAGE plpgsql AS $$
DECLARE
    lines constant text := format(
        'SELECT ARRAY(SELECT ROW(r.*)::text COLLATE "C" FROM (%s) r ORDER BY 1)', query);
    ours text[];
    truth text[];
BEGIN
    SET LOCAL fold.rewrite = off;
    EXECUTE lines INTO truth;
    SET LOCAL fold.rewrite = on;
    SET LOCAL fold.explain_rewrite = on;
    EXECUTE lines INTO ours;
    SET LOCAL fold.explain_rewrite = off;
    IF ours <> truth THEN
        RAISE WARNING 'WRONG: % and not %', ours, truth;
    END IF;
END $$;

-- How many rows the query takes from each table and store, pending groups aside.
CREATE FUNCTION helpers.reads(query text) RETURNS TABLE (relation text, rows bigint)
LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN QUERY
    SELECT regexp_replace(node->>'Alias', '_\d+$', '') COLLATE "C",
           sum((node->>'Actual Rows')::numeric * (node->>'Actual Loops')::int)::bigint
    FROM jsonb_path_query(plan, 'strict $.** ? (exists (@."Relation Name"))') node
    WHERE node->>'Node Type' <> 'Foreign Scan' AND (node->>'Actual Loops')::int > 0
    GROUP BY 1 ORDER BY 1;
END $$;

-- Ten days from 2025-01-01, with a row every ten minutes for each of the keys a and b.
INSERT INTO m
SELECT timestamptz '2025-01-01' + i / 2 * interval '10 minutes', chr(97 + i % 2), i % 7
FROM generate_series(0, 2879) i;
CREATE INDEX ON m (ts);
ANALYZE m;
\set ECHO all
