# A new view misses no row, whatever was open when it was created, and snapshots that are older than
# the view can read it.  Each read shows the view's columns and then the query's.

setup
{
	CREATE TABLE m (k int, x int);
	INSERT INTO m VALUES (1, 1), (1, 2), (2, 4);
	CREATE VIEW q AS
		SELECT k, count(*) AS n, sum(x) AS s, max(x) AS top FROM m GROUP BY k;
}

teardown { SET client_min_messages = warning; DROP TABLE m CASCADE; }

session writer
step write			{ INSERT INTO m VALUES (1, 8), (3, 16); }
step write_open		{ BEGIN; INSERT INTO m VALUES (1, 32); DELETE FROM m WHERE k = 2; }
step write_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step write_read		{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step write_commit	{ COMMIT; }

session creator
step begin			{ BEGIN; }
step snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step create			{ SELECT fold.pause(fold.create_view('v', pg_get_viewdef('q'))); }
step create_other	{ SELECT fold.pause(fold.create_view('w', 'SELECT count(*) FROM m')); }
step own_read		{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step commit			{ COMMIT; }
step rollback		{ ROLLBACK; }

session rival
step rival_create	{ SELECT fold.pause(fold.create_view('v', pg_get_viewdef('q'))); }

session reader
step fold			{ SELECT fold.refresh('v'); }
step read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step status			{ SELECT pending_rows, rows_folded, build_progress = 1 AS built FROM fold.views; }

# Creation waits for open writers, and writers for it.
permutation write_open create write_commit read fold read status
permutation begin create write commit read fold read status
permutation begin create write rollback rival_create read

# The creator's snapshot lacks rows that were never logged.
permutation snapshot write create own_read commit read fold read status

# A snapshot from before the view reads it after it is built, and its writes are logged.
permutation write_snapshot create fold write_read write write_read write_commit read status

# A second view needs columns that the log has not held so far.
permutation create_other write_open rival_create write_commit read fold write read

# Two first views at once come to share one log.
permutation begin create_other rival_create commit fold write read status
