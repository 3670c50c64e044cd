"""The background worker: when it starts, what it folds, and when it leaves."""

import re

import psycopg
import pytest
from background import repeating
from hourly import (
    TABLES,
    assert_exact,
    computed,
    create_live,
    insert,
    query,
    refresh,
    status,
    total,
    value,
    wait_until_stored,
    workers,
)


@pytest.fixture
def db(db):
    db.execute(TABLES)
    return db


def stored_groups(conn):
    """Unlike reading the view or fold.views, this does not call for a worker."""
    return value(conn, "SELECT count(*) FROM fold_data.store_1")


def test_worker_builds_and_keeps_up_unasked(db, wait_until):
    insert(db, 1, k="first")
    db.execute("SELECT fold.create_view('v', %s, max_lag => '20 ms')", [query()])
    wait_until(lambda: stored_groups(db) == 1)
    for groups in range(2, 12):
        insert(db, 1, k=str(groups))
        wait_until(lambda groups=groups: stored_groups(db) == groups)
    db.execute("DELETE FROM m WHERE k <> 'first'")
    wait_until(lambda: stored_groups(db) == 1)
    db.execute("TRUNCATE m")
    wait_until(lambda: stored_groups(db) == 0)
    assert status(db, "rows_folded") == 20


def test_worker_builds_a_large_table_in_steps_under_writes(db, connect):
    db.execute("""
        INSERT INTO m SELECT timestamptz '2025-01-08' + i * interval '1 s', i % 3, 1
        FROM generate_series(1, 300000) i;
        CREATE INDEX ON m (ts);
    """)
    writer = connect()

    def write():
        insert(writer, 1, ts="2025-01-08 00:30Z")
        insert(writer, 1, ts="2025-01-11 10:30Z")

    with repeating(write):
        create_live(db)
    assert status(db, "build_progress") == 1
    assert_exact(db)


def test_pause_stops_the_views_of_one_table_until_resume(db):
    create_live(db)
    create_live(db, "sibling")
    create_live(db, "other", query("mp"))
    db.execute("SELECT fold.pause('v')")
    insert(db, 1)
    insert(db, 1, table="mp")

    # The worker has come by since the first insert, or the second would be pending.
    wait_until_stored(db, "other")
    assert not value(db, "SELECT fold.wait('v', '200 ms')")
    for view in ["v", "sibling"]:
        assert (status(db, "state", view), status(db, "pending_rows", view)) == ("paused", 1)
        assert total(db, view) == 1

    db.execute("SELECT fold.resume('sibling')")
    wait_until_stored(db)
    assert status(db, "rows_folded") == 1


def test_wait_hurries_a_long_max_lag(db):
    create_live(db, max_lag="1 day")
    insert(db, 1)
    assert status(db, "pending_rows") == 1
    assert value(db, "SELECT fold.wait('v')")
    db.execute("SET fold.read = stored")
    assert total(db) == 1


def test_wait_does_not_wait_for_uncommitted_rows(db, connect):
    create_live(db)
    insert(connect(autocommit=False), 1)
    with db.transaction():
        insert(db, 2)
        assert value(db, "SELECT fold.wait('v', '10 s')")


def test_shortest_max_lag_of_a_table_rules(db):
    create_live(db, "patient", max_lag="1 day")
    create_live(db)
    insert(db, 1)
    wait_until_stored(db)


def test_worker_leaves_when_idle_and_returns_for_a_commit(db, wait_until):
    create_live(db)
    assert len(workers(db)) == 1
    wait_until(lambda: not workers(db), what="the worker to leave")
    insert(db, 1)
    wait_until(lambda: stored_groups(db) == 1)


def test_worker_leaves_work_that_is_not_due_for_long(db, wait_until):
    create_live(db, max_lag="1 day")
    insert(db, 1)
    wait_until(lambda: not workers(db), what="the worker to leave")
    assert (stored_groups(db), total(db)) == (0, 1)


def test_timer_brings_the_worker_back_for_a_long_max_lag(db, wait_until):
    create_live(db, max_lag="12 s")
    (first,) = workers(db)
    insert(db, 1)
    wait_until(lambda: first not in workers(db), what="the worker to leave")
    wait_until(lambda: stored_groups(db) == 1)


def test_terminated_worker_is_replaced(db, wait_until):
    create_live(db)
    assert value(db, "SELECT pg_terminate_backend(%s, 30000)", *workers(db))
    insert(db, 1)
    wait_until(lambda: stored_groups(db) == 1)


def test_worker_ignores_settings_that_would_stop_it(db, dbname):
    db.execute(f"""
        ALTER DATABASE {dbname} SET default_transaction_isolation = serializable;
        ALTER DATABASE {dbname} SET default_transaction_read_only = on;
        ALTER DATABASE {dbname} SET search_path = '';
    """)
    try:
        create_live(db)
        insert(db, 1)
        wait_until_stored(db)
    finally:
        db.execute(f"ALTER DATABASE {dbname} RESET ALL")


