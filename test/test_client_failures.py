"""pg_fold stream when it, its reader, its slot or the server fails."""

import random
import signal
import threading

import psycopg
import pytest
from background import repeating
from hourly import value
from subscriber import QUERY, Copy, fold, make_view, resident_kilobytes, slots

SLOT = ("--view=v", "--slot=s")


def slot_column(conn, column):
    return value(conn, f"SELECT {column} FROM pg_replication_slots WHERE slot_name = 's'")


def cut_connection(conn):
    conn.execute("""
        SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
        WHERE backend_type = 'walsender' AND datname = current_database()
    """)


def is_blocked(conn):
    return value(conn, "SELECT count(*) FROM pg_stat_activity WHERE wait_event ~ 'Sender.?Write'")


def make_wide_table(conn, rows):
    """Rows of 10 kB, which soon fill every buffer on their way."""
    conn.execute("CREATE TABLE wide (id int PRIMARY KEY, filling text)")
    add_wide_rows(conn, 1, rows)


def add_wide_rows(conn, first, last):
    insert = (
        "INSERT INTO wide SELECT i, repeat('x', 10000) FROM generate_series(%s::int, %s::int) i"
    )
    conn.execute(insert, [first, last])


def test_replay_equals_the_view_through_kills_and_crashes(own_cluster, pg_fold_on):
    cluster = own_cluster()
    pg_fold = pg_fold_on(cluster)
    seed = random.randrange(2**32)
    print("seed", seed)
    chance, load = random.Random(seed), random.Random(seed)
    with cluster.connect() as conn:
        make_view(conn, groups=1500)
    local = threading.local()

    def write():
        low = load.randrange(2000)
        high = low + load.choice([0, 3, 100])
        statement = load.choice(
            [
                f"INSERT INTO t SELECT k, k % 7 FROM generate_series({low}, {high}) k",
                f"UPDATE t SET k = k + 1, x = x + 1 WHERE k BETWEEN {low} AND {high}",
                f"DELETE FROM t WHERE k BETWEEN {low} AND {high}",
            ]
        )
        try:
            if not getattr(local, "conn", None):
                local.conn = cluster.connect()
            local.conn.execute(f"SET synchronous_commit = {load.choice(['on', 'off'])}")
            local.conn.execute(statement)
        except psycopg.OperationalError:
            local.conn = None

    mishaps = ["kill", "kill", "kill", "crash", "crash", "stop", "cut"]
    chance.shuffle(mishaps)
    with repeating(write):
        program = pg_fold.stream(*SLOT, piped=True)
        for mishap in mishaps:
            goal = len(program.messages) + chance.randrange(1, 1200)
            while len(program.messages) < goal:
                assert program.read(4096), program.errors
            if mishap == "crash":
                cluster.crash()
            elif mishap == "cut":
                with cluster.connect() as conn:
                    cut_connection(conn)
            else:
                if mishap == "stop":
                    program.process.terminate()
                    while program.read():
                        pass
                program.kill()
                program = pg_fold.stream(*SLOT, piped=True)
        program.read_until(lambda: "commit" in program.ops)

    with cluster.connect() as conn:
        conn.execute("SELECT fold.refresh('v')")
        program.kill()
        pg_fold.catch_up(*SLOT)
        assert Copy(*pg_fold.programs, repeats=True).equals(conn, QUERY)
    for program in pg_fold.programs:
        positions = [message["pos"] for message in program.messages]
        assert positions == sorted(set(positions)), "one run must never repeat itself"


@pytest.mark.parametrize("who", ["reader", "program"])
def test_dying_halfway_through_a_fold_loses_none_of_it(db, pg_fold, who):
    make_view(db, groups=1000)
    history = pg_fold.catch_up(*SLOT)
    fold(db, 1000)
    program = pg_fold.stream(*SLOT, piped=True)
    while len(program.messages) < 500:
        program.read(1000)
    if who == "reader":
        program.process.stdout.close()
        program.finish(128 + signal.SIGPIPE)
    else:
        program.kill()

    rest = pg_fold.catch_up(*SLOT, "--from=offset")
    assert len(rest.messages) == 1002
    assert Copy(history, program, rest, repeats=True).equals(db, QUERY)


def test_what_is_left_in_a_pipe_does_not_count_as_delivered(db, pg_fold):
    make_view(db)
    pg_fold.catch_up(*SLOT)
    fold(db)
    program = pg_fold.stream(*SLOT, piped=True)
    program.read(1)
    program.process.stdout.close()
    program.finish(128 + signal.SIGPIPE)
    assert pg_fold.catch_up(*SLOT).ops == ["begin", "update", "commit"]


