"""Transactions that overlap with folds and with the creation of a view."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from background import repeating
from hourly import (
    FEBRUARY,
    TABLES,
    assert_exact,
    create_live,
    create_paused,
    insert,
    query,
    refresh,
    status,
    total,
    value,
    wait_until_stored,
)


@pytest.fixture(autouse=True)
def tables(db):
    db.execute(TABLES)


def test_commit_after_a_fold_is_not_skipped(db, connect):
    create_paused(db)
    slow = connect(autocommit=False)
    insert(slow, 1)
    insert(db, 2)
    refresh(db)
    assert total(db) == 2
    assert total(slow) == 3

    slow.commit()
    assert total(db) == 3
    refresh(db)
    assert total(db) == 3
    assert status(db, "rows_folded") == 2


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_view_created_in_an_old_snapshot_has_later_rows(db, connect, level):
    creator = connect()
    creator.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    insert(db, 7)
    creator.execute("SELECT fold.create_view('v', %s)", [query()])
    assert_exact(creator)
    creator.execute("COMMIT")

    assert total(db) == 7
    wait_until_stored(db)
    assert total(db) == 7


def test_creation_waits_for_a_writer_and_has_its_rows(db, connect, wait_until):
    writer, creator = connect(autocommit=False), connect()
    insert(writer, 7)
    with ThreadPoolExecutor(1) as pool:
        creation = pool.submit(create_live, creator)
        try:
            wait_until(lambda: value(db, "SELECT pg_blocking_pids(%s)", creator.info.backend_pid))
        finally:
            writer.commit()
        creation.result()
    assert total(db) == 7


def test_snapshot_older_than_the_view_reads_its_own_rows(db, connect):
    insert(db, 1)
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    insert(db, 2)
    create_paused(db)
    assert total(old) == 1


def test_overlapping_folds_store_each_group_once(db, connect):
    create_paused(db)
    db.execute("""
        INSERT INTO m SELECT timestamptz '2025-01-10' + i % 50 * interval '1 hour', i % 7, i
        FROM generate_series(1, 10000) i
    """)
    start = threading.Barrier(3, timeout=30)

    def fold(conn):
        start.wait()
        refresh(conn)
        conn.execute("SET fold.read = stored")
        return value(conn, "SELECT sum(n) FROM v")

    reader = connect()
    with repeating(lambda: assert_exact(reader)), ThreadPoolExecutor(2) as pool:
        folds = [pool.submit(fold, connect()) for _ in range(2)]
        db.execute("SELECT fold.resume('v')")
        start.wait()
        assert value(db, "SELECT fold.wait('v')")
        assert [fold.result() for fold in folds] == [10000, 10000]

    assert_exact(db)
    assert value(db, "SELECT count(*) FROM fold_data.store_1") == 350
    assert status(db, "rows_folded") == 10000


def test_writers_wait_for_no_writer_and_no_fold(db, connect):
    create_paused(db)
    insert(db, 1)
    folder, writer = connect(autocommit=False), connect(autocommit=False)
    refresh(folder)
    insert(writer, 2)

    db.execute("SET lock_timeout = '10 s'")
    insert(db, 4)
    db.execute("DELETE FROM m WHERE x = 1")
    assert total(db) == 4

    folder.commit()
    writer.commit()
    assert total(db) == 6


def test_folds_go_on_behind_a_snapshot_that_locks_everything(db, connect):
    insert(db, 1)
    create_live(db)
    create_live(db, "vp", query("mp"))
    dumper = connect()
    dumper.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    relations = dumper.execute("""
        SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'p', 'm', 'v')
        AND relnamespace::regnamespace::text IN ('public', 'fold', 'fold_data')
    """)
    for (relation,) in relations.fetchall():
        dumper.execute(f"SELECT FROM {relation} LIMIT 0")

    db.execute("SET lock_timeout = '10 s'")
    insert(db, 2)
    insert(db, 4, table="mp", ts=FEBRUARY)
    wait_until_stored(db)
    wait_until_stored(db, "vp")
    db.execute("DELETE FROM m WHERE x = 1")
    refresh(db)

    assert (total(db), total(db, "vp")) == (2, 4)
    assert (total(dumper), total(dumper, "vp")) == (1, None)


def test_dropping_views_never_loses_a_deadlock_to_the_worker(db, connect):
    writer = connect()
    with repeating(lambda: insert(writer, 1)):
        for order in ["v w", "w v"] * 10:
            create_live(db, "v", max_lag="1 ms")
            create_live(db, "w", max_lag="1 ms")
            assert_exact(db, "w")
            with db.transaction():
                for view in order.split():
                    db.execute(f"DROP VIEW {view}")
    assert value(db, "SELECT count(*) FROM pg_trigger WHERE tgrelid = 'm'::regclass") == 0


def test_dropping_views_of_two_tables_never_loses_a_deadlock_to_the_worker(db, connect):
    writer = connect()

    def write():
        insert(writer, 1)
        insert(writer, 1, table="mp")

    with repeating(write):
        for order in ["v w", "w v"] * 5:
            create_live(db, "v", max_lag="1 ms")
            create_live(db, "w", query("mp"), max_lag="1 ms")
            with db.transaction():
                for view in order.split():
                    db.execute(f"DROP VIEW {view}")


def test_resuming_in_an_old_snapshot_keeps_its_pending_rows(db, connect):
    create_paused(db)
    insert(db, 1)
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert total(old) == 1
    refresh(db)
    for command in ("resume", "pause"):
        old.execute(f"SELECT fold.{command}('v')")
        assert total(old) == 1
