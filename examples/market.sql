-- Market ticks: candles from minute to day, moving averages, risk and correlation, with the raw ticks retired.
\set ON_ERROR_STOP on
\set QUIET on
\setenv PGHOST :HOST
\setenv PGPORT :PORT
\setenv PGUSER :USER
\setenv PGDATABASE :DBNAME
CREATE EXTENSION IF NOT EXISTS pg_fold;
CREATE SCHEMA market;
SET search_path = market;

CREATE TABLE ticks (ts timestamptz, product text, price float8, size int);
CREATE INDEX ON ticks (ts);

-- A candle is a value, so each level merges those of the one below.
SELECT fold.create_view('minutes', $$
    SELECT fold.bucket('1 minute', ts) AS minute, product, fold.candle(ts, price, size) AS candle
    FROM ticks GROUP BY 1, 2
$$) \gset
SELECT fold.create_view('hours', $$
    SELECT fold.bucket('1 hour', minute) AS hour, product, fold.merge(candle) AS candle
    FROM minutes GROUP BY 1, 2
$$) \gset
SELECT fold.create_view('days', $$
    SELECT day, product, fold.open(c), fold.high(c), fold.low(c), fold.close(c), fold.volume(c)
    FROM (SELECT fold.bucket('1 day', hour) AS day, product, fold.merge(candle) AS c
          FROM hours GROUP BY 1, 2) candles
$$) \gset

SELECT fold.create_view('trends', $$
    SELECT hour, product, fold.close(candle),
           avg(fold.close(candle)) OVER (by_time ROWS 23 PRECEDING) AS sma_24,
           fold.ema(fold.close(candle), hour, '6 hours') OVER by_time AS ema_6h,
           fold.diff(ln(fold.close(candle)), hour, '1 hour') OVER by_time AS log_return
    FROM hours WINDOW by_time AS (PARTITION BY product ORDER BY hour)
$$) \gset

-- Historical value at risk: the loss that 19 hours in 20 stay within.
SELECT fold.create_view('risk', $$
    SELECT product, count(log_return) AS hours, 1 - exp(fold.quantile(log_return, 0.05)) AS value_at_risk
    FROM trends GROUP BY product
$$) \gset

-- Five made-up days, with a tick every 20 seconds. Most of each move is common to a sector.
SELECT setseed(0.3) \gset
CREATE TABLE feed AS
WITH moves AS MATERIALIZED (
    SELECT ts, products, random() - 0.5 AS move
    FROM generate_series(timestamptz '2026-03-02 00:00Z', '2026-03-06 23:59:59Z', '20 seconds') ts,
         (VALUES (ARRAY['brent', 'wti', 'gasoil']), (ARRAY['gold', 'silver', 'platinum'])) sectors (products))
SELECT ts, product,
       round(100 * exp(sum(move + (random() - 0.5) / 4) OVER (PARTITION BY product ORDER BY ts) / 1000)::numeric, 2) AS price,
       1 + floor(100 * random()) AS size
FROM moves, unnest(products) product;
INSERT INTO ticks SELECT * FROM feed;
SELECT fold.wait('risk') \gset

\echo Daily candles
SELECT * FROM days WHERE product = 'brent' ORDER BY day;

\echo Moving averages
SELECT hour, close, round(sma_24::numeric, 2) AS sma_24, round(ema_6h::numeric, 2) AS ema_6h
FROM trends WHERE product = 'brent' ORDER BY hour DESC LIMIT 3;

\echo Value at risk over one hour, at 95%
SELECT product, hours, round(100 * value_at_risk::numeric, 3) AS percent FROM risk ORDER BY product;

\echo The two products whose hourly returns follow each one most closely
SELECT product, b AS correlate, round(corr::numeric, 3) AS corr
FROM risk, fold.correlated('SELECT product, hour, log_return FROM trends', target => product, k => 2, min_corr => 0)
ORDER BY product, corr DESC;

\setenv SUBSCRIBE 'pg_fold stream --view market.days --slot market_days --duration 0'
\! $SUBSCRIBE --from now

\echo All but the last day of ticks are retired. No result changes, and a subscriber hears nothing.
SELECT fold.retire('ticks', '2026-03-06 00:00Z') AS retired;
SELECT count(*) AS ticks_left FROM ticks;

\echo A trade of the first day is reported late. It joins the retired ones, and the subscriber hears of that.
INSERT INTO ticks VALUES ('2026-03-02 10:00:05Z', 'brent', 150, 1000);
SELECT fold.wait('days') \gset
\! $SUBSCRIBE | grep '"view"'
\! pg_fold stream --slot market_days --drop-slot
