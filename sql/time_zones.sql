--
-- Views of time buckets: clock changes, pinned zones and the ends of time.
--
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/setup.sql

-- Short buckets keep folding through the autumn clock change
CALL define('v', $$SELECT fold.bucket('15 minutes', ts, 'Europe/Berlin') AS b, count(*) AS n FROM m GROUP BY 1$$);
DO $$
BEGIN
    FOR minute IN 0..119 LOOP
        INSERT INTO m VALUES (timestamptz '2025-10-26 00:00Z' + minute * interval '1 min');
        PERFORM fold.refresh('v');
    END LOOP;
END $$;
SELECT count(*), min(n), max(n), sum(n) FROM v;
INSERT INTO m VALUES ('2025-10-26 02:00Z');
CALL assert_exact();
SELECT rows_folded, stored_groups FROM fold.views;

-- The repeated hour is two buckets, and its day has 25 hours
CALL start_afresh();
CALL define('hours', $$
    SELECT fold.bucket('1 hour', ts, 'Europe/Berlin') AS b, count(*) AS n, min(ts), max(ts) FROM m GROUP BY 1
$$);
CALL define('days', $$
    SELECT fold.bucket('1 day', ts, 'Europe/Berlin') AS b, count(*) AS n, min(ts), max(ts) FROM m GROUP BY 1
$$);
INSERT INTO m VALUES ('2025-10-26 00:30Z'), ('2025-10-26 01:30Z');
CALL assert_exact();
SELECT * FROM hours ORDER BY b;
DELETE FROM m;
INSERT INTO m SELECT generate_series(timestamptz '2025-10-25 20:30Z', '2025-10-27 00:30Z', '1 hour');
CALL assert_exact();
SELECT * FROM days ORDER BY b;
SELECT count(*), bool_and(b <= min) FROM hours;

-- Days that start at a time which the spring change skips count each row once, in order
CALL start_afresh();
CALL define('v', $$
    SELECT fold.bucket('1 day', ts, 'Europe/Berlin', shift => '02:30') AS b, count(*) AS n, min(ts), max(ts)
    FROM m GROUP BY 1
$$);
INSERT INTO m SELECT generate_series(timestamptz '2025-03-29 00:00Z', '2025-03-31 23:50Z', '10 min');
CALL assert_exact();
SELECT *, b <= min AS starts_first, b > lag(max) OVER (ORDER BY b) AS in_order, sum(n) OVER () AS total
FROM v ORDER BY b;

-- Recomputing a bucket finds all of its rows, in every kind of bucket, across both changes
CALL start_afresh();
CREATE INDEX ON m (ts);
SET TIME ZONE 'Europe/Berlin';
INSERT INTO m (ts)
SELECT change + step * interval '10 min'
FROM unnest('{2025-03-30 01:00Z,2025-10-26 01:00Z}'::timestamptz[]) change, generate_series(-160, 160) step;
DO $$
DECLARE
    buckets text[] := ARRAY[
        $b$fold.bucket('45 minutes', ts, 'Europe/Berlin')$b$,
        $b$fold.bucket('1 day', ts, 'Europe/Berlin', shift => '02:30')$b$,
        $b$fold.bucket_end('1 hour', ts, 'Europe/Berlin')$b$,
        $b$fold.bucket('1 hour', ts AT TIME ZONE 'Europe/Berlin')$b$,
        $b$date_trunc('hour', ts, 'Europe/Berlin')$b$,
        $b$date_trunc('hour', ts AT TIME ZONE 'Europe/Berlin')$b$,
        $b$date_trunc('week', ts, 'Australia/Lord_Howe')$b$,
        $b$date_bin('7 hours', ts, '2030-01-01 00:10Z')$b$,
        $b$(ts AT TIME ZONE 'Europe/Berlin')::date$b$];
BEGIN
    FOR i IN 1..cardinality(buckets) LOOP
        CALL define('v' || i, format('SELECT %s AS b, count(*), min(ts), max(ts) FROM m GROUP BY 1', buckets[i]));
    END LOOP;
END $$;
DELETE FROM m WHERE extract(minute FROM ts) = 0;
CALL assert_exact();
DELETE FROM m WHERE ts IN ('2025-03-30 00:50Z', '2025-10-26 00:10Z');
CALL assert_exact();
DELETE FROM m WHERE ts IN ('2025-03-30 01:10Z', '2025-10-26 01:50Z');
CALL assert_exact();
SET TIME ZONE 'UTC';

