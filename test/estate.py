"""A database as it is after years: many kinds of view, retired rows, and changes pending.

Schema `ledger` has the same tables, from which nothing is ever retired, and the same queries as
ordinary views. So it tells what each view must show, wherever the database is copied to.
"""

from hourly import computed, value

from scripts.waiting import wait_until

# pg_restore --clean cannot drop a primary key that partitions inherit.
TABLES = """
    CREATE TABLE sites (k text PRIMARY KEY, site text);
    CREATE TABLE plain (id int, ts timestamptz, k text, x numeric, i bigint, d interval, f float8,
                        PRIMARY KEY (id, ts));
    CREATE TABLE kept (LIKE plain INCLUDING ALL);
    CREATE TABLE parted (LIKE plain) PARTITION BY RANGE (ts);
    CREATE TABLE jan PARTITION OF parted (PRIMARY KEY (id))
        FOR VALUES FROM ('2025-01-01Z') TO ('2025-02-01Z');
    CREATE TABLE feb PARTITION OF parted (PRIMARY KEY (id))
        FOR VALUES FROM ('2025-02-01Z') TO ('2025-03-01Z');
    INSERT INTO sites VALUES ('0', 'north'), ('1', 'north'), ('2', 'south');
"""

VIEWS = {
    # The server's own states of these have changed between major versions.
    "daily": """
        SELECT fold.bucket('1 day', ts) AS day, k, count(*) AS n, sum(x) AS s, avg(x) AS mean,
               stddev(i) AS sd, avg(d) AS wait, sum(f) AS f, max(x) AS peak
        FROM parted GROUP BY 1, 2""",
    "monthly": """
        SELECT fold.bucket('1 month', day) AS month, sum(n) AS n, max(peak) AS peak
        FROM daily GROUP BY 1""",
    # One group is large enough to spill.
    "spread": """
        SELECT k IS NULL AS unknown, percentile_disc(0.5) WITHIN GROUP (ORDER BY i) AS middle,
               count(DISTINCT k) AS keys, fold.distinct_sketch(k) AS sketch, fold.stats(f) AS stats
        FROM plain GROUP BY 1""",
    "by_site": """
        SELECT site, sum(s) AS s FROM (SELECT k, sum(x) AS s FROM kept GROUP BY k) sums
        LEFT JOIN sites USING (k) GROUP BY site""",
}

# Ids up to 999 are in January, which is retired. Every seventh key is null.
ROWS = """
    SELECT id, timestamptz '2025-01-30Z' + id / 500 * interval '1 day' + id %% 500 * interval '1 s',
           nullif(id %% 7, 6), id / 8.0, id::bigint * id, id * interval '1 ms', id / 4.0
    FROM generate_series(%s::int, %s::int) id
"""


def change(conn, statement, *params):
    """Run a statement on each of the tables that {table} can stand for, and on its ledger."""
    with conn.transaction():
        for table in ("plain", "parted", "kept"):
            for schema in ("public", "ledger"):
                conn.execute(statement.format(table=f"{schema}.{table}"), params or None)


def create(conn):
    """As the role `owner`, which is no superuser. The views are stored, and paused."""
    conn.execute("""
        CREATE ROLE owner LOGIN;
        CREATE ROLE reader;
        CREATE SCHEMA ledger AUTHORIZATION owner;
        GRANT CREATE ON SCHEMA public TO owner;
        SET ROLE owner;
        SET search_path = ledger;
    """)
    conn.execute(TABLES)
    for name, query in VIEWS.items():
        conn.execute(f"CREATE VIEW {name} AS {query}")
    conn.execute("RESET search_path")
    conn.execute(TABLES)
    change(conn, f"INSERT INTO {{table}} {ROWS}", 1, 1500)
    for name, query in VIEWS.items():
        conn.execute("SELECT fold.pause(fold.create_view(%s, %s, '20 ms'))", [name, query])
        conn.execute(f"GRANT SELECT ON {name} TO reader")
    conn.execute("SELECT fold.refresh(view_name) FROM fold.views")
    conn.execute("RESET ROLE")


def retire(conn):
    conn.execute("SET ROLE owner")
    assert value(conn, "SELECT fold.retire('jan')") == 999
    assert value(conn, "SELECT fold.retire('plain', timestamptz '2025-02-01Z', 'ts')") == 999
    conn.execute("RESET ROLE")


def disturb(conn, turn=0):
    """A late row among retired ones, and changes that have a maximum recomputed."""
    late = "INSERT INTO {table} SELECT %s, '2025-01-30 12:00Z', '1', x, x, '1 s', x FROM abs(%s) x"
    change(conn, late, 2000 + 2 * turn, 1)
    change(conn, late, 2001 + 2 * turn, 9999)
    change(conn, "UPDATE {table} SET x = x + 1, i = -i WHERE id = %s", 1100 + turn)
    change(conn, "DELETE FROM {table} WHERE id IN (%s, %s)", 1499 - turn, 1999 + 2 * turn)


def populate(conn):
    create(conn)
    retire(conn)
    disturb(conn)
    assert value(conn, "SELECT bool_and(pending_rows > 0) FROM fold.views")


def faults(conn, view):
    return conn.execute(f"""
        WITH ours AS (SELECT r::text FROM public.{view} r),
             truth AS (SELECT r::text FROM ledger.{view} r)
        SELECT 'missing', * FROM (TABLE truth EXCEPT ALL TABLE ours) missing UNION ALL
        SELECT 'extra', * FROM (TABLE ours EXCEPT ALL TABLE truth) extra LIMIT 4
    """).fetchall()


def assert_exact(conn, views=VIEWS):
    for view in views:
        assert value(conn, f"SELECT count(*) FROM ledger.{view}") > 0
        assert faults(conn, view) == [], view


def wait_until_stored(conn):
    stored = "SELECT bool_and(state = 'live' AND pending_rows = 0) FROM fold.views"
    wait_until(lambda: value(conn, stored), what="the worker to store every view")


def resume(conn):
    conn.execute("SELECT fold.resume(view_name) FROM fold.views")


def assert_carries_on(conn, turn=1):
    """Exact at once; built and folded by the worker, unasked; and with its privileges."""
    assert_exact(conn)
    wait_until_stored(conn)
    assert_exact(conn)

    folded = "SELECT rows_folded FROM fold.views WHERE view_name = 'daily'::regclass"
    before = value(conn, folded)
    disturb(conn, turn)
    assert_exact(conn)
    wait_until_stored(conn)
    assert value(conn, folded) > before
    assert_exact(conn)

    conn.execute("SET ROLE reader")
    assert [computed(conn, "Untrusted", view) for view in VIEWS] == [0] * len(VIEWS)
    conn.execute("SET ROLE owner")
    assert [value(conn, "SELECT fold.verify(%s)", view) for view in VIEWS] == [0] * len(VIEWS)
    conn.execute("RESET ROLE")
