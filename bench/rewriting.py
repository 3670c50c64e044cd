"""What fold.rewrite saves a query that views can answer, and costs the planning of others."""

import math
import time
from typing import Any

from bench.measures import Figures, Measure
from bench.run import Part, Run
from scripts.cluster import Cluster

DEVICES = 100
VIEW = """
    SELECT fold.bucket('1 {unit}', ts), device, count(*), avg(value), max(value)
    FROM history GROUP BY 1, 2"""

# Thirty days, which begin and end inside an hour. The table has one more on either side.
MONTH = """
    SELECT device, count(*), avg(value), max(value) FROM history
    WHERE ts >= '2026-01-02 09:41:07Z' AND ts < '2026-02-01 09:41:07Z' GROUP BY 1 ORDER BY 1"""

# The simpler the query, the more of its planning time any overhead is.
UNRELATED = [
    "SELECT * FROM devices WHERE id = 7",
    "SELECT site, count(*) FROM devices GROUP BY 1",
    "SELECT * FROM history WHERE ts > now() ORDER BY ts LIMIT 1",
    "SELECT max(a.id) FROM devices a JOIN devices b USING (site) WHERE a.id IN (SELECT 1)",
]
PLANNING = """
    CREATE FUNCTION planning_time(query text) RETURNS float8 LANGUAGE plpgsql AS $$
    DECLARE
        plan json;
        times float8[];
    BEGIN
        FOR i IN 1..100 LOOP
            EXECUTE 'EXPLAIN (SUMMARY, FORMAT JSON) ' || query INTO plan;
            times[i] := plan->0->>'Planning Time';
        END LOOP;
        RETURN (SELECT sum(t) / 1000 FROM (SELECT unnest(times) t ORDER BY 1 LIMIT 80) quickest);
    END $$"""


class Rewriting:
    """Readings in time order, with the given number in the month that is asked for."""

    def __init__(self, run: Run, cluster: Cluster, rows: int) -> None:
        self.run = run
        self.conn = cluster.connect()
        self.conn.prepare_threshold = None
        self.conn.execute(f"""
            SET TIME ZONE 'UTC';
            CREATE TABLE devices AS SELECT id, id % 7 AS site FROM generate_series(1, {DEVICES}) id;
            ALTER TABLE devices ADD PRIMARY KEY (id);
            CREATE TABLE history AS
            SELECT timestamptz '2026-01-01 09:41:07' + interval '720 hours' / {rows} * i AS ts,
                   i % {DEVICES} AS device, round(random() * 10000) / 100 AS value
            FROM generate_series(0, {rows * 32 // 30}) i;
            CREATE INDEX ON history (ts);
            {PLANNING}""")
        self._add_view("hour")

    def add_daily_view(self) -> None:
        self._add_view("day")

    def month(self) -> Figures:
        """Planning is part of both times."""
        plain, expected = min(self._ask(rewrite=False, jit=jit) for jit in (True, False))
        self._ask(rewrite=True, jit=True)  # To fill the session's caches, as the others have.
        rewritten, actual = self._ask(rewrite=True, jit=True)
        for ours, theirs in zip(actual, expected, strict=True):
            same = all(map(math.isclose, ours, theirs))
            self.run.check(same, f"the views gave {ours}, and the table {theirs}")
        return {"month from the table": plain, "from views": rewritten}

    def planning(self) -> Figures:
        steps = {"planning with rewriting": True, "without": False}
        timings = dict.fromkeys(steps, 0.0)
        for number in range(10):
            for query in UNRELATED:
                for step in steps if number % 2 == 0 else reversed(steps):
                    self.conn.execute(f"SET fold.rewrite = {steps[step]}")
                    [(seconds,)] = self.conn.execute("SELECT planning_time(%s)", [query])
                    timings[step] += seconds
        return timings

    def _add_view(self, unit: str) -> None:
        self.conn.execute("SELECT fold.create_view(%s, %s)", [f"by_{unit}", VIEW.format(unit=unit)])
        self.conn.execute(f"SELECT fold.refresh('by_{unit}')")
        self.conn.execute("VACUUM ANALYZE")

    def _ask(self, rewrite: bool, jit: bool) -> tuple[float, list[Any]]:
        self.conn.execute(f"SET fold.rewrite = {rewrite}; SET jit = {jit}")
        start = time.perf_counter()
        rows = self.conn.execute(MONTH).fetchall()
        return time.perf_counter() - start, rows


def measure(run: Run) -> None:
    rows = run.scaled(10_000_000)
    run.note(f"A ragged month of {rows:,} rows from {DEVICES} devices.")
    with run.server() as cluster:
        rewriting = Rewriting(run, cluster, rows)
        for _ in run.rounds(3):
            run.record(rewriting.month(), "an hourly view")
        rewriting.add_daily_view()
        for _ in run.rounds(3):
            run.record(rewriting.month() | rewriting.planning(), "a daily view too")


PART = Part(
    "Rewriting",
    [
        Measure(
            "Speed of the month's query with `fold.rewrite` ÷ without",
            "month from the table",
            "from views",
            at_least=50,
        ),
        Measure(
            "Time to plan unrelated queries with it ÷ without",
            "planning with rewriting",
            "without",
            at_most=1.02,
        ),
    ],
    measure,
)