-- Local months fold when the table is empty, and split rows at local midnight
CALL start_afresh();
CALL define('v', $$SELECT date_trunc('month', ts, 'Asia/Kolkata') AS b, count(*) AS n FROM m GROUP BY 1$$);
CALL assert_exact();
INSERT INTO m VALUES ('2024-02-29 18:29Z'), ('2024-02-29 18:30Z');
CALL assert_exact();
SELECT b AT TIME ZONE 'Asia/Kolkata' AS month, n FROM v ORDER BY b;

-- Buckets that would follow the session's zone are pinned to the creator's
CALL start_afresh();
INSERT INTO m VALUES ('2025-07-10 14:00Z', 'a', 1);
SET TIME ZONE 'Asia/Tokyo';
CALL define('truncated', $$SELECT date_trunc('day', ts) AS b, max(x), count(*) FROM m GROUP BY 1$$);
CALL define('dates', 'SELECT ts::date AS b, max(x), count(*) FROM m GROUP BY 1');
SET TIME ZONE 'America/New_York';
INSERT INTO m VALUES ('2025-07-10 14:59Z', 'a', 2), ('2025-07-10 15:00Z', 'a', 4), ('2025-07-10 15:00Z', 'a', 8);
SELECT * FROM dates ORDER BY b;
SELECT fold.refresh('dates');
DELETE FROM m WHERE x = 8;
SELECT * FROM truncated ORDER BY b;
SELECT fold.refresh('dates'), fold.verify('dates'), fold.verify('truncated');
SET TIME ZONE 'Asia/Tokyo';
CALL assert_exact();

-- A pinned zone means what it meant to the session, be it an offset or also an abbreviation
CALL start_afresh();
INSERT INTO m SELECT generate_series(timestamptz '2025-07-10 00:00Z', '2025-07-11 00:00Z', '15 min');
SET TIME ZONE 'CET';
CALL define('v', 'SELECT ts::date, count(*) FROM m GROUP BY 1');
CALL assert_exact();
DROP VIEW v;
SET TIME ZONE INTERVAL '+05:30' HOUR TO MINUTE;
CALL define('v', $$SELECT date_trunc('day', ts), count(*) FROM m GROUP BY 1$$);
CALL assert_exact();
SET TIME ZONE 'UTC';

-- Buckets of timestamps, dates and integers
CALL start_afresh();
CREATE TABLE t (stamp timestamp, day date, n int, x int);
CALL define('stamps', $$SELECT date_trunc('quarter', stamp), max(x) FROM t GROUP BY 1$$);
CALL define('days', $$SELECT fold.bucket('1 month', day), max(x) FROM t GROUP BY 1$$);
CALL define('cast_days', $$SELECT date_trunc('month', day), max(x) FROM t GROUP BY 1$$);
CALL define('numbers', 'SELECT fold.bucket(10, n), max(x) FROM t GROUP BY 1');
INSERT INTO t SELECT date '2000-01-01' + i * 9, date '2000-01-01' + i * 9, i, i FROM generate_series(-30, 30) i;
INSERT INTO t VALUES ('0044-03-15 BC', '0044-03-15 BC', -2147483648, 0), ('infinity', 'infinity', 2147483647, 0);
CALL assert_exact();
DELETE FROM t WHERE x % 3 <> 1;
CALL assert_exact();

-- Infinite, extreme and NULL times come and go, and ordinary rows keep folding
CALL start_afresh();
CALL define('v', hourly('m', 'max(x)'));
CALL define('zoned', $$SELECT fold.bucket('1 month', ts, 'Asia/Tokyo') AS b, max(x) FROM m GROUP BY 1$$);
INSERT INTO m SELECT ts, 'a', x
FROM unnest('{infinity,-infinity,294276-12-31 23:30+00,NULL}'::timestamptz[]) ts, generate_series(1, 2) x;
INSERT INTO m VALUES (jan('10:00'), 'a', 1);
CALL assert_exact();
SELECT * FROM v ORDER BY b;
DELETE FROM m WHERE x = 2;
CALL assert_exact();
DELETE FROM m WHERE ts = 'infinity';
CALL assert_exact();
DELETE FROM m WHERE ts = '-infinity';
CALL assert_exact();
DELETE FROM m WHERE ts > '3000-01-01';
CALL assert_exact();
DELETE FROM m WHERE ts IS NULL;
INSERT INTO m VALUES (jan('10:00'), 'a', 2);
CALL assert_exact();
TABLE v;

\i :srcdir/sql/include/teardown.sql
