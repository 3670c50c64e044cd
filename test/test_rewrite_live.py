"""Rewritten queries among other sessions: writers, the worker, parallel workers and DDL."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

VIEW = "SELECT fold.bucket('1 {}', ts) AS b, k, count(*) AS n, sum(x), max(x) FROM t GROUP BY 1, 2"
QUERY = """
    SELECT k, count(*), avg(x), max(x) FROM t
    WHERE ts >= '2025-01-01 21:45Z' AND ts < '2025-01-09 02:15Z' GROUP BY k ORDER BY k"""
ROWS = """
    INSERT INTO t SELECT timestamptz '2025-01-01Z' + random() * interval '10 days', i % 3, i
    FROM generate_series(1, {}) i"""


@pytest.fixture
def reader(db, connect):
    db.execute("CREATE TABLE t (ts timestamptz, k int, x int); CREATE INDEX ON t (ts)")
    db.execute(ROWS.format(3000))
    conn = connect()
    conn.prepare_threshold = None
    conn.execute(f"LOAD 'pg_fold'; SET fold.rewrite = on; PREPARE q AS {QUERY}")
    return conn


def create(conn, name, query):
    conn.execute("SELECT fold.create_view(%s, %s)", [name, query])
    conn.execute("SELECT fold.refresh(%s)", [name])


def plan(conn, statement="EXECUTE q"):
    return "\n".join(line for (line,) in conn.execute(f"EXPLAIN (COSTS OFF) {statement}"))


def agrees(conn):
    """OFFSET 0 keeps the second query from being rewritten."""
    with conn.transaction():
        conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        plain = QUERY.replace("FROM t", "FROM (TABLE t OFFSET 0) t")
        return conn.execute("EXECUTE q").fetchall() == conn.execute(plain).fetchall() != []


def test_a_prepared_statement_follows_the_views_of_another_session(db, reader, wait_until):
    create(db, "other", "SELECT ts, k, min(x) FROM t GROUP BY 1, 2")
    assert "store_" not in plan(reader)
    create(db, "hourly", VIEW.format("hour"))
    assert " hourly" in plan(reader)

    rollup = "SELECT fold.bucket('1 day', b) AS b, k, sum(n) AS n FROM hourly GROUP BY 1, 2"
    reader.execute("PREPARE counts AS SELECT count(*) FROM t")
    assert " hourly" in plan(reader, "EXECUTE counts")
    db.execute("SELECT fold.create_view('daily', %s)", [rollup])
    wait_until(lambda: " daily" in plan(reader, "EXECUTE counts"))

    db.execute("DROP VIEW hourly CASCADE")
    assert "store_" not in plan(reader)
    assert agrees(reader)


def test_a_query_does_not_wait_for_a_view_that_is_being_dropped(db, reader):
    create(db, "hourly", VIEW.format("hour"))
    create(db, "daily", VIEW.format("day"))
    reader.execute("SET lock_timeout = '20s'")
    with db.transaction():
        db.execute("DROP VIEW daily")
        assert " hourly" in plan(reader)
        assert agrees(reader)


def test_answers_agree_while_rows_and_views_come_and_go(db, reader, connect):
    create(db, "hourly", VIEW.format("hour"))
    done = threading.Event()

    def write(conn):
        while not done.is_set():
            conn.execute(ROWS.format(20))
            conn.execute("DELETE FROM t WHERE x % 100 = floor(random() * 100) AND random() < 0.5")

    def read():
        while not done.is_set():
            assert agrees(reader)

    with ThreadPoolExecutor() as pool:
        tasks = [pool.submit(write, connect()), pool.submit(read)]
        try:
            for _ in range(4):
                create(db, "daily", VIEW.format("day"))
                db.execute("DROP VIEW hourly")
                db.execute("DROP VIEW daily")
                create(db, "hourly", VIEW.format("hour"))
        finally:
            done.set()
        for task in tasks:
            task.result()
    assert " hourly" in plan(reader)


def test_a_parallel_plan_gives_the_same_answer(db, reader):
    db.execute("DROP INDEX t_ts_idx")
    create(db, "hourly", VIEW.format("hour"))
    db.execute("SELECT fold.pause('hourly')")
    db.execute(ROWS.format(100))
    for setting in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
        reader.execute(f"SET {setting} = 0")
    assert "Gather" in plan(reader)
    assert " hourly" in plan(reader)
    assert agrees(reader)
