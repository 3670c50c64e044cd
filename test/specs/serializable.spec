# Reading a view at SERIALIZABLE counts as reading its table, so write skew through the view is
# detected.  Folds rewrite the store and the log, but make no transaction fail.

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
setup				{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_read			{ SELECT s FROM v WHERE k = 1; }
step a_insert		{ INSERT INTO m VALUES (2, 8); }
step a_delete		{ DELETE FROM m WHERE x = 4; }
step a_commit		{ COMMIT; }

session b
setup				{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read			{ SELECT s FROM v WHERE k = 2; }
step b_insert		{ INSERT INTO m VALUES (1, 16); }
step b_commit		{ COMMIT; }

session other
step fold			{ SELECT fold.refresh('v'); }
step read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }

# Each changes the group that the other has read.
permutation a_read b_read a_insert b_insert a_commit b_commit read
permutation a_read b_read a_delete b_insert a_commit fold b_commit read
permutation a_insert b_insert a_read b_read a_commit b_commit read

# These have a serial order: the reader comes first.
permutation a_read b_insert b_commit fold a_read a_insert a_commit read
permutation a_insert b_read a_commit fold b_read b_commit read

# Nor do two writers conflict through the log.
permutation a_insert b_insert a_commit b_commit fold read