def test_a_history_that_was_cut_short_is_sent_again(db, pg_fold, tmp_path):
    make_view(db, groups=2000)
    program = pg_fold.stream(*SLOT, piped=True)
    program.read_until(lambda: program.messages)
    program.kill()
    db.execute("DELETE FROM t WHERE k = 1")

    # The server alone must know, since the next run may be on another machine.
    again = pg_fold.catch_up(*SLOT, "--from=offset", f"--position-file={tmp_path}/other")
    assert "cut short" in again.errors and again.ops[0] == "truncate"
    assert Copy(program, again).equals(db, QUERY)
    assert slots(db) == ["s"]


def test_a_signal_during_history_is_not_success(db, pg_fold):
    make_wide_table(db, 500)
    program = pg_fold.stream("--table=wide", piped=True)
    program.read()
    assert "before history was complete" in program.stop(status=1).errors
    assert program.output.endswith("}\n")


def test_a_signal_ends_the_wait_for_an_open_transaction(db, connect, pg_fold):
    make_view(db)
    connect(autocommit=False).execute("SELECT pg_current_xact_id()")
    program = pg_fold.stream("--view=v")
    program.until(lambda: value(db, "SELECT count(*) FROM pg_locks WHERE NOT granted"))
    program.stop(status=1)
    assert slots(db) == []


def test_a_failed_history_leaves_no_slot(db, pg_fold):
    make_view(db)
    assert (
        "division by zero" in pg_fold.catch_up(*SLOT, "--filter=1 / (k - 1) > 0", status=1).errors
    )
    assert slots(db) == []


def test_a_connection_lost_in_a_transaction_does_not_show(db, pg_fold):
    make_wide_table(db, 0)
    program = pg_fold.stream("--table=wide", "--slot=s", piped=True).following()
    add_wide_rows(db, 1, 500)
    program.until(lambda: is_blocked(db))
    db.execute("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE active")
    program.read_until(lambda: "commit" in program.ops)
    assert "reconnected" in program.stop().errors
    assert [m["key"]["id"] for m in program.messages[1:-1]] == list(range(1, 501))


@pytest.mark.parametrize("action", [None, "reload", "continue"])
@pytest.mark.parametrize("fate", ["dropped", "made again"])
def test_a_replaced_slot_hides_no_gap(db, pg_fold, fate, action):
    make_view(db)
    history = pg_fold.catch_up(*SLOT)
    db.execute("SELECT pg_drop_replication_slot('s')")
    db.execute("DELETE FROM t WHERE k = 3; SELECT fold.refresh('v')")
    if fate == "made again":
        db.execute("SELECT pg_create_logical_replication_slot('s', 'pg_fold')")

    if action is None:
        program = pg_fold.catch_up(*SLOT, status=1)
        assert program.messages == [] and "--from=begin" in program.errors
    else:
        program = pg_fold.catch_up(*SLOT, "--from=offset", f"--on-gap={action}")
        if action == "reload":
            assert Copy(history, program).equals(db, QUERY)
        else:
            assert [(m["op"], m["reason"]) for m in program.messages] == [("gap", "slot")]
        assert pg_fold.catch_up(*SLOT).messages == []
    assert f"the slot has been {fate}" in program.errors


def test_resuming_with_another_filter_is_a_gap(db, pg_fold):
    make_view(db)
    pg_fold.catch_up(*SLOT, "--filter=k = 1")
    fold(db, 2)
    assert "another --filter" in pg_fold.catch_up(*SLOT, status=1).errors
    assert pg_fold.catch_up(*SLOT, "--on-gap=continue").ops.count("update") == 2


def test_a_gap_in_the_stream_is_never_passed_unasked(db, pg_fold):
    db.execute("CREATE TABLE t (k int, x int); INSERT INTO t VALUES (1, 1), (2, 2)")
    arguments = ("--table=t", "--slot=s")
    history = pg_fold.catch_up(*arguments)
    assert history.errors.count("warning:") == 1 and "REPLICA IDENTITY" in history.errors
    db.execute("DELETE FROM t WHERE k = 1")
    for _ in range(2):
        stopped = pg_fold.catch_up(*arguments, status=1)
        assert stopped.ops == ["begin", "gap"] and "has a gap" in stopped.errors
    assert Copy(history, pg_fold.catch_up(*arguments, "--on-gap=reload")).equals(db, "TABLE t")

    db.execute("DELETE FROM t; INSERT INTO t VALUES (3, 3)")
    going_on = pg_fold.catch_up(*arguments, "--on-gap=continue")
    assert going_on.ops == ["begin", "gap", "insert", "commit"]


