# Refreshes take turns, each folds what was committed before its turn, and readers wait for neither.
# Each read shows the view's columns and then the query's.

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

session writer
step insert			{ INSERT INTO m VALUES (1, 8), (3, 16); }
step update			{ UPDATE m SET x = -x WHERE x IN (8, 16); }

session first
step first_fold		{ BEGIN; SELECT fold.refresh('v'); }
step first_read		{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step first_commit	{ COMMIT; }
step first_rollback	{ ROLLBACK; }

session second
step second_fold	{ SELECT fold.refresh('v'); }

session reader
step snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step end			{ COMMIT; }
step status			{ SELECT pending_rows, rows_folded, build_progress = 1 AS built FROM fold.views; }

# The second must not store the new group again.
permutation insert first_fold second_fold read first_read first_commit read status

# It folds what the first gives back, and what was committed while it waited.
permutation insert first_fold second_fold first_rollback read status
permutation insert first_fold second_fold update read first_read first_commit read status

# An old snapshot keeps its own store and its own log.
permutation insert snapshot first_fold update second_fold first_commit read end read status
