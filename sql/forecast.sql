-- fold.series, fold.forecast and fold.forecast_model. test/test_forecast*.py check the numbers.
\pset null (null)
SET TimeZone = 'Europe/Berlin';
SET DateStyle = ISO;

CREATE FUNCTION points(VARIADIC xs float8[]) RETURNS fold.integer_series
RETURN (SELECT fold.series(i, x) FROM unnest(xs) WITH ORDINALITY u (x, i));
CREATE FUNCTION shown(x float8) RETURNS numeric RETURN round(x::numeric, 2);

-- A series is a state: the order of rows is lost, and it merges and subtracts.
SELECT points(5, NULL, 'NaN', 0.1)::jsonb, points(2, 2);
SELECT fold.series(timestamptz '2026-01-05 10:00Z', 1)::jsonb FROM generate_series(1, 2);
SELECT fold.series(timestamp '2026-01-05 10:00', 1)::jsonb AS timestamp,
       fold.series(date '2026-01-05', 1.5)::jsonb AS date, fold.series(NULL::int, 1)::jsonb AS empty;
SELECT fold.series(i, i ORDER BY i DESC) = points(1, 2, 3) AS any_order,
       fold.merge(points(1), points(NULL, 2, 3)) = points(1, 2, 3) AS merged,
       fold.subtract(points(1, 2, 3), points(1)) = points(NULL, 2, 3) AS subtracted
FROM generate_series(1, 3) i;
SELECT fold.subtract(points(1), points(2));
SELECT points(1)::bytea::fold.date_series;
SELECT i, shown(f.value)
FROM (SELECT i, fold.series(i, i * i) OVER (ORDER BY i ROWS 1 PRECEDING) AS s
      FROM generate_series(1, 4) i) w, fold.forecast(s, 1, 1, 'mean') f;

-- Each device of a view, however few its points
CREATE TABLE readings (ts timestamptz, device int, value float8);
INSERT INTO readings
SELECT timestamptz '2026-01-05 00:00Z' + h * interval '1 hour', device,
       CASE device WHEN 1 THEN 10 + h % 4 WHEN 2 THEN 2 * h ELSE 0.1 * device END
FROM generate_series(0, 23) h, generate_series(1, 5) device
WHERE h >= CASE device WHEN 4 THEN 22 WHEN 5 THEN 23 ELSE 0 END AND h <> 9;
SELECT fold.create_view('hourly', $$
    SELECT fold.bucket('1 hour', ts) AS hour, device, avg(value) AS mean FROM readings GROUP BY 1, 2
$$);
SELECT device, f.ts, shown(value) AS value, shown(lower) AS lower, shown(upper) AS upper
FROM (SELECT device, fold.series(hour, mean) AS s FROM hourly GROUP BY device) d,
     LATERAL fold.forecast(s, '1 hour', 2, season => 4) f
ORDER BY 1, 2;
SELECT device, method, season, parameters -> 'trend' AS trend, n, gaps, shown(rmse) AS rmse
FROM (SELECT device, fold.series(hour, mean) AS s FROM hourly GROUP BY device) d,
     LATERAL fold.forecast_model(s, '1 hour', season => 4)
ORDER BY 1;

-- A view can keep series, and a view above it can merge them.
SELECT fold.create_view('kept', $$
    SELECT fold.bucket('6 hours', ts) AS part, device, fold.series(ts, value) AS s,
           fold.series(ts AT TIME ZONE 'UTC', value) AS utc
    FROM readings GROUP BY 1, 2
$$);
SELECT fold.create_view('whole', 'SELECT device, fold.merge(utc) AS utc FROM kept GROUP BY 1');
SELECT fold.refresh('whole');
DELETE FROM readings WHERE ts = '2026-01-05 23:00Z';
SELECT fold.verify('kept'), fold.verify('whole');
SELECT fold.refresh('whole');
SELECT fold.verify('kept'), fold.verify('whole');
SELECT ts, shown(value) FROM whole, fold.forecast(utc, '1 hour', 1) WHERE device = 2;

