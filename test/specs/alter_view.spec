# A view's query changes under readers, writers and folds.  Rows with k below 10 have been retired.

setup
{
	CREATE TABLE m (k int, x int, y int) PARTITION BY RANGE (k);
	CREATE TABLE m_low PARTITION OF m FOR VALUES FROM (0) TO (20);
	CREATE TABLE m_high PARTITION OF m FOR VALUES FROM (20) TO (40);
	INSERT INTO m VALUES (1, 1, 10), (11, 2, 20), (21, 4, 40);
	SELECT FROM fold.pause(fold.create_view('v',
		'SELECT fold.bucket(10, k) AS k, count(*) AS n, sum(x) AS s FROM m GROUP BY 1'));
	SELECT FROM fold.refresh('v');
	CREATE VIEW plain AS SELECT k, s FROM v;
}
setup { SELECT FROM fold.retire('m', 10); }

teardown { SET client_min_messages = warning; DROP TABLE m CASCADE; }

session reader
setup				{ DEALLOCATE ALL; PREPARE totals AS SELECT k, s FROM v ORDER BY k; }
step snapshot		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step read			{ SELECT * FROM v ORDER BY k; }
step read_plain		{ SELECT * FROM plain ORDER BY k; }
step prepared		{ EXECUTE totals; }
step end			{ COMMIT; }

session owner
setup				{ SET deadlock_timeout = '10 min'; }
step impatient		{ SET deadlock_timeout = '100 ms'; }
step begin			{ BEGIN; }
step alter			{ SELECT fold.alter_view('v', 'SELECT sum(y) AS t, sum(x) AS s, fold.bucket(10, k) AS k FROM m GROUP BY 3'); }
step option			{ SELECT fold.alter_view('v', priority => 1); }
step rebuild		{ SELECT fold.rebuild('v', 0, 20); }
step retire			{ SELECT fold.retire('m_low'); }
step commit			{ COMMIT; }
step rollback		{ ROLLBACK; }

session other
setup				{ SET deadlock_timeout = '10 min'; }
step other_read		{ SELECT k, s FROM v ORDER BY k; }
step other_begin	{ BEGIN; }
step insert			{ INSERT INTO m VALUES (22, 8, 80); }
step other_commit	{ COMMIT; }
step fold			{ SELECT fold.refresh('v'); }
step other_alter	{ SELECT fold.alter_view('v', 'SELECT fold.bucket(10, k) AS k, sum(x) AS s FROM m GROUP BY 1'); }
step other_option	{ SELECT fold.alter_view('v', max_lag => '2 s'); }
step options		{ SELECT priority, max_lag = '2 s' AS max_lag FROM fold.views; }

# An older snapshot has the new columns over its own rows, and over history.
permutation prepared snapshot insert alter read fold read prepared end read

# It is still told if a partition has been retired since.
permutation snapshot retire alter read end read

# Readers wait, and then see one query or the other.
permutation prepared begin alter prepared commit
permutation begin alter read_plain commit
permutation begin alter read rollback

# It waits for readers, and for writers, whose logged rows lack the new column.
permutation snapshot read_plain alter read end
permutation other_begin insert alter other_commit fold read
permutation begin alter insert commit fold read

# A writer that goes on to read the view is let through, and nobody deadlocks.
permutation impatient other_begin insert alter other_read(*) other_commit read

# Commands that have waited find the view's new parts.
permutation begin alter fold commit read
permutation snapshot read alter other_alter end read

# Neither an option nor a rebuild holds up readers or writers.
permutation snapshot read begin option rebuild insert read end read commit read
permutation begin option other_option commit options
