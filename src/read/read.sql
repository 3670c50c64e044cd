-- Reading

CREATE FUNCTION fold_data.fdw_handler()
RETURNS fdw_handler
AS 'MODULE_PATHNAME', 'fold_fdw_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION fold_data.fdw_handler() IS 'internal: scan the groups that a store lacks';

CREATE FOREIGN DATA WRAPPER pg_fold HANDLER fold_data.fdw_handler;
COMMENT ON FOREIGN DATA WRAPPER pg_fold IS 'internal: the groups that a store lacks';

CREATE SERVER pg_fold FOREIGN DATA WRAPPER pg_fold;
COMMENT ON SERVER pg_fold IS 'internal: the groups that a store lacks';

CREATE FUNCTION fold_data.clean_support(internal)
RETURNS internal
AS 'MODULE_PATHNAME', 'fold_clean_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION fold_data.clean_support(internal) IS 'internal: planner support for fold.clean';

-- The low cost puts it before the reader's conditions, which must not see or fail on a stale row.
CREATE FUNCTION fold.clean(handle bigint)
RETURNS boolean
AS 'MODULE_PATHNAME', 'fold_clean' LANGUAGE C STABLE PARALLEL RESTRICTED COST 0.001
SUPPORT fold_data.clean_support;
COMMENT ON FUNCTION fold.clean(bigint) IS 'internal: is the one stored row of a view still right?';

CREATE FUNCTION fold.clean(handle bigint, VARIADIC keys "any")
RETURNS boolean
AS 'MODULE_PATHNAME', 'fold_clean' LANGUAGE C STABLE PARALLEL RESTRICTED COST 0.001
SUPPORT fold_data.clean_support;
COMMENT ON FUNCTION fold.clean(bigint, "any") IS 'internal: is a stored group still right?';

