-- Finding a view by its query

CREATE FUNCTION fold.views_of(query text, with_history boolean DEFAULT false)
RETURNS SETOF regclass
AS 'MODULE_PATHNAME', 'fold_views_of' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION fold.views_of(text, boolean) IS 'the continuous views of this query that you may read';
