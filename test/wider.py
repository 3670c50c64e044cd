"""A view of each wider shape, for the tests of what all views promise."""

import random

from hourly import assert_exact, computed, create_live, create_paused, refresh

TABLES = """
    CREATE TABLE sales (ts timestamptz, pump int, litres int) PARTITION BY RANGE (ts);
    CREATE TABLE sales_jan PARTITION OF sales FOR VALUES FROM (MINVALUE) TO ('2025-02-01Z');
    CREATE TABLE sales_feb PARTITION OF sales FOR VALUES FROM ('2025-02-01Z') TO (MAXVALUE);
    CREATE TABLE pumps (pump int, tank text);
    CREATE TABLE dips (ts timestamptz, tank text, litres int);
"""

# Each comes after those that it reads.
VIEWS = {
    "sold": """
        SELECT fold.bucket('1 hour', ts) AS b, tank, sum(litres) AS s, max(litres) AS top
        FROM sales JOIN pumps USING (pump) GROUP BY 1, 2""",
    "idle": "SELECT tank, count(litres) AS n FROM pumps LEFT JOIN sales USING (pump) GROUP BY 1",
    "strays": "SELECT pump FROM sales LEFT JOIN pumps USING (pump) WHERE tank IS NULL",
    "ledger": """
        SELECT fold.bucket('1 day', ts) AS b, sum(litres) AS s
        FROM (SELECT ts, -litres AS litres FROM sales UNION ALL SELECT ts, litres FROM dips) moves
        GROUP BY 1""",
    "tanks": "SELECT DISTINCT tank FROM pumps",
    "totals": """
        SELECT pump, litres % 2 AS odd, GROUPING(pump, litres % 2) AS level, count(*) AS n
        FROM sales GROUP BY ROLLUP (1, 2)""",
    "daily": """
        SELECT fold.bucket('1 day', b) AS b, tank, sum(s) AS s, max(top) AS top
        FROM sold GROUP BY 1, 2""",
    "monthly": "SELECT fold.bucket('1 month', b) AS b, sum(s) AS s FROM daily GROUP BY 1",
    "running": """
        SELECT fold.bucket('1 hour', ts) AS b, tank, sum(litres) AS s,
               sum(sum(litres)) OVER (PARTITION BY tank ORDER BY fold.bucket('1 hour', ts)) AS total
        FROM dips GROUP BY 1, 2""",
    "alarm": """
        SELECT b, tank, running.s - coalesce(sold.s, 0) AS lost
        FROM running LEFT JOIN sold USING (b, tank) WHERE running.s > coalesce(sold.s, 0)""",
    # A dump gives the second subquery's table an alias, so that the two no longer look alike.
    "stages": """
        WITH mean AS (SELECT avg(litres) AS mean FROM dips)
        SELECT a.n, b.n AS again, mean, count(*) AS dips
        FROM (SELECT count(*) AS n FROM pumps) a, mean, dips,
             (SELECT n FROM pumps, (SELECT count(*) AS n FROM pumps) s WHERE pump = 1) b
        GROUP BY 1, 2, 3""",
}
TOPS = [view for view in VIEWS if view not in ("sold", "daily", "running")]


def create_all(conn, *, live=False):
    conn.execute(TABLES)
    change_all(conn, random.Random(0), 10)
    for view, definition in VIEWS.items():
        if live:
            create_live(conn, view, definition, max_lag="5 ms")
        else:
            create_paused(conn, view, definition)


def refresh_all(conn):
    for view in TOPS:
        refresh(conn, view)


def change(conn, rng, table):
    """Add a row or two, and perhaps change or remove some."""
    ts = f"timestamptz '2025-01-31 22:00Z' + {rng.randrange(4)} * interval '1 hour'"
    pump, tank, litres = rng.randrange(6), f"'{rng.choice('abc')}'::text", rng.randint(1, 50)
    rows, column, setting, chosen = {
        "sales": (f"({ts}, {pump}, {litres})", "ts", ts, f"litres % 9 = {rng.randrange(9)}"),
        "pumps": (f"({pump}, {tank})", "tank", tank, f"pump = {rng.randrange(6)}"),
        "dips": (f"({ts}, {tank}, {litres})", "litres", litres, f"litres % 7 = {rng.randrange(7)}"),
    }[table]
    conn.execute(f"INSERT INTO {table} VALUES {', '.join([rows] * rng.randint(1, 2))}")
    if (style := rng.random()) < 0.3:
        conn.execute(f"UPDATE {table} SET {column} = {setting} WHERE {chosen}")
    elif style < 0.7:
        conn.execute(f"DELETE FROM {table} WHERE {chosen}")


def change_all(conn, rng, times=3):
    with conn.transaction():
        for table in ("sales", "pumps", "dips") * times:
            change(conn, rng, table)


def assert_all_exact(conn, *, trusted=True):
    """Against the tables alone, since WITH hides the views below."""
    below = ", ".join(f"{view} AS ({definition})" for view, definition in VIEWS.items())
    for view in VIEWS:
        assert_exact(conn, view, f"WITH {below} TABLE {view}")
        assert not trusted or computed(conn, "Untrusted", view) == 0, view
