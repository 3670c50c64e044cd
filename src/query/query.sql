-- Computing states from a table

CREATE FUNCTION fold_data.partial_state_step(internal, regprocedure, VARIADIC "any")
RETURNS internal
AS 'MODULE_PATHNAME', 'fold_partial_state_step' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.partial_state_step IS 'transition function of partial_state';

CREATE FUNCTION fold_data.partial_state_leave(internal, regprocedure, VARIADIC "any")
RETURNS internal
AS 'MODULE_PATHNAME', 'fold_partial_state_leave' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.partial_state_leave IS 'inverse transition function of partial_state';

CREATE FUNCTION fold_data.partial_value_step(internal, regprocedure, anyelement) RETURNS internal
AS 'MODULE_PATHNAME', 'fold_partial_value_step' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.partial_value_step IS 'transition function of partial_value';

CREATE FUNCTION fold_data.partial_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'fold_partial_combine' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.partial_combine IS
    'combine function of partial_state and partial_value';

CREATE FUNCTION fold_data.partial_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'fold_partial_serialize' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.partial_serialize IS
    'serialization function of partial_state and partial_value';

CREATE FUNCTION fold_data.partial_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'fold_partial_deserialize' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.partial_deserialize IS
    'deserialization function of partial_state and partial_value';

CREATE FUNCTION fold_data.partial_state_final(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'fold_partial_state_final' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.partial_state_final IS 'final function of partial_state';

CREATE FUNCTION fold_data.partial_value_final(internal, regprocedure, anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'fold_partial_value_final' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.partial_value_final(internal, regprocedure, anyelement) IS
    'final function of partial_value';

CREATE AGGREGATE fold_data.partial_state(aggregate regprocedure, VARIADIC "any") (
    SFUNC = fold_data.partial_state_step,
    STYPE = internal,
    SSPACE = 144,
    FINALFUNC = fold_data.partial_state_final,
    MSFUNC = fold_data.partial_state_step,
    MINVFUNC = fold_data.partial_state_leave,
    MSTYPE = internal,
    MFINALFUNC = fold_data.partial_state_final,
    COMBINEFUNC = fold_data.partial_combine,
    SERIALFUNC = fold_data.partial_serialize,
    DESERIALFUNC = fold_data.partial_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE fold_data.partial_state(regprocedure, VARIADIC "any") IS
    'encoded state of the given aggregate over the input rows';

CREATE AGGREGATE fold_data.partial_value(aggregate regprocedure, anyelement) (
    SFUNC = fold_data.partial_value_step,
    STYPE = internal,
    SSPACE = 64,
    FINALFUNC = fold_data.partial_value_final,
    FINALFUNC_EXTRA,
    COMBINEFUNC = fold_data.partial_combine,
    SERIALFUNC = fold_data.partial_serialize,
    DESERIALFUNC = fold_data.partial_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE fold_data.partial_value(regprocedure, anyelement) IS
    'result of the given min or max aggregate, with ties broken by binary image';

CREATE FUNCTION fold_data.bag_step(internal, anyelement) RETURNS internal
AS 'MODULE_PATHNAME', 'fold_bag_step' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.bag_step IS 'transition function of bag';

CREATE AGGREGATE fold_data.bag(anyelement) (
    SFUNC = fold_data.bag_step,
    STYPE = internal,
    FINALFUNC = fold_data.partial_state_final,
    COMBINEFUNC = fold_data.partial_combine,
    SERIALFUNC = fold_data.partial_serialize,
    DESERIALFUNC = fold_data.partial_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE fold_data.bag(anyelement) IS 'the input values with their counts, encoded';

-- Merging and finishing states. The values of "result" and "arguments" are ignored: their types
-- are those of the aggregate's result and arguments.

CREATE FUNCTION fold_data.state_result(
    aggregate regprocedure, state bytea, result anyelement, VARIADIC arguments "any")
RETURNS anyelement
AS 'MODULE_PATHNAME', 'fold_state_result' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.state_result IS 'result of the given aggregate from its encoded state';

CREATE FUNCTION fold_data.state_count(aggregate regprocedure, state bytea, VARIADIC arguments "any")
RETURNS bigint
AS 'MODULE_PATHNAME', 'fold_state_count' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.state_count IS 'number of values in the encoded state of a sum';

CREATE FUNCTION fold_data.merged_state_step(
    internal, regprocedure, bytea, regprocedure, VARIADIC "any")
RETURNS internal
AS 'MODULE_PATHNAME', 'fold_merged_state_step' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.merged_state_step IS 'transition function of merged_state';

CREATE AGGREGATE fold_data.merged_state(
    aggregate regprocedure, state bytea, state_of regprocedure, VARIADIC arguments "any") (
    SFUNC = fold_data.merged_state_step,
    STYPE = internal,
    SSPACE = 144,
    FINALFUNC = fold_data.partial_state_final,
    COMBINEFUNC = fold_data.partial_combine,
    SERIALFUNC = fold_data.partial_serialize,
    DESERIALFUNC = fold_data.partial_deserialize,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE fold_data.merged_state(regprocedure, bytea, regprocedure, VARIADIC "any") IS
    'encoded state of the given aggregate, from states of aggregates that keep as much or more';

