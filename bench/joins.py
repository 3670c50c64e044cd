"""Folding new facts through a join with their dimension, against running that join once."""

from bench.measures import Figures, Measure
from bench.run import Part, Run, in_turn, timed, timed_query
from bench.workload import DATE_BIN, DEVICES, FOLD_BUCKET, HOUR, create_paused_view
from scripts.cluster import Cluster

SITES = 50
QUERY = """
    SELECT {bucket} AS bucket, site, count(*) AS n, sum(value * gain) AS total,
           avg(value) AS mean, max(value) AS peak
    FROM facts JOIN devices USING (device) GROUP BY 1, 2"""


class Joins:
    """Readings as in the main workload, and a table that gives each device a site and a gain."""

    def __init__(self, run: Run, cluster: Cluster) -> None:
        self.run = run
        self.conn = cluster.connect()
        self.conn.execute(f"""
            SELECT setseed(0);
            CREATE TABLE devices (device int PRIMARY KEY, site text, gain float8);
            INSERT INTO devices SELECT i, 'site ' || i % {SITES}, 1 + random() / 10
            FROM generate_series(0, {DEVICES - 1}) i""")

    def round(self, number: int) -> Figures:
        self.conn.execute("CREATE TABLE facts (ts timestamptz, device int, value float8)")
        create_paused_view(
            self.conn, "by_site", QUERY.format(bucket=FOLD_BUCKET.format(width=HOUR))
        )
        self.conn.execute(f"""
            INSERT INTO facts
            SELECT timestamptz '2026-01-01' + i / {DEVICES} * interval '1 second', i % {DEVICES},
                   round(random() * 10000) / 100
            FROM generate_series(0, {self.run.rows - 1}) i""")
        self.conn.execute("VACUUM ANALYZE facts, devices")

        timings: Figures = {}
        sides = [self._time_fold, self._time_query]
        for side in in_turn(sides, number):
            timings |= side()

        outcome = "SELECT rows_folded, fold.verify(view_name) FROM fold.views"
        self.run.expect(self.conn, outcome, self.run.rows, 0)
        self.conn.execute("DROP VIEW by_site; DROP TABLE facts")
        return timings

    def _time_fold(self) -> Figures:
        return {"fold of a join": timed(self.conn, "SELECT fold.refresh('by_site')")}

    def _time_query(self) -> Figures:
        """The best of the ways to run it."""
        times = []
        for jit in ("on", "off"):
            self.conn.execute(f"SET jit = {jit}")
            for bucket in (DATE_BIN, FOLD_BUCKET):
                query = QUERY.format(bucket=bucket.format(width=HOUR))
                times.append(timed_query(self.conn, query))
        self.conn.execute("RESET jit")
        return {"JOIN and GROUP BY": min(times)}


def measure(run: Run) -> None:
    run.note(f"{run.rows:,} facts joined to {DEVICES:,} devices, by hour and {SITES} sites.")
    with run.server() as cluster:
        joins = Joins(run, cluster)
        for number in run.rounds(3):
            run.record(joins.round(number))


PART = Part(
    "Joins",
    [
        Measure(
            "Speed of folding a join ÷ one serial run of it",
            "JOIN and GROUP BY",
            "fold of a join",
            at_least=1,
        )
    ],
    measure,
)