-- Neither a parallel plan nor an answer from a view changes a series.
CREATE TABLE plain AS SELECT device, fold.series(ts AT TIME ZONE 'UTC', value) AS utc FROM readings GROUP BY 1;
SET fold.rewrite = on;
SELECT device, fold.series(ts AT TIME ZONE 'UTC', value) FROM readings GROUP BY 1 EXCEPT TABLE plain;
RESET fold.rewrite;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT fold.series(ts AT TIME ZONE 'UTC', value) FROM readings;
SELECT fold.series(ts AT TIME ZONE 'UTC', value) = (SELECT fold.merge(utc) FROM plain) AS same FROM readings;
COMMIT;
DROP VIEW whole, kept, hourly;

-- Steps follow the calendar and the zone's clock.
SELECT ts FROM fold.forecast((SELECT fold.series(d, 1)
    FROM unnest('{2027-02-28, 2027-04-30, 2027-12-31}'::date[]) d), '1 month', 3);
SELECT ts FROM fold.forecast((SELECT fold.series(timestamp '2026-10-01', 1)), '3 months', 2);
SELECT ts FROM fold.forecast((SELECT fold.series(timestamptz '2026-03-28', 1)), '1 day', 2,
                             timezone => 'Europe/Berlin');
SELECT ts FROM fold.forecast((SELECT fold.series(timestamptz '2026-10-25 01:00', 1)), '1 hour', 3,
                             timezone => 'Europe/Berlin');
CREATE TABLE days AS
SELECT fold.series(fold.bucket('1 day', t, 'Europe/Berlin', shift => '02:30'), 1) AS s
FROM generate_series(timestamptz '2026-03-29 12:00', '2026-03-31 12:00', '1 day') t;
SELECT ts FROM days, fold.forecast(s, '1 day', 1, timezone => 'Europe/Berlin');
SELECT ts FROM days, fold.forecast(s, '1 day', 1);
SELECT ts FROM fold.forecast((SELECT fold.series(i, 1) FROM generate_series(-7, 13, 10) i), 10, 2);

-- Values that are not finite are gaps. Constant series have no error, at any scale.
SELECT ts, value FROM fold.forecast(points('NaN', 3, 'Infinity', 3, '-Infinity', NULL), 1, 1);
SELECT x, bool_and(value = x AND lower = x AND upper = x) AS exact, count(*)
FROM unnest('{0, -0.1, 5e-324, 1.7e308}'::float8[]) x,
     (VALUES ('auto', 3), ('mean', 1), ('ses', 1), ('holt', 1), ('holt_winters', 3), ('arima', 1),
             ('arima', 3)) m (method, season),
     fold.forecast(points(VARIADIC array_fill(x, '{20}')), 1, 2, method, season)
GROUP BY x ORDER BY x;
SELECT method, shown(value) AS value, shown(upper - lower) AS width
FROM unnest('{auto, holt, arima}'::text[]) method,
     fold.forecast(points(VARIADIC array(SELECT generate_series(1, 20)::float8)), 1, 1, method);

-- Given parameters are used as they are.
SELECT * FROM fold.forecast_model(points(4, 8), 1, 'ses',
                                  parameters => '{"alpha": 0.5, "initial_level": 0, "sigma": 1}')
\gset
SELECT :'method' AS method, :'parameters' AS parameters, :'initial' AS initial, :mae AS mae;
SELECT ts, value, shown(lower) AS lower, shown(upper) AS upper
FROM fold.forecast(points(4, 8), 1, 2, 'ses', parameters => :'parameters'::jsonb || :'initial');
SELECT value FROM fold.forecast(points(1, NULL, 2, 6), 1, 1, 'mean', parameters => '{"window": 9}');

-- Nothing to forecast
SELECT (SELECT count(*) FROM fold.forecast(points('NaN'), 1, 3)) AS no_points,
       (SELECT count(*) FROM fold.forecast_model(points('NaN'), 1)) AS no_model,
       (SELECT count(*) FROM fold.forecast(NULL::fold.series, '1 day', 3)) AS no_series,
       (SELECT count(*) FROM fold.forecast(points(1), NULL, 3)) AS no_step,
       (SELECT count(*) FROM fold.forecast(points(1), 1, NULL)) AS null_horizon,
       (SELECT count(*) FROM fold.forecast(points(1), 1, 0)) AS no_horizon,
       (SELECT count(*) FROM days, fold.forecast(s, '1 day', 1, timezone => NULL)) AS no_zone,
       (SELECT count(*) FROM fold.forecast(points(1), 1, 3, NULL, NULL)) AS defaults;

