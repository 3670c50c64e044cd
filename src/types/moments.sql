
-- Sums of powers

CALL fold_data.define_type('stats', 'exact count, sum and sum of squares', subtracts => true);
CALL fold_data.define_aggregate('stats', 'x float8', 'fold.stats',
    'state for the count, sum, mean and variance');
CALL fold_data.define_function('fold.count(state fold.stats)', 'bigint', 'fold_stats_count',
    'number of rows');
