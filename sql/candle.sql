-- fold.candle, fold.first and fold.last
\pset null (null)
SET TimeZone = 'Asia/Kolkata';

CREATE TABLE trades (seq int, ts timestamptz, price numeric, volume bigint, venue text);
INSERT INTO trades VALUES
    (1, '2026-01-05 10:00Z', 10.20, 100, 'b'),
    (2, '2026-01-05 10:00Z', 10.10, 300, 'a'),
    (3, '2026-01-05 10:01Z', 10.70, NULL, 'c'),
    (4, '2026-01-05 10:02Z', 9.90, 200, 'd'),
    (5, '2026-01-05 10:03Z', 10.40, 100, 'f'),
    (6, '2026-01-05 10:03Z', 10.30, 100, 'e'),
    (7, '2026-01-05 10:04Z', NULL, 500, NULL),
    (8, NULL, 99, 500, 'z');

-- Equal times are ordered by seq, or else by price.
SELECT fold.open(c), fold.high(c), fold.low(c), fold.close(c), fold.volume(c), fold.vwap(c)
FROM (SELECT ARRAY[fold.candle(ts, price), fold.candle(ts, price, volume),
                   fold.candle(ts, price, volume, seq), fold.candle(ts, price, NULL, seq),
                   fold.candle(ts, price, 0), fold.candle(ts, price) FILTER (WHERE false)] AS candles
      FROM trades) s, unnest(candles) c;

SELECT jsonb_pretty(fold.candle(ts, price, volume, seq)::jsonb) FROM trades;
SELECT fold.candle(ts, price)::jsonb FROM trades WHERE false;
SELECT fold.candle(timestamp '2026-01-05 10:00', 1)::jsonb -> 'open_time' AS timestamp,
       fold.candle(date '2026-01-05', 1)::jsonb -> 'open_time' AS date,
       fold.candle(date 'infinity', 1)::jsonb -> 'open_time' AS infinite,
       fold.candle(-7::int2, '1.5')::jsonb -> 'open_time' AS integer;

-- The sums are exact, and the same however the values were typed.
SELECT fold.volume(c), fold.vwap(c)
FROM (SELECT fold.candle(1, p::float8, v) AS c
      FROM (VALUES (3, 9007199254740993), (3, -9007199254740992), (5, 1)) t (p, v)) s;
SELECT fold.candle(1, 2, v) = fold.candle(1, 2::float4, 0.25::float8) AS same
FROM (VALUES (0.1), (0.4)) t (v);
SELECT p, v, fold.high(c), fold.volume(c), fold.vwap(c)
FROM (VALUES ('Infinity'::float8, 1::float8), ('Infinity', 0), ('NaN', 1), (1, '-Infinity')) t (p, v),
     LATERAL (SELECT fold.candle(1, a, b) AS c FROM (VALUES (p, v), (2, 2)) u (a, b)) s;

-- Bad arguments
SELECT fold.candle(price, ts) FROM trades;
SELECT fold.candle(ts, venue) FROM trades;
SELECT fold.candle(ts, price, venue) FROM trades;
SELECT fold.candle(ts, 1e400) FROM trades;
SELECT fold.volume(fold.candle(ts, price, 1e308)) FROM trades;
SELECT fold.merge(fold.candle(ts, price), fold.candle(ts::timestamp, price)) FROM trades;

-- Damaged states: an unknown type of time, an open above the high, a close before the open, a
-- volume of 5/10, and one of a great length
SELECT '\x011905000000000000000000'::bytea::fold.candle;
SELECT '\x011904000000000100000000'::bytea::fold.candle;
SELECT '\x011904000000010100000000'::bytea::fold.candle;
SELECT '\x0119040000000000000000010001020005000000'::bytea::fold.candle;
SELECT '\x0119040000000000000000010000feffffff0f'::bytea::fold.candle;

-- A row with no time is ignored, but a null value is a value.
SELECT fold.first(venue, ts), fold.first(venue, ts, seq) AS first_by_seq, fold.last(venue, ts),
       fold.last(venue, ts) FILTER (WHERE venue IS NOT NULL) AS last_known,
       fold.last(venue, ts, seq) FILTER (WHERE venue IS NOT NULL) AS last_known_by_seq
FROM trades;
SELECT fold.first(venue, ts) FROM trades WHERE false;
SELECT fold.first(t, price), fold.last(ARRAY[seq, volume], venue) FROM trades t WHERE ts IS NULL;

-- Ties are broken by the collation, and then by bytes, in whatever order the rows come.
SELECT fold.first(x, 0), fold.last(x, 0) FROM (VALUES (1.0), (1.00), (1)) v (x)
UNION ALL
SELECT fold.first(x, 0), fold.last(x, 0) FROM (VALUES (1), (1.00), (1.0)) v (x);
SELECT fold.first(x, 0), fold.last(x, 0) FROM (VALUES ('[2]'::json), ('[3]'), ('[1]')) v (x);
SELECT fold.first(seq, to_json(ts)) FROM trades;

SELECT seq, fold.first(venue, ts, seq) OVER w, fold.last(price, ts) OVER w,
       fold.high(fold.candle(ts, price) OVER w), fold.vwap(fold.candle(ts, price, volume) OVER w)
FROM trades WINDOW w AS (ORDER BY seq ROWS 2 PRECEDING);

DROP TABLE trades;
