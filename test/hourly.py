"""The tables and the view that tests of sessions, workers and clusters share."""

from scripts.waiting import wait_until

TABLES = """
    CREATE TABLE m (ts timestamptz, k text, x numeric);
    CREATE TABLE mp (LIKE m) PARTITION BY RANGE (ts);
    CREATE TABLE mp_jan PARTITION OF mp FOR VALUES FROM ('2025-01-01Z') TO ('2025-02-01Z');
    CREATE TABLE mp_feb PARTITION OF mp FOR VALUES FROM ('2025-02-01Z') TO ('2025-03-01Z');
"""

JANUARY = "2025-01-10 10:00Z"
FEBRUARY = "2025-02-10 10:00Z"


def query(table="m"):
    return f"""
        SELECT date_bin('1 hour', ts, '2000-01-01 00:00+00') AS b, k,
               count(*) AS n, sum(x) AS s, max(x) AS peak
        FROM {table} GROUP BY 1, 2
    """


def value(conn, statement, *params):
    return conn.execute(statement, params or None).fetchone()[0]


def insert(conn, x, *, table="m", ts=JANUARY, k="a"):
    conn.execute(f"INSERT INTO {table} VALUES (%s, %s, %s)", [ts, k, x])


def total(conn, view="v"):
    return value(conn, f"SELECT sum(s) FROM {view}")


def create_live(conn, view="v", definition=None, max_lag="50 ms"):
    """Create a view, and wait for the worker to build it."""
    conn.execute(
        "SELECT fold.create_view(%s, %s, max_lag => %s)", [view, definition or query(), max_lag]
    )
    assert value(conn, "SELECT fold.wait(%s)", view)


def create_paused(conn, view="v", definition=None):
    """Create and build a view that only `refresh` folds."""
    with conn.transaction():
        conn.execute("SELECT fold.create_view(%s, %s)", [view, definition or query()])
        conn.execute("SELECT fold.pause(%s)", [view])
    refresh(conn, view)


def refresh(conn, view="v"):
    conn.execute("SELECT fold.refresh(%s)", [view])


def status(conn, column, view="v"):
    return value(conn, f"SELECT {column} FROM fold.views WHERE view_name = %s::regclass", view)


def wait_until_stored(conn, view="v"):
    """Unlike fold.wait, this does not hurry the worker."""
    wait_until(
        lambda: status(conn, "state = 'live' AND pending_rows = 0", view),
        what=f"the worker to fold {view}",
    )


def assert_exact(conn, view="v", definition=None):
    differences = conn.execute(f"""
        WITH ours AS (TABLE {view}), truth AS ({definition or query()})
        SELECT 'missing', * FROM (TABLE truth EXCEPT ALL TABLE ours) missing UNION ALL
        SELECT 'extra', * FROM (TABLE ours EXCEPT ALL TABLE truth) extra LIMIT 5
    """)
    assert not (rows := differences.fetchall()), rows


def plan_nodes(conn, statement):
    """Run a statement, and return the nodes of its plan."""
    nodes = [value(conn, f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}")[0]["Plan"]]
    for node in nodes:
        nodes.extend(node.get("Plans", []))
    return nodes


def pages_read(conn, statement):
    conn.execute(statement)
    plan = value(conn, f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {statement}")[0]["Plan"]
    return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]


def computed(conn, kind, view="v"):
    """How many "Changed", "Recomputed" or "Untrusted" groups a read of the view computes."""
    return sum(node.get(f"{kind} Groups", 0) for node in plan_nodes(conn, f"TABLE {view}"))


def workers(conn, dbname=None):
    """The process ids of a database's workers; by default, of the connection's."""
    rows = conn.execute(
        "SELECT pid FROM pg_stat_activity WHERE backend_type = 'pg_fold worker' AND datname = %s",
        [dbname or conn.info.dbname],
    )
    return [pid for (pid,) in rows]
