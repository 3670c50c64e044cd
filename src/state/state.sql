-- States of aggregates

-- Only STABLE, because the text of a result depends on settings.
CREATE FUNCTION fold_data.finish(aggregate regprocedure, state bytea) RETURNS text
AS 'MODULE_PATHNAME', 'fold_finish_state' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.finish(regprocedure, bytea) IS
    'result of the given aggregate from its encoded state';

CREATE FUNCTION fold_data.merge_states(aggregate regprocedure, a bytea, b bytea) RETURNS bytea
AS 'MODULE_PATHNAME', 'fold_merge_states' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION fold_data.merge_states IS 'merge two encoded states of the given aggregate';

