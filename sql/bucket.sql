SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';

-- Calls resolve without casts, to the value's type, and again once deparsed.
CREATE TABLE sample (tz timestamptz, ts timestamp, d date, i2 smallint, i4 integer, i8 bigint);
INSERT INTO sample VALUES ('2025-05-14 03:47:12.345678+00', '2025-05-14 03:47:12', '2025-05-14',
                           17, -17, 5000000003);
CREATE VIEW calls AS
SELECT fold.bucket('1 hour', tz) AS hour,
       fold.bucket('1 day', tz, 'Europe/Berlin') AS berlin,
       fold.bucket('1 day', tz, 'Europe/Berlin', shift => '6 hours') AS shifted,
       fold.bucket('1 week', tz, origin => '2025-01-05') AS sunday,
       fold.bucket('1 hour', tz, timezone => 'Asia/Kolkata') AS kolkata,
       fold.bucket('1 week', ts) AS monday,
       fold.bucket_end('1 week', ts, origin => '2025-01-05', shift => '1 hour') AS week_end,
       fold.bucket('1 month', d) AS month,
       fold.bucket_end('1 week', d, origin => '2025-01-05') AS next_sunday,
       fold.bucket(10, i2) AS small,
       fold.bucket(10, i4) AS negative,
       fold.bucket(1000, i8, shift => 5) AS big,
       fold.bucket_end(10, i2, origin => 1, shift => 2) AS small_end
FROM sample;
SELECT 'CREATE VIEW deparsed AS ' || pg_get_viewdef('calls') AS statement \gset
:statement
SELECT attname, atttypid::regtype, to_jsonb(c) ->> attname AS value
FROM pg_attribute, calls c WHERE attrelid = 'calls'::regclass ORDER BY attnum;
TABLE calls EXCEPT TABLE deparsed;
SELECT fold.bucket('1 hour', now()) <= now() AS started;

-- Widths, before and after the default origin
SELECT width, fold.bucket(width, v), fold.bucket_end(width, v)
FROM unnest('{1 microsecond, 250 ms, 15 min, 1 day, 36 hours, 2 weeks, 1 month, 3 months,
              10 years}'::interval[]) width,
     unnest('{2025-05-14 03:47:12.345678, 1969-12-31 23:59:59.9}'::timestamp[]) v
ORDER BY v, width;
SELECT fold.bucket('1 year', date '0044-03-15 BC'), fold.bucket('24 hours', date '2025-05-14');

-- Months: a day that a month lacks, and shifts
SELECT d, fold.bucket('1 month', d, origin => '2024-01-31') AS from_31st,
       fold.bucket('1 month', d, shift => '-1 day') AS from_last_day,
       fold.bucket('1 year', d, shift => '3 months 5 days') AS tax_year
FROM unnest('{2024-02-28, 2024-02-29, 2024-03-30, 2024-03-31, 2024-04-06}'::date[]) d;
SELECT v, fold.bucket('1 month', v, 'Asia/Kolkata')
FROM unnest('{2024-02-29 18:29Z, 2024-02-29 18:30Z}'::timestamptz[]) v;

-- The buckets that a range of time touches, as the zone's clock shows them
CREATE FUNCTION around(width interval, zone text, since timestamptz, until timestamptz,
                       shift interval = '0')
RETURNS TABLE (utc timestamptz, local timestamp, length interval) LANGUAGE sql AS $$
    SELECT DISTINCT b, b AT TIME ZONE zone, fold.bucket_end(width, v, zone, shift => shift) - b
    FROM generate_series(since, until, '1 minute') v, fold.bucket(width, v, zone, shift => shift) b
    ORDER BY b
$$;
-- The repeated hour is two hours, in a day of 25
SELECT * FROM around('1 hour', 'Europe/Berlin', '2025-10-25 23:30Z', '2025-10-26 02:30Z');
SELECT * FROM around('1 day', 'Europe/Berlin', '2025-10-26 00:30Z', '2025-10-26 01:30Z');
-- A shift is on the wall clock; an edge that is skipped falls on the change
SELECT * FROM around('1 day', 'Europe/Berlin', '2025-03-29 12:00Z', '2025-03-30 12:00Z', '06:00');
SELECT * FROM around('1 day', 'Europe/Berlin', '2025-03-29 12:00Z', '2025-03-31 12:00Z', '02:30');
SELECT * FROM around('1 day', 'Europe/Berlin', '2025-10-25 12:00Z', '2025-10-26 12:00Z', '02:30');
-- Changes of half an hour
SELECT * FROM around('1 hour', 'Australia/Lord_Howe', '2025-04-05 14:00Z', '2025-04-05 16:00Z');
SELECT * FROM around('1 hour', 'Australia/Lord_Howe', '2025-10-04 15:00Z', '2025-10-04 16:00Z');
-- Midnight skipped, repeated, and crossed backwards
SELECT * FROM around('1 day', 'America/Sao_Paulo', '2018-11-04 00:00Z', '2018-11-04 06:00Z');
SELECT * FROM around('1 day', 'America/Havana', '2024-11-03 03:00Z', '2024-11-03 06:00Z');
SELECT * FROM around('1 day', 'America/St_Johns', '2006-10-29 02:00Z', '2006-10-29 04:00Z');
-- A day skipped
SELECT * FROM around('1 day', 'Pacific/Apia', '2011-12-30 00:00Z', '2011-12-31 00:00Z');
-- Fixed offsets, with PostgreSQL's sign
SELECT * FROM around('1 month', 'Etc/GMT-3', '2025-01-31 20:00Z', '2025-01-31 22:00Z');
SELECT * FROM around('1 day', '<+05:30>-05:30', '2025-01-31 12:00Z', '2025-01-31 12:00Z');
-- An origin in winter keeps its wall time in summer
SELECT fold.bucket('1 week', tz, 'Europe/Berlin', origin => '2025-01-05 Europe/Berlin') FROM sample;