def test_a_lost_temporary_slot_means_a_new_history_or_an_error(db, pg_fold):
    make_view(db)
    whole = pg_fold.stream("--view=v").following()
    from_now = pg_fold.stream("--view=v", "--from=now").following()
    no_loop = pg_fold.stream("--view=v", "--no-loop").following()
    cut_connection(db)
    db.execute("DELETE FROM t WHERE k = 1")

    assert "temporary slot was lost" in from_now.finish(1).errors
    assert "error: connection lost" in no_loop.finish(2).errors
    whole.following(2).until(lambda: Copy(whole).equals(db, QUERY))
    assert "truncate" in whole.ops and "temporary slot was lost" in whole.errors


def test_a_slot_has_one_reader_even_during_history(db, pg_fold):
    make_view(db)
    first = pg_fold.stream(*SLOT, piped=True)
    first.read(1)
    assert "in use by another subscriber" in pg_fold.catch_up(*SLOT, status=1).errors
    first.read_until(lambda: len(first.messages) == 3)
    first.following().stop()


def test_an_idle_slot_advances(db, pg_fold):
    make_view(db)
    program = pg_fold.stream(*SLOT).following()
    db.execute("CREATE TABLE unrelated AS SELECT generate_series(1, 20000)")
    written = value(db, "SELECT pg_current_wal_lsn()::text")
    program.until(lambda: slot_column(db, f"confirmed_flush_lsn >= '{written}'"))
    assert program.ops == ["insert"] * 3


def test_a_blocked_reader_holds_no_snapshot_no_lock_and_little_memory(db, pg_fold):
    make_wide_table(db, 4000)
    program = pg_fold.stream("--table=wide", piped=True)
    program.read()
    db.execute("SET lock_timeout = '60s'; TRUNCATE wide")
    walsender = "FROM pg_stat_activity WHERE backend_type = 'walsender'"
    program.until(lambda: value(db, f"SELECT backend_xmin IS NULL {walsender}"))

    while b'"commit"' not in program.read(1 << 20):
        pass
    assert program.ops == ["insert"] * 4000 + ["begin", "truncate", "commit"]
    assert resident_kilobytes(program) < 30_000


def test_a_blocked_reader_is_not_timed_out(db, pg_fold):
    make_wide_table(db, 0)
    timeout = {"PGOPTIONS": "-c wal_sender_timeout=2s"}
    program = pg_fold.stream("--table=wide", "--no-loop", piped=True, env=timeout).following()
    add_wide_rows(db, 1, 4000)
    program.until(lambda: is_blocked(db))
    since = value(db, "SELECT now()")
    replied = "SELECT bool_or(reply_time > %s + interval '2.5 s') FROM pg_stat_replication"
    program.until(lambda: value(db, replied, since))

    while b'"commit"' not in program.read(1 << 20):
        pass
    assert program.ops.count("insert") == 4000
    assert resident_kilobytes(program) < 30_000


def test_restarts_of_the_server(own_cluster, pg_fold_on):
    cluster = own_cluster(max_slot_wal_keep_size="1MB")
    pg_fold = pg_fold_on(cluster)
    with cluster.connect() as conn:
        make_view(conn)
        history = pg_fold.catch_up(*SLOT)
        conn.execute("CHECKPOINT")
        fold(conn)
        changes = pg_fold.catch_up(*SLOT)

    # A crash takes the slot back to where it was last saved.
    cluster.crash()
    assert pg_fold.catch_up(*SLOT).messages == []

    # A shutdown does not wait for a reader.
    program = pg_fold.stream(*SLOT, piped=True).following()
    with cluster.connect() as conn:
        fold(conn)
    program.read(1)
    cluster.restart()
    program.read_until(lambda: "commit" in program.ops)
    program.following(2).stop()

    with cluster.connect() as conn:
        assert Copy(history, changes, program).equals(conn, QUERY)
        while slot_column(conn, "wal_status <> 'lost'"):
            conn.execute("INSERT INTO t VALUES (1, 1); SELECT pg_switch_wal()")
            conn.execute("CHECKPOINT")
        assert "invalidated" in pg_fold.catch_up(*SLOT, status=1).errors
        assert Copy(history, pg_fold.catch_up(*SLOT, "--from=begin")).equals(conn, QUERY)
