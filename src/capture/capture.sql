-- Capture

CREATE FUNCTION fold.capture(tableoid oid, log integer, sign integer)
RETURNS boolean
AS 'MODULE_PATHNAME', 'fold_capture' LANGUAGE C;
COMMENT ON FUNCTION fold.capture(oid, integer, integer)
IS 'internal: log a change of a table whose views use none of its columns';

CREATE FUNCTION fold.capture(tableoid oid, log integer, sign integer, VARIADIC columns "any")
RETURNS boolean
AS 'MODULE_PATHNAME', 'fold_capture' LANGUAGE C;
COMMENT ON FUNCTION fold.capture(oid, integer, integer, "any") IS 'internal: log a changed row';

CREATE FUNCTION fold.capture_flush()
RETURNS trigger
AS 'MODULE_PATHNAME', 'fold_capture_flush' LANGUAGE C;
COMMENT ON FUNCTION fold.capture_flush() IS 'internal: write the rows that a statement has changed';

