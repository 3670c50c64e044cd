# DETACH CONCURRENTLY has two transactions, and between them the partition belongs to the table in
# some snapshots and not in others.  Each read shows the view's columns and then the query's.  The
# bucket from 10 has rows in both partitions.

setup
{
	CREATE TABLE m (k int, x int) PARTITION BY RANGE (k);
	CREATE TABLE m_low PARTITION OF m FOR VALUES FROM (0) TO (15);
	CREATE TABLE m_high PARTITION OF m FOR VALUES FROM (15) TO (30);
	INSERT INTO m VALUES (1, 1), (11, 2), (16, 4), (21, 8);
	CREATE VIEW q AS
		SELECT fold.bucket(10, k) AS k, count(*) AS n, sum(x) AS s, max(x) AS top FROM m GROUP BY 1;
	SELECT FROM fold.pause(fold.create_view('v', pg_get_viewdef('q')));
	SELECT FROM fold.refresh('v');
}

teardown { SET client_min_messages = warning; DROP TABLE IF EXISTS m, m_high CASCADE; }

session old
step snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step old_read		{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step old_insert		{ INSERT INTO m VALUES (17, 16); }
step old_end		{ COMMIT; }

session ddl
step detach			{ ALTER TABLE m DETACH PARTITION m_high CONCURRENTLY; }
step interrupted	{ }
step finalize		{ ALTER TABLE m DETACH PARTITION m_high FINALIZE; }

session other
step insert			{ INSERT INTO m VALUES (12, 32); }
step insert_high	{ INSERT INTO m_high VALUES (18, 64); }
step fold			{ SELECT fold.refresh('v'); }
step read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step cancel			{ SELECT pg_cancel_backend(pid) FROM pg_stat_activity
					  WHERE datname = current_database() AND query LIKE 'ALTER%CONCURRENTLY%'; }
step status			{ SELECT pending_rows, rows_folded, build_progress = 1 AS built FROM fold.views; }

# It has finished before the old snapshot reads.
permutation snapshot detach old_read fold old_read old_end insert_high read status

# It waits for the old snapshot, while others read and fold.
permutation snapshot old_read detach read insert fold read old_read old_end read fold read status

# Rows still reach the partition while it waits.
permutation snapshot old_read detach fold insert_high read fold read old_end read fold read status
permutation snapshot old_read detach fold old_insert old_read old_end read fold read status

# It is interrupted, and finished later.  The empty step waits for the interruption to arrive.
permutation snapshot old_read detach(cancel) cancel interrupted old_end
	fold insert_high read finalize read fold read status
