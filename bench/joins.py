"""Folding new facts through a join with their dimension, against running that join once."""

import time

from bench import report
from bench.workload import DATE_BIN, DEVICES, FOLD_BUCKET, Timings, WrongResult
from scripts.cluster import Cluster, Settings

SITES = 50
QUERY = """
    SELECT {bucket} AS bucket, site, count(*) AS n, sum(value * gain) AS total,
           avg(value) AS mean, max(value) AS peak
    FROM facts JOIN devices USING (device) GROUP BY 1, 2"""


class Joins:
    """Readings as in the main workload, and a table that gives each device a site and a gain."""

    def __init__(self, cluster: Cluster, rows: int) -> None:
        self.conn = cluster.connect()
        self.rows = rows
        self.conn.execute(f"""
            CREATE EXTENSION pg_fold;
            SELECT setseed(0);
            CREATE TABLE devices (device int PRIMARY KEY, site text, gain float8);
            INSERT INTO devices SELECT i, 'site ' || i % {SITES}, 1 + random() / 10
            FROM generate_series(0, {DEVICES - 1}) i""")

    def round(self, fold_first: bool) -> Timings:
        self.conn.execute("CREATE TABLE facts (ts timestamptz, device int, value float8)")
        with self.conn.transaction():
            query = QUERY.format(bucket=FOLD_BUCKET.format(unit="hour"))
            self.conn.execute("SELECT fold.create_view('by_site', %s)", [query])
            self.conn.execute("SELECT fold.pause('by_site'), fold.refresh('by_site')")
        self.conn.execute(f"""
            INSERT INTO facts
            SELECT timestamptz '2026-01-01' + i / {DEVICES} * interval '1 second', i % {DEVICES},
                   round(random() * 10000) / 100
            FROM generate_series(0, {self.rows - 1}) i""")
        self.conn.execute("VACUUM ANALYZE facts, devices")

        timings: Timings = {}
        sides = [self._time_fold, self._time_query]
        for side in sides if fold_first else reversed(sides):
            timings |= side()

        outcome = self.conn.execute("SELECT rows_folded, fold.verify(view_name) FROM fold.views")
        if (found := outcome.fetchall()) != [(self.rows, 0)]:
            raise WrongResult(f"the join's rows folded and wrong groups are {found}")
        self.conn.execute("DROP VIEW by_site; DROP TABLE facts")
        return timings

    def _time_fold(self) -> Timings:
        return {"fold of a join": self._time("SELECT fold.refresh('by_site')")}

    def _time_query(self) -> Timings:
        """The best of the ways to run it."""
        times = []
        for jit in ("on", "off"):
            self.conn.execute(f"SET jit = {jit}")
            for bucket in (DATE_BIN, FOLD_BUCKET):
                query = QUERY.format(bucket=bucket.format(unit="hour"))
                times.append(self._time(f"SELECT count(q.*) FROM ({query}) q"))
        self.conn.execute("RESET jit")
        return {"JOIN and GROUP BY": min(times)}

    def _time(self, statement: str) -> float:
        start = time.perf_counter()
        self.conn.execute(statement)
        return time.perf_counter() - start


def run(settings: Settings, rows: int, rounds: int) -> None:
    with Cluster(settings) as cluster:
        joins = Joins(cluster, rows)
        timings = [joins.round(fold_first=number % 2 == 0) for number in range(rounds)]
    print(f"\n{rows:,} facts joined to {DEVICES:,} devices, by hour and {SITES} sites")
    print(report.table(timings))
