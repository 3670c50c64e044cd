
-- Correlation search
--
-- These run the caller's queries as the caller would, so they pin no search_path. They are stable
-- so that those queries share the snapshot of the statement that calls them.

CREATE FUNCTION fold.correlated(
    points text, min_corr float8 DEFAULT 0.9, k integer DEFAULT NULL, target text DEFAULT NULL,
    sketches text DEFAULT NULL, method text DEFAULT 'sketch', absolute boolean DEFAULT false,
    min_points integer DEFAULT 3)
RETURNS TABLE (a text, b text, corr float8, n bigint)
AS 'MODULE_PATHNAME', 'fold_correlated' LANGUAGE C STABLE;
COMMENT ON FUNCTION fold.correlated IS 'pairs of correlated series in a query for (key, ts, x)';

CREATE FUNCTION fold.diverged(
    points text, since anyelement, min_corr float8 DEFAULT 0.9, max_corr float8 DEFAULT 0.5,
    method text DEFAULT 'sketch', absolute boolean DEFAULT false, min_points integer DEFAULT 3)
RETURNS TABLE (a text, b text, corr_before float8, corr_since float8,
               n_before bigint, n_since bigint)
AS 'MODULE_PATHNAME', 'fold_diverged' LANGUAGE C STABLE;
COMMENT ON FUNCTION fold.diverged IS
    'pairs of series that were correlated before a time, and have not been since';

CREATE FUNCTION fold.predicted(
    points text, target text, since anyelement, k integer DEFAULT 5, min_corr float8 DEFAULT 0.5)
RETURNS TABLE (ts anyelement, actual float8, predicted float8, std_error float8,
               predictors integer)
AS 'MODULE_PATHNAME', 'fold_predicted' LANGUAGE C STABLE;
COMMENT ON FUNCTION fold.predicted IS
    'a series from some time on, as predicted from those that were most correlated with it before';
