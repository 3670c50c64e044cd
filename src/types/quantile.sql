
-- Exact medians and quantiles, as plain values

CALL fold_data.define_function('fold_data.median_step(internal, float8)', 'internal',
    'fold_quantile_step', 'transition function of fold.median', is_strict => false);
CALL fold_data.define_function('fold_data.median_leave(internal, float8)', 'internal',
    'fold_quantile_leave', 'inverse transition function of fold.median', is_strict => false);
CALL fold_data.define_function('fold_data.quantile_step(internal, float8, float8)', 'internal',
    'fold_quantile_step', 'transition function of fold.quantile', is_strict => false);
CALL fold_data.define_function('fold_data.quantile_leave(internal, float8, float8)', 'internal',
    'fold_quantile_leave', 'inverse transition function of fold.quantile', is_strict => false);
CALL fold_data.define_function('fold_data.quantile_combine(internal, internal)', 'internal',
    'fold_quantile_combine', 'combine function of exact quantiles', is_strict => false);
CALL fold_data.define_function('fold_data.quantile_serialize(internal)', 'bytea',
    'fold_quantile_serialize', 'serialization function of exact quantiles');
CALL fold_data.define_function('fold_data.quantile_deserialize(bytea, internal)', 'internal',
    'fold_quantile_deserialize', 'deserialization function of exact quantiles');
CALL fold_data.define_function('fold_data.quantile_final(internal)', 'float8',
    'fold_quantile_final', 'final function of exact quantiles', is_strict => false);

CREATE AGGREGATE fold.median(x float8) (
    SFUNC = fold_data.median_step,
    STYPE = internal,
    FINALFUNC = fold_data.quantile_final,
    COMBINEFUNC = fold_data.quantile_combine,
    SERIALFUNC = fold_data.quantile_serialize,
    DESERIALFUNC = fold_data.quantile_deserialize,
    MSFUNC = fold_data.median_step,
    MINVFUNC = fold_data.median_leave,
    MSTYPE = internal,
    MFINALFUNC = fold_data.quantile_final,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE fold.median(float8) IS 'exact median, equal to percentile_cont(0.5)';

CREATE AGGREGATE fold.quantile(x float8, q float8) (
    SFUNC = fold_data.quantile_step,
    STYPE = internal,
    FINALFUNC = fold_data.quantile_final,
    COMBINEFUNC = fold_data.quantile_combine,
    SERIALFUNC = fold_data.quantile_serialize,
    DESERIALFUNC = fold_data.quantile_deserialize,
    MSFUNC = fold_data.quantile_step,
    MINVFUNC = fold_data.quantile_leave,
    MSTYPE = internal,
    MFINALFUNC = fold_data.quantile_final,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE fold.quantile(float8, float8) IS 'exact quantile, equal to percentile_cont(q)';
