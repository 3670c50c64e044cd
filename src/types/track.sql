-- Time-weighted averages and counters. A group's rows are in memory until it is finished.

CALL fold_data.define_type('time_weighted', 'exact area under a series, with its two ends',
    subtracts => false, space => 4096);
CALL fold_data.define_aggregate('time_weighted', 'ts anyelement, x "any"', 'fold.time_weighted',
    'state for the mean and integral over time, where a value holds until the next', 4096);
CALL fold_data.define_aggregate('time_weighted', 'ts anyelement, x "any", method text',
    'fold.time_weighted', 'state for the mean and integral over time, by locf or linear', 4096);

CALL fold_data.define_type('counter', 'exact increase of a counter that resets, with its two ends',
    subtracts => false, space => 4096);
CALL fold_data.define_aggregate('counter', 'ts anyelement, x "any"', 'fold.counter',
    'state for the increase, rate and resets of a counter', 4096);

CALL fold_data.define_function('fold.count(state fold.time_weighted)', 'bigint',
    'fold_track_count', 'number of points');
CALL fold_data.define_function('fold.count(state fold.counter)', 'bigint',
    'fold_track_count', 'number of points');

-- The rest are not strict: a bucket may have no state, and the first and last have no neighbor.

CREATE FUNCTION fold.resets(state fold.counter, previous fold.counter DEFAULT NULL) RETURNS bigint
AS 'MODULE_PATHNAME', 'fold_track_resets' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold.resets IS 'number of points that are less than the one before';

DO $$
DECLARE
    f record;
    arguments text;
BEGIN
    FOR f IN SELECT * FROM (VALUES
        ('mean', 'fold.time_weighted', false, 'average over time'),
        ('integral', 'fold.time_weighted', true, 'area under the series'),
        ('delta', 'fold.counter', false, 'increase, allowing for resets'),
        ('rate', 'fold.counter', true, 'increase in a unit of time')
    ) AS readers (name, state, has_unit, description),
    unnest('{NULL, timestamptz, timestamp, date, bigint}'::text[]) AS bound
    LOOP
        arguments := concat_ws(', ', 'state ' || f.state,
            CASE WHEN f.bound IS NOT NULL THEN format(
                'since %1$s, until %1$s, previous %2$s DEFAULT NULL, next %2$s DEFAULT NULL',
                f.bound, f.state) END,
            CASE WHEN f.has_unit THEN 'unit interval DEFAULT NULL' END);
        EXECUTE format($sql$
            CREATE FUNCTION fold.%1$s(%2$s) RETURNS float8
            AS 'MODULE_PATHNAME', 'fold_track_%1$s' LANGUAGE C IMMUTABLE PARALLEL SAFE;
            COMMENT ON FUNCTION fold.%1$s(%3$s) IS %4$L
        $sql$, f.name, arguments, replace(arguments, ' DEFAULT NULL', ''),
            concat(f.description, CASE WHEN f.bound IS NULL THEN ', from the first point to the last'
                                       ELSE ', within a bucket that is given its neighbors' END));
    END LOOP;
END
$$;
