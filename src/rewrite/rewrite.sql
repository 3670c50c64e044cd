-- Answering plain queries from views

CREATE FUNCTION fold_data.share(
    definitions regclass[], level integer, edge integer, since bigint, result anyelement)
RETURNS anyelement
AS 'MODULE_PATHNAME', 'fold_share' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION fold_data.share(regclass[], integer, integer, bigint, anyelement) IS
    'internal: an edge of the part of all time that a view or its table answers for';

CREATE FUNCTION fold_data.share(
    definitions regclass[], level integer, edge integer, since bigint, result anyelement,
    VARIADIC bounds "any")
RETURNS anyelement
AS 'MODULE_PATHNAME', 'fold_share' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION fold_data.share(regclass[], integer, integer, bigint, anyelement, "any") IS
    'internal: an edge of the part of a range that a view or its table answers for';

CREATE FUNCTION fold_data.only_value_step(anyelement, anyelement) RETURNS anyelement
AS 'MODULE_PATHNAME', 'fold_only_value_step' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.only_value_step IS 'transition function of only_value';

CREATE AGGREGATE fold_data.only_value(anyelement) (
    SFUNC = fold_data.only_value_step,
    STYPE = anyelement,
    COMBINEFUNC = fold_data.only_value_step,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE fold_data.only_value(anyelement) IS 'the value of a group of one row';

