"""Reads that ask for some keys pass over the other groups' changes, and must still be exact."""

from collections import Counter

import psycopg
import pytest
from hourly import create_paused, plan_nodes, refresh, value

TABLES = """
    CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE DOMAIN number AS int;
    CREATE TABLE t (ts timestamptz, i int2, d number, s varchar, c text COLLATE nocase, x numeric);
    CREATE TABLE names AS SELECT i::int2, 'n' || i % 2 AS name FROM generate_series(-2, 2) i;
"""
ROWS = """
    INSERT INTO t
    SELECT timestamptz '2025-01-10' + h * interval '12 hours', i, i, s, s, h + {0}
    FROM unnest('{{0, 1, 2, {0}, NULL}}'::int[]) h, unnest('{{-1, 0, 1, 32767, NULL}}'::int[]) i,
         unnest(ARRAY['a', 'b', NULL, repeat('long', 1000)]) s
"""
HOUR = "fold.bucket('1 hour', ts)"

# Each shows its keys as b and k.
INTEGER_VIEWS = {
    "groups": f"SELECT {HOUR} AS b, i AS k, sum(x), max(x) FROM t GROUP BY 1, 2",
    "domain": f"SELECT {HOUR} AS b, d AS k, sum(x) FROM t GROUP BY 2, 1 HAVING sum(x) > 20",
    "guarded": f"SELECT {HOUR} AS b, 1 / i AS k, sum(x * 2) FROM t WHERE i <> 0 GROUP BY 1, 2",
    "recomputed": f"""
        SELECT {HOUR} AS b, i AS k, rank(3) WITHIN GROUP (ORDER BY x) FROM t GROUP BY 1, 2""",
    "sets": f"SELECT {HOUR} AS b, i AS k, sum(x) FROM t GROUP BY 1, ROLLUP (2)",
    "copies": "SELECT ts AS b, i AS k FROM t",
    "join": f"""
        SELECT {HOUR} AS b, length(name) - 1 + i AS k, sum(x)
        FROM t JOIN names USING (i) GROUP BY 1, 2""",
    "windows": f"""
        SELECT {HOUR} AS b, i AS k, sum(sum(x)) OVER (PARTITION BY i ORDER BY {HOUR})
        FROM t GROUP BY 1, 2""",
    "spelled": f"SELECT {HOUR} AS b, i::numeric AS k, sum(x) FROM t GROUP BY 1, 2",
}
INTEGER_CONDITIONS = [
    *("k = 1", "-1 = k", "k = 1::int8", "k = 1.00", "k = 32767", "k = 32768", "k = 4294967297"),
    *("k < 0", "k >= 1", "k > 1", "k BETWEEN 1 AND 0", "k <> 1", "k = 1 AND k = 0", "k = NULL"),
    *("k IS NULL", "k IS NOT NULL", "k IN (1, -1, NULL)", "k = ANY (NULL)", "k > ALL ('{0, -1}')"),
    f"k = ANY ('{{{', '.join(map(str, range(30)))}}}')",
    "k = (SELECT max(i) - 1 FROM names)",
    "k = length(current_user) * 0",
]

TEXT_VIEWS = {
    "varchar": f"SELECT {HOUR} AS b, s AS k, sum(x), min(x) FROM t GROUP BY 1, 2",
    "nondeterministic": f"SELECT {HOUR} AS b, c AS k, sum(x) FROM t GROUP BY 1, 2",
    "expression": f"SELECT {HOUR} AS b, lower(s) AS k, sum(x) FROM t GROUP BY 1, 2",
}
TEXT_CONDITIONS = [
    *(
        "k = 'a'",
        "k = 'A'",
        "k = 'A' COLLATE nocase",
        "k = 'A' COLLATE \"C\"",
        "k = 'b'::name COLLATE ucs_basic",
    ),
    *("k > 'a'", "k IS NULL", "k IN ('A', 'b')", "k = repeat('long', 1000)", "k = 'none'"),
]

BUCKET_CONDITIONS = [
    "true",
    "b = '2025-01-10'",  # changed
    "b = '2025-01-10 12:00'",  # gone
    "b = '2025-01-11 12:00'",  # as stored
    "b = '2025-01-12'",  # new
    "b = date '2025-01-10' AND b = timestamptz '2025-01-10'",
    "b > date '2025-01-10'",
    "b >= '2025-01-11'",
    "b IS NULL",
]


