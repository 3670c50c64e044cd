"""The tables, the views, and what users do to them.

Every change of `readings` is made to `ledger` too, but nothing is retired from that, so it tells
what the views must show. `events` takes the DDL that loses rows, and is its own oracle.

No two of these transactions could deadlock on a server without views. So any deadlock is a failure,
like any other error that no fault excuses.
"""

from contextlib import suppress
from functools import partial
from random import Random

import psycopg

from scripts.cluster import Connection
from scripts.soak.run import Run, SoakError

WRITERS = 2
DAYS_KEPT = 4

TABLES = """
    CREATE FUNCTION day(n float8) RETURNS timestamptz
        RETURN timestamptz '2025-01-01Z' + n * interval '24 hours';
    CREATE TABLE readings (id bigserial, ts timestamptz, device int, x numeric)
        PARTITION BY RANGE (ts);
    CREATE TABLE stragglers PARTITION OF readings DEFAULT;
    CREATE INDEX ON readings (ts);
    CREATE INDEX ON readings (device, id);
    CREATE TABLE ledger (LIKE readings, PRIMARY KEY (id));

    CREATE TABLE devices AS SELECT device, device % 3 AS site FROM generate_series(0, 9) device;
    CREATE TABLE events (id bigserial, device int, x int) PARTITION BY RANGE (device);
    CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (5);
    CREATE TABLE high PARTITION OF events FOR VALUES FROM (5) TO (10);
"""

HOURLY = """
    SELECT fold.bucket('1 hour', ts) AS hour, device, count(*) AS n, sum(x) AS s, max(x) AS peak
    FROM {} GROUP BY 1, 2"""
DAILY = (
    "SELECT fold.bucket('1 day', hour) AS day, sum(n) AS n, max(peak) AS peak FROM {} GROUP BY 1"
)
SPREAD = """
    SELECT device % 2 AS parity, percentile_disc(0.5) WITHIN GROUP (ORDER BY x) AS middle,
           count(DISTINCT x) AS kinds, stddev(x) AS sd FROM {} GROUP BY 1"""
BY_SITE = (
    "SELECT site, sum(x) AS s, min(x) AS least FROM events JOIN devices USING (device) GROUP BY 1"
)
PASSING = "SELECT id % 7 AS k, count(*) AS n, max(x) AS peak FROM events GROUP BY 1"

# Each view's query, and that of its oracle.
VIEWS = {
    "hourly": (HOURLY.format("readings"), HOURLY.format("ledger")),
    "daily": (DAILY.format("hourly"), DAILY.format(f"({HOURLY.format('ledger')}) hourly")),
    "spread": (SPREAD.format("readings"), SPREAD.format("ledger")),
    "by_site": (BY_SITE, BY_SITE),
}

INSERT = """
    WITH added AS (
        INSERT INTO readings (ts, device, x)
        SELECT day(%s + random()), %s, round(random()::numeric * 100, 2) FROM generate_series(1, 4)
        RETURNING id, ts, device, x)
    INSERT INTO ledger TABLE added"""
RECENT = "(SELECT id FROM readings WHERE device = %s ORDER BY id DESC OFFSET %s LIMIT 1)"
UPDATE = f"""
    WITH changed AS (UPDATE readings SET x = 100 - x WHERE id = {RECENT} RETURNING id, x)
    UPDATE ledger SET x = changed.x FROM changed WHERE ledger.id = changed.id"""
DELETE = f"""
    WITH gone AS (DELETE FROM readings WHERE id = {RECENT} RETURNING id)
    DELETE FROM ledger WHERE id IN (TABLE gone)"""
RECENT_HOUR = """
    SELECT fold.bucket('1 hour', ts) FROM ledger WHERE device = %s
    ORDER BY id DESC OFFSET %s LIMIT 1"""

# Each is one transaction, and can follow any other, since a crash may have undone the last.
DDL = [
    "ALTER TABLE readings ADD IF NOT EXISTS note text",
    "ALTER TABLE readings DROP IF EXISTS note",
    "ALTER TABLE readings DISABLE TRIGGER ALL; ALTER TABLE readings ENABLE TRIGGER ALL",
    "ANALYZE readings",
    "VACUUM readings",
    "TRUNCATE low",
    "TRUNCATE events",
    """ALTER TABLE events DETACH PARTITION high; DELETE FROM high WHERE x % 2 = 0;
       ALTER TABLE events ATTACH PARTITION high FOR VALUES FROM (5) TO (10)""",
    "UPDATE devices SET site = (site + 1) % 4 WHERE random() < 0.3",
    "DROP VIEW IF EXISTS passing",
    f"""SELECT fold.create_view('passing', '{PASSING}', '20 ms')
        WHERE to_regclass('passing') IS NULL""",
    f"SELECT fold.alter_view('hourly', $${HOURLY.format('readings')}$$, max_lag => '20 ms')",
    f"SELECT fold.alter_view('hourly', $${HOURLY.format('readings')} HAVING count(*) > 0$$)",
    "SELECT fold.alter_view('spread', max_lag => (10 + random() * 40) * interval '1 ms')",
    "SELECT fold.rebuild('hourly', since => day(random() * 20))",
    "SELECT fold.rebuild('spread')",
    "SELECT fold.refresh('daily')",
    "SELECT fold.refresh('by_site')",
]


def compare(conn: Connection, view: str, oracle: str) -> None:
    faults = conn.execute(f"""
        WITH ours AS (TABLE {view}), truth AS ({oracle})
        SELECT 'missing', * FROM (TABLE truth EXCEPT ALL TABLE ours) missing UNION ALL
        SELECT 'extra', * FROM (TABLE ours EXCEPT ALL TABLE truth) extra LIMIT 10
    """).fetchall()
    if faults:
        raise SoakError(f"{view} is wrong: {faults}")


