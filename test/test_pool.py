"""Several workers: who waits for whom, and who does not."""

from contextlib import ExitStack

import pytest
from background import repeating
from drag import DRAG, dragging, wait_for_drag
from hourly import (
    TABLES,
    assert_exact,
    create_live,
    create_paused,
    insert,
    query,
    refresh,
    status,
    value,
    wait_until_stored,
    workers,
)

ALL_WORKERS = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_fold worker'"


@pytest.fixture
def pool(own_cluster):
    """A cluster with so many workers, and a connection to each of so many databases."""
    with ExitStack() as stack:

        def start(size, databases=1, **settings):
            cluster = own_cluster(**{"fold.max_workers": size}, **settings)
            conns = [stack.enter_context(cluster.connect())]
            conns[0].execute(f"{TABLES}; {DRAG}")
            for i in range(1, databases):
                conns[0].execute(f"CREATE DATABASE d{i} TEMPLATE postgres")
                conns.append(stack.enter_context(cluster.connect(f"d{i}")))
            return cluster, *conns

        yield start


def family(conn, name, priority=0):
    """A table, and a view of it called NAME_sums."""
    conn.execute(f"CREATE TABLE {name} (x numeric)")
    conn.execute(
        "SELECT fold.create_view(%s, %s, max_lag => '100 ms', priority => %s)",
        [f"{name}_sums", f"SELECT sum(drag(x)) AS s FROM {name}", priority],
    )
    assert value(conn, "SELECT fold.wait(%s)", f"{name}_sums")


def write(conn, name, rows=1):
    conn.execute(f"INSERT INTO {name} SELECT generate_series(1, {rows})")


def folded(conn, name):
    return status(conn, "rows_folded", f"{name}_sums")


def keeps_up(conn, name):
    for _ in range(3):
        write(conn, name)
        wait_until_stored(conn, f"{name}_sums")


def test_long_pass_holds_up_no_other_table(pool, wait_until):
    _, db = pool(3)
    family(db, "slow")
    with dragging(db):
        write(db, "slow", 10000)
        wait_for_drag(db)

        # The worker knew of no other table when it began.
        family(db, "quick")
        keeps_up(db, "quick")
        assert folded(db, "slow") == 0
    wait_until_stored(db, "slow_sums")
    assert status(db, "missed_deadlines", "slow_sums") == 1
    wait_until(lambda: not workers(db), what="all the workers to leave")


def test_last_worker_is_kept_for_the_highest_priority(pool):
    _, db, other = pool(3, databases=2)
    for name in ["a", "b", "c"]:
        family(db, name)
    family(db, "near", priority=1)
    family(other, "far", priority=1)

    with dragging(db):
        for name in ["a", "b", "c"]:
            write(db, name, 10000)
        busy = wait_for_drag(db, 2)
        keeps_up(db, "near")
        keeps_up(other, "far")
        keeps_up(db, "near")
        assert set(wait_for_drag(db, 2)) == set(busy)
        assert [folded(db, name) for name in "abc"] == [0, 0, 0]

    for name in ["a", "b", "c"]:
        wait_until_stored(db, f"{name}_sums")
        assert status(db, "missed_deadlines", f"{name}_sums") == 1


def test_one_worker_serves_the_higher_priority_first_and_counts_the_wait(pool, wait_until):
    _, db, low, high = pool(1, databases=3)
    family(low, "t", priority=-1)
    family(high, "t", priority=1)
    family(db, "t")

    with dragging(db):
        write(db, "t", 10000)
        wait_for_drag(db)
        write(low, "t")
        write(high, "t")
        wait_until(lambda: status(high, "lag > 3 * max_lag", "t_sums"))
        assert (folded(low, "t"), folded(high, "t")) == (0, 0)

    turns = []
    for conn in [high, low]:
        wait_until_stored(conn, "t_sums")
        assert status(conn, "missed_deadlines", "t_sums") == 1
        turns.append(value(conn, "SELECT xmin::text::bigint FROM fold_data.store_1"))
    assert turns == sorted(turns)


def test_busy_databases_share_fewer_workers(pool, wait_until):
    cluster, *conns = pool(2, databases=5)
    for conn in conns:
        create_live(conn)

    def write_to_all():
        for conn in conns:
            insert(conn, 1)

    def stored_rows(conn):
        """Unlike reading the view or fold.views, this does not call for a worker."""
        return value(conn, "SELECT rows_folded FROM fold_data.status_1")

    with repeating(write_to_all):
        for conn in conns * 2:
            before = stored_rows(conn)
            wait_until(lambda conn=conn, before=before: stored_rows(conn) > before)
    for conn in conns:
        rows = value(conn, "SELECT count(*) FROM m")
        wait_until(lambda conn=conn, rows=rows: stored_rows(conn) == rows)
        assert_exact(conn)

    # The limit can be lowered under load.
    conns[0].execute("ALTER SYSTEM SET fold.max_workers = 1")
    conns[0].execute("SELECT pg_reload_conf()")
    with repeating(lambda: [insert(conn, 1) for conn in conns[:2]]):
        wait_until(lambda: value(conns[2], ALL_WORKERS) == 1)
    assert "ERROR" not in cluster.log()


def test_backlog_is_warned_of_once_and_not_to_writers(pool, wait_until):
    cluster, db = pool(2, **{"fold.backlog_warning": "64kB"})
    notices = []
    db.add_notice_handler(notices.append)
    complaint = "more than 64 kB of changes to table public.m are waiting to be folded"
    create_paused(db)
    create_live(db, "other", query("mp"))
    insert(db, 1)
    assert status(db, "warning") is None

    for _ in range(5):
        db.execute("INSERT INTO m (x) SELECT generate_series(1, 20000)")
        wait_until(lambda: complaint in cluster.log())
        insert(db, 1, table="mp")
        wait_until_stored(db, "other")
    assert cluster.log().count(f"WARNING:  {complaint}") == 1
    assert (status(db, "warning"), status(db, "warning", "other")) == (complaint, None)
    assert 64 * 1024 < status(db, "pending_bytes") <= status(db, "log_bytes")
    assert not notices

    refresh(db)
    assert (status(db, "warning"), status(db, "pending_bytes")) == (None, 0)
