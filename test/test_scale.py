"""Large and long-running workloads: spilling, parallel plans, bloat and scattered changes."""

import pytest
from hourly import (
    TABLES,
    assert_exact,
    computed,
    create_live,
    create_paused,
    pages_read,
    plan_nodes,
    query,
    refresh,
    status,
    value,
    wait_until_stored,
)


@pytest.fixture(autouse=True)
def tables(db):
    db.execute(TABLES)


def limit_memory(conn):
    conn.execute("SET maintenance_work_mem = '1MB'; SET work_mem = '64kB'")


def spills(conn, action):
    """Does the action write a temporary file?"""
    messages = []

    def note(notice):
        messages.append(notice.message_primary)

    conn.add_notice_handler(note)
    with conn.transaction():
        conn.execute("SET LOCAL log_temp_files = 0; SET LOCAL client_min_messages = log")
        action()
    conn.remove_notice_handler(note)
    return any(message.startswith("temporary file") for message in messages)


def source_rows_read(conn, action):
    counter = """
        SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'm'
    """
    with conn.transaction():
        before = value(conn, counter)
        action()
        return value(conn, counter) - before


@pytest.mark.parametrize(
    "definition",
    [
        query(),
        "SELECT k, count(*), stddev(x), min(x) FROM m GROUP BY k HAVING sum(x) > 100",
        "SELECT k::int, percentile_disc(0.5) WITHIN GROUP (ORDER BY x) FROM m GROUP BY 1",
    ],
    ids=["bucketed", "unbucketed", "recomputed"],
)
def test_reads_and_folds_spill_and_stay_exact(db, definition):
    rows = """
        INSERT INTO m
        SELECT timestamptz '2025-01-10' + i %% 100 * interval '1 hour', i %% 20000, i
        FROM generate_series(%s::int, %s::int) i
    """
    limit_memory(db)
    db.execute(rows, [1, 15000])
    create_paused(db, "v", definition)

    for change, params in [
        (rows, [15001, 50000]),
        ("DELETE FROM m WHERE x > 25000 OR k LIKE '%7'", None),
    ]:
        db.execute(change, params)
        pending, folded = status(db, "pending_rows"), status(db, "rows_folded")
        assert spills(db, lambda: db.execute("SELECT count(*) FROM v"))
        assert computed(db, "Untrusted") == 0
        assert_exact(db, "v", definition)
        assert spills(db, lambda: refresh(db))
        assert status(db, "rows_folded") == folded + pending
        assert_exact(db, "v", definition)
    assert value(db, "SELECT fold.verify('v')") == 0


def test_parallel_and_partitionwise_plans_give_the_serial_result(db):
    definition = """
        SELECT fold.bucket('1 day', ts) AS b, k, count(*) AS n, sum(x) AS s, max(x) AS peak,
               stddev(x) AS spread, sum(x::float8) AS float_sum, fold.stats(x), fold.median(x),
               fold.quantile_sketch(x), fold.distinct_sketch(x), fold.candle(ts, x)
        FROM mp GROUP BY 1, 2
    """
    rows = """
        INSERT INTO mp SELECT timestamptz '2025-01-01' + i * interval '5 s', i %% 5, i %% 1000
        FROM generate_series(1, 1000000, %s::int) i
    """
    db.execute(rows, [1])
    db.execute("ANALYZE mp")

    def go_parallel():
        db.execute("""
            SET max_parallel_workers_per_gather = 2;
            SET enable_partitionwise_aggregate = on;
            SET parallel_setup_cost = 0;
            SET parallel_tuple_cost = 0;
            SET min_parallel_table_scan_size = 0;
            SET min_parallel_index_scan_size = 0;
        """)

    def serial_result():
        db.execute("SET max_parallel_workers_per_gather = 0")
        db.execute("SET enable_partitionwise_aggregate = off")
        result = db.execute(f"{definition} ORDER BY 1, 2").fetchall()
        go_parallel()
        return result

    def view_result():
        return db.execute("SELECT * FROM v ORDER BY 1, 2").fetchall()

    go_parallel()
    create_paused(db, "v", definition)
    db.execute(rows, [101])
    db.execute("DELETE FROM mp WHERE x = 999 AND extract(day FROM ts) = 10")
    expected = serial_result()
    assert view_result() == expected

    # A query that has parallel workers for another table runs all of itself in parallel mode.
    beside = "SELECT (SELECT sum(n) FROM v) - count(*) FROM mp"
    assert any(node.get("Workers Planned") for node in plan_nodes(db, beside))
    assert value(db, beside) == 0

    refresh(db)
    assert view_result() == expected
    assert value(db, "SELECT fold.verify('v')") == 0


