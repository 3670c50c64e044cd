"""The benchmark's data, and one round of timed steps on it."""

import math
import time
from typing import Any

from psycopg import sql

from scripts.cluster import Cluster

DEVICES = 1000
WIDTHS = {"hour": 3600, "minute": 60}

QUERY = """
    SELECT {bucket} AS bucket, device, count(*) AS n, sum(value) AS total, avg(value) AS mean,
           min(value) AS low, max(value) AS peak, stddev(value) AS sd
    FROM {table} GROUP BY 1, 2"""
FOLD_BUCKET = "fold.bucket('1 {unit}', ts)"
DATE_BIN = "date_bin('1 {unit}', ts, timestamptz '2000-01-01')"

# Seconds, by the name of the step.
Timings = dict[str, float]


class WrongResult(Exception):
    """The view is not what it should be, so its times mean nothing."""


class Workload:
    """Readings in time order, one a second from each device, starting on the hour."""

    def __init__(self, cluster: Cluster, rows: int) -> None:
        self.conn = cluster.connect()
        self.rows = rows
        self.stats_bytes = 0
        # The server reads the file itself, so that no client's speed is in the time of COPY.
        self._file = sql.quote(str(cluster.directory / "readings.csv"))
        self.conn.execute("CREATE EXTENSION pg_fold")
        self.conn.execute("SELECT setseed(0)")
        self.conn.execute(f"""
            COPY (SELECT timestamptz '2026-01-01' + i / {DEVICES} * interval '1 second',
                         i % {DEVICES}, round(random() * 10000) / 100
                  FROM generate_series(0, {rows - 1}) i) TO {self._file} (FORMAT csv)""")

    def groups(self, unit: str) -> int:
        whole_buckets, rest = divmod(self.rows, DEVICES * WIDTHS[unit])
        return whole_buckets * DEVICES + min(rest, DEVICES)

    def round(self, unit: str, bare_first: bool) -> Timings:
        """Time every step once, on new tables."""
        for table in ("bare", "readings"):
            self.conn.execute(f"CREATE TABLE {table} (ts timestamptz, device int, value float8)")
            self.conn.execute(f"CREATE INDEX ON {table} (ts)")
        query = QUERY.format(bucket=FOLD_BUCKET.format(unit=unit), table="readings")
        self.conn.execute("SELECT fold.create_view('summary', %s)", [query])
        # An unbuilt view would be built from the table, not folded from the log.
        self.conn.execute("SELECT fold.refresh('summary')")
        self.conn.execute("SELECT fold.pause('summary')")

        timings: Timings = {}
        sides = [self._time_bare, self._time_view]
        for side in sides if bare_first else reversed(sides):
            timings |= side(unit)

        self._expect("SELECT pending_rows FROM fold.views", 0)
        self._expect("SELECT count(*) FROM summary", self.groups(unit))
        self._expect("SELECT sum(n) FROM summary", self.rows)
        self._expect("SELECT fold.verify('summary')", 0)
        self.conn.execute("DROP VIEW summary")
        self.conn.execute("DROP TABLE bare, readings")
        return timings

    def _time_bare(self, unit: str) -> Timings:
        copy = self._time_copy("bare")
        # GROUP BY gets its best shot: hint bits set, statistics, and the fastest way to write it.
        self.conn.execute("VACUUM ANALYZE bare")
        best = math.inf
        for jit in ("on", "off"):
            self.conn.execute(f"SET jit = {jit}")
            for bucket in (DATE_BIN, FOLD_BUCKET):
                query = QUERY.format(bucket=bucket.format(unit=unit), table="bare")
                best = min(best, self._time_query(query))
        self.conn.execute("RESET jit")
        [(self.stats_bytes,)] = self.conn.execute(
            "SELECT pg_column_size(fold.stats(value)) FROM bare"
        )
        return {
            "bare COPY": copy,
            "GROUP BY": best,
            "avg and stddev": self._time("SELECT avg(value), stddev(value) FROM bare"),
            "fold.stats": self._time("SELECT fold.stats(value) FROM bare"),
        }

    def _time_view(self, unit: str) -> Timings:
        copy = self._time_copy("readings")
        self._expect("SELECT pending_rows FROM fold.views", self.rows)
        return {
            "COPY with a view": copy,
            "fold": self._time("SELECT fold.refresh('summary')"),
            "view read": self._time_query("SELECT * FROM summary"),
        }

    def _time_copy(self, table: str) -> float:
        self.conn.execute("CHECKPOINT")
        return self._time(f"COPY {table} FROM {self._file} (FORMAT csv)")

    def _time_query(self, query: str) -> float:
        # Counting whole rows has every column computed and none sent.
        return self._time(f"SELECT count(q.*) FROM ({query}) q")

    def _time(self, statement: str) -> float:
        start = time.perf_counter()
        self.conn.execute(statement)
        return time.perf_counter() - start

    def _expect(self, query: str, expected: Any) -> None:
        if (rows := self.conn.execute(query).fetchall()) != [(expected,)]:
            raise WrongResult(f"{query} gave {rows}, not {expected}")
