"""Reads and folds while an old snapshot keeps every version of the stored groups."""

from collections import Counter

import pytest
from hourly import (
    TABLES,
    assert_exact,
    create_live,
    create_paused,
    pages_read,
    plan_nodes,
    query,
    value,
)

# Each fold changes 3 buckets of 4 keys, with a null among both. The other groups stay as they are.
COLD_ROWS = """
    INSERT INTO m SELECT timestamptz '2025-01-10' + h * interval '1 hour', k, 1
    FROM unnest('{0, 1, 2, 3, 4, 5, NULL}'::int[]) h, unnest('{a, b, c, d, e, f, NULL}'::text[]) k
"""
HOT_ROWS = """
    INSERT INTO m SELECT timestamptz '2025-01-10' + h * interval '1 hour', k, i
    FROM unnest('{1, 4, NULL}'::int[]) h, unnest('{a, c, d, NULL}'::text[]) k
"""

READS = [
    "SELECT * FROM {v}",
    "SELECT * FROM {v} ORDER BY b, k",
    "SELECT * FROM {v} ORDER BY b DESC, k DESC",
    "SELECT * FROM {v} ORDER BY k, b",
    "SELECT * FROM {v} ORDER BY k DESC, b DESC LIMIT 24",
    "SELECT * FROM {v} WHERE k = 'c' ORDER BY b DESC",
    "SELECT * FROM {v} WHERE k IS NULL ORDER BY b",
    "SELECT * FROM {v} WHERE b IS NULL AND k IS NOT NULL",
    "SELECT * FROM {v} WHERE b = '2025-01-10 01:00' AND k IS NULL",
    "SELECT * FROM {v} WHERE b = '2025-01-10 01:00' AND k IN ('d', 'a', 'b', NULL)",
    "SELECT * FROM {v} WHERE b > date '2025-01-10' AND k BETWEEN 'b' AND 'd'",
    "SELECT * FROM {v} WHERE k IN ('d', 'a', 'b') ORDER BY k DESC, b DESC",
    "SELECT * FROM {v} WHERE k IN ('d', 'a') AND b < '2025-01-10 05:00' ORDER BY b, k",
    "SELECT * FROM {v} WHERE k = (SELECT max(k) FROM m WHERE x > 1)",
    "SELECT * FROM {v} WHERE k = (SELECT max(k) FROM m WHERE x < 0)",
    "SELECT DISTINCT k FROM {v} WHERE current_date > '2000-01-01'",
    "SELECT * FROM (VALUES ('a'), ('b'), ('z'), ('d')) w (k) JOIN {v} USING (k)",
    """SELECT * FROM (VALUES ('a'), (NULL), ('d')) w (wanted),
       LATERAL (SELECT * FROM {v} WHERE k = wanted ORDER BY b DESC LIMIT 2) newest""",
]

ONE_GROUP = "SELECT * FROM {v} WHERE b = '2025-01-10 01:00' AND k = 'd'"

# These may be planned otherwise, but must be right.
OTHER_READS = [
    ONE_GROUP,
    "SELECT * FROM {v} WHERE (b, k) > ('2025-01-10 01:00', 'a') ORDER BY b, k",
    "SELECT * FROM {v} WHERE b < '2025-01-10 05:00' AND k > '' AND k IN ('d', 'a', 'c')",
    "SELECT * FROM {v} WHERE k = 'a' OR b IS NULL",
]


@pytest.fixture
def old(db, connect):
    """A session that is yet to take its snapshot."""
    db.execute(TABLES)
    db.execute(COLD_ROWS)
    conn = connect()
    conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    return conn


def churn(conn, folds, change=HOT_ROWS):
    conn.execute(f"""
        DO $$ BEGIN FOR i IN 1..{folds} LOOP
            {change}; PERFORM fold.refresh('v'); COMMIT;
        END LOOP; END $$
    """)
    conn.execute("VACUUM fold_data.store_1, fold_data.status_1")


def skips(conn, statement):
    nodes = plan_nodes(conn, statement)
    return any(node.get("Custom Plan Provider") == "Latest Versions" for node in nodes)


def assert_same_rows(conn, read, definition):
    ours = conn.execute(read.format(v="v")).fetchall()
    truth = conn.execute(read.format(v=f"({definition}) v")).fetchall()
    if "ORDER BY" in read and "LATERAL" not in read:
        assert ours == truth, read
    assert Counter(ours) == Counter(truth), read


