
-- The quantile sketch

CALL fold_data.define_type('quantile_sketch', 'counts of values rounded to a relative error',
    subtracts => true, space => 4096);
CALL fold_data.define_aggregate('quantile_sketch', 'x float8', 'fold.quantile_sketch',
    'state for quantiles within 1%', space => 4096);
CALL fold_data.define_aggregate('quantile_sketch', 'x float8, relative_error float8',
    'fold.quantile_sketch', 'state for quantiles within a relative error', space => 4096);

CALL fold_data.define_function('fold.count(state fold.quantile_sketch)', 'bigint',
    'fold_quantile_sketch_count', 'number of rows');
CALL fold_data.define_function('fold.median(state fold.quantile_sketch)', 'float8',
    'fold_quantile_sketch_median', 'estimate of percentile_cont(0.5)');
CALL fold_data.define_function('fold.quantile(state fold.quantile_sketch, q float8)', 'float8',
    'fold_quantile_sketch_quantile', 'estimate of percentile_cont(q)');
CALL fold_data.define_function('fold.quantile_disc(state fold.quantile_sketch, q float8)', 'float8',
    'fold_quantile_sketch_quantile_disc', 'estimate of percentile_disc(q)');

-- The distinct sketch

CALL fold_data.define_type('distinct_sketch', 'HyperLogLog sketch of a set of values',
    subtracts => false, space => 4096);
CALL fold_data.define_aggregate('distinct_sketch', 'x anyelement', 'fold.distinct_sketch',
    'state for the number of distinct values, with a standard error of 0.8%', space => 4096);
CALL fold_data.define_aggregate('distinct_sketch', 'x anyelement, bits integer',
    'fold.distinct_sketch', 'state for the number of distinct values, in 2^bits registers',
    space => 4096);

CALL fold_data.define_function('fold.distinct_count(state fold.distinct_sketch)', 'bigint',
    'fold_distinct_sketch_count', 'estimate of the number of distinct values');

-- The parser takes fold.distinct_sketch(string) for a cast to the type of that name, unless that
-- cast has a function.  Overloading the aggregate instead would not help domains over strings.
DO $$
DECLARE
    string text;
BEGIN
    FOREACH string IN ARRAY ARRAY['text', 'varchar', 'bpchar', 'name']
    LOOP
        EXECUTE pg_catalog.format($sql$
            CREATE FUNCTION fold_data.distinct_sketch_from_string(pg_catalog.%1$s)
            RETURNS fold.distinct_sketch LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
            RETURN fold_data.distinct_sketch_in(pg_catalog.textout($1::pg_catalog.text));
            COMMENT ON FUNCTION fold_data.distinct_sketch_from_string(pg_catalog.%1$s) IS %2$L;
            CREATE CAST (pg_catalog.%1$s AS fold.distinct_sketch)
            WITH FUNCTION fold_data.distinct_sketch_from_string(pg_catalog.%1$s);
            COMMENT ON CAST (pg_catalog.%1$s AS fold.distinct_sketch) IS %2$L
        $sql$, string, 'state with the given text form');
    END LOOP;
END
$$;

-- The histogram

CALL fold_data.define_type('histogram', 'counts in bins of equal width', subtracts => true);
CALL fold_data.define_aggregate('histogram', 'x float8, low float8, high float8, bins integer',
    'fold.histogram', 'state for the counts in equal bins from low to high');
CALL fold_data.define_aggregate('histogram', 'x bigint, low bigint, high bigint, bins integer',
    'fold.histogram', 'state for the counts in equal bins from low to high');
CALL fold_data.define_aggregate('histogram', 'x numeric, low numeric, high numeric, bins integer',
    'fold.histogram', 'state for the counts in equal bins from low to high');

CALL fold_data.define_function('fold.count(state fold.histogram)', 'bigint',
    'fold_histogram_count', 'number of rows');
CALL fold_data.define_function('fold.counts(state fold.histogram)', 'bigint[]',
    'fold_histogram_counts', 'counts below low, in each bin, and from high up');
