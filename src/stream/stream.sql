
-- The stream

CREATE FUNCTION fold.stream_history(options text[], since text DEFAULT NULL, lsn pg_lsn DEFAULT '0/0')
RETURNS SETOF text
AS 'MODULE_PATHNAME', 'fold_stream_history' LANGUAGE C STABLE;
COMMENT ON FUNCTION fold.stream_history(text[], text, pg_lsn)
IS 'the present rows of a stream''s relations, as insert messages';

CREATE FUNCTION fold.stream_describe(options text[])
RETURNS TABLE (
    relation text, kind text, unique_key boolean, whole_rows boolean,
    column_name text, in_key boolean, in_row boolean, is_bucket boolean,
    type text, encoding text, is_array boolean)
AS 'MODULE_PATHNAME', 'fold_stream_describe' LANGUAGE C STABLE ROWS 10;
COMMENT ON FUNCTION fold.stream_describe(text[]) IS 'the relations and columns that a stream carries';
