\echo Use "CREATE EXTENSION pg_fold" to load this file. \quit

CREATE SCHEMA fold;
COMMENT ON SCHEMA fold IS 'continuous views';
GRANT USAGE ON SCHEMA fold TO PUBLIC;

-- Nobody is granted USAGE, so even a view's owner cannot name, and so alter, what stands behind it.
CREATE SCHEMA fold_data;
COMMENT ON SCHEMA fold_data IS 'internals of continuous views';