-- Series that are refused
SELECT fold.forecast(fold.series(ts, value), '1 hour', 1) FROM readings;
SELECT fold.forecast(fold.merge(points(1), points(1)), 1, 1);
SELECT fold.forecast(points(1, 2, 3), 2, 1);
SELECT fold.forecast(fold.series(date 'infinity', 1), '1 day', 1);
SELECT fold.forecast(fold.series(i, 1), 1, 1) FROM unnest('{0, 1000000}'::int[]) i;
SELECT fold.forecast(fold.series(9223372036854775806, 1), 1, 2);
SELECT fold.forecast(fold.series(date '5874897-12-01', 1), '1 month', 1);
SELECT fold.forecast(points(1e308, 1.1e308, 1.2e308, 1.3e308, 1.4e308), 1, 9, 'holt');
SELECT fold.forecast(points(1, 2), 1, 1, 'ses');
SELECT fold.forecast(points(1, 2, 3), 1, 1, 'arima', parameters => '{"order": [1, 1, 1]}');
SELECT fold.forecast(points(1, 2, 3, 4, 5, 6, 7), 1, 1, 'holt_winters', 4);
SELECT fold.forecast(points(1, 2, 3, 4, 5, 6, 7), 1, 1, 'arima', 4);
SELECT fold.forecast(points(1, 2, 0, 2, 1, 2), 1, 1, 'holt_winters', 2,
                     parameters => '{"multiplicative": true}');

-- Arguments that are refused
SELECT fold.forecast(points(1), 0, 1);
SELECT fold.forecast(s, '1 month 1 day', 1) FROM days;
SELECT fold.forecast(s, '1 day', 1, timezone => 'Nowhere') FROM days;
SELECT fold.forecast(points(1), 1, -1);
SELECT fold.forecast(points(1), 1, 100001);
SELECT fold.forecast(points(1), 1, 1, level => 95);
SELECT fold.forecast(points(1), 1, 1, level => 'NaN');
SELECT fold.forecast(points(1), 1, 1, 'guess');
SELECT fold.forecast(points(1), 1, 1, season => 0);
SELECT fold.forecast(points(1), 1, 1, 'holt_winters');
SELECT fold.forecast(points(1), 1, 1, 'holt', 7);

CREATE FUNCTION refusal(method text, season int, parameters jsonb) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM fold.forecast(points(3, 1, 4, 1, 5, 9, 2, 6), 1, 1, method, season, 0.95, parameters);
    RETURN NULL;
EXCEPTION WHEN invalid_parameter_value THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN SQLERRM || '. ' || hint;
END
$$;
\pset format unaligned
\pset tuples_only
SELECT refusal(method, season, parameters::jsonb) FROM (VALUES
    ('ses', 1, '0.3'),
    ('ses', 1, '{"beta": 0.3}'),
    ('auto', 1, '{"alpha": 0.3}'),
    ('ses', 1, '{"alpha": 1.5}'),
    ('ses', 1, '{"alpha": "0.5"}'),
    ('ses', 1, '{"sigma": -1}'),
    ('mean', 1, '{"window": 2.5}'),
    ('holt', 1, '{"damped": 1}'),
    ('holt', 1, '{"damped": false, "phi": 0.9}'),
    ('holt_winters', 2, '{"trend": false, "beta": 0.1}'),
    ('holt_winters', 2, '{"initial_season": [1, 2, 3]}'),
    ('holt_winters', 2, '{"initial_season": [0, 0], "multiplicative": true}'),
    ('arima', 1, '{"order": [1, 1]}'),
    ('arima', 1, '{"order": [13, 0, 0]}'),
    ('arima', 1, '{"order": [0, 3, 0]}'),
    ('arima', 1, '{"seasonal_order": [0, 1, 0]}'),
    ('arima', 1, '{"ar": [0.5]}'),
    ('arima', 1, '{"order": [1, 0, 0], "ar": [[0.5]]}'),
    ('arima', 1, '{"order": [2, 0, 0], "ar": [0.5]}'),
    ('arima', 1, '{"order": [2, 0, 0], "ar": [0.7, 0.4]}'),
    ('arima', 2, '{"order": [0, 0, 0], "mean": 1}'),
    ('arima', 1, '{"order": [0, 0, 0], "mean": 1, "constant": false}')
) AS cases (method, season, parameters);

DROP TABLE readings, plain, days;
DROP FUNCTION points, shown, refusal;
