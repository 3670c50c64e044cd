-- Commands

CREATE FUNCTION fold.create_view(
    name text, query text,
    max_lag interval DEFAULT '1 second', priority integer DEFAULT 0,
    close_after interval DEFAULT '0', keep interval DEFAULT NULL)
RETURNS regclass
AS 'MODULE_PATHNAME', 'fold_create_view' LANGUAGE C;
COMMENT ON FUNCTION fold.create_view(text, text, interval, integer, interval, interval)
IS 'create a continuous view of an aggregate query';

CREATE FUNCTION fold.refresh(view regclass)
RETURNS void
AS 'MODULE_PATHNAME', 'fold_refresh' LANGUAGE C;
COMMENT ON FUNCTION fold.refresh(regclass) IS 'build and fold a view now, in this session';

CREATE FUNCTION fold.wait(view regclass, timeout interval DEFAULT '1 minute')
RETURNS boolean
AS 'MODULE_PATHNAME', 'fold_wait' LANGUAGE C;
COMMENT ON FUNCTION fold.wait(regclass, interval)
IS 'wait until the worker has built a view and folded all that is committed';

CREATE FUNCTION fold.pause(view regclass)
RETURNS void
AS 'MODULE_PATHNAME', 'fold_pause' LANGUAGE C;
COMMENT ON FUNCTION fold.pause(regclass) IS 'stop background folding of a view''s table';

CREATE FUNCTION fold.resume(view regclass)
RETURNS void
AS 'MODULE_PATHNAME', 'fold_resume' LANGUAGE C;
COMMENT ON FUNCTION fold.resume(regclass) IS 'restart background folding of a view''s table';

CREATE FUNCTION fold.verify(view regclass)
RETURNS bigint
AS 'MODULE_PATHNAME', 'fold_verify' LANGUAGE C;
COMMENT ON FUNCTION fold.verify(regclass) IS 'number of groups that differ from the query run afresh';

CREATE FUNCTION fold.explain(view regclass)
RETURNS TABLE (part text, tier text, on_insert text, on_delete text, wanted_index text, note text)
AS 'MODULE_PATHNAME', 'fold_explain' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION fold.explain(regclass) IS 'what each aggregate of a view costs to maintain';

CREATE FUNCTION fold.check(query text)
RETURNS TABLE (part text, tier text, on_insert text, on_delete text, wanted_index text, note text)
AS 'MODULE_PATHNAME', 'fold_check' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION fold.check(text)
IS 'what each aggregate of a query would cost to maintain, or why the query is refused';

CREATE FUNCTION fold.register_aggregate(
    aggregate regprocedure, merge regprocedure,
    build regprocedure DEFAULT NULL, finish regprocedure DEFAULT NULL,
    subtract regprocedure DEFAULT NULL, order_dependent boolean DEFAULT false)
RETURNS void
AS 'MODULE_PATHNAME', 'fold_register_aggregate' LANGUAGE C;
COMMENT ON FUNCTION fold.register_aggregate IS
    'teach continuous views how to build, merge, finish and subtract an aggregate''s state';

CREATE FUNCTION fold.unregister_aggregate(aggregate regprocedure)
RETURNS boolean
AS 'MODULE_PATHNAME', 'fold_unregister_aggregate' LANGUAGE C;
COMMENT ON FUNCTION fold.unregister_aggregate IS 'undo fold.register_aggregate';

CREATE FUNCTION fold_data.views()
RETURNS TABLE (
    view_name regclass, source regclass, state text, pending_rows bigint, lag interval,
    stored_groups bigint, rows_folded bigint, groups_recomputed bigint, fold_time interval,
    missed_deadlines bigint, closed_before timestamptz, last_error text,
    max_lag interval, priority integer, close_after interval,
    store_bytes bigint, log_bytes bigint, build_progress double precision,
    published_table regclass,
    sources regclass[], pending_bytes bigint, warning text)
AS 'MODULE_PATHNAME', 'fold_views' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION fold_data.views() IS 'internal: the rows of fold.views';

CREATE VIEW fold.views AS SELECT * FROM fold_data.views();
COMMENT ON VIEW fold.views IS 'the continuous views that you own or may read';
GRANT SELECT ON fold.views TO PUBLIC;

-- Reactions to DDL
--
-- They fire ALWAYS, since session_replication_role must not make a view wrong.

CREATE FUNCTION fold.capture_truncate()
RETURNS trigger
AS 'MODULE_PATHNAME', 'fold_capture_truncate' LANGUAGE C;
COMMENT ON FUNCTION fold.capture_truncate() IS 'internal: note that a table has been truncated';

CREATE FUNCTION fold_data.ddl_start()
RETURNS event_trigger
AS 'MODULE_PATHNAME', 'fold_ddl_start' LANGUAGE C;
COMMENT ON FUNCTION fold_data.ddl_start() IS 'internal: look at a command before it runs';

CREATE EVENT TRIGGER pg_fold_ddl_start ON ddl_command_start
WHEN TAG IN ('ALTER TABLE', 'ALTER TRIGGER', 'CREATE VIEW', 'DROP TABLE', 'DROP VIEW')
EXECUTE FUNCTION fold_data.ddl_start();
ALTER EVENT TRIGGER pg_fold_ddl_start ENABLE ALWAYS;

CREATE FUNCTION fold_data.ddl_end()
RETURNS event_trigger
AS 'MODULE_PATHNAME', 'fold_ddl_end' LANGUAGE C;
COMMENT ON FUNCTION fold_data.ddl_end() IS 'internal: follow a change of a table or view';

CREATE EVENT TRIGGER pg_fold_ddl_end ON ddl_command_end
WHEN TAG IN (
    'ALTER FOREIGN TABLE', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER TABLE', 'ALTER TYPE',
    'ALTER VIEW', 'CREATE AGGREGATE', 'CREATE FOREIGN TABLE', 'CREATE FUNCTION',
    'CREATE MATERIALIZED VIEW', 'CREATE SCHEMA', 'CREATE TABLE', 'CREATE TRIGGER',
    'CREATE VIEW', 'REFRESH MATERIALIZED VIEW')
EXECUTE FUNCTION fold_data.ddl_end();
ALTER EVENT TRIGGER pg_fold_ddl_end ENABLE ALWAYS;

CREATE FUNCTION fold_data.ddl_drop()
RETURNS event_trigger
AS 'MODULE_PATHNAME', 'fold_ddl_drop' LANGUAGE C;
COMMENT ON FUNCTION fold_data.ddl_drop() IS 'internal: clean up after dropped views and partitions';

CREATE EVENT TRIGGER pg_fold_ddl_drop ON sql_drop
EXECUTE FUNCTION fold_data.ddl_drop();
ALTER EVENT TRIGGER pg_fold_ddl_drop ENABLE ALWAYS;