def compare_some(conn: Connection, random: Random) -> None:
    """A read of one device passes over other changes, and that of one group has its own plan."""
    device = random.randrange(10)
    condition = f"device = {device}"
    for (hour,) in conn.execute(RECENT_HOUR, [device, random.randrange(200)]):
        if random.random() < 0.7:
            condition += f" AND hour = '{hour}'"
    rows = "SELECT array_agg(v::text ORDER BY hour)"
    for ours, truth in conn.execute(f"""
        {rows}, ({rows} FROM ({VIEWS["hourly"][1]}) v WHERE {condition})
        FROM hourly v WHERE {condition}
    """):
        if ours != truth:
            raise SoakError(f"hourly has {ours} where {condition}, and not {truth}")


class Load:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.today = DAYS_KEPT
        with run.connect() as conn:
            conn.execute(f"CREATE EXTENSION pg_fold; {TABLES}")
            for day in range(self.today + 1):
                self._add_partition(conn, day)
            for view, (query, _) in VIEWS.items():
                conn.execute("SELECT fold.create_view(%s, %s, '20 ms')", [view, query])

    def start(self) -> None:
        for number in range(WRITERS):
            self.run.start(f"writer {number}", partial(self._write, number), pause=0.01)
        self.run.start("reader", self._read, pause=0.05)
        self.run.start("slow reader", self._read_in_an_old_snapshot, pause=0.2)
        self.run.start("ddl", self._alter, pause=0.2)
        self.run.start("retirement", self._retire, pause=0.7)

    def _write(self, number: int, conn: Connection, random: Random) -> None:
        """Each writer has its own devices."""
        device = random.randrange(number, 10, WRITERS)
        choice = random.random()
        with conn.transaction(force_rollback=random.random() < 0.05):
            if choice < 0.4:
                late = random.random() < 0.2
                conn.execute(INSERT, [self.today - late * random.randrange(8), device])
            elif choice < 0.7:
                conn.execute(random.choice([UPDATE, DELETE]), [device, random.randrange(40)])
            elif choice < 0.9:
                conn.execute("INSERT INTO events VALUES (DEFAULT, %s, random() * 99)", [device])
            else:
                conn.execute("DELETE FROM events WHERE device = %s AND x < 20", [device])
        self.run.count("writes")

    def _compare(self, conn: Connection, view: str) -> None:
        try:
            compare(conn, view, VIEWS[view][1] if view in VIEWS else PASSING)
            self.run.count("exact reads")
        except psycopg.errors.SerializationFailure:
            # A snapshot from before a partition was retired may be turned away.
            if view in ("by_site", "passing"):
                raise
            self.run.count("reads refused as older than a retirement")
        except psycopg.errors.UndefinedTable as error:
            if error.diag.message_primary != 'relation "passing" does not exist':
                raise

    def _read(self, conn: Connection, random: Random) -> None:
        self._compare(conn, random.choice([*VIEWS, "passing"]))
        # As above, a retirement may turn it away.
        with suppress(psycopg.errors.SerializationFailure):
            compare_some(conn, random)
            self.run.count("exact reads of some groups")

    def _read_in_an_old_snapshot(self, conn: Connection, random: Random) -> None:
        with conn.transaction(force_rollback=True):
            conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            conn.execute("SELECT pg_sleep(%s)", [random.random()])
            self._compare(conn, random.choice(list(VIEWS)))

    def _alter(self, conn: Connection, random: Random) -> None:
        conn.execute(random.choice(DDL), prepare=False)
        self.run.count("DDL commands")

    def _add_partition(self, conn: Connection, day: int) -> None:
        conn.execute(
            f"CREATE TABLE IF NOT EXISTS day_{day} PARTITION OF readings "
            f"FOR VALUES FROM (day({day})) TO (day({day + 1}))"
        )

    def _retire(self, conn: Connection, random: Random) -> None:
        """A day passes. Rows are retired in every way, and the oldest partition is dropped."""
        self._add_partition(conn, self.today + 1)
        by_time = f"SELECT fold.retire('readings', day({self.today - 1 - random.random()}))"
        by_partition = f"SELECT fold.retire('day_{self.today - 2}')"
        oldest = f"day_{self.today - DAYS_KEPT}"
        for (rows,) in conn.execute(random.choice([by_time, by_partition])):
            self.run.count("rows retired", rows)
        if random.random() < 0.3:
            conn.execute("SELECT fold.retain('readings', now() - day(%s))", [self.today - 1.5])
        with conn.transaction():
            conn.execute("LOCK TABLE readings")
            conn.execute("SELECT fold.retire(p) FROM to_regclass(%s) p WHERE p > 0", [oldest])
            conn.execute(f"DROP TABLE IF EXISTS {oldest}")
        self.today += 1

    def await_folding(self) -> None:
        for view in VIEWS:
            with self.run.connect() as conn:
                if not conn.execute("SELECT WHERE fold.wait(%s)", [view]).rowcount:
                    raise SoakError(f"{view} was not stored within a minute")

    def check_stores(self) -> None:
        """Once the load has stopped, the worker alone must bring every store up to date."""
        self.await_folding()
        with self.run.connect() as conn:
            conn.execute("SET fold.read = stored")
            for view, (_, oracle) in VIEWS.items():
                compare(conn, view, oracle)
                if conn.execute("SELECT WHERE fold.verify(%s) <> 0", [view]).rowcount:
                    raise SoakError(f"fold.verify finds fault with {view}")
