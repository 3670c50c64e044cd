"""Prepared transactions, restarts and standbys."""

import psycopg
import pytest
from hourly import (
    FEBRUARY,
    TABLES,
    assert_exact,
    computed,
    create_live,
    create_paused,
    insert,
    query,
    refresh,
    status,
    total,
    value,
    wait_until_stored,
    workers,
)


def prepare(conn, name, x):
    conn.execute("BEGIN")
    insert(conn, x)
    conn.execute(f"PREPARE TRANSACTION '{name}'")


def test_prepared_transaction_counts_once_committed_after_a_restart(own_cluster):
    cluster = own_cluster()
    with cluster.connect() as conn:
        conn.execute(TABLES)
        create_paused(conn)
        prepare(conn, "kept", 1)
        prepare(conn, "lost", 100)
        insert(conn, 2)
        refresh(conn)
        assert total(conn) == 2

    cluster.restart()
    with cluster.connect() as conn:
        assert status(conn, "state") == "paused"
        refresh(conn)
        assert total(conn) == 2
        conn.execute("COMMIT PREPARED 'kept'")
        conn.execute("ROLLBACK PREPARED 'lost'")
        assert total(conn) == 3
        refresh(conn)
        assert total(conn) == 3
        assert status(conn, "rows_folded") == 2


def test_worker_folds_a_transaction_that_another_session_commits(db, connect, wait_until):
    db.execute(TABLES)
    create_live(db)
    prepare(db, "later", 1)
    insert(db, 2)
    wait_until_stored(db)
    assert total(db) == 2

    connect().execute("COMMIT PREPARED 'later'")
    # Reading the view or fold.views would itself call for a worker.
    wait_until(lambda: value(db, "SELECT min(s::text) FROM fold_data.store_1 s").count(",3,"))
    assert total(db) == 3


@pytest.mark.parametrize(("ending", "expected"), [("COMMIT", 2), ("ROLLBACK", 1)])
def test_truncate_and_fold_can_be_prepared(db, ending, expected):
    db.execute(TABLES)
    insert(db, 1)
    create_paused(db)
    db.execute("BEGIN; TRUNCATE m")
    insert(db, 2)
    refresh(db)
    db.execute("PREPARE TRANSACTION 'both'")
    db.execute(f"{ending} PREPARED 'both'")
    assert total(db) == expected
    assert computed(db, "Untrusted") == 0


def test_first_read_after_a_restart_starts_the_worker(own_cluster, wait_until):
    cluster = own_cluster()
    with cluster.connect() as conn:
        conn.execute(TABLES)
        create_live(conn, max_lag="1 hour")
        insert(conn, 1)

    cluster.restart()
    with cluster.connect() as conn:
        assert not workers(conn)
        assert total(conn) == 1
        wait_until(lambda: workers(conn))
        assert computed(conn, "Untrusted") == 0
        assert value(conn, "SELECT fold.wait('v')")
        assert status(conn, "rows_folded") == 1


def test_standby_reads_exactly_and_folds_once_promoted(own_cluster):
    primary = own_cluster()
    with primary.connect() as conn:
        conn.execute(TABLES)
        insert(conn, 1, table="mp")
        insert(conn, 8, table="mp")
        create_paused(conn, "v", query("mp"))
        standby = primary.standby()

        with standby.connect() as reader:

            def replay(expected_total, **groups):
                standby.catch_up(primary)
                assert total(reader) == expected_total
                assert_exact(reader, "v", query("mp"))
                for kind in ["Changed", "Recomputed", "Untrusted"]:
                    assert computed(reader, kind) == groups.get(kind.lower(), 0)

            replay(9)
            insert(conn, 2, table="mp", ts=FEBRUARY)
            replay(11, changed=1)
            refresh(conn)
            replay(11)
            conn.execute("DELETE FROM mp WHERE x = 8")
            replay(3, changed=1, recomputed=1)
            refresh(conn)
            conn.execute("TRUNCATE mp_feb")
            insert(conn, 4, table="mp", ts=FEBRUARY)
            replay(5, untrusted=1)

            assert value(reader, "SELECT fold.verify('v')") == 0
            assert status(reader, "pending_rows") == 1
            with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
                refresh(reader)
            assert not workers(reader)

            assert value(reader, "SELECT pg_promote()")
            reader.execute("SELECT fold.resume('v')")
            wait_until_stored(reader)
            assert total(reader) == 5
