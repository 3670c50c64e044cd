# DROP VIEW takes turns with folds, writers and readers, and none of them fails for it unless it
# needs the view that is gone.  Each read shows the view's columns and then the query's.

setup
{
	CREATE TABLE m (k int, x int);
	INSERT INTO m VALUES (1, 1), (1, 2), (2, 4);
	CREATE VIEW q AS
		SELECT k, count(*) AS n, sum(x) AS s, max(x) AS top FROM m GROUP BY k;
	SELECT FROM fold.pause(fold.create_view('v', pg_get_viewdef('q')));
	SELECT FROM fold.refresh('v');
}

teardown { SET client_min_messages = warning; DROP TABLE m CASCADE; }

session dropper
step add_other		{ SELECT fold.create_view('w', 'SELECT min(k + x) FROM m'); }
step begin			{ BEGIN; }
step drop			{ DROP VIEW v; }
step drop_other		{ DROP VIEW w; }
step commit			{ COMMIT; }
step rollback		{ ROLLBACK; }

session writer
step write			{ INSERT INTO m VALUES (1, 8), (3, 16); }
step write_begin	{ BEGIN; }
step write_fold		{ SELECT fold.refresh('v'); }
step write_commit	{ COMMIT; }

session folder
step fold_begin		{ BEGIN; }
step fold			{ SELECT fold.refresh('v'); }
step fold_if_there
{
	DO $$
	BEGIN
		PERFORM fold.refresh('v');
	EXCEPTION WHEN undefined_table OR wrong_object_type THEN
		RAISE NOTICE 'the view is gone';
	END $$;
}
step fold_commit	{ COMMIT; }

session reader
step read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step status			{ SELECT pending_rows, rows_folded, build_progress = 1 AS built FROM fold.views; }
step leftovers
{
	SELECT (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'm'::regclass) AS triggers,
		   (SELECT count(*) FROM pg_class WHERE relkind IN ('m', 'f')) AS hidden_relations;
}

# The last view goes.
permutation write fold_begin fold drop fold_commit leftovers
permutation write_begin write drop write write_commit write leftovers
permutation begin drop write commit leftovers
permutation write begin drop fold_if_there commit leftovers

# It stays after all.
permutation begin drop write rollback read status
permutation write begin drop fold rollback read status

# Another view of the table goes.
permutation add_other write fold_begin fold drop_other fold_commit write read status
permutation add_other write begin drop_other fold commit read status
permutation add_other write_begin write drop_other write write_commit read fold read status

# The transaction that it waits for goes on to fold.
permutation add_other write_begin write drop_other write_fold write_commit read status