def test_work_follows_the_groups_that_change(db):
    db.execute("""
        INSERT INTO m SELECT timestamptz '2023-01-01' + i * interval '10 min', i % 2, i % 6
        FROM generate_series(0, 105263) i;
        CREATE INDEX ON m (ts);
        ANALYZE m;
    """)
    definition = query().replace(", max(x) AS peak", "")
    create_paused(db, "v", definition)
    limit_memory(db)

    db.execute("INSERT INTO m VALUES ('2023-01-01', '0', 1), ('2024-12-31 23:30', '0', 1)")
    assert computed(db, "Changed") == 2
    with db.transaction():
        updates = "SELECT pg_stat_get_xact_tuples_updated('fold_data.store_1'::regclass)"
        before = value(db, updates)
        assert source_rows_read(db, lambda: refresh(db)) == 0
        assert value(db, updates) - before == 2

    assert db.execute("UPDATE m SET x = x + 1 WHERE hashtext(ts::text) % 25 <> 0").rowcount > 100000
    assert source_rows_read(db, lambda: db.execute("SELECT sum(s) FROM v")) == 0
    assert source_rows_read(db, lambda: refresh(db)) == 0
    assert status(db, "groups_recomputed") == 0
    assert_exact(db, "v", definition)


class HotGroups:
    """50 groups, all of which change in each of the worker's folds."""

    def __init__(self, conn):
        self.conn = conn
        conn.execute("INSERT INTO m SELECT '2025-01-10', i, 0 FROM generate_series(1, 50) i")
        create_live(conn, max_lag="1 ms")

    def churn(self, folds):
        for _ in range(folds):
            self.conn.execute("INSERT INTO m SELECT '2025-01-10', generate_series(1, 50), 1")
            assert value(self.conn, "SELECT fold.wait('v')")

    def size(self):
        return status(self.conn, "store_bytes + log_bytes")

    def pages_per_read(self):
        return pages_read(self.conn, "TABLE v")


def test_log_and_store_level_off(db):
    hot = HotGroups(db)
    hot.churn(500)
    early = hot.size()
    hot.churn(1500)
    # Without vacuuming they would have grown by 10 MB.
    assert hot.size() < early + 2_000_000
    assert_exact(db)


def test_reads_skip_a_folded_backlog_that_an_old_snapshot_keeps(db, connect, wait_until):
    create_live(db, max_lag="1 ms")
    db.execute("INSERT INTO m SELECT '2025-01-10', i, 0 FROM generate_series(1, 50) i")
    wait_until_stored(db)
    usual = pages_read(db, "TABLE v")
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")

    db.execute("SELECT fold.pause('v')")
    db.execute("INSERT INTO m SELECT '2025-01-10', i % 50, i FROM generate_series(1, 500000) i")
    backlog = status(db, "pending_bytes")
    assert pages_read(db, "TABLE v") > backlog / 8192 > 500
    db.execute("SELECT fold.resume('v')")
    for _ in range(50):
        db.execute("INSERT INTO m VALUES ('2025-01-10', '1', 1)")
        assert value(db, "SELECT fold.wait('v')")
    assert status(db, "log_bytes") > backlog
    assert pages_read(db, "TABLE v") < usual + 20

    # The file shrinks behind the last rows that are written.
    old.execute("COMMIT")
    db.execute("VACUUM fold_data.log_1")
    db.execute("INSERT INTO m VALUES ('2025-01-10', '1', 1)")
    wait_until(lambda: status(db, "log_bytes") < backlog / 4, what="the log to shrink")
    assert_exact(db)


def test_space_and_reads_recover_after_an_old_snapshot(db, connect, wait_until):
    hot = HotGroups(db)
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert value(old, "SELECT sum(n) FROM v") == 50
    hot.churn(500)
    assert value(old, "SELECT sum(n) FROM v") == 50
    wait_until(lambda: hot.churn(10) or hot.pages_per_read() < 700, what="reads to skip versions")
    bloated = hot.size()
    old.execute("COMMIT")

    hot.churn(500)
    assert hot.size() <= 1.5 * bloated
    wait_until_stored(db)
    wait_until(lambda: hot.pages_per_read() < 100, what="reads to become cheap again")
    assert_exact(db)
