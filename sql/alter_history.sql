--
-- fold.alter_view on views that have history
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql
\set SHOW_CONTEXT never

-- Table "whole" keeps the rows that m retires, and is what a view is compared with.
CREATE PROCEDURE helpers.add(ts timestamptz, k text, xs numeric[]) LANGUAGE plpgsql AS $$
BEGIN
    WITH added AS (INSERT INTO m SELECT ts, k, unnest(xs) RETURNING *) INSERT INTO whole TABLE added;
END $$;

CREATE PROCEDURE helpers.start(query text) LANGUAGE plpgsql AS $$
BEGIN
    CALL start_afresh();
    CREATE TABLE whole (LIKE m);
    CREATE TABLE names AS VALUES ('a', 'first'), ('b', 'second');
    CALL add(jan('10:00'), 'a', '{1, 2, 2, 7}');
    CALL add(jan('10:30'), 'b', '{4, NULL}');
    CALL add(feb('10:00'), 'a', '{8, 16}');
    CALL define('v', query);
    PERFORM fold.retire('m', '2025-02-01'::timestamptz, 'ts');
END $$;

-- Compare when unbuilt, when built, with a late row pending, and once that is folded.
CREATE PROCEDURE helpers.change(query text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM fold.alter_view('v', query);
    UPDATE queries SET query = replace(change.query, 'FROM m', 'FROM whole') WHERE view = 'v'::regclass;
    CALL compare('v', 'unbuilt');
    PERFORM fold.refresh('v');
    CALL add(jan('10:15'), 'a', '{3}');
    CALL assert_exact(false);
END $$;

CREATE FUNCTION helpers.by_hour(columns text, rest text DEFAULT 'GROUP BY b, k') RETURNS text
LANGUAGE sql RETURN format($$SELECT fold.bucket('1 hour', ts) AS b, k, %s FROM m %s$$, columns, rest);

-- Whatever follows from the states that history has is whole.
CALL start(by_hour('count(*) AS n, stddev(x) AS sd, max(x) AS peak, count(DISTINCT x) AS kinds'));
CALL change(by_hour('mode() WITHIN GROUP (ORDER BY x), sum(DISTINCT x), max(x) + 1 AS top, var_pop(x), avg(x)'));
CALL change(by_hour('sum(x) AS s, percentile_disc(0.5) WITHIN GROUP (ORDER BY x), count(*)',
                    'GROUP BY k, b HAVING sum(x) > 4'));
CALL change(by_hour('sum(x) AS s, variance(x), count(DISTINCT x)'));

-- It can pass to a subquery and back, and groups can be merged.
CALL change(by_hour('sum(x) AS s, rank() OVER (ORDER BY sum(x)), count(DISTINCT x)'));
CALL change('SELECT k, sum(x) AS s, count(DISTINCT x) FROM m GROUP BY k');
SELECT fold.retire('m', '2025-02-01'::timestamptz, 'ts');
CALL change('SELECT count(DISTINCT x), avg(x) FROM m');
SELECT count(*) FROM internals WHERE name ~ '^history';

-- Anything else is null in the groups that have history, and only in those.
CALL start(by_hour('sum(x) AS s'));
SELECT fold.alter_view('v', by_hour('sum(x) AS s, var_pop(x), min(k) AS low, count(*) FILTER (WHERE x > 1) AS big,
                                     var_pop(x) * 2 AS twice, count(*) AS n'));
SELECT * FROM v ORDER BY b, k;
CALL add(jan('10:15'), 'a', '{3}');
CALL add(jan('12:00'), 'a', '{1, 5}');
SELECT fold.refresh('v'), fold.retire('m', '2025-03-01'::timestamptz), fold.rebuild('v'), fold.verify('v');
SELECT * FROM v ORDER BY b, k;

-- The same query again changes nothing.
SELECT fold.alter_view('v', by_hour('sum(x) AS s, var_pop(x), min(k) AS low, count(*) FILTER (WHERE x > 1) AS big,
                                     var_pop(x) * 2 AS twice, count(*) AS n'), priority => 1);
SELECT build_progress, priority FROM fold.views;

-- A later change knows which states are whole in which groups.
CALL add(feb('11:00'), 'a', '{2, 6}');
SELECT fold.alter_view('v', by_hour('avg(x)::int, stddev_pop(x)::int AS sd, fold.median(x), count(*) FILTER (WHERE x > 1)'));
SELECT * FROM v ORDER BY b, k;
SELECT fold.alter_view('v', by_hour('lag(count(*) FILTER (WHERE x > 1)) OVER (ORDER BY fold.bucket(''1 hour'', ts), k),
                                     count(*) FILTER (WHERE x > 1), count(DISTINCT x::float8) AS kinds'));
SELECT fold.refresh('v'), fold.verify('v');
SELECT * FROM v ORDER BY b, k;

-- A change that history could not follow is refused.
CALL start(by_hour('sum(x) AS s', 'WHERE x > 0 AND k <> '''' GROUP BY b, k'));
\set filter 'WHERE k <> '''' AND x > 0 '
SELECT fold.alter_view('v', by_hour('sum(x) AS s'));
SELECT fold.alter_view('v', by_hour('sum(x) AS s', :'filter' || 'GROUP BY b, k, id'));
SELECT fold.alter_view('v', by_hour('sum(x) AS s', :'filter' || 'GROUP BY b, ROLLUP (k)'));
SELECT fold.alter_view('v', by_hour('string_agg(k, '','' ORDER BY id)', :'filter' || 'GROUP BY b, k'));
SELECT fold.alter_view('v', by_hour('sum(x) AS s', 'JOIN names ON column1 = k ' || :'filter' || 'GROUP BY b, k'));
SELECT fold.alter_view('v', 'SELECT sum(x) FROM mp');
SELECT fold.alter_view('v', by_hour('sum(x) AS s', :'filter' || 'GROUP BY b, k') ||
                            ' UNION ALL SELECT max(ts), NULL, sum(x) FROM m');
CALL change(by_hour('avg(x)', :'filter' || 'GROUP BY b, k'));

-- So is going past the history of a view below.
CALL define('total', 'SELECT sum(avg) FROM v');
SELECT fold.alter_view('total', 'SELECT sum(x) FROM m');
SELECT fold.alter_view('total', 'SELECT column2, sum(avg)::int FROM v JOIN names ON column1 = k GROUP BY 1');
SELECT * FROM total ORDER BY 1;

-- Joins and grouping sets keep theirs.
CALL start('SELECT column2, k, sum(x) FROM m JOIN names ON column1 = k GROUP BY ROLLUP (column2, k)');
CALL change('SELECT avg(x), k, column2 FROM m JOIN names ON column1 = k GROUP BY ROLLUP (column2, k)');

-- So does a view above the one that changes.
CALL start_afresh();
CREATE TABLE rates AS VALUES ('a', 2);
CALL define('rate', 'SELECT column1 AS k, max(column2) AS rate FROM rates GROUP BY 1');
INSERT INTO m VALUES (jan('10:00'), 'a', 1), (feb('10:00'), 'a', 4);
CALL define('v', by_hour('sum(x * rate)', 'JOIN rate USING (k) GROUP BY b, k'));
SELECT fold.retire('m', '2025-02-01'::timestamptz, 'ts');
SELECT fold.alter_view('rate', 'SELECT count(*), column1 AS k, max(column2) AS rate FROM rates GROUP BY 2');
SELECT * FROM v ORDER BY b;

\i :srcdir/sql/include/teardown.sql
