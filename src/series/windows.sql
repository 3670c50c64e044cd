-- Lists of buckets. As with fold.bucket, timestamp and date take a timezone only to refuse it.

CREATE FUNCTION fold_data.buckets_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'fold_buckets_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.buckets_support IS 'planner support for fold.buckets';

DO $$
DECLARE
    type text;
    width text;
    more text;
BEGIN
    FOR type, width, more IN VALUES
        ('timestamptz', 'interval', 'timezone text DEFAULT ''UTC'','),
        ('timestamp', 'interval', 'timezone text DEFAULT NULL,'),
        ('date', 'interval', 'timezone text DEFAULT NULL,'),
        ('smallint', 'bigint', NULL), ('integer', 'bigint', NULL), ('bigint', 'bigint', NULL)
    LOOP
        EXECUTE format($sql$
            CREATE FUNCTION fold.buckets(
                width %2$s, since %1$s, until %1$s,
                %3$s origin %4$s DEFAULT NULL, shift %2$s DEFAULT '0')
            RETURNS SETOF %1$s AS 'MODULE_PATHNAME', 'fold_buckets'
            LANGUAGE C IMMUTABLE PARALLEL SAFE SUPPORT fold_data.buckets_support;
            COMMENT ON FUNCTION fold.buckets(%2$s, %1$s, %1$s, %5$s %4$s, %2$s)
            IS 'start of each bucket that a half-open range reaches into'
        $sql$, type, width, more, CASE width WHEN 'interval' THEN type ELSE width END,
            CASE width WHEN 'interval' THEN 'text,' END);
    END LOOP;
END
$$;

-- Window functions. Views take it that all of those in schema fold ignore their frame.

DO $$
DECLARE
    f record;
BEGIN
    FOR f IN
        WITH times (type, length) AS (VALUES
            ('timestamptz', 'interval'), ('timestamp', 'interval'), ('date', 'interval'),
            ('bigint', 'bigint')),
        numbers (type) AS (VALUES ('float8'), ('int8'), ('numeric'))
        SELECT * FROM (VALUES
            ('locf', 'x anyelement', 'anyelement', 'locf', 'latest value that is not null'),
            ('ema', 'x float8, alpha float8, adjust boolean DEFAULT false', 'float8', 'ema',
             'exponential moving average'),
            ('cusum', 'x float8, target float8, slack float8, side text DEFAULT ''upper''',
             'float8', 'cusum', 'cumulative sum of the drift from a target, beyond a slack')
        ) AS untimed (name, arguments, result, symbol, description)
        UNION ALL
        SELECT 'diff', 'x ' || type, type, 'diff_' || type, 'change from the row before'
        FROM numbers
        UNION ALL
        SELECT 'locf', format('x anyelement, ts %s, max_gap %s', type, length), 'anyelement',
               'locf', 'latest value that is not null, if it is recent enough'
        FROM times
        UNION ALL
        SELECT 'interpolate', format('x float8, ts %s, max_gap %s DEFAULT NULL', type, length),
               'float8', 'interpolate', 'the value, or if null the line between its neighbors'
        FROM times
        UNION ALL
        SELECT 'ema', format('x float8, ts %s, half_life %s', type, length), 'float8',
               'ema_timed', 'average in which weights halve with age'
        FROM times
        UNION ALL
        SELECT 'diff', format('x %s, ts %s, step %s%s', n.type, t.type, length,
                              CASE t.type WHEN 'timestamptz' THEN ', timezone text DEFAULT ''UTC''' END),
               n.type, 'diff_' || n.type, 'change from the row before, if that is within a step'
        FROM numbers n, times t
    LOOP
        EXECUTE format($sql$
            CREATE FUNCTION fold.%1$s(%2$s) RETURNS %3$s
            AS 'MODULE_PATHNAME', 'fold_%4$s' LANGUAGE C WINDOW IMMUTABLE PARALLEL SAFE;
            COMMENT ON FUNCTION fold.%1$s(%5$s) IS %6$L
        $sql$, f.name, f.arguments, f.result, f.symbol, split_part(f.arguments, ' DEFAULT ', 1),
            f.description);
    END LOOP;
END
$$;
