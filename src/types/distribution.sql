
-- Exact distributions

CALL fold_data.define_type('distribution', 'every distinct value, and how many rows have it',
    subtracts => true, space => 4096);
CALL fold_data.define_aggregate('distribution', 'x float8', 'fold.distribution',
    'state for exact quantiles, the mode and absolute deviations', space => 4096);
CALL fold_data.define_aggregate('distribution', 'x bigint', 'fold.distribution',
    'state for exact quantiles, the mode and absolute deviations', space => 4096);
CALL fold_data.define_aggregate('distribution', 'x numeric', 'fold.distribution',
    'state for exact quantiles, the mode and absolute deviations', space => 4096);

CALL fold_data.define_function('fold.count(state fold.distribution)', 'bigint',
    'fold_distribution_count', 'number of rows');
CALL fold_data.define_function('fold.mean(state fold.distribution)', 'float8',
    'fold_distribution_mean', 'arithmetic mean');
CALL fold_data.define_function('fold.median(state fold.distribution)', 'float8',
    'fold_distribution_median', 'exact median');
CALL fold_data.define_function('fold.quantile(state fold.distribution, q float8)', 'float8',
    'fold_distribution_quantile', 'exact quantile, interpolated as by percentile_cont');
CALL fold_data.define_function('fold.mode(state fold.distribution)', 'float8',
    'fold_distribution_mode', 'most frequent value; on a tie, the least');
CALL fold_data.define_function(
    'fold.fraction_between(state fold.distribution, low float8, high float8)', 'float8',
    'fold_distribution_fraction_between', 'fraction of the rows from low to high, inclusive');
CALL fold_data.define_function('fold.median_abs_dev(state fold.distribution)', 'float8',
    'fold_distribution_median_abs_dev', 'median distance from the median');

CREATE FUNCTION fold.mean_abs_dev(state fold.distribution, about text DEFAULT 'mean') RETURNS float8
AS 'MODULE_PATHNAME', 'fold_distribution_mean_abs_dev' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold.mean_abs_dev(fold.distribution, text) IS
    'mean distance from the mean, the median or the mode';
