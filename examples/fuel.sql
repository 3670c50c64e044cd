-- Fuel stations: reconcile each tank every hour, and raise an alarm on a slow leak but not on a dead sensor.
\set ON_ERROR_STOP on
\set QUIET on
\setenv PGHOST :HOST
\setenv PGPORT :PORT
\setenv PGUSER :USER
\setenv PGDATABASE :DBNAME
CREATE EXTENSION IF NOT EXISTS pg_fold;
CREATE SCHEMA fuel;
SET search_path = fuel;

CREATE TABLE levels (ts timestamptz, tank text, litres float8);
CREATE TABLE sales (LIKE levels);
CREATE TABLE deliveries (LIKE levels);

SELECT fold.create_view('hours', $$
    SELECT fold.bucket('1 hour', ts) AS hour, tank,
           fold.last(litres, ts) FILTER (WHERE kind = 'level') AS level,
           coalesce(sum(litres) FILTER (WHERE kind = 'sale'), 0) AS sold,
           coalesce(sum(litres) FILTER (WHERE kind = 'delivery'), 0) AS delivered
    FROM (SELECT 'level' AS kind, * FROM levels
          UNION ALL SELECT 'sale', * FROM sales
          UNION ALL SELECT 'delivery', * FROM deliveries) events
    GROUP BY 1, 2
$$) \gset

-- What left the tank without being sold. It is NULL unless the level is known at both ends of the hour.
SELECT fold.create_view('reconciled', $$
    SELECT hour, tank, level, sold, delivered,
           delivered - sold - fold.diff(level, hour, '1 hour') OVER (PARTITION BY tank ORDER BY hour) AS lost
    FROM hours
$$) \gset

-- A leak of 2 litres an hour hides in the sensor's noise, but it adds up: CUSUM sums what exceeds 1 an hour.
SELECT fold.create_view('alarms', $$
    SELECT hour, tank, round(excess) AS excess
    FROM (SELECT hour, tank, fold.cusum(lost, 0, 1) OVER (PARTITION BY tank ORDER BY hour) AS excess
          FROM reconciled) drift
    WHERE excess > 10
$$) \gset

-- Some made-up days, in steps of ten minutes. The diesel tank starts to leak as the third begins.
SELECT setseed(0.2) \gset
CREATE TABLE world AS
SELECT *, 20000 + sum(delivered - sold - leaked) OVER (PARTITION BY tank ORDER BY ts) + 4 * random() - 2 AS level
FROM (SELECT ts, tank, round(80 * random()) AS sold,
             CASE WHEN extract(epoch FROM ts) % 86400 = 5 * 3600 THEN 6000 ELSE 0 END AS delivered,
             CASE WHEN tank = 'diesel' AND ts >= '2026-03-04 00:00Z' THEN 2.0 / 6 ELSE 0 END AS leaked
      FROM generate_series(timestamptz '2026-03-02 00:00Z', '2026-03-04 15:50Z', '10 minutes') ts,
           unnest(ARRAY['diesel', 'petrol', 'super']) tank) steps;

-- The petrol tank's sensor is dead for six hours of the second day, while its pumps go on selling.
UPDATE world SET level = NULL WHERE tank = 'petrol' AND ts >= '2026-03-03 09:00Z' AND ts < '2026-03-03 15:00Z';

PREPARE record (timestamptz, timestamptz) AS
WITH period AS (SELECT * FROM world WHERE ts >= $1 AND ts < $2),
     pumps AS (INSERT INTO sales SELECT ts, tank, sold FROM period WHERE sold > 0),
     tankers AS (INSERT INTO deliveries SELECT ts, tank, delivered FROM period WHERE delivered > 0)
INSERT INTO levels SELECT ts, tank, level FROM period WHERE level IS NOT NULL;

-- The subscriber keeps its place in a slot. Each run prints what is new and exits, given --duration 0.
\setenv SUBSCRIBE 'pg_fold stream --view fuel.alarms --slot fuel_alarms --duration 0'
\! $SUBSCRIBE

EXECUTE record('2026-03-02 00:00Z', '2026-03-04 00:00Z');
SELECT fold.wait('alarms') \gset
\echo After two days: the outage leaves hours that cannot be reconciled.
SELECT hour, round(level) AS level, sold, delivered, round(lost::numeric, 1) AS lost
FROM reconciled WHERE tank = 'petrol' AND hour BETWEEN '2026-03-03 04:00Z' AND '2026-03-03 17:00Z' ORDER BY hour;
\echo Messages that the subscriber has received:
\! $SUBSCRIBE | wc -l

EXECUTE record('2026-03-04 00:00Z', '2026-03-04 16:00Z');
SELECT fold.wait('alarms') \gset
\echo
\echo After the leak has begun, it receives:
\! $SUBSCRIBE | grep -o '"new":{[^}]*}'
\! pg_fold stream --slot fuel_alarms --drop-slot