@pytest.fixture(autouse=True)
def tables(db):
    db.execute("SET timezone = UTC")
    db.execute(TABLES)
    db.execute(ROWS.format(3))


def change(conn):
    conn.execute(ROWS.format(4))
    conn.execute("DELETE FROM t WHERE ts = '2025-01-10 12:00' OR ts = '2025-01-11' AND x > 5")


def assert_same(conn, read, definition):
    ours = conn.execute(read.format(v="v")).fetchall()
    truth = conn.execute(read.format(v=f"({definition} OFFSET 0)")).fetchall()
    assert Counter(ours) == Counter(truth), read
    return len(ours)


def is_short(conn, statement):
    """Is the view read by its foreign table alone?"""
    return [node.get("Alias") for node in plan_nodes(conn, statement)][-1] == "one_group"


@pytest.mark.parametrize("name", [*INTEGER_VIEWS, *TEXT_VIEWS])
def test_conditions_on_keys(db, name):
    definition = {**INTEGER_VIEWS, **TEXT_VIEWS}[name]
    create_paused(db, "v", definition)
    change(db)
    rows = 0
    for key in INTEGER_CONDITIONS if name in INTEGER_VIEWS else TEXT_CONDITIONS:
        for bucket in BUCKET_CONDITIONS:
            condition = f"{key} AND {bucket}".replace("{", "{{").replace("}", "}}")
            rows += assert_same(db, f"SELECT * FROM {{v}} v WHERE {condition}", definition)
    assert rows > 50


def test_references_with_other_conditions_do_not_narrow_each_other(db):
    definition = INTEGER_VIEWS["groups"]
    create_paused(db, "v", definition)
    create_paused(db, "above", "SELECT k, sum(sum) FROM v GROUP BY k")
    change(db)
    one = "SELECT * FROM {v} v WHERE b = '2025-01-10' AND k = 1"
    for read in [
        "SELECT * FROM {v} x, {v} y WHERE x.k = 1 AND y.k = 0 AND x.b = y.b",
        f"SELECT *, (SELECT sum(sum) FROM {{v}} v) FROM ({one}) one",
        f"SELECT *, (SELECT sum(sum) FROM above) FROM ({one}) one",
        "SELECT *, (SELECT sum(sum) FROM {v} v WHERE k = i AND b > '2025-01-10') FROM names",
        "SELECT * FROM names, LATERAL (SELECT * FROM {v} v WHERE k = i LIMIT 99) v",
        "SELECT * FROM names LEFT JOIN {v} v ON k = i AND b = '2025-01-10'",
    ]:
        assert assert_same(db, read, definition) > 0
    assert value(db, "SELECT (SELECT sum(sum) FROM above) FROM v WHERE k = 1") == value(
        db, "SELECT sum(x) FROM t"
    )


