# A fold consumes the log by visibility, so rows that were written before it and committed after it
# are left for the next.  Each read shows the view's columns and then the query's.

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

session slow
step slow_insert	{ BEGIN; INSERT INTO m VALUES (1, 8), (3, 16); }
step slow_delete	{ BEGIN; DELETE FROM m WHERE x > 1; }
step slow_read		{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step slow_commit	{ COMMIT; }
step slow_rollback	{ ROLLBACK; }

session quick
step quick_insert	{ INSERT INTO m VALUES (1, 32); }

session folder
step fold			{ SELECT fold.refresh('v'); }
step fold_open		{ BEGIN; SELECT fold.refresh('v'); }
step fold_commit	{ COMMIT; }

session reader
step read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step status			{ SELECT pending_rows, rows_folded, build_progress = 1 AS built FROM fold.views; }

permutation slow_insert quick_insert fold read slow_read slow_commit read status fold read status
permutation slow_insert quick_insert fold slow_rollback read fold status

# The late commit removes a maximum and a whole group.
permutation slow_delete fold read slow_commit read fold read status

# It comes between the fold's snapshot and the fold's commit.
permutation slow_insert quick_insert fold_open slow_commit read fold_commit read status fold read
