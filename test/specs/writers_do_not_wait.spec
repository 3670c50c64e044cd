# Writers to one group wait neither for each other nor for a fold or a reader, and none of them
# fails to serialize at REPEATABLE READ.  No step here may be reported as waiting.  Each read shows
# the view's columns and then the query's.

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

session a
step a_begin		{ BEGIN; }
step a_snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step a_write		{ INSERT INTO m VALUES (1, 8), (3, 16); UPDATE m SET x = 0 WHERE x = 2; }
step a_read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step a_commit		{ COMMIT; }

session b
step b_begin		{ BEGIN; }
step b_snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step b_write		{ INSERT INTO m VALUES (1, 32), (3, 64); DELETE FROM m WHERE x = 1; }
step b_read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step b_commit		{ COMMIT; }

session folder
step fold_open		{ BEGIN; INSERT INTO m VALUES (1, -1); SELECT fold.refresh('v'); }
step fold_commit	{ COMMIT; }
step fold			{ SELECT fold.refresh('v'); }
step read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step status			{ SELECT pending_rows, rows_folded, build_progress = 1 AS built FROM fold.views; }

permutation a_begin b_begin a_write b_write a_read b_read a_commit b_read b_commit fold read status
permutation fold_open a_write b_write a_read read fold_commit read fold read status
permutation a_snapshot b_snapshot a_write a_commit fold b_write b_read b_commit read fold status
