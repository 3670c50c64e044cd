
-- Random projections

CALL fold_data.define_type('projection', 'exact random projection of a series',
    subtracts => true, space => 4096);
CALL fold_data.define_aggregate('projection', 'ts anyelement, x float8', 'fold.projection',
    'state for correlations with other series, in 64 dimensions', space => 4096);
CALL fold_data.define_aggregate('projection', 'ts anyelement, x float8, dimensions integer',
    'fold.projection', 'state for correlations with other series', space => 4096);

CALL fold_data.define_function('fold.count(state fold.projection)', 'bigint',
    'fold_projection_count', 'number of points');
CALL fold_data.define_function('fold.corr(a fold.projection, b fold.projection)', 'float8',
    'fold_projection_corr', 'estimate of the correlation of two series');