def test_reads_that_skip_versions_are_exact(db, connect, old):
    create_paused(db)
    old.execute("SELECT 1")

    # Groups with a few versions, groups that are gone, and groups that the snapshot never had.
    churn(db, 30, "INSERT INTO m VALUES ('2025-01-10 02:00', 'c', i)")
    churn(db, 400, f"{HOT_ROWS}; INSERT INTO m VALUES ('2025-01-10 03:00', 'bb', i)")
    churn(db, 1, "DELETE FROM m WHERE ts = '2025-01-10 04:00' AND k = 'c'")
    db.execute("INSERT INTO m VALUES ('2025-01-10 01:00', 'a', 5), (NULL, 'new', 1)")

    for conn in (db, old):
        conn.execute("SET enable_seqscan = off; SET enable_sort = off; SET jit = off")
        for read in READS + OTHER_READS:
            assert_same_rows(conn, read, query())
    for read in READS:
        assert skips(db, read.format(v="v")), read
    assert not skips(old, "TABLE v")

    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute("PREPARE total (text) AS SELECT sum(s) FROM v WHERE k = $1")
    assert skips(db, "EXECUTE total('a')")
    for k in "abc":
        expected = value(db, "SELECT sum(x) FROM m WHERE k = %s", k)
        assert value(db, f"EXECUTE total('{k}')") == expected

    # A cursor grows old after it has been planned.
    expected = db.execute(f"{query()} ORDER BY b, k").fetchall()
    reader = connect()
    reader.execute("BEGIN; SET enable_seqscan = off; SET enable_sort = off; SET jit = off")
    reader.execute("DECLARE c SCROLL CURSOR FOR SELECT * FROM v ORDER BY b, k")
    first = reader.execute("FETCH 10 c").fetchall()
    churn(db, 100)
    assert first + reader.execute("FETCH ALL c").fetchall() == expected
    assert reader.execute("FETCH BACKWARD ALL c").fetchall() == expected[::-1]
    reader.execute("COMMIT")

    old.execute("COMMIT")
    db.execute("VACUUM fold_data.store_1, fold_data.status_1")
    assert not skips(db, "EXECUTE total('a')")


@pytest.mark.parametrize(
    ("definition", "change", "skipping"),
    [
        ("SELECT count(*), sum(x) FROM m", "INSERT INTO m (x) VALUES (i)", True),
        # How the group's key is written changes with each fold.
        (
            "SELECT x, count(*) FROM m GROUP BY x",
            "UPDATE m SET x = round(7, i % 3) WHERE k = 'a'",
            True,
        ),
        ("SELECT k, ts FROM m", "INSERT INTO m VALUES ('2025-01-10', 'a')", True),
        # To the index, but not to this view, 1.0 is 1.00.
        ("SELECT x FROM m", "INSERT INTO m (x) VALUES (1.0), (1.00)", False),
        # The index lacks a key, since xid has no order.
        (
            "SELECT k, as_xid(x), count(*) FROM m GROUP BY 1, 2",
            "INSERT INTO m (k, x) VALUES ('a', 1), ('a', 2)",
            False,
        ),
    ],
    ids=["no keys", "spellings", "copies", "equal in the index", "not indexed"],
)
def test_each_kind_of_key(db, old, definition, change, skipping):
    db.execute("CREATE FUNCTION as_xid(numeric) RETURNS xid IMMUTABLE RETURN $1::text::xid")
    create_paused(db, "v", definition)
    old.execute("SELECT 1")
    churn(db, 300, change)

    for conn in (db, old):
        conn.execute("SET enable_seqscan = off; SET jit = off")
        assert_exact(conn, "v", definition)
    assert skips(db, "TABLE v") == skipping


def test_the_cost_of_reads_and_folds_levels_off(db, old):
    def costs():
        reads = ["TABLE v", "SELECT * FROM v WHERE k = 'a'", "TABLE v ORDER BY b DESC LIMIT 24"]
        pages = [pages_read(db, read) for read in [*reads, ONE_GROUP.format(v="v")]]
        db.execute(HOT_ROWS.replace("k, i", "k, 1"))
        fold = value(db, "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT fold.refresh('v')")
        return [*pages, fold[0]["Plan"]["Shared Hit Blocks"]]

    create_paused(db)
    old.execute("SELECT 1")
    churn(db, 1500)
    early = costs()
    churn(db, 3000)
    late = costs()

    # An ordinary scan of an index would take thousands of pages for each busy group.
    assert max(late) < 300
    assert all(after < 1.2 * before for before, after in zip(early, late, strict=True))
    assert_exact(db)


def test_the_worker_lets_the_planner_know(db, old):
    create_live(db, max_lag="1 ms")
    old.execute("SELECT 1")
    read = "SELECT * FROM v WHERE k = 'a'"
    for _ in range(2000):
        db.execute("INSERT INTO m VALUES ('2025-01-10', 'a', 1)")
        assert value(db, "SELECT fold.wait('v')")
        if skips(db, read):
            return
    pytest.fail("reads still visit every version")