def test_failing_view_is_reported_and_heals(db, wait_until):
    create_live(db)
    create_live(db, "inverse", "SELECT k, sum(1 / x) AS s FROM m GROUP BY k")
    insert(db, 0)
    wait_until(lambda: status(db, "state", "inverse") == "failed")
    assert status(db, "last_error", "inverse") == "division by zero"
    assert not value(db, "SELECT fold.wait('inverse', '10 ms')")
    with pytest.raises(psycopg.errors.DivisionByZero):
        total(db, "inverse")

    insert(db, 1)
    wait_until_stored(db)
    assert status(db, "rows_folded") == 2

    db.execute("UPDATE m SET x = 0.5 WHERE x = 0")
    assert total(db, "inverse") == 3
    wait_until_stored(db, "inverse")
    assert status(db, "last_error", "inverse") is None
    assert computed(db, "Untrusted", "inverse") == 0


def test_worker_rebuilds_once_triggers_are_enabled_again(db, wait_until):
    create_live(db)
    db.execute("ALTER TABLE m DISABLE TRIGGER ALL")
    insert(db, 1)
    wait_until(lambda: status(db, "state") == "failed")
    assert "trigger" in status(db, "last_error")
    db.execute("ALTER TABLE m ENABLE TRIGGER ALL")
    wait_until_stored(db)
    assert (total(db), stored_groups(db)) == (1, 1)


def test_views_are_exact_with_no_worker_slot_at_all(own_cluster):
    with own_cluster(max_worker_processes=0).connect() as conn:
        conn.execute(TABLES)
        conn.execute("SELECT fold.create_view('v', %s)", [query()])
        insert(conn, 1)
        assert not value(conn, "SELECT fold.wait('v', '50 ms')")
        assert (status(conn, "state"), total(conn)) == ("building", 1)
        refresh(conn)
        insert(conn, 2)
        assert (status(conn, "state"), total(conn)) == ("live", 3)


def test_database_gets_a_worker_once_the_only_slot_is_free(own_cluster):
    cluster = own_cluster(max_worker_processes=1, max_logical_replication_workers=0)
    with cluster.connect() as busy:
        busy.execute(TABLES)
        busy.execute("CREATE DATABASE other")
        with cluster.connect("other") as conn:
            conn.execute(f"CREATE EXTENSION pg_fold; {TABLES}")
            create_live(busy)
            with repeating(lambda: insert(busy, 1)):
                conn.execute("SELECT fold.create_view('v', %s)", [query()])
                insert(conn, 1)
                assert not value(conn, "SELECT fold.wait('v', '50 ms')")
                assert total(conn) == 1
            assert value(conn, "SELECT fold.wait('v')")


def test_worker_lets_its_database_be_copied_renamed_and_dropped(own_cluster, wait_until):
    # With so few slots, one that leaked would leave a later database without a worker.
    cluster = own_cluster(max_worker_processes=3, max_logical_replication_workers=0)

    def leave_worker_running(dbname, expected_total):
        with cluster.connect(dbname) as conn:
            insert(conn, 1)
            assert value(conn, "SELECT fold.wait('v')")
            insert(conn, 1)
            assert total(conn) == expected_total
            assert workers(conn)

    with cluster.connect() as admin:
        admin.execute("CREATE DATABASE original")
        with cluster.connect("original") as conn:
            conn.execute(f"CREATE EXTENSION pg_fold; {TABLES}")
            create_live(conn, max_lag="2 s")

        leave_worker_running("original", 2)
        admin.execute("CREATE DATABASE copied TEMPLATE original")
        admin.execute("CREATE DATABASE closed TEMPLATE original ALLOW_CONNECTIONS false")
        leave_worker_running("original", 4)
        admin.execute("ALTER DATABASE original RENAME TO renamed")
        leave_worker_running("renamed", 6)
        admin.execute("DROP DATABASE renamed")
        leave_worker_running("copied", 4)
        admin.execute("DROP DATABASE copied")
        admin.execute("DROP DATABASE closed")

        # Meanwhile the timer finds the two databases that left work behind gone, once each.
        admin.execute(TABLES)
        create_live(admin)
        wait_until(lambda: not workers(admin), what="the worker to leave")
    complaints = re.findall("pg_fold .* (?:WARNING|ERROR|FATAL): .*", cluster.log())
    assert len(complaints) <= 2, complaints


def test_a_fold_that_cannot_make_its_deadline_is_counted(db):
    create_live(db, max_lag="1 ms")
    create_live(db, "patient", max_lag="1 hour")
    db.execute("INSERT INTO m (k, x) SELECT i % 1000, i FROM generate_series(1, 100000) i")
    wait_until_stored(db)
    assert status(db, "missed_deadlines") == 1
    assert status(db, "missed_deadlines", "patient") == 0