def test_one_group_with_parameters_in_any_snapshot(db, connect):
    truth = "SELECT sum(x) FROM t WHERE ts = '2025-01-10' AND i = {}"
    read = "SELECT sum FROM v WHERE b = '2025-01-10' AND k = $1"

    def check(conn):
        for k in (1, 0, -1):
            assert value(conn, f"EXECUTE one({k})") == value(conn, truth.format(k))
        assert conn.execute("EXECUTE one(NULL)").fetchall() == []
        assert is_short(conn, "EXECUTE one(1)")

    def prepared():
        conn = connect()
        conn.execute("SET timezone = UTC; SET plan_cache_mode = force_generic_plan; LOAD 'pg_fold'")
        conn.execute(f"PREPARE one (int8) AS {read}")
        return conn

    unbuilt = connect()
    unbuilt.execute("SET timezone = UTC; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    create_paused(db, "v", INTEGER_VIEWS["groups"])
    unbuilt.execute(f"LOAD 'pg_fold'; PREPARE one (int8) AS {read}")
    before, during, now = prepared(), prepared(), prepared()

    before.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    stored = value(now, "EXECUTE one(1)")
    change(db)
    during.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    now.execute("SET fold.read = stored")
    assert value(now, "EXECUTE one(1)") == stored != value(now, truth.format(1))
    now.execute("RESET fold.read")
    refresh(db)
    now.execute("BEGIN; UPDATE t SET x = x + 100")
    for conn in (unbuilt, before, during, now):
        check(conn)
    now.execute("ROLLBACK; BEGIN ISOLATION LEVEL SERIALIZABLE")
    check(now)


def test_only_a_continuous_view_itself_is_read_the_short_way(db, connect):
    create_paused(db, "v", INTEGER_VIEWS["groups"])
    where = "WHERE b = '2025-01-10' AND k = 1"
    assert is_short(db, f"SELECT count(q.*) FROM (SELECT * FROM v {where}) q")
    assert not is_short(db, "SELECT * FROM v WHERE k = 1")

    pasted = value(db, "SELECT pg_get_viewdef('v')").replace("WHERE", "WHERE false AND ", 1)
    assert db.execute(f"SELECT * FROM ({pasted.rstrip(';')}) v {where}").fetchall() == []
    db.execute("CREATE VIEW few AS SELECT * FROM v WHERE sum < (SELECT 0)")
    assert db.execute(f"SELECT * FROM few {where}").fetchall() == []

    db.execute("CREATE ROLE reader LOGIN; GRANT SELECT (b, k, sum) ON v TO reader")
    reader = connect(user="reader")
    reader.execute("SET timezone = UTC; SELECT sum FROM v")
    assert is_short(reader, f"SELECT sum FROM v {where}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        reader.execute(f"SELECT max FROM v {where}")


def test_other_groups_are_neither_computed_nor_seen_stale(db):
    create_paused(db, "v", f"SELECT {HOUR} AS b, i AS k, sum(9 / (x + 1)) FROM t GROUP BY 1, 2")
    db.execute("INSERT INTO t (ts, i, x) VALUES ('2025-01-10', 0, -1), ('2025-01-10', 1, 8)")

    # Had the bad row been met, its bucket would have been read from the table.
    for condition in ("k = 1", "k = 1 AND b = '2025-01-10'", "k IN (1, 2)"):
        nodes = plan_nodes(db, f"SELECT * FROM v WHERE {condition}")
        assert sum(node.get("Changed Groups", 0) for node in nodes) == 1
        assert sum(node.get("Untrusted Groups", 0) for node in nodes) == 0
    with pytest.raises(psycopg.errors.DivisionByZero):
        db.execute("SELECT * FROM v WHERE k = 0 AND b = '2025-01-10'")

    # This cheap condition comes before that on the key, and fails on the groups that are gone.
    db.execute("""
        DELETE FROM t WHERE i = 0;
        CREATE FUNCTION picky(k int) RETURNS boolean LANGUAGE plpgsql COST 0.01
        AS 'BEGIN RETURN coalesce(1 / k, 0) < 2; END';
        SET enable_indexscan = off;
        SET enable_bitmapscan = off;
    """)
    assert value(db, "SELECT count(*) FROM v WHERE picky(k) AND k = 1") == 5


def test_a_saved_read_of_one_group_follows_history_and_a_change_of_query(db, connect):
    create_paused(db, "v", INTEGER_VIEWS["groups"])
    where = "WHERE b = '2025-01-10Z' AND k = 1"
    retired = value(db, f"SELECT sum FROM v {where}")
    reader = connect()
    reader.execute(f"LOAD 'pg_fold'; PREPARE one AS SELECT sum FROM v {where}")

    late = "INSERT INTO t (ts, i, x) VALUES ('2025-01-10', 1, 100)"
    changed = f"""
        SELECT sum(x), i AS k, {HOUR} AS b FROM t GROUP BY 3, 2 HAVING sum(x) < {retired + 150}"""
    for command, sums in [
        ("SELECT fold.retire('t', '2026-01-01')", [retired]),
        (late, [retired + 100]),
        (f"SELECT fold.alter_view('v', $${changed}$$)", [retired + 100]),
        (late, []),
        ("TRUNCATE t", [retired]),
    ]:
        for step in (command, "SELECT fold.refresh('v')"):
            db.execute(step)
            assert [total for (total,) in reader.execute("EXECUTE one")] == sums, step
            assert is_short(reader, "EXECUTE one")