-- No setting matters
CREATE TABLE before AS TABLE calls;
SET timezone = 'Pacific/Chatham';
SET timezone_abbreviations = 'Australia';
SET datestyle = 'SQL, DMY';
TABLE calls EXCEPT TABLE before;
SELECT extract(hour FROM fold.bucket('1 day', tz, 'EST') AT TIME ZONE 'UTC') AS hour FROM sample;
SET timezone = 'UTC';
RESET timezone_abbreviations;
SET datestyle = 'ISO';

-- The ends of each type
SELECT v, width, zone, fold.bucket(width, v, zone), fold.bucket_end(width, v, zone)
FROM unnest('{4714-11-24 00:00Z BC, 294276-12-31 23:30Z}'::timestamptz[]) v,
     unnest('{1 hour, 1 month, 100000000 days, 178000000 years}'::interval[]) width,
     unnest('{UTC, America/New_York}'::text[]) zone
ORDER BY 1, 2, 3;
SELECT v, fold.bucket('1 day', v, 'Europe/Berlin'), fold.bucket_end('1 day', v, 'Europe/Berlin')
FROM unnest('{-infinity, infinity, NULL}'::timestamptz[]) v;
SELECT v, fold.bucket('1 year', v), fold.bucket_end('1 year', v)
FROM unnest('{-infinity, 4714-11-24 BC, 5874897-12-31, infinity, NULL}'::date[]) v;
SELECT fold.bucket(10, (-32768)::smallint), fold.bucket_end(10, (-32768)::smallint),
       fold.bucket(10, 32767::smallint), fold.bucket_end(32767, 5::smallint);
SELECT v, fold.bucket(9223372036854775807, v, origin => -9223372036854775808,
                      shift => -9223372036854775808)
FROM unnest('{-9223372036854775808, -3, -2, 9223372036854775807}'::bigint[]) v;
SELECT fold.bucket_end(10, 32767::smallint);
SELECT fold.bucket_end(1, 9223372036854775807);

-- Arguments that vary by row, or are NULL
SELECT a.*, fold.bucket(width, tz, zone, origin, shift)
FROM sample, (VALUES (interval '1 day', 'UTC', NULL::timestamptz, interval '0'),
                     ('1 hour', 'UTC', NULL, '0'),
                     ('1 hour', 'Asia/Kolkata', NULL, '0'),
                     ('1 hour', 'Asia/Kolkata', '2025-01-01 00:10Z', '0'),
                     ('1 hour', 'Asia/Kolkata', '2025-01-01 00:10Z', '1 minute'),
                     ('1 hour', NULL, NULL, '0'),
                     (NULL, 'UTC', NULL, '0'),
                     ('1 day', 'UTC', NULL, NULL),
                     ('1 day', 'UTC', NULL, '0')) a (width, zone, origin, shift);
DO $$
DECLARE
    width integer;
BEGIN
    FOREACH width IN ARRAY '{10, 7, 0, 0, 7}'::integer[] LOOP
        BEGIN
            RAISE NOTICE '%', fold.bucket(width, 15);
        EXCEPTION WHEN invalid_parameter_value THEN
            RAISE NOTICE '%', SQLERRM;
        END;
    END LOOP;
END
$$;

-- Bad arguments
SELECT fold.bucket('0', tz) FROM sample;
SELECT fold.bucket('-1 month', ts) FROM sample;
SELECT fold.bucket(-10, i4) FROM sample;
SELECT fold.bucket('1 month 1 day', tz) FROM sample;
SELECT fold.bucket('200000000 days', tz) FROM sample;
SELECT fold.bucket('1 hour', d) FROM sample;
SELECT fold.bucket('1 day', d, shift => '6 hours') FROM sample;
SELECT fold.bucket('1 day', tz, shift => '1 month') FROM sample;
SELECT fold.bucket('1 day', tz, shift => '200000000 days') FROM sample;
SELECT fold.bucket('1 day', tz, origin => 'infinity') FROM sample;
SELECT fold.bucket('1 day', tz, 'Europe/Atlantis') FROM sample;
SELECT fold.bucket('1 day', tz, 'PST') FROM sample;
SELECT fold.bucket('1 day', ts, 'Europe/Berlin') FROM sample;

DROP FUNCTION around;
DROP VIEW calls, deparsed;
DROP TABLE sample, before;
