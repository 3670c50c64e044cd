"""What is wrong with one view, partition or privilege does not reach the others."""

from hourly import FEBRUARY, TABLES, create_live, create_paused, insert, query, status, value


def test_a_build_that_runs_out_of_temporary_space_fails_alone(own_cluster, wait_until):
    with own_cluster(
        temp_file_limit="64kB", work_mem="64kB", maintenance_work_mem="1MB"
    ).connect() as db:
        db.execute(TABLES)
        db.execute("INSERT INTO m (k, x) SELECT 'a', generate_series(1, 100000)")
        create_live(db)
        db.execute(
            "SELECT fold.create_view('greedy', %s)",
            ["SELECT string_agg(x::text, ',' ORDER BY x) FROM m"],
        )
        wait_until(lambda: status(db, "state", "greedy") == "failed")
        assert "temp_file_limit" in status(db, "last_error", "greedy")

        insert(db, 1)
        assert value(db, "SELECT fold.wait('v', '30 s')")


def test_recomputing_a_group_does_not_wait_for_another_partition(db, connect):
    db.execute(TABLES)
    for x in (1, 2):
        insert(db, x, table="mp", ts=FEBRUARY)
    create_paused(db, definition=query("mp"))
    db.execute("DELETE FROM mp WHERE x = 2")

    maintenance = connect(autocommit=False)
    maintenance.execute("LOCK mp_jan")
    db.execute("SET lock_timeout = '10 s'")
    assert value(db, "SELECT peak FROM v") == 1


def test_writers_and_readers_need_no_default_privileges(db, connect):
    db.execute("DROP EXTENSION pg_fold")
    db.execute("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC")
    db.execute("CREATE EXTENSION pg_fold")
    db.execute(TABLES)
    create_paused(db)
    db.execute("CREATE ROLE clerk LOGIN; GRANT INSERT ON m TO clerk; GRANT SELECT ON v TO clerk")

    clerk = connect("clerk")
    insert(clerk, 5)
    assert value(clerk, "SELECT s FROM v") == 5
