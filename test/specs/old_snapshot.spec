# TRUNCATE and changes of partitions show through snapshots that are older than they are, but what
# a fold stores does not.  The view follows the query all the same.  Each read shows the view's
# columns and then the query's.  The bucket from 10 has rows in both partitions.

setup
{
	CREATE TABLE m (k int, x int) PARTITION BY RANGE (k);
	CREATE TABLE m_low PARTITION OF m FOR VALUES FROM (0) TO (15);
	CREATE TABLE m_high PARTITION OF m FOR VALUES FROM (15) TO (30);
	INSERT INTO m VALUES (1, 1), (11, 2), (16, 4), (21, 8);
	CREATE TABLE m_new AS SELECT 31 AS k, 16 AS x;
	CREATE VIEW q AS
		SELECT fold.bucket(10, k) AS k, count(*) AS n, sum(x) AS s, max(x) AS top FROM m GROUP BY 1;
	SELECT FROM fold.pause(fold.create_view('v', pg_get_viewdef('q')));
	SELECT FROM fold.refresh('v');
}

teardown { SET client_min_messages = warning; DROP TABLE IF EXISTS m, m_high, m_new CASCADE; }

session old
step snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step old_read		{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step old_end		{ COMMIT; }

session ddl
step begin			{ BEGIN; }
step truncate		{ TRUNCATE m; }
step truncate_high	{ TRUNCATE m_high; }
step attach			{ ALTER TABLE m ATTACH PARTITION m_new FOR VALUES FROM (30) TO (40); }
step detach			{ ALTER TABLE m DETACH PARTITION m_high; }
step commit			{ COMMIT; }

session other
step insert			{ INSERT INTO m VALUES (12, 32); }
step fold			{ SELECT fold.refresh('v'); }
step read			{ SELECT * FROM v FULL JOIN q USING (k) ORDER BY k; }
step status			{ SELECT pending_rows, rows_folded, build_progress = 1 AS built FROM fold.views; }

permutation insert snapshot truncate old_read insert fold old_read old_end read status
permutation snapshot truncate_high old_read insert fold old_read old_end read status
permutation snapshot attach old_read fold old_read old_end read status
permutation snapshot detach old_read insert fold old_read old_end read status

# ATTACH waits for no reader, so it can come between two reads in one snapshot.
permutation snapshot old_read attach old_read old_end

# Nor does a fold wait for ATTACH, and so it cannot take in the new rows.
permutation begin attach insert fold read commit read fold read status

# A read that waited for the command has a snapshot from before its commit.
permutation begin truncate_high read commit read
permutation begin detach fold commit read status
